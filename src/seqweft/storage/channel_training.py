"""Fits a channel from scratch, to reads whose strands are known. It needs no PyTorch."""

import numpy as np

from seqweft.consensus.channel import Channel, refit
from seqweft.consensus.polish import count_errors
from seqweft.consensus.pool import Pool
from seqweft.errors import SeqweftError
from seqweft.storage.catalogue import catalogue_of, find
from seqweft.storage.part import reach_of, width_for
from seqweft.storage.strands import Strands, gather

_QUICK_ROUNDS, _FULL_ROUNDS, _SLICES = 36, 4, 6


def train_channel(reads: Pool, designed: Pool, classes: int, seed: int, threads: int) -> Channel:
    """Stochastic EM. Quick rounds on slices of the strands let the classes part; the last rounds see all."""
    length = int(designed.lengths.max())
    reach, catalogue = reach_of(length, 1), catalogue_of(designed, 0, width_for(length))
    strands = Strands.of(catalogue.codes[: catalogue.size], catalogue.lengths, width_for(length))
    matches = find(catalogue, reads, reach, threads)
    if np.count_nonzero(matches["strand"] >= 0) < max(100, 0.1 * len(reads)):
        raise SeqweftError("too few of the reads match the strands; both must be without primers, or both with")
    drafts, everything = gather(strands, reads, matches, reach)[0], np.arange(len(strands))
    channel = flat = Channel.flat(0.03, classes)
    for number in range(_QUICK_ROUNDS + _FULL_ROUNDS):
        quick = number < _QUICK_ROUNDS
        chosen = everything[number % _SLICES :: _SLICES].copy() if quick else everything
        counts = count_errors(drafts, chosen, reads.bases, channel, seed=seed + number)
        channel = refit(channel if quick else flat, counts)
        if not number:  # equal classes would stay equal
            channel = channel.perturbed(np.random.default_rng(seed))
    return channel
