"""`evisyn.trial`, and reading, writing and importing trials."""

from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from evisyn.api.common import announced
from evisyn.designs.trial import Trial, from_dict, read_trial
from evisyn.designs.trial.appraisal import appraise
from evisyn.designs.trial.checks import checked
from evisyn.designs.trial.drafts import draft_trial
from evisyn.designs.trial.export import title_of
from evisyn.designs.trial.outcomes import outcomes_of
from evisyn.designs.trial.record_result import RecordResult
from evisyn.designs.trial.result import TrialResult
from evisyn.errors import InputError, Place
from evisyn.examples import locate
from evisyn.formats import registry
from evisyn.formats.text import digest, read_text
from evisyn.inference.settings import DEFAULT_SEED, Progress, Settings, silent
from evisyn.report.result import Provenance


def trial(
    source: Trial | Mapping[str, Any] | str | Path,
    *,
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> TrialResult:
    """Appraise a two-arm randomised trial from its patient flow (Lehmann and Shachter 1993).

    Intention to treat comes first. If some patients changed treatment, THOMAS's rule follows it,
    and so does the complier effect when their outcomes are known.

    Parameters
    ----------
    source
        A trial file, ``"example:NAME"``, a `Trial`, or a mapping with the trial file's keys.
    draws
        Kept draws for each model. By default 20,000.

    Examples
    --------
    >>> result = trial("example:metoprolol")
    >>> round(float(result.effects["mean"][0]), 2)
    -0.03
    """
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    hashes = {}
    if isinstance(source, str | Path):
        if locate(source).suffix.lower() == ".json":
            message = "a registry record must first be made into a trial, by `import_trial`."
            raise InputError(message, Place(str(source)))
        given, hashes = read_trial(source), digest(locate(source))
    else:
        given = checked(source) if isinstance(source, Trial) else from_dict(source)
    appraisal = appraise(given, settings)
    kept = appraisal.fits["itt"].free.shape[1]
    return announced(
        TrialResult(
            title=title_of(given),
            provenance=Provenance(
                hashes, {"Seed": seed, "Draws": draws or f"default ({kept:,} kept)"}
            ),
            warnings=appraisal.warnings,
            reliable=all(fit.diagnostics.reliable for fit in appraisal.fits.values()),
            appraisal=appraisal,
        )
    )


def _record(path: str | Path, study: str | None) -> registry.Record:
    return registry.parse_record(read_text(Path(path), limit=registry.MAX_BYTES), str(path), study)


def record_outcomes(path: str | Path, *, study: str | None = None) -> RecordResult:
    """List the usable outcomes of a ClinicalTrials.gov record that was downloaded as JSON."""
    record = _record(path, study)
    return RecordResult(
        title=f"{record.nct_id}: {record.title}",
        provenance=Provenance(digest(Path(path))),
        found=outcomes_of(record),
    )


def import_trial(
    path: str | Path,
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
        _record(path, study),
        outcome,
        event=event,
        experimental=experimental,
        control=control,
        experimental_flow=experimental_flow,
        control_flow=control_flow,
        unanalysed=unanalysed,
    )
