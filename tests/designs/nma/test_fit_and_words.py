"""Deviance and DIC by NICE's convention, and what is said of the treatments' order."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import SIGMAS, assert_close
from scipy import stats

import evisyn
from evisyn.report.result import answer_of

QUICK = {"splits": False, "influence": False, "workers": 1}
SPREAD = [-0.843, -0.699, -0.619, -0.559, -0.509, -0.466, -0.426, -0.388, -0.352, -0.317]
SPREAD += [-0.283, -0.248, -0.212, -0.174, -0.134, -0.091, -0.041, 0.019, 0.099, 0.243]
COUNTS = pd.DataFrame(
    {
        "study": [1, 1, 2, 2, 3, 3],
        "treatment": ["P", "A", "P", "B", "P", "A"],
        "events": [30, 15, 28, 50, 35, 14],
        "n": 100,
    }
)


def contrasts(effects):
    columns = {"treatment": "Drug", "versus": "Placebo", "effect": effects, "se": 0.2}
    return pd.DataFrame({"study": [f"S{i + 1}" for i in range(len(effects))], **columns})


def test_contrasts_that_disagree_are_called_a_poor_fit():
    result = evisyn.nma(contrasts(SPREAD), effects="fixed", **QUICK)
    fit = result.fit.iloc[0]
    assert fit["contrasts"] == 20 and "arms" not in fit
    assert_close(fit["residual_deviance"], 20 * np.var(SPREAD) / 0.04 + 1, fit["mcse"])
    assert_close(fit["pd"], 1, fit["mcse"])
    assert any("fits poorly" in said and "20 contrasts" in said for said in result.summary())


def test_a_three_arm_trial_has_the_deviance_of_two_correlated_contrasts():
    rows = [("s", "A", 0.9, 0.3, 0.2), ("s", "B", -0.2, 0.4, 0.2), ("t", "A", 0.1, 0.25, None)]
    rows += [("u", "B", 0.5, 0.2, None)]
    table = pd.DataFrame(rows, columns=["study", "treatment", "effect", "se", "baseline_se"])
    result = evisyn.nma(table.assign(versus="P"), effects="fixed", reference="P", **QUICK)
    covariance = np.diag(table.se**2)
    covariance[0, 1] = covariance[1, 0] = 0.04
    gaps = table.effect.to_numpy() - np.column_stack([result.draws(t) for t in table.treatment])
    fit, precision = result.fit.iloc[0], np.linalg.inv(covariance)
    residual = np.vecdot(gaps, gaps @ precision).mean()
    assert (fit["contrasts"], fit["residual_deviance"]) == (4, pytest.approx(residual))
    assert fit["pd"] == pytest.approx(residual - gaps.mean(0) @ precision @ gaps.mean(0))
    mean = -2 * stats.multivariate_normal(cov=covariance).logpdf(gaps).mean()
    assert evisyn.conflict(result, method="source", workers=1).dic.mean_deviance[0] == (
        pytest.approx(mean)
    )


def test_random_contrasts_have_the_deviance_given_each_trials_own_effect():
    y = np.array(SPREAD[::3])
    result = evisyn.nma(contrasts(y), reference="Placebo", **QUICK)
    tau, d = answer_of(result).synthesis.main.tau[:, None], result.draws("Drug")[:, None]
    share = tau**2 / (tau**2 + 0.04)
    fitted = d + share * (y - d)
    residual = ((y - fitted) ** 2 / 0.04 + share).mean(axis=0).sum()
    fit = result.fit.iloc[0]
    assert_close(fit["residual_deviance"], residual, fit["mcse"])
    at_mean = ((y - fitted.mean(axis=0)) ** 2).sum() / 0.04
    assert abs(fit["dic"] - (2 * residual - at_mean)) < SIGMAS * fit["dic_mcse"]


@pytest.mark.parametrize("table", [COUNTS, contrasts(SPREAD[::7])], ids=["counts", "contrasts"])
def test_one_model_has_one_dic(table):
    result = evisyn.nma(table, **QUICK)
    checked = evisyn.conflict(result, method="source", workers=1).dic
    for column in ("residual_deviance", "pd", "dic", "dic_mcse"):
        assert checked[column][0] == pytest.approx(result.fit[column][0])


def test_a_trial_that_is_left_out_adds_no_deviance():
    result = evisyn.nma(contrasts([0.1, 0.5, 3.0]), effects="fixed", **QUICK)
    fit = evisyn.conflict(result, without="S3", method="source", workers=1).dic.iloc[0]
    assert fit["points"] == 2
    assert_close(fit["residual_deviance"], 2 + 1, fit["residual_mcse"])


def test_no_treatment_is_put_first_unless_the_user_says_which_way_is_good():
    plain = evisyn.nma(COUNTS, effects="fixed", **QUICK)
    assert not any(word in said for said in plain.summary() for word in ("ranks", "first"))
    ratios = plain.effects.query("versus == 'P'").set_index("treatment").ratio
    assert f"odds ratio runs from {ratios['A']:.3f}" in plain.summary()[1]
    assert ") for A to " in plain.summary()[1] and "better" in plain.summary()[1]
    told = evisyn.nma(COUNTS, effects="fixed", better="lower", **QUICK)
    assert told.summary()[1].startswith("A ranks best")


def test_a_lead_within_monte_carlo_error_is_a_tie():
    answer = answer_of(evisyn.nma(contrasts([-0.2, 0.2]), effects="fixed", better="lower", **QUICK))
    ranks = replace(answer.synthesis.ranks, sucra=np.array([0.501, 0.499]))
    level = replace(answer, synthesis=replace(answer.synthesis, ranks=ranks))
    assert "ties with" in level.summary()[1] and "ranks best" not in level.summary()[1]
