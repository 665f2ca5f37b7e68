"""Appendix D: the normal random-effects model with known variances, through the generic engine."""

import numpy as np
import pytest
from helpers import SIGMAS, assert_close
from scipy.special import ndtr

import evisyn
from evisyn.inference.alter.altered import altered_posterior
from evisyn.inference.settings import Settings
from evisyn.model.evaluator import evaluate
from evisyn.questions.conflict.conditional import Conditional
from evisyn.questions.conflict.partition import data_below
from evisyn.questions.conflict.randomised import half_cauchy, order_bound, sequential_draws
from evisyn.questions.conflict.sides import Sides
from evisyn.report.result import answer_of

GROUPS, N, BETWEEN, WITHIN = 5, 10, 5, 2
VARIANCE = GROUPS / (GROUPS - 1) * (BETWEEN + WITHIN / N)


@pytest.fixture(scope="module")
def fitted():
    return evisyn.fit("example:exchangeable-15")


@pytest.fixture(scope="module")
def gaps(fitted):
    """Each group's mean, less the mean of the others."""
    model = answer_of(fitted).sample.model
    means = model.data[model.nodes("y")].reshape(GROUPS, N).mean(axis=1)
    return {f"theta[{i + 1}]": means[i] - np.delete(means, i).mean() for i in range(GROUPS)}


@pytest.fixture(scope="module")
def sides(fitted):
    model = answer_of(fitted).sample.model
    partition = data_below(model, "theta[3]", model.nodes("theta[3]"))
    rest = altered_posterior(answer_of(fitted).sample, partition.rest(), Settings())
    return Sides(partition, rest, Settings(), answer_of(fitted).sample)


def exact_p(gap):
    return 2 * ndtr(-abs(gap) / np.sqrt(VARIANCE))


def test_a_split_matches_the_law_of_the_difference_and_both_measures(fitted, gaps):
    for check in answer_of(evisyn.conflict(fitted, nodes="theta", method="split")).checks:
        gap = gaps[check.name]
        assert_close(check.p, exact_p(gap), check.mcse)
        assert_close(check.p_density, exact_p(gap), check.density_mcse, check.mcse)
        assert_close(check.difference, gap, np.sqrt(VARIANCE / 1000))
        assert_close(check.difference_sd**2, VARIANCE, VARIANCE * np.sqrt(2 / 1000))
        assert check.direction == np.sign(gap)


@pytest.mark.parametrize("expansion", ["location", "scale", "dispersion", "tempering", "tilt"])
def test_every_calibrated_score_has_the_p_of_the_split(fitted, gaps, expansion):
    result = evisyn.conflict(fitted, nodes=["theta[1]", "theta[3]"], expansion=expansion)
    for check in answer_of(result).checks:
        assert_close(check.p, exact_p(gaps[check.name]), check.mcse)
        assert check.direction == np.sign(gaps[check.name])


def test_the_calibrated_randomised_check_has_it_too(fitted, gaps):
    for check in answer_of(
        evisyn.conflict(fitted, nodes="theta", method="score-randomised")
    ).checks:
        assert_close(check.p, exact_p(gaps[check.name]), check.mcse)


def assert_scaled_difference(model, draws, gap):
    theta, mu = evaluate(model, draws, model.all_nodes(["theta[3]", "mu"]))
    scaled, k = (theta - mu) / np.sqrt(BETWEEN), (WITHIN / N + BETWEEN) / np.sqrt(BETWEEN)
    variance = (WITHIN + N * BETWEEN / (GROUPS - 1)) / (N * BETWEEN + WITHIN)
    effective = min(len(scaled), 500)
    assert_close(scaled.mean(), gap / k, np.sqrt(variance / effective))
    assert_close(scaled.var(), variance, variance * np.sqrt(2 / effective))


def test_sequential_draws_have_the_law_of_the_scaled_difference(sides, gaps):
    draws = sequential_draws(sides, np.random.default_rng(1), may_refit=False)
    assert_scaled_difference(sides.partition.model, draws, gaps["theta[3]"])


def test_so_do_draws_from_copies_of_the_child_model(sides, gaps):
    model, parents = sides.partition.model, sides.parent_draws(100, np.random.default_rng(1))
    drawn = Conditional(model, sides.partition.direct, parents).draw_by_copies(1, Settings())
    assert_scaled_difference(model, parents.joined(drawn), gaps["theta[3]"])


def test_the_combination_rules():
    assert order_bound(np.array([0.5, 0.02, 0.03, 0.9])) == pytest.approx(0.06)
    assert half_cauchy(np.full(7, 0.2)) == pytest.approx(0.2)
    assert half_cauchy(np.array([1e-6, 1.0])) == pytest.approx(2e-6)


def test_deviance_matches_the_shrinkage_formula(fitted):
    model = answer_of(fitted).sample.model
    y = model.data[model.nodes("y")].reshape(GROUPS, N)
    weight = BETWEEN / (BETWEEN + WITHIN / N)
    estimate = weight * y.mean(axis=1) + (1 - weight) * y.mean()
    leverage = weight + (1 - weight) / GROUPS
    residual = ((y - estimate[:, None]) ** 2).sum(axis=1) / WITHIN + leverage
    found = answer_of(evisyn.conflict(fitted, nodes="mu")).fit_measures
    for source, expected in zip(found.sources, residual, strict=True):
        assert_close(source.residual_deviance, expected, source.mcse)
        assert_close(source.leverage, leverage, source.leverage_mcse)
    constant = y.size * np.log(2 * np.pi * WITHIN)
    assert (
        abs(found.dic - (residual.sum() + constant + GROUPS * leverage)) < SIGMAS * found.dic_mcse
    )
