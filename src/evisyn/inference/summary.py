"""The posterior table."""

from typing import Any

import numpy as np

from evisyn.arrays import Ints
from evisyn.inference.posterior import Posterior
from evisyn.numerics.summaries import describe
from evisyn.numerics.tails import rests_on_few_draws

# A derived quantity can mix worse than the parameters that it is computed from.
_MIN_ROW_ESS, _MAX_ROW_RHAT = 100, 1.05
_NUMBERS_AT_ONCE = 8_000_000
_HEAVY = "heavy tail: the mean and SD are unstable, so use the median and interval"


def summarise(posterior: Posterior, nodes: Ints) -> list[dict[str, Any]]:
    """One row for each node of an unweighted posterior, with its name, a note and `reliable`."""
    rows: list[dict[str, Any]] = []
    suspect, count = posterior.suspect(), posterior.draws.count
    block = max(_NUMBERS_AT_ONCE // count, 1)
    for start in range(0, len(nodes), block):
        part = nodes[start : start + block]
        values = posterior.values(part)
        columns = describe(values, posterior.chains), rests_on_few_draws(values)
        for node, row, heavy in zip(part, *columns, strict=True):
            # A rare event's indicator is all tail, but its mean is what is wanted.
            row["note"] = _HEAVY * bool(heavy and row["lower"] < row["upper"])
            unmixed = (
                row["ess"] < min(_MIN_ROW_ESS, count / 10)
                or row["rhat"] > _MAX_ROW_RHAT + 20 / count
            )
            reliable = not (suspect[node] or unmixed or np.isnan(row["median"]))
            rows.append({"name": posterior.model.name(node), **row, "reliable": reliable})
    return rows
