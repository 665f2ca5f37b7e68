"""More draws of a small model from a short run of NUTS, at a fraction of their cost.

Proposals from a t distribution like the run are all evaluated at once. Alone they could miss a
thin arm of the posterior, and no diagnostic of their weights would show it. So they are pooled
with the run, as draws from a mixture of the proposal and the posterior (Meng and Wong 1996).
Every weight is then bounded, and wherever proposals are scarce the run's own draws take over.
"""

import numpy as np
from scipy.special import logsumexp

from evisyn.arrays import Floats, Ints
from evisyn.inference.coordinates import SamplingForm
from evisyn.inference.density import log_joint
from evisyn.inference.proposals import Proposal
from evisyn.inference.verdict import CHAINS
from evisyn.model.evaluator import Draws

_PROPOSALS_PER_DRAW, _FREEDOM, _BRIDGE_STEPS = 2, 8, 4


def topped_up(
    form: SamplingForm, chained: Floats, count: int, rng: np.random.Generator
) -> Draws | None:
    """`count` draws, given the run's unconstrained points; None if worth under half that."""
    proposal, proposed = Proposal.like(chained, _FREEDOM), _PROPOSALS_PER_DRAW * count
    proposed += -proposed % CHAINS
    fresh, densities = proposal.draw(proposed, rng)
    points = np.hstack([fresh, chained])
    ratios = _log_density(form, points) - np.append(densities, proposal.log_density(chained))
    weights = _bridged(ratios, proposed)
    if not count * (weights @ weights) < 2:
        return None
    # Each chain of the result gets its share of the proposals, and then one chain of the run.
    parts = np.split(np.arange(len(weights)), [proposed])
    order = np.hstack([part.reshape(CHAINS, -1) for part in parts]).ravel()
    return form.draws_at(points[:, order[_systematic(weights[order], count, rng)]])


def _log_density(form: SamplingForm, points: Floats) -> Floats:
    model, draws = form.model, Draws(form.nodes, form.from_free(points))
    return log_joint(model, draws, np.arange(model.size), model.factors) + form.log_jacobian(points)


def _bridged(log_ratios: Floats, proposed: int) -> Floats:
    """Weights that sum to 1. The mixture needs the posterior's total, which they in turn give."""
    chained = len(log_ratios) - proposed
    with np.errstate(all="ignore"):
        inverse = np.exp(logsumexp(log_ratios[:proposed]) - np.log(proposed) - log_ratios)
        for _ in range(_BRIDGE_STEPS):
            weights: Floats = 1 / (proposed * inverse + chained)
            inverse *= weights.sum()
        return np.asarray(weights / weights.sum())


def _systematic(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Repeats of a point lie together, as in a chain, so Monte Carlo errors allow for them."""
    marks = (np.arange(count) + rng.random()) / count
    return np.searchsorted(np.cumsum(weights), marks).clip(max=len(weights) - 1)
