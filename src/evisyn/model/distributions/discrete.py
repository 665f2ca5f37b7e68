"""Discrete scalar distributions, in BUGS's parameterisations."""

from dataclasses import replace

import numpy as np
from scipy import special

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.model.distributions.base import (
    COUNT,
    CUT_POINTS,
    LEAST,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    WEIGHTS,
    Distribution,
    beta_tails,
    gamma_tails,
    total,
)
from evisyn.model.expressions import Const, Expr, number
from evisyn.model.functions import call
from evisyn.model.functions.scalar import multiply

# Stan's gradient is 0 / 0 for a count of 0 whose mean is exactly 0, as when nobody is at risk.
TINY = 1e-300


def _log_choose(n: Expr, k: Expr) -> Expr:
    below = call("+", call("logfact", k), call("logfact", call("-", n, k)))
    return call("-", call("logfact", n), below)


def _only_if(holds: Expr, log_density: Expr) -> Expr:
    return call("+", log_density, call("log", holds))


def _binomial_formula(y: Expr, p: Expr, n: Expr) -> Expr:
    size = call("fmax", n, y)
    kernel = call("xlogy", y, p), call("xlogy", call("-", size, y), call("-", 1, p))
    valid = call("&&", call("<=", y, n), call("&&", call(">=", p, 0), call("<=", p, 1)))
    return _only_if(valid, total(_log_choose(size, y), *kernel))


def _poisson_formula(y: Expr, mean: Expr) -> Expr:
    return call("-", call("xlogy", y, mean), call("+", mean, call("logfact", y)))


def _negative_binomial_log_pdf(y: Floats, p: Floats, r: Floats) -> Floats:
    ways = np.where(y == 0, 0.0, -np.log(y + r) - special.betaln(r, y + 1))
    density: Floats = ways + special.xlogy(r, p) + special.xlog1py(y, -p)
    return density


def _negative_binomial_formula(y: Expr, p: Expr, r: Expr) -> Expr:
    r = call("+", r, TINY)
    ways = call(
        "-", call("loggam", call("+", y, r)), call("+", call("loggam", r), call("logfact", y))
    )
    return total(ways, call("*", r, call("log", p)), call("xlogy", y, call("-", 1, p)))


def _categorical_tails(y: Expr, p: Expr) -> tuple[Expr, Expr]:
    levels = number(np.arange(1, p.shape[0] + 1))
    below, above = (
        call("log", call("/", call("inprod", p, call(sign, levels, y)), call("sum", p)))
        for sign in ("<=", ">")
    )
    return below, above


def _beta_binomial_log_pdf(y: Floats, a: Floats, b: Floats, n: Floats) -> Floats:
    ways = -np.log1p(n) - special.betaln(y + 1, n - y + 1)
    return np.where(y <= n, ways + special.betaln(y + a, n - y + b) - special.betaln(a, b), -np.inf)


def _beta_binomial_table(a: Floats, b: Floats, n: Floats) -> Floats:
    counts = np.arange(np.max(n, where=np.isfinite(n), initial=0) + 1)
    return np.exp(_beta_binomial_log_pdf(counts, a[..., None], b[..., None], n[..., None]))


def _urn_ways(n1: Floats, n2: Floats, m: Floats) -> Floats:
    """The log number of ways to draw each count 0, 1, ... from the first kind."""
    top = np.minimum(n1, m)
    x = np.arange(np.max(top, where=np.isfinite(top), initial=0) + 1)
    n1, n2, m = n1[..., None], n2[..., None], m[..., None]
    cells = np.broadcast_arrays(x, n1 - x, m - x, n2 - m + x)
    ways = -sum(special.gammaln(cell + 1) for cell in cells)
    return np.where(np.min(cells, axis=0) >= 0, ways, -np.inf)


def _urn_log_table(n1: Floats, n2: Floats, m: Floats, odds: Floats) -> Floats:
    ways = _urn_ways(n1, n2, m)
    table: Floats = special.log_softmax(
        ways + np.arange(ways.shape[-1]) * np.log(odds)[..., None], -1
    )
    return table


def _urn_formula(y: Expr, n1: Expr, n2: Expr, m: Expr, odds: Expr) -> Expr:
    if not (isinstance(n1, Const) and isinstance(n2, Const) and isinstance(m, Const)):
        raise InputError("The three counts that dhyper takes must be fixed by the data.")
    ways = np.maximum(_urn_ways(n1.value, n2.value, m.value), -1e200)
    log_odds, rest = call("log", odds), call("-", m, y)
    terms = call("+", Const(ways, "ways"), call("*", number(np.arange(ways.shape[-1])), log_odds))
    cells = (call("logfact", x) for x in (y, call("-", n1, y), rest, call("-", n2, rest)))
    return call("-", call("*", y, log_odds), total(call("log_sum_exp", terms), *cells))


def _interval(t: Floats, cuts: Floats) -> Floats:
    passed: Floats = (t[..., None] > cuts).sum(-1) * 1.0
    return passed


def _binomial_log_pdf(y: Floats, p: Floats, n: Floats) -> Floats:
    ways = special.gammaln(n + 1) - special.gammaln(y + 1) - special.gammaln(n - y + 1)
    kernel = multiply(y, np.log(p)) + multiply(n - y, np.log1p(-p))
    return np.where(y <= n, ways, -np.inf) + kernel


def _binomial_ccdf(y: Floats, p: Floats, n: Floats) -> Floats:
    y = np.floor(y)
    return np.where(y < 0, 1.0, np.where(y >= n, 0.0, special.betainc(y + 1, n - y, p)))


def _binomial_cdf(y: Floats, p: Floats, n: Floats) -> Floats:
    return _binomial_ccdf(n - np.floor(y) - 1, 1 - p, n)


def _next(y: Expr) -> Expr:
    return call("+", call("floor", y), 1)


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


def _categorical_ccdf(y: Floats, p: Floats) -> Floats:
    return _categorical_cdf(p.shape[-1] - np.floor(y), p[..., ::-1])


def _pick(count: Floats, log_table: Floats) -> Floats:
    chosen = count[..., None] == np.arange(log_table.shape[-1])
    picked: Floats = np.where(chosen, log_table, -np.inf).max(-1)
    return picked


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
        dummy=1,
        stan_args=lambda p, n: (n, p),
        stan_integers=(0, 1),
        fused={"ilogit": "binomial_logit"},
        formula=_binomial_formula,
        tails=lambda y, p, n: beta_tails(p, _next(y), call("-", n, call("floor", y)))[::-1],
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
        dummy=1,
        stan_integers=(0,),
        fused={"ilogit": "bernoulli_logit"},
        formula=lambda y, p: _binomial_formula(y, p, number(1)),
        discrete=True,
    ),
    "dpois": Distribution(
        {"mean": NON_NEGATIVE},
        COUNT,
        log_pdf=lambda y, mean: multiply(y, np.log(mean)) - mean - special.gammaln(y + 1),
        draw=_poisson_draw,
        cdf=lambda y, mean: np.where(y < 0, 0.0, special.gammaincc(np.floor(y) + 1, mean)),
        ccdf=lambda y, mean: np.where(y < 0, 1.0, special.gammainc(np.floor(y) + 1, mean)),
        typical=np.round,
        bounds=lambda mean: (0.0, None),
        stan="poisson",
        dummy=0,
        stan_integers=(0,),
        stan_args=lambda mean: (call("+", mean, TINY),),
        fused={"exp": "poisson_log"},
        formula=_poisson_formula,
        tails=lambda y, mean: gamma_tails(mean, call("fmax", _next(y), LEAST), 1)[::-1],
        discrete=True,
    ),
    "dnegbin": Distribution(
        {"probability": PROBABILITY, "size": NON_NEGATIVE},
        COUNT,
        log_pdf=_negative_binomial_log_pdf,
        draw=lambda rng, p, r: _poisson_draw(rng, rng.standard_gamma(r) * (1 - p) / p),
        cdf=lambda y, p, r: np.where(y < 0, 0.0, special.betainc(r + TINY, np.floor(y) + 1, p)),
        ccdf=lambda y, p, r: np.where(
            y < 0, 1.0, special.betainc(np.floor(y) + 1, r + TINY, 1 - p)
        ),
        typical=lambda p, r: np.round(r * (1 - p) / p),
        bounds=lambda p, r: (0.0, None),
        stan="neg_binomial",
        stan_args=lambda p, r: (call("+", r, TINY), call("/", p, call("-", 1, p))),
        stan_integers=(0,),
        formula=_negative_binomial_formula,
        tails=lambda y, p, r: beta_tails(p, call("+", r, TINY), _next(y)),
        discrete=True,
    ),
    "dcat": Distribution(
        {"probabilities": WEIGHTS},
        COUNT,
        log_pdf=_categorical_log_pdf,
        draw=_categorical_draw,
        cdf=_categorical_cdf,
        ccdf=_categorical_ccdf,
        typical=lambda p: p.argmax(-1) + 1.0,
        bounds=lambda p: (1.0, float(p.shape[0])),
        stan="categorical",
        stan_args=lambda p: (call("/", p, call("sum", p)),),
        stan_integers=(0,),
        formula=lambda y, p: call("log", call("/", call("select", p, y), call("sum", p))),
        tails=_categorical_tails,
        discrete=True,
    ),
    "dbetabin": Distribution(
        {"first shape": POSITIVE, "second shape": POSITIVE, "size": COUNT},
        COUNT,
        log_pdf=_beta_binomial_log_pdf,
        draw=lambda rng, a, b, n: rng.binomial(n.astype(np.int64), rng.beta(a, b)),
        cdf=lambda y, *args: _categorical_cdf(y + 1, _beta_binomial_table(*args)),
        ccdf=lambda y, *args: _categorical_ccdf(y + 1, _beta_binomial_table(*args)),
        typical=lambda a, b, n: np.round(n * a / (a + b)),
        bounds=lambda a, b, n: (0.0, n),
        stan="beta_binomial",
        stan_args=lambda a, b, n: (n, a, b),
        stan_integers=(0, 1),
        discrete=True,
    ),
    # Fisher's non-central hypergeometric, with JAGS's arguments.
    "dhyper": Distribution(
        {
            "first group": COUNT,
            "second group": COUNT,
            "number drawn": COUNT,
            "odds ratio": POSITIVE,
        },
        COUNT,
        log_pdf=lambda y, *args: _pick(y, _urn_log_table(*args)),
        draw=lambda rng, *args: _categorical_draw(rng, np.exp(_urn_log_table(*args))) - 1,
        cdf=lambda y, *args: _categorical_cdf(y + 1, np.exp(_urn_log_table(*args))),
        ccdf=lambda y, *args: _categorical_ccdf(y + 1, np.exp(_urn_log_table(*args))),
        typical=lambda *args: _urn_log_table(*args).argmax(-1) * 1.0,
        bounds=lambda n1, n2, m, odds: (call("fmax", call("-", m, n2), 0), call("fmin", n1, m)),
        stan="",
        formula=_urn_formula,
        discrete=True,
    ),
    # Which interval a value lies in, counted from 0. Most uses become censoring when compiled.
    "dinterval": Distribution(
        {"value": REAL, "cut points": CUT_POINTS},
        COUNT,
        log_pdf=lambda y, t, cuts: np.where(y == _interval(t, cuts), 0.0, -np.inf),
        draw=lambda rng, t, cuts: _interval(t, cuts),
        cdf=lambda y, t, cuts: (_interval(t, cuts) <= y) * 1.0,
        ccdf=lambda y, t, cuts: (_interval(t, cuts) > y) * 1.0,
        typical=_interval,
        bounds=lambda t, cuts: (0.0, float(cuts.shape[0])),
        stan="",
        formula=lambda y, t, cuts: call("log", call("==", y, call("sum", call(">", t, cuts)))),
        discrete=True,
    ),
    # An observed total of counts. Its arguments are added up when it is compiled.
    "dsum": Distribution(
        {"sum": COUNT},
        COUNT,
        log_pdf=lambda y, parts: np.where(y == parts, 0.0, -np.inf),
        draw=lambda rng, parts: parts,
        cdf=lambda y, parts: (parts <= y) * 1.0,
        ccdf=lambda y, parts: (parts > y) * 1.0,
        typical=lambda parts: parts,
        bounds=lambda parts: (parts, parts),
        stan="",
        formula=lambda y, parts: call("log", call("==", y, parts)),
        discrete=True,
    ),
}

# OpenBUGS lets an observed count be fractional, as it is after a continuity correction.
FRACTIONAL = {
    "fractional dbin": replace(
        DISCRETE["dbin"],
        parameters={"probability": PROBABILITY, "size": NON_NEGATIVE},
        support=NON_NEGATIVE,
        draw=lambda rng, p, n: rng.binomial(np.round(n).astype(np.int64), p),
    ),
    "fractional dpois": replace(DISCRETE["dpois"], support=NON_NEGATIVE),
}
