import random

import edlib
import numba
import pytest
from helpers import codes_of, dna, noisy

from seqweft.core import distance


@numba.njit
def both_distances(pattern, length, text, end):
    return distance.distance(pattern, length, text, 0, end, False)[0], distance.distance(
        pattern, length, text, 0, end, True
    )[0]


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_edlib(seed):
    rng = random.Random(seed)
    text = dna(rng.choice([5, 64, 65, 128, 300, 450]), seed)
    read = noisy(text[rng.choice([0, len(text) // 3]) :], rng.random() / 3, seed) or "A"
    pattern = distance.empty_pattern()
    distance.set_pattern(pattern, codes_of(read), 0, len(read))
    expected = tuple(edlib.align(read, text, mode)["editDistance"] for mode in ("NW", "HW"))
    assert both_distances(pattern, len(read), codes_of(text), len(text)) == expected
