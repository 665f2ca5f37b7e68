"""From the functions and distributions that users name to those that the model declares."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod

import numpy as np

from evisyn.arrays import Shape
from evisyn.formats.bugs.dialects import BUGS
from evisyn.formats.bugs.resolver import Resolver
from evisyn.formats.bugs.syntax import Apply, Name, Number, Term
from evisyn.model.distributions import ALIASES, DISTRIBUTIONS
from evisyn.model.expressions import Density, Expr, number
from evisyn.model.functions import FUNCTIONS, ShapeError, call, of_rank
from evisyn.phrases import did_you_mean

_SPELLINGS = {
    "^": "pow",
    "unary -": "negate",
    "%*%": "%*%",
    "expit": "ilogit",
    "inprod2": "inprod",
    "Phi": "phi",
} | {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_MAX_REPEATS = 1_000_000


def distribution_name(resolver: Resolver, written: str, line: int) -> str:
    name = ALIASES.get(written, written)
    if name not in DISTRIBUTIONS:
        hint = did_you_mean(name, [known for known in DISTRIBUTIONS if " " not in known])
        if name.startswith(("car.", "mv.car", "spatial.", "pois.conv", "jump.")):
            resolver.fail(f"{name} belongs to an add-on of BUGS, which is not supported.", line)
        resolver.fail(f"there is no distribution called {name}.{hint}", line)
    return name


def distribution(
    resolver: Resolver, written: str, terms: Sequence[Term], line: int
) -> tuple[str, tuple[Expr, ...], Shape]:
    """A distribution's name, its arguments, and the shape of its values."""
    name = distribution_name(resolver, written, line)
    family = DISTRIBUTIONS[name]
    if name == "dsum" and terms:
        terms = [_total(terms, line)]
    if len(terms) != len(family.parameters):
        expected = f"{len(family.parameters)} argument(s) ({', '.join(family.parameters)})"
        resolver.fail(f"{written} takes {expected}, but was given {len(terms)}.", line)
    try:
        domains = zip(terms, family.parameters.values(), strict=True)
        args = tuple(of_rank(resolver.expression(term), domain.rank) for term, domain in domains)
        if any(0 in arg.shape for arg in args):
            raise ShapeError("is given an empty range")
        shape = family.shape(*(arg.shape for arg in args))
    except ShapeError as error:
        resolver.fail(f"{written} {error}.", line, 0)
    if name == "dhyper":
        resolver.scope.reading.differs(
            "dhyper takes (first group, number drawn, total, odds ratio) in BUGS, and (first "
            "group, second group, number drawn, odds ratio) in JAGS",
            line,
        )
        if resolver.scope.reading.dialect == BUGS:
            first, drawn, everyone, odds = args
            args = first, call("-", everyone, first), drawn, odds
    return name, args, shape


def _total(terms: Sequence[Term], line: int) -> Term:
    return reduce(lambda a, b: Apply("+", (a, b), line), terms)


def resolve(resolver: Resolver, term: Apply) -> Expr:
    """Raises `ShapeError` for arguments that do not fit."""
    name = _SPELLINGS.get(term.function, term.function)
    if name in ("cumulative", "density", "deviance"):
        return _of_node(resolver, term)
    if name == "dsum" and term.args:  # As a function, JAGS's dsum is the total, and not a density.
        return resolver.expression(_total(term.args, term.line))
    if name not in _SPECIAL and term.function not in _SPELLINGS and not _is_public(name):
        return _of_distribution(resolver, term)
    args = [resolver.expression(arg) for arg in term.args]
    if name not in ("sum", "prod", "c", "inprod", "length") and any(0 in x.shape for x in args):
        raise ShapeError("is given an empty range")
    if name in _SPECIAL:
        arities, build = _SPECIAL[name]
        if len(args) not in arities:
            raise ShapeError(f"takes {arities[-1]} argument(s), but was given {len(args)}")
        return build(resolver, term, *args)
    if name in ("sum", "prod", "c"):
        if not args:
            raise ShapeError("needs an argument")
        args = [arg for arg in args if 0 not in arg.shape] or args[:1]
        if name == "c":
            # R lists a matrix by columns.
            args = [call("t", arg) if len(arg.shape) > 1 else arg for arg in args]
        elif len(args) > 1:
            args = [call("c", *args)]
    return call(name, *args)


def _is_public(name: str) -> bool:
    return name in FUNCTIONS and not FUNCTIONS[name].internal


def _rank(resolver: Resolver, term: Apply, values: Expr, which: Expr | None = None) -> Expr:
    if which is None:
        return call("rank", values)
    values = of_rank(values, 1)
    return call("sum", call("<=", values, call("select", values, which)))


def _repeat(resolver: Resolver, term: Apply, values: Expr, times: Expr) -> Expr:
    counts = np.unique(resolver.whole_numbers(term.args[1], "the count of rep", term.line))
    if len(counts) > 1 or not 0 < counts[0] * prod(values.shape) <= _MAX_REPEATS:
        raise ShapeError(f"needs one fixed count, for between 1 and {_MAX_REPEATS:,} values")
    resolver.scope.spend(resolver.rows * int(counts[0]) * prod(values.shape), term.line)
    if not values.shape:
        return call("*", values, number(np.ones(counts[0])))
    return call("c", *[of_rank(values, 1)] * int(counts[0]))


def _truncate(resolver: Resolver, term: Apply, value: Expr) -> Expr:
    known, reading = resolver.scope.constant(value), resolver.scope.reading
    unsure = np.isnan(known).any() and not _never_negative(resolver, term.args[0])
    if unsure or (np.trunc(known) > np.floor(known)).any():
        reading.differs("trunc(-1.5) is -2 in BUGS and -1 in JAGS", term.line)
    return call("floor" if reading.dialect == BUGS else "trunc", value)


def _never_negative(resolver: Resolver, term: Term) -> bool:
    if isinstance(term, Apply):
        if term.function in ("+", "*", "/"):
            return all(_never_negative(resolver, arg) for arg in term.args)
        return term.function in ("exp", "sqrt", "abs", "ilogit", "phi", "step")
    if (resolver.scope.constant(resolver.expression(term)) >= 0).all():
        return True
    statements = resolver.scope.samplings(term.name) if isinstance(term, Name) else []
    return bool(statements) and all(
        DISTRIBUTIONS[distribution_name(resolver, s.distribution, s.target.line)].support.ends[0]
        == 0
        or (s.distribution == "dunif" and any(isinstance(low, Number) for low in s.args[:1]))
        for s in statements
    )


_SPECIAL: dict[str, tuple[tuple[int, ...], Callable[..., Expr]]] = {
    "rank": ((1, 2), _rank),
    "ranked": ((2,), lambda _, term, values, place: call("select", call("sort", values), place)),
    "length": ((1,), lambda _, term, values: number(prod(values.shape))),
    "dim": ((1,), lambda _, term, values: number(values.shape or (1,))),
    "rep": ((2,), _repeat),
    "trunc": ((1,), _truncate),
    "t": ((1,), lambda _, term, x: call("t", x) if len(x.shape) > 1 else x),
    "qnorm": (
        (3,),
        lambda _, term, p, mean, tau: call(
            "+", mean, call("*", call("probit", p), call("inv_sqrt", tau))
        ),
    ),
}


def _of_distribution(resolver: Resolver, term: Apply) -> Expr:
    """JAGS's `dnorm`, `pnorm` and `logdensity.norm`, and BUGS's `pdf.norm` and `cdf.norm`."""
    for prefix in ("logdensity.", "pdf.", "cdf.", "d", "p"):
        written = "d" + term.function.removeprefix(prefix)
        if term.function.startswith(prefix) and ALIASES.get(written, written) in DISTRIBUTIONS:
            needed = len(DISTRIBUTIONS[ALIASES.get(written, written)].parameters)
            if len(term.args) != needed + 1:
                hint = ". To give a node this distribution, write ~ in place of <-" * (
                    prefix == "d"
                )
                raise ShapeError(f"takes a value and {needed} parameter(s){hint}")
            logs = _log_chance(
                resolver, term, written, term.args, cumulative=prefix in ("cdf.", "p")
            )
            return logs if prefix == "logdensity." else call("exp", logs)
    hint = did_you_mean(term.function, [*filter(_is_public, FUNCTIONS), *_SPECIAL])
    resolver.fail(f"there is no function called {term.function}.{hint}", term.line)


def _of_node(resolver: Resolver, term: Apply) -> Expr:
    """BUGS's functions of a node's own distribution, at a value."""
    node = term.args[0] if len(term.args) == 2 else None
    statements = resolver.scope.samplings(node.name) if isinstance(node, Name) else []
    same = [s for s in statements if s.target == node and s.limits is None]
    if len(same) != 1:
        raise ShapeError(
            "takes a node without limits, written as on the left of its ~, and a value"
        )
    terms, cumulative = (term.args[1], *same[0].args), term.function == "cumulative"
    logs = _log_chance(resolver, term, same[0].distribution, terms, cumulative=cumulative)
    return call("*", -2, logs) if term.function == "deviance" else call("exp", logs)


def _log_chance(
    resolver: Resolver, term: Apply, written: str, terms: Sequence[Term], *, cumulative: bool
) -> Expr:
    name, args, shape = distribution(resolver, written, terms[1:], term.line)
    value = of_rank(resolver.expression(terms[0]), len(shape))
    if value.shape != shape or (cumulative and not DISTRIBUTIONS[name].has_tails):
        raise ShapeError(f"cannot be computed for this value under {written}")
    return Density(name, (value, *args), "cdf" if cumulative else "density")
