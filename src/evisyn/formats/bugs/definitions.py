"""Each node is defined once, from nodes that exist, and not from itself."""

from dataclasses import replace

import numpy as np

from evisyn.errors import InputError
from evisyn.model.model import Model
from evisyn.model.relations import Logical, Stochastic, by_row, first_nodes
from evisyn.model.schedule import MAX_LEVELS, CircularError, TooDeepError


def with_transformed_data(model: Model) -> Model:
    """Where `y <- log(x)` stands beside `y ~ dnorm(...)`, the first supplies the observation."""
    logical = [relation for relation in model.relations if isinstance(relation, Logical)]
    stochastic = [relation for relation in model.relations if isinstance(relation, Stochastic)]
    computed, drawn = _defined_once(model, logical), _defined_once(model, stochastic)
    for relation in logical:
        for node in relation.target[~np.isnan(model.data[relation.target])][:1]:
            message = f"{model.name(node)} is computed with <- but also given in the data."
            raise InputError(message, relation.place)
    twice = computed & drawn
    if not twice.any():
        return model
    equations = replace(model, relations=tuple(logical))
    check_order(equations)
    for node in np.flatnonzero(
        twice & ~(equations.constant & ~np.isnan(equations.constant_values))
    )[:1]:
        raise InputError(
            f"{model.name(int(node))} is defined by both <- and ~. That is allowed only where <- "
            "computes a number from data alone.",
            equations.relations[equations.owner[node]].place,
        )
    data, kept = model.data.copy(), []
    for other in model.relations:
        rows = np.arange(len(other.target))
        if isinstance(other, Logical):
            supplies = twice[by_row(other.target)].any(axis=1)
            data[other.target[supplies]] = equations.constant_values[other.target[supplies]]
            rows = rows[~supplies]
        if len(rows):
            kept.append(other.take(rows))
    return replace(model, relations=tuple(kept), data=data)


def _defined_once(model: Model, relations: list[Logical] | list[Stochastic]) -> np.ndarray:
    defined = np.zeros(model.size, dtype=int)
    for relation in relations:
        np.add.at(defined, relation.target, 1)
        nodes = relation.target.ravel()
        for node in nodes[defined[nodes] > 1][:1]:
            message = f"{model.name(node)} is defined more than once."
            if np.count_nonzero(nodes == node) > 1:
                message += " It is inside a loop whose counter it does not use."
            raise InputError(message, relation.place)
    return defined > 0


def check_parents(model: Model) -> None:
    undefined = (model.owner < 0) & np.isnan(model.data)
    for relation in model.relations:
        for row, column in np.argwhere(undefined[relation.parents])[:1]:
            missing, user = model.names([relation.parents[row, column], first_nodes(relation)[row]])
            message = f"{user} needs {missing}, which has no definition and no value in the data."
            raise InputError(message, relation.place)


def check_order(model: Model) -> None:
    try:
        model.steps  # noqa: B018
    except TooDeepError as error:
        message = f"this recursion takes more than {MAX_LEVELS:,} steps, one after another."
        raise InputError(message, model.relations[error.args[0]].place) from None
    except CircularError as error:
        nodes = list(error.args)
        names = model.names([*nodes[:8], nodes[0]])
        message = f"these nodes form a cycle: {' depends on '.join(names)}."
        if model.stochastic[nodes].sum() > 1:
            message += (
                " Distributions that are each conditional on the others need not define a joint"
                " distribution. Write each node given only earlier ones."
            )
        raise InputError(message, model.relations[model.owner[nodes[0]]].place) from None
