"""Limits on counts that have too many values to sum over, set where no draw comes near them."""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.discrete.ranges import Ranges

# Windows of the same size are summed together, so sizes are kept to multiples of this.
_STEP = 8
_OUTER_SHARE = 1 / 8


@dataclass(frozen=True, eq=False)
class Windows:
    """The values from `lower` to `upper` of each of `nodes`, within their `full` ranges."""

    full: Ranges
    nodes: Ints
    lower: Floats
    upper: Floats

    @classmethod
    def around(cls, full: Ranges, nodes: Ints, low: Floats, high: Floats) -> Windows:
        return cls(full, nodes, low, high)._grown(*[np.ceil((high - low) / 3) + 4] * 2)

    def _grown(self, down: Floats, up: Floats) -> Windows:
        least, most = self.full.lower[self.nodes], self.full.upper[self.nodes]
        lower = np.clip(self.lower - down, least, most)
        size = np.ceil(np.maximum(self.upper + up - lower + 1, 1) / _STEP) * _STEP
        return replace(self, lower=lower, upper=np.minimum(lower + size - 1, most))

    def ranges(self) -> Ranges:
        lower, upper = self.full.lower.copy(), self.full.upper.copy()
        lower[self.nodes], upper[self.nodes] = self.lower, self.upper
        return Ranges(lower, upper)

    def widened(self, values: Floats | None) -> Windows | None:
        """Doubled on each side that draws of the nodes come near; on all sides, without draws."""
        size = self.upper - self.lower + 1
        down, up = (
            self.lower > self.full.lower[self.nodes],
            self.upper < self.full.upper[self.nodes],
        )
        if values is not None:
            outer = np.maximum(size * _OUTER_SHARE, 2)
            down &= values.min(axis=1) < self.lower + outer
            up &= values.max(axis=1) > self.upper - outer
        return self._grown(size * down, size * up) if (down | up).any() else None
