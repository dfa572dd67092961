"""Turns decisions into hits, and finds the parts of reads that the hits leave over."""

import math

import numpy as np

from seqweft.core import simd
from seqweft.core.jit import Array, Record, Records, inline, kernel, record_type
from seqweft.core.probes import PROBE_LENGTH, Probes, compare
from seqweft.mapping.flanks import set_probe
from seqweft.mapping.reference import LARGEST_REFERENCE, MIRROR, Genome, contig_bounds, contig_of
from seqweft.mapping.search import QUERY, RIVALS, Candidates

HIT = record_type(
    read=np.int64,
    query=np.int64,  # within its round
    chain=np.int64,
    read_start=np.int64,
    read_end=np.int64,
    target_start=np.int64,
    target_end=np.int64,
    contig=np.int64,  # this and the next three restate the targets
    start=np.int64,
    end=np.int64,
    reverse=np.bool_,
    secondary=np.bool_,
    by_network=np.bool_,
    mapq=np.uint8,
    seeds=np.int32,
    score=np.int32,
    rival_score=np.int32,
    divergence=np.float32,
    matches=np.int64,
    columns=np.int64,
    priority=np.float64,  # orders a read's hits
    probability=np.float64,  # of its chain, by the chainer
    first_operation=np.int64,  # this and the rest are set by base alignment
    operation_count=np.int64,
    alignment_score=np.int64,
    segment_score=np.int64,  # of its best stretch, with gaps at a logarithmic cost
    unknown=np.int64,  # columns with an N
)
TOP_MAPQ = 60
CONTENDER = 1e-4  # the least probability of a chain that could still turn out best
SHORTEST_LEFTOVER = 100
_TIE = 0.4  # from this probability of error on MAPQ is 0, which pipelines take to mean "as good elsewhere"
_HOMOLOGOUS = 80  # evidence that chance does not give, so that a hit is reported even if it may be the wrong copy
_FIRST_HIT_ERROR = 0.5  # a hit with less evidence must be this sure
_FURTHER_HIT_ERROR = 0.01
_MOST_EDITS = 11  # in a probe that still continues an alignment


@inline
def mapping_quality(error: float) -> int:
    return 0 if error >= _TIE else int(-10 * math.log10(max(error, 0.1 ** (TOP_MAPQ / 10))) + 0.5)


@kernel
def collect_hits(
    found: Candidates,
    decisions: Records,
    offsets: Array,
    k: int,
    secondaries: int,
    ratio: float,
    contenders: bool,
    hits: Records,
) -> int:
    """Writes each query's chosen chain, then its secondaries, and returns the number of hits.

    With `contenders`, every chain that base alignment could yet prefer is among the secondaries.
    """
    count = 0
    for index in range(len(found.queries)):
        query, decision = found.queries[index], decisions[index]
        if not query.chain_count:
            continue
        chosen = query.first_chain + decision.rank
        best = found.chains[chosen]
        whole = query.length == offsets[query.read + 1] - offsets[query.read]
        # What a read has left over is often DNA that the reference lacks, whose transposons match many places.
        homologous = best.evidence >= _HOMOLOGOUS and (whole or 2 * (best.read_end - best.read_start) >= query.length)
        if decision.error > (_FIRST_HIT_ERROR if whole else _FURTHER_HIT_ERROR) and not homologous:
            continue
        first = count
        for rank in range(-1, query.chain_count):
            number = chosen if rank < 0 else query.first_chain + rank
            chain = found.chains[number]
            place = number - query.first_chain
            probability = decision.probabilities[place] if place < RIVALS else 0
            if rank >= 0:
                close = chain.score >= ratio * best.score and chain.evidence >= ratio * best.evidence
                wanted = (close and count - first <= secondaries) or (contenders and probability >= CONTENDER)
                if number == chosen or not wanted:
                    continue
            hit, shift = hits[count], query.origin - offsets[query.read]
            hit.read, hit.query, hit.chain = query.read, index, number
            hit.read_start, hit.read_end = chain.read_start + shift, chain.read_end + shift
            hit.target_start, hit.target_end = chain.target_start, chain.target_end
            hit.secondary, hit.by_network = rank >= 0, decision.by_network
            hit.mapq = mapping_quality(decision.error) if rank < 0 else 0
            hit.probability = 1.0 - decision.error if rank < 0 else probability
            hit.seeds, hit.score = chain.seeds, chain.score + 0.5
            hit.rival_score = query.rival + 0.5
            hit.divergence = 1 - min(1, chain.seeds / max(chain.tried, 1)) ** (1 / k)
            count += 1
        if chosen > query.first_chain:
            hits[first].rival_score = found.chains[query.first_chain].score + 0.5
    return count


@inline
def _best_prefix(profile: int, room: int) -> int:
    best = best_score = score = 0
    for length in range(1, room + 1):
        score += 1 - 4 * (profile >> length - 1 & 1)
        if score > best_score:
            best, best_score = length, score
    return best


@inline
def _advance(hit: Record, backwards: bool, room: int, probes: Probes, lane: int) -> bool:
    """Moves one end of a hit over the probed bases, as far as they agree. Returns whether it may go on."""
    whole = room >= PROBE_LENGTH and probes.distance[lane] <= _MOST_EDITS
    if whole:
        read_step, target_step = PROBE_LENGTH + min(probes.shift[lane], 0), PROBE_LENGTH - max(probes.shift[lane], 0)
    else:
        read_step = target_step = _best_prefix(probes.profile[lane], min(room, PROBE_LENGTH))
    if backwards:
        hit.read_start, hit.target_start = hit.read_start - read_step, hit.target_start - target_step
    else:
        hit.read_end, hit.target_end = hit.read_end + read_step, hit.target_end + target_step
    return whole


@kernel
def extend_ends(
    hits: Records, queries: Records, offsets: Array, read_planes: Array, genome: Genome, probes: Probes, lanes: Array
) -> None:
    """Extends each hit from its outer seeds to where the likeness ends, within its query.

    Each of the 32 `lanes` follows one end: 2 * hit + whether it is the start, and the target where its contig ends.
    """
    busy = waiting = 0
    while busy or waiting < 2 * len(hits):
        while busy < simd.LANES and waiting < 2 * len(hits):
            low, high = contig_bounds(genome.starts, hits[waiting >> 1].target_start)
            lanes[busy, 0], lanes[busy, 1] = waiting, low if waiting & 1 else high
            busy, waiting = busy + 1, waiting + 1
        for lane in range(busy):
            hit, backwards = hits[lanes[lane, 0] >> 1], lanes[lane, 0] & 1 == 1
            query = queries[hit.query]
            position = offsets[hit.read] + (hit.read_start if backwards else hit.read_end)
            target = hit.target_start if backwards else hit.target_end
            read_room = position - query.origin if backwards else query.origin + query.length - position
            lanes[lane, 2] = min(read_room, target - lanes[lane, 1] if backwards else lanes[lane, 1] - target)
            set_probe(probes, lane, read_planes, position, genome.planes, target, backwards)
        compare(probes, busy)
        going = 0
        for lane in range(busy):
            if _advance(hits[lanes[lane, 0] >> 1], lanes[lane, 0] & 1 == 1, lanes[lane, 2], probes, lane):
                lanes[going, 0], lanes[going, 1] = lanes[lane, 0], lanes[lane, 1]
                going += 1
        busy = going
    for hit in hits:
        read_span, target_span = hit.read_end - hit.read_start, hit.target_end - hit.target_start
        hit.matches, hit.columns = min(read_span, target_span) * (1 - hit.divergence), max(read_span, target_span)


@kernel
def locate(hits: Records, starts: Array) -> None:
    """Restates targets as contig coordinates, and sets the priority: the bases that are probably placed right."""
    for hit in hits:
        hit.contig, hit.reverse = contig_of(starts, hit.target_start), hit.target_start >= LARGEST_REFERENCE
        hit.start = (MIRROR - hit.target_end if hit.reverse else hit.target_start) - starts[hit.contig]
        hit.end = hit.start + hit.target_end - hit.target_start
        hit.priority = (
            -1 / (1 + hit.matches)
            if hit.secondary
            else hit.matches * (0.3 if hit.mapq < 3 else 1 - 0.1 ** (hit.mapq / 10))
        )


@kernel
def _list_leftovers(hits: Records, queries: Records, offsets: Array, work_left: Array, out: Records) -> int:
    count = 0
    for index in range(len(hits)):
        hit = hits[index]
        if hit.secondary or work_left[hit.read] <= 0:
            continue
        query, base = queries[hit.query], offsets[hit.read]
        follows = index > 0 and hits[index - 1].query == hit.query
        last = index == len(hits) - 1 or hits[index + 1].query != hit.query or hits[index + 1].secondary
        for side in range(1 + last):
            start = base + hit.read_end if side else base + hits[index - 1].read_end if follows else query.origin
            end = query.origin + query.length if side else base + hit.read_start
            if end - start >= SHORTEST_LEFTOVER:
                out[count].origin, out[count].length, out[count].read = start, end - start, hit.read
                count += 1
    return count


def leftovers(hits: Records, queries: Records, offsets: Array, work_left: Array) -> Records:
    """The next round's queries. A query's primary hits must stand together, in read order, before its secondaries."""
    out = np.empty(2 * len(hits), QUERY)
    return out[: _list_leftovers(hits, queries, offsets, work_left, out)]
