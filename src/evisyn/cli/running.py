"""Running an analysis from the command line: progress, output and exit status."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

from evisyn.errors import InputError, Place, SamplingError, UnreliableWarning

if TYPE_CHECKING:
    from evisyn.inference.tasks import Progress
    from evisyn.report.result import Result

R = TypeVar("R", bound="Result")


def say(message: str, label: str = "") -> None:
    from evisyn.report.terminal import printable

    typer.echo(label + printable(message), err=True)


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


def check_writable(*paths: Path | None) -> None:
    """Refuse a hopeless output path before the work, not after it."""
    for path in filter(None, paths):
        if path.is_dir() or not path.parent.is_dir():
            reason = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise InputError(f"cannot be written: {reason}.", Place(str(path)))


@contextmanager
def _progress_bars() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda stage, done: None
        return
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    tasks: dict[str, TaskID] = {}
    with Bars(console=Console(stderr=True), transient=True) as bars:

        def show(stage: str, done: float) -> None:
            if stage not in tasks:
                for earlier in tasks.values():
                    bars.update(earlier, completed=1)
                tasks[stage] = bars.add_task(stage, total=1)
            bars.update(tasks[stage], completed=done)

        yield show


def run(
    analyse: Callable[[Progress], R],
    *,
    json: bool,
    out: Path | None,
    save: Callable[[R], None] | None = None,
) -> None:
    """Print the result, then write its files. Exits with 1 if unreliable and 2 for bad input."""
    with reporting_errors():
        check_writable(out)
        if out is not None and out.suffix.lower() not in (".html", ".htm"):
            raise InputError("the report's name must end in .html.", Place(str(out)))
        with _progress_bars() as progress, warnings.catch_warnings():
            warnings.simplefilter("ignore", UnreliableWarning)
            result = analyse(progress)
        from evisyn.report.terminal import as_text

        typer.echo(result.to_json() if json else as_text(result, warnings=False))
        for warning in result.warnings:
            say(warning, "Warning: ")
        if out is not None:
            result.save_report(out)
            say(f"Report written to {out}")
        if save is not None:
            save(result)
    if not result.reliable:
        raise typer.Exit(1)
