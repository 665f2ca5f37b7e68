"""`conflict` for a sampled model."""

from collections.abc import Mapping, Sequence
from functools import partial

from evisyn.arrays import Ints
from evisyn.errors import InputError, SamplingError
from evisyn.inference.alter.altered import observed_sources
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.phrases import option
from evisyn.questions.conflict.answer import ConflictAnswer
from evisyn.questions.conflict.checks import Check, SourceCheck
from evisyn.questions.conflict.deviance import HasDeviance, deviance
from evisyn.questions.conflict.options import ConflictOptions
from evisyn.questions.conflict.plan import Request, plan, run_checks
from evisyn.questions.conflict.source import check_source
from evisyn.questions.conflict.words import CHECK_NAMES
from evisyn.questions.fit.answer import FitAnswer
from evisyn.questions.sampled import AuditPart
from evisyn.subjects.model import ModelSubject


def answer(subject: ModelSubject, options: ConflictOptions, settings: Settings) -> ConflictAnswer:
    request = Request(
        nodes=options["nodes"],
        methods=options["method"],
        direct=options["direct"],
        expansion=options["expansion"],
        nuisance=options["nuisance"] or "cut",
    )
    if options["nuisance"] and "split" not in request.chosen:
        raise InputError(f"{option('nuisance')} applies only to {option('method', 'split')}.")
    subject, targets = subject.observing(options["findings"]).with_targets(options["targets"])
    if options["without"]:
        subject = subject.altered(subject.model.drop(*options["without"]))
    observed_sources(subject.model)
    planned = plan(subject.model, request)
    posterior = subject.fitted(settings)
    return _checked(subject, posterior, targets, run_checks(posterior, planned, settings))


def audited(subject: ModelSubject, fit: FitAnswer, settings: Settings) -> AuditPart:
    def finish(found: Mapping[str, SourceCheck | SamplingError]) -> ConflictAnswer:
        checks = [
            Check.without_p(name, "source", one) if isinstance(one, SamplingError) else one
            for name, one in found.items()
        ]
        return _checked(subject, fit.sample, fit.targets, checks)

    return AuditPart(finish, partial(check_source, fitted=fit.sample))


def _checked(
    subject: ModelSubject, posterior: Posterior, targets: Ints, checks: Sequence[Check]
) -> ConflictAnswer:
    failures = [
        f"The model could not be fitted without {check.name}. {check.note}"
        if check.method == "source"
        else f"The {CHECK_NAMES[check.method]} of {check.name} could not be fitted. {check.note}"
        for check in checks
        if check.failed
    ]
    return ConflictAnswer(
        sample=posterior,
        warnings=failures,
        targets=targets,
        checks=checks,
        fit_measures=(subject.deviance if isinstance(subject, HasDeviance) else deviance)(
            posterior
        ),
    )
