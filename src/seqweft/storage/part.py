"""Recovers the strands of one part of a pool: propose, recruit, fit the channel, settle."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seqweft.consensus.channel import Channel
from seqweft.consensus.fitting import Fitted, fit_channel
from seqweft.consensus.hmm import LONGEST
from seqweft.consensus.polish import SETTLE, VOTE_ONLY, Goal, leeway, restart_unsure, vote
from seqweft.consensus.pool import Pool, pool_of_rows
from seqweft.core.cluster import Cluster
from seqweft.core.jit import Array, Records
from seqweft.errors import SeqweftError
from seqweft.models.network import Network
from seqweft.storage.catalogue import Reach, catalogue_of, find_or_found, measure
from seqweft.storage.proposals import choose_k, edge_costs, pool_graph, walk
from seqweft.storage.starts import Starts
from seqweft.storage.strands import Strands, gather, keep_merged, merge, recruit, settle
from seqweft.storage.survey import guess_error_rate

GRAPH_BASES = 32_000_000  # in one graph
_MOST_ROUNDS = 8
_FEW_CHANGES = 0.001  # of the strands; another round is not worth it
_SAME_WALK = 2.5  # edits
_FAR = 0.24  # edits a base: unrelated strands are 0.5 apart


@dataclass(frozen=True)
class Job:
    length: int
    network: Network | None  # None to score edges by abundance
    channel: Channel | None  # None to choose among the shipped ones
    starts: Starts | None
    threads: int
    cluster: Cluster | None = None


class Part(NamedTuple):
    strands: Strands
    matches: Records  # for each read
    fitted: Fitted
    error_rate: float
    foreign: int  # reads


def reach_of(length: int, error_rate: float) -> Reach:
    return Reach(min(2 / length + 4 * error_rate, _FAR), _FAR, length, int(0.7 * error_rate * length))


def wrong_length(length: int) -> SeqweftError:
    return SeqweftError(f"no strand of {length} bases could be made from these reads; is that their length?")


def width_for(length: int) -> int:
    return min(length + length // 6 + 32, LONGEST) + 32


def recover_part(pool: Pool, job: Job, clusters: Array | None = None) -> Part:
    """`clusters` numbers each read's cluster from 0, if they are given."""
    error_rate = guess_error_rate(pool)
    reach = reach_of(job.length, error_rate)
    strands, foreign = propose(pool, job, reach, error_rate)
    own = np.flatnonzero(~foreign | (clusters is not None))
    everything, pool = len(pool), pool.select(own)
    strands, matches = recruit(strands, pool, reach, job.threads)
    if clusters is not None:
        strands, matches = _adopt_clusters(strands, pool, matches, clusters)
    drafts, _ = gather(strands, pool, matches, reach)
    vote(drafts, np.flatnonzero(strands.depths > 2), pool.bases, VOTE_ONLY, job.threads)
    if not (strands.depths * (np.abs(strands.items["length"] - job.length) <= leeway(job.length))).any():
        raise wrong_length(job.length)
    fitted = fit_channel(drafts, pool.bases, job.length, job.channel, error_rate, job.threads, clusters is not None)
    # Similar strands, not yet apart, inflate the fitted rate.
    error_rate = min(float(fitted.rates.sum()), 1.3 * error_rate)
    reach, goal = reach_of(job.length, error_rate), Goal(SETTLE, job.length, error_rate)

    if clusters is None:
        strands, matches = _refine(strands, pool, matches, reach, goal, fitted.channel, job)
    elif job.starts:
        job.starts.impose(strands)
        matches = _matches_to(strands, pool, matches["strand"])
    drafts, signatures = gather(strands, pool, matches, reach)
    settle(strands, drafts, signatures, pool, goal._replace(mixture_rate=0.0), fitted.channel, job.threads)
    restart_unsure(drafts, pool.bases, goal, fitted.channel, job.threads)
    of_all = np.zeros(everything, matches.dtype)
    of_all["strand"], of_all[own] = -1, matches
    return Part(strands, of_all, fitted, error_rate, everything - len(own))


def _refine(
    strands: Strands, pool: Pool, matches: Records, reach: Reach, goal: Goal, channel: Channel, job: Job
) -> tuple[Strands, Records]:
    """Merges, recruits, settles and splits, until that changes little. One set of reads is split only once."""
    seconds, split = strands.select(np.zeros(0, int)), np.zeros(0, np.int64)
    for number in range(_MOST_ROUNDS):
        before = len(strands)
        strands = keep_merged(strands, matches, merge(strands, pool, matches, reach, goal.mixture_rate, job.threads))
        if number > 1 and before - len(strands) + len(seconds) <= _FEW_CHANGES * before:
            break
        strands = Strands.join([strands, seconds])
        if job.starts:
            job.starts.impose(strands)
        # By now a read that `merge` has given to another strand would only found its own again.
        strands, matches = recruit(
            strands, pool, reach._replace(near=reach.far) if number else reach, job.threads, matches
        )
        drafts, signatures = gather(strands, pool, matches, reach)
        mixed = settle(strands, drafts, signatures, pool, goal, channel, job.threads)
        mixed = mixed[~np.isin(signatures[mixed], split)]
        split, strands.items["disturbed"][mixed] = np.append(split, signatures[mixed]), True
        seconds = Strands.of(drafts.seconds[mixed], strands.items["second_length"][mixed], strands.width)
    return recruit(strands, pool, reach._replace(near=reach.far), job.threads, matches)


def propose(pool: Pool, job: Job, reach: Reach, error_rate: float) -> tuple[Strands, Array]:
    """The distinct walks, and which reads are foreign. Of broken strands even part of a walk is worth having."""
    width, walks, foreign = width_for(job.length), [], []
    shortest = int(0.7 * job.length) if np.median(pool.lengths) < 0.8 * job.length else job.length
    for reads in np.array_split(np.arange(len(pool)), -(-int(pool.lengths.sum()) // (3 * GRAPH_BASES // 2))):
        of_pool = pool_graph(pool.select(reads), choose_k(error_rate))
        given = job.starts.nodes(of_pool) if job.starts else reads[:0]
        walks.append(walk(of_pool, edge_costs(of_pool, job.network, job.threads), job.length, shortest, given))
        foreign.append(of_pool.foreign)
    proposed = pool_of_rows(*(np.concatenate(column) for column in zip(*walks, strict=True)))
    distinct = catalogue_of(proposed.select(slice(0)), len(proposed), width)
    find_or_found(distinct, proposed, reach._replace(near=_SAME_WALK / job.length, slack=job.length))
    return Strands.of(distinct.codes[: distinct.size], distinct.lengths[: distinct.size], width), np.concatenate(
        foreign
    )


def _matches_to(strands: Strands, pool: Pool, own: Array) -> Records:
    """Reads that are plainly not of their strand are left out."""
    matches = measure(pool, np.maximum(own, 0), strands.codes, strands.items["length"])
    matches["strand"][(own < 0) | (matches["cost"] > 1.5 * _FAR * pool.lengths)] = -1
    return matches


def _adopt_clusters(strands: Strands, pool: Pool, matches: Records, clusters: Array) -> tuple[Strands, Records]:
    """Each cluster begins with the strand that most of its reads joined, or else with its longest read."""
    pairs, counts = np.unique(
        (clusters * (len(strands) + 1) + matches["strand"])[matches["strand"] >= 0], return_counts=True
    )
    order, longest = np.argsort(counts, kind="stable"), np.zeros(clusters.max() + 1, np.int64)
    by_length = np.argsort(pool.lengths, kind="stable")
    longest[clusters[by_length]] = by_length
    lengths = np.minimum(pool.lengths[longest], strands.width - 32)
    positions = np.minimum(pool.spans["start"][longest, None] + np.arange(strands.width), len(pool.bases.codes) - 1)
    own = Strands.of(pool.bases.codes[positions] & 3, lengths, strands.width)
    chosen = np.arange(len(longest)) + len(strands)
    chosen[pairs[order] // (len(strands) + 1)] = pairs[order] % (len(strands) + 1)
    strands = Strands.join([strands, own]).select(chosen)
    return strands, _matches_to(strands, pool, clusters)
