"""One elimination over the part of a network that a question depends on."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextvars import ContextVar
from math import log

import numpy as np

from evisyn.arrays import Floats
from evisyn.inference.exact.gaussian import Mixture, groups
from evisyn.inference.exact.planning import plan
from evisyn.inference.exact.tensors import (
    IN_LOGS,
    Scope,
    Tensor,
    allowed_cells,
    as_logs,
    check_memory,
    contract,
    from_logs,
    log_normalised,
    widened,
)
from evisyn.model.network.findings import Finding
from evisyn.model.network.graph import Network

checkpoint: ContextVar[Callable[[], None]] = ContextVar("checkpoint", default=lambda: None)
"""Called before each plan and each product of tables. It may raise, to stop a long calculation."""

_ONE: Tensor = (np.ones(()), (), 0.0, 0.0)
_SMALL_TABLE = 256
_OUT_AND_IN = np.array([[0.0], [1.0]])


class Elimination:
    """Sums the joint distribution down to `outputs`. Making one plans it, and allocates nothing.

    Each `optional` finding adds a leading axis of two, for left out and included. Only ancestors of
    the outputs, the findings and `also` take part, since the tables of other nodes sum to one.
    """

    def __init__(
        self,
        network: Network,
        outputs: Scope,
        findings: Sequence[Finding],
        *,
        optional: Sequence[Finding] = (),
        also: Iterable[int] = (),
        effort: int = 24,
    ) -> None:
        self.checkpoint = checkpoint.get()
        self.checkpoint()
        self.network = network
        self.findings = {finding.node: finding for finding in (*findings, *optional)}
        self.switches = {f.node: len(network.nodes) + k for k, f in enumerate(optional)}
        self.outputs = (*self.switches.values(), *outputs)
        self.relevant = network.ancestors([*outputs, *self.findings, *also])
        # An end node folds into a table over its parents, with its finding, before any planning.
        chance = self.relevant.difference(network.regressions)
        inner = set(outputs).union(*map(network.parents.__getitem__, self.relevant))
        self.ends, self.discrete = sorted(chance - inner), sorted(chance & inner)
        self.observed = [n for n in self.discrete if n in self.findings]
        self.groups = groups(network, self.relevant)
        # States that are impossible whatever the findings are cut from the axes to be summed.
        whole = set(outputs).union(*(group.scope for group in self.groups))
        self.kept = {n: network.possible[n] for n in network.possible.keys() & inner - whole}
        sizes = [*network.sizes, *[2] * len(optional)]
        for node, states in self.kept.items():
            sizes[node] = len(states)
        self.values = {n: f.value for n, f in self.findings.items() if f.likelihood is None}
        self.scopes = (
            *((*network.parents[node], node) for node in self.discrete),
            *((*self._switches([node]), node) for node in self.observed),
            *((*network.parents[node], *self._switches([node])) for node in self.ends),
            *((*self._switches(group.nodes), *group.scope) for group in self.groups),
        )
        self.plan = plan(self.scopes, tuple(sizes), self.outputs, effort)
        self._gaussian_cells = sum(g.cells << len(self._switches(g.nodes)) for g in self.groups)
        self.cost = self.plan.cost + self._gaussian_cells

    def _switches(self, nodes: Iterable[int]) -> list[int]:
        return [self.switches[n] for n in nodes if n in self.switches] if self.switches else []

    def _width(self, backward: bool) -> int:
        return self.network.sizes[self.outputs[0]] if backward and self.outputs else 1

    def peak(self, *, backward: bool) -> int:
        """The most numbers that it will hold at once."""
        batch = self.outputs[0] if backward and self.outputs else None
        tables = self.plan.peak(backward=backward, batch=batch, width=self._width(backward))
        return tables + self._gaussian_cells + 3 * sum(self.plan.cells[-1:])

    def is_roomy(self, *, backward: bool) -> bool:
        """Within half of the memory allowed, which is all that is taken when there is a choice."""
        half = allowed_cells() / 2
        # The cost exceeds the size of all tables together, so this bound spares most forecasts.
        bound = self.cost * (8 + 2 * self._width(backward))
        return bound <= half or self.peak(backward=backward) <= half

    def check(self, *, backward: bool) -> None:
        if not self.is_roomy(backward=backward):
            check_memory(self.peak(backward=backward))

    def _cut(self, values: Floats, scope: Scope, floor: float) -> Tensor:
        for axis, node in enumerate(scope) if self.kept else ():
            if node in self.kept:
                values = values.take(self.kept[node], axis)
        return values, scope, 0.0, floor

    def _table(self, node: int) -> Tensor:
        network = self.network
        return self._cut(network.tables[node], (*network.parents[node], node), network.floors[node])

    def _inputs(self) -> list[Tensor]:
        network, scopes = self.network, iter(self.scopes[len(self.discrete) :])
        tensors = [self._table(node) for node in self.discrete]
        for index, node in enumerate((*self.observed, *self.ends)):
            finding = self.findings.get(node)
            if finding is None:
                ones = np.ones(network.tables[node].shape[:-1])
                tensors.append(self._cut(ones, next(scopes), 0.0))
                continue
            weights = finding.likelihood
            assert weights is not None
            floor = 0.0 if finding.state is not None else log(weights[weights > 0].min())
            if node in self.switches:
                weights = weights**_OUT_AND_IN
            if index >= len(self.observed):
                weights, floor = network.tables[node] @ weights.T, floor + network.floors[node]
            tensors.append(self._cut(weights, next(scopes), floor))
        for group in self.groups:
            optional = [node for node in group.nodes if node in self.switches]
            tensors.append(from_logs(group.log_likelihood(self.values, optional), next(scopes)))
        return tensors

    def _forward(self, *, backward: bool) -> list[Tensor]:
        self.check(backward=backward)
        tensors, scopes = self._inputs(), self.plan.scopes
        for first, second in self.plan.steps:
            self.checkpoint()
            tensors.append(contract(tensors[first], tensors[second], scopes[len(tensors)]))
            if not backward:
                tensors[first] = tensors[second] = _ONE
        return tensors

    def _last(self, tensors: Sequence[Tensor]) -> Tensor:
        last = tensors[-1] if tensors else _ONE
        return last if self.plan.steps else contract(last, _ONE, self.outputs)

    def log_joint(self) -> Floats:
        """log P(outputs, findings), with an axis for each optional finding, then each output."""
        return as_logs(self._last(self._forward(backward=False)), self.outputs)

    def log_conditional(self) -> Floats:
        """log P(last output | the rest), with the other axes as rows. Impossible rows are NaN."""
        last = self._last(self._forward(backward=False))
        values, scope, _, floor = last
        *rows, output = self.outputs
        width = self.network.sizes[output]
        if floor == IN_LOGS:
            return log_normalised(as_logs(last, self.outputs).reshape(-1, width))
        # NumPy is slow to sum short rows and to reorder many short axes. So the output's axis stays
        # outermost in memory, and the others are put in order by one index.
        values = np.moveaxis(values, scope.index(output), 0)
        others = [v for v in scope if v != output]
        places = np.arange(values[0].size).reshape(values.shape[1:])
        index = places.transpose([*map(others.index, rows)]).ravel()
        shares: Floats = values.reshape(width, -1).take(index, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares /= shares.sum(axis=0)
            return np.log(shares, out=shares).T

    def differentiate(
        self, wanted: Collection[int]
    ) -> tuple[Floats, dict[int, Tensor], dict[int, Mixture]]:
        """`log_joint`, and each wanted node's joint with the output and the other findings.

        That joint is the derivative with respect to the node's own likelihood. No division is used,
        so zeros are safe. There may be one output at most.
        """
        tensors, steps, scopes = self._forward(backward=True), self.plan.steps, self.plan.scopes
        total, batch = as_logs(self._last(tensors), self.outputs), frozenset(self.outputs)
        holders, inputs = self._holders(wanted), self.plan.inputs
        held = {number: tensors[number] for number in holders.values()}
        first_group = inputs - len(self.groups)
        needed = [
            number in held or first_group <= number < inputs for number in range(len(tensors))
        ]
        for made, (first, second) in enumerate(steps, inputs):
            needed[made] |= needed[first] or needed[second]
        slopes: dict[int, Tensor] = {len(tensors) - 1: (np.ones(total.shape), self.outputs, 0, 0)}
        for made in range(len(tensors) - 1, inputs - 1, -1):
            self.checkpoint()
            first, second = steps[made - inputs]
            slope = slopes[made] if made in held else slopes.pop(made, _ONE)
            for own, other in ((first, second), (second, first)):
                if needed[own]:
                    slopes[own] = contract(slope, tensors[other], scopes[own] | batch)
                if other >= inputs:
                    tensors[other] = _ONE
        joints, ends = {}, set(self.ends)
        for node, number in holders.items():
            joint = slopes[number]
            if node in ends:
                joint = contract(joint, self._table(node), (node, *batch))
            elif node not in self.findings:
                joint = contract(joint, held[number], (node, *batch))
            if node in self.kept:
                joint = widened(joint, node, self.kept[node], self.network.sizes[node])
            joints[node] = joint
        mixtures: dict[int, Mixture] = {}
        for number, group in enumerate(self.groups, first_group):
            joint = contract(slopes[number], tensors[number], (*group.scope, *batch))
            mixtures |= group.mixtures(self.values, wanted, self._by_output(joint, group.scope))
        return total, joints, mixtures

    def _holders(self, wanted: Collection[int]) -> dict[int, int]:
        """For each wanted discrete node, the tensor whose derivative gives its joint."""
        plan = self.plan
        # An observed node's likelihood comes later than its table, and so takes its place.
        own = (*self.discrete, *self.observed, *self.ends)
        holders = {node: number for number, node in enumerate(own) if node in wanted}
        # Any product that holds an unobserved node will do, and its derivative is taken anyway.
        free = holders.keys() - self.findings.keys()
        for number in range(plan.inputs, len(plan.scopes)):
            if plan.cells[number] <= _SMALL_TABLE:
                for node in free & plan.scopes[number]:
                    holders[node] = number
        return holders

    def _by_output(self, tensor: Tensor, scope: Scope) -> Floats:
        """Logs of shape (combinations of `scope`, states of the output), even if they overlap."""
        if not self.outputs:
            return as_logs(tensor, scope).reshape(-1, 1)
        (output,), copy = self.outputs, -1
        identity = (np.eye(self.network.sizes[output]), (output, copy), 0.0, 0.0)
        logs = as_logs(contract(tensor, identity, (*scope, copy)), (*scope, copy))
        return logs.reshape(-1, logs.shape[-1])
