"""Continuous scalar distributions, in BUGS's parameterisations."""

import numpy as np
from scipy import special

from evisyn.model.distributions.base import NON_NEGATIVE, POSITIVE, PROBABILITY, REAL, Distribution
from evisyn.model.functions import call

_LOG_2PI = np.log(2 * np.pi)

CONTINUOUS = {
    "dnorm": Distribution(
        {"mean": REAL, "precision": POSITIVE},
        REAL,
        log_pdf=lambda x, mu, tau: 0.5 * (np.log(tau) - _LOG_2PI - tau * (x - mu) ** 2),
        draw=lambda rng, mu, tau: mu + rng.standard_normal(mu.shape) / np.sqrt(tau),
        cdf=lambda x, mu, tau: special.ndtr((x - mu) * np.sqrt(tau)),
        ccdf=lambda x, mu, tau: special.ndtr((mu - x) * np.sqrt(tau)),
        quantile=lambda q, mu, tau: mu + special.ndtri(q) / np.sqrt(tau),
        typical=lambda mu, tau: mu,
        stan="normal",
        stan_args=lambda mu, tau: (mu, call("inv_sqrt", tau)),
        location_precision=lambda mu, tau: (mu, tau),
    ),
    "dt": Distribution(
        {"mean": REAL, "precision": POSITIVE, "degrees of freedom": POSITIVE},
        REAL,
        log_pdf=lambda x, mu, tau, k: (
            0.5 * np.log(tau / k)
            - special.betaln(0.5, k / 2)
            - (k + 1) / 2 * np.log1p(tau * (x - mu) ** 2 / k)
        ),
        draw=lambda rng, mu, tau, k: mu + rng.standard_t(k) / np.sqrt(tau),
        cdf=lambda x, mu, tau, k: special.stdtr(k, (x - mu) * np.sqrt(tau)),
        ccdf=lambda x, mu, tau, k: special.stdtr(k, (mu - x) * np.sqrt(tau)),
        quantile=lambda q, mu, tau, k: mu + special.stdtrit(k, q) / np.sqrt(tau),
        typical=lambda mu, tau, k: mu,
        stan="student_t",
        stan_args=lambda mu, tau, k: (k, mu, call("inv_sqrt", tau)),
        location_precision=lambda mu, tau, k: (mu, tau),
    ),
    "dlnorm": Distribution(
        {"log-scale mean": REAL, "log-scale precision": POSITIVE},
        POSITIVE,
        log_pdf=lambda x, mu, tau: (
            0.5 * (np.log(tau) - _LOG_2PI - tau * (np.log(x) - mu) ** 2) - np.log(x)
        ),
        draw=lambda rng, mu, tau: rng.lognormal(mu, 1 / np.sqrt(tau)),
        cdf=lambda x, mu, tau: special.ndtr((np.log(np.maximum(x, 0)) - mu) * np.sqrt(tau)),
        ccdf=lambda x, mu, tau: special.ndtr((mu - np.log(np.maximum(x, 0))) * np.sqrt(tau)),
        quantile=lambda q, mu, tau: np.exp(mu + special.ndtri(q) / np.sqrt(tau)),
        typical=lambda mu, tau: np.exp(mu),
        bounds=lambda mu, tau: (0.0, None),
        stan="lognormal",
        stan_args=lambda mu, tau: (mu, call("inv_sqrt", tau)),
    ),
    "dunif": Distribution(
        {"lower limit": REAL, "upper limit": REAL},
        REAL,
        log_pdf=lambda x, a, b: np.where((x >= a) & (x <= b) & (a < b), -np.log(b - a), -np.inf),
        draw=lambda rng, a, b: np.where(a < b, a + (b - a) * rng.random(a.shape), np.nan),
        cdf=lambda x, a, b: np.clip((x - a) / (b - a), 0, 1),
        ccdf=lambda x, a, b: np.clip((b - x) / (b - a), 0, 1),
        quantile=lambda q, a, b: a + (b - a) * q,
        typical=lambda a, b: (a + b) / 2,
        bounds=lambda a, b: (a, b),
        stan="uniform",
    ),
    "dbeta": Distribution(
        {"first shape": POSITIVE, "second shape": POSITIVE},
        PROBABILITY,
        log_pdf=lambda x, a, b: (
            special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
        ),
        draw=lambda rng, a, b: rng.beta(a, b),
        cdf=lambda x, a, b: special.betainc(a, b, np.clip(x, 0, 1)),
        ccdf=lambda x, a, b: special.betainc(b, a, np.clip(1 - x, 0, 1)),
        quantile=lambda q, a, b: special.betaincinv(a, b, q),
        typical=lambda a, b: a / (a + b),
        bounds=lambda a, b: (0.0, 1.0),
        stan="beta",
    ),
    "dgamma": Distribution(
        {"shape": POSITIVE, "rate": POSITIVE},
        NON_NEGATIVE,
        log_pdf=lambda x, r, rate: (
            r * np.log(rate) + special.xlogy(r - 1, x) - rate * x - special.gammaln(r)
        ),
        # Vague priors underflow to 0, which is not a valid precision or rate for their children.
        draw=lambda rng, r, rate: np.maximum(rng.standard_gamma(r) / rate, 1e-300),
        cdf=lambda x, r, rate: special.gammainc(r, rate * np.maximum(x, 0)),
        ccdf=lambda x, r, rate: special.gammaincc(r, rate * np.maximum(x, 0)),
        quantile=lambda q, r, rate: special.gammaincinv(r, q) / rate,
        typical=lambda r, rate: r / rate,
        bounds=lambda r, rate: (0.0, None),
        stan="gamma",
    ),
    "dexp": Distribution(
        {"rate": POSITIVE},
        NON_NEGATIVE,
        log_pdf=lambda x, rate: np.log(rate) - rate * x,
        draw=lambda rng, rate: rng.exponential(1 / rate),
        cdf=lambda x, rate: -np.expm1(-rate * np.maximum(x, 0)),
        ccdf=lambda x, rate: np.exp(-rate * np.maximum(x, 0)),
        quantile=lambda q, rate: -np.log1p(-q) / rate,
        typical=lambda rate: 1 / rate,
        bounds=lambda rate: (0.0, None),
        stan="exponential",
    ),
    # Improper: it has no draws, and adds nothing to the Stan program.
    "dflat": Distribution(
        {}, REAL, log_pdf=np.zeros_like, draw=lambda rng: np.nan, typical=lambda: 0.0, stan=""
    ),
}
