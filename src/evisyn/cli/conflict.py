"""`evisyn conflict`."""

from functools import partial
from typing import Annotated

from typer import Option

import evisyn
from evisyn.cli import options
from evisyn.cli.running import Run, analysis_command


@analysis_command
def conflict(
    inputs: options.InputsOrNetwork,
    node: Annotated[
        list[str] | None,
        Option(metavar="X", help="An element, an array, or a group a,b. Default: everything."),
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="source, split, score or score-randomised. Default: score with --node, else all.",
        ),
    ] = None,
    direct: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="Direct evidence for the split of one node. Repeatable."),
    ] = None,
    without: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="Leave this source out before checking. Repeatable."),
    ] = None,
    expansion: Annotated[
        str | None,
        Option(metavar="NAME", help="location, scale, dispersion, tempering or tilt."),
    ] = None,
    nuisance: Annotated[
        str,
        Option(metavar="cut|shared", help="How a split treats parameters that both sides need."),
    ] = "cut",
    finding: options.Findings = None,
    target: options.Targets = None,
    dialect: options.Dialect = None,
    *,
    run: Run,
) -> None:
    """Find the sources and nodes at which the evidence disagrees."""
    run(
        partial(
            evisyn.conflict,
            *inputs,
            nodes=node or (),
            method=method or (),
            direct=direct or (),
            without=without or (),
            expansion=expansion,
            nuisance=nuisance,
            findings=finding,
            targets=target or (),
            dialect=dialect,
        ),
    )
