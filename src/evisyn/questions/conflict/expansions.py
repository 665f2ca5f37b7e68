"""Ways to embed a node's distribution in a wider family, and the score at the null value."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from evisyn.arrays import Floats
from evisyn.model import values
from evisyn.model.distributions.base import NON_NEGATIVE, POSITIVE, VECTOR
from evisyn.model.expressions import Const
from evisyn.model.model import Model
from evisyn.model.relations import Stochastic
from evisyn.model.values import Reader
from evisyn.numerics.transforms import from_free, to_free
from evisyn.questions.conflict.checks import NotCheckableError
from evisyn.questions.conflict.deviance import unit_deviance

# The tail of the score in which conflict lies: 1 is high, -1 low and 0 both.
EXPANSIONS: dict[str, Literal[-1, 0, 1]] = {
    "location": 0,
    "scale": 1,
    "dispersion": -1,
    "tempering": -1,
    "tilt": 0,
}
_CENTRING_DRAWS = 16


def default_expansion(model: Model, relation: Stochastic, *, randomised: bool) -> str:
    """The randomised check follows the paper. The calibrated one looks for a shift.

    Once its precision is unknown, a normal is heavy-tailed and its location score falls back to 0
    far out, so only a known normal gets that; tilting never falls back.
    """
    own = None if relation.truncated else relation.family.expansion
    if not randomised:
        normal = own == "scale"
        return "location" if normal and isinstance(model.fold(relation.args[1]), Const) else "tilt"
    return own or ("tempering" if relation.target.ndim > 1 else "tilt")


@dataclass(frozen=True, eq=False)
class Expansion:
    """For the single row of `relation`. Values have shape (count, draws, *shape)."""

    name: str
    relation: Stochastic

    def __post_init__(self) -> None:
        relation, family = self.relation, self.relation.family
        smooth = not family.discrete and (relation.target.ndim == 1 or family.support is VECTOR)
        if self.name in ("location", "scale") and not smooth:
            raise NotCheckableError(
                f"A {self.name} expansion needs a continuous number or vector; use tilt."
            )
        if self.name == "dispersion" and (relation.truncated or not family.saturated):
            raise NotCheckableError("A dispersion expansion needs a deviance; use tempering.")

    @property
    def tail(self) -> int:
        return EXPANSIONS[self.name]

    def fresh(self, read: Reader, count: int, draws: int, rng: np.random.Generator) -> Floats:
        """`count` new values of the node for each draw of its parents."""
        rows = self.relation.take(np.zeros(count, dtype=int))
        return values.simulate(rows, read, rng, draws)

    def centred_scores(self, read: Reader, draws: int, rng: np.random.Generator) -> Floats:
        """Of the node's own draws, of shape (scores, draws), with mean 0 given its parents."""
        relation = self.relation
        own = self.scores(read, read(relation.target), rng)[0]
        if self.name == "tilt" and (location := self._location(read)) is not None:
            own = own - location[0].reshape(len(location[0]), -1)
        elif self.name not in ("location", "scale"):
            own = own - self.scores(read, self.fresh(read, _CENTRING_DRAWS, draws, rng), rng).mean(
                0
            )
        return np.asarray(own.T)

    def scores(self, read: Reader, value: Floats, rng: np.random.Generator) -> Floats:
        """Up to a term that depends only on the parents, of shape (count, draws, scores)."""
        relation = self.relation
        if self.name == "tilt":
            positive = relation.family.support in (POSITIVE, NON_NEGATIVE)
            score = np.log(np.maximum(value, 1e-300)) if positive else value
        elif self.name == "tempering":
            score = values.log_density(relation, read, value)
        elif self.name == "dispersion":
            args = [values.value_of(arg, read) for arg in relation.args]
            score = (1 - unit_deviance(relation, value, args)) / 2
        else:
            free = to_free(value, *values.limits(self.relation, read))
            score = -self._gradient(read, free)
            if self.name == "scale":
                centre = self._location(read)
                if centre is None:
                    others = self.fresh(read, _CENTRING_DRAWS, value.shape[1], rng)
                    centre = np.median(to_free(others, *values.limits(self.relation, read)), axis=0)
                score = ((free - centre) * score - 1).reshape(*value.shape[:2], -1).sum(axis=2)
        return score.reshape(*score.shape[:2], -1)

    def _location(self, read: Reader) -> Floats | None:
        if not self.relation.family.symmetric or self.relation.truncated:
            return None
        return values.value_of(self.relation.args[0], read)

    def _gradient(self, read: Reader, free: Floats) -> Floats:
        """Of the log density on the unconstrained scale, by central differences."""

        def log_density(point: Floats) -> Floats:
            value, log_slope = from_free(point, *values.limits(self.relation, read))
            density = values.log_density(self.relation, read, value)
            return density + log_slope if point.ndim == 2 else density

        step = 1e-5 * (np.abs(free) + np.nanstd(free, axis=(0, 1)) + 1e-30)
        if free.ndim == 2:
            return np.asarray((log_density(free + step) - log_density(free - step)) / (2 * step))
        rises = [
            log_density(free + step * unit) - log_density(free - step * unit)
            for unit in np.eye(free.shape[2])
        ]
        return np.asarray(np.stack(rises, axis=2) / (2 * step))
