"""`voi` for draws from another tool."""

from dataclasses import replace

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.evidence.draws import OtherDraws
from evisyn.formats.project.voi_entries import COSTS, EFFECTS, ROLES
from evisyn.inference.settings import Settings
from evisyn.phrases import option
from evisyn.questions.voi.alternatives import alternatives
from evisyn.questions.voi.answer import VoiAnswer
from evisyn.questions.voi.derived import gaps, set_aside
from evisyn.questions.voi.options import VoiOptions
from evisyn.questions.voi.request import answer_from, asked_by
from evisyn.subjects.draws import DrawsSubject

_LONGEST_LIFE = 120


def answer(subject: DrawsSubject, options: VoiOptions, settings: Settings) -> VoiAnswer:
    (asked, outputs), file, table = asked_by(options), subject.file, subject.table
    decision = asked.decision
    stated = decision.keys() & ROLES.keys() or (file and (file.decision or file.targets))
    if not stated and (decision or "targets" not in asked.main):
        if table.doubt:
            raise InputError(table.doubt)
        if COSTS in table.roles and EFFECTS in table.roles:
            asked = replace(asked, decision={**decision, "costs": COSTS, "effects": EFFECTS})
    entries = asked.required(file)
    evidence = OtherDraws(table, settings.seed)
    evidence.compute(outputs)
    benefits: list[Floats] = []
    asked_about = [name for target in entries.targets for name in table.find(target)]
    costs, effects = (table.roles.get(role, []) for role in (COSTS, EFFECTS))
    if entries.decision:
        found, cohort = alternatives(entries.decision, evidence, []), entries.decision.cohort
        _check_cohort(cohort, found.effects, table.is_per_person)
        totals = found.net_benefits * (cohort or 1)
        benefits, half = [*totals, *gaps(totals)], len(found.names) // 2
        asked_about += found.names
        if entries.decision.costs:
            costs, effects = found.names[:half], found.names[half:]
    notes = set_aside(evidence, asked_about, benefits, costs, effects)
    evidence.order_rows(settings.rng("row order"), benefits)
    result = answer_from(entries, evidence, settings)
    return replace(result, warnings=[*result.warnings, *notes * (not entries.parameters)])


def _check_cohort(cohort: float | None, effects: Floats | None, is_per_person: bool) -> None:
    if is_per_person and cohort not in (None, 1):
        raise InputError(f"The table gives its cohort's size, so leave out {option('cohort')}.")
    largest = 0 if effects is None else abs(effects.mean(axis=1)).max()
    if cohort is None and largest > _LONGEST_LIFE:
        raise InputError(
            f"An option's effect averages {largest:,.0f}, more years than one person lives. If "
            f"these are totals for a cohort, give its size, as in {option('cohort', 1000)}. If "
            f"they are for one person, in another unit such as days, give {option('cohort', 1)}."
        )
