"""The beta distribution that a stated range for a probability implies."""

import numpy as np
from scipy.special import betaincinv, logit, ndtri

from evisyn.arrays import Floats


def beta_through(
    values: tuple[float, float], levels: tuple[float, float]
) -> tuple[float, float] | None:
    """The shapes of the beta whose quantiles at `levels` are `values`, if they can be found."""
    ends, z = logit(np.array(values)), ndtri(np.array(levels))
    sd = (ends[1] - ends[0]) / (z[1] - z[0])
    centre = ends[0] - sd * z[0]

    def misfit(shapes: Floats) -> Floats:
        a, b = np.exp(shapes).tolist()
        return np.asarray(logit(betaincinv(a, b, np.array(levels))) - ends)

    # Newton's method on the log shapes, from the beta that resembles this logit-normal.
    shapes = np.log((1 + np.exp([centre, -centre])) / sd**2 + 0.3)
    with np.errstate(all="ignore"):
        for _ in range(60):
            error = misfit(shapes)
            if np.abs(error).max() < 1e-7 * sd:
                a, b = np.exp(shapes).tolist()
                return a, b
            slope = np.column_stack([(misfit(shapes + h) - error) / 1e-5 for h in 1e-5 * np.eye(2)])
            if not np.isfinite(slope).all():
                break
            step = np.linalg.lstsq(slope, error)[0]
            shapes = shapes - step / max(1, np.abs(step).max())
    return None
