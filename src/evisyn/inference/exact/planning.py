"""The order in which tables are multiplied, chosen from their shapes alone."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import heapify, heappop, heappush
from itertools import chain
from math import prod
from random import Random

from evisyn.inference.exact.tensors import Scope

# A better order is sought only while the multiplications cost more than seeking it would.
_CELLS_PER_PLANNED_TABLE = 40_000


@dataclass(frozen=True, eq=False)
class Plan:
    """Step k multiplies two tensors into tensor number `inputs + k`; the last is the answer.

    `scopes` and `cells` describe every tensor, inputs first.
    """

    steps: Sequence[tuple[int, int]]
    scopes: Sequence[frozenset[int]]
    cells: Sequence[int]
    cost: int

    @property
    def inputs(self) -> int:
        return len(self.scopes) - len(self.steps)

    def peak(self, *, backward: bool, batch: int | None = None, width: int = 1) -> int:
        """The most numbers held at once. Derivatives gain the axis `batch`, of `width`."""
        cells = self.cells
        live = peak = sum(cells[: self.inputs])
        for made, (first, second) in enumerate(self.steps, self.inputs):
            # A product may copy both of its operands to reorder their axes.
            peak = max(peak, live + cells[made] + cells[first] + cells[second])
            live += cells[made] - (0 if backward else cells[first] + cells[second])
        if backward:
            wide = [
                n * (1 if batch in s else width) for n, s in zip(cells, self.scopes, strict=True)
            ]
            for made, (first, second) in reversed(list(enumerate(self.steps, self.inputs))):
                live += wide[first] + wide[second]
                peak = max(peak, live + wide[made] + max(cells[first], cells[second]))
                live -= wide[made] + cells[first] + cells[second]
        # Rescaling takes one more copy.
        return peak + max(cells, default=0)


@lru_cache(maxsize=256)
def plan(scopes: tuple[Scope, ...], sizes: tuple[int, ...], outputs: Scope, effort: int) -> Plan:
    """Sum the tensors' product over all variables but `outputs`. Tries up to `effort` orders."""
    budget = _CELLS_PER_PLANNED_TABLE * len(scopes)
    if (order := _smallest_first(scopes, sizes, outputs, budget // 32)) is not None:
        return _pairwise(scopes, sizes, outputs, order)
    best = _pairwise(scopes, sizes, outputs, _least_fill_first(scopes, sizes, outputs, 0))
    for attempt in range(1, effort):
        if best.cost < budget * attempt:
            break
        order = _least_fill_first(scopes, sizes, outputs, attempt)
        best = min(best, _pairwise(scopes, sizes, outputs, order), key=lambda p: p.cost)
    return best


def _neighbours(scopes: Sequence[Scope]) -> dict[int, set[int]]:
    """Each variable is among its own."""
    graph: dict[int, set[int]] = defaultdict(set)
    for scope in scopes:
        for v in scope:
            graph[v].update(scope)
    return graph


def _smallest_first(
    scopes: Sequence[Scope], sizes: Sequence[int], outputs: Scope, budget: int
) -> list[int] | None:
    """Eliminate the variable that makes the smallest table, unless they pass `budget` cells.

    This is quick, and where the tables stay small a better order would not repay its search.
    """
    graph, size = _neighbours(scopes), sizes.__getitem__
    cells = {v: prod(map(size, graph[v])) // sizes[v] for v in graph.keys() - outputs}
    heap = sorted(zip(cells.values(), cells, strict=True))
    order = []
    while cells:
        made, v = heappop(heap)
        if cells.get(v) == made:
            budget -= made
            if budget < 0:
                return None
            del cells[v]
            order.append(v)
            for u in cells.keys() & graph[v]:
                graph[u] |= graph[v]
                graph[u].remove(v)
                cells[u] = prod(map(size, graph[u])) // sizes[u]
                heappush(heap, (cells[u], u))
    return order


def _least_fill_first(
    scopes: Sequence[Scope], sizes: Sequence[int], outputs: Scope, attempt: int
) -> list[int]:
    """Weighted min-fill: eliminate the variable whose neighbours need the fewest new links.

    A link weighs the product of its ends' sizes. Scores are updated link by link, never recomputed.
    Later attempts perturb them, reproducibly.
    """
    graph = _neighbours(scopes)
    for v, around in graph.items():
        around.remove(v)
    size = sizes.__getitem__
    total = {v: sum(map(size, around)) for v, around in graph.items()}
    fill = dict.fromkeys(graph, 0)
    for v, around in graph.items():
        for u in around:
            if u < v:
                shared = sum(map(size, around & graph[u]))
                fill[v] += sizes[u] * (total[v] - sizes[u] - shared)
                fill[u] += sizes[v] * (total[u] - sizes[v] - shared)
    bias = dict.fromkeys(graph.keys() - outputs, 1.0)
    if attempt:
        random = Random(attempt).random
        bias = {v: (1 + random()) / sizes[v] ** (attempt % 2) for v in bias}
    heap = [(fill[v] * bias[v], total[v], v) for v in bias]
    heapify(heap)
    order = []
    while bias:
        score, _, v = heappop(heap)
        if v not in bias or score != fill[v] * bias[v]:
            continue
        del bias[v]
        order.append(v)
        around = graph[v]
        touched = set(around)
        # Each missing link is counted from both of its ends, hence the twos.
        for u in around if fill[v] else ():
            for w in around - graph[u] - {u}:
                common = graph[u] & graph[w]
                shared = sum(map(size, common))
                touched |= common
                for c in common:
                    fill[c] -= 2 * sizes[u] * sizes[w]
                for one, other in ((u, w), (w, u)):
                    fill[one] += 2 * sizes[other] * (total[one] - shared)
                    total[one] += sizes[other]
                    graph[one].add(other)
        for u in around:
            graph[u].remove(v)
            total[u] -= sizes[v]
            fill[u] -= 2 * sizes[v] * (total[u] - total[v] + sizes[u])
        for u in touched:
            if u in bias:
                heappush(heap, (fill[u] * bias[u], total[u], u))
    return order


def _pairwise(
    given: Sequence[Scope], sizes: Sequence[int], outputs: Collection[int], order: Sequence[int]
) -> Plan:
    """Bucket elimination, multiplying the two smallest tables of a bucket at a time."""
    size, last = sizes.__getitem__, len(order)
    rank = dict.fromkeys(outputs, last) | {v: position for position, v in enumerate(order)}
    uses = dict.fromkeys(order, 0) | dict.fromkeys(outputs, 1)
    for v in chain.from_iterable(given):
        uses[v] += 1
    buckets: list[list[tuple[int, int]]] = [[] for _ in range(last + 1)]
    # A variable that only one table holds is summed out when that table is first used.
    scopes = [frozenset([v for v in scope if uses[v] > 1]) for scope in given]
    cells = [prod(map(size, scope)) for scope in given]
    for number, scope in enumerate(scopes):
        home = min(map(rank.__getitem__, scope), default=last)
        buckets[home].append((prod(map(size, scope)), number))
    steps, cost = [], sum(cells)
    for bucket in buckets:
        heapify(bucket)
        while len(bucket) > 1:
            first, second = heappop(bucket)[1], heappop(bucket)[1]
            scope = scopes[first] | scopes[second]
            made = work = prod(map(size, scope))
            for v in scopes[first] & scopes[second]:
                uses[v] -= 1
                if uses[v] == 1:
                    scope -= {v}
                    made //= sizes[v]
            home = min(map(rank.__getitem__, scope), default=last)
            heappush(buckets[home], (made, len(scopes)))
            steps.append((first, second))
            scopes.append(scope)
            cells.append(made)
            # Moving numbers costs several times as much as multiplying them in a matrix product.
            cost += 2 * made + work // 8
    return Plan(steps, scopes, cells, cost)
