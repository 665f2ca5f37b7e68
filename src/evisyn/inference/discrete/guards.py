"""An argument may be out of range for one value of a discrete unknown, and valid for another.

Stan would reject the whole sum, and so cut off part of the posterior. Only that one case must be
impossible. Guards cost time, so interval arithmetic first shows where none is needed.
"""

from dataclasses import replace

import numpy as np

from evisyn.arrays import Bools
from evisyn.errors import Place
from evisyn.inference.discrete.extension import VAST, Extension
from evisyn.inference.discrete.intervals import Interval, interval
from evisyn.model.distributions import base
from evisyn.model.distributions.discrete import TINY
from evisyn.model.expressions import Call, Const, Expr, Ref, number
from evisyn.model.functions import call
from evisyn.model.relations import Logical, Relation, Stochastic

_RANGES = {
    base.POSITIVE: (TINY, np.inf),
    base.POSITIVES: (TINY, np.inf),
    base.NON_NEGATIVE: (0.0, np.inf),
    base.WEIGHTS: (0.0, np.inf),
    base.PROBABILITY: (0.0, 1.0),
}
# The functions of one number that are undefined outside a range, apart from powers.
_DOMAINS = (
    dict.fromkeys(("sqrt", "log"), (0, np.inf))
    | dict.fromkeys(("logit", "probit", "cloglog"), (0, 1))
    | dict.fromkeys(("arcsin", "arccos", "arctanh"), (-1, 1))
    | {"arccosh": (1, np.inf)}
)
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
        domains = each.family.parameters.values()
        for domain, arg, own in zip(domains, each.args, varies, strict=True):
            if own and domain in _RANGES:
                margins.append(arg)
                if domain is base.PROBABILITY:
                    margins.append(1 - arg)
        if each.distribution == "dunif" and any(varies):
            margins.append(each.args[1] - each.args[0])
        terms = [_penalty(margin) for margin in margins if self._doubtful(margin, open_rows)]
        return base.total(*terms) if terms else None

    def defined(self, expr: Expr, live: Bools, penalties: list[Expr]) -> Expr:
        """`expr` with each function's argument moved into its domain. Each adds to `penalties`.

        The rows that are not `live` are never computed, as in 0 * log(x).
        """
        if not isinstance(expr, Call) or not _may_be_undefined(expr):
            return expr
        known = self.extension.known(expr)
        live = live & np.isnan(known.reshape(len(known), -1)).any(axis=1)
        if expr.function == "ifelse":
            return expr if expr.shape else self._in_branches(expr, live, penalties)
        args = [self.defined(arg, live, penalties) for arg in expr.args]

        def guarded(margin: Expr, rows: Bools) -> bool:
            if doubtful := not expr.shape and self._doubtful(margin, rows):
                penalties.append(_penalty(call("fmax", margin, Const(-1.0 * rows))))
            return doubtful

        x = args[0]
        if expr.function == "pow" and not expr.shape:
            fractional = live & (self.extension.known(args[1]).clip(-_FAR, _FAR) % 1 != 0)
            if guarded(x, fractional):
                # The absolute value, since a negative power of a number near 0 would overflow.
                args[0] = call("fmax", x, x * Const(np.where(fractional, -1.0, 1.0)))
        elif expr.function in _DOMAINS:
            low, high = _DOMAINS[expr.function]
            if guarded(x - low, live):
                inside = np.nextafter(low, high) if low else TINY
                args[0] = call("fmax", args[0], Const(np.where(live, inside, -_FAR)))
            if high < np.inf and guarded(high - x, live):
                args[0] = call("fmin", args[0], Const(np.where(live, np.nextafter(high, 0), _FAR)))
        return replace(expr, args=tuple(args))

    def _in_branches(self, choice: Call, live: Bools, penalties: list[Expr]) -> Expr:
        """A branch's penalties count only where it is chosen."""
        own: tuple[list[Expr], ...] = penalties, [], []
        test, yes, no = map(self.defined, choice.args, [live] * 3, own, strict=True)
        penalties += (call("ifelse", test, penalty, 0) for penalty in own[1])
        penalties += (call("ifelse", test, 0, penalty) for penalty in own[2])
        return call("ifelse", test, yes, no)

    def definite(self, matrix: Expr, rows: int, place: Place, penalties: list[Expr]) -> Expr:
        """`matrix`, or the identity and a penalty where it is not positive definite."""
        model = self.extension.original
        drawn_or_given = np.flatnonzero(model.stochastic | model.constant)
        if isinstance(matrix, Ref) and np.isin(matrix.nodes, drawn_or_given).all():
            return matrix
        valid = Ref(self.extension.define("definite", call("definite", matrix), rows, place))
        penalties.append(_penalty(valid - 1))
        identity = (1 - valid) * number(np.eye(matrix.shape[0]))
        safe = valid * matrix + identity
        return Ref(self.extension.define("matrix", safe, rows, place))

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
            low, high = relation.bounds()
            found = [self._of(low or number(-np.inf))[0], self._of(high or number(np.inf))[1]]
        unknown = np.isnan(self.extension.values[relation.target])
        for side, end in enumerate(found):
            self.ends[side, relation.target[unknown]] = np.broadcast_to(end, unknown.shape)[unknown]

    def _of(self, expr: Expr) -> Interval:
        return interval(expr, *self.ends)


def _penalty(margin: Expr) -> Expr:
    excess = call("fmin", margin + _ROUNDING, 0)
    return VAST * (call("sum", excess) if excess.shape else excess)


def _may_be_undefined(expr: Expr) -> bool:
    return isinstance(expr, Call) and (
        expr.function in (*_DOMAINS, "pow") or any(map(_may_be_undefined, expr.args))
    )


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
        args[1] = call("fmax", args[1], args[0] + 1e-9)
    return replace(each, args=tuple(args))
