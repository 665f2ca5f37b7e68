"""The options that several verbs take."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Protocol, TypedDict

from evisyn.options import parsers
from evisyn.options.declaration import Names, Option
from evisyn.provenance import SAMPLED

DEFAULT_SEED = 1
MIN_DRAWS, MAX_DRAWS = 100, 5_000_000


class Frame(Protocol):
    """A pandas data frame, described without importing pandas."""

    @property
    def columns(self) -> object: ...


type Data = str | PathLike[str] | Mapping[str, object] | Frame
type Findings = Mapping[str, object] | Sequence[str]
type Progress = Callable[[str, float], None]
"""Told a stage's name and the share of it that is done. It may raise to stop the analysis."""


def silent(stage: str, done: float) -> None:
    pass


def _sets(value: object) -> tuple[object, ...]:
    sets = value if isinstance(value, list | tuple) else [value]
    return tuple(Path(one) if isinstance(one, str) else one for one in sets)


def _findings(value: object) -> object:
    return dict(value.items()) if hasattr(value, "items") else parsers.names(value)


def _roles(value: object) -> dict[str, object]:
    return {role.lower(): name for role, name in parsers.by_name(parsers.text)(value).items()}


def _dialect(value: object) -> str:
    plain = str(value).strip().lower().removeprefix("win").removeprefix("open")
    return parsers.word("bugs", "jags")(plain)


_DRAWS = parsers.between(parsers.whole, MIN_DRAWS, MAX_DRAWS)
_WORKERS = parsers.between(parsers.whole, 1, 10_000)


class RunOptions(TypedDict, total=False):
    seed: Annotated[int, Option("The same seed gives the same output.", "N", default=DEFAULT_SEED)]
    draws: Annotated[
        int | None,
        Option("Kept draws of all chains. Default: as needed.", "N", _DRAWS, only=SAMPLED),
    ]
    workers: Annotated[
        int | None, Option("Cores to use. Default: all.", "N", _WORKERS, changes_numbers=False)
    ]
    executor: Annotated[
        Executor | None,
        Option("Where refits run.", flag="scheduler", only=SAMPLED, changes_numbers=False),
    ]
    progress: Annotated[
        Progress,
        Option("Told each stage, and the share done.", default=silent, changes_numbers=False),
    ]


_of_table = partial(Option, only=("draws", "trials", "tests"), reads=True)
_of_model = partial(Option, only=("model",), reads=True)
_of_graph = partial(Option, only=("network", "model"))


class TableOptions(RunOptions, total=False):
    sheet: Annotated[str | None, _of_table("The sheet of a workbook.", "NAME")]
    columns: Annotated[
        Mapping[str, str] | None,
        _of_table("A role's column, as in events=Deaths; or ROLE=none.", "ROLE=COLUMN", _roles),
    ]


class ModelOptions(TableOptions, total=False):
    targets: Annotated[
        Names, Option("An array, an element or an event ('d[2] < 0'); or NODE[=STATE].", "X")
    ]
    dialect: Annotated[
        str | None, _of_model("How to read a model that could be either.", "bugs|jags", _dialect)
    ]
    sources_by: Annotated[
        str | None, _of_model("The column of the data that gives each row's source.", "COLUMN")
    ]
    inits: Annotated[
        Data | Sequence[Data],
        _of_model("Initial values, for all chains or for each.", "FILE", _sets, (), many=True),
    ]


class QuestionOptions(ModelOptions, total=False):
    findings: Annotated[
        Mapping[str, object] | Sequence[str] | None,
        _of_graph("A network's evidence, or a model's observation.", "NODE=VALUE", _findings),
    ]
