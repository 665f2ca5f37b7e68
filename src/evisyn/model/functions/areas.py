"""Logs of beta and gamma tail areas, and of the mass between two limits, however far out.

Far tails come from continued fractions and series. Stan's own areas
underflow, and its beta takes up to a tenth of a second for a gradient near 1.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from evisyn.arrays import Floats
from evisyn.model.functions.base import Function

# Below this log area SciPy nears underflow, and this many terms of a fraction are ample.
_FAR, _TERMS = -600, 20
# Tails whose logs differ by less than this cancel, but the density between them is level.
NARROW = 1e-7

_BETA = """\
real log_beta_fraction(real x, real a, real b) {
  real c = 1;
  real d = 1 / (1 - (a + b) * x / (a + 1));
  real fraction = d;
  real change = 2;
  int m = 0;
  while (abs(change - 1) > 1e-13 && m < 5000) {
    m += 1;
    real even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
    real odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1));
    d = 1 / (1 + even * d);
    c = 1 + even / c;
    fraction *= d * c;
    d = 1 / (1 + odd * d);
    c = 1 + odd / c;
    change = d * c;
    fraction *= change;
  }
  return a * log(x) + b * log1m(x) - lbeta(a, b) + log(fraction / a);
}
real log_beta_area(real x, real a, real b) {
  if (a <= 0) return 0;
  if (b <= 0 || x <= 0) return -1e300;
  if (x >= 1) return 0;
  if (x < (a + 1) / (a + b + 2)) return log_beta_fraction(x, a, b);
  return log1m_exp(log_beta_fraction(1 - x, b, a));
}"""


# Stan's own are quicker near the centre, but have no gradient once the gamma function overflows.
_GAMMA = """\
real log_gamma_series(real a, real x) {
  real series = 1;
  real term = 1;
  int m = 0;
  while (term > 1e-14 * series && m < 1000000) {
    m += 1;
    term *= x / (a + m);
    series += term;
  }
  return a * log(x) - x - lgamma(a + 1) + log(series);
}
real log_gamma_fraction(real a, real x) {
  real c = 1e100;
  real d = 1 / (x + 1 - a);
  real fraction = d;
  int m = 0;
  while (abs(d * c - 1) > 1e-13 && m < 1000000) {
    m += 1;
    d = 1 / (x + 2 * m + 1 - a - m * (m - a) * d);
    c = x + 2 * m + 1 - a - m * (m - a) / c;
    fraction *= d * c;
  }
  return a * log(x) - x - lgamma(a) + log(fraction);
}
real log_gamma_below(real a, real x) {
  if (a < 100 && a * (log(x) - log(a)) + a - x > -8) return log(gamma_p(a, x));
  if (x < a) return log_gamma_series(a, x);
  return log1m_exp(log_gamma_fraction(a, x));
}
real log_gamma_above(real a, real x) {
  if (a < 100 && a * (log(x) - log(a)) + a - x > -8) return log(gamma_q(a, x));
  if (x < a) return log1m_exp(log_gamma_series(a, x));
  return log_gamma_fraction(a, x);
}"""
_BETWEEN = f"""\
real log_between(real high, real low, real level) {{
  if (high - low < {NARROW}) return level;
  return log_diff_exp(high, low);
}}"""


def _log_area(near: Callable[..., Any], far: Callable[..., Floats], *args: Floats) -> Floats:
    logs = np.array(np.log(near(*args)))
    if (lost := logs < _FAR).any():
        logs[lost] = np.fmax(far(*(np.broadcast_to(x, lost.shape)[lost] for x in args)), -np.inf)
    return logs


def _log_fraction(pair: Callable[[int], tuple[Floats, Floats]]) -> Floats:
    """Of 1 / (1 + d1 / (1 + d2 / (1 + ...))), where `pair(m)` gives d(2m - 1) and d(2m)."""
    below = np.ones(1)
    for odd, even in map(pair, range(_TERMS, 0, -1)):
        below = 1 + odd / (1 + even / below)
    return -np.log(below)


def _far_beta(a: Floats, b: Floats, x: Floats) -> Floats:
    def pair(m: int) -> tuple[Floats, Floats]:
        step = x / (a + 2 * m - 1)
        odd = -(a + m - 1) * (a + b + m - 1) * step / (a + 2 * m - 2)
        return odd, m * (b - m) * step / (a + 2 * m)

    front = a * np.log(x) + b * np.log1p(-x) - special.betaln(a, b) - np.log(a)
    return np.asarray(front + _log_fraction(pair))


def _far_lower_gamma(a: Floats, x: Floats) -> Floats:
    def pair(m: int) -> tuple[Floats, Floats]:
        step = x / (a + 2 * m - 1)
        return -(a + m - 1) * step / (a + 2 * m - 2), m * step / (a + 2 * m)

    return np.asarray(a * np.log(x) - x - special.gammaln(a + 1) + _log_fraction(pair))


def _far_upper_gamma(a: Floats, x: Floats) -> Floats:
    fraction = _log_fraction(lambda m: ((m - a) / x, m / x))
    return np.asarray((a - 1) * np.log(x) - x - special.gammaln(a) + fraction)


def _log_beta_area(x: Floats, a: Floats, b: Floats) -> Floats:
    """A shape of 0 or less puts all the mass at one end, as a count beyond its range does."""
    logs = _log_area(special.betainc, _far_beta, a, b, np.clip(x, 0, 1))
    return np.where(a <= 0, 0.0, np.where(b <= 0, -np.inf, logs))


def log_diff_exp(a: Floats, b: Floats) -> Floats:
    return np.where(b == -np.inf, a, a + np.log(-np.expm1(b - a)))


_internal = partial(Function, internal=True)

AREAS = {
    "log_beta_area": _internal(_log_beta_area, "log_beta_area({0}, {1}, {2})", 3, definition=_BETA),
    "log_gammap": _internal(
        partial(_log_area, special.gammainc, _far_lower_gamma),
        "log_gamma_below({0}, {1})",
        2,
        definition=_GAMMA,
    ),
    "log_gammaq": _internal(
        partial(_log_area, special.gammaincc, _far_upper_gamma),
        "log_gamma_above({0}, {1})",
        2,
        definition=_GAMMA,
    ),
    # The difference of two log tails, or the third argument where they are too close for that.
    "log_between": _internal(
        lambda high, low, level: np.where(high - low < NARROW, level, log_diff_exp(high, low)),
        "log_between({0}, {1}, {2})",
        3,
        definition=_BETWEEN,
    ),
}
