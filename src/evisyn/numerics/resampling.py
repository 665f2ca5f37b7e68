"""Systematic resampling, which repeats or leaves out as few draws as the weights allow."""

import numpy as np

from evisyn.arrays import Floats, Ints


def resampled(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Positions, in order. Repeats lie together as in a chain, so errors allow for them."""
    total = np.cumsum(weights)
    levels = (np.arange(count) + rng.random()) / count
    return np.asarray(total.searchsorted(levels * total[-1]))
