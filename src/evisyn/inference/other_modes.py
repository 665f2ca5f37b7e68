"""Looking for posterior mass that the chains did not find.

R-hat cannot see a mode that every chain missed, such as the second answer of a heavy-tailed model
of two conflicting sources. We climb from draws of the prior, and weigh any summit that lies
beyond the range of the posterior draws. Points are unconstrained, of shape (size, draws).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from evisyn.arrays import Floats
from evisyn.inference.stan.runtime import on_stan_thread
from evisyn.inference.warmup import Tuning
from evisyn.model.evaluator import Draws, evaluate, simulating

MAX_SIZE = 200
_CLIMBS, _WEIGHED, _SAMPLES = 16, 4, 200
# A missed mode matters from this share of the mass found, and replaces it beyond the second.
MATTERS, DOMINATES = np.log(0.02), np.log(1000)


@dataclass(frozen=True, eq=False)
class Mode:
    """Points around a missed mode, and the log of its mass over the mass that was found."""

    points: Floats
    log_ratio: float


@on_stan_thread
def missed_mode(tuning: Tuning, points: Floats, rng: np.random.Generator) -> Mode | None:
    """The weightiest one that matters. Both masses are estimated so as to understate the ratio."""
    low, high, spread = points.min(axis=1), points.max(axis=1), points.std(axis=1)
    summits: list[Floats] = []
    with np.errstate(all="ignore"):
        for start in _starts(tuning, points, rng):
            summit = tuning.engine.climb(start)
            if summit is None or not ((summit < low) | (summit > high)).any():
                continue
            if all((np.abs(summit - other) > spread / 2).any() for other in summits):
                summits.append(summit)
        if not summits:
            return None
        summits.sort(key=lambda summit: -tuning.engine.log_density(summit)[0])
        found = _log_mass(tuning, points)
        modes = (_weighed(tuning, summit, points, found, rng) for summit in summits[:_WEIGHED])
        weighty = [mode for mode in modes if mode is not None and mode.log_ratio > MATTERS]
    return max(weighty, key=lambda mode: mode.log_ratio, default=None)


def _starts(tuning: Tuning, points: Floats, rng: np.random.Generator) -> list[Floats]:
    model, centre = tuning.form.original, np.median(points, axis=1)
    nodes, nothing = (
        np.flatnonzero(model.parameters),
        Draws(np.empty(0, int), np.empty((0, _CLIMBS))),
    )
    prior = tuning.form.unconstrain(Draws(nodes, evaluate(model, nothing, nodes, simulating(rng))))
    improper = 30 * points.std(axis=1)[:, None] * rng.standard_normal(prior.shape)
    starts = []
    for leap in np.where(np.isfinite(prior), prior - centre[:, None], improper).T:
        # Vague priors give values at which the density overflows.
        nearer = (centre + share * leap for share in (1, 0.1, 0.01))
        starts += [x for x in nearer if tuning.engine.log_density(x)[0] > -np.inf][:1]
    return starts


def _log_mass(tuning: Tuning, points: Floats) -> float:
    """The mean log density plus the entropy, which is at most that of a normal like the draws."""
    some = points[:, :: max(points.shape[1] // _SAMPLES, 1)].T
    entropy = np.linalg.slogdet(2 * np.pi * np.exp(1) * np.atleast_2d(np.cov(points))).logabsdet / 2
    return float(np.mean([tuning.engine.log_density(point)[0] for point in some]) + entropy)


def _weighed(
    tuning: Tuning, summit: Floats, points: Floats, found: float, rng: np.random.Generator
) -> Mode | None:
    """By importance sampling from the normal fitted at the summit, beyond the draws' range only."""
    engine, size, steps = tuning.engine, len(summit), 1e-4 * points.std(axis=1)
    slopes = engine.gradients(summit[:, None] + np.diag(steps))
    curvature = (engine.log_density(summit)[1][:, None] - slopes) / steps
    try:
        root = np.linalg.cholesky((curvature + curvature.T) / 2)
    except np.linalg.LinAlgError:
        return None
    noise = rng.standard_normal((size, _SAMPLES))
    around = summit[:, None] + np.linalg.solve(root.T, noise)
    log_proposal = (
        np.log(np.diag(root)).sum() - ((noise**2).sum(axis=0) + size * np.log(2 * np.pi)) / 2
    )
    densities = np.array([engine.log_density(point)[0] for point in around.T])
    axis = np.abs((summit - points.mean(axis=1)) / points.std(axis=1)).argmax()
    beyond = (around[axis] < points[axis].min()) | (around[axis] > points[axis].max())
    valid = np.flatnonzero(beyond & (densities > -np.inf))
    if not len(valid):
        return None
    mass = logsumexp((densities - log_proposal)[valid]) - np.log(_SAMPLES)
    return Mode(around[:, np.resize(valid, _SAMPLES)], float(mass) - found)
