"""The posterior mode of a small binomial model, and delta-method errors around it.

The search is the modified Newton-Raphson of Berndt, Hall, Hall and Hausman (1974), as in THOMAS.
On a trial with every concern it is two to three times as fast as SciPy's methods or our L-BFGS.
Points are logits and logs, of shape (roots, points).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from evisyn.arrays import Bools, Floats

type Smooth = Callable[[Any], Any]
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
        return self._log_density(self.chances(points), points)

    def _log_density(self, chances: Floats, points: Floats) -> Floats:
        q, beta, z = chances.clip(_TINY, 1 - _TINY), self.is_beta, points.T
        total = self.successes @ np.log(q) + self.failures @ np.log1p(-q)
        total += z[:, beta] @ self.a[beta] - np.logaddexp(0, z[:, beta]) @ (self.a + self.b)[beta]
        total -= (((z[:, ~beta] - self.a[~beta]) / self.b[~beta]) ** 2).sum(axis=1) / 2
        return np.asarray(np.where(np.isnan(total), -np.inf, total))

    def score(self, points: Floats) -> tuple[Floats, Floats, float]:
        """Each point's gradient; and the first's per-patient outer products and log density."""
        q, slopes = linearised(self.chances, points)
        q, x = q.clip(_TINY, 1 - _TINY), expit(points.T)
        up, down = self.successes[:, None] / q, self.failures[:, None] / (1 - q)
        prior = np.where(
            self.is_beta, self.a - (self.a + self.b) * x, (self.a - points.T) / self.b**2
        )
        gradient = np.einsum("ep,erp->rp", up - down, slopes) + prior.T
        curvature = np.where(self.is_beta, (self.a + self.b) * x[0] * (1 - x[0]), self.b**-2)
        first = slopes[:, :, 0]
        outer = first.T * (up / q + down / (1 - q))[:, 0] @ first + np.diag(curvature)
        return gradient, outer, float(self._log_density(q[:, :1], points[:, :1])[0])

    def precision(self, point: Floats) -> Floats:
        """Minus the Hessian, made positive definite so that a Newton step always climbs."""
        size = len(point)
        steps = 1e-5 * np.hstack([np.eye(size), -np.eye(size)])
        gradients = self.score(point[:, None] + steps)[0]
        exact = (gradients[:, size:] - gradients[:, :size]) / 2e-5
        sizes, axes = np.linalg.eigh((exact + exact.T) / 2)
        return np.asarray(axes * np.abs(sizes).clip(1e-6) @ axes.T)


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
    gradient, outer, height = model.score(point[:, None])
    converged = False
    for iteration in range(1, _MAX_ITERATIONS + 1):
        # Outer products converge slowly where the model fits badly; Newton's steps do not.
        curvature = outer if iteration <= 10 else model.precision(point)
        step = np.linalg.lstsq(curvature, gradient[:, 0])[0]
        gain = gradient[:, 0] @ step
        if converged := bool(gain < _TOLERANCE):
            break
        step *= min(1, _MAX_STEP / np.abs(step).max())
        for length in 0.5 ** np.arange(20):
            there = model.score((point + length * step)[:, None])
            if there[2] > height:
                point, (gradient, outer, height) = point + length * step, there
                break
        else:
            converged = bool(gain < 1e-4)  # Rounding hides any further rise.
            break
    covariance = np.linalg.pinv(model.precision(point), hermitian=True)
    return Mode(point, covariance, iteration, converged)
