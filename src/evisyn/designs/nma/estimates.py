"""Relative effects, predictions for a new trial, and ranks, from the main fit."""

from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.nma.fitted import Effects
from evisyn.designs.nma.network import Pair
from evisyn.inference.summary import describe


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
