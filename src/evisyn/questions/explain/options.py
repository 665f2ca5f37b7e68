"""The options of `explain`."""

from collections.abc import Callable
from typing import Annotated

from evisyn.options.declaration import Option
from evisyn.options.parsers import between, names, number, text, whole
from evisyn.options.shared import Names, QuestionOptions

IMPORTANCE, SUFFICIENCY, TIPPING_LEVEL = 0.1, 0.05, 0.5
VALUES_EACH_SIDE, MAX_VALUES_EACH_SIDE = 3, 50


class ExplainOptions(QuestionOptions, total=False):
    versus: Annotated[
        str | None, Option("A competing hypothesis: NODE=STATE, or an event.", "X", text)
    ]
    variables: Annotated[
        Names,
        Option(
            "A network's variable for min-max. Default: all that are unobserved.",
            "NODE",
            names,
            (),
            flag="variable",
            many=True,
            only=("network",),
        ),
    ]
    subsets: Annotated[
        Names,
        Option(
            "A finding or source to examine the subsets of, or all. The rest stay in.",
            "NAME",
            names,
            (),
            flag="subset",
            many=True,
        ),
    ]
    notify: Annotated[
        Callable[[str], None] | None,
        Option("Told what the subsets will cost, before any sampling.", changes_numbers=False),
    ]
    what_if: Annotated[
        Names,
        Option(
            "An observation of a model to vary. In a network, every finding is varied.",
            "NAME[=LOW:HIGH]",
            names,
            (),
            many=True,
            only=("model",),
        ),
    ]
    level: Annotated[
        float,
        Option(
            "What-if finds where an event's probability crosses this.",
            "P",
            between(number, 0.001, 0.999),
            TIPPING_LEVEL,
            only=("model",),
            needs="what_if",
        ),
    ]
    values: Annotated[
        int,
        Option(
            "What-if values on each side, for a continuous finding.",
            "N",
            between(whole, 1, MAX_VALUES_EACH_SIDE),
            VALUES_EACH_SIDE,
        ),
    ]
    importance: Annotated[
        float,
        Option("A finding is important beyond this relative distance.", "D", number, IMPORTANCE),
    ]
    sufficiency: Annotated[
        float,
        Option("Probabilities within this distance are almost equal.", "D", number, SUFFICIENCY),
    ]
