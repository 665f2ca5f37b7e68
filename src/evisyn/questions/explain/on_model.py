"""`explain` for a sampled model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evisyn.errors import InputError, SamplingError
from evisyn.formats.bugs.events import is_event, with_events
from evisyn.inference.alter.altered import for_each_omission, observed_sources
from evisyn.inference.settings import Settings
from evisyn.phrases import option
from evisyn.questions.explain.answer import ExplainAnswer
from evisyn.questions.explain.measures import Thresholds
from evisyn.questions.explain.omission import Omission, influence_on
from evisyn.questions.explain.options import VALUES_EACH_SIDE, ExplainOptions
from evisyn.questions.explain.subsets import (
    Moments,
    chosen_sources,
    moments_without,
    subset_moments,
)
from evisyn.questions.explain.subsets_answer import SourceSubsets
from evisyn.questions.explain.what_if import observation_of, reobserve
from evisyn.questions.explain.what_if_answer import Reobservations
from evisyn.questions.fit.answer import FitAnswer
from evisyn.questions.fit.on_model import tabulated
from evisyn.questions.sampled import AuditPart
from evisyn.subjects.model import ModelSubject


def answer(subject: ModelSubject, options: ExplainOptions, settings: Settings) -> ExplainAnswer:
    subject, chosen = subject.observing(options["findings"]).with_targets(options["targets"])
    names, versus = subject.model.names(chosen), options["versus"]
    if not names:
        raise InputError(f"Say which quantity to explain, with {option('targets')}.")
    if versus and not (is_event(versus) and any(map(is_event, names))):
        raise InputError(
            f"{option('versus')} compares two events, as in {option('targets', 'd < 0')} with "
            f"{option('versus', 'd > 1')}."
        )
    if options["values"] != VALUES_EACH_SIDE and not options["what_if"]:
        raise InputError(f"{option('values')} applies only with {option('what_if')}.")
    thresholds = Thresholds(options["importance"], options["sufficiency"])
    model, rival = with_events(subject.model, [versus] if versus else [])
    sources = observed_sources(model)
    wanted = options["subsets"] or (("all",) if versus else ())
    members = [source.name for source in chosen_sources(model, sources, wanted)]
    observations = [observation_of(model, text) for text in dict.fromkeys(options["what_if"])]
    if members and (notify := options["notify"]):
        notify(
            f"The subsets of {len(members)} sources need {2 ** len(members) - 1} posteriors beside "
            "the main fit. Each is a refit, unless reweighting is safe."
        )

    posterior = replace(subject.fitted(settings), model=model)
    compared = np.concatenate([chosen, rival])
    fit = tabulated(posterior, chosen, settings)
    questions: dict[str, Any] = {"explain": influence_on(posterior, chosen, fit.tails)}
    if members:
        questions["moments"] = partial(moments_without, compared)
    answers = for_each_omission(posterior, sources, questions, settings)
    found = _explained(fit, answers["explain"])
    found = replace(found, thresholds=thresholds)
    if members:
        fits = subset_moments(posterior, members, compared, answers["moments"], settings)
        left = model.drop(*members).observed.any()
        subsets = SourceSubsets(members, bool(left), names, versus, fits, thresholds)
        found = _warned(replace(found, source_subsets=subsets), fits, "subsets")
    if observations:
        level, events = options["level"], [at for at, name in enumerate(names) if is_event(name)]
        varied = [
            reobserve(posterior, one, chosen, events, level, options["values"], settings)
            for one in observations
        ]
        fits = [point for one in varied for point in one.points.values()]
        found = replace(found, reobservations=Reobservations(names, level, varied))
        found = _warned(found, fits, "what-if values")
    return found


def audited(subject: ModelSubject, fit: FitAnswer, settings: Settings) -> AuditPart:
    return AuditPart(partial(_explained, fit), influence_on(fit.sample, fit.targets, fit.tails))


def _warned(found: ExplainAnswer, fits: Sequence[Moments], what: str) -> ExplainAnswer:
    failed = sum(one.method == "failed" for one in fits)
    message = f"The model could not be fitted for {failed} of the {len(fits)} {what}."
    return replace(found, warnings=[*found.warnings, message]) if failed else found


def _explained(fit: FitAnswer, omissions: Mapping[str, Omission | SamplingError]) -> ExplainAnswer:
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
    warnings = [*fit.warnings, *failures, *extremes]
    return ExplainAnswer(sample=fit.sample, warnings=warnings, fit=fit, omissions=omissions)
