"""Discrete unknowns that choose a prior, and sources that decide a state, against closed forms."""

import numpy as np
import pytest
from discrete_checks import GRID, build, normalised
from helpers import assert_close
from scipy import stats

from evisyn.inference.alter.altered import altered_posterior
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings

EVEN = "z ~ dbern(0.5); "
NORMALS = EVEN + "d ~ dnorm(m[z + 1], pow(s[z + 1], -2)); y ~ dnorm(d, pow(se, -2))"


def assert_mean(posterior, name, truth):
    nodes = posterior.model.nodes(name)
    values = posterior.values(nodes)
    assert_close(posterior.mean(values)[0], truth, posterior.mcse_of_targets(nodes, values)[0])


def without(model, source):
    settings = Settings(workers=1)
    return altered_posterior(sample(model, settings), model.drop(source), settings)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("m", "s", "y", "se"),
    [
        ([0, 6], [0.3, 0.3], 4, 4),
        ([0, -0.7], [0.05, 0.1], -0.2, 0.25),
        ([0, 0], [0.01, 1], -0.4, 0.2),
        ([0, 0], [0.01, 100], 0.9, 0.2),
    ],
)
def test_normal_priors_that_are_far_apart_or_unlike(m, s, y, se, seed):
    posterior = sample(build(NORMALS, m=m, s=s, y=y, se=se), Settings(seed=seed, workers=1))
    assert posterior.diagnostics.reliable
    assert_mean(posterior, "z", normalised(stats.norm.pdf(y, m, np.hypot(s, se)))[1])


BETAS = {"a": [200, 300], "b": [800, 200]}
STUDIES = 0.24 * stats.norm.ppf((np.arange(20) + 0.5) / 20)


def normal(y, covariance):
    return stats.multivariate_normal.pdf(y, cov=covariance)


@pytest.mark.parametrize(
    ("text", "data", "masses"),
    [
        (
            "p ~ dbeta(a[z + 1], b[z + 1]); r ~ dbin(p, 10)",
            {**BETAS, "r": 4},
            stats.betabinom.pmf(4, 10, *BETAS.values()),
        ),
        (
            "d ~ dnorm(0, 1.0E-4); y ~ dnorm(z * d, 25)",
            {"y": 0.9},
            stats.norm.pdf(0.9, 0, np.hypot([0, 100], 0.2)),
        ),
        (
            "x ~ dunif(0, 1 + 3 * z); y ~ dnorm(x, 1)",
            {"y": 1},
            (stats.norm.cdf([0, 3]) - stats.norm.cdf(-1)) / [1, 4],
        ),
        (
            "mu ~ dnorm(0, 0.01); for (i in 1:20) { u[i] ~ dnorm(0, 4); "
            "y[i] ~ dnorm(mu + z * u[i], pow(0.15, -2)) }",
            {"y": STUDIES},
            [normal(STUDIES, 100 + np.eye(20) * (0.15**2 + v)) for v in (0, 0.25)],
        ),
        (
            "d[1:5] ~ dmnorm(m[], P[z + 1, , ]); for (i in 1:5) { y[i] ~ dnorm(d[i], 25) }",
            {"m": [0] * 5, "P": [400 * np.eye(5), np.eye(5)], "y": [0.38] * 5},
            [normal([0.38] * 5, np.eye(5) * (v + 0.04)) for v in (1 / 400, 1)],
        ),
        (
            "N ~ dpois(z * 50); y ~ dpois(0.02 * N + 0.1)",
            {"y": 0},
            [1, np.exp(50 * np.expm1(-0.02))],
        ),
    ],
)
def test_states_that_no_chain_would_cross_between(text, data, masses):
    posterior = sample(build(EVEN + text, **data), Settings(workers=1))
    assert posterior.diagnostics.reliable
    assert_mean(posterior, "z", normalised(np.array(masses))[1])


def test_a_large_count_that_is_seen_through_a_discrete_unknown():
    counts, text = np.arange(5000), "N ~ dnegbin(2 / 162, 2); y ~ dpois(p[z + 1] * N)"
    masses = stats.poisson.pmf(40, np.outer([0.1, 0.6], counts)) @ stats.nbinom.pmf(
        counts, 2, 2 / 162
    )
    posterior = sample(build(EVEN + text, y=40, p=[0.1, 0.6]), Settings(workers=1))
    assert_mean(posterior, "z", normalised(masses)[1])


@pytest.mark.parametrize("seed", range(3))
def test_switches_with_too_many_states_to_fit_apart_are_standardised(seed):
    text = (
        "for (i in 1:4) { z[i] ~ dbern(0.3); x[i] ~ dnorm(6 * z[i], 10); y[i] ~ dnorm(x[i], 1/16) }"
    )
    posterior = sample(build(text, y=[4, 1, 2, 3]), Settings(seed=seed, workers=1))
    assert posterior.diagnostics.reliable
    assert_mean(posterior, "z[1]", normalised([0.7, 0.3] * stats.norm.pdf(4, [0, 6], 16.1**0.5))[1])


def test_many_priors_that_cannot_be_crossed_fail_and_the_advice_works():
    def fitted(prior):
        text = f"for (i in 1:4) {{ z[i] ~ dbern(0.5); {prior}; r[i] ~ dbin(p[i], 10) }}"
        return sample(build(text, **BETAS, r=[4] * 4), Settings(workers=1), budget=1)

    assert not fitted("p[i] ~ dbeta(a[z[i] + 1], b[z[i] + 1])").diagnostics.reliable
    posterior = fitted("for (k in 1:2) { q[i, k] ~ dbeta(a[k], b[k]) }; p[i] <- q[i, z[i] + 1]")
    assert posterior.diagnostics.reliable
    assert_mean(posterior, "z[1]", normalised(stats.betabinom.pmf(4, 10, *BETAS.values()))[1])


def test_a_source_can_decide_a_switch_that_it_does_not_read():
    text = "a ~ dnorm(0, 0.01); b ~ dnorm(8, 100); y ~ dnorm(a + z * b, 100); w ~ dnorm(a, 1)"
    masses = stats.norm.pdf(8, [0, 8], np.sqrt([100.01, 100.02]))
    assert_mean(without(build(EVEN + text, y=8, w=0), "w"), "z", normalised(masses)[1])


@pytest.mark.parametrize(
    "marker",
    ["m ~ dnorm(5, 50); marker ~ dnorm(m * D, 1)", "x ~ dnorm(5 * D, 10); marker ~ dnorm(x, 1)"],
)
def test_leaving_out_a_decisive_result_brings_back_the_other_state(marker):
    model = build(f"D ~ dbern(0.2); {marker}; sign ~ dbern(0.3 + 0.4 * D)", marker=6, sign=1)
    assert_mean(without(model, "marker"), "D", 0.14 / (0.14 + 0.24))


@pytest.mark.parametrize("left_out", [0, 203])
def test_a_patient_whose_class_is_certain_still_informs_the_prevalence(left_out):
    # A smaller mixture is refitted.
    y = np.append(np.linspace(-1, 1, 164), np.linspace(9, 10.5, 40))
    text = "w ~ dbeta(1, 1); for (i in 1:204) { z[i] ~ dbern(w); y[i] ~ dnorm(10 * z[i], 1) }"
    posterior = without(build(text, y=y), f"y[{left_out + 1}]")
    kept = np.delete(y, left_out)[:, None]
    density = ((1 - GRID) * stats.norm.pdf(kept) + GRID * stats.norm.pdf(kept, 10)).prod(axis=0)
    assert posterior.method == "reweighted"
    assert_mean(posterior, "w", normalised(density) @ GRID)


def test_the_largest_count_is_a_floor_under_a_rounded_size():
    y, sizes = np.array([20, 17, 18, 17, 16, 18]), np.arange(1, 101)
    text = """u ~ dunif(0.5, 100.5); N <- round(u); p ~ dbeta(45, 5)
      for (i in 1:6) { y[i] ~ dbin(p, N) }"""
    joint = stats.binom.pmf(y[1:, None, None], sizes[:, None], GRID).prod(axis=0)
    truth = normalised(joint @ stats.beta.pdf(GRID, 45, 5)) @ sizes
    assert_mean(without(build(text, y=y), "y[1]"), "N", truth)
