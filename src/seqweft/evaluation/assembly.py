"""An assembly against its reference, by QUAST's definitions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seqweft.core.cigar import MATCH
from seqweft.core.jit import Array, Records
from seqweft.core.parallel import available_cores, ordered_map
from seqweft.io.fastx import Batch
from seqweft.io.reads import read_batches
from seqweft.mapping.index import open_index
from seqweft.mapping.mapper import Mapper
from seqweft.mapping.options import MapOptions

_EXTENSIVE = 1000  # bases by which two neighbouring alignments must disagree to be a misassembly
_LEAST_IDENTITY = 0.95
_LEAST_SCORE = 80  # the preset's would pass over contigs under 200 bases


@dataclass(frozen=True)
class AssemblyScore:
    contigs: int
    length: int
    nga50: int  # of the blocks between misassemblies, against the reference's length
    na50: int  # against the assembly's
    genome_fraction: float  # % of the reference's known bases
    mismatches: float  # in 100 kb of aligned bases
    indels: float  # events, likewise
    misassemblies: int


def _n50(blocks: list[int], total: int) -> int:
    ordered = np.sort([0, *blocks])[::-1]
    return int(np.append(ordered, 0)[np.searchsorted(np.cumsum(ordered), total / 2)])


def _is_misassembly(before: Records, after: Records, lengths: Array, circular: bool) -> bool:
    if (before["contig"], before["reverse"]) != (after["contig"], after["reverse"]):
        return True
    on_reference = before["start"] - after["end"] if before["reverse"] else after["start"] - before["end"]
    shift = abs(on_reference - after["read_start"] + before["read_end"])
    return min(shift, abs(shift - circular * lengths[before["contig"]])) > _EXTENSIVE


def evaluate_assembly(contigs: Path, reference: Path, circular: bool = False) -> AssemblyScore:
    """With `circular`, a contig may run across the end of any reference sequence."""
    threads = available_cores()
    index = open_index(reference, "map-hifi", threads=threads)
    genome, lengths = index.reference.genome, index.reference.contig_lengths()
    mapper = Mapper(index, MapOptions(secondaries=0, align=True, max_shift=_EXTENSIVE, least_score=_LEAST_SCORE))
    blocks, spans, count, total, aligned, mismatches, indels, misassemblies = (
        list[int](),
        [np.zeros((0, 2), int)],
        0,
        0,
        0,
        0,
        0,
        0,
    )

    def align(batch: Batch) -> tuple[Batch, Records, Array]:
        return batch, *mapper.map(batch)[:2]

    for batch, hits, operations in ordered_map(align, read_batches([contigs]), threads):
        count, total = count + batch.size, total + int(batch.offsets[-1])
        hits = hits[hits["divergence"] <= 1 - _LEAST_IDENTITY]
        hits = hits[np.lexsort((hits["read_start"], hits["read"]))]
        spans.append(np.column_stack([hits["start"], hits["end"]]) + genome.starts[hits["contig"], None])
        for number, hit in enumerate(hits):
            own = operations[hit["first_operation"] :][: hit["operation_count"]]
            gaps, size = own[own & 15 != MATCH] >> 4, int(hit["read_end"] - hit["read_start"])
            mismatches += max(int(hit["columns"] - hit["matches"] - hit["unknown"]) - int(gaps.sum()), 0)
            aligned, indels = aligned + size, indels + len(gaps)
            follows = number > 0 and hits[number - 1]["read"] == hit["read"]
            broken = bool(follows and _is_misassembly(hits[number - 1], hit, lengths, circular))
            misassemblies += broken
            blocks.append(size + (blocks.pop() if follows and not broken else 0))
    starts, ends = np.sort(np.concatenate(spans), axis=0).T
    covered = np.maximum(ends - np.maximum(starts, np.append(0, ends)[:-1]), 0).sum()
    known, rate = index.reference.size - np.diff(genome.unknown_runs)[::2].sum(), 100_000 / max(aligned, 1)
    return AssemblyScore(
        count,
        total,
        _n50(blocks, known),
        _n50(blocks, total),
        100 * covered / known,
        mismatches * rate,
        indels * rate,
        misassemblies,
    )
