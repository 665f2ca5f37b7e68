"""Families of counts. Risks go down to 0.5% and sizes to 10, so zero cells are common."""

import numpy as np
from scipy import stats
from scipy.signal import fftconvolve
from scipy.special import expit, log_expit, polygamma

from .exact import Case, closed_form, mid_chance, midpoints, normalised, on_grid


def counts(rng, n, log_odds_ratios=0):
    risks = expit(rng.uniform(-5.3, 0) + log_odds_ratios)
    sizes = np.exp(rng.uniform(np.log(10), np.log(200), n)).astype(int)
    return rng.binomial(sizes, risks), sizes


def two_groups(rng, n):
    """At least two studies in each group, so that every study can be predicted."""
    group = np.arange(2 * max(n // 2, 2)) % 2
    return group, *counts(rng, len(group), rng.normal(0, 0.5) * group)


def beta_prior(rng):
    return [(0.5, 0.5), (1, 1), (2, 18)][rng.integers(3)]


def pooled_risk(rng, n):
    (a, b), (y, size) = beta_prior(rng), counts(rng, n)

    def given(kept):
        return a + y[kept].sum(), b + (size - y)[kept].sum()

    return Case(
        f"model {{ p ~ dbeta({a}, {b}); for (i in 1:{n}) {{ y[i] ~ dbin(p, size[i]) }} }}",
        {"y": y, "size": size},
        "p",
        lambda kept: closed_form(stats.beta(*given(kept))),
        lambda i: mid_chance(stats.betabinom(size[i], *given(np.arange(n) != i)), y[i]),
        {},
    )


def pooled_log_odds(rng, n):
    """With no events, the posterior is half of the normal prior, ending at a cliff."""
    sd, (y, size) = float(rng.choice([2, 10, 100])), counts(rng, n)
    mu = np.arange(-7 * sd - 10, 10, 0.005)
    log_risk, log_rest = log_expit(mu), log_expit(-mu)

    def given(kept):
        log_likelihood = y[kept].sum() * log_risk + (size - y)[kept].sum() * log_rest
        return normalised(log_likelihood - (mu / sd) ** 2 / 2)

    def below(i):
        weights = given(np.arange(n) != i)
        near = weights > 1e-14
        risks = np.maximum(expit(mu[near]), 1e-100)
        return weights[near] @ mid_chance(stats.binom(size[i], risks), y[i])

    text = f"""model {{
        mu ~ dnorm(0, {sd**-2}); logit(p) <- mu
        for (i in 1:{n}) {{ y[i] ~ dbin(p, size[i]) }} }}"""
    return Case(text, {"y": y, "size": size}, "mu", lambda k: on_grid(mu, given(k)), below, {})


def log_odds_ratio(rng, n):
    (a, b), (group, y, size) = beta_prior(rng), two_groups(rng, n)
    logits = midpoints(-50, 10, 12_000)
    differences = np.arange(1 - len(logits), len(logits)) * (logits[1] - logits[0])
    log_risk, log_rest = log_expit(logits), log_expit(-logits)

    def given(kept):
        events, rest = (np.bincount(group, kept * each) for each in (y, size - y))
        return np.column_stack([a + events, b + rest])

    def posterior(kept):
        first, second = (normalised(r * log_risk + s * log_rest) for r, s in given(kept))
        return on_grid(differences, fftconvolve(second, first[::-1]).clip(0))

    def below(i):
        shapes = given(np.arange(len(y)) != i)[group[i]]
        return mid_chance(stats.betabinom(size[i], *shapes), y[i])

    text = f"""model {{
        for (k in 1:2) {{ p[k] ~ dbeta({a}, {b}) }}
        d <- logit(p[2]) - logit(p[1])
        for (i in 1:{len(y)}) {{ y[i] ~ dbin(p[group[i]], size[i]) }} }}"""
    first, second = polygamma(1, given(np.full(len(y), True))).sum(axis=1)
    data = {"y": y, "size": size, "group": group + 1}
    return Case(text, data, "d", posterior, below, {"p[1]": first, "p[2]": second})


def rate_ratio(rng, n):
    """With few events in the denominator, the variance or even the mean is infinite."""
    a, b = [(0.5, 0.001), (1, 1), (4, 40)][rng.integers(3)]
    group, y, exposure = two_groups(rng, n)

    def given(kept):
        return a + np.bincount(group, kept * y), b + np.bincount(group, kept * exposure)

    def posterior(kept):
        shapes, rates = given(kept)
        return closed_form(stats.betaprime(shapes[1], shapes[0], scale=rates[0] / rates[1]))

    def below(i):
        shape, rate = (each[group[i]] for each in given(np.arange(len(y)) != i))
        return mid_chance(stats.nbinom(shape, rate / (rate + exposure[i])), y[i])

    text = f"""model {{
        for (k in 1:2) {{ rate[k] ~ dgamma({a}, {b}) }}
        ratio <- rate[2] / rate[1]
        for (i in 1:{len(y)}) {{ y[i] ~ dpois(rate[group[i]] * exposure[i]) }} }}"""
    shapes, rates = given(np.full(len(y), True))
    inverse = stats.invgamma(shapes[0], scale=rates[0])
    numerator = stats.gamma(shapes[1], scale=1 / rates[1])
    evppi = {
        "rate[1]": numerator.mean() ** 2 * inverse.var(),
        "rate[2]": numerator.var() * inverse.mean() ** 2,
    }
    data = {"y": y, "exposure": exposure, "group": group + 1}
    return Case(text, data, "ratio", posterior, below, evppi)
