"""The options of `conflict`."""

from typing import Annotated

from evisyn.options.declaration import Option
from evisyn.options.parsers import names, word, words
from evisyn.options.shared import Names, QuestionOptions


class ConflictOptions(QuestionOptions, total=False):
    nodes: Annotated[
        Names,
        Option(
            "An element, an array (each element in turn), or a group a,b to split together. "
            "Default: everything that can be checked.",
            "X",
            names,
            (),
            flag="node",
            many=True,
            only=("model",),
        ),
    ]
    method: Annotated[
        Names,
        Option(
            "source predicts each source from the others; split sets a node's direct evidence "
            "against the rest; score and score-randomised are the score checks. Default: score "
            "if nodes are named, and otherwise all.",
            "NAME",
            words("source", "split", "score", "score-randomised"),
            (),
            many=True,
        ),
    ]
    direct: Annotated[
        Names,
        Option(
            "Direct evidence for the split of one node. By default the graph decides.",
            "SOURCE",
            names,
            (),
            many=True,
            only=("model",),
        ),
    ]
    without: Annotated[
        Names,
        Option(
            "Leave this source out before checking.",
            "SOURCE",
            names,
            (),
            many=True,
            only=("model",),
        ),
    ]
    expansion: Annotated[
        str | None,
        Option(
            "For a score check: location, scale, dispersion, tempering or tilt. Default: the one "
            "that suits each node.",
            "NAME",
            word("location", "scale", "dispersion", "tempering", "tilt"),
            only=("model",),
        ),
    ]
    nuisance: Annotated[
        str | None,
        Option(
            "In a split, parameters that both sides need are cut (estimated from the indirect "
            "side alone, the default) or shared in one joint fit.",
            "cut|shared",
            word("cut", "shared"),
            only=("model",),
        ),
    ]
