"""Discrete scalar distributions, in BUGS's parameterisations."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.model.distributions.base import (
    COUNT,
    CUT_POINTS,
    LEAST,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    VAST,
    WEIGHTS,
    Distribution,
    beta_tails,
    centred_on,
    gamma_tails,
    total,
)
from evisyn.model.expressions import Const, Expr, number
from evisyn.model.functions import call
from evisyn.model.functions.scalar import multiply

# Stan's gradient is 0 / 0 for a count of 0 whose mean is exactly 0, as when nobody is at risk.
TINY = 1e-300
# From this size a negative binomial is a Poisson, and beyond it log gammas lose their precision.
_POISSON_SIZE = 1e10

_count = partial(Distribution, support=COUNT, discrete=True, stan_integers=(0,))


def log_choose(n: Expr, k: Expr) -> Expr:
    return call("logfact", n) - (call("logfact", k) + call("logfact", n - k))


def _binomial_formula(y: Expr, p: Expr, n: Expr) -> Expr:
    size = call("fmax", n, y)
    kernel = call("xlogy", y, p), call("xlogy", size - y, 1 - p)
    valid = call("&&", call("<=", y, n), call("&&", call(">=", p, 0), call("<=", p, 1)))
    return total(log_choose(size, y), *kernel, call("log", valid))


def _negative_binomial_log_pdf(y: Floats, p: Floats, r: Floats) -> Floats:
    ways = np.where(y == 0, 0.0, -np.log(y + r) - special.betaln(r, y + 1))
    density: Floats = ways + special.xlogy(r, p) + special.xlog1py(y, -p)
    return density


def _negative_binomial_formula(y: Expr, p: Expr, r: Expr) -> Expr:
    r = r + TINY
    ways = call("loggam", y + r) - (call("loggam", r) + call("logfact", y))
    return total(ways, r * call("log", p), call("xlogy", y, 1 - p))


def _categorical_tails(y: Expr, p: Expr) -> tuple[Expr, Expr]:
    levels = number(np.arange(1, p.shape[0] + 1))
    below, above = (call("inprod", p, call(sign, levels, y)) for sign in ("<=", ">"))
    return call("xlogy", 1, below / call("sum", p)), call("xlogy", 1, above / call("sum", p))


def _beta_binomial_log_pdf(y: Floats, a: Floats, b: Floats, n: Floats) -> Floats:
    ways = -np.log1p(n) - special.betaln(y + 1, n - y + 1)
    return np.where(y <= n, ways + special.betaln(y + a, n - y + b) - special.betaln(a, b), -np.inf)


def _beta_binomial_formula(y: Expr, a: Expr, b: Expr, n: Expr) -> Expr:
    size = call("fmax", n, y)
    after = call("loggam", y + a) + call("loggam", size - y + b) - call("loggam", size + a + b)
    return log_choose(size, y) + after - call("log_beta", a, b) + call("log", call("<=", y, n))


def _beta_binomial_table(a: Floats, b: Floats, n: Floats) -> Floats:
    counts = np.arange(np.max(n, where=np.isfinite(n), initial=0) + 1)
    return _beta_binomial_log_pdf(counts, a[..., None], b[..., None], n[..., None])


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
    logs = ways + np.arange(ways.shape[-1]) * np.log(odds)[..., None]
    return np.asarray(special.log_softmax(logs, -1))


def _urn_formula(y: Expr, n1: Expr, n2: Expr, m: Expr, odds: Expr) -> Expr:
    if not (isinstance(n1, Const) and isinstance(n2, Const) and isinstance(m, Const)):
        raise InputError("The three counts that dhyper takes must be fixed by the data.")
    ways = np.maximum(_urn_ways(n1.value, n2.value, m.value), -1e200)
    log_odds, rest = call("log", odds), m - y
    terms = Const(ways, "ways") + number(np.arange(ways.shape[-1])) * log_odds
    cells = (call("logfact", x) for x in (y, n1 - y, rest, n2 - rest))
    return y * log_odds - total(call("log_sum_exp", terms), *cells)


def _interval(t: Floats, cuts: Floats) -> Floats:
    return np.asarray((t[..., None] > cuts).sum(-1) * 1.0)


def _certain(y: Expr, value: Expr) -> tuple[Expr, Expr]:
    return call("log", call("<=", value, y)), call("log", call(">", value, y))


def _binomial_log_pdf(y: Floats, p: Floats, n: Floats) -> Floats:
    ways = special.gammaln(n + 1) - special.gammaln(y + 1) - special.gammaln(n - y + 1)
    kernel = multiply(y, np.log(p)) + multiply(n - y, np.log1p(-p))
    return np.where(y <= n, ways, -np.inf) + kernel


def _binomial_tails(y: Expr, p: Expr, n: Expr) -> tuple[Expr, Expr]:
    return beta_tails(p, call("floor", y) + 1, n - call("floor", y))[::-1]


def _log(x: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(x, TINY)))


def _binomial_polynomial(y: Floats, p: Floats, n: Floats | float = 1) -> tuple[Floats, Floats]:
    return y * _log(p) + (n - y) * _log(1 - p), _log(p) - _log(1 - p)


def _usable(size: Floats) -> Floats:
    return np.clip(np.nan_to_num(size), TINY, _POISSON_SIZE)


def _negative_binomial_polynomial(y: Floats, p: Floats, r: Floats) -> tuple[Floats, Floats]:
    size = _usable(r)
    odds = (1 - p) / p * np.maximum(r / size, 1)
    slope = _log(odds / (1 + odds))
    return y * slope - size * np.log1p(odds) - special.gammaln(size), slope


def more_trials(by: float, n: Floats) -> Ints:
    """Each row's trials times `by`, rounded so that their total is."""
    return np.diff(np.round(by * n[:, 0].cumsum()), prepend=0).astype(int)[:, None]


def poisson_draw(rng: np.random.Generator, mean: Floats) -> Floats:
    # NumPy refuses huge means, at which the noise is below floating-point resolution anyway.
    return np.where(mean < 1e18, rng.poisson(np.minimum(mean, 1e18)), mean)


def _one_hot(y: Floats, levels: int) -> Floats:
    return 1.0 * (y[..., None] == np.arange(levels) + 1)


def _urn_log_pdf(y: Floats, *args: Floats) -> Floats:
    table = _urn_log_table(*args)
    return np.asarray(np.where(_one_hot(y + 1, table.shape[-1]), table, -np.inf).max(-1))


def _categorical_draw(rng: np.random.Generator, p: Floats) -> Floats:
    total = np.cumsum(p, axis=-1)
    level: Floats = 1.0 + (total <= rng.random((*p.shape[:-1], 1)) * total[..., -1:]).sum(-1)
    return level


_binomial = partial(
    _count,
    polynomial=_binomial_polynomial,
    beyond_mean=(),
    fixed_support=True,
    event=lambda p: call("log", p) + call("log1m", p),
    dummy=1,
)

DISCRETE = {
    "dbin": _binomial(
        {"probability": PROBABILITY, "size": COUNT},
        log_pdf=_binomial_log_pdf,
        draw=lambda rng, p, n: rng.binomial(n.astype(np.int64), p),
        typical=lambda p, n: np.round(n * p),
        ends=lambda p, n: (0.0, n),
        stan="binomial",
        stan_args=lambda p, n: (n, p),
        stan_integers=(0, 1),
        fused={"ilogit": "binomial_logit"},
        formula=_binomial_formula,
        tails=_binomial_tails,
        aliases=("dbinom",),
        saturated=lambda y, p, n: (y / np.maximum(n, TINY), n),
        plug_in=(lambda p, n: (p * n, n), lambda y, n: (np.minimum(y / np.maximum(n, TINY), 1), n)),
        updates={0: ("dbeta", lambda y, s, n: (y, n - y))},
        more_data=lambda rng, by, p, n: rng.binomial(more_trials(by, n), p.clip(0, 1)),
        trials=lambda p, n: n,
        expansion="dispersion",
    ),
    "dbern": _binomial(
        {"probability": PROBABILITY},
        log_pdf=lambda y, p: _binomial_log_pdf(y, p, np.ones(())),
        draw=lambda rng, p: rng.random(p.shape) < p,
        typical=np.round,
        ends=lambda p: (0.0, 1.0),
        stan="bernoulli",
        fused={"ilogit": "bernoulli_logit"},
        formula=lambda y, p: _binomial_formula(y, p, number(1)),
        tails=lambda y, p: _binomial_tails(y, p, number(1)),
        saturated=centred_on,
        updates={0: ("dbeta", lambda y, s: (y, 1 - y))},
        more_data=lambda rng, by, p: rng.binomial(more_trials(by, np.ones_like(p)), p.clip(0, 1)),
        trials=lambda p: number(1),
    ),
    "dpois": _count(
        {"mean": NON_NEGATIVE},
        log_pdf=lambda y, mean: multiply(y, np.log(mean)) - mean - special.gammaln(y + 1),
        draw=poisson_draw,
        typical=np.round,
        stan="poisson",
        dummy=0,
        stan_args=lambda mean: (mean + TINY,),
        fused={"exp": "poisson_log"},
        formula=lambda y, mean: call("xlogy", y, mean) - (mean + call("logfact", y)),
        tails=lambda y, mean: gamma_tails(mean, call("fmax", call("floor", y) + 1, LEAST), 1)[::-1],
        saturated=centred_on,
        updates={0: ("dgamma", lambda y, s: (y, s))},
        polynomial=lambda y, mean: (y * _log(mean) - mean, _log(mean)),
        beyond_mean=(),
        more_data=lambda rng, by, mean: poisson_draw(rng, by * mean),
        fixed_support=True,
        event=lambda mean: call("log", mean),
        expansion="dispersion",
    ),
    "dnegbin": _count(
        {"probability": PROBABILITY, "size": NON_NEGATIVE},
        log_pdf=_negative_binomial_log_pdf,
        draw=lambda rng, p, r: poisson_draw(rng, rng.standard_gamma(r) * (1 - p) / p),
        typical=lambda p, r: np.round(r * (1 - p) / p),
        stan="neg_binomial",
        stan_args=lambda p, r: (r + TINY, p / (1 - p)),
        formula=_negative_binomial_formula,
        tails=lambda y, p, r: beta_tails(p, r + TINY, call("fmin", call("floor", y), VAST) + 1),
        aliases=("dnbinom",),
        saturated=lambda y, p, r: (r / (r + y), r),
        plug_in=(lambda p, r: (r * (1 - p) / p, p), lambda mean, p: (p, mean * p / (1 - p))),
        updates={0: ("dbeta", lambda y, s, r: (r, y))},
        polynomial=_negative_binomial_polynomial,
        remainder=lambda y, p, r: special.gammaln(_usable(r) + y),
        fixed_support=True,
    ),
    "dcat": _count(
        {"probabilities": WEIGHTS},
        draw=_categorical_draw,
        typical=lambda p: p.argmax(-1) + 1.0,
        ends=lambda p: (1.0, float(p.shape[0])),
        stan="categorical",
        stan_args=lambda p: (p / call("sum", p),),
        formula=lambda y, p: call("log", call("select", p, y) / call("sum", p)),
        tails=_categorical_tails,
        saturated=lambda y, p: (_one_hot(y, p.shape[-1]),),
        updates={0: ("ddirch", lambda y, s: (_one_hot(y, s.shape[1]), 0.0))},
        tally=_one_hot,
        fixed_support=True,
    ),
    "dbetabin": _count(
        {"first shape": POSITIVE, "second shape": POSITIVE, "size": COUNT},
        log_pdf=_beta_binomial_log_pdf,
        table=_beta_binomial_table,
        formula=_beta_binomial_formula,
        draw=lambda rng, a, b, n: rng.binomial(n.astype(np.int64), rng.beta(a, b)),
        typical=lambda a, b, n: np.round(n * a / (a + b)),
        ends=lambda a, b, n: (0.0, n),
        stan="beta_binomial",
        stan_args=lambda a, b, n: (n, a, b),
        stan_integers=(0, 1),
    ),
    # Fisher's non-central hypergeometric, with JAGS's arguments.
    "dhyper": _count(
        dict.fromkeys(("first group", "second group", "number drawn"), COUNT)
        | {"odds ratio": POSITIVE},
        log_pdf=_urn_log_pdf,
        table=_urn_log_table,
        draw=lambda rng, *args: _categorical_draw(rng, np.exp(_urn_log_table(*args))) - 1,
        typical=lambda *args: _urn_log_table(*args).argmax(-1) * 1.0,
        ends=lambda n1, n2, m, odds: (call("fmax", m - n2, 0), call("fmin", n1, m)),
        formula=_urn_formula,
    ),
    # Which interval a value lies in, counted from 0. Most uses become censoring when compiled.
    "dinterval": _count(
        {"value": REAL, "cut points": CUT_POINTS},
        draw=lambda rng, t, cuts: _interval(t, cuts),
        typical=_interval,
        ends=lambda t, cuts: (0.0, float(cuts.shape[0])),
        formula=lambda y, t, cuts: call("log", call("==", y, call("sum", call(">", t, cuts)))),
        tails=lambda y, t, cuts: _certain(y, call("sum", call(">", t, cuts))),
    ),
    # An observed total of counts. Its arguments are added up when it is compiled.
    "dsum": _count(
        {"sum": COUNT},
        draw=lambda rng, parts: parts,
        typical=lambda parts: parts,
        ends=lambda parts: (parts, parts),
        formula=lambda y, parts: call("log", call("==", y, parts)),
        tails=_certain,
    ),
}

# OpenBUGS lets an observed count be fractional, as it is after a continuity correction.
_fractional = partial(
    replace,
    support=NON_NEGATIVE,
    aliases=(),
    fixed_support=None,
    **dict.fromkeys(("updates", "polynomial", "more_data", "trials", "event", "expansion")),
)
FRACTIONAL = {
    "fractional dbin": _fractional(
        DISCRETE["dbin"],
        parameters={"probability": PROBABILITY, "size": NON_NEGATIVE},
        draw=lambda rng, p, n: rng.binomial(np.round(n).astype(np.int64), p),
    ),
    "fractional dpois": _fractional(DISCRETE["dpois"]),
}
