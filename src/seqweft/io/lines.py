"""Rewrites files of a read a line, bare or as SAM, into text that `fastx` splits.

Both the source and the result end in 32 spare newlines.
"""

import numpy as np

from seqweft.core import simd
from seqweft.core.jit import Array, inline, kernel
from seqweft.core.sequences import COMPLEMENTS
from seqweft.core.simd import LANES
from seqweft.core.text import put, put_bytes, put_number
from seqweft.io.fastx import line_end
from seqweft.io.tags import field_end, is_of_modified_bases

_COMPLEMENTS = np.frombuffer(COMPLEMENTS, np.uint8)
_NEWLINE, _RETURN, _SPACE, _EQUALS, _STAR, _HARD_CLIP = b"\n\r =*H"
_REVERSE = 0x10


@inline
def _finish(out: Array, at: int) -> int:
    simd.store(out, at, _NEWLINE)
    return at + LANES


@kernel
def lines_as_fasta(source: Array, line: int, out: Array) -> tuple[int, int]:
    """Names each read by its line's number, counting on from `line`. Returns the size written and the last number."""
    start = at = 0
    while start < len(source) - LANES:
        end, line = line_end(source, start), line + 1
        while start < end and source[start] <= _SPACE:
            start += 1
        if start < end:
            at = put(out, put_number(out, put(out, at, ">"), line), "\n")
            at = put(out, put_bytes(out, at, source, start, start if source[start] == _EQUALS else end), "\n")
        start = end + 1 + (source[end] == _RETURN and source[end + 1] == _NEWLINE)
    return _finish(out, at), line


@inline
def _put_turned(out: Array, at: int, source: Array, start: int, end: int, reverse: bool, complement: bool) -> int:
    if not reverse:
        return put_bytes(out, at, source, start, end)
    for offset in range(end - start):
        letter = source[end - 1 - offset]
        out[at + offset] = _COMPLEMENTS[letter] if complement else letter
    return at + end - start


@kernel
def sam_as_fastq(source: Array, out: Array) -> int:
    """Each read as it was sequenced, with its tags as the comment; without qualities, as FASTA. Returns the size."""
    start = at = 0
    while start < len(source) - LANES:
        end = line_end(source, start)
        name_end = field = bases = bases_end = scores = scores_end = start
        flag, clipped = 0, False
        for column in range(11):
            stop = field_end(source, field, end)
            for letter in source[field : stop if column == 1 else 0]:
                flag = 10 * flag + letter - 48
            if column == 5 and field < stop:  # a hard clip is first or last
                first = field
                while first < stop and source[first] < 65:
                    first += 1
                clipped = source[first] == _HARD_CLIP or source[stop - 1] == _HARD_CLIP
            name_end = stop if column == 0 else name_end
            bases, bases_end, scores, scores_end = scores, scores_end, field, stop
            field = min(stop + 1, end)
        if bases < bases_end and scores < scores_end:  # or else the line was cut off, which samtools reports
            scored, reverse = scores_end - scores > 1 or source[scores] != _STAR, flag & _REVERSE != 0
            at = put_bytes(out, put(out, at, "@") if scored else put(out, at, ">"), source, start, name_end)
            while field + 2 < end:
                stop = field_end(source, field, end)
                if not (clipped and is_of_modified_bases(source, field)):  # they were counted along the whole read
                    at = put_bytes(out, put(out, at, "\t"), source, field, stop)
                field = stop + 1
            bases += source[bases] == _STAR
            at = put(out, _put_turned(out, put(out, at, "\n"), source, bases, bases_end, reverse, True), "\n")
            if scored:
                at = put(out, _put_turned(out, put(out, at, "+\n"), source, scores, scores_end, reverse, False), "\n")
        start = end + 1
    return _finish(out, at)
