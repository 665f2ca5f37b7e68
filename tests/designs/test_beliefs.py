"""A belief means the same wherever it is typed."""

import pytest
from scipy import stats

import evisyn
from evisyn.designs.beliefs import read_prior
from evisyn.report.result import answer_of

RANGES = ["5%-20%", "0.05-0.2", "5-20%", "between 5% and 20%", "0,05 to 0,2", "1/20 \u2013 1/5"]
ARMS = {"experimental": {"name": "A", "n": 50, "events": 5}}
ARMS["control"] = {"name": "B", "n": 50, "events": 9}


@pytest.mark.parametrize("words", RANGES)
def test_a_range_is_a_95_percent_interval(words):
    prior = read_prior(words, "proportion")
    assert stats.beta.cdf([0.05, 0.2], prior.a, prior.b) == pytest.approx([0.025, 0.975], abs=1e-6)


@pytest.mark.parametrize("words", ["5%-20%", "about 10%, surely under 25%", "beta(2, 18)"])
def test_a_trial_and_a_diagnosis_read_a_belief_alike(words):
    prior = read_prior(words, "proportion")
    diagnosed = evisyn.diagnose("example:biliary", prevalence=words, draws=100)
    assert answer_of(diagnosed).assessment.prevalence == prior
    trial = evisyn.trial({"outcome": "death", **ARMS, "priors": {"control_risk": words}}, draws=100)
    assert prior in [
        node.prior for node in answer_of(trial).appraisal.fits["itt"].diagram.nodes.values()
    ]


def test_a_comma_in_a_ratio_is_not_guessed():
    assert read_prior("1,5", "ratio").a == 1.5
    with pytest.raises(evisyn.InputError, match="thousands"):
        read_prior("1,500", "ratio")
