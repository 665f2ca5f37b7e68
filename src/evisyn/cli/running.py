"""Running an analysis from the command line: progress, output and exit status."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_type_hints

import typer

from evisyn.cli import options
from evisyn.errors import InputError, Place, SamplingError, UnreliableWarning

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from evisyn.inference.settings import Progress
    from evisyn.report.result import Result

R = TypeVar("R", bound="Result")


def say(message: str, label: str = "") -> None:
    from evisyn.report.terminal import printable

    _print(label + printable(message), err=True)


def _print(text: str, *, err: bool = False) -> None:
    """A reader such as `head` may leave early, and the files must still be written."""
    try:
        typer.echo(text, err=err)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())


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


@dataclass(frozen=True)
class Run:
    """The options that every analysis takes, and what is done with them."""

    seed: options.Seed = 1
    draws: options.Draws = None
    workers: options.Workers = None
    scheduler: options.Scheduler = None
    json: options.Json = False
    out: options.Out = None

    def __call__(self, verb: Callable[..., R], save: Callable[[R], None] | None = None) -> None:
        """Run a verb, print its result and write its files. Exits with 1 if it is unreliable."""
        check_writable(self.out)
        if self.out is not None and self.out.suffix.lower() not in (".html", ".htm"):
            raise InputError("the report's name must end in .html.", Place(str(self.out)))
        with self._executor() as executor, _progress_bars() as progress, warnings.catch_warnings():
            warnings.simplefilter("ignore", UnreliableWarning)
            result = verb(
                seed=self.seed,
                draws=self.draws,
                workers=self.workers,
                executor=executor,
                progress=progress,
            )
        from evisyn.report.terminal import as_text

        _print(result.to_json() if self.json else as_text(result, warnings=False))
        for warning in result.warnings:
            say(warning, "Warning: ")
        if self.out is not None:
            result.save_report(self.out)
            say(f"Report written to {self.out}")
        if save is not None:
            save(result)
        if not result.reliable:
            raise typer.Exit(1)

    def _executor(self) -> AbstractContextManager[Executor | None]:
        if self.scheduler is None:
            return nullcontext()
        from evisyn.inference.cluster import cluster_executor

        return cluster_executor(self.scheduler)


def analysis_command(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `Run` in place of its `run` argument, and report its errors."""
    own = signature(command, eval_str=True).parameters.values()
    shared = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=getattr(Run, name), annotation=hint)
        for name, hint in get_type_hints(Run, include_extras=True).items()
    ]

    @wraps(command)
    def with_options(**values: Any) -> None:
        run = Run(**{option.name: values.pop(option.name) for option in shared})
        with reporting_errors():
            command(**values, run=run)

    parameters = [*(parameter for parameter in own if parameter.name != "run"), *shared]
    with_options.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {option.name: option.annotation for option in parameters}
    return with_options
