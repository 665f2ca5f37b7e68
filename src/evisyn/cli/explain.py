"""`evisyn explain`."""

import evisyn
from evisyn.cli import options
from evisyn.cli.running import run


def explain(
    inputs: options.Inputs,
    target: options.Targets = None,
    dialect: options.Dialect = None,
    seed: options.Seed = 1,
    draws: options.Draws = None,
    workers: options.Workers = None,
    json: options.Json = False,
    out: options.Out = None,
) -> None:
    """Show which evidence drives the answer."""
    run(
        lambda progress: evisyn.explain(
            *inputs,
            targets=target or (),
            dialect=dialect,
            seed=seed,
            draws=draws,
            workers=workers,
            progress=progress,
        ),
        json=json,
        out=out,
    )
