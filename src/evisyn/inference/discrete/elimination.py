"""The order in which to sum out discrete unknowns, with like sums batched together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from evisyn.arrays import Ints, Shape
from evisyn.inference.discrete.tables import MAX_CASES, TooLargeError

type Scope = tuple[int, ...]

# Summing out every other link of a chain costs more than going along it, but takes log n rounds.
_CHEAP_LINK = 512


@dataclass(frozen=True, eq=False)
class Batch:
    """Sums of one pattern. Sum i adds the tables `tables[i]`, and sums out `nodes[i]`.

    That leaves table number `results[i]`, over `neighbours[i]`. `shape` is the number of values of
    the neighbours and then of the node, and `axes[j]` says which of them table j ranges over.
    """

    nodes: Ints
    neighbours: Ints
    tables: Ints
    results: Ints
    shape: Shape
    axes: tuple[tuple[int, ...], ...]

    def offsets(self) -> Ints:
        """For each joint value, its place within each table, of shape (values, tables)."""
        states = np.indices(self.shape).reshape(len(self.shape), -1)
        places = {
            axes: np.ravel_multi_index(tuple(states[list(axes)]), [self.shape[a] for a in axes])
            for axes in set(self.axes)
        }
        return np.column_stack([places[axes] for axes in self.axes])


def plan(scopes: Sequence[Scope], sizes: Sequence[int]) -> Iterator[Batch]:
    """Greedy variable elimination, in rounds of unknowns that share no table."""
    scopes = list(scopes)
    tables: dict[int, set[int]] = defaultdict(set)
    near: dict[int, set[int]] = defaultdict(set)
    for table, scope in enumerate(scopes):
        for node in scope:
            tables[node].add(table)
            near[node].update(scope)
    work = 0
    while near:
        cost = {n: _joint_values(near[n], sizes) for n in near}
        least, busy = min(cost.values()), set()
        groups = defaultdict(list)
        for node in sorted(near, key=cost.__getitem__):
            link = len(near[node]) == 3 and cost[node] <= _CHEAP_LINK
            if node in busy or not (cost[node] == least or len(near[node]) <= 2 or link):
                continue
            busy |= near[node]
            neighbours, used = tuple(sorted(near.pop(node) - {node})), sorted(tables.pop(node))
            work += cost[node] * len(used)
            if work > 4 * MAX_CASES:
                raise TooLargeError(np.array([node, *neighbours]))
            for other in neighbours:
                near[other].update(neighbours)
                near[other].remove(node)
                tables[other].difference_update(used)
                tables[other].add(len(scopes))
            joint = (*neighbours, node)
            axes = tuple(tuple(map(joint.index, scopes[table])) for table in used)
            shape = tuple(sizes[other] for other in joint)
            groups[shape, axes].append((node, neighbours, used, len(scopes)))
            scopes.append(neighbours)
        for (shape, axes), sums in groups.items():
            nodes, others, inputs, results = (np.array(x, int) for x in zip(*sums, strict=True))
            yield Batch(nodes, others, inputs, results, shape, axes)


def _joint_values(nodes: set[int], sizes: Sequence[int]) -> int:
    return prod(sizes[node] for node in nodes) if len(nodes) < 64 else 2**64
