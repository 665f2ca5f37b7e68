"""Proposing each draw's offsets: Student's t around one Newton step."""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Floats
from evisyn.numerics.student import log_t, standard_t

_FREEDOM, _SHARE_AT_ZERO = 5, 0.15


@dataclass(frozen=True, eq=False)
class Proposal:
    """`location` and the lower-triangular `scale` adjust the normal approximation, in its units.

    With `visits_zero`, a share of the draws is centred where the first offset is 0, so that a
    small tail area rests on many draws.
    """

    location: Floats
    scale: Floats
    visits_zero: bool

    def matched(self, standard: Floats, weights: Floats) -> Proposal:
        """With the weighted moments of the standardised offsets that `draw` gave."""
        location = weights @ standard
        gaps = standard - location
        return replace(self, location=location, scale=np.linalg.cholesky(gaps.T * weights @ gaps))

    def draw(
        self, gradient: Floats, precision: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Offsets of shape (draws, offsets), their log density, and their standardised values."""
        draws, count = gradient.shape
        covariance = np.linalg.inv(precision)
        root = np.linalg.cholesky(covariance)
        centre = np.einsum("dij,dj->di", covariance, gradient)
        # Both roots are lower triangular, so only the first variate moves the first offset.
        to_zero = np.zeros((draws, count))
        if self.visits_zero:
            to_zero[:, 0] = -(centre[:, 0] / root[:, 0, 0] + self.location[0]) / self.scale[0, 0]
        variates = standard_t(rng, _FREEDOM, (draws, count))
        variates += to_zero * (rng.random((draws, 1)) < _SHARE_AT_ZERO)
        near, far = log_t(variates, _FREEDOM), log_t(variates - to_zero, _FREEDOM)
        density = np.logaddexp(near + np.log1p(-_SHARE_AT_ZERO), far + np.log(_SHARE_AT_ZERO))
        density -= np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
        standard = self.location + variates @ self.scale.T
        return centre + np.einsum("dij,dj->di", root, standard), density, standard
