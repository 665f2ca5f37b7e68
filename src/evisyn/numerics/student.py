"""The standard multivariate Student's t, whose heavy tails make it a safe proposal."""

import numpy as np

from evisyn.arrays import Floats, Shape


def standard_t(rng: np.random.Generator, freedom: float, shape: Shape, axis: int = -1) -> Floats:
    """Independent vectors, each lying along `axis`."""
    normal, shared = rng.standard_normal(shape), list(shape)
    shared[axis] = 1
    return normal / np.sqrt(rng.chisquare(freedom, shared) / freedom)


def log_t(x: Floats, freedom: float, axis: int = -1) -> Floats:
    """The log density of each vector along `axis`, up to a constant."""
    return np.asarray(-(freedom + x.shape[axis]) / 2 * np.log1p((x * x).sum(axis=axis) / freedom))
