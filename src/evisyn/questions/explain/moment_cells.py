"""A target's moments under altered evidence, as table cells."""

from collections.abc import Sequence

import numpy as np

from evisyn.arrays import Floats
from evisyn.formats.bugs.events import is_event
from evisyn.questions.explain.subsets import Moments

MOMENTS = ("mean", "mcse", "sd", "lower", "upper")


def column_of(posteriors: Sequence[Moments], field: str, position: int) -> Floats:
    return np.array([getattr(one, field)[position] for one in posteriors])


def cells_of(one: Moments, name: str, position: int) -> dict[str, object]:
    cells: dict[str, float | None]
    cells = {field: float(getattr(one, field)[position]) for field in MOMENTS}
    if is_event(name):
        cells |= {"probability": cells["mean"], "sd": None, "lower": None, "upper": None}
    return {"target": name, **cells, "method": one.method}
