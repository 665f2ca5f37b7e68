"""The command line: parse, call the library, print. Commands import the library only when run."""

import os

import typer

import evisyn
from evisyn.cli import audit, conflict, diagnose, example, explain, fit, nma, serve, trial, voi

app = typer.Typer(
    help=evisyn.__doc__,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    audit.audit,
    fit.fit,
    explain.explain,
    conflict.conflict,
    voi.voi,
    nma.nma,
    trial.trial,
    diagnose.diagnose,
    example.example,
    serve.serve,
):
    app.command()(_command)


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
    app(prog_name="evisyn")
