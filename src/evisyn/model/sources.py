"""Grouping observations into named sources."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.errors import InputError
from evisyn.model.graph import NODE_NAME, Graph
from evisyn.model.grouping import Grouping, by_graph, by_loops, subjects
from evisyn.model.relations import Variable, by_row

_MAX_LISTED = 4


@dataclass(frozen=True, eq=False)
class Source:
    """Observed nodes that are kept, dropped or predicted together."""

    name: str
    nodes: Ints


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of the data. `row` is the cell that each of `nodes` has; an empty cell is no label.

    A column that `divides` makes one source for each label. Any other only names the sources.
    """

    column: str
    cells: Sequence[str]
    nodes: Ints
    row: Ints
    divides: bool = False

    def by_node(self) -> dict[int, str]:
        cells = (self.cells[row] for row in self.row.tolist())
        return {node: cell for node, cell in zip(self.nodes.tolist(), cells, strict=True) if cell}


def find_sources(
    model: Graph, named: Mapping[str, Sequence[str]], labels: Sequence[Labels] = ()
) -> dict[str, Source]:
    """The user's named sources; then the rest of the observations, grouped by default."""
    grouping = _divided(model, by_graph(model), labels)
    sources = _named(model, named, grouping, labels)
    free = grouping.group >= 0
    for source in sources.values():
        free[source.nodes] = False
    return _with_names(model, grouping, free, labels, sources)


def other_names(model: Graph) -> dict[str, Source]:
    """The default sources and the passes of loops, named by variables and indices alone."""
    found: dict[str, Source] = {}
    for grouping in (by_graph(model), by_loops(model)):
        found |= _with_names(model, grouping, grouping.group >= 0, (), {})
    return found


def _divided(model: Graph, grouping: Grouping, labels: Sequence[Labels]) -> Grouping:
    group, numbers = grouping.group.copy(), dict[str, int]()
    for column in (column for column in labels if column.divides):
        for node, cell in column.by_node().items():
            if group[node] >= 0:
                group[node] = numbers.setdefault(cell, model.size + len(numbers))
    return Grouping(group, grouping.parameter)


def _named(
    model: Graph, named: Mapping[str, Sequence[str]], grouping: Grouping, labels: Sequence[Labels]
) -> dict[str, Source]:
    if not named:
        return {}
    sources: dict[str, Source] = {}
    claimed: dict[int, str] = {}
    usual = other_names(model) | _with_names(model, grouping, grouping.group >= 0, labels, {})
    for name, members in named.items():
        # A member may be the name that a source has by default, such as `r[1]` for a whole row.
        each = [usual[one].nodes if one in usual else model.nodes(one) for one in members]
        nodes = np.unique(model.evidence_on(np.concatenate([np.empty(0, dtype=int), *each])))
        if not len(nodes):
            listed = ", ".join(members) or "nothing"
            raise InputError(f'The source "{name}" lists {listed}, which holds no observation.')
        nodes = np.concatenate([relation.target.ravel() for relation in model.relations_of(nodes)])
        for node in nodes.tolist():
            if claimed.setdefault(node, name) != name:
                both = f'"{claimed[node]}" and "{name}"'
                raise InputError(f"{model.name(node)} is listed in two sources, {both}.")
        sources[name] = Source(name, nodes)
    return sources


def _with_names(
    model: Graph,
    grouping: Grouping,
    free: Bools,
    labels: Sequence[Labels],
    earlier: Mapping[str, Source],
) -> dict[str, Source]:
    """The `earlier` sources, and one for the `free` nodes of each group."""
    members: dict[int, list[Ints]] = defaultdict(list)
    lines: dict[int, int] = {}
    for relation in sorted(model.stochastic_rows(free), key=lambda r: r.place.line or 0):
        for nodes in by_row(relation.target):
            members[group := int(grouping.group[nodes[0]])].append(nodes)
            lines.setdefault(group, relation.place.line or 0)
    subject, label_of = subjects(model), dict[int, str]()
    for column in reversed(labels):
        label_of |= column.by_node()
    given = {
        group: found.pop()
        for group, rows in members.items()
        if len(found := {label_of.get(nodes[0], "") for nodes in rows}) == 1
    }
    uses, sources = Counter([*given.values(), *earlier]), dict(earlier)
    for group in sorted(members):
        rows, name = members[group], given.get(group, "")
        if not name or uses[name] > 1:
            by_variable: dict[Variable, list[Ints]] = defaultdict(list)
            for nodes in rows:
                by_variable[model.variable_of(subject[nodes[0]])].append(subject[nodes])
            own = max(int(grouping.parameter[nodes[0]]) for nodes in rows)
            plain = "+".join(
                _label(model, v, np.concatenate(x), own) for v, x in by_variable.items()
            )
            name = f"{name} ({plain})" if name else plain
        while name in sources:
            name += f" (line {lines[group]})"
        sources[name] = Source(name, np.concatenate(rows))
    return sources


def _label(model: Graph, variable: Variable, nodes: Ints, parameter: int) -> str:
    """`y[3]` for an element or a row, `y[,3]` for a column, and `y[4:9]` for a run.

    Scattered elements that share a `parameter` are listed or, if they are many, named after it.
    """
    if len(nodes) == 1:
        return variable.element(nodes[0])
    if len(nodes) == prod(variable.shape):
        return variable.name
    index = np.array(np.unravel_index(nodes - variable.offset, variable.shape))
    ends = [(int(axis.min()), int(axis.max())) for axis in index]
    parts = [str(low + 1) if low == high else "" for low, high in ends]
    if parameter >= 0:
        line = variable.nodes[tuple(low if low == high else slice(None) for low, high in ends)]
        if np.count_nonzero(model.stochastic[line] & model.constant[line]) > len(nodes):
            parts = []
        if not any(parts) and len(nodes) < prod(high - low + 1 for low, high in ends):
            if len(nodes) > _MAX_LISTED:
                return f"{variable.name} of {model.name(parameter)}"
            return "+".join(map(variable.element, np.sort(nodes)))
    if not any(parts):
        parts = [f"{low + 1}:{high + 1}" if low < high else str(low + 1) for low, high in ends]
    return f"{variable.name}[{','.join(parts).rstrip(',')}]"


def is_node_name(model: Graph, text: str) -> bool:
    match = NODE_NAME.fullmatch(text)
    return bool(match and match[1] in model.variables)
