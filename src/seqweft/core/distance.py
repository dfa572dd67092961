"""Edit distance by Myers' bit-vector algorithm, for patterns of up to 512 bases."""

import numpy as np

from seqweft.core import simd
from seqweft.core.jit import Array, inline, kernel, routine, wide
from seqweft.core.sequences import UNKNOWN

LONGEST_PATTERN = 512
_WORDS = LONGEST_PATTERN // 64
_RISES, _FALLS = UNKNOWN + 1, UNKNOWN + 2


def empty_pattern() -> Array:
    """A row of bits for each code, saying where the pattern has it, and two rows of scratch."""
    return np.zeros((_FALLS + 1, _WORDS), np.int64)


@kernel
def set_pattern(pattern: Array, codes: Array, start: int, length: int) -> None:
    """`codes` needs 64 elements of slack."""
    for word in range((length + 63) >> 6):
        low, high = simd.load(codes, start + 64 * word), simd.load(codes, start + 64 * word + 32)
        for code in range(UNKNOWN):
            pattern[code, word] = simd.to_bits(low == code) | simd.to_bits(high == code) << 32


@inline
def advance_word(equal: int, rises: int, falls: int, rise_in: int, fall_in: int) -> tuple[int, int, int, int]:
    """One column of 64 rows. Returns its vertical rises and falls, then the horizontal ones."""
    equal |= fall_in
    free = (((equal & rises) + rises) ^ rises) | equal | falls
    right_rises, right_falls = falls | ~(free | rises), rises & free
    shifted = right_rises << 1 | rise_in
    return right_falls << 1 | fall_in | ~(free | shifted), shifted & free, right_rises, right_falls


@routine
def distance(pattern: Array, length: int, text: Array, start: int, end: int, anywhere: bool) -> tuple[int, int]:
    """From the pattern to `text[start:end]`, or with `anywhere` to its closest part; and where that ends."""
    words, top = (length + 63) >> 6, (length - 1) & 63
    for word in range(words):
        pattern[_RISES, word], pattern[_FALLS, word] = -1, 0
    score, best, best_end = length, length, start
    for position in range(start, end):
        code, rise, fall, right_rises, right_falls = wide(text[position]), wide(not anywhere), 0, 0, 0
        for word in range(words):
            rises, falls = pattern[_RISES, word], pattern[_FALLS, word]
            rises, falls, right_rises, right_falls = advance_word(pattern[code, word], rises, falls, rise, fall)
            pattern[_RISES, word], pattern[_FALLS, word] = rises, falls
            rise, fall = right_rises >> 63 & 1, right_falls >> 63 & 1
        score += (right_rises >> top & 1) - (right_falls >> top & 1)
        if score <= best:
            best, best_end = score, position + 1
    return (best, best_end) if anywhere else (score, end)


@routine
def place(pattern: Array, length: int, text: Array, start: int, end: int) -> tuple[int, int, int]:
    """How far a read is from a sequence, and the part of it that the read covers.

    A read that is too short may be a fragment or have lost a stretch in one event, so what it lacks costs little.
    """
    lacking = end - start - length
    whole = length
    if 4 * lacking <= end - start:
        whole = distance(pattern, length, text, start, end, False)[0]
        if lacking <= 3:
            return whole, 0, end - start
        whole -= 2 * lacking // 3
    part, part_end = distance(pattern, length, text, start, end, True)
    part += min(lacking // 3, 2)
    return (whole, 0, end - start) if whole < part else (part, max(0, part_end - start - length), part_end - start)
