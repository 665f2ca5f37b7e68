"""Integrating out the parameters that only a dropped source informs.

Without this, leaving out a trial with its own baseline, or a patient with their own latent class,
would always need a refit.
"""

from contextlib import suppress

import numpy as np
from scipy.special import logsumexp

from evisyn.arrays import Floats, Ints
from evisyn.inference.density import log_joint
from evisyn.inference.discrete.ranges import discrete_parameters, joint_values
from evisyn.inference.posterior import Posterior
from evisyn.inference.reparam.centring import choose_centring
from evisyn.inference.reparam.coordinates import sampling_form
from evisyn.inference.settings import Settings
from evisyn.model.evaluator import Draws
from evisyn.model.model import Model
from evisyn.numerics.proposals import Proposal

_PROPOSALS, _MAX_INTEGRATED, _PROPOSAL_FREEDOM, _MAX_SUMMED = 7, 12, 8, 32


def log_likelihood(
    fitted: Posterior, terms: Ints, freed: Ints, settings: Settings
) -> Floats | None:
    """Of `terms` at each draw, up to a constant. None if the freed parameters defeat weights."""
    model, nodes = fitted.model, np.union1d(terms, freed)
    read = np.append(nodes, model.parents(nodes))
    draws = fitted.draws.only(model.ancestors(model.mask(read), stop=model.stochastic))
    discrete = discrete_parameters(model)[freed]
    if discrete.any():
        # A class that is the same in every draw would hide from the weights unless summed out.
        return _summed(model, draws, nodes, freed) if discrete.all() else None
    if 0 < len(freed) <= _MAX_INTEGRATED:
        with suppress(np.linalg.LinAlgError):
            return _averaged(model, draws, nodes, freed, settings.rng("integration"))
    return log_joint(model, draws, terms)


def _summed(model: Model, draws: Draws, nodes: Ints, freed: Ints) -> Floats | None:
    if (values := joint_values(model, freed, _MAX_SUMMED)) is None:
        return None
    cases = Draws(freed, values.repeat(draws.count, axis=1))
    joint = log_joint(model, _beside_each(draws.only(~model.mask(freed)), cases), nodes)
    return np.asarray(logsumexp(joint.reshape(-1, draws.count), axis=0))


def _averaged(
    model: Model, draws: Draws, nodes: Ints, freed: Ints, rng: np.random.Generator
) -> Floats:
    """An importance average that includes the posterior's own draw, which makes its reciprocal
    unbiased however few the proposals."""
    chosen = model.mask(freed)
    # Partly centred effects keep their shape as their scale changes, so one proposal serves.
    form = sampling_form(
        model, choose_centring(model, draws.take(slice(None, None, 8)), chosen), chosen
    )
    own = form.unconstrain(draws)
    proposal = Proposal.like(own, _PROPOSAL_FREEDOM)
    fresh, densities = proposal.draw(_PROPOSALS * draws.count, rng)
    points = np.hstack([own, fresh])
    trial = _beside_each(draws.only(~chosen), Draws(form.nodes, form.from_free(points)))
    joint = log_joint(form.model, trial, nodes, form.model.factors[len(model.factors) :])
    ratios = joint + form.log_jacobian(points) - np.append(proposal.log_density(own), densities)
    return np.asarray(logsumexp(ratios.reshape(-1, draws.count), axis=0))


def _beside_each(others: Draws, sets: Draws) -> Draws:
    """`sets` holds several values for each draw of `others`, one whole set after another."""
    return Draws(others.nodes, np.tile(others.values, sets.count // others.count)).joined(sets)
