"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def amount(text: str) -> float:
    """People type £20,000 or 3.5%, and a comma could also be a decimal one."""
    try:
        return float(text)
    except ValueError:
        raise BadParameter(
            f"write {text!r} as a plain number with no comma, unit or %, such as 20000 or 0.035."
        ) from None


Inputs = Annotated[
    list[str],
    Argument(
        metavar="INPUT...",
        help="A BUGS model and its data files, an analysis file, or example:NAME.",
    ),
]
InputsOrNetwork = Annotated[
    list[str],
    Argument(
        metavar="INPUT...",
        help="A BUGS model and its data files, an analysis file, a network and its case files, "
        "or example:NAME.",
    ),
]
Targets = Annotated[
    list[str] | None,
    Option(
        "--target",
        metavar="X",
        help="An array (d) or element (d[2]); in a model, also an event ('d[2] < 0'); in a "
        "network, NODE or NODE=STATE. Repeatable.",
    ),
]
Findings = Annotated[
    list[str] | None,
    Option(
        "--finding",
        metavar="NODE=VALUE",
        help="Evidence for a network or, in explain, for a model. Repeatable.",
    ),
]
Dialect = Annotated[
    str | None,
    Option("--dialect", metavar="bugs|jags", help="How to read a model that could be either."),
]
Seed = Annotated[int, Option("--seed", metavar="N", help="The same seed gives the same output.")]
Draws = Annotated[
    int | None,
    Option("--draws", metavar="N", help="Kept draws, all chains together. Default: as needed."),
]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", help="Cores to use. Default: all.")
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Send refits to the Dask scheduler there."),
]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The sheet of a workbook.")]
Json = Annotated[bool, Option("--json", help="Print the tables as one JSON object.")]
Out = Annotated[
    Path | None, Option("--out", metavar="FILE.html", help="Also write an HTML report.")
]
