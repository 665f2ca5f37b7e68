"""The measures of evidence sensitivity, for a hypothesis with a few states.

They serve exact networks and events in sampled models alike. Distributions lie along the last axis,
as logarithms, so that a ratio of two vanishing probabilities keeps its value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.errors import InputError
from evisyn.questions.explain.options import IMPORTANCE, SUFFICIENCY

SPAN_IN_SDS = 2
CLEAR_ERRORS = 2
"""A simulated difference counts when it exceeds this many Monte Carlo errors."""


def distance(log_p: Floats, log_q: Floats) -> Floats:
    """|q / p - 1|. Zero if both are zero, and infinite if only p is."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(log_p == log_q, 0, np.abs(np.expm1(log_q - log_p)))


def event_logs(probability: Floats) -> Floats:
    """An event as a hypothesis with two states, true and false."""
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(np.clip(np.stack([probability, 1 - probability], axis=-1), 0, 1))
    return logs


def event_distance(full: Floats, other: Floats, error: Floats) -> tuple[Floats, Floats]:
    """`distance` between simulated probabilities, and its error given that of their difference.

    It is unknown, not zero or infinite, for an event that no draw of the full posterior meets.
    """
    full = np.where(full == 0, np.nan, full)
    with np.errstate(all="ignore"):
        relative = np.where(error == 0, 0, error / full)
    return distance(event_logs(full), event_logs(other))[..., 0], relative


def moment_distance(
    sd: Floats, shift: Floats, shift_error: Floats, other_sd: Floats, sd_error: Floats
) -> tuple[Floats, Floats]:
    """For a quantity: the larger change, in its mean or its SD, in units of the full SD."""
    moved, widened = np.abs(shift), np.abs(other_sd - sd)
    change, error = np.maximum(moved, widened), np.where(moved > widened, shift_error, sd_error)
    with np.errstate(all="ignore"):
        return np.where(change == 0, 0, change / sd), np.where(error == 0, 0, error / sd)


def cost_of_omission(log_p: Floats, log_q: Floats) -> Floats:
    """The Kullback-Leibler divergence of p from q, in nats."""
    with np.errstate(invalid="ignore"):
        terms = np.where(log_q == -np.inf, np.inf, np.exp(log_p) * (log_p - log_q))
    cost: Floats = np.maximum(np.where(log_p == -np.inf, 0, terms).sum(axis=-1), 0)
    return cost


def entropy(log_p: Floats) -> Floats:
    total: Floats = 0 - (np.exp(log_p) * np.where(log_p == -np.inf, 0, log_p)).sum(axis=-1)
    return total


def log_complement(log_p: Floats) -> Floats:
    """log(1 - p), from the other states, since p may round to 1."""
    edge = np.full((*log_p.shape[:-1], 1), -np.inf)
    with np.errstate(invalid="ignore"):
        before, after = (
            np.logaddexp.accumulate(np.concatenate([edge, side[..., :-1]], axis=-1), axis=-1)
            for side in (log_p, log_p[..., ::-1])
        )
        result: Floats = np.logaddexp(before, after[..., ::-1])
    return result


def members(findings: Sequence[str], row: int) -> list[str]:
    """Subset r includes finding k if bit k of r is set."""
    return [name for bit, name in enumerate(findings) if row >> bit & 1]


def minimal_sets(sufficient: Bools) -> Bools:
    """The sufficient subsets (rows) with no sufficient set inside, however much smaller."""
    holds_one = np.array(sufficient, order="C")
    holds_smaller = np.zeros_like(holds_one)
    for bit in range(len(sufficient).bit_length() - 1):
        some, smaller = (x.reshape(-1, 2, x.shape[1] << bit) for x in (holds_one, holds_smaller))
        smaller[:, 1] |= some[:, 0]
        some[:, 1] |= some[:, 0]
    return sufficient & ~holds_smaller


def _below(value: float, limit: float, error: float) -> bool | None:
    if value + CLEAR_ERRORS * error < limit:
        return True
    return False if value - CLEAR_ERRORS * error >= limit else None


@dataclass(frozen=True)
class Thresholds:
    """Distances from the full posterior: important above the one, almost equal below the other."""

    importance: float = IMPORTANCE
    sufficiency: float = SUFFICIENCY

    def __post_init__(self) -> None:
        for name, value in (("importance", self.importance), ("sufficiency", self.sufficiency)):
            if not 0 < value < np.inf:
                raise InputError(f"The {name} threshold is {value}, but must be above 0.")

    def important(self, distance: float, error: float = 0) -> bool | None:
        """None if the distance is missing, or its error leaves the matter open."""
        return _below(-distance, -self.importance, error)

    def almost_equal(self, distance: float, error: float = 0) -> bool | None:
        return _below(distance, self.sufficiency, error)


@dataclass(frozen=True, eq=False)
class Omissions:
    """The hypothesis given all the evidence, and without each of `findings` (one row each)."""

    findings: Sequence[str]
    log_posterior: Floats
    log_without: Floats
    thresholds: Thresholds

    @cached_property
    def costs(self) -> Floats:
        return cost_of_omission(self.log_posterior, self.log_without)

    @cached_property
    def distances(self) -> Floats:
        return distance(self.log_posterior, self.log_without)

    @cached_property
    def directions(self) -> Floats:
        """1 where a finding raises a state's odds, given the others; -1 where it lowers them."""
        with np.errstate(invalid="ignore"):
            full, without = (x - log_complement(x) for x in (self.log_posterior, self.log_without))
            return np.where(np.isclose(full, without, 1e-12, 1e-9), 0, np.sign(full - without))


@dataclass(frozen=True, eq=False)
class Subsets:
    """The hypothesis given each subset of `findings`. Row r includes finding k if bit k is set.

    `log_versus` is the probability of a competing hypothesis; by default, each state's negation.
    """

    findings: Sequence[str]
    log_probabilities: Floats
    log_posterior: Floats
    thresholds: Thresholds
    log_versus: Floats | None = None
    distance_errors: Floats | float = 0.0

    def members(self, row: int) -> list[str]:
        return members(self.findings, row)

    @cached_property
    def normalised_likelihoods(self) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            result: Floats = np.exp(self.log_probabilities - self.log_probabilities[0])
        return result

    @cached_property
    def bayes_factors(self) -> Floats:
        own = self.log_probabilities
        other = log_complement(own) if self.log_versus is None else self.log_versus[:, None]
        with np.errstate(invalid="ignore", over="ignore"):
            result: Floats = np.exp((own - own[0]) - (other - other[0]))
        return result

    @cached_property
    def sufficient(self) -> Bools:
        distances = distance(self.log_posterior, self.log_probabilities)
        return distances + CLEAR_ERRORS * self.distance_errors < self.thresholds.sufficiency

    @cached_property
    def minimal(self) -> Bools:
        return minimal_sets(self.sufficient)

    def by_size(self) -> list[int]:
        return sorted(range(len(self.log_probabilities)), key=int.bit_count)


@dataclass(frozen=True, eq=False)
class WhatIf:
    """The hypothesis had a finding taken each of `values`. An impossible value's row is NaN.

    `bounds` has the lower and upper ends of error bars, if the numbers are simulated.
    """

    finding: str
    observed: str | float
    values: Sequence[str] | Sequence[float]
    probabilities: Floats
    bounds: Floats | None = None
