"""From draws of a relaxed model to equally weighted draws of the true one, with a verdict."""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.inference.discrete.relaxation import Relaxation
from evisyn.inference.nuts.chains import MIN_ESS
from evisyn.inference.posterior import Posterior
from evisyn.model.evaluator import Draws
from evisyn.numerics.convergence import by_chain, convergence
from evisyn.numerics.psis import smoothed_weights
from evisyn.numerics.resampling import resampled

MIN_EFFICIENCY, MAX_PARETO_K, MAX_UNCOVERED = 0.15, 0.7, 0.001
# The tail's shape means nothing when even the largest weight is this small a multiple of the mean.
_HARMLESS_WEIGHT = 10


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
    weights, k = smoothed_weights(ratios)
    efficiency = 1 / float(weights @ weights) / len(weights) if ratios.max() > -np.inf else 0.0
    by_chains = np.array_split(np.arange(len(weights)), relaxed.chains)
    draws = rounded.take(
        np.concatenate([own[resampled(weights[own], len(own), rng)] for own in by_chains])
    )
    failure = None
    if efficiency < MIN_EFFICIENCY or min(weights[own].sum() for own in by_chains) == 0:
        failure = f"the weights that correct for this keep only {efficiency:.0%} of the draws"
    elif k > MAX_PARETO_K and weights.max() * len(weights) > _HARMLESS_WEIGHT:
        failure = f"a few of the weights that correct for this dominate (Pareto k = {k:.2f})"
    elif relaxation.uncovered(draws, rng) > MAX_UNCOVERED:
        failure = "the model is not defined between some of their likely values"
    # Resampling in order makes repeats adjacent, so the usual diagnostics count what they cost.
    ess, rhat = convergence(by_chain(draws.values, relaxed.chains))
    found = relaxed.diagnostics
    diagnostics = replace(
        found,
        pareto_k=k,
        min_ess=float(np.nanmin(ess, initial=found.min_ess or draws.count)),
        max_rhat=float(np.nanmax(rhat, initial=found.max_rhat or 1.0)),
    )
    return Correction(replace(relaxed, draws=draws, diagnostics=diagnostics), rounded, failure)
