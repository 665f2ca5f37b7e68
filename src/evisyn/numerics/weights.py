"""Whether importance weights can be trusted, and if not, why."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from evisyn.arrays import Floats
from evisyn.numerics.psis import USUAL_PARETO_K, smoothed_weights
from evisyn.numerics.tails import is_heavy

# The limits are stricter than usual, because variances and tail areas are wanted, not only means.
_MIN_EFFICIENCY, _MAX_PARETO_K = 0.6, 0.4
# The tail's shape means nothing when even the largest weight is this small a multiple of the mean.
_HARMLESS_WEIGHT, _NEARLY_EVEN = 10, 0.8
_MIN_MOVED_EFFICIENCY, _MIN_RELAXED_EFFICIENCY = 0.25, 0.15
_MAX_TAIL_GROWTH, _MAX_WIDENING = 1.3, 1.4


@dataclass(frozen=True, eq=False)
class Weights:
    """`values` sum to 1, and keep the share `efficiency` of the draws' worth."""

    values: Floats
    pareto_k: float
    efficiency: float

    @classmethod
    def of(cls, log_ratios: Floats) -> Weights:
        values, k = smoothed_weights(log_ratios)
        return cls(
            values, k, float(np.isfinite(log_ratios.max()) / (values @ values) / len(values))
        )

    @property
    def nearly_even(self) -> bool:
        return self.efficiency >= _NEARLY_EVEN

    def fault(self, drawn: Literal["elsewhere", "moved", "relaxed"] = "elsewhere") -> str | None:
        """Less is asked of draws made to cover the target: `moved` to it, or from it `relaxed`."""
        least, most = _MIN_EFFICIENCY, _MAX_PARETO_K
        if drawn == "relaxed":
            harmless = self.values.max() * len(self.values) <= _HARMLESS_WEIGHT
            least, most = _MIN_RELAXED_EFFICIENCY, np.inf if harmless else USUAL_PARETO_K
        elif drawn == "moved":
            least, most = _MIN_MOVED_EFFICIENCY, USUAL_PARETO_K if self.nearly_even else most
        if not self.efficiency >= least:
            return f"the weights keep only {self.efficiency:.0%} of the draws"
        if not self.pareto_k <= most:
            return f"a few of the weights dominate (Pareto k = {self.pareto_k:.2f})"
        return None

    def fault_in_tails(self, log_ratios: Floats, draws: Floats) -> str | None:
        """Signs that the target reaches beyond the rows of `draws`, even when k looks small."""
        finite = log_ratios[np.isfinite(log_ratios)]
        variance = finite.var()
        # Half a chi-squared has variance 0.5 and skewness 2.8. A true k of 0.4 gives variance 0.08.
        if variance > 0.2 and np.mean((finite - finite.mean()) ** 3) > 2 * variance**1.5:
            return "it alone pins some quantity down"
        weights, squares = self.values, (draws - draws.mean(axis=1, keepdims=True)) ** 2
        with np.errstate(all="ignore"):
            shift = draws @ weights - draws.mean(axis=1)
            wider = squares @ weights - shift**2 > _MAX_WIDENING * squares.mean(axis=1)
            favoured = squares**2 @ weights > _MAX_TAIL_GROWTH * (squares**2).mean(axis=1)
        if wider.any() or is_heavy(draws[favoured], weights).any():
            return "the weights stretch a tail beyond the draws"
        return None
