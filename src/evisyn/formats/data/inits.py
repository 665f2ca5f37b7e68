"""Initial values, which are accepted and never required."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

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


def refuse_initial_values(model: Model, names: Sequence[str], given: object) -> None:
    """Ask about an input of data that does nothing but fix parameters.

    Covariates with a distribution also give values to nodes that others depend on. But they leave
    every observation something to inform, and are no founders that many observations share.
    """
    nodes = [model.variables[name].nodes.ravel() for name in names]
    if not nodes or not all(model.stochastic[some].any() for some in nodes):
        return
    valued = model.mask(np.concatenate(nodes)) & model.stochastic
    freed = replace(model, data=np.where(valued, np.nan, model.data))
    founders = valued & ~freed.descendants(freed.unknown)
    idle = freed.observed & ~model.descendants(model.unknown)
    below = [freed.descendants(freed.mask(some), stop=freed.stochastic) for some in nodes]
    children = [int((found & freed.stochastic).sum()) for found in below]
    fixed = [
        name
        for name, some, found, count in zip(names, nodes, below, children, strict=True)
        if (found & idle).any() or (founders[some].any() and count > len(some) * (len(some) > 1))
    ]
    # With no observations elsewhere, whatever has no children here is the model's evidence.
    if fixed and (freed.observed.any() or all(children)):
        file = given.name if isinstance(given, Path) else None
        raise InputError(
            f"this only gives values to parameters ({listed(fixed)}), so it looks like initial "
            "values, and as data it would fix them. Leave it out, or give it with "
            f"{option('inits', file)}. If the values are known, put them together with the other "
            "data, or list their file under data in an analysis file.",
            Place(str(given) if file else f"the {type(given).__name__}"),
        )
