"""The exact answers that the analyses are built from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.exact.elimination import Elimination
from evisyn.inference.exact.gaussian import Mixture
from evisyn.inference.exact.tensors import (
    IN_LOGS,
    Scope,
    Tensor,
    allowed_cells,
    log_of,
    log_sum,
    normalised,
)
from evisyn.model.network.findings import Finding
from evisyn.model.network.graph import Network

# What planning and running one small table costs, in the units of `Plan.cost`.
_OVERHEAD = 10_000


def log_joint(network: Network, nodes: Scope, findings: Sequence[Finding]) -> Floats:
    """log P(nodes, findings), with an axis for each of the discrete `nodes`."""
    return Elimination(network, nodes, findings).log_joint()


def given_subsets(
    network: Network, node: int, optional: Sequence[Finding], fixed: Sequence[Finding]
) -> Floats:
    """log P(node | each subset of `optional`). Row r includes finding k if bit k of r is set."""
    return Elimination(network, (node,), fixed, optional=optional[::-1]).log_conditional()


def subsets_are_roomy(
    network: Network, node: int, optional: Sequence[Finding], fixed: Sequence[Finding]
) -> bool:
    return Elimination(network, (node,), fixed, optional=optional[::-1]).is_roomy(backward=False)


def impossible_subsets(network: Network, findings: Sequence[Finding]) -> Ints:
    """The subsets of probability zero, numbered as in `given_subsets`."""
    logs = Elimination(network, (), (), optional=findings[::-1]).log_joint()
    return np.flatnonzero(logs == -np.inf)


@dataclass(frozen=True, eq=False)
class Sweep:
    """For each node X, log P(X = x, hypothesis = h, the findings on all other nodes).

    A discrete node has the rows `rows[X]` of `logs`, and a Gaussian one has `mixtures[X]`.
    `total[h]` is log P(h, all findings). Without a hypothesis there is one column.
    """

    total: Floats
    logs: Floats
    rows: Mapping[int, slice]
    mixtures: Mapping[int, Mixture]

    @cached_property
    def conditionals(self) -> Floats:
        """P(h | X = x, the other findings), row by row. NaN where x is impossible."""
        return normalised(self.logs)

    def without(self, nodes: Sequence[int]) -> Floats:
        """log P(h, the findings on all other nodes), with a row for each of `nodes`."""
        found = np.empty((len(nodes), len(self.total)))
        if self.rows:
            starts = [rows.start for rows in self.rows.values()]
            summed = dict(zip(self.rows, np.logaddexp.reduceat(self.logs, starts), strict=True))
        for index, node in enumerate(nodes):
            mixture = self.mixtures.get(node)
            found[index] = summed[node] if mixture is None else log_sum(mixture.log_weights, 0)
        return found

    def predictive(self, node: int) -> Floats:
        """The distribution of a discrete node given the findings on all others."""
        return normalised(log_sum(self.logs[self.rows[node]]))


def sweep(
    network: Network, hypothesis: int | None, findings: Sequence[Finding], nodes: Sequence[int]
) -> Sweep:
    """Every leave-one-out, what-if and min-max posterior for `nodes`, from one pass each way."""
    outputs = () if hypothesis is None else (hypothesis,)
    passes = _passes(network, outputs, findings, nodes)
    if hypothesis is not None and not all(one.is_roomy(backward=True) for one in passes):
        return _state_by_state(network, hypothesis, findings, nodes)
    for elimination in passes:
        elimination.check(backward=True)
    joints: dict[int, Tensor] = {}
    mixtures: dict[int, Mixture] = {}
    waiting = set(nodes)
    for elimination in passes:
        total, discrete, continuous = elimination.differentiate(waiting)
        joints |= discrete
        mixtures |= continuous
        waiting -= elimination.relevant
    total = total.reshape(-1)
    return Sweep(total, *_stacked(network, joints, hypothesis, len(total)), mixtures)


def _state_by_state(
    network: Network, hypothesis: int, findings: Sequence[Finding], nodes: Sequence[int]
) -> Sweep:
    """One sweep for each state of the hypothesis, whose axis would multiply the memory needed."""
    others = [finding for finding in findings if finding.node != hypothesis]
    states = np.eye(network.sizes[hypothesis])
    parts = [
        sweep(network, None, [*others, Finding(hypothesis, "", only, state)], nodes)
        for state, only in enumerate(states)
    ]
    own = (f.likelihood for f in findings if f.node == hypothesis and f.likelihood is not None)
    weights, rows = log_of(next(own, states.sum(axis=0))), parts[0].rows
    total = np.concatenate([part.total for part in parts])
    logs = np.hstack([part.logs for part in parts]) + weights
    if hypothesis in rows:
        logs[rows[hypothesis]] = total + log_of(states)
    mixtures = {
        node: replace(
            mixture, log_weights=np.hstack([p.mixtures[node].log_weights for p in parts]) + weights
        )
        for node, mixture in parts[0].mixtures.items()
    }
    return Sweep(total + weights, logs, rows, mixtures)


def _passes(
    network: Network, outputs: Scope, findings: Sequence[Finding], nodes: Sequence[int]
) -> list[Elimination]:
    """One pass over everything or, if cheaper, one for each unobserved end of the network.

    Such an end ties its parents together, which matters only to the question about that end.
    """
    whole = Elimination(network, outputs, findings, also=nodes, effort=1)
    if whole.cost < 4 * _OVERHEAD * len(whole.scopes):
        return [whole]
    inner = {parent for node in whole.relevant for parent in network.parents[node]}
    ends = sorted(whole.relevant - inner - whole.findings.keys() - set(outputs))
    whole = Elimination(network, outputs, findings, also=nodes)
    budget = whole.cost if whole.peak(backward=True) <= allowed_cells() else np.inf
    passes = []
    for end in ends if len(ends) > 1 else ():
        passes.append(Elimination(network, outputs, findings, also=[end]))
        budget -= passes[-1].cost + _OVERHEAD * len(passes[-1].scopes)
        if budget < 0:
            return [whole]
        if passes[-1].peak(backward=True) > allowed_cells():
            return passes[-1:]  # The caller refuses it, so the other ends need no plans.
    return passes or [whole]


def _stacked(
    network: Network, joints: Mapping[int, Tensor], hypothesis: int | None, width: int
) -> tuple[Floats, dict[int, slice]]:
    """All joints as one matrix of logs, so that the measures need no loop over nodes."""
    sizes = [network.sizes[node] for node in joints]
    entries, rows, start, logged = np.ones((sum(sizes), width)), {}, 0, {}
    for size, (node, (values, scope, _, floor)) in zip(sizes, joints.items(), strict=True):
        rows[node] = slice(start, start + size)
        start += size
        if node == hypothesis:
            values = np.where(np.eye(size), values, -np.inf if floor == IN_LOGS else 0)
        elif hypothesis is None:
            values = values[:, None]
        elif scope[0] == hypothesis:
            values = values.T
        if floor == IN_LOGS:
            logged[node] = values
        else:
            entries[rows[node]] = values
    logs = log_of(entries) + np.repeat([joint[2] for joint in joints.values()], sizes)[:, None]
    for node, values in logged.items():
        logs[rows[node]] = values
    return logs, rows
