"""Writes hits as PAF."""

import numpy as np

from seqweft.core.jit import Array, Record, Records, kernel, routine, wide
from seqweft.core.text import put, put_bytes, put_fraction, put_number
from seqweft.io.fastx import Batch
from seqweft.mapping.reference import Reference

LINE_ROOM = 400  # for all of a line but its names and alignment


@routine
def put_chain_tags(out: Array, at: int, hit: Record) -> int:
    at = put(out, at, "\ttp:A:S") if hit.secondary else put(out, at, "\ttp:A:P")
    at = put_number(out, put(out, at, "\tcm:i:"), wide(hit.seeds))
    at = put_number(out, put(out, at, "\ts1:i:"), wide(hit.score))
    if not hit.secondary:
        at = put_number(out, put(out, at, "\ts2:i:"), wide(hit.rival_score))
    at = put_fraction(out, put(out, at, "\tdv:f:"), hit.divergence)
    return put(out, at, "\tcr:Z:gnn") if hit.by_network else put(out, at, "\tcr:Z:dp")


@kernel
def _write(hits: Records, batch: Batch, names: Array, name_offsets: Array, starts: Array, out: Array) -> int:
    at = 0
    for hit in hits:
        at = put_bytes(out, at, batch.headers, batch.header_offsets[hit.read], batch.name_ends[hit.read])
        for number in (batch.offsets[hit.read + 1] - batch.offsets[hit.read], hit.read_start, hit.read_end):
            at = put_number(out, put(out, at, "\t"), number)
        at = put(out, at, "\t-\t") if hit.reverse else put(out, at, "\t+\t")
        at = put_bytes(out, at, names, name_offsets[hit.contig], name_offsets[hit.contig + 1])
        length = starts[hit.contig + 1] - starts[hit.contig] - 1
        for number in (length, hit.start, hit.end, hit.matches, hit.columns, wide(hit.mapq)):
            at = put_number(out, put(out, at, "\t"), number)
        at = put(out, put_chain_tags(out, at, hit), "\n")
    return at


def format_paf(hits: Records, batch: Batch, reference: Reference) -> Array:
    offsets = reference.name_offsets
    names = (
        (batch.name_ends - batch.header_offsets[:-1])[hits["read"]]
        + offsets[hits["contig"] + 1]
        - offsets[hits["contig"]]
    )
    out = np.empty(names.sum() + LINE_ROOM * len(hits), np.uint8)
    return out[: _write(hits, batch, reference.names, offsets, reference.genome.starts, out)]
