"""Finds all chains of a query, with no more seeds than it needs. `candidates` chooses among them.

A query is a read, or a part of one that earlier hits left over. The first pass uses a sparse sample of its minimizers,
which settles most long reads. Then come all of them. A short query with little to show gets a last pass with all its
k-mers, since an error may have made a neighbour of the reference's minimizer rank lower in the read.
"""

from typing import NamedTuple

import numpy as np

from seqweft.core.jit import Array, Record, Records, inline, record_type, routine
from seqweft.core.minimizers import ALL_RANKS, MINIMIZER, SketchScratch, sketch
from seqweft.core.probes import PROBE_LENGTH
from seqweft.mapping.chaining import MOST_PIECES, ChainScratch, keep_best_pieces, link_anchors
from seqweft.mapping.index import Table
from seqweft.mapping.joining import Gaps, join_pieces, overlap
from seqweft.mapping.ranking import index_of, mix
from seqweft.mapping.seeding import (
    ANCHOR,
    LOOKUP,
    OCCURRENCE_CLASSES,
    ignore_frequent,
    list_anchors,
    look_up,
    skip_frequent,
)

QUERY = record_type(
    origin=np.int64,  # of its first base, in the batch
    length=np.int64,
    read=np.int64,
    salt=np.int64,  # for drawing lots; from its seeds, and maybe its read's name
    work=np.int64,  # seeds and anchors handled
    sure=np.bool_,  # the seeds alone leave no doubt of the first chain
    window=np.int32,  # of its last seeding pass
    seeds=np.int32,  # in all; in the index and used; in the index but too frequent
    kept=np.int32,
    skipped=np.int32,
    dropped=np.float32,  # the best score of a piece that there was no room for
    rival=np.float32,  # score of the best chain that competes with the first
    first_chain=np.int64,  # this and the rest are set by `candidates`
    chain_count=np.int64,
    crowd=np.float32,  # chains about as good as the best, whether or not they became candidates
    elsewhere=np.float32,  # evidence of the best chain that covers another part of the query
    copies_left_out=np.float32,  # the odds of the compared copies that are no candidates, against the best one's
    copies_searched=np.float32,  # the share of the seeds for finding copies whose places were all compared
    tried_start=np.int64,  # what a chain that gave no hit has used up, in the query
    tried_end=np.int64,
)
_SPARE_ANCHORS = 400_000
_SHORT_QUERY = 1500
_OWN_SEGMENT = 200  # bases that two chains must each have to themselves to be parts of a split read, not rivals
_ACCURATE = 0.8  # the share of a read's seeds that are in the reference, from which other reads may equal it


class Settings(NamedTuple):
    sparse_spacing: int  # 0 for no sparse pass
    gaps: Gaps
    strands: int
    most_occurrences: int  # of a seed; 0 for no limit
    wanted_score: int  # a chain under it would not be reported, so more seeds are worth trying
    mask_level: float  # chains that share more of the shorter one's span are rivals
    candidates: int
    secondary_ratio: float
    trust_seeds: bool  # if not, every query gets flanks and goes to a chainer


class Reads(NamedTuple):
    """A batch's bases, end to end."""

    codes: Array
    planes: Array
    name_hashes: Array


class SearchScratch(NamedTuple):
    sketch: SketchScratch
    minimizers: Records
    lookups: Records
    class_totals: Array
    anchors: Records
    chaining: ChainScratch

    @classmethod
    def create(cls, length: int) -> "SearchScratch":
        """Room for a query of `length` bases. Pages that stay untouched cost no memory."""
        anchors = length + _SPARE_ANCHORS
        return cls(
            SketchScratch.create(),
            np.empty(length, MINIMIZER),
            np.empty(length, LOOKUP),
            np.empty(OCCURRENCE_CLASSES, np.int64),
            np.empty(anchors, ANCHOR),
            ChainScratch.create(anchors),
        )


@inline
def ranked(scratch: ChainScratch, rank: int) -> Record:
    return scratch.chains[index_of(scratch.keys[rank])]


@inline
def _is_solid(chain: Record, k: int) -> bool:
    """Whether it is too accurate to be a stray repeat in a noisy read."""
    return chain.score >= max(4 * k, (chain.read_end - chain.read_start) / 2)


@inline
def are_rivals(best: Record, other: Record, k: int, mask_level: float) -> bool:
    """Whether at most one of two chains can be right."""
    shared = max(0, overlap(best, other.read_start, other.read_end))
    shorter = min(best.read_end - best.read_start, other.read_end - other.read_start)
    if shared > mask_level * shorter:
        return True
    return shorter - shared < _OWN_SEGMENT and not (_is_solid(best, k) and _is_solid(other, k))


@inline
def same_place(best: Record, other: Record) -> bool:
    """Whether `other` is a stray part of the alignment that `best` stands for."""
    first = best.target_start - best.read_start
    last = best.target_end - best.read_end
    margin = 50 + (best.read_end - best.read_start) // 50
    return min(first, last) - margin < other.target_start - other.read_start < max(first, last) + margin


@inline
def lead(query: Record, best: Record) -> float:
    """By how much a chain is ahead of its rivals, in rare seeds' bases."""
    return best.rarity * (1 - query.rival / best.score)


@routine
def _is_sure(query: Record, scratch: ChainScratch, count: int, k: int, mask_level: float) -> bool:
    """Whether the first chain leads by so many rare seeds that flanks could not overturn it. Sets `query.rival`."""
    best = ranked(scratch, 0)
    query.rival = min(query.dropped, best.score) if query.dropped > 2 * k else 0
    for rank in range(1, count):
        other = ranked(scratch, rank)
        if are_rivals(best, other, k, mask_level) and not same_place(best, other):
            query.rival = max(query.rival, other.score)
    # Each skipped seed might have spoken for a copy that has no chain.
    return lead(query, best) >= 4 * k + 0.15 * best.rarity + 0.5 * query.skipped


@inline
def _reaches_ends(query: Record, best: Record, k: int) -> bool:
    """Whether what the chain leaves at the ends is no more than its spacing of seeds explains."""
    spacing = k * (best.read_end - best.read_start) / best.score
    return max(best.read_start, query.length - best.read_end) < min(5 * spacing + 100, query.length / 4)


@inline
def _rank_limit(length: int, window: int, spacing: int) -> int:
    """The limit that leaves about one minimizer in `spacing` bases, but enough in a short query."""
    share = 1 / max(spacing, 1) + 48 / length
    return int(ALL_RANKS * share) if share * (window + 1) < 1 else ALL_RANKS


@inline
def _salt(minimizers: Records, lookups: Records, name_hash: int) -> int:
    """Errors make reads differ. Only accurate ones need their names too, which a caller in Python may not have."""
    salt = found = first = last = 0
    for seed in range(len(minimizers)):
        salt += minimizers[seed].key
        if lookups[seed].count:
            first = first if found else seed
            last = seed
            found += 1
    return mix(salt, name_hash if found >= _ACCURATE * (last - first + 1) else 0)


@routine
def chain_anchors(query: Record, count: int, k: int, starts: Array, settings: Settings, space: SearchScratch) -> int:
    """Chains the first `count` anchors. Returns the number of chains, which the keys rank by rarity."""
    scratch = space.chaining
    gaps = settings.gaps
    query.work += count
    pieces = link_anchors(space.anchors, count, k, starts, gaps.longest, gaps.largest_shift, scratch)
    most = min(MOST_PIECES, 96 + 2 * settings.candidates + query.length // 64)
    pieces, query.dropped = keep_best_pieces(scratch.pieces, pieces, most, k, scratch.keys)
    return join_pieces(scratch, pieces, k, starts, gaps, query.salt)


@routine
def _seeding_pass(
    query: Record, rank_limit: int, reads: Reads, table: Table, starts: Array, settings: Settings, space: SearchScratch
) -> int:
    """Chains the minimizers of `query.window` under a rank, and returns the number of chains."""
    end = query.origin + query.length
    seeds = sketch(reads.codes, query.origin, end, table.k, query.window, rank_limit, space.sketch, space.minimizers)
    minimizers = space.minimizers[:seeds]
    query.seeds = seeds
    query.work += seeds
    look_up(table, minimizers, seeds, space.lookups)
    query.salt = _salt(minimizers, space.lookups, reads.name_hashes[query.read])
    if settings.most_occurrences:
        ignore_frequent(minimizers, space.lookups, seeds, settings.most_occurrences)
    budget = min(2 * seeds + (32 if rank_limit < ALL_RANKS else 200), len(space.anchors))
    query.kept, query.skipped = skip_frequent(space.lookups, seeds, budget, space.class_totals)
    anchors = list_anchors(table, minimizers, space.lookups, starts[-1], settings.strands, space.anchors)
    count = chain_anchors(query, anchors, table.k, starts, settings, space)
    query.sure = count > 0 and _is_sure(query, space.chaining, count, table.k, settings.mask_level)
    return count


@inline
def find_chains(
    query: Record, reads: Reads, table: Table, starts: Array, settings: Settings, space: SearchScratch
) -> int:
    """Leaves all chains of a query in the scratch memory, ranked by rarity, and returns their number."""
    query.work = query.seeds = query.skipped = 0
    query.sure = False
    query.window = table.window
    if query.length < PROBE_LENGTH:
        return 0
    rank_limit = _rank_limit(query.length, table.window, settings.sparse_spacing)
    if rank_limit < ALL_RANKS:
        count = _seeding_pass(query, rank_limit, reads, table, starts, settings, space)
        if query.sure:
            best = ranked(space.chaining, 0)
            if best.score >= settings.wanted_score and _reaches_ends(query, best, table.k) and not best.broken:
                return count
    count = _seeding_pass(query, ALL_RANKS, reads, table, starts, settings, space)
    weak = count == 0 or ranked(space.chaining, 0).rarity < 3 * table.k
    if weak and query.length < _SHORT_QUERY:
        query.window = 1
        count = _seeding_pass(query, ALL_RANKS, reads, table, starts, settings, space)
    return count
