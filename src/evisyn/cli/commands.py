"""A verb's command. Typed text goes as it is to the parsers that Python's callers meet."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from evisyn.asking import ask
from evisyn.cli.running import as_flags, progress_bars, reporting_errors, say, show
from evisyn.errors import UnreliableWarning
from evisyn.options.declaration import Option, declared
from evisyn.options.outputs import HTML_REPORT, Output
from evisyn.registry import Question
from evisyn.report.answer import Answer
from evisyn.report.result import Result, document_of, spelled_for
from evisyn.report.terminal import as_text

type Verb = Question[Result[Answer]]
type Handler = Callable[[Verb, list[str], dict[str, Any]], None]

_FRONT_END = {
    "scheduler": Option("Send refits to the Dask scheduler there.", "ADDRESS"),
    "json": Option("Print the tables as one JSON object.", default=False),
}


def command_for(
    verb: Verb, more: Mapping[str, Option] | None = None, handler: Handler | None = None
) -> Callable[..., None]:
    """`more` are options that only the `handler` knows."""

    def command(inputs: list[str], **typed: Any) -> None:
        given = {key: x for key, x in typed.items() if x is not None and x != [] and x != ()}
        with reporting_errors():
            (handler or run)(verb, inputs, given)

    argument = typer.Argument(metavar="INPUT...", help=f"{verb.takes}; or example:NAME.")
    options = {**declared(verb.options), **(more or {}), **_FRONT_END}
    options |= {key: Option(out.help, out.metavar) for key, out in _outputs(verb).items()}
    first = Parameter("inputs", Parameter.KEYWORD_ONLY, annotation=Annotated[list[str], argument])
    parameters = [first, *_parameters(options)]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {one.name: one.annotation for one in parameters}
    return command


def _outputs(verb: Verb) -> dict[str, Output]:
    return {"out": HTML_REPORT} | {output.method: output for output in verb.outputs}


def _parameters(options: Mapping[str, Option]) -> Iterator[Parameter]:
    for key, one in options.items():
        if not one.on_command_line:
            continue
        flag, words = one.spelled(key), one.help + " Repeatable." * one.many
        kind: Any = list[str] | None if one.many else str | None
        if isinstance(one.default, bool):
            kind, flag = bool | None, flag + f"/--no-{flag[2:]}" * one.default
        elif isinstance(one.default, str | float | int):
            words += f" Default: {one.default}."
        info = typer.Option(flag, metavar=one.metavar or None, help=words, show_default=False)
        yield Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, info])


def run(verb: Verb, inputs: list[str], given: dict[str, Any]) -> None:
    """Exits with 1 if the result is not reliable."""
    as_json, paths = given.pop("json", False), checked_outputs(verb, given)
    with (
        _executor(given.pop("scheduler", None)) as executor,
        progress_bars() as progress,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", UnreliableWarning)
        own = {"executor": executor, "progress": progress, "notify": say}
        result = ask(verb, inputs, given | {k: own[k] for k in own.keys() & declared(verb.options)})
    deliver(result, as_json, paths)


def checked_outputs(verb: Verb, given: dict[str, Any]) -> dict[Output, Path]:
    """Takes them from among the `given` options."""
    paths = {out: Path(given.pop(key)) for key, out in _outputs(verb).items() if key in given}
    for output, path in paths.items():
        output.check(path)
    return paths


def deliver(result: Result[Answer], as_json: bool, paths: Mapping[Output, Path]) -> None:
    result = spelled_for(result, as_flags)
    try:
        show(result.to_json() if as_json else as_text(document_of(result), warnings=False))
    finally:
        # The work must not be lost with the terminal.
        for warning in result.warnings:
            say(warning, "Warning: ")
        for output, path in paths.items():
            written = getattr(result, output.method)(path)
            if output.said:
                say(output.said.format(written if isinstance(written, Path) else path))
    if not result.reliable:
        raise typer.Exit(1)


def _executor(scheduler: str | None) -> AbstractContextManager[Executor | None]:
    if scheduler is None:
        return nullcontext()
    from evisyn.inference.cluster import cluster_executor

    return cluster_executor(scheduler)
