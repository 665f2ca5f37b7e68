"""The unconstrained scale of a bounded node. A bound that does not exist is infinite."""

import numpy as np
from scipy.special import expit, log_expit

from evisyn.arrays import Floats


def to_free(x: Floats, lower: Floats, upper: Floats) -> Floats:
    if not (np.isfinite(lower).any() or np.isfinite(upper).any()):
        return x
    above = np.log(np.where(np.isfinite(lower), np.maximum(x - lower, 1e-300), 1))
    below = np.log(np.where(np.isfinite(upper), np.maximum(upper - x, 1e-15 * abs(upper)), 1))
    return np.where(np.isfinite(lower) | np.isfinite(upper), above - below, x)


def from_free(u: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The value, and the log of its derivative."""
    has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
    x, log_slope = u, np.zeros_like(u)
    with np.errstate(all="ignore"):
        if (one_sided := has_lower ^ has_upper).any():
            outward = np.where(has_lower, u, -u)
            bounded = np.where(has_lower, lower + np.exp(outward), upper - np.exp(outward))
            x, log_slope = np.where(one_sided, bounded, x), np.where(one_sided, outward, log_slope)
        if (both := has_lower & has_upper).any():
            x = np.where(both, lower + (upper - lower) * expit(u), x)
            log_slope = np.where(both, np.log(upper - lower) + 2 * log_expit(u) - u, log_slope)
    return x, log_slope
