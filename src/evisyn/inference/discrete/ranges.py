"""The least and greatest value that each discrete unknown can take."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.inference.discrete.intervals import Interval, interval
from evisyn.model.expressions import Call, Expr, Ref, refs
from evisyn.model.model import Model
from evisyn.model.relations import Logical, Stochastic


@dataclass(frozen=True, eq=False)
class Ranges:
    """One entry per node. The ranges may be too wide, but never too narrow."""

    lower: Floats
    upper: Floats

    @property
    def sizes(self) -> Floats:
        return self.upper - self.lower + 1

    def of(self, expr: Expr) -> Interval:
        return interval(expr, self.lower, self.upper)


def discrete_parameters(model: Model) -> Bools:
    discrete = [isinstance(r, Stochastic) and r.family.discrete for r in model.relations]
    found: Bools = model.parameters & np.array([*discrete, False])[model.owner]
    return found


def prior_ranges(model: Model) -> Ranges:
    """From the distributions' own limits."""
    discrete = discrete_parameters(model)
    ranges = Ranges(
        *(np.where(model.constant, model.constant_values, x) for x in (-np.inf, np.inf))
    )
    limits = [end for r in model.stochastic_rows(discrete) for end in r.bounds() if end is not None]
    read: list[Ints] = [ref.nodes.ravel() for end in limits for ref in refs(end)]
    needed = discrete | model.ancestors(model.mask(np.concatenate([np.empty(0, dtype=int), *read])))
    for step in model.steps:
        rows = step.rows[needed[step.targets].any(axis=1)]
        if len(rows):
            _narrow(ranges, step.whole.take(rows))
    return ranges


def joint_values(model: Model, nodes: Ints, most: int) -> Floats | None:
    """Of shape (nodes, values), unless there are more than `most`."""
    ranges = prior_ranges(model)
    if not np.log(ranges.sizes[nodes]).sum() <= np.log(most + 0.5):
        return None
    each = map(np.arange, ranges.lower[nodes], ranges.upper[nodes] + 1, strict=True)
    return np.array(list(product(*each)), dtype=float).T


def find_ranges(model: Model) -> Ranges:
    """The prior's ranges, with no size below its binomial count, and no part above its sum."""
    ranges, discrete = prior_ranges(model), discrete_parameters(model)
    counted = model.observed | discrete
    for step in reversed(model.steps):
        if isinstance(step.whole, Stochastic) and step.whole.distribution == "dbin":
            counts, size = step.relation.target, step.whole.take(step.rows).args[1]
            if isinstance(size, Ref):
                sizes = np.broadcast_to(size.nodes, counts.shape)
                rows = np.flatnonzero(counted[counts] & discrete[sizes])
                np.maximum.at(ranges.lower, sizes[rows], ranges.lower[counts[rows]])
    for relation in model.stochastic_rows(model.observed):
        if relation.distribution == "dsum":
            spare = model.data[relation.target] - ranges.of(relation.args[0])[0]
            for part in _parts(relation.args[0]):
                nodes = np.broadcast_to(part.nodes, spare.shape)
                rows = np.flatnonzero(discrete[nodes])
                np.minimum.at(ranges.upper, nodes[rows], ranges.lower[nodes[rows]] + spare[rows])
    return Ranges(ranges.lower, np.maximum(ranges.upper, ranges.lower))


def _parts(total: Expr) -> list[Ref]:
    if isinstance(total, Call) and total.function == "+":
        return [part for arg in total.args for part in _parts(arg)]
    return [total] if isinstance(total, Ref) else []


def _narrow(ranges: Ranges, relation: Logical | Stochastic) -> None:
    target = relation.target
    if isinstance(relation, Logical):
        ranges.lower[target], ranges.upper[target] = ranges.of(relation.value)
    elif target.ndim == 1:
        lower, upper = relation.bounds()
        least = -np.inf if lower is None else ranges.of(lower)[0]
        most = np.inf if upper is None else ranges.of(upper)[1]
        if relation.family.discrete:
            least, most = np.ceil(np.maximum(least, 0)), np.floor(most)
        ranges.lower[target], ranges.upper[target] = least, most
