"""Whether a variance can be trusted, as far as the draws can tell.

A heavy tail shows in the kurtosis. A tail that narrows as it runs out turns trajectories back
without a divergence, and R-hat sees nothing; but moves at the outermost draws are refused.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.numerics.psis import USUAL_PARETO_K, smoothed_weights

MIN_FREEDOM = 8
"""The error of the variance of a t with fewer degrees of freedom has no variance itself."""
_T_KURTOSIS = 3 + 6 / (MIN_FREEDOM - 4)
_OUTER_SHARE, _MIN_OUTER, _ROWS_AT_ONCE = 0.005, 20, 256
# Shares of the usual acceptance rate, below which a tail has each harder `Grip`.
_ACCEPTED_SHARES = (0.9, 0.7, 0.27)


def kurtosis(values: Floats, weights: Floats | None = None) -> Floats:
    """Of each row. The variance rests on about `draws / kurtosis` of the draws."""
    with np.errstate(all="ignore"):
        gaps = values - np.average(values, axis=1, weights=weights, keepdims=True)
        squares = (gaps / np.abs(gaps).max(axis=1, keepdims=True)) ** 2
        second, fourth = (np.average(x, axis=1, weights=weights) for x in (squares, squares**2))
        return np.asarray(fourth / second**2)


def is_heavy(values: Floats, weights: Floats | None = None) -> Bools:
    """The rows of which the variance may lie where the draws seldom go."""
    return kurtosis(values, weights) > _T_KURTOSIS


class Grip(IntEnum):
    """How hard the sampler finds a tail. A `STUCK` one probably runs further than the draws."""

    EASY, NARROWING, STICKY, STUCK = range(4)


class Tail(NamedTuple):
    row: int
    side: str
    grip: Grip


def tail_acceptance(values: Floats, acceptance: Floats) -> Floats:
    """In the low and the high tail of each row of draws, given the acceptance rate at each draw."""
    # The least of many rates is low by chance, unless each rests on more draws.
    share = _OUTER_SHARE * np.clip(len(values) / 100, 1, 5)
    outer, rates = max(int(share * len(acceptance)), _MIN_OUTER), []
    for start in range(0, len(values), _ROWS_AT_ONCE):
        order = np.argpartition(values[start : start + _ROWS_AT_ONCE], (outer, -outer), axis=1)
        ends = np.stack([order[:, :outer], order[:, -outer:]], axis=1)
        rates.append(acceptance[ends].mean(axis=2))
    return np.vstack(rates)


def stickiest(rates: Floats, exempt: Bools, aim: float) -> Tail:
    """`aim` is the acceptance rate that the steps were tuned for, which a normal tail keeps."""
    counted = np.where(exempt[:, None], 1, rates)
    row, side = np.unravel_index(counted.argmin(), counted.shape)
    grip = Grip(sum(float(counted.min()) < share * aim for share in _ACCEPTED_SHARES))
    return Tail(int(row), ("low", "high")[side], grip)


def has_no_variance(values: Floats) -> bool:
    """Whether the squares' tail is too heavy for their mean to settle (Vehtari et al. 2024)."""
    low, median, high = np.quantile(values, (0.025, 0.5, 0.975))
    # A rare event's indicator is all tail, but bounded.
    if not (low < high and is_heavy(values[None], None)[0]):
        return False
    with np.errstate(divide="ignore"):
        return smoothed_weights(2 * np.log(np.abs(values - median)))[1] > USUAL_PARETO_K
