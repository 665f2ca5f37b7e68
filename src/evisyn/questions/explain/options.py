"""The options of `explain`."""

from collections.abc import Callable
from typing import Annotated

from evisyn.options.declaration import Names, Option
from evisyn.options.parsers import between, number, whole
from evisyn.options.shared import QuestionOptions

IMPORTANCE, SUFFICIENCY, TIPPING_LEVEL = 0.1, 0.05, 0.5
VALUES_EACH_SIDE, MAX_VALUES_EACH_SIDE = 3, 50
_LEVEL, _VALUES = between(number, 0.001, 0.999), between(whole, 1, MAX_VALUES_EACH_SIDE)


class ExplainOptions(QuestionOptions, total=False):
    versus: Annotated[str | None, Option("A competing hypothesis: NODE=STATE, or an event.", "X")]
    variables: Annotated[
        Names, Option("A variable for min-max. Default: all unobserved.", "NODE", only=("network",))
    ]
    subsets: Annotated[Names, Option("A finding or source to take subsets of, or all.", "NAME")]
    notify: Annotated[
        Callable[[str], None] | None,
        Option("Told what the subsets will cost, before any sampling.", changes_numbers=False),
    ]
    what_if: Annotated[Names, Option("An observation to vary.", "NAME[=LOW:HIGH]", only=("model",))]
    level: Annotated[
        float,
        Option("What-if's tipping probability.", "P", _LEVEL, TIPPING_LEVEL, needs="what_if"),
    ]
    values: Annotated[int, Option("What-if values on each side.", "N", _VALUES, VALUES_EACH_SIDE)]
    importance: Annotated[
        float, Option("A finding is important beyond this distance.", "D", default=IMPORTANCE)
    ]
    sufficiency: Annotated[
        float, Option("Probabilities this close are almost equal.", "D", default=SUFFICIENCY)
    ]
