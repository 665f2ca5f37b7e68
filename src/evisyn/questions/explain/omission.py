"""What leaving out one source does to each target of a sampled model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.inference.tilting import Tails, with_tails
from evisyn.model.evaluator import Draws, evaluate, simulating
from evisyn.model.sources import Source
from evisyn.numerics.convergence import mcse_of_mean
from evisyn.questions.explain.divergence import Divergence, divergence

MOMENT_COLUMNS = (
    *("mean_without", "mcse", "sd_without", "sd_mcse", "shift", "shift_mcse"),
    *("variance_ratio", "variance_ratio_mcse"),
)
INTERVAL_COLUMNS = ("median_without", "lower_without", "lower_mcse", "upper_without", "upper_mcse")
ROBUST_COLUMNS = (
    *("robust_sd_with", "robust_sd_without", "median_shift", "median_shift_mcse"),
    *("robust_variance_ratio", "robust_variance_ratio_mcse"),
)
# A source pins a parameter if without it the parameter is this many times as wide, and its central
# 90% then covers this share of the prior.
_PINNED_WIDTH, _PRIOR_SHARE, _PRIOR_DRAWS = 10, 1 / 3, 1000


@dataclass(frozen=True)
class Influence:
    """A target's posterior without a source. A shift is without, minus with.

    `numbers` are by column. If there is a `fault`, the robust ones stand in for the moments.
    """

    numbers: Mapping[str, float]
    fault: str
    cost: Divergence
    rests_on_prior: tuple[str, ...]


@dataclass(frozen=True)
class Omission:
    """`influences` follow the order of the targets."""

    method: str
    pareto_k: float | None
    refit_reason: str | None
    influences: tuple[Influence, ...]


def influence_on(
    fitted: Posterior, targets: Ints, tails: Tails
) -> Callable[[Posterior, Source, Settings], Omission]:
    """The question to put to `for_each_omission`."""
    parameters = fitted.draws.only(fitted.model.parameters)
    widths = np.full(fitted.model.size, np.nan)
    widths[parameters.nodes] = _width(fitted, parameters.values)
    return partial(_omission, fitted, targets, tails, widths)


def _omission(
    fitted: Posterior,
    targets: Ints,
    main: Tails,
    widths: Floats,
    without: Posterior,
    source: Source,
    settings: Settings,
) -> Omission:
    before, after = fitted.values(targets), without.values(targets)
    tails = with_tails(without, targets, settings, main)
    with np.errstate(all="ignore"):
        lower, median, upper = without.quantiles(after, (0.025, 0.5, 0.975))
        errors = [without.quantile_mcse(after, level) for level in (0.025, 0.975)]
        moments = _moments(main.posterior, tails.posterior, targets)
        robust = None if tails.estimable.all() else _robust(fitted, before, without, after)
    influences = []
    for at, pinned in enumerate(_pinned(without, targets, widths, settings)):
        interval = np.array([median[at], lower[at], errors[0][at], upper[at], errors[1][at]])
        numbers = dict(zip(INTERVAL_COLUMNS, interval.tolist(), strict=True))
        if robust is not None and tails.faults[at]:
            numbers |= zip(ROBUST_COLUMNS, robust[:, at].tolist(), strict=True)
        else:
            numbers |= zip(MOMENT_COLUMNS, moments[:, at].tolist(), strict=True)
        cost = divergence(before[at], after[at], without.weights)
        influences.append(Influence(numbers, tails.faults[at], cost, pinned))
    found = without.diagnostics
    return Omission(without.method, found.pareto_k, found.refit_reason, tuple(influences))


def _moments(fitted: Posterior, without: Posterior, targets: Ints) -> Floats:
    """In the order of `MOMENT_COLUMNS`."""
    before, after = fitted.values(targets), without.values(targets)
    sides = (fitted, before), (without, after)
    ratio = without.variance(after) / fitted.variance(before)
    means = [side.influence(x) for side, x in sides]
    squares = [
        side.influence((x - side.mean(x)[:, None]) ** 2 / side.variance(x)[:, None])
        for side, x in sides
    ]
    return np.array(
        [
            without.mean(after),
            without.mcse_of_targets(targets, after),
            np.sqrt(without.variance(after)),
            without.sd_mcse(after),
            without.mean(after) - fitted.mean(before),
            _mcse_of_change(fitted, without, *means),
            ratio,
            ratio * _mcse_of_change(fitted, without, *squares),
        ]
    )


def _robust(fitted: Posterior, before: Floats, without: Posterior, after: Floats) -> Floats:
    """In the order of `ROBUST_COLUMNS`."""
    sides = (fitted, before), (without, after)
    old, new = (side.quantiles(x, (0.5,))[0] for side, x in sides)
    ratio = (without.robust_sd(after) / fitted.robust_sd(before)) ** 2
    medians = [side.quantile_influence(x, 0.5) for side, x in sides]
    widths = [side.robust_sd_influence(x) / side.robust_sd(x)[:, None] for side, x in sides]
    return np.array(
        [
            fitted.robust_sd(before),
            without.robust_sd(after),
            new - old,
            _mcse_of_change(fitted, without, *medians),
            ratio,
            2 * ratio * _mcse_of_change(fitted, without, *widths),
        ]
    )


def _mcse_of_change(fitted: Posterior, without: Posterior, before: Floats, after: Floats) -> Floats:
    """Given each draw's influence on the two numbers."""
    if without.method == "reweighted" and before.shape == after.shape:
        # Reweighting reuses the draws, so most of the two errors cancels.
        return mcse_of_mean(after - before, fitted.chains)
    return np.hypot(mcse_of_mean(before, fitted.chains), mcse_of_mean(after, without.chains))


def _width(posterior: Posterior, values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray(np.ptp(posterior.quantiles(values, (0.05, 0.95)), axis=0))


def _pinned(
    without: Posterior, targets: Ints, widths: Floats, settings: Settings
) -> list[tuple[str, ...]]:
    """For each target, the parameters that bear on it and that fall back on their priors."""
    model = without.model
    # Usable weights cannot widen a sampled parameter tenfold.
    refitted = model.parameters & (without.weights is None)
    above = model.ancestors(model.mask(targets))
    nodes = np.flatnonzero((refitted | (above & ~model.parameters)) & ~np.isnan(widths))
    values = without.values(nodes)
    with np.errstate(all="ignore"):
        growth = _width(without, values) / np.maximum(widths[nodes], 1e-300)
    order = np.argsort(-np.nan_to_num(growth, nan=np.inf), kind="stable")
    order = order[: np.count_nonzero(~(growth <= _PINNED_WIDTH))]
    if not len(order):
        return [()] * len(targets)
    loose, fill = nodes[order], simulating(settings.rng("prior"))
    prior = evaluate(model, Draws.of_nothing(_PRIOR_DRAWS), loose, fill)
    low, high = without.quantiles(values[order], (0.05, 0.95))[:, :, None]
    covered = ((low <= prior) & (prior <= high)).mean(axis=1)
    loose = loose[(covered >= _PRIOR_SHARE) | ~model.parameters[loose]]
    return [
        tuple(model.names(loose[(refitted | model.ancestors(model.mask(target)))[loose]]))
        for target in targets[:, None]
    ]
