"""The Kullback-Leibler divergence between two posteriors of one quantity, from their draws.

Each distribution is described by its quantiles as a smooth function of the normal score, which is
exact for a normal and can be continued beyond the draws. A jackknife over blocks of consecutive
draws removes the upward bias that noise causes, and gives the error.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit, ndtr

from evisyn.arrays import Floats, Ints
from evisyn.questions.explain.measures import cost_of_omission

_BLOCKS, _STEP, _BANDWIDTH, _MISSED_SHARE = 12, 0.05, 0.2, 0.005
_SCORES = np.arange(-100, 101) * _STEP
_LEVELS = ndtr(_SCORES)
# Quantiles are interpolated between the draws at these ranks, which is quicker than using all.
_KNOTS = ndtr(np.arange(-400, 401) * _STEP / 4)
_MASS = np.exp(-(_SCORES**2) / 2) * _STEP / np.sqrt(2 * np.pi)
_SMOOTHER = np.exp(-0.5 * ((_SCORES[:, None] - _SCORES) / _BANDWIDTH) ** 2)
_SMOOTHER /= _SMOOTHER.sum(axis=0)
# The smoother is one-sided near the ends of the grid, so those are not used.
_INNER = slice(16, -16)


@dataclass(frozen=True)
class Divergence:
    """In nats. `extrapolated` means that it rests on a tail beyond the second sample's draws.

    `at_least` means that the second sample never takes a common value of the first. The
    divergence may then be any amount larger, so it has no error.
    """

    value: float
    mcse: float
    extrapolated: bool = False
    at_least: bool = False


def divergence(first: Floats, second: Floats, weights: Floats | None = None) -> Divergence:
    """KL(first || second). `weights` belong to the second sample."""
    if np.isnan(first).any() or np.isnan(second).any():
        return Divergence(np.nan, np.nan)
    first, second = np.clip(first, -1e300, 1e300), np.clip(second, -1e300, 1e300)
    full, other = _Sample(first, None), _Sample(second, weights)
    if full.has_atoms or other.has_atoms:
        (estimates, missed), outside = _from_cells(full, other), False
        if missed > _MISSED_SHARE:
            return Divergence(float(estimates[0]), np.nan, at_least=True)
    else:
        scale = _straightening_scale(full, other)
        estimates = _from_quantiles(full.quantiles(scale), other.quantiles(scale))
        outside = np.mean((first < other.values[0]) | (first > other.values[-1])) > 0.1
    whole, partial = estimates[0], estimates[1:]
    value = whole - (_BLOCKS - 1) * (partial.mean() - whole)
    return Divergence(max(float(value), 0), float(np.sqrt((_BLOCKS - 1) * partial.var())), outside)


class _Sample:
    """Sorted draws, with their weights and the blocks that they came from."""

    def __init__(self, values: Floats, weights: Floats | None) -> None:
        order = np.argsort(values)
        self.values, self.blocks = values[order], order * _BLOCKS // len(values)
        self.weights = np.full(len(values), 1 / len(values)) if weights is None else weights[order]
        self.cumulative = np.cumsum(self.weights)

    def share_before(self, positions: Ints) -> Floats:
        """At each of rising positions: in the whole sample, then without each block in turn."""
        lengths = np.diff(positions, prepend=0, append=len(self.values))
        cells = np.repeat(np.arange(len(lengths)) * _BLOCKS, lengths) + self.blocks
        masses = np.bincount(cells, self.weights, len(lengths) * _BLOCKS).reshape(-1, _BLOCKS).T
        whole = masses.sum(axis=0)
        totals = np.cumsum(np.vstack([whole, whole - masses]), axis=1)
        return np.asarray(totals[:, :-1] / totals[:, -1:])

    @property
    def has_atoms(self) -> bool:
        run = max(len(self.values) // 25, 2)
        tied = self.values[run:] == self.values[:-run]
        return bool((tied & (np.abs(self.values[run:]) < 1e300)).any())

    def quantiles(self, scale: Callable[[Floats], Floats]) -> Floats:
        """At `_SCORES`, smoothed, and continued in a straight line where the draws run out."""
        knots = np.unique((_KNOTS * (len(self.values) - 1)).round().astype(int))
        around = self.share_before(np.column_stack([knots, knots + 1]).ravel())
        values, middles = scale(self.values[knots]), (around[:, ::2] + around[:, 1::2]) / 2
        found = np.array([np.interp(_LEVELS, levels, values) for levels in middles])
        edge = int(np.searchsorted(_LEVELS, min(10 / len(self.values), 0.05)))
        steps = np.arange(1, edge + 1) / 16
        for end, outward in ((edge, -1), (len(_SCORES) - 1 - edge, 1)):
            rise = found[:, [end]] - found[:, [end - 16 * outward]]
            found[:, end + outward :: outward] = found[:, [end]] + rise * steps
        centre = found[:, [len(_SCORES) // 2]]
        return np.asarray(centre + (found - centre) @ _SMOOTHER)[:, _INNER]


def _straightening_scale(full: _Sample, other: _Sample) -> Callable[[Floats], Floats]:
    """Of the scales that the range allows, the one on which the second sample is most normal."""
    low, high = min(full.values[0], other.values[0]), max(full.values[-1], other.values[-1])
    scales: list[Callable[[Floats], Floats]] = [lambda x: x]
    if low >= 0:
        scales.append(lambda x: np.log(np.maximum(x, 1e-300)))
    if low > 0 and high < 1:
        scales.append(logit)
    marks = np.interp(ndtr([-2, -1, 0, 1, 2]), other.cumulative, other.values)

    def bend(scale: Callable[[Floats], Floats]) -> float:
        return float(np.log(np.maximum(np.diff(scale(marks)), 1e-300)).std())

    return min(scales, key=bend)


def _from_quantiles(first: Floats, second: Floats) -> Floats:
    scores, mass = _SCORES[_INNER], _MASS[_INNER] / _MASS[_INNER].sum()
    slopes = [np.maximum(np.gradient(x, _STEP, axis=1), 1e-300) for x in (first, second)]
    estimates = []
    with np.errstate(all="ignore"):
        for own, other, own_slope, other_slope in zip(first, second, *slopes, strict=True):
            slope = np.interp(own, other, other_slope)
            beyond = (own - np.clip(own, other[0], other[-1])) / slope
            score = np.interp(own, other, scores) + beyond
            log_ratio = (score**2 - scores**2) / 2 + np.log(slope) - np.log(own_slope)
            estimates.append(mass @ log_ratio)
    return np.array(estimates)


def _from_cells(full: _Sample, other: _Sample) -> tuple[Floats, float]:
    """For quantities with repeated values: compare the mass at and between common cut points.

    Also gives the first sample's share in the cells that the second missed.
    """
    cuts = np.unique(full.values)
    if len(cuts) > 30:
        cuts = np.unique(full.values[np.linspace(0, len(full.values) - 1, 17).astype(int)[1:-1]])

    def cells(sample: _Sample) -> Floats:
        ends = np.sort([sample.values.searchsorted(cuts, side) for side in ("left", "right")], None)
        return np.diff(sample.share_before(ends), prepend=0, append=1).clip(0)

    own, rest = cells(full), cells(other)
    # A cell that the second sample missed is given three draws, the most that is likely.
    missed = rest <= 1e-12
    rest = np.where(missed, np.minimum(own, 3 / len(other.values)), rest)
    with np.errstate(divide="ignore"):
        return cost_of_omission(np.log(own), np.log(rest)), float(own[0, missed[0]].sum())
