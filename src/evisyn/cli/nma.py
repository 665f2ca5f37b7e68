"""`evisyn nma`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import evisyn
from evisyn.cli import options
from evisyn.cli.running import Run, analysis_command, say


@analysis_command
def nma(
    table: Annotated[
        str,
        Argument(
            metavar="TABLE",
            help="CSV or Excel with a row for each arm or contrast, or example:smoking.",
        ),
    ],
    effects: Annotated[
        str, Option(metavar="fixed|random", help="Whether effects may differ between trials.")
    ] = "random",
    reference: Annotated[
        str | None,
        Option(metavar="TREATMENT", help="Show effects against this. Default: the most studied."),
    ] = None,
    better: Annotated[
        str | None, Option(metavar="higher|lower", help="Which outcomes are good, for the ranks.")
    ] = None,
    outcome: Annotated[
        str | None,
        Option(
            metavar="KIND", help="binary, rate, continuous or contrast, if the columns fit two."
        ),
    ] = None,
    effect_prior: Annotated[
        float | None, Option(metavar="SD", help="The SD of the effects' normal prior.")
    ] = None,
    heterogeneity_prior: Annotated[
        float | None, Option(metavar="SCALE", help="The scale of tau's half-normal prior.")
    ] = None,
    splits: Annotated[bool, Option(help="Compare direct with indirect evidence.")] = True,
    influence: Annotated[bool, Option(help="Leave out each trial in turn.")] = True,
    sheet: options.Sheet = None,
    save_model: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write the BUGS model, its data and an analysis file."),
    ] = None,
    *,
    run: Run,
) -> None:
    """Network meta-analysis, with node splits and each trial's influence."""
    if save_model:
        from evisyn.designs.nma.files import check_folder

        check_folder(save_model)

    def save(result: evisyn.NmaResult) -> None:
        if save_model:
            say(f"Model written. Run it with: evisyn audit {result.save_model(save_model)}")

    run(
        partial(
            evisyn.nma,
            table,
            effects=effects,
            reference=reference,
            better=better,
            outcome=outcome,
            effect_prior=effect_prior,
            heterogeneity_prior=heterogeneity_prior,
            splits=splits,
            influence=influence,
            sheet=sheet,
        ),
        save=save,
    )
