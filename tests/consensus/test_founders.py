import math

import numba
import numpy as np
import pytest
from scipy import stats

from seqweft.consensus.founders import Families, Founders, expect_sizes


@numba.njit
def expect(families, count, depth, founders, share):
    expect_sizes(families, count, depth, founders, share)


@pytest.mark.parametrize(("depth", "copies", "evenness"), [(20, 6.0, 3.0), (200, 40.0, 1.5), (12, 0.5, 6.0)])
def test_the_sizes_of_families_are_those_of_plain_convolution(depth, copies, evenness):
    families, count, share = Families.create(), min(depth, 63), 0.4
    expect(families, count, depth, Founders((0.0, 0.0, 0.0), copies, evenness, float(depth)), share)
    mean = copies * count / depth
    sizes = depth / copies * stats.nbinom.pmf(np.arange(count + 1), evenness, evenness / (evenness + mean))
    assert families.sizes[: count + 1] == pytest.approx(sizes)
    seen, totals, of_several = np.append(0, share * sizes[1:]), np.zeros(count + 1), np.eye(count + 1)[0]
    for founders in range(count + 1):
        totals += of_several / float(math.factorial(founders))
        of_several = np.convolve(of_several, seen)[: count + 1]
    assert families.totals[: count + 1] == pytest.approx(totals)
