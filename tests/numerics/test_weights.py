"""Weights between normals, whose efficiency and tail are known."""

import numpy as np
import pytest

from evisyn.numerics.weights import Weights

X = np.random.default_rng(0).normal(size=40_000)


def test_a_small_shift_is_trusted_and_has_its_known_efficiency():
    weights = Weights.of(0.3 * X)
    assert weights.efficiency == pytest.approx(np.exp(-0.09), abs=0.005)
    assert weights.fault() is None
    assert weights.fault_in_tails(0.3 * X, X[None]) is None


@pytest.mark.parametrize("drawn", ["elsewhere", "moved", "relaxed"])
@pytest.mark.parametrize("log_ratios", [3 * X, np.full(len(X), -np.inf)], ids=["far", "impossible"])
def test_uneven_weights_are_refused_with_what_they_keep(log_ratios, drawn):
    assert "keep only 0%" in Weights.of(log_ratios).fault(drawn)


def test_a_heavy_tail_of_weights_is_refused_unless_they_are_nearly_even_and_moved():
    weights = Weights(np.full(100, 0.01), pareto_k=0.6, efficiency=0.9)
    assert "Pareto k = 0.60" in weights.fault()
    assert weights.fault("moved") is None


@pytest.mark.parametrize(("variance", "reason"), [(1.6, "stretch a tail"), (1e6, "alone pins")])
def test_a_wider_target_is_refused_for_its_tails(variance, reason):
    log_ratios = X**2 * (1 - 1 / variance) / 2
    assert reason in Weights.of(log_ratios).fault_in_tails(log_ratios, X[None])
