import numpy as np
import pytest
from helpers import assert_close
from scipy import stats

from evisyn.questions.explain.divergence import divergence

PAIRS = {
    "same": (stats.norm(), stats.norm()),
    "small shift": (stats.norm(0.2), stats.norm()),
    "far shift": (stats.norm(2.5), stats.norm()),
    "much narrower": (stats.norm(3, 0.01), stats.norm(0, 100)),
    "beta": (stats.beta(8, 40), stats.beta(2, 6)),
    "from uniform": (stats.beta(5, 82), stats.uniform()),
    "gamma": (stats.gamma(6, scale=0.5), stats.gamma(2, scale=2)),
    "heavy tails": (stats.t(8, 1), stats.t(4, 0, 2)),
    "counts": (stats.poisson(3), stats.poisson(4)),
    "indicator": (stats.bernoulli(0.1), stats.bernoulli(0.3)),
}


def exact(first, second):
    x = first.ppf((np.arange(200_000) + 0.5) / 200_000)
    log = "logpmf" if hasattr(first.dist, "pmf") else "logpdf"
    return np.mean(getattr(first, log)(x) - getattr(second, log)(x))


@pytest.mark.parametrize("name", PAIRS)
def test_matches_the_exact_divergence_within_its_stated_error(name):
    first, second = PAIRS[name]
    rng = np.random.default_rng(0)
    found = [divergence(first.rvs(4000, rng) * 1.0, second.rvs(4000, rng) * 1.0) for _ in range(40)]
    values, stated = np.array([[d.value, d.mcse] for d in found]).T
    typical = np.sqrt(np.mean(stated**2))
    assert abs(values.mean() - exact(first, second)) < typical
    assert 0.6 < typical / values.std() < 2.5


def test_reweighted_draws_resolve_a_tiny_divergence():
    x = np.random.default_rng(0).standard_normal(4000)
    found = divergence(x, x, np.exp(0.05 * x))
    assert_close(found.value, 0.05**2 / 2, found.mcse)
    assert found.mcse < 2e-4


def test_says_when_the_samples_barely_overlap():
    rng = np.random.default_rng(0)
    assert divergence(rng.normal(6, 1, 4000), rng.normal(0, 1, 4000)).extrapolated


def test_an_outcome_that_no_draw_meets_gives_a_lower_bound():
    first, second = stats.bernoulli(0.7), stats.bernoulli(1 - 1e-5)
    found = divergence(first.rvs(4000, np.random.default_rng(0)) * 1.0, np.ones(4000))
    assert found.at_least and np.isnan(found.mcse)
    assert 1 < found.value < exact(first, second)
