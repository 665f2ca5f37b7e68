"""An order of evaluation, with as few vectorised steps as the graph allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.model.relations import Relation, by_row

MAX_LEVELS = 100_000


class TooDeepError(ValueError):
    """A recursion has more than `MAX_LEVELS` steps. The argument is one of its relations."""


class CircularError(ValueError):
    """The arguments are nodes that depend on each other, in order. The compiler names them."""


@dataclass(frozen=True, eq=False)
class Step:
    """Rows of relation `index` that can be computed together.

    Steps of the same `group` come from statements that refer to each other, as in a recursion.
    """

    index: int
    whole: Relation
    rows: Ints
    group: int

    @cached_property
    def relation(self) -> Relation:
        return (
            self.whole if len(self.rows) == len(self.whole.target) else self.whole.take(self.rows)
        )

    @cached_property
    def targets(self) -> Ints:
        return by_row(self.whole.target)[self.rows]

    @cached_property
    def parents(self) -> Ints:
        return self.whole.parents[self.rows]


def owners(relations: Sequence[Relation], size: int) -> tuple[Ints, Ints]:
    """For each node, the relation that defines it (or -1) and its row there."""
    owner, row = np.full(size, -1), np.zeros(size, dtype=int)
    for index, relation in enumerate(relations):
        targets = by_row(relation.target)
        owner[targets] = index
        row[targets] = np.arange(len(targets))[:, None]
    return owner, row


def schedule(relations: Sequence[Relation], given: Bools) -> tuple[Step, ...]:
    """Order the rows so that parents come first. Nothing waits for a `given` node."""
    owner, row = owners(relations, len(given))
    owner[given] = -1
    needs = [set(np.unique(owner[r.parents]).tolist()) - {-1} for r in relations]
    steps: list[Step] = []
    for group, members in enumerate(_groups(needs)):
        first = members[0]
        if len(members) == 1 and first not in needs[first]:
            pieces = [(first, np.arange(len(relations[first].target)))]
        else:
            pieces = list(_levels(relations, members, owner, row))
        steps += (Step(index, relations[index], rows, group) for index, rows in pieces)
    return tuple(steps)


def _groups(needs: list[set[int]]) -> list[list[int]]:
    """Strongly connected sets of relations, parents first."""
    members = {index: [index] for index in range(len(needs))}
    graph = {index: need - {index} for index, need in enumerate(needs)}
    while True:
        try:
            return [sorted(members[head]) for head in TopologicalSorter(graph).static_order()]
        except CycleError as error:
            cycle = set(error.args[1])
            head = min(cycle)
            for other in cycle - {head}:
                members[head] += members.pop(other)
                graph[head] |= graph.pop(other)
            graph = {
                index: {head if parent in cycle else parent for parent in need} - {index}
                for index, need in graph.items()
            }


def _levels(
    relations: Sequence[Relation], members: list[int], owner: Ints, row: Ints
) -> Iterator[tuple[int, Ints]]:
    """Kahn's algorithm on the rows of relations that refer to each other, a level at a time."""
    counts = [len(relations[index].target) for index in members]
    start = np.full(len(relations) + 1, -1)
    start[members] = np.cumsum(counts) - counts
    relation_of = np.repeat(members, counts)
    edges = []
    for index in members:
        nodes = relations[index].parents
        inside = start[owner[nodes]] >= 0
        edges.append(
            (start[owner[nodes[inside]]] + row[nodes[inside]], start[index] + inside.nonzero()[0])
        )
    parent, child = (np.concatenate(side) for side in zip(*edges, strict=True))
    order = np.argsort(parent, kind="stable")
    parent, child = parent[order], child[order]
    ends = np.searchsorted(parent, np.arange(len(relation_of) + 1))
    waiting = np.bincount(child, minlength=len(relation_of))
    ready = np.flatnonzero(waiting == 0)
    for _ in range(MAX_LEVELS + 1):
        if not len(ready):
            break
        ready_in = relation_of[ready]
        for index in dict.fromkeys(ready_in.tolist()):
            yield index, ready[ready_in == index] - start[index]
        freed = np.concatenate([child[ends[item] : ends[item + 1]] for item in ready])
        np.subtract.at(waiting, freed, 1)
        ready = np.unique(freed[waiting[freed] == 0])
    else:
        raise TooDeepError(members[0])
    if waiting.any():
        stuck = waiting[parent] > 0
        blocker = dict(zip(child[stuck].tolist(), parent[stuck].tolist(), strict=True))
        loop = [(relation_of[item], item - start[relation_of[item]]) for item in _loop(blocker)]
        raise CircularError(*(int(relations[index].target[at].flat[0]) for index, at in loop))


def _loop(blocker: dict[int, int]) -> list[int]:
    seen: dict[int, int] = {}
    item = min(blocker)
    while item not in seen:
        seen[item] = len(seen)
        item = blocker[item]
    return list(seen)[seen[item] :]
