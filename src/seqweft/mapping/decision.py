"""Chooses among each unsure query's candidates, and says how probable the choice is."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from seqweft.core.jit import Array, Records, kernel, record_type
from seqweft.mapping.chaining import gap_cost
from seqweft.mapping.index import Index
from seqweft.mapping.search import RIVALS, Candidates
from seqweft.mapping.seed_graph import EDITS_COUNTED, chain_features, node_counts, seed_graphs
from seqweft.models.network import Network

DECISION = record_type(
    rank=np.int32,  # of the chosen candidate
    error=np.float32,  # the probability that it is the wrong place
    probabilities=(np.float32, RIVALS),  # of each candidate; all 0 if the seeds left no doubt
    asked=np.bool_,  # whether the network saw the query
    by_network=np.bool_,  # and decided
    changed=np.bool_,  # for another candidate than DP's
)
MOST_NODES = 1000  # AGNES's bound: a larger graph goes to plain DP
_DP_SURE = 1e-3  # at a lower probability of error, `hybrid` does not ask the network
_DP_HOPELESS = 0.98  # nor at a higher one
_CONFIDENT = 0.3  # below this probability for its favourite, the network leaves the choice to DP
_RECHAIN_TRIES = 8


@cache
def dp_weights() -> Array:
    """Turn a candidate's features into plain DP's logit; row 1 is for queries whose edits were counted.

    They are fitted on the network's training set.
    """
    return np.array(json.loads(files("seqweft.models").joinpath("chainer_dp.json").read_bytes()), np.float32)


def posteriors(logits: Array, features: Array) -> Array:
    """A softmax over each query's candidates and "none of them", whose logit is 0."""
    logits = np.where(features[:, :, 0] > 0, logits.astype(np.float64), -np.inf)
    top = np.maximum(logits.max(axis=1, keepdims=True), 0)
    odds = np.exp(logits - top)
    return odds / (odds.sum(axis=1, keepdims=True) + np.exp(-top))


def decide(found: Candidates, read_planes: Array, index: Index, chainer: str, network: Network) -> Records:
    """A decision for each query. Where the network decides, its chain is rebuilt from the network's seed scores."""
    decisions = np.zeros(len(found.queries), DECISION)
    unsure = np.flatnonzero(~found.queries["sure"] & (found.queries["chain_count"] > 0))
    if not len(unsure):
        return decisions
    features = chain_features(found, unsure, read_planes, index.table.k, index.reference.size)
    probabilities = posteriors(
        np.einsum("qcf,qf->qc", features, dp_weights()[(features[:, 0, EDITS_COUNTED] > 0).astype(int)]), features
    )
    ranks, errors = probabilities.argmax(axis=1), 1 - probabilities.max(axis=1)
    decisions["rank"][unsure], decisions["error"][unsure] = ranks, errors
    decisions["probabilities"][unsure] = probabilities
    if chainer == "dp":
        return decisions
    ask = node_counts(found, unsure) <= MOST_NODES
    if chainer == "hybrid":
        ask &= (errors > _DP_SURE) & (probabilities.sum(axis=1) > 1 - _DP_HOPELESS)
    if ask.any():
        _ask_network(found, unsure[ask], features[ask], read_planes, network, decisions)
    return decisions


def _ask_network(
    found: Candidates, asked: Array, features: Array, read_planes: Array, network: Network, decisions: Records
) -> None:
    graphs = seed_graphs(found, asked, read_planes, features)
    seed_logits, chain_logits = network.run(graphs._asdict(), graphs.owners.shape, features.shape[:2])
    probabilities = posteriors(chain_logits, features)
    confident = probabilities.max(axis=1) >= _CONFIDENT
    plain = decisions["rank"][asked]
    ranks = np.where(confident, probabilities.argmax(axis=1), plain)
    rows = np.arange(len(asked))
    decisions["rank"][asked], decisions["error"][asked] = ranks, 1 - probabilities[rows, ranks]
    decisions["asked"][asked], decisions["by_network"][asked], decisions["changed"][asked] = (
        True,
        confident,
        ranks != plain,
    )
    decisions["probabilities"][asked] = probabilities
    winners = (found.queries["first_chain"][asked] + ranks)[confident]
    first_nodes = np.searchsorted(graphs.owners, (rows * RIVALS + ranks)[confident])
    rechain(found, winners, first_nodes, seed_logits, np.empty(MOST_NODES), np.empty(MOST_NODES, np.int64))


@kernel
def rechain(found: Candidates, winners: Array, first_nodes: Array, logits: Array, scores: Array, links: Array) -> None:
    """AGNES's DP over the seeds' logits: keeps of each winning chain the path of runs that scores best."""
    for row in range(len(winners)):
        chain = found.chains[winners[row]]
        runs = found.runs[chain.first_run : chain.first_run + chain.run_count]
        best = 0
        for node in range(len(runs) - 1, -1, -1):  # from the end, so that the links lead forwards
            scores[node], links[node] = 0, -1
            for after in range(node + 1, min(len(runs), node + 1 + _RECHAIN_TRIES)):
                shift = abs(runs[after].target - runs[after].read - runs[node].target + runs[node].read)
                linked = scores[after] - 0.1 * gap_cost(shift)
                if linked > scores[node]:
                    scores[node], links[node] = linked, after
            scores[node] += logits[first_nodes[row] + node]
            if node == len(runs) - 1 or scores[node] > scores[best]:
                best = node
        chain.run_count = 0
        while best >= 0:
            runs[chain.run_count] = runs[best]
            chain.run_count += 1
            best = links[best]
        last = runs[chain.run_count - 1]
        chain.read_start, chain.target_start = runs[0].read, runs[0].target
        chain.read_end, chain.target_end = last.read + last.length, last.target + last.length
