"""Observed totals of counts, and likelihoods that are written out."""

import numpy as np
import pytest
from discrete_checks import GRID, build, check, normalised
from scipy import stats

import evisyn
from evisyn.errors import InputError


@pytest.mark.parametrize("total", [0, 40])
def test_poisson_parts_of_a_total(total):
    text = "m ~ dgamma(2, 1); a ~ dpois(m); b ~ dpois(3 * m); y ~ dsum(a, b, 2); z ~ dsum(a, b)"
    model = build(text, y=total + 2)
    check(model, {"m": (2 + total) / 5, "a": total / 4, "z": total})
    check(model.drop("y"), {"a": 2})


def test_margins_of_tables():
    text = """p ~ dbeta(1, 1); for (i in 1:2) {
      a[i] ~ dbin(p, n[i]); b[i] ~ dbin(0.2, 10); y[i] ~ dsum(a[i], b[i]) }"""
    counts, mass = np.arange(21), np.ones(len(GRID))
    for n, y in ((20, 14), (5, 3)):
        mass *= stats.binom.pmf(counts, n, GRID[:, None]) @ stats.binom.pmf(y - counts, 10, 0.2)
    check(build(text, n=[20, 5], y=[14, 3]), {"p": normalised(mass) @ GRID})


def test_a_written_out_likelihood():
    text = """m ~ dnorm(0, 1)
      for (i in 1:3) { w[i] <- 0; w[i] ~ dloglik(-pow(y[i] - m, 2) / 2) }"""
    model = build(text, y=[1, 2, 5])
    check(model, {"m": 8 / 4})
    check(model.drop("w[3]"), {"m": 3 / 3})
    assert evisyn.conflict(model, method="source", workers=1).conflicts["p"].isna().all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a ~ dnorm(0, 1); b ~ dpois(1); y ~ dsum(a, b)", "but a is continuous"),
        ("y ~ dsum(1, 1)", "y = 3 is impossible under dsum"),
        ("m ~ dnorm(y, 1); dummy ~ dloglik(-m)", "Add dummy <- 0"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        build(text, y=3)


def test_dsum_as_a_function_is_the_total():
    check(
        build("a ~ dpois(3); b ~ dpois(1); z <- dsum(a, b); w <- dsum(a, b, 2)"), {"z": 4, "w": 6}
    )
