"""The parts of a graph: variables, and the relations that define their elements."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Literal, Self

import numpy as np

from evisyn.arrays import Ints, Shape
from evisyn.errors import Place
from evisyn.model import expressions
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.distributions.base import Distribution
from evisyn.model.expressions import Density, Expr, Ref, take
from evisyn.model.functions import call


@dataclass(frozen=True)
class Variable:
    """A named array. Its elements are the nodes from `offset` on, last index fastest."""

    name: str
    shape: Shape
    offset: int

    @property
    def nodes(self) -> Ints:
        return np.arange(self.offset, self.offset + prod(self.shape)).reshape(self.shape)

    def element(self, node: int) -> str:
        if not self.shape:
            return self.name
        index = np.unravel_index(node - self.offset, self.shape)
        return f"{self.name}[{','.join(str(i + 1) for i in index)}]"


@dataclass(frozen=True, eq=False)
class Logical:
    """`target <- value`, where `target` holds node numbers, of shape (rows, *shape)."""

    target: Ints
    value: Expr
    place: Place

    @cached_property
    def parents(self) -> Ints:
        return expressions.parents((self.value,), len(self.target))

    def take(self, rows: Ints) -> Self:
        return replace(self, target=self.target[rows], value=take(self.value, rows))


@dataclass(frozen=True, eq=False)
class Stochastic:
    """`target ~ distribution(args) T(lower, upper)`.

    `passes` is, by row, (number of the outermost loop, value of its counter), which groups
    observations into sources. It is None outside any loop.
    """

    target: Ints
    distribution: str
    args: tuple[Expr, ...]
    place: Place
    lower: Expr | None = None
    upper: Expr | None = None
    passes: Ints | None = None

    @property
    def family(self) -> Distribution:
        return DISTRIBUTIONS[self.distribution]

    @property
    def truncated(self) -> bool:
        return self.lower is not None or self.upper is not None

    @cached_property
    def parents(self) -> Ints:
        limits = tuple(limit for limit in (self.lower, self.upper) if limit is not None)
        return expressions.parents(self.args + limits, len(self.target))

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            target=self.target[rows],
            args=tuple(take(arg, rows) for arg in self.args),
            lower=None if self.lower is None else take(self.lower, rows),
            upper=None if self.upper is None else take(self.upper, rows),
            passes=None if self.passes is None else self.passes[rows],
        )

    def within(self, lower: Expr | None, upper: Expr | None) -> Self:
        """Truncated to these limits too."""
        return replace(
            self,
            lower=_tighter("fmax", self.lower, lower),
            upper=_tighter("fmin", self.upper, upper),
        )

    def bounds(self) -> tuple[Expr | None, Expr | None]:
        """The ends of the support, after truncation."""
        lower, upper = self.family.bounds(*self.args)
        return _tighter("fmax", lower, self.lower), _tighter("fmin", upper, self.upper)

    def log_mass(self) -> Expr:
        """The log probability that the untruncated distribution lies within the limits."""
        below = self.lower
        if below is not None and self.family.discrete:
            below = call("-", call("ceil", below), 1)
        if self.upper is None:
            assert below is not None
            return Density(self.distribution, (below, *self.args), "ccdf")
        if below is None:
            return Density(self.distribution, (self.upper, *self.args), "cdf")

        def tail(end: Expr, kind: Literal["cdf", "ccdf"]) -> Expr:
            return Density(self.distribution, (end, *self.args), kind)

        # The mass is a difference of lower tails, and of upper ones. The smaller pair is precise.
        high = call("fmin", tail(self.upper, "cdf"), tail(below, "ccdf"))
        low = call("fmin", tail(below, "cdf"), tail(self.upper, "ccdf"))
        if self.family.discrete:
            return call("log_diff_exp", high, low)
        middle = Density(self.distribution, (below / 2 + self.upper / 2, *self.args))
        return call("log_between", high, low, middle + call("log", self.upper - below))

    def log_terms(self, value: Expr | None = None) -> tuple[Expr, ...]:
        """Terms that sum to the log density of each row, at a value within its limits."""
        density = Density(self.distribution, (value or Ref(self.target), *self.args))
        if self.truncated and self.family.has_tails:
            return density, call("negate", self.log_mass())
        return (density,)

    def log_within(self, value: Expr | None = None) -> tuple[Expr, ...]:
        """Terms that are 0 at a value within the limits, and minus infinity at any other."""
        limits = (("<=", self.lower), (">=", self.upper))
        own = value or Ref(self.target)
        return tuple(call("log", call(sign, end, own)) for sign, end in limits if end is not None)


def _tighter(choose: str, first: Expr | None, second: Expr | None) -> Expr | None:
    return call(choose, first, second) if first and second else first or second


type Relation = Logical | Stochastic


@dataclass(frozen=True, eq=False)
class Factor:
    """`rows` further terms of the log density, such as a Jacobian or a summed-out likelihood."""

    log_value: Expr
    rows: int
    place: Place


@dataclass(frozen=True, eq=False)
class Censoring:
    """`observations` say that `nodes` lie within limits, and are 1 with that probability.

    While an observation counts, its node is truncated to `limits`. Once it is dropped, the node has
    only its `own_limits`.
    """

    observations: Ints
    nodes: Ints
    limits: tuple[Expr | None, Expr | None]
    own_limits: tuple[Expr | None, Expr | None]


def by_row(target: Ints) -> Ints:
    """A target's nodes with one row each, of shape (rows, size)."""
    return target.reshape(len(target), prod(target.shape[1:]))


def first_nodes(relation: Relation) -> Ints:
    """The first node of each row, which stands for the row in per-node masks."""
    return by_row(relation.target)[:, 0]
