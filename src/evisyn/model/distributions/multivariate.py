"""Distributions of vectors and matrices, in BUGS's parameterisations."""

from functools import partial

import numpy as np
from scipy import special

from evisyn.arrays import Floats, Shape
from evisyn.model.distributions.base import (
    COUNT,
    COUNTS,
    POSITIVE,
    POSITIVE_DEFINITE,
    POSITIVES,
    SIMPLEX,
    VECTOR,
    WEIGHTS,
    Distribution,
    centred_on,
)
from evisyn.model.distributions.discrete import TINY, more_trials
from evisyn.model.expressions import Expr, number
from evisyn.model.functions import ShapeError, call, cholesky, describe, inverse, log_det, square


def _normal_shape(mean: Shape, precision: Shape, *_: Shape) -> Shape:
    if precision != mean * 2:
        raise ShapeError(f"has {describe(mean)} as mean but {describe(precision)} as precision")
    return mean


_centred = partial(
    Distribution,
    support=VECTOR,
    typical=lambda mean, *_: mean,
    shape=_normal_shape,
    saturated=centred_on,
)


def _distance(gap: Floats, precision: Floats) -> Floats:
    return np.asarray(np.vecdot(gap, np.matvec(precision, gap)))


def _normal_log_pdf(x: Floats, mean: Floats, precision: Floats) -> Floats:
    scale = log_det(precision) - x.shape[-1] * np.log(2 * np.pi)
    return np.asarray(scale - _distance(x - mean, precision)) / 2


def _normal_draw(rng: np.random.Generator, mean: Floats, precision: Floats) -> Floats:
    root = np.swapaxes(cholesky(precision), -1, -2)
    return mean + np.linalg.solve(root, rng.standard_normal((*mean.shape, 1)))[..., 0]


def _t_log_pdf(x: Floats, mean: Floats, precision: Floats, k: Floats) -> Floats:
    side, distance = x.shape[-1], _distance(x - mean, precision)
    gammas = special.gammaln((k + side) / 2) - special.gammaln(k / 2)
    scale = log_det(precision) - side * np.log(k * np.pi)
    density: Floats = gammas + scale / 2 - (k + side) / 2 * np.log1p(distance / k)
    return density


def _t_draw(rng: np.random.Generator, mean: Floats, precision: Floats, k: Floats) -> Floats:
    return _normal_draw(rng, mean, precision * (rng.chisquare(k) / k)[..., None, None])


def _multinomial_formula(y: Expr, p: Expr, n: Expr) -> Expr:
    cells = call("xlogy", y, p / call("sum", p)) - call("logfact", y)
    return call("sum", cells) + call("logfact", n) + call("log", call("==", call("sum", y), n))


def _shares(p: Floats) -> Floats:
    return np.asarray(p / p.sum(-1, keepdims=True))


def _dirichlet_draw(rng: np.random.Generator, alpha: Floats) -> Floats:
    # On the log scale, because gamma draws with small shapes underflow.
    logs = np.log(rng.standard_gamma(alpha + 1)) + np.log(rng.random(alpha.shape)) / alpha
    return np.asarray(special.softmax(logs, axis=-1))


def _wishart_formula(x: Expr, r: Expr, k: Expr) -> Expr:
    side = x.shape[0]
    gammas = call("sum", call("loggam", (k - number(np.arange(side))) / 2))
    scale = k * (side * np.log(2)) + side * (side - 1) / 2 * np.log(np.pi) + call("sum", r * x)
    kernel = k * call("logdet", r) + (k - (side + 1)) * call("logdet", x) - scale
    return kernel / 2 - gammas + call("log", call(">", k, side - 1))


def _wishart_draw(rng: np.random.Generator, r: Floats, k: Floats) -> Floats:
    side = np.arange(r.shape[-1])
    freedom = k[..., None] - side
    bartlett = np.tril(rng.standard_normal(r.shape), -1)
    bartlett[..., side, side] = np.sqrt(rng.chisquare(np.where(freedom > 0, freedom, np.nan)))
    root = cholesky(inverse(r)) @ bartlett
    return np.asarray(root @ np.swapaxes(root, -1, -2))


MULTIVARIATE = {
    "dmnorm": _centred(
        {"mean": VECTOR, "precision": POSITIVE_DEFINITE},
        log_pdf=_normal_log_pdf,
        draw=_normal_draw,
        stan="multi_normal_prec",
        symmetric=True,
        expansion="scale",
    ),
    "dmnorm.vcov": _centred(
        {"mean": VECTOR, "covariance": POSITIVE_DEFINITE},
        log_pdf=lambda x, mean, covariance: _normal_log_pdf(x, mean, inverse(covariance)),
        draw=lambda rng, mean, covariance: _normal_draw(rng, mean, inverse(covariance)),
        stan="multi_normal",
    ),
    "dmt": _centred(
        {"mean": VECTOR, "precision": POSITIVE_DEFINITE, "degrees of freedom": POSITIVE},
        log_pdf=_t_log_pdf,
        draw=_t_draw,
        stan="multi_student_t",
        symmetric=True,
        tail_power=lambda mean, precision, k: k,
        stan_args=lambda mean, precision, k: (k, mean, call("inverse", precision)),
    ),
    "ddirch": Distribution(
        {"shapes": POSITIVES},
        SIMPLEX,
        log_pdf=lambda x, alpha: (
            special.gammaln(alpha.sum(-1))
            + (special.xlogy(alpha - 1, x) - special.gammaln(alpha)).sum(-1)
        ),
        draw=_dirichlet_draw,
        typical=_shares,
        shape=lambda alpha: alpha,
        stan="dirichlet",
        level=lambda alpha: alpha <= 1,
        as_prior=("ddirch", lambda alpha: (alpha, 0.0)),
        aliases=("ddirich",),
    ),
    "dmulti": Distribution(
        {"probabilities": WEIGHTS, "size": COUNT},
        COUNTS,
        draw=lambda rng, p, n: rng.multinomial(n.astype(np.int64), _shares(p)),
        typical=lambda p, n: np.round(n[..., None] * _shares(p)),
        shape=lambda p, n: p,
        stan="multinomial",
        stan_args=lambda p, n: (p / call("sum", p) + TINY,),
        stan_integers=(0,),
        # Stan's takes its size from the counts, without a check.
        stan_if=lambda y, p, n: call("==", call("sum", y), n),
        formula=_multinomial_formula,
        discrete=True,
        saturated=lambda y, p, n: (y + TINY, n),
        updates={0: ("ddirch", lambda y, s, n: (y, 0.0))},
        beyond_mean=(),
        more_data=lambda rng, by, p, n: rng.multinomial(more_trials(by, n), _shares(p)),
        trials=lambda p, n: n,
        tally=lambda y, levels: y,
        fixed_support=True,
    ),
    "dwish": Distribution(
        {"inverse scale": POSITIVE_DEFINITE, "degrees of freedom": POSITIVE},
        POSITIVE_DEFINITE,
        draw=_wishart_draw,
        typical=lambda r, k: k[..., None, None] * inverse(r),
        shape=lambda r, k: square(r),
        stan="wishart",
        # stanli's has no gradient in its degrees of freedom, so they must be known.
        stan_if=lambda x, r, k: k,
        formula=_wishart_formula,
        stan_args=lambda r, k: (k, call("inverse", r)),
    ),
}
