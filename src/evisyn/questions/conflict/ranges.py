"""The values that the direct side of a split may give a node."""

from dataclasses import replace

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.posterior import Posterior
from evisyn.model.distributions import base
from evisyn.model.evaluator import Draws, log_densities, simulating
from evisyn.model.expressions import Call
from evisyn.model.relations import Logical
from evisyn.model.split import Range
from evisyn.questions.conflict.partition import Partition

_RANGE_OF_FUNCTION: dict[str, Range] = {
    "exp": "positive",
    "sqrt": "positive",
    "ilogit": "probability",
    "phi": "probability",
    "icloglog": "probability",
}


def ranges_of(partition: Partition, posterior: Posterior) -> list[Range]:
    """The values that the copy of each node may take: those at which its evidence makes sense."""
    model, nodes = partition.model, partition.nodes
    ranges: list[Range] = []
    for node in nodes[:, None]:
        (relation,) = model.relations_of(node)
        if isinstance(relation, Logical):
            value = relation.value
            by_form = _RANGE_OF_FUNCTION.get(value.function) if isinstance(value, Call) else None
            ranges.append(by_form or _probed_range(partition, posterior, node))
        elif relation.family.support is base.SIMPLEX:
            whole = np.array_equal(nodes, relation.target[0])
            ranges.append("simplex" if whole else "probability")
        elif relation.family.support is base.PROBABILITY:
            ranges.append("probability")
        elif relation.family.support in (base.POSITIVE, base.NON_NEGATIVE):
            ranges.append("positive")
        elif any(end is not None for end in relation.bounds()):
            probed = _probed_range(partition, posterior, node)
            positive = (
                probed == "real"
                and (posterior.values(node) > 0).all()
                and _from_zero(partition, node)
            )
            ranges.append("positive" if positive else probed)
        else:
            ranges.append("real")
    return ranges


def _from_zero(partition: Partition, node: Ints) -> bool:
    """Whether a bounded prior starts at 0, as for an SD, whose sign the data cannot see."""
    prior = Draws(node, np.array([[-1e-12, 1e-12]]))
    fill = simulating(np.random.default_rng(0))
    below, just_above = log_densities(partition.model, prior, node, fill)[0]
    return bool(below == -np.inf < just_above)


def _probed_range(partition: Partition, posterior: Posterior, node: Ints) -> Range:
    model = partition.model
    some = replace(posterior, draws=posterior.draws.take(slice(20)), weights=None).completed()
    others, typical = some.draws.only(~model.mask(node)), some.values(node)

    def possible(values: Floats) -> bool:
        densities = log_densities(model, others.joined(Draws(node, values)), partition.direct)
        return bool(np.isfinite(densities).all(axis=0).mean() > 0.5)

    if not (typical > 0).all() or possible(-typical):
        return "real"
    return "positive" if (typical >= 1).any() or possible(1 + typical) else "probability"
