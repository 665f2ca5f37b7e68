"""The expected net benefit of sampling, and the size that makes the most of it."""

from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.questions.voi.evsi import Curve

# Sizes whose net benefit is within this share of the best are nearly as good.
NEARLY = 0.05


def people_affected(population: float, horizon: float | None, discount: float | None) -> float:
    """`population` each year, the first year undiscounted. Without a horizon, it is the total."""
    if horizon is None or not discount:
        return population * (horizon or 1)
    return float(population * -np.expm1(-horizon * np.log1p(discount)) * (1 + discount) / discount)


@dataclass(frozen=True, eq=False)
class Plan:
    """A study's costs against its value, which is worth `rate` for each unit of `curve`."""

    curve: Curve
    rate: float
    fixed_cost: float
    cost_per_n: float

    @property
    def sizes(self) -> Ints:
        """Every size in the range that was simulated, or a fine grid of a very wide range."""
        first, last = int(self.curve.sizes[0]), int(self.curve.sizes[-1])
        if last - first < 20_000:
            return np.arange(first, last + 1)
        return np.unique(np.geomspace(first, last, 20_000).round().astype(int))

    def cost(self, n: Ints) -> Floats:
        return np.asarray(self.fixed_cost + self.cost_per_n * n, dtype=float)

    def benefit(self, n: Ints) -> Floats:
        return self.rate * self.curve(n)


@dataclass(frozen=True)
class Optimum:
    """`n` is 0 if no size pays. `at_edge` says that a larger study might be better still."""

    n: int
    n_se: float
    n_lower: int
    n_upper: int
    cost: float
    benefit: float
    net_benefit: float
    se: float
    at_edge: bool


def optimum(plan: Plan) -> Optimum:
    sizes = plan.sizes
    cost, benefit, errors = plan.cost(sizes), plan.benefit(sizes), plan.rate * plan.curve.se(sizes)
    net = benefit - cost
    best = int(net.argmax())
    if net[best] <= 0:
        return Optimum(0, np.nan, 0, 0, 0.0, 0.0, 0.0, float(errors[best]), False)
    good = sizes[net >= (1 - NEARLY) * net[best]]
    # The best size depends on the curve's slope, so its level and its tilt are each disturbed.
    level = errors[best] / benefit[best] * benefit
    tilt = errors[best] * np.log(sizes / sizes[best]) / 2
    moves = [
        (sizes[(net + change).argmax()] - sizes[(net - change).argmax()]) / 2
        for change in (level, np.clip(tilt, -errors[best], errors[best]))
    ]
    return Optimum(
        n=int(sizes[best]),
        n_se=float(np.hypot(*moves)),
        n_lower=int(good[0]),
        n_upper=int(good[-1]),
        cost=float(cost[best]),
        benefit=float(benefit[best]),
        net_benefit=float(net[best]),
        se=float(errors[best]),
        at_edge=best == len(sizes) - 1 and len(sizes) > 1,
    )
