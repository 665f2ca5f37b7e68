"""How far to centre each random effect, learned from pilot draws.

The data act on an effect x roughly as a normal likelihood exp(pull x - information x^2 / 2).
Given its prior's location and precision, x then has precision `precision + information`.
Standardising x by that conditional removes the funnel whatever the strength of the data:
no information gives the non-centred form, and much information gives the centred one.
"""

from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.model.evaluator import Draws, evaluate, evaluate_expression
from evisyn.model.expressions import Const
from evisyn.model.model import Model
from evisyn.model.relations import Stochastic, first_nodes

# Below this share of the conditional precision, the prior is too weak to make a funnel.
_NEGLIGIBLE_PRIOR_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Centring:
    """One entry per node; NaN for those that stay centred."""

    information: Floats
    pull: Floats

    def covers(self, relation: Stochastic) -> bool:
        return not np.isnan(self.information[first_nodes(relation)]).any()

    def of(self, relation: Stochastic) -> tuple[Floats, Floats]:
        return self.information[relation.target], self.pull[relation.target]


def choose_centring(
    model: Model, draws: Draws, only: Bools | None = None, *, even_if_vague: bool = False
) -> Centring | None:
    information, pull = np.full(model.size, np.nan), np.full(model.size, np.nan)
    for relation in model.stochastic_rows(model.parameters if only is None else only):
        if relation.family.location_precision is None or relation.truncated:
            continue
        prior = [model.fold(x) for x in relation.family.location_precision(*relation.args)]
        if all(isinstance(part, Const) for part in prior):
            continue
        location, precision = (
            evaluate_expression(model, draws, part, len(relation.target)) for part in prior
        )
        with np.errstate(all="ignore"):
            found = _match_moments(evaluate(model, draws, relation.target), location, precision)
            tight = np.quantile(precision, 0.95, axis=1)
            share = tight / (tight + found[0])
        matters = even_if_vague or np.quantile(share, 0.9) > _NEGLIGIBLE_PRIOR_SHARE
        if matters and np.isfinite(np.array(found)).all():
            information[relation.target], pull[relation.target] = found
    return None if np.isnan(information).all() else Centring(information, pull)


def _match_moments(x: Floats, location: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The information and pull under which the conditional has x's mean and variance."""
    mean, variance = x.mean(axis=1, keepdims=True), x.var(axis=1, keepdims=True)
    weighted = precision * (location - mean)
    low, high = np.zeros_like(variance), 2 / variance
    for _ in range(9):
        information = (low + high) / 2
        conditional = 1 / (precision + information)
        spread = conditional.mean(axis=1, keepdims=True)
        pull = -(weighted * conditional).mean(axis=1, keepdims=True) / spread
        too_wide = spread + ((weighted + pull) * conditional).var(axis=1, keepdims=True) > variance
        low, high = np.where(too_wide, information, low), np.where(too_wide, high, information)
    return information[:, 0], (pull + information * mean)[:, 0]
