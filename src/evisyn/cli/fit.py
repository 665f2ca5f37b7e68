"""`evisyn fit`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

import evisyn
from evisyn.cli import options
from evisyn.cli.running import check_writable, reporting_errors, run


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
    seed: options.Seed = 1,
    draws: options.Draws = None,
    workers: options.Workers = None,
    json: options.Json = False,
    out: options.Out = None,
) -> None:
    """Fit a model and print its posterior."""
    from evisyn.formats.draws_out import check_draws_path

    with reporting_errors():
        check_writable(save_draws, save_stan)
        if save_draws:
            check_draws_path(save_draws)

    def save(result: evisyn.FitResult) -> None:
        if save_draws:
            result.save_draws(save_draws)
        if save_stan:
            result.save_stan(save_stan)

    run(
        lambda progress: evisyn.fit(
            *inputs,
            targets=target or (),
            dialect=dialect,
            inits=inits or (),
            seed=seed,
            draws=draws,
            workers=workers,
            progress=progress,
        ),
        json=json,
        out=out,
        save=save,
    )
