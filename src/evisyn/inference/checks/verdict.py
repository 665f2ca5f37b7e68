"""Whether a fit's draws can be trusted."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from evisyn.arrays import Ints

if TYPE_CHECKING:
    from evisyn.model.evaluator import Draws

CHAINS = 4


@dataclass(frozen=True, eq=False)
class OtherMode:
    """Draws around a mode that a fit missed, and the log of its mass over the mass found."""

    draws: Draws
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
    `long_tail` means that some tail was hard to enter, so that SDs may be too small.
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
    long_tail: bool = False
    minor_modes: tuple[OtherMode, ...] = ()

    @property
    def reliable(self) -> bool:
        return not self.problems
