"""`evisyn trial`."""

from __future__ import annotations

from functools import partial
from json import dumps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import evisyn
from evisyn.cli.running import Run, analysis_command, say
from evisyn.errors import InputError, Place


def _importing(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Importing a registry record")


@analysis_command
def trial(
    file: Annotated[
        str,
        Argument(
            metavar="FILE",
            help="A trial file, a ClinicalTrials.gov record (.json), or example:NAME.",
        ),
    ],
    save_bugs: Annotated[
        Path | None, Option(metavar="DIR", help="Write each estimand's BUGS model and data.")
    ] = None,
    outcome: Annotated[int | None, _importing("N", "Draft a trial file for this outcome.")] = None,
    event: Annotated[str | None, _importing("bad|good", "Whether the outcome is wanted.")] = None,
    experimental: Annotated[str | None, _importing("GROUP", "By title or number.")] = None,
    control: Annotated[str | None, _importing("GROUP", "By title or number.")] = None,
    experimental_flow: Annotated[str | None, _importing("GROUP", "In the patient flow.")] = None,
    control_flow: Annotated[str | None, _importing("GROUP", "In the patient flow.")] = None,
    unanalysed: Annotated[str | None, _importing("lost|excluded", "If they are many.")] = None,
    study: Annotated[str | None, _importing("NCT", "If the file holds several.")] = None,
    save_draft: Annotated[Path | None, _importing("FILE.toml", "Default: print it.")] = None,
    *,
    run: Run,
) -> None:
    """Appraise a randomised trial from its patient flow."""
    from evisyn.designs.trial.drafts import UnansweredError
    from evisyn.report.terminal import printable

    choices = {
        "event": event,
        "experimental": experimental,
        "control": control,
        "experimental_flow": experimental_flow,
        "control_flow": control_flow,
        "unanalysed": unanalysed,
    }
    is_record, drafting = file.lower().endswith(".json"), save_draft or any(choices.values())
    if not is_record and (drafting or study or outcome is not None):
        raise InputError("the options for importing need a registry record (.json).", Place(file))
    if is_record and (save_bugs or (run.out and outcome is not None)):
        raise InputError("save a draft and check it; then appraise that file.", Place(file))
    if outcome is None and drafting:
        raise InputError("Choose an outcome with --outcome. Without options, they are listed.")
    if save_draft and save_draft.exists():
        raise InputError("already exists. Choose another name.", Place(str(save_draft)))
    if outcome is not None:
        try:
            draft = evisyn.import_trial(file, outcome, study=study, **choices)
        except UnansweredError as error:
            raise InputError(error.wording(flags=True)) from None
        if run.json:
            echo(dumps({"draft": [draft.to_dict()], "warnings": list(draft.notes)}, indent=1))
        elif not save_draft:
            echo(printable(draft.to_toml()), nl=False)
        if save_draft:
            evisyn.write_trial(draft, save_draft)
            say(f"Draft written to {save_draft}. Check its notes before appraising it.")
        return
    if is_record:
        run(lambda **_: evisyn.record_outcomes(file, study=study))
        say("To draft a trial file, add --outcome N.")
        return

    def save(result: evisyn.TrialResult) -> None:
        if save_bugs:
            result.save_bugs(save_bugs)
            say(f"Models written to {save_bugs}")

    run(partial(evisyn.trial, file), save=save)
