"""The regression and the losses, against closed forms."""

import numpy as np
import pytest
from helpers import assert_close
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import evisyn
from evisyn import InputError
from evisyn.questions.voi.evppi import partial_values
from evisyn.questions.voi.losses import Choice, Variance, choice_value
from evisyn.questions.voi.net_benefit import people_affected
from evisyn.questions.voi.regression import Regression

K = 10_000


def explained(y, *inputs):
    found = Variance(y[None]).learning(Regression(inputs))
    return found.value[0], found.se[0]


def test_value_of_learning_a_scenario():
    benefits = np.array([[0.0, 0.0], [10.0, -5.0]])
    assert choice_value(benefits, np.array([0.2, 0.8])) == pytest.approx(2)
    assert choice_value(benefits) == pytest.approx(2.5)
    several = choice_value(benefits, np.array([[0.2, 0.8], [1.0, 0.0], [0.9, 0.1]]))
    assert several == pytest.approx([2, 0, 0.5])


def awkward_problems():
    rng = np.random.default_rng(0)
    z, u = rng.standard_normal((12, K)), rng.random((6, K))
    noise, level = z[-1], rng.integers(0, 20, K)
    effects = rng.standard_normal(20)
    near = 0.99 * z[0] + np.sqrt(1 - 0.99**2) * z[1]
    return {
        "skewed input": (1.5 * z[0] + noise, [np.exp(1.5 * z[0])], 2.25),
        "Cauchy input": (4 * u[0] + noise, [np.tan(np.pi * (u[0] - 0.5))], 4 / 3),
        "skewed output": (np.exp(z[0] / 2) + noise, [z[0]], np.exp(0.5) - np.exp(0.25)),
        "two values": (2.0 * (u[0] < 0.1) + noise, [1.0 * (u[0] < 0.1)], 0.36),
        "categories": (effects[level] + noise, [1.0 * level], effects.var()),
        "mostly zero": (5 * (u[0] > 0.8) + noise, [np.maximum(u[0] - 0.8, 0)], 4),
        "far from zero": (1e9 + z[0] + noise, [1e12 + z[0]], 1),
        "tiny": (1e-30 * (z[0] + noise), [1e-200 * z[0]], 1e-60),
        "pure interaction": (z[0] * z[1] + noise, [z[0], z[1]], 1),
        "three-way interaction": (z[0] * z[1] * z[2] + noise, list(z[:3]), 1),
        "four-way interaction": (np.prod(2 * u[:4] - 1, axis=0) * 9 + noise, list(u[:4]), 1),
        "repeated input": (z[0] + noise, [z[0], z[0], 2 * z[0] + 1, 0 * z[0]], 1),
        "small difference": ((z[0] - near) ** 2 / 0.02 + noise, [z[0], near], 2),
        "bent sum": (np.abs(z[:10].sum(axis=0)) + noise, list(z[:10]), 10 * (1 - 2 / np.pi)),
        "product": ((2 * u).prod(axis=0), list(u[:5]), (4 / 3) ** 5 - 1),
    }


@pytest.mark.parametrize("name", awkward_problems())
def test_awkward_inputs(name):
    y, inputs, truth = awkward_problems()[name]
    value, se = explained(y, *inputs)
    assert_close(value, truth, se)
    assert se < 0.12 * truth


@pytest.mark.parametrize("inputs", [1, 2])
def test_steps_are_not_rounded_off(inputs):
    """With little noise nearly all the variance is explained; a spline alone loses 2% of it."""
    x, other, noise = np.random.default_rng(0).random((3, K))
    mean = 3.0 * (x > 0.7) - 2.0 * (x > 0.2) + x**2
    value, _ = explained(mean + noise / 100, *[x, other][:inputs])
    # A step in the middle of one of 256 bins leaves a quarter of its square there.
    assert mean.var() - (9 + 4) / 4 / 256 < value < 1.001 * mean.var()


def test_constants():
    x = np.random.default_rng(0).dirichlet([1, 1, 1], K).T
    assert explained(x[0], np.full(K, 3.0)) == (0, 0)
    assert explained(x[0], x.sum(axis=0)) == (0, 0)
    assert explained(x.sum(axis=0), x[0]) == (0, 0)


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("correlation", [0, 0.9])
def test_worthless_inputs_are_worth_almost_nothing(size, correlation):
    values = []
    for seed in range(30):
        z = lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=(4, 4000)))
        values.append(explained(z[3], *z[:size])[0] / z[3].var())
    # Fitting one straight line would find this much.
    assert np.mean(values) < (1 + correlation**2) / (1 - correlation**2) / 4000 * size


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_errors_match_the_scatter_between_runs(correlation):
    found = []
    for seed in range(100):
        z = np.random.default_rng(seed).normal(size=(2, 4000)) * np.sqrt(1 - correlation**2)
        x, noise = lfilter([1], [1, -correlation], z)
        y, regression = x + noise + 0.5, Regression([x])
        both = [
            loss.learning(regression) for loss in (Variance(y[None]), Choice(np.array([0 * y, y])))
        ]
        found.append([(each.value[0], each.se[0]) for each in both])
    for (values, errors), truth in zip(np.transpose(found, (1, 2, 0)), (1, 0.197797), strict=True):
        assert_close(values.mean(), truth, values.std() / 10)
        assert_close(errors.mean() / values.std(), 1, 1 / np.sqrt(200))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(50, 600), st.integers(0, 3), st.floats(0, 3))
def test_values_are_ordered(seed, count, decimals, skew):
    rng = np.random.default_rng(seed)
    x = np.round(np.exp(skew * rng.standard_normal((3, count))), decimals)
    y = np.array([x[0] * x[1], rng.standard_cauchy(count), np.sin(x[2])])
    losses = [Variance(y), Choice(y)]
    groups = [("0",), ("1",), ("2",), ("0", "1", "2")]
    *members, whole = partial_values(losses, groups, lambda name: x[int(name)])
    for number, loss in enumerate(losses):
        group = whole[number]
        assert np.isfinite(group.se).all()
        assert (group.value >= 0).all() and (group.value <= loss.perfect().value).all()
        for member in members:
            assert (member[number].value <= (group.value + group.se) * (1 + 1e-12)).all()


@pytest.fixture(scope="module")
def joint():
    """Draws of x and three outputs, the outputs' covariance, and that left once x is known."""
    mixing = np.array([[1, 1, 0, 0], [100, 50, 100, 0], [-0.01, 0, 0.01, 0.02]])
    z = np.random.default_rng(1).standard_normal((4, 20_000))
    return {"x": z[0], "y": (mixing @ z).T}, mixing @ mixing.T, mixing[:, 1:] @ mixing[:, 1:].T


MATRIX = np.array([[2, 0.01, 0], [0.01, 1e-4, 0], [0, 0, 1000]])
WEIGHTS = np.array([1, -0.02, 50])


@pytest.mark.parametrize(
    ("loss", "weights", "measure"),
    [
        ("sum", None, np.sum),
        ("sum", WEIGHTS, lambda c: WEIGHTS @ c @ WEIGHTS),
        ("trace", None, np.trace),
        ("trace", WEIGHTS**2, lambda c: WEIGHTS**2 @ c.diagonal()),
        ("quadratic", MATRIX, lambda c: np.trace(MATRIX @ c)),
        ("determinant", None, np.linalg.det),
        ("determinant-root", None, lambda c: np.linalg.det(c) ** (1 / 3)),
    ],
)
def test_joint_losses(joint, loss, weights, measure):
    draws, before, after = joint
    result = evisyn.voi(draws, targets="y", loss=loss, weights=weights)
    [evpi], [evppi] = result.evpi.itertuples(), result.evppi.itertuples()
    assert_close(evpi.value, measure(before), evpi.se)
    assert_close(evppi.value, measure(before) - measure(after), evppi.se)
    assert evppi.se < 0.04 * evppi.value


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"loss": "sum", "weights": [1, 2]}, "needs 3 weights"),
        ({"loss": "trace", "weights": [1, -2, 1]}, "negative loss"),
        ({"loss": "quadratic", "weights": np.triu(MATRIX)}, "symmetric"),
        ({"weights": [1, 2, 3]}, "Weights belong"),
        ({"loss": "determinant", "outputs": {"y": lambda d: d["y"][:, [0, 0]]}}, "weighted sum"),
    ],
)
def test_bad_losses(joint, keys, message):
    with pytest.raises(InputError, match=message):
        evisyn.voi(joint[0], targets="y", **keys)


def test_people_affected():
    assert people_affected(100, None, None) == 100
    assert people_affected(100, 10, 0) == 1000
    assert people_affected(100, 3, 0.1) == pytest.approx(100 + 100 / 1.1 + 100 / 1.21)
