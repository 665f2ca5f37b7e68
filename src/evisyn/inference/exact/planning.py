"""The order in which tables are multiplied, chosen from their shapes alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import heapify, heappop, heappush
from itertools import chain
from math import log, prod
from random import Random

from evisyn.inference.exact.tensors import Scope

# A better order is sought only while the multiplications cost more than seeking it would.
_CELLS_PER_PLANNED_TABLE = 4_000
_MAX_ATTEMPTS, _MAX_FILL_DEGREE = 12, 60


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
        return peak


@lru_cache(maxsize=256)
def plan(scopes: tuple[Scope, ...], sizes: tuple[int, ...], outputs: Scope, effort: int) -> Plan:
    """Sum the tensors' product over all variables but `outputs`. Tries up to `effort` orders."""
    best = _pairwise(scopes, sizes, outputs, _lightest_first(scopes, sizes, outputs))
    for attempt in range(min(effort, _MAX_ATTEMPTS)):
        if best.cost < _CELLS_PER_PLANNED_TABLE * len(scopes) * (1 + 4 * attempt):
            break
        order = _least_fill_first(scopes, sizes, outputs, attempt)
        best = min(best, _pairwise(scopes, sizes, outputs, order), key=lambda p: p.cost)
    return best


def _neighbours(scopes: Sequence[Scope]) -> dict[int, set[int]]:
    graph: dict[int, set[int]] = {v: set() for v in chain.from_iterable(scopes)}
    for scope in scopes:
        for v in scope:
            graph[v].update(scope)
    for v, others in graph.items():
        others.remove(v)
    return graph


def _lightest_first(scopes: Sequence[Scope], sizes: Sequence[int], outputs: Scope) -> list[int]:
    """Always eliminate the variable that leaves the smallest table."""
    graph = _neighbours(scopes)
    weight = {v: int(1000 * log(sizes[v])) for v in graph}.__getitem__
    score = {v: sum(map(weight, others)) for v, others in graph.items() if v not in outputs}
    heap = [(value, v) for v, value in score.items()]
    heapify(heap)
    order = []
    while score:
        value, v = heappop(heap)
        if score.get(v) != value:
            continue
        del score[v]
        order.append(v)
        around = graph[v]
        for u in around:
            if u in score:
                new = around - graph[u]
                new.remove(u)
                graph[u].remove(v)
                graph[u] |= new
                score[u] += sum(map(weight, new)) - weight(v)
                heappush(heap, (score[u], u))
    return order


def _least_fill_first(
    scopes: Sequence[Scope], sizes: Sequence[int], outputs: Scope, attempt: int
) -> list[int]:
    """Weighted min-fill. Later attempts perturb the scores, reproducibly."""
    graph, size, random = _neighbours(scopes), sizes.__getitem__, Random(attempt)
    bias = {v: 1 + (0.6 * random.random() if attempt else 0) for v in graph}

    def fill(v: int) -> int:
        around = graph[v]
        if len(around) > _MAX_FILL_DEGREE:
            return 10**12 + len(around)
        return sum(sizes[u] * (sum(map(size, around - graph[u])) - sizes[u]) for u in around)

    score = {v: fill(v) for v in graph if v not in outputs}
    heap = [(value * bias[v], len(graph[v]), value, v) for v, value in score.items()]
    heapify(heap)
    order = []
    while score:
        *_, value, v = heappop(heap)
        if score.get(v) != value:
            continue
        del score[v]
        order.append(v)
        around = graph[v]
        touched = set(around)
        for u in around:
            graph[u].remove(v)
        for u in around:
            for w in around - graph[u] - {u}:
                for common in (graph[u] & graph[w]) - around:
                    if common in score:
                        score[common] -= 2 * sizes[u] * sizes[w]
                        touched.add(common)
                graph[u].add(w)
                graph[w].add(u)
        for u in touched:
            if u in score:
                if u in around:
                    score[u] = fill(u)
                heappush(heap, (score[u] * bias[u], len(graph[u]), score[u], u))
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
