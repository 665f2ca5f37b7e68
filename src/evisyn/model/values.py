"""The value of an expression, and a relation's density and draws, across rows and draws.

Values have shape (rows, draws, *shape), where rows and draws may be 1. Callers silence NumPy's
floating-point warnings: infinities and NaN are ordinary values here, and are reported by node.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.expressions import Call, Const, Expr, Ref, number
from evisyn.model.functions import apply
from evisyn.model.functions.areas import NARROW
from evisyn.model.relations import Stochastic

type Reader = Callable[[Ints], Floats]
"""Gives the values of nodes of shape (rows, *shape)."""


def value_of(expr: Expr, read: Reader) -> Floats:
    if isinstance(expr, Const):
        return expr.value[:, None]
    if isinstance(expr, Ref):
        return read(expr.nodes)
    values = [value_of(arg, read) for arg in expr.args]
    if isinstance(expr, Call):
        return apply(expr, values)
    family = DISTRIBUTIONS[expr.distribution]
    if expr.kind == "density":
        return family.log_density(*values)
    return family.log_tails(*values)[expr.kind == "ccdf"]


def reader_of(values: Floats) -> Reader:
    """Reads from one value per node."""
    return lambda nodes: values[nodes][:, None]


def fold(expr: Expr, known: Bools, values: Floats, name: Callable[[int], str]) -> Expr:
    """Replace every part that reads only known nodes by its value."""
    if isinstance(expr, Const):
        return expr
    if isinstance(expr, Ref):
        if not known[expr.nodes].all():
            return expr
        return Const(values[expr.nodes], name(expr.nodes.flat[0]) if expr.nodes.size else "")
    folded = replace(expr, args=tuple(fold(arg, known, values, name) for arg in expr.args))
    if not all(isinstance(arg, Const) for arg in folded.args):
        chosen = _chosen(folded) if isinstance(folded, Call) else None
        return folded if chosen is None else fold(chosen, known, values, name)
    with np.errstate(all="ignore"):
        return Const(value_of(folded, reader_of(values))[:, 0])


def _chosen(expr: Call) -> Expr | None:
    """The branch or the nodes that a known condition or index picks."""
    if expr.function == "ifelse" and isinstance(expr.args[0], Const):
        true = expr.args[0].value != 0
        branch = expr.args[1] if true.all() else None if true.any() else expr.args[2]
        return branch if branch is not None and branch.shape == expr.shape else None
    if expr.function != "select":
        return None
    options, index = expr.args
    if not isinstance(options, Ref) or not isinstance(index, Const):
        return None
    if not np.isin(index.value, np.arange(options.shape[0]) + 1).all():
        return None
    return Ref(options.nodes[np.arange(len(options.nodes)), index.value.astype(int) - 1])


def log_density(relation: Stochastic, read: Reader, value: Floats | None = None) -> Floats:
    """Of each row at its own value, or at `value`, of shape (rows, draws)."""
    value = read(relation.target) if value is None else value
    density = relation.family.log_density(value, *(value_of(x, read) for x in relation.args))
    for arg in relation.args:
        if isinstance(arg, Call) and arg.function == "probability":
            # The chance of a censored value, which could underflow on its way through `exp`.
            density = np.where(value == 1, value_of(arg.args[0], read), density)
    for term in relation.log_terms()[1:]:
        density = density + value_of(term, read)
    if relation.lower is not None:
        density = np.where(value >= value_of(relation.lower, read), density, -np.inf)
    if relation.upper is not None:
        density = np.where(value <= value_of(relation.upper, read), density, -np.inf)
    return np.asarray(np.fmax(density, -np.inf))


def simulate(relation: Stochastic, read: Reader, rng: np.random.Generator, draws: int) -> Floats:
    """A fresh value for each row and draw; NaN where the parameters are invalid."""
    size = (len(relation.target), draws)
    args = [value_of(arg, read) for arg in relation.args]
    if not relation.truncated:
        return relation.family.sample(rng, size, *args)
    return relation.family.held(truncated_quantile(relation, read, rng.random(size)))


def limits(relation: Stochastic, read: Reader) -> tuple[Floats, Floats]:
    """The ends of a scalar's support, which are infinite where it has none."""
    lower, upper = relation.bounds()
    return value_of(lower or number(-np.inf), read), value_of(upper or number(np.inf), read)


def truncated_quantile(relation: Stochastic, read: Reader, level: Floats) -> Floats:
    """The quantiles of a scalar relation within its limits."""
    family = relation.family
    args = [value_of(arg, read) for arg in relation.args]
    lower, upper = limits(relation, read)
    if not family.has_tails:
        return np.asarray(lower + (upper - lower) * level)
    below = np.ceil(lower) - 1 if family.discrete else lower
    (start, left), (stop, beyond) = (family.log_tails(x, *args) for x in (below, upper))
    up_to = np.logaddexp(start + np.log1p(-level), stop + np.log(level))
    past = np.logaddexp(left + np.log1p(-level), beyond + np.log(level))

    def reached(x: Floats) -> Bools:
        tails = family.log_tails(x, *args)
        return np.where(up_to < past, tails[0] >= up_to, tails[1] <= past)

    # A quantile function takes the lower tail itself, which rounds to 0 or to 1 far out.
    if family.quantile and not ((left < np.log(0.001)) | (stop < -500)).any():
        found = family.quantile(np.exp(up_to), *args)
    else:
        found = _bisect(reached, below, upper)
    if family.discrete:
        found = np.round(found)
    else:
        narrow = np.minimum(stop, left) - np.minimum(start, beyond) < NARROW
        found = np.where(narrow, lower + (upper - lower) * level, found).clip(lower, upper)
    return np.asarray(np.where(family.accepts(args) & (lower <= upper), found, np.nan))


def _bisect(reached: Callable[[Floats], Bools], lower: Floats, upper: Floats) -> Floats:
    """The least value at which `reached` holds, searched on a scale that spans all floats."""
    low, high = (np.arcsinh(np.clip(end, -1e300, 1e300)) for end in (lower, upper))
    for _ in range(64):
        middle = (low + high) / 2
        there = reached(np.sinh(middle))
        low, high = np.where(there, low, middle), np.where(there, middle, high)
    return np.asarray(np.sinh(high))
