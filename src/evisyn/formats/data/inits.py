"""Initial values, which are accepted and never required."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from evisyn.errors import InputError
from evisyn.formats.data.reading import DataInput, read_inits
from evisyn.model.functions import describe
from evisyn.model.graph import Model
from evisyn.phrases import did_you_mean


def with_inits(model: Model, inputs: Iterable[DataInput]) -> Model:
    """Chains start near these values. NA, and values of nodes that are not sampled, are ignored."""
    sets = read_inits(inputs)
    for given in sets:
        for name, values in given.values.items():
            if name not in model.variables:
                hint = did_you_mean(name, model.variables)
                message = f"there are initial values for {name}, which is not in the model.{hint}"
                raise InputError(message, given.places[name])
            shape = model.variables[name].shape
            if values.squeeze().shape != tuple(n for n in shape if n != 1):
                found = f"{describe(shape)}, but its initial values are {describe(values.shape)}"
                raise InputError(f"{name} is {found}.", given.places[name])
            if np.isinf(values).any():
                raise InputError(f"an initial value of {name} is infinite.", given.places[name])
    return replace(model, inits=tuple(given.values for given in sets))
