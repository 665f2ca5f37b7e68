"""The options of `voi`. They take the place of the analysis file's keys of the same name."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Protocol

from evisyn.formats.kinds import names_a_table
from evisyn.options import parsers
from evisyn.options.declaration import Groups, Names, Option
from evisyn.options.shared import Frame, QuestionOptions
from evisyn.provenance import Kind

_DRAWN: tuple[Kind, ...] = ("model", "draws")
_LOSSES = ("variance", "sum", "trace", "quadratic", "determinant", "determinant-root")


class Array(Protocol):
    """A NumPy array, described without importing NumPy."""

    def __array__(self) -> object: ...


class StudyLike(Protocol):
    """An `evisyn.Study`."""

    @property
    def sizes(self) -> Sequence[int]: ...


type Computed = Array | Callable[..., object]
"""An array with a row for each draw, or a function of the draws that gives one."""
type ByOption = Names | PathLike[str] | Frame | Computed


def _by_option(value: object) -> object:
    """Names stay a tuple. A table or its path, an array or a function stands alone."""
    lone = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
    if isinstance(lone, PathLike) or (isinstance(lone, str) and names_a_table(lone)):
        return Path(lone)
    if callable(lone) or hasattr(lone, "columns"):
        return lone
    return parsers.names(value) if all(isinstance(x, str) for x in parsers.items(value)) else lone


def _role(what: str) -> Option:
    words = f"{what}: an array, a column for each option, or a table's file."
    return Option(words, "X", _by_option, many=True, only=_DRAWN)


def _studies(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


class VoiOptions(QuestionOptions, total=False):
    parameters: Annotated[
        Groups,
        Option(
            "What might be learned. A group a,b, or a list within the list, is learned together.",
            "X",
            parsers.groups,
            (),
            flag="parameter",
            many=True,
        ),
    ]
    loss: Annotated[
        str | None,
        Option(
            "For targets: variance (of each, the default), or over them all: sum, trace, "
            "quadratic, determinant or determinant-root.",
            "NAME",
            parsers.word(*_LOSSES),
            only=_DRAWN,
        ),
    ]
    weights: Annotated[
        Sequence[float] | Sequence[Sequence[float]] | Array | None,
        Option(
            "One for each target, or a quadratic loss's matrix by rows.",
            "W,W...",
            parsers.numbers,
            only=_DRAWN,
        ),
    ]
    net_benefit: Annotated[ByOption | None, _role("Net benefits")]
    costs: Annotated[ByOption | None, _role("Costs")]
    effects: Annotated[ByOption | None, _role("Effects")]
    options: Annotated[
        Names,
        Option(
            "The name of each option.",
            "NAME",
            parsers.names,
            flag="option",
            many=True,
            only=_DRAWN,
        ),
    ]
    threshold: Annotated[
        float | None,
        Option("The most to pay for one unit of effect.", "N", parsers.amount, only=_DRAWN),
    ]
    thresholds: Annotated[
        Sequence[float] | Array,
        Option(
            "Thresholds to plot. Default: up to 2.5 times the main.",
            "FROM:TO:STEP",
            parsers.steps,
            only=_DRAWN,
        ),
    ]
    population: Annotated[
        float | None,
        Option("People affected by the decision a year.", "N", parsers.amount, only=_DRAWN),
    ]
    horizon: Annotated[
        float | None,
        Option("Years for which the decision stands.", "N", parsers.number, only=_DRAWN),
    ]
    discount: Annotated[
        float | None,
        Option("The yearly discount rate, such as 0.035.", "N", parsers.number, only=_DRAWN),
    ]
    studies: Annotated[
        StudyLike | Sequence[StudyLike | Mapping[str, object]] | None,
        Option("Studies that could be run. See `Study`.", parse=_studies, only=_DRAWN),
    ]
    per_variance: Annotated[
        float | Sequence[float],
        Option(
            "What a unit of the target's variance is worth.", parse=parsers.numbers, only=_DRAWN
        ),
    ]
    per_halving: Annotated[
        float | Sequence[float],
        Option("What halving the target's variance is worth.", parse=parsers.numbers, only=_DRAWN),
    ]
    outputs: Annotated[
        Mapping[str, Computed] | None,
        Option("Further quantities by name: arrays, or functions of the draws.", only=_DRAWN),
    ]
