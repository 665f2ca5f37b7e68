"""Finite discrete unknowns, against enumeration and quadrature written out in SciPy."""

from itertools import product

import numpy as np
import pytest
from discrete_checks import GRID, build, check, normalised
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from evisyn.errors import InputError
from evisyn.inference.cuts import refuse_learning_through_cuts
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings

OCCUPANCY = """
    psi ~ dbeta(1, 1); p ~ dbeta(2, 2)
    for (i in 1:8) { z[i] ~ dbern(psi); y[i] ~ dbin(z[i] * p, 3) }"""
SEEN = np.array([0, 0, 2, 1, 0, 3, 0, 1])


@pytest.mark.parametrize("weight", [1, 0, 0.5, 3])
def test_indicators_with_impossible_values_and_weights(weight):
    model = build(OCCUPANCY, y=SEEN).weight("y[1]", weight).weight("y[3]", weight)
    powers = np.where(np.isin(np.arange(8), [0, 2]), weight, 1)[:, None, None]
    psi, p, y = GRID[:, None], GRID[None], SEEN[:, None, None]
    present = psi * stats.binom.pmf(y, 3, p) ** powers
    either = present + (1 - psi) * (1.0 * (y == 0)) ** powers
    mass = normalised(either.prod(axis=0) * p * (1 - p))
    z = (present / either * mass).sum(axis=(1, 2))
    check(model, {"psi": (mass * psi).sum(), "p": (mass * p).sum(), "z": z})


def test_a_refit_starts_from_earlier_draws():
    model = build(OCCUPANCY, y=SEEN)
    first = sample(model, Settings(workers=1, draws=400))
    assert first.draws.count == 400
    assert check(model.drop("y[2]"), {}, start=first.draws).method == "refit"


@pytest.mark.parametrize("rate", ["r[1 + step(i - k - 0.5)]", "ifelse(i > k, r[2], r[1])"])
def test_change_point(rate):
    y = np.array([4, 5, 3, 6, 2, 4, 3, 1, 2, 0, 1, 3, 0, 1, 0, 1])
    text = f"""k ~ dcat(u[]); for (j in 1:2) {{ r[j] ~ dgamma(2, 1) }}
        for (i in 1:16) {{ m[i] <- {rate}; y[i] ~ dpois(m[i]) }}"""
    k = np.arange(1, 17)
    shape, scale = 2 + np.array([y.cumsum(), y.sum() - y.cumsum()]), 1 + np.array([k, 16 - k])
    mass = special.softmax((special.gammaln(shape) - shape * np.log(scale)).sum(axis=0))
    check(build(text, y=y, u=np.ones(16)), {"k": mass @ k, "r": shape / scale @ mass})


def test_hidden_markov_chain():
    y = np.array([0.1, -0.4, 2.2, 1.7, 0.9, 2.5, -0.2, 1.1, 0.3])
    text = """stay ~ dbeta(3, 2); z[1] ~ dbern(0.3)
        for (t in 2:9) { q[t] <- z[t-1] * stay + (1 - z[t-1]) * 0.2; z[t] ~ dbern(q[t]) }
        for (t in 1:9) { y[t] ~ dnorm(2 * z[t], 1) }"""
    z = np.array(list(product([0, 1], repeat=9)))
    moves = {(a, b): ((z[:, :-1] == a) & (z[:, 1:] == b)).sum(1) for a in (0, 1) for b in (0, 1)}
    a, b = 3 + moves[1, 1], 2 + moves[1, 0]
    mass = special.beta(a, b) * 0.2 ** moves[0, 1] * 0.8 ** moves[0, 0]
    mass = normalised(mass * np.where(z[:, 0], 0.3, 0.7) * stats.norm.pdf(y, 2 * z).prod(axis=1))
    check(build(text, y=y), {"z": mass @ z, "stay": mass @ (a / (a + b))})


def test_missing_covariates_and_responses():
    text = """q ~ dbeta(1, 1); b ~ dunif(0, 1)
        for (i in 1:6) { x[i] ~ dbern(q); logit(p[i]) <- 4 * b * x[i] - 1; y[i] ~ dbern(p[i]) }"""
    x, y = np.array([1, np.nan, 0, np.nan, 1, np.nan]), np.array([1, 1, 0, 0, 1, 1])
    q, b, seen = GRID[:, None], GRID[None], y[:, None, None]
    one = q * stats.bernoulli.pmf(seen, special.expit(4 * b - 1)) * (x != 0)[:, None, None]
    both = one + (1 - q) * stats.bernoulli.pmf(seen, special.expit(-1)) * (x != 1)[:, None, None]
    mass = normalised(both.prod(axis=0))
    truths = {"q": (mass * q).sum(), "b": (mass * b).sum(), "x": (one / both * mass).sum((1, 2))}
    check(build(text, x=x, y=y), truths)


def test_continuous_child_of_an_indicator():
    text = "z ~ dbern(0.4); b ~ dnorm(z, ifelse(z, 0.5, 4)); y ~ dnorm(b, 1)"
    means, variances = np.array([0, 1]), np.array([0.25, 2])
    mass = normalised(np.array([0.6, 0.4]) * stats.norm.pdf(1.5, means, np.sqrt(variances + 1)))
    shrunk = (means + 1.5 * variances) / (1 + variances)
    check(build(text, y=1.5), {"z": mass[1], "b": mass @ shrunk})


@pytest.mark.parametrize("prior", ["dunif(0, top[z])", "dexp(0.001) T(, top[z])"])
def test_limits_that_depend_on_an_indicator(prior):
    text = f"z ~ dcat(u[]); x ~ {prior}; y ~ dnorm(x, 1)"
    top = np.array([1, 3])
    mass = normalised((stats.norm.cdf(top - 1.2) - stats.norm.cdf(-1.2)) / top)
    means = stats.truncnorm.mean(-1.2, top - 1.2, 1.2)
    check(build(text, y=1.2, u=[1, 1], top=top), {"z": mass @ [1, 2], "x": mass @ means})


def test_latent_class_with_vector_data_and_structural_zeros():
    text = """e ~ dbeta(2, 2); E[1,1] <- 1; E[1,2] <- 0; E[2,1] <- e; E[2,2] <- 1 - e
        for (i in 1:3) { z[i] ~ dcat(u[]); y[i,1:2] ~ dmulti(E[z[i],], 3) }"""
    y = np.array([[3, 0], [1, 2], [2, 1]])
    second = 0.7 * stats.binom.pmf(y[:, :1], 3, GRID)
    both = second + 0.3 * (y[:, :1] == 3)
    mass = normalised(both.prod(axis=0) * GRID * (1 - GRID))
    check(build(text, y=y, u=[3, 7]), {"e": mass @ GRID, "z": 1 + second / both @ mass})


@given(st.integers(0, 10**6))
@settings(max_examples=20, derandomize=True, deadline=None)
def test_any_small_network_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    sizes, lines, data = rng.integers(2, 4, 7), [], {}
    states = np.array(list(product(*map(range, sizes))))
    mass = np.ones(len(states))
    for node, size in enumerate(sizes):
        above = rng.permutation(node)[: rng.integers(0, 4)]
        table = rng.dirichlet(np.ones(size), tuple(sizes[above]))
        data[f"p{node}"] = table
        lines.append(f"x{node} ~ dcat(p{node}[{''.join(f'x{a}, ' for a in above)}1:{size}])")
        mass *= table[(*states[:, above].T, states[:, node])]
    for node in (6, rng.integers(6)):
        data[f"x{node}"] = 1
        mass *= states[:, node] == 0
    means = 1 + normalised(mass) @ states
    check(build("\n".join(lines), **data), {f"x{node}": means[node] for node in range(7)})


def test_impossible_data_name_the_unknown():
    with pytest.raises(InputError, match="impossible whatever the value of z"):
        check(build("z ~ dbern(0.5); y ~ dbern(z); w ~ dbern(1 - z)", y=1, w=1), {})


def test_too_many_joint_values_are_refused_by_name():
    text = "for (i in 1:40) { z[i] ~ dbern(0.5) } y ~ dnorm(sum(z[]), 1)"
    with pytest.raises(InputError, match=r"z\[1\], .* 36 more have too many joint values"):
        check(build(text, y=3), {})


@pytest.mark.parametrize(
    ("mean", "means"),
    [
        ("exp(b[z])", [np.nan, 1, np.e]),
        ("r", [np.nan, 1, 1]),
        ("ifelse(z > 0, r, 2)", [2, 1, 1]),
    ],
)
def test_values_at_which_the_model_is_undefined_are_impossible(mean, means):
    text = f"z ~ dbin(0.4, 2); r <- z / z; a ~ dunif(0, 1); y ~ dpois(a * {mean})"
    seen = np.nan_to_num(stats.poisson.pmf(0, np.outer(means, GRID)))
    mass = normalised(stats.binom.pmf([0, 1, 2], 2, 0.4)[:, None] * seen)
    check(build(text, y=0, b=[0, 1]), {"z": mass.sum(1) @ [0, 1, 2], "a": mass.sum(0) @ GRID})


def test_cut_is_refused_only_where_it_matters():
    text = "a ~ dnorm(0, 1); y ~ dnorm(a, 1); b <- cut(a); w ~ dnorm(b, 1)"
    check(build(text, y=2), {"w": 1})
    with pytest.raises(InputError, match=r"line 1: b uses cut\(\) above an observation"):
        check(build(text, y=2, w=0), {})


def test_learning_below_a_cut_is_refused():
    model = build("a ~ dnorm(0, 1); y ~ dnorm(a, 1); b <- cut(a); w ~ dnorm(b, 1)", y=2)
    refuse_learning_through_cuts(model, ["a", "computed"])
    with pytest.raises(InputError, match=r"w lies below a cut\(\)"):
        refuse_learning_through_cuts(model, ["a", "w"])


@pytest.mark.parametrize(
    ("prior", "truth", "function", "shift"),
    [
        ("dunif(6.2, 20.7)", stats.uniform(6.2, 14.5), "round", 0.5),
        ("dunif(6.2, 20.7)", stats.uniform(6.2, 14.5), "trunc", 0),
        ("dnorm(10, 0.25)", stats.norm(10, 2), "round", 0.5),
        ("dgamma(2, 0.5) T(7.3, )", stats.gamma(2, scale=2), "trunc", 0),
    ],
)
def test_a_rounded_prior_is_summed_out(prior, truth, function, shift):
    text = f"u ~ {prior}; N <- {function}(u); p ~ dbeta(4, 6); y ~ dbin(p, N)"
    u = np.arange(7.305 if "T" in prior else 5.505, 80, 0.01)
    size = np.floor(u + shift)
    mass = normalised(truth.pdf(u) * stats.betabinom.pmf(6, size, 4, 6))
    check(build(text, y=6), {"u": mass @ u, "N": mass @ size, "p": mass @ (10 / (10 + size))})
