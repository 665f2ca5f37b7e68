"""Noticing, from a model's structure, a spread that too few quantities inform.

The mean of n studies with an unknown spread has tails like a t with n - 1 degrees of freedom, and
each study left out makes them heavier. Weights on the main draws then give a variance whose own
error is infinite below about eight studies. The draws cannot be relied on to show this, because
those that fall short of the tail look the safest.
"""

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.model.distributions.base import REAL, VECTOR
from evisyn.model.expressions import Expr, parents
from evisyn.model.graph import Model
from evisyn.model.relations import Stochastic

MIN_FREEDOM = 8


def leaves_a_spread_loose(old: Model, new: Model, changed: Ints) -> bool:
    """Whether the changed nodes bear on an unknown spread with few degrees of freedom left."""
    for relation in filter(_has_location, old.stochastic_rows(old.mask(changed))):
        spreads = _parameters_in(new, relation, relation.args[1:])
        if spreads.any() and _freedom(new, spreads) < MIN_FREEDOM:
            return True
    return False


def _has_location(relation: Stochastic) -> bool:
    return next(iter(relation.family.parameters.values()), None) in (REAL, VECTOR)


def _parameters_in(model: Model, relation: Stochastic, args: tuple[Expr, ...]) -> Bools:
    read = model.mask(parents(args, len(relation.target)).ravel()) & ~model.constant
    return model.ancestors(read, stop=model.stochastic) & model.parameters if read.any() else read


def _freedom(model: Model, spreads: Bools) -> int:
    """The quantities that share the spread, less the founders that their locations use up."""
    sharing = model.descendants(spreads, stop=model.stochastic)
    count, located = 0, np.zeros(model.size, dtype=bool)
    for relation in model.stochastic_rows(sharing & (model.observed | model.parameters)):
        count += len(relation.target)
        located |= _parameters_in(model, relation, relation.args[:1])
    return count - int(np.count_nonzero(located & ~model.descendants(model.parameters)))
