"""Discrete scalar distributions, in BUGS's parameterisations."""

import numpy as np
from scipy import special

from evisyn.arrays import Floats
from evisyn.model.distributions.base import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    WEIGHTS,
    Distribution,
)
from evisyn.model.functions import call


def _binomial_log_pdf(y: Floats, p: Floats, n: Floats) -> Floats:
    ways = special.gammaln(n + 1) - special.gammaln(y + 1) - special.gammaln(n - y + 1)
    return np.where(y <= n, ways + special.xlogy(y, p) + special.xlog1py(n - y, -p), -np.inf)


def _binomial_ccdf(y: Floats, p: Floats, n: Floats) -> Floats:
    y = np.floor(y)
    return np.where(y < 0, 1.0, np.where(y >= n, 0.0, special.betainc(y + 1, n - y, p)))


def _binomial_cdf(y: Floats, p: Floats, n: Floats) -> Floats:
    return _binomial_ccdf(n - np.floor(y) - 1, 1 - p, n)


def _poisson_draw(rng: np.random.Generator, mean: Floats) -> Floats:
    # NumPy refuses huge means, at which the noise is below floating-point resolution anyway.
    return np.where(mean < 1e18, rng.poisson(np.minimum(mean, 1e18)), mean)


def _categorical_log_pdf(y: Floats, p: Floats) -> Floats:
    chosen = y[..., None] == np.arange(1, p.shape[-1] + 1)
    density: Floats = np.log((p * chosen).sum(-1) / p.sum(-1))
    return density


def _categorical_cdf(y: Floats, p: Floats) -> Floats:
    below: Floats = (p * (np.arange(1, p.shape[-1] + 1) <= y[..., None])).sum(-1) / p.sum(-1)
    return below


def _categorical_draw(rng: np.random.Generator, p: Floats) -> Floats:
    total = np.cumsum(p, axis=-1)
    level: Floats = 1.0 + (total <= rng.random((*p.shape[:-1], 1)) * total[..., -1:]).sum(-1)
    return level


DISCRETE = {
    "dbin": Distribution(
        {"probability": PROBABILITY, "size": COUNT},
        COUNT,
        log_pdf=_binomial_log_pdf,
        draw=lambda rng, p, n: rng.binomial(n.astype(np.int64), p),
        cdf=_binomial_cdf,
        ccdf=_binomial_ccdf,
        typical=lambda p, n: np.round(n * p),
        bounds=lambda p, n: (0.0, n),
        stan="binomial",
        stan_args=lambda p, n: (n, p),
        stan_integers=(0, 1),
        fused={"ilogit": "binomial_logit"},
        discrete=True,
    ),
    "dbern": Distribution(
        {"probability": PROBABILITY},
        COUNT,
        log_pdf=lambda y, p: _binomial_log_pdf(y, p, np.ones(())),
        draw=lambda rng, p: rng.random(p.shape) < p,
        cdf=lambda y, p: _binomial_cdf(y, p, np.ones(())),
        ccdf=lambda y, p: _binomial_ccdf(y, p, np.ones(())),
        typical=np.round,
        bounds=lambda p: (0.0, 1.0),
        stan="bernoulli",
        stan_integers=(0,),
        fused={"ilogit": "bernoulli_logit"},
        discrete=True,
    ),
    "dpois": Distribution(
        {"mean": NON_NEGATIVE},
        COUNT,
        log_pdf=lambda y, mean: special.xlogy(y, mean) - mean - special.gammaln(y + 1),
        draw=_poisson_draw,
        cdf=lambda y, mean: np.where(y < 0, 0.0, special.gammaincc(np.floor(y) + 1, mean)),
        ccdf=lambda y, mean: np.where(y < 0, 1.0, special.gammainc(np.floor(y) + 1, mean)),
        typical=np.round,
        bounds=lambda mean: (0.0, None),
        stan="poisson",
        stan_integers=(0,),
        fused={"exp": "poisson_log"},
        discrete=True,
    ),
    "dnegbin": Distribution(
        {"probability": PROBABILITY, "size": POSITIVE},
        COUNT,
        log_pdf=lambda y, p, r: (
            r * np.log(p) + special.xlog1py(y, -p) - np.log(y + r) - special.betaln(r, y + 1)
        ),
        draw=lambda rng, p, r: _poisson_draw(rng, rng.standard_gamma(r) * (1 - p) / p),
        cdf=lambda y, p, r: np.where(y < 0, 0.0, special.betainc(r, np.floor(y) + 1, p)),
        ccdf=lambda y, p, r: np.where(y < 0, 1.0, special.betainc(np.floor(y) + 1, r, 1 - p)),
        typical=lambda p, r: np.round(r * (1 - p) / p),
        bounds=lambda p, r: (0.0, None),
        stan="neg_binomial",
        stan_args=lambda p, r: (r, call("/", p, call("-", 1, p))),
        stan_integers=(0,),
        discrete=True,
    ),
    "dcat": Distribution(
        {"probabilities": WEIGHTS},
        COUNT,
        log_pdf=_categorical_log_pdf,
        draw=_categorical_draw,
        cdf=_categorical_cdf,
        ccdf=lambda y, p: 1 - _categorical_cdf(y, p),
        typical=lambda p: p.argmax(-1) + 1.0,
        bounds=lambda p: (1.0, float(p.shape[0])),
        stan="categorical",
        stan_args=lambda p: (call("/", p, call("sum", p)),),
        stan_integers=(0,),
        discrete=True,
    ),
}
