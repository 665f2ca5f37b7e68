"""Posteriors that reach nearer to 0 or 1 than a float can.

A gamma with shape 0.001 has half its mass below 1e-300. A draw from there is held at `LEAST`, which
serves for the rate itself, but not for its logarithm, or for comparing two such rates.
"""

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.model.distributions.base import LEAST, MOST, at_limit
from evisyn.model.evaluator import Draws, evaluate
from evisyn.model.model import Model
from evisyn.model.relations import Stochastic
from evisyn.model.values import Reader, simulate

# So few draws move no quantile that is reported, and a logarithm's mean by under 1% of its SD.
_NEGLIGIBLE = 0.0025
ADVICE = (
    "That comes of a gamma, beta or Dirichlet shape near 0, with no events to offset it. "
    "Use a shape of 0.5 or more, or a prior on the log or logit scale."
)


def storable_values(model: Model, draws: Draws, nodes: Ints, seed: int) -> Floats:
    """Draws of `nodes`, with NaN for those that depend on how near 0 or 1 a held draw truly is."""
    draws = draws.only(model.ancestors(model.mask(nodes), stop=model.mask(draws.nodes)))
    held = model.mask(draws.nodes[draws.held])

    def evaluated(*, moved: bool) -> Floats:
        rng, shifts = np.random.default_rng(seed), np.random.default_rng(0)

        def fill(relation: Stochastic, read: Reader, count: int) -> Floats:
            drawn = simulate(relation, read, rng, count)
            held[relation.target] |= at_limit(drawn).any(axis=1)
            return _moved(drawn, shifts) if moved else drawn

        given = Draws(draws.nodes, _moved(draws.values, shifts)) if moved else draws
        return evaluate(model, given, nodes, fill)

    values = evaluated(moved=False)
    if not held.any():
        return values
    below = model.descendants(held, stop=model.mask(draws.nodes))[nodes]
    if not below.any():
        return values
    with np.errstate(all="ignore"):
        typical = np.abs(np.where(np.isfinite(values), values, 0)).mean(axis=1, keepdims=True)
        changed = below[:, None] & ~np.isclose(evaluated(moved=True), values, 0, 1e-6 * typical)
    changed &= changed.mean(axis=1, keepdims=True) > _NEGLIGIBLE
    return np.where(changed, np.nan, values)


def _moved(values: Floats, rng: np.random.Generator) -> Floats:
    """With each held draw a little further from its limit, by its own amount so that ties part."""
    moved, where = values.copy(), at_limit(values)
    factors = rng.uniform(2, 1000, where.sum())
    moved[where] = np.where(values[where] == LEAST, LEAST * factors, 1 - (1 - MOST) * factors)
    return moved


def cut_off(model: Model, draws: Draws) -> list[str]:
    """A problem if chains press against the limits of a float, since they cannot pass them."""
    scalar = np.array([relation.target.ndim == 1 for relation in model.relations])
    values = draws.values
    near: Bools = (values >= 0) & (values < 1e-270)
    near |= (values > 1 - 1e-13) & (values <= 1) & scalar[model.owner[draws.nodes], None]
    return [
        f"Part of the posterior of {model.name(node)} lies nearer to 0 or 1 than a number can be "
        f"stored, and the draws leave it out. {ADVICE}"
        for node in draws.nodes[near.mean(axis=1) > _NEGLIGIBLE][:1]
    ]
