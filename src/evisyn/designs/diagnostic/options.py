"""The options of `diagnose`. They take the place of a diagnosis file's keys of the same name."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Literal

from evisyn.options.declaration import Groups, Names, Option
from evisyn.options.parsers import between, by_name, items, labels, number
from evisyn.options.shared import TableOptions

type Stated = float | str | tuple[float, float]


def _belief(value: object) -> object:
    """A pair of numbers is a range."""
    return "-".join(map(str, value)) if isinstance(value, tuple | list) else value


def _pairs(value: object) -> tuple[tuple[str, ...], ...]:
    return tuple(map(labels, items(value)))


_reading = partial(Option, reads=True)
_PREVALENCE = "The patient's pre-test probability: 0.1, 5%-20% or beta(2,18). Default: the study's."
_PRIOR = "With no gold standard, a prior such as stool.sensitivity=0.05-0.45."


class DiagnoseOptions(TableOptions, total=False):
    prevalence: Annotated[Stated | None, Option(_PREVALENCE, "P", _belief)]
    design: Annotated[
        Literal["cohort", "case-control"] | None, Option("Case-control data need a prevalence.")
    ]
    threshold: Annotated[
        float | str | None, Option("Treat above this probability. Values each further test.", "P")
    ]
    concentration: Annotated[
        float | None,
        Option("The prior's weight in patients. Default: 2.", "S", between(number, 0.5, 1000)),
    ]
    priors: Annotated[Mapping[str, Stated] | None, Option(_PRIOR, "NAME=P", by_name(_belief))]
    dependent: Annotated[Groups, Option("With no gold standard, dependent tests.", "A,B", _pairs)]
    disease: Annotated[str | None, _reading("The gold standard, if not called disease.", "COLUMN")]
    gold_standard: Annotated[bool, _reading("If none, latent classes are fitted.", default=True)]
    pool: Annotated[bool, _reading("Add up the studies of a table.", default=False)]
    tests: Annotated[Names, _reading("Use only these tests.", "COLUMN")]
    positive: Annotated[
        str | Mapping[str, str] | None,
        _reading("What means positive.", "[COLUMN=]LABEL", by_name(str, bare=True), many=True),
    ]
    levels: Annotated[
        Mapping[str, Sequence[str]] | None,
        _reading("The levels of a graded test.", "COLUMN=A,B,C", by_name(labels), flag="levels"),
    ]
