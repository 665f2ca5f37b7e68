"""`evisyn fit`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import evisyn
from evisyn.cli import options
from evisyn.cli.running import Run, analysis_command, check_writable


@analysis_command
def fit(
    inputs: options.Inputs,
    target: options.Targets = None,
    save_draws: Annotated[
        Path | None, Option(metavar="FILE", help="Write the draws as .csv, or .nc for ArviZ.")
    ] = None,
    save_stan: Annotated[
        Path | None,
        Option(metavar="FILE.stan", help="Write the Stan program, and its data beside it."),
    ] = None,
    inits: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Initial values. Never required. Repeatable, one per chain."),
    ] = None,
    dialect: options.Dialect = None,
    *,
    run: Run,
) -> None:
    """Fit a model and print its posterior."""
    from evisyn.formats.draws.writing import check_draws_path

    check_writable(save_draws, save_stan)
    if save_draws:
        check_draws_path(save_draws)

    def save(result: evisyn.FitResult) -> None:
        if save_draws:
            result.save_draws(save_draws)
        if save_stan:
            result.save_stan(save_stan)

    run(
        partial(evisyn.fit, *inputs, targets=target or (), dialect=dialect, inits=inits or ()),
        save=save,
    )
