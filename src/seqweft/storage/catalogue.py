"""Finds the strand nearest to a read, among strands that may be added as it goes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seqweft.consensus.polish import leeway
from seqweft.consensus.pool import Pool
from seqweft.core import simd
from seqweft.core.distance import LONGEST_PATTERN, empty_pattern, place, set_pattern
from seqweft.core.jit import Array, Record, Records, inline, kernel, record_type, routine
from seqweft.core.minimizers import ALL_RANKS, MINIMIZER, SketchScratch, sketch
from seqweft.core.parallel import ordered_map
from seqweft.core.sequences import SLACK, copy_bases

MATCH = record_type(strand=np.int32, cost=np.int16, reverse=np.bool_)  # the strand is -1 if none is near
_ENTRY = record_type(key=np.int32, strand=np.int32, next=np.int32, position=np.int16, reverse=np.int16)
_VOTE = record_type(candidate=np.int64, weight=np.float64)  # 2 * strand + whether the read is reversed
_WINDOW = 5
_LONGEST_CHAIN = 24
_MOST_CHECKS = 6
_BALLOT = 1024
_CHUNK = 8192
_FIND, _FOUND, _ADD, _EARLIER = range(4)


class Catalogue(NamedTuple):
    codes: Array  # [strand, position]
    lengths: Array
    heads: Array  # a hash table of chains of entries, 0 for none
    entries: Records
    filled: Array  # strands, entries
    k: int

    @classmethod
    def create(cls, capacity: int, width: int) -> "Catalogue":
        """Room for `capacity` strands in rows of `width`; pages that stay untouched cost no memory."""
        bases = int(capacity + 1) * width
        heads = np.zeros(1 << min((bases // 4).bit_length(), 26), np.int32)
        k = max(11, math.ceil(math.log(bases, 4)))
        codes, lengths = np.zeros((capacity + 2, width), np.uint8), np.zeros(capacity, np.int64)
        return cls(codes, lengths, heads, np.empty(bases, _ENTRY), np.array([0, 1]), k)

    @property
    def size(self) -> int:
        return int(self.filled[0])


class Reach(NamedTuple):
    """How far a read may be from its strand, as shares of its length."""

    near: float  # beyond this, a read of about the right length is taken for another strand
    far: float
    length: int
    slack: int  # "about"


class _Scratch(NamedTuple):
    sketch: SketchScratch
    seeds: Records
    ballot: Records  # a hash table; weight 0 is an empty place
    used: Array
    strands: Array  # the read, and its reverse complement
    patterns: Array

    @classmethod
    def create(cls) -> "_Scratch":
        strands, patterns = np.zeros((2, LONGEST_PATTERN + SLACK), np.uint8), np.stack([empty_pattern()] * 2)
        seeds, used = np.empty(LONGEST_PATTERN, MINIMIZER), np.empty(_BALLOT, np.int64)
        return cls(SketchScratch.create(), seeds, np.zeros(_BALLOT, _VOTE), used, strands, patterns)


@routine
def _load(codes: Array, span: Record, strands: Array, patterns: Array) -> None:
    for side in range(2):
        copy_bases(codes, span.start, span.length, span.reverse != side, span.reverse != side, strands[side], 0)
        set_pattern(patterns[side], strands[side], 0, span.length)


@routine
def _add(catalogue: Catalogue, codes: Array, length: int, seeds: Records) -> int:
    strand = catalogue.filled[0]
    copy_bases(codes, 0, length, False, False, catalogue.codes[strand], 0)
    catalogue.lengths[strand], catalogue.filled[0] = length, strand + 1
    for seed in seeds:
        entry, slot = catalogue.entries[catalogue.filled[1]], seed.key >> 8 & len(catalogue.heads) - 1
        entry.key, entry.strand, entry.position, entry.reverse = seed.key >> 7, strand, seed.position, seed.reverse
        entry.next, catalogue.heads[slot] = catalogue.heads[slot], catalogue.filled[1]
        catalogue.filled[1] += 1
    return strand


@routine
def _vote(
    catalogue: Catalogue, seeds: Records, length: int, wanted: int, before: int, ballot: Records, used: Array
) -> int:
    """Each seed shares one vote among the strands numbered below `before` that have it at about the same place."""
    entries, count = catalogue.entries, 0
    for seed in seeds:
        simd.prefetch(entries, catalogue.heads[seed.key >> 8 & len(catalogue.heads) - 1])
    for seed in seeds:
        head, holders = catalogue.heads[seed.key >> 8 & len(catalogue.heads) - 1], 0
        for turn in range(2):
            at = head
            for _ in range(_LONGEST_CHAIN):
                if not at:
                    break
                entry, at = entries[at], entries[at].next
                if entry.key != seed.key >> 7 or entry.strand >= before:
                    continue
                reverse = entry.reverse != seed.reverse
                shift = entry.position - (length - catalogue.k - seed.position if reverse else seed.position)
                astray = max(-shift, shift - max(wanted - length, 0))
                if astray > 8 + length // 8:
                    continue
                if not turn:
                    holders += 1
                    continue
                candidate = 2 * entry.strand + reverse
                slot = candidate * 0x9E3779B1 >> 12 & _BALLOT - 1
                while ballot[slot].weight and ballot[slot].candidate != candidate:
                    slot = slot + 1 & _BALLOT - 1
                if not ballot[slot].weight:
                    if 2 * count > _BALLOT:
                        continue
                    used[count], count, ballot[slot].candidate = slot, count + 1, candidate
                ballot[slot].weight += (1 if astray <= 8 else 0.2) / holders
    return count


@routine
def _check(
    catalogue: Catalogue,
    length: int,
    enough: float,
    count: int,
    ballot: Records,
    used: Array,
    patterns: Array,
    match: Record,
) -> None:
    """Measures the candidates with most votes, and empties the ballot."""
    match.strand, match.cost, match.reverse, top = -1, LONGEST_PATTERN, False, 0.0
    for _ in range(min(count, _MOST_CHECKS)):
        best = used[0]
        for slot in used[:count]:
            best = slot if ballot[slot].weight > ballot[best].weight else best
        top = max(top, ballot[best].weight)
        if ballot[best].weight < top * (0.5 if match.cost <= enough else 0.1):
            break
        strand, reverse, ballot[best].weight = ballot[best].candidate >> 1, ballot[best].candidate & 1, -1
        cost = place(patterns[reverse], length, catalogue.codes[strand], 0, catalogue.lengths[strand])[0]
        if cost < match.cost or (cost == match.cost and strand < match.strand):
            match.strand, match.cost, match.reverse = strand, cost, reverse
    for slot in used[:count]:
        ballot[slot].weight = 0


@inline
def _founds(cost: int, length: int, reach: Reach) -> bool:
    off = abs(length - reach.length)
    return (
        cost > reach.near * length if off <= reach.slack else cost > reach.far * length and off <= leeway(reach.length)
    )


@kernel
def _recruit(
    catalogue: Catalogue,
    codes: Array,
    spans: Records,
    reach: Reach,
    mode: int,
    first: int,
    scratch: _Scratch,
    matches: Records,
) -> None:
    for index in range(len(spans)):
        length, match = spans[index].length, matches[index]
        _load(codes, spans[index], scratch.strands, scratch.patterns)
        seeds = scratch.seeds[
            : sketch(scratch.strands[0], 0, length, catalogue.k, _WINDOW, ALL_RANKS, scratch.sketch, scratch.seeds)
        ]
        for seed in seeds:
            simd.prefetch(catalogue.heads, seed.key >> 8 & len(catalogue.heads) - 1)
        if mode != _ADD:
            before = first + index if mode == _EARLIER else catalogue.filled[0]
            count = _vote(catalogue, seeds, length, reach.length, before, scratch.ballot, scratch.used)
            _check(catalogue, length, reach.near * length, count, scratch.ballot, scratch.used, scratch.patterns, match)
        if mode == _ADD or (mode == _FOUND and _founds(match.cost, length, reach)):
            match.strand, match.cost, match.reverse = _add(catalogue, scratch.strands[0], length, seeds), 0, False
        elif match.cost > reach.far * length:
            match.strand = -1


def _in_chunks(pool: Pool, matches: Records, work: Callable[[int, Records, Records], None], threads: int) -> Records:
    """`work` takes a chunk's first number, its spans and its matches."""

    def chunk(first: int) -> None:
        work(first, np.ascontiguousarray(pool.spans[first : first + _CHUNK]), matches[first : first + _CHUNK])

    list(ordered_map(chunk, range(0, len(pool), _CHUNK), threads))
    return matches


def _run(catalogue: Catalogue, pool: Pool, reach: Reach, mode: int, threads: int = 1) -> Records:
    def work(first: int, spans: Records, matches: Records) -> None:
        _recruit(catalogue, pool.bases.codes, spans, reach, mode, first, _Scratch.create(), matches)

    return _in_chunks(pool, np.empty(len(pool), MATCH), work, threads)


def catalogue_of(strands: Pool, spare: int, width: int) -> Catalogue:
    catalogue = Catalogue.create(len(strands) + spare, width)
    _run(catalogue, strands, Reach(0.0, 0.0, 0, 0), _ADD)
    return catalogue


def find(catalogue: Catalogue, pool: Pool, reach: Reach, threads: int) -> Records:
    return _run(catalogue, pool, reach, _FIND, threads)


def find_or_found(catalogue: Catalogue, pool: Pool, reach: Reach) -> Records:
    """In order, each sequence joins a strand or, if it is near none and of about the right length, becomes one."""
    return _run(catalogue, pool, reach, _FOUND)


def find_earlier(strands: Pool, reach: Reach, width: int, threads: int) -> Records:
    """For each strand, the nearest of those before it."""
    return _run(catalogue_of(strands, 0, width), strands, reach, _EARLIER, threads)


@kernel
def _measure(codes: Array, spans: Records, rows: Array, lengths: Array, scratch: _Scratch, matches: Records) -> None:
    for index in range(len(spans)):
        match, length = matches[index], spans[index].length
        _load(codes, spans[index], scratch.strands, scratch.patterns)
        forwards = place(scratch.patterns[0], length, rows[match.strand], 0, lengths[match.strand])[0]
        backwards = place(scratch.patterns[1], length, rows[match.strand], 0, lengths[match.strand])[0]
        match.cost, match.reverse = min(forwards, backwards), backwards < forwards


def measure(pool: Pool, strands: Array, rows: Array, lengths: Array, threads: int = 1) -> Records:
    """How far each read is from its given strand, `rows[strand, :lengths[strand]]`, and which way round."""
    matches = np.empty(len(pool), MATCH)
    matches["strand"] = strands
    sizes = np.ascontiguousarray(lengths)
    return _in_chunks(
        pool,
        matches,
        lambda _, spans, own: _measure(pool.bases.codes, spans, rows, sizes, _Scratch.create(), own),
        threads,
    )
