"""Every distribution has a deviance, or a note that says why not."""

import numpy as np
from helpers import assert_close
from scipy import special

import evisyn
from evisyn.report.result import answer_of

TIMES = np.array([0.4, 1.1, 0.7, 2.3, 1.6])


def checked(likelihood, y=TIMES):
    text = f"model {{ b ~ dgamma(2, 1); for (i in 1:5) {{ y[i] ~ {likelihood} }} }}"
    return evisyn.conflict(text, {"y": y}, method="source", workers=1)


def test_a_weibull_has_the_deviance_of_its_powers_as_exponentials():
    found, z = answer_of(checked("dweib(1.5, b)")).fit_measures, TIMES**1.5
    shape, rate = 2 + len(z), 1 + z.sum()
    mean_log = special.digamma(shape) - np.log(rate)
    truth = 2 * (z * shape / rate - 1 - np.log(z) - mean_log).sum()
    assert_close(found.residual_deviance, truth, found.residual_mcse)
    assert not found.notes


def test_a_distribution_without_a_deviance_says_so():
    result = checked("dbeta(b, 2)", TIMES / 3)
    answer, note = answer_of(result), "y has no residual deviance"
    assert np.isnan(answer.fit_measures.residual_deviance)
    assert np.isfinite(answer.fit_measures.dic)
    assert note in answer.terminal_tables()[-1].note
    sentence = answer.deviance_section().parts[0]
    assert note in sentence and "dbeta" in sentence and "residual deviance is" not in sentence


def test_a_truncated_likelihood_says_that_it_has_no_dic():
    overall = answer_of(checked("dexp(b) T(0.1, 5)")).terminal_tables()[-1]
    assert overall.rows[0]["DIC"] is None
    assert "no residual deviance or DIC" in overall.note and "truncated dexp" in overall.note
