"""Nodes that their distribution cannot take as they are: fractions, sums and parts of vectors."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evisyn.arrays import Bools
from evisyn.errors import InputError
from evisyn.formats.bugs.dialects import BUGS, Reading
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.expressions import Const, Expr, Ref, number
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Logical, Relation, Stochastic
from evisyn.phrases import listed


def with_fractional_counts(model: Model, reading: Reading) -> Model:
    """OpenBUGS accepts any observed fraction. Unless a model is known to be BUGS, only halves are
    taken for a continuity correction, and any other fraction for a slip."""
    if reading.dialect != BUGS:
        return model
    relations, notes = [], []
    for relation in model.stochastic_rows(model.observed):
        name = f"fractional {relation.distribution}"
        if name not in DISTRIBUTIONS or relation.truncated:
            continue
        counts = [model.fold(x) for x in (Ref(relation.target), *relation.args[1:])]
        parts = np.array(np.broadcast_arrays(*(x.value for x in counts if isinstance(x, Const))))
        with np.errstate(invalid="ignore"):
            allowed = reading.certain | (parts % 0.5 == 0).all(axis=0)
            rows = np.flatnonzero((parts % 1 > 0).any(axis=0) & allowed)
        if len(rows):
            relations.append(replace(relation.take(rows), distribution=name))
            names = listed(model.names(relation.target[rows]), 1)
            notes.append(
                f"The counts of {names} are not whole "
                "numbers. They are used as they are, as in OpenBUGS; JAGS would refuse them."
            )
    return replace(model.redefine(*relations), notes=(*model.notes, *notes)) if notes else model


def with_observed_sums(model: Model) -> Model:
    """An unobserved `dsum` is just a sum. An observed one is evidence on counts."""
    relations = []
    for relation in model.stochastic_rows(model.unknown):
        if relation.distribution == "dsum":
            relations.append(Logical(relation.target, relation.args[0], relation.place))
        elif relation.distribution == "dloglik":
            name = model.name(relation.target[0])
            message = f"{name} ~ dloglik counts only if {name} has a value. Add {name} <- 0."
            raise InputError(message, relation.place)
    model = model.redefine(*relations) if relations else model
    for relation in model.stochastic_rows(model.observed):
        if relation.distribution == "dsum":
            parts = model.ancestors(model.mask(relation.parents), stop=model.stochastic)
            for part in model.stochastic_rows(parts):
                if not part.family.discrete:
                    name = model.name(part.target.flat[0])
                    message = f"an observed dsum must add up counts, but {name} is continuous."
                    raise InputError(message, relation.place)
    return model


def with_structural_zeros(model: Model) -> Model:
    """As in JAGS, a Dirichlet shape of 0 fixes its element at 0: a move that cannot happen."""
    relations: list[Relation] = []
    for whole in model.stochastic_rows(model.unknown):
        if whole.distribution != "ddirch":
            continue
        zero = np.zeros(whole.target.shape, dtype=bool)
        if isinstance(shapes := model.fold(whole.args[0]), Const):
            zero |= shapes.value == 0
        elif isinstance(shapes, Ref):
            zero |= model.constant[shapes.nodes] & (model.constant_values[shapes.nodes] == 0)
        patterns, kind = np.unique(zero, axis=0, return_inverse=True)
        for index, fixed in enumerate(patterns):
            if not fixed.any() or fixed.all():
                continue
            part = whole.take(np.flatnonzero(kind == index))
            relations.append(Logical(part.target[:, fixed].ravel(), number(0), part.place))
            free, own = part.target[:, ~fixed], model.fold(part.args[0])
            if free.shape[1] == 1:
                relations.append(Logical(free.ravel(), number(1), part.place))
                continue
            assert isinstance(own, Const | Ref)
            kept = (
                Ref(own.nodes[:, ~fixed]) if isinstance(own, Ref) else Const(own.value[:, ~fixed])
            )
            relations.append(replace(part, target=free, args=(kept,)))
    return model.redefine(*relations) if relations else model


def with_partly_observed_normals(model: Model) -> Model:
    """Each such vector becomes its observed part's marginal and the rest's conditional."""
    relations: list[Relation] = []
    for relation in model.relations:
        if isinstance(relation, Stochastic) and relation.distribution in ("dmnorm", "dmnorm.vcov"):
            patterns, kind = np.unique(model.constant[relation.target], axis=0, return_inverse=True)
            for index, seen in enumerate(patterns):
                if seen.any() and not seen.all():
                    relations += _factorised(relation.take(np.flatnonzero(kind == index)), seen)
    return model.redefine(*relations) if relations else model


def _factorised(relation: Stochastic, seen: Bools) -> Iterator[Stochastic]:
    mean, matrix = relation.args
    precision, covariance = matrix, call("inverse", matrix)
    if relation.distribution == "dmnorm.vcov":
        precision, covariance = covariance, precision
    pick = np.eye(len(seen))

    def part(vector: Expr, chosen: Bools) -> Expr:
        return call("matrix_vector", number(pick[chosen]), vector)

    def block(square: Expr, rows: Bools, columns: Bools) -> Expr:
        left = call("matrix_matrix", number(pick[rows]), square)
        return call("matrix_matrix", left, number(pick[:, columns]))

    observed, within = relation.target[:, seen], block(precision, ~seen, ~seen)
    marginal = part(mean, seen), block(covariance, seen, seen)
    yield replace(relation, target=observed, distribution="dmnorm.vcov", args=marginal)
    gap = Ref(observed) - part(mean, seen)
    pull = call("matrix_vector", block(precision, ~seen, seen), gap)
    centre = part(mean, ~seen) - call("matrix_vector", call("inverse", within), pull)
    yield replace(
        relation, target=relation.target[:, ~seen], distribution="dmnorm", args=(centre, within)
    )
