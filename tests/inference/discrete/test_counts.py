"""Latent counts, against closed forms and sums written out in SciPy."""

import numpy as np
import pytest
from discrete_checks import GRID, build, check, normalised
from helpers import assert_close
from scipy import stats

from evisyn.errors import InputError
from evisyn.inference.discrete.correction import correct
from evisyn.inference.discrete.ranges import discrete_parameters, find_ranges
from evisyn.inference.discrete.relaxation import relax
from evisyn.inference.discrete.thinning import collapse
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings

N = np.arange(400)


@pytest.mark.parametrize(
    ("prior", "pmf"),
    [
        ("dpois(30)", stats.poisson.pmf(N, 30)),
        ("dbin(0.3, 90)", stats.binom.pmf(N, 90, 0.3)),
        ("dnegbin(0.2, 6)", stats.nbinom.pmf(N, 6, 0.2)),
    ],
)
def test_a_chain_of_thinnings_collapses(prior, pmf):
    text = f"n ~ {prior}; m ~ dbin(0.6, n); q ~ dbeta(3, 3); y ~ dbin(q, m); n2 <- n * n"
    model = build(text, y=7)
    assert not discrete_parameters(collapse(model).model).any()
    joint = pmf[:, None] * stats.binom.pmf(N, N[:, None], 0.6)
    seen = stats.binom.pmf(7, N[:, None], GRID) * stats.beta.pdf(GRID, 3, 3)
    mass, q = normalised(joint * seen.sum(axis=1)), normalised(joint.sum(axis=0) @ seen)
    n, m = mass.sum(axis=1), mass.sum(axis=0)
    check(model, {"n": n @ N, "n2": n @ N**2, "m": m @ N, "q": q @ GRID})


def test_thinning_keeps_a_share_below_one():
    model = build("n ~ dpois(5); a ~ dunif(0, 1); y ~ dbin(1.25 * a, n)", y=1)
    mass = normalised(stats.poisson.pmf(1, 5 * GRID))
    check(model, {"a": mass @ GRID / 1.25, "n": 1 + 5 * (1 - mass @ GRID)})


def test_a_weighted_observation_is_not_thinned():
    model = build("n ~ dpois(30); y ~ dbin(0.4, n)", y=20).weight("y", 2)
    mass = normalised(stats.poisson.pmf(N, 30) * stats.binom.pmf(20, N, 0.4) ** 2)
    check(model, {"n": mass @ N})


def test_repeated_counts_at_many_sites():
    rng = np.random.default_rng(5)
    y = rng.binomial(rng.poisson(2, (40, 1)), 0.6, (40, 3))
    text = """rate ~ dunif(0, 6); p ~ dbeta(6, 4)
        for (i in 1:40) { n[i] ~ dpois(rate); for (j in 1:3) { y[i,j] ~ dbin(p, n[i]) } }"""
    n, rate, p = N[:50], 6 * GRID[::2], GRID[::2]
    seen = stats.binom.pmf(y[:, :, None, None], n[:, None], p).prod(axis=1)
    prior = stats.poisson.pmf(n, rate[:, None])
    each = prior @ seen
    mass = normalised(each.prod(axis=0) * stats.beta.pdf(p, 6, 4))
    means = ((prior * n) @ seen / np.maximum(each, 1e-300) * mass).sum(axis=(1, 2))
    check(build(text, y=y), {"rate": mass.sum(1) @ rate, "p": mass.sum(0) @ p, "n": means})


def test_large_count_with_two_children():
    text = "p ~ dbeta(20, 380); n ~ dbin(p, 100000); y ~ dpois(0.3 * n); w ~ dbin(0.01, n)"
    n = np.arange(100_001)
    mass = stats.betabinom.pmf(n, 100_000, 20, 380) * stats.poisson.pmf(1400, 0.3 * n)
    mass = normalised(mass * stats.binom.pmf(55, n, 0.01))
    model = build(text + "; n2 <- pow(n - 4700, 2)", y=1400, w=55)
    truths = {"n": mass @ n, "p": (20 + mass @ n) / 100_400, "n2": mass @ (n - 4700.0) ** 2}
    posterior = check(model, truths)
    counts = posterior.values(model.nodes("n"))
    assert (counts == np.round(counts)).all()
    check(model.drop("w"), {}, start=posterior.draws)


def test_the_correction_is_exact_where_the_relaxation_is_poor():
    text = """a ~ dpois(1.5); b ~ dbin(0.7, a); y ~ dpois(0.2 + b); w ~ dbin(0.3, a - b)
        none <- equals(a, 0); all <- equals(a, b)"""
    model = build(text, y=1, w=0)
    relaxation = relax(model, discrete_parameters(model), find_ranges(model))
    relaxed = sample(relaxation.model, Settings(workers=1, draws=20_000))
    correction = correct(relaxation, relaxed, np.random.default_rng(1))
    assert correction.failure is None
    a, b = N[:30, None], N[:30]
    mass = stats.poisson.pmf(a, 1.5) * stats.binom.pmf(b, a, 0.7) * stats.poisson.pmf(1, 0.2 + b)
    mass = normalised(mass * 0.7 ** (a - b))
    for name, value in {"a": a, "b": b, "none": a == 0, "all": a == b}.items():
        draws = correction.posterior.values(model.nodes(name))
        assert_close(draws.mean(), (mass * value).sum(), correction.posterior.mcse(draws)[0])


def test_counts_and_indicators_together():
    text = "z ~ dbern(0.5); n ~ dpois(200 + 30 * z); y ~ dnorm(n, 0.01)"
    mass = stats.poisson.pmf(N, [[200], [230]]) * stats.norm.pdf(222, N, 10)
    mass = normalised(mass)
    check(build(text, y=222), {"z": mass[1].sum(), "n": mass.sum(axis=0) @ N})


def test_a_count_used_in_a_test_is_summed_as_far_as_needed():
    text = "n ~ dpois(4); y ~ dnorm(n + 3 * step(n - 60), 4)"
    logs = stats.poisson.logpmf(N, 4) + stats.norm.logpdf(70, N + 3 * (N >= 60), 0.5)
    check(build(text, y=70), {"n": normalised(np.exp(logs - logs.max())) @ N})


def test_truncated_count():
    mass = normalised(stats.poisson.pmf(N, 50) * (N >= 52) * stats.norm.pdf(50, N, 6))
    check(build("n ~ dpois(50) T(52,); y ~ dnorm(n, 1 / 36)", y=50), {"n": mass @ N})


@pytest.mark.parametrize("size", [6, 300])
def test_latent_multinomial(size):
    text = "x[1:3] ~ dmulti(p[], size); y ~ dpois(x[1] + 1); w ~ dpois(x[3] + 1)"
    a, b, y, w = N[: size + 1, None], N[: size + 1], size // 3, size // 2
    mass = stats.binom.pmf(a, size, 0.2) * stats.binom.pmf(b, size - a, 3 / 8)
    c = np.maximum(size - a - b, 0)
    mass = normalised(mass * stats.poisson.pmf(y, a + 1) * stats.poisson.pmf(w, c + 1))
    means = [(mass * cell).sum() for cell in (a, b, c)]
    check(build(text, p=[2, 3, 5], size=size, y=y, w=w), {"x": means})


def test_what_no_method_suits_is_refused_with_the_reason():
    text = """for (i in 1:3) { n[i] ~ dpois(5000) }
        y ~ dnorm(equals(n[1], n[2] + n[3]), 1)"""
    with pytest.raises(InputError, match=r"n\[2\] and n\[3\] have too many .* whole numbers"):
        check(build(text, y=1), {})


def test_a_chain_of_counts_matches_the_forward_backward_algorithm():
    text = """n[1] ~ dpois(40); for (t in 2:12) { n[t] ~ dpois(8 + 0.8 * n[t-1]) }
        for (t in 1:12) { y[t] ~ dbin(0.5, n[t]) }"""
    y = np.array([18, 25, 22, 30, 27, 19, 15, 17, 12, 20, 24, 21])
    move, seen = stats.poisson.pmf(N, 8 + 0.8 * N[:, None]), stats.binom.pmf(y[:, None], N, 0.5)
    forward, backward = [stats.poisson.pmf(N, 40) * seen[0]], [np.ones(len(N))]
    for t in range(1, 12):
        forward.append(forward[-1] @ move * seen[t])
        backward.insert(0, move @ (seen[-t] * backward[0]))
    means = [normalised(a * b) @ N for a, b in zip(forward, backward, strict=True)]
    assert check(build(text, y=y), {"n": means}).program is not None
