"""From the options of a call to the keys of an analysis file, and from those to an answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evisyn.errors import InputError
from evisyn.evidence.base import Evidence
from evisyn.formats.project.voi_entries import ROLES, Asked, Decision, Payment, VoiEntries
from evisyn.inference.settings import Settings
from evisyn.options.declaration import is_empty
from evisyn.questions.voi.answer import VoiAnswer
from evisyn.questions.voi.valuation import valued
from evisyn.subjects.draws import is_whole_table


def asked_by(options: Mapping[str, Any]) -> tuple[Asked, dict[str, Any]]:
    """Also the outputs to compute from the draws, by name."""
    given = {key: x for key, x in options.items() if x is not None and not is_empty(x)}
    given |= {"study": given["studies"]} if "studies" in given else {}
    main, decision, payment = (
        {key: given[key] for key in schema.model_fields if key in given}
        for schema in (VoiEntries, Decision, Payment)
    )
    outputs = dict(given.get("outputs", {}))
    for key, role in ROLES.items():
        value = decision.get(key)
        is_names = isinstance(value, tuple) and isinstance(value[0], str)
        if value is not None and not is_names:
            decision[key] = role
            outputs |= {} if is_whole_table(value) else {role: value}
    return Asked(main, decision, payment), outputs


def answer_from(
    entries: VoiEntries, evidence: Evidence, settings: Settings, *, may_be_empty: bool = False
) -> VoiAnswer:
    found = valued(entries, evidence, settings)
    if not (found.targets or may_be_empty):
        raise InputError(found.warnings[0])
    basis = replace(evidence.basis, problems=(*evidence.basis.problems, *found.unmixed))
    return VoiAnswer(basis=basis, warnings=found.warnings, entries=entries, answers=found)
