"""Climbing a log density from many starts at once, by limited-memory BFGS.

Stan's own optimiser can loop for ever in its line search, and SciPy's is slower to import than a
small model is to fit. Points are unconstrained, of shape (size, count).
"""

from collections.abc import Callable

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.inference.stan.engine import Surface
from evisyn.inference.stan.runtime import on_stan_thread

_MEMORY, _MAX_ROUNDS, _SMALL_GAIN, _FIRST_REACH = 5, 200, 1e-5, 10


@on_stan_thread
def climb(
    engine: Surface,
    starts: Floats,
    covariance: Floats,
    far_enough: Callable[[Floats], Bools] | None = None,
) -> Floats:
    """Where each climb ends: at a summit, when its time is up, or when it is `far_enough`.

    `covariance` is a guess at the density's shape.
    """
    ends, climbing = starts.copy(), np.arange(starts.shape[1])
    with np.errstate(all="ignore"):
        state = _Climbers(engine, starts, covariance)
        for _ in range(_MAX_ROUNDS):
            going = state.step()
            ends[:, climbing] = state.points.T
            if far_enough is not None:
                going &= ~far_enough(state.points.T)
            if not going.any():
                break
            if not going.all():
                climbing = climbing[going]
                state.keep(going)
    return ends


class _Climbers:
    """Arrays have a row for each climber. A round tries one step, and shortens it if it fails."""

    def __init__(self, engine: Surface, starts: Floats, covariance: Floats) -> None:
        self.engine, self.covariance, self.points = engine, covariance, starts.T.copy()
        self.heights, slopes = engine.log_densities(starts)
        self.slopes = slopes.T
        self.moves, self.bends = np.zeros((2, len(self.points), _MEMORY, len(starts)))
        steepness = np.sqrt(np.vecdot(self.slopes @ covariance, self.slopes))
        self.scale = np.minimum(_FIRST_REACH / steepness, 1)
        self.length = np.ones(len(self.points))

    def keep(self, chosen: Bools) -> None:
        for name in ("points", "heights", "slopes", "moves", "bends", "scale", "length"):
            setattr(self, name, getattr(self, name)[chosen])

    def _directions(self) -> Floats:
        curvatures = np.vecdot(self.moves, self.bends)
        inverse = np.where(curvatures > 0, 1 / curvatures, 0)
        direction, shares = self.slopes.copy(), []
        for k in range(_MEMORY):
            shares.append(inverse[:, k] * np.vecdot(self.moves[:, k], direction))
            direction -= shares[k][:, None] * self.bends[:, k]
        direction = self.scale[:, None] * (direction @ self.covariance)
        for k in reversed(range(_MEMORY)):
            share = shares[k] - inverse[:, k] * np.vecdot(self.bends[:, k], direction)
            direction += share[:, None] * self.moves[:, k]
        return np.asarray(direction)

    def step(self) -> Bools:
        """Returns the climbers that have more to gain."""
        move = self.length[:, None] * self._directions()
        promised = np.vecdot(move, self.slopes)
        heights, slopes = self.engine.log_densities((self.points + move).T)
        bend, better = self.slopes - slopes.T, heights > self.heights + 1e-4 * promised
        # A step that left the slope almost as steep was too short, and says little of curvature.
        short = better & (np.vecdot(move, bend) < 0.1 * promised)
        learned = better & ~short
        for history, latest in ((self.moves, move), (self.bends, bend)):
            history[learned, 1:], history[learned, 0] = history[learned, :-1], latest[learned]
        scale = np.vecdot(move, bend) / np.vecdot(bend @ self.covariance, bend)
        self.scale = np.where(learned, scale, self.scale)
        self.length = np.where(learned, 1, self.length * np.where(short, 4, 0.2))
        self.points[better] += move[better]
        self.heights[better], self.slopes[better] = heights[better], slopes.T[better]
        return np.asarray(short | (promised > _SMALL_GAIN))
