"""Student's t as a proposal for importance sampling. Points have shape (size, count)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.numerics.student import log_t, standard_t

type LogDensity = Callable[[Floats], Floats]

# Weights that rest on fewer draws than this say too little about a covariance.
_MIN_EFFECTIVE = 50


@dataclass(frozen=True, eq=False)
class Proposal:
    """Its tails are heavier than most posteriors' on the log or logit scale."""

    centre: Floats
    spread: Floats
    freedom: float = 6

    @classmethod
    def like(cls, points: Floats, freedom: float, weights: Floats | None = None) -> Proposal:
        centre = np.average(points, axis=1, weights=weights)
        return cls(centre, np.atleast_2d(np.cov(points, aweights=weights)), freedom)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points and their log density, up to a constant. A singular spread is a `LinAlgError`."""
        standard = standard_t(rng, self.freedom, (len(self.centre), count), axis=0)
        points = self.centre[:, None] + np.linalg.cholesky(self.spread) @ standard
        return points, log_t(standard, self.freedom, axis=0)

    def log_density(self, points: Floats) -> Floats:
        standard = np.linalg.solve(np.linalg.cholesky(self.spread), points - self.centre[:, None])
        return log_t(standard, self.freedom, axis=0)

    def weighed(
        self, target: LogDensity, count: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Points, and the log ratio of the target to the proposal at each."""
        points, own = self.draw(count, rng)
        return points, target(points) - own

    def matched(self, points: Floats, log_ratios: Floats) -> Proposal | None:
        """With the target's moments, if the weights of these points can show them."""
        with np.errstate(invalid="ignore"):
            weights = np.exp(log_ratios - log_ratios.max())
        if not weights.sum() ** 2 > _MIN_EFFECTIVE * (weights @ weights):
            return None
        return Proposal.like(points, self.freedom, weights)
