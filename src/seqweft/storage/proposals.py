"""Proposes strands as walks through the reads' de Bruijn graph, from the k-mers where reads begin."""

import math
from typing import NamedTuple

import numpy as np

from seqweft.consensus.pool import Pool
from seqweft.core.distance import LONGEST_PATTERN
from seqweft.core.jit import Array, Records, inline, kernel, record_type, routine
from seqweft.core.sequences import UNKNOWN
from seqweft.core.sets import join_all
from seqweft.graph.debruijn import Graph, build_graph, locate, node_at, size_of
from seqweft.graph.features import LinkInputs, edge_probabilities, link_inputs
from seqweft.models.network import Network

# A unitig on a walk: `tried` has a bit for each of its edges that the search has taken.
_STEP = record_type(unitig=np.int64, offset=np.int64, nodes_before=np.int64, cost=np.float64, tried=np.int64)
_NOISE = 0.12  # a link this much rarer than its rival is left out
_MOST_STEPS = 400  # of the search from one start
_GENOME_EVIDENCE, _GENOME_SHARE = 200, 0.04


class PoolGraph(NamedTuple):
    graph: Graph
    k: int
    starts: Array  # [oriented node]: reads that begin with it, or end with its other strand
    foreign: Array  # [read]: whether it is a random piece of a longer molecule, such as PhiX


@kernel
def _write_keys(codes: Array, spans: Records, k: int, keys: Array) -> None:
    at = 0
    for span in spans:
        forward = reverse = known = 0
        for position in range(span.length):
            code = codes[span.start + position]
            forward, reverse = (forward << 2 | code & 3) & (1 << 2 * k) - 1, reverse >> 2 | (code & 3 ^ 3) << 2 * k - 2
            known = 0 if code == UNKNOWN else known + 1
            if position >= k - 1:
                keys[at] = min(forward, reverse) << 1 | (reverse < forward) if known >= k else -1
                at += 1
        keys[at], at = -1, at + 1


def kmer_keys(pool: Pool, k: int) -> tuple[Array, Array]:
    """Each read's k-mers and then a break, and where each read's begin."""
    offsets = np.concatenate([[0], np.cumsum(np.maximum(pool.lengths - k + 1, 0) + 1)])
    keys = np.empty(offsets[-1], np.int64)
    _write_keys(pool.bases.codes, pool.spans, k, keys)
    return keys, offsets


def choose_k(error_rate: float) -> int:
    return 15 if error_rate > 0.04 else 19 if error_rate > 0.02 else 21


def pool_graph(pool: Pool, k: int, raw: bool = False) -> PoolGraph:
    """A `raw` graph is DNARetrace's: every k-mer and link, and no unitigs."""
    keys, offsets = kmer_keys(pool, k)
    graph, path = build_graph(keys, 1, 0.0, compact=False) if raw else build_graph(keys, 2, _NOISE)
    firsts, lasts = path[offsets[:-1]], path[offsets[1:] - 2]
    starts = np.bincount(np.concatenate([firsts[firsts >= 0], lasts[lasts >= 0] ^ 1]), minlength=2 * len(graph.keys))
    # Reads of a strand begin together. If those that pass a read's start hardly ever begin there too, it is no strand.
    together = graph.sum_by_unitig((starts * (starts - 1)).reshape(-1, 2).sum(axis=1))
    passing = graph.sum_by_unitig(starts.reshape(-1, 2).sum(axis=1) * (graph.counts - 1))
    sizes, components = np.diff(graph.offsets), np.arange(len(graph.offsets) - 1)
    genomic = (passing >= _GENOME_EVIDENCE) & (together < _GENOME_SHARE * passing) & (sizes > LONGEST_PATTERN)
    # Noisy reads break such a molecule into many unitigs. A whole pool may be one component, so it must be a minority.
    join_all(components, graph.edge_sources >> 1, graph.edge_targets >> 1)
    kmers = graph.sum_by_unitig(graph.counts)
    sums = (np.bincount(components, of) for of in (together, passing, sizes * (kmers >= 4 * sizes), kmers))
    together, passing, solid, share = sums
    long = (passing >= _GENOME_EVIDENCE) & (together < _GENOME_SHARE * passing) & (solid > 4 * LONGEST_PATTERN)
    genomic |= (long & (2 * share < kmers.sum()))[components]
    foreign = np.zeros(len(pool), bool)
    if genomic.any():
        foreign = 4 * np.add.reduceat(
            np.append(genomic[graph.unitigs], False)[path >> 1], offsets[:-1], dtype=int
        ) > np.diff(offsets)
    return PoolGraph(graph, k, starts, foreign)


def pool_inputs(of_pool: PoolGraph) -> LinkInputs:
    """Adds how many reads begin and end in each unitig, and its length against k, which is that of one error's path."""
    graph, by_strand = of_pool.graph, of_pool.starts.reshape(-1, 2)
    nodes, flipped = np.arange(len(graph.keys)), graph.places & 1
    begin, end = (np.log1p(graph.sum_by_unitig(by_strand[nodes, flipped ^ side])) for side in (0, 1))
    size = np.repeat(np.clip(np.diff(graph.offsets) - of_pool.k, -12, 4) / 4, 2)
    return link_inputs(graph, [np.column_stack([begin, end]).ravel(), np.column_stack([end, begin]).ravel(), size], [])


def edge_costs(of_pool: PoolGraph, network: Network | None, threads: int) -> Array:
    """Minus the log probability of each edge: the network's, or its share of the reads at the branch."""
    graph = of_pool.graph
    if not len(graph.edge_targets):
        return np.empty(0)
    if network:
        return -np.log(edge_probabilities(graph, pool_inputs(of_pool), network, threads))
    sources, abundance = graph.edge_sources, graph.sum_by_unitig(graph.counts) / np.diff(graph.offsets)
    weights = (graph.edge_counts * abundance[graph.edge_targets >> 1]) ** 1.5
    return -np.log(weights / np.bincount(sources, weights)[sources])


@inline
def _code_at(graph: Graph, node: int, k: int, place: int) -> int:
    key = graph.keys[node >> 1]
    return key >> 2 * place & 3 ^ 3 if node & 1 else key >> 2 * (k - 1 - place) & 3


@routine
def _spell(graph: Graph, k: int, steps: Records, nodes: int, out: Array) -> None:
    done = 0
    for step in steps:
        for offset in range(step.offset, min(size_of(graph, step.unitig), step.offset + nodes - done)):
            for place in range(k - 1 if done else 0, k):
                out[done + place] = _code_at(graph, node_at(graph, step.unitig, offset), k, place)
            done += 1


@routine
def _search(
    graph: Graph, k: int, costs: Array, starts: Array, start: int, nodes: int, steps: Records, out: Array
) -> tuple[int, int]:
    """Spells the cheapest walk of `nodes` nodes, which should end where reads do; or, if there is none, the longest.

    Returns its number of nodes and its last. The search is depth first, cheapest edge first, and bounded.
    """
    steps[0].unitig, steps[0].offset = locate(graph, start)
    steps[0].nodes_before, steps[0].cost, steps[0].tried = 0, 0, 0
    depth, best_cost, best_nodes, best_last = 0, math.inf, 0, start
    for _ in range(_MOST_STEPS):
        step = steps[depth]
        reached = min(nodes, step.nodes_before + size_of(graph, step.unitig) - step.offset)
        first, chosen = graph.edge_offsets[step.unitig], -1
        for edge in range(first, graph.edge_offsets[step.unitig + 1] if reached < nodes else first):
            if not step.tried >> edge - first & 1 and (chosen < 0 or costs[edge] < costs[chosen]):
                chosen = edge
        if chosen >= 0 and (best_nodes < nodes or step.cost + costs[chosen] < best_cost):
            step.tried |= 1 << chosen - first
            depth += 1
            steps[depth].unitig, steps[depth].offset, steps[depth].nodes_before = graph.edge_targets[chosen], 0, reached
            steps[depth].cost, steps[depth].tried = step.cost + costs[chosen], 0
            continue
        if not step.tried and chosen < 0 and reached < nodes and graph.detours[step.unitig] >= 0:
            # A rare strand that runs into a common one: its only way on looked like noise from the other side.
            step.tried, depth = -1, depth + 1
            steps[depth].unitig, steps[depth].offset = locate(graph, graph.detours[step.unitig])
            steps[depth].nodes_before, steps[depth].cost, steps[depth].tried = reached, step.cost + 1, 0
            continue
        if not step.tried:
            last = node_at(graph, step.unitig, step.offset + reached - step.nodes_before - 1)
            cost = step.cost + 2 * max(0, math.log((starts[start] + 0.5) / (2 * starts[last ^ 1] + 0.5)))
            if reached > best_nodes or (reached == best_nodes and cost < best_cost):
                best_cost, best_nodes, best_last = cost, reached, last
                _spell(graph, k, steps[: depth + 1], reached, out)
        depth -= 1
        if depth < 0:
            break
    return best_nodes, best_last


@inline
def _is_beside_better_start(graph: Graph, starts: Array, node: int) -> bool:
    """Reads that lack or gained a first base make starts of their own."""
    unitig, offset = locate(graph, node)
    better = False
    for other in range(max(0, offset - 4), min(size_of(graph, unitig), offset + 5)):
        better |= starts[node_at(graph, unitig, other)] > starts[node]
    return better


@kernel
def _walk_all(
    of_pool: PoolGraph,
    costs: Array,
    origins: Array,
    given: int,
    length: int,
    shortest: int,
    steps: Records,
    done: Array,
    out: Array,
    lengths: Array,
) -> int:
    graph, count = of_pool.graph, 0
    for index in range(len(origins)):
        start = origins[index]
        if done[start] or (index >= given and _is_beside_better_start(graph, of_pool.starts, start)):
            continue
        nodes, last = _search(graph, of_pool.k, costs, of_pool.starts, start, length - of_pool.k + 1, steps, out[count])
        lengths[count] = nodes + of_pool.k - 1
        if lengths[count] >= shortest:
            done[start], done[last ^ 1], count = True, True, count + 1
    return count


def walk(of_pool: PoolGraph, costs: Array, length: int, shortest: int, given: Array) -> tuple[Array, Array]:
    """Walks of up to `length` bases, as rows of codes and their lengths, the surest first.

    They begin at the `given` nodes, where two or more reads begin, and, if they may be short, at dead ends.
    """
    graph, starts = of_pool.graph, of_pool.starts
    origins = np.flatnonzero(starts >= 2)
    tips = graph.end_nodes(np.flatnonzero(np.diff(graph.edge_offsets) == 0)) ^ 1 if shortest < length else origins[:0]
    origins = np.concatenate([given, origins[np.argsort(-starts[origins], kind="stable")], tips])
    rows, lengths = np.zeros((len(origins), length), np.uint8), np.empty(len(origins), np.int64)
    steps, done = np.empty(length + 1, _STEP), np.zeros(len(starts), bool)
    count = _walk_all(of_pool, costs, origins, len(given), length, shortest, steps, done, rows, lengths)
    order = np.argsort(lengths[:count] < length, kind="stable")
    return rows[order], lengths[order]
