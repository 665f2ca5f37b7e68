"""The sampler against closed forms and numerical integration, and its honesty when it fails."""

import numpy as np
import pytest
from helpers import assert_close, run_cli
from scipy import stats

import evisyn
from evisyn.inference.nuts.attempts import sample_continuous
from evisyn.inference.settings import Settings

SCHOOLS = """model {
  for (j in 1:8) { y[j] ~ dnorm(theta[j], pow(se[j], -2)); theta[j] ~ dnorm(mu, pow(sd, -2)) }
  mu ~ dnorm(0, 0.01)
  sd ~ dunif(0, 30)
}"""
Y, SE = np.array([28, 8, -3, 7, -1, 1, 18, 12.0]), np.array([15, 10, 16, 11, 9, 11, 10, 18.0])


def by_nuts(text, data, seed=1):
    posterior = sample_continuous(evisyn.load(text, data).model, Settings(seed=seed), None, 60)
    assert posterior.diagnostics.reliable, posterior.diagnostics.problems
    return posterior


def assert_mean(posterior, name, truth, of=lambda x: x):
    values = of(posterior.values(posterior.model.nodes(name)))
    assert_close(posterior.mean(values)[0], truth, posterior.mcse(values)[0])


@pytest.mark.parametrize("shrink", [1, 0.3, 0.01])
def test_random_effects_are_right_from_weak_to_strong_data(shrink):
    sd = np.linspace(0.0025, 29.9975, 6000)
    covariances = (np.diag((SE * shrink) ** 2) + 100 + s**2 * np.eye(8) for s in sd)
    weights = np.array([stats.multivariate_normal.pdf(Y, cov=c) for c in covariances])
    weights /= weights.sum()
    posterior = by_nuts(SCHOOLS, {"y": Y, "se": SE * shrink})
    assert_mean(posterior, "sd", weights @ sd)
    assert_mean(posterior, "sd", weights @ np.log(sd), np.log)
    assert posterior.diagnostics.attempts == 1


def test_a_simplex_and_a_precision_matrix_have_their_conjugate_posteriors():
    x = np.random.default_rng(0).normal(size=(6, 3))
    text = """model {
      p[1:3] ~ ddirch(alpha[]); counts[1:3] ~ dmulti(p[], 9)
      omega[1:3, 1:3] ~ dwish(R[,], 4)
      for (i in 1:6) { x[i, 1:3] ~ dmnorm(zero[], omega[,]) }
    }"""
    data = {"alpha": [0.5, 2, 1], "counts": [0, 7, 2], "R": np.eye(3), "x": x, "zero": [0] * 3}
    posterior = by_nuts(text, data)
    assert_mean(posterior, "p[1]", 0.5 / 12.5)
    assert_mean(posterior, "p[3]", 3 / 12.5)
    mean = 10 * np.linalg.inv(np.eye(3) + x.T @ x)
    for i, j in [(0, 0), (2, 2), (2, 0), (1, 2)]:
        assert_mean(posterior, f"omega[{i + 1},{j + 1}]", mean[i, j])


def test_multivariate_effects_have_their_normal_posterior():
    precision = np.array([[2, 0.8, -0.5], [0.8, 1, 0.2], [-0.5, 0.2, 1.5]])
    y = np.array([[1.0, -2, 0.5], [3, 0, 1]])
    text = """model {
      for (i in 1:2) {
        b[i, 1:3] ~ dmnorm(m[], scale * P[,])
        for (j in 1:3) { y[i, j] ~ dnorm(b[i, j], 1) }
      }
      scale ~ dunif(0.99999, 1.00001)
      product <- b[2, 1] * b[2, 2]
    }"""
    posterior = by_nuts(text, {"y": y, "P": precision, "m": [1, 0, -1]})
    covariance = np.linalg.inv(precision + np.eye(3))
    mean = covariance @ (precision @ [1, 0, -1] + y[1])
    for j in range(3):
        assert_mean(posterior, f"b[2,{j + 1}]", mean[j])
    assert_mean(posterior, "product", mean[0] * mean[1] + covariance[0, 1])


def test_bounds_that_depend_on_parameters():
    text = "model { a ~ dunif(0, 1); b ~ dunif(a, 1); c ~ dexp(2) T(b,); y ~ dnorm(c, 4) }"
    rng = np.random.default_rng(0)
    a = rng.random(2_000_000)
    c = rng.uniform(a, 1) + rng.exponential(0.5, len(a))
    weights = stats.norm.pdf(0.4, c, 0.5)
    posterior = by_nuts(text, {"y": 0.4})
    assert_mean(posterior, "a", np.average(a, weights=weights))
    assert_mean(posterior, "c", np.average(c, weights=weights))


@pytest.mark.parametrize(("lower", "upper"), [("", "-4.5"), ("-4.5", ""), ("-6", "-4.5")])
def test_each_kind_of_constant_bound(lower, upper):
    text = f"model {{ a ~ dflat() T({lower}, {upper}); y ~ dnorm(a, 1) }}"
    truth = stats.truncnorm(float(lower or "-inf") + 5, float(upper or "inf") + 5, loc=-5).mean()
    assert_mean(by_nuts(text, {"y": -5}), "a", truth)


def test_a_thin_curved_ridge_is_flattened_and_keeps_its_posterior():
    text = "model { a ~ dnorm(0, 1); b ~ dnorm(0.5, 1); y ~ dpois(1e5 * (exp(a) + exp(b))) }"
    # The sum is known to be 3, so the posterior lies on a curve, indexed by a's share of it.
    share = (np.arange(100_000) + 0.5) / 100_000
    a, b = np.log(3 * share), np.log(3 * (1 - share))
    weights = stats.norm.pdf(a) * stats.norm.pdf(b, 0.5) / (share * (1 - share))
    posterior = by_nuts(text, {"y": 300_000})
    assert posterior.diagnostics.leapfrogs < 30
    assert_mean(posterior, "a", np.average(a, weights=weights))
    assert_mean(posterior, "b", np.average(b**2, weights=weights), np.square)


def test_a_wide_direction_of_a_large_model_is_rescaled_and_keeps_its_posterior():
    y = np.random.default_rng(0).normal(size=450)
    text = """model {
      for (i in 1:450) { y[i] ~ dnorm(a[i] + shift, 4); a[i] ~ dnorm(0, 0.25) }
      shift ~ dnorm(0, 1)
    }"""
    posterior = by_nuts(text, {"y": y})
    precision = 1 + 450 / 4.25
    mean = y.sum() / 4.25 / precision
    assert "stretch" in posterior.program.code
    assert_mean(posterior, "shift", mean)
    assert_mean(posterior, "shift", 1 / precision, lambda x: (x - mean) ** 2)
    assert_mean(posterior, "a[7]", (y[6] - mean) * 4 / 4.25)


def test_an_implicit_bound_is_told_apart_from_bad_geometry():
    posterior = by_nuts("model { a ~ dunif(0, 1); b ~ dunif(0, 1); y ~ dbin(a + b, 4) }", {"y": 4})
    # a + b has density s * s^4 on (0, 1), and a is uniform below it.
    assert_mean(posterior, "a", 6 / 7 / 2)
    assert "hard limit" in posterior.diagnostics.notes[0]


def test_data_far_from_the_priors_centre_need_no_initial_values():
    x = np.linspace(1990, 2020, 30)
    y = 3e6 + 4e4 * (x - 2005) + np.random.default_rng(0).normal(0, 1e5, 30)
    text = """model {
      for (i in 1:30) { y[i] ~ dnorm(a + b * x[i], exp(-2 * log_sd)) }
      a ~ dflat(); b ~ dflat(); log_sd ~ dflat()
    }"""
    assert_mean(by_nuts(text, {"x": x, "y": y}), "b", np.polyfit(x, y, 1)[0])


@pytest.mark.parametrize(
    "text",
    [
        "model { a ~ dflat(); b ~ dflat(); y ~ dnorm(a + b, 1) }",
        "model { a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); c ~ dnorm(0, 0.01)\n"
        "y ~ dnorm(a * a, 400); z ~ dnorm(b * b, 400); w ~ dnorm(c * c, 400) }",
    ],
    ids=["improper", "separate modes"],
)
def test_a_bad_fit_is_marked_and_exits_with_1(tmp_path, text):
    (tmp_path / "m.bug").write_text(text)
    (tmp_path / "d.R").write_text("y <- 4\nz <- 4\nw <- 4")
    result = run_cli("fit", tmp_path / "m.bug", tmp_path / "d.R")
    assert result.exit_code == 1
    assert "NOT RELIABLE" in result.stdout
    assert "! a" in result.stdout
    assert "did not converge" in result.stderr


@pytest.mark.parametrize("seed", range(3))
def test_a_mode_that_every_chain_missed_is_reported(seed):
    text = "model { a ~ dnorm(0, 0.0001); for (i in 1:2) { y[i] ~ dt(a, 100, 3) } }"
    # The share is 46%, and its estimate is made to err low.
    with pytest.warns(evisyn.UnreliableWarning, match=r"several modes.*[34]\d% .* around 60"):
        assert not evisyn.fit(text, {"y": [3, 60]}, seed=seed).reliable


def test_chains_that_start_at_a_negligible_mode_move_to_the_real_one():
    text = "model { a ~ dnorm(0, 0.0001); for (i in 1:4) { y[i] ~ dt(a, 100, 3) } }"
    assert_mean(by_nuts(text, {"y": [1, 59.9, 60, 60.1]}), "a", 60)


def test_a_zero_cell_under_a_vague_prior():
    text = "model { a ~ dnorm(0, 1.0E-6); logit(p) <- a; y ~ dbin(p, 50) }"
    a = np.linspace(-8000, 20, 200_000)
    weights = stats.norm.pdf(a, 0, 1000) * stats.logistic.sf(a) ** 50
    assert_mean(by_nuts(text, {"y": 0}), "a", np.average(a, weights=weights))


def test_a_zero_cell_in_one_arm_under_vague_priors():
    text = """model {
      a ~ dnorm(0, 1.0E-6); d ~ dnorm(0, 1.0E-6)
      control ~ dbin(ilogit(a), 50); treated ~ dbin(ilogit(a + d), 50)
    }"""
    # The data only rule out d above about -2, so it is half-normal to well within the error.
    assert_mean(by_nuts(text, {"control": 5, "treated": 0}), "d", -1000 * np.sqrt(2 / np.pi))


def test_impossible_data_name_the_observation():
    with pytest.raises(evisyn.InputError, match=r"line 3.*y = 5"):
        evisyn.fit("model {\n top ~ dunif(0, 2)\n y ~ dunif(0, top) }", {"y": 5})


@pytest.mark.parametrize("draws", [100, 1001, 6000])
def test_the_number_of_draws_is_the_one_asked_for(draws):
    assert len(evisyn.fit(SCHOOLS, {"y": Y, "se": SE}, draws=draws).draws("mu")) == draws


def test_a_narrowing_tail_is_entered():
    """The slope can be steep only if the three true exposures nearly agree."""
    text = """model {
      for (j in 1:3) { x[j] ~ dnorm(z[j], 1); y[j] ~ dnorm(a + b * x[j], 7) }
      a ~ dnorm(0, 0.001); b ~ dnorm(0, 0.001)
    }"""
    z, y, b = np.array([1.3, 3, 4.7]), np.array([-0.25, 0.35, 0.9]), np.linspace(-100, 100, 2001)
    density = [stats.multivariate_normal.pdf(y, s * z, (s**2 + 1 / 7) * np.eye(3) + 1e3) for s in b]
    truth = np.average(b > 1.55, weights=density * stats.norm.pdf(b, 0, 1000**0.5))
    model = evisyn.load(text, {"y": y, "z": z}).model
    fits = [sample_continuous(model, Settings(seed=seed), None, 60) for seed in range(4)]
    shares = [(fit.values(model.nodes("b")) > 1.55) * 1.0 for fit in fits]
    errors = np.array([fit.mcse(x)[0] for fit, x in zip(fits, shares, strict=True)])
    for share, error in zip(shares, errors, strict=True):
        assert_close(share.mean(), truth, error)
    assert_close(np.mean([x.mean() for x in shares]), truth, *errors / len(fits))
