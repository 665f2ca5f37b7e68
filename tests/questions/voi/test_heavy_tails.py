"""The value of information about targets whose variance lies far out, or does not exist."""

import numpy as np
import pandas as pd
import pytest
from heavy_tailed_models import PRIORS, RATIO, S, Y, meta, moments_of_d
from helpers import assert_close
from scipy.stats import norm, rankdata

import evisyn

RATIO_DATA = {"y": [0.09, 0.05]}
SCORE = "the normal score of icer"


def explained(inputs, outputs, bins=400):
    """The variance of the outputs' mean in narrow bins of the inputs."""
    return outputs[np.argsort(inputs)].reshape(bins, -1).mean(axis=1).var()


def value_of_first_effect(count):
    """Var E[d | th[1]], by quadrature over the log SD and th[1]."""
    _, u, log_prior = PRIORS["uniform"]
    u, first = u[::20, None], np.linspace(-2.5, 1.5, 801)
    spreads = np.exp(2 * u)
    weights = [1 / spreads, *(1 / (s**2 + spreads) for s in S[1:count])]
    values = [first, *Y[1:count]]
    precision = sum(weights) + 1e-4
    means = sum(w * y for w, y in zip(weights, values, strict=True)) / precision
    logs = sum(np.log(w) - w * (y - means) ** 2 for w, y in zip(weights, values, strict=True))
    logs = logs - np.log(precision) - 1e-4 * means**2 - (first - Y[0]) ** 2 / S[0] ** 2
    density = np.exp(log_prior(u) + logs / 2)
    given = (density * means).sum(axis=0) / density.sum(axis=0)
    return np.cov(given, aweights=density.sum(axis=0), ddof=0).item()


@pytest.mark.parametrize(("prior", "count"), [("gamma", 3), ("uniform", 5)])
def test_the_evpi_of_a_small_meta_analysis_is_its_whole_variance(prior, count):
    row = evisyn.voi(*meta(prior, count), targets="d").evpi.set_index("target").loc["d"]
    assert_close(row["value"], moments_of_d(prior, np.arange(count))[1], row["se"])
    assert row["se"] < 0.1 * row["value"]


def test_five_studies_keep_their_own_scale():
    row = evisyn.voi(*meta("uniform", 5), targets="d", parameters="th[1]").evppi.iloc[0]
    assert row["target"] == "d"
    assert_close(row["value"], value_of_first_effect(5), row["se"])


def ratio_draws(count):
    rng = np.random.default_rng(0)
    cost, effect = rng.normal(1000, 100, count), rng.normal(0.07, 800**-0.5, count)
    return pd.DataFrame({"price": cost, "effect": effect, "icer": cost / effect})


@pytest.mark.parametrize("source", ["model", "draws"])
def test_a_ratio_is_valued_by_its_normal_scores(source):
    subject = (RATIO, RATIO_DATA) if source == "model" else (ratio_draws(8000),)
    result = evisyn.voi(*subject, targets="icer", parameters="effect")
    many = ratio_draws(400_000)
    scores = norm.ppf(rankdata(many["icer"]) / (len(many) + 1))
    row = result.evppi.iloc[0]
    assert row["target"] == SCORE
    assert_close(row["value"], explained(many["effect"].to_numpy(), scores), row["se"])
    assert result.summary()[0].startswith("Learning effect would remove 9")
    own = result.evpi.set_index("target").loc["icer"]
    assert np.isnan(own["value"])
    assert not own["reliable"]


def test_a_skewed_output_with_a_variance_keeps_its_scale():
    x = np.random.default_rng(0).normal(size=8000)
    result = evisyn.voi(pd.DataFrame({"x": x, "odds": np.exp(x / 2)}), targets="odds")
    assert list(result.evpi["target"]) == ["odds"]


def test_nothing_is_paid_for_a_variance_that_does_not_exist():
    study = {"name": "more", "source": "y[1]", "current_size": 1, "sizes": [1, 4], "fixed_cost": 1}
    result = evisyn.voi(RATIO, RATIO_DATA, targets="icer", studies=[study], per_variance=100)
    assert set(result.evsi["target"]) == {SCORE}
    assert "sampling" not in result.tables


def test_a_joint_loss_is_refused_without_every_variance():
    with pytest.raises(evisyn.InputError, match="needs the variance of icer"):
        evisyn.voi(RATIO, RATIO_DATA, targets=["icer", "cost"], loss="trace")
