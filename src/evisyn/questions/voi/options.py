"""The options of `voi`. They take the place of the analysis file's keys of the same name."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, Protocol

from evisyn.formats.kinds import names_a_table
from evisyn.options import parsers
from evisyn.options.declaration import Groups, Names, Option
from evisyn.options.shared import Frame, QuestionOptions

_drawn = partial(Option, only=("model", "draws"))
Loss = Literal["variance", "sum", "trace", "quadratic", "determinant", "determinant-root"]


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
    return _drawn(words, "X", _by_option, many=True)


def _studies(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


class VoiOptions(QuestionOptions, total=False):
    parameters: Annotated[Groups, Option("What might be learned; a,b is learned together.", "X")]
    loss: Annotated[
        Loss | None, _drawn("Of each target (variance, the default), or over them all.")
    ]
    weights: Annotated[
        Sequence[float] | Sequence[Sequence[float]] | Array | None,
        _drawn(
            "One for each target, or a quadratic loss's matrix by rows.", "W,W...", parsers.numbers
        ),
    ]
    net_benefit: Annotated[ByOption | None, _role("Net benefits")]
    costs: Annotated[ByOption | None, _role("Costs")]
    effects: Annotated[ByOption | None, _role("Effects")]
    options: Annotated[Names, _drawn("The name of each option.", "NAME")]
    threshold: Annotated[
        float | None, _drawn("The most to pay for one unit of effect.", "N", parsers.amount)
    ]
    thresholds: Annotated[
        Sequence[float] | Array,
        _drawn(
            "Thresholds to plot. Default: up to 2.5 times the main.", "FROM:TO:STEP", parsers.steps
        ),
    ]
    cohort: Annotated[
        float | None, _drawn("How many people costs and effects are for.", "N", parsers.amount)
    ]
    population: Annotated[
        float | None, _drawn("People affected by the decision a year.", "N", parsers.amount)
    ]
    horizon: Annotated[float | None, _drawn("Years for which the decision stands.", "N")]
    discount: Annotated[float | None, _drawn("The yearly discount rate, such as 0.035.", "N")]
    studies: Annotated[
        StudyLike | Sequence[StudyLike | Mapping[str, object]] | None,
        _drawn("Studies that could be run. See `Study`.", parse=_studies),
    ]
    per_variance: Annotated[
        float | Sequence[float],
        _drawn("What a unit of the target's variance is worth.", parse=parsers.numbers),
    ]
    per_halving: Annotated[
        float | Sequence[float],
        _drawn("What halving the target's variance is worth.", parse=parsers.numbers),
    ]
    outputs: Annotated[
        Mapping[str, Computed] | None,
        _drawn("Further quantities by name: arrays, or functions of the draws."),
    ]
