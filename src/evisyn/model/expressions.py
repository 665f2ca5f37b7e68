"""Expressions over many rows at once.

A BUGS statement inside loops stands for one equation per pass. We keep one expression tree per
statement, and give its leaves a leading *row* axis, so the graph is resolved element by element
while all work on it stays vectorised. A leaf with a single row is shared by every row.
`shape` is always the shape of one row's value.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from evisyn.arrays import Floats, Ints, Shape


def _operator(name: str, order: int = 1) -> Callable[[Any, Expr | float], Expr]:
    def combined(own: Expr, given: Expr | float) -> Expr:
        other = number(given) if isinstance(given, int | float) else given
        return Call(name, (own, other)[::order], own.shape or other.shape)

    return combined


class _Arithmetic:
    """Element by element, on shapes that are known to agree."""

    __add__, __sub__, __mul__, __truediv__, __pow__ = map(_operator, [*"+-*/", "pow"])
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(name, -1) for name in "+-*/")

    def __neg__(self: Any) -> Expr:
        return Call("negate", (self,), self.shape)


@dataclass(frozen=True, eq=False)
class Const(_Arithmetic):
    """Known numbers, of shape (rows or 1, *shape). `name` only labels generated code."""

    value: Floats
    name: str = ""

    @property
    def shape(self) -> Shape:
        return self.value.shape[1:]


@dataclass(frozen=True, eq=False)
class Ref(_Arithmetic):
    """Nodes of one variable, by number, of shape (rows or 1, *shape)."""

    nodes: Ints

    @property
    def shape(self) -> Shape:
        return self.nodes.shape[1:]


@dataclass(frozen=True, eq=False)
class Call(_Arithmetic):
    """A function from `FUNCTIONS` applied to arguments. Build one with `functions.call`."""

    function: str
    args: tuple[Expr, ...]
    shape: Shape = ()


@dataclass(frozen=True, eq=False)
class Density(_Arithmetic):
    """The log of a density, of P(X <= value) or of P(X > value). `args` is (value, *parameters)."""

    distribution: str
    args: tuple[Expr, ...]
    kind: Literal["density", "cdf", "ccdf"] = "density"
    shape: Shape = ()


type Expr = Const | Ref | Call | Density


def number(value: ArrayLike) -> Const:
    """A constant shared by all rows."""
    return Const(np.asarray(value, dtype=float)[None])


def leaves(expr: Expr) -> Iterator[Const | Ref]:
    if isinstance(expr, Const | Ref):
        yield expr
    else:
        for arg in expr.args:
            yield from leaves(arg)


def refs(expr: Expr) -> Iterator[Ref]:
    return (leaf for leaf in leaves(expr) if isinstance(leaf, Ref))


def map_leaves(expr: Expr, change: Callable[[Const | Ref], Expr]) -> Expr:
    if isinstance(expr, Const | Ref):
        return change(expr)
    return replace(expr, args=tuple(map_leaves(arg, change) for arg in expr.args))


def take(expr: Expr, rows: Ints) -> Expr:
    """The expression for the given rows only."""

    def of_rows(leaf: Const | Ref) -> Expr:
        if isinstance(leaf, Ref):
            return leaf if len(leaf.nodes) == 1 else Ref(leaf.nodes[rows])
        return leaf if len(leaf.value) == 1 else Const(leaf.value[rows], leaf.name)

    return map_leaves(expr, of_rows)


def parents(exprs: tuple[Expr, ...], rows: int) -> Ints:
    """The nodes that each row reads, of shape (rows, count), repeats included."""
    columns = [
        np.broadcast_to(ref.nodes.reshape(len(ref.nodes), -1), (rows, ref.nodes[0].size))
        for expr in exprs
        for ref in refs(expr)
    ]
    return np.concatenate(columns, axis=1) if columns else np.empty((rows, 0), dtype=int)
