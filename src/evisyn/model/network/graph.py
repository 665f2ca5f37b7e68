"""The network: checked nodes, numbered in the order given."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from math import log
from unicodedata import normalize

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.model.network.nodes import (
    DecisionNode,
    DiscreteNode,
    GaussianNode,
    Node,
    States,
    numbers_in_shape,
    probability_table,
)
from evisyn.phrases import did_you_mean


@dataclass(frozen=True, eq=False)
class Regression:
    """A Gaussian node's parameters. Every array has one axis for each node of `given`."""

    given: tuple[int, ...]
    mean: Floats
    variance: Floats
    slopes: Mapping[int, Floats]


class Network:
    """A Bayesian network of discrete, conditional Gaussian and decision nodes.

    `targets` and `findings` are used when an analysis is given none of its own.

    Examples
    --------
    >>> network = Network([
    ...     DiscreteNode("disease", ["yes", "no"], [0.01, 0.99]),
    ...     DiscreteNode("test", ["+", "-"], [[0.9, 0.1], [0.05, 0.95]], parents=["disease"]),
    ...     GaussianNode("marker", mean=[7, 4], variance=1.5, parents=["disease"]),
    ... ])
    >>> network.names
    ('disease', 'test', 'marker')
    """

    def __init__(
        self,
        nodes: Iterable[Node],
        *,
        title: str = "Network",
        targets: Sequence[str] = (),
        findings: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> None:
        self.nodes = tuple(nodes)
        self.title, self.targets, self.findings = title, tuple(targets), tuple(findings)
        self.notes = list(notes)
        self.names = tuple(node.name for node in self.nodes)
        self._index = self._numbered()
        self.states = tuple(_states(node) for node in self.nodes)
        self.sizes = tuple(map(len, self.states))
        self.parents = tuple(self._parents(node) for node in self.nodes)
        self.order = self._ordered()
        self.decisions = frozenset(
            index for index, node in enumerate(self.nodes) if isinstance(node, DecisionNode)
        )
        self.undefined = self._undefined()
        self.tables: dict[int, Floats] = {}
        self.regressions: dict[int, Regression] = {}
        self._fill_tables()
        # The log of each table's smallest positive entry, which bounds how small a product can get.
        self.floors = {node: log(table[table > 0].min()) for node, table in self.tables.items()}
        self.possible = self._possible()

    def __repr__(self) -> str:
        return f"<Network {self.title!r}: {len(self.nodes)} nodes>"

    def node(self, name: str) -> int:
        """The node of this name or else, if only one fits, of this label or in another case."""
        node = self._find(name)
        if node in self.undefined:
            raise InputError(f"{self.names[node]} has no probabilities, so it cannot be used.")
        return node

    def _find(self, name: str) -> int:
        if name in self._index:
            return self._index[name]
        wanted = _plain(name)
        labels = [node.label for node in self.nodes]
        for spellings in (self.names, labels):
            found = [i for i, text in enumerate(spellings) if text and _plain(text) == wanted]
            if len(found) == 1:
                return found[0]
            if found:
                raise InputError(f"{name} could be {' or '.join(self.names[i] for i in found)}.")
        hint = did_you_mean(name, [*filter(None, labels), *self.names])
        raise InputError(f"The network has no node {name}.{hint or _they_are(self.names)}")

    def labelled(self, node: int, text: str) -> list[int]:
        """The state of this label or else all that differ from it only in case or spacing."""
        states = self.states[node]
        for spelling in (text, text.strip().strip('"')):
            if spelling in states:
                return [states.index(spelling)]
        return [i for i, state in enumerate(states) if _plain(state) == _plain(text)]

    def state(self, node: int, text: str) -> int:
        """The state that a label, a number or `#index` (from 0) names."""
        states, name, found = self.states[node], self.names[node], self.labelled(node, text)
        if len(found) == 1:
            return found[0]
        text = text.strip().strip('"')
        if text[:1] == "#" and text[1:].isdecimal() and int(text[1:]) < len(states):
            return int(text[1:])
        number, declared = as_number(text), self.nodes[node]
        if not isinstance(declared, GaussianNode) and list(declared.values) == [0, 1]:
            number = {"false": 0, "true": 1}.get(text.lower(), number)
        if number is not None and not isinstance(declared, GaussianNode):
            values: Sequence[float | None] = list(declared.values) or [*map(as_number, states)]
            if len(values) > len(states):
                # An interval of no width is how HUGIN gives one value a state of its own.
                if values.count(number) > 1:
                    return values.index(number)
                if declared.values[0] <= number <= declared.values[-1]:
                    return int(np.searchsorted(declared.values[1:-1], number, side="right"))
            elif values.count(number) == 1:
                return values.index(number)
        raise InputError(
            f"{name} has no state {text}.{did_you_mean(text, states)}{_they_are(states)}"
        )

    def ancestors(self, nodes: Iterable[int]) -> set[int]:
        """The nodes and all that they depend on."""
        found = set(nodes)
        waiting = list(found)
        while waiting:
            for parent in self.parents[waiting.pop()]:
                if parent not in found:
                    found.add(parent)
                    waiting.append(parent)
        return found

    def descendants(self, nodes: Iterable[int]) -> set[int]:
        """The nodes and all that depend on them."""
        found = set(nodes)
        for node in self.order if found else ():
            if not found.isdisjoint(self.parents[node]):
                found.add(node)
        return found

    def _numbered(self) -> dict[str, int]:
        if not self.nodes:
            raise InputError("The network has no nodes.")
        index: dict[str, int] = {}
        for node in self.nodes:
            if node.name in index:
                raise InputError(f"There are two nodes called {node.name}.", node.place)
            index[node.name] = len(index)
        return index

    def _parents(self, node: Node) -> tuple[int, ...]:
        if isinstance(node, DecisionNode):
            return ()
        if isinstance(node.parents, str):
            raise InputError(f"The parents of {node.name} must be a list of names.")
        slopes = node.slopes if isinstance(node, GaussianNode) else {}
        names = [*node.parents, *slopes]
        for name in names:
            if name not in self._index:
                hint = did_you_mean(name, self.names)
                message = f"{node.name} has the parent {name}, which is not a node.{hint}"
                raise InputError(message, node.place)
            if names.count(name) > 1:
                raise InputError(f"{node.name} has the parent {name} twice.", node.place)
            if bool(self.states[self._index[name]]) == (name in slopes):
                fault = (
                    "is discrete, so it cannot have a slope"
                    if name in slopes
                    else "is continuous, so it can only enter a Gaussian node's mean, with a slope"
                )
                raise InputError(f"The parent {name} of {node.name} {fault}.", node.place)
        return tuple(self._index[name] for name in names)

    def _ordered(self) -> tuple[int, ...]:
        try:
            return tuple(TopologicalSorter(dict(enumerate(self.parents))).static_order())
        except CycleError as error:
            cycle = " -> ".join(self.names[node] for node in error.args[1])
            place = self.nodes[error.args[1][0]].place
            raise InputError(f"The network has a cycle: {cycle}.", place) from None

    def _undefined(self) -> frozenset[int]:
        """Nodes declared without a table. They do no harm while nothing depends on them."""
        found = [
            index
            for index, node in enumerate(self.nodes)
            if isinstance(node, DiscreteNode) and node.table is None
        ]
        linked = {parent for parents in self.parents for parent in parents} if found else set()
        for index in found:
            if index in linked or self.parents[index] or len(found) == len(self.nodes):
                message = f"{self.names[index]} has no probabilities. Is the file cut short?"
                raise InputError(message, self.nodes[index].place)
        if found:
            names = ", ".join(self.names[index] for index in found)
            self.notes.append(f"No probabilities are given for {names}, which cannot be used.")
        return frozenset(found)

    def _fill_tables(self) -> None:
        rescaled = []
        for index, node in enumerate(self.nodes):
            if isinstance(node, DiscreteNode) and index not in self.undefined:
                axes = [self.states[member] for member in (*self.parents[index], index)]
                self.tables[index], was_far = probability_table(node, axes)
                if was_far:
                    rescaled.append(node.name)
            elif not isinstance(node, GaussianNode):
                # Any positive table would do: such a node is either set or never asked about.
                self.tables[index] = np.full(self.sizes[index], 1 / self.sizes[index])
            else:
                self.regressions[index] = self._regression(node)
        if rescaled:
            names = ", ".join(rescaled[:8]) + (" and others" if len(rescaled) > 8 else "")
            self.notes.append(f"Rows in the tables of {names} did not sum to 1, and were rescaled.")

    def _possible(self) -> dict[int, Ints]:
        """The states that the tables leave possible, for each node that has an impossible one."""
        found: dict[int, Ints] = {}
        for node in filter(self.tables.__contains__, self.order):
            table = self.tables[node]
            for axis, parent in enumerate(self.parents[node] if table.ndim > 1 else ()):
                if parent in found:
                    table = table.take(found[parent], axis)
            allowed = table.reshape(-1, self.sizes[node]).any(axis=0)
            if not allowed.all():
                found[node] = np.flatnonzero(allowed)
        return found

    def _regression(self, node: GaussianNode) -> Regression:
        given = tuple(self._index[name] for name in node.parents)
        shape = tuple(self.sizes[parent] for parent in given)
        mean, variance, *slopes = (
            numbers_in_shape(node, np.full(shape, entry) if np.isscalar(entry) else entry, shape)
            for entry in (node.mean, node.variance, *node.slopes.values())
        )
        if variance.min() < 0:
            raise InputError(f"{node.name} has a negative variance.", node.place)
        parents = [self._index[name] for name in node.slopes]
        return Regression(given, mean, variance, dict(zip(parents, slopes, strict=True)))


def as_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def _plain(label: str) -> str:
    return "".join(normalize("NFC", label).split()).strip('"').casefold()


def _they_are(names: Sequence[str]) -> str:
    return f" There are: {', '.join(names[:12])}{' and more' if len(names) > 12 else ''}."


def _states(node: Node) -> States:
    if isinstance(node, GaussianNode):
        return ()
    states = tuple(map(str, node.states))
    if not states or isinstance(node.states, str):
        raise InputError(f"{node.name} needs a list of states.", node.place)
    state, count = Counter(states).most_common(1)[0]
    if count > 1:
        raise InputError(f"{node.name} has two states called {state!r}.", node.place)
    values = list(node.values)
    bounds = len(values) == len(states) + 1 and values == sorted(values)
    if len(values) not in (0, len(states)) and not bounds:
        message = f"{node.name} needs one value for each state, or rising bounds around them."
        raise InputError(message, node.place)
    return states
