"""The log of the beta distribution function, by Lentz's method for its continued fraction.

Stan's own takes up to a tenth of a second for its gradient near 1, and underflows near 0, which
is where a truncated beta has its limits.
"""

import numpy as np
from scipy import special

from evisyn.arrays import Floats
from evisyn.model.functions.base import Function

_DEFINITION = """\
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


def _log_beta_area(x: Floats, a: Floats, b: Floats) -> Floats:
    """A shape of 0 or less puts all the mass at one end, as a count beyond its range does."""
    area = special.betainc(a, b, np.clip(x, 0, 1))
    return np.log(np.where(a <= 0, 1.0, np.where(b <= 0, 0.0, area)))


LOG_BETA_AREA = Function(
    _log_beta_area,
    "log_beta_area({0}, {1}, {2})",
    3,
    definition=_DEFINITION,
    internal=True,
)
