"""A fitted model and another tool's draws give a question the same things."""

import numpy as np
import pytest
from helpers import assert_close
from scipy import stats

import evisyn
from evisyn.evidence.draws import OtherDraws
from evisyn.evidence.fitted import FittedModel
from evisyn.formats.draws.table import from_arrays
from evisyn.inference.settings import Settings
from evisyn.report.result import answer_of

TEXT = "model { p ~ dbeta(2, 3); q ~ dbeta(10 * p, 4); a ~ dbin(p, 20); b ~ dbin(q, 9) }"


def test_a_fitted_model_gives_densities_and_a_refit():
    evidence = FittedModel(answer_of(evisyn.fit(TEXT, {"a": 6, "b": 2})).sample)
    (p,) = evidence.values(evidence.names(["p"]))
    assert (evidence.sources(), evidence.founders()) == (["a", "b"], ["p"])
    assert evidence.log_likelihood("a") == pytest.approx(stats.binom.logpmf(6, 20, p))
    assert evidence.log_prior("p") == pytest.approx(stats.beta.logpdf(p, 2, 3))
    without = evidence.without("b", Settings())
    values = without.values(without.names(["p"]))
    assert without.sources() == ["a"]
    assert_close(without.posterior.mean(values)[0], 8 / 25, without.posterior.mcse(values)[0])


def test_other_draws_give_the_densities_that_they_saved_and_no_refit():
    p = np.random.default_rng(1).beta(8, 17, 200)
    terms = stats.binom.logpmf([6, 2], [20, 9], p[:, None])
    saved = {"p": p, "log_lik": terms, "lprior": stats.beta.logpdf(p, 2, 3)}
    evidence = OtherDraws(from_arrays(saved, "draws"), seed=1)
    assert evidence.sources() == ["log_lik[1]", "log_lik[2]"]
    assert evidence.log_likelihood("log_lik") == pytest.approx(terms.sum(axis=1))
    assert evidence.log_prior(*evidence.founders()) == pytest.approx(saved["lprior"])
    assert evidence.without("log_lik[1]", Settings()) is None
