"""`voi` for draws from another tool."""

from dataclasses import replace

from evisyn.evidence.draws import OtherDraws
from evisyn.formats.project.voi_entries import COSTS, EFFECTS, ROLES
from evisyn.inference.settings import Settings
from evisyn.questions.voi.answer import VoiAnswer
from evisyn.questions.voi.options import VoiOptions
from evisyn.questions.voi.problem import increments
from evisyn.questions.voi.request import answer_from, asked_by
from evisyn.subjects.draws import DrawsSubject


def answer(subject: DrawsSubject, options: VoiOptions, settings: Settings) -> VoiAnswer:
    (asked, outputs), file = asked_by(options), subject.file
    decision = asked.decision
    stated = decision.keys() & ROLES.keys() or (file and (file.decision or file.targets))
    if COSTS in subject.table.roles and not stated and (decision or "targets" not in asked.main):
        asked = replace(asked, decision={**decision, "costs": COSTS, "effects": EFFECTS})
    entries = asked.required(file)
    evidence = OtherDraws(subject.table, settings.seed)
    evidence.compute(outputs)
    evidence.order_rows(settings.rng("row order"), increments(entries.decision, evidence))
    return answer_from(entries, evidence, settings)
