"""The probability that a strand is exact."""

import numpy as np

from seqweft.core.jit import Array
from seqweft.storage.strands import Strands

# The channel takes a strand's reads to err independently, and noisy reads do not. On the part of CNR that may be
# trained on, held-out log odds are best scaled and shifted so, at any depth; accurate reads need neither.
_SCALE, _SHIFT, _NOISY = 0.9, -0.7, 0.06
_SUREST = 0.9999
_UNLISTED = 0.02  # for a strand that begins with none of the known prefixes


def exact_probabilities(strands: Strands, error_rate: float, starts_known: bool) -> Array:
    posteriors, share = np.clip(strands.items["posterior"], 1e-9, 1 - 1e-9), min(error_rate / _NOISY, 1)
    log_odds = np.log(posteriors / (1 - posteriors)) * (1 + share * (_SCALE - 1)) + share * _SHIFT
    probabilities = np.minimum(1 / (1 + np.exp(-log_odds)), _SUREST)
    # Lone reads beyond the number that the pool's depths lead one to expect are probably not of the pool.
    _, lone, twice, thrice = np.bincount(np.minimum(strands.depths, 4), minlength=5)[:4]
    probabilities[strands.depths == 1] *= (
        min(1, 2 * (twice + 5) ** 2 / (thrice + 1) / max(lone, 1)) if lone < 0.9 * len(strands) else 1
    )
    probabilities[strands.items["fixed"] == 0] *= _UNLISTED if starts_known else 1
    return probabilities
