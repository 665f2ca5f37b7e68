"""Exact draws, against posteriors integrated on a grid."""

import numpy as np
import pytest
from discrete_checks import GRID, build, check, normalised
from scipy import stats

from evisyn.inference.conjugate import find_conjugate

Y, T = np.array([1, 4, 2]), np.array([0.5, 2, 1.5])
X = np.linspace(0.0005, 19.9995, 20_000)[:, None]
P = GRID[:, None]


@pytest.mark.parametrize(
    ("prior", "child", "grid", "density", "likelihood"),
    [
        ("dbeta(2, 3)", "dbin(x, 5)", P, stats.beta(2, 3), stats.binom.pmf(Y, 5, P)),
        ("dunif(0, 1)", "dnegbin(x, t[i])", P, stats.uniform, stats.nbinom.pmf(Y, T, P)),
        ("dgamma(2, 3)", "dpois(m[i])", X, stats.gamma(2, 0, 1 / 3), stats.poisson.pmf(Y, T * X)),
        ("dexp(2)", "dexp(x / t[i])", X, stats.expon(0, 0.5), stats.expon.pdf(Y, 0, T / X)),
        ("dexp(1)", "dgamma(3, x)", X, stats.expon, stats.gamma.pdf(Y, 3, 0, 1 / X)),
        ("dexp(1)", "dnorm(2, m[i])", X, stats.expon, stats.norm.pdf(Y, 2, (T * X) ** -0.5)),
        ("dnorm(5, 4)", "dnorm(m[i], 0.25)", X, stats.norm(5, 0.5), stats.norm.pdf(Y, T * X, 2)),
    ],
)
def test_conjugate_pairs(prior, child, grid, density, likelihood):
    text = f"x ~ {prior}; x2 <- x * x; for (i in 1:3) {{ m[i] <- t[i] * x; y[i] ~ {child} }}"
    model = build(text, y=Y, t=T).weight("y[2]", 0.5).drop("y[3]")
    x = grid[:, 0]
    mass = normalised(density.pdf(x) * likelihood[:, 0] * likelihood[:, 1] ** 0.5)
    assert check(model, {"x": mass @ x, "x2": mass @ x**2}).program is None


def test_dirichlet():
    text = "p[1:3] ~ ddirch(t[]); y[1:3] ~ dmulti(p[], 7); w ~ dcat(p[])"
    shapes = T + Y + [0, 0, 1]
    assert check(build(text, y=Y, t=T, w=3), {"p": normalised(shapes)}).program is None


def test_only_the_other_parts_need_a_chain():
    text = "p ~ dbeta(1, 1); y ~ dbin(p, 10); q ~ dunif(0, 0.5); w ~ dbin(q, 10)"
    mass = normalised(stats.binom.pmf(4, 10, GRID / 2))
    posterior = check(build(text, y=3, w=4), {"p": 4 / 12, "q": mass @ GRID / 2})
    assert "beta" not in posterior.program.code


@pytest.mark.parametrize(
    "text",
    [
        "p ~ dbeta(1, 1); y ~ dbin(p / 2, 10)",
        "p ~ dbeta(1, 1) T(0.2,); y ~ dbin(p, 10)",
        "p ~ dbeta(1, 1); y ~ dbin(p, 10) T(1,)",
        "p ~ dbeta(1, 1); y ~ dbin(p, 10); w ~ dpois(p)",
        "p ~ dgamma(1, 1); y ~ dnorm(p, p)",
        "p ~ dgamma(1, 1); m <- 2 * p; y ~ dpois(m); w ~ dpois(m * m)",
        "a ~ dexp(1); p ~ dgamma(a, 1); y ~ dpois(p)",
        "p[1:3] ~ ddirch(t[]); w ~ dcat(p[1:2])",
        "p[1:3] ~ ddirch(t[]); w ~ dcat(p[]); y ~ dbin(p[2], 5)",
    ],
)
def test_near_misses_are_left_to_the_sampler(text):
    assert find_conjugate(build(text, y=3, w=1, t=T)) is None
