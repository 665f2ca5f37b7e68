"""Diagnostics and Pareto smoothing against ArviZ."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from evisyn.numerics.convergence import convergence, mcse_of_mean
from evisyn.numerics.psis import smoothed_weights


def chains(correlation, seed=0):
    noise = np.random.default_rng(seed).standard_normal((4, 1000))
    return lfilter([1], [1, -correlation], noise)


CASES = {
    "independent": chains(0),
    "antithetic": chains(-0.4),
    "sticky": chains(0.95),
    "skewed": np.exp(chains(0.5)),
    "tied": np.round(chains(0.6)),
    "one chain apart": chains(0.3) + np.array([[0], [0], [0], [1]]),
    "one chain wider": chains(0.3) * np.array([[1], [1], [1], [3]]),
}


@pytest.mark.parametrize("name", CASES)
def test_convergence_matches_arviz(name):
    x = CASES[name]
    ess, rhat = convergence(x[None])
    assert ess[0] == pytest.approx(array_stats.ess(x, method="bulk"), rel=0.02)
    assert rhat[0] == pytest.approx(array_stats.rhat(x), rel=1e-6)
    assert mcse_of_mean(x.reshape(1, -1), 4)[0] == pytest.approx(array_stats.mcse(x), rel=0.02)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_smoothed_weights_match_arviz(share):
    log_ratios = share * np.random.default_rng(0).standard_normal(4000) ** 2 / 2
    log_weights, expected_k = array_stats.psislw(-log_ratios)
    weights, k = smoothed_weights(log_ratios)
    assert k == pytest.approx(expected_k, abs=1e-6)
    np.testing.assert_allclose(np.log(weights), log_weights, atol=1e-6)
