"""Finds the candidate chains of each query, with no more effort than it needs.

A query is a read, or a part of one that earlier hits left over. The first look uses a sparse sample of its seeds,
which settles most long reads. Then come all seeds. The last look adds the frequent ones in a repeat, and in a short
query the k-mers that are minimizers only in the reference, because an error made a neighbour rank lower in the read.
"""

from typing import NamedTuple

import numpy as np

from seqweft.core.jit import Array, Record, Records, inline, kernel, record_type, routine, wide
from seqweft.core.minimizers import ALL_RANKS, MINIMIZER, SketchScratch, sketch
from seqweft.core.probes import PROBE_LENGTH, Probes
from seqweft.core.sorting import sort_keys
from seqweft.mapping.chaining import (
    CHAIN,
    MOST_PIECES,
    RANK_BITS,
    RUN,
    ChainScratch,
    descending_key,
    join_pieces,
    keep_best_pieces,
    link_anchors,
    trace_runs,
)
from seqweft.mapping.edits import FRONT_SIZE, count_edits
from seqweft.mapping.flanks import probe_flanks, weigh_flanks
from seqweft.mapping.index import Table
from seqweft.mapping.reference import Genome
from seqweft.mapping.seeding import ANCHOR, LOOKUP, OCCURRENCE_CLASSES, list_anchors, look_up, skip_frequent

QUERY = record_type(
    origin=np.int64,  # of its first base, in the batch
    length=np.int64,
    read=np.int64,
    work=np.int64,  # seeds and anchors handled
    first_chain=np.int64,
    chain_count=np.int64,
    sure=np.bool_,  # the seeds alone leave no doubt of the first chain
    window=np.int32,  # of its last look
    seeds=np.int32,  # in all; in the index and used; in the index but too frequent
    kept=np.int32,
    skipped=np.int32,
    rival=np.float32,  # score of the best chain that competes with the first
    crowd=np.float32,  # chains about as good as the best, whether or not they became candidates
    elsewhere=np.float32,  # evidence of the best chain that covers another part of the query
)
RIVALS = 8  # candidates that a chainer chooses from
_SPARSE, _DENSE, _DEEP = range(3)
_MOST_DEEP_ANCHORS = 400_000
_PROBED_RUNS = 192
_SHORT_QUERY = 1500
_LONG_CHAIN = 8  # runs
_CLOSE = 0.7  # of the best score
_OWN_SEGMENT = 200  # bases that two chains must each have to themselves to be parts of a split read, not rivals


class Settings(NamedTuple):
    sparse_spacing: int  # 0 for no sparse look
    max_gap: int
    max_shift: int
    candidates: int
    secondary_ratio: float
    trust_seeds: bool  # if not, every query gets flanks and goes to a chainer


class Reads(NamedTuple):
    """A batch's bases, end to end."""

    codes: Array
    planes: Array


class Seeds(NamedTuple):
    minimizers: Records
    lookups: Records
    class_totals: Array
    anchors: Records


class Workspace(NamedTuple):
    sketch: SketchScratch
    seeds: Seeds
    chaining: ChainScratch
    runs: Records
    probes: Probes
    front: Array

    @classmethod
    def create(cls, length: int) -> "Workspace":
        """Room for a query of `length` bases. Pages that stay untouched cost no memory."""
        anchors = length + _MOST_DEEP_ANCHORS
        totals = np.empty(OCCURRENCE_CLASSES, np.int64)
        seeds = Seeds(np.empty(length, MINIMIZER), np.empty(length, LOOKUP), totals, np.empty(anchors, ANCHOR))
        return cls(
            SketchScratch.create(),
            seeds,
            ChainScratch.create(anchors),
            np.empty(anchors, RUN),
            Probes.create(512),
            np.empty(FRONT_SIZE, np.int64),
        )


class Candidates(NamedTuple):
    """Each query's chains, best first, and their runs. Read positions count from the query's origin."""

    queries: Records
    chains: Records
    runs: Records


@inline
def _rank_limit(length: int, window: int, spacing: int) -> int:
    """The limit that leaves about one minimizer in `spacing` bases, but enough in a short query."""
    share = 1 / max(spacing, 1) + 48 / length
    return int(ALL_RANKS * share) if share * (window + 1) < 1 else ALL_RANKS


@inline
def _are_rivals(best: Record, other: Record) -> bool:
    """Whether at most one of two chains can be right."""
    shared = max(0, min(best.read_end, other.read_end) - max(best.read_start, other.read_start))
    shorter = min(best.read_end - best.read_start, other.read_end - other.read_start)
    return shorter - shared < _OWN_SEGMENT or 2 * shared > shorter


@inline
def _same_place(best: Record, other: Record) -> bool:
    """Whether `other` is a stray part of the alignment that `best` stands for."""
    low, high = best.target_start - best.read_start, best.target_end - best.read_end
    margin = 50 + (best.read_end - best.read_start) // 50
    return min(low, high) - margin < other.target_start - other.read_start < max(low, high) + margin


@routine
def _seeds_tried(minimizers: Records, lookups: Records, count: int, start: int, end: int) -> int:
    """How many seeds that were not skipped start in a stretch of the query."""
    tried = 0
    for seed in range(count):
        tried += (minimizers[seed].position >= start) & (minimizers[seed].position < end) & (lookups[seed].count >= 0)
    return tried


@inline
def _lead(query: Record, best: Record) -> float:
    return best.rarity * (1 - query.rival / best.score)


@routine
def _is_sure(query: Record, chains: Records, order: Array, count: int, k: int) -> bool:
    """Whether the first chain leads by so many rare seeds that flanks could not overturn it."""
    best = chains[order[0] & (1 << RANK_BITS) - 1]
    query.rival = 0
    for rank in range(1, count):
        other = chains[order[rank] & (1 << RANK_BITS) - 1]
        if _are_rivals(best, other) and not _same_place(best, other):
            query.rival = max(query.rival, other.score)
    # Each skipped seed might have spoken for a copy that has no chain.
    return _lead(query, best) >= 4 * k + 0.15 * best.rarity + 0.5 * query.skipped


@inline
def _reaches_ends(query: Record, best: Record, k: int) -> bool:
    """Whether what the chain leaves at the ends is no more than its spacing of seeds explains."""
    spacing = k * (best.read_end - best.read_start) / best.score
    return max(best.read_start, query.length - best.read_end) < min(5 * spacing + 100, query.length / 4)


@routine
def _chain_seeds(
    query: Record, seeds: Seeds, scratch: ChainScratch, table: Table, starts: Array, settings: Settings, budget: int
) -> int:
    query.kept, query.skipped = skip_frequent(seeds.lookups, query.seeds, budget, seeds.class_totals)
    anchors = list_anchors(table, seeds.minimizers, seeds.lookups, query.seeds, starts[-1], seeds.anchors)
    query.work += query.seeds + anchors
    pieces = link_anchors(seeds.anchors, anchors, table.k, starts, settings.max_gap, settings.max_shift, scratch)
    most = min(MOST_PIECES, 96 + settings.candidates + query.length // 64)
    pieces = keep_best_pieces(scratch.pieces, pieces, most, table.k, scratch.keys)
    return join_pieces(scratch, pieces, starts, settings.max_gap, settings.max_shift)


@inline
def _find_chains(query: Record, codes: Array, table: Table, starts: Array, settings: Settings, space: Workspace) -> int:
    """Leaves the chains in the workspace, ranked in its keys, and returns their number."""
    seeds, scratch = space.seeds, space.chaining
    count = query.work = 0
    if query.length < PROBE_LENGTH:
        return 0
    limit = _rank_limit(query.length, table.window, settings.sparse_spacing)
    weak = repetitive = False
    for effort in range(_SPARSE if limit < ALL_RANKS else _DENSE, _DEEP + 1):
        query.window = window = (table.window + 4) // 5 if effort == _DEEP and weak else table.window
        ranks, end = limit if effort == _SPARSE else ALL_RANKS, query.origin + query.length
        query.seeds = sketch(codes, query.origin, end, table.k, window, ranks, space.sketch, seeds.minimizers)
        look_up(table, seeds.minimizers, query.seeds, seeds.lookups)
        budget = 2 * query.seeds + (32 if effort == _SPARSE else 200)
        if effort == _DEEP and repetitive:
            budget = max(budget, min(60 * query.length // (table.window + 1) + 2000, _MOST_DEEP_ANCHORS))
        count = _chain_seeds(query, seeds, scratch, table, starts, settings, min(budget, len(seeds.anchors)))
        best = scratch.chains[scratch.keys[0] & (1 << RANK_BITS) - 1 if count else 0]
        query.sure = count > 0 and _is_sure(query, scratch.chains, scratch.keys, count, table.k)
        weak = query.length < _SHORT_QUERY and (count == 0 or best.rarity < 3 * table.k)
        repetitive = table.k * query.skipped > (
            max(0.3 * best.score, 8 * (_lead(query, best) - table.k)) if count else 0
        )
        if query.sure and (effort > _SPARSE or (_reaches_ends(query, best, table.k) and not best.broken)):
            break
        if effort == _DENSE and not weak and not repetitive:
            break
    query.sure &= settings.trust_seeds
    return count


@inline
def _weigh_chains(
    query: Record, count: int, reads: Reads, genome: Genome, k: int, settings: Settings, space: Workspace
) -> int:
    """Traces the chains that are worth it, ranks them by evidence in the keys, and returns their number."""
    chains, keys, runs = space.chaining.chains, space.chaining.keys, space.runs
    top = chains[keys[0] & (1 << RANK_BITS) - 1].score
    first, traced = len(runs), 0
    for rank in range(count):
        chain = chains[keys[rank] & (1 << RANK_BITS) - 1]
        if traced >= settings.candidates and (query.sure or len(runs) - first > _PROBED_RUNS):
            break
        if chain.score >= (min(1, settings.secondary_ratio) * top if query.sure else 0.3 * top - 3 * k):
            first = trace_runs(chain, space.chaining.pieces, space.seeds.anchors, k, runs, first)
            chain.evidence = chain.score
            keys[traced] = keys[rank]
            traced += 1
    if not query.sure:
        probe_flanks(runs, first, len(runs), reads.planes, query.origin, genome.planes, space.probes)
        for rank in range(traced):
            index = keys[rank] & (1 << RANK_BITS) - 1
            chain = chains[index]
            chain.evidence += weigh_flanks(runs, chain.first_run, chain.run_count, query.length, genome)
            keys[rank] = descending_key(chain.evidence, index)
        sort_keys(keys, traced)
    return traced


@routine
def _keep_candidates(
    query: Record, count: int, scratch: ChainScratch, runs: Records, most: int, out: Candidates, filled: int
) -> int:
    """Copies the best chain and its rivals out, their runs from `filled` on. Returns where those end."""
    best = scratch.chains[scratch.keys[0] & (1 << RANK_BITS) - 1]
    for rank in range(count):
        chain = scratch.chains[scratch.keys[rank] & (1 << RANK_BITS) - 1]
        if rank and not _are_rivals(best, chain):
            query.elsewhere = max(query.elsewhere, chain.evidence)
            continue
        distinct = True
        for kept in range(query.first_chain, query.first_chain + query.chain_count):
            distinct &= not _same_place(out.chains[kept], chain)
        if not distinct:
            continue
        if rank and not query.sure:
            query.rival = chain.score if query.chain_count == 1 else max(query.rival, chain.score)
        query.crowd += max(0, 1 - (best.evidence - chain.evidence) / (20 + 0.2 * abs(best.evidence)))
        if query.chain_count < most:
            for run in range(chain.run_count):
                out.runs[filled + run] = runs[chain.first_run + run]
            chain.first_run = filled
            filled += chain.run_count
            out.chains[query.first_chain + query.chain_count] = chain
            query.chain_count += 1
    return filled


@routine
def _count_edits_if_close(query: Record, found: Candidates, read_planes: Array, genome: Genome, front: Array) -> None:
    chains = found.chains[query.first_chain : query.first_chain + query.chain_count]
    tie = (
        not query.sure
        and len(chains) > 1
        and chains[0].run_count >= _LONG_CHAIN
        and query.rival >= _CLOSE * chains[0].score
    )
    for rank in range(len(chains)):
        chain = chains[rank]
        close = tie and rank < RIVALS and chain.score >= _CLOSE * chains[0].score
        chain.edits = count_edits(query, chain, found.runs, read_planes, genome, front) if close else -1


@kernel
def _search(
    reads: Reads, table: Table, genome: Genome, settings: Settings, space: Workspace, out: Candidates, done: Array
) -> None:
    """Searches until `out.runs` could overflow. `done` counts the queries, chains and runs so far."""
    while done[0] < len(out.queries) and done[2] + len(space.runs) <= len(out.runs):
        query = out.queries[done[0]]
        query.first_chain, query.chain_count, query.crowd, query.elsewhere = done[1], 0, 0, 0
        count = _find_chains(query, reads.codes, table, genome.starts, settings, space)
        if count:
            count = _weigh_chains(query, count, reads, genome, table.k, settings, space)
            done[2] = _keep_candidates(query, count, space.chaining, space.runs, settings.candidates, out, done[2])
        for index in range(done[1], done[1] + query.chain_count):
            start, end = wide(out.chains[index].read_start), out.chains[index].read_end - table.k + 1
            tried = _seeds_tried(space.seeds.minimizers, space.seeds.lookups, query.seeds, start, end)
            out.chains[index].tried = tried * (query.window + 1) / (table.window + 1)
        _count_edits_if_close(query, out, reads.planes, genome, space.front)
        done[0] += 1
        done[1] += query.chain_count


def find_candidates(
    reads: Reads, queries: Records, table: Table, genome: Genome, settings: Settings, space: Workspace, runs: Records
) -> Candidates:
    """Searches for each query, which gives its origin, length and read, and fills in its other fields.

    The runs go into `runs`, or into a larger array if they outgrow it.
    """
    chains = np.empty(len(queries) * settings.candidates, CHAIN)
    found = Candidates(queries, chains, runs)
    done = np.zeros(3, np.int64)
    while True:
        _search(reads, table, genome, settings, space, found, done)
        if done[0] == len(queries):
            return Candidates(queries, chains[: done[1]], found.runs[: done[2]])
        larger = np.empty(2 * len(found.runs) + len(space.runs), RUN)
        larger[: done[2]] = found.runs[: done[2]]
        found = found._replace(runs=larger)
