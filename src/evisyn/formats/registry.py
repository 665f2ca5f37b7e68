"""The parts of a downloaded ClinicalTrials.gov record (API version 2, JSON) that a trial needs."""

import json
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from evisyn.errors import InputError, Place
from evisyn.formats.project.toml_files import problems_in
from evisyn.phrases import listed

MAX_BYTES = 50_000_000

# The registry escapes Markdown's punctuation in its text.
Text = Annotated[str, AfterValidator(lambda text: " ".join(re.sub(r"\\(\W)", r"\1", text).split()))]


class _Module(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, frozen=True, coerce_numbers_to_str=True, defer_build=True
    )


class Group(_Module):
    id: str
    title: Text = ""
    description: Text = ""
    deaths_num_affected: Text = ""
    deaths_num_at_risk: Text = ""


class Entry(_Module):
    """Numbers are text in the record, and may be "NA"."""

    group_id: str
    value: Text = ""
    num_subjects: Text = ""


class Milestone(_Module):
    type: Text = ""
    achievements: tuple[Entry, ...] = ()
    reasons: tuple[Entry, ...] = ()


class Period(_Module):
    title: Text = ""
    milestones: tuple[Milestone, ...] = ()
    drop_withdraws: tuple[Milestone, ...] = ()


class Flow(_Module):
    type_units_analyzed: Text = ""
    groups: tuple[Group, ...] = ()
    periods: tuple[Period, ...] = ()


class Denominator(_Module):
    units: Text = ""
    counts: tuple[Entry, ...] = ()


class Category(_Module):
    title: Text = ""
    measurements: tuple[Entry, ...] = ()


class OutcomeClass(_Module):
    title: Text = ""
    denoms: tuple[Denominator, ...] = ()
    categories: tuple[Category, ...] = ()


class Measure(_Module):
    type: str = ""
    title: Text = ""
    description: Text = ""
    time_frame: Text = ""
    population_description: Text = ""
    reporting_status: str = "POSTED"
    param_type: str = ""
    unit_of_measure: Text = ""
    type_units_analyzed: Text = ""
    groups: tuple[Group, ...] = ()
    denoms: tuple[Denominator, ...] = ()
    classes: tuple[OutcomeClass, ...] = ()


class AdverseEvents(_Module):
    time_frame: Text = ""
    event_groups: tuple[Group, ...] = ()


class ArmGroup(_Module):
    label: Text = ""
    type: str = ""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    nct_id: str
    title: Text = ""
    allocation: Text = ""
    design: Text = ""
    arms: tuple[ArmGroup, ...] = ()
    flow: Flow | None = None
    measures: tuple[Measure, ...] = ()
    adverse_events: AdverseEvents = Field(default_factory=AdverseEvents)


_PATHS = {
    "nct_id": "protocolSection.identificationModule.nctId",
    "title": "protocolSection.identificationModule.briefTitle",
    "allocation": "protocolSection.designModule.designInfo.allocation",
    "design": "protocolSection.designModule.designInfo.interventionModel",
    "arms": "protocolSection.armsInterventionsModule.armGroups",
    "flow": "resultsSection.participantFlowModule",
    "measures": "resultsSection.outcomeMeasuresModule.outcomeMeasures",
    "adverse_events": "resultsSection.adverseEventsModule",
}


def _at(study: Any, path: str) -> Any:
    for key in path.split("."):
        study = study.get(key) if isinstance(study, dict) else None
    return study


def parse_record(text: str, file: str = "record", study: str | None = None) -> Record:
    """One study. Where the file holds several, `study` is the NCT number of the one wanted."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}.", Place(file)) from None
    studies = _at(content, "studies") or content
    records = studies if isinstance(studies, list) else [studies]
    by_id = {str(id).upper(): one for one in records if (id := _at(one, _PATHS["nct_id"]))}
    if not by_id:
        message = "this is not a ClinicalTrials.gov record. Download the study there as JSON."
        raise InputError(message, Place(file))
    wanted = study.strip().upper() if study else next(iter(by_id)) if len(by_id) == 1 else None
    if wanted not in by_id:
        ids = listed(list(by_id), 10)
        raise InputError(f"this file holds {ids}. Say which study is wanted.", Place(file))
    parts = {key: _at(by_id[wanted], path) for key, path in _PATHS.items()}
    try:
        return Record.model_validate({key: part for key, part in parts.items() if part is not None})
    except ValidationError as error:
        raise InputError(f"the record is damaged: {problems_in(error)}", Place(file)) from None
