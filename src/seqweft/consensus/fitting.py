"""Fits a channel to the reads in hand, with no truth but their own consensus."""

from typing import NamedTuple

import numpy as np

from seqweft.consensus.channel import SHIPPED, Channel, Counts, refit, with_prior
from seqweft.consensus.pile import Bases
from seqweft.consensus.polish import SETTLE, Drafts, Goal, count_errors, polish
from seqweft.core.jit import Array

_BASES_TO_CHOOSE, _BASES_TO_FIT = 120_000, 3_000_000
_READS_TO_FIT = 12  # of a draft
_DEEPER = 3


class Fitted(NamedTuple):
    channel: Channel
    rates: Array  # substitutions, insertions and deletions for each base


def fit_channel(
    drafts: Drafts, bases: Bases, length: int, given: Channel | None, guessed_rate: float, threads: int, trusted: bool
) -> Fitted:
    """Starts from the given channel, or the shipped one that suits best, and refits it to the surest drafts.

    Drafts that are `trusted` to hold the reads of one sequence each are worth a deeper look.
    """
    most_reads, most_bases = (size * (_DEEPER if trusted else 1) for size in (_READS_TO_FIT, _BASES_TO_FIT))

    def count(chosen: Array, channel: Channel) -> Counts:
        return count_errors(drafts, chosen.copy(), bases, channel, most_reads)

    # Deep drafts first, since the consensus of a few reads hides their errors.
    drafts = drafts._replace(items=drafts.items.copy(), codes=drafts.codes.copy(), errors=drafts.errors.copy())
    items = drafts.items
    items["member_count"] = depths = np.minimum(items["member_count"], most_reads)
    order = np.argsort(-depths, kind="stable")
    sizes = np.cumsum(depths[order]) * np.median(drafts.members["length"][items["first_member"][depths > 0]])
    few, sample = (order[: np.searchsorted(sizes, most) + 1] for most in (_BASES_TO_CHOOSE, most_bases))
    sample = sample[depths[sample] > 2]
    channels = [given] if given else list(map(Channel.load, SHIPPED))
    if not len(sample):
        channel = min(channels, key=lambda channel: abs(channel.rates().sum() - guessed_rate))
        return Fitted(channel, channel.rates())
    # Each is first brought to the reads' level of errors, and then tried on other drafts.
    adapted = [refit(channel, count(few[::2], channel)) for channel in channels]
    best = int(np.argmax([count(few[1::2], channel).log_likelihood[0] for channel in adapted]))
    polish(drafts, sample, bases, Goal(SETTLE, length), adapted[best], threads)
    sure = sample[(items["posterior"][sample] > 0.5) & (items["strain"][sample] < 12)]
    seen = count(sure if len(sure) else sample, adapted[best])
    return Fitted(with_prior(refit(channels[best], seen), drafts.codes[sure], items["length"][sure]), seen.rates())


def fit_afresh(drafts: Drafts, bases: Bases) -> Channel:
    """For deep piles of reads, which need no shipped channel's view of homopolymers and can be misled by it."""
    channel = Channel.flat(0.02, classes=1)
    step = 1 + int(drafts.items["length"].sum()) * _READS_TO_FIT // _BASES_TO_FIT
    for seed in range(3):
        chosen = np.arange(0, len(drafts.items), step * (1 if seed == 2 else 4))
        channel = refit(channel, count_errors(drafts, chosen, bases, channel, _READS_TO_FIT, seed))
    return channel
