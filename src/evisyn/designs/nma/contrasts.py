"""A trial's contrasts as arms with the same likelihood.

Contrasts that share an arm are correlated. Independent arms with a free baseline reproduce that
exactly, and have no order.
"""

from collections.abc import Sequence
from math import comb, isnan
from typing import NamedTuple

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.nma.network import Arm
from evisyn.errors import InputError

# How far redundant contrasts may disagree, in standard errors, as rounded published figures do.
_ROUNDING = 0.25


class Contrast(NamedTuple):
    treatment: str
    versus: str
    effect: float
    se: float
    baseline_se: float


def as_arms(contrasts: Sequence[Contrast]) -> list[Arm]:
    pairs = [frozenset(contrast[:2]) for contrast in contrasts]
    for contrast, pair in zip(contrasts, pairs, strict=True):
        if len(pair) == 1:
            raise InputError(f"{contrast.treatment} is compared with itself.")
        if pairs.count(pair) > 1:
            raise InputError(f"{contrast.treatment} versus {contrast.versus} appears twice.")
    names = sorted(frozenset().union(*pairs))
    signs = np.array([[(n == c.treatment) - (n == c.versus) for n in names] for c in contrasts])
    effects, errors = np.array([contrast[2:4] for contrast in contrasts]).T
    if len(names) == 2:
        variances = np.full(2, errors[0] ** 2 / 2)
    elif len(contrasts) == comb(len(names), 2):
        variances = _from_all_pairs(names, np.abs(signs), errors)
    else:
        variances = _from_baseline(names, contrasts)
    means = np.linalg.lstsq(signs / errors[:, None], effects / errors, rcond=1e-12)[0]
    if (np.abs(signs @ means - effects) > _ROUNDING * errors).any():
        raise InputError(
            "the contrasts do not add up (A - B and B - C must sum to A - C). Check their signs: "
            "an effect is treatment minus versus."
        )
    # Rounding error depends on the order of the rows, and must not reach the sampler.
    digits = 8 - int(np.floor(np.log10(errors.min())))
    rounded = np.round(np.column_stack([means, np.sqrt(variances)]), digits) + 0.0
    return [Arm(name, *arm) for name, arm in zip(names, rounded.tolist(), strict=True)]


def _from_all_pairs(names: Sequence[str], members: Floats, errors: Floats) -> Floats:
    variances: Floats = np.linalg.lstsq(members, errors**2)[0]
    if variances.min() <= 1e-9 * variances.max():
        raise InputError(
            f"the standard errors leave no variance for the {names[int(variances.argmin())]} arm. "
            "Each contrast's variance must be the sum of its two arms' variances."
        )
    if (np.abs(np.sqrt(members @ variances) / errors - 1) > _ROUNDING / 2).any():
        raise InputError(
            "the standard errors do not fit one another. Each contrast's variance must be the sum "
            "of its two arms' variances."
        )
    return variances


def _from_baseline(names: Sequence[str], contrasts: Sequence[Contrast]) -> Floats:
    shared = set(names).intersection(*(contrast[:2] for contrast in contrasts))
    given = {c.baseline_se for c in contrasts if not isnan(c.baseline_se)}
    if not shared or not given:
        raise InputError(
            f"there are {len(names)} arms, so the contrasts are correlated. Give all "
            f"{comb(len(names), 2)} pairwise contrasts, or each arm against one baseline arm with "
            "that arm's standard error as baseline_se."
        )
    if len(given) > 1:
        raise InputError("baseline_se differs between rows, but belongs to their one shared arm.")
    baseline, baseline_se = shared.pop(), given.pop()
    variances = {baseline: baseline_se**2}
    for contrast in contrasts:
        if contrast.se <= baseline_se:
            raise InputError(
                f"the se of {contrast.treatment} versus {contrast.versus} is {contrast.se:g}, but "
                f"must be above baseline_se, {baseline_se:g}, which is a part of it."
            )
        other = contrast.versus if contrast.treatment == baseline else contrast.treatment
        variances[other] = contrast.se**2 - baseline_se**2
    return np.array([variances[name] for name in names])
