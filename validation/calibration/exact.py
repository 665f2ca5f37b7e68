"""Distributions whose moments and quantiles are known without simulation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import brentq
from scipy.special import ndtr

LEVELS = (0.025, 0.975)


@dataclass(frozen=True)
class Exact:
    """A target's posterior. A moment that does not exist is infinite."""

    mean: float
    variance: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Case:
    """A model in which each element of `y` is a source, with its exact answers."""

    text: str
    data: dict
    target: str
    posterior: Callable[[np.ndarray], Exact]
    """Given a mask of the observations that are kept."""
    below: Callable[[int], float]
    """The chance of less than an observation, given the others. Ties count half."""
    evppi: dict[str, float]
    """The variance of the target that each parameter explains."""


def midpoints(low, high, count):
    return low + (np.arange(count) + 0.5) * (high - low) / count


def normalised(log_weights):
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def variance_of(values, weights):
    return weights @ (values - weights @ values) ** 2


def ends_of(cdf, low, high):
    return [brentq(lambda x, level=level: cdf(x) - level, low, high) for level in LEVELS]


def closed_form(distribution):
    return Exact(distribution.mean(), distribution.var(), *distribution.ppf(LEVELS))


def on_grid(points, weights):
    """`points` are evenly spaced, and reach to where the density is negligible."""
    cdf = cumulative_trapezoid(weights, initial=0)
    ends = np.interp(LEVELS, cdf / cdf[-1], points)
    return Exact(weights @ points, variance_of(points, weights), *ends)


def normal_mixture(weights, means, variances):
    mean, variance = weights @ means, weights @ variances + variance_of(means, weights)
    sds, reach = np.sqrt(variances), 7 * np.sqrt(variance)  # Enough, by Chebyshev's inequality.
    ends = ends_of(lambda x: weights @ ndtr((x - means) / sds), mean - reach, mean + reach)
    return Exact(mean, variance, *ends)


def mid_chance(distribution, count):
    return distribution.cdf(count) - distribution.pmf(count) / 2
