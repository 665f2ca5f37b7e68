"""`evisyn explain`."""

from functools import partial
from typing import Annotated

from typer import Option

import evisyn
from evisyn.cli import options
from evisyn.cli.running import Run, analysis_command, say


@analysis_command
def explain(
    inputs: options.InputsOrNetwork,
    target: options.Targets = None,
    finding: options.Findings = None,
    versus: Annotated[
        str | None, Option(metavar="X", help="A competing hypothesis: NODE=STATE, or an event.")
    ] = None,
    variable: Annotated[
        list[str] | None,
        Option(metavar="NODE", help="A network's variable for min-max. Repeatable. Default: all."),
    ] = None,
    subset: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A finding or source to examine the subsets of. Repeatable."),
    ] = None,
    what_if: Annotated[
        list[str] | None,
        Option(metavar="NAME[=LOW:HIGH]", help="An observation of a model to vary. Repeatable."),
    ] = None,
    level: Annotated[
        float, Option(metavar="P", help="What-if finds where an event's probability crosses this.")
    ] = 0.5,
    values: Annotated[
        int, Option(metavar="N", help="What-if values on each side, for a continuous finding.")
    ] = 3,
    importance: Annotated[
        float, Option(metavar="D", help="A finding is important beyond this relative distance.")
    ] = 0.1,
    sufficiency: Annotated[
        float, Option(metavar="D", help="Probabilities within this distance are almost equal.")
    ] = 0.05,
    dialect: options.Dialect = None,
    *,
    run: Run,
) -> None:
    """Show which evidence drives the answer."""
    run(
        partial(
            evisyn.explain,
            *inputs,
            targets=target or (),
            findings=finding,
            versus=versus,
            variables=variable or (),
            subsets=subset or (),
            what_if=what_if or (),
            level=level,
            values=values,
            importance=importance,
            sufficiency=sufficiency,
            dialect=dialect,
            notify=say,
        ),
    )
