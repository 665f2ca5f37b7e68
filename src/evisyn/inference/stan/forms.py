"""Rewriting expressions into what Stan can compute, and compute stably."""

from dataclasses import replace

import numpy as np

from evisyn.errors import InputError
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.expressions import Call, Const, Density, Expr, Ref, number
from evisyn.model.functions import FUNCTIONS, call
from evisyn.model.model import Model

MAX_INTEGER = 2**31 - 1


def for_stan(model: Model, expr: Expr) -> Expr:
    """`expr` folded, with formulas in place of the densities that Stan lacks."""
    return _rewritten(model, model.fold(expr))


def _rewritten(model: Model, expr: Expr) -> Expr:
    if isinstance(expr, Const | Ref):
        return expr
    if isinstance(expr, Density) and (log_mass := _censored(expr)) is not None:
        return _rewritten(model, log_mass)
    expr = replace(expr, args=tuple(_rewritten(model, arg) for arg in expr.args))
    if isinstance(expr, Call):
        if not FUNCTIONS[expr.function].stan and expr.function != "c":
            raise InputError(
                f"{expr.function}() cannot be applied to an unknown that the data inform."
            )
        return expr
    formula = _density(model, expr) if expr.kind == "density" else _tail(model, expr)
    return expr if formula is None else for_stan(model, formula)


def _density(model: Model, expr: Density) -> Expr | None:
    family = DISTRIBUTIONS[expr.distribution]
    if expr.distribution == "dflat":
        return number(0)
    # stanli's Wishart has no gradient in its degrees of freedom.
    sloped = expr.distribution != "dwish" or isinstance(expr.args[2], Const)
    if family.stan and sloped and _has_its_integers(model, expr):
        return None
    if family.formula is None:
        raise InputError(f"The counts and sizes of {expr.distribution} must be fixed by the data.")
    return family.formula(*expr.args)


def _censored(expr: Density) -> Expr | None:
    """The log probability of a censored observation, which could underflow on its way there."""
    if expr.distribution != "dbern" or expr.kind != "density":
        return None
    value, chance = expr.args
    certain = isinstance(value, Const) and (value.value == 1).all()
    if certain and isinstance(chance, Call) and chance.function == "probability":
        return chance.args[0]
    return None


def _tail(model: Model, expr: Density) -> Expr | None:
    family = DISTRIBUTIONS[expr.distribution]
    if family.tails is not None:
        return family.tails(*expr.args)[expr.kind == "ccdf"]
    if family.stan and _has_its_integers(model, expr):
        return None
    value, *parameters = expr.args
    if family.discrete and isinstance(value, Const) and (value.value % 1 > 0).any():
        return replace(expr, args=(call("floor", value), *parameters))
    when = " by limits or sizes that are unknown" if family.stan else ""
    raise InputError(f"{expr.distribution} cannot be truncated or censored{when}.")


def _has_its_integers(model: Model, expr: Density) -> bool:
    family = DISTRIBUTIONS[expr.distribution]
    operands = (expr.args[0], *family.stan_args(*expr.args[1:]))
    integers = [model.fold(operands[position]) for position in family.stan_integers]
    if expr.distribution == "dmulti":
        # Stan's multinomial takes its size from the counts, without a check.
        integers.append(model.fold(call("log", call("==", call("sum", operands[0]), expr.args[2]))))
    return all(
        isinstance(x, Const)
        and bool(((np.abs(x.value) <= MAX_INTEGER) & (x.value == np.floor(x.value))).all())
        for x in integers
    )
