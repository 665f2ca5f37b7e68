"""Pareto-smoothed importance weights (Vehtari, Simpson, Gelman, Yao and Gabry 2024).

ArviZ's version takes longer to import than a small audit takes to run; the tests compare the two.
"""

import numpy as np
from scipy.special import softmax

from evisyn.arrays import Floats

USUAL_PARETO_K = 0.7
"""Beyond this shape, a mean takes impractically many draws to settle."""


def smoothed_weights(log_ratios: Floats) -> tuple[Floats, float]:
    """Weights that sum to 1, and the shape k of their tail. Their variance is finite if k < 0.5."""
    size = len(log_ratios)
    if not np.isfinite(log_ratios.max()):
        return np.full(size, 1 / size), np.inf
    weights = np.exp(log_ratios - log_ratios.max())
    length = int(min(size / 5, 3 * np.sqrt(size)))
    order = np.argsort(weights)
    tail, cutoff = order[-length:], weights[order[-length - 1]]
    excess = weights[tail] - cutoff
    if excess[length // 4] <= 1e-12 * cutoff:
        # Mostly tied, as with discrete parameters: bounded, and tame unless a few dominate.
        return weights / weights.sum(), 0.0 if weights.sum() > 0.01 * size else np.inf
    with np.errstate(all="ignore"):
        k, scale = _fit_pareto(excess)
        levels = (np.arange(length) + 0.5) / length
        weights[tail] = np.minimum(cutoff + scale * np.expm1(-k * np.log1p(-levels)) / k, 1)
    if not np.isfinite(weights).all():
        return np.full(size, 1 / size), np.inf
    return weights / weights.sum(), k


def _fit_pareto(excess: Floats) -> tuple[float, float]:
    """Zhang and Stephens' (2009) estimate from sorted values, with k shrunk towards 0.5."""
    size = len(excess)
    points = 30 + int(np.sqrt(size))
    quartile = excess[int(size / 4 + 0.5) - 1]
    grid = 1 / excess[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
    best = grid @ softmax(size * (np.log(-grid / shapes) - shapes - 1))
    k = np.log1p(-best * excess).mean()
    return float((size * k + 5) / (size + 10)), float(-k / best)
