"""Checks on the numbers that are known before sampling."""

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.errors import InputError
from evisyn.model.expressions import Call, Expr, Ref, parents, refs, take
from evisyn.model.graph import Graph
from evisyn.model.relations import Stochastic, by_row


def check_values(model: Graph) -> None:
    """Refuse data and constant parameters that lie outside their distribution's range."""
    with np.errstate(all="ignore"):
        for relation in model.relations:
            if isinstance(relation, Stochastic):
                _check_parameters(model, relation)
                _check_observations(model, relation)


def show(value: Floats) -> str:
    numbers = [f"{x:.10g}" if np.isfinite(x) else str(x) for x in np.ravel(value)[:9]]
    if np.ndim(value) == 0:
        return numbers[0]
    return f"({', '.join(numbers)}{', ...' if np.size(value) > 9 else ''})"


def row_name(model: Graph, relation: Stochastic, row: int) -> str:
    nodes = by_row(relation.target)[row]
    first = model.name(nodes[0])
    return first if len(nodes) == 1 else f"{first} to {model.name(nodes[-1])}"


def _known(model: Graph, expr: Expr, rows: int) -> tuple[Bools, Floats]:
    """The rows for which `expr` is constant, and its values, of shape (rows, *shape)."""
    known = np.asarray(model.constant[parents((expr,), rows)].all(axis=1))
    return known, model.known(expr, rows) if known.any() else np.full((rows, *expr.shape), np.nan)


def _data_behind(model: Graph, expr: Expr, row: int) -> str:
    """The data elements that a constant expression is computed from."""
    nodes = [node for ref in refs(take(expr, np.array([row]))) for node in ref.nodes.flat]
    found: list[str] = []
    while nodes and len(found) < 4:
        node = nodes.pop(0)
        if not np.isnan(model.data[node]):
            place = model.data_places.get(model.variable_of(node).name)
            origin = f" in {place}" if place else ""
            found.append(f"{model.name(node)} = {show(model.data[node])}{origin}")
        else:
            nodes += (p for r in model.relations_of(np.array([node])) for p in r.parents.flat)
    return f" ({'; '.join(dict.fromkeys(found))})" if found else ""


def _check_parameters(model: Graph, relation: Stochastic) -> None:
    rows = len(relation.target)
    for (word, domain), arg in zip(relation.family.parameters.items(), relation.args, strict=True):
        known, value = _known(model, arg, rows)
        if not known.any():
            continue
        for row in np.flatnonzero(known & ~domain.contains(value))[:1].tolist():
            raise InputError(
                f"the {word} of {row_name(model, relation, row)} ~ {relation.distribution} is "
                f"{show(value[row])}{_data_behind(model, arg, row)}, but must be {domain.words}.",
                relation.place,
            )
        if word == "precision" and not arg.shape:
            _check_standard_deviation(model, relation, arg)
    lower, upper = relation.bounds()
    if lower is not None and upper is not None:
        low, high = _known(model, lower, rows)[1], _known(model, upper, rows)[1]
        empty = low > high if relation.family.discrete else low >= high
        for row in np.flatnonzero(empty)[:1].tolist():
            raise InputError(
                f"{row_name(model, relation, row)} has no possible value: its lower limit is "
                f"{show(low[row])} and its upper limit is {show(high[row])}.",
                relation.place,
            )


def _check_standard_deviation(model: Graph, relation: Stochastic, precision: Expr) -> None:
    """Squaring hides the sign of a negative standard error, which is always a slip in the data."""
    pending = [precision]
    while pending:
        expr = pending.pop()
        if isinstance(expr, Ref):
            for node in expr.nodes[model.data[expr.nodes] < 0][:1]:
                raise InputError(
                    f"a precision of {relation.distribution} is computed from a negative standard "
                    f"deviation{_data_behind(model, Ref(np.array([node])), 0)}. "
                    "It must be greater than 0.",
                    relation.place,
                )
            nodes = expr.nodes[model.constant[expr.nodes]]
            pending += (r.value for r in model.relations_of(nodes) if not isinstance(r, Stochastic))
        elif isinstance(expr, Call) and expr.function in ("*", "/", "pow"):
            pending += expr.args[:1] if expr.function == "pow" else expr.args


def _check_observations(model: Graph, relation: Stochastic) -> None:
    rows, own, family = len(relation.target), Ref(relation.target), relation.family
    given = model.constant[by_row(relation.target)]
    for row in np.flatnonzero(given.any(axis=1) & ~given.all(axis=1))[:1].tolist():
        raise InputError(
            f"{row_name(model, relation, row)} is only partly observed, which "
            f"{relation.distribution} does not allow.",
            relation.place,
        )
    observed, value = _known(model, own, rows)
    if not observed.any():
        return

    def refuse(wrong: Bools, requirement: str, limit: Expr | None = None) -> None:
        for row in np.flatnonzero(observed & wrong)[:1].tolist():
            place = model.data_places.get(model.variable_of(relation.target[row].flat[0]).name)
            words = requirement
            if limit is not None:
                words += f" {show(_known(model, limit, rows)[1][row])}"
                words += _data_behind(model, limit, row)
            raise InputError(
                f"{row_name(model, relation, row)} = {show(value[row])}"
                f"{f' (in {place})' if place else ''} is impossible under "
                f"{relation.distribution}: it must {words}.",
                relation.place,
            )

    refuse(~family.support.contains(value), f"be {family.support.words}")
    lower, upper = relation.bounds()
    if lower is not None:
        refuse(value < _known(model, lower, rows)[1], "be at least", lower)
    if upper is not None:
        refuse(value > _known(model, upper, rows)[1], "be at most", upper)
    if family.trials and value.ndim > 1:
        known, total = _known(model, size := family.trials(*relation.args), rows)
        refuse(known & (value.sum(axis=1) != total), "sum to", size)
    if family.tally:
        weights = relation.args[0]
        if isinstance(weights, Ref):
            closed = model.constant[weights.nodes] & (model.constant_values[weights.nodes] == 0)
        else:
            closed = _known(model, weights, rows)[1] == 0
        used = family.tally(value, weights.shape[0]) > 0
        refuse((closed & used).any(axis=1), "not use a category whose probability is fixed at 0")
