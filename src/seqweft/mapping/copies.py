"""Finds the best among any number of near-identical copies, which seeds are too frequent and too coarse to tell apart.

A copy as good as the leading chain nearly surely has one of the leader's four rarest seeds. So all places of those
are compared with the query, base by base. The best copies are then chained again, with all their seeds.

A copy is known by its offset from the leader's track.
"""

import math
from typing import NamedTuple

import numpy as np

from seqweft.core.jit import Array, Record, Records, inline, record_type, routine
from seqweft.core.sequences import simplicity
from seqweft.core.sorting import sort_keys
from seqweft.mapping.chaining import MOST_PIECES, rough_log2
from seqweft.mapping.edits import BASES_PER_EDIT
from seqweft.mapping.index import Table
from seqweft.mapping.ranking import ascending_key, draw_lot, mix
from seqweft.mapping.search import SearchScratch
from seqweft.mapping.seeding import add_anchor, is_searched, nearest_place, target_of
from seqweft.mapping.tiles import TILE, Extent, Sequences, Tiles, follow_track

_FINALIST = record_type(key=np.int64, offset=np.int64, ahead=np.int64)
_SHARED_SEEDS = 4
_PILOTS = 3
_MOST_COPIES = 1 << 18
_SAME_COPY = 32  # diagonals
_TRACK_REACH = 8  # diagonals from the track within which a seed is the leader's
_SEED_REACH = 1000  # and within which a frequent seed may belong to a copy
_TANDEM = 0.5  # simplicity from which a seed's places are units of a short repeat, not copies
_MOST_WORK = 1 << 24  # in cached tiles: about a tenth of a second
_MOST_WASTE = 20_000  # on copies that are given up; as much again for each 500 bases of the query
_WORK_PER_ANCHOR = 32  # in a read's own count of work, so that it may hold several genes of many alleles
_LOG_ODDS_OF_EDIT = 2.5  # for the sum over the copies left out; the chainers calibrate it


class CopyScratch(NamedTuple):
    tiles: Tiles
    seen: Array  # a hash table of offsets
    shared: Array  # seeds
    finalists: Records  # the best first
    offsets: Array  # of the copies to chain

    @classmethod
    def create(cls, length: int) -> "CopyScratch":
        return cls(
            Tiles.create(length),
            np.empty(4 * _MOST_COPIES, np.int64),
            np.empty(_SHARED_SEEDS, np.int64),
            np.empty(MOST_PIECES + 1, _FINALIST),
            np.empty(2 * MOST_PIECES + _PILOTS, np.int64),
        )


@inline
def offset_of(copies: CopyScratch, position: int, target: int) -> int:
    return target - position - copies.tiles.track[position // TILE].centre


@inline
def _is_tandem(given: Sequences, seed: Record) -> bool:
    return simplicity(given.read_planes, given.origin, given.length, seed.position) >= _TANDEM


@routine
def add_pilots(
    query: Record, count: int, given: Sequences, table: Table, strands: int, space: SearchScratch, copies: CopyScratch
) -> int:
    """Adds a place of each of a few skipped seeds to `count` offsets, in case no chain is on the repeat at all."""
    passed = pilots = 0
    for index in range(query.seeds):
        seed = space.minimizers[index]
        lookup = space.lookups[index]
        passed += lookup.count < 0
        due = passed * (_PILOTS + 1) > (pilots + 1) * query.skipped
        if lookup.count >= 0 or pilots == _PILOTS or not due or _is_tandem(given, seed):
            continue
        for entry in range(lookup.first, lookup.first - lookup.count):
            target = target_of(table, seed, entry, given.starts[-1])
            if is_searched(target, strands):
                copies.offsets[count + pilots] = offset_of(copies, seed.position, target)
                pilots += 1
                break
    return count + pilots


@routine
def list_anchors_of_copies(
    query: Record, count: int, table: Table, size: int, strands: int, space: SearchScratch, copies: CopyScratch
) -> int:
    """Writes the anchors of rare seeds, and those of frequent ones on the copies at the first `count` offsets."""
    count = min(count, len(space.anchors) // query.seeds)
    sort_keys(copies.offsets, count)
    listed = 0
    for index in range(query.seeds):
        seed = space.minimizers[index]
        lookup = space.lookups[index]
        occurrences = abs(lookup.count)
        on_track = seed.position + copies.tiles.track[seed.position // TILE].centre
        previous = -1
        for place in range(min(occurrences, count)):
            if occurrences <= count:
                target = target_of(table, seed, lookup.first + place, size)
            else:
                target = nearest_place(table, seed, lookup, size, on_track + copies.offsets[place], _SEED_REACH)
            if target >= 0 and target != previous and is_searched(target, strands):
                listed = add_anchor(space.anchors, listed, seed, target, occurrences)
                previous = target
    return listed


@routine
def _choose_shared_seeds(
    query: Record, extent: Extent, given: Sequences, table: Table, space: SearchScratch, copies: CopyScratch
) -> int:
    """Lists the leader's rarest seeds that do not overlap, the rarest first, and returns their number."""
    shared = copies.shared
    for count in range(_SHARED_SEEDS):
        fewest = 1 << 62
        shared[count] = -1
        for index in range(query.seeds):
            seed = space.minimizers[index]
            lookup = space.lookups[index]
            if not 0 < abs(lookup.count) < fewest or not extent.first <= seed.position // TILE <= extent.last:
                continue
            overlaps = False
            for earlier in shared[:count]:
                overlaps |= abs(space.minimizers[earlier].position - seed.position) < table.k + table.window
            on_track = seed.position + copies.tiles.track[seed.position // TILE].centre
            if overlaps or nearest_place(table, seed, lookup, given.starts[-1], on_track, _TRACK_REACH) < 0:
                continue
            if not _is_tandem(given, seed):
                fewest = abs(lookup.count)
                shared[count] = index
        if shared[count] < 0:
            return count
    return _SHARED_SEEDS


@inline
def _slot_of(seen: Array, stretch: int) -> int:
    slot = mix(stretch, 0) >> 40 & len(seen) - 1
    while seen[slot] != stretch and seen[slot] != 1 << 62:
        slot = slot + 1 & len(seen) - 1
    return slot


@inline
def _is_new(seen: Array, offset: int) -> bool:
    """Notes a copy, unless one on nearly the same diagonal was noted before."""
    for near in (offset - _SAME_COPY // 2, offset + _SAME_COPY // 2):
        if seen[_slot_of(seen, near // _SAME_COPY)] == near // _SAME_COPY:
            return False
    seen[_slot_of(seen, offset // _SAME_COPY)] = offset // _SAME_COPY
    return True


@inline
def _enter(finalists: Records, count: int, offset: int, ahead: int, salt: int) -> None:
    """Inserts a copy among the `count` ordered finalists."""
    key = ascending_key(-ahead, draw_lot(offset, salt), 0)
    while count and finalists[count - 1].key > key:
        finalists[count] = finalists[count - 1]
        count -= 1
    finalists[count].key = key
    finalists[count].offset = offset
    finalists[count].ahead = ahead


@inline
def _odds(behind: int) -> float:
    return math.exp(-_LOG_ODDS_OF_EDIT / BASES_PER_EDIT * behind)


@routine
def compare_copies(
    query: Record,
    most: int,
    extent: Extent,
    given: Sequences,
    table: Table,
    strands: int,
    space: SearchScratch,
    copies: CopyScratch,
) -> int:
    """Writes the offsets of the `most` best copies, returns their number, and tells the query about the rest."""
    shared = copies.shared[: _choose_shared_seeds(query, extent, given, table, space, copies)]
    places = 1
    for index in shared:
        places += abs(space.lookups[index].count)
    seen = copies.seen[: 4 << rough_log2(min(places, _MOST_COPIES))]
    for slot in range(len(seen)):
        seen[slot] = 1 << 62
    finalists = copies.finalists
    work = copies.tiles.work
    work[0] = 0
    waste_left = _MOST_WASTE * (1 + query.length // 500)
    count = compared = searched = 0
    best = 0
    left_out = 0.0  # against the `best`
    for index in shared:
        seed = space.minimizers[index]
        lookup = space.lookups[index]
        occurrences = abs(lookup.count)
        start = draw_lot(0, query.salt) * occurrences >> 12  # so that running out of time favours no copy
        for place in range(occurrences):
            if waste_left < 0 or work[0] > _MOST_WORK or compared >= _MOST_COPIES:
                break
            entry = lookup.first + start + place - occurrences * (start + place >= occurrences)
            target = target_of(table, seed, entry, given.starts[-1])
            offset = offset_of(copies, seed.position, target)
            if not is_searched(target, strands) or not _is_new(seen, offset):
                continue
            compared += 1
            before = work[0]
            ahead, kept_up = follow_track(copies.tiles, given, extent, seed.position, target)
            if not kept_up:
                waste_left -= work[0] - before
                continue
            if ahead > best:
                left_out *= _odds(ahead - best)
                best = ahead
            _enter(finalists, count, offset, ahead, query.salt)
            if count == most:
                left_out += _odds(best - finalists[most].ahead)
            count = min(count + 1, most)
        else:
            searched += 1
    query.work += work[0] // _WORK_PER_ANCHOR
    query.copies_left_out = left_out
    query.copies_searched = searched / _SHARED_SEEDS
    for rank in range(count):
        copies.offsets[rank] = finalists[rank].offset
    return count
