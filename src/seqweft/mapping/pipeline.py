"""Streams files of reads through a mapper into an output file."""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from seqweft.core.jit import Array
from seqweft.core.parallel import ordered_map
from seqweft.io.atomic import open_output
from seqweft.io.fastx import Batch
from seqweft.io.reads import read_batches
from seqweft.mapping.mapper import Mapper
from seqweft.mapping.paf import format_paf


@dataclass(frozen=True)
class Totals:
    reads: int = 0
    bases: int = 0
    mapped: int = 0  # reads with a hit
    asked: int = 0  # decisions that went to the network
    changed: int = 0  # and that it changed

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


def map_files(
    mapper: Mapper,
    reads: Iterable[Path],
    output: Path | None,
    threads: int = 1,
    progress: Callable[[Totals], object] = lambda totals: None,
) -> Totals:
    """Writes the hits in input order, to standard output if `output` is None. `progress` gets each batch's totals."""

    def map_batch(batch: Batch) -> tuple[Array, Totals]:
        mapped = mapper.map(batch)
        placed = int(np.count_nonzero(np.diff(mapped.hits["read"], prepend=-1)))
        totals = Totals(batch.size, int(batch.offsets[-1]), placed, mapped.asked, mapped.changed)
        return format_paf(mapped.hits, batch, mapper.index.reference), totals

    totals = Totals()
    with open_output(output) as file:
        for text, added in ordered_map(map_batch, read_batches(reads), threads):
            file.write(text.data)
            totals += added
            progress(added)
    return totals
