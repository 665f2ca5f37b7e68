"""More draws of a small model from a short run of NUTS, at a fraction of their cost.

Proposals from a t distribution like the run are all evaluated at once. Alone they could miss a
thin arm of the posterior, and no diagnostic of their weights would show it. So they are pooled
with the run, and wherever proposals are scarce the run's own draws take over.
"""

import numpy as np

from evisyn.arrays import Floats
from evisyn.inference.bridging import bridged, log_density
from evisyn.inference.checks.verdict import CHAINS
from evisyn.inference.reparam.coordinates import SamplingForm
from evisyn.model.evaluator import Draws
from evisyn.numerics.proposals import Proposal
from evisyn.numerics.resampling import resampled

_PROPOSALS_PER_DRAW, _FREEDOM = 2, 8


def topped_up(
    form: SamplingForm, chained: Floats, count: int, rng: np.random.Generator
) -> Draws | None:
    """`count` draws, given the run's unconstrained points; None if worth under half that."""
    proposal, proposed = Proposal.like(chained, _FREEDOM), _PROPOSALS_PER_DRAW * count
    proposed += -proposed % CHAINS
    fresh, densities = proposal.draw(proposed, rng)
    points = np.hstack([fresh, chained])
    ratios = log_density(form, points) - np.append(densities, proposal.log_density(chained))
    weights = bridged(ratios, proposed).weights
    if not count * (weights @ weights) < 2:
        return None
    # Each chain of the result gets its share of the proposals, and then one chain of the run.
    parts = np.split(np.arange(len(weights)), [proposed])
    order = np.hstack([part.reshape(CHAINS, -1) for part in parts]).ravel()
    return form.draws_at(points[:, order[resampled(weights[order], count, rng)]])
