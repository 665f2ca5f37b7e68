"""Parameters that a screen chose are not flattered by the draws that chose them."""

import numpy as np
from helpers import assert_close

import evisyn

TRIALS = """model {
  for (i in 1:12) { y[i] ~ dnorm(delta[i], 100); delta[i] ~ dnorm(d, 1) }
  d ~ dnorm(0, 0.01)
}"""


def many_inputs(seed):
    """One input holds half of the variance, and 1,500 share the rest equally."""
    x = np.random.default_rng(seed).normal(size=(2000, 1501))
    return {"big": x[:, 0], "x": x[:, 1:], "y": x[:, 0] + x[:, 1:].sum(axis=1) / 1500**0.5}


def test_screened_values_are_not_biased_upward():
    evppi = evisyn.voi(many_inputs(1), targets="y").evppi
    best, rest = evppi.iloc[0], evppi.iloc[1:]
    assert best["parameters"] == ["big"]
    assert_close(best["value"], 1, best["se"])
    # On the draws that chose them, the luckiest 199 average about 0.004.
    bound = 1 / 1500 + 4.5 * np.sqrt((rest["se"] ** 2).sum()) / len(rest)
    assert rest["value"].mean() < bound < 0.004
    assert_close(rest["value"].iloc[0], 1 / 1500, rest["se"].iloc[0])


def test_a_past_trials_own_effect_is_not_what_is_worth_learning():
    data = {"y": np.random.default_rng(1).normal(size=12)}
    (sentence,) = evisyn.voi(TRIALS.replace("100", "1"), data, targets="d", draws=20_000).summary()
    assert "delta" not in sentence and "only new sources" in sentence


def test_a_stratum_that_the_target_sums_could_be_studied_again():
    text = "model { for (i in 1:3) { p[i] ~ dbeta(1, 1); y[i] ~ dbin(p[i], 30) }; all <- sum(p[]) }"
    (sentence,) = evisyn.voi(text, {"y": [15, 1, 0]}, targets="all").summary()
    assert sentence.startswith("Learning p[1] would remove") and "Next come p[2]" in sentence


def test_equal_values_are_called_a_tie():
    a, c = np.random.default_rng(1).normal(size=(2, 4000))
    # The same draws in another order have the same value, but for Monte Carlo error.
    b = np.roll(a, 2000)
    (sentence,) = evisyn.voi({"a": a, "b": b, "c": c, "y": a + b + c / 3}, targets="y").summary()
    assert "it ties with" in sentence and "c (" not in sentence
