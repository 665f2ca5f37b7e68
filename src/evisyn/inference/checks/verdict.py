"""Whether a fit's draws can be trusted."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.numerics.tails import Tail

if TYPE_CHECKING:
    from evisyn.model.evaluator import Draws

CHAINS = 4


@dataclass(frozen=True, eq=False)
class OtherMode:
    """Weighted draws around a missed mode or plateau, and the log of its mass over that found."""

    draws: Draws
    weights: Floats
    log_ratio: float

    @property
    def matters(self) -> bool:
        return bool(self.log_ratio > np.log(0.02))

    @property
    def dominates(self) -> bool:
        return bool(self.log_ratio > np.log(1000))


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """`problems` name what makes the draws unreliable, and `suspects` the parameters affected.

    `minor_modes` hold too little mass to matter, but might matter under other evidence.
    `hard_tail` is one that the sampler found hard to enter, with a node as its `row`.
    `refit_reason` says why weights on another fit's draws would not do.
    """

    min_ess: float | None = None
    max_rhat: float | None = None
    divergences: int = 0
    iterations: int = 0
    attempts: int = 0
    leapfrogs: float | None = None
    pareto_k: float | None = None
    refit_reason: str | None = None
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    suspects: Ints = field(default_factory=lambda: np.empty(0, dtype=int))
    hard_tail: Tail | None = None
    minor_modes: tuple[OtherMode, ...] = ()

    @property
    def reliable(self) -> bool:
        return not self.problems
