"""A model with few discrete states, fitted once in each, so that no chain has to cross.

Each state's probability is its fit's mass, found by bridge sampling.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np
from scipy.special import softmax

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, SamplingError
from evisyn.inference.bridging import bridged, log_density
from evisyn.inference.discrete.ranges import discrete_parameters, joint_values
from evisyn.inference.nuts.chains import MIN_ESS
from evisyn.inference.posterior import Posterior
from evisyn.inference.reparam.centring import choose_centring
from evisyn.inference.reparam.coordinates import sampling_form
from evisyn.inference.settings import Settings
from evisyn.model.evaluator import Draws
from evisyn.model.model import Model
from evisyn.numerics.proposals import Proposal
from evisyn.numerics.resampling import resampled

_MAX_STATES, _MAX_SIZE, _FREEDOM = 8, 200, 10
# A state with less probability than this, even allowing for error, need not be fitted well.
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True, eq=False)
class _Stratum:
    state: Floats
    posterior: Posterior
    log_mass: float
    variance: float


def stratified(
    model: Model, settings: Settings, fit: Callable[[Model, Settings, None], Posterior]
) -> Posterior | None:
    """None if there are too many states, or some state's mass cannot be measured."""
    nodes = np.flatnonzero(discrete_parameters(model))
    states = joint_values(model, nodes, _MAX_STATES)
    if states is None or model.parameters.sum() > _MAX_SIZE:
        return None
    strata = []
    for state in states.T:
        data, own = model.data.copy(), settings.for_task(f"state {state}")
        data[nodes] = state
        try:
            posterior = fit(replace(model, data=data), own, None)
            strata.append(_Stratum(state, posterior, *_mass(posterior, own.rng("bridge"))))
        except InputError, SamplingError, np.linalg.LinAlgError:
            return None
    masses, variances = np.array([(s.log_mass, s.variance) for s in strata]).T
    if not (np.isfinite(masses).all() and np.isfinite(variances).all()):
        return None
    shares = softmax(masses)
    counted = np.log(shares + 1e-300) + 5 * np.sqrt(variances) > np.log(_NEGLIGIBLE)
    fits = [stratum.posterior for stratum, counts in zip(strata, counted, strict=True) if counts]
    count = min(stratum.posterior.draws.count for stratum in strata)
    run = _run_length(shares, variances, count)
    if not all(found.diagnostics.reliable for found in fits) or count / run < MIN_ESS:
        return None
    draws = _mixed(model, nodes, strata, _sequence(shares, count, run, settings.rng("states")))
    worst = min(fits, key=lambda found: found.diagnostics.min_ess or np.inf)
    notes = tuple(dict.fromkeys(note for found in fits for note in found.diagnostics.notes))
    hard_tail = next(filter(None, (found.diagnostics.hard_tail for found in fits)), None)
    diagnostics = replace(worst.diagnostics, notes=notes, hard_tail=hard_tail, minor_modes=())
    return replace(worst, model=model, draws=draws, diagnostics=diagnostics, program=None)


def _mass(posterior: Posterior, rng: np.random.Generator) -> tuple[float, float]:
    """The log of the fit's mass, up to a constant that all states share; and its variance."""
    model, draws = posterior.model, posterior.draws
    form = sampling_form(model, choose_centring(model, draws))
    halves = np.array_split(form.unconstrain(draws), 2, axis=1)
    target, fresh, chained = partial(log_density, form), [], []
    # A proposal made from the very draws that it is compared with would flatter them.
    for own, other in (halves, halves[::-1]):
        proposal = Proposal.like(other, _FREEDOM)
        volume = np.linalg.slogdet(proposal.spread).logabsdet / 2
        fresh.append(proposal.weighed(target, draws.count, rng)[1] + volume)
        chained.append(target(own) - proposal.log_density(own) + volume)
    log_mass, variance = bridged(np.concatenate([*fresh, *chained]), 2 * draws.count)
    slowness = max(draws.count / (posterior.diagnostics.min_ess or draws.count), 1)
    return log_mass, max(variance, 0) * slowness


def _run_length(shares: Floats, variances: Floats, count: int) -> int:
    """How many draws in a row must share a state for their scatter to cover the masses' error."""
    slopes = np.diag(shares) - np.outer(shares, shares)
    scatter = np.maximum(shares * (1 - shares), _NEGLIGIBLE) / count
    return max(ceil((slopes**2 @ variances / scatter).max()), 1)


def _sequence(shares: Floats, count: int, run: int, rng: np.random.Generator) -> Ints:
    """Each draw's state. The states get their exact shares, so the order adds no error."""
    states = resampled(shares, ceil(count / run), rng)
    return np.asarray(rng.permutation(states).repeat(run)[:count])


def _mixed(model: Model, nodes: Ints, strata: list[_Stratum], sequence: Ints) -> Draws:
    others = np.flatnonzero(model.parameters & ~model.mask(nodes))
    values = np.empty((len(others) + len(nodes), len(sequence)))
    for number, stratum in enumerate(strata):
        places = np.flatnonzero(sequence == number)
        own = Draws(others, stratum.posterior.values(others)).thinned(len(places))
        values[: len(others), places] = own.values
        values[len(others) :, places] = stratum.state[:, None]
    return Draws(np.append(others, nodes), values)
