import numpy as np
from helpers import assert_close
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from evisyn.numerics.tail_areas import holm, tail_area, upper_tail


def test_holm_matches_a_worked_example():
    adjusted = holm([0.01, None, 0.04, 0.03, 0.005])
    assert adjusted[1] is None
    np.testing.assert_allclose([adjusted[i] for i in (0, 2, 3, 4)], [0.03, 0.06, 0.06, 0.02])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_keeps_the_order_and_lies_between_raw_and_bonferroni(p):
    adjusted = np.array(holm(p))
    assert (adjusted >= p).all()
    assert (adjusted <= np.minimum(len(p) * np.array(p), 1)).all()
    assert (np.diff(adjusted[np.argsort(p)]) >= 0).all()


def test_the_error_of_a_tail_area_allows_for_autocorrelation():
    rng = np.random.default_rng(1)
    found = [tail_area(1.5 + np.repeat(rng.standard_normal(400), 5), 4) for _ in range(200)]
    p, errors = np.array(found).T
    assert_close(p.mean(), 2 * ndtr(-1.5), p.std() / np.sqrt(len(p)))
    assert_close(errors.mean(), p.std(), p.std() / np.sqrt(2 * len(p)))


def test_a_simulated_p_is_never_zero_and_still_ranks_gross_conflicts():
    draws = np.random.default_rng(2).standard_normal(4000)
    near, far, absurd = (tail_area(draws + shift, 4) for shift in (4.5, 5, 1e6))
    assert 1 / 4000 > near.p > far.p > absurd.p > 0
    assert absurd.mcse > absurd.p


def test_ties_count_half_and_invalid_draws_are_left_out():
    draws = np.tile([0.0, 1.0, 2.0, np.nan], 1000)
    np.testing.assert_allclose(upper_tail(draws, 1.0).p, 0.5)
