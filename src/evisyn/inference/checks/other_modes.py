"""Looking for posterior mass that the draws did not find.

R-hat cannot see a mode that every chain missed, such as the second answer of a heavy-tailed model
of two conflicting sources. We climb from draws of the prior, and weigh any summit that lies
beyond the range of the posterior draws. The density is tilted by the squared distance from the
draws, so that a far plateau, which can hold most of the variance, has a summit too.
Points are unconstrained, of shape (size, draws).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from evisyn.arrays import Bools, Floats
from evisyn.inference.checks.verdict import OtherMode
from evisyn.inference.nuts.lbfgs import climb
from evisyn.inference.reparam.coordinates import SamplingForm
from evisyn.inference.stan.engine import Engine, Surface
from evisyn.inference.stan.runtime import on_stan_thread
from evisyn.model.evaluator import Draws, evaluate, simulating

MAX_SIZE = 200
_CLIMBS, _WEIGHED, _SAMPLES = 16, 4, 200


@dataclass(frozen=True, eq=False)
class Tilted(Surface):
    """The density times a `power` of 1 + the mean square of the standard scores."""

    engine: Engine
    centre: Floats
    spread: Floats
    power: float = 1

    def log_densities(self, points: Floats) -> tuple[Floats, Floats]:
        heights, slopes = self.engine.log_densities(points)
        scores = (points - self.centre) / self.spread
        tilt = len(scores) + (scores**2).sum(axis=0)
        pull = 2 * scores / self.spread / tilt
        return heights + self.power * np.log(tilt), slopes + self.power * pull


@on_stan_thread
def search(
    form: SamplingForm, engine: Engine, points: Floats, rng: np.random.Generator
) -> tuple[OtherMode, ...]:
    """The weightiest first. Both masses are estimated so as to understate their ratio."""
    low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    covariance, spread = np.atleast_2d(np.cov(points)), points.std(axis=1)

    def inside(x: Floats) -> Bools:
        return np.asarray(((low <= x) & (x <= high)).all(axis=0))

    with np.errstate(all="ignore"):
        tilted = Tilted(engine, points.mean(axis=1, keepdims=True), spread[:, None])
        starts = _starts(form, engine, tilted.centre, tilted.spread, rng)
        ends = climb(tilted, starts, covariance, inside)
        ends, summits = ends[:, ~inside(ends)], list[Floats]()
        for end in ends.T[np.argsort(-tilted.log_densities(ends)[0])]:
            if all((np.abs(end - other) > spread / 2).any() for other in summits):
                summits.append(end)
        weighed = [found for x in summits[:_WEIGHED] if (found := _weighed(tilted, x, points, rng))]
        if not weighed:
            return ()
        heights = engine.log_densities(points[:, :: max(points.shape[1] // _SAMPLES, 1)])[0]
        # The entropy of the mass found is at most that of a normal like the draws.
        own = heights.mean() + np.linalg.slogdet(2 * math.pi * math.e * covariance).logabsdet / 2
    modes = [OtherMode(form.draws_at(x), shares, float(mass - own)) for x, shares, mass in weighed]
    return tuple(sorted(modes, key=lambda mode: -mode.log_ratio))


def _starts(
    form: SamplingForm, engine: Engine, centre: Floats, spread: Floats, rng: np.random.Generator
) -> Floats:
    model, nothing = form.original, Draws.of_nothing(_CLIMBS)
    nodes = np.flatnonzero(model.parameters)
    prior = form.unconstrain(Draws(nodes, evaluate(model, nothing, nodes, simulating(rng))))
    leaps = np.where(np.isfinite(prior), prior - centre, 30 * spread * rng.normal(size=prior.shape))
    # Vague priors give values at which the density overflows.
    for _ in range(2):
        leaps[:, engine.log_densities(centre + leaps)[0] == -np.inf] /= 10
    return np.asarray(centre + leaps)


def _weighed(
    tilted: Tilted, summit: Floats, points: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, float] | None:
    """Weighted points from the normal at the summit, and the log mass beyond the draws' range."""
    root = tilted.normal_root_at(summit, points.std(axis=1))
    if root is None:
        return None
    noise = rng.standard_normal((len(summit), _SAMPLES))
    around = summit[:, None] + root @ noise
    squares = (noise**2).sum(axis=0) + len(summit) * np.log(2 * np.pi)
    log_proposal = -np.log(np.diag(root)).sum() - squares / 2
    densities = tilted.engine.log_densities(around)[0]
    axis = np.abs((summit - points.mean(axis=1)) / points.std(axis=1)).argmax()
    beyond = (around[axis] < points[axis].min()) | (around[axis] > points[axis].max())
    valid = np.flatnonzero(beyond & (densities > -np.inf))
    if not len(valid):
        return None
    ratios, kept = densities - log_proposal, np.resize(valid, _SAMPLES)
    mass = logsumexp(ratios[valid]) - np.log(_SAMPLES)
    return around[:, kept], softmax(ratios[kept]), float(mass)
