"""Pooling a chain's draws with proposals, as draws from a mixture of both (Meng and Wong 1996).

Every weight is then bounded, and the pool gives the posterior's total mass.
"""

import numpy as np
from scipy.special import logsumexp

from evisyn.arrays import Floats
from evisyn.inference.density import log_joint
from evisyn.inference.reparam.coordinates import SamplingForm
from evisyn.model.evaluator import Draws

_MAX_STEPS, _TOLERANCE = 200, 1e-4


def log_density(form: SamplingForm, points: Floats) -> Floats:
    """Of the joint distribution of the parameters and the data, at unconstrained points."""
    model, draws = form.model, Draws(form.nodes, form.from_free(points))
    return log_joint(model, draws, np.arange(model.size), model.factors) + form.log_jacobian(points)


def bridged(log_ratios: Floats, proposed: int) -> tuple[float, float]:
    """The log of the posterior's mass, and its variance were the chain's draws independent.

    `log_ratios` is the density over the proposal's, at the proposals and then at the chain's draws.
    """
    chained = len(log_ratios) - proposed
    with np.errstate(all="ignore"):
        log_mass = logsumexp(log_ratios[:proposed]) - np.log(proposed)
        inverse = np.exp(log_mass - log_ratios)
        for _ in range(_MAX_STEPS):
            weights: Floats = 1 / (proposed * inverse + chained)
            total = weights.sum()
            inverse *= total
            log_mass += np.log(total)
            if not abs(total - 1) > _TOLERANCE:
                break
        from_chain = chained * weights
        variance = 1 / (from_chain @ (1 - from_chain)) - 1 / proposed - 1 / chained
        return float(log_mass), float(variance)
