"""The command line. Each verb's command is built from its options."""

import io
import os
import sys

import typer

import evisyn
from evisyn.cli import example, records, serve
from evisyn.cli.commands import command_for
from evisyn.registry import verbs

app = typer.Typer(
    help=evisyn.__doc__,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _question in verbs().items():
    _build = records.command_with_importing if _name == "trial" else command_for
    app.command(_name, help=_question.help)(_build(_question))
app.command()(example.example)
app.command()(serve.serve)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"evisyn {version('evisyn')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Show the version."
    ),
) -> None:
    pass


def main() -> None:
    # The work is spread over chains and refits; threads inside each product only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="evisyn")
