"""`explain` for a sampled model. It is apart so that a network need not import the sampler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from evisyn.api.common import Names, as_names
from evisyn.api.fit import analysis_of, fit_result, posterior_of
from evisyn.errors import InputError, SamplingError
from evisyn.formats.bugs.events import is_event, with_events
from evisyn.formats.project.analysis import Analysis
from evisyn.inference.alter.altered import for_each_omission, observed_sources
from evisyn.inference.settings import Settings
from evisyn.phrases import listed
from evisyn.questions.explain.measures import Thresholds
from evisyn.questions.explain.omission import Omission, influence_on
from evisyn.questions.explain.result import ExplainResult
from evisyn.questions.explain.subsets import Moments, chosen_sources, moments, subset_moments
from evisyn.questions.explain.subsets_result import SourceSubsets
from evisyn.questions.explain.what_if import MAX_VALUES_EACH_SIDE, observation_of, reobserve
from evisyn.questions.explain.what_if_result import Reobservations
from evisyn.questions.fit.result import FitResult

if TYPE_CHECKING:
    from evisyn.model.network.findings import FindingsInput


def explain_model(
    given: Any,
    data: Sequence[Any],
    *,
    targets: Names,
    findings: FindingsInput | None,
    versus: str | None,
    subsets: Names,
    what_if: Names,
    values: int,
    level: float,
    thresholds: Thresholds,
    dialect: str | None,
    settings: Settings,
    notify: Callable[[str], None] | None,
) -> ExplainResult:
    analysis = analysis_of(given, data, dialect)
    if findings:
        given = analysis = _observing(analysis, findings)
    graph, chosen = with_events(analysis.model, as_names(targets) or analysis.targets)
    names = graph.names(chosen)
    _check_options(names, versus, values, level)
    graph, rival = with_events(graph, [versus] if versus else [])
    sources = observed_sources(graph)
    wanted = as_names(subsets) or (("all",) if versus else ())
    members = [source.name for source in chosen_sources(graph, sources, wanted)]
    observations = [observation_of(graph, text) for text in dict.fromkeys(as_names(what_if))]
    if members and notify:
        notify(
            f"The subsets of {len(members)} sources need {2 ** len(members) - 1} posteriors beside "
            "the main fit. Each is a refit, unless reweighting is safe."
        )

    posterior = replace(posterior_of(given, analysis, settings), model=graph)
    compared = np.concatenate([chosen, rival])
    questions: dict[str, Any] = {"influence": influence_on(posterior, chosen)}
    if members:
        questions["moments"] = partial(moments, compared)
    answers = for_each_omission(posterior, sources, questions, settings)
    fit = fit_result(replace(analysis, model=graph), posterior, chosen, settings)
    result = replace(explain_result(fit, answers["influence"]), thresholds=thresholds)
    options: dict[str, object] = {
        "Findings": findings,
        "Versus": versus,
        "Subsets": listed(members, 8),
    }
    if members:
        fits = subset_moments(posterior, members, compared, answers["moments"], settings)
        left = graph.drop(*members).observed.any()
        subset_part = SourceSubsets(members, bool(left), names, versus, fits, thresholds)
        result = _warned(replace(result, source_subsets=subset_part), fits, "subsets")
    if observations:
        events = [position for position, name in enumerate(names) if is_event(name)]
        varied = [
            reobserve(posterior, one, chosen, events, level, values, settings)
            for one in observations
        ]
        fits = [found for one in varied for found in one.points.values()]
        result = replace(result, reobservations=Reobservations(names, level, varied))
        result = _warned(result, fits, "what-if values")
        options |= {"What if": listed(as_names(what_if), 30), "Values": values, "Level": level}
    options |= {"Importance": thresholds.importance, "Sufficiency": thresholds.sufficiency}
    recorded = {**result.provenance.options, **{k: v for k, v in options.items() if v}}
    return replace(result, provenance=replace(result.provenance, options=recorded))


def _observing(analysis: Analysis, findings: FindingsInput) -> Analysis:
    model = analysis.model
    stated: dict[int, float] = {}
    if hasattr(findings, "items"):
        pairs = list(findings.items())
    else:
        pairs = [text.partition("=")[::2] for text in as_names(findings)]
    for name, value in pairs:
        try:
            numbers = np.asarray(value, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"Write the finding on {name} as {name}=NUMBER.") from None
        model, nodes = model.observe(name, numbers), model.nodes(name)
        for node, new in zip(nodes.tolist(), model.data[nodes].tolist(), strict=True):
            if (old := stated.setdefault(node, new)) != new:
                raise InputError(f"{model.name(node)} is given twice, as {old:g} and as {new:g}.")
    return replace(analysis, model=model)


def _check_options(targets: Sequence[str], versus: str | None, values: int, level: float) -> None:
    if not targets:
        raise InputError("Say which quantity to explain, with --target (in Python, targets=).")
    if versus and not (is_event(versus) and any(map(is_event, targets))):
        raise InputError("--versus compares two events, as in --target 'd < 0' --versus 'd > 1'.")
    if not 1 <= values <= MAX_VALUES_EACH_SIDE:
        message = f"The number of values is {values}, but must be 1 to {MAX_VALUES_EACH_SIDE}."
        raise InputError(message)
    if not 0.001 <= level <= 0.999:
        raise InputError(f"The level is {level:g}, but must be between 0.001 and 0.999.")


def _warned(result: ExplainResult, fits: Sequence[Moments], what: str) -> ExplainResult:
    failed = sum(found.method == "failed" for found in fits)
    message = f"The model could not be fitted for {failed} of the {len(fits)} {what}."
    return replace(result, warnings=[*result.warnings, message]) if failed else result


def explain_result(
    fit: FitResult, omissions: Mapping[str, Omission | SamplingError]
) -> ExplainResult:
    """The omissions must be answers to `influence_on`, for the targets of `fit`."""
    failures = [
        f"The model could not be fitted without {source}. {error}"
        for source, error in omissions.items()
        if isinstance(error, SamplingError)
    ]
    extremes = [
        f"{row['name']} holds in {'every' if row['mean'] else 'no'} draw, so its probability is "
        "too extreme for these draws to resolve. Ask for more, or explain the quantity itself."
        for row in fit.rows[: fit.headline]
        if is_event(row["name"]) and row["mean"] in (0, 1)
    ]
    return ExplainResult(
        title=fit.title,
        provenance=fit.provenance,
        warnings=[*fit.warnings, *failures, *extremes],
        reliable=fit.reliable,
        fit=fit,
        omissions=omissions,
    )
