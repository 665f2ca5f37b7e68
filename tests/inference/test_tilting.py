"""Variances that lie where the draws seldom go, against quadrature."""

import numpy as np
import pytest
from heavy_tailed_models import RATIO, meta, moments_of_d
from helpers import assert_close

import evisyn
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.inference.tilting import with_tails
from evisyn.report.result import answer_of

PLATEAU = "model { r ~ dbin(0.1 + 0.9 * ilogit(a), 60); a ~ dnorm(0, 0.001) }"
SLOPE = """model {
  for (j in 1:3) { x[j] ~ dnorm(z[j], 1); y[j] ~ dnorm(a + b * x[j], 7) }
  a ~ dnorm(0, 0.001); b ~ dnorm(0, 0.001)
}"""


@pytest.mark.parametrize(("prior", "count"), [("gamma", 3), ("uniform", 5)])
def test_a_small_meta_analysis_has_the_right_sds_and_variance_ratios(prior, count):
    result = evisyn.explain(*meta(prior, count), targets="d", workers=1)
    mean, variance = moments_of_d(prior, np.arange(count))
    full, findings = result.posterior.iloc[0], result.findings.set_index("finding")
    assert_close(full["mean"], mean, full["mcse"])
    assert_close(full["sd"], variance**0.5, full["sd_mcse"])
    assert full["sd_mcse"] < 0.05 * full["sd"]
    for study in range(count):
        row = findings.loc[f"y[{study + 1}]"]
        _, without = moments_of_d(prior, np.delete(np.arange(count), study))
        assert_close(row["sd_without"], without**0.5, row["sd_mcse"])
        assert_close(row["variance_ratio"], without / variance, row["variance_ratio_mcse"])


def test_the_sd_is_right_when_no_target_is_named():
    row = evisyn.fit(*meta("uniform", 4)).posterior.set_index("name").loc["d"]
    assert_close(row["sd"], moments_of_d("uniform", np.arange(4))[1] ** 0.5, row["sd_mcse"])


def test_a_far_plateau_leaves_no_mean_or_sd_but_a_true_interval():
    result = evisyn.fit(PLATEAU, {"r": 18}, targets="a")
    assert any("mean and SD of a cannot be estimated" in one for one in result.warnings)
    row = result.posterior.iloc[0]
    assert row[["mean", "mcse", "sd", "sd_mcse"]].isna().all()
    a = np.linspace(-200, 5, 400_001)
    p = 0.1 + 0.9 / (1 + np.exp(-a))
    mass = np.cumsum(p**18 * (1 - p) ** 42 * np.exp(-0.0005 * a**2))
    for end, level in (("lower", 0.025), ("upper", 0.975)):
        assert_close(row[end], np.interp(level * mass[-1], mass, a), row[f"{end}_mcse"])


@pytest.mark.slow
def test_a_narrowing_tail_leaves_no_sd():
    data = {"z": [1.3, 3, 4.7], "y": [-0.25, 0.35, 0.9]}
    row = evisyn.fit(SLOPE, data, targets="b").posterior.iloc[0]
    assert np.isnan(row["sd"])
    assert row["note"].startswith("heavy tail")


def test_a_ratio_is_explained_on_a_robust_scale():
    result = evisyn.explain(RATIO, {"y": [0.09, 0.05]}, targets="icer")
    assert "robust SD" in str(result)
    rng = np.random.default_rng(0)

    def median_and_width(mean, precision):
        icer = rng.normal(1000, 100, 2_000_000) / rng.normal(mean, precision**-0.5, 2_000_000)
        low, median, high = np.quantile(icer, [0.158655, 0.5, 0.841345])
        return median, high - low

    full, without = median_and_width(0.07, 800), median_and_width(0.09, 400)
    row = result.findings.set_index("finding").loc["y[2]"]
    assert row[["mean_without", "sd_without", "shift", "variance_ratio"]].isna().all()
    assert_close(row["median_shift"], without[0] - full[0], row["median_shift_mcse"])
    ratio = (without[1] / full[1]) ** 2
    assert_close(row["robust_variance_ratio"], ratio, row["robust_variance_ratio_mcse"])


def test_a_node_with_no_variance_does_not_cost_another_its_own():
    text = "model { z ~ dnorm(0, 1); skewed <- exp(1.5 * z); w ~ dnorm(1, 1); inverse <- 1 / w }"
    rows = evisyn.fit(text).posterior.set_index("name")
    truth = (np.exp(2.25) * np.expm1(2.25)) ** 0.5
    assert_close(rows.loc["skewed", "sd"], truth, rows.loc["skewed", "sd_mcse"])
    assert np.isnan(rows.loc["inverse", "sd"])


def test_a_reweighted_omission_keeps_the_tilted_draws():
    text = """model {
      for (i in 1:30) { y[i] ~ dnorm(mu, 0.02) }
      mu ~ dt(0, 1.0E-4, 1e7); ratio <- exp(mu)
    }"""
    y = np.linspace(-3, 3, 30)
    findings = evisyn.explain(text, {"y": y}, targets="ratio").findings.set_index("finding")

    def variance(kept):
        spread = 1 / (0.02 * len(kept) + 1e-4)
        return np.exp(2 * 0.02 * kept.sum() * spread + spread) * np.expm1(spread)

    row = findings.loc["y[20]"]
    assert row["method"] == "reweighted"
    truth = variance(np.delete(y, 19)) / variance(y)
    assert_close(row["variance_ratio"], truth, row["variance_ratio_mcse"])


@pytest.mark.parametrize("freedom", [1, 2])
def test_a_t_with_no_variance_gets_no_sd(freedom):
    row = evisyn.fit(f"model {{ x ~ dt(0, 1, {freedom}) }}", targets="x").posterior.iloc[0]
    assert np.isnan(row["sd"])
    assert "infinite" in row["note"]


def test_an_ordinary_posterior_is_left_as_it_is():
    model = evisyn.load("model { p ~ dunif(0, 0.9); r ~ dbin(p, 60) }", {"r": 18}).model
    posterior = sample(model, Settings())
    assert with_tails(posterior, model.nodes("p"), Settings()).posterior is posterior


def test_the_errors_of_sds_and_interval_ends_match_normal_theory():
    rows = evisyn.fit("model { for (i in 1:100) { x[i] ~ dnorm(0, 1) } }").posterior
    end = (0.025 * 0.975 / 4000) ** 0.5 / 0.05845
    assert rows["sd_mcse"].mean() == pytest.approx(8000**-0.5, rel=0.05)
    assert rows["lower_mcse"].mean() == pytest.approx(end, rel=0.1)
    assert rows["upper_mcse"].mean() == pytest.approx(end, rel=0.1)


def test_an_unlikely_event_is_not_taken_for_a_heavy_tail():
    posterior = answer_of(evisyn.fit(*meta("uniform", 5), targets="d > -0.11"))
    assert 0.025 < posterior.rows[0]["mean"] < 0.1
    assert not posterior.tails.served.any()
