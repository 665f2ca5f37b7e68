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
    variances = _arms_variances(names, contrasts, np.abs(signs), errors)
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


def _arms_variances(
    names: Sequence[str], contrasts: Sequence[Contrast], members: Floats, errors: Floats
) -> Floats:
    """A contrast's variance is the sum of its arms'. `members` marks those two arms."""
    if len(names) == 2:
        return np.full(2, errors[0] ** 2 / 2)
    if len(contrasts) < comb(len(names), 2):
        shared = members.all(axis=0)
        given = {c.baseline_se for c in contrasts if not isnan(c.baseline_se)}
        if not shared.any() or not given:
            raise InputError(
                f"there are {len(names)} arms, so the contrasts are correlated. Give all "
                f"{comb(len(names), 2)} pairwise contrasts, or each arm against one baseline arm "
                "with that arm's standard error as baseline_se."
            )
        if len(given) > 1:
            raise InputError("baseline_se differs between rows, but belongs to their shared arm.")
        members, errors = np.vstack([members, shared]), np.append(errors, given.pop())
    variances: Floats = np.linalg.lstsq(members, errors**2)[0]
    rule = "Each contrast's variance must be the sum of its two arms' variances."
    if variances.min() <= 1e-9 * variances.max():
        arm = names[int(variances.argmin())]
        raise InputError(f"the standard errors leave no variance for the {arm} arm. {rule}")
    if (np.abs(np.sqrt(members @ variances) / errors - 1) > _ROUNDING / 2).any():
        raise InputError(f"the standard errors do not fit one another. {rule}")
    return variances
