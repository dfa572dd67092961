"""SAM and BAM through htslib: reads in, records out."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

from seqweft.errors import SeqweftError
from seqweft.io.atomic import atomic_path

SIGNATURES = (b"BAM\1", b"@HD\t", b"@SQ\t", b"@PG\t", b"@RG\t", b"@CO\t")
_SAMTOOLS = """
import sys, pysam
try:
    output = {"save_stdout": "/dev/stdout"} if sys.argv[1] == "view" else {}
    getattr(pysam, sys.argv[1])(*sys.argv[2:], **output)
except pysam.SamtoolsError as error:
    sys.exit(str(error.value).rpartition("stderr=")[2])
"""
_AS_SAM = ["view", "--no-PG", "-h", "-F0x900", "-@1", "-"]
_LONGEST_FOR_BAI = 1 << 29
_LEVEL = 1  # of compression: higher levels take several times as long, and base qualities hardly shrink


Opener = Callable[[], AbstractContextManager[BinaryIO]]


class Alignments(NamedTuple):
    header: Any
    records: Iterator[Any]  # pysam's


@contextmanager
def open_alignments(path: Path, name: str, start: bytes, rest: BinaryIO) -> Iterator[Alignments]:
    """If `path` is a pipe, what it held comes from `start`, then from `rest`."""
    import pysam

    pysam.set_verbosity(0)
    failures: list[Exception] = []

    @contextmanager
    def naming_damage() -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise SeqweftError(f"{name}: this SAM or BAM is truncated or damaged ({error})") from error

    def records() -> Iterator[Any]:
        with naming_damage():
            yield from file.fetch(until_eof=True)
            if failures:
                raise OSError(failures[0])

    with open(path, "rb") if path.is_file() else _relay(start, rest, failures) as source:
        with naming_damage():
            file = pysam.AlignmentFile(source, check_sq=False)
        try:
            yield Alignments(file.header, records())
        finally:
            with suppress(OSError):  # it repeats an error that reading has raised
                file.close()


def _relay(start: bytes, rest: BinaryIO, failures: list[Exception]) -> BinaryIO:
    """htslib takes only descriptors, and telling the format has used up the first bytes of this one."""
    outlet, inlet = os.pipe()

    def pump() -> None:
        with suppress(BrokenPipeError), open(inlet, "wb") as pipe:
            try:
                pipe.write(start)
                shutil.copyfileobj(rest, pipe)
            except Exception as error:
                failures.append(error)

    threading.Thread(target=pump, daemon=True).start()
    return open(outlet, "rb")


@contextmanager
def _samtools(arguments: list[str], failure: str, **pipes: Any) -> Iterator[Any]:
    """pysam's own samtools, in another process, since pysam holds the GIL for every record. Yields the open pipe."""
    with tempfile.TemporaryFile() as log:
        # Detached from the terminal, so that Ctrl-C reaches only us, and we end it.
        process = subprocess.Popen(
            [sys.executable, "-Pc", _SAMTOOLS, *arguments], stderr=log, start_new_session=True, **pipes
        )
        pipe, finished = process.stdin or process.stdout, False
        assert pipe
        with suppress(
            OSError, AttributeError
        ):  # a larger pipe, where there is one, spares most switches between the two
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        try:
            with suppress(BrokenPipeError) if process.stdin else nullcontext():
                yield pipe
                finished = bool(process.stdin) or not pipe.read(1)
                pipe.close()
            if (finished or process.stdin) and process.wait():
                log.seek(0)
                cause = log.read(2000).decode(errors="replace").strip() or f"samtools ended with {process.returncode}"
                raise SeqweftError(f"{failure} ({cause.splitlines()[0]})")
        finally:
            process.kill()
            process.wait()
            with suppress(BrokenPipeError):
                pipe.close()


@contextmanager
def open_sam_text(path: Path, name: str, start: bytes, rest: BinaryIO) -> Iterator[tuple[list[str], Opener]]:
    """The header lines that outlive a new alignment, and a way to open each read's primary record as SAM.

    Damage is raised on leaving that second context, so before any output that depends on it is finished.
    """
    failures: list[Exception] = []
    damaged, header = f"{name}: this SAM or BAM is truncated or damaged", list[str]()

    @contextmanager
    def records() -> Iterator[BinaryIO]:
        with (
            open(path, "rb") if path.is_file() else _relay(start, rest, failures) as source,
            _samtools(_AS_SAM, damaged, stdin=source, stdout=subprocess.PIPE) as lines,
        ):
            while lines.peek(1)[:1] == b"@":
                header.append(lines.readline().decode(errors="replace").rstrip("\r\n"))
            yield lines
        if failures:
            raise SeqweftError(f"{damaged} ({failures[0]})")

    if path.is_file():  # which needs no second process for its header, and is checked for the block that ends BAM
        with open_alignments(path, name, start, rest) as file:
            inherited = _inherited(str(file.header).splitlines())
        yield inherited, records
        return
    with ExitStack() as running:
        lines = running.enter_context(records())

        @contextmanager
        def remaining() -> Iterator[BinaryIO]:
            with running:
                yield lines

        yield _inherited(header), remaining


def _inherited(header: list[str]) -> list[str]:
    return [line for line in header if line.startswith(("@RG", "@PG", "@CO"))]


@contextmanager
def open_bam(path: Path, sort: bool, longest_contig: int, threads: int) -> Iterator[IO[bytes]]:
    """A file to write SAM to, which becomes BAM. With `sort` that is sorted and indexed."""
    shared, failure = ["--no-PG", f"-@{threads - 1}", f"-Obam,level={_LEVEL}"], f"{path}: could not be written as BAM"
    with ExitStack() as files:
        if sort:
            kind = "csi" if longest_contig >= _LONGEST_FOR_BAI else "bai"
            index = files.enter_context(atomic_path(path.with_name(f"{path.name}.{kind}")))
        partial = files.enter_context(atomic_path(path))
        if not sort:
            output = files.enter_context(partial.open("wb"))
            yield files.enter_context(_samtools(["view", *shared, "-"], failure, stdin=subprocess.PIPE, stdout=output))
            return
        folder = files.enter_context(tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=partial.parent))
        arguments = ["sort", *shared, "-m256M", "-T", f"{folder}/part", "-o", str(partial), "-"]
        with _samtools(arguments, failure, stdin=subprocess.PIPE) as file:
            yield file
        with _samtools(
            ["index", f"--{kind}", shared[1], "-o", str(index), str(partial)], failure, stdout=subprocess.PIPE
        ):
            pass
