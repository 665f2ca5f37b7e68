"""An argument may be out of range for one value of a discrete unknown, and valid for another.

Stan would reject the whole sum, and so cut off part of the posterior. Only that one case must be
impossible. Guards cost time, so interval arithmetic first shows where none is needed.
"""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.inference.discrete.extension import VAST, Extension
from evisyn.model.distributions import base
from evisyn.model.distributions.discrete import TINY
from evisyn.model.expressions import Call, Const, Expr, Ref, number
from evisyn.model.functions import call
from evisyn.model.relations import Logical, Relation, Stochastic

_Interval = tuple[Floats, Floats]

_RANGES = {
    base.POSITIVE: (TINY, np.inf),
    base.POSITIVES: (TINY, np.inf),
    base.NON_NEGATIVE: (0.0, np.inf),
    base.WEIGHTS: (0.0, np.inf),
    base.PROBABILITY: (0.0, 1.0),
}
_SHARES = ("ilogit", "phi", "icloglog", "probability", "step", "equals")
# Functions of a number that is 0 or more, with the most that it may be.
_ROOTS = {"sqrt": np.inf, "log": np.inf, "logit": 1, "probit": 1, "cloglog": 1}
_ROUNDING, _FAR = 1e-12, 1e308


class Guards:
    def __init__(self, extension: Extension) -> None:
        self.extension, self.seen = extension, 0
        self.ends = np.empty((2, 0))
        self._grow()
        for step in extension.original.steps:
            self._learn(step.relation)

    def penalty(self, each: Stochastic, varies: list[bool], open_rows: Bools) -> Expr | None:
        """A log density that is 0 where the arguments are valid, and vastly negative elsewhere.

        None if they always are. `varies` marks the arguments that differ from case to case.
        """
        margins: list[Expr] = []
        for domain, arg, own in zip(
            each.family.parameters.values(), each.args, varies, strict=True
        ):
            if own and domain in _RANGES:
                margins.append(arg)
                if domain is base.PROBABILITY:
                    margins.append(call("-", 1, arg))
        if each.distribution == "dunif" and any(varies):
            margins.append(call("-", *each.args[::-1]))
        terms = [_penalty(margin) for margin in margins if self._doubtful(margin, open_rows)]
        return reduce(partial(call, "+"), terms) if terms else None

    def defined(self, expr: Expr, live: Bools, penalties: list[Expr]) -> Expr:
        """`expr` with no root or logarithm of a negative unknown. Each adds to `penalties`.

        The rows that are not `live` are never computed, as in 0 * log(x).
        """
        if not isinstance(expr, Call) or expr.function == "ifelse" or not _has_root(expr):
            return expr
        known = self.extension.known(expr)
        live = live & np.isnan(known.reshape(len(known), -1)).any(axis=1)
        args = [self.defined(arg, live, penalties) for arg in expr.args]
        if expr.function in _ROOTS and not expr.shape:
            (x,), top = args, _ROOTS[expr.function]
            for margin in (x, call("-", 1, x))[: 1 + (top == 1)]:
                if self._doubtful(margin, live):
                    penalties.append(_penalty(call("fmax", margin, Const(-1.0 * live))))
                    args[0] = call("fmax", x, Const(np.where(live, TINY, -_FAR)))
                    if top == 1:
                        args[0] = call("fmin", args[0], Const(np.where(live, 1 - 1e-16, _FAR)))
        return replace(expr, args=tuple(args))

    def _doubtful(self, margin: Expr, rows: Bools) -> bool:
        self._grow()
        for relation in self.extension.relations[self.seen :]:
            self._learn(relation)
        self.seen = len(self.extension.relations)
        low = self._of(margin)[0]
        return bool(((low < 0).reshape(len(low), -1).any(axis=1) & rows).any())

    def _grow(self) -> None:
        added = self.extension.values[self.ends.shape[1] :]
        self.ends = np.hstack([self.ends, np.where(np.isnan(added), [[-np.inf], [np.inf]], added)])

    def _learn(self, relation: Relation) -> None:
        if isinstance(relation, Logical):
            found = list(self._of(relation.value))
        elif relation.family.support is base.SIMPLEX:
            found = [np.zeros(1), np.ones(1)]
        else:
            ends = zip(relation.bounds(), (-np.inf, np.inf), strict=True)
            found = [
                self._of(number(far) if end is None else end)[side]
                for side, (end, far) in enumerate(ends)
            ]
        unknown = np.isnan(self.extension.values[relation.target])
        for side, end in enumerate(found):
            self.ends[side, relation.target[unknown]] = np.broadcast_to(end, unknown.shape)[unknown]

    def _of(self, expr: Expr) -> _Interval:
        """The least and greatest values, of shape (rows or 1, *shape)."""
        if isinstance(expr, Const):
            return expr.value, expr.value
        if isinstance(expr, Ref):
            return self.ends[0, expr.nodes], self.ends[1, expr.nodes]
        low, high = np.full((1, *expr.shape), -np.inf), np.full((1, *expr.shape), np.inf)
        if isinstance(expr, Call) and not expr.shape:
            with np.errstate(all="ignore"):
                found = _applied(expr.function, [self._of(arg) for arg in expr.args])
            if found is not None:
                low, high = np.fmax(found[0], low), np.fmin(found[1], high)
        return low, high


def _penalty(margin: Expr) -> Expr:
    excess = call("fmin", call("+", margin, _ROUNDING), 0)
    return call("*", VAST, call("sum", excess) if excess.shape else excess)


def _has_root(expr: Expr) -> bool:
    return isinstance(expr, Call) and (expr.function in _ROOTS or any(map(_has_root, expr.args)))


def _applied(name: str, args: list[_Interval]) -> _Interval | None:
    """For a function with a scalar result. NaN means no bound."""
    (a, b), (c, d) = args[0], args[-1]
    if name in _SHARES:
        return np.zeros(1), np.ones(1)
    if name in ("exp", "sqrt"):
        return getattr(np, name)(np.maximum(a, 0 if name == "sqrt" else a)), getattr(np, name)(b)
    if name == "negate":
        return -b, -a
    if name == "+":
        return a + c, b + d
    if name == "-":
        return a - d, b - c
    if name == "sum":
        return a.reshape(len(a), -1).sum(axis=1), b.reshape(len(b), -1).sum(axis=1)
    if name == "pow":
        return np.where(a >= 0, 0, np.nan), np.where((a >= 0) & (b <= 1) & (c >= 0), 1, np.nan)
    if name == "/":
        c, d = np.where(c >= 0, 1 / d, -np.inf), np.where(c >= 0, 1 / np.abs(c), np.inf)
    if name in ("*", "/"):
        corners = np.array(np.broadcast_arrays(a * c, a * d, b * c, b * d))
        corners[np.isnan(corners)] = 0
        return corners.min(axis=0), corners.max(axis=0)
    return None


def clamped(each: Stochastic, varies: list[bool]) -> Stochastic:
    """With arguments moved into range, so that the impossible cases can still be computed."""
    args = list(each.args)
    for at, domain in enumerate(each.family.parameters.values()):
        if varies[at] and domain in _RANGES:
            low, high = _RANGES[domain]
            args[at] = call("fmax", args[at], low)
            if high < np.inf:
                args[at] = call("fmin", args[at], high)
    if each.distribution == "dunif":
        args[1] = call("fmax", args[1], call("+", args[0], 1e-9))
    return replace(each, args=tuple(args))
