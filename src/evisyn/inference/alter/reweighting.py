"""Importance weights that carry a fit's draws over to an altered model, and when to trust them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.inference.alter.marginal_likelihood import log_likelihood
from evisyn.inference.checks import other_modes
from evisyn.inference.checks.verdict import Diagnostics, OtherMode
from evisyn.inference.density import log_joint
from evisyn.inference.discrete.ranges import discrete_parameters
from evisyn.inference.discrete.rounding import with_steps
from evisyn.inference.discrete.switches import switches
from evisyn.inference.nuts.chains import MAX_DIVERGENT_SHARE
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.inference.spreads import leaves_a_spread_loose
from evisyn.model.expressions import Const
from evisyn.model.model import Model
from evisyn.numerics.weights import Weights

_NEARLY_NORMAL = 30


class Refusal(NamedTuple):
    """Why weights cannot give a posterior."""

    reason: str
    pareto_k: float | None = None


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
) -> Posterior | Refusal:
    """The posterior, if weights can give it. `terms` are the changed nodes."""
    old, diagnostics = fitted.model, fitted.diagnostics
    freed = np.flatnonzero(old.parameters & ~model.parameters)
    changed = np.union1d(terms, freed)
    if reason := _structural_fault(fitted, model, changed):
        return Refusal(reason)
    modes = tuple(_mode_after(fitted, model, changed, mode) for mode in diagnostics.minor_modes)
    if any(mode.matters for mode in modes):
        return Refusal("a minor mode may come to matter")
    if (before := log_likelihood(fitted, terms, freed, settings)) is None:
        return Refusal("the discrete unknowns that only it informs cannot be summed out")
    with np.errstate(invalid="ignore"):
        ratios = log_joint(model, fitted.draws, terms) - before
    if len(terms) and np.allclose(ratios, ratios[0], rtol=0, atol=1e-9):
        return Refusal("it acts as a constraint, and may be all that hides another mode")
    if fitted.weights is not None:
        ratios += np.log(fitted.weights)
    weights = Weights.of(ratios)
    above = old.ancestors(old.mask(old.parents(terms))) & model.parameters
    if reason := weights.fault() or weights.fault_in_tails(ratios, fitted.draws.only(above).values):
        return Refusal(reason, weights.pareto_k)
    ess = weights.efficiency * (diagnostics.min_ess or len(ratios))
    kept = Diagnostics(min_ess=ess, pareto_k=weights.pareto_k, minor_modes=modes)
    draws, seed = fitted.draws.only(model.parameters), settings.for_task("predictions").seed
    return Posterior(model, draws, fitted.chains, seed, "reweighted", kept, weights.values)


def _structural_fault(fitted: Posterior, model: Model, changed: Ints) -> str | None:
    """What rules weights out, however even they may look."""
    diagnostics = fitted.diagnostics
    if diagnostics.min_ess is None or not model.parameters.any():
        return "exact draws cost no more than weights"
    if diagnostics.divergences > MAX_DIVERGENT_SHARE * diagnostics.iterations:
        return "the posterior reaches a hard limit, and no weight sees beyond it"
    if _may_decide_a_state(fitted.model, model, changed):
        return "it may decide a discrete unknown"
    if _may_gain_a_mode(model):
        return "a heavy-tailed distribution or a mixture may open another mode"
    if leaves_a_spread_loose(fitted.model, model, changed, fitted.draws):
        return "it is one of few sources that inform a spread"
    return None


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
    """Heavy tails let other evidence take over at a distance, which only a refit searches for.

    A mixture has them too, once its discrete unknowns are summed out.
    """
    if model.parameters.sum() > other_modes.MAX_SIZE:
        return False
    if discrete_parameters(model).any():
        return True
    relations = model.stochastic_rows(model.observed | model.parameters)
    freedoms = (model.fold(power(*r.args)) for r in relations if (power := r.family.tail_power))
    return any(not isinstance(k, Const) or (k.value < _NEARLY_NORMAL).any() for k in freedoms)
