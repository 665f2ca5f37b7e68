"""Interval arithmetic: limits that an expression cannot pass, given those of its nodes."""

import numpy as np

from evisyn.arrays import Floats
from evisyn.model.expressions import Call, Const, Expr, Ref
from evisyn.model.functions import apply

type Interval = tuple[Floats, Floats]

TESTS = {"<", "<=", ">", ">=", "==", "!=", "&&", "||", "!", "step", "equals"}
_SHARES = {"ilogit", "phi", "icloglog", "probability"}
_INCREASING = {"+", "sum", "c", "fmin", "fmax", "min", "max", "mean", "round", "floor", "exp"}


def interval(expr: Expr, lower: Floats, upper: Floats) -> Interval:
    """The least and greatest values, of shape (rows or 1, *shape). They may be too far apart."""
    if isinstance(expr, Const):
        return expr.value, expr.value
    if isinstance(expr, Ref):
        return lower[expr.nodes], upper[expr.nodes]
    far = np.full((1, *expr.shape), np.inf)
    if not isinstance(expr, Call):
        return -far, far
    with np.errstate(all="ignore"):
        low, high = _applied(expr, [interval(arg, lower, upper) for arg in expr.args])
    return np.fmax(low, -far), np.fmin(high, far)


def _applied(expr: Call, ends: list[Interval]) -> tuple[Floats | float, Floats | float]:
    """NaN means no limit."""

    def at(*values: Floats) -> Floats:
        return apply(expr, [value[:, None] for value in values])[:, 0]

    name, (a, b), (c, d) = expr.function, ends[0], ends[-1]
    if name in TESTS or name in _SHARES:
        return 0, 1
    if name in _INCREASING:
        return at(*(low for low, _ in ends)), at(*(high for _, high in ends))
    if name == "sqrt":
        return at(np.maximum(a, 0)), at(b)
    if name == "negate":
        return -b, -a
    if name == "-":
        return at(a, d), at(b, c)
    if name == "select":
        return a.min(axis=1), b.max(axis=1)
    if name in ("*", "/"):
        if name == "/":
            expr = Call("*", expr.args, expr.shape)
            c, d = np.where(c >= 0, 1 / d, -np.inf), np.where(c >= 0, 1 / np.abs(c), np.inf)
        corners = np.array([at(x, y) for x in (a, b) for y in (c, d)])
        return corners.min(axis=0), corners.max(axis=0)
    if name == "ifelse" and not expr.shape:
        return np.minimum(ends[1][0], c), np.maximum(ends[1][1], d)
    if name == "pow" and not expr.shape:
        never_negative = (a >= 0) | ((c == d) & (c % 2 == 0))
        share = (a >= 0) & (b <= 1) & (c >= 0)
        return np.where(never_negative, 0, np.nan), np.where(share, 1, np.nan)
    return np.nan, np.nan
