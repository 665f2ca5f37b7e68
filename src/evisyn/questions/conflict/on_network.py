"""`conflict` for a network: the data conflict measure, and the findings that cause it."""

from evisyn.errors import InputError
from evisyn.inference.settings import Settings
from evisyn.phrases import option
from evisyn.provenance import Basis
from evisyn.questions.conflict.network import data_conflict
from evisyn.questions.conflict.network_answer import NetworkConflictAnswer
from evisyn.questions.conflict.options import ConflictOptions
from evisyn.subjects.network import NetworkSubject


def answer(
    subject: NetworkSubject, options: ConflictOptions, settings: Settings
) -> NetworkConflictAnswer:
    if set(options["method"]) - {"source"}:
        raise InputError("A network is checked finding by finding; node checks need a BUGS model.")
    if options["targets"]:
        subject.hypotheses(options["targets"])
    if not subject.case(options["findings"]).findings:
        named = option("findings", "NODE=VALUE")
        raise InputError(f"Give the findings to check, with {named} or a case file.")
    return audited(subject, options, settings)


def audited(
    subject: NetworkSubject, options: ConflictOptions, settings: Settings
) -> NetworkConflictAnswer:
    case = subject.case(options["findings"])
    return NetworkConflictAnswer(basis=Basis(), case=case, conflict=data_conflict(case))
