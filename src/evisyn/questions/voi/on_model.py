"""`voi` for a sampled model."""

from dataclasses import replace

from evisyn.errors import InputError
from evisyn.evidence.fitted import FittedModel
from evisyn.formats.bugs.events import is_event
from evisyn.formats.project.voi_entries import ROLES, Asked
from evisyn.inference.settings import Settings
from evisyn.questions.fit.answer import FitAnswer
from evisyn.questions.sampled import AuditPart
from evisyn.questions.voi.answer import VoiAnswer
from evisyn.questions.voi.options import VoiOptions
from evisyn.questions.voi.problem import group_members
from evisyn.questions.voi.request import answer_from, asked_by
from evisyn.subjects.draws import is_whole_table
from evisyn.subjects.model import ModelSubject

_MOST_AUDIT_TARGETS = 50


def answer(subject: ModelSubject, options: VoiOptions, settings: Settings) -> VoiAnswer:
    if any(is_whole_table(options.get(key)) for key in ROLES):
        raise InputError("Tables of costs or effects go with a table of draws, not with a model.")
    asked, outputs = asked_by(options)
    entries = asked.required(subject.analysis.file)
    subject = subject.observing(options["findings"])
    subject = subject.with_targets(list(filter(is_event, entries.targets)))[0]
    # A misspelt name should not have to wait for the sampler.
    decision = entries.decision
    names = [*entries.targets, *(m for item in entries.parameters for m in group_members(item))]
    for text in [*decision.net_benefit, *decision.costs, *decision.effects] if decision else []:
        names += group_members(text)
    subject.model.all_nodes(name for name in names if name.partition("[")[0] not in outputs)
    evidence = FittedModel(subject.fitted(settings))
    evidence.compute(outputs)
    found = answer_from(entries, evidence, settings)
    return replace(found, fitted=subject.after(evidence.posterior))


def audited(subject: ModelSubject, fit: FitAnswer, settings: Settings) -> AuditPart:
    """The analysis file's questions about the audit's targets, or a bounded default."""
    names, file = subject.model.names(fit.targets), subject.analysis.file
    own = subject.model.all_nodes(file.targets).tolist() if file else []
    entries, notes = Asked().over(file), []
    if not (file and own == fit.targets.tolist() and file.loss != "variance"):
        if len(names) > _MOST_AUDIT_TARGETS:
            notes.append(
                f"The value of information covers the first {_MOST_AUDIT_TARGETS} of "
                f"{len(names):,} targets. `voi` covers them all."
            )
        changes = {"targets": names[:_MOST_AUDIT_TARGETS], "loss": "variance", "weights": None}
        entries = entries.model_copy(update=changes)
    evidence = FittedModel(fit.sample, (fit.targets, fit.tails))
    found = answer_from(entries, evidence, settings, may_be_empty=True)
    return AuditPart(lambda _: replace(found, warnings=[*found.warnings, *notes]))
