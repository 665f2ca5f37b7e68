"""Discrete unknowns that choose a prior, and sources that decide a state, against closed forms."""

import numpy as np
import pytest
from discrete_checks import GRID, build, normalised
from helpers import assert_close
from scipy import stats

from evisyn.inference.altered import altered_posterior
from evisyn.inference.sampler import sample
from evisyn.inference.tasks import Settings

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


def test_priors_that_cannot_be_bridged_fail_and_the_advice_works():
    data = {"a": [200, 300], "b": [800, 200], "r": 4}
    model = build(EVEN + "p ~ dbeta(a[z + 1], b[z + 1]); r ~ dbin(p, 10)", **data)
    assert not sample(model, Settings(workers=1)).diagnostics.reliable
    text = EVEN + "for (k in 1:2) { p[k] ~ dbeta(a[k], b[k]) }; r ~ dbin(p[z + 1], 10)"
    posterior = sample(build(text, **data), Settings(workers=1))
    assert posterior.diagnostics.reliable
    assert_mean(posterior, "z", normalised(stats.betabinom.pmf(4, 10, data["a"], data["b"]))[1])


@pytest.mark.parametrize("seed", range(3))
def test_a_vague_effect_that_is_switched_off_is_found_or_reported(seed):
    model = build(EVEN + "d ~ dnorm(0, 1.0E-4); y ~ dnorm(z * d, 25)", y=0.9)
    posterior = sample(model, Settings(seed=seed, workers=1), budget=2)
    if posterior.diagnostics.reliable:
        assert_mean(posterior, "z", normalised(stats.norm.pdf(0.9, 0, np.hypot([0, 100], 0.2)))[1])


@pytest.mark.parametrize(
    "marker",
    ["m ~ dnorm(5, 50); marker ~ dnorm(m * D, 1)", "x ~ dnorm(5 * D, 10); marker ~ dnorm(x, 1)"],
)
def test_leaving_out_a_decisive_result_brings_back_the_other_state(marker):
    model = build(f"D ~ dbern(0.2); {marker}; sign ~ dbern(0.3 + 0.4 * D)", marker=6, sign=1)
    assert_mean(without(model, "marker"), "D", 0.14 / (0.14 + 0.24))


@pytest.mark.parametrize("left_out", [0, 19])
def test_a_patient_whose_class_is_certain_still_informs_the_prevalence(left_out):
    y = np.append(np.linspace(-1, 1, 16), [9, 9.5, 10, 10.5])
    text = "w ~ dbeta(1, 1); for (i in 1:20) { z[i] ~ dbern(w); y[i] ~ dnorm(10 * z[i], 1) }"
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
