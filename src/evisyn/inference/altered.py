"""The posterior under altered evidence: a reweighted fit where that is safe, or else a refit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from scipy.special import logsumexp

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, SamplingError
from evisyn.inference import other_modes
from evisyn.inference.centring import choose_centring
from evisyn.inference.coordinates import sampling_form
from evisyn.inference.discrete.edges import rules_out_values
from evisyn.inference.posterior import Diagnostics, Posterior
from evisyn.inference.psis import smoothed_weights
from evisyn.inference.run import MAX_DIVERGENT_SHARE
from evisyn.inference.sampler import BUDGET_SECONDS, sample
from evisyn.inference.tasks import Settings, run_tasks
from evisyn.model.evaluator import Draws, evaluate_expression, log_densities
from evisyn.model.expressions import Const
from evisyn.model.graph import Model
from evisyn.model.sources import Source

T = TypeVar("T")

# Stricter than the usual 0.7, because variances and tail areas are wanted, not only means.
MAX_PARETO_K = 0.4
MIN_WEIGHT_EFFICIENCY = 0.25
_NEARLY_NORMAL = 30
_PROPOSALS, _MAX_INTEGRATED, _PROPOSAL_FREEDOM = 7, 12, 8


def altered_posterior(fitted: Posterior, model: Model, settings: Settings) -> Posterior:
    """The posterior of an alteration of `fitted.model`. Raises `SamplingError` if unreliable."""
    reweighted, k = _reweighted(fitted, model, settings)
    if reweighted is not None:
        return reweighted
    if not fitted.diagnostics.reliable:
        raise SamplingError("It was not tried, because the main fit is not reliable.")
    start = fitted.draws if fitted.weights is None else None
    try:
        refit = sample(model, settings, start=start, budget=BUDGET_SECONDS / 3)
    except InputError as error:
        # The user's own model was accepted, so this must not stop the other alterations.
        raise SamplingError(str(error)) from None
    if not refit.diagnostics.reliable:
        raise SamplingError(" ".join(refit.diagnostics.problems))
    return replace(refit, method="refit", diagnostics=replace(refit.diagnostics, pareto_k=k))


def observed_sources(model: Model) -> list[Source]:
    """The sources whose likelihood counts. Refuses a model that has none."""
    sources = [source for source in model.sources.values() if model.observed[source.nodes].any()]
    if not sources:
        raise InputError("The model has no observations. Are its data files missing?")
    return sources


def for_each_omission(
    fitted: Posterior,
    sources: Sequence[Source],
    questions: Mapping[str, Callable[[Posterior, Source, Settings], T]],
    settings: Settings,
) -> dict[str, dict[str, T | SamplingError]]:
    """Put each question to the posterior without each source. Answers are by question, then source.

    The questions run inside the tasks, so that only a few posteriors are held at a time.
    """
    tasks = {source.name: partial(_omit, fitted, source, questions) for source in sources}
    results = run_tasks("Leaving out each source", tasks, settings)
    return {
        question: {
            name: found if isinstance(found, SamplingError) else found[question]
            for name, found in results.items()
        }
        for question in questions
    }


def _omit(
    fitted: Posterior,
    source: Source,
    questions: Mapping[str, Callable[[Posterior, Source, Settings], T]],
    settings: Settings,
) -> dict[str, T]:
    without = altered_posterior(fitted, fitted.model.drop(source.name), settings)
    return {name: ask(without, source, settings.for_task(name)) for name, ask in questions.items()}


def _reweighted(
    fitted: Posterior, model: Model, settings: Settings
) -> tuple[Posterior | None, float | None]:
    old, diagnostics = fitted.model, fitted.diagnostics
    if not _within_reach(fitted, model):
        return None, None
    moved = np.nan_to_num(old.constant_values) != np.nan_to_num(model.constant_values)
    changed = (model.weights != old.weights) | moved
    if moved.any():
        changed |= old.descendants(moved, stop=old.stochastic)
    terms = np.flatnonzero(changed & (old.observed | model.observed | model.parameters))
    if rules_out_values(old, fitted.draws, terms[old.observed[terms] | old.parameters[terms]]):
        return None, None
    freed = np.flatnonzero(old.parameters & ~model.parameters)
    before = _integrated(fitted, terms, freed, settings)
    with np.errstate(invalid="ignore"):
        ratios = _log_likelihood(model, fitted.draws, terms) - before
    if fitted.weights is not None:
        ratios += np.log(fitted.weights)
    weights, k = smoothed_weights(ratios)
    efficiency = 1 / float(weights @ weights) / len(weights)
    if not (k <= MAX_PARETO_K and efficiency >= MIN_WEIGHT_EFFICIENCY) or _pins_down(ratios):
        return None, k
    kept = Diagnostics(min_ess=efficiency * (diagnostics.min_ess or len(weights)), pareto_k=k)
    draws, seed = fitted.draws.only(model.parameters), settings.for_task("predictions").seed
    return Posterior(model, draws, fitted.chains, seed, "reweighted", kept, weights), k


def _within_reach(fitted: Posterior, model: Model) -> bool:
    """Whether weights on the fit's draws could give the model's posterior, and are worth trying."""
    old, diagnostics = fitted.model, fitted.diagnostics
    same_graph = model.relations is old.relations and np.array_equal(model.constant, old.constant)
    if not same_graph or not model.parameters.any() or (model.parameters & ~old.parameters).any():
        return False
    # If the sampler meets a hard edge, a source may be what sets it, and no weight sees beyond.
    has_edge = diagnostics.divergences > MAX_DIVERGENT_SHARE * diagnostics.iterations
    drawn_exactly = diagnostics.min_ess is None
    return diagnostics.reliable and not (has_edge or drawn_exactly or _may_gain_a_mode(model))


def _may_gain_a_mode(model: Model) -> bool:
    """Heavy tails let other evidence take over at a distance, which only a refit searches for."""
    if model.parameters.sum() > other_modes.MAX_SIZE:
        return False
    heavy = (
        r
        for r in model.stochastic_rows(model.observed | model.parameters)
        if r.distribution == "dt"
    )
    freedoms = (model.fold(relation.args[2]) for relation in heavy)
    return any(not isinstance(k, Const) or (k.value < _NEARLY_NORMAL).any() for k in freedoms)


def _pins_down(log_ratios: Floats) -> bool:
    """Evidence that alone pins a direction gives half a chi-squared, even when k looks small.

    That has variance 0.5 and skewness 2.8, where a true k of 0.4 has variance 0.08.
    """
    finite = log_ratios[np.isfinite(log_ratios)]
    variance = finite.var()
    return bool(variance > 0.2 and np.mean((finite - finite.mean()) ** 3) > 2 * variance**1.5)


def _log_likelihood(model: Model, draws: Draws, nodes: Ints) -> Floats:
    nodes = nodes[(model.observed | model.parameters)[nodes]]
    total: Floats = model.weights[nodes] @ log_densities(model, draws, nodes)
    return total


def _integrated(fitted: Posterior, terms: Ints, freed: Ints, settings: Settings) -> Floats:
    """The log likelihood of `terms`, with the parameters that only they inform integrated out.

    Without this, leaving out a trial with its own baseline would always need a refit. The
    integral is an importance average that includes the posterior's own draw, which makes its
    reciprocal unbiased however few the proposals.
    """
    model, chosen = fitted.model, fitted.model.mask(freed)
    discrete = any(relation.family.discrete for relation in model.stochastic_rows(chosen))
    if discrete or not 0 < len(freed) <= _MAX_INTEGRATED:
        return _log_likelihood(model, fitted.draws, terms)
    nodes = np.union1d(terms, freed)
    read = np.concatenate([nodes, *(r.parents.ravel() for r in model.relations_of(nodes))])
    draws = fitted.draws.only(model.ancestors(model.mask(read), stop=model.stochastic))
    # Partly centred effects keep their shape as their scale changes, so one proposal serves.
    form = sampling_form(
        model, choose_centring(model, draws.take(slice(None, None, 8)), chosen), chosen
    )
    own = form.from_free(form.unconstrain(draws))
    try:
        proposed, log_proposal = _with_proposals(own, settings.rng("integration"))
    except np.linalg.LinAlgError:
        return _log_likelihood(model, fitted.draws, terms)
    others = draws.only(~chosen)
    trial = Draws(others.nodes, np.tile(others.values, _PROPOSALS + 1)).joined(
        Draws(form.nodes, proposed)
    )
    joint = _log_likelihood(form.model, trial, nodes)
    for factor in form.model.factors[len(model.factors) :]:
        joint += evaluate_expression(form.model, trial, factor.log_value, factor.rows).sum(axis=0)
    ratios = np.where(np.isnan(joint), -np.inf, joint) - log_proposal
    return np.asarray(logsumexp(ratios.reshape(-1, draws.count), axis=0))


def _with_proposals(own: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The draws, then more from a t distribution like them; and its log density, unscaled."""
    size, count, freedom = len(own), _PROPOSALS * own.shape[1], _PROPOSAL_FREEDOM
    centre, root = own.mean(axis=1, keepdims=True), np.linalg.cholesky(np.atleast_2d(np.cov(own)))
    fresh = rng.standard_normal((size, count)) / np.sqrt(rng.chisquare(freedom, count) / freedom)
    standard = np.hstack([np.linalg.solve(root, own - centre), fresh])
    return centre + root @ standard, -(freedom + size) / 2 * np.log1p(
        (standard**2).sum(axis=0) / freedom
    )
