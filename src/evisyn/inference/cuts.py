"""`cut` stops evidence flowing back to a node. Where that would change the fit, it is refused."""

import numpy as np

from evisyn.errors import InputError
from evisyn.inference.reads import reads_any
from evisyn.model.expressions import Call, Const, Expr, Ref
from evisyn.model.graph import Model
from evisyn.model.relations import Logical, first_nodes


def refuse_cuts(model: Model) -> None:
    """A cut of a constant, or one that only predictions depend on, changes nothing and may stay."""
    for relation in model.relations:
        if isinstance(relation, Logical):
            parts: tuple[Expr | None, ...] = (relation.value,)
        else:
            parts = (*relation.args, relation.lower, relation.upper)
        for cut in (cut for part in parts if part is not None for cut in _cuts(part)):
            first = first_nodes(relation)
            blocks = reads_any(cut, len(first), model.unknown)
            for row in np.flatnonzero(blocks & (model.informed | model.observed)[first])[:1]:
                raise InputError(
                    f"{model.name(first[row])} uses cut() above an observation, which is not "
                    "supported: a cut model has no joint posterior, and ignoring the cut would "
                    "change the answer. Remove cut() to let all the evidence flow both ways; or "
                    "fit the first part alone, and give its result to the second part as data.",
                    relation.place,
                )


def _cuts(expr: Expr) -> list[Call]:
    if isinstance(expr, Const | Ref):
        return []
    if isinstance(expr, Call) and expr.function == "cut":
        return [expr]
    return [cut for arg in expr.args for cut in _cuts(arg)]
