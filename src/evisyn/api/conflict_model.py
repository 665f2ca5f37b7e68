"""`evisyn.conflict` for a sampled model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evisyn.api.common import Names, as_names
from evisyn.api.fit import Fittable, analysis_of, posterior_of
from evisyn.errors import SamplingError
from evisyn.formats.bugs.events import with_events
from evisyn.formats.data.reading import DataInput
from evisyn.formats.project.analysis import Analysis
from evisyn.inference.alter.altered import observed_sources
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.phrases import listed
from evisyn.questions.conflict.checks import Check, SourceCheck
from evisyn.questions.conflict.deviance import deviance
from evisyn.questions.conflict.plan import Request, plan, run_checks
from evisyn.questions.conflict.result import ConflictResult
from evisyn.questions.conflict.words import CHECK_NAMES
from evisyn.report.result import Provenance


def conflict_model(
    model: Fittable,
    data: Sequence[DataInput],
    *,
    targets: Names,
    nodes: Names,
    method: Names,
    direct: Names,
    without: Names,
    expansion: str | None,
    nuisance: str,
    dialect: str | None,
    settings: Settings,
) -> ConflictResult:
    request = Request(
        nodes=as_names(nodes),
        methods=as_names(method or ()),
        direct=as_names(direct),
        expansion=expansion,
        nuisance=nuisance,
    )
    analysis = analysis_of(model, data, dialect)
    with_events(analysis.model, as_names(targets))
    if left_out := as_names(without):
        title = f"{analysis.title}, without {listed(left_out)}"
        model = analysis = replace(analysis, title=title, model=analysis.model.drop(*left_out))
    observed_sources(analysis.model)
    planned = plan(analysis.model, request)
    posterior = posterior_of(model, analysis, settings)
    result = _result(analysis, posterior, run_checks(posterior, planned, settings), settings)
    asked = {
        "Methods": listed(request.chosen),
        "Nodes": listed(request.nodes, 30),
        "Direct evidence": listed(request.direct, 30),
        "Left out": listed(left_out, 30),
        "Expansion": expansion,
        "Nuisance parameters": "split" in request.chosen and nuisance,
    }
    options = {**result.provenance.options, **{key: x for key, x in asked.items() if x}}
    return replace(result, provenance=Provenance(analysis.hashes, options))


def source_conflicts(
    analysis: Analysis,
    posterior: Posterior,
    checks: Mapping[str, SourceCheck | SamplingError],
    settings: Settings,
) -> ConflictResult:
    """The result for answers to `check_source`, from omissions that were made elsewhere."""
    answers = [
        Check.without_p(name, "source", found) if isinstance(found, SamplingError) else found
        for name, found in checks.items()
    ]
    return _result(analysis, posterior, answers, settings)


def _result(
    analysis: Analysis, posterior: Posterior, checks: Sequence[Check], settings: Settings
) -> ConflictResult:
    diagnostics = posterior.diagnostics
    failures = [
        f"The model could not be fitted without {check.name}. {check.note}"
        if check.method == "source"
        else f"The {CHECK_NAMES[check.method]} of {check.name} could not be fitted. {check.note}"
        for check in checks
        if check.failed
    ]
    kept = settings.draws or f"default ({posterior.draws.count} kept)"
    return ConflictResult(
        title=analysis.title,
        provenance=Provenance(analysis.hashes, {"Seed": settings.seed, "Draws": kept}),
        warnings=[*diagnostics.problems, *diagnostics.notes, *analysis.model.notes, *failures],
        reliable=diagnostics.reliable,
        analysis=analysis,
        diagnostics=diagnostics,
        checks=checks,
        fit_measures=deviance(posterior),
    )
