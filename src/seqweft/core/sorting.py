"""Sorting, inside kernels and out."""

import numpy as np

from seqweft.core.jit import Array, routine


@routine
def sort_keys(keys: Array, count: int) -> None:
    """Shell sort of `keys[:count]`: quick on the short lists that a read gives, and quick to compile."""
    gap = count
    while gap > 1:
        gap = 1 if gap < 12 else (gap * 2 // 5) | 1
        for index in range(gap, count):
            key = keys[index]
            while index >= gap and keys[index - gap] > key:
                keys[index] = keys[index - gap]
                index -= gap
            keys[index] = key


def stable_order(keys: Array) -> Array:
    """A stable argsort of integers from 0 on. NumPy's plain sort is vectorised, so the index rides in the low bits."""
    index_bits, order = len(keys).bit_length(), None
    room = 63 - index_bits
    for shift in range(0, max(int(keys.max(initial=0)).bit_length(), 1), room):
        packed = ((keys if order is None else keys[order]).astype(np.int64) >> shift & (1 << room) - 1) << index_bits
        packed |= np.arange(len(keys))
        packed.sort()
        packed &= (1 << index_bits) - 1
        order = packed if order is None else order[packed]
    assert order is not None
    return order
