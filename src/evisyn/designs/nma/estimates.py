"""Relative effects, predictions for a new trial, ranks and deviance, from the main fit."""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.nma.bugs import compiled
from evisyn.designs.nma.fitted import Effects, Fitted
from evisyn.designs.nma.network import Pair
from evisyn.model.evaluator import Draws
from evisyn.numerics.summaries import describe
from evisyn.questions.conflict.deviance import Deviance, deviance


@dataclass(frozen=True, eq=False)
class Ranks:
    """`probability` is (treatments, ranks), and rank 1 is the highest effect."""

    probability: Floats
    probability_mcse: Floats
    sucra: Floats
    sucra_mcse: Floats


def relative_effects(main: Effects, rng: np.random.Generator) -> dict[Pair, dict[str, float]]:
    """Every ordered pair's second treatment minus its first, and its range in a new trial."""
    found = {}
    noise = main.tau * rng.standard_normal(len(main.tau))
    for first in range(len(main.d) - 1):
        gaps = main.d[first + 1 :] - main.d[first]
        predicted = np.full((2, len(gaps)), np.nan)
        if main.tau.any():
            predicted = np.quantile(np.hstack([gaps + noise, gaps - noise]), [0.025, 0.975], axis=1)
        rows = zip(describe(gaps, main.posterior.chains), *predicted.tolist(), strict=True)
        for second, (row, lower, upper) in enumerate(rows, first + 1):
            found[first, second] = row | {"predictive_lower": lower, "predictive_upper": upper}
            found[second, first] = row | {
                "mean": -row["mean"],
                "median": -row["median"],
                "lower": -row["upper"],
                "upper": -row["lower"],
                "predictive_lower": -upper,
                "predictive_upper": -lower,
            }
    return found


def ranks(main: Effects) -> Ranks:
    count, draws = main.d.shape
    place = np.argsort(np.argsort(-main.d, axis=0), axis=0)
    probability = np.array([np.bincount(row, minlength=count) for row in place]) / draws
    beaten = 1 - place / (count - 1)
    # Each treatment's probabilities take the effective size of its rank.
    mcse, spread = main.posterior.mcse(beaten), beaten.std(axis=1)
    scale = np.divide(mcse, spread, out=np.zeros(count), where=spread > 0)
    errors = np.sqrt(probability * (1 - probability)) * scale[:, None]
    return Ranks(probability, errors, beaten.mean(axis=1), mcse)


def goodness_of_fit(fit: Fitted) -> Deviance:
    """Given each trial's own effects, as is usual, so that DICs of both models can be compared."""
    network, posterior = fit.network, fit.posterior
    if network.counted or fit.priors.tau_scale is None:
        return deviance(posterior)
    # The model integrates the random effects out, so they are drawn here.
    mean, variance = posterior.values(posterior.model.nodes("eta")), network.size[:, None] ** 2
    share = 1 - variance / (variance + Effects.of(posterior).tau ** 2 / 2)
    noise = np.random.default_rng(posterior.seed).standard_normal(mean.shape)
    own = mean + share * (network.value[:, None] - mean) + np.sqrt(share * variance) * noise
    model = compiled(network, replace(fit.priors, tau_scale=None))
    return deviance(replace(posterior, model=model, draws=Draws(model.nodes("eta"), own)))
