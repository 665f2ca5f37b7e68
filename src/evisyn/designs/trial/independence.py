"""Independence Metropolis sampling of a small model, with proposals centred on its mode.

All proposals are evaluated at once, so a fit takes milliseconds. Their tails are Student's, heavier
than any posterior's on the logit scale, which makes the chains uniformly ergodic.
"""

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.designs.trial.mode import BinomialModel, Mode
from evisyn.inference.checks.verdict import CHAINS, Diagnostics
from evisyn.numerics.convergence import by_chain, convergence
from evisyn.numerics.proposals import Proposal

_PILOT, _BURN_IN, _MIN_JUDGED, _BLOCK = 4000, 50, 4000, 100_000
_MIN_EFFICIENCY, _MAX_RHAT, _MAX_RETRIED = 0.1, 1.01, 100_000


def sample_near_mode(
    model: BinomialModel, mode: Mode, count: int, rng: np.random.Generator
) -> tuple[Floats, Diagnostics] | None:
    """Draws of shape (roots, count), chain after chain; or None if the chains mix poorly."""

    def target(points: Floats) -> Floats:
        blocks = range(0, points.shape[1], _BLOCK)
        return np.concatenate([model.log_density(points[:, i : i + _BLOCK]) for i in blocks])

    if np.linalg.eigvalsh(mode.covariance)[0] <= 0:
        return None
    proposal = Proposal(mode.point, mode.covariance)
    for _ in range(2):
        if (better := proposal.matched(*proposal.weighed(target, _PILOT, rng))) is None:
            return None
        proposal = better
    length = -(-max(count, _MIN_JUDGED) // CHAINS) + _BURN_IN
    # A curved posterior makes the chains stick, and thinning costs far less than NUTS does.
    for thinning in (1, 4, 16):
        points, ratios = proposal.weighed(target, CHAINS * length * thinning, rng)
        draws = points[:, _accepted(ratios, rng)[:, ::thinning][:, _BURN_IN:].ravel()]
        ess, rhat = convergence(by_chain(draws, CHAINS))
        total = draws.shape[1]
        if ess.min() >= _MIN_EFFICIENCY * total and rhat.max() <= _MAX_RHAT:
            found = Diagnostics(float(ess.min()), float(rhat.max()), iterations=total)
            return draws[:, np.linspace(0, total - 1, count).round().astype(int)], found
        if 4 * len(ratios) > _MAX_RETRIED:
            break
    return None


def _accepted(ratios: Floats, rng: np.random.Generator) -> Ints:
    """The proposal that each chain is at after each step, of shape (chains, steps)."""
    chosen, listed, length = [], ratios.tolist(), len(ratios) // CHAINS
    current = 0
    for index, allowance in enumerate(rng.standard_exponential(len(ratios)).tolist()):
        if index % length == 0 or listed[index] + allowance > listed[current]:
            current = index
        chosen.append(current)
    return np.reshape(chosen, (CHAINS, length))
