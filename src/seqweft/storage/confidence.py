"""The probability that a strand is exact."""

import numpy as np

from seqweft.core.jit import Array
from seqweft.storage.strands import Strands


def exact_probabilities(strands: Strands, starts_known: bool) -> Array:
    return strands.items["posterior"]
