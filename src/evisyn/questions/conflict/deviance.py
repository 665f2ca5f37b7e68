"""Residual deviance, leverage and DIC (Spiegelhalter, Best, Carlin and van der Linde 2002)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from evisyn.arrays import Floats
from evisyn.inference.posterior import Posterior
from evisyn.model import values
from evisyn.model.devices import identifying_labels
from evisyn.model.distributions.base import COUNT, COUNTS
from evisyn.model.evaluator import readers
from evisyn.model.relations import Stochastic, first_nodes
from evisyn.numerics.jackknife import jackknife_error, kept_draws
from evisyn.questions.conflict.checks import NotCheckableError
from evisyn.questions.conflict.partition import refuse_likelihood_tricks

_BLOCKS = 20


def unit_deviance(relation: Stochastic, value: Floats, args: Sequence[Floats]) -> Floats:
    """Twice the log likelihood lost against a perfect fit; NaN where that is not defined."""
    fit = relation.family.log_density(value, *args)
    if relation.truncated or not relation.family.saturated:
        return np.full(fit.shape, np.nan)
    best = relation.family.saturated(value, *args)
    # A count of 0 with a mean of 0 is already fitted perfectly, though `best` is then undefined.
    return 2 * (np.fmax(relation.family.log_density(value, *best), fit) - fit)


@dataclass(frozen=True)
class SourceDeviance:
    """Posterior means. `leverage` is the source's share of pD, and `sign` that of its residuals."""

    name: str
    points: int
    residual_deviance: float
    mcse: float
    leverage: float
    leverage_mcse: float
    sign: int


@dataclass(frozen=True)
class Deviance:
    """`mean_deviance` is the posterior mean of -2 log likelihood. `pd` plugs in fitted values."""

    sources: Sequence[SourceDeviance]
    points: int
    residual_deviance: float
    residual_mcse: float
    mean_deviance: float
    pd: float
    dic: float
    dic_mcse: float
    notes: Sequence[str]
    convention: str = (
        "DIC is that of the whole likelihood, as in BUGS. It is not on the scale of NICE's, which "
        "is the residual deviance plus pD."
    )


@runtime_checkable
class HasDeviance(Protocol):
    """A design whose field has its own convention, which every question then follows."""

    def deviance(self, posterior: Posterior) -> Deviance: ...


def deviance(posterior: Posterior, baselines: Sequence[int] = ()) -> Deviance:
    """The observations `baselines` only anchor the differences of others, and are not points."""
    model, count = posterior.model, posterior.draws.count
    share = np.full(count, 1 / count) if posterior.weights is None else posterior.weights
    averages = share[:, None] * kept_draws(count, _BLOCKS).T
    averages /= averages.sum(axis=0)
    residual, mean, leverage = np.zeros((3, model.size, _BLOCKS + 1))
    points, signs = np.zeros((2, model.size))
    notes = []
    for relation in model.stochastic_rows(model.observed & ~identifying_labels(model)):
        rows = first_nodes(relation)
        with np.errstate(all="ignore"):
            residual[rows], mean[rows], leverage[rows], signs[rows] = _terms(
                posterior, relation, averages
            )
        points[rows] = relation.target[0].size - (relation.family.support is COUNTS)
        try:
            refuse_likelihood_tricks(model, rows)
        except NotCheckableError as error:
            residual[rows] = mean[rows] = leverage[rows] = np.nan
            notes.append(f"There is no residual deviance or DIC: {error}")
            continue
        if relation.truncated or not relation.family.saturated:
            kind = "a truncated " * relation.truncated + relation.distribution
            notes.append(
                f"{model.variable_of(rows[0]).name} has no residual deviance"
                f"{' or DIC' * relation.truncated}: evisyn has no perfect fit for {kind}."
            )
    points[list(baselines)] = signs[list(baselines)] = 0

    def estimate(terms: Floats) -> tuple[float, float]:
        total = terms.sum(axis=0)
        with np.errstate(all="ignore"):
            return float(total[0]), float(jackknife_error(total))

    sources = [
        SourceDeviance(
            name,
            int(points[source.nodes].sum()),
            *estimate(residual[source.nodes]),
            *estimate(leverage[source.nodes]),
            -1 if signs[source.nodes].sum() < 0 else 1,
        )
        for name, source in model.sources.items()
        if model.observed[source.nodes].any()
    ]
    return Deviance(
        sources,
        int(points.sum()),
        *estimate(residual),
        estimate(mean)[0],
        estimate(leverage)[0],
        *estimate(mean + leverage),
        tuple(dict.fromkeys(notes)),
    )


def _terms(
    posterior: Posterior, relation: Stochastic, averages: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    model, family, rows = posterior.model, relation.family, len(relation.target)
    observed = model.data[relation.target][:, None]
    residual, mean = np.zeros((2, rows, averages.shape[1]))
    fitted = [np.zeros((rows, averages.shape[1], *arg.shape)) for arg in relation.args]
    forth, back = family.plug_in or (lambda *args: args,) * 2
    for chunk, read in readers(model, posterior.draws, relation.parents.ravel()):
        weights = averages[chunk]

        def averaged(x: Floats, weights: Floats = weights) -> Floats:
            if x.shape[1] == 1:
                return np.asarray(x * weights.sum(axis=0).reshape(-1, *[1] * (x.ndim - 2)))
            return np.asarray(np.moveaxis(np.moveaxis(x, 1, -1) @ weights, -1, 1))

        args = [values.value_of(arg, read) for arg in relation.args]
        residual += averaged(unit_deviance(relation, observed, args))
        mean += averaged(-2 * values.log_density(relation, read, observed))
        for total, arg in zip(fitted, forth(*args), strict=True):
            total += averaged(arg)
    pairs = zip(back(*fitted), family.parameters.values(), strict=True)
    fitted = [np.round(x) if domain is COUNT else x for x, domain in pairs]
    at_fit = np.nan if relation.truncated else -2 * family.log_density(observed, *fitted)
    below, above = (
        family.mid_tails(observed, *fitted) if family.has_tails else np.zeros((2, rows, 1))
    )
    return residual, mean, mean - at_fit, np.nan_to_num(below - above)[:, 0]
