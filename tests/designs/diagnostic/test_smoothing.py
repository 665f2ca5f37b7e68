from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close
from scipy import stats
from scipy.special import betaln, log_expit, logsumexp, softmax

import evisyn
from evisyn.designs.diagnostic.smoothing import SPREADS, Smoothed
from evisyn.designs.diagnostic.study import BINARY, STRATA, PatternCounts

SIGNS = np.array(list(product([0.5, -0.5], repeat=3)))
DISEASED, HEALTHY = [9, 2, 3, 0, 1, 1, 0, 2], [0, 0, 1, 2, 0, 3, 1, 12]


def table_of(diseased, healthy, signs="+-", tests=3):
    rows = [(d, *cell) for d in ("yes", "no") for cell in product(signs, repeat=tests)]
    frame = pd.DataFrame(rows, columns=["disease", *"ABCDE"[:tests]])
    return frame.assign(count=[*diseased, *healthy])


def headline_rows(table, **options):
    rows = evisyn.diagnose(table, **options).to_dict()["post_test"]
    return {row["results"]: row for row in rows if row["headline"]}


def test_against_draws_from_the_prior_weighted_by_the_likelihood():
    counts = np.zeros((2, 3, 3, 3), dtype=int)
    counts[:, :2, :2, :2] = np.reshape([DISEASED, HEALTHY], (2, 2, 2, 2))
    counts[1, 0, 2, 1] = 2  # A was positive, B not done and C negative.
    rng, size = np.random.default_rng(1), 400_000
    pair_sd, triple_sd = rng.choice(SPREADS, (2, size, 1))
    pairs = np.array([a * b for a, b in combinations(SIGNS.T, 2)])
    logs = rng.logistic(size=(size, 3)) @ SIGNS.T
    logs += (rng.normal(size=(size, 1)) + pair_sd * rng.normal(size=(size, 3))) @ pairs
    logs += triple_sd * rng.normal(size=(size, 1)) * SIGNS.prod(axis=1)
    cells = softmax(logs, axis=1)
    likelihood = np.log(cells) @ HEALTHY + 2 * np.log(cells[:, 1] + cells[:, 3])
    weights = softmax(likelihood)

    model = Smoothed(PatternCounts(tuple("ABC"), (BINARY,) * 3, STRATA, counts, True), 1, 2.0)
    draws, stuck = model.draw(10_000, rng)
    assert stuck < 0.01
    for drawn, cell in zip(draws, cells.T, strict=True):
        for ours, theirs in [(drawn, cell), (drawn < 0.01, cell < 0.01)]:
            truth = weights @ theirs
            error = np.linalg.norm(weights * (theirs - truth))
            assert_close(ours.mean(), truth, ours.std() / 100, error, 1e-4)
    independent = betaln(6, 17) + betaln(4, 17) + betaln(3, 20)
    exact = independent - logsumexp(likelihood) + np.log(size)
    # One digit of the factor is shown, since it comes from Laplace's method.
    assert model.log_bayes_factor == pytest.approx(exact, abs=0.1)


def test_an_empty_cell_does_not_make_the_headline_certain():
    """The table holds the expected counts, rounded, when the tests share a severity."""
    severity, weights = np.polynomial.hermite_e.hermegauss(30)
    positives = np.array(list(product([1, 0], repeat=5))).sum(axis=1)[:, None, None]
    index = np.array([[1.5], [-1.8]]) + 0.8 * severity
    logs = positives * log_expit(index) + (5 - positives) * log_expit(-index)
    cells = (np.exp(logs) @ weights).T / weights.sum()
    table = table_of(*np.round(150 * cells).astype(int), tests=5)
    rows = headline_rows(table, prevalence=0.5, draws=1000)
    for pattern, truth in zip(product("+-", repeat=5), cells[0] / cells.sum(axis=0), strict=True):
        row = rows["".join(pattern)]
        assert row["model"] == "smoothed"
        assert row["lower"] < truth < row["upper"]


def test_it_does_not_matter_which_result_is_called_positive():
    table = table_of(DISEASED, HEALTHY)
    rows = headline_rows(table, draws=2000)
    flipped = headline_rows(table, draws=2000, positive={"A": "-"})
    for results, row in rows.items():
        other = flipped["-+?"["+-?".index(results[0])] + results[1:]]
        assert_close(row["mean"], other["mean"], row["mcse"], other["mcse"])


def test_large_counts_speak_for_themselves(monkeypatch):
    monkeypatch.setattr("evisyn.designs.diagnostic.smoothing._SPARSE_FROM", 0)
    diseased, healthy = np.random.default_rng(1).integers(5000, 50_000, (2, 9))
    table = table_of(diseased, healthy, signs=["high", "medium", "low"], tests=2)
    rows = headline_rows(table, draws=2000)
    for pattern, a, b in zip(table.to_numpy()[:9, 1:3], diseased, healthy, strict=True):
        row, truth = rows[",".join(pattern)], stats.beta(a, b)
        assert_close(row["mean"], truth.mean(), row["mcse"])
        assert_close(row["sd"], truth.std(), row["mcse"])


def test_independence_is_the_headline_only_if_it_beats_the_smoothed_model():
    cells = np.where(SIGNS > 0, 0.8, 0.2).prod(axis=1)
    counts = np.round(10_000 * cells).astype(int)
    assert evisyn.diagnose(table_of(counts, counts[::-1]), draws=100).headline == "independent"
    # Two graded tests that plainly agree, though the table of 25 cells loses to independence.
    agree = np.round(8 * np.exp(0.15 * np.outer(range(-2, 3), range(-2, 3)))).ravel()
    grades = ["very high", "high", "medium", "low", "very low"]
    result = evisyn.diagnose(table_of(agree, agree, signs=grades, tests=2), draws=100)
    assert result.independence["bayes_factor"][0] > 10
    assert result.headline == "smoothed"


def test_patients_who_each_had_one_pair_of_the_tests():
    rows = []
    for (disease, counts), pair in product(
        [("yes", [300, 60, 60, 80]), ("no", [50, 70, 70, 310])], combinations("ABCD", 2)
    ):
        for results, count in zip(product("+-", repeat=2), counts, strict=True):
            rows.append({"disease": disease, **dict(zip(pair, results, strict=True)), "n": count})
    result = evisyn.diagnose(pd.DataFrame(rows), draws=1000)
    assert (result.headline, result.reliable) == ("smoothed", True)
    assert result.to_dict()["independence"][0]["bayes_factor"] is None
    assert "could not be fitted" in result.warnings[0]
    lower, upper = np.quantile(result.draws("++??"), [0.025, 0.975])
    assert lower < 300 / 350 < upper < result.draws("++??", "independent").mean() + 0.02
    assert "evidence for dependence" in result.summary()[0]
    result.plot("intervals")
