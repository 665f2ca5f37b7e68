"""`N <- round(u)` with a uniform `u` is how BUGS users write a discrete uniform.

Its likelihood is a staircase, which gives the sampler no gradient. So the step becomes a discrete
unknown, and `u` is drawn within it afterwards.
"""

import numpy as np

from evisyn.inference.reads import count_reads
from evisyn.model.expressions import Call, Const, Ref, number, take
from evisyn.model.functions import call
from evisyn.model.graph import Model
from evisyn.model.relations import Logical, Relation, Stochastic

# How far below each whole number its step begins.
_SHIFTS = {"round": 0.5, "floor": 0.0, "trunc": 0.0}
_MAX_STEPS, _MAX_NODES = 3_000, 200


def with_steps(model: Model) -> Model | None:
    """The same joint distribution, if the evidence sees some uniforms only once rounded."""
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
        ends = [model.fold(take(arg, np.array([0]))) for arg in prior.args]
        known = [float(end.value.flat[0]) for end in ends if isinstance(end, Const)]
        if prior.distribution != "dunif" or prior.truncated or len(known) < 2 or reads[node] != 1:
            continue
        low, high = known
        if high - low > _MAX_STEPS or (towards_zero and low < 0):
            continue
        values = np.arange(np.floor(low + shift), np.ceil(high + shift))
        widths = np.minimum(values - shift + 1, high) - np.maximum(values - shift, low)
        wider, step = wider.with_variable(f"step.{wider.size}", ())
        index, whole = step.nodes.reshape(1), Ref(np.array([target]))
        begins = call("-", whole, shift)
        within = call("fmax", begins, low), call("fmin", call("+", begins, 1), high)
        relations += [
            Stochastic(index, "dcat", (number(widths),), prior.place),
            Logical(whole.nodes, call("+", Ref(index), values[0] - 1), place),
            Stochastic(prior.target, "dunif", within, prior.place),
        ]
    return wider.redefine(*relations) if relations else None
