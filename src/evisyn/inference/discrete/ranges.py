"""The least and greatest value that each discrete unknown can take."""

from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.model.expressions import Call, Const, Expr, Ref, refs
from evisyn.model.functions import apply
from evisyn.model.graph import Model
from evisyn.model.relations import Logical, Stochastic

# Which values these allow does not depend on a probability or rate inside its range.
FIXED_SUPPORT = ("dbern", "dbin", "dpois", "dnegbin", "dcat", "dmulti")
_INCREASING = {"+", "sum", "c", "fmin", "fmax", "min", "max", "mean", "round", "floor", "exp"}
_TESTS = {"<", "<=", ">", ">=", "==", "!=", "&&", "||", "!", "step", "equals"}


@dataclass(frozen=True, eq=False)
class Ranges:
    """One entry per node. The ranges may be too wide, but never too narrow."""

    lower: Floats
    upper: Floats

    @property
    def sizes(self) -> Floats:
        return self.upper - self.lower + 1

    def of(self, expr: Expr) -> tuple[Floats, Floats]:
        """By interval arithmetic, of shape (rows or 1, 1, *shape)."""
        if isinstance(expr, Const):
            return expr.value[:, None], expr.value[:, None]
        if isinstance(expr, Ref):
            return self.lower[expr.nodes][:, None], self.upper[expr.nodes][:, None]
        ones: Floats = np.ones((1, 1, *expr.shape))
        name = expr.function if isinstance(expr, Call) else ""
        ends = [self.of(arg) for arg in expr.args]
        low, high = -np.inf * ones, np.inf * ones
        if name in _TESTS:
            low, high = 0 * ones, ones
        elif name == "select":
            low, high = ends[0][0].min(axis=2), ends[0][1].max(axis=2)
        elif isinstance(expr, Call) and name in _INCREASING:
            low, high = (apply(expr, list(side)) for side in zip(*ends, strict=True))
        elif name == "ifelse" and not expr.shape:
            low, high = np.minimum(ends[1][0], ends[2][0]), np.maximum(ends[1][1], ends[2][1])
        elif isinstance(expr, Call) and name in ("-", "*"):
            corners = np.array([apply(expr, [a, b]) for a in ends[0] for b in ends[1]])
            low, high = corners.min(axis=0), corners.max(axis=0)
        return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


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
    with np.errstate(all="ignore"):
        for step in model.steps:
            rows = step.rows[needed[step.targets].any(axis=1)]
            if len(rows):
                _narrow(ranges, step.whole.take(rows))
    return ranges


def find_ranges(model: Model) -> Ranges:
    """The prior's ranges, with a binomial's size no less than its count."""
    ranges, discrete = prior_ranges(model), discrete_parameters(model)
    counted = model.observed | discrete
    for step in reversed(model.steps):
        if isinstance(step.whole, Stochastic) and step.whole.distribution == "dbin":
            counts, size = step.relation.target, step.whole.take(step.rows).args[1]
            if isinstance(size, Ref):
                sizes = np.broadcast_to(size.nodes, counts.shape)
                rows = np.flatnonzero(counted[counts] & discrete[sizes])
                np.maximum.at(ranges.lower, sizes[rows], ranges.lower[counts[rows]])
    return Ranges(ranges.lower, np.maximum(ranges.upper, ranges.lower))


def _narrow(ranges: Ranges, relation: Logical | Stochastic) -> None:
    target = relation.target
    if isinstance(relation, Logical):
        low, high = ranges.of(relation.value)
        ranges.lower[target], ranges.upper[target] = low[:, 0], high[:, 0]
    elif target.ndim == 1:
        lower, upper = relation.bounds()
        least = -np.inf if lower is None else ranges.of(lower)[0][:, 0]
        most = np.inf if upper is None else ranges.of(upper)[1][:, 0]
        if relation.family.discrete:
            least, most = np.ceil(np.maximum(least, 0)), np.floor(most)
        ranges.lower[target], ranges.upper[target] = least, most
