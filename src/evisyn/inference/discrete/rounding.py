"""`N <- round(u)` with a continuous `u` is how BUGS users give a whole number a prior.

Its likelihood is a staircase, which gives the sampler no gradient. So the step becomes a discrete
unknown, and `u` is drawn within it afterwards.
"""

import numpy as np

from evisyn.arrays import Floats
from evisyn.inference.reads import count_reads
from evisyn.model.expressions import Call, Ref, number
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Logical, Relation, Stochastic
from evisyn.model.values import reader_of, truncated_quantile

# How far below each whole number its step begins.
_SHIFTS = {"round": 0.5, "floor": 0.0, "trunc": 0.0}
_MAX_STEPS, _MAX_NODES = 3_001, 200
# Steps are kept down to the first probability. The rest of the prior may hold at most the second.
_LEAST_STEP, _MAX_LEFT_OUT = 1e-60, 1e-20


def with_steps(model: Model) -> Model | None:
    """The same joint distribution, if the evidence sees some parameters only once rounded."""
    found = [
        (int(target), int(node), _SHIFTS[value.function], value.function == "trunc", relation.place)
        for relation in model.relations
        if isinstance(relation, Logical)
        and isinstance(value := relation.value, Call)
        and value.function in _SHIFTS
        and isinstance(value.args[0], Ref)
        and not value.shape
        for target, node in zip(
            *np.broadcast_arrays(relation.target, value.args[0].nodes), strict=True
        )
        if model.informed[target] and model.parameters[node]
    ]
    if not 0 < len(found) <= _MAX_NODES:
        return None
    reads, wider = count_reads(model), model
    relations: list[Relation] = []
    for target, node, shift, towards_zero, place in found:
        (prior,) = model.stochastic_rows(model.mask(np.array([node])))
        if reads[node] != 1 or (steps := _steps(model, prior, shift)) is None:
            continue
        first, masses = steps
        if towards_zero and first < 0:
            continue
        wider, step = wider.with_variable(f"step.{wider.size}", ())
        index, whole = step.nodes.reshape(1), Ref(np.array([target]))
        relations += [
            Stochastic(index, "dcat", (number(masses),), prior.place),
            Logical(whole.nodes, call("+", Ref(index), first - 1), place),
            prior.within(call("-", whole, shift), call("+", whole, 1 - shift)),
        ]
    return wider.redefine(*relations) if relations else None


def _steps(model: Model, prior: Stochastic, shift: float) -> tuple[float, Floats] | None:
    """The first whole number and the probability of each, if a fixed prior has few enough."""
    family, read = prior.family, reader_of(model.constant_values)
    if family.discrete or not (family.has_tails and model.constant[prior.parents].all()):
        return None
    args = [model.known(arg, 1)[:, None] for arg in prior.args]
    low, high = (None if end is None else model.known(end, 1).item() for end in prior.bounds())
    with np.errstate(all="ignore"):
        middle = np.round(truncated_quantile(prior, read, np.full((1, 1), 0.5)).item())
        values = middle + np.arange(-_MAX_STEPS, _MAX_STEPS + 1)
        edges = np.clip(np.concatenate([[-np.inf], values - shift, [np.inf]]), low, high)
        below, above = np.exp(family.log_tails(edges[None], *args))[:, 0]
        # The first and last are the two tails. Each side is precise only from its own end.
        masses = np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))
        masses /= masses.sum()
    kept = np.flatnonzero(masses[1:-1] > _LEAST_STEP)[:_MAX_STEPS] + 1
    if not len(kept) or masses[: kept[0]].sum() + masses[kept[-1] + 1 :].sum() > _MAX_LEFT_OUT:
        return None
    return float(values[kept[0] - 1]), masses[kept[0] : kept[-1] + 1]
