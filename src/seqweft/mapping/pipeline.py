"""Streams files of reads through a mapper into an output file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from seqweft.core.jit import Array
from seqweft.core.parallel import ordered_map
from seqweft.errors import SeqweftError
from seqweft.io.atomic import open_output
from seqweft.io.bam import open_bam
from seqweft.io.fastx import Batch
from seqweft.io.reads import BATCH_BYTES, ReadFile, open_all, read_batches
from seqweft.io.tags import carried_tags
from seqweft.mapping.details import Style
from seqweft.mapping.mapper import Mapper
from seqweft.mapping.paf import format_paf
from seqweft.mapping.sam import format_sam, parse_read_group, sam_header
from seqweft.mapping.totals import Totals, count_batch


@dataclass(frozen=True)
class Output:
    path: Path | None = None  # None for standard output
    style: Style = field(default_factory=Style)
    sort: bool = False
    read_group: str | None = None
    copy_comments: bool = False
    command: str = ""  # for the header
    histograms: bool = False  # in the totals, for a report

    def __post_init__(self) -> None:
        if self.sort and not is_bam(self.path):
            raise SeqweftError("--sort needs -o with a name that ends in .bam")
        if self.path and self.path.suffix.lower() == ".cram":
            raise SeqweftError(f"{self.path}: CRAM is not written; pipe the output of -a to samtools")
        if self.read_group is not None:
            parse_read_group(self.read_group)


def is_bam(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".bam"


def map_batch(mapper: Mapper, output: Output, batch: Batch) -> tuple[Array, Totals]:
    """A batch's records, as text."""
    mapped, style = mapper.map(batch), output.style
    group = parse_read_group(output.read_group)[1] if output.read_group and style.sam else None
    tags = carried_tags(batch, output.copy_comments or (batch.tagged and style.sam), group)
    text = (format_sam if style.sam else format_paf)(mapped, batch, tags, mapper.index.reference, style)
    return text, count_batch(mapped, batch.offsets, mapper.index.reference, output.histograms)


def map_files(
    mapper: Mapper,
    reads: Sequence[Path],
    output: Output,
    threads: int = 1,
    batch_bytes: int = BATCH_BYTES,
    progress: Callable[[Totals], object] = lambda totals: None,
) -> Totals:
    """Writes the records in input order. `progress` gets each batch's totals."""
    totals = Totals()
    with (
        _open_reads(reads, output.style.sam, min(batch_bytes, BATCH_BYTES)) as source,
        _open_writer(mapper, output, source.header, threads) as write,
    ):
        for text, added in ordered_map(lambda batch: map_batch(mapper, output, batch), source.batches, threads):
            write(text.data)
            totals = totals.plus(added)
            progress(added)
    return totals


@contextmanager
def _open_reads(paths: Sequence[Path], sam: bool, batch_bytes: int) -> Iterator[ReadFile]:
    if sam:
        with open_all(paths, True, batch_bytes) as source:
            yield source
    else:
        yield ReadFile([], read_batches(paths, False, batch_bytes))


@contextmanager
def _open_writer(
    mapper: Mapper, output: Output, inherited: list[str], threads: int
) -> Iterator[Callable[[memoryview], object]]:
    header = b""
    if output.style.sam:
        if output.read_group:
            inherited = [parse_read_group(output.read_group)[0], *(line for line in inherited if line[:3] != "@RG")]
        header = sam_header(mapper.index.reference, mapper.circular, inherited, output.command)
    if output.path and is_bam(output.path):
        with open_bam(output.path, header, output.sort, threads) as write:
            yield write
    else:
        with open_output(output.path) as file:
            file.write(header)
            yield file.write
