"""A syntax tree and its data to a graph, resolved element by element."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import TypeVar

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, Place, did_you_mean
from evisyn.formats.bugs import syntax
from evisyn.formats.bugs.parser import parse
from evisyn.formats.bugs.resolver import RaggedError, Resolver
from evisyn.formats.bugs.syntax import Assignment, Loop, Name, Sampling, names_in
from evisyn.model.checks import check_values
from evisyn.model.distributions import ALIASES, DISTRIBUTIONS
from evisyn.model.expressions import Expr, refs
from evisyn.model.functions import ShapeError, describe, of_rank
from evisyn.model.graph import Model
from evisyn.model.relations import Logical, Relation, Stochastic, Variable, by_row, first_nodes
from evisyn.model.schedule import CircularError
from evisyn.model.values import reader_of, value_of

MAX_NODES = 10_000_000

T = TypeVar("T")


def compile_model(
    text: str,
    data: Mapping[str, Floats],
    *,
    file: str = "model",
    data_places: Mapping[str, Place] | None = None,
) -> Model:
    """The graph of a BUGS model. `data` holds float arrays, with NaN for missing values."""
    model = _Compiler(parse(text, file), data).model()
    model = replace(model, data_places=dict(data_places or {}))
    _check_order(model)
    check_values(model)
    return model


@dataclass(frozen=True, eq=False)
class _Leaf:
    """A relation in the text, with the loops around it."""

    statement: Assignment | Sampling
    loops: tuple[Loop, ...]


def _leaves(statements: Sequence[syntax.Statement], loops: tuple[Loop, ...]) -> Iterator[_Leaf]:
    for statement in statements:
        if isinstance(statement, Loop):
            yield from _leaves(statement.body, (*loops, statement))
        else:
            yield _Leaf(statement, loops)


def _in_even_groups(resolver: Resolver, build: Callable[[Resolver], T]) -> list[T]:
    """Build once for each set of passes in which all slices have the same length."""
    if resolver.rows == 0:
        return []
    try:
        return [build(resolver)]
    except RaggedError as ragged:
        order = np.argsort(ragged.key, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(ragged.key[order])) + 1)
        return [built for rows in groups for built in _in_even_groups(resolver.take(rows), build)]


class _Compiler:
    """Lays out variables and resolves statements on demand, since indices may be computed."""

    def __init__(self, program: syntax.Program, data: Mapping[str, Floats]) -> None:
        self.file = program.file
        self.given = data
        self.leaves = list(_leaves(program.statements, ()))
        self.loop_numbers = {loop: number for number, loop in enumerate(program.statements)}
        self.defining: dict[str, list[_Leaf]] = defaultdict(list)
        for leaf in self.leaves:
            self.defining[leaf.statement.target.name].append(leaf)
        self.variables: dict[str, Variable] = {}
        self.values: Floats = np.empty(0)
        self.expanded: dict[tuple[Loop, ...], Resolver] = {(): Resolver(self, {}, 1)}
        self.resolved: dict[_Leaf, list[Relation]] = {}
        self.computed: set[str] = set()
        self.in_progress: set[object] = set()

    def model(self) -> Model:
        relations = [relation for leaf in self.leaves for relation in self._relations(leaf)]
        if not relations:
            raise InputError("the model defines no nodes.", Place(self.file))
        data = np.full(len(self.values), np.nan)
        for name, variable in self.variables.items():
            if name in self.given:
                data[variable.nodes] = self.given[name]
        unused = [name for name in self.given if name not in self.variables]
        notes = [f"The model does not use these data: {', '.join(unused)}."] if unused else []
        model = Model(
            self.variables, tuple(relations), data, np.ones(len(data)), notes=tuple(notes)
        )
        _check_definitions(model)
        return model

    def _passes(self, loops: tuple[Loop, ...]) -> Resolver:
        if loops not in self.expanded:
            outer, loop = self._passes(loops[:-1]), loops[-1]
            first = count = np.zeros(0, dtype=np.int64)
            if outer.rows:
                first, count = outer.span(loop.range, f"a limit of {loop.counter}", loop.line)
            if count.sum(dtype=float) > MAX_NODES:
                outer.fail(f"this loop makes more than {MAX_NODES:,} passes.", loop.line)
            rows = np.repeat(np.arange(outer.rows), count)
            counter = first[rows] + np.arange(len(rows)) - (np.cumsum(count) - count)[rows]
            inner = outer.take(rows)
            self.expanded[loops] = replace(
                inner, counters={**inner.counters, loop.counter: counter}
            )
        return self.expanded[loops]

    def _guarded(self, key: object, name: Name, work: Callable[[], T]) -> T:
        if key in self.in_progress:
            message = f"the size or indices of {name.name} depend on {name.name} itself."
            raise InputError(message, Place(self.file, name.line))
        self.in_progress.add(key)
        result = work()
        self.in_progress.remove(key)
        return result

    def variable(self, name: Name) -> Variable:
        if name.name not in self.variables:
            if name.name in self.given:
                values = self.given[name.name]
            elif name.name in self.defining:
                shape = self._guarded(name.name, name, lambda: self._extent(name.name))
                values = np.broadcast_to(np.nan, shape)
            else:
                hint = did_you_mean(name.name, [*self.given, *self.defining])
                message = f"{name.name} is neither defined by the model nor given in the data."
                raise InputError(message + hint, Place(self.file, name.line))
            if len(self.values) + values.size > MAX_NODES:
                message = f"{name.name} takes the model past its limit of {MAX_NODES:,} nodes."
                raise InputError(message, Place(self.file, name.line))
            self.variables[name.name] = Variable(name.name, values.shape, len(self.values))
            self.values = np.append(self.values, values)
        return self.variables[name.name]

    def _extent(self, name: str) -> tuple[int, ...]:
        """The shape of a variable without data: as far as its definitions reach."""
        extents = [
            (extent, leaf.statement.target.line)
            for leaf in self.defining[name]
            for extent in _in_even_groups(
                self._passes(leaf.loops), partial(self._reach, leaf.statement)
            )
        ]
        if not extents:
            return (0,) * len(self.defining[name][0].statement.target.indices or ())
        for extent, line in extents:
            if len(extent) != len(extents[0][0]):
                message = f"{name} is defined with different numbers of indices."
                raise InputError(message, Place(self.file, line))
        shape = tuple(max(lengths) for lengths in zip(*(e for e, _ in extents), strict=True))
        if prod(shape) > MAX_NODES:
            message = f"{name} takes the model past its limit of {MAX_NODES:,} nodes."
            raise InputError(message, Place(self.file, extents[0][1]))
        return shape

    def _reach(self, statement: Assignment | Sampling, resolver: Resolver) -> tuple[int, ...]:
        target = statement.target
        if target.indices is None:
            return self._right_shape(resolver, statement)
        reach = [int(axis.max(initial=0)) for axis in resolver.target_positions(target, None)]
        if None in target.indices:
            lengths = list(self._right_shape(resolver, statement))
            for axis, index in enumerate(target.indices):
                if index is None or isinstance(index, syntax.Range):
                    length = lengths.pop(0) if lengths else 1
                    reach[axis] = reach[axis] if index else length
        return tuple(reach)

    def _right_shape(self, resolver: Resolver, statement: Assignment | Sampling) -> tuple[int, ...]:
        if isinstance(statement, Assignment):
            if any(name.name in self.in_progress for name in names_in(statement.value)):
                return ()  # A cycle, which is reported by element once the graph is built.
            return resolver.expression(statement.value).shape
        family = DISTRIBUTIONS[self._distribution(resolver, statement)]
        if family.support.rank == 0:
            return ()
        return self._arguments(resolver, statement)[1]

    def constant(self, expr: Expr) -> Floats:
        for ref in refs(expr):
            missing = ref.nodes[np.isnan(self.values[ref.nodes])]
            if len(missing):
                self._compute(next(v for v in self.variables.values() if _holds(v, missing[0])))
        with np.errstate(all="ignore"):
            value = value_of(expr, reader_of(self.values))[:, 0]
        for ref in refs(expr):
            # Comparisons turn NaN into a number, so unknown inputs are tracked apart.
            unknown = np.isnan(self.values[ref.nodes]).reshape(len(ref.nodes), -1).any(axis=1)
            value = np.where(unknown.reshape(-1, *[1] * len(expr.shape)), np.nan, value)
        return value

    def _compute(self, variable: Variable) -> None:
        """Evaluate what the data fix of a variable that is used as an index or loop bound."""
        if variable.name in self.computed:
            return
        names, leaves = [variable.name], []
        for name in names:
            for leaf in self.defining.get(name, ()):
                if isinstance(leaf.statement, Assignment):
                    leaves.append(leaf)
                    used = dict.fromkeys(n.name for n in names_in(leaf.statement.value))
                    names += [n for n in used if n not in names and n not in self.computed]
        relations = tuple(relation for leaf in leaves for relation in self._relations(leaf))
        part = Model(dict(self.variables), relations, self.values.copy(), np.ones(len(self.values)))
        _check_order(part)
        self.values = part.constant_values
        self.computed.update(names)

    def _relations(self, leaf: _Leaf) -> list[Relation]:
        if leaf not in self.resolved:
            built = self._guarded(
                leaf,
                leaf.statement.target,
                lambda: _in_even_groups(self._passes(leaf.loops), lambda r: self._build(r, leaf)),
            )
            self.resolved[leaf] = [relation for relation in built if relation is not None]
        return self.resolved[leaf]

    def _build(self, resolver: Resolver, leaf: _Leaf) -> Relation | None:
        statement, name = leaf.statement, leaf.statement.target
        place, variable = Place(self.file, name.line), self.variable(name)
        axes = resolver.target_positions(name, variable.shape)
        target = resolver.target_nodes(variable, axes, name)
        if target.size == 0:
            return None
        if isinstance(statement, Assignment):
            value = resolver.expression(statement.value)
            return Logical(_fitted(resolver, name, target, value.shape), value, place)
        args, shape = self._arguments(resolver, statement)
        passes = None
        if leaf.loops:
            counter = resolver.counters[leaf.loops[0].counter]
            passes = np.column_stack(
                [np.full_like(counter, self.loop_numbers[leaf.loops[0]]), counter]
            )
        return Stochastic(
            _fitted(resolver, name, target, shape),
            self._distribution(resolver, statement),
            args,
            place,
            *self._limits(resolver, statement, shape),
            passes=passes,
        )

    def _distribution(self, resolver: Resolver, statement: Sampling) -> str:
        name = ALIASES.get(statement.distribution, statement.distribution)
        if name not in DISTRIBUTIONS:
            hint = did_you_mean(name, [known for known in DISTRIBUTIONS if " " not in known])
            resolver.fail(f"there is no distribution called {name}.{hint}", statement.target.line)
        return name

    def _arguments(
        self, resolver: Resolver, statement: Sampling
    ) -> tuple[tuple[Expr, ...], tuple[int, ...]]:
        family, line = DISTRIBUTIONS[self._distribution(resolver, statement)], statement.target.line
        if len(statement.args) != len(family.parameters):
            expected = f"{len(family.parameters)} argument(s) ({', '.join(family.parameters)})"
            found = f"was given {len(statement.args)}"
            resolver.fail(f"{statement.distribution} takes {expected}, but {found}.", line)
        try:
            domains = zip(statement.args, family.parameters.values(), strict=True)
            args = tuple(of_rank(resolver.expression(arg), domain.rank) for arg, domain in domains)
            return args, family.shape(*(arg.shape for arg in args))
        except ShapeError as error:
            resolver.fail(f"{statement.distribution} {error}.", line, 0)

    def _limits(
        self, resolver: Resolver, statement: Sampling, shape: tuple[int, ...]
    ) -> tuple[Expr | None, Expr | None]:
        limits, line = statement.limits, statement.target.line
        if limits is None:
            return None, None
        if limits.letter != "T":
            resolver.fail(f"censoring with {limits.letter}(,) is not supported.", line)
        lower, upper = (end and resolver.expression(end) for end in (limits.lower, limits.upper))
        if shape or any(end and end.shape for end in (lower, upper)):
            resolver.fail("only a single number can be truncated, by single numbers.", line)
        return lower, upper


def _holds(variable: Variable, node: int) -> bool:
    return variable.offset <= node < variable.offset + prod(variable.shape)


def _fitted(resolver: Resolver, name: Name, target: Ints, shape: tuple[int, ...]) -> Ints:
    if tuple(n for n in shape if n != 1) != target.shape[1:]:
        sides = f"{describe(target.shape[1:])}, but the right side is {describe(shape)}"
        resolver.fail(f"the left side ({name.name}) is {sides}.", name.line, 0)
    return target.reshape(len(target), *shape)


def _check_definitions(model: Model) -> None:
    defined = np.zeros(model.size, dtype=int)
    for relation in model.relations:
        np.add.at(defined, relation.target, 1)
        nodes = relation.target.ravel()
        for node in nodes[defined[nodes] > 1][:1]:
            raise InputError(f"{model.name(node)} is defined more than once.", relation.place)
        if isinstance(relation, Logical):
            for node in nodes[~np.isnan(model.data[nodes])][:1]:
                message = f"{model.name(node)} is computed with <- but also given in the data."
                raise InputError(message, relation.place)
    undefined = (defined == 0) & np.isnan(model.data)
    for relation in model.relations:
        for row, column in np.argwhere(undefined[relation.parents])[:1]:
            missing, user = model.names([relation.parents[row, column], first_nodes(relation)[row]])
            message = f"{user} needs {missing}, which has no definition and no value in the data."
            raise InputError(message, relation.place)


def _check_order(model: Model) -> None:
    try:
        model.steps  # noqa: B018
    except CircularError as error:
        names = model.names([*error.nodes[:8], error.nodes[0]])
        relation = next(r for r in model.relations if error.nodes[0] in by_row(r.target))
        message = f"these nodes form a cycle: {' depends on '.join(names)}."
        raise InputError(message, relation.place) from None
