"""What the command line prints: results, progress, messages and errors."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from evisyn.errors import InputError, SamplingError
from evisyn.options.shared import Progress, silent
from evisyn.phrases import JSON, respelled
from evisyn.registry import flag_of
from evisyn.report.terminal import printable

_OUTPUTS = {"to_json": f"{JSON}", "save_report": "--out"}


def as_flags(key: str, value: str) -> str:
    flag = flag_of(key)
    if value in ("True", "False"):
        return flag if value == "True" else flag.replace("--", "--no-")
    return _OUTPUTS.get(key) or (f"{flag} {shlex.quote(value)}" if value else flag)


def say(message: str, label: str = "") -> None:
    show(label + printable(respelled(message, as_flags)), err=True)


def show(text: str, *, err: bool = False) -> None:
    """A reader such as `head` may leave early, and the files must still be written."""
    try:
        typer.echo(text, err=err)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())
        if not (err or isinstance(error, BrokenPipeError)):
            raise InputError(f"The results cannot be written ({error.strerror}).") from None


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, SamplingError) as error:
        say(str(error), "Error: ")
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    except KeyboardInterrupt:
        say("Stopped.")
        sys.stdout.flush()
        # A normal exit would wait for the sampler's threads to finish their current stretch.
        os._exit(130)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    tasks: dict[str, TaskID] = {}
    with Bars(console=Console(stderr=True), transient=True) as bars:

        def advance(stage: str, done: float) -> None:
            if stage not in tasks:
                for earlier in tasks.values():
                    bars.update(earlier, completed=1)
                tasks[stage] = bars.add_task(stage, total=1)
            bars.update(tasks[stage], completed=done)

        yield advance
