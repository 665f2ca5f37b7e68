"""Limits on nodes: I(,), C(,), T(,) and dinterval.

A node censored to an interval becomes a node truncated to it, with an observation whose likelihood
is the interval's probability. The joint density is the same, and the censored value is integrated
out unless something else depends on it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.errors import InputError
from evisyn.model.expressions import Const, Ref, parents, take
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Censoring, Factor, Logical, Relation, Stochastic


def _by_kind(relation: Stochastic, kind: Ints) -> Iterator[tuple[int, Stochastic]]:
    for value in np.unique(kind):
        yield int(value), relation.take(np.flatnonzero(kind == value))


def _without(relation: Stochastic, lower: Bools, upper: Bools) -> Iterator[Stochastic]:
    """The relation in parts, without its lower or upper limit in the chosen rows."""
    kind = np.broadcast_to(lower + 2 * upper, len(relation.target))
    for dropped, part in _by_kind(relation, kind):
        yield replace(
            part,
            lower=None if dropped & 1 else part.lower,
            upper=None if dropped & 2 else part.upper,
        )


def without_idle_limits(model: Model, censored: Bools) -> Model:
    """Drops censoring limits from observed nodes, and one of each pair that orders two nodes."""
    floor = np.full(model.size, -1)
    for relation in model.relations:
        if isinstance(relation, Stochastic) and isinstance(relation.lower, Ref):
            floor[relation.target] = relation.lower.nodes
    unnormalised, unknown = censored.copy(), np.isnan(model.data)
    for relation in model.relations:
        if isinstance(relation, Stochastic) and relation.distribution == "dflat":
            unnormalised[relation.target] = True
    relations: list[Relation] = []
    for relation in model.relations:
        if not (isinstance(relation, Stochastic) and relation.truncated):
            relations.append(relation)
            continue
        own = relation.target
        idle = repeated = censored[own] & ~unknown[own]
        if isinstance(relation.upper, Ref):
            above = relation.upper.nodes
            repeated = idle | (unnormalised[own] & unknown[above] & (floor[above] == own))
        relations += _without(relation, idle, repeated)
    return replace(model, relations=tuple(relations))


def _needed_limits(model: Model, relation: Stochastic) -> Iterator[Stochastic]:
    """Without the limits that exclude nothing, such as T(0,) on a gamma."""
    idle = []
    own = replace(relation, lower=None, upper=None).bounds()
    for limit, edge, sign in zip((relation.lower, relation.upper), own, (1, -1), strict=True):
        rows = np.zeros(len(relation.target), dtype=bool)
        if isinstance(limit := limit and model.fold(limit), Const):
            edge = edge and model.fold(edge)
            rows |= sign * limit.value <= (
                sign * edge.value if isinstance(edge, Const) else -np.inf
            )
        idle.append(rows)
    return _without(relation, *idle)


def with_censoring(model: Model, censored: Bools) -> Model:
    """`censored` marks the nodes whose limits were written with I(,) or C(,)."""
    relations: list[Relation] = []
    factors: list[Factor] = []
    evidence: list[tuple[Stochastic, Stochastic]] = []
    for whole in model.relations:
        if not (isinstance(whole, Stochastic) and whole.truncated):
            relations.append(whole)
            continue
        for relation in _needed_limits(model, whole):
            if relation.distribution == "dflat" and relation.lower and relation.upper:
                # A uniform without its normalising constant. Stated so, it can be integrated out.
                ends = relation.lower, relation.upper
                if not model.constant[relation.parents].all():
                    width = call("log", call("-", *ends[::-1]))
                    factors.append(Factor(width, len(relation.target), relation.place))
                relation = replace(
                    relation, distribution="dunif", args=ends, lower=None, upper=None
                )
            relations.append(relation)
            if not (
                relation.truncated and relation.family.has_tails and censored[relation.target[0]]
            ):
                continue
            limits = tuple(end for end in (relation.lower, relation.upper) if end is not None)
            fixed = [
                model.constant[parents(x, len(relation.target))].all(1)
                for x in (relation.args, limits)
            ]
            # Unknown limits are a constraint of the prior, and known ones are data.
            for kind, part in _by_kind(relation, np.where(fixed[1], fixed[0] * 2 + 1, 0)):
                if kind == 0:
                    factors.append(Factor(part.log_mass(), len(part.target), part.place))
                elif kind == 1:
                    evidence.append((replace(part, lower=None, upper=None), part))
    model = replace(model, relations=tuple(relations), factors=tuple(factors))
    model, more = _from_intervals(model, censored)
    return _observed(model, evidence + more)


def _from_intervals(
    model: Model, censored: Bools
) -> tuple[Model, list[tuple[Stochastic, Stochastic]]]:
    """The model with dinterval turned into limits, and each such node without and with them."""
    intervals = [
        r for r in model.relations if isinstance(r, Stochastic) and r.distribution == "dinterval"
    ]
    if not intervals:
        return model, []
    able = np.zeros(model.size, dtype=bool)
    for own in model.stochastic_rows(model.unknown):
        able[own.target] = own.family.has_tails and own.distribution != "dinterval"
    able &= ~censored
    relations = [r for r in model.relations if not any(r is other for other in intervals)]
    evidence: list[tuple[Stochastic, Stochastic]] = []
    for whole in intervals:
        value, rows = whole.args[0], len(whole.target)
        kind = np.where(model.constant[whole.target], 1, 0)
        kind[(kind == 1) & model.constant[whole.parents].all(axis=1)] = 2
        if isinstance(value, Ref):
            nodes = np.broadcast_to(value.nodes, rows)
            usable = np.flatnonzero((kind == 1) & able[nodes])
            kind[usable[np.unique(nodes[usable], return_index=True)[1]]] = 3
            able[nodes[kind == 3]] = False
        for which, part in _by_kind(whole, kind):
            if which == 0:
                relations.append(
                    Logical(part.target, call("sum", call(">", *part.args)), part.place)
                )
            elif which == 1:
                relations.append(part)
            elif which == 2:
                _check_interval(model, part)
            else:
                evidence += _interval_limits(model, part)
    model = replace(model, relations=tuple(relations))
    return (model.redefine(*(within for _, within in evidence)) if evidence else model), evidence


def _check_interval(model: Model, relation: Stochastic) -> None:
    found = model.fold(call("sum", call(">", *relation.args)))
    assert isinstance(found, Const)
    interval = np.broadcast_to(found.value, len(relation.target))
    for row in np.flatnonzero(interval != model.data[relation.target])[:1].tolist():
        node = relation.target[row]
        raise InputError(
            f"{model.name(node)} = {model.data[node]:g}, but the value that it describes is given, "
            f"and lies in interval {interval[row]:g}. A censored value must be NA.",
            relation.place,
        )


def _interval_limits(model: Model, whole: Stochastic) -> Iterator[tuple[Stochastic, Stochastic]]:
    count, index = whole.args[1].shape[0], model.data[whole.target]
    for node in whole.target[~np.isin(index, np.arange(count + 1))][:1]:
        message = f"{model.name(node)} = {model.data[node]:g} is impossible under dinterval"
        raise InputError(f"{message}: it must be a whole number from 0 to {count}.", whole.place)
    for side, relation in _by_kind(whole, (index > 0) + 2 * (index < count)):
        value, cuts = relation.args
        assert isinstance(value, Ref)
        for rows, free in model.definitions(np.broadcast_to(value.nodes, len(relation.target))):
            assert isinstance(free, Stochastic)
            at = model.data[relation.target[rows]]
            lower, upper = (
                model.fold(call("select", take(cuts, rows), Const(at + k))) for k in (0, 1)
            )
            if free.family.discrete:
                lower, upper = call("+", call("floor", lower), 1), call("floor", upper)
            within = free.within(lower if side & 1 else None, upper if side & 2 else None)
            for part in _needed_limits(model, within):
                if part.truncated:
                    yield free.take(np.flatnonzero(np.isin(free.target, part.target))), part


def _observed(model: Model, evidence: Sequence[tuple[Stochastic, Stochastic]]) -> Model:
    """Adds `x.censored`, observed to be 1 wherever x is censored."""
    shifts: dict[str, int] = {}
    relations, records = [], []
    for free, within in evidence:
        variable = model.variable_of(free.target[0])
        if variable.name not in shifts:
            model, added = model.with_variable(f"{variable.name}.censored", variable.shape)
            shifts[variable.name] = added.offset - variable.offset
        nodes, log_chance = free.target + shifts[variable.name], within.log_mass()
        if free.truncated:
            log_chance = call("fmin", call("-", log_chance, free.log_mass()), 0)
        chance = call("probability", log_chance)
        relations.append(Stochastic(nodes, "dbern", (chance,), free.place, passes=free.passes))
        records.append(
            Censoring(nodes, free.target, (within.lower, within.upper), (free.lower, free.upper))
        )
    if not relations:
        return model
    data = model.data.copy()
    data[np.concatenate([record.observations for record in records])] = 1
    return replace(
        model, relations=(*model.relations, *relations), data=data, censoring=tuple(records)
    )
