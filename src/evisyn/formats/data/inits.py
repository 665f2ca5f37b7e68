"""Initial values, which are accepted and never required."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from evisyn.arrays import Ints
from evisyn.errors import InputError, Place
from evisyn.formats.data.reading import read_inits
from evisyn.model.functions import describe
from evisyn.model.model import Model
from evisyn.options.shared import Data
from evisyn.phrases import did_you_mean, listed, option


def with_inits(model: Model, inputs: Iterable[Data]) -> Model:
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


def refuse_initial_values(model: Model, names: Sequence[str], file: Path) -> None:
    """Ask about a file of data that does nothing but fix parameters.

    A node whose prior depends on nothing unknown is not evidence when it is given a value. It
    just stops being a parameter. A covariate is told from it by serving one observation each.
    """
    variables = [model.variables.get(name) for name in names if not name.startswith(".")]
    nodes = [variable.nodes.ravel() for variable in variables if variable is not None]
    if not nodes or not all(model.stochastic[some].any() for some in nodes):
        return
    given = model.mask(np.concatenate(nodes)) & model.stochastic
    freed = replace(model, data=np.where(given, np.nan, model.data))
    founders = given & ~freed.descendants(freed.unknown)

    def children(some: Ints) -> int:
        below = freed.descendants(freed.mask(some), stop=freed.stochastic)
        return int((below & freed.stochastic).sum())

    fixed = [
        model.variable_of(some[0]).name
        for some in nodes
        if founders[some].any() and children(some) > (len(some) if len(some) > 1 else 0)
    ]
    # With no observations elsewhere, whatever has no children here is the model's evidence.
    if fixed and (freed.observed.any() or all(map(children, nodes))):
        raise InputError(
            f"this file only gives values to parameters ({listed(fixed)}), so it looks like "
            "initial values, and as data it would fix them. Leave it out, or give it with "
            f"{option('inits', file.name)}. If the values are known, put them in the file with "
            "the other data, or list this file under data in an analysis file.",
            Place(str(file)),
        )
