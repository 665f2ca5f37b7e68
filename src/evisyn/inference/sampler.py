"""The posterior of any model, by the method that suits it."""

import numpy as np

from evisyn.inference.nuts import DEFAULT_DRAWS, sample_continuous
from evisyn.inference.posterior import Posterior
from evisyn.inference.tasks import Settings
from evisyn.inference.warmup import CHAINS
from evisyn.model.evaluator import Draws
from evisyn.model.graph import Model

BUDGET_SECONDS = 60.0


def sample(
    model: Model, settings: Settings, *, start: Draws | None = None, budget: float = BUDGET_SECONDS
) -> Posterior:
    """Fit a model. Check `diagnostics.reliable` on the result.

    `start` holds draws of the parameters, chain after chain, from a similar model. `budget` limits
    retries and extensions, in nominal seconds of work, so that results never depend on a clock.
    """
    if not model.parameters.any():
        nothing = Draws(np.empty(0, dtype=int), np.empty((0, settings.draws or DEFAULT_DRAWS)))
        return Posterior(model, nothing, CHAINS, settings.for_task("predictions").seed, "simulated")
    return sample_continuous(model, settings, start, budget)
