"""Node splitting: giving part of the evidence its own copy of a node."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.errors import InputError, Place
from evisyn.model.expressions import Const, Expr, Ref, map_leaves, number
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Factor, Logical, Relation, Stochastic

type Range = Literal["real", "positive", "probability", "simplex"]


@dataclass(frozen=True, eq=False)
class Split:
    """In `model`, the direct evidence reads the nodes `copy`, and the rest still the originals."""

    model: Model
    copy: Ints


def split(model: Model, nodes: Ints, direct: Ints, ranges: list[Range]) -> Split:
    """A model in which the observations `direct` see a copy of `nodes`, with a reference prior.

    The prior is flat for a real node, and otherwise Jeffreys': Beta(1/2, 1/2) for a probability,
    Dirichlet(1/2) for a simplex, and x^(-1/2) for a positive node. All else is shared.
    """
    chosen = model.mask(nodes)
    feeds_direct = _feeding(model, model.mask(direct)) | model.mask(direct)
    below = model.descendants(chosen, stop=model.stochastic) & feeds_direct & ~chosen
    children, between = below & model.stochastic, below & ~model.stochastic
    torn = children & _feeding(model, model.observed & ~model.mask(direct))
    if torn.any():
        raise InputError(
            f"{model.name(nodes[0])} cannot be split this way, because both sides reach it through "
            f"{model.name(int(torn.argmax()))}. Split that node instead."
        )

    # An expression reads one variable at a time, so each variable on the way gets a whole twin.
    wider, twin = model, np.arange(model.size)
    for variable in dict.fromkeys(
        map(model.variable_of, np.flatnonzero(chosen | between).tolist())
    ):
        wider, added = wider.with_variable(f"{variable.name}_direct", variable.shape)
        twin[variable.nodes] = added.nodes

    def moved(expr: Expr) -> Expr:
        return map_leaves(expr, lambda x: Ref(twin[x.nodes]) if isinstance(x, Ref) else x)

    relations: list[Relation] = []
    unchanged = np.zeros(model.size, dtype=bool)
    for old in model.relations_of(np.flatnonzero(below)):
        unchanged[old.parents] = True
        if isinstance(old, Logical):
            relations.append(replace(old, target=twin[old.target], value=moved(old.value)))
        else:
            lower, upper = (limit and moved(limit) for limit in (old.lower, old.upper))
            relations.append(
                replace(old, args=tuple(map(moved, old.args)), lower=lower, upper=upper)
            )
    place = next(model.relations_of(nodes)).place
    unchanged &= (twin >= model.size) & ~chosen & ~between
    for variable in dict.fromkeys(map(model.variable_of, np.flatnonzero(unchanged).tolist())):
        same = variable.nodes[unchanged[variable.nodes]]
        relations.append(Logical(twin[same], Ref(same), place))
    priors, factors = _reference_priors(twin[nodes], ranges, place)
    wider = wider.redefine(*relations, *priors)
    if set(ranges) == {"real"}:
        factors += _half_counts(wider, direct)
    return Split(replace(wider, factors=(*model.factors, *factors)), twin[nodes])


def _feeding(model: Model, observations: Bools) -> Bools:
    return model.ancestors(model.mask(model.parents(np.flatnonzero(observations))))


def _reference_priors(
    copy: Ints, ranges: list[Range], place: Place
) -> tuple[list[Stochastic], list[Factor]]:
    if ranges[0] == "simplex":
        return [Stochastic(copy[None], "ddirch", (number(np.full(len(copy), 0.5)),), place)], []
    priors, factors = [], []
    for node, kind in zip(copy[:, None], ranges, strict=True):
        if kind == "probability":
            priors.append(Stochastic(node, "dbeta", (number(0.5), number(0.5)), place))
        elif kind == "positive":
            priors.append(Stochastic(node, "dflat", (), place, lower=number(0)))
            factors.append(Factor(call("*", -0.5, call("log", Ref(node))), 1, place))
        else:
            priors.append(Stochastic(node, "dflat", (), place))
    return priors, factors


def _half_counts(model: Model, direct: Ints) -> list[Factor]:
    """Jeffreys' prior for a node behind a log or logit link: half an event per free parameter.

    Under a flat prior, a count of 0 would send the direct estimate to minus infinity, and every
    trial with an empty cell would seem to conflict.
    """
    own = _feeding(model, model.mask(direct)) & ~_feeding(
        model, model.observed & ~model.mask(direct)
    )
    share = 0.5 * min(int((own & model.stochastic).sum()) / len(direct), 1)
    factors = []
    for relation in model.stochastic_rows(model.mask(direct)):
        event = relation.family.event
        if event and not isinstance(model.fold(relation.args[0]), Const):
            term = call("*", share, event(relation.args[0]))
            factors.append(Factor(term, len(relation.target), relation.place))
    return factors
