"""The options of `evisyn trial` that make a trial file from a registry record."""

import sys
from collections.abc import Callable
from json import dumps
from pathlib import Path
from typing import Any

import evisyn
from evisyn.cli.commands import Verb, checked_outputs, command_for, deliver, run
from evisyn.cli.running import say, show
from evisyn.errors import InputError, Place
from evisyn.examples import locate
from evisyn.formats.kinds import kind_of_file
from evisyn.options.declaration import Option
from evisyn.options.outputs import Output
from evisyn.phrases import option
from evisyn.report.terminal import printable

_IMPORTING = {
    "outcome": Option("For a record: draft a trial file for this outcome.", "N"),
    "event": Option("Whether the record's outcome is wanted.", "bad|good"),
    "experimental": Option("The record's experimental group, by title or number.", "GROUP"),
    "control": Option("The record's control group, by title or number.", "GROUP"),
    "experimental_flow": Option("The same group in the record's patient flow.", "GROUP"),
    "control_flow": Option("The same group in the record's patient flow.", "GROUP"),
    "unanalysed": Option("What became of starters with no outcome.", "lost|excluded"),
    "study": Option("The record's NCT number, if the file holds several.", "NCT"),
    "save_draft": Option("Where to write the draft. Default: print it.", "FILE.toml"),
}
_DRAFT = Output("", "", "")


def command_with_importing(verb: Verb) -> Callable[..., None]:
    return command_for(verb, _IMPORTING, _handle)


def _handle(verb: Verb, inputs: list[str], given: dict[str, Any]) -> None:
    choices = {key: given.pop(key) for key in _IMPORTING if key in given}
    file, place = locate(inputs[0]), Place(inputs[0])
    if len(inputs) > 1 or kind_of_file(file) not in ("record", "data"):
        if choices:
            raise InputError("the options for importing need a registry record (.json).", place)
        return run(verb, inputs, given)
    as_json, outcome = given.pop("json", False), choices.pop("outcome", None)
    if given.keys() - ({"out"} if outcome is None else set()) - {"seed"}:
        raise InputError("save a draft and check it; then appraise that file.", place)
    if outcome is not None:
        return _draft(file, outcome, choices, as_json)
    if choices.keys() - {"study"}:
        raise InputError(
            f"Choose an outcome with {option('outcome')}. Without options, they are listed."
        )
    paths = checked_outputs(verb, given)
    deliver(evisyn.record_outcomes(file, **choices), as_json, paths)
    say(f"To draft a trial file, add {option('outcome')} N.")


def _draft(file: Path, outcome: str, choices: dict[str, Any], as_json: bool) -> None:
    if not outcome.strip().isdecimal():
        raise InputError(f"{option('outcome')} is {outcome}, but must be an outcome's number.")
    if saved := choices.pop("save_draft", None):
        _DRAFT.check(Path(saved))
        if Path(saved).exists():
            raise InputError("already exists. Choose another name.", Place(saved))
    draft = evisyn.import_trial(file, int(outcome), **choices)
    if as_json:
        show(dumps({"draft": [draft.to_dict()], "warnings": list(draft.notes)}, indent=1))
    elif not saved:
        text = printable(draft.to_toml()).rstrip("\n")
        # TOML is UTF-8, so in any other encoding only ASCII can be saved from the output.
        escaped = "".join(x if x.isascii() else f"\\U{ord(x):08X}" for x in text)
        show(text if sys.stdout.encoding.lower() == "utf-8" else escaped)
    if saved:
        evisyn.write_trial(draft, saved)
        say(f"Draft written to {saved}. Check its notes before appraising it.")
