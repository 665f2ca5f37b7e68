"""A model's joint log density at many draws at once, without Stan."""

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.model.evaluator import Draws, readers
from evisyn.model.model import Model
from evisyn.model.relations import Factor, first_nodes
from evisyn.model.values import log_density, value_of


def log_joint(model: Model, draws: Draws, nodes: Ints, factors: tuple[Factor, ...] = ()) -> Floats:
    """The weighted log densities of the observations and parameters in `nodes`, plus `factors`."""
    counted = model.mask(nodes) & (model.observed | model.parameters)
    relations = list(model.stochastic_rows(counted))
    wanted = np.append(np.flatnonzero(counted), model.parents(np.flatnonzero(counted), factors))
    total = np.zeros(draws.count)
    for chunk, read in readers(model, draws, wanted):
        with np.errstate(all="ignore"):
            for relation in relations:
                weights = model.weights[first_nodes(relation)]
                densities = log_density(relation, read)
                total[chunk] += weights @ np.broadcast_to(
                    densities, (len(weights), densities.shape[1])
                )
            for factor in factors:
                terms = value_of(factor.log_value, read)
                total[chunk] += terms.sum(axis=0) * (factor.rows / len(terms))
    return np.where(np.isnan(total), -np.inf, total)
