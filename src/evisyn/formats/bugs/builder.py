"""Statements to relations, resolved element by element."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod

import numpy as np

from evisyn.arrays import Floats, Ints, Shape
from evisyn.errors import InputError, Place
from evisyn.formats.bugs import calls, syntax
from evisyn.formats.bugs.calls import resolve
from evisyn.formats.bugs.definitions import check_order
from evisyn.formats.bugs.dialects import Reading
from evisyn.formats.bugs.limits import MAX_LINKS, MAX_NODES
from evisyn.formats.bugs.resolver import Resolver
from evisyn.formats.bugs.syntax import Apply, Assignment, Leaf, Loop, Name, Sampling, names_in
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.expressions import Expr, number, refs
from evisyn.model.functions import describe
from evisyn.model.model import Model
from evisyn.model.relations import Logical, Relation, Stochastic, Variable
from evisyn.model.values import reader_of, value_of
from evisyn.phrases import did_you_mean

# Variables are laid out on demand. Past this much nesting, the innermost goes first instead.
_MAX_PENDING_DEPTH = 120


class _PostponedError(Exception):
    def __init__(self, name: Name) -> None:
        self.name = name


class Builder:
    """Lays out variables and resolves statements on demand, since indices may be computed.

    `censored` lists the targets of the relations whose limits were written with I(,) or C(,).
    """

    def __init__(
        self,
        statements: Sequence[syntax.Statement],
        declared: Sequence[Name],
        data: Mapping[str, Floats],
        reading: Reading,
    ) -> None:
        self.file, self.given, self.reading = reading.file, data, reading
        self.declared = {name.name: name for name in declared}
        self.leaves = list(syntax.leaves(statements))
        self.loop_numbers = {loop: number for number, loop in enumerate(statements)}
        self.defining: dict[str, list[Leaf]] = defaultdict(list)
        for leaf in self.leaves:
            self.defining[leaf.statement.target.name].append(leaf)
        self.variables: dict[str, Variable] = {}
        self.values: Floats = np.empty(0)
        self.expanded: dict[tuple[Loop, ...], Resolver] = {(): Resolver(self, {}, 1)}
        self.resolved: dict[Leaf, list[Relation]] = {}
        self.summaries: list[Relation] = []
        self.censored: list[Ints] = []
        self.computed: set[str] = set()
        self.in_progress: set[object] = set()
        self.postponed: dict[str, Name] = {}
        self.links = self.depth = 0

    def model(self) -> Model:
        """The graph as written, before any check on how its nodes are defined."""
        relations = [relation for leaf in self.leaves for relation in self._patiently(leaf)]
        data = np.full(len(self.values), np.nan)
        for name, variable in self.variables.items():
            if name in self.given:
                data[variable.nodes] = self.given[name].reshape(variable.shape)
        return Model(self.variables, (*relations, *self.summaries), data, np.ones(len(data)))

    def _patiently(self, leaf: Leaf) -> list[Relation]:
        while True:
            self.in_progress, self.depth = set(), 0
            try:
                if not self.postponed:
                    return self._relations(leaf)
                self.variable(next(reversed(self.postponed.values())))
                self.postponed.popitem()
            except _PostponedError as error:
                self.postponed[error.name.name] = error.name

    def spend(self, links: int, line: int) -> None:
        self.links += links
        if self.links > MAX_LINKS:
            message = f"this takes the model past its limit of {MAX_LINKS:,} links between nodes."
            raise InputError(message, Place(self.file, line))

    def stored(self, value: Expr, rows: int, term: Apply) -> Ints:
        name = f"{term.function}@{term.line}.{len(self.summaries) + 1}"
        known = np.broadcast_to(self.constant(value), rows)
        nodes = self._added(Name(name, None, term.line), known).nodes
        self.summaries.append(Logical(nodes, value, Place(self.file, term.line)))
        return nodes

    def applied(self, resolver: Resolver, term: Apply) -> Expr:
        return resolve(resolver, term)

    def samplings(self, name: str) -> list[Sampling]:
        statements = (leaf.statement for leaf in self.defining.get(name, ()))
        return [statement for statement in statements if isinstance(statement, Sampling)]

    def _passes(self, loops: tuple[Loop, ...]) -> Resolver:
        if loops not in self.expanded:
            outer, loop = self._passes(loops[:-1]), loops[-1]
            self.expanded[loops] = outer.inside(loop.counter, loop.range, loop.line)
        return self.expanded[loops]

    def _guarded[T](self, key: object, name: Name, work: Callable[[], T]) -> T:
        if key in self.in_progress:
            message = f"the size or indices of {name.name} depend on {name.name} itself."
            raise InputError(message, Place(self.file, name.line))
        self.in_progress.add(key)
        try:
            return work()
        finally:
            self.in_progress.remove(key)

    def variable(self, name: Name) -> Variable:
        if name.name in self.variables:
            return self.variables[name.name]
        if name.name not in self.given and name.name not in self.defining:
            hint = did_you_mean(name.name, [*self.given, *self.defining])
            if name.name.lower() in ("n", "ns", "nobs", "k", "j", "i"):
                hint += " If it counts the rows of your data, give it too, or use length()."
            message = f"{name.name} is neither defined by the model nor given in the data."
            raise InputError(message + hint, Place(self.file, name.line))
        if self.depth > _MAX_PENDING_DEPTH and name.name not in self.postponed:
            raise _PostponedError(name)
        nesting = 3 + max(
            (x.depth for leaf in self.defining.get(name.name, ()) for x in leaf.terms), default=0
        )
        self.depth += nesting
        try:
            shape = self._guarded(name.name, name, lambda: self._shape(name))
        finally:
            self.depth -= nesting
        self._check_room(name, prod(shape))
        given = self.given.get(name.name)
        return self._added(name, np.full(shape, np.nan) if given is None else given.reshape(shape))

    def _check_room(self, name: Name, size: int) -> None:
        if len(self.values) + size > MAX_NODES:
            message = f"{name.name} takes the model past its limit of {MAX_NODES:,} nodes."
            raise InputError(message, Place(self.file, name.line))

    def _added(self, name: Name, values: Floats) -> Variable:
        self.variables[name.name] = Variable(name.name, values.shape, len(self.values))
        self.values = np.append(self.values, values)
        return self.variables[name.name]

    def _shape(self, name: Name) -> Shape:
        declared, given = self.declared.get(name.name), self.given.get(name.name)
        if declared is None:
            return self._extent(name.name) if given is None else given.shape
        top, role = self.expanded[()], f"a declared size of {name.name}"
        if None in (declared.indices or ()):
            top.fail(f"{role} is left empty.", declared.line)
        shape = tuple(
            max(int(top.whole_numbers(x, role, declared.line)[0]), 0) for x in declared.parts
        )
        if given is not None and given.squeeze().shape != tuple(n for n in shape if n != 1):
            found = f"{describe(shape)}, but the data give {describe(given.shape)}"
            top.fail(f"{name.name} is declared as {found}.", declared.line)
        return shape

    def _extent(self, name: str) -> tuple[int, ...]:
        """The shape of a variable without data: as far as its definitions reach."""
        extents = [
            (extent, leaf.statement.target.line)
            for leaf in self.defining[name]
            for extent in self._passes(leaf.loops).in_even_groups(
                partial(self._reach, leaf.statement)
            )
        ]
        if not extents:
            return (0,) * len(self.defining[name][0].statement.target.indices or ())
        for extent, line in extents:
            if len(extent) != len(extents[0][0]):
                message = f"{name} is defined with different numbers of indices."
                raise InputError(message, Place(self.file, line))
        return tuple(max(lengths) for lengths in zip(*(e for e, _ in extents), strict=True))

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
            waiting = (name.name for name in names_in(statement.value))
            if any(name in self.in_progress or name in self.postponed for name in waiting):
                return ()  # A cycle, which is reported by element once the graph is built.
            return resolver.expression(statement.value).shape
        family = calls.distribution_name(resolver, statement.distribution, statement.target.line)
        if DISTRIBUTIONS[family].support.rank == 0:
            return ()
        return self._distribution(resolver, statement)[2]

    def constant(self, expr: Expr) -> Floats:
        for ref in refs(expr):
            missing = ref.nodes[np.isnan(self.values[ref.nodes])]
            if len(missing):
                before = [v for v in self.variables.values() if v.offset <= missing[0]]
                self._compute(before[-1])
        with np.errstate(all="ignore"):
            value = value_of(expr, reader_of(self.values))[:, 0]
        for ref in refs(expr):
            # A product with 0 turns NaN into a number, so unknown inputs are tracked apart.
            unknown = np.isnan(self.values[ref.nodes]).reshape(len(ref.nodes), -1).any(axis=1)
            value = np.where(unknown.reshape(-1, *[1] * len(expr.shape)), np.nan, value)
        return value

    def _compute(self, variable: Variable) -> None:
        """Evaluate what the data fix of a variable that is used as an index or loop bound."""
        if variable.name in self.computed:
            return
        names, leaves, complete = [variable.name], [], True
        for name in names:
            for leaf in self.defining.get(name, ()):
                if leaf in self.in_progress or name in self.in_progress:
                    # An index that feeds on its own statement is left for the graph to evaluate.
                    complete = False
                elif isinstance(leaf.statement, Assignment):
                    leaves.append(leaf)
                    used = dict.fromkeys(n.name for n in names_in(leaf.statement.value))
                    names += [n for n in used if n not in names and n not in self.computed]
        relations = tuple(relation for leaf in leaves for relation in self._relations(leaf))
        if relations:
            self.spend(len(self.values) // 20, relations[0].place.line or 0)
            part = Model(dict(self.variables), relations, self.values, np.ones(len(self.values)))
            check_order(part)
            self.values = part.constant_values
        if complete:
            self.computed.update(names)

    def _relations(self, leaf: Leaf) -> list[Relation]:
        if leaf not in self.resolved:
            built = self._guarded(
                leaf,
                leaf.statement.target,
                lambda: self._passes(leaf.loops).in_even_groups(lambda r: self._build(r, leaf)),
            )
            self.resolved[leaf] = [relation for relation in built if relation is not None]
        return self.resolved[leaf]

    def _build(self, resolver: Resolver, leaf: Leaf) -> Relation | None:
        statement, name = leaf.statement, leaf.statement.target
        place, variable = Place(self.file, name.line), self.variable(name)
        axes = resolver.target_positions(name, variable.shape)
        target = resolver.target_nodes(variable, axes, name)
        if target.size == 0:
            return None
        if isinstance(statement, Assignment):
            value = resolver.expression(statement.value)
            return Logical(_fitted(resolver, name, target, value.shape), value, place)
        family, args, shape = self._distribution(resolver, statement)
        passes = None
        if leaf.loops:
            counter = resolver.counters[leaf.loops[0].counter]
            passes = np.column_stack(
                [np.full_like(counter, self.loop_numbers[leaf.loops[0]]), counter]
            )
        target, limits = _fitted(resolver, name, target, shape), statement.limits
        if family == "ddirch" and shape == (1,) and np.isnan(self.values[target]).all():
            return Logical(target, number([1]), place)  # One category, as in a ragged array.
        if limits is None:
            return Stochastic(target, family, args, place, passes=passes)
        lower, upper = (
            None if x is None else resolver.expression(x) for x in (limits.lower, limits.upper)
        )
        if shape or any(end and end.shape for end in (lower, upper)):
            resolver.fail(
                "only a single number can have limits, which are single numbers.", name.line
            )
        if limits.letter != "T":
            self.censored.append(target)
        return Stochastic(target, family, args, place, lower, upper, passes)

    def _distribution(
        self, resolver: Resolver, statement: Sampling
    ) -> tuple[str, tuple[Expr, ...], Shape]:
        return calls.distribution(
            resolver, statement.distribution, statement.args, statement.target.line
        )


def _fitted(resolver: Resolver, name: Name, target: Ints, shape: tuple[int, ...]) -> Ints:
    if tuple(n for n in shape if n != 1) != target.shape[1:]:
        sides = f"{describe(target.shape[1:])}, but the right side is {describe(shape)}"
        resolver.fail(f"the left side ({name.name}) is {sides}.", name.line, 0)
    return target.reshape(len(target), *shape)
