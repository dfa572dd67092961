"""SAM and BAM through htslib: reads in, records out."""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from seqweft.core.sequences import COMPLEMENTS
from seqweft.errors import SeqweftError
from seqweft.io.atomic import atomic_path

SIGNATURES = (b"BAM\1", b"@HD\t", b"@SQ\t", b"@PG\t", b"@RG\t", b"@CO\t")
_LONGEST_FOR_BAI = 1 << 29
_LEVEL = 1  # of compression: higher levels take several times as long, and base qualities hardly shrink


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


def inherited_header(file: Alignments) -> list[str]:
    return [line for line in str(file.header).splitlines() if line.startswith(("@RG", "@PG", "@CO"))]


def as_fastq(file: Alignments) -> Iterator[bytes]:
    """Each read once, as it was sequenced, with its tags as the comment. A read without qualities comes as FASTA."""
    for record in file.records:
        if record.is_secondary or record.is_supplementary:
            continue
        name, _, _, _, _, cigar, _, _, _, bases, qualities, *tags = record.to_string().encode().split(b"\t")
        if b"H" in cigar:  # the modified bases were counted along the whole read
            tags = [tag for tag in tags if tag[:2] not in (b"MM", b"ML", b"Mm", b"Ml")]
        if record.is_reverse:
            bases, qualities = bases.translate(COMPLEMENTS)[::-1], qualities[::-1]
        header = b"\t".join([name, *tags])
        yield (
            b">%s\n%s\n" % (header, bases.strip(b"*"))
            if qualities == b"*"
            else b"@%s\n%s\n+\n%s\n" % (header, bases, qualities)
        )


@contextmanager
def open_bam(path: Path, header: bytes, sort: bool, threads: int) -> Iterator[Callable[[memoryview], None]]:
    """A function that writes SAM lines to a BAM file. With `sort` the file is then sorted and indexed."""
    import pysam

    pysam.set_verbosity(0)
    parsed = pysam.AlignmentHeader.from_text(header.decode())

    @contextmanager
    def writer(target: Path, level: int) -> Iterator[Callable[[memoryview], None]]:
        options = [f"level={level}"]
        with pysam.AlignmentFile(str(target), "wb", header=parsed, threads=threads, format_options=options) as file:

            def write(text: memoryview) -> None:
                for line in str(text, "utf-8", "replace").split("\n")[:-1]:
                    try:
                        record = pysam.AlignedSegment.fromstring(line, parsed)
                    except ValueError as error:
                        raise SeqweftError(
                            f"read {line.split()[0]!r} has a name or tag that BAM cannot hold"
                        ) from error
                    file.write(record)

            yield write

    if not sort:
        with atomic_path(path) as partial, writer(partial, _LEVEL) as write:
            yield write
        return
    kind = "csi" if max(parsed.lengths) >= _LONGEST_FOR_BAI else "bai"
    with (
        atomic_path(path.with_name(f"{path.name}.{kind}")) as index,
        atomic_path(path) as partial,
        tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=partial.parent) as folder,
    ):
        unsorted = Path(folder, "unsorted.bam")
        with writer(unsorted, 0) as write:
            yield write
        try:
            pysam.sort(
                "--no-PG",
                f"-l{_LEVEL}",
                f"-@{threads - 1}",
                "-m256M",
                "-Obam",
                "-T",
                f"{folder}/part",
                "-o",
                str(partial),
                str(unsorted),
            )
            pysam.index(f"--{kind}", f"-@{threads - 1}", "-o", str(index), str(partial))
        except pysam.SamtoolsError as error:
            raise SeqweftError(f"{path}: sorting failed: {error}") from error
