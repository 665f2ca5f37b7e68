"""What `fit` and `explain` say of a sampled model."""

import numpy as np

import evisyn
from evisyn.report.result import answer_of

ARRAY = """model {
  d[1] <- 0
  for (k in 2:K) { d[k] ~ dnorm(0, 0.01); y[k] ~ dnorm(d[k], w[k]); z[k] ~ dnorm(d[k], 1) }
}"""


def said(result):
    return " ".join(answer_of(result).summary())


def test_a_dominant_source_does_not_leave_a_parameter_on_its_prior():
    text = """model {
      p ~ dbeta(1, 1); register ~ dbin(p, 1000000); for (i in 1:3) { y[i] ~ dbin(p, n[i]) }
    }"""
    data = {"register": 50_000, "y": [48, 110, 77], "n": [1000, 2000, 1500]}
    result = evisyn.explain(text, data, targets="p")
    assert said(result).startswith("p depends most on register:")
    assert "prior" not in said(result)
    assert not result.findings["rests_on_prior"].any()


def test_the_only_source_of_a_parameter_does():
    text = "model { p ~ dbeta(1, 1); r ~ dbin(p, 1000); twice <- 2 * p }"
    sentences = said(evisyn.explain(text, {"r": 50}, targets=["p", "twice"]))
    assert "p rests on its prior without r." in sentences
    assert "twice rests on the prior of p without r." in sentences


def array(count):
    y, w = np.arange(count) * 1.0, np.full(count, 2.0)
    w[-1] = 50
    return {"K": count, "y": y, "z": y, "w": w}


def test_a_constant_gets_no_sentence():
    for result in (verb(ARRAY, array(3), targets="d") for verb in (evisyn.fit, evisyn.explain)):
        assert "d[1]" not in said(result)
        assert "d[2]" in said(result)
        assert "d[3]" in said(result)


def test_a_long_array_is_summarised_whole():
    fitted = said(evisyn.fit(ARRAY, array(7), targets="d"))
    assert fitted.startswith("The medians of the 6 elements of d run from")
    assert fitted.index("for d[2]") < fitted.index("for d[7]")
    explained = said(evisyn.explain(ARRAY, array(7), targets="d"))
    assert "changes 6 of the 6 elements of d" in explained
    assert "d[7] depends most on" in explained


def test_equal_sources_tie():
    text = "model { mu ~ dnorm(0, 0.01); a ~ dnorm(mu, 1); b ~ dnorm(mu, 1) }"
    sentences = [
        said(evisyn.explain(text, {"a": -1, "b": 1}, targets="mu", seed=seed)) for seed in range(10)
    ]
    # Two errors are exceeded one time in twenty.
    assert sum("which tie within Monte Carlo error" in one for one in sentences) >= 6
