"""What the channel makes of a pile: the gain of each edit, or the counts that refit it."""

import math
from typing import NamedTuple

import numpy as np

from seqweft.consensus import hmm
from seqweft.consensus.channel import AFTER, BEFORE, CONTEXTS, OUTSIDE, WIDTH, Channel, Counts, next_context
from seqweft.consensus.edits import IMPOSSIBLE, LONGEST_EDIT, MOST_EDITS
from seqweft.consensus.hmm import LONGEST, Extent, Lattice
from seqweft.consensus.pile import Pile, lay_band
from seqweft.core import simd
from seqweft.core.jit import Array, Records, inline, routine, wide

_RARE_CLASS = 0.03  # of a read; below this it is not worth a backward pass
_HOPELESS = 12
_STRAY = 1e-6  # no read speaks against an edit by more than this, since it may belong to another sequence


class Scorer(NamedTuple):
    lattice: Lattice
    contexts: Array  # of the draft's rows
    edited: Array  # [edit, row]: the contexts that replace them
    ratios: Array  # [edit], for the read in hand
    shares: Array  # [class], likewise
    random: Array

    @classmethod
    def create(cls, classes: int) -> "Scorer":
        edited = np.empty((MOST_EDITS, LONGEST_EDIT + WIDTH), np.int32)
        contexts = np.zeros(LONGEST + 2, np.int32)
        return cls(
            Lattice.create(classes), contexts, edited, np.empty(MOST_EDITS), np.zeros(classes), np.zeros(1, np.int64)
        )


@routine
def _write_contexts(
    draft: Array, start: int, end: int, bases: int, size: int, first: int, count: int, out: Array
) -> None:
    """The contexts of `count` rows from `first` on, of the draft with `size` bases in place of `start` to `end`."""
    context = CONTEXTS - 1
    for position in range(first - BEFORE, first + count + AFTER):
        source = position if position < start else position - size + end - start
        code = wide(draft[source]) if 0 <= source < len(draft) else OUTSIDE
        context = next_context(
            context, bases >> 2 * (position - start) & 3 if start <= position < start + size else code
        )
        if position >= first + AFTER:
            out[position - first - AFTER] = context


@inline
def _rows_of(edit: Records, length: int) -> tuple[int, int, int]:
    """The rows whose contexts an edit changes, and how many take their place."""
    first, last = max(0, edit.start - AFTER), min(length + 1, edit.end + BEFORE)
    return first, last, last - first + edit.size - edit.end + edit.start


@routine
def _run_read(scorer: Scorer, pile: Pile, read: int, channel: Channel) -> tuple[Extent, float]:
    """Runs each class forwards, and leaves its probability in `shares`. Returns the read's rows and log likelihood."""
    layer, shares = pile.layers[read], scorer.shares
    extent = lay_band(layer, pile.paths[read], scorer.lattice.lows)
    codes, qualities = pile.codes[read, layer.read_start : layer.read_end], pile.qualities[read, layer.read_start :]
    hmm.load_read(scorer.lattice, codes, qualities, channel.quality_odds)
    top, mass = IMPOSSIBLE, 0.0
    for kind in range(len(shares)):
        shares[kind] = hmm.run_forward(scorer.lattice, kind, channel.table[kind].reshape(-1), scorer.contexts, extent)
        top = max(top, shares[kind])
    for kind in range(len(shares)):
        shares[kind] = channel.class_shares[kind] * math.exp(shares[kind] - top)
        mass += shares[kind]
    for kind in range(len(shares)):
        shares[kind] /= mass
    return extent, top + math.log(mass)


@routine
def score_edits(
    scorer: Scorer, pile: Pile, count: int, draft: Array, edits: Records, channel: Channel, patience: float
) -> float:
    """Sets the gain of each edit that is not IMPOSSIBLE, and returns the draft's own log probability.

    Once an edit is hopeless, by `patience` more than usual, the remaining reads are taken to say the same. Once all
    are, the draft is beyond doubt, and scores 0.
    """
    length, total = len(draft), 0.0
    _write_contexts(draft, 0, 0, 0, 0, 0, length + 1, scorer.contexts)
    for row in range(length):
        total += channel.prior[scorer.contexts[row]]
    for index in range(len(edits)):
        edit = edits[index]
        edit.live = edit.gain > IMPOSSIBLE
        if edit.live:
            first, last, rows = _rows_of(edit, length)
            _write_contexts(draft, edit.start, edit.end, edit.bases, edit.size, first, rows, scorer.edited[index])
            edit.gain = -math.log(4) * (rows - last + first)
            for row in range(rows):
                edit.gain += channel.prior[scorer.edited[index, row]]
            for row in range(first, last):
                edit.gain -= channel.prior[scorer.contexts[row]]
    for read in range(count):
        if pile.layers[read].end <= pile.layers[read].start:
            continue
        extent, likelihood = _run_read(scorer, pile, read, channel)
        total += likelihood
        _add_read(scorer, extent, length, edits, channel)
        open_question = False
        for edit in edits:
            if edit.live and edit.gain < -_HOPELESS - 3 * simd.count_ones(edit.readers >> read + 1) - patience:
                edit.live, edit.gain = False, edit.gain * count / (read + 1)
            open_question |= edit.live
        if not open_question:
            return 0.0
    return total - length * math.log(4)


@inline
def _add_read(scorer: Scorer, extent: Extent, length: int, edits: Records, channel: Channel) -> None:
    mass = 0.0
    for index in range(len(edits)):
        scorer.ratios[index] = 0
    for kind in range(len(scorer.shares)):
        share, table = scorer.shares[kind], channel.table[kind].reshape(-1)
        if share < _RARE_CLASS:
            continue
        mass += share
        hmm.run_backward(scorer.lattice, table, scorer.contexts, extent)
        for index in range(len(edits)):
            if edits[index].live:
                first, last, rows = _rows_of(edits[index], length)
                before, after = max(0, extent.first - first), max(0, last - extent.last)
                ratio = 1.0
                if extent.first <= edits[index].start and edits[index].end <= extent.last:
                    contexts = scorer.edited[index, before : rows - after]
                    ratio = hmm.likelihood_ratio(scorer.lattice, kind, table, contexts, first + before, last - after)
                scorer.ratios[index] += share * ratio
    for index in range(len(edits)):
        if edits[index].live:
            edits[index].gain += math.log(min(max(scorer.ratios[index] / mass, _STRAY), 1 / _STRAY))


@routine
def count_pile(scorer: Scorer, pile: Pile, count: int, draft: Array, channel: Channel, counts: Counts) -> None:
    """Draws a class and an alignment for each read: the E step of stochastic EM."""
    _write_contexts(draft, 0, 0, 0, 0, 0, len(draft) + 1, scorer.contexts)
    for read in range(count):
        layer = pile.layers[read]
        if layer.end <= layer.start:
            continue
        extent, likelihood = _run_read(scorer, pile, read, channel)
        kind, draw = 0, hmm.next_random(scorer.random)
        while kind < len(scorer.shares) - 1 and draw >= scorer.shares[kind]:
            kind, draw = kind + 1, draw - scorer.shares[kind]
        counts.classes[kind] += 1
        counts.log_likelihood[0] += likelihood
        codes, qualities = pile.codes[read, layer.read_start :], pile.qualities[read, layer.read_start :]
        hmm.count_sampled_path(
            scorer.lattice, kind, channel, scorer.contexts, extent, codes, qualities, counts, scorer.random
        )
