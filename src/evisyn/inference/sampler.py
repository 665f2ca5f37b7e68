"""The posterior of any model, by the method that suits it."""

from dataclasses import replace
from functools import partial
from math import inf

from evisyn.inference.checks.verdict import CHAINS
from evisyn.inference.conjugate import find_conjugate
from evisyn.inference.cuts import refuse_cuts
from evisyn.inference.discrete.fitting import sample_discrete
from evisyn.inference.discrete.ranges import discrete_parameters
from evisyn.inference.discrete.rounding import with_steps
from evisyn.inference.nuts.attempts import DEFAULT_DRAWS, sample_continuous
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.model.evaluator import Draws
from evisyn.model.model import Model

BUDGET_SECONDS = 60.0


def sample(
    model: Model,
    settings: Settings,
    *,
    start: Draws | None = None,
    budget: float = BUDGET_SECONDS,
    limit: float = inf,
) -> Posterior:
    """Fit a model. Check `diagnostics.reliable` on the result.

    `start` holds draws of the parameters, chain after chain, from a similar model. `budget` limits
    retries and extensions, in nominal seconds of work, so that results never depend on a clock.
    At `limit`, even the first run is given up, with a `SamplingError`.
    """
    refuse_cuts(model)
    posterior = _fit(model, settings, start, budget=budget, limit=limit)
    return replace(posterior, model=model, fit_seed=settings.seed)


def _fit(
    model: Model, settings: Settings, start: Draws | None, *, budget: float, limit: float
) -> Posterior:
    """Each method takes away some parameters, and comes back here for the rest."""
    if not model.parameters.any():
        nothing = Draws.of_nothing(settings.draws or DEFAULT_DRAWS)
        return Posterior(model, nothing, CHAINS, settings.for_task("predictions").seed, "simulated")
    fit = partial(_fit, budget=budget, limit=limit)
    conjugate = find_conjugate(model)
    if conjugate is not None:
        rest = fit(conjugate.rest(), settings, start)
        rng = settings.rng(f"conjugate/{model.size}/{model.parameters.sum()}")
        exact = conjugate.draw(rest.draws.count, rng)
        method = "sampled" if start is None else "refit"
        return replace(rest, model=model, draws=rest.draws.joined(exact), method=method)
    if discrete_parameters(model).any() or with_steps(model):
        return sample_discrete(model, settings, start, fit)
    if start is not None:
        start = start.only(model.parameters)
        start = start if len(start.nodes) == model.parameters.sum() else None
    return sample_continuous(model, settings, start, budget, limit)
