"""Functions of vectors and matrices."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from scipy import special

from evisyn.arrays import Floats, Shape
from evisyn.model.functions.base import Function, ShapeError, describe


def _reduction(numpy: Callable[..., Any], stan: str) -> Function:
    return Function(lambda x: numpy(_flat(x), axis=-1), stan, ranks=(None,))


def _standard_deviation(x: Floats, axis: int) -> Any:
    return np.sqrt(x.var(axis=axis) * x.shape[axis] / (x.shape[axis] - 1))


def _flat(x: Floats) -> Floats:
    return x.reshape(*x.shape[:2], prod(x.shape[2:]))


def _concatenate(*parts: Floats) -> Floats:
    lead = np.broadcast_shapes(*(part.shape[:2] for part in parts))
    flat = [_flat(part) for part in parts]
    return np.concatenate([np.broadcast_to(x, (*lead, x.shape[2])) for x in flat], axis=-1)


def _select(options: Floats, index: Floats) -> Floats:
    valid = (index >= 1) & (index <= options.shape[2]) & (index == np.round(index))
    spread = (..., *[None] * (options.ndim - 3))
    position = np.where(valid, index - 1, 0).astype(int)[spread][:, :, None]
    return np.where(valid[spread], np.take_along_axis(options, position, axis=2)[:, :, 0], np.nan)


def _where_defined(operation: Callable[[Floats], Floats], matrices: Floats) -> Floats:
    """Apply `operation` to a stack of matrices, with NaN for those where it fails."""
    try:
        return operation(matrices)
    except np.linalg.LinAlgError:
        if matrices.ndim == 2:
            return np.full_like(matrices, np.nan)
        return np.stack([_where_defined(operation, part) for part in matrices])


def cholesky(matrices: Floats) -> Floats:
    return _where_defined(np.linalg.cholesky, matrices)


def inverse(matrices: Floats) -> Floats:
    found = _where_defined(np.linalg.inv, matrices)
    # Rounding must not spoil symmetry, which Stan checks to a fixed number of decimal places.
    symmetric = (matrices == np.swapaxes(matrices, -1, -2)).all(axis=(-1, -2), keepdims=True)
    return np.where(symmetric, (found + np.swapaxes(found, -1, -2)) / 2, found)


def _same_length(a: Shape, b: Shape) -> Shape:
    if a != b:
        raise ShapeError(f"needs arguments of the same length, but found {a[0]} and {b[0]}")
    return ()


def square(shape: Shape) -> Shape:
    if shape[0] != shape[1]:
        raise ShapeError(f"needs a square matrix, but found {describe(shape)}")
    return shape


def log_det(matrices: Floats) -> Floats:
    """Of positive definite matrices; NaN for others."""
    total: Floats = 2 * np.log(np.diagonal(cholesky(matrices), axis1=-2, axis2=-1)).sum(-1)
    return total


def _matrix_exponential(matrices: Floats) -> Floats:
    from scipy.linalg import expm

    finite = np.isfinite(matrices).all(axis=(-1, -2), keepdims=True)
    return np.where(finite, expm(np.where(finite, matrices, 0)), np.nan)


def _product_shape(left: Shape, right: Shape) -> Shape:
    if left[-1] != right[0]:
        raise ShapeError(f"cannot multiply {describe(left)} by {describe(right)}")
    return left[:-1] + right[1:]


def _ordering(numpy: Callable[[Floats], Any]) -> Callable[[Floats], Floats]:
    return lambda x: np.where(np.isnan(x).any(-1, keepdims=True), np.nan, numpy(x))


def _order(x: Floats) -> Any:
    return np.argsort(x, axis=-1, kind="stable") + 1


def _interpolate(x: Floats, knots: Floats, values: Floats) -> Floats:
    share = np.clip((x[..., None] - knots[..., :-1]) / np.diff(knots), 0, 1)
    value: Floats = values[..., 0] + (share * np.diff(values)).sum(-1)
    return value


_SELECT = """real select_option(vector options, real index) {
  real chosen = not_a_number();
  for (k in 1:rows(options)) if (index == k) chosen = options[k];
  return chosen;
}"""
SELECT_ROW = """vector select_row(matrix options, real index) {
  vector[cols(options)] chosen = rep_vector(not_a_number(), cols(options));
  for (k in 1:rows(options)) if (index == k) chosen = options[k]';
  return chosen;
}"""
# stanli has no `prod` inside a branch on a parameter.
_PRODUCT = """real product_of(vector x) {
  real product = 1;
  for (k in 1:rows(x)) product *= x[k];
  return product;
}"""
_RANK = """vector ranks_of(vector x) {
  vector[rows(x)] place = rep_vector(0, rows(x));
  for (i in 1:rows(x)) for (j in 1:rows(x))
    place[i] += j <= i ? step(x[i] - x[j]) : 1 - step(x[j] - x[i]);
  return place;
}"""
_DEFINITE = """real is_definite(matrix given) {
  matrix[rows(given), rows(given)] left = given;
  real valid = 1;
  for (k in 1:rows(given)) {
    valid *= 1 - step(-left[k, k]);
    for (i in (k + 1):rows(given)) for (j in (k + 1):rows(given))
      left[i, j] -= left[i, k] * left[k, j] / (valid * left[k, k] + (1 - valid));
  }
  return valid;
}"""
_INTERPOLATE = """real interpolate(real x, vector knots, vector values) {
  real value = values[1];
  for (k in 2:rows(knots))
    value += (values[k] - values[k - 1])
             * fmin(fmax((x - knots[k - 1]) / (knots[k] - knots[k - 1]), 0), 1);
  return value;
}"""


def _of_vector(numpy: Callable[[Floats], Any], stan: str, definition: str = "") -> Function:
    return Function(_ordering(numpy), stan, ranks=(1,), shape=lambda x: x, definition=definition)


def _product(numpy: Callable[..., Any], stan: str, ranks: tuple[int, int]) -> Function:
    return Function(numpy, stan, 2, ranks=ranks, shape=_product_shape, internal=True)


ARRAYS: dict[str, Function] = {
    "sum": _reduction(np.sum, "sum({0})"),
    "prod": replace(_reduction(np.prod, "product_of(to_vector({0}))"), definition=_PRODUCT),
    "mean": _reduction(np.mean, "mean({0})"),
    "sd": _reduction(_standard_deviation, "sd({0})"),
    "min": _reduction(np.min, "min({0})"),
    "max": _reduction(np.max, "max({0})"),
    "inprod": Function(np.vecdot, "dot_product({0}, {1})", 2, ranks=(1, 1), shape=_same_length),
    "inverse": Function(inverse, "inverse({0})", ranks=(2,), shape=square),
    "c": Function(
        _concatenate, "", None, ranks=(), shape=lambda *shapes: (sum(map(prod, shapes)),)
    ),
    "logdet": Function(
        lambda x: np.linalg.slogdet(x).logabsdet,
        "log_determinant({0})",
        ranks=(2,),
        shape=lambda shape: square(shape)[:0],
    ),
    "mexp": Function(_matrix_exponential, "matrix_exp({0})", ranks=(2,), shape=square),
    "t": Function(lambda x: np.swapaxes(x, -1, -2), "({0})'", ranks=(2,), shape=lambda s: s[::-1]),
    "sort": _of_vector(np.sort, "sort_asc({0})"),
    "order": _of_vector(_order, ""),
    "rank": _of_vector(lambda x: _order(_order(x)), "ranks_of({0})", _RANK),
    "interp.lin": Function(
        _interpolate,
        "interpolate({0}, {1}, {2})",
        3,
        ranks=(0, 1, 1),
        shape=lambda x, knots, values: _same_length(knots, values),
        definition=_INTERPOLATE,
    ),
    "matrix_matrix": _product(np.matmul, "(({0}) * ({1}))", (2, 2)),
    "matrix_vector": _product(lambda a, x: np.vecdot(a, x[:, :, None]), "(({0}) * ({1}))", (2, 1)),
    "vector_matrix": _product(lambda x, a: (x[..., None] * a).sum(-2), "(({1})' * ({0}))", (1, 2)),
    "log_sum_exp": Function(
        lambda x: special.logsumexp(x, axis=-1), "log_sum_exp({0})", ranks=(1,), internal=True
    ),
    # 1 for a symmetric matrix that is positive definite, and otherwise 0.
    "definite": Function(
        lambda x: np.isfinite(log_det(x)),
        "is_definite({0})",
        ranks=(2,),
        definition=_DEFINITE,
        internal=True,
    ),
    "as_matrix": Function(
        lambda x: x[..., None],
        "to_matrix({0})",
        ranks=(1,),
        shape=lambda shape: (*shape, 1),
        internal=True,
    ),
    # An array indexed by an unknown: the options lie along the first axis, counted from 1.
    "select": Function(
        _select,
        "select_option({0}, {1})",
        2,
        ranks=(None, 0),
        shape=lambda options, index: options[1:],
        definition=_SELECT,
        internal=True,
    ),
}
