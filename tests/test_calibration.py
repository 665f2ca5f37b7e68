"""The calibration script: its quadrature against closed forms, and its runner."""

from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats

from validation.calibration import count_families, exact, families, runner, summary


def test_quadrature_agrees_with_closed_forms():
    logs = exact.midpoints(-7, 20, 1000)
    weights = exact.normalised(-5 * logs - 2.5 * np.exp(-2 * logs))
    student = exact.normal_mixture(weights, np.ones(len(logs)), np.exp(2 * logs))
    assert astuple(student) == pytest.approx(astuple(exact.closed_form(stats.t(5, loc=1))))

    points, beta = exact.midpoints(0, 1, 5000), stats.beta(3, 40)
    gridded = exact.on_grid(points, exact.normalised(beta.logpdf(points)))
    assert astuple(gridded) == pytest.approx(astuple(exact.closed_form(beta)), rel=1e-4)

    # The variances of the two log odds are trigammas, and add up.
    case = count_families.log_odds_ratio(np.random.default_rng(1), 4)
    assert case.posterior(np.full(4, True)).variance == pytest.approx(sum(case.evppi.values()))


def test_the_runner_compares_every_kind_of_number():
    chosen = ("fixed_slope", "log_odds_ratio")
    seeds = [i for i, family in enumerate(families.FAMILIES) if family.__name__ in chosen]
    models = [runner.run(seed) for seed in seeds]
    numbers = summary.numbers_of(models)
    assert numbers.loc[~numbers["marked"], "kind"].nunique() == 11
    assert numbers["distance"].max() < summary.FAR
    assert all(name in summary.summary(models) for name in chosen)
