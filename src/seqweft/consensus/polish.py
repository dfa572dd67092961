"""Improves drafts until no set of edits makes their reads likelier.

Edits that most reads show are made by vote. Where the reads disagree, the channel scores each candidate, and the best
set that gives the wanted length is made.
"""

import math
import threading
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from seqweft.consensus import edits as edit_list
from seqweft.consensus.channel import Channel, Counts
from seqweft.consensus.edits import HIGH_DOUBT, IMPOSSIBLE, MOST_CHANGE, Edits
from seqweft.consensus.hmm import LONGEST
from seqweft.consensus.mixtures import mark_second_sequence
from seqweft.consensus.pile import MOST_READS, ROOM, Bases, Pile, align_members, list_edits, load_members
from seqweft.consensus.scoring import Scorer, count_pile, score_edits
from seqweft.core import simd
from seqweft.core.cigar import Pair, equal_length
from seqweft.core.jit import Array, Record, Records, inline, kernel, record_type, routine
from seqweft.core.parallel import ordered_map
from seqweft.core.sequences import copy_bases

DRAFT = record_type(
    length=np.int64,
    first_member=np.int64,
    member_count=np.int64,
    fixed=np.int64,  # bases at its start that are known
    posterior=np.float64,  # that it is exact, if the channel is right and its reads are its own
    score=np.float64,  # its log probability, with the reads that the channel saw
    strain=np.float64,  # the log probability that another length would gain
    disturbed=np.bool_,  # set when polishing changes it
    second_length=np.int64,  # of another sequence that some of its reads come from; 0 for none
)
VOTE_ONLY, FULL_VOTE, SETTLE = range(3)  # efforts
_MOST_VOTES, _MOST_STEPS = 3, 10
_SPACING, _WIDE_SPACING = 2, 8
_FEW_READS = 3  # with no more, an error that all of them share is likely enough to be looked for
VOTERS = 15  # reads' worth of bases, in a round that only votes
_PLENTY = 32  # reads that the channel sees, at most
_MOST_STRAIN = 40.0  # beyond which the reads are plainly of another length
_LOOSENING = 6.0  # a strain that is worth a step to another length and back
_UNSURE, _RESTARTS = 0.99, 3
_CLEAR = 0.995  # a posterior that needs no thorough search
_CHUNK = 256


class Drafts(NamedTuple):
    """Sequences to polish in place, and their reads."""

    items: Records
    codes: Array  # [draft, position], with room to grow and slack
    members: Records
    errors: Array  # like `codes`: each base's Phred quality
    seconds: Array  # like `codes`; it may have no rows


class Goal(NamedTuple):
    effort: int
    length: int = 0  # 0 if any will do
    mixture_rate: float = 0.0  # to look for second sequences: the reads' error rate


class Workspace(NamedTuple):
    pile: Pile
    edits: Edits
    scorer: Scorer
    sequences: Array  # rows: the draft in hand, the one before, the next
    base_errors: Array


@register_jitable
def leeway(length: int) -> int:
    """How much longer or shorter a whole read of a sequence may be."""
    return length // 7


_threads = threading.local()


def _workspace(classes: int) -> Workspace:
    space = getattr(_threads, "space", None)
    if space is None or len(space.scorer.shares) != classes:
        rows = np.zeros((3, ROOM), np.uint8)
        space = _threads.space = Workspace(
            Pile.create(), Edits.create(), Scorer.create(classes), rows, np.zeros(LONGEST)
        )
    return space


@routine
def _tally(edits: Edits, depths: Array, fixed: int) -> tuple[bool, bool]:
    """Sets each gain to the edit's lead over the draft. Returns whether any leads, and whether any comes near."""
    won = close = False
    for edit in edits.items[: edits.firsts[-1]]:
        shown, depth = simd.count_ones(edit.readers), max(depths[edit.start], depths[edit.end])
        # A read that gives a run yet another length is no vote for the draft's.
        others, rival = edit.readers, edits.firsts[edit.start] if edit.reach > edit.end else -1
        while rival >= 0:
            others, rival = others | edits.items[rival].readers, edits.items[rival].next
        lead = shown - depth + simd.count_ones(others) - 0.01
        edit.gain = lead if edit.simple and edit.start >= fixed else IMPOSSIBLE
        won |= edit.gain > 0 and shown > 1
        close |= edit.gain > -2.5 - 0.2 * depth
    return won, close


@routine
def _take_best(
    edits: Edits, sequences: Array, length: int, wanted: int, room: int, spacing: int
) -> tuple[int, int, float]:
    """Writes the best edited draft to row 2. Returns its length, its number of edits, and the strain of that length."""
    span = min(MOST_CHANGE, abs(wanted - length) + 4) if wanted else MOST_CHANGE // 2
    edit_list.choose(edits, length, span, spacing)
    gains, free, change = edits.scores[length + 1], 0, 0
    for other in range(max(-span, 1 - length), min(span, room - length) + 1):
        free = other if gains[span + other] > gains[span + free] else free
        if (
            wanted
            and gains[span + other] > IMPOSSIBLE / 2
            and abs(length + other - wanted) < abs(length + change - wanted)
        ):
            change = other
    strain = gains[span + free] - gains[span + change] if wanted else 0.0
    if not wanted or (strain > _MOST_STRAIN and length + free != wanted):
        change = free
    return length + change, edit_list.apply_choice(edits, sequences[0, :length], span, change, sequences[2]), strain


@inline
def _copy(sequences: Array, source: int, target: int, length: int) -> None:
    copy_bases(sequences[source], 0, length, False, False, sequences[target], 0)


@routine
def _score(draft: Record, count: int, thorough: bool, wanted: int, channel: Channel, space: Workspace) -> float:
    """Lists and scores the edits that are worth it, and returns the draft's own score."""
    edits, sequence, wrong_length = space.edits, space.sequences[0, : draft.length], 0 < wanted != draft.length
    list_edits(space.pile, count, space.sequences[0], draft.length, edits, True)
    edit_list.mark_doubt(edits, space.pile.depths, draft.length)
    few = count <= 2 * _FEW_READS
    least_doubt = (0 if count < _FEW_READS or wrong_length else 0.25) if thorough else 2 if few else HIGH_DOUBT
    edit_list.offer_unseen(edits, sequence, 2 if few or wrong_length or thorough else 3, least_doubt)
    items = edits.items[: edits.firsts[-1]]
    for edit in items:
        worth = (
            wrong_length
            or thorough
            or not edit.readers
            or edit.reach - edit.start > 2
            or edits.doubt[edit.start] >= 0.2
        )
        edit.gain = 0 if worth and edit.start >= draft.fixed else IMPOSSIBLE
    return score_edits(space.scorer, space.pile, count, sequence, items, channel, 12.0 * wrong_length)


@routine
def _settle(draft: Record, count: int, room: int, goal: Goal, channel: Channel, space: Workspace) -> None:
    """Climbs by the channel's gains from the aligned pile, and leaves the posterior of where it ends."""
    edits, sequences = space.edits, space.sequences
    best, best_length, spacing, thorough, freed = IMPOSSIBLE, 0, _SPACING, False, False
    for step in range(_MOST_STEPS + 1):
        length = draft.length
        wrong_length = goal.length > 0 and length != goal.length
        draft.score = score = _score(draft, count, thorough, goal.length, channel, space)
        if best_length and step < _MOST_STEPS and (step == _MOST_STEPS - 1 if wrong_length else score < best - 1e-3):
            # The gains did not add up: go back, and keep the edits further apart, or in the end make none.
            _copy(sequences, 1, 0, best_length)
            align_members(space.pile, count, sequences[0], best_length)
            draft.length, spacing = best_length, _WIDE_SPACING if spacing == _SPACING else LONGEST
            continue
        if wrong_length and 2 * step >= _MOST_STEPS:
            spacing = max(spacing, _WIDE_SPACING)
        new_length, made, draft.strain = _take_best(edits, sequences, length, goal.length, room, spacing)
        if draft.strain > _LOOSENING and not freed and step < _MOST_STEPS - 4:
            # The edits that would restore the length may lie too close to those that the reads ask for.
            free_length, free_made, _ = _take_best(edits, sequences, length, 0, room, spacing)
            freed = True
            if free_made:
                new_length, made = free_length, free_made
            else:
                _take_best(edits, sequences, length, goal.length, room, spacing)
        if made and step < _MOST_STEPS and spacing < LONGEST:
            if not wrong_length:
                _copy(sequences, 0, 1, length)
                best, best_length = score, length
            _copy(sequences, 2, 0, new_length)
            align_members(space.pile, count, sequences[0], new_length)
            draft.length = new_length
            continue
        draft.posterior = edit_list.posterior(edits, length, 4, _SPACING, goal.length > 0, space.base_errors)
        clear = count >= _FEW_READS and not wrong_length and draft.strain <= _LOOSENING and draft.posterior > _CLEAR
        if thorough or clear or step == _MOST_STEPS:
            break
        thorough = True


@inline
def _polish_one(
    draft: Record, count: int, room: int, goal: Goal, channel: Channel, space: Workspace, second: Array
) -> None:
    pile, edits, sequences = space.pile, space.edits, space.sequences
    close = True
    for turn in range(_MOST_VOTES + 1):
        align_members(pile, count, sequences[0], draft.length)
        list_edits(pile, count, sequences[0], draft.length, edits, False)
        won, close = _tally(edits, pile.depths, draft.fixed)
        settled = goal.effort == SETTLE and draft.length == goal.length and turn == 0 and count <= _PLENTY
        if not won or turn == _MOST_VOTES or settled:
            break
        draft.length = _take_best(edits, sequences, draft.length, 0, room, 0)[0]
        _copy(sequences, 2, 0, draft.length)
    draft.posterior, draft.score, draft.strain, draft.second_length = 1, 0, 0, 0
    if goal.mixture_rate and mark_second_sequence(
        edits.items[: edits.firsts[-1]], pile, count, draft.length, goal.mixture_rate
    ):
        draft.second_length = _take_best(edits, sequences, draft.length, 0, room, 0)[0]
        copy_bases(sequences[2], 0, draft.second_length, False, False, second, 0)
        return  # settling might turn the draft into that second sequence
    close |= edit_list.mark_doubt(edits, pile.depths, draft.length) and count > 2 * _FEW_READS
    thinnest = count
    for position in range(draft.length):
        thinnest = min(thinnest, pile.depths[position])
        space.base_errors[position] = 0.1 ** min(pile.depths[position], 6)
    if goal.effort == SETTLE and (close or thinnest < _FEW_READS or (goal.length > 0 and draft.length != goal.length)):
        _settle(draft, count if thinnest < _PLENTY else _PLENTY, room, goal, channel, space)
    if not thinnest or (goal.length > 0 and draft.length != goal.length):
        draft.posterior = 0


@kernel
def _polish(drafts: Drafts, chosen: Array, bases: Bases, goal: Goal, channel: Channel, space: Workspace) -> None:
    room = min(LONGEST, drafts.codes.shape[1] - simd.LANES)
    for index in chosen:
        draft = drafts.items[index]
        members = drafts.members[draft.first_member : draft.first_member + min(draft.member_count, MOST_READS)]
        count = size = 0
        while count < len(members) and (goal.effort != VOTE_ONLY or size < VOTERS * draft.length):
            count, size = count + 1, size + members[count].length
        load_members(space.pile, bases, members[:count])
        copy_bases(drafts.codes[index], 0, draft.length, False, False, space.sequences[0], 0)
        length = draft.length
        second = drafts.seconds[index] if goal.mixture_rate else space.sequences[1]
        _polish_one(draft, count, room, goal, channel, space, second)
        unchanged = equal_length(Pair(space.sequences[0], drafts.codes[index]), 0, 0, min(length, draft.length))
        draft.disturbed |= unchanged < max(length, draft.length)
        copy_bases(space.sequences[0], 0, draft.length, False, False, drafts.codes[index], 0)
        for position in range(draft.length if goal.effort == SETTLE else 0):
            drafts.errors[index, position] = -10 * math.log10(max(space.base_errors[position], 1e-6)) + 0.5


def polish(drafts: Drafts, chosen: Array, bases: Bases, goal: Goal, channel: Channel, threads: int) -> None:
    """Polishes the chosen drafts in place."""

    def work(start: int) -> None:
        _polish(drafts, chosen[start : start + _CHUNK], bases, goal, channel, _workspace(len(channel.table)))

    list(ordered_map(work, range(0, len(chosen), _CHUNK), threads))


def vote(drafts: Drafts, chosen: Array, bases: Bases, effort: int, threads: int) -> None:
    """Polishes with an effort that needs no channel."""
    polish(drafts, chosen, bases, Goal(effort), Channel.flat(0.01), threads)


def restart_unsure(drafts: Drafts, bases: Bases, goal: Goal, channel: Channel, threads: int) -> None:
    """Climbs again from the reads themselves, for the drafts most likely to gain, and keeps what scores better."""
    items, width = drafts.items, drafts.codes.shape[1]
    unsure = np.flatnonzero(
        (items["posterior"] < _UNSURE)
        & (items["member_count"] > 1)
        & (items["member_count"] <= VOTERS)
        & (items["fixed"] == 0)
    )
    unsure = unsure[np.argsort(-items["member_count"][unsure], kind="stable")[: 100 + len(items) // 20]]
    for turn in range(_RESTARTS):
        chosen = unsure[items["member_count"][unsure] > turn]
        reads = drafts.members[items["first_member"][chosen] + turn]
        whole = np.abs(reads["length"] - goal.length) <= leeway(goal.length)
        chosen, reads = chosen[whole], reads[whole]
        codes, errors = np.zeros((2, len(chosen), width), np.uint8)
        fresh = Drafts(items[chosen], codes, drafts.members, errors, codes[:0])
        fresh.items["length"] = reads["length"]
        for row, (start, length, reverse) in zip(codes, reads.tolist(), strict=True):
            row[:length] = (bases.codes[start : start + length][:: -1 if reverse else 1] ^ 3 * reverse) & 3
        for effort in (VOTE_ONLY, SETTLE):
            polish(fresh, np.arange(len(chosen)), bases, Goal(effort, goal.length), channel, threads)
        better = (fresh.items["length"] == goal.length) & (fresh.items["score"] > items["score"][chosen] + 1e-3)
        for kept, found in ((items, fresh.items), (drafts.codes, codes), (drafts.errors, errors)):
            kept[chosen[better]] = found[better]


@kernel
def _count(
    drafts: Drafts, chosen: Array, most: int, bases: Bases, channel: Channel, space: Workspace, counts: Counts
) -> None:
    for index in chosen:
        draft, sequence = drafts.items[index], space.sequences[0]
        members = drafts.members[draft.first_member : draft.first_member + min(draft.member_count, most)]
        load_members(space.pile, bases, members)
        copy_bases(drafts.codes[index], 0, draft.length, False, False, sequence, 0)
        align_members(space.pile, len(members), sequence, draft.length)
        count_pile(space.scorer, space.pile, len(members), sequence[: draft.length], channel, counts)


def count_errors(
    drafts: Drafts, chosen: Array, bases: Bases, channel: Channel, most: int = MOST_READS, seed: int = 0
) -> Counts:
    """How up to `most` reads of each chosen draft differ from it."""
    space, counts = _workspace(len(channel.table)), Counts.create(channel)
    space.scorer.random[0] = seed
    _count(drafts, chosen, most, bases, channel, space, counts)
    return counts
