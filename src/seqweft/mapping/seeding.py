"""Looks a read's minimizers up, and lists the places of the rarest."""

import numpy as np

from seqweft.core import simd
from seqweft.core.jit import Array, Record, Records, inline, kernel, record_type, routine, wide
from seqweft.mapping.index import ENTRY_SLACK, PLACE_BITS, Table
from seqweft.mapping.reference import LARGEST_REFERENCE, MIRROR

# A minimizer's entries in the index. The count is negated while the seed is skipped as too frequent.
LOOKUP = record_type(first=np.int64, count=np.int64)
# One place of one seed. Chaining fills in the fields after `occurrences`.
ANCHOR = record_type(
    target=np.int64,
    read=np.int32,
    occurrences=np.int32,
    score=np.float32,
    ceiling=np.float32,  # the highest score among this and the earlier anchors of its bin
    previous=np.int32,  # in its chain
    earlier=np.int32,  # in its bin of diagonals
    piece=np.int32,
)
OCCURRENCE_CLASSES = 34
FORWARD, REVERSE = 1, 2  # the strands to search, as bits
_RESCUE_SPACING = 500  # as in minimap2, one seed in so many bases escapes a user's limit on occurrences
_MOST_RESCUED_PLACES = 4095
_AHEAD = 16  # seeds between a prefetch and its use


@inline
def first_not_below(entries: Array, low: int, high: int, value: np.uint64) -> int:
    while low < high:
        middle = (low + high) >> 1
        if entries[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def look_up(table: Table, seeds: Records, count: int, lookups: Records) -> None:
    """Finds each seed's entries. A seed costs two cache misses, and both are prefetched."""
    entries, buckets = table.entries, table.buckets
    last = len(entries) - ENTRY_SLACK
    for lead in range(count + 2 * _AHEAD):
        if lead < count:
            simd.prefetch(buckets, seeds[lead].key >> table.bucket_shift)
        seed = lead - _AHEAD
        if 0 <= seed < count:
            bucket = seeds[seed].key >> table.bucket_shift
            start = min(wide(buckets[bucket]), last)
            lookups[seed].first, lookups[seed].count = start, min(wide(buckets[bucket + 1]), last) - start
            simd.prefetch(entries, start)
            simd.prefetch(entries, start + ENTRY_SLACK - 1)
        seed -= _AHEAD
        if seed >= 0:
            lookup = lookups[seed]
            least = np.uint64(seeds[seed].key << PLACE_BITS)
            most = least | np.uint64((1 << PLACE_BITS) - 1)
            start, size = lookup.first, lookup.count
            if size <= ENTRY_SLACK:
                below = up_to = 0
                for offset in range(ENTRY_SLACK):
                    entry = entries[np.uint64(start + offset)]
                    below += (entry < least) & (offset < size)
                    up_to += (entry <= most) & (offset < size)
                lookup.first, lookup.count = start + below, up_to - below
            else:
                lookup.first = first_not_below(entries, start, start + size, least)
                lookup.count = first_not_below(entries, lookup.first, start + size, most) - lookup.first


@routine
def ignore_frequent(seeds: Records, lookups: Records, count: int, most_occurrences: int) -> None:
    """Treats the seeds over a limit as absent, but for the rarest in each stretch that has no other."""
    stretch_start = 0
    rarest = -1
    for seed in range(count):
        occurrences = lookups[seed].count
        if occurrences > most_occurrences:
            loser = seed
            if occurrences <= _MOST_RESCUED_PLACES and (rarest < 0 or occurrences < lookups[rarest].count):
                loser, rarest = rarest, seed
            if loser >= 0:
                lookups[loser].count = 0
        stretch = seeds[seed].position - stretch_start
        if 0 < occurrences <= most_occurrences or stretch >= _RESCUE_SPACING or seed == count - 1:
            if rarest >= 0 and 2 * stretch < _RESCUE_SPACING:
                lookups[rarest].count = 0
            stretch_start = seeds[seed].position
            rarest = -1


@inline
def _occurrence_class(occurrences: int) -> int:
    """0 for none, 1 for one, 2 for two or three, and so on."""
    return 64 - simd.leading_zeros(occurrences)


@routine
def skip_frequent(lookups: Records, count: int, budget: int, totals: Array) -> tuple[int, int]:
    """Keeps the rarest seeds whose places fit the budget, and negates the count of the others.

    Returns how many were kept and skipped. A kept seed brings all its places, so that loci compete fairly.
    """
    for level in range(OCCURRENCE_CLASSES):
        totals[level] = 0
    for seed in range(count):
        totals[_occurrence_class(lookups[seed].count)] += lookups[seed].count
    cut = 0
    while cut < OCCURRENCE_CLASSES - 1 and totals[cut] <= budget:
        budget -= totals[cut]
        cut += 1
    share, credit = budget / max(totals[cut], 1), 0.0
    kept = skipped = 0
    for seed in range(count):
        occurrences = lookups[seed].count
        level = _occurrence_class(occurrences)
        if level == cut:  # this class fits in part: take it evenly along the read
            credit += share * occurrences
            if credit >= occurrences:
                credit -= occurrences
                level -= 1
        if level < cut:
            kept += occurrences > 0
        else:
            lookups[seed].count = -occurrences
            skipped += 1
    return kept, skipped


@inline
def target_of(table: Table, seed: Record, entry: int, size: int) -> int:
    """Where a seed begins at one of its places; `size` is the reference's."""
    place = wide(table.entries[entry]) & (1 << PLACE_BITS) - 1
    position = min(place >> 1, size - table.k)  # a damaged index must not lead outside the reference
    return position if place & 1 == seed.reverse else MIRROR - position - table.k


@inline
def is_searched(target: int, strands: int) -> bool:
    return strands & (FORWARD if target < LARGEST_REFERENCE else REVERSE) != 0


@inline
def add_anchor(anchors: Records, count: int, seed: Record, target: int, occurrences: int) -> int:
    anchors[count].target = target
    anchors[count].read = seed.position
    anchors[count].occurrences = occurrences
    return count + 1


@kernel
def list_anchors(table: Table, seeds: Records, lookups: Records, size: int, strands: int, anchors: Records) -> int:
    """Writes the places of the kept seeds in read order, and returns their number; `size` is the reference's."""
    count = 0
    for seed in range(len(seeds)):
        lookup = lookups[seed]
        for entry in range(lookup.first, lookup.first + lookup.count):
            target = target_of(table, seeds[seed], entry, size)
            if is_searched(target, strands):
                count = add_anchor(anchors, count, seeds[seed], target, lookup.count)
    return count


@inline
def nearest_place(table: Table, seed: Record, lookup: Record, size: int, expected: int, reach: int) -> int:
    """The seed's target nearest to an expected one, on its strand; -1 if none is within reach."""
    position = expected if expected < LARGEST_REFERENCE else MIRROR - expected - table.k
    end = lookup.first + abs(lookup.count)
    wanted = np.uint64(seed.key << PLACE_BITS | min(max(position, 0), size) << 1)
    after = first_not_below(table.entries, lookup.first, end, wanted)
    nearest = -1
    for entry in range(max(after - 1, lookup.first), min(after + 1, end)):
        target = target_of(table, seed, entry, size)
        if abs(target - expected) <= reach:
            nearest = target
            reach = abs(target - expected)
    return nearest
