"""The posterior under altered evidence: a reweighted fit where that is safe, or else a refit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from evisyn.arrays import Bools
from evisyn.errors import InputError, SamplingError
from evisyn.inference.alter.reweighting import Refusal, changed_nodes, reweighted
from evisyn.inference.posterior import Posterior
from evisyn.inference.sampler import BUDGET_SECONDS, sample
from evisyn.inference.settings import Settings
from evisyn.inference.tasks import run_tasks
from evisyn.model.model import Model
from evisyn.model.sources import Source

_QUICK_DRAWS = 8000


def altered_posterior(fitted: Posterior, model: Model, settings: Settings) -> Posterior:
    """The posterior of an alteration of `fitted.model`. Raises `SamplingError` if unreliable."""
    if not fitted.diagnostics.reliable:
        raise SamplingError("It was not tried, because the main fit is not reliable.")
    changed, refusal = changed_nodes(fitted.model, model), Refusal("it changes the model's form")
    if changed is not None:
        found = reweighted(fitted, model, np.flatnonzero(changed), settings)
        if isinstance(found, Posterior):
            return found
        refusal = found
    if changed is None or fitted.weights is not None or model.factors:
        refit = _refit(fitted, model, settings)
    else:
        refit = _refit_part(fitted, model, _connected(fitted.model, changed), settings)
    diagnostics = replace(refit.diagnostics, pareto_k=refusal.pareto_k, refit_reason=refusal.reason)
    return replace(refit, model=model, method="refit", diagnostics=diagnostics)


def _connected(model: Model, nodes: Bools) -> Bools:
    """The stochastic nodes that the posterior ties to these, however indirectly."""
    while True:
        above = model.ancestors(nodes | model.mask(model.parents(np.flatnonzero(nodes))))
        wider = nodes | (above | model.descendants(above)) & (model.parameters | model.observed)
        if np.array_equal(wider, nodes):
            return nodes
        nodes = wider


def _refit_part(fitted: Posterior, model: Model, part: Bools, settings: Settings) -> Posterior:
    """The rest of the model is independent of this part, so it keeps its draws."""
    kept = fitted.draws.only(model.parameters & ~part)
    if not len(kept.nodes):
        return _refit(fitted, model, settings)
    alone = replace(model, weights=np.where(model.observed & ~part, 0.0, model.weights))
    refit = _refit(fitted, alone, settings)
    count = min(refit.draws.count, kept.count)
    return replace(refit, draws=refit.draws.thinned(count).joined(kept.thinned(count)))


def _refit(fitted: Posterior, model: Model, settings: Settings) -> Posterior:
    start = fitted.draws if fitted.weights is None else None
    if fitted.program and fitted.quick:
        settings = replace(settings, draws=settings.draws or _QUICK_DRAWS)
    try:
        refit = sample(model, settings, start=start, budget=BUDGET_SECONDS / 3)
    except InputError as error:
        # The user's own model was accepted, so this must not stop the other alterations.
        raise SamplingError(str(error)) from None
    if not refit.diagnostics.reliable:
        raise SamplingError(" ".join(refit.diagnostics.problems))
    return refit


def observed_sources(model: Model) -> list[Source]:
    """The sources whose likelihood counts. Refuses a model that has none."""
    sources = [source for source in model.sources.values() if model.observed[source.nodes].any()]
    if not sources:
        raise InputError("The model has no observations. Are its data files missing?")
    return sources


def for_each_omission[T](
    fitted: Posterior,
    sources: Sequence[Source],
    questions: Mapping[str, Callable[[Posterior, Source, Settings], T]],
    settings: Settings,
) -> dict[str, dict[str, T | SamplingError]]:
    """Put each question to the posterior without each source. Answers are by question, then source.

    The questions run inside the tasks, so that only a few posteriors are held at a time.
    """
    tasks = {source.name: partial(_omit, fitted, source, questions) for source in sources}
    results = run_tasks("omissions", tasks, settings, stage="Leaving out each source")
    return {
        question: {
            name: found if isinstance(found, SamplingError) else found[question]
            for name, found in results.items()
        }
        for question in questions
    }


def _omit[T](
    fitted: Posterior,
    source: Source,
    questions: Mapping[str, Callable[[Posterior, Source, Settings], T]],
    settings: Settings,
) -> dict[str, T]:
    without = altered_posterior(fitted, fitted.model.drop(source.name), settings)
    return {name: ask(without, source, settings.for_task(name)) for name, ask in questions.items()}
