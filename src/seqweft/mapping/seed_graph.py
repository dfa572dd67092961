"""The features that the chainers see. Training and mapping both get them here.

Nothing in them tells where on the genome a seed lies, so a model carries over to other genomes.
"""

import math
from typing import NamedTuple

import numpy as np

from seqweft.core import simd
from seqweft.core.jit import Array, Record, Records, inline, kernel, routine
from seqweft.core.probes import PROBE_LENGTH, prefix_distance
from seqweft.core.sequences import bases_from
from seqweft.mapping.chaining import gap_cost
from seqweft.mapping.search import RIVALS, Candidates

CHAIN_FEATURES = 30
EDITS_COUNTED = 26  # the chain feature that says so
NODE_FEATURES = 14
EDGE_FEATURES = 8
NEIGHBOURS = 2  # the run before and the run after


class SeedGraphs(NamedTuple):
    """Several queries' graphs. A node is a run of one candidate; its edges lead to the co-linear runs beside it."""

    nodes: Array  # [node, NODE_FEATURES]
    neighbours: Array  # [node, NEIGHBOURS]; the node itself where it has none
    edges: Array  # [node, NEIGHBOURS, EDGE_FEATURES]
    owners: Array  # [node]: query * RIVALS + candidate
    chains: Array  # [query, RIVALS, CHAIN_FEATURES]; feature 0 is 1 for a candidate and 0 for an empty place


@inline
def _log(value: float) -> float:
    return math.log(np.float32(1 + max(value, 0)))


@inline
def _around(query: Record, run: Record) -> int:
    """Where 32 bases about a run's start begin, all inside the query."""
    return query.origin + min(max(run.read - 8, 0), query.length - PROBE_LENGTH)


@inline
def _simplicity(read_planes: Array, position: int) -> float:
    """From 0 for 32 varied bases to 1 for a tandem repeat of a unit of up to six."""
    low, high = bases_from(read_planes, position)
    changes = 26
    for period in range(1, 7):
        changes = min(changes, simd.count_ones(((low ^ low >> period) | (high ^ high >> period)) & (1 << 26) - 1))
    return max(0.0, 1 - changes / 17)


@routine
def _describe_chain(query: Record, chain: Record, best: Record, runs: Records, read_planes: Array, out: Array) -> None:
    matched = room = edits = 0
    repeats = simplicity = 0.0
    rarest = runs[chain.first_run].occurrences
    for run in runs[chain.first_run : chain.first_run + chain.run_count]:
        matched += run.length
        room += run.left_room + run.right_room
        edits += run.left_edits + run.right_edits
        rarest = min(rarest, run.occurrences)
        repeats += _log(run.occurrences - 1)
        simplicity += _simplicity(read_planes, _around(query, run))
    scale = math.sqrt(max(best.evidence, 20))
    out[0] = 1
    out[1] = max(chain.evidence - best.evidence, -100) / 20
    out[2] = max((chain.evidence - best.evidence) / scale, -15) / 2
    out[3] = min(max(chain.score - best.score, -100), 100) / 20
    out[4] = min(max((chain.score - best.score) / scale, -15), 15) / 2
    out[5] = min(max((chain.rarity - best.rarity) / scale, -15), 15) / 2
    out[6] = min(chain.evidence, 100) / 30
    out[7] = _log(chain.evidence) - 4
    out[8] = _log(chain.rarity) - 4
    out[9] = _log(chain.run_count) - 1
    out[10] = 5 * edits / (room + 8) - 1
    out[11] = (chain.read_end - chain.read_start) / query.length
    out[12] = _log(rarest - 1) / 2
    out[13] = repeats / chain.run_count / 2
    out[14] = 3 * simplicity / chain.run_count
    out[15] = 4 * (1 - chain.score / matched)
    out[16] = _log(chain.tried / chain.seeds) - 1
    out[17] = _log(query.length - (chain.read_end - chain.read_start)) / 2 - 2


@kernel
def _describe_chains(found: Candidates, chosen: Array, read_planes: Array, k: int, size: int, out: Array) -> None:
    for row in range(len(chosen)):
        query = found.queries[chosen[row]]
        fewest = query.length
        for chain in found.chains[query.first_chain : query.first_chain + query.chain_count]:
            fewest = min(fewest, chain.edits) if chain.edits >= 0 else fewest
        for rank in range(min(query.chain_count, RIVALS)):
            features = out[row, rank]
            chain, best = found.chains[query.first_chain + rank], found.chains[query.first_chain]
            _describe_chain(query, chain, best, found.runs, read_planes, features)
            features[18] = _log(query.length) - 7
            features[19] = 3 * query.skipped / (query.kept + query.skipped)
            features[20] = _log(query.skipped) / 2
            features[21] = 3 * query.kept / query.seeds
            features[22] = _log(query.crowd) - 1
            features[23] = _log(query.elsewhere) / 4
            features[24] = max(math.log(size) - k * math.log(4), -12) / 3 + 2  # how readily a seed matches by chance
            features[25] = min(max(k - 15, -2), 4) / 4
            if best.edits >= 0:
                extra = min(chain.edits - fewest, 12) if chain.edits >= 0 else 12
                features[EDITS_COUNTED], features[27], features[28] = 1, extra / 3, _log(extra)
                features[29] = min(10 * fewest / query.length, 3)


def chain_features(found: Candidates, chosen: Array, read_planes: Array, k: int, reference_size: int) -> Array:
    """`SeedGraphs.chains` for the chosen queries, none of which may be sure."""
    features = np.zeros((len(chosen), RIVALS, CHAIN_FEATURES), np.float32)
    _describe_chains(found, chosen, read_planes, k, reference_size, features)
    return features


@inline
def _describe_node(query: Record, run: Record, read_planes: Array, out: Array) -> None:
    low, high = bases_from(read_planes, _around(query, run))
    out[0] = _log(run.length) - 3
    out[1] = _log(run.occurrences - 1) / 2
    out[2] = 3 * _simplicity(read_planes, _around(query, run))
    out[3] = simd.count_ones(low ^ high) / 8 - 2  # GC content
    out[4] = min(run.read, 128) / 128
    out[5] = min(query.length - run.read - run.length, 128) / 128
    for side in range(2):
        room, profile = (run.right_room, run.right_profile) if side else (run.left_room, run.left_profile)
        out[6 + 4 * side] = room / PROBE_LENGTH
        out[7 + 4 * side] = (run.right_edits if side else run.left_edits) / 6
        out[8 + 4 * side] = prefix_distance(profile, min(room, 8)) / 3
        out[9 + 4 * side] = prefix_distance(profile, min(room, 18)) / 5


@inline
def _describe_edge(before: Record, after: Record, forwards: bool, out: Array) -> None:
    read_gap, target_gap = after.read - before.read - before.length, after.target - before.target - before.length
    shift = abs(read_gap - target_gap)
    out[0] = 1 if forwards else -1
    out[1] = 1
    out[2] = _log(read_gap) / 3
    out[3] = _log(target_gap) / 3
    out[4] = _log(shift) / 2
    out[5] = min(shift / math.sqrt(1 + min(read_gap, target_gap)), 4)
    out[6] = min(gap_cost(shift), 30) / 10
    out[7] = min(read_gap, target_gap) <= 2 * PROBE_LENGTH  # the flanks meet


@kernel
def _describe_runs(found: Candidates, chosen: Array, read_planes: Array, out: SeedGraphs) -> None:
    node = 0
    for row in range(len(chosen)):
        query = found.queries[chosen[row]]
        for rank in range(min(query.chain_count, RIVALS)):
            chain = found.chains[query.first_chain + rank]
            for index in range(chain.first_run, chain.first_run + chain.run_count):
                _describe_node(query, found.runs[index], read_planes, out.nodes[node])
                out.owners[node] = row * RIVALS + rank
                for side in range(NEIGHBOURS):
                    before = index + side - 1
                    linked = chain.first_run <= before < chain.first_run + chain.run_count - 1
                    out.neighbours[node, side] = node + (2 * side - 1) * linked
                    if linked:
                        _describe_edge(found.runs[before], found.runs[before + 1], side == 1, out.edges[node, side])
                node += 1


@inline
def node_count(found: Candidates, query: Record) -> int:
    last = found.chains[query.first_chain + min(query.chain_count, RIVALS) - 1]
    return last.first_run + last.run_count - found.chains[query.first_chain].first_run


@kernel
def _count_nodes(found: Candidates, chosen: Array, out: Array) -> None:
    for row in range(len(chosen)):
        out[row] = node_count(found, found.queries[chosen[row]])


def node_counts(found: Candidates, chosen: Array) -> Array:
    counts = np.empty(len(chosen), np.int64)
    _count_nodes(found, chosen, counts)
    return counts


def seed_graphs(found: Candidates, chosen: Array, read_planes: Array, chains: Array) -> SeedGraphs:
    """The graphs of the chosen queries, given their `chain_features`. Nodes are in the order of the runs."""
    count = node_counts(found, chosen).sum()
    graphs = SeedGraphs(
        np.empty((count, NODE_FEATURES), np.float32),
        np.empty((count, NEIGHBOURS), np.int64),
        np.zeros((count, NEIGHBOURS, EDGE_FEATURES), np.float32),
        np.empty(count, np.int64),
        chains,
    )
    _describe_runs(found, chosen, read_planes, graphs)
    return graphs
