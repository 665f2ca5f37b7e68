"""Noticing a spread that too few quantities inform.

The mean of n studies with an unknown spread has tails like a t with n - 1 degrees of freedom, and
each study left out makes them heavier. Weights on the main draws then give a variance whose own
error is infinite below about eight studies. The draws cannot be relied on to show this, because
those that fall short of the tail look the safest. So the model's structure is asked too.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.inference.reads import reads_any
from evisyn.model.distributions.base import REAL, VECTOR
from evisyn.model.evaluator import Draws
from evisyn.model.expressions import Expr, parents
from evisyn.model.model import Model
from evisyn.model.relations import Stochastic
from evisyn.numerics.tails import MIN_FREEDOM, is_heavy


class Spread(NamedTuple):
    """The parameters that set a relation's spread, and the founders of the means that share it."""

    relation: Stochastic
    spreads: Bools
    founders: Bools


def loose_spreads(model: Model) -> Iterator[Spread]:
    """The unknown spreads with few degrees of freedom."""
    found = _spreads(model, model, model.observed | model.parameters)
    return (spread for spread, freedom in found if freedom < MIN_FREEDOM)


def leaves_a_spread_loose(old: Model, new: Model, changed: Ints, draws: Draws) -> bool:
    """Whether the changed nodes bear on an unknown spread with few degrees of freedom left."""
    # Studies that say next to nothing add to the count, but leave the tails heavy.
    return any(
        freedom < MIN_FREEDOM
        or (_has_location(spread.relation) and is_heavy(draws.only(spread.founders).values).any())
        for spread, freedom in _spreads(old, new, old.mask(changed))
    )


def _spreads(old: Model, new: Model, chosen: Bools) -> Iterator[tuple[Spread, int]]:
    for relation in old.stochastic_rows(chosen):
        spreads = _parameters_in(new, relation, _spread_arguments(old, relation))
        if spreads.any():
            sharing, founders = _sharing(new, spreads)
            yield Spread(relation, spreads, founders), sharing - int(founders.sum())


def _has_location(relation: Stochastic) -> bool:
    return next(iter(relation.family.parameters.values()), None) in (REAL, VECTOR)


def _spread_arguments(model: Model, relation: Stochastic) -> tuple[Expr, ...]:
    """Two unknown arguments, as of a gamma or a beta, set a spread between them."""
    if _has_location(relation):
        return relation.args[1:]
    unknown = sum(reads_any(x, len(relation.target), ~model.constant).any() for x in relation.args)
    return relation.args if unknown > 1 else ()


def _parameters_in(model: Model, relation: Stochastic, args: tuple[Expr, ...]) -> Bools:
    read = model.mask(parents(args, len(relation.target))) & ~model.constant
    return model.ancestors(read, stop=model.stochastic) & model.parameters if read.any() else read


def _sharing(model: Model, spreads: Bools) -> tuple[int, Bools]:
    """How many quantities share the spread, and the founders that their locations use up."""
    sharing = model.descendants(spreads, stop=model.stochastic)
    count, located = 0, np.zeros(model.size, dtype=bool)
    for relation in model.stochastic_rows(sharing & (model.observed | model.parameters)):
        count += len(relation.target)
        located |= _parameters_in(model, relation, relation.args[:1])
    return count, located & ~model.descendants(model.parameters)
