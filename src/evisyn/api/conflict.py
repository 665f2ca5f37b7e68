"""`evisyn.conflict`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from evisyn.api.common import Names, announced, as_names
from evisyn.api.fit import analysis_of, posterior_of
from evisyn.errors import InputError, SamplingError
from evisyn.formats.analysis import Analysis
from evisyn.formats.data import DataInput
from evisyn.formats.networks import is_network
from evisyn.inference.altered import observed_sources
from evisyn.inference.posterior import Posterior
from evisyn.inference.tasks import DEFAULT_SEED, Progress, Settings, silent
from evisyn.questions.conflict.checks import Check, SourceCheck
from evisyn.questions.conflict.deviance import deviance
from evisyn.questions.conflict.plan import Request, plan, run_checks
from evisyn.report.conflict import ConflictResult
from evisyn.report.conflict_words import CHECK_NAMES
from evisyn.report.result import Provenance
from evisyn.report.words import listed


def conflict(
    model: Any,
    *data: DataInput,
    findings: Any = None,
    targets: Names = (),
    nodes: Names = (),
    method: Names = (),
    direct: Names = (),
    expansion: str | None = None,
    nuisance: str = "cut",
    dialect: str | None = None,
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Any:
    """Which evidence disagrees? Check sources and nodes for conflict, and rank them.

    Every p is two-sided, has a Monte Carlo error, and is adjusted by Holm's method among the checks
    of its kind. What cannot be checked has no p, and a note that says why.

    Parameters
    ----------
    nodes
        Elements, arrays (each element in turn), or groups such as ``"a[9],b[9]"`` to be split
        together. By default, everything that can be checked.
    method
        ``"source"`` predicts each source from the others. ``"split"`` estimates a node from its
        direct and its indirect evidence. ``"score"`` is the calibrated score check, and
        ``"score-randomised"`` the sequential one. The default is ``"score"`` if `nodes` are
        named, and otherwise all four.
    direct
        The sources that are direct evidence in the split of one node. By default the graph decides.
    expansion
        For a score check: ``"location"``, ``"scale"``, ``"dispersion"``, ``"tempering"`` or
        ``"tilt"``. By default one is chosen to suit each node.
    nuisance
        In a split, parameters that both sides need are ``"cut"`` (estimated from the indirect
        side alone) or ``"shared"`` in one joint fit.

    findings
        For a network file, the evidence, as a mapping or as ``"NODE=VALUE"``. The result is then a
        `NetworkConflictResult`, and otherwise a `ConflictResult`.
    targets
        Accepted as by the other verbs. No conflict check depends on a target.

    The other arguments are those of `fit`, whose result may be passed as `model`.

    Examples
    --------
    >>> conflict("example:exchangeable-20", nodes="theta").flagged_nodes[0]
    'theta[3]'
    """
    if is_network(model):
        from evisyn.api.network import conflict_network

        if nodes or direct or expansion or set(as_names(method or ())) - {"source"}:
            raise InputError(
                "A network is checked finding by finding; node checks need a BUGS model."
            )
        return conflict_network(model, *data, targets=targets, findings=findings)
    if findings:
        raise InputError("Findings are for a network file. A BUGS model takes its data from files.")
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    request = Request(
        nodes=as_names(nodes),
        methods=as_names(method or ()),
        direct=as_names(direct),
        expansion=expansion,
        nuisance=nuisance,
    )
    analysis = analysis_of(model, data, dialect)
    analysis.model.all_nodes(as_names(targets))
    observed_sources(analysis.model)
    planned = plan(analysis.model, request)
    posterior = posterior_of(model, analysis, settings)
    result = _result(analysis, posterior, run_checks(posterior, planned, settings), settings)
    asked = {
        "Methods": listed(request.chosen),
        "Nodes": listed(request.nodes, 30),
        "Direct evidence": listed(request.direct, 30),
        "Expansion": expansion,
        "Nuisance parameters": "split" in request.chosen and nuisance,
    }
    options = {**result.provenance.options, **{key: x for key, x in asked.items() if x}}
    return announced(replace(result, provenance=Provenance(analysis.hashes, options)))


def source_conflicts(
    analysis: Analysis,
    posterior: Posterior,
    checks: Mapping[str, SourceCheck | SamplingError],
    settings: Settings,
) -> ConflictResult:
    """The result for answers to `check_source`, from omissions that were made elsewhere."""
    answers = [
        Check(name=name, method="source", note=str(found), failed=True)
        if isinstance(found, SamplingError)
        else found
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
