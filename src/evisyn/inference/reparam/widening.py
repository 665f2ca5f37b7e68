"""Rescaling the mean of a few random effects by their spread.

Given the spread, the mean of n effects has a variance of about a + spread² / n. With few effects
the spread ranges over orders of magnitude, and so does the mean: a funnel that opens outwards, and
holds most of the mean's variance. Dividing the mean by that conditional SD removes it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.reparam.coordinates import REWRITTEN, SamplingForm, Substituted
from evisyn.inference.spreads import loose_spreads
from evisyn.model.evaluator import Draws, evaluate, evaluate_expression
from evisyn.model.expressions import Const, Expr, Ref, take
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Factor, Logical


class Funnel(NamedTuple):
    """Founders, with a typical value and a conditional SD for each."""

    nodes: Ints
    centre: Floats
    scale: Expr


@dataclass(frozen=True, eq=False)
class WidenedForm(Substituted):
    """A moved coordinate is `centre + scale * raw`."""

    centre: Floats
    scale: Expr

    def unconstrain(self, draws: Draws) -> Floats:
        points, count = self.inner_points(draws), len(self.moved)
        with np.errstate(all="ignore"):
            scale = evaluate_expression(self.original, draws, self.scale, count)
            points[-count:] = (points[-count:] - self.centre[:, None]) / scale
        return points


def widened(form: SamplingForm, draws: Draws) -> SamplingForm:
    """With the founders under each loose spread rescaled, as the pilot `draws` suggest."""
    free = np.isinf(np.hstack(form.bounds)).all(axis=1) & form.scalars
    for nodes, centre, scale in funnels(form.original, draws, form.nodes[free]):
        moved = np.array([np.flatnonzero(form.nodes == node)[0] for node in nodes])
        wider, raw = form.model.with_variable("unwidened", nodes.shape)
        value = call("+", Const(centre, "centre"), call("*", scale, Ref(raw.nodes)))
        owners = wider.owner[nodes]
        relations = [
            Logical(nodes, value, REWRITTEN).take(np.flatnonzero(owners == owner))
            for owner in np.unique(owners)
        ]
        jacobian = Factor(call("log", scale), len(nodes), REWRITTEN)
        form = WidenedForm(
            *form.substitute(moved, wider, raw.nodes, relations, [jacobian]), centre, scale
        )
    return form


def funnels(model: Model, draws: Draws, candidates: Ints) -> Iterator[Funnel]:
    """For each loose spread, those of the candidates that are founders of its effects' means."""
    found = list(loose_spreads(model))
    left = np.isin(np.arange(model.size), candidates)
    for spread in found:
        left &= ~model.ancestors(spread.spreads)
    for relation, _, founders in found:
        nodes = np.flatnonzero(founders & left)
        if relation.family.location_precision is None or not len(nodes):
            continue
        left[nodes] = False
        precision = take(relation.family.location_precision(*relation.args)[1], np.zeros(1, int))
        values = evaluate(model, draws, nodes)
        centre = np.median(values, axis=1)
        with np.errstate(all="ignore"):
            variance = 1 / evaluate_expression(model, draws, precision, 1)[0]
            floor, slope = _line((values - centre[:, None]) ** 2, variance)
        if (np.isfinite(slope) & (slope > 0)).all():
            given = call("+", Const(floor, "floor"), call("/", Const(slope, "slope"), precision))
            prior = Const(_prior_precisions(model, nodes), "prior_precision")
            yield Funnel(nodes, centre, call("inv_sqrt", call("+", prior, call("/", 1, given))))


def _line(squares: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """For each row, the likeliest `floor + slope * variance` as the variance of a normal."""
    knees = np.quantile(variance, np.linspace(0.02, 0.98, 9))
    shapes = knees[:, None] + variance
    slopes = squares @ (1 / shapes.T) / len(variance)
    best = (np.log(slopes) + np.log(shapes).mean(axis=1)).argmin(axis=1)
    slope = slopes[np.arange(len(best)), best]
    return slope * knees[best], slope


def _prior_precisions(model: Model, nodes: Ints) -> Floats:
    """The funnel opens no wider than the prior."""
    found = np.zeros(model.size)
    for prior in model.stochastic_rows(model.mask(nodes)):
        if prior.family.location_precision is not None:
            precision = prior.family.location_precision(*prior.args)[1]
            found[prior.target] = model.known(precision, len(prior.target))
    return np.nan_to_num(found[nodes])
