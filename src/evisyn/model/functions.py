"""Each function, declared once with its NumPy form and its Stan form.

NumPy forms take arrays of shape (rows, draws, *shape), where rows and draws may be 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import isqrt, prod
from typing import Any

import numpy as np
from scipy import special

from evisyn.arrays import Floats, Shape
from evisyn.model.expressions import Call, Const, Expr, Ref, number


class ShapeError(ValueError):
    """Arguments do not fit a function or distribution. The compiler adds the line."""


@dataclass(frozen=True)
class Function:
    """`ranks` is None for a function applied element by element.

    `stan` is a template over the arguments. An elementwise function has `stan_vector` when Stan
    can apply it to whole vectors. `precedence` is that of an infix form, and 0 otherwise.
    `definition` is the Stan source of a helper that the template calls.
    """

    numpy: Callable[..., Any]
    stan: str
    arity: int | None = 1
    stan_vector: str | None = None
    precedence: int = 0
    ranks: tuple[int | None, ...] | None = None
    shape: Callable[..., Shape] = lambda *shapes: ()
    definition: str = ""
    internal: bool = False


def _elementwise(numpy: Callable[..., Any], stan: str, arity: int = 1, **more: Any) -> Function:
    return Function(numpy, stan, arity, stan_vector=stan, **more)


def _test(numpy: Callable[..., Any], condition: str, arity: int = 2) -> Function:
    return Function(lambda *args: numpy(*args) * 1.0, f"({condition} ? 1.0 : 0.0)", arity)


def _reduction(numpy: Callable[..., Any], stan: str) -> Function:
    return Function(lambda x: numpy(_flat(x), axis=-1), stan, ranks=(None,))


def _flat(x: Floats) -> Floats:
    return x.reshape(*x.shape[:2], prod(x.shape[2:]))


def _multiply(a: Floats, b: Floats) -> Floats:
    # In BUGS 0 * log(0) is 0, and hand-written deviances with zero cells rely on it.
    product = a * b
    return np.where((a == 0) | (b == 0), 0.0, product) if np.isnan(product).any() else product


def _concatenate(*parts: Floats) -> Floats:
    lead = np.broadcast_shapes(*(part.shape[:2] for part in parts))
    flat = [_flat(part) for part in parts]
    return np.concatenate([np.broadcast_to(x, (*lead, x.shape[2])) for x in flat], axis=-1)


def _select(options: Floats, index: Floats) -> Floats:
    valid = (index >= 1) & (index <= options.shape[2]) & (index == np.round(index))
    spread = (..., *[None] * (options.ndim - 3))
    position = np.where(valid, index - 1, 0).astype(int)[spread][:, :, None]
    return np.where(valid[spread], np.take_along_axis(options, position, axis=2)[:, :, 0], np.nan)


def _simplex_from(logits: Floats) -> Floats:
    left = np.cumsum(special.log_expit(-logits), axis=-1)
    edge = np.zeros_like(logits[..., :1])
    share = np.concatenate([special.log_expit(logits), edge], axis=-1)
    shares: Floats = np.exp(share + np.concatenate([edge, left], axis=-1))
    return shares


def _simplex_to(shares: Floats) -> Floats:
    rest = np.cumsum(shares[..., ::-1], axis=-1)[..., ::-1]
    return np.log(shares[..., :-1]) - np.log(rest[..., 1:])


def triangle_side(entries: int) -> int:
    return (isqrt(8 * entries + 1) - 1) // 2


def _positive_definite_from(entries: Floats) -> Floats:
    side = triangle_side(entries.shape[-1])
    row, column = np.tril_indices(side)
    factor = np.zeros((*entries.shape[:-1], side, side))
    factor[..., row, column] = np.where(row == column, np.exp(entries), entries)
    return factor @ np.swapaxes(factor, -1, -2)


def _positive_definite_to(matrix: Floats) -> Floats:
    row, column = np.tril_indices(matrix.shape[-1])
    entries = cholesky(matrix)[..., row, column]
    return np.where(row == column, np.log(np.abs(entries)), entries)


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
    return _where_defined(np.linalg.inv, matrices)


def _same_length(a: Shape, b: Shape) -> Shape:
    if a != b:
        raise ShapeError(f"needs arguments of the same length, but found {a[0]} and {b[0]}")
    return ()


def _square(shape: Shape) -> Shape:
    if shape[0] != shape[1]:
        raise ShapeError(f"needs a square matrix, but found {describe(shape)}")
    return shape


_SELECT = """real select_option(vector options, real index) {
  real chosen = 0;
  for (k in 1:rows(options)) chosen += index == k ? options[k] : 0;
  return chosen;
}"""
_SIMPLEX = """vector simplex_from(vector logits) {
  return exp(append_row(log_inv_logit(logits), 0)
             + append_row(0, cumulative_sum(log1m_inv_logit(logits))));
}"""
_POSITIVE_DEFINITE = """matrix positive_definite_from(vector entries, int side) {
  matrix[side, side] root = rep_matrix(0, side, side);
  int k = 1;
  for (i in 1:side) for (j in 1:i) {
    root[i, j] = i == j ? exp(entries[k]) : entries[k];
    k += 1;
  }
  return multiply_lower_tri_self_transpose(root);
}"""

FUNCTIONS: dict[str, Function] = {
    "+": _elementwise(np.add, "{0} + {1}", 2, precedence=1),
    "-": _elementwise(np.subtract, "{0} - {1}", 2, precedence=1),
    "*": Function(_multiply, "{0} * {1}", 2, "{0} .* {1}", precedence=2),
    "/": Function(np.divide, "{0} / {1}", 2, "{0} ./ {1}", precedence=2),
    "negate": _elementwise(np.negative, "-{0}", precedence=3, internal=True),
    "pow": _elementwise(np.power, "pow({0}, {1})", 2),
    "<": _test(np.less, "{0} < {1}"),
    "<=": _test(np.less_equal, "{0} <= {1}"),
    ">": _test(np.greater, "{0} > {1}"),
    ">=": _test(np.greater_equal, "{0} >= {1}"),
    "==": _test(np.equal, "{0} == {1}"),
    "!=": _test(np.not_equal, "{0} != {1}"),
    "&&": _test(np.logical_and, "{0} != 0 && {1} != 0"),
    "||": _test(np.logical_or, "{0} != 0 || {1} != 0"),
    "!": _test(np.logical_not, "{0} == 0", 1),
    "step": _test(lambda x: x >= 0, "{0} >= 0", 1),
    "equals": _test(lambda a, b: np.abs(a - b) < 1e-12, "abs({0} - ({1})) < 1e-12"),
    "ifelse": Function(lambda c, a, b: np.where(c != 0, a, b), "({0} != 0 ? {1} : {2})", 3),
    "abs": _elementwise(np.abs, "abs({0})"),
    "exp": _elementwise(np.exp, "exp({0})"),
    "log": _elementwise(np.log, "log({0})"),
    "sqrt": _elementwise(np.sqrt, "sqrt({0})"),
    "cos": _elementwise(np.cos, "cos({0})"),
    "sin": _elementwise(np.sin, "sin({0})"),
    "logit": _elementwise(special.logit, "logit({0})"),
    "ilogit": _elementwise(special.expit, "inv_logit({0})"),
    "probit": _elementwise(special.ndtri, "inv_Phi({0})"),
    "phi": _elementwise(special.ndtr, "Phi({0})"),
    "cloglog": _elementwise(lambda p: np.log(-np.log1p(-p)), "log(-log1m({0}))"),
    "icloglog": _elementwise(lambda x: -np.expm1(-np.exp(x)), "inv_cloglog({0})"),
    "loggam": _elementwise(special.gammaln, "lgamma({0})"),
    "logfact": _elementwise(lambda x: special.gammaln(x + 1), "lgamma({0} + 1)"),
    "sum": _reduction(np.sum, "sum({0})"),
    "prod": _reduction(np.prod, "prod({0})"),
    "mean": _reduction(np.mean, "mean({0})"),
    "sd": _reduction(lambda x, axis: np.std(x, axis=axis, ddof=1), "sd({0})"),
    "min": _reduction(np.min, "min({0})"),
    "max": _reduction(np.max, "max({0})"),
    "inprod": Function(np.vecdot, "dot_product({0}, {1})", 2, ranks=(1, 1), shape=_same_length),
    "inverse": Function(inverse, "inverse({0})", ranks=(2,), shape=_square),
    "c": Function(
        _concatenate, "", None, ranks=(), shape=lambda *shapes: (sum(map(prod, shapes)),)
    ),
    "fmin": _elementwise(np.minimum, "fmin({0}, {1})", 2, internal=True),
    "fmax": _elementwise(np.maximum, "fmax({0}, {1})", 2, internal=True),
    "inv_sqrt": _elementwise(lambda x: 1 / np.sqrt(x), "inv_sqrt({0})", internal=True),
    "log_diff_exp": _elementwise(
        lambda a, b: a + np.log(-np.expm1(b - a)), "log_diff_exp({0}, {1})", 2, internal=True
    ),
    "log1m": _elementwise(lambda x: np.log1p(-x), "log1m({0})", internal=True),
    "xlogy": _elementwise(special.xlogy, "lmultiply({0}, {1})", 2, internal=True),
    "log_add_exp": _elementwise(np.logaddexp, "log_sum_exp({0}, {1})", 2, internal=True),
    "log_sum_exp": Function(
        lambda x: special.logsumexp(x, axis=-1), "log_sum_exp({0})", ranks=(1,), internal=True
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
    "simplex_from": Function(
        _simplex_from,
        "simplex_from({0})",
        ranks=(1,),
        shape=lambda shape: (shape[0] + 1,),
        definition=_SIMPLEX,
        internal=True,
    ),
    "simplex_to": Function(
        _simplex_to, "", ranks=(1,), shape=lambda shape: (shape[0] - 1,), internal=True
    ),
    "positive_definite_from": Function(
        _positive_definite_from,
        "positive_definite_from({0}, {size})",
        ranks=(1,),
        shape=lambda shape: (triangle_side(shape[0]),) * 2,
        definition=_POSITIVE_DEFINITE,
        internal=True,
    ),
    "positive_definite_to": Function(
        _positive_definite_to,
        "",
        ranks=(2,),
        shape=lambda shape: (shape[0] * (shape[0] + 1) // 2,),
        internal=True,
    ),
}

INVERSE_LINKS = {"log": "exp", "logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}


def describe(shape: Shape) -> str:
    if not shape:
        return "a single number"
    if len(shape) == 1:
        return f"a vector of length {shape[0]}"
    return f"a {' x '.join(map(str, shape))} array"


def of_rank(expr: Expr, rank: int | None) -> Expr:
    """`expr` as a number, vector or matrix. A slice of length one may stand for any of them."""
    if rank is None:
        return expr if expr.shape else of_rank(expr, 1)
    if len(expr.shape) == rank:
        return expr
    if prod(expr.shape) != 1:
        wanted = ("a single number", "a vector", "a matrix")[rank]
        raise ShapeError(f"needs {wanted}, but found {describe(expr.shape)}")
    if isinstance(expr, Const):
        return Const(expr.value.reshape(-1, *[1] * rank), expr.name)
    if isinstance(expr, Ref):
        return Ref(expr.nodes.reshape(-1, *[1] * rank))
    scalar = call("sum", expr) if expr.shape else expr
    return reduce(lambda inner, name: call(name, inner), ("c", "as_matrix")[:rank], scalar)


def call(name: str, *operands: Expr | float) -> Expr:
    """Apply a function, checking the shapes of its arguments."""
    args = tuple(number(x) if isinstance(x, int | float) else x for x in operands)
    if name in ("min", "max") and len(args) > 1:
        extremes = (call(name, arg) if arg.shape else arg for arg in args)
        return reduce(lambda a, b: call("f" + name, a, b), extremes)
    function = FUNCTIONS[name]
    if function.arity is not None and len(args) != function.arity:
        raise ShapeError(f"takes {function.arity} argument(s), but was given {len(args)}")
    if function.ranks is None:
        shapes = {arg.shape for arg in args if arg.shape}
        if len(shapes) > 1:
            raise ShapeError("cannot combine " + " with ".join(map(describe, sorted(shapes))))
        return Call(name, args, shapes.pop() if shapes else ())
    if function.ranks:
        args = tuple(map(of_rank, args, function.ranks))
    return Call(name, args, function.shape(*(arg.shape for arg in args)))


def apply(expr: Call, values: list[Floats]) -> Floats:
    """The NumPy form of a call, given the values of its arguments."""
    function = FUNCTIONS[expr.function]
    if function.ranks is None and expr.shape:
        rank = 2 + len(expr.shape)
        values = [x.reshape(x.shape + (1,) * (rank - x.ndim)) for x in values]
    return np.asarray(function.numpy(*values), dtype=float)
