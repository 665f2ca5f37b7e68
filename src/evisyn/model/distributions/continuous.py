"""Continuous scalar distributions, in BUGS's parameterisations."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import special

from evisyn.arrays import Floats
from evisyn.model.distributions.base import (
    LEAST,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    VAST,
    Distribution,
    Domain,
    beta_tails,
    centred_on,
    clipped,
    gamma_tails,
)
from evisyn.model.expressions import Expr, number
from evisyn.model.functions import call


def _location_family(
    others: Mapping[str, Domain], log_cdf: Callable[..., Expr], **entry: Any
) -> Distribution:
    """`others` follow the mean: a precision or an inverse scale, and any that shape `log_cdf`."""
    squared = "precision" in others

    def tails(x: Expr, mu: Expr, tau: Expr, *shape: Expr) -> tuple[Expr, Expr]:
        z = clipped((x - mu) * (call("sqrt", tau) if squared else tau), -VAST, VAST)
        return log_cdf(z, *shape), log_cdf(-z, *shape)

    return Distribution(
        {"mean": REAL, **others},
        REAL,
        tails=tails,
        stan_args=lambda mu, tau, *shape: (
            *shape,
            mu,
            call("inv_sqrt", tau) if squared else 1 / tau,
        ),
        saturated=centred_on,
        symmetric=True,
        location_precision=lambda mu, tau, *_: (mu, tau if squared else tau * tau),
        **entry,
    )


def _normal_log_pdf(x: Floats, mu: Floats, tau: Floats) -> Floats:
    return 0.5 * (np.log(tau) - np.log(2 * np.pi) - tau * (x - mu) ** 2)


def _t_log_cdf(z: Expr, k: Expr) -> Expr:
    """As a symmetric beta. The usual form, in z squared, has a kink at the centre."""
    logit, half = 2 * call("arcsinh", z / call("sqrt", k)), k / 2
    return call("log_beta_area", call("ilogit", logit), half, half)


def _at_least(x: Expr, least: Expr | float = LEAST) -> Expr:
    return call("fmax", x, least)


def _log_normal_tails(x: Expr, mu: Expr, tau: Expr) -> tuple[Expr, Expr]:
    z = (call("log", _at_least(x)) - mu) * call("sqrt", tau)
    return call("log_phi", z), call("log_phi", -z)


def _uniform_tails(x: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    below, above = (clipped(gap / (b - a), LEAST, 1) for gap in (x - a, b - x))
    return call("log", below), call("log", above)


def _from_hazard(log_cumulative: Expr) -> tuple[Expr, Expr]:
    # Below e ** -40 the distribution function is the cumulative hazard, which could underflow.
    held = call("exp", clipped(log_cumulative, -40, np.log(VAST)))
    below = call("log1m_exp", -held) + call("fmin", log_cumulative + 40, 0)
    return below, -call("exp", call("fmin", log_cumulative, np.log(VAST)))


def _weibull_formula(x: Expr, v: Expr, rate: Expr) -> Expr:
    return call("log", v) + call("log", rate) + call("xlogy", v - 1, x) - rate * _at_least(x) ** v


def _scaled_gamma_formula(x: Expr, scale: Expr, k: Expr) -> Expr:
    ratio = x * k * scale**2
    twice = (k + 1) * call("log1p", 1 / ratio) + call("log", ratio)
    return -twice / 2 - call("log", x) - call("log_beta", k / 2, 0.5)


def _scaled_gamma_tails(x: Expr, scale: Expr, k: Expr) -> tuple[Expr, Expr]:
    ratio = _at_least(x) * k * scale**2
    return beta_tails(ratio / (ratio + 1), k / 2, number(0.5), 1 / (ratio + 1))


def _generalised_gamma_formula(x: Expr, r: Expr, rate: Expr, b: Expr) -> Expr:
    log_power = b * call("log", rate * x)
    return r * log_power - call("exp", log_power) + call("log", b / x) - call("loggam", r)


CONTINUOUS = {
    "dnorm": _location_family(
        {"precision": POSITIVE},
        lambda z: call("log_phi", z),
        log_pdf=_normal_log_pdf,
        draw=lambda rng, mu, tau: mu + rng.standard_normal(mu.shape) / np.sqrt(tau),
        quantile=lambda q, mu, tau: mu + special.ndtri(q) / np.sqrt(tau),
        stan="normal",
        as_prior=("dnorm", lambda mu, tau: (tau * mu, tau)),
        updates={
            0: ("dnorm", lambda y, s, tau: (tau * s * y, tau * s**2)),
            1: ("dgamma", lambda y, s, mu: (0.5, s * (y - mu) ** 2 / 2)),
        },
        polynomial=lambda y, mu, tau: (_normal_log_pdf(y, mu, tau), tau * (mu - y), -tau / 2),
        beyond_mean=(1,),
        more_data=lambda rng, by, mu, tau: mu + rng.standard_normal(mu.shape) / np.sqrt(by * tau),
        expansion="scale",
    ),
    "dt": _location_family(
        {"precision": POSITIVE, "degrees of freedom": POSITIVE},
        _t_log_cdf,
        log_pdf=lambda x, mu, tau, k: (
            0.5 * np.log(tau / k)
            - special.betaln(0.5, k / 2)
            - (k + 1) / 2 * np.log1p(tau * (x - mu) ** 2 / k)
        ),
        draw=lambda rng, mu, tau, k: mu + rng.standard_t(k) / np.sqrt(tau),
        quantile=lambda q, mu, tau, k: mu + special.stdtrit(k, q) / np.sqrt(tau),
        stan="student_t",
        tail_power=lambda mu, tau, k: k,
    ),
    "dlnorm": Distribution(
        {"log-scale mean": REAL, "log-scale precision": POSITIVE},
        POSITIVE,
        log_pdf=lambda x, *args: _normal_log_pdf(np.log(x), *args) - np.log(x),
        draw=lambda rng, mu, tau: rng.lognormal(mu, 1 / np.sqrt(tau)),
        quantile=lambda q, mu, tau: np.exp(mu + special.ndtri(q) / np.sqrt(tau)),
        tails=_log_normal_tails,
        saturated=lambda y, mu, tau: (np.log(y), tau),
        statistic=lambda y: np.log(np.maximum(y, LEAST)),
        stan="lognormal",
        stan_args=lambda mu, tau: (mu, call("inv_sqrt", tau)),
    ),
    "dunif": Distribution(
        {"lower limit": REAL, "upper limit": REAL},
        REAL,
        log_pdf=lambda x, a, b: np.where((x >= a) & (x <= b) & (a < b), -np.log(b - a), -np.inf),
        draw=lambda rng, a, b: np.where(a < b, a + (b - a) * rng.random(a.shape), np.nan),
        quantile=lambda q, a, b: a + (b - a) * q,
        ends=lambda a, b: (a, b),
        stan="uniform",
        level=lambda a, b: True,
        as_prior=("dbeta", lambda a, b: (np.where((a == 0) & (b == 1), 1.0, np.nan), 1.0)),
        tails=_uniform_tails,
    ),
    "dbeta": Distribution(
        {"first shape": POSITIVE, "second shape": POSITIVE},
        PROBABILITY,
        log_pdf=lambda x, a, b: (
            special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
        ),
        draw=lambda rng, a, b: rng.beta(a, b),
        quantile=lambda q, a, b: special.betaincinv(a, b, q),
        typical=lambda a, b: a / (a + b),
        stan="beta",
        level=lambda a, b: (a <= 1) & (b <= 1),
        tails=beta_tails,
        as_prior=("dbeta", lambda a, b: (a, b)),
    ),
    "dgamma": Distribution(
        {"shape": POSITIVE, "rate": POSITIVE},
        NON_NEGATIVE,
        log_pdf=lambda x, r, rate: (
            r * np.log(rate) + special.xlogy(r - 1, x) - rate * x - special.gammaln(r)
        ),
        draw=lambda rng, r, rate: rng.standard_gamma(r) / rate,
        quantile=lambda q, r, rate: special.gammaincinv(r, q) / rate,
        typical=lambda r, rate: r / rate,
        stan="gamma",
        tails=gamma_tails,
        saturated=lambda y, r, rate: (r, r / y),
        plug_in=(lambda r, rate: (r / rate, r), lambda mean, r: (r, r / mean)),
        as_prior=("dgamma", lambda r, rate: (r, rate)),
        updates={1: ("dgamma", lambda y, s, r: (r, s * y))},
    ),
    "dexp": Distribution(
        {"rate": POSITIVE},
        NON_NEGATIVE,
        log_pdf=lambda x, rate: np.log(rate) - rate * x,
        draw=lambda rng, rate: rng.exponential(1 / rate),
        quantile=lambda q, rate: -np.log1p(-q) / rate,
        typical=lambda rate: 1 / rate,
        stan="exponential",
        saturated=lambda y, rate: (1 / y,),
        as_prior=("dgamma", lambda rate: (1.0, rate)),
        updates={0: ("dgamma", lambda y, s: (1.0, s * y))},
        beyond_mean=(),
        tails=lambda x, rate: _from_hazard(call("log", rate) + call("log", _at_least(x))),
    ),
    "dchisqr": Distribution(
        {"degrees of freedom": POSITIVE},
        NON_NEGATIVE,
        log_pdf=lambda x, k: (
            special.xlogy(k / 2 - 1, x) - x / 2 - k / 2 * np.log(2) - special.gammaln(k / 2)
        ),
        draw=lambda rng, k: rng.chisquare(k),
        quantile=lambda q, k: 2 * special.gammaincinv(k / 2, q),
        typical=lambda k: k,
        stan="chi_square",
        aliases=("dchisq",),
        tails=lambda x, k: gamma_tails(x, k / 2, 0.5),
    ),
    "dweib": Distribution(
        {"shape": POSITIVE, "rate": POSITIVE},
        NON_NEGATIVE,
        draw=lambda rng, v, rate: (rng.standard_exponential(v.shape) / rate) ** (1 / v),
        quantile=lambda q, v, rate: (-np.log1p(-q) / rate) ** (1 / v),
        # Stan's own takes the scale, rate ^ (-1 / shape), which overflows for small shapes.
        formula=_weibull_formula,
        tails=lambda x, v, rate: _from_hazard(call("log", rate) + v * call("log", _at_least(x))),
        aliases=("dweibull",),
        saturated=lambda y, v, rate: (v, y**-v),
        plug_in=(lambda v, rate: (v, np.log(rate) / v), lambda v, u: (v, np.exp(u * v))),
    ),
    "dgen.gamma": Distribution(
        {"shape": POSITIVE, "rate": POSITIVE, "power": POSITIVE},
        POSITIVE,
        draw=lambda rng, r, rate, b: rng.standard_gamma(r) ** (1 / b) / rate,
        quantile=lambda q, r, rate, b: special.gammaincinv(r, q) ** (1 / b) / rate,
        typical=lambda r, rate, b: r ** (1 / b) / rate,
        formula=_generalised_gamma_formula,
        aliases=("dggamma",),
        saturated=lambda y, r, rate, b: (r, r ** (1 / b) / y, b),
        plug_in=(
            lambda r, rate, b: (r, np.log(rate) - np.log(r) / b, b),
            lambda r, u, b: (r, np.exp(u) * r ** (1 / b), b),
        ),
        tails=lambda x, r, rate, b: gamma_tails(
            call("exp", call("fmin", b * call("log", rate * _at_least(x)), 200)), r, 1
        ),
    ),
    "dlogis": _location_family(
        {"inverse scale": POSITIVE},
        lambda z: call("log_ilogit", z),
        log_pdf=lambda x, mu, tau: (
            np.log(tau) + special.log_expit(tau * (x - mu)) + special.log_expit(tau * (mu - x))
        ),
        draw=lambda rng, mu, tau: rng.logistic(mu, 1 / tau),
        quantile=lambda q, mu, tau: mu + special.logit(q) / tau,
        stan="logistic",
    ),
    "ddexp": _location_family(
        {"inverse scale": POSITIVE},
        lambda z: call("fmin", z, 0) + call("log1m", call("exp", call("fmin", -z, 0)) / 2),
        log_pdf=lambda x, mu, tau: np.log(tau / 2) - tau * np.abs(x - mu),
        draw=lambda rng, mu, tau: rng.laplace(mu, 1 / tau),
        quantile=lambda q, mu, tau: mu + np.sign(0.5 - q) * np.log(2 * np.minimum(q, 1 - q)) / tau,
        stan="double_exponential",
    ),
    "dpar": Distribution(
        {"shape": POSITIVE, "lower limit": POSITIVE},
        POSITIVE,
        log_pdf=lambda x, a, c: np.where(x >= c, np.log(a / x) + a * np.log(c / x), -np.inf),
        draw=lambda rng, a, c: c * np.exp(rng.exponential(1 / a)),
        quantile=lambda q, a, c: c * (1 - q) ** (-1 / a),
        ends=lambda a, c: (c, None),
        stan="pareto",
        tail_power=lambda a, c: a,
        saturated=lambda y, a, c: (1 / np.log(y / c), c),
        stan_args=lambda a, c: (c, a),
        tails=lambda x, a, c: _from_hazard(
            call("log", _at_least(a * call("log", _at_least(x, c) / c)))
        ),
    ),
    # A precision whose standard deviation is `scale` times a half-t.
    "dscaled.gamma": Distribution(
        {"scale": POSITIVE, "degrees of freedom": POSITIVE},
        POSITIVE,
        draw=lambda rng, scale, k: (scale * rng.standard_t(k)) ** -2.0,
        quantile=lambda q, scale, k: special.fdtri(k, 1, q) / scale**2,
        typical=lambda scale, k: scale**-2.0,
        tail_power=lambda scale, k: k,
        formula=_scaled_gamma_formula,
        tails=_scaled_gamma_tails,
        saturated=lambda y, scale, k: (y**-0.5, k),
    ),
    # A term of the likelihood, written out. The node that carries it is a dummy, and has no draws.
    "dloglik": Distribution({"log likelihood": REAL}, REAL, formula=lambda x, term: term),
    # Improper: it has no draws.
    "dflat": Distribution({}, REAL, formula=lambda x: number(0), level=lambda: True),
}
