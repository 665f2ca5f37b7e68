"""Continuous scalar distributions, in BUGS's parameterisations."""

import numpy as np
from scipy import special

from evisyn.arrays import Floats
from evisyn.model.distributions.base import (
    LEAST,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    Distribution,
    beta_tails,
    from_log_survival,
    gamma_tails,
    total,
)
from evisyn.model.expressions import Density, Expr, number
from evisyn.model.functions import call

_LOG_2PI = np.log(2 * np.pi)


def _symmetric_tails(log_cdf: str, x: Expr, centre: Expr, rate: Expr) -> tuple[Expr, Expr]:
    z = call("*", call("-", x, centre), rate)
    return call(log_cdf, z), call(log_cdf, call("negate", z))


def _laplace_cdf(z: Floats) -> Floats:
    return np.where(z < 0, np.exp(z) / 2, 1 - np.exp(-z) / 2)


def _laplace_tails(x: Expr, mu: Expr, tau: Expr) -> tuple[Expr, Expr]:
    def log_cdf(z: Expr) -> Expr:
        right = call(
            "log", call("-", 1, call("/", call("exp", call("fmin", call("negate", z), 0)), 2))
        )
        return call("+", call("fmin", z, 0), right)

    z = call("*", call("-", x, mu), tau)
    return log_cdf(z), log_cdf(call("negate", z))


def _at_least(x: Expr, least: Expr | float = LEAST) -> Expr:
    return call("fmax", x, least)


def _uniform_tails(x: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    share = call("fmin", _at_least(call("/", call("-", x, a), call("-", b, a))), 1)
    return call("log", share), call("log1m", share)


def _hazard(x: Expr, shape: Expr, rate: Expr) -> Expr:
    """Minus the Weibull's cumulative hazard."""
    return call("negate", call("*", rate, call("pow", _at_least(x), shape)))


def _weibull_formula(x: Expr, shape: Expr, rate: Expr) -> Expr:
    power = call("xlogy", call("-", shape, 1), x)
    return total(call("log", shape), call("log", rate), power, _hazard(x, shape, rate))


def _scaled_gamma_log_pdf(x: Floats, scale: Floats, k: Floats) -> Floats:
    spread = np.log1p(1 / (x * k * scale**2))
    constant = -special.betaln(0.5, k / 2) - 0.5 * np.log(k) - np.log(scale)
    density: Floats = constant - (k + 1) / 2 * spread - 1.5 * np.log(x)
    return density


def _half_t(x: Expr, scale: Expr, k: Expr) -> tuple[Expr, ...]:
    """The t distribution whose absolute value is 1 / sqrt(x)."""
    return call("inv_sqrt", x), number(0), call("pow", scale, -2), k


def _generalised_gamma_formula(x: Expr, r: Expr, rate: Expr, b: Expr) -> Expr:
    log_power = call("*", b, call("log", call("*", rate, x)))
    kernel = call("-", call("*", r, log_power), call("exp", log_power))
    return total(kernel, call("log", call("/", b, x)), call("negate", call("loggam", r)))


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
        tails=lambda x, mu, tau: _symmetric_tails("log_phi", x, mu, call("sqrt", tau)),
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
        tail_power=lambda mu, tau, k: k,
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
        tails=lambda x, mu, tau: _symmetric_tails(
            "log_phi", call("log", _at_least(x)), mu, call("sqrt", tau)
        ),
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
        level=lambda a, b: True,
        tails=_uniform_tails,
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
        level=lambda a, b: (a <= 1) & (b <= 1),
        tails=beta_tails,
    ),
    "dgamma": Distribution(
        {"shape": POSITIVE, "rate": POSITIVE},
        NON_NEGATIVE,
        log_pdf=lambda x, r, rate: (
            r * np.log(rate) + special.xlogy(r - 1, x) - rate * x - special.gammaln(r)
        ),
        draw=lambda rng, r, rate: rng.standard_gamma(r) / rate,
        cdf=lambda x, r, rate: special.gammainc(r, rate * np.maximum(x, 0)),
        ccdf=lambda x, r, rate: special.gammaincc(r, rate * np.maximum(x, 0)),
        quantile=lambda q, r, rate: special.gammaincinv(r, q) / rate,
        typical=lambda r, rate: r / rate,
        bounds=lambda r, rate: (0.0, None),
        stan="gamma",
        tails=gamma_tails,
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
        tails=lambda x, rate: from_log_survival(call("negate", call("*", rate, _at_least(x)))),
    ),
    "dchisqr": Distribution(
        {"degrees of freedom": POSITIVE},
        NON_NEGATIVE,
        log_pdf=lambda x, k: (
            special.xlogy(k / 2 - 1, x) - x / 2 - k / 2 * np.log(2) - special.gammaln(k / 2)
        ),
        draw=lambda rng, k: rng.chisquare(k),
        cdf=lambda x, k: special.gammainc(k / 2, np.maximum(x, 0) / 2),
        ccdf=lambda x, k: special.gammaincc(k / 2, np.maximum(x, 0) / 2),
        quantile=lambda q, k: 2 * special.gammaincinv(k / 2, q),
        typical=lambda k: k,
        bounds=lambda k: (0.0, None),
        stan="chi_square",
        tails=lambda x, k: gamma_tails(x, call("/", k, 2), 0.5),
    ),
    "dweib": Distribution(
        {"shape": POSITIVE, "rate": POSITIVE},
        NON_NEGATIVE,
        log_pdf=lambda x, v, rate: np.log(v * rate) + special.xlogy(v - 1, x) - rate * x**v,
        draw=lambda rng, v, rate: (rng.standard_exponential(v.shape) / rate) ** (1 / v),
        cdf=lambda x, v, rate: -np.expm1(-rate * np.maximum(x, 0) ** v),
        ccdf=lambda x, v, rate: np.exp(-rate * np.maximum(x, 0) ** v),
        quantile=lambda q, v, rate: (-np.log1p(-q) / rate) ** (1 / v),
        typical=lambda v, rate: (np.log(2) / rate) ** (1 / v),
        bounds=lambda v, rate: (0.0, None),
        # Stan's own takes the scale, rate ^ (-1 / shape), which overflows for small shapes.
        stan="",
        formula=_weibull_formula,
        tails=lambda x, v, rate: from_log_survival(_hazard(x, v, rate)),
    ),
    "dgen.gamma": Distribution(
        {"shape": POSITIVE, "rate": POSITIVE, "power": POSITIVE},
        POSITIVE,
        log_pdf=lambda x, r, rate, b: (
            np.log(b / x) + b * r * np.log(rate * x) - (rate * x) ** b - special.gammaln(r)
        ),
        draw=lambda rng, r, rate, b: rng.standard_gamma(r) ** (1 / b) / rate,
        cdf=lambda x, r, rate, b: special.gammainc(r, (rate * np.maximum(x, 0)) ** b),
        ccdf=lambda x, r, rate, b: special.gammaincc(r, (rate * np.maximum(x, 0)) ** b),
        quantile=lambda q, r, rate, b: special.gammaincinv(r, q) ** (1 / b) / rate,
        typical=lambda r, rate, b: r ** (1 / b) / rate,
        bounds=lambda r, rate, b: (0.0, None),
        stan="",
        formula=_generalised_gamma_formula,
        tails=lambda x, r, rate, b: gamma_tails(
            call("pow", call("*", rate, _at_least(x)), b), r, 1
        ),
    ),
    "dlogis": Distribution(
        {"mean": REAL, "inverse scale": POSITIVE},
        REAL,
        log_pdf=lambda x, mu, tau: (
            np.log(tau) + special.log_expit(tau * (x - mu)) + special.log_expit(tau * (mu - x))
        ),
        draw=lambda rng, mu, tau: rng.logistic(mu, 1 / tau),
        cdf=lambda x, mu, tau: special.expit(tau * (x - mu)),
        ccdf=lambda x, mu, tau: special.expit(tau * (mu - x)),
        quantile=lambda q, mu, tau: mu + special.logit(q) / tau,
        typical=lambda mu, tau: mu,
        stan="logistic",
        stan_args=lambda mu, tau: (mu, call("/", 1, tau)),
        tails=lambda x, mu, tau: _symmetric_tails("log_ilogit", x, mu, tau),
        location_precision=lambda mu, tau: (mu, call("*", tau, tau)),
    ),
    "ddexp": Distribution(
        {"mean": REAL, "inverse scale": POSITIVE},
        REAL,
        log_pdf=lambda x, mu, tau: np.log(tau / 2) - tau * np.abs(x - mu),
        draw=lambda rng, mu, tau: rng.laplace(mu, 1 / tau),
        cdf=lambda x, mu, tau: _laplace_cdf(tau * (x - mu)),
        ccdf=lambda x, mu, tau: _laplace_cdf(tau * (mu - x)),
        quantile=lambda q, mu, tau: mu + np.sign(0.5 - q) * np.log(2 * np.minimum(q, 1 - q)) / tau,
        typical=lambda mu, tau: mu,
        stan="double_exponential",
        stan_args=lambda mu, tau: (mu, call("/", 1, tau)),
        tails=_laplace_tails,
        location_precision=lambda mu, tau: (mu, call("*", tau, tau)),
    ),
    "dpar": Distribution(
        {"shape": POSITIVE, "lower limit": POSITIVE},
        POSITIVE,
        log_pdf=lambda x, a, c: np.where(x >= c, np.log(a / x) + a * np.log(c / x), -np.inf),
        draw=lambda rng, a, c: c * np.exp(rng.exponential(1 / a)),
        cdf=lambda x, a, c: -np.expm1(a * np.log(c / np.maximum(x, c))),
        ccdf=lambda x, a, c: (c / np.maximum(x, c)) ** a,
        quantile=lambda q, a, c: c * (1 - q) ** (-1 / a),
        typical=lambda a, c: c * 2 ** (1 / a),
        bounds=lambda a, c: (c, None),
        stan="pareto",
        tail_power=lambda a, c: a,
        stan_args=lambda a, c: (c, a),
        tails=lambda x, a, c: from_log_survival(
            call("*", a, call("log", call("/", c, _at_least(x, c))))
        ),
    ),
    # A precision whose standard deviation is `scale` times a half-t.
    "dscaled.gamma": Distribution(
        {"scale": POSITIVE, "degrees of freedom": POSITIVE},
        POSITIVE,
        log_pdf=_scaled_gamma_log_pdf,
        draw=lambda rng, scale, k: (scale * rng.standard_t(k)) ** -2.0,
        cdf=lambda x, scale, k: special.fdtr(k, 1, scale**2 * np.maximum(x, 0)),
        ccdf=lambda x, scale, k: special.fdtrc(k, 1, scale**2 * np.maximum(x, 0)),
        quantile=lambda q, scale, k: special.fdtri(k, 1, q) / scale**2,
        typical=lambda scale, k: scale**-2.0,
        bounds=lambda scale, k: (0.0, None),
        tail_power=lambda scale, k: k,
        stan="",
        formula=lambda x, scale, k: call(
            "-", Density("dt", _half_t(x, scale, k)), call("*", 1.5, call("log", x))
        ),
        tails=lambda x, scale, k: from_log_survival(
            call(
                "log1m_exp",
                call("+", np.log(2), Density("dt", _half_t(_at_least(x), scale, k), "ccdf")),
            )
        ),
    ),
    # A term of the likelihood, written out. The node that carries it is a dummy, and has no draws.
    "dloglik": Distribution(
        {"log likelihood": REAL},
        REAL,
        log_pdf=lambda x, term: term,
        draw=lambda rng, term: np.nan,
        typical=lambda term: 0.0,
        stan="",
        formula=lambda x, term: term,
    ),
    # Improper: it has no draws, and adds nothing to the Stan program.
    "dflat": Distribution(
        {},
        REAL,
        log_pdf=np.zeros_like,
        draw=lambda rng: np.nan,
        typical=lambda: 0.0,
        stan="",
        level=lambda: True,
    ),
}
