"""The reads of one sequence, aligned to its draft."""

from typing import NamedTuple

import numpy as np

from seqweft.consensus import edits as edit_list
from seqweft.consensus.edits import Edits
from seqweft.consensus.hmm import LONGEST, MIDDLE, Extent
from seqweft.core.banded import Band, Task, align_ends
from seqweft.core.cigar import DELETION, INSERTION, MATCH, Pair, Scoring, count_differences, split
from seqweft.core.distance import empty_pattern, place, set_pattern
from seqweft.core.jit import Array, Record, Records, inline, record_type, routine
from seqweft.core.sequences import SLACK, copy_bases

# Bases `start` to `start + length` of all the reads; `reverse` if they are of the other strand than the draft.
MEMBER = record_type(start=np.int64, length=np.int32, reverse=np.bool_)
# A member's alignment. Of a fragment only the part between two good matches counts.
LAYER = record_type(
    length=np.int64,
    read_start=np.int64,
    read_end=np.int64,
    start=np.int64,
    end=np.int64,  # one past the draft's end if the read reaches that
    first_operation=np.int64,
    last_operation=np.int64,
    events=np.int64,
)
MOST_READS = 63  # a bit each
ROOM = LONGEST + SLACK
_SCORING = Scoring(2, 3, 2, 2, 10, 1)
_GOOD_MATCH = 4


class Bases(NamedTuple):
    """All the reads, end to end."""

    codes: Array
    qualities: Array  # Phred; empty if there are none


class Pile(NamedTuple):
    codes: Array  # [read, position], turned to the draft's strand
    qualities: Array
    layers: Records
    paths: Array  # [read, operation]
    depths: Array  # [position]
    pattern: Array
    band: Band

    @classmethod
    def create(cls) -> "Pile":
        codes, qualities = np.zeros((2, MOST_READS, ROOM), np.uint8)
        paths, depths = np.zeros((MOST_READS, 2 * LONGEST + 1), np.uint32), np.zeros(LONGEST + 2, np.int64)
        return cls(codes, qualities, np.zeros(MOST_READS, LAYER), paths, depths, empty_pattern(), Band.create())


@routine
def load_members(pile: Pile, bases: Bases, members: Records) -> None:
    for read in range(len(members)):
        member = members[read]
        pile.layers[read].length = length = min(member.length, LONGEST)
        copy_bases(bases.codes, member.start, length, member.reverse, member.reverse, pile.codes[read], 0)
        for position in range(length if len(bases.qualities) else 0):
            source = member.start + (length - 1 - position if member.reverse else position)
            pile.qualities[read, position] = bases.qualities[source]


@inline
def _is_good_match(operation: int) -> bool:
    return operation & 15 == MATCH and operation >> 4 >= _GOOD_MATCH


@inline
def _trim_loose_ends(layer: Record, path: Array, length: int) -> None:
    """Where a read stops short of the draft's end, its alignment there says nothing."""
    if layer.start > _GOOD_MATCH // 2:
        while layer.first_operation < layer.last_operation and not _is_good_match(path[layer.first_operation]):
            kind, size = split(path[layer.first_operation])
            layer.read_start += size * (kind != DELETION)
            layer.start += size * (kind != INSERTION)
            layer.first_operation += 1
    if layer.end < length - _GOOD_MATCH // 2:
        while layer.first_operation < layer.last_operation and not _is_good_match(path[layer.last_operation - 1]):
            kind, size = split(path[layer.last_operation - 1])
            layer.read_end -= size * (kind != DELETION)
            layer.end -= size * (kind != INSERTION)
            layer.last_operation -= 1
    else:
        layer.end = length + 1


@routine
def align_members(pile: Pile, count: int, draft: Array, length: int) -> None:
    for read in range(count):
        layer, pair, path = pile.layers[read], Pair(pile.codes[read], draft), pile.paths[read]
        start, end = 0, length
        if length - layer.length > 3:
            set_pattern(pile.pattern, pair.query, 0, layer.length)
            _, start, end = place(pile.pattern, layer.length, draft, 0, length)
            start, end = start * (start > _GOOD_MATCH // 2), length if end >= length - _GOOD_MATCH // 2 else end
        if end - start == layer.length and count_differences(pair, 0, start, layer.length)[0] <= 2:
            size, path[0] = 1, layer.length << 4 | MATCH
        else:
            size = max(
                0,
                align_ends(
                    pile.band, pair, Task(0, layer.length, start, end - start), _SCORING, 16, False
                ).operation_count,
            )
            for index in range(size):
                path[index] = pile.band.path[size - 1 - index]
        layer.read_start, layer.read_end, layer.start, layer.end = 0, layer.length, start, end
        layer.first_operation, layer.last_operation = 0, size
        _trim_loose_ends(layer, path, length)
        if layer.first_operation == layer.last_operation:
            layer.end = layer.start


@routine
def list_edits(pile: Pile, count: int, draft: Array, length: int, edits: Edits, joined: bool) -> None:
    """Lists the edits that the aligned reads show, and counts their depth."""
    edit_list.clear(edits, length)
    for position in range(length + 1):
        pile.depths[position] = 0
    for read in range(count):
        layer, pair = pile.layers[read], Pair(pile.codes[read], draft)
        kept = pile.paths[read, layer.first_operation : layer.last_operation]
        edit_list.offer_differences(edits, pair, length, kept, layer.read_start, layer.start, 1 << read, joined)
        for position in range(layer.start, layer.end):
            pile.depths[position] += 1


@routine
def lay_band(layer: Record, path: Array, lows: Array) -> Extent:
    """Keeps the HMM's band around a read's alignment, and moves it only when that strays from the middle."""
    row, used, offset = layer.start, 0, -layer.start
    for operation in path[layer.first_operation : layer.last_operation]:
        kind, size = split(operation)
        if kind == INSERTION:
            used += size
            continue
        for _ in range(size):
            if abs(used - row - offset) > 2:
                offset = used - row - (1 if used - row > offset else -1)
            lows[row] = row + offset - MIDDLE
            row, used = row + 1, used + (kind == MATCH)
    offset = min(max(offset, used - row - 3), used - row + 3)
    lows[row], lows[row + 1] = row + offset - MIDDLE, row + 1 + offset - MIDDLE
    return Extent(layer.start, layer.end, layer.read_end - layer.read_start)
