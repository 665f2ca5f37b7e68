"""`evisyn example`."""

from pathlib import Path
from typing import Annotated

import typer

from evisyn import examples
from evisyn.cli.running import reporting_errors


def example(
    name: Annotated[str | None, typer.Argument(help="The example to copy.")] = None,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Where to. Default: its name.")
    ] = None,
) -> None:
    """List the examples, or copy one out to edit."""
    if name is None:
        commands = {f"evisyn {e.command} example:{e.name}": e for e in examples.examples().values()}
        for command, entry in commands.items():
            typer.echo(f"{command.ljust(max(map(len, commands)))}  {entry.description}")
        return
    with reporting_errors():
        chosen = examples.example(name)
        main = examples.copy_example(name, folder or Path(chosen.name))
    typer.echo(f"Copied. Run it with: evisyn {chosen.command} {main}")
