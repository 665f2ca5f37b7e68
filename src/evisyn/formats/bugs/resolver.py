"""Syntax terms to expressions, for all the passes of the surrounding loops at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from typing import NoReturn, Protocol

import numpy as np

from evisyn.arrays import Floats, Ints, Shape
from evisyn.errors import InputError, Place
from evisyn.formats.bugs.dialects import Reading
from evisyn.formats.bugs.limits import MAX_LINKS, MAX_NODES
from evisyn.formats.bugs.syntax import Apply, Name, Number, Range, Sampling, Term, names_in
from evisyn.model.expressions import Const, Expr, Ref, number, refs, take
from evisyn.model.functions import ShapeError, call, describe
from evisyn.model.relations import Variable

# A summary that is the same in many passes gets a node of its own beyond this many links.
_SHARED_SUMMARY_LINKS = 200_000
_SUMMARIES = ("sum", "prod", "mean", "sd", "min", "max", "inprod")


class RaggedError(Exception):
    """The passes need expressions of different shapes, and must be split by `key`."""

    def __init__(self, key: Ints) -> None:
        self.key = key


class Scope(Protocol):
    """What the resolver needs to know of the model being compiled."""

    file: str
    reading: Reading

    def spend(self, links: int, line: int) -> None:
        """Count links between nodes towards the model's limit."""

    def stored(self, value: Expr, rows: int, term: Apply) -> Ints:
        """New logical nodes that hold a scalar expression."""

    def samplings(self, name: str) -> list[Sampling]:
        """The stochastic statements that define parts of a variable."""

    def variable(self, name: Name) -> Variable: ...

    def applied(self, resolver: Resolver, term: Apply) -> Expr: ...

    def constant(self, expr: Expr) -> Floats:
        """The value of `expr` by row, NaN where it depends on unknown nodes."""


@dataclass(frozen=True)
class Resolver:
    """Resolves terms for `rows` passes, in which each loop counter has the given values."""

    scope: Scope
    counters: Mapping[str, Ints]
    rows: int

    def take(self, rows: Ints) -> Resolver:
        counters = {name: values[rows] for name, values in self.counters.items()}
        return Resolver(self.scope, counters, len(rows))

    def in_even_groups[T](self, build: Callable[[Resolver], T]) -> list[T]:
        """Build once for each set of passes in which all slices have the same length."""
        if self.rows == 0:
            return []
        try:
            return [build(self)]
        except RaggedError as ragged:
            order = np.argsort(ragged.key, kind="stable")
            groups = np.split(order, np.flatnonzero(np.diff(ragged.key[order])) + 1)
        return [built for rows in groups for built in self.take(rows).in_even_groups(build)]

    def fail(self, message: str, line: int, row: int | None = None) -> NoReturn:
        if row is not None and self.counters:
            passes = [f"{name} = {values[row]}" for name, values in self.counters.items() if name]
            message += f" This happens when {', '.join(passes)}." if passes else ""
        raise InputError(message, Place(self.scope.file, line))

    def expression(self, term: Term) -> Expr:
        if isinstance(term, Number):
            return number(term.value)
        if isinstance(term, Range):
            if (read := self.scope.reading.range(term)) is not term:
                return self.expression(read)
            return Const(self._listed(term, "a limit of a range").astype(float))
        if isinstance(term, Apply):
            return self._summary(term) if term.function in _SUMMARIES else self._call(term)
        if term.name in self.counters and term.indices is None:
            return Const(self.counters[term.name].astype(float), term.name)
        return self._reference(term)

    def _call(self, term: Apply) -> Expr:
        try:
            return self.scope.applied(self, term)
        except ShapeError as error:
            self.fail(f"{term.function} {error}.", term.line, 0)

    def _summary(self, term: Apply) -> Expr:
        """Keeps `x[i] - mean(x[])` linear in the length of x."""
        used = {name.name for name in names_in(term)} & self.counters.keys()
        if self.rows < 100 or len(used) == len(self.counters):
            return self._call(term)
        key = np.zeros(self.rows, dtype=int)
        for counter in sorted(used):
            level = np.unique(self.counters[counter], return_inverse=True)[1]
            key = np.unique(key * (level.max() + 1) + level, return_inverse=True)[1]
        distinct = self.take(np.unique(key, return_index=True)[1])
        try:
            value = distinct._call(term)
        except RaggedError as ragged:
            raise RaggedError(ragged.key[key]) from None
        links = self.rows * sum(prod(ref.shape) for ref in refs(value))
        if links > _SHARED_SUMMARY_LINKS and distinct.rows < self.rows:
            value = Ref(self.scope.stored(value, distinct.rows, term))
        return take(value, key)

    def whole_numbers(self, term: Term, role: str, line: int) -> Ints:
        """The value by row of a loop bound or of an index that must be known."""
        expr = self.expression(term)
        if expr.shape:
            self.fail(f"{role} must be a single number, but is {describe(expr.shape)}.", line)
        return self._whole(self.scope.constant(expr), role, line)

    def _whole(self, values: Floats, role: str, line: int) -> Ints:
        for row, *_ in np.argwhere(np.isnan(values))[:1].tolist():
            self.fail(f"{role} must be fixed by the data, but is unknown or missing.", line, row)
        rounded = np.round(np.clip(values, -1e15, 1e15))
        for where in np.argwhere(np.abs(values - rounded) > 1e-8)[:1]:
            value = values[tuple(where)]
            self.fail(f"{role} must be a whole number, but is {value:g}.", line, int(where[0]))
        return rounded.astype(np.int64)

    def _span(self, span: Range, role: str) -> tuple[Ints, Ints]:
        """The first value and the length of a range, by row. A descending range is empty."""
        first, last = (self.whole_numbers(end, role, span.line) for end in span.parts)
        length = np.maximum(last - first + 1, 0)
        return np.broadcast_to(first, self.rows), np.broadcast_to(length, self.rows)

    def _listed(self, span: Range, role: str) -> Ints:
        """A range's values, of shape (rows or 1, count)."""
        first, count = self._span(span, role)
        if (count != count[0]).any():
            raise RaggedError(count)
        first = first[:1] if (first == first[0]).all() else first
        if len(first) * int(count[0]) > MAX_LINKS:
            self.fail(f"this range spans over {MAX_LINKS:,} elements.", span.line)
        return first[:, None] + np.arange(count[0])

    def inside(self, counter: str, over: Term, line: int) -> Resolver:
        """The resolver for the body of a loop."""
        role = f"a limit of {counter}"
        over = self.scope.reading.range(over) if isinstance(over, Range) else over
        if not self.rows:
            rows = values = np.zeros(0, dtype=np.int64)
        elif isinstance(over, Range):
            first, count = self._span(over, role)
            self._count_passes(count.sum(dtype=float), line)
            rows = np.repeat(np.arange(self.rows), count)
            values = first[rows] + np.arange(len(rows)) - (np.cumsum(count) - count)[rows]
        else:

            def listed(group: Resolver) -> Ints:
                found = group._whole(self.scope.constant(group.expression(over)), role, line)
                self._count_passes(group.rows * found[0].size, line)
                pairs = np.broadcast_arrays(
                    group.counters[""][:, None], found.reshape(len(found), -1)
                )
                return np.reshape(pairs, (2, -1))

            numbered = Resolver(self.scope, {**self.counters, "": np.arange(self.rows)}, self.rows)
            rows, values = np.hstack(numbered.in_even_groups(listed))
        inner = self.take(rows)
        return Resolver(self.scope, {**inner.counters, counter: values}, inner.rows)

    def _count_passes(self, passes: float, line: int) -> None:
        if passes > MAX_NODES:
            self.fail(f"this loop makes more than {MAX_NODES:,} passes.", line)
        self.scope.spend(int(passes) * (len(self.counters) + 1), line)

    def _reference(self, name: Name) -> Expr:
        variable = self.scope.variable(name)
        indices = (None,) * len(variable.shape) if name.indices is None else name.indices
        shape = self._with_rank(variable.shape, len(indices), name, "used")
        axes: list[Ints] = []
        unknown: dict[int, Expr] = {}
        for axis, (index, length) in enumerate(zip(indices, shape, strict=True)):
            positions = self._positions(name, index, length)
            if not isinstance(positions, np.ndarray):
                unknown[axis], positions = positions, np.arange(1, length + 1)[None]
            axes.append(positions)
        nodes = self.nodes(variable.offset, shape, axes, name)
        if not nodes.size:
            return number([])
        if not unknown:
            return Ref(_without_single_axes(nodes, 1))
        nodes = np.moveaxis(nodes, [axis + 1 for axis in unknown], range(1, len(unknown) + 1))
        options = nodes.reshape(len(nodes), -1, *nodes.shape[len(unknown) + 1 :])
        (_, position), *others = unknown.items()
        for axis, later in others:
            position = call("+", call("*", call("-", position, 1), shape[axis]), later)
            # An index past the end of its axis must not wrap round into the next row.
            within = call("&&", call(">=", later, 1), call("<=", later, shape[axis]))
            position = call("*", position, within)
        return call("select", Ref(_without_single_axes(options, 2)), position)

    def target_positions(self, name: Name, shape: Shape | None) -> list[Ints]:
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

    def _positions(self, name: Name, index: Term | None, length: int) -> Ints | Expr:
        """Positions on one axis, of shape (rows or 1, count); or the expression, if unknown."""
        role = f"an index of {name.name}"
        if index is None:
            return np.arange(1, length + 1)[None]
        if isinstance(index, Range) and self.scope.reading.range(index) is index:
            return self._listed(index, role)
        expr = self.expression(index)
        values = self.scope.constant(expr)
        if not expr.shape and np.isnan(values).any():
            if not np.isnan(values).all():
                raise RaggedError(np.isnan(values).astype(int))
            return expr
        return self._whole(values, role, name.line).reshape(len(values), values[0].size)

    def _check_range(self, name: Name, axes: list[Ints], shape: Shape) -> None:
        if not all(positions.size for positions in axes):
            return
        for axis, (positions, length) in enumerate(zip(axes, shape, strict=True)):
            for row, column in np.argwhere((positions < 1) | (positions > length))[:1]:
                index = [str(other[row % len(other), 0]) for other in axes]
                index[axis] = str(positions[row, column])
                element = f"{name.name}[{','.join(index)}]"
                found = f"{name.name} is {describe(shape)}"
                self.fail(f"{element} is out of range: {found}.", name.line, int(row))

    def nodes(self, offset: int, shape: Shape, axes: list[Ints], name: Name) -> Ints:
        """Node numbers of shape (rows or 1, count on each axis)."""
        self._check_range(name, axes, shape)
        self.scope.spend(self.rows * prod(axis.shape[1] for axis in axes), name.line)
        nodes = np.full((1,) * (len(axes) + 1), offset)
        for axis, positions in enumerate(axes):
            spread = [len(positions)] + [1] * len(axes)
            spread[axis + 1] = positions.shape[1]
            nodes = nodes + (positions.reshape(spread) - 1) * prod(shape[axis + 1 :])
        return nodes

    def target_nodes(self, variable: Variable, axes: list[Ints], name: Name) -> Ints:
        shape = self._with_rank(variable.shape, len(axes), name, "defined")
        nodes = _without_single_axes(self.nodes(variable.offset, shape, axes, name), 1)
        return np.broadcast_to(nodes, (self.rows, *nodes.shape[1:]))

    def _with_rank(self, shape: Shape, rank: int, name: Name, verb: str) -> Shape:
        """A lone value may take any number of indices, and a one-column matrix just one."""
        if len(shape) == rank:
            return shape
        if prod(shape) == 1 or (rank == 1 and prod(shape) in shape):
            return (prod(shape),) * rank
        found = f"{name.name} is {describe(shape)}"
        self.fail(f"{found}, but is {verb} with {rank} index(es).", name.line)


def _without_single_axes(nodes: Ints, kept: int) -> Ints:
    return nodes.reshape(*nodes.shape[:kept], *(n for n in nodes.shape[kept:] if n != 1))
