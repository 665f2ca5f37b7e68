"""An argument that is out of range for one discrete value rules out that value, and no other."""

import numpy as np
import pytest
from discrete_checks import build, check, normalised
from scipy import special, stats

from evisyn.inference.discrete.ranges import find_ranges
from evisyn.inference.discrete.summation import sum_out
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings

CASES = {
    "v ~ dbin(s * k, 5)": lambda s, k: stats.binom.pmf(1, 5, s * k),
    "v ~ dpois(2 * s - k)": lambda s, k: stats.poisson.pmf(1, 2 * s - k),
    "v ~ dexp(2 * s - k)": lambda s, k: stats.expon.pdf(1, scale=1 / (2 * s - k)),
    "v ~ dnorm(0, 2 * s - k)": lambda s, k: stats.norm.pdf(1, 0, (2 * s - k) ** -0.5),
    "v ~ dunif(0.8 * k, 2 * s)": lambda s, k: stats.uniform.pdf(1, 0.8 * k, 2 * s - 0.8 * k),
    "v ~ dcat(c(s, 1 - s - k / 4, k / 4))": lambda s, k: s * (s + k / 4 < 1),
    "m <- s / k; v ~ dbin(m, 5)": lambda s, k: stats.binom.pmf(1, 5, s / k),
    "v ~ dnorm(exp(-s / k), 4)": lambda s, k: stats.norm.pdf(1, np.exp(-s / k), 0.5),
    "log(m) <- s * log(k); v ~ dpois(m + 0.1)": lambda s, k: stats.poisson.pmf(1, k**s + 0.1),
    "m <- sqrt(2 * s - k); v ~ dnorm(m, 1)": lambda s, k: stats.norm.pdf(1, np.sqrt(2 * s - k)),
    "v ~ dnorm(logit(s * k + 0.1), 1)": lambda s, k: stats.norm.pdf(1, special.logit(s * k + 0.1)),
    "v ~ dnorm(pow(2 * s - k, -0.5), 1)": lambda s, k: stats.norm.pdf(1, (2 * s - k) ** -0.5),
    "v ~ dnorm(pow(s - 0.5, k / 2), 1)": lambda s, k: stats.norm.pdf(1, (s - 0.5) ** (k / 2)),
    "v ~ dnorm(arcsin(s * k), 1)": lambda s, k: stats.norm.pdf(1, np.arcsin(s * k)),
    "v ~ dnorm(ifelse(k > 0, sqrt(2 * s - k), s), 1)": lambda s, k: stats.norm.pdf(
        1, np.where(k > 0, np.sqrt(2 * s - k), s)
    ),
    "m[1, 1:2] <- c(1, s * k); m[2, 1:2] <- c(s * k, 1); w[1] <- v; w[2] <- 0; "
    "w[1:2] ~ dmnorm(c(0, 0), m[, ])": lambda s, k: np.sqrt(1 - (s * k) ** 2),
    "v ~ dnorm(k * log(s + k - 1), 1)": lambda s, k: stats.norm.pdf(
        1, np.where(k > 0, k * np.log(s + k - 1), 0)
    ),
}


@pytest.mark.parametrize("text", CASES)
def test_against_quadrature(text):
    s, k = (np.arange(4000)[:, None] + 0.5) / 4000, np.arange(3.0)
    with np.errstate(all="ignore"):
        mass = normalised(np.nan_to_num(CASES[text](s, k)) * stats.binom.pmf(k, 2, 0.5))
    model = build(f"s ~ dunif(0, 1); k ~ dbin(0.5, 2); {text}", v=1)
    check(model, {"s": (mass * s).sum(), "k": (mass * k).sum()})


@pytest.mark.parametrize(
    "text", ["v ~ dbin(k * s + (1 - k) * (1 - s), 5)", "v ~ dpois(exp(log(s) + k) / (1 + s))"]
)
def test_arguments_that_are_always_valid_get_no_guard(text):
    model = build(f"s ~ dunif(0, 1); k ~ dbern(0.5); {text}", v=1)
    summed = sum_out(model, find_ranges(model)).model
    assert "fmin" not in str(sample(summed, Settings(workers=1, draws=400)).program)
