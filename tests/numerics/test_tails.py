"""What draws can tell of their tails."""

import numpy as np
from scipy import stats

from evisyn.numerics.tails import (
    Grip,
    is_heavy,
    kurtosis,
    stickiest,
    tail_acceptance,
)

LEVELS = (np.arange(4000) + 0.5) / 4000
ROWS = np.array([stats.norm.ppf(LEVELS), stats.t.ppf(LEVELS, 4), stats.cauchy.ppf(LEVELS)])


def test_kurtosis_agrees_with_scipy_on_any_scale():
    truth = stats.kurtosis(ROWS, axis=1, fisher=False)
    np.testing.assert_allclose(kurtosis(ROWS * 1e200), truth)


def test_a_t_with_few_degrees_of_freedom_is_heavy():
    assert is_heavy(ROWS).tolist() == [False, True, True]


def test_the_tail_where_moves_are_refused_is_named_unless_exempt():
    values = np.random.default_rng(0).normal(size=(2, 4000))
    rates = tail_acceptance(values, np.where(values[1] > 2.2, 0.1, 0.85))
    assert stickiest(rates, np.array([False, False]), 0.8) == (1, "high", Grip.STUCK)
    assert stickiest(rates, np.array([False, True]), 0.8).grip == Grip.EASY
