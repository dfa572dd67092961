"""Aligns a hit base by base: DP between the runs of its chain and beyond its ends, split where the score collapses.

Work is on the reference's forward strand, with the read turned to fit, so that gaps are left-aligned on either strand.
"""

from typing import NamedTuple

import numpy as np

from seqweft.core import cigar
from seqweft.core.banded import Band, Task, align_ends, extend
from seqweft.core.cigar import DELETION, INSERTION, MATCH, Pair, Scoring, push, split
from seqweft.core.jit import Array, Record, Records, inline, kernel, record_type, routine
from seqweft.core.sequences import SLACK, copy_bases, unpack
from seqweft.mapping.hits import HIT
from seqweft.mapping.reference import LARGEST_REFERENCE, MIRROR, Genome, contig_of
from seqweft.mapping.search import Candidates

# A run that the alignment must pass through, in the coordinates of the pair.
PIN = record_type(query=np.int64, target=np.int64, length=np.int64)
SHORTEST_PIECE = 20  # matching bases
_LONGEST_EXTENSION = 1 << 17
_SHIFT = 10  # a change of diagonal that sequencing errors seldom explain
_NEAR = 500
_SHORTEST_COLLAPSE = 50


class AlignSettings(NamedTuple):
    scoring: Scoring
    bandwidth: int
    z_drop: int
    inversion_drop: int
    least_score: int


class Scratch(NamedTuple):
    pair: Pair
    pins: Records
    operations: Array  # of the piece in hand


class Frame(NamedTuple):
    """How the pair lies in the read and the reference."""

    reverse: bool
    read_start: int
    query_length: int
    origin: int  # of the target, from the contig's start; on a circular contig it may be negative
    target_length: int
    contig_start: int
    contig_length: int


class Alignments(NamedTuple):
    hits: Records
    operations: Array
    filled: Array  # how many of each


@routine
def _load_pair(
    hit: Record, query: Record, offsets: Array, codes: Array, genome: Genome, circular: Array, pair: Pair
) -> Frame:
    contig, reverse = contig_of(genome.starts, hit.target_start), hit.target_start >= LARGEST_REFERENCE
    contig_start = genome.starts[contig]
    size, read_start = genome.starts[contig + 1] - contig_start - 1, query.origin - offsets[hit.read]
    before, after = hit.read_start - read_start, read_start + query.length - hit.read_end
    start = (MIRROR - hit.target_end if reverse else hit.target_start) - contig_start
    end = (
        start + hit.target_end - hit.target_start + min(2 * (before if reverse else after) + _NEAR, _LONGEST_EXTENSION)
    )
    start -= min(2 * (after if reverse else before) + _NEAR, _LONGEST_EXTENSION)
    beyond = size * circular[contig]
    start, end = max(start, -beyond), min(end, size + beyond)
    position = start
    while position < end:
        count = min(end - position, size - position % size)
        first = contig_start + position % size
        unpack(genome.planes, genome.unknown_runs, first, first + count, pair.target[position - start :])
        position += count
    copy_bases(codes, query.origin, query.length, reverse, reverse, pair.query, 0)
    return Frame(reverse, read_start, query.length, start, end - start, contig_start, size)


@inline
def _shift(before: Record, after: Record) -> int:
    return abs(after.target - after.query - before.target + before.query)


@routine
def _choose_pins(runs: Records, frame: Frame, scoring: Scoring, pins: Records) -> int:
    """Writes the runs as pins, less those that might force a worse alignment, and returns their number."""
    count = len(runs)
    for index in range(count):
        run, pin = runs[count - 1 - index if frame.reverse else index], pins[index]
        pin.query = frame.query_length - run.read - run.length if frame.reverse else run.read
        pin.target = (
            (MIRROR - run.target - run.length if frame.reverse else run.target) - frame.contig_start - frame.origin
        )
        pin.length = run.length
    # An end too short to pay for the gap that joins it.
    first, last = 0, count - 1
    for index in range(count - 1):
        span = pins[index].query + pins[index].length - pins[0].query
        if span > _NEAR or 2 * span > pins[last].query - pins[0].query:
            break
        if scoring.match * (span - _SHIFT) < cigar.gap_cost(scoring, _shift(pins[index], pins[index + 1])):
            first = index + 1
    for index in range(count - 1, first, -1):
        span = pins[count - 1].query + pins[count - 1].length - pins[index].query
        if span > _NEAR or 2 * span > pins[count - 1].query - pins[first].query:
            break
        if scoring.match * (span - _SHIFT) < cigar.gap_cost(scoring, _shift(pins[index - 1], pins[index])):
            last = index - 1
    # Runs between two shifts close together: in a tandem repeat they are often on the wrong unit.
    kept, index = 0, first
    while index <= last:
        pins[kept] = pins[index]
        kept, following = kept + 1, index + 1
        shift = _shift(pins[index], pins[index + 1]) if index < last else 0
        if shift >= _SHIFT:
            matched = 0
            for other in range(index + 1, last):
                matched += pins[other].length
                distance = pins[other].query + pins[other].length - pins[index + 1].query
                if distance > _NEAR:
                    break
                second = _shift(pins[other], pins[other + 1])
                between = second >= _SHIFT and (distance < 4 * min(shift, second) or matched < max(shift, second))
                if between or distance < min(shift, 4 * _SHIFT):
                    following = other + 1
        index = following
    return kept


@inline
def _append_path(operations: Array, count: int, path: Array, size: int, backwards: bool) -> int:
    for index in range(size):
        kind, length = split(path[size - 1 - index if backwards else index])
        count = push(operations, count, kind, length)
    return count


@inline
def _margin(task: Task, settings: AlignSettings) -> int:
    return min(settings.bandwidth, 14 + min(task.query_length, task.target_length) // 12)


@routine
def _is_inverted(drop: cigar.Drop, pair: Pair, band: Band, settings: AlignSettings) -> bool:
    task = Task(
        drop.query_start, drop.query_end - drop.query_start, drop.target_start, drop.target_end - drop.target_start
    )
    if min(task.query_length, task.target_length) < _SHORTEST_COLLAPSE:
        return False
    return (
        align_ends(band, pair, task, settings.scoring, 2 * _margin(task, settings), True).score > settings.least_score
    )


@routine
def _bridge(
    before: Record, after: Record, scratch: Scratch, count: int, band: Band, settings: AlignSettings
) -> tuple[int, int, int]:
    """Appends the alignment between two pins. Returns the new count; or -1, and the query and target to part at."""
    pair, operations, scoring = scratch.pair, scratch.operations, settings.scoring
    query, target = before.query + before.length, before.target + before.length
    room = min(after.query - query, after.target - target)
    head, tail = cigar.equal_length(pair, query, target, room), 0
    while head + tail < room and pair.query[after.query - 1 - tail] == pair.target[after.target - 1 - tail]:
        tail += 1
    task = Task(query + head, after.query - tail - query - head, target + head, after.target - tail - target - head)
    shorter = room - head - tail
    if task.query_length == task.target_length:
        differing = cigar.count_differences(pair, task.query, task.target, shorter)[0]
        if differing * (scoring.match + scoring.mismatch) <= 2 * cigar.gap_cost(scoring, 1) + scoring.match:
            return push(operations, count, MATCH, room), 0, 0
    if not shorter:
        count = push(operations, push(operations, count, MATCH, head), INSERTION, task.query_length)
        return push(operations, push(operations, count, DELETION, task.target_length), MATCH, tail), 0, 0
    size = align_ends(band, pair, task, scoring, _margin(task, settings), False).operation_count
    if size < 0:
        return -1, task.query + task.query_length // 2, task.target + task.target_length // 2
    # The gap's operations stand apart at first, so that they can be taken back.
    added = _append_path(operations[count + 1 :], 0, band.path, size, True)
    if shorter >= _SHORTEST_COLLAPSE:
        drop = cigar.largest_drop(operations[count + 1 : count + 1 + added], pair, task.query, task.target, scoring)
        if drop.depth > settings.z_drop or (
            4 * drop.depth > settings.inversion_drop and _is_inverted(drop, pair, band, settings)
        ):
            return -1, (drop.query_start + drop.query_end) // 2, (drop.target_start + drop.target_end) // 2
    count = _append_path(operations, push(operations, count, MATCH, head), operations[count + 1 :], added, False)
    return push(operations, count, MATCH, tail), 0, 0


@routine
def _record(
    hit: Record, frame: Frame, query: int, target: int, count: int, pair: Pair, scoring: Scoring, out: Alignments
) -> None:
    """Adds a hit for the `count` operations that follow those in `out`."""
    operations = out.operations[out.filled[1] : out.filled[1] + count]
    query_end, target_end = query, target
    for operation in operations:
        kind, length = split(operation)
        query_end, target_end = query_end + length * (kind != DELETION), target_end + length * (kind != INSERTION)
    summary = cigar.summarize(operations, pair, query, target, scoring)
    if target_end == target or query_end == query:
        return
    out.hits[out.filled[0]] = hit
    piece = out.hits[out.filled[0]]
    start = frame.contig_start + (frame.origin + target) % frame.contig_length
    piece.target_start = MIRROR - start - (target_end - target) if frame.reverse else start
    piece.read_start = frame.read_start + (frame.query_length - query_end if frame.reverse else query)
    piece.target_end, piece.read_end = piece.target_start + target_end - target, piece.read_start + query_end - query
    piece.first_operation, piece.operation_count = out.filled[1], count
    piece.alignment_score, piece.segment_score, piece.matches, piece.columns, piece.unknown, piece.divergence = summary
    out.filled[0] += 1
    out.filled[1] += count


@routine
def _emit(
    hit: Record,
    frame: Frame,
    query: int,
    target: int,
    count: int,
    scratch: Scratch,
    settings: AlignSettings,
    out: Alignments,
) -> None:
    """Adds a finished piece, if it scores enough: as one hit, or as one for each turn of a circular contig."""
    first_hit, first_operation = out.filled[0], out.filled[1]
    size, start_query, start_target = 0, query, target
    room = frame.contig_length - (frame.origin + target) % frame.contig_length
    for index in range(cigar.left_align(scratch.operations, count, scratch.pair, query, target)):
        kind, left = split(scratch.operations[index])
        while left:
            if kind != INSERTION and not room:
                _record(hit, frame, start_query, start_target, size, scratch.pair, settings.scoring, out)
                size, start_query, start_target, room = 0, query, target, frame.contig_length
            length = left if kind == INSERTION else min(left, room)
            query, target, left = (
                query + length * (kind != DELETION),
                target + length * (kind != INSERTION),
                left - length,
            )
            room -= length * (kind != INSERTION)
            if kind == DELETION and not size:
                start_target = target
            elif kind != DELETION or room:
                size = push(out.operations[out.filled[1] :], size, kind, length)
    _record(hit, frame, start_query, start_target, size, scratch.pair, settings.scoring, out)
    score = 0
    for piece in out.hits[first_hit : out.filled[0]]:
        score += piece.segment_score
    if score < settings.least_score:
        out.filled[0], out.filled[1] = first_hit, first_operation


@inline
def _align_pins(
    hit: Record, frame: Frame, pins: Records, scratch: Scratch, band: Band, settings: AlignSettings, out: Alignments
) -> None:
    operations, lanes = scratch.operations, max(settings.bandwidth // 4, 1)
    index = low_query = low_target = 0
    while index < len(pins):
        pin = pins[index]
        task = Task(low_query, pin.query - low_query, low_target, pin.target - low_target)
        left = extend(band, scratch.pair, task, settings.scoring, lanes, settings.z_drop, True)
        query, target = pin.query - left.query_length, pin.target - left.target_length
        count = _append_path(operations, 0, band.path, left.operation_count, False)
        while True:
            pin, index = pins[index], index + 1
            count = push(operations, count, MATCH, pin.length)
            bridged, low_query, low_target = -1, frame.query_length, frame.target_length
            if index < len(pins):
                bridged, low_query, low_target = _bridge(pin, pins[index], scratch, count, band, settings)
            if bridged < 0:
                break
            count = bridged
        query_end, target_end = pin.query + pin.length, pin.target + pin.length
        task = Task(query_end, low_query - query_end, target_end, low_target - target_end)
        right = extend(band, scratch.pair, task, settings.scoring, lanes, settings.z_drop, False)
        count = _append_path(operations, count, band.path, right.operation_count, True)
        low_query, low_target = query_end + right.query_length, target_end + right.target_length
        _emit(hit, frame, query, target, count, scratch, settings, out)


@kernel
def _align_hits(
    hits: Records,
    found: Candidates,
    offsets: Array,
    codes: Array,
    genome: Genome,
    circular: Array,
    settings: AlignSettings,
    scratch: Scratch,
    band: Band,
    out: Alignments,
) -> None:
    for hit in hits:
        chain = found.chains[hit.chain]
        frame = _load_pair(hit, found.queries[hit.query], offsets, codes, genome, circular, scratch.pair)
        count = _choose_pins(
            found.runs[chain.first_run : chain.first_run + chain.run_count], frame, settings.scoring, scratch.pins
        )
        _align_pins(hit, frame, scratch.pins[:count], scratch, band, settings, out)


def align_hits(
    hits: Records,
    found: Candidates,
    offsets: Array,
    codes: Array,
    genome: Genome,
    circular: Array,
    settings: AlignSettings,
    band: Band,
) -> tuple[Records, Array]:
    """The aligned pieces of the hits, in the hits' order, and their operations. `circular` flags each contig."""
    lengths = found.queries["length"][hits["query"]]
    longest, total = int(lengths.max(initial=0)), int(lengths.sum())
    span = int((hits["target_end"] - hits["target_start"]).max(initial=0))
    pair = Pair(
        np.empty(longest + SLACK, np.uint8),
        np.empty(span + 2 * min(2 * longest + _NEAR, _LONGEST_EXTENSION) + SLACK, np.uint8),
    )
    scratch = Scratch(pair, np.empty(longest, PIN), np.empty(2 * longest + SLACK, np.uint32))
    pieces = np.empty(total // SHORTEST_PIECE + 4 * len(hits), HIT)
    out = Alignments(pieces, np.empty(2 * total + 8 * len(hits), np.uint32), np.zeros(2, np.int64))
    _align_hits(hits, found, offsets, codes, genome, circular, settings, scratch, band, out)
    return out.hits[: out.filled[0]], out.operations[: out.filled[1]]
