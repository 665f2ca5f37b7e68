"""What leaving out one source does to each target of a sampled model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.model.sources import Source
from evisyn.numerics.convergence import mcse_of_mean
from evisyn.questions.explain.divergence import Divergence, divergence

PINNED_VARIANCE_RATIO = 100


@dataclass(frozen=True)
class Influence:
    """A target's posterior without a source. `shift` is its mean without, minus its mean with."""

    mean: float
    mcse: float
    sd: float
    lower: float
    median: float
    upper: float
    shift: float
    shift_mcse: float
    variance_ratio: float
    variance_ratio_mcse: float
    cost: Divergence
    rests_on_prior: tuple[str, ...]


@dataclass(frozen=True)
class Omission:
    """`influences` follow the order of the targets."""

    method: str
    pareto_k: float | None
    refit_reason: str | None
    long_tail: bool
    influences: tuple[Influence, ...]


def influence_on(
    fitted: Posterior, targets: Ints
) -> Callable[[Posterior, Source, Settings], Omission]:
    """The question to put to `for_each_omission`."""
    parameters = fitted.draws.only(fitted.model.parameters)
    variances = np.full(fitted.model.size, np.nan)
    variances[parameters.nodes] = fitted.variance(parameters.values)
    return partial(_omission, fitted, targets, fitted.values(targets), variances)


def _omission(
    fitted: Posterior,
    targets: Ints,
    before: Floats,
    variances: Floats,
    without: Posterior,
    source: Source,
    settings: Settings,
) -> Omission:
    after = without.values(targets)
    pinned = _pinned(without, targets, variances)
    with np.errstate(all="ignore"):
        variance, ratio = without.variance(after), without.variance(after) / fitted.variance(before)
        squares = [
            (x - side.mean(x)[:, None]) ** 2 / side.variance(x)[:, None]
            for side, x in ((fitted, before), (without, after))
        ]
        columns = zip(
            without.mean(after),
            without.mcse_of_targets(targets, after),
            np.sqrt(variance),
            *without.quantiles(after, (0.025, 0.5, 0.975)),
            without.mean(after) - fitted.mean(before),
            _mcse_of_change(fitted, before, without, after),
            ratio,
            ratio * _mcse_of_change(fitted, squares[0], without, squares[1]),
            strict=True,
        )
    influences = tuple(
        Influence(*map(float, numbers), divergence(old, new, without.weights), names)  # type: ignore[call-arg,arg-type]
        for numbers, old, new, names in zip(columns, before, after, pinned, strict=True)
    )
    found = without.diagnostics
    return Omission(without.method, found.pareto_k, found.refit_reason, found.long_tail, influences)


def _mcse_of_change(fitted: Posterior, before: Floats, without: Posterior, after: Floats) -> Floats:
    if without.weights is None:
        return np.hypot(fitted.mcse(before), without.mcse(after))
    # Reweighting reuses the draws, so most of the two errors cancels.
    return mcse_of_mean(without.influence(after) - fitted.influence(before), fitted.chains)


def _pinned(without: Posterior, targets: Ints, variances: Floats) -> list[tuple[str, ...]]:
    """For each target, the parameters that bear on it and that only the source pinned down."""
    model = without.model
    # Usable weights cannot widen a sampled parameter a hundredfold.
    refitted = model.parameters & (without.weights is None)
    above = model.ancestors(model.mask(targets))
    nodes = np.flatnonzero((refitted | (above & ~model.parameters)) & ~np.isnan(variances))
    with np.errstate(all="ignore"):
        growth = without.variance(without.values(nodes)) / variances[nodes]
    loose = nodes[np.argsort(-np.nan_to_num(growth, nan=np.inf), kind="stable")]
    loose = loose[: np.count_nonzero(~(growth <= PINNED_VARIANCE_RATIO))]
    if not len(loose):
        return [()] * len(targets)
    return [
        tuple(model.names(loose[(refitted | model.ancestors(model.mask(target)))[loose]]))
        for target in targets[:, None]
    ]
