"""Proposes strands as walks through the reads' de Bruijn graph, from the k-mers where reads begin."""

import math
from typing import NamedTuple

import numpy as np

from seqweft.consensus.drafts import leeway
from seqweft.consensus.pool import Pool
from seqweft.core.jit import Array, Records, inline, kernel, record_type, routine
from seqweft.core.sequences import UNKNOWN
from seqweft.core.sets import join_all
from seqweft.graph.debruijn import Graph, build_graph, locate, node_at, size_of
from seqweft.graph.features import LinkInputs, edge_probabilities, link_inputs
from seqweft.models.network import Network

# A unitig on a walk: `tried` has a bit for each of its edges that the search has taken.
_STEP = record_type(unitig=np.int64, offset=np.int64, nodes_before=np.int64, cost=np.float64, tried=np.int64)
_PLAN = record_type(start=np.int64, length=np.int64, shortest=np.int64, given=np.bool_)
_WALK = record_type(start=np.int64, length=np.int64, walled=np.bool_)
_NOISE = 0.12  # a link this much rarer than its rival is left out
_MOST_STEPS = 400  # of the search from one start
_GENOME_EVIDENCE, _GENOME_SHARE = 200, 0.04
_LONG_UNITIG = 512  # k-mers
_WALL = 0.7  # of the reads that hold a k-mer begin with it, if a strand does and no other runs through it
_AT_TARGET = 3.0  # how much likelier a walk is to end at the expected length than beside it


class PoolGraph(NamedTuple):
    graph: Graph
    k: int
    starts: Array  # [oriented node]: reads that begin with it, or end with its other strand
    longest: Array  # [oriented node]: the length of the longest of those
    read_ends: Array  # [2, read]: those two nodes, or -1
    foreign: Array  # [read]: whether it is a random piece of a longer molecule, such as PhiX

    @property
    def walls(self) -> Array:
        """[oriented node]: whether nothing comes before it. One more element, which is False, stands for no node."""
        return np.append((self.starts >= 2) & (self.starts >= _WALL * np.repeat(self.graph.counts, 2)), False)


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
    _write_keys(pool.bases.codes, np.ascontiguousarray(pool.spans), k, keys)
    return keys, offsets


def choose_k(error_rate: float, pool: Pool) -> int:
    k = 15 if error_rate > 0.04 else 19 if error_rate > 0.02 else 21
    return min(k, int(np.percentile(pool.lengths, 75)) - 2 | 1)


def pool_graph(pool: Pool, k: int, raw: bool = False) -> PoolGraph:
    """A `raw` graph is DNARetrace's: every k-mer and link, and no unitigs."""
    keys, offsets = kmer_keys(pool, k)
    graph, path = build_graph(keys, 1, 0.0, compact=False) if raw else build_graph(keys, 2, _NOISE)
    firsts, lasts = path[offsets[:-1]], path[offsets[1:] - 2]
    read_ends = np.stack([firsts, np.where(lasts < 0, -1, lasts ^ 1)])
    inside = read_ends >= 0
    starts = np.bincount(read_ends[inside], minlength=2 * len(graph.keys))
    longest = np.zeros(len(starts), np.int32)
    np.maximum.at(longest, read_ends[inside], np.stack([pool.lengths] * 2)[inside])
    # Reads of a strand begin together. If those that pass a read's start hardly ever begin there too, it is no strand.
    together = graph.sum_by_unitig((starts * (starts - 1)).reshape(-1, 2).sum(axis=1))
    passing = graph.sum_by_unitig(starts.reshape(-1, 2).sum(axis=1) * (graph.counts - 1))
    sizes, components = np.diff(graph.offsets), np.arange(len(graph.offsets) - 1)
    genomic = (passing >= _GENOME_EVIDENCE) & (together < _GENOME_SHARE * passing) & (sizes > _LONG_UNITIG)
    # Noisy reads break such a molecule into many unitigs. A whole pool may be one component, so it must be a minority.
    join_all(components, graph.edge_sources >> 1, graph.edge_targets >> 1)
    kmers = graph.sum_by_unitig(graph.counts)
    sums = (np.bincount(components, of) for of in (together, passing, sizes * (kmers >= 4 * sizes), kmers))
    together, passing, solid, share = sums
    long = (passing >= _GENOME_EVIDENCE) & (together < _GENOME_SHARE * passing) & (solid > 4 * _LONG_UNITIG)
    genomic |= (long & (2 * share < kmers.sum()))[components]
    foreign = np.zeros(len(pool), bool)
    if genomic.any():
        foreign = 4 * np.add.reduceat(
            np.append(genomic[graph.unitigs], False)[path >> 1], offsets[:-1], dtype=int
        ) > np.diff(offsets)
    return PoolGraph(graph, k, starts, longest, read_ends, foreign)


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


@inline
def _best_end(graph: Graph, starts: Array, steps: Records, reached: int, wanted: int, margin: int) -> tuple[int, int]:
    """Of the last nodes of a walk that has `reached` so many, the one where most reads end: its count and itself."""
    best, best_count, best_node = -1.0, reached, 0
    depth = len(steps) - 1
    for count in range(reached, max(reached - 2 * margin - 1, 0), -1):
        while steps[depth].nodes_before >= count:
            depth -= 1
        step = steps[depth]
        node = node_at(graph, step.unitig, step.offset + count - step.nodes_before - 1)
        weight = (starts[node ^ 1] + 0.5) * (_AT_TARGET if count == wanted else 1)
        if weight > best:
            best, best_count, best_node = weight, count, node
    return best_count, best_node


@routine
def _search(of_pool: PoolGraph, costs: Array, start: int, length: int, steps: Records, out: Array) -> tuple[int, int]:
    """Spells the cheapest walk of about `length` bases, which should end where reads do; or else the longest.

    Returns its length and its last node. The search is depth first, cheapest edge first, and bounded.
    """
    graph, starts, margin = of_pool.graph, of_pool.starts, leeway(length) // 2
    wanted = max(length - of_pool.k + 1, 1)
    enough, most = wanted - margin, wanted + margin
    steps[0].unitig, steps[0].offset = locate(graph, start)
    steps[0].nodes_before, steps[0].cost, steps[0].tried = 0, 0, 0
    depth, best_cost, best_reach, best_nodes, best_last = 0, math.inf, -_MOST_STEPS, 0, start
    for _ in range(_MOST_STEPS + length):
        step = steps[depth]
        reached = min(most, step.nodes_before + size_of(graph, step.unitig) - step.offset)
        first, chosen = graph.edge_offsets[step.unitig], -1
        for edge in range(first, graph.edge_offsets[step.unitig + 1] if reached < most else first):
            if not step.tried >> edge - first & 1 and (chosen < 0 or costs[edge] < costs[chosen]):
                chosen = edge
        if chosen >= 0 and (best_reach < enough or step.cost + costs[chosen] < best_cost):
            step.tried |= 1 << chosen - first
            depth += 1
            steps[depth].unitig, steps[depth].offset, steps[depth].nodes_before = graph.edge_targets[chosen], 0, reached
            steps[depth].cost, steps[depth].tried = step.cost + costs[chosen], 0
            continue
        if not step.tried and chosen < 0 and reached < enough and graph.detours[step.unitig] >= 0:
            # A rare strand that runs into a common one: its only way on looked like noise from the other side.
            step.tried, depth = -1, depth + 1
            steps[depth].unitig, steps[depth].offset = locate(graph, graph.detours[step.unitig])
            steps[depth].nodes_before, steps[depth].cost, steps[depth].tried = reached, step.cost + 1, 0
            continue
        if not step.tried and min(reached, enough) >= best_reach:
            nodes, last = _best_end(graph, starts, steps[: depth + 1], reached, wanted, margin)
            cost = step.cost + 2 * max(0, math.log((starts[start] + 0.5) / (2 * starts[last ^ 1] + 0.5)))
            if min(reached, enough) > best_reach or cost < best_cost:
                best_cost, best_reach, best_nodes, best_last = cost, min(reached, enough), nodes, last
                _spell(graph, of_pool.k, steps[: depth + 1], nodes, out)
        depth -= 1
        if depth < 0:
            break
    return best_nodes + of_pool.k - 1, best_last


@inline
def _is_beside_better_start(graph: Graph, starts: Array, node: int) -> bool:
    """Reads that lack or gained a first base make starts of their own."""
    unitig, offset = locate(graph, node)
    better = False
    for other in range(max(0, offset - 4), min(size_of(graph, unitig), offset + 5)):
        better |= starts[node_at(graph, unitig, other)] > starts[node]
    return better


class Walks(NamedTuple):
    rows: Array  # [walk, position]
    items: Records  # _WALK


@kernel
def _walk_all(
    of_pool: PoolGraph, costs: Array, plans: Records, walls: Array, steps: Records, done: Array, out: Walks
) -> int:
    count = 0
    for plan in plans:
        if done[plan.start] or (not plan.given and _is_beside_better_start(of_pool.graph, of_pool.starts, plan.start)):
            continue
        length, last = _search(of_pool, costs, plan.start, plan.length, steps, out.rows[count])
        walled = walls[plan.start] and walls[last ^ 1]
        if walled or length >= plan.shortest:
            found = out.items[count]
            found.start, found.length, found.walled = plan.start, length, walled
            done[plan.start] = True
            done[last ^ 1] |= walled or length >= plan.length - leeway(plan.length) // 2  # it would only come back
            count += 1
    return count


def read_origins(of_pool: PoolGraph) -> Array:
    """The nodes where two or more reads begin, those with most first."""
    origins = np.flatnonzero(of_pool.starts >= 2)
    return origins[np.argsort(-of_pool.starts[origins], kind="stable")]


def dead_ends(graph: Graph) -> Array:
    """The nodes that no edge leads to."""
    return graph.end_nodes(np.flatnonzero(np.diff(graph.edge_offsets) == 0)) ^ 1


def walk(of_pool: PoolGraph, costs: Array, origins: Array, lengths: Array, share: float, given: int = 0) -> Walks:
    """From each origin a walk of about its length. One is kept if it has a `share` of that, or runs from wall to wall.

    The first `given` origins are known to be true.
    """
    plans = np.zeros(len(origins), _PLAN)
    plans["start"], plans["length"], plans["shortest"] = origins, lengths, share * lengths
    plans["given"][:given] = True
    longest = max(int(lengths.max(initial=0)), of_pool.k)
    width = longest + leeway(longest)
    walks = Walks(np.zeros((len(origins), width), np.uint8), np.empty(len(origins), _WALK))
    steps, done = np.empty(width + 1, _STEP), np.zeros(len(of_pool.starts), bool)
    count = _walk_all(of_pool, costs, plans, of_pool.walls, steps, done, walks)
    return Walks(walks.rows[:count], walks.items[:count])
