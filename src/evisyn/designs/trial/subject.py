"""A trial, or a registry's record of one, as a subject."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from evisyn.designs.trial.checks import checked, read_trial
from evisyn.designs.trial.directives import from_dict
from evisyn.designs.trial.export import title_of, trial_analysis
from evisyn.formats import registry
from evisyn.formats.project.trial_file import Trial
from evisyn.formats.text import input_read, read_text
from evisyn.subjects.base import Subject


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialSubject(Subject):
    """After `trial`, it has that appraisal's `cautions`."""

    kind = "trial"

    trial: Trial
    cautions: tuple[str, ...] = ()

    def as_model(self) -> Subject:
        from evisyn.subjects.model import ModelSubject

        analysis = trial_analysis(self.trial, "itt", self.inputs)
        return ModelSubject.of(analysis, replace(self, notes=self.cautions))


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordSubject(Subject):
    kind = "record"

    record: registry.Record


def open_trial(given: Path | Trial | Mapping[str, object]) -> TrialSubject:
    if isinstance(given, Path):
        trial = read_trial(given)
    else:
        trial = checked(given) if isinstance(given, Trial) else from_dict(given)
    arms = " and ".join(f"{arm.n:,} on {arm.name}" for arm in (trial.experimental, trial.control))
    read = input_read(given, "a trial", f"{trial.outcome} among {arms}")
    return TrialSubject(title=title_of(trial), inputs=(read,), trial=trial)


def open_record(path: Path, study: str | None) -> RecordSubject:
    record = registry.parse_record(read_text(path, limit=registry.MAX_BYTES), str(path), study)
    read = input_read(path, "a ClinicalTrials.gov record", record.nct_id)
    return RecordSubject(title=f"{record.nct_id}: {record.title}", inputs=(read,), record=record)
