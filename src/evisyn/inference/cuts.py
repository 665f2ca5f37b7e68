"""`cut` stops evidence flowing back to a node. Where that would change the fit, it is refused."""

from collections.abc import Iterable

import numpy as np

from evisyn.arrays import Bools
from evisyn.errors import InputError
from evisyn.inference.reads import reads_any
from evisyn.model.expressions import Call, Const, Expr, Ref
from evisyn.model.model import Model
from evisyn.model.relations import Logical


def refuse_cuts(model: Model) -> None:
    """A cut of a constant, or one that only predictions depend on, changes nothing and may stay."""
    for node in np.flatnonzero(_cut_nodes(model) & (model.informed | model.observed))[:1].tolist():
        raise InputError(
            f"{model.name(node)} uses cut() above an observation, which is not "
            "supported: a cut model has no joint posterior, and ignoring the cut would "
            "change the answer. Remove cut() to let all the evidence flow both ways; or "
            "fit the first part alone, and give its result to the second part as data.",
            model.relations[model.owner[node]].place,
        )


def refuse_learning_through_cuts(model: Model, learned: Iterable[str]) -> None:
    """What is learned below a cut would flow back through it in the draws."""
    cut = _cut_nodes(model)
    if not cut.any():
        return
    below = cut | model.descendants(cut)
    for name in learned:
        if name.partition("[")[0] in model.variables and below[model.nodes(name)].any():
            raise InputError(
                f"{name} lies below a cut(), so learning it must not inform the nodes above, but "
                "its value of information would assume that it does. Remove cut(), which changes "
                "nothing in this fit, or ask about other parameters."
            )


def _cut_nodes(model: Model) -> Bools:
    """The nodes whose own statement cuts an unknown."""
    found = np.zeros(model.size, dtype=bool)
    for relation in model.relations:
        if isinstance(relation, Logical):
            parts: tuple[Expr | None, ...] = (relation.value,)
        else:
            parts = (*relation.args, relation.lower, relation.upper)
        for cut in (cut for part in parts if part is not None for cut in _cuts(part)):
            found[relation.target[reads_any(cut, len(relation.target), model.unknown)]] = True
    return found


def _cuts(expr: Expr) -> list[Call]:
    if isinstance(expr, Const | Ref):
        return []
    if isinstance(expr, Call) and expr.function == "cut":
        return [expr]
    return [cut for arg in expr.args for cut in _cuts(arg)]
