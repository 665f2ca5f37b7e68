"""From draws of the tests' accuracy to the probability of disease after each pattern of results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.designs.diagnostic.study import BINARY, STRATA, PatternCounts, members_of
from evisyn.numerics.convergence import mcse_of_mean

_NUMBERS_AT_ONCE = 200_000
_RATIO_DRAWS = 50_000


@dataclass(frozen=True, eq=False)
class Accuracy:
    """Each cell's probability with and without the disease, of shape (2, cells, draws).

    `most_likely` holds two maximum-likelihood solutions in place of draws. `noise` is the variance
    that imputation adds to a mean, as a share of the posterior variance. `chains` is None for
    independent draws.
    """

    cells: Floats
    most_likely: Floats | None = None
    noise: float = 0.0
    chains: int | None = None

    @property
    def count(self) -> int:
        return int(self.cells.shape[-1])

    def mcse(self, values: Floats, sd: Floats | None = None) -> Floats:
        if self.chains:
            return mcse_of_mean(values, self.chains)
        sd = values.std(axis=1) if sd is None else sd
        return np.asarray(sd * np.sqrt(1 / self.count + self.noise))


def probability_after(prevalence: Floats | float, likelihoods: Floats) -> Floats:
    """Bayes' theorem. The first axis of `likelihoods` is with and without the disease."""
    diseased = prevalence * likelihoods[0]
    with np.errstate(invalid="ignore"):
        return np.asarray(diseased / (diseased + (1 - prevalence) * likelihoods[1]))


def joint_probabilities(study: PatternCounts, accuracy: Accuracy, prevalence: Floats) -> Floats:
    """The next patient's chance of each disease status and pattern, of shape (2, patterns)."""
    diseased, healthy = accuracy.cells
    cells = np.stack([diseased @ prevalence, healthy @ (1 - prevalence)]) / accuracy.count
    return np.asarray(cells @ study.members.T)


def shortest_interval(ordered: Floats) -> tuple[Floats, Floats]:
    """The shortest interval that holds 95% of each row of sorted draws."""
    starts = max(round(0.05 * ordered.shape[1]), 1)
    lower, upper = ordered[:, :starts], ordered[:, -starts:]
    # The width is flat near its minimum, so unsmoothed noise would decide where that falls.
    position = np.arange(starts)
    reach = np.minimum(np.minimum(position, position[::-1]) // 2, starts // 8)
    sums = np.pad(np.cumsum(upper - lower, axis=1), ((0, 0), (1, 0)))
    widths = (sums[:, position + reach + 1] - sums[:, position - reach]) / (2 * reach + 1)
    rows, best = np.arange(len(ordered)), widths.argmin(axis=1)
    return lower[rows, best], upper[rows, best]


def _quantiles(ordered: Floats) -> dict[str, Floats]:
    levels = {"median": 0.5, "lower": 0.025, "upper": 0.975}
    return {name: ordered[:, int(level * ordered.shape[1])] for name, level in levels.items()}


def _rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    lists = (np.asarray(values).tolist() for values in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _described(values: Floats, accuracy: Accuracy) -> dict[str, Floats]:
    ordered = np.sort(values, axis=1)
    hpd_lower, hpd_upper = shortest_interval(ordered)
    sd = values.std(axis=1, ddof=1)
    return {
        "mean": values.mean(axis=1),
        "sd": sd,
        **_quantiles(ordered),
        "hpd_lower": hpd_lower,
        "hpd_upper": hpd_upper,
        "mcse": accuracy.mcse(values, sd),
    }


def _agreed(solutions: Floats) -> Floats:
    """The maximum-likelihood value, or NaN where the data do not determine it."""
    same = np.isclose(solutions[..., 0], solutions[..., 1], rtol=1e-5, atol=1e-7)
    return np.where(same, solutions[..., 0], np.nan)


def _in_batches(study: PatternCounts, accuracy: Accuracy) -> Iterator[tuple[Ints, Floats]]:
    """Every pattern's likelihoods, summing over the first tests and then the last, to save work."""
    size, shape = max(_NUMBERS_AT_ONCE // accuracy.count, 1), study.shape
    split = next(i for i in range(len(shape) + 1) if prod(n + 1 for n in shape[i:]) <= size)
    first, last = members_of(shape[:split]), members_of(shape[split:])
    cells = accuracy.cells.reshape(2, first.shape[1], last.shape[1], -1)
    for i, agrees in enumerate(first):
        yield i * len(last) + np.arange(len(last)), last @ cells[:, agrees > 0].sum(axis=1)


def post_test_rows(
    study: PatternCounts, accuracy: Accuracy, prevalence: Floats, plug_in_prevalence: float
) -> list[dict[str, Any]]:
    """One row for each pattern, in the study's reading order."""
    joint = joint_probabilities(study, accuracy, prevalence)
    predictive = probability_after(0.5, joint)
    plug_in = np.full(len(predictive), np.nan)
    if accuracy.most_likely is not None:
        most_likely = np.asarray(study.members @ accuracy.most_likely)
        plug_in = _agreed(probability_after(plug_in_prevalence, most_likely))
    rows = []
    for patterns, likelihoods in _in_batches(study, accuracy):
        described = _described(probability_after(prevalence, likelihoods), accuracy)
        rows += _rows(
            {"plug_in": plug_in[patterns], "predictive": predictive[patterns], **described}
        )
    return [rows[pattern] for pattern in study.reading_order]


def likelihood_ratio_rows(study: PatternCounts, accuracy: Accuracy) -> list[dict[str, Any]]:
    """By quantiles, since a ratio may have no mean. `mcse` is the median's."""
    rows = []
    if not accuracy.chains:  # Quantiles need fewer draws than highest-density intervals do.
        accuracy = replace(
            accuracy, cells=accuracy.cells[..., :: -(-accuracy.count // _RATIO_DRAWS)].copy()
        )
    for _, (diseased, healthy) in _in_batches(study, accuracy):
        with np.errstate(all="ignore"):
            ratios = diseased / healthy
            ordered = np.sort(ratios, axis=1)
            columns = _quantiles(ordered)
            below = accuracy.mcse((ratios < columns["median"][:, None]) * 1.0)
            around = ordered[:, int(0.55 * accuracy.count)] - ordered[:, int(0.45 * accuracy.count)]
            rows += _rows({**columns, "mcse": below * around / 0.1})
    return [rows[pattern] for pattern in study.reading_order]


def accuracy_rows(study: PatternCounts, accuracy: Accuracy) -> list[dict[str, Any]]:
    """Sensitivity and specificity; for a graded test, each level's probability in each stratum."""
    rows = []
    for test, (name, levels) in enumerate(zip(study.tests, study.levels, strict=True)):
        measures = {"sensitivity": (0, 0), "specificity": (1, 1)}
        if levels != BINARY:
            measures = {
                f"{label} if {state}": (stratum, level)
                for stratum, state in enumerate(STRATA)
                for level, label in enumerate(levels)
            }
        for measure, (stratum, level) in measures.items():
            pattern = study.pattern_with(-1, test, level)
            values = study.members[[pattern]] @ accuracy.cells[stratum]
            had = study.together[stratum if study.gold_standard else slice(None), test, test]
            [row] = _rows(_described(values, accuracy))
            rows.append({"test": name, "measure": measure, "patients": int(had.sum()), **row})
    return rows
