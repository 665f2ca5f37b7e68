"""`evisyn diagnose`."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from typer import Argument, Option

import evisyn
from evisyn.cli import options
from evisyn.cli.running import Run, analysis_command
from evisyn.errors import InputError


def _by_name(settings: list[str] | None, flag: str, *, bare: bool = False) -> dict[str, str]:
    named: dict[str, str] = {}
    for setting in settings or ():
        name, _, value = (part.strip() for part in setting.rpartition("="))
        if not value or not (name or bare):
            raise InputError(f"{flag} takes NAME=VALUE, not {setting!r}.")
        if name in named:
            raise InputError(f"{flag} is given twice for {name or 'all columns'}.")
        named[name] = value
    return named


@analysis_command
def diagnose(
    table: Annotated[
        str,
        Argument(
            metavar="TABLE",
            help="CSV or Excel with disease, a column for each test, and optionally count; "
            "a diagnosis file; or example:NAME.",
        ),
    ],
    prevalence: Annotated[
        str | None,
        Option(metavar="P", help="The pre-test probability: 0.1, 0.05-0.2 or beta(2,18)."),
    ] = None,
    design: Annotated[
        str | None,
        Option(metavar="cohort|case-control", help="Case-control data need --prevalence."),
    ] = None,
    threshold: Annotated[
        str | None,
        Option(metavar="P", help="Treat above this probability. Values each further test."),
    ] = None,
    concentration: Annotated[
        float | None, Option(metavar="S", help="The prior's weight in patients. Default: 2.")
    ] = None,
    prior: Annotated[
        list[str] | None,
        Option(metavar="NAME=P", help="No gold standard: stool.sensitivity=0.05-0.45. Repeatable."),
    ] = None,
    dependent: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="No gold standard: two tests that are dependent. Repeatable."),
    ] = None,
    disease: Annotated[
        str | None, Option(metavar="COLUMN", help="The gold standard, if not called disease.")
    ] = None,
    test: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Use only these tests. Repeatable.")
    ] = None,
    positive: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]LABEL", help="The label that means positive. Repeatable."),
    ] = None,
    levels: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=A,B,C", help="The levels of a graded test. Repeatable."),
    ] = None,
    sheet: options.Sheet = None,
    *,
    run: Run,
) -> None:
    """Combine diagnostic tests without assuming that they are independent."""
    run(
        partial(
            evisyn.diagnose,
            table,
            prevalence=prevalence,
            design=design,
            threshold=threshold,
            concentration=concentration,
            priors=_by_name(prior, "--prior"),
            dependent=dependent or (),
            disease=disease,
            tests=test or (),
            positive=_by_name(positive, "--positive", bare=True),
            levels={name: text.split(",") for name, text in _by_name(levels, "--levels").items()},
            sheet=sheet,
        ),
    )
