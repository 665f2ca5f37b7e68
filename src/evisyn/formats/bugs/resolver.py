"""Syntax terms to expressions, for all the passes of the surrounding loops at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import NoReturn, Protocol

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, Place, did_you_mean
from evisyn.formats.bugs.syntax import Apply, Name, Number, Range, Term
from evisyn.model.expressions import Const, Expr, Ref, number
from evisyn.model.functions import FUNCTIONS, ShapeError, call, describe
from evisyn.model.relations import Variable

MAX_ELEMENTS = 20_000_000


class RaggedError(Exception):
    """The passes need expressions of different shapes, and must be split by `key`."""

    def __init__(self, key: Ints) -> None:
        self.key = key


class Scope(Protocol):
    """What the resolver needs to know of the model being compiled."""

    file: str

    def variable(self, name: Name) -> Variable: ...

    def constant(self, expr: Expr) -> Floats:
        """The value of `expr` by row, NaN where it depends on unknown nodes."""


@dataclass(frozen=True)
class Resolver:
    """Resolves terms for `rows` passes, in which each loop counter has the given values."""

    scope: Scope
    counters: Mapping[str, Ints]
    rows: int

    def take(self, rows: Ints) -> "Resolver":
        counters = {name: values[rows] for name, values in self.counters.items()}
        return Resolver(self.scope, counters, len(rows))

    def fail(self, message: str, line: int, row: int | None = None) -> NoReturn:
        if row is not None and self.counters:
            passes = ", ".join(f"{name} = {values[row]}" for name, values in self.counters.items())
            message += f" This happens when {passes}."
        raise InputError(message, Place(self.scope.file, line))

    def expression(self, term: Term) -> Expr:
        if isinstance(term, Number):
            return number(term.value)
        if isinstance(term, Apply):
            return self._call(term)
        if term.name in self.counters and term.indices is None:
            return Const(self.counters[term.name].astype(float), term.name)
        return self._reference(term)

    def _call(self, term: Apply) -> Expr:
        known = [name for name, function in FUNCTIONS.items() if not function.internal]
        if term.function not in known and term.function != "negate":
            hint = did_you_mean(term.function, known)
            self.fail(f"there is no function called {term.function}.{hint}", term.line)
        try:
            return call(term.function, *map(self.expression, term.args))
        except ShapeError as error:
            self.fail(f"{term.function} {error}.", term.line, 0)

    def whole_numbers(self, term: Term, role: str, line: int) -> Ints:
        """The value by row of a loop bound or of an index that must be known."""
        expr = self.expression(term)
        if expr.shape:
            self.fail(f"{role} must be a single number, but is {describe(expr.shape)}.", line)
        return self._whole(self.scope.constant(expr), role, line)

    def _whole(self, values: Floats, role: str, line: int) -> Ints:
        for row in np.flatnonzero(np.isnan(values).reshape(len(values), -1).any(axis=1))[:1]:
            self.fail(f"{role} must be fixed by the data, but is unknown or missing.", line, row)
        rounded = np.round(np.clip(values, -1e15, 1e15))
        for where in np.argwhere(np.abs(values - rounded) > 1e-8)[:1]:
            value = values[tuple(where)]
            self.fail(f"{role} must be a whole number, but is {value:g}.", line, where[0])
        return rounded.astype(np.int64)

    def span(self, span: Range, role: str, line: int) -> tuple[Ints, Ints]:
        """The first value and the length of a range, by row. A descending range is empty."""
        first, last = (self.whole_numbers(end, role, line) for end in (span.first, span.last))
        length = np.maximum(last - first + 1, 0)
        return np.broadcast_to(first, self.rows), np.broadcast_to(length, self.rows)

    def _reference(self, name: Name) -> Expr:
        variable = self.scope.variable(name)
        shape = variable.shape
        indices = (None,) * len(shape) if name.indices is None else name.indices
        if prod(shape) == 1 and len(indices) != len(shape):
            shape = (1,) * len(indices)
        if len(indices) != len(shape):
            found = f"{name.name} is {describe(shape)}"
            self.fail(f"{found}, but is used with {len(indices)} index(es).", name.line)
        axes: list[Ints] = []
        unknown: dict[int, Expr] = {}
        for axis, (index, length) in enumerate(zip(indices, shape, strict=True)):
            positions = self._positions(name, index, length)
            if not isinstance(positions, np.ndarray):
                unknown[axis], positions = positions, np.arange(1, length + 1)[None]
            axes.append(positions)
        self._check_range(name, axes, shape)
        nodes = self.nodes(variable.offset, shape, axes, name)
        if not unknown:
            return Ref(_without_single_axes(nodes, 1))
        nodes = np.moveaxis(nodes, [axis + 1 for axis in unknown], range(1, len(unknown) + 1))
        options = nodes.reshape(len(nodes), -1, *nodes.shape[len(unknown) + 1 :])
        (_, position), *others = unknown.items()
        for axis, later in others:
            position = call("+", call("*", call("-", position, 1), shape[axis]), later)
        return call("select", Ref(_without_single_axes(options, 2)), position)

    def target_positions(self, name: Name, shape: tuple[int, ...] | None) -> list[Ints]:
        """The indices on the left of a relation. `shape` fills those that are left empty."""
        indices = name.indices or (None,) * len(shape or ())
        axes = []
        for axis, index in enumerate(indices):
            length = shape[axis] if shape and axis < len(shape) else 0
            positions = self._positions(name, index, length)
            if not isinstance(positions, np.ndarray):
                role = f"an index of {name.name} on the left of a relation"
                self.fail(f"{role} must be fixed by the data.", name.line)
            axes.append(positions)
        return axes

    def _positions(self, name: Name, index: Range | Term | None, length: int) -> Ints | Expr:
        """Positions on one axis, of shape (rows or 1, count); or the expression, if unknown."""
        role = f"an index of {name.name}"
        if index is None:
            return np.arange(1, length + 1)[None]
        if isinstance(index, Range):
            first, count = self.span(index, role, name.line)
            if (count != count[0]).any():
                raise RaggedError(count)
            first = first[:1] if (first == first[0]).all() else first
            self._check_size(len(first) * int(count[0]), name)
            return first[:, None] + np.arange(count[0])
        expr = self.expression(index)
        values = self.scope.constant(expr)
        if not expr.shape and np.isnan(values).any():
            if not np.isnan(values).all():
                raise RaggedError(np.isnan(values).astype(int))
            return expr
        return self._whole(values, role, name.line).reshape(len(values), -1)

    def _check_size(self, elements: int, name: Name) -> None:
        if elements > MAX_ELEMENTS:
            self.fail(f"this use of {name.name} spans over {MAX_ELEMENTS:,} elements.", name.line)

    def _check_range(self, name: Name, axes: list[Ints], shape: tuple[int, ...]) -> None:
        for axis, (positions, length) in enumerate(zip(axes, shape, strict=True)):
            for row, column in np.argwhere((positions < 1) | (positions > length))[:1]:
                index = [str(other[row % len(other), 0]) if other.size else "" for other in axes]
                index[axis] = str(positions[row, column])
                element = f"{name.name}[{','.join(index)}]"
                found = f"{name.name} is {describe(shape)}"
                self.fail(f"{element} is out of range: {found}.", name.line, row)

    def nodes(self, offset: int, shape: tuple[int, ...], axes: list[Ints], name: Name) -> Ints:
        """Node numbers of shape (rows or 1, count on each axis)."""
        self._check_size(max(map(len, axes), default=1) * prod(a.shape[1] for a in axes), name)
        nodes = np.full((1,) * (len(axes) + 1), offset)
        for axis, positions in enumerate(axes):
            spread = [len(positions)] + [1] * len(axes)
            spread[axis + 1] = positions.shape[1]
            nodes = nodes + (positions.reshape(spread) - 1) * prod(shape[axis + 1 :])
        return nodes

    def target_nodes(self, variable: Variable, axes: list[Ints], name: Name) -> Ints:
        shape = variable.shape if len(axes) == len(variable.shape) else (1,) * len(axes)
        if prod(shape) != prod(variable.shape):
            found = f"{name.name} is {describe(variable.shape)}"
            self.fail(f"{found}, but is defined with {len(axes)} index(es).", name.line)
        self._check_range(name, axes, shape)
        nodes = _without_single_axes(self.nodes(variable.offset, shape, axes, name), 1)
        return np.broadcast_to(nodes, (self.rows, *nodes.shape[1:]))


def _without_single_axes(nodes: Ints, kept: int) -> Ints:
    return nodes.reshape(*nodes.shape[:kept], *(n for n in nodes.shape[kept:] if n != 1))
