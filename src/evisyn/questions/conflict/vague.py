"""Telling predictions that rest on evidence from those that rest on a vague prior."""

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.inference.posterior import Posterior
from evisyn.model.evaluator import Draws, evaluate, log_densities, simulating
from evisyn.model.expressions import Const
from evisyn.model.model import Model
from evisyn.model.relations import Stochastic, by_row
from evisyn.numerics.tail_areas import weighted_quantiles

_PRIOR_DRAWS = 400
# A prior this many times wider than the posterior makes up nine tenths of a prediction's variance.
_WIDER = 3.0
# A prior that is itself being checked counts as vague only from this ratio on.
FAR_WIDER = 10.0
# The fall in log density from a normal's typical draw to its 5% tails.
_THIN = 1.7


def above(model: Model, nodes: Ints, stop: Bools | None = None) -> Bools:
    """The unknown nodes that the definitions of `nodes` depend on."""
    return model.ancestors(model.mask(model.parents(nodes)), stop)


def founders(model: Model) -> Bools:
    """The unknown stochastic nodes whose prior is fixed."""
    found = np.zeros(model.size, dtype=bool)
    for relation in model.stochastic_rows(model.unknown):
        found[relation.target[model.constant[relation.parents].all(axis=1)]] = True
    return found & model.unknown


def flat(model: Model, nodes: Ints) -> bool:
    """Whether the prior of stochastic nodes is fixed, and level over its range or nearly so."""

    def is_flat(relation: Stochastic) -> bool:
        fixed = [arg.value for arg in map(model.fold, relation.args) if isinstance(arg, Const)]
        level = relation.family.level
        return (
            level is not None and len(fixed) == len(relation.args) and bool(np.all(level(*fixed)))
        )

    return all(map(is_flat, model.stochastic_rows(model.mask(nodes))))


def vague_founders(
    fitted: Posterior, among: Bools, rng: np.random.Generator, ratio: float = _WIDER
) -> Ints:
    """The founders whose prior is far wider than their posterior, and level where that lies.

    A prior that the data contradict is not vague, however wide: the conflict must show.
    """
    model, chosen = fitted.model, among & founders(fitted.model)
    nodes = np.flatnonzero(chosen)
    if not len(nodes):
        return nodes
    prior = evaluate(model, Draws.of_nothing(_PRIOR_DRAWS), nodes, simulating(rng))
    posterior = fitted.values(nodes)[:, :: max(fitted.draws.count // _PRIOR_DRAWS, 1)]
    densities = [log_densities(model, Draws(nodes, x), nodes) for x in (prior, posterior)]
    vague = []
    for relation in model.stochastic_rows(chosen):
        rows, discrete = np.searchsorted(nodes, by_row(relation.target)), relation.family.discrete
        positive = (prior[rows] > 0).all() and (posterior[rows] > 0).all() and not discrete
        level, wide = np.zeros((2, len(rows)), dtype=bool)
        # A gamma(0.001, 0.001) is wide and level only on the log scale.
        for logged in (False, True) if positive else (False,):
            with np.errstate(all="ignore"):
                scaled = [np.log(x[rows]) if logged else x[rows] for x in (prior, posterior)]
                widths = [np.ptp(np.quantile(x, (0.05, 0.95), axis=2), axis=0) for x in scaled]
                before, after = (
                    np.median((density[rows] + logged * x).sum(axis=1), axis=1)
                    for density, x in zip(densities, scaled, strict=True)
                )
            wide |= ~(widths[0] < ratio * np.maximum(widths[1], discrete)).all(axis=1)
            level |= ~(after < before - _THIN * np.sqrt(rows.shape[1]))
        vague.append(nodes[rows[level & wide]].ravel())
    return np.concatenate(vague)


def indistinguishable(prior: Floats, predicted: Floats, rest: Posterior) -> bool:
    """Whether each row of draws given the `rest` is distributed as under the prior alone."""
    noise = np.sqrt(1 / (rest.diagnostics.min_ess or rest.draws.count) + 1 / prior.shape[1])
    levels = np.linspace(0.1, 0.9, 9).tolist()
    # The total shows what the rows alone do not, such as how binary outcomes go together.
    for before, after in zip([*prior, prior.sum(0)], [*predicted, predicted.sum(0)], strict=True):
        before = before[~np.isnan(before)]
        if not len(before):
            return False
        points = weighted_quantiles(after, levels, rest.weights)[:, None]
        gap = (before <= points).mean(axis=1) - rest.mean(after <= points) / rest.mean(
            ~np.isnan(after)
        )
        if np.abs(gap).max() > max(0.08, min(1.7 * noise, 0.15)):
            return False
    return True


def barely_narrowed(prior: Floats, predicted: Floats, rest: Posterior) -> bool:
    """Whether each row of draws given the `rest` keeps over a third of its prior width."""
    ends = (0.05, 0.95)
    with np.errstate(all="ignore"):
        return all(
            np.ptp(weighted_quantiles(before, ends, None))
            <= _WIDER * np.ptp(weighted_quantiles(after, ends, rest.weights))
            for before, after in zip(prior, predicted, strict=True)
        )


def in_thin_tail(draws: Floats, value: float) -> bool:
    """Whether draws are much sparser around `value` than is typical. A uniform has no such tail."""
    draws = np.sort(draws[np.isfinite(draws)])
    near = max(len(draws) // 50, 1)
    if len(draws) < 50:
        return True
    typical = np.median(draws[near:] - draws[:-near]) / 2
    return bool(np.partition(np.abs(draws - value), near)[near] > 3 * typical)
