"""What a conflict check finds."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import SamplingError
from evisyn.numerics.tail_areas import weighted_quantiles

type Method = Literal["source", "split", "score", "score-randomised"]
METHODS: tuple[Method, ...] = ("source", "split", "score", "score-randomised")
LEVEL = 0.05


class Interval(NamedTuple):
    """A median and its 95% equal-tailed interval."""

    median: float
    lower: float
    upper: float

    @classmethod
    def of(cls, draws: Floats, weights: Floats | None = None) -> Interval:
        return cls(*weighted_quantiles(draws, (0.5, 0.025, 0.975), weights).tolist())


@dataclass(frozen=True, eq=False, kw_only=True)
class Check:
    """A two-sided p with its Monte Carlo error; or no p, and the reason in `note`.

    `sources` hold the evidence that was set against the rest. `direction` is +1 if it points
    higher than the rest for `element`, the part that differs most, -1 if lower, and 0 if neither.
    `priors` names the parameters whose flat priors, rather than other sources, it is at odds with;
    and `bounds` those whose priors' bounds it is.
    The p of a `weak` check says little about whether the sources agree, and `note` says why.
    """

    name: str
    method: Method
    p: float | None = None
    mcse: float | None = None
    note: str = ""
    sources: tuple[str, ...] = ()
    element: str = ""
    direction: int = 0
    priors: tuple[str, ...] = ()
    bounds: tuple[str, ...] = ()
    failed: bool = False
    weak: bool = False

    @classmethod
    def without_p(cls, name: str, method: Method, reason: Exception) -> Self:
        return cls(
            name=name,
            method=method,
            note=str(reason),
            failed=isinstance(reason, SamplingError),
        )

    def weakened(self, reason: str) -> Self:
        """Marked as weak, if there is a reason."""
        return replace(self, weak=True, note=f"{self.note} {reason}".strip()) if reason else self


@dataclass(frozen=True, eq=False, kw_only=True)
class SourceCheck(Check):
    """`observed` and `predicted` describe `element`. `opposed` are the sources most against it.

    The source may have `several` numbers.
    """

    method: Method = "source"
    observed: float | None = None
    predicted: Interval | None = None
    opposed: tuple[str, ...] = ()
    several: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class SplitCheck(Check):
    """`draws` has rows for the direct and indirect estimates of `element`, thinned for plots.

    `nuisance` says how parameters needed by both sides were treated: "cut", "shared" or "none".
    """

    method: Method = "split"
    direct: Interval
    indirect: Interval
    difference: float
    difference_sd: float
    p_density: float
    density_mcse: float
    nuisance: str
    draws: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreCheck(Check):
    method: Method = "score"
    expansion: str


@dataclass(frozen=True, eq=False, kw_only=True)
class RandomisedCheck(ScoreCheck):
    """`p` is calibrated by simulation; the two raw combinations of `p_values` are not.

    `p_values` is empty if the node could not be drawn given its data.
    """

    method: Method = "score-randomised"
    p_values: Floats = field(default_factory=lambda: np.empty(0))
    p_order_bound: float | None = None
    p_half_cauchy: float | None = None


class NotCheckableError(Exception):
    """A check does not apply, whatever its p would be. The message says why."""
