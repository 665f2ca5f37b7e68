"""Independence Metropolis sampling of a small model, with proposals centred on its mode.

All proposals are evaluated at once, so a fit takes milliseconds. Their tails are Student's, heavier
than any posterior's on the logit scale, which makes the chains uniformly ergodic.
"""

import numpy as np

from evisyn.arrays import Floats
from evisyn.inference.diagnostics import by_chain, convergence
from evisyn.inference.mode import BinomialModel, Mode
from evisyn.inference.posterior import Diagnostics

CHAINS = 4
_FREEDOM, _PILOT, _BURN_IN, _MIN_JUDGED, _BLOCK = 6, 4000, 50, 4000, 100_000
_MIN_EFFICIENCY, _MAX_RHAT = 0.1, 1.01


def _propose(
    model: BinomialModel, centre: Floats, spread: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Points, and the log ratio of the posterior to the proposal at each."""
    size = len(centre)
    t = rng.standard_normal((size, count)) / np.sqrt(rng.chisquare(_FREEDOM, count) / _FREEDOM)
    points = centre[:, None] + np.linalg.cholesky(spread) @ t
    density = [model.log_density(points[:, i : i + _BLOCK]) for i in range(0, count, _BLOCK)]
    proposal = -(_FREEDOM + size) / 2 * np.log1p((t * t).sum(axis=0) / _FREEDOM)
    return points, np.concatenate(density) - proposal


def sample_near_mode(
    model: BinomialModel, mode: Mode, count: int, rng: np.random.Generator
) -> tuple[Floats, Diagnostics] | None:
    """Draws of shape (roots, count), chain after chain; or None if the chains mix poorly."""
    centre, spread = mode.point, mode.covariance
    if np.linalg.eigvalsh(spread)[0] <= 0:
        return None
    for _ in range(2):
        points, ratios = _propose(model, centre, spread, _PILOT, rng)
        weights = np.exp(ratios - ratios.max())
        if not weights.sum() ** 2 > 50 * (weights**2).sum():
            return None
        centre, spread = points @ weights / weights.sum(), np.cov(points, aweights=weights)
    length = -(-max(count, _MIN_JUDGED) // CHAINS) + _BURN_IN
    points, ratios = _propose(model, centre, spread, CHAINS * length, rng)
    chosen, listed = [], ratios.tolist()
    current = 0
    for index, allowance in enumerate(rng.standard_exponential(len(ratios)).tolist()):
        if index % length == 0 or listed[index] + allowance > listed[current]:
            current = index
        chosen.append(current)
    draws = points[:, np.reshape(chosen, (CHAINS, length))[:, _BURN_IN:].ravel()]
    ess, rhat = convergence(by_chain(draws, CHAINS))
    total = draws.shape[1]
    if not (ess.min() >= _MIN_EFFICIENCY * total and rhat.max() <= _MAX_RHAT):
        return None
    kept = np.linspace(0, total - 1, count).round().astype(int)
    return draws[:, kept], Diagnostics(float(ess.min()), float(rhat.max()), iterations=total)
