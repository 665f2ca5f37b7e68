"""Noticing a posterior that is piled against an end of its prior's range."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.model.evaluator import Draws, evaluate
from evisyn.model.expressions import Const
from evisyn.model.model import Model

_BAND = 0.2
# A normal that is cut one SD from its mode has about this ratio of widths.
_WIDEST_BAND = 1.4


@dataclass(frozen=True)
class Pile:
    """A fifth of the posterior of `node` lies within `width` of `bound`, as densely as anywhere."""

    node: int
    side: int
    bound: float
    width: float


def piles(model: Model, draws: Draws, among: Bools, weights: Floats | None) -> Iterator[Pile]:
    """At any fixed bound of a continuous parameter. A lower one has a `side` of -1."""
    levels = np.arange(1, 5) * _BAND
    for relation in model.stochastic_rows(among & model.parameters):
        ends = [end and model.fold(end) for end in relation.bounds()]
        if relation.family.discrete or not any(isinstance(end, Const) for end in ends):
            continue
        nodes = relation.target
        with np.errstate(all="ignore"):
            values = evaluate(model, draws, nodes)
            cuts = np.quantile(values, levels, axis=1, weights=weights, method="inverted_cdf")
            narrowest = np.diff(cuts, axis=0).min(axis=0)
        for side, end, cut in zip((-1, 1), ends, cuts[[0, -1]], strict=True):
            if isinstance(end, Const):
                bounds = np.broadcast_to(end.value, len(nodes))
                widths = np.abs(bounds - cut)
                for row in np.flatnonzero(widths <= _WIDEST_BAND * narrowest):
                    yield Pile(int(nodes[row]), side, float(bounds[row]), float(widths[row]))
