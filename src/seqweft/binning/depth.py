"""Each contig's depth in each sample, from MetaBAT's table or from reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from seqweft.binning.contigs import NAME_TITLES, Contigs
from seqweft.core.jit import Array, Records
from seqweft.core.parallel import ordered_map
from seqweft.errors import SeqweftError
from seqweft.io.fastx import Batch
from seqweft.io.reads import display_name, list_files, read_batches
from seqweft.io.tables import from_text, read_table
from seqweft.mapping.index import build_index
from seqweft.mapping.mapper import Mapper
from seqweft.mapping.options import MapOptions
from seqweft.mapping.presets import find_preset
from seqweft.mapping.reference import pack_reference


def read_depths(path: Path, contigs: Contigs, shortest: int) -> tuple[Array, Array]:
    """[contig, sample], and the contigs' lengths. Only contigs under `shortest` may be missing from the table."""
    table = read_table(path, [*NAME_TITLES, "contigLen"])
    name, length, total = table.find(*NAME_TITLES) or 0, table.find("contigLen", "length"), table.find("totalAvgDepth")
    samples = [
        column
        for column in table.numeric(name, length, total)
        if not table.header.cells[column].lower().endswith(("-var", "_var", " var"))
    ] or ([] if total is None else [total])
    if not samples:
        raise SeqweftError(f"{table.name}: has no column of depths")
    if contigs.lengths is None:
        length = table.column("contigLen", "; with --composition it must give the lengths")
    columns, strangers = [column for column in (length, *samples) if column is not None], []
    values = np.full((len(contigs.names), len(columns)), -1.0)
    for row in table.rows:
        contig = from_text(next(iter(row.cells[name].split()), ""))  # MetaBAT may copy a whole FASTA header
        if contig not in contigs.numbers:
            strangers.append(contig)
            continue
        if values[contigs.numbers[contig], 0] >= 0:
            raise SeqweftError(f"{table.name}: line {row.line} lists contig {contig!r} a second time")
        values[contigs.numbers[contig]] = numbers = table.numbers(row, columns)
        if not 0 <= numbers.min() <= numbers.max() < 1e12:
            raise SeqweftError(f"{table.name}: line {row.line} holds a depth or length below 0, or far too large")
    lengths = values[:, 0].astype(np.int64) if contigs.lengths is None else contigs.lengths
    missing = np.flatnonzero((values[:, 0] < 0) & ((lengths >= shortest) | (lengths < 0)))
    if len(missing):
        cause = f"it lacks {len(missing):,} of the contigs, such as {contigs.names[missing[0]]!r}"
        raise contigs.disagreement(table.name, cause, strangers)
    # MetaBAT writes a length of a million or more with six digits.
    unequal = np.flatnonzero((values[:, 0] >= 0) & (np.abs(values[:, 0] - lengths) > 1e-4 * lengths + 1))
    if length is not None and len(unequal):
        contig, given = contigs.names[unequal[0]], values[unequal[0], 0]
        raise SeqweftError(
            f"{table.name}: gives {contig!r} {given:,.0f} bases, but it has {lengths[unequal[0]]:,}; "
            "is the table of another assembly?"
        )
    return np.maximum(values[:, -len(samples) :], 0), lengths


def map_depths(samples: Sequence[Path], contigs: Contigs, preset: str, threads: int) -> Array:
    """[contig, sample]: the bases of primary and supplementary hits on a contig, over its length."""
    reference = pack_reference(contigs.batches, contigs.source)
    mapper = Mapper(build_index(reference, find_preset(preset), threads=threads), MapOptions(secondaries=0))

    def hits_of(batch: Batch) -> Records:
        return mapper.map(batch).hits

    bases = np.zeros((len(contigs.names), len(samples)))
    for column, sample in enumerate(samples):
        for hits in ordered_map(hits_of, read_batches(list_files(sample)), threads):
            np.add.at(bases[:, column], hits["contig"], hits["end"] - hits["start"])
        if not bases[:, column].any():
            raise SeqweftError(f"{display_name(sample)}: none of its reads maps to the contigs")
    return bases / np.maximum(reference.contig_lengths(), 1)[:, None]
