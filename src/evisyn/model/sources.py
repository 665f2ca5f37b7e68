"""Grouping observations into named sources."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from evisyn.arrays import Ints
from evisyn.errors import InputError
from evisyn.model.graph import Graph
from evisyn.model.relations import Variable, by_row


@dataclass(frozen=True, eq=False)
class Source:
    """Observed nodes that are kept, dropped or predicted together."""

    name: str
    nodes: Ints


def find_sources(model: Graph, named: Mapping[str, Sequence[str]]) -> dict[str, Source]:
    """The user's named sources; then one per pass of an outermost loop, or per lone observation."""
    free = model.stochastic & model.constant
    sources = _named(model, named)
    for source in sources.values():
        free[source.nodes] = False
    groups: dict[tuple[int, ...], list[Ints]] = defaultdict(list)
    lines: dict[tuple[int, ...], int] = {}
    for relation in sorted(model.stochastic_rows(free), key=lambda r: r.place.line or 0):
        for row, nodes in enumerate(by_row(relation.target)):
            key = (-1, nodes[0]) if relation.passes is None else tuple(relation.passes[row])
            groups[key].append(nodes)
            lines.setdefault(key, relation.place.line or 0)
    # A censored observation goes by the name of the node that it censors.
    subject = np.arange(model.size)
    for record in model.censoring:
        subject[record.observations] = record.nodes
    loop_lines: dict[int, int] = {}
    for key, line in lines.items():
        loop_lines.setdefault(key[0], line)
    for key in sorted(groups, key=lambda k: (lines[k] if k[0] < 0 else loop_lines[k[0]], k)):
        by_variable: dict[Variable, list[Ints]] = defaultdict(list)
        for nodes in groups[key]:
            by_variable[model.variable_of(subject[nodes[0]])].append(subject[nodes])
        name = "+".join(_label(v, np.concatenate(parts)) for v, parts in by_variable.items())
        while name in sources:
            name += f" (line {lines[key]})"
        sources[name] = Source(name, np.concatenate(groups[key]))
    return sources


def _named(model: Graph, named: Mapping[str, Sequence[str]]) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    claimed: dict[int, str] = {}
    usual = find_sources(model, {}) if named else {}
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


def _label(variable: Variable, nodes: Ints) -> str:
    """`y[3]` for an element or a row, `y[,3]` for a column, and `y[4:9]` for a run."""
    if len(nodes) == 1:
        return variable.element(nodes[0])
    if len(nodes) == prod(variable.shape):
        return variable.name
    index = np.array(np.unravel_index(nodes - variable.offset, variable.shape)) + 1
    shared = [str(axis[0]) if (axis == axis[0]).all() else "" for axis in index]
    if not any(shared):
        shared = [f"{axis.min()}:{axis.max()}" for axis in index]
    return f"{variable.name}[{','.join(shared).rstrip(',')}]"
