"""Sorting inside kernels."""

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
