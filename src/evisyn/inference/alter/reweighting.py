"""Importance weights that carry a fit's draws over to an altered model, and when to trust them."""

from dataclasses import replace

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.inference.alter.marginal_likelihood import log_likelihood
from evisyn.inference.alter.spreads import leaves_a_spread_loose
from evisyn.inference.checks import other_modes
from evisyn.inference.checks.verdict import Diagnostics, OtherMode
from evisyn.inference.density import log_joint
from evisyn.inference.discrete.ranges import discrete_parameters
from evisyn.inference.discrete.rounding import with_steps
from evisyn.inference.discrete.switches import switches
from evisyn.inference.nuts.chains import MAX_DIVERGENT_SHARE
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.model.expressions import Const
from evisyn.model.model import Model
from evisyn.numerics.psis import smoothed_weights

# Stricter than the usual 0.7, because variances and tail areas are wanted, not only means.
MAX_PARETO_K = 0.4
MIN_WEIGHT_EFFICIENCY = 0.25
_NEARLY_NORMAL, _HEAVY_KURTOSIS, _MAX_TAIL_GROWTH, _MAX_WIDENING = 30, 5, 1.3, 1.4


def changed_nodes(old: Model, new: Model) -> Bools | None:
    """The nodes whose term in the density differs; None if the models differ in more than data."""
    if new.relations is not old.relations or not np.array_equal(new.constant, old.constant):
        return None
    if (new.parameters & ~old.parameters).any():
        return None
    moved = np.nan_to_num(old.constant_values) != np.nan_to_num(new.constant_values)
    changed = (new.weights != old.weights) | moved
    if moved.any():
        changed |= old.descendants(moved, stop=old.stochastic)
    return np.asarray(changed & (old.observed | new.observed | new.parameters))


def reweighted(
    fitted: Posterior, model: Model, terms: Ints, settings: Settings
) -> tuple[Posterior | None, float | None]:
    """The posterior, if weights can give it, and their Pareto k. `terms` are the changed nodes."""
    old, diagnostics = fitted.model, fitted.diagnostics
    if not _within_reach(fitted, model):
        return None, None
    freed = np.flatnonzero(old.parameters & ~model.parameters)
    changed = np.union1d(terms, freed)
    if _may_decide_a_state(old, model, changed):
        return None, None
    if leaves_a_spread_loose(old, model, changed, fitted.draws):
        return None, None
    modes = tuple(_mode_after(fitted, model, changed, mode) for mode in diagnostics.minor_modes)
    if any(mode.matters for mode in modes):
        return None, None
    if (before := log_likelihood(fitted, terms, freed, settings)) is None:
        return None, None
    with np.errstate(invalid="ignore"):
        ratios = log_joint(model, fitted.draws, terms) - before
    # A term that is the same in every draw is a constraint, and may be all that hides another mode.
    if len(terms) and np.allclose(ratios, ratios[0], rtol=0, atol=1e-9):
        return None, None
    if fitted.weights is not None:
        ratios += np.log(fitted.weights)
    weights, k = smoothed_weights(ratios)
    efficiency = 1 / float(weights @ weights) / len(weights)
    if not (k <= MAX_PARETO_K and efficiency >= MIN_WEIGHT_EFFICIENCY) or _pins_down(ratios):
        return None, k
    above = old.ancestors(old.mask(old.parents(terms)))
    if _stretches_a_tail(fitted.draws.only(above & model.parameters).values, weights):
        return None, k
    ess = efficiency * (diagnostics.min_ess or len(weights))
    kept = Diagnostics(min_ess=ess, pareto_k=k, minor_modes=modes)
    draws, seed = fitted.draws.only(model.parameters), settings.for_task("predictions").seed
    return Posterior(model, draws, fitted.chains, seed, "reweighted", kept, weights), k


def _within_reach(fitted: Posterior, model: Model) -> bool:
    """Whether weights on the fit's draws could give the model's posterior, and are worth trying."""
    diagnostics = fitted.diagnostics
    # If the sampler meets a boundary, a source may be what sets it, and no weight sees beyond.
    has_boundary = diagnostics.divergences > MAX_DIVERGENT_SHARE * diagnostics.iterations
    drawn_exactly = diagnostics.min_ess is None or not model.parameters.any()
    return not (has_boundary or drawn_exactly or _may_gain_a_mode(model))


def _may_decide_a_state(old: Model, new: Model, changed: Ints) -> bool:
    """Whether the change bears on a discrete unknown that stays in the model.

    A decisive test result makes a patient diseased in every draw. The weights for leaving it out
    then look tame, but cannot bring back the other state.
    """
    if with_steps(old) is not None:
        return True
    staying = discrete_parameters(new)
    if not staying.any():
        return False
    above = old.ancestors(old.mask(np.append(changed, old.parents(changed))))
    # Any source can decide a switch, by way of the parameters that they share.
    return bool(staying[above].any() or len(switches(new)))


def _mode_after(fitted: Posterior, model: Model, nodes: Ints, mode: OtherMode) -> OtherMode:
    """Roughly what a minor mode weighs in the altered model, erring on the heavy side."""
    here = fitted.draws.thinned(mode.draws.count)
    there = mode.draws.only(fitted.model.parameters)
    there = there.joined(here.only(~fitted.model.mask(there.nodes)))
    with np.errstate(invalid="ignore"):
        own, other = (
            np.median(log_joint(model, draws, nodes) - log_joint(fitted.model, draws, nodes))
            for draws in (here, there)
        )
        gain = float(np.nan_to_num(other - own, nan=np.inf))
    # The mode will also move to a better place, which can gain it as much again.
    return replace(mode, log_ratio=mode.log_ratio + max(gain, 2 * gain))


def _may_gain_a_mode(model: Model) -> bool:
    """Heavy tails let other evidence take over at a distance, which only a refit searches for."""
    if model.parameters.sum() > other_modes.MAX_SIZE:
        return False
    relations = model.stochastic_rows(model.observed | model.parameters)
    freedoms = (model.fold(power(*r.args)) for r in relations if (power := r.family.tail_power))
    return any(not isinstance(k, Const) or (k.value < _NEARLY_NORMAL).any() for k in freedoms)


def _pins_down(log_ratios: Floats) -> bool:
    """Evidence that alone pins a direction gives half a chi-squared, even when k looks small.

    That has variance 0.5 and skewness 2.8, where a true k of 0.4 has variance 0.08.
    """
    finite = log_ratios[np.isfinite(log_ratios)]
    variance = finite.var()
    return bool(variance > 0.2 and np.mean((finite - finite.mean()) ** 3) > 2 * variance**1.5)


def _stretches_a_tail(values: Floats, weights: Floats) -> bool:
    """Whether the weights widen a parameter much, or favour the far draws of a heavy tail.

    The part of the tail that the draws never reached then matters too, as it does for the mean
    of a small meta-analysis, and the variance would be too small.
    """
    squares = (values - values.mean(axis=1, keepdims=True)) ** 2
    with np.errstate(all="ignore"):
        second, fourth = squares @ weights, squares**2 @ weights
        shift = values @ weights - values.mean(axis=1)
        wider = second - shift**2 > _MAX_WIDENING * squares.mean(axis=1)
        heavy = fourth > _HEAVY_KURTOSIS * second**2
        favoured = fourth > _MAX_TAIL_GROWTH * (squares**2).mean(axis=1)
    return bool((wider | (heavy & favoured)).any())
