"""From draws of a relaxed model to equally weighted draws of the true one, with a verdict."""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.inference.discrete.relaxation import Relaxation
from evisyn.inference.nuts.chains import MIN_ESS
from evisyn.inference.posterior import Posterior
from evisyn.model.evaluator import Draws
from evisyn.numerics.convergence import by_chain, convergence
from evisyn.numerics.resampling import resampled
from evisyn.numerics.weights import Weights

MAX_UNCOVERED = 0.001


@dataclass(frozen=True, eq=False)
class Correction:
    """`rounded` are the draws before they were resampled. `failure` says why that is not safe."""

    posterior: Posterior
    rounded: Draws
    failure: str | None

    @property
    def short(self) -> bool:
        return (self.posterior.diagnostics.min_ess or 0) < MIN_ESS


def correct(relaxation: Relaxation, relaxed: Posterior, rng: np.random.Generator) -> Correction:
    rounded, ratios = relaxation.rounded(relaxed.draws)
    assessed = Weights.of(ratios)
    weights = assessed.values
    by_chains = np.array_split(np.arange(len(weights)), relaxed.chains)
    draws = rounded.take(
        np.concatenate([own[resampled(weights[own], len(own), rng)] for own in by_chains])
    )
    failure = assessed.fault("relaxed")
    if not failure and min(weights[own].sum() for own in by_chains) == 0:
        failure = "the weights keep none of one chain's draws"
    elif not failure and relaxation.uncovered(draws, rng) > MAX_UNCOVERED:
        failure = "the model is not defined between some of their likely values"
    # Resampling in order makes repeats adjacent, so the usual diagnostics count what they cost.
    ess, rhat = convergence(by_chain(draws.values, relaxed.chains))
    found = relaxed.diagnostics
    diagnostics = replace(
        found,
        pareto_k=assessed.pareto_k,
        min_ess=float(np.nanmin(ess, initial=found.min_ess or draws.count)),
        max_rhat=float(np.nanmax(rhat, initial=found.max_rhat or 1.0)),
    )
    return Correction(replace(relaxed, draws=draws, diagnostics=diagnostics), rounded, failure)
