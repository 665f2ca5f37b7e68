import numpy as np
import pytest
from helpers import assert_close, public_file
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import evisyn
from evisyn.model.evaluator import Draws, log_densities
from evisyn.model.split import split
from evisyn.questions.conflict.checks import METHODS
from evisyn.questions.conflict.pool import Pool
from evisyn.report.result import answer_of

LOOP = """model {
  for (k in 1:2) { d[k] ~ dnorm(0, 1.0E-6) }
  total <- d[1] + d[2]
  y[1] ~ dnorm(d[1], 1); y[2] ~ dnorm(d[2], 1); y[3] ~ dnorm(total, 1)
  y[4] ~ dnorm(inprod(d[], w[]), 1)
}"""
LOOP_DATA = {"y": [1, 1, 5, 0], "w": [1, -1]}
RATS = """model {
  for (i in 1:30) {
    beta[i, 1:2] ~ dmnorm(mu[], R[, ])
    for (j in 1:5) { Y[i, j] ~ dnorm(beta[i, 1] + beta[i, 2] * x[j], precision) }
  }
  mu[1:2] ~ dmnorm(zero[], vague[, ])
  R[1:2, 1:2] ~ dwish(Omega[, ], 2)
  precision ~ dgamma(0.001, 0.001)
}"""


def one(text, data, node, **options):
    (check,) = answer_of(evisyn.conflict(text, data, nodes=node, **options)).checks
    return check


def two_sided(gap, variance):
    return 2 * stats.norm.sf(abs(gap) / np.sqrt(variance))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.floats(-5, 5), min_size=3, max_size=3), st.sets(st.integers(0, 3), min_size=1))
def test_only_the_direct_evidence_reads_the_copy(numbers, chosen):
    model = evisyn.load(LOOP, LOOP_DATA).model
    y, d, (first, second, copy) = model.nodes("y"), model.nodes("d"), numbers
    divided = split(model, d[:1], y[sorted(chosen)], ["real"])
    draws = Draws(np.append(d, divided.copy), np.array([[first], [second], [copy]]))
    seen = np.array([copy if i in chosen else first for i in range(4)])
    means = seen * [1, 0, 1, 1] + second * np.array([0, 1, 1, -1])
    found = log_densities(divided.model, draws, y)[:, 0]
    np.testing.assert_allclose(found, stats.norm.logpdf(LOOP_DATA["y"], means))


def test_a_deterministic_node():
    check = one(LOOP, LOOP_DATA, "total", method="split")
    assert_close(check.p, two_sided(3, 3), check.mcse)
    assert (check.sources, check.nuisance) == (("y[3]",), "none")


@pytest.mark.parametrize("nuisance", ["cut", "shared"])
def test_a_partition_given_by_the_user_with_a_nuisance_parameter(nuisance):
    # y[3] says d[1] = 5 - d[2], so the difference is again y[3] less the others' d[1] + d[2].
    check = one(LOOP, LOOP_DATA, "d[1]", direct="y[3]", nuisance=nuisance)
    assert_close(check.p, two_sided(3, 3), check.mcse)
    assert check.nuisance == nuisance


@pytest.mark.parametrize("method", ["split", "score"])
def test_a_vector_node(method):
    text = """model {
      for (j in 1:2) { m[j] ~ dnorm(0, 1.0E-6) }
      for (i in 1:4) {
        b[i, 1:2] ~ dmnorm(m[], P[, ])
        for (j in 1:2) { y[i, j] ~ dnorm(b[i, j], 2) }
      }
    }"""
    between, y = np.array([[2, 1.2], [1.2, 1]]), np.array([[0, 0], [1, 1], [-1, 0], [2, -1.5]])
    check = one(text, {"y": y, "P": np.linalg.inv(between)}, "b[4,]", method=method)
    gap = y[3] - y[:3].mean(axis=0)
    distance = gap @ np.linalg.solve(4 / 3 * (between + np.eye(2) / 2), gap)
    assert_close(check.p, stats.chi2.sf(distance, 2), check.mcse)


def test_a_group_of_nodes_is_split_together():
    text = """model {
      a ~ dnorm(0, 1.0E-6); b ~ dnorm(0, 1.0E-6)
      u[1] ~ dnorm(a, 1); u[2] ~ dnorm(b, 1); v[1] ~ dnorm(a + b, 1); v[2] ~ dnorm(a - b, 1)
    }"""
    check = one(text, {"u": [2, -2], "v": [0, 0]}, "a,b", direct="u")
    assert_close(check.p, stats.chi2.sf(8 / 1.5, 2), check.mcse)


@pytest.mark.parametrize("method", ["score", "score-randomised"])
def test_an_informative_prior_against_a_count(method):
    text = "model { rate ~ dgamma(20, 2); y ~ dpois(rate) }"
    check, law = one(text, {"y": 19}, "rate", method=method), stats.nbinom(20, 2 / 3)
    # The randomised check ranks counts by surprise, so it adds the tail on the other side.
    below = law.cdf(3) if method == "score-randomised" else law.sf(19) + law.pmf(19) / 2
    gap = law.pmf(3) if method == "score-randomised" else 0
    expected = law.sf(19) + law.pmf(19) / 2 + below - gap / 2
    assert abs(check.p - expected) < 4.5 * check.mcse + gap / 2
    assert check.direction == 1


def test_a_latent_count():
    text = "model { cases ~ dpois(40); y ~ dbin(0.5, cases) }"
    check = one(text, {"y": 29}, "cases")
    assert_close(check.p, 2 * stats.poisson.sf(29, 20) + stats.poisson.pmf(29, 20), check.mcse)
    assert "discrete" in one(text, {"y": 29}, "cases", method="split").note


def test_a_gross_conflict_shows_through_a_heavy_tailed_prior():
    text = "model { theta ~ dt(0, 1, 3); y ~ dnorm(theta, 25) }"
    assert one(text, {"y": 25}, "theta").p < 0.005
    assert one(text, {"y": 25}, "theta", expansion="location").p > 0.05


def test_an_empty_cell_is_not_a_conflict():
    text = """model {
      m ~ dnorm(0, 0.01)
      for (i in 1:4) { b[i] ~ dnorm(m, 10); y[i] ~ dbin(ilogit(b[i]), 50) }
    }"""
    assert one(text, {"y": [2, 1, 1, 0]}, "b[4]", method="split").p > 0.2


@pytest.mark.parametrize(
    ("node", "method", "reason"),
    [
        ("p", "score", "flat"),
        ("p", "split", "flat"),
        ("m", "score", "vague"),
        ("m", "split", "vague"),
        ("twice", "score", "deterministic"),
        ("unused", "split", "No data"),
    ],
)
def test_what_cannot_be_checked_says_why(node, method, reason):
    text = """model {
      p ~ dunif(0, 1); x ~ dbin(p, 1000)
      m ~ dnorm(0, 1.0E-6); twice <- 2 * m; y ~ dnorm(twice, 1); unused ~ dnorm(m, 1)
    }"""
    check = one(text, {"x": 2, "y": 3}, node, method=method)
    assert check.p is None and reason in check.note


@pytest.mark.slow
def test_rat_9_ranks_first():
    weights = np.loadtxt(public_file("nma/rats.csv"), delimiter=",", skiprows=1)
    data = {"Y": weights[:, 2].reshape(30, 5), "x": weights[:5, 1], "zero": [0, 0]}
    data |= {"vague": 1e-6 * np.eye(2), "Omega": [[200, 0], [0, 0.2]]}
    result = evisyn.conflict(RATS, data, nodes="beta", method=["split", "score"])
    for method in ("split", "score"):
        first, second, *others = (
            f.check for f in answer_of(result).ranked if f.check.method == method
        )
        assert (first.name, second.name) == ("beta[9,1:2]", "beta[25,1:2]")
        assert all(check.p + 4.5 * check.mcse > 0.05 for check in others)
    # JAGS gives about 0.004 and 0.025 for the chi-squared form; the last term is their rounding.
    splits = result.node_splits.set_index("name")
    for name, expected in (("beta[9,1:2]", 0.004), ("beta[25,1:2]", 0.025)):
        assert_close(splits.p_density[name], expected, splits.density_mcse[name], 0.0005)


def test_leverage_plugs_in_the_fitted_mean_of_an_overdispersed_count():
    # The size has no finite mean, yet a mean that only this count informs has leverage near 1.
    text = "model { m ~ dunif(0, 5000); psi ~ dbeta(18, 1); y ~ dnegbin(psi, m * psi / (1 - psi)) }"
    measures = answer_of(evisyn.conflict(text, {"y": 1000}, nodes="m")).fit_measures
    assert_close(measures.pd, 1, measures.sources[0].leverage_mcse)


def test_a_count_of_zero_from_a_latent_count_has_a_finite_deviance():
    text = "model { cases ~ dpois(1); y ~ dnegbin(0.5, cases) }"
    measures = answer_of(evisyn.conflict(text, {"y": 0}, method="source")).fit_measures
    # Given y = 0 the count is Poisson(1/2), and each case adds 2 log 2.
    assert_close(measures.residual_deviance, np.log(2), measures.residual_mcse)


@pytest.mark.slow
def test_the_influenza_conflict_is_found_and_its_null_twin_is_not_flagged():
    planted, null = (
        one(f"example:{name}", {}, "y_icu[2]", method="source")
        for name in ("influenza", "influenza-null")
    )
    # The planted one must survive the adjustment for all 30 sources.
    assert planted.p + 2 * planted.mcse < 0.05 / 30 and planted.direction == 1
    assert null.p > 0.2


def test_a_score_check_without_power_gives_only_a_bound():
    """The exact p is 0.0027, but the collapsed weights would give about 0.2."""
    text = "model { a ~ dnorm(0, 1); b ~ dnorm(0, 0.01); y ~ dnorm(a + b, 100) }"
    result = evisyn.conflict(text, {"y": 30.15}, nodes="a", method=METHODS[1:], draws=2000)
    rows = result.conflicts.set_index("method")
    assert rows["verdict"]["split"] == "conflict"
    for method in ("score", "score-randomised"):
        assert rows["verdict"][method] == "weak"
        assert_close(rows["p"][method], 0.0027, rows["mcse"][method])
        assert "split it instead" in rows["note"][method]


@pytest.mark.parametrize(
    ("relation", "law"),
    [
        ("dnorm(m, 1 / m)", lambda y, m: stats.norm.logpdf(y, m, np.sqrt(m))),
        ("dpois(m)", stats.poisson.logpmf),
        ("dbin(m / 100, 40)", lambda y, m: stats.binom.logpmf(y, 40, m / 100)),
        ("dnegbin(1 / (1 + m), m)", lambda y, m: stats.nbinom.logpmf(y, m, 1 / (1 + m))),
        ("dnegbin(1.0E12 / (1.0E12 + m), 1.0E12)", stats.poisson.logpmf),
        ("dt(m, 1, 3)", lambda y, m: stats.t.logpdf(y, 3, m)),
    ],
)
def test_a_pool_weighs_its_draws_by_the_likelihood(relation, law):
    text = f"model {{ m ~ dunif(0, 100); for (i in 1:2) {{ y[i] ~ {relation} }} }}"
    model, m = evisyn.load(text, {"y": [3, 4]}).model, np.array([0.5, 2, 7, 30])
    data = np.array([[0.0, 3, 25, 3], [1, 3, 31, 3]])
    found = Pool(model, model.nodes("y"), Draws(model.nodes("m"), m[None])).log_likelihoods(data)
    expected = law(data[..., None], m).sum(axis=0)
    # A size of 1e12 leaves its probability only four digits.
    np.testing.assert_allclose(found - found[:, :1], expected - expected[:, :1], atol=0.01)


def test_a_split_with_every_source_on_one_side_says_how_to_divide_them():
    text = "model { a ~ dnorm(0, 1.0E-4); y1 ~ dnorm(a, 1); y2 ~ dnorm(a, 1) }"
    result = evisyn.conflict(text, {"y1": 0, "y2": 4}, nodes="a", method="split")
    assert "`direct=`" in result.conflicts["note"][0]
