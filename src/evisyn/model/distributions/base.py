"""What a distribution declares.

NumPy forms take arrays of shape (rows, draws, *shape), where rows and draws may be 1, with the
parameters in BUGS order and parameterisation. They need not guard against invalid arguments:
`Distribution` does that from the declared domains.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal

import numpy as np
from scipy import special

from evisyn.arrays import Bools, Floats, Shape
from evisyn.model.expressions import Expr, number
from evisyn.model.functions import call, cholesky, computed


@dataclass(frozen=True)
class Domain:
    """A set of values, with the words for it. `contains` reduces over the value's own axes."""

    words: str
    contains: Callable[[Floats], Any]
    rank: int = 0
    ends: tuple[float | None, float | None] = (None, None)


def _whole(x: Floats) -> Bools:
    whole: Bools = (x >= 0) & (x == np.floor(x)) & np.isfinite(x)
    return whole


def _positive_definite(x: Floats) -> Any:
    scale = np.abs(x).max(axis=(-1, -2), keepdims=True)
    symmetric = np.abs(x - np.swapaxes(x, -1, -2)) <= 1e-7 * scale
    return (symmetric & np.isfinite(cholesky(x))).all(axis=(-1, -2))


REAL = Domain("a finite number", np.isfinite)
POSITIVE = Domain("greater than 0", lambda x: (x > 0) & np.isfinite(x), ends=(0, None))
NON_NEGATIVE = Domain("0 or more", lambda x: (x >= 0) & np.isfinite(x), ends=(0, None))
PROBABILITY = Domain("between 0 and 1", lambda x: (x >= 0) & (x <= 1), ends=(0, 1))
COUNT = Domain("a whole number, 0 or more", _whole, ends=(0, None))
VECTOR = Domain("finite numbers", lambda x: np.isfinite(x).all(-1), 1)
CUT_POINTS = Domain("numbers in increasing order", lambda x: (x == np.sort(x)).all(-1), 1)
POSITIVES = Domain("numbers greater than 0", lambda x: POSITIVE.contains(x).all(-1), 1)
COUNTS = Domain("whole numbers, 0 or more", lambda x: _whole(x).all(-1), 1)
WEIGHTS = Domain(
    "numbers that are 0 or more, and not all 0",
    lambda x: NON_NEGATIVE.contains(x).all(-1) & (x.sum(-1) > 0),
    1,
)
SIMPLEX = Domain(
    "positive numbers that sum to 1", lambda x: (x > 0).all(-1) & (np.abs(x.sum(-1) - 1) < 1e-6), 1
)
POSITIVE_DEFINITE = Domain("a symmetric positive definite matrix", _positive_definite, 2)

Bound = Expr | float | None

# A draw that would round to 0 or 1 is held here, where it is a valid precision or probability.
LEAST, MOST = 1e-300, float(np.nextafter(1, 0))
# A tail is cut off here, so that it stays finite with its gradient however far out a limit lies.
VAST = 1e70


def at_limit(values: Floats) -> Bools:
    return np.asarray((values == LEAST) | (values == MOST))


def clipped(x: Expr, least: float, most: float) -> Expr:
    return call("fmin", call("fmax", x, least), most)


def centred_on(y: Floats, _: Floats, *others: Floats) -> Sequence[Floats]:
    return y, *others


def beta_tails(x: Expr, a: Expr, b: Expr, rest: Expr | None = None) -> tuple[Expr, Expr]:
    """`rest` is 1 - x, where that is known more precisely."""
    return call("log_beta_area", x, a, b), call("log_beta_area", rest or 1 - x, b, a)


def gamma_tails(x: Expr, shape: Expr, rate: Expr | float) -> tuple[Expr, Expr]:
    z = clipped(rate * x, LEAST, VAST)
    return call("log_gammap", shape, z), call("log_gammaq", shape, z)


def total(first: Expr, *others: Expr | float | None) -> Expr:
    """The sum of the terms that are there."""
    return reduce(lambda a, b: a if b is None else a + b, others, first)


@dataclass(frozen=True)
class Distribution:
    """A distribution's BUGS parameters, its NumPy and Stan forms, and what else it can do.

    Stan uses its own distribution `stan` if the positions `stan_integers` of (value, *stan_args)
    are whole constants and `stan_if` is known to hold. `fused` maps an inverse link on the first
    parameter to the Stan distribution that includes it. Otherwise Stan uses `formula`, the log
    density as an expression of (value, *parameters), as NumPy does if there is no `log_pdf`.
    `tails` gives log P(X <= value) and log P(X > value) to both. A count with no closed form for
    them has a `table` of the log probabilities of 0, 1, ...
    `typical` is where to start, if not at the median. `ends` narrows the domain of the support.
    """

    parameters: Mapping[str, Domain]
    support: Domain
    draw: Callable[..., Any] = lambda rng, *args: np.nan
    typical: Callable[..., Any] | None = None
    aliases: tuple[str, ...] = ()
    discrete: bool = False
    shape: Callable[..., Shape] = lambda *shapes: ()
    ends: Callable[..., tuple[Bound, Bound]] | None = None
    log_pdf: Callable[..., Any] | None = None
    formula: Callable[..., Expr] | None = None
    tails: Callable[..., tuple[Expr, Expr]] | None = None
    table: Callable[..., Floats] | None = None
    quantile: Callable[..., Any] | None = None
    stan: str = ""
    stan_args: Callable[..., Sequence[Expr]] = lambda *args: args
    stan_integers: tuple[int, ...] = ()
    stan_if: Callable[..., Expr] = lambda *args: number(1)
    fused: Mapping[str, str] = field(default_factory=dict)

    # The rest are traits. None declines one: its users take a general route, or say they cannot.
    # The parameters that fit y best, from (y, *parameters), with any dispersion held as it is.
    saturated: Callable[..., Sequence[Any]] | None = None
    # To the form that pD averages, and back, where the parameters' means could miss the data's.
    plug_in: tuple[Callable[..., Sequence[Floats]], ...] | None = None
    # The k of a tail area that falls only as x ** -k.
    tail_power: Callable[..., Expr] | None = None
    # Whether fixed parameters make a prior that favours no part of its range.
    level: Callable[..., Any] | None = None
    # Whether it is symmetric about its first parameter.
    symmetric: bool | None = None
    # Of a location-scale family, which may be sampled non-centred.
    location_precision: Callable[..., tuple[Expr, Expr]] | None = None
    # The conjugate family that it is a member of, and its natural parameters, or else NaN.
    as_prior: tuple[str, Callable[..., Any]] | None = None
    # By argument, its conjugate family, and what y adds to the natural parameters if that
    # argument is s times the unknown: a function of (y, s, *the other arguments).
    updates: Mapping[int, tuple[str, Callable[..., Any]]] | None = None
    # From (y0, *parameters), the log likelihood's coefficients of 1, y - y0, (y - y0) ** 2, ...
    # and, from (y, *parameters), what they leave out apart from terms in y alone.
    polynomial: Callable[..., Sequence[Floats]] | None = None
    remainder: Callable[..., Floats] | None = None
    # The positions of the parameters for which the mean of like observations is not sufficient,
    # and the scale on which to take that mean.
    beyond_mean: tuple[int, ...] | None = None
    statistic: Callable[[Floats], Floats] | None = None
    # From (rng, scale, *parameters), the pooled result of `scale` times as many participants.
    more_data: Callable[..., Any] | None = None
    # The number of trials that a count is out of.
    trials: Callable[..., Expr] | None = None
    # From (y, number of categories), the count in each. The first parameter weighs them.
    tally: Callable[[Floats, int], Any] | None = None
    # Whether the counts that it allows are the same for any probability or rate inside its range.
    fixed_support: bool | None = None
    # The log likelihood of the first parameter that one event adds, with one non-event if any.
    event: Callable[[Expr], Expr] | None = None
    # The wider family in which a randomised score check looks for conflict.
    expansion: Literal["scale", "dispersion"] | None = None
    # The value that the zeros or ones trick observes, to write a term of the likelihood.
    dummy: int | None = None

    @property
    def has_tails(self) -> bool:
        return bool(self.tails or self.table)

    def bounds(self, *args: Expr) -> tuple[Expr | None, Expr | None]:
        """The ends of a scalar's support."""
        ends = self.ends(*args) if self.ends else self.support.ends
        lower, upper = (number(end) if isinstance(end, float | int) else end for end in ends)
        return lower, upper

    def accepts(self, args: Sequence[Floats]) -> Bools:
        """Whether the parameters are valid, by row and draw."""
        valid = np.ones((1, 1), dtype=bool)
        for domain, arg in zip(self.parameters.values(), args, strict=True):
            valid = valid & domain.contains(arg)
        return valid

    def log_density(self, value: Floats, *args: Floats) -> Floats:
        """Minus infinity outside the support, and for invalid parameters."""
        if self.log_pdf:
            density = self.log_pdf(value, *args)
        else:
            assert self.formula
            density = computed(self.formula, value, *args)
        valid = self.accepts(args) & self.support.contains(value)
        return np.asarray(np.where(valid, np.fmax(density, -np.inf), -np.inf))

    def log_tails(self, value: Floats, *args: Floats) -> tuple[Floats, Floats]:
        """log P(X <= value) and log P(X > value); NaN for invalid parameters."""
        if self.table:
            table = self.table(*args)
            up_to = np.arange(table.shape[-1]) <= value[..., None]
            below, above = (
                special.logsumexp(np.where(side, table, -np.inf), -1) for side in (up_to, ~up_to)
            )
        else:
            assert self.tails
            below, above = computed(self.tails, value, *args)
        # The forms keep away from the log of 0, which has no gradient.
        lower, upper = computed(self.bounds, *args)
        before = np.less if self.discrete else np.less_equal
        early = before(value, -np.inf if lower is None else lower)
        late = value >= (np.inf if upper is None else upper)
        # Only the smaller tail is precise.
        smaller = np.where(early | late, -np.inf, np.minimum(below, above))
        smaller = np.where(self.accepts(args), smaller, np.nan)
        larger, first = np.log1p(-np.exp(smaller)), early | (~late & (below < above))
        return np.where(first, smaller, larger), np.where(first, larger, smaller)

    def mid_tails(self, value: Floats, *args: Floats) -> tuple[Floats, Floats]:
        """The chances of a lower and of a higher value. A tie counts half to each."""
        below, above = np.exp(self.log_tails(value, *args))
        tied = np.exp(self.log_density(value, *args)) / 2 if self.discrete else 0
        return below - tied, above + tied

    def sample(self, rng: np.random.Generator, size: Shape, *args: Floats) -> Floats:
        """One value for each row and draw; NaN where the parameters are invalid."""
        valid = np.broadcast_to(self.accepts(args), size)
        full = [np.broadcast_to(arg, size + arg.shape[2:]) for arg in args]
        values = np.full(size + self.shape(*(arg.shape[2:] for arg in args)), np.nan)
        if valid.all():
            values[...] = self.draw(rng, *full)
        elif valid.any():
            values[valid] = self.draw(rng, *(arg[valid] for arg in full))
        return self.held(values)

    def held(self, values: Floats) -> Floats:
        """Draws kept off the ends of the support, which only rounding can reach."""
        if self.support in (PROBABILITY, SIMPLEX):
            return values.clip(LEAST, MOST)
        positive = self.support in (POSITIVE, NON_NEGATIVE) and not self.discrete
        return np.maximum(values, LEAST) if positive else values
