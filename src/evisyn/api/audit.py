"""`evisyn.audit`."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from evisyn.api.common import Names, announced, as_names
from evisyn.api.conflict_model import source_conflicts
from evisyn.api.explain_model import explain_result
from evisyn.api.fit import Fittable, analysis_of, fit_result, posterior_of
from evisyn.api.voi import voi_result
from evisyn.arrays import Ints
from evisyn.errors import InputError
from evisyn.formats.data import DataInput
from evisyn.formats.events import with_events
from evisyn.formats.networks import is_network
from evisyn.inference.altered import for_each_omission, observed_sources
from evisyn.inference.tasks import DEFAULT_SEED, Progress, Settings, silent
from evisyn.model.graph import Model
from evisyn.questions.conflict.source import check_source
from evisyn.questions.explain.omission import influence_on
from evisyn.report.audit import AuditResult
from evisyn.report.fit import FitResult
from evisyn.report.words import listed

if TYPE_CHECKING:
    from evisyn.report.network import NetworkAuditResult

_MAX_DEFAULT_TARGETS = 8
# The value of information needs more draws than a posterior table, and here they are cheap.
_SMALL_MODEL, _SMALL_MODEL_DRAWS = 30, 16_000


def audit(
    model: Fittable,
    *data: DataInput,
    targets: Names = (),
    findings: Any = None,
    dialect: str | None = None,
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> "AuditResult | NetworkAuditResult":
    """Fit a model, and ask what drives the answer, what conflicts and what is worth learning.

    The result holds the results of `fit`, `explain`, `conflict` (by source) and `voi`, as
    attributes of those names, and one report. The arguments are those of `fit`. A Bayesian
    network is audited exactly, given its `findings`.

    Examples
    --------
    >>> result = audit("example:hiv-pregnancy", targets="e")
    >>> result.findings["finding"][0]
    'y[5]'
    """
    if is_network(model):
        from evisyn.api.network import audit_network

        return audit_network(model, *data, targets=targets, findings=findings)  # type: ignore[arg-type]
    if findings:
        raise InputError("Findings are for networks. A BUGS model's evidence is in its data.")
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    given = analysis_of(model, data, dialect)
    graph, named = with_events(given.model, as_names(targets) or given.targets)
    analysis = replace(given, model=graph)
    chosen = named if len(named) else _default_targets(analysis.model)
    observed = analysis.model.observed.any()
    sources = observed_sources(analysis.model) if observed or not analysis.file else []
    small = graph.parameters.sum() <= _SMALL_MODEL and not isinstance(model, FitResult)
    main = replace(settings, draws=_SMALL_MODEL_DRAWS) if small and draws is None else settings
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
    return announced(
        AuditResult(
            title=analysis.title,
            provenance=fitted.provenance,
            warnings=messages,
            reliable=fitted.reliable,
            fit=fitted,
            explain=explained,
            conflict=conflicts,
            voi=valued,
        )
    )


def _default_targets(model: Model) -> Ints:
    """The parameters of the smallest arrays, which are the population-level ones as a rule."""
    nodes = np.flatnonzero(model.parameters if model.parameters.any() else model.unknown)
    sizes = [model.variable_of(node).nodes.size for node in nodes[:5000]]
    return nodes[np.argsort(sizes, kind="stable")[:_MAX_DEFAULT_TARGETS]]
