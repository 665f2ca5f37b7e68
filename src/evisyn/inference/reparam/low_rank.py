"""Rescaling the few directions in which a large posterior is far wider or narrower than the rest.

A dense metric would cure these, such as the common shift of all effects against a reference, but
costs too much above a few hundred parameters. Lanczos's method finds them from gradients alone,
and a linear change of variables within the program rescales them.
"""

from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.reparam.coordinates import REWRITTEN, SamplingForm, Substituted
from evisyn.inference.stan.engine import Engine
from evisyn.inference.stan.runtime import on_stan_thread
from evisyn.model.evaluator import Draws
from evisyn.model.expressions import Const, Ref, number
from evisyn.model.functions import call
from evisyn.model.relations import Logical

_LANCZOS_STEPS, _MAX_DIRECTIONS, _MIN_GAIN = 80, 10, 1.5


@dataclass(frozen=True, eq=False)
class Stretch:
    """u = w + `spread` diag(`factors` - 1) `measure` w on `coordinates`; measure @ spread = I."""

    coordinates: Ints
    spread: Floats
    measure: Floats
    factors: Floats


@on_stan_thread
def find_stretch(
    form: SamplingForm, engine: Engine, centre: Floats, variances: Floats, rng: np.random.Generator
) -> Stretch | None:
    """From the curvature at `centre`, after the diagonal scaling by `variances`."""
    unbounded = np.isinf(np.hstack(form.bounds)).all(axis=1) & form.scalars
    chosen = np.flatnonzero(unbounded)
    if len(chosen) < _LANCZOS_STEPS:
        return None
    scale, slope = np.sqrt(variances[chosen]), engine.log_density(centre)[1]
    basis, images = np.zeros((2, _LANCZOS_STEPS, len(chosen)))
    vector = rng.standard_normal(len(chosen))
    for step in range(_LANCZOS_STEPS):
        for _ in range(2):
            vector = vector - (basis @ vector) @ basis
        basis[step] = vector / (np.linalg.norm(vector) or 1)
        nearby = centre.copy()
        nearby[chosen] += 1e-3 * scale * basis[step]
        vector = images[step] = scale * (slope - engine.log_density(nearby)[1])[chosen] / 1e-3
    curvatures, mixes = np.linalg.eigh((basis @ images.T + images @ basis.T) / 2)
    if not curvatures[0] > 0:
        return None
    # The diagonal metric puts the bulk of the curvatures near 1.
    kept = np.argsort(-np.abs(np.log(curvatures)))[:_MAX_DIRECTIONS]
    rest = np.delete(curvatures, kept)
    kept = kept[(curvatures[kept] < rest[0] / 1.2) | (curvatures[kept] > rest[-1] * 1.2)]
    if curvatures[-1] / curvatures[0] < _MIN_GAIN**2 * rest[-1] / rest[0]:
        return None
    directions = basis.T @ mixes[:, kept]
    return Stretch(
        chosen, directions * scale[:, None], directions.T / scale, curvatures[kept] ** -0.5
    )


@dataclass(frozen=True, eq=False)
class StretchedForm(Substituted):
    stretch: Stretch

    def unconstrain(self, draws: Draws) -> Floats:
        points, stretch = self.inner_points(draws), self.stretch
        own = points[-len(self.moved) :]
        own += stretch.spread * (1 / stretch.factors - 1) @ (stretch.measure @ own)
        return points


def stretched(form: SamplingForm, stretch: Stretch) -> StretchedForm:
    moved = form.nodes[stretch.coordinates]
    model, raw = form.model.with_variable("unstretched", moved.shape)
    model, heights = model.with_variable("height", stretch.factors.shape)
    measured = call("%*%", number(stretch.measure), Ref(raw.nodes[None]))
    relations = [Logical(heights.nodes[None], measured, REWRITTEN)]
    owners = model.owner[moved]
    for owner in np.unique(owners):
        rows = owners == owner
        spread = Const(stretch.spread[rows] * (stretch.factors - 1), "stretch")
        added = call("inprod", spread, Ref(heights.nodes[None]))
        relations.append(Logical(moved[rows], Ref(raw.nodes[rows]) + added, REWRITTEN))
    return StretchedForm(
        *form.substitute(stretch.coordinates, model, raw.nodes, relations), stretch
    )
