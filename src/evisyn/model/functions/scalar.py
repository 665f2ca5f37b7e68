"""Operators and functions that apply element by element."""

from collections.abc import Callable
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import numpy as np
from scipy import special

from evisyn.arrays import Floats
from evisyn.model.functions.areas import log_diff_exp
from evisyn.model.functions.base import Function


def _elementwise(numpy: Callable[..., Any], stan: str, arity: int = 1, **more: Any) -> Function:
    return Function(numpy, stan, arity, stan_vector=stan, **more)


def _test(numpy: Callable[..., Any], condition: str, arity: int = 2) -> Function:
    def truth(*args: Floats) -> Floats:
        # An undefined operand must not pass for "false".
        return np.asarray(np.where(np.isnan(args[0]) | np.isnan(args[-1]), np.nan, numpy(*args)))

    return Function(truth, f"({condition} ? 1.0 : 0.0)", arity)


def _choose(condition: Floats, yes: Floats, no: Floats) -> Floats:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, yes, no))


def multiply(a: Floats, b: Floats) -> Floats:
    # In BUGS 0 * log(0) is 0, and hand-written deviances with zero cells rely on it.
    product = a * b
    return np.where((a == 0) | (b == 0), 0.0, product) if np.isnan(product).any() else product


_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "==": eq, "!=": ne}
_ANGLES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_SAME_NAME = ("abs", "exp", "log", "sqrt", "trunc", "floor", *_ANGLES)

SCALAR: dict[str, Function] = {
    **{name: _elementwise(getattr(np, name), name + "({0})") for name in _SAME_NAME},
    **{f"arc{f}": _elementwise(getattr(np, f"arc{f}"), f"a{f}({{0}})") for f in _ANGLES},
    "+": _elementwise(np.add, "{0} + {1}", 2, precedence=1),
    "-": _elementwise(np.subtract, "{0} - {1}", 2, precedence=1),
    "*": Function(multiply, "{0} * {1}", 2, "{0} .* {1}", precedence=2),
    "/": Function(np.divide, "{0} / {1}", 2, "{0} ./ {1}", precedence=2),
    "negate": _elementwise(np.negative, "-{0}", precedence=3, internal=True),
    "pow": _elementwise(np.power, "pow({0}, {1})", 2),
    **{sign: _test(numpy, f"{{0}} {sign} {{1}}") for sign, numpy in _COMPARISONS.items()},
    "&&": _test(np.logical_and, "{0} != 0 && {1} != 0"),
    "||": _test(np.logical_or, "{0} != 0 || {1} != 0"),
    "!": _test(np.logical_not, "{0} == 0", 1),
    "step": _test(lambda x: x >= 0, "{0} >= 0", 1),
    "equals": _test(lambda a, b: np.abs(a - b) < 1e-12, "abs({0} - ({1})) < 1e-12"),
    "ifelse": Function(_choose, "({0} != 0 ? {1} : {2})", 3),
    "logit": _elementwise(special.logit, "logit({0})"),
    "ilogit": _elementwise(special.expit, "inv_logit({0})"),
    "probit": _elementwise(special.ndtri, "inv_Phi({0})"),
    "phi": _elementwise(special.ndtr, "Phi({0})"),
    "cloglog": _elementwise(lambda p: np.log(-np.log1p(-p)), "log(-log1m({0}))"),
    "icloglog": _elementwise(lambda x: -np.expm1(-np.exp(x)), "inv_cloglog({0})"),
    "loggam": _elementwise(special.gammaln, "lgamma({0})"),
    "logfact": _elementwise(lambda x: special.gammaln(x + 1), "lgamma({0} + 1)"),
    "round": _elementwise(lambda x: np.floor(x + 0.5), "floor({0} + 0.5)"),
    "gammap": Function(special.gammainc, "gamma_p({0}, {1})", 2),
    # It has no Stan form: a sampler that honours it removes it first.
    "cut": Function(lambda x: x, ""),
    # `exp` of what is known to be the log of a probability.
    "probability": _elementwise(np.exp, "exp({0})", internal=True),
    "ceil": _elementwise(np.ceil, "ceil({0})", internal=True),
    "fmin": _elementwise(np.minimum, "fmin({0}, {1})", 2, internal=True),
    "fmax": _elementwise(np.maximum, "fmax({0}, {1})", 2, internal=True),
    "inv_sqrt": _elementwise(lambda x: 1 / np.sqrt(x), "inv_sqrt({0})", internal=True),
    "log_diff_exp": _elementwise(log_diff_exp, "log_diff_exp({0}, {1})", 2, internal=True),
    "log1p": _elementwise(np.log1p, "log1p({0})", internal=True),
    "log1m": _elementwise(lambda x: np.log1p(-x), "log1m({0})", internal=True),
    "log1m_exp": _elementwise(lambda x: np.log(-np.expm1(x)), "log1m_exp({0})", internal=True),
    "log_ilogit": _elementwise(special.log_expit, "log_inv_logit({0})", internal=True),
    "log_phi": Function(special.log_ndtr, "std_normal_lcdf({0})", internal=True),
    "log_beta": Function(special.betaln, "lbeta({0}, {1})", 2, internal=True),
    # The offset keeps the gradient defined where both arguments are 0.
    "xlogy": _elementwise(special.xlogy, "lmultiply({0}, {1} + 1e-300)", 2, internal=True),
    "log_add_exp": _elementwise(np.logaddexp, "log_sum_exp({0}, {1})", 2, internal=True),
}
