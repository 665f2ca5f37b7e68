"""A decision on current evidence, and its value of information across thresholds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.numerics.convergence import mcse_of_mean
from evisyn.questions.voi.evppi import Group, partial_values
from evisyn.questions.voi.losses import Values, centre
from evisyn.questions.voi.problem import Choosing

_MOST_SWEPT = 6


@dataclass(frozen=True, eq=False)
class Sweep:
    """A decision at each threshold. `chances` of being best have shape (options, thresholds)."""

    thresholds: Floats
    perfect: Values
    partial: dict[Group, Values]
    chances: Floats
    errors: Floats
    best: list[int]


@dataclass(frozen=True, eq=False)
class Decided:
    """The options' expected net benefits and chances of being best, on current evidence."""

    options: list[str]
    means: Values
    shortfalls: Values
    chances: Values
    threshold: float | None
    people: float | None
    sweep: Sweep | None


def decide(
    choosing: Choosing, found: Mapping[Group, Values], column: Callable[[str], Floats]
) -> Decided:
    benefits, chains, swept = choosing.net_benefits, choosing.loss.chains, choosing.swept
    sweep = None
    if swept is not None:
        few = len(found) <= _MOST_SWEPT
        ranked = sorted(found, key=lambda group: -found[group].value[0])[:_MOST_SWEPT]
        groups = [group for group in ranked if few or found[group].value[0] > 0]
        chances = [_chances(swept.net_benefits(shift), chains) for shift in swept.shifts]
        sweep = Sweep(
            choosing.thresholds,
            swept.perfect(),
            {g: v for g, [v] in zip(groups, partial_values([swept], groups, column), strict=True)},
            np.array([chance.value for chance in chances]).T,
            np.array([chance.se for chance in chances]).T,
            [int(swept.net_benefits(shift).mean(axis=1).argmax()) for shift in swept.shifts],
        )
    means = Values(benefits.mean(axis=1), mcse_of_mean(centre(benefits), chains))
    gains = choosing.loss.outputs
    behind = Values(np.abs(gains.mean(axis=1)), mcse_of_mean(centre(gains), chains))
    now = _chances(benefits, chains)
    return Decided(choosing.options, means, behind, now, choosing.threshold, choosing.people, sweep)


def _chances(net_benefits: Floats, chains: int) -> Values:
    """Options that tie in a draw share it."""
    best = net_benefits == net_benefits.max(axis=0)
    shares = best / best.sum(axis=0)
    return Values(shares.mean(axis=1), mcse_of_mean(shares, chains))
