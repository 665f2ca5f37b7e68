"""`evisyn voi`."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from typer import Argument, Option

import evisyn
from evisyn.cli import options
from evisyn.cli.running import Run, analysis_command
from evisyn.errors import InputError


def _names(flag: str, words: str) -> object:
    return Option(flag, metavar="X", help=f"{words} Repeatable.")


def _amount(words: str) -> object:
    return Option(metavar="N", help=words, parser=options.amount)


_Many = list[str] | None
_OPTIONS = "an array, a column for each option, or a table's file."


@analysis_command
def voi(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            help="A BUGS model and its data, an analysis file, a network, files of draws, or "
            "example:NAME.",
        ),
    ],
    target: options.Targets = None,
    net_benefit: Annotated[_Many, _names("--net-benefit", f"Net benefits: {_OPTIONS}")] = None,
    costs: Annotated[_Many, _names("--costs", f"Costs: {_OPTIONS}")] = None,
    effects: Annotated[_Many, _names("--effects", f"Effects: {_OPTIONS}")] = None,
    parameter: Annotated[
        _Many, _names("--parameter", "What might be learned; a,b is learned together.")
    ] = None,
    threshold: Annotated[float | None, _amount("The most to pay for one unit of effect.")] = None,
    thresholds: Annotated[
        str | None,
        Option(
            metavar="FROM:TO:STEP", help="Thresholds to plot. Default: up to 2.5 times the main."
        ),
    ] = None,
    loss: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For targets: variance (of each, the default), or over them all: sum, trace, "
            "quadratic, determinant or determinant-root.",
        ),
    ] = None,
    weights: Annotated[
        str | None,
        Option(metavar="W,W...", help="One for each target, or a quadratic loss's matrix by rows."),
    ] = None,
    population: Annotated[float | None, _amount("People affected by the decision a year.")] = None,
    horizon: Annotated[float | None, _amount("Years for which the decision stands.")] = None,
    discount: Annotated[float | None, _amount("The yearly discount rate, such as 0.035.")] = None,
    sheet: options.Sheet = None,
    finding: options.Findings = None,
    dialect: options.Dialect = None,
    *,
    run: Run,
) -> None:
    """Say which parameters and studies are worth learning from."""
    run(
        partial(
            evisyn.voi,
            *inputs,
            targets=target or (),
            parameters=parameter or (),
            loss=loss,
            weights=weights and _numbers(weights, ",", "--weights", "1,0.5"),
            net_benefit=net_benefit,
            costs=costs,
            effects=effects,
            threshold=threshold,
            thresholds=_range(thresholds) if thresholds else (),
            population=population,
            horizon=horizon,
            discount=discount,
            sheet=sheet,
            findings=finding,
            dialect=dialect,
        ),
    )


def _numbers(text: str, separator: str, flag: str, example: str) -> list[float]:
    try:
        return [float(part) for part in text.split(separator)]
    except ValueError:
        raise InputError(f"{flag} is {text!r}, but must be like {example}.") from None


def _range(text: str) -> list[float]:
    example = "0:50000:2000, with at most 500 steps"
    parts = _numbers(text, ":", "--thresholds", example)
    if len(parts) != 3 or not parts[2] > 0 or not 0 <= (parts[1] - parts[0]) / parts[2] < 500:
        raise InputError(f"--thresholds is {text!r}, but must be like {example}.")
    first, last, step = parts
    return [first + step * i for i in range(int((last - first) / step + 1e-9) + 1)]
