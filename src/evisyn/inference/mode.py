"""The posterior mode of a small binomial model, and delta-method errors around it.

The search is the modified Newton-Raphson of Berndt, Hall, Hall and Hausman (1974), as in THOMAS.
Points are logits and logs, of shape (roots, points).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit

from evisyn.arrays import Bools, Floats

Smooth: TypeAlias = Callable[[Any], Any]
"""From (roots, points) to (outputs, points). It must also take complex points."""

_MAX_STEP, _MAX_ITERATIONS, _TOLERANCE, _TINY = 2.0, 200, 1e-10, 1e-15


def linearised(function: Smooth, points: Floats) -> tuple[Floats, Floats]:
    """Values (outputs, points) and exact derivatives (outputs, roots, points), by complex steps."""
    size, count = points.shape
    stepped = points[:, None, :] + 1e-30j * np.eye(size)[:, :, None]
    values = function(stepped.reshape(size, -1)).reshape(-1, size, count)
    return values[:, 0].real, values.imag * 1e30


@dataclass(frozen=True, eq=False)
class BinomialModel:
    """Independent roots, each Beta(a, b) or normal with mean a and SD b, and binomial evidence."""

    chances: Smooth
    successes: Floats
    failures: Floats
    is_beta: Bools
    a: Floats
    b: Floats

    def log_density(self, points: Floats) -> Floats:
        """Up to a constant, with the Jacobian, so that the mode is interior with zero events."""
        q, beta, z = self.chances(points).clip(_TINY, 1 - _TINY), self.is_beta, points.T
        total = self.successes @ np.log(q) + self.failures @ np.log1p(-q)
        total += z[:, beta] @ self.a[beta] - np.logaddexp(0, z[:, beta]) @ (self.a + self.b)[beta]
        total -= (((z[:, ~beta] - self.a[~beta]) / self.b[~beta]) ** 2).sum(axis=1) / 2
        return np.where(np.isnan(total), -np.inf, total)

    def score(self, points: Floats) -> tuple[Floats, Floats]:
        """The gradient at each point, and at the first the sum of per-patient outer products."""
        q, slopes = linearised(self.chances, points)
        q, x = q.clip(_TINY, 1 - _TINY), expit(points.T)
        up, down = self.successes[:, None] / q, self.failures[:, None] / (1 - q)
        prior = np.where(
            self.is_beta, self.a - (self.a + self.b) * x, (self.a - points.T) / self.b**2
        )
        gradient = np.einsum("ep,erp->rp", up - down, slopes) + prior.T
        curvature = np.where(self.is_beta, (self.a + self.b) * x[0] * (1 - x[0]), self.b**-2)
        first = slopes[:, :, 0]
        return gradient, first.T * (up / q + down / (1 - q))[:, 0] @ first + np.diag(curvature)

    def precision(self, point: Floats) -> tuple[Floats, Floats]:
        """The gradient and minus the Hessian; or the outer products, where that is not positive."""
        size = len(point)
        steps = 1e-5 * np.hstack([np.zeros((size, 1)), np.eye(size), -np.eye(size)])
        gradients, outer = self.score(point[:, None] + steps)
        exact = (gradients[:, size + 1 :] - gradients[:, 1 : size + 1]) / 2e-5
        exact = (exact + exact.T) / 2
        return gradients[:, 0], exact if np.linalg.eigvalsh(exact)[0] > 0 else outer


@dataclass(frozen=True, eq=False)
class Mode:
    point: Floats
    covariance: Floats
    iterations: int
    converged: bool

    def delta(self, function: Smooth) -> tuple[Floats, Floats]:
        """The function's values at the mode, and their delta-method covariance."""
        values, slopes = linearised(function, self.point[:, None])
        return values[:, 0], slopes[:, :, 0] @ self.covariance @ slopes[:, :, 0].T


def find_mode(model: BinomialModel) -> Mode:
    point = np.where(model.is_beta, np.log(np.abs(model.a / model.b) + _TINY), model.a)
    lengths = np.append(0.5 ** np.arange(20), 0)
    converged = False
    for iteration in range(1, _MAX_ITERATIONS + 1):
        if iteration <= 10:
            gradients, curvature = model.score(point[:, None])
            gradient = gradients[:, 0]
        else:
            # Outer products converge slowly where the model fits badly; Newton's steps do not.
            gradient, curvature = model.precision(point)
        step = np.linalg.lstsq(curvature, gradient)[0]
        gain = gradient @ step
        if converged := bool(gain < _TOLERANCE):
            break
        step *= min(1, _MAX_STEP / np.abs(step).max())
        candidates = point[:, None] + step[:, None] * lengths
        best = int(model.log_density(candidates).argmax())
        if np.array_equal(candidates[:, best], point):
            converged = bool(gain < 1e-4)  # Rounding hides any further rise.
            break
        point = candidates[:, best]
    covariance = np.linalg.pinv(model.precision(point)[1], hermitian=True)
    return Mode(point, covariance, iteration, converged)
