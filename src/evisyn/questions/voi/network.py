"""Which unobserved variable of a network tells most about a hypothesis?

Under logarithmic loss, the value of observing a variable is its mutual information with the
hypothesis, and the value of perfect information is the hypothesis's entropy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.inference.exact.contradiction import possible_sweep
from evisyn.inference.exact.gaussian import Mixture
from evisyn.inference.exact.queries import log_joint
from evisyn.inference.exact.tensors import log_normalised, log_sum
from evisyn.model.network.findings import Case, Hypothesis
from evisyn.questions.explain.measures import entropy, log_complement

_KNOTS_IN_SDS = np.arange(-8, 9)
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_MAX_KNOTS = 2000
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Information:
    """In nats. `values` has the mutual information of each group of variables."""

    hypothesis: Hypothesis
    groups: Sequence[Sequence[int]]
    entropy: float
    values: Sequence[float]


def information(case: Case, hypothesis: Hypothesis, groups: Sequence[Sequence[int]]) -> Information:
    """A hypothesis that names a state is that state against all others."""
    network, target = case.network, hypothesis.node
    case.check_decided(node for group in groups for node in group)
    swept = possible_sweep(case, target, [group[0] for group in groups if len(group) == 1])
    total = float(log_sum(swept.total))

    def merged(logs: Floats) -> Floats:
        if hypothesis.state is None:
            return logs - total
        return np.asarray(
            np.stack([logs, log_complement(logs)], axis=-1)[..., hypothesis.state, :] - total
        )

    uncertainty, values = float(entropy(merged(swept.total))), []
    for group in groups:
        if len(group) > 1:
            if continuous := [network.names[n] for n in group if n in network.regressions]:
                raise InputError(f"{continuous[0]} is continuous, so it cannot be part of a group.")
            joint = log_joint(network, (*group, target), case.evidence)
            left = _expected_entropy(merged(joint.reshape(-1, len(swept.total))))
        elif group[0] in swept.rows:
            left = _expected_entropy(merged(swept.logs[swept.rows[group[0]]]))
        else:
            mixture = swept.mixtures[group[0]]
            left = _after_measuring(replace(mixture, log_weights=merged(mixture.log_weights)))
        values.append(uncertainty - left if uncertainty - left > _ROUNDING * uncertainty else 0.0)
    return Information(hypothesis, groups, uncertainty, values)


def _expected_entropy(log_joints: Floats) -> float:
    """Each row is an outcome of the observation."""
    possible = log_joints[log_joints.max(axis=1) > -np.inf]
    return float(np.exp(log_sum(possible)) @ entropy(log_normalised(possible)))


def _after_measuring(mixture: Mixture) -> float:
    """Point masses are outcomes of their own. The rest is integrated by Gauss-Legendre."""
    logs, means, sds = mixture.log_weights, mixture.means, np.sqrt(mixture.variances)
    outcomes = [log_sum(logs[(sds == 0) & (means == at)], 0) for at in np.unique(means[sds == 0])]
    spread = (sds > 0) & (logs.max(axis=1) > -np.inf)
    if spread.any():
        knots = np.unique(means[spread, None] + sds[spread, None] * _KNOTS_IN_SDS)
        if len(knots) > _MAX_KNOTS:
            # Many components crowd the knots far closer than the narrowest one needs.
            knots = knots[np.unique(knots // (sds[spread].min() / 2), return_index=True)[1]]
        halves = np.diff(knots)[:, None] / 2
        points = (knots[:-1, None] + halves * (1 + _POINTS)).ravel()
        smooth = Mixture(logs[spread], means[spread], mixture.variances[spread])
        outcomes += list(smooth.log_joint(points) + np.log(halves * _WEIGHTS).reshape(-1, 1))
    return _expected_entropy(np.array(outcomes))
