"""Each function, declared once with its NumPy form and its Stan form."""

from collections.abc import Callable
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from evisyn.arrays import Floats
from evisyn.model.expressions import Call, Const, Expr, Ref, number
from evisyn.model.functions.areas import AREAS
from evisyn.model.functions.arrays import ARRAYS, cholesky, inverse, log_det, square
from evisyn.model.functions.base import Function, ShapeError, describe
from evisyn.model.functions.scalar import SCALAR
from evisyn.model.functions.transforms import TRANSFORMS, triangle_side

__all__ = [
    "FUNCTIONS",
    "INVERSE_LINKS",
    "Function",
    "ShapeError",
    "apply",
    "call",
    "cholesky",
    "computed",
    "describe",
    "inverse",
    "log_det",
    "of_rank",
    "square",
    "triangle_side",
]

FUNCTIONS: dict[str, Function] = SCALAR | AREAS | ARRAYS | TRANSFORMS

INVERSE_LINKS = {"log": "exp", "logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}
_PRODUCTS = {(1, 1): "inprod", (1, 2): "vector_matrix", (2, 1): "matrix_vector"}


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
    if name == "%*%":
        ranks = len(args[0].shape), len(args[1].shape)
        name = _PRODUCTS.get(ranks, "matrix_matrix") if all(ranks) else "*"
    function = FUNCTIONS[name]
    if function.arity is not None and len(args) != function.arity:
        raise ShapeError(f"takes {function.arity} argument(s), but was given {len(args)}")
    if function.ranks is None:
        shapes = {arg.shape for arg in args if arg.shape}
        if len(shapes) > 1:
            raise ShapeError("cannot combine " + " with ".join(map(describe, sorted(shapes))))
        return Call(name, args, shapes.pop() if shapes else ())
    if function.ranks:
        args = tuple(map(of_rank, args, function.ranks, strict=True))
    return Call(name, args, function.shape(*(arg.shape for arg in args)))


def apply(expr: Call, values: list[Floats]) -> Floats:
    """The NumPy form of a call, given the values of its arguments."""
    function = FUNCTIONS[expr.function]
    if function.ranks is None and expr.shape:
        rank = 2 + len(expr.shape)
        values = [x.reshape(x.shape + (1,) * (rank - x.ndim)) for x in values]
    return np.asarray(function.numpy(*values), dtype=float)


def computed(build: Callable[..., Any], *values: Floats) -> Any:
    """The expression or expressions that `build` makes of its arguments, at these values."""

    def value_of(expr: Any) -> Any:
        if isinstance(expr, Call):
            return apply(expr, value_of(expr.args))
        if isinstance(expr, Const | Ref):
            return values[expr.nodes.flat[0]] if isinstance(expr, Ref) else expr.value[:, None]
        return expr and list(map(value_of, expr))

    return value_of(build(*(Ref(np.full((1, *x.shape[2:]), at)) for at, x in enumerate(values))))
