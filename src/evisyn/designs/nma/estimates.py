"""Relative effects, predictions for a new trial, ranks and deviance, from the main fit."""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.nma.fitted import Effects
from evisyn.designs.nma.network import Pair, TrialNetwork
from evisyn.inference.posterior import Posterior
from evisyn.model.evaluator import Draws
from evisyn.model.expressions import Const, Ref
from evisyn.model.relations import Stochastic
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


def goodness_of_fit(network: TrialNetwork, posterior: Posterior) -> Deviance:
    """As in NICE's technical support document 2, where DIC is the residual deviance plus pD."""
    found = deviance(posterior) if network.counted else _normal_deviance(network, posterior)
    convention = "DIC is the residual deviance plus pD, as in NICE's technical support documents."
    return replace(found, dic=found.residual_deviance + found.pd, convention=convention)


def _normal_deviance(network: TrialNetwork, posterior: Posterior) -> Deviance:
    """Given each trial's own effects, so that fixed and random effects can be compared."""
    model, etas = posterior.model, posterior.model.nodes("eta")
    arms = np.flatnonzero(model.observed[model.nodes("y")])
    nodes, study, variance = model.nodes("y")[arms], network.study[arms], network.size[arms] ** 2
    y, mean = model.data[nodes, None], posterior.values(etas[arms])
    # The model integrates the random effects out, so they are drawn here.
    share = 1 - variance[:, None] / (variance[:, None] + Effects.of(posterior).tau ** 2 / 2)
    noise = np.random.default_rng(posterior.fit_seed).standard_normal(mean.shape)
    own = mean + share * (y - mean) + np.sqrt(share * variance[:, None]) * noise
    baselines, constant = [], 0.0
    if network.outcome == "contrast":
        # Contrasts say nothing of a trial's level. With that fitted exactly, the arms' deviance
        # is the multivariate normal one of the contrasts.
        _, first, trial = np.unique(study, return_index=True, return_inverse=True)
        precision = np.add.reduceat(1 / variance, first)
        own += (np.add.reduceat((y - own) / variance[:, None], first) / precision[:, None])[trial]
        baselines, constant = nodes[first].tolist(), float(np.log(precision / (2 * np.pi)).sum())
    place = next(model.relations_of(nodes)).place
    given = model.redefine(
        Stochastic(nodes, "dnorm", (Ref(etas[arms]), Const(1 / variance)), place)
    )
    found = deviance(replace(posterior, model=given, draws=Draws(etas[arms], own)), baselines)
    return replace(found, mean_deviance=found.mean_deviance + constant)
