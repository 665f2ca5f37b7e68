"""`evisyn.record_outcomes` and `evisyn.import_trial`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from evisyn.designs.trial.drafts import draft_trial
from evisyn.designs.trial.outcomes import outcomes_of
from evisyn.designs.trial.record_answer import RecordAnswer
from evisyn.designs.trial.subject import open_record
from evisyn.formats.project.trial_file import Trial
from evisyn.provenance import Basis
from evisyn.report.building import Call, build
from evisyn.report.result import Result, TableFrame


class RecordResult(Result[RecordAnswer]):
    """The outcomes of a registry record that can be made into a trial, and those that cannot."""

    outcomes = TableFrame()
    unusable = TableFrame()


def record_outcomes(path: str | PathLike[str], *, study: str | None = None) -> RecordResult:
    """List the usable outcomes of a ClinicalTrials.gov record that was downloaded as JSON."""
    subject = open_record(Path(path), study)
    subject = replace(subject, expression=f"{Path(path).name!r}, study={subject.record.nct_id!r}")
    answer = RecordAnswer(basis=Basis(), found=outcomes_of(subject.record))
    return build(RecordResult, answer, subject, Call("record_outcomes", {}, {}))


def import_trial(
    path: str | PathLike[str],
    outcome: int,
    *,
    event: str | None = None,
    experimental: str | int | None = None,
    control: str | int | None = None,
    experimental_flow: str | int | None = None,
    control_flow: str | int | None = None,
    unanalysed: str | None = None,
    study: str | None = None,
) -> Trial:
    """Draft a trial from an outcome that `record_outcomes` lists. Its `notes` say what to check.

    Nothing is guessed: an `InputError` asks for any of these that the record does not settle.

    Parameters
    ----------
    event
        ``"bad"`` or ``"good"``: whether patients would avoid the outcome or want it.
    experimental, control
        The outcome's groups, by title or number.
    experimental_flow, control_flow
        The same patients' groups in the participant flow, where the titles differ.
    unanalysed
        ``"lost"`` or ``"excluded"``: what became of starters without an outcome, if they are many.
    study
        The NCT number, if the file holds several studies.
    """
    return draft_trial(
        open_record(Path(path), study).record,
        outcome,
        event=event,
        experimental=experimental,
        control=control,
        experimental_flow=experimental_flow,
        control_flow=control_flow,
        unanalysed=unanalysed,
    )
