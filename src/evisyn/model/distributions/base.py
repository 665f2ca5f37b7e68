"""What a distribution declares.

NumPy forms take arrays of shape (rows, draws, *shape), where rows and draws may be 1, with the
parameters in BUGS order and parameterisation. They need not guard against invalid arguments:
`Distribution` does that from the declared domains.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from evisyn.arrays import Bools, Floats, Shape
from evisyn.model.expressions import Expr
from evisyn.model.functions import call, cholesky


@dataclass(frozen=True)
class Domain:
    """A set of values, with the words for it. `contains` reduces over the value's own axes."""

    words: str
    contains: Callable[[Floats], Any]
    rank: int = 0


def _whole(x: Floats) -> Bools:
    whole: Bools = (x >= 0) & (x == np.floor(x)) & np.isfinite(x)
    return whole


def _positive_definite(x: Floats) -> Any:
    scale = np.abs(x).max(axis=(-1, -2), keepdims=True)
    symmetric = np.abs(x - np.swapaxes(x, -1, -2)) <= 1e-7 * scale
    return (symmetric & np.isfinite(cholesky(x))).all(axis=(-1, -2))


REAL = Domain("a finite number", np.isfinite)
POSITIVE = Domain("greater than 0", lambda x: (x > 0) & np.isfinite(x))
NON_NEGATIVE = Domain("0 or more", lambda x: (x >= 0) & np.isfinite(x))
PROBABILITY = Domain("between 0 and 1", lambda x: (x >= 0) & (x <= 1))
COUNT = Domain("a whole number, 0 or more", _whole)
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


def at_limit(values: Floats) -> Bools:
    return np.asarray((values == LEAST) | (values == MOST))


def from_log_survival(survival: Expr) -> tuple[Expr, Expr]:
    return call("log1m_exp", survival), survival


def beta_tails(x: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    return call("log_beta_area", x, a, b), call("log_beta_area", call("-", 1, x), b, a)


def gamma_tails(x: Expr, shape: Expr, rate: Expr | float) -> tuple[Expr, Expr]:
    z = call("*", rate, call("fmax", x, LEAST))
    # A limit far out in a tail has no mass beyond it, and the log of 0 would have no gradient.
    lower, upper = (call("log", call("+", call(f, shape, z), LEAST)) for f in ("gammap", "gammaq"))
    return lower, upper


def total(first: Expr, *others: Expr | float | None) -> Expr:
    """The sum of the terms that are there."""
    return reduce(lambda a, b: a if b is None else call("+", a, b), others, first)


@dataclass(frozen=True)
class Distribution:
    """A distribution's BUGS parameters, NumPy form and Stan form.

    `stan` is Stan's name for it, and `stan_args` turns the BUGS parameters into Stan's.
    `stan_integers` are the positions in (value, *Stan's parameters) that Stan types as integers.
    `fused` maps an inverse link on the first parameter to the Stan distribution that includes it.
    `bounds` gives the ends of a scalar's support. `typical` is a central value to start from.
    `formula` is the log density as an expression of (value, *parameters). Stan uses it where it
    has no such distribution, or where an integer is not a whole constant. `tails` likewise gives
    log P(X <= value) and log P(X > value), where Stan's own are missing or lose precision.
    `location_precision` is set for a location-scale family, which may be sampled non-centred.
    `tail_power` gives the k of a tail area that falls only as x ** -k.
    `level` says whether fixed parameters make a prior that favours no part of its range.
    `dummy` is the value that the zeros or ones trick observes, to write a term of the likelihood.
    """

    parameters: Mapping[str, Domain]
    support: Domain
    log_pdf: Callable[..., Any]
    draw: Callable[..., Any]
    typical: Callable[..., Any]
    stan: str
    stan_args: Callable[..., Sequence[Expr]] = lambda *args: args
    stan_integers: tuple[int, ...] = ()
    fused: Mapping[str, str] = field(default_factory=dict)
    bounds: Callable[..., tuple[Bound, Bound]] = lambda *args: (None, None)
    cdf: Callable[..., Any] | None = None
    ccdf: Callable[..., Any] | None = None
    quantile: Callable[..., Any] | None = None
    location_precision: Callable[..., tuple[Expr, Expr]] | None = None
    shape: Callable[..., Shape] = lambda *shapes: ()
    discrete: bool = False
    formula: Callable[..., Expr] | None = None
    tails: Callable[..., tuple[Expr, Expr]] | None = None
    tail_power: Callable[..., Expr] | None = None
    level: Callable[..., Any] | None = None
    dummy: int | None = None

    def accepts(self, args: Sequence[Floats]) -> Bools:
        """Whether the parameters are valid, by row and draw."""
        valid = np.ones((1, 1), dtype=bool)
        for domain, arg in zip(self.parameters.values(), args, strict=True):
            valid = valid & domain.contains(arg)
        return valid

    def log_density(self, value: Floats, *args: Floats) -> Floats:
        """Minus infinity outside the support, and for invalid parameters."""
        density = self.log_pdf(value, *args)
        valid = self.accepts(args) & self.support.contains(value)
        return np.asarray(np.where(valid, np.fmax(density, -np.inf), -np.inf))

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
