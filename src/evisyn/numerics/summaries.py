"""The mean, spread, quantiles and convergence of rows of draws."""

from typing import Any

import numpy as np

from evisyn.arrays import Floats
from evisyn.numerics.convergence import by_chain, convergence, mcse_of_mean


def describe(values: Floats, chains: int) -> list[dict[str, Any]]:
    """For each row of draws: mean, sd, median, lower, upper, mcse, ess and rhat."""
    with np.errstate(all="ignore"):
        ordered = np.sort(values, axis=1)
        position = np.array([0.025, 0.5, 0.975]) * (values.shape[1] - 1)
        below, above = (
            ordered[:, np.floor(position).astype(int)],
            ordered[:, np.ceil(position).astype(int)],
        )
        quantiles = np.where(below == above, below, below + (above - below) * (position % 1))
        fixed = ordered[:, 0] == ordered[:, -1]
        ess, rhat = convergence(by_chain(values, chains))
        columns = {
            "mean": np.where(fixed, ordered[:, 0], values.mean(axis=1)),
            "sd": np.where(fixed, 0, values.std(axis=1, ddof=1)),
            "median": quantiles[:, 1],
            "lower": quantiles[:, 0],
            "upper": quantiles[:, 2],
            "mcse": np.where(fixed, 0, mcse_of_mean(values, chains)),
            "ess": ess,
            "rhat": rhat,
        }
    table = np.column_stack(list(columns.values()))
    table[np.isnan(ordered[:, -1])] = np.nan
    return [dict(zip(columns, row, strict=True)) for row in table.tolist()]
