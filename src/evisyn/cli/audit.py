"""`evisyn audit`."""

import evisyn
from evisyn.cli import options
from evisyn.cli.running import run


def audit(
    inputs: options.Inputs,
    target: options.Targets = None,
    finding: options.Findings = None,
    dialect: options.Dialect = None,
    seed: options.Seed = 1,
    draws: options.Draws = None,
    workers: options.Workers = None,
    json: options.Json = False,
    out: options.Out = None,
) -> None:
    """Fit, explain, check and value, in one report."""
    run(
        lambda progress: evisyn.audit(
            *inputs,
            targets=target or (),
            findings=finding,
            dialect=dialect,
            seed=seed,
            draws=draws,
            workers=workers,
            progress=progress,
        ),
        json=json,
        out=out,
    )
