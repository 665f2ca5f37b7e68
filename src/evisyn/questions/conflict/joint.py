"""One tail area for several numbers: their Mahalanobis distance, calibrated by replicates."""

from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.model.distributions.base import COUNTS, NON_NEGATIVE, POSITIVE, PROBABILITY, SIMPLEX
from evisyn.model.expressions import Const
from evisyn.model.model import Model
from evisyn.model.relations import by_row
from evisyn.numerics.tail_areas import TailArea, tail_area, upper_tail

# With more numbers than this, only the leading correlations are estimated.
_MAX_FULL_COVARIANCE, _LEADING = 150, 30
# A parameter fitted to the data explains about half of the replicates' variance in its direction.
_ABSORBED_SHARE = 0.15


def on_link_scale(model: Model, nodes: Ints, values: Floats) -> Floats:
    """Values of stochastic nodes on a scale where effects are roughly additive and normal."""
    position = np.zeros(model.size, dtype=int)
    position[nodes] = np.arange(len(nodes))
    linked = values.copy()
    for relation in model.stochastic_rows(model.mask(nodes)):
        rows, family = position[by_row(relation.target)], relation.family
        x = values[rows]
        size = family.trials and model.fold(family.trials(*relation.args))
        with np.errstate(all="ignore"):
            if isinstance(size, Const) and not family.tally:
                x = np.log((x + 0.5) / (size.value.reshape(-1, 1, 1) - x + 0.5))
            elif family.discrete:
                x = np.log(x + 0.5)
            elif family.support is PROBABILITY:
                x = np.log(np.maximum(x, 1e-15) / np.maximum(1 - x, 1e-15))
            elif family.support in (POSITIVE, NON_NEGATIVE, SIMPLEX):
                x = np.log(np.maximum(x, 1e-300))
            if family.support in (COUNTS, SIMPLEX):
                x = x - x.mean(axis=1, keepdims=True)
        linked[rows] = x
    return linked


@dataclass(frozen=True, eq=False)
class Metric:
    """Maps values to uncorrelated residuals. `free` directions are left after any projection."""

    centre: Floats
    scale: Floats
    axes: Floats
    stretch: Floats
    absorbed: Floats
    free: int

    @classmethod
    def learn(cls, replicates: Floats, nuisance: Floats | None = None) -> Metric:
        """From replicates of shape (numbers, draws), blind to directions that `nuisance` moves."""
        size, count = replicates.shape
        centre = replicates.mean(axis=1, keepdims=True)
        scale = np.maximum(replicates.std(axis=1, keepdims=True), 1e-9 * (1 + np.abs(centre)))
        standard = (replicates - centre) / scale
        if size <= _MAX_FULL_COVARIANCE:
            variances, axes = np.linalg.eigh(standard @ standard.T / count)
        else:
            axes, singular, _ = np.linalg.svd(standard[:, :: max(count // 500, 1)][:, :500], False)
            axes = axes[:, :_LEADING]
            variances = np.maximum(singular[:_LEADING] ** 2 / min(count, 500), 1)
        free = size - int((variances < 1e-9).sum())
        stretch = 1 / np.sqrt(np.maximum(variances, 1e-9))
        metric = cls(centre, scale, axes, stretch, np.empty((size, 0)), free)
        if nuisance is None or not len(nuisance):
            return metric
        # Ranks keep a skewed parameter, such as a precision, from hiding its direction.
        both = np.vstack([nuisance, nuisance.argsort(axis=1).argsort(axis=1)])
        basis = np.linalg.qr((both - both.mean(axis=1, keepdims=True)).T)[0]
        moved, correlations, _ = np.linalg.svd(metric.residuals(replicates) @ basis, False)
        absorbed = moved[:, correlations**2 / count > _ABSORBED_SHARE][:, : len(nuisance)]
        return cls(centre, scale, axes, stretch, absorbed, free - absorbed.shape[1])

    def residuals(self, values: Floats) -> Floats:
        standard = (values - self.centre) / self.scale
        white = standard + self.axes @ ((self.stretch - 1)[:, None] * (self.axes.T @ standard))
        return np.asarray(white - self.absorbed @ (self.absorbed.T @ white))

    def tail(
        self, replicates: Floats, observed: Floats, chains: int = 1, weights: Floats | None = None
    ) -> TailArea:
        """The chance of a replicate further out than `observed`, of shape (numbers,)."""
        # One product for both, so that equal counts give exactly equal distances.
        residuals = self.residuals(np.column_stack([replicates, observed]))
        if self.free == 1:
            line = residuals[np.nanvar(residuals[:, :-1], axis=1).argmax()]
            return tail_area(np.round(line[:-1] - line[-1], 9), chains, weights)
        distances = np.round((residuals**2).sum(axis=0), 9)
        return upper_tail(distances[:-1], distances[-1], chains, weights)

    def two_part_tail(
        self, replicates: Floats, observed: Floats, chains: int, weights: Floats | None
    ) -> TailArea:
        """For the larger of two distances: overall, and along the directions that move together.

        A shift of a whole source would otherwise be lost in the noise of its many numbers.
        """
        noise = 1.05 * (1 + np.sqrt(len(observed) / replicates.shape[1])) ** 2
        leading = self.axes[:, self.stretch**-2 > noise]
        if self.absorbed.size or not 0 < leading.shape[1] <= self.free / 3:
            return self.tail(replicates, observed, chains, weights)
        residuals = self.residuals(np.column_stack([replicates, observed]))
        roots = np.cbrt([(part**2).sum(axis=0) for part in (residuals, leading.T @ residuals)])
        middle, high = np.nanquantile(roots[:, :-1], (0.5, 0.95), axis=1, keepdims=True)
        distances = np.round(((roots - middle) / (high - middle + 1e-9)).max(axis=0), 7)
        return upper_tail(distances[:-1], distances[-1], chains, weights)
