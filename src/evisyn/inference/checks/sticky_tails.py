"""Noticing a tail that the sampler's steps are too long to enter.

Where the posterior narrows as it runs out, trajectories are turned back without diverging. The
draws then stop short, and R-hat sees nothing. But most moves at the outermost draws are refused.
"""

from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Bools, Floats

_OUTER_SHARE, _MIN_OUTER, _ROWS_AT_ONCE = 0.005, 20, 256


@dataclass(frozen=True)
class Tail:
    row: int
    side: str
    acceptance: float


def tail_acceptance(values: Floats, acceptance: Floats) -> Floats:
    """In the low and the high tail of each row of draws, given the acceptance rate at each draw."""
    # The least of many rates is low by chance, unless each rests on more draws.
    share = _OUTER_SHARE * np.clip(len(values) / 100, 1, 5)
    outer, rates = max(int(share * len(acceptance)), _MIN_OUTER), []
    for start in range(0, len(values), _ROWS_AT_ONCE):
        order = np.argpartition(values[start : start + _ROWS_AT_ONCE], (outer, -outer), axis=1)
        ends = np.stack([order[:, :outer], order[:, -outer:]], axis=1)
        rates.append(acceptance[ends].mean(axis=2))
    return np.vstack(rates)


def stickiest(rates: Floats, exempt: Bools) -> Tail:
    counted = np.where(exempt[:, None], 1, rates)
    row, side = np.unravel_index(counted.argmin(), counted.shape)
    return Tail(int(row), ("low", "high")[side], float(counted.min()))
