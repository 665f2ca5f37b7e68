"""Posteriors under altered evidence, against a normal hierarchy's closed form."""

import numpy as np
import pytest
from helpers import assert_close
from scipy import stats
from scipy.special import ndtr

import evisyn
from evisyn.errors import SamplingError
from evisyn.inference.alter.altered import altered_posterior
from evisyn.inference.settings import Settings
from evisyn.inference.spreads import leaves_a_spread_loose
from evisyn.inference.tasks import run_tasks
from evisyn.model.evaluator import Draws
from evisyn.report.result import answer_of

# The t with huge freedom is normal, but keeps the model from being drawn exactly.
MODEL = """model {
  for (i in 1:12) { y[i] ~ dnorm(theta[i], precision[i]); theta[i] ~ dt(mu, 1, 1e7) }
  mu ~ dt(0, 0.01, 1e7)
  z ~ dnorm(mu, 40)
}"""
Y, PRECISION = np.linspace(-1.5, 2, 12), np.linspace(1, 50, 12)


@pytest.fixture(scope="module")
def fitted():
    return answer_of(evisyn.fit(MODEL, {"y": Y, "precision": PRECISION, "z": 0.5})).sample


def exact(y=Y, kept=1.0, z_weight=1.0):
    weights = kept / (1 + 1 / PRECISION)
    total = weights.sum() + 40 * z_weight + 0.01
    return (weights @ y + 20 * z_weight) / total, 1 / total


CASES = {
    "a unit with its own effect": (
        lambda m: m.drop("y[12]"),
        exact(kept=np.arange(12) < 11),
        "reweighted",
    ),
    "the main source": (lambda m: m.drop("z"), exact(z_weight=0), "refit"),
    "a heavier source": (lambda m: m.weight("z", 1.5), exact(z_weight=1.5), "reweighted"),
    "a lighter source": (lambda m: m.weight("z", 0.05), exact(z_weight=0.05), "refit"),
    "a nearby value": (lambda m: m.observe("y[1]", -1.2), exact(np.r_[-1.2, Y[1:]]), "reweighted"),
    "a distant value": (lambda m: m.observe("y[12]", 9), exact(np.r_[Y[:-1], 9]), "refit"),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_the_closed_form(fitted, name):
    alter, (mean, variance), method = CASES[name]
    posterior = altered_posterior(fitted, alter(fitted.model), Settings())
    assert posterior.method == method
    assert bool(posterior.diagnostics.refit_reason) == (method == "refit")
    mu = posterior.values(fitted.model.nodes("mu"))
    for values, truth in ((mu, mean), ((mu - mean) ** 2, variance)):
        assert_close(posterior.mean(values)[0], truth, posterior.mcse(values)[0])


def test_a_dropped_units_effect_reverts_to_its_prediction(fitted):
    posterior = altered_posterior(fitted, fitted.model.drop("y[12]"), Settings())
    mean, variance = exact(kept=np.arange(12) < 11)
    squares = (posterior.values(fitted.model.nodes("theta[12]")) - mean) ** 2
    assert_close(posterior.mean(squares)[0], 1 + variance, posterior.mcse(squares)[0])


def test_an_omission_that_opens_a_second_mode_is_not_reported_as_harmless():
    text = "model { a ~ dnorm(0, 0.01); for (i in 1:5) { y[i] ~ dt(a, 25, 4) } }"
    robust = answer_of(evisyn.fit(text, {"y": [0, 0.1, -0.1, 6, 6.1]})).sample
    with pytest.raises(SamplingError, match="several modes"):
        altered_posterior(robust, robust.model.drop("y[1]"), Settings())


def test_a_source_that_hides_a_mirror_image_is_not_reweighted():
    text = "model { a ~ dnorm(0, 0.01); y ~ dnorm(a * a, 100); z ~ dnorm(a, 9) }"
    signed = answer_of(evisyn.fit(text, {"y": 4, "z": 2})).sample
    with pytest.raises(SamplingError, match="several modes"):
        altered_posterior(signed, signed.model.drop("z"), Settings())


@pytest.mark.parametrize(
    "hiding", ["one ~ dbern(step(a))", "one ~ dnorm(a - 1, 200)"], ids=["constraint", "precise"]
)
def test_a_source_that_rules_out_a_mirror_image_is_not_called_redundant(hiding):
    text = f"model {{ a ~ dnorm(0, 0.01); y ~ dnorm(a * a, 10000); {hiding} }}"
    signed = answer_of(evisyn.fit(text, {"y": 4, "one": 1})).sample
    with pytest.raises(SamplingError, match="several modes"):
        altered_posterior(signed, signed.model.drop("one"), Settings())


def test_leaving_a_study_out_of_a_small_meta_analysis_gives_the_whole_variance():
    text = """model {
      for (i in 1:6) { y[i] ~ dnorm(theta[i], pow(s[i], -2)); theta[i] ~ dnorm(mu, pow(tau, -2)) }
      mu ~ dnorm(0, 0.0001); tau ~ dunif(0, 5)
    }"""
    y, s = np.array([-0.9, 0.1, -0.3, -0.5, 0.5, -0.2]), np.array([0.3, 0.25, 0.4, 0.15, 0.35, 0.2])
    small = answer_of(evisyn.fit(text, {"y": y, "s": s})).sample
    posterior = altered_posterior(small, small.model.drop("y[6]"), Settings(draws=40_000))
    w = 1 / (s[:5, None] ** 2 + ((np.arange(5000) + 0.5) / 1000) ** 2)
    precision = w.sum(axis=0) + 0.0001
    mean = y[:5] @ w / precision
    density = np.sqrt(w.prod(axis=0) / precision) * np.exp(
        (precision * mean**2 - y[:5] ** 2 @ w) / 2
    )
    squares = posterior.values(small.model.nodes("mu")) ** 2
    truth = np.average(1 / precision + mean**2, weights=density)
    assert_close(posterior.mean(squares)[0], truth, posterior.mcse(squares)[0])


@pytest.mark.parametrize(
    "study",
    [
        "y[i] ~ dnorm(theta[i], 16); theta[i] ~ dnorm(mu, tau)",
        "y[i] ~ dnorm(mu, 1 / (1 / 16 + 1 / tau))",
        "y[i] ~ dnorm(theta[i], 16); theta[i] ~ dlogis(mu, sqrt(tau))",
    ],
)
@pytest.mark.parametrize(("studies", "loose"), [(6, True), (9, True), (10, False), (40, False)])
def test_a_spread_that_few_studies_inform_is_known_from_the_structure(study, studies, loose):
    text = f"""model {{
      for (i in 1:{studies}) {{ {study} }}
      mu ~ dnorm(0, 1.0E-6); tau ~ dgamma(0.001, 0.001)
    }}"""
    old = evisyn.load(text, {"y": np.linspace(0, 1, studies)}).model
    normal = Draws(old.nodes("mu"), np.random.default_rng(0).normal(size=(1, 4000)))
    new = old.drop("y[1]")
    changed = np.flatnonzero((old.observed & ~new.observed) | (old.parameters & ~new.parameters))
    assert leaves_a_spread_loose(old, new, changed, normal) == loose


def test_no_study_of_a_small_meta_analysis_is_reweighted():
    text = """model {
      for (i in 1:6) { y[i] ~ dnorm(theta[i], pow(s[i], -2)); theta[i] ~ dnorm(mu, tau) }
      mu ~ dnorm(0, 1.0E-6); tau ~ dgamma(0.001, 0.001)
    }"""
    y, s = np.array([0.3, 0.1, 0.35, 0.2, 0.45, 0.25]), np.linspace(0.2, 0.5, 6)
    found = evisyn.explain(text, {"y": y, "s": s}, targets="mu").findings
    assert set(found["method"]) == {"refit"}
    assert set(found["refit_reason"]) == {"it is one of few sources that inform a spread"}


def test_a_freed_parameter_is_integrated_only_within_its_limits():
    text = """model {
      a[1] ~ dnorm(0, 1) I(, a[2]); a[2] ~ dnorm(0, 1) I(a[1], a[3]); a[3] ~ dnorm(0, 1) I(a[2], )
      for (k in 1:3) { y[k] ~ dnorm(a[k], 1) }
    }"""
    ordered = answer_of(evisyn.fit(text, {"y": [0.5, -0.2, 1]}, draws=8000)).sample
    posterior = altered_posterior(ordered, ordered.model.drop("y[3]"), Settings())
    low, middle = np.meshgrid(*[np.linspace(-6, 6, 601)] * 2)
    squares = low**2 + middle**2 + (low - 0.5) ** 2 + (middle + 0.2) ** 2
    density = np.exp(-squares / 2) * ndtr(-middle) * np.heaviside(middle - low, 0.5)
    values = posterior.values(ordered.model.nodes("a[2]"))
    truth = np.average(middle, weights=density)
    assert posterior.method == "reweighted"
    assert_close(posterior.mean(values)[0], truth, posterior.mcse(values)[0])


def test_only_the_part_that_a_source_bears_on_is_refitted():
    text = """model { for (k in 1:2) {
      a[k] ~ dt(0, 0.01, 1e7); y[k] ~ dnorm(a[k], 100); z[k] ~ dnorm(a[k], 1)
    } }"""
    strata = answer_of(evisyn.fit(text, {"y": [1, 2], "z": [3, 4]})).sample
    posterior = altered_posterior(strata, strata.model.drop("y[1]"), Settings())
    a = strata.model.nodes("a")
    values = posterior.values(a)
    assert_close(posterior.mean(values)[0], 3 / 1.01, posterior.mcse(values)[0])
    np.testing.assert_array_equal(values[1], strata.values(a)[1])


def test_alterations_leave_the_model_as_it_was(fitted):
    model = fitted.model
    before = model.data.copy(), model.weights.copy()
    model.drop("z").weight("y[1]", 2).observe("y[2]", 0)
    np.testing.assert_array_equal(model.data, before[0])
    np.testing.assert_array_equal(model.weights, before[1])


def test_one_failed_task_does_not_lose_the_others():
    def fail(settings):
        raise SamplingError("no")

    results = run_tasks(
        "test", {"a": lambda s: 1, "b": fail, "c": lambda s: 3}, Settings(), stage=""
    )
    assert [results["a"], str(results["b"]), results["c"]] == [1, "no", 3]


def test_an_omission_from_a_mixture_for_outliers_has_the_right_variance():
    text = """model {
      mu ~ dnorm(0, 0.01)
      for (i in 1:5) { z[i] ~ dbern(0.1); y[i] ~ dnorm(mu, pow(s[i] * (1 + 4 * z[i]), -2)) }
    }"""
    y, s = np.array([-0.14, 0.28, -0.18, -0.13, -0.2]), np.array([0.27, 0.58, 0.16, 0.45, 0.1])
    mu = np.linspace(-8, 8, 16_001)
    terms = sum(
        share * stats.norm.pdf(y[:, None], mu, k * s[:, None]) for share, k in ((0.9, 1), (0.1, 5))
    )
    density = np.delete(terms, 2, axis=0).prod(axis=0) * stats.norm.pdf(mu, 0, 10)
    findings = evisyn.explain(text, {"y": y, "s": s}, targets="mu", workers=1).findings
    row = findings.set_index("finding").loc["y[3]"]
    assert_close(row["sd_without"], np.cov(mu, aweights=density, ddof=0) ** 0.5, row["sd_mcse"])
