"""Many independent copies of part of a model, each with its own values of the nodes above it."""

from dataclasses import replace

import numpy as np

from evisyn.arrays import Ints
from evisyn.model.evaluator import Draws
from evisyn.model.expressions import Const, Expr, Ref, map_leaves
from evisyn.model.model import Model
from evisyn.model.relations import Factor, Logical, Relation, Variable


def copies(
    model: Model, observations: Ints, factors: tuple[Factor, ...], given: Draws
) -> tuple[Model, Ints]:
    """The part of `model` between `given` and `observations`, once for each of the given draws.

    Also returns the number of each old node in each copy, of shape (copies, nodes).
    """
    count, fixed = given.count, model.mask(given.nodes)
    inside = model.ancestors(model.mask(model.parents(observations, factors)), stop=fixed) & ~fixed
    defined = np.union1d(np.flatnonzero(inside), observations)
    used = model.mask(np.append(defined, model.parents(defined, factors)))

    number, variables, size = np.full((count, model.size), -1), {}, 0
    for name, variable in model.variables.items():
        if len(nodes := variable.nodes[used[variable.nodes]]):
            variables[name] = Variable(name, (count, len(nodes)), size)
            number[:, nodes] = variables[name].nodes
            size += count * len(nodes)
    data, weights = np.full(size, np.nan), np.ones(size)
    known = used & model.constant
    data[number[:, known]] = model.constant_values[known]
    data[number[:, given.nodes[used[given.nodes]]]] = given.values[used[given.nodes]].T
    weights[number[:, observations]] = model.weights[observations]

    def renumbered(nodes: Ints, rows: int) -> Ints:
        whole = np.broadcast_to(nodes, (rows, *nodes.shape[1:]))
        return number[:, whole].reshape(count * rows, *nodes.shape[1:])

    def repeated(expr: Expr, rows: int) -> Expr:
        def leaf(x: Const | Ref) -> Expr:
            if isinstance(x, Ref):
                return Ref(renumbered(x.nodes, rows))
            return x if len(x.value) == 1 else Const(np.concatenate([x.value] * count), x.name)

        return map_leaves(expr, leaf)

    relations: list[Relation] = []
    for relation in model.relations_of(defined):
        rows = len(relation.target)
        target = renumbered(relation.target, rows)
        if isinstance(relation, Logical):
            relations.append(Logical(target, repeated(relation.value, rows), relation.place))
        else:
            args = tuple(repeated(arg, rows) for arg in relation.args)
            lower, upper = (end and repeated(end, rows) for end in (relation.lower, relation.upper))
            relations.append(
                replace(relation, target=target, args=args, lower=lower, upper=upper, passes=None)
            )
    terms = tuple(Factor(repeated(f.log_value, f.rows), count * f.rows, f.place) for f in factors)
    return Model(variables, tuple(relations), data, weights, terms), number
