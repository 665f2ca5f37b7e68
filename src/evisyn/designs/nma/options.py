"""The options of `nma`."""

from typing import Annotated

from evisyn.options.declaration import Option
from evisyn.options.parsers import number, switch, text, word
from evisyn.options.shared import TableOptions


class NmaOptions(TableOptions, total=False):
    effects: Annotated[
        str,
        Option(
            "Whether effects may differ between trials.",
            "fixed|random",
            word("random", "fixed"),
            "random",
        ),
    ]
    reference: Annotated[
        str | int | None,
        Option("Show effects against this. Default: the most studied.", "TREATMENT", text),
    ]
    better: Annotated[
        str | None,
        Option(
            "Which outcomes are good. Without it, no treatment is called best.",
            "higher|lower",
            word("higher", "lower"),
        ),
    ]
    outcome: Annotated[
        str | None,
        Option(
            "binary, rate, continuous or contrast, if the columns fit several.",
            "KIND",
            word("binary", "rate", "continuous", "contrast"),
            reads=True,
        ),
    ]
    effect_prior: Annotated[
        float | None, Option("The SD of the effects' normal prior. Default: vague.", "SD", number)
    ]
    heterogeneity_prior: Annotated[
        float | None,
        Option("The scale of tau's half-normal prior. Default: vague.", "SCALE", number),
    ]
    splits: Annotated[bool, Option("Compare direct with indirect evidence.", "", switch, True)]
    influence: Annotated[bool, Option("Leave out each trial in turn.", "", switch, True)]
