"""Gaussian nodes, as likelihoods for their discrete parents.

Connected Gaussian nodes are jointly normal for each combination of their discrete parents' states,
so their findings amount to one table over those parents.
"""

from bisect import bisect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import erfc, prod, sqrt

import numpy as np

from evisyn.arrays import Floats, Shape
from evisyn.errors import InputError
from evisyn.inference.exact.tensors import Scope, log_sum, normalised
from evisyn.model.network.graph import Network

# A variance that conditioning cuts to this share of itself is rounding error around zero.
_DEGENERATE = 1e-13


def _log_normal(residual: Floats, variance: Floats) -> Floats:
    return np.asarray(-0.5 * (residual**2 / variance + np.log(2 * np.pi * variance)))


def _cholesky(covariance: Floats) -> Floats | None:
    """None if some variable is determined by the earlier ones."""
    try:
        root: Floats = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        return None
    left, whole = (np.diagonal(x, axis1=1, axis2=2) for x in (root, covariance))
    return None if (left**2 <= _DEGENERATE * whole).any() else root


@dataclass(frozen=True, eq=False)
class Mixture:
    """A Gaussian node given the findings on all other nodes.

    `log_weights[c, h]` is log P(component c, hypothesis h, those findings).
    """

    log_weights: Floats
    means: Floats
    variances: Floats

    @cached_property
    def shares(self) -> Floats:
        return normalised(log_sum(self.log_weights))

    @property
    def mean(self) -> float:
        return float(self.shares @ self.means)

    @property
    def sd(self) -> float:
        return sqrt(self.shares @ (self.variances + (self.means - self.mean) ** 2))

    @property
    def has_density(self) -> bool:
        return bool(self.variances[self.log_weights.max(axis=1) > -np.inf].all())

    def log_joint(self, values: Floats) -> Floats:
        """log p(value, h, the other findings), of shape (values, hypothesis states)."""
        variances = np.where(self.variances > 0, self.variances, 1)
        return np.array(
            [
                log_sum(self.log_weights + _log_normal(value - self.means, variances)[:, None], 0)
                for value in values
            ]
        )

    def two_sided_tail(self, value: float) -> float:
        scores = (value - self.means) / np.sqrt(2 * self.variances)
        tails = [self.shares @ [erfc(sign * score) for score in scores] for sign in (1, -1)]
        return min(1.0, *map(float, tails))


@dataclass(frozen=True, eq=False)
class Group:
    """Connected Gaussian `nodes`, parents first, and all their discrete parents."""

    network: Network
    nodes: Sequence[int]
    scope: Scope

    @property
    def shape(self) -> Shape:
        return tuple(self.network.sizes[node] for node in self.scope)

    @property
    def cells(self) -> int:
        """The numbers held while conditioning."""
        return 6 * prod(self.shape) * len(self.nodes) ** 2

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """Means (combinations, nodes) and covariances (combinations, nodes, nodes)."""
        count, where = len(self.nodes), {node: index for index, node in enumerate(self.nodes)}
        mean = np.zeros((prod(self.shape), count))
        covariance = np.zeros((len(mean), count, count))
        for i, node in enumerate(self.nodes):
            regression = self.network.regressions[node]
            mean[:, i] = self._spread(regression.mean, regression.given)
            own = self._spread(regression.variance, regression.given)
            slopes = {
                where[p]: self._spread(s, regression.given) for p, s in regression.slopes.items()
            }
            for j, slope in slopes.items():
                mean[:, i] += slope * mean[:, j]
                covariance[:, i, :i] += slope[:, None] * covariance[:, j, :i]
            covariance[:, :i, i] = covariance[:, i, :i]
            covariance[:, i, i] = own + sum(s * covariance[:, i, j] for j, s in slopes.items())
        return mean, covariance

    def _spread(self, values: Floats, given: Scope) -> Floats:
        ordered = values.transpose([given.index(node) for node in self.scope if node in given])
        shape = [self.network.sizes[node] if node in given else 1 for node in self.scope]
        return np.broadcast_to(ordered.reshape(shape), self.shape).ravel()

    def log_likelihood(self, values: Mapping[int, float], optional: Sequence[int] = ()) -> Floats:
        """The log density of the findings, with an axis (out, in) for each of `optional`."""
        fixed = [node for node in self.nodes if node in values and node not in optional]
        order = [*fixed, *optional]
        index = [self.nodes.index(node) for node in order]
        mean, covariance = self._moments
        residual = np.array([values[node] for node in order]) - mean[:, index]
        covariance, n = covariance[:, index][:, :, index], len(fixed)
        # One factorisation conditions on all the fixed findings at once.
        root = self._root(covariance, order)
        scores = np.linalg.solve(root[:, :n, :n], residual[:, :n, None])
        scales = np.diagonal(root, axis1=1, axis2=2)[:, :n]
        total = (_log_normal(scores[..., 0], np.ones(1)) - np.log(scales)).sum(axis=1)[None]
        residual = (residual[:, n:] - (root[:, n:, :n] @ scores)[..., 0])[None]
        covariance = (root[:, n:, n:] @ root[:, n:, n:].mT)[None]
        for _ in optional:
            variance = covariance[..., 0, 0]
            gain = covariance[..., 1:, 0] / variance[..., None]
            left_out = (total, residual[..., 1:], covariance[..., 1:, 1:])
            included = (
                total + _log_normal(residual[..., 0], variance),
                left_out[1] - gain * residual[..., :1],
                left_out[2] - gain[..., None] * covariance[..., None, 0, 1:],
            )
            total, residual, covariance = (
                np.stack([old, new], 1).reshape(2 * len(old), *old.shape[1:])
                for old, new in zip(left_out, included, strict=True)
            )
        return np.reshape(total, (2,) * len(optional) + self.shape)

    def _root(self, covariance: Floats, observed: Sequence[int]) -> Floats:
        root = _cholesky(covariance)
        if root is None:
            counts = range(1, len(observed) + 1)
            first = bisect(counts, False, key=lambda n: _cholesky(covariance[:, :n, :n]) is None)
            raise InputError(
                f"{self.network.names[observed[first]]} has no variance left, given its parents or "
                "the other findings, so a finding on it has no density. Give it a small variance."
            )
        return root

    def mixtures(
        self, values: Mapping[int, float], wanted: Collection[int], log_joint: Floats
    ) -> dict[int, Mixture]:
        """`log_joint[c, h]` is log p(combination c, h, all findings)."""
        mean, covariance = self._moments
        seen = [i for i, node in enumerate(self.nodes) if node in values]
        residual = np.array([values[self.nodes[i]] for i in seen]) - mean[:, seen]
        precision = np.linalg.inv(covariance[:, seen][:, :, seen])
        score = np.einsum("cij,cj->ci", precision, residual)
        found = {}
        for i, node in enumerate(self.nodes):
            if node not in wanted:
                continue
            if node in values:
                k = seen.index(i)
                variance = 1 / precision[:, k, k]
                surprise = score[:, k] * variance
                weights = log_joint - _log_normal(surprise, variance)[:, None]
                found[node] = Mixture(weights, values[node] - surprise, variance)
            else:
                cross, own = covariance[:, i, seen], covariance[:, i, i]
                variance = own - ((cross[:, None] @ precision)[:, 0] * cross).sum(axis=1)
                variance[variance <= _DEGENERATE * own] = 0
                found[node] = Mixture(log_joint, mean[:, i] + (cross * score).sum(axis=1), variance)
        return found


def groups(network: Network, relevant: Collection[int]) -> list[Group]:
    if not network.regressions:
        return []
    members: dict[int, list[int]] = {}
    for node in network.order:
        if node in relevant and node in network.regressions:
            joined = {id(members[p]): members[p] for p in network.regressions[node].slopes}
            merged = [member for part in joined.values() for member in part] + [node]
            members.update(dict.fromkeys(merged, merged))
    return [
        Group(
            network, nodes, tuple(sorted({p for n in nodes for p in network.regressions[n].given}))
        )
        for nodes in {id(nodes): nodes for nodes in members.values()}.values()
    ]
