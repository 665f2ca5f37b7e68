"""An immutable graph of scalar nodes, with its data."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from evisyn.arrays import Bools, Floats, Ints, Shape
from evisyn.errors import InputError, Place
from evisyn.model import values
from evisyn.model.expressions import Expr, parents
from evisyn.model.relations import (
    Censoring,
    Factor,
    Logical,
    Relation,
    Stochastic,
    Variable,
    first_nodes,
)
from evisyn.model.schedule import Step, owners, schedule
from evisyn.phrases import did_you_mean, split_names

NODE_NAME = re.compile(r"\s*([^\[\]\s]+)\s*(?:\[([\d\s,:]*)\])?\s*")


@dataclass(frozen=True, eq=False)
class Graph:
    """A directed acyclic graph, some of whose nodes are observed.

    Nodes are numbered, and every array here has one entry per node. `data` is NaN where nothing
    is given. `weights` multiplies each observation's log likelihood: a dropped observation has
    weight 0 and keeps its value, which may also serve as a constant elsewhere.
    """

    variables: Mapping[str, Variable]
    relations: tuple[Relation, ...]
    data: Floats
    weights: Floats
    factors: tuple[Factor, ...] = ()
    data_places: Mapping[str, Place] = field(default_factory=dict)
    censoring: tuple[Censoring, ...] = ()

    def __post_init__(self) -> None:
        self.data.flags.writeable = self.weights.flags.writeable = False

    def __repr__(self) -> str:
        return f"<Model: {self.unknown.sum()} unknown nodes, {self.observed.sum()} observations>"

    @property
    def size(self) -> int:
        return len(self.data)

    # Names

    @cached_property
    def _in_order(self) -> list[Variable]:
        return sorted(self.variables.values(), key=lambda v: (v.offset, prod(v.shape)))

    @cached_property
    def _offsets(self) -> Ints:
        return np.array([variable.offset for variable in self._in_order])

    def variable_of(self, node: int) -> Variable:
        return self._in_order[int(self._offsets.searchsorted(node, side="right")) - 1]

    def name(self, node: int) -> str:
        return self.variable_of(node).element(node)

    def names(self, nodes: Iterable[int]) -> list[str]:
        return [self.name(node) for node in nodes]

    def nodes(self, name: str) -> Ints:
        """The defined nodes of an array (`d`), an element (`P[2,3]`) or a slice (`r[3,]`)."""
        match = NODE_NAME.fullmatch(name)
        # An event is a variable named by its whole text, which may hold spaces and brackets.
        stem, index = (name, None) if match is None or name in self.variables else match.groups()
        if stem not in self.variables:
            hint = did_you_mean(stem, self.variables)
            if len(split_names(name)) > 1:
                hint = " Give each name on its own, and not several in one text."
            raise InputError(f"The model has no node called {name}.{hint}")
        variable = self.variables[stem]
        nodes = variable.nodes.reshape(variable.shape or (1,))
        if index is not None and index.strip():
            nodes = nodes[_slices(name, index.split(","), nodes.shape)]
        nodes = nodes[(self.owner[nodes] >= 0) | self.constant[nodes]]
        if not len(nodes):
            raise InputError(f"{name} is neither defined by the model nor given in the data.")
        return nodes

    def all_nodes(self, names: Iterable[str]) -> Ints:
        """The nodes of several names, in order and without repeats."""
        listed = (node for name in names for node in self.nodes(name).tolist())
        return np.array(list(dict.fromkeys(listed)), dtype=int)

    def mask(self, nodes: Ints) -> Bools:
        chosen = np.zeros(self.size, dtype=bool)
        chosen[nodes] = True
        return chosen

    # Structure

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return schedule(self.relations, ~np.isnan(self.data))

    @cached_property
    def _owners(self) -> tuple[Ints, Ints]:
        return owners(self.relations, self.size)

    @property
    def owner(self) -> Ints:
        """The index of the relation that defines each node, or -1."""
        return self._owners[0]

    def relations_of(self, nodes: Ints) -> Iterator[Relation]:
        """The rows that define the given nodes."""
        owner, row = (array[nodes] for array in self._owners)
        for index in np.flatnonzero(np.bincount(owner.ravel() + 1)[1:]):
            relation, rows = self.relations[index], np.flatnonzero(np.bincount(row[owner == index]))
            yield relation if len(rows) == len(relation.target) else relation.take(rows)

    def stochastic_rows(self, chosen: Bools) -> Iterator[Stochastic]:
        """The rows of stochastic relations whose nodes are chosen."""
        for relation in self.relations_of(np.flatnonzero(chosen & self.stochastic)):
            assert isinstance(relation, Stochastic)
            yield relation

    def definitions(self, nodes: Ints) -> Iterator[tuple[Ints, Relation | None]]:
        """For each relation: which of `nodes` it defines, and their rows, in that order."""
        owner, row = (array[nodes] for array in self._owners)
        for index in np.unique(owner):
            positions = np.flatnonzero(owner == index)
            yield positions, None if index < 0 else self.relations[index].take(row[positions])

    @cached_property
    def _constants(self) -> tuple[Bools, Floats]:
        known, numbers = ~np.isnan(self.data), self.data.copy()
        read = values.reader_of(numbers)
        for step in self.steps:
            if isinstance(step.whole, Logical):
                rows = step.rows[known[step.parents].all(axis=1)]
                if len(rows):
                    part = step.whole.take(rows)
                    with np.errstate(all="ignore"):
                        numbers[part.target] = values.value_of(part.value, read)[:, 0]
                    known[part.target] = True
        return known, numbers

    @property
    def constant(self) -> Bools:
        """Data, and whatever is computed from data alone."""
        return self._constants[0]

    @property
    def constant_values(self) -> Floats:
        return self._constants[1]

    @cached_property
    def stochastic(self) -> Bools:
        kinds = np.array([isinstance(r, Stochastic) for r in self.relations] + [False])
        return kinds[self.owner]

    @property
    def unknown(self) -> Bools:
        """Defined nodes, stochastic or logical, whose value is not fixed by the data."""
        return (self.owner >= 0) & ~self.constant

    @cached_property
    def observed(self) -> Bools:
        """Observations whose likelihood counts."""
        return self.stochastic & self.constant & (self.weights > 0)

    @cached_property
    def informed(self) -> Bools:
        """Unknown nodes with an observed descendant. The rest can be simulated afterwards."""
        return self.ancestors(self.mask(self.parents(np.flatnonzero(self.observed), self.factors)))

    @property
    def parameters(self) -> Bools:
        """The stochastic nodes that a sampler must handle."""
        return self.informed & self.stochastic

    def parents(self, nodes: Ints, factors: Iterable[Factor] = ()) -> Ints:
        """The nodes that the definitions of `nodes` read, and those factors, repeats included."""
        read = [relation.parents.ravel() for relation in self.relations_of(nodes)]
        read += (parents((factor.log_value,), factor.rows).ravel() for factor in factors)
        return np.concatenate([np.empty(0, dtype=int), *read])

    def ancestors(self, start: Bools, stop: Bools | None = None) -> Bools:
        """The unknown nodes in or above `start`, as far as `stop` nodes and including them."""
        open_nodes = ~self.constant if stop is None else ~self.constant & ~stop
        found = start.copy()
        for step in reversed(self.steps):
            reached = found[step.targets] & open_nodes[step.targets]
            if np.count_nonzero(reached):
                rows = reached.any(axis=1)
                found[step.targets[rows]] = found[step.parents[rows]] = True
        return found & ~self.constant

    def descendants(self, start: Bools, stop: Bools | None = None) -> Bools:
        """The nodes below `start`, as far as observations and `stop` nodes and including them."""
        passes = ~self.constant if stop is None else ~self.constant & ~stop
        found, live = np.zeros(self.size, dtype=bool), start.copy()
        for step in self.steps:
            reached = step.targets[live[step.parents].any(axis=1)]
            found[reached] = True
            live[reached] |= passes[reached]
        return found

    def fold(self, expr: Expr) -> Expr:
        """`expr` with its known parts replaced by their values."""
        return values.fold(expr, *self._constants, lambda node: self.variable_of(node).name)

    def known(self, expr: Expr, rows: int) -> Floats:
        """The value of `expr`, of shape (rows, *shape), in the rows that read only constants."""
        with np.errstate(all="ignore"):
            value = values.value_of(expr, values.reader_of(self.constant_values))[:, 0]
        return np.broadcast_to(value, (rows, *expr.shape))

    def with_variable(self, name: str, shape: Shape) -> tuple[Self, Variable]:
        """A model with room for a new variable, under `name` or the nearest free name.

        Existing nodes keep their numbers, so draws carry over between the two models.
        """
        while name in self.variables:
            name += "_"
        variable = Variable(name, shape, self.size)
        wider = replace(
            self,
            variables={**self.variables, name: variable},
            data=np.append(self.data, np.full(prod(shape), np.nan)),
            weights=np.append(self.weights, np.ones(prod(shape))),
        )
        return wider, variable

    def redefine(self, *relations: Relation) -> Self:
        """A model in which these relations replace whatever defined their nodes."""
        taken = self.mask(np.concatenate([relation.target.ravel() for relation in relations]))
        kept = []
        for old in self.relations:
            rows = np.flatnonzero(~taken[first_nodes(old)])
            if len(rows):
                kept.append(old if len(rows) == len(old.target) else old.take(rows))
        return replace(self, relations=(*kept, *relations))

    def evidence_on(self, nodes: Ints) -> Ints:
        """Those of the nodes that are observations, and the observations that censor the others."""
        found = [nodes[self.stochastic[nodes] & self.constant[nodes]]]
        found += (record.observations[np.isin(record.nodes, nodes)] for record in self.censoring)
        return np.concatenate(found)


def _slices(name: str, parts: list[str], shape: Shape) -> tuple[slice, ...]:
    wrong = InputError(
        f"{name} is outside its array, which has size {' x '.join(map(str, shape))}."
    )
    if len(parts) != len(shape):
        raise wrong
    slices = []
    for part, length in zip(parts, shape, strict=True):
        ends = [end.strip() for end in part.split(":")] if part.strip() else ["1", str(length)]
        if not all(map(str.isdecimal, ends)) or not 1 <= int(ends[0]) <= int(ends[-1]) <= length:
            raise wrong
        slices.append(slice(int(ends[0]) - 1, int(ends[-1])))
    return tuple(slices)
