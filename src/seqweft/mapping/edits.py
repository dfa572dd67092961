"""The edit distance of a whole query to a candidate.

In a long repeat the few bases that tell two copies apart hide among seeds that were skipped as too frequent, and
between flanks. Only comparing every base finds them.
"""

from seqweft.core import simd
from seqweft.core.jit import Array, Record, Records, inline, routine
from seqweft.core.sequences import LOW_HALF, bases_beside
from seqweft.mapping.reference import Genome, contig_bounds, target_bases

_STRIDE = 24  # edits between restarts, which keep the work linear in the length
FRONT_SIZE = 2 * _STRIDE + 5


@inline
def _matching(read_planes: Array, position: int, planes: Array, target: int, step: int, most: int) -> int:
    """How many bases agree from there on, forwards (`step` 1) or backwards (-1)."""
    length = 0
    while length < most:
        read_low, read_high = bases_beside(read_planes, position + step * length, step < 0)
        low, high = target_bases(planes, target + step * length, step < 0)
        differ = ((read_low ^ low) | (read_high ^ high)) & LOW_HALF
        if differ:
            return min(most, length + simd.trailing_zeros(differ))
        length += 32
    return most


@routine
def _distance(
    read_planes: Array,
    position: int,
    planes: Array,
    target: int,
    step: int,
    rows: int,
    columns: int,
    free: bool,
    front: Array,
) -> int:
    """Ukkonen's furthest-reaching diagonals for `rows` read and `columns` target bases; the last may be `free`."""
    total, middle = 0, _STRIDE + 2
    while rows and columns:
        for slot in range(FRONT_SIZE):
            front[slot] = -2
        front[middle] = -1
        best_row = best_column = 0
        for edits in range(_STRIDE + 1):
            left = -2
            for diagonal in range(max(-edits, -rows), min(edits, columns) + 1):
                old = front[middle + diagonal]
                row = min(max(left, old + 1, front[middle + diagonal + 1] + 1), rows, columns - diagonal)
                most = min(rows - row, columns - diagonal - row)
                row += _matching(
                    read_planes, position + step * row, planes, target + step * (row + diagonal), step, most
                )
                if row == rows and (free or row + diagonal == columns):
                    return total + edits
                if 2 * row + diagonal > best_row + best_column:
                    best_row, best_column = row, row + diagonal
                front[middle + diagonal], left = row, old
        position, target = position + step * best_row, target + step * best_column
        rows, columns, total = rows - best_row, columns - best_column, total + _STRIDE
    return total + rows + (0 if free else columns)


@routine
def count_edits(query: Record, chain: Record, runs: Records, read_planes: Array, genome: Genome, front: Array) -> int:
    """Before the chain's first run, between its runs, and after its last."""
    low, high = contig_bounds(genome.starts, chain.target_start)
    total = 0
    for gap in range(chain.run_count + 1):
        run = runs[chain.first_run + max(gap - 1, 0)]
        position, target, step = run.read + run.length, run.target + run.length, 1
        if gap == 0:
            position, target, step, rows, columns = run.read, run.target, -1, run.read, run.target - low
        elif gap == chain.run_count:
            rows, columns = query.length - position, high - target
        else:
            rows, columns = runs[chain.first_run + gap].read - position, runs[chain.first_run + gap].target - target
        free = gap == 0 or gap == chain.run_count
        total += _distance(
            read_planes, query.origin + position, genome.planes, target, step, rows, max(columns, 0), free, front
        )
    return total
