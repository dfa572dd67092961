"""Infers the strands' length, and tells reads that are no oligo pool."""

import numpy as np

from seqweft.consensus.hmm import LONGEST
from seqweft.consensus.polish import VOTE_ONLY, leeway, vote
from seqweft.consensus.pool import Pool
from seqweft.core.jit import Array
from seqweft.errors import SeqweftError
from seqweft.storage.part import GRAPH_BASES, reach_of, width_for
from seqweft.storage.proposals import choose_k, edge_costs, pool_graph, walk
from seqweft.storage.strands import Strands, gather, recruit
from seqweft.storage.survey import guess_error_rate

SHORTEST_STRAND, LONGEST_STRAND = 30, 440


def _commonest(lengths: Array, weights: Array | None = None) -> tuple[int, float]:
    """The commonest length, and the share within 4% of it."""
    counts = np.bincount(lengths, weights, 1)
    mode = int(counts.argmax())
    return mode, float(counts[mode - mode // 25 : mode + mode // 25 + 1].sum() / max(counts.sum(), 1))


def check_length(pool: Pool, length: int) -> None:
    if np.percentile(pool.lengths, 10) > length + leeway(length):
        raise SeqweftError(
            f"most reads have about {np.median(pool.lengths):.0f} bases, too many for strands of {length}; "
            "if they still have their primers or adapters, give --primers"
        )


def infer_length(pool: Pool, threads: int) -> int:
    """From the consensus of reads that span their strands, or else from walks that run from end to end."""
    pool = pool.select(slice(int(np.searchsorted(np.cumsum(pool.lengths), GRAPH_BASES // 2)) + 1))
    error_rate, (guess, share) = guess_error_rate(pool), _commonest(pool.lengths)
    of_pool = pool_graph(pool, choose_k(error_rate))
    _, walks = walk(of_pool, edge_costs(of_pool, None, threads), LONGEST, of_pool.k, np.zeros(0, int))
    # Reads of one length are pieces too, if most walks run on past that length and then end.
    longer = walks[(walks > guess + leeway(guess)) & (walks <= LONGEST_STRAND)]
    pieces = share >= 0.3 and len(longer) > 0.4 * np.count_nonzero(walks >= guess)
    counts = np.bincount(longer if pieces else walks, minlength=LONGEST + 1)
    walked = int(counts.argmax())
    stands_out = counts[walked] > 3 * np.median(counts[max(walked - 20, 0) : walked + 1]) + 0.02 * counts.sum()
    if stands_out and SHORTEST_STRAND <= walked <= LONGEST_STRAND and (share < 0.3 or pieces):
        return walked
    if (
        share < 0.15
        or (pieces and np.count_nonzero(walks > LONGEST_STRAND) < 0.1 * len(longer))
        or not SHORTEST_STRAND <= guess <= LONGEST_STRAND
    ):
        raise SeqweftError(
            f"these reads do not look like an oligo pool: neither they nor the sequences that they overlap into have a "
            f"common length of {SHORTEST_STRAND} to {LONGEST_STRAND} bases; if they are one, give --primers or --length"
        )
    reach = reach_of(guess, error_rate)
    strands, matches = recruit(
        Strands.of(np.zeros((0, 0), np.uint8), walks[:0], width_for(guess)), pool, reach, threads
    )
    drafts, _ = gather(strands, pool, matches, reach)
    deep = np.argsort(-strands.depths, kind="stable")[:2000]
    vote(drafts, deep, pool.bases, VOTE_ONLY, threads)
    return _commonest(strands.items["length"][deep], np.minimum(strands.depths[deep], 20) ** 2)[0]
