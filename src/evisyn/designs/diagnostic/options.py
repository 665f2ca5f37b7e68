"""The options of `diagnose`. They take the place of a diagnosis file's keys of the same name."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from evisyn.options.declaration import Groups, Names, Option
from evisyn.options.parsers import between, by_name, items, labels, names, number, text, word
from evisyn.options.shared import TableOptions

type Stated = float | str | tuple[float, float]


def _belief(value: object) -> object:
    """A pair of numbers is a range."""
    return "-".join(map(str, value)) if isinstance(value, tuple | list) else value


def _pairs(value: object) -> tuple[tuple[str, ...], ...]:
    return tuple(map(labels, items(value)))


class DiagnoseOptions(TableOptions, total=False):
    prevalence: Annotated[
        Stated | None,
        Option(
            "The patient's pre-test probability: 0.1, 5%-20% or beta(2,18). The study does not "
            "update it. Default: the study's own prevalence.",
            "P",
            _belief,
        ),
    ]
    design: Annotated[
        str | None,
        Option(
            "How the patients were chosen. Case-control data need a prevalence.",
            "cohort|case-control",
            word("cohort", "case-control"),
        ),
    ]
    threshold: Annotated[
        float | str | None, Option("Treat above this probability. Values each further test.", "P")
    ]
    concentration: Annotated[
        float | None,
        Option(
            "The prior's weight, in patients per stratum. The default, 2, makes each test's "
            "sensitivity and specificity uniform.",
            "S",
            between(number, 0.5, 1000),
        ),
    ]
    priors: Annotated[
        Mapping[str, Stated] | None,
        Option(
            "With no gold standard, a prior such as stool.sensitivity=0.05-0.45.",
            "NAME=P",
            by_name(_belief),
            flag="prior",
            many=True,
        ),
    ]
    dependent: Annotated[
        Groups,
        Option(
            "With no gold standard, two tests that are dependent.", "A,B", _pairs, (), many=True
        ),
    ]
    disease: Annotated[
        str | None,
        Option("The gold standard's column, if not called disease.", "COLUMN", text, reads=True),
    ]
    gold_standard: Annotated[
        bool, Option("Without one, a latent class model is fitted.", default=True, reads=True)
    ]
    pool: Annotated[bool, Option("Add up the studies of a table.", default=False, reads=True)]
    tests: Annotated[
        Names,
        Option("Use only these tests.", "COLUMN", names, (), flag="test", many=True, reads=True),
    ]
    positive: Annotated[
        str | Mapping[str, str] | None,
        Option(
            "The label that means positive, in one column or in all.",
            "[COLUMN=]LABEL",
            by_name(str, bare=True),
            many=True,
            reads=True,
        ),
    ]
    levels: Annotated[
        Mapping[str, Sequence[str]] | None,
        Option(
            "The levels of a graded test.", "COLUMN=A,B,C", by_name(labels), many=True, reads=True
        ),
    ]
