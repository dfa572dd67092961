"""Output files that appear whole or not at all."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from seqweft.errors import SeqweftError

STANDARD_STREAM = Path("-")


def refuse_to_overwrite(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raises if an output is an input, under any name, or is given twice."""
    read = [Path("/dev/stdin") if path == STANDARD_STREAM else path for path in inputs if path]
    written = [path for path in outputs if path and path != STANDARD_STREAM]
    for output in written:
        if output.is_file() and any(path.exists() and output.samefile(path) for path in read):
            raise SeqweftError(f"{output}: is also an input, and would be overwritten; choose another output file")
        if sum(output.resolve() == other.resolve() for other in written) > 1:
            raise SeqweftError(f"{output}: is named for two outputs")


def check_outputs(outputs: Sequence[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raises now for an output that would harm an input, or that a long job would only fail to write at its end."""
    refuse_to_overwrite(outputs, inputs)
    for output in outputs:
        if output and output != STANDARD_STREAM:
            place = output if output.exists() and not output.is_file() else output.resolve().parent
            if output.is_dir() or not os.access(place, os.W_OK):
                raise SeqweftError(
                    f"{output}: cannot be written; it is a folder, or its folder is missing or read-only"
                )


def check_folder(folder: Path, names: Sequence[str], inputs: Iterable[Path | None], force: bool) -> None:
    """Makes the folder for outputs of these names. Only with `force` may it hold earlier ones."""
    refuse_to_overwrite([folder / name for name in names], inputs)
    earlier = [name for name in names if (folder / name).exists()]
    if earlier and not force:
        raise SeqweftError(
            f"{folder}: already holds {earlier[0]}; choose another folder, or give --force to replace it"
        )
    folder.mkdir(parents=True, exist_ok=True)


def check_beside(
    outputs: Sequence[Path | None], folder: Path, names: Sequence[str], inputs: Iterable[Path | None]
) -> None:
    """`check_outputs` for files that go with a folder of results, and may lie in it before it exists."""
    refuse_to_overwrite([*outputs, *(folder / name for name in names)], inputs)
    check_outputs([path for path in outputs if path and path.resolve().parent != folder.resolve()], [])


@contextmanager
def atomic_files(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """A folder to write outputs in. Only when all are written do they replace those of these names in `folder`."""
    with tempfile.TemporaryDirectory(".partial", ".", folder) as work:
        new, old = Path(work, "new"), Path(work, "old")
        new.mkdir()
        old.mkdir()
        try:
            yield new
        except OSError as error:
            error.filename = str(folder) if str(error.filename or work).startswith(work) else error.filename
            raise
        moves = [(folder / name, old / name) for name in names] + [(new / name, folder / name) for name in names[::-1]]
        done = []
        try:
            for source, target in moves:
                if os.path.lexists(source):
                    done.append((source.rename(target), source))
        except BaseException:
            for source, target in reversed(done):
                source.rename(target)
            raise


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A path to write to, which replaces `path` if the block succeeds. Pipes and devices are written directly."""
    if path.exists() and not path.is_file():
        yield path
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    try:
        partial.touch(exist_ok=False)
        yield partial
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """Standard output, or an atomic file that is compressed if its name ends in `.gz`."""
    if path is None or path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with atomic_path(path) as partial, partial.open("wb") as file:
        if path.suffix == ".gz":
            with xopen(file, "wb", format="gz", threads=0) as compressed:
                yield compressed
        else:
            yield file
