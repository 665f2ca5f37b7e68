"""Adding many logical nodes to a model, without computing anything twice."""

from dataclasses import replace
from functools import reduce
from math import prod

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.errors import Place
from evisyn.model.expressions import Call, Const, Density, Expr, Ref, leaves, map_leaves, take
from evisyn.model.functions import apply
from evisyn.model.model import Model
from evisyn.model.relations import Logical, Variable
from evisyn.model.values import reader_of, value_of

# Stands for log 0. Being finite, it gives a weight of exactly 0 and never an undefined gradient.
IMPOSSIBLE = -1e30
# Stands for 0 / 0 or an index out of range, since NaN means unknown here. Its terms are impossible.
UNDEFINED = -1.25e300
# Stands for an infinite multiple of an unknown, whose gradient would be 0 times infinity.
VAST = 1e100


class Extension:
    """New nodes for a model. `values` has one entry per node, and is NaN for the unknown ones.

    Until they are defined here, expressions may read several variables in one `Ref`.
    """

    def __init__(self, model: Model) -> None:
        self.original = model
        self.values = np.where(model.constant, model.constant_values, np.nan)
        self.variables = dict(model.variables)
        self.relations: list[Logical] = []
        self.operations = 0

    def model(self) -> Model:
        old, added = self.original, self.values[self.original.size :]
        return replace(
            old,
            variables=self.variables,
            relations=(*old.relations, *self.relations),
            data=np.append(old.data, added),
            weights=np.append(old.weights, np.ones(len(added))),
        )

    def allocate(self, name: str, values: Floats) -> Ints:
        """A new variable that holds `values`."""
        stem, number = name, len(self.variables)
        while name in self.variables:
            name, number = f"{stem}_{number}", number + 1
        self.variables[name] = Variable(name, values.shape, len(self.values))
        self.values = np.append(self.values, values)
        return self.variables[name].nodes

    def known(self, expr: Expr) -> Floats:
        """What the known nodes fix of `expr`, of shape (rows or 1, *shape); NaN elsewhere."""
        with np.errstate(all="ignore"):
            return self._simplified(expr)[1]

    def _simplified(self, expr: Expr) -> tuple[Expr, Floats]:
        if isinstance(expr, Const):
            return expr, expr.value
        if isinstance(expr, Ref):
            value = self.values[expr.nodes]
        else:
            args, values = zip(*map(self._simplified, expr.args), strict=True)
            expr = replace(expr, args=args)
            value = _partly_known(expr, list(values))
            expr = _kept_finite(expr)
        return expr if np.isnan(value).any() else Const(value), value

    def define(
        self, name: str, expr: Expr, rows: int, place: Place, fixed: Floats | None = None
    ) -> Ints:
        """Nodes that hold each row of `expr`, or of `fixed` where that is not NaN.

        Equal rows share their nodes. That turns a change point's n x n terms into 2n.
        """
        with np.errstate(all="ignore"):
            expr, value = self._simplified(expr)
        value = np.broadcast_to(value, (rows, *expr.shape))
        if fixed is not None:
            value = np.maximum(np.where(np.isnan(fixed), value, fixed), IMPOSSIBLE)
        elif isinstance(expr, Ref):
            return np.broadcast_to(expr.nodes, value.shape)
        flat = value.reshape(rows, -1)
        unknown = np.isnan(flat).any(axis=1)
        known_rows, open_rows = np.flatnonzero(~unknown), np.flatnonzero(unknown)
        known_first, known_copy = _distinct([flat[known_rows]], len(known_rows))
        expr = take(expr, open_rows)
        parts = [leaf.nodes if isinstance(leaf, Ref) else leaf.value for leaf in leaves(expr)]
        first, copy = _distinct(parts, len(open_rows))
        blank = np.full((len(first), *expr.shape), np.nan)
        nodes = self.allocate(name, np.concatenate([blank, value[known_rows[known_first]]]))
        if len(first):
            relation = Logical(nodes[: len(first)], self.finished(take(expr, first), place), place)
            self.relations.append(relation)
            self.operations += relation.parents.size + relation.target.size
        position = np.empty(rows, dtype=int)
        position[open_rows], position[known_rows] = copy, len(first) + known_copy
        return nodes[position]

    def finished(self, expr: Expr, place: Place) -> Expr:
        """`expr` with its known parts folded, and each `Ref` within one variable."""
        with np.errstate(all="ignore"):
            expr = self._simplified(expr)[0]
        return map_leaves(expr, lambda x: self._gathered(x, place) if isinstance(x, Ref) else x)

    def _gathered(self, ref: Ref, place: Place) -> Ref:
        nodes, position = np.unique(ref.nodes, return_inverse=True)
        offsets = np.sort([variable.offset for variable in self.variables.values()])
        home = offsets.searchsorted(nodes, side="right")
        if not len(nodes) or home[0] == home[-1]:
            return ref
        unknown = np.isnan(self.values[nodes])
        copies = self.allocate("gathered", self.values[nodes])
        for variable in np.unique(home[unknown]):
            chosen = unknown & (home == variable)
            self.relations.append(Logical(copies[chosen], Ref(nodes[chosen]), place))
        return Ref(copies[position.reshape(ref.nodes.shape)])


def _kept_finite(expr: Call | Density) -> Call | Density:
    """For an unknown that is divided by a summed-out 0, or multiplied by its logarithm."""
    if not isinstance(expr, Call) or expr.function not in ("*", "/"):
        return expr
    args = list(expr.args)
    for at, arg in enumerate(args):
        if isinstance(arg, Const):
            divisor = expr.function == "/" and at == 1
            extreme = arg.value == 0 if divisor else np.isinf(arg.value)
            if extreme.any():
                finite = np.copysign(1 / VAST if divisor else VAST, arg.value)
                args[at] = Const(np.where(extreme, finite, arg.value))
    return replace(expr, args=tuple(args))


def _partly_known(expr: Call | Density, values: list[Floats]) -> Floats:
    """The value of a call, given its arguments with NaN for what is unknown."""
    name = expr.function if isinstance(expr, Call) else ""
    if name == "ifelse" and not expr.shape:
        open_test = np.isnan(values[0]) | (values[0] == UNDEFINED)
        return np.where(open_test, values[0], np.where(values[0] != 0, *values[1:]))
    gaps, undefined = (
        np.asarray(reduce(np.logical_or, (test(x).reshape(len(x), -1).any(1) for x in values)))
        for test in (np.isnan, lambda x: x == UNDEFINED)
    )
    spread = (slice(None), *[None] * len(expr.shape))
    if isinstance(expr, Call) and name in ("*", "/", "select", "c", "inprod"):
        # These are known whenever NumPy gives a number, as for 0 * x.
        result = apply(expr, [value[:, None] for value in values])[:, 0]
        if name == "/" and not expr.shape:
            result = np.where((values[0] == 0) & np.isnan(values[1]), 0.0, result)
        if name == "*" and not expr.shape:
            undefined = undefined & (result != 0)
    elif gaps.all():
        result = np.full((len(gaps), *expr.shape), np.nan)
    else:
        constants = replace(expr, args=tuple(map(Const, values)))
        result = np.where(gaps[spread], np.nan, value_of(constants, reader_of(np.empty(0)))[:, 0])
    return np.where(undefined[spread] | (np.isnan(result) & ~gaps[spread]), UNDEFINED, result)


def _distinct(parts: list[np.ndarray], rows: int) -> tuple[Ints, Ints]:
    """The first of each set of rows that are equal in all parts, and each row's set."""
    columns = [x.reshape(rows, prod(x.shape[1:])) for x in parts if len(x) == rows]
    if rows < 2 or not columns:
        return np.arange(min(rows, 1)), np.zeros(rows, dtype=int)
    table = np.hstack(columns)
    order = np.lexsort(table.T)
    ordered = table[order]
    fresh: Bools = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    # Keeping the rows in their own order lets Stan read whole vectors without an index.
    first = order[fresh]
    group = np.empty(rows, dtype=int)
    group[order] = np.argsort(np.argsort(first))[np.cumsum(fresh) - 1]
    return np.sort(first), group
