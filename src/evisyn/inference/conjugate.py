"""Exact draws of parameters that have a fixed, conjugate prior and their own observations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.inference.reads import count_reads, reads_any
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.evaluator import Draws
from evisyn.model.expressions import Call, Expr, Ref, take
from evisyn.model.model import Model
from evisyn.model.relations import Logical, Stochastic, by_row

_Pair = tuple[Floats | float, Floats | float]


@dataclass(frozen=True, eq=False)
class Conjugate:
    """`solved` marks the nodes with these natural parameters, and `used` their observations."""

    model: Model
    solved: Bools
    used: Bools
    natural: Floats

    def rest(self) -> Model:
        """The model without these observations, in which the other parameters are unchanged."""
        return replace(self.model, weights=np.where(self.used, 0.0, self.model.weights))

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        nodes, values = [], []
        for relation in self.model.stochastic_rows(self.solved):
            a, b = self.natural[:, relation.target][:, :, None]
            assert relation.family.as_prior
            kind = relation.family.as_prior[0]
            args = (a,) if kind == "ddirch" else (a / b, b) if kind == "dnorm" else (a, b)
            with np.errstate(under="ignore"):
                drawn = DISTRIBUTIONS[kind].sample(rng, (len(a), count), *args)
            nodes.append(relation.target.ravel())
            values.append(np.moveaxis(drawn, 1, -1).reshape(-1, count))
        return Draws(np.concatenate(nodes), np.vstack(values))


def find_conjugate(model: Model) -> Conjugate | None:
    family, natural = np.full(model.size, "", dtype=object), np.zeros((2, model.size))
    # For each element of a vector, the vector's first node and its length.
    head, length = np.arange(model.size), np.ones(model.size, dtype=int)
    for relation in model.stochastic_rows(model.parameters):
        if relation.family.as_prior and not relation.truncated:
            kind, convert = relation.family.as_prior
            rows = np.flatnonzero(model.constant[relation.parents].all(axis=1))
            if len(rows):
                prior = relation.take(rows)
                target = prior.target
                pair = convert(*(model.known(arg, len(rows)) for arg in prior.args))
                natural[0, target], natural[1, target] = pair
                family[target] = np.where(np.isfinite(natural[0, target]), kind, "")
                head[by_row(target)], length[target] = by_row(target)[:, :1], target[0].size
    if (family == "").all():
        return None
    reads, updates = count_reads(model), []
    explained = np.zeros(model.size, dtype=int)
    plain = (r for r in model.stochastic_rows(model.observed) if not r.truncated)
    found = (_updates(model, reads, r, at) for r in plain for at in r.family.updates or ())
    for observed, nodes, kind, pair in chain.from_iterable(found):
        flat = by_row(nodes)
        whole = (head[flat] == flat[:, :1]) & (length[flat] == flat.shape[1])
        fits = (whole & (family[flat] == kind)).all(axis=1) & (np.diff(flat) > 0).all(axis=1)
        weights = model.weights[by_row(observed)[:, :1]].reshape(-1, *[1] * (nodes.ndim - 1))
        for total, added in zip(natural, pair, strict=True):
            np.add.at(total, nodes[fits], np.broadcast_to(weights * added, nodes.shape)[fits])
        np.add.at(explained, nodes[fits], 1)
        updates.append((observed[fits], flat[fits, 0]))
    unsolved = model.mask(head[(family == "") | (explained != reads)])
    solved = ~unsolved[head]
    if not solved.any():
        return None
    used = np.concatenate([observed[solved[node]].ravel() for observed, node in updates])
    return Conjugate(model, solved, model.mask(used), natural)


def _updates(
    model: Model, reads: Ints, relation: Stochastic, position: int
) -> Iterator[tuple[Ints, Ints, str, _Pair]]:
    """Observations in which all is known but a multiple of one node, with that node and update."""
    assert relation.family.updates
    kind, update = relation.family.updates[position]
    count, arg = len(relation.target), relation.args[position]
    others = [x for at, x in enumerate(relation.args) if at != position]
    if kind == "ddirch":
        if not isinstance(arg, Ref):
            return
        nodes = np.broadcast_to(arg.nodes, (count, *arg.shape))
        scale: Floats = np.ones(nodes.shape)
    else:
        nodes, scale = _multiples(model, reads, arg, count)
    fits = by_row((scale == 1) if kind == "dbeta" else (scale > 0)).all(axis=1)
    for other in others:
        fits &= ~reads_any(other, count, model.unknown)
    rows = np.flatnonzero(fits)
    if len(rows):
        known = (model.known(take(other, rows), len(rows)) for other in others)
        target = relation.target[rows]
        yield target, nodes[rows], kind, update(model.data[target], scale[rows], *known)


def _multiples(
    model: Model, reads: Ints, expr: Expr, rows: int, depth: int = 4
) -> tuple[Ints, Floats]:
    """By row, the stochastic node that `expr` is a known multiple of, and that multiple or NaN."""
    nodes, scale = np.zeros(rows, dtype=int), np.full(rows, np.nan)
    if expr.shape or not depth:
        return nodes, scale
    if isinstance(expr, Ref):
        nodes[:] = expr.nodes
        scale[model.parameters[nodes]] = 1
        passed = np.flatnonzero(
            model.unknown[nodes] & ~model.stochastic[nodes] & (reads[nodes] == 1)
        )
        for at, relation in model.definitions(nodes[passed]):
            assert isinstance(relation, Logical)
            found = _multiples(model, reads, relation.value, len(at), depth - 1)
            nodes[passed[at]], scale[passed[at]] = found
    elif isinstance(expr, Call) and expr.function in ("*", "/"):
        for inner, factor in (expr.args, expr.args[::-1])[: 1 + (expr.function == "*")]:
            if not reads_any(factor, rows, model.unknown).any():
                nodes, scale = _multiples(model, reads, inner, rows, depth - 1)
                with np.errstate(all="ignore"):
                    scale *= model.known(factor, rows) ** (1 if expr.function == "*" else -1)
                return nodes, np.where(np.isfinite(scale), scale, np.nan)
    return nodes, scale
