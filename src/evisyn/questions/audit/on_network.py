"""`audit` for a network."""

from evisyn.inference.settings import Settings
from evisyn.provenance import Basis
from evisyn.questions.audit.answer import AuditAnswer
from evisyn.questions.audit.options import AuditOptions
from evisyn.registry import audited
from evisyn.subjects.network import NetworkSubject


def answer(subject: NetworkSubject, options: AuditOptions, settings: Settings) -> AuditAnswer:
    parts = {
        question.name: work(subject, question.with_defaults(options), settings)
        for question, work in audited("network")
    }
    warnings = [warning for part in parts.values() for warning in part.warnings]
    return AuditAnswer(basis=Basis(), warnings=warnings, parts=parts)
