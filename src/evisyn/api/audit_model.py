"""`audit` for a sampled model. It is apart so that a network need not import the sampler."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evisyn.api.common import Names, as_names
from evisyn.api.conflict_model import source_conflicts
from evisyn.api.explain_model import explain_result
from evisyn.api.fit import Fittable, analysis_of, fit_result, posterior_of
from evisyn.api.voi import voi_result
from evisyn.arrays import Ints
from evisyn.formats.bugs.events import with_events
from evisyn.formats.data.reading import DataInput
from evisyn.inference.alter.altered import for_each_omission, observed_sources
from evisyn.inference.settings import Settings
from evisyn.model.graph import Model
from evisyn.phrases import listed
from evisyn.questions.audit.result import AuditResult
from evisyn.questions.conflict.source import check_source
from evisyn.questions.explain.omission import influence_on
from evisyn.questions.fit.result import FitResult

_MAX_DEFAULT_TARGETS = 8
# The value of information needs more draws than a posterior table, and here they are cheap.
_SMALL_MODEL, _SMALL_MODEL_DRAWS = 30, 16_000


def audit_model(
    model: Fittable,
    data: Sequence[DataInput],
    targets: Names,
    dialect: str | None,
    settings: Settings,
) -> AuditResult:
    given = analysis_of(model, data, dialect)
    graph, named = with_events(given.model, as_names(targets) or given.targets)
    analysis = replace(given, model=graph)
    chosen = named if len(named) else _default_targets(analysis.model)
    observed = analysis.model.observed.any()
    sources = observed_sources(analysis.model) if observed or not analysis.file else []
    small = graph.parameters.sum() <= _SMALL_MODEL and not isinstance(model, FitResult)
    main = (
        replace(settings, draws=_SMALL_MODEL_DRAWS)
        if small and settings.draws is None
        else settings
    )
    posterior = replace(posterior_of(model, given, main), model=graph)
    fitted = fit_result(analysis, posterior, chosen, settings, everything=True)
    valued = voi_result(analysis, posterior, chosen, settings)
    questions: dict[str, Any] = {
        "influence": influence_on(posterior, chosen),
        "conflict": partial(check_source, fitted=posterior),
    }
    answers: dict[str, Any] = for_each_omission(posterior, sources, questions, settings)
    explained = explain_result(fitted, answers["influence"])
    conflicts = source_conflicts(analysis, posterior, answers["conflict"], settings)
    messages = list(fitted.warnings)
    if fitted.reliable:
        messages += [*explained.warnings, *conflicts.warnings, *valued.warnings]
    if not len(named):
        used = listed(analysis.model.names(chosen), _MAX_DEFAULT_TARGETS)
        messages.append(f"No target was named, so these were used: {used}. Choose with --target.")
    return AuditResult(
        title=analysis.title,
        provenance=fitted.provenance,
        warnings=messages,
        reliable=fitted.reliable,
        fit=fitted,
        explain=explained,
        conflict=conflicts,
        voi=valued,
    )


def _default_targets(model: Model) -> Ints:
    """The parameters of the smallest arrays, which are the population-level ones as a rule."""
    nodes = np.flatnonzero(model.parameters if model.parameters.any() else model.unknown)
    sizes = [model.variable_of(node).nodes.size for node in nodes[:5000]]
    return nodes[np.argsort(sizes, kind="stable")[:_MAX_DEFAULT_TARGETS]]
