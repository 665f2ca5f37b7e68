"""The options of `conflict`."""

from typing import Annotated, Literal

from evisyn.options.declaration import Names, Option
from evisyn.options.parsers import words
from evisyn.options.shared import QuestionOptions
from evisyn.provenance import Kind

_MODEL: tuple[Kind, ...] = ("model",)
_METHODS = words("source", "split", "score", "score-randomised")
_WHICH = "source, split, score or score-randomised. Default: score if nodes are named, else all."


class ConflictOptions(QuestionOptions, total=False):
    nodes: Annotated[
        Names, Option("An element, an array, or a group a,b. Default: all.", "X", only=_MODEL)
    ]
    method: Annotated[Names, Option(_WHICH, "NAME", _METHODS)]
    direct: Annotated[Names, Option("Direct evidence for one node's split.", "SOURCE", only=_MODEL)]
    without: Annotated[Names, Option("Leave this source out first.", "SOURCE", only=_MODEL)]
    expansion: Annotated[
        Literal["location", "scale", "dispersion", "tempering", "tilt"] | None,
        Option("For a score check. Default: the one that suits each node.", only=_MODEL),
    ]
    nuisance: Annotated[
        Literal["cut", "shared"] | None,
        Option("How a split treats parameters that both sides need. Default: cut.", only=_MODEL),
    ]
