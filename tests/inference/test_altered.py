"""Posteriors under altered evidence, against a normal hierarchy's closed form."""

import numpy as np
import pytest
from helpers import assert_close

import evisyn
from evisyn.errors import SamplingError
from evisyn.inference.altered import altered_posterior
from evisyn.inference.tasks import Settings, run_tasks

# The t with huge freedom is normal, but keeps the model from being drawn exactly.
MODEL = """model {
  for (i in 1:12) { y[i] ~ dnorm(theta[i], precision[i]); theta[i] ~ dt(mu, 1, 1e7) }
  mu ~ dt(0, 0.01, 1e7)
  z ~ dnorm(mu, 40)
}"""
Y, PRECISION = np.linspace(-1.5, 2, 12), np.linspace(1, 50, 12)


@pytest.fixture(scope="module")
def fitted():
    return evisyn.fit(MODEL, {"y": Y, "precision": PRECISION, "z": 0.5}).sample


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
    robust = evisyn.fit(text, {"y": [0, 0.1, -0.1, 6, 6.1]}).sample
    with pytest.raises(SamplingError, match="several modes"):
        altered_posterior(robust, robust.model.drop("y[1]"), Settings())


def test_alterations_leave_the_model_as_it_was(fitted):
    model = fitted.model
    before = model.data.copy(), model.weights.copy()
    model.drop("z").weight("y[1]", 2).observe("y[2]", 0)
    np.testing.assert_array_equal(model.data, before[0])
    np.testing.assert_array_equal(model.weights, before[1])


def test_one_failed_task_does_not_lose_the_others():
    def fail(settings):
        raise SamplingError("no")

    results = run_tasks("test", {"a": lambda s: 1, "b": fail, "c": lambda s: 3}, Settings())
    assert [results["a"], str(results["b"]), results["c"]] == [1, "no", 3]
