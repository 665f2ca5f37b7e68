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
    return _density(model, expr) if expr.kind == "density" else _tail(model, expr)


def _density(model: Model, expr: Density) -> Expr:
    family = DISTRIBUTIONS[expr.distribution]
    if _stan_has(model, expr):
        return expr
    assert family.formula
    return for_stan(model, family.formula(*expr.args))


def _censored(expr: Density) -> Expr | None:
    """The log probability of a censored observation, which could underflow on its way there."""
    if expr.distribution != "dbern" or expr.kind != "density":
        return None
    value, chance = expr.args
    certain = isinstance(value, Const) and (value.value == 1).all()
    if certain and isinstance(chance, Call) and chance.function == "probability":
        return chance.args[0]
    return None


def _tail(model: Model, expr: Density) -> Expr:
    family = DISTRIBUTIONS[expr.distribution]
    if family.tails is not None:
        return for_stan(model, family.tails(*expr.args)[expr.kind == "ccdf"])
    value, *args = expr.args
    lower, upper = (end and model.fold(end) for end in family.bounds(*args))
    if not (family.formula and isinstance(lower, Const) and isinstance(upper, Const)):
        raise InputError(f"{expr.distribution} can be truncated or censored only at a known size.")
    # A sum over its counts. Those of other rows are moved into range, and given no weight.
    counts = number(np.arange(upper.value.max() + 1))
    held = call("fmin", call("fmax", counts, lower), upper)
    left_out = call("!=", counts, held) + call(">" if expr.kind == "cdf" else "<=", counts, value)
    return for_stan(model, call("log_sum_exp", family.formula(held, *args) - 1e200 * left_out))


def _stan_has(model: Model, expr: Density) -> bool:
    family = DISTRIBUTIONS[expr.distribution]
    needed = model.fold(family.stan_if(*expr.args))
    if not (family.stan and isinstance(needed, Const) and needed.value.all()):
        return False
    operands = (expr.args[0], *family.stan_args(*expr.args[1:]))
    integers = [model.fold(operands[position]) for position in family.stan_integers]
    return all(
        isinstance(x, Const)
        and bool(((np.abs(x.value) <= MAX_INTEGER) & (x.value == np.floor(x.value))).all())
        for x in integers
    )
