"""Tail areas from draws, each with its Monte Carlo error, and their adjustment for multiplicity."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evisyn.arrays import Floats
from evisyn.numerics.convergence import mcse_of_mean

SMALLEST_P = 1e-6
_EXPONENTIAL_REACH = 4.6


class TailArea(NamedTuple):
    p: float
    mcse: float

    def doubled(self) -> TailArea:
        """Twice the smaller of this tail and the other."""
        return TailArea(2 * min(self.p, 1 - self.p), 2 * self.mcse)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down adjustment. A missing p stays missing, and does not count as a check."""
    ranked = sorted((p, i) for i, p in enumerate(p_values) if p is not None and not np.isnan(p))
    adjusted: list[float | None] = [None] * len(p_values)
    running = 0.0
    for rank, (p, index) in enumerate(ranked):
        running = max(running, min((len(ranked) - rank) * p, 1.0))
        adjusted[index] = running
    return adjusted


def mean_chance(chances: Floats, chains: int = 1, weights: Floats | None = None) -> TailArea:
    """The mean of one probability per draw. Draws that are NaN are left out."""
    valid = ~np.isnan(chances)
    share = valid * (1.0 if weights is None else weights)
    share = share / share.sum()
    chances = np.where(valid, chances, 0)
    mean = float(share @ chances)
    influence = (chances - mean) * share * len(share)
    return TailArea(mean, float(np.nan_to_num(mcse_of_mean(influence[None], chains)[0])))


def upper_tail(
    draws: Floats, observed: float, chains: int = 1, weights: Floats | None = None
) -> TailArea:
    """The chance of exceeding `observed`, ties counting half. It is never 0.

    Beyond the last draw the tail is continued exponentially, so that gross conflicts can be
    ranked and survive adjustment among hundreds of checks. The error is then about p or more.
    """
    beyond = np.where(np.isnan(draws), np.nan, (draws > observed) + 0.5 * (draws == observed))
    share, error = mean_chance(beyond, chains, weights)
    count = int((~np.isnan(draws)).sum())
    p = (share * count + 0.5) / (count + 1)
    error = max(error, float(np.sqrt(p * (1 - p) / count)))
    if share == 0:
        top = np.sort(draws[np.isfinite(draws)])[-max(count // 100, 10) :]
        if len(top) and (scale := top.mean() - top[0]) > 0:
            beyond_last = float(np.clip((observed - top[-1]) / scale, 0, 100))
            # Past a factor of 100, p falls only enough to keep the order.
            near = min(beyond_last, _EXPONENTIAL_REACH)
            p = float(np.exp(-near)) / (1 + (beyond_last - near) / 10) / (count + 1)
    return TailArea(p, error)


def tail_area(difference: Floats, chains: int = 1, weights: Floats | None = None) -> TailArea:
    """Twice the smaller of P(difference < 0) and P(difference > 0), which is 1 - c3.

    The draws are laid out chain after chain, and the error allows for their autocorrelation.
    """
    return upper_tail(difference * rarer_sign(difference, weights), 0, chains, weights).doubled()


def rarer_sign(values: Floats, weights: Floats | None) -> int:
    return 1 if np.average(np.sign(np.nan_to_num(values)), weights=weights) <= 0 else -1


def weighted_quantiles(values: Floats, levels: Sequence[float], weights: Floats | None) -> Floats:
    """Of the draws that are not NaN."""
    order = np.argsort(values)[: (~np.isnan(values)).sum()]
    if not len(order):
        return np.full(len(levels), np.nan)
    total = np.arange(1.0, len(order) + 1) if weights is None else np.cumsum(weights[order])
    return np.asarray(values[order[np.searchsorted(total, np.asarray(levels) * total[-1])]])
