"""The options of `nma`."""

from typing import Annotated, Literal

from evisyn.options.declaration import Option
from evisyn.options.parsers import text
from evisyn.options.shared import TableOptions


class NmaOptions(TableOptions, total=False):
    effects: Annotated[
        Literal["random", "fixed"],
        Option("Whether effects differ between trials.", default="random"),
    ]
    reference: Annotated[
        str | int | None,
        Option("Show effects against this. Default: the most studied.", "TREATMENT", text),
    ]
    better: Annotated[Literal["higher", "lower"] | None, Option("Which outcomes are good.")]
    outcome: Annotated[
        Literal["binary", "rate", "continuous", "contrast"] | None,
        Option("The kind of data, if the columns fit several.", reads=True),
    ]
    effect_prior: Annotated[float | None, Option("The SD of the effects' normal prior.", "SD")]
    heterogeneity_prior: Annotated[float | None, Option("Of tau's half-normal prior.", "SCALE")]
    splits: Annotated[bool, Option("Compare direct with indirect evidence.", default=True)]
    influence: Annotated[bool, Option("Leave out each trial in turn.", default=True)]
