"""Telling a boundary of the posterior from geometry that the sampler cannot follow.

Stan counts both as divergences. A trajectory that hits a boundary, such as a sum of probabilities
reaching 1, is rejected and the draws stay valid. One that blows up in a narrow region leaves that
region unexplored. Stan does not say where a trajectory failed, so we replay some.
"""

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.inference.nuts.starts import impossible_nodes
from evisyn.inference.nuts.warmup import Tuning
from evisyn.inference.stan.runtime import on_stan_thread
from evisyn.model.evaluator import log_densities
from evisyn.model.expressions import Const
from evisyn.model.model import Model

_TRAJECTORIES, _MAX_STEPS, _ENOUGH = 600, 40_000, 30


@on_stan_thread
def find_boundary(tuning: Tuning, points: Floats, rng: np.random.Generator) -> list[int] | None:
    """The nodes whose range is a boundary, if boundaries explain the failures from these points."""
    matrix = tuning.inverse_metric
    root = np.linalg.cholesky(matrix) if matrix.ndim == 2 else np.sqrt(matrix)
    length = int(min(tuning.leapfrogs, 200)) + 2
    boundaries: list[Floats] = []
    blow_ups = 0
    for _ in range(min(_TRAJECTORIES, _MAX_STEPS // length)):
        failure = _replay(tuning, root, points[:, rng.integers(points.shape[1])], length, rng)
        if failure is None:
            continue
        boundary = _boundary_between(tuning, *failure)
        if boundary is None:
            blow_ups += 1
        else:
            boundaries.append(boundary)
        if len(boundaries) + blow_ups >= _ENOUGH:
            break
    if len(boundaries) < 3 or blow_ups > len(boundaries) // 20:
        return None
    return sorted(
        {int(node) for boundary in boundaries for node in impossible_nodes(tuning.form, boundary)}
    )


def _replay(
    tuning: Tuning, root: Floats, point: Floats, length: int, rng: np.random.Generator
) -> tuple[Floats, Floats] | None:
    """If the trajectory diverges, the ends of the step at which its energy first went astray."""

    def times(matrix: Floats, vector: Floats) -> Floats:
        return matrix @ vector if matrix.ndim == 2 else matrix * vector

    momentum, step = rng.standard_normal(len(point)), tuning.step_size
    density, gradient = tuning.engine.log_density(point)
    energy = float(momentum @ momentum) / 2 - density
    astray = None
    with np.errstate(all="ignore"):
        for _ in range(length):
            momentum = momentum + step / 2 * times(root.T, gradient)
            ahead = point + step * times(root, momentum)
            density, gradient = tuning.engine.log_density(ahead)
            momentum = momentum + step / 2 * times(root.T, gradient)
            error = float(momentum @ momentum) / 2 - density - energy
            if not error < 10:
                astray = astray or (point, ahead)
            if not error < 1000:
                return astray
            point = ahead
    return None


def beside_boundary(model: Model, boundary: list[int]) -> Bools:
    """The unknowns that bear on a boundary which `find_boundary` found."""
    nodes = np.array(boundary, dtype=int) if boundary else np.flatnonzero(_extreme_counts(model))
    if not len(nodes):
        return model.unknown
    return model.ancestors(model.mask(np.append(nodes, model.parents(nodes))))


def _extreme_counts(model: Model) -> Bools:
    extreme = np.zeros(model.size, dtype=bool)
    for relation in model.stochastic_rows(model.observed):
        for end in (model.fold(end) for end in relation.bounds() if end is not None):
            if relation.family.discrete and isinstance(end, Const):
                extreme[relation.target] |= model.data[relation.target] == end.value
    return extreme


def _is_likelihood_boundary(tuning: Tuning, good: Floats, bad: Floats) -> bool:
    """Whether the fall is all due to counts at an end of their range, such as zero cells.

    Under a vague prior their likelihood is a plateau with a steep side, and hides no narrow region.
    """
    model = tuning.form.original
    extreme = _extreme_counts(model)
    if not extreme.any():
        return False
    # Their slope can throw a trajectory off before their value has fallen far.
    ends = np.column_stack([good, bad, bad + 1e-4 * (bad - good)])
    draws = tuning.form.draws_at(ends)
    nodes = np.flatnonzero(model.parameters | model.observed)
    with np.errstate(all="ignore"):
        densities = log_densities(model, draws, nodes)
        falls = np.nan_to_num(-np.diff(densities) * [1, 1e4], posinf=1e300).max(axis=1).clip(0)
    return bool(falls[~extreme[nodes]].max(initial=0) < 0.5 * falls[extreme[nodes]].max())


def _boundary_between(tuning: Tuning, good: Floats, bad: Floats) -> Floats | None:
    """A point just past a boundary in the density between two points; None if it falls smoothly."""
    level = tuning.engine.log_density(good)[0]
    if _is_likelihood_boundary(tuning, good, bad):
        return bad
    if tuning.engine.log_density(bad)[0] > level - 500:
        return None
    for _ in range(10):
        middle = (good + bad) / 2
        if tuning.engine.log_density(middle)[0] > level - 500:
            good = middle
        else:
            bad = middle
    return bad if tuning.engine.log_density(good)[0] > level - 100 else None
