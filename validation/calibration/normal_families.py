"""Families of estimates with standard errors, which are normal given one further unknown."""

import numpy as np
from scipy import stats
from scipy.special import ndtr

from .exact import (
    Case,
    Exact,
    ends_of,
    midpoints,
    normal_mixture,
    normalised,
    on_grid,
    variance_of,
)

SPREADS = 1000


def estimates(rng, n, means):
    se = rng.uniform(0.1, 0.6, n)
    return rng.normal(means, se), se


def prior_sd(rng):
    return float(rng.choice([0.5, 1, 10, 100]))


def linear_posterior(design, y, variances, prior_sds):
    """The log evidence, means and covariances of the coefficients, for each row of `variances`."""
    precisions = 1 / variances
    products = design[:, :, None] * design[:, None, :]
    information = np.tensordot(precisions, products, 1) + np.diag(prior_sds**-2.0)
    covariances, scores = np.linalg.inv(information), (precisions * y) @ design
    means = np.einsum("kij,kj->ki", covariances, scores)
    misfit = precisions @ y**2 - (means * scores).sum(axis=1)
    log_volume = np.log(variances).sum(axis=1) + np.linalg.slogdet(information)[1]
    return -(misfit + log_volume) / 2, means, covariances


def regression(rng, n, slope, spread=None):
    """`spread` is the prior of tau in BUGS, a grid for tau, and the log prior mass on that grid."""
    names, sd = ["mu", "beta"][: 1 + slope], prior_sd(rng)
    x = rng.normal(0.5, 1, n)
    design = np.column_stack([np.ones(n), x][: len(names)])
    between = rng.normal(0, rng.uniform(0, 0.5), n) if spread else 0
    y, se = estimates(rng, n, design @ rng.normal(0, 0.5, len(names)) + between)
    tau_prior, taus, log_prior = spread or ("", np.zeros(1), 0)
    variances = se**2 + taus[:, None] ** 2

    def given(kept):
        log_evidence, means, covariances = linear_posterior(
            design[kept], y[kept], variances[:, kept], np.full(len(names), sd)
        )
        return normalised(log_prior + log_evidence), means, covariances

    def posterior(kept):
        weights, means, covariances = given(kept)
        return normal_mixture(weights, means[:, -1], covariances[:, -1, -1])

    def below(i):
        weights, means, covariances = given(np.arange(n) != i)
        sds = np.sqrt(covariances @ design[i] @ design[i] + variances[:, i])
        return weights @ ndtr((y[i] - means @ design[i]) / sds)

    weights, means, covariances = given(np.full(n, True))
    line = "mu + beta * x[i]" if slope else "mu"
    if spread:
        study = f"theta[i] ~ dnorm({line}, pow(tau, -2)); y[i] ~ dnorm(theta[i], pow(se[i], -2))"
        evppi = {"tau": variance_of(means[:, -1], weights)}
    else:
        study = f"y[i] ~ dnorm({line}, pow(se[i], -2))"
        evppi = {"mu": covariances[0, 0, 1] ** 2 / covariances[0, 0, 0]} if slope else {}
    priors = "".join(f"{name} ~ dnorm(0, {sd**-2}); " for name in names)
    text = f"model {{ {priors}{tau_prior} for (i in 1:{n}) {{ {study} }} }}"
    data = {"y": y, "se": se} | ({"x": x} if slope else {})
    return Case(text, data, names[-1], posterior, below, evppi)


def uniform_spread(rng):
    upper = rng.choice([2, 5, 10])
    logs = np.log(upper) + midpoints(-14, 0, SPREADS)
    return f"tau ~ dunif(0, {upper});", np.exp(logs), logs


def half_normal_spread(rng):
    scale = rng.choice([0.25, 0.5, 1])
    logs = np.log(scale) + midpoints(-12, 3, SPREADS)
    taus = np.exp(logs)
    return f"tau ~ dnorm(0, {scale**-2}) T(0,);", taus, logs - (taus / scale) ** 2 / 2


def gamma_precision_spread(rng):
    shape = rng.choice([0.001, 0.1])
    taus = np.exp(midpoints(-7, 20, SPREADS))
    text = f"precision ~ dgamma({shape}, {shape}); tau <- 1 / sqrt(precision);"
    return text, taus, -2 * shape * np.log(taus) - shape / taus**2


def common_effect(rng, n):
    return regression(rng, n, slope=False)


def fixed_slope(rng, n):
    return regression(rng, n, slope=True)


def random_half_normal(rng, n):
    return regression(rng, n, slope=False, spread=half_normal_spread(rng))


def random_vague(rng, n):
    spread = uniform_spread if rng.random() < 0.5 else gamma_precision_spread
    return regression(rng, n, slope=False, spread=spread(rng))


def random_slope(rng, n):
    return regression(rng, n, slope=True, spread=uniform_spread(rng))


def mixture_prior(rng, n):
    """An informative prior, made robust by a vague component."""
    y, se = estimates(rng, n, rng.normal(0, 0.6))
    doubt, sds = rng.uniform(0.1, 0.5), np.array([rng.uniform(0.1, 0.3), rng.choice([2, 10])])

    def given(kept):
        score = (y / se**2)[kept].sum()
        variances = 1 / (sds**-2 + (se**-2)[kept].sum())
        log_evidence = np.log(variances / sds**2) / 2 + variances * score**2 / 2
        return normalised(np.log([1 - doubt, doubt]) + log_evidence), variances * score, variances

    def below(i):
        weights, means, variances = given(np.arange(n) != i)
        return weights @ ndtr((y[i] - means) / np.sqrt(variances + se[i] ** 2))

    text = f"""model {{
        z ~ dbern({doubt}); mu ~ dnorm(0, pow(s[z + 1], -2))
        for (i in 1:{n}) {{ y[i] ~ dnorm(mu, pow(se[i], -2)) }} }}"""
    weights, means, _ = given(np.full(n, True))
    data, evppi = {"y": y, "se": se, "s": sds}, {"z": variance_of(means, weights)}
    return Case(text, data, "mu", lambda kept: normal_mixture(*given(kept)), below, evppi)


def outlier_mixture(rng, n):
    """Each study may be an outlier, with five times its standard error."""
    sd, chance = prior_sd(rng), 0.1
    y, se = estimates(rng, n, np.zeros(n))
    y = y * np.where(rng.random(n) < chance, 5, 1) + rng.normal(0, 0.5)
    mu = midpoints(y.min() - 20, y.max() + 20, 10_000)
    parts = [(1 - chance, stats.norm(mu, se[:, None])), (chance, stats.norm(mu, 5 * se[:, None]))]
    usual, outlying = (np.log(share) + part.logpdf(y[:, None]) for share, part in parts)
    lower_tails = sum(share * part.cdf(y[:, None]) for share, part in parts)
    terms = np.logaddexp(usual, outlying)

    def given(kept):
        return normalised(terms[kept].sum(axis=0) - (mu / sd) ** 2 / 2)

    joint = np.exp([usual[0], outlying[0]] - terms[0]) * given(np.full(n, True))
    shares = joint.sum(axis=1)
    text = f"""model {{
        mu ~ dnorm(0, {sd**-2})
        for (i in 1:{n}) {{
            z[i] ~ dbern({chance}); y[i] ~ dnorm(mu, pow(se[i] * (1 + 4 * z[i]), -2)) }} }}"""
    return Case(
        text,
        {"y": y, "se": se},
        "mu",
        lambda kept: on_grid(mu, given(kept)),
        lambda i: given(np.arange(n) != i) @ lower_tails[i],
        {"z[1]": variance_of(joint @ mu / shares, shares)},
    )


def cost_effectiveness_ratio(rng, n):
    """A cost over an effect that may be 0, so that the ratio has no mean or variance."""
    kind = np.arange(2 * max(n // 2, 2)) % 2
    effect = rng.uniform(0, 2.5) * 0.3 / np.sqrt(len(kind) / 2)
    y, se = estimates(rng, len(kind), np.array([rng.uniform(0, 2), effect])[kind])
    sd = prior_sd(rng)

    def given(kept):
        variances = 1 / (sd**-2 + np.bincount(kind, kept / se**2))
        return variances * np.bincount(kind, kept * y / se**2), np.sqrt(variances)

    def posterior(kept):
        means, sds = given(kept)
        reach = abs(means[1]) + 8 * sds[1]
        effects = midpoints(-reach, reach, 6000)
        weights = normalised(-(((effects - means[1]) / sds[1]) ** 2) / 2)

        def cdf(ratio):
            return weights @ ndtr(np.sign(effects) * (ratio * effects - means[0]) / sds[0])

        return Exact(np.inf, np.inf, *np.sinh(ends_of(lambda u: cdf(np.sinh(u)), -12, 12)))

    def below(i):
        means, sds = given(np.arange(len(y)) != i)
        return ndtr((y[i] - means[kind[i]]) / np.hypot(sds[kind[i]], se[i]))

    text = f"""model {{
        for (k in 1:2) {{ gain[k] ~ dnorm(0, {sd**-2}) }}
        ratio <- gain[1] / gain[2]
        for (i in 1:{len(y)}) {{ y[i] ~ dnorm(gain[kind[i]], pow(se[i], -2)) }} }}"""
    data = {"y": y, "se": se, "kind": kind + 1}
    return Case(text, data, "ratio", posterior, below, {"gain[1]": np.inf})
