"""Finding the thin curved ridge that precise data make.

A precise observation pins down a function g of the parameters. If g is not linear, the posterior
is a thin curved sheet, and NUTS must take steps as small as the sheet is thin. From pilot draws we
find such functions, and a few fixed directions along which the sheet can be reached from anywhere.
`shear.py` then flattens it. Points are unconstrained, of shape (size, draws).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.reparam.coordinates import SamplingForm
from evisyn.model.distributions.base import NON_NEGATIVE, POSITIVE, PROBABILITY, REAL
from evisyn.model.evaluator import Draws, evaluate_expression
from evisyn.model.expressions import Expr, take
from evisyn.model.functions import call

# Newton's method differences over this step, and softly limits each move to this length.
NEWTON_DIFFERENCE, NEWTON_LIMIT = 0.02, 4.0
_LINKS = ((PROBABILITY, "logit"), (POSITIVE, "log"), (NON_NEGATIVE, "log"), (REAL, None))
_MIN_THINNESS, _MAX_PINNED, _MAX_COORDINATES = 5.0, 6, 100
_MIN_ITERATIONS, _MAX_ITERATIONS = 4, 6
_DRAWS = 120


@dataclass(frozen=True, eq=False)
class Ridge:
    """The sheet where `pinned` = `level`, reached by moving `coordinates` along `directions`.

    `directions` is (coordinates, pinned). The search starts on the plane through `centre` on which
    `across`, of shape (pinned, coordinates), is 0.
    """

    pinned: tuple[Expr, ...]
    level: Floats
    coordinates: Ints
    centre: Floats
    directions: Floats
    across: Floats
    iterations: int = _MIN_ITERATIONS


def find_ridge(form: SamplingForm, points: Floats) -> Ridge | None:
    points = points[:, :: -(-points.shape[1] // _DRAWS)]
    with np.errstate(all="ignore"):
        pinned = _thin_functions(form, points)
        free = form.coordinates_above(pinned)
        if not 0 < len(pinned) <= len(free) <= _MAX_COORDINATES:
            return None
        pinned_at = partial(_pinned_values, form, call("c", *pinned))
        try:
            ridge = _ridge(pinned, pinned_at, points, free)
            misses = _newton_misses(ridge, pinned_at, points)
        except np.linalg.LinAlgError:
            return None
    if not np.quantile(misses[-1], 0.9) < 1:
        return None
    # One more than the pilot needs, for the tails that it has not seen.
    needed = np.count_nonzero(~(misses.max(axis=1) < 1)) + 2
    return replace(ridge, iterations=int(np.clip(needed, _MIN_ITERATIONS, _MAX_ITERATIONS)))


def _pinned_values(form: SamplingForm, pinned: Expr, points: Floats) -> Floats:
    draws = Draws(form.nodes, form.from_free(points.reshape(len(points), -1)))
    values: Floats = evaluate_expression(form.model, draws, pinned, 1)[0]
    return values.T.reshape(-1, *points.shape[1:])


def _thin_functions(form: SamplingForm, points: Floats) -> list[Expr]:
    """The means of observations that vary far less than their tangents would over the draws."""
    candidates = []
    for relation in form.model.stochastic_rows(form.model.observed):
        domain = next(iter(relation.family.parameters.values()), None)
        for link in (link for known, link in _LINKS if known is domain):
            mean = relation.args[0] if link is None else call(link, relation.args[0])
            candidates.append((mean, len(relation.target)))
    if not candidates:
        return []
    others = np.roll(points, points.shape[1] // 3, axis=1) - points.mean(axis=1, keepdims=True)
    pairs = Draws(form.nodes, form.from_free(np.hstack([points, points + 1e-6 * others])))
    found = [evaluate_expression(form.model, pairs, expr, rows) for expr, rows in candidates]
    here, nearby = np.hsplit(np.vstack(found), 2)
    thinness = np.nan_to_num(((nearby - here) / 1e-6).std(axis=1) / here.std(axis=1), posinf=0)
    rows = [(expr, row) for expr, count in candidates for row in range(count)]
    chosen: list[int] = []
    for index in np.argsort(-thinness, kind="stable")[: np.count_nonzero(thinness > _MIN_THINNESS)]:
        # Several observations of one quantity make one ridge.
        if np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(here[[*chosen, index]])))[0] > 0.05:
            chosen.append(index)
        if len(chosen) == _MAX_PINNED:
            break
    return [take(rows[index][0], np.array([rows[index][1]])) for index in chosen]


def _ridge(
    pinned: list[Expr], pinned_at: Callable[[Floats], Floats], points: Floats, free: Ints
) -> Ridge:
    """Each direction moves together all the poorly known coordinates that sway its function.

    Equal moves keep the slope steady whichever term of a sum dominates. Moving a well known
    coordinate would only bend its own narrow distribution into a new ridge.
    """
    here, spread = pinned_at(points)[:, None], points[free].std(axis=1)
    units = np.eye(len(points))[:, free, None] * spread[:, None]
    slopes = (pinned_at(points[:, None] + 1e-4 * units) - here) / (1e-4 * spread[:, None])
    ahead, back = (pinned_at(points[:, None] + size * units) - here for size in (4, -4))
    reach = np.nan_to_num(np.fmax(np.abs(ahead), np.abs(back)))
    sway = np.minimum(np.quantile(reach, 0.9, axis=2), 1.5)
    sway /= sway.max(axis=1, keepdims=True)
    wide = np.median(spread[sway.max(axis=0) > 0.5])
    used = (sway > 0.1) & (spread > 0.1 * wide)
    # Newton's method is lost along a coordinate in which the function turns back.
    signs = np.nan_to_num(np.mean(np.sign([slopes, ahead, -back]), axis=(0, 3))) ** 9
    used &= np.abs(signs) > 0.2 * np.abs(signs * used).max(axis=1, keepdims=True)
    kept = np.flatnonzero(used.any(axis=0))
    moves = (signs * used * np.minimum(spread, wide) ** 2).T[kept]
    directions = moves @ np.linalg.inv(slopes.mean(axis=2)[:, kept] @ moves)
    own = points[free[kept]]
    precision = np.linalg.inv(0.9 * np.cov(own) + 0.1 * np.diag(own.var(axis=1)))
    across = np.linalg.solve(directions.T @ precision @ directions, directions.T @ precision)
    return Ridge(
        tuple(pinned), here.mean(axis=(1, 2)), free[kept], own.mean(axis=1), directions, across
    )


def _newton_misses(ridge: Ridge, pinned_at: Callable[[Floats], Floats], points: Floats) -> Floats:
    """How far each draw is from the ridge after each iteration, in the ridge's widths."""
    width = pinned_at(points).std(axis=1)
    directions = np.zeros((len(points), len(width)))
    directions[ridge.coordinates] = ridge.directions
    at = points - directions @ ridge.across @ (points[ridge.coordinates] - ridge.centre[:, None])
    probes = np.pad(NEWTON_DIFFERENCE * directions, ((0, 0), (1, 0)))[:, :, None]
    misses = []
    for _ in range(_MAX_ITERATIONS + 1):
        found = pinned_at(at[:, None] + probes)
        gap = found[:, 0] - ridge.level[:, None]
        misses.append(np.abs(gap / width[:, None]).max(axis=0))
        slopes = np.moveaxis(found[:, 1:] - found[:, :1], 2, 0) / NEWTON_DIFFERENCE
        step = np.linalg.solve(slopes, gap.T[:, :, None])[:, :, 0].T
        at = at - directions @ (NEWTON_LIMIT * np.tanh(step / NEWTON_LIMIT))
    return np.array(misses[1:])
