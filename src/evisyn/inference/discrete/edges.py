"""Whether observations rule out values of a discrete unknown, which no weight can bring back."""

import numpy as np

from evisyn.arrays import Ints
from evisyn.inference.discrete.ranges import discrete_parameters, prior_ranges
from evisyn.model.evaluator import Draws, log_densities
from evisyn.model.graph import Model

_MAX_UNKNOWNS, _MAX_VALUES, _TRIED_DRAWS = 200, 200, 100


def rules_out_values(model: Model, draws: Draws, observations: Ints) -> bool:
    """Whether changing one discrete unknown in some draw makes these observations impossible.

    A site where a species was seen is occupied in every draw. The posterior without that sighting
    must then be refitted, although its importance weights look tame.
    """
    discrete = discrete_parameters(model)
    if not discrete.any() or not len(observations):
        return False
    above = model.ancestors(model.mask(model.parents(observations)), stop=model.stochastic)
    draws = draws.only(above | model.mask(observations))
    rows = np.flatnonzero((above & discrete)[draws.nodes])
    if len(rows) > _MAX_UNKNOWNS:
        return True
    ranges = prior_ranges(model)
    spaced = np.linspace(0, draws.count - 1, _TRIED_DRAWS).astype(int)
    for row in rows:
        node, own = draws.nodes[row], draws.values[row]
        lower, upper = ranges.lower[node], ranges.upper[node]
        chosen = np.append(spaced, [own.argmin(), own.argmax()])
        if upper - lower < _MAX_VALUES:
            values = np.arange(lower, upper + 1).repeat(len(chosen))
        else:
            values = np.clip(own[chosen] + [[-1], [1]], lower, upper).ravel()
        trial = draws.take(np.resize(chosen, len(values)))
        trial.values[row] = values
        if (log_densities(model, trial, observations) == -np.inf).any():
            return True
    return False
