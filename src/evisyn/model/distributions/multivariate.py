"""Distributions of vectors and matrices, in BUGS's parameterisations."""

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
    total,
)
from evisyn.model.distributions.discrete import TINY
from evisyn.model.expressions import Expr, number
from evisyn.model.functions import ShapeError, call, cholesky, describe, inverse, log_det, square


def _normal_shape(mean: Shape, precision: Shape) -> Shape:
    if precision != mean * 2:
        raise ShapeError(f"has {describe(mean)} as mean but {describe(precision)} as precision")
    return mean


def _normal_log_pdf(x: Floats, mean: Floats, precision: Floats) -> Floats:
    gap = x - mean
    distance = np.vecdot(gap, (precision @ gap[..., None])[..., 0])
    density: Floats = 0.5 * (log_det(precision) - x.shape[-1] * np.log(2 * np.pi) - distance)
    return density


def _normal_draw(rng: np.random.Generator, mean: Floats, precision: Floats) -> Floats:
    root = np.swapaxes(cholesky(precision), -1, -2)
    return mean + np.linalg.solve(root, rng.standard_normal((*mean.shape, 1)))[..., 0]


def _t_log_pdf(x: Floats, mean: Floats, precision: Floats, k: Floats) -> Floats:
    side, gap = x.shape[-1], x - mean
    distance = np.vecdot(gap, (precision @ gap[..., None])[..., 0])
    gammas = special.gammaln((k + side) / 2) - special.gammaln(k / 2)
    scale = log_det(precision) - side * np.log(k * np.pi)
    density: Floats = gammas + scale / 2 - (k + side) / 2 * np.log1p(distance / k)
    return density


def _t_draw(rng: np.random.Generator, mean: Floats, precision: Floats, k: Floats) -> Floats:
    return _normal_draw(rng, mean, precision * (rng.chisquare(k) / k)[..., None, None])


def _multinomial_formula(y: Expr, p: Expr, n: Expr) -> Expr:
    cells = call("-", call("xlogy", y, call("/", p, call("sum", p))), call("logfact", y))
    return total(call("sum", cells), call("logfact", n), call("log", call("==", call("sum", y), n)))


def _dirichlet_draw(rng: np.random.Generator, alpha: Floats) -> Floats:
    # On the log scale, because gamma draws with small shapes underflow.
    logs = np.log(rng.standard_gamma(alpha + 1)) + np.log(rng.random(alpha.shape)) / alpha
    return np.asarray(special.softmax(logs, axis=-1))


def _multinomial_log_pdf(y: Floats, p: Floats, n: Floats) -> Floats:
    cells = special.xlogy(y, p / p.sum(-1, keepdims=True)) - special.gammaln(y + 1)
    return np.where(y.sum(-1) == n, special.gammaln(n + 1) + cells.sum(-1), -np.inf)


def _wishart_log_pdf(x: Floats, r: Floats, k: Floats) -> Floats:
    side = x.shape[-1]
    gammas = special.gammaln((k[..., None] - np.arange(side)) / 2).sum(-1)
    scale = k * side / 2 * np.log(2) + side * (side - 1) / 4 * np.log(np.pi) + gammas
    kernel = k * log_det(r) + (k - side - 1) * log_det(x) - (r * x).sum(axis=(-1, -2))
    return np.asarray(np.where(k > side - 1, kernel / 2 - scale, -np.inf))


def _wishart_formula(x: Expr, r: Expr, k: Expr) -> Expr:
    side = x.shape[0]
    gammas = call("sum", call("loggam", call("/", call("-", k, number(np.arange(side))), 2)))
    scale = total(call("*", k, side * np.log(2)), side * (side - 1) / 2 * np.log(np.pi))
    powers = call("*", k, call("logdet", r)), call("*", call("-", k, side + 1), call("logdet", x))
    kernel = call("-", total(*powers), call("+", scale, call("sum", call("*", r, x))))
    return call("-", call("/", kernel, 2), gammas)


def _wishart_draw(rng: np.random.Generator, r: Floats, k: Floats) -> Floats:
    side = np.arange(r.shape[-1])
    freedom = k[..., None] - side
    bartlett = np.tril(rng.standard_normal(r.shape), -1)
    bartlett[..., side, side] = np.sqrt(rng.chisquare(np.where(freedom > 0, freedom, np.nan)))
    root = cholesky(inverse(r)) @ bartlett
    return np.asarray(root @ np.swapaxes(root, -1, -2))


MULTIVARIATE = {
    "dmnorm": Distribution(
        {"mean": VECTOR, "precision": POSITIVE_DEFINITE},
        VECTOR,
        log_pdf=_normal_log_pdf,
        draw=_normal_draw,
        typical=lambda mean, precision: mean,
        shape=_normal_shape,
        stan="multi_normal_prec",
    ),
    "dmnorm.vcov": Distribution(
        {"mean": VECTOR, "covariance": POSITIVE_DEFINITE},
        VECTOR,
        log_pdf=lambda x, mean, covariance: _normal_log_pdf(x, mean, inverse(covariance)),
        draw=lambda rng, mean, covariance: _normal_draw(rng, mean, inverse(covariance)),
        typical=lambda mean, covariance: mean,
        shape=_normal_shape,
        stan="multi_normal",
    ),
    "dmt": Distribution(
        {"mean": VECTOR, "precision": POSITIVE_DEFINITE, "degrees of freedom": POSITIVE},
        VECTOR,
        log_pdf=_t_log_pdf,
        draw=_t_draw,
        typical=lambda mean, precision, k: mean,
        shape=lambda mean, precision, k: _normal_shape(mean, precision),
        stan="multi_student_t",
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
        typical=lambda alpha: alpha / alpha.sum(-1, keepdims=True),
        shape=lambda alpha: alpha,
        stan="dirichlet",
        level=lambda alpha: alpha <= 1,
    ),
    "dmulti": Distribution(
        {"probabilities": WEIGHTS, "size": COUNT},
        COUNTS,
        log_pdf=_multinomial_log_pdf,
        draw=lambda rng, p, n: rng.multinomial(n.astype(np.int64), p / p.sum(-1, keepdims=True)),
        typical=lambda p, n: np.round(n[..., None] * p / p.sum(-1, keepdims=True)),
        shape=lambda p, n: p,
        stan="multinomial",
        stan_args=lambda p, n: (call("+", call("/", p, call("sum", p)), TINY),),
        stan_integers=(0,),
        formula=_multinomial_formula,
        discrete=True,
    ),
    "dwish": Distribution(
        {"inverse scale": POSITIVE_DEFINITE, "degrees of freedom": POSITIVE},
        POSITIVE_DEFINITE,
        log_pdf=_wishart_log_pdf,
        draw=_wishart_draw,
        typical=lambda r, k: k[..., None, None] * inverse(r),
        shape=lambda r, k: square(r),
        stan="wishart",
        formula=_wishart_formula,
        stan_args=lambda r, k: (k, call("inverse", r)),
    ),
}
