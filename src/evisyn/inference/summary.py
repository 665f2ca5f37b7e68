"""The posterior table."""

from typing import Any

import numpy as np

from evisyn.arrays import Ints
from evisyn.inference.posterior import Posterior
from evisyn.inference.tilting import Tails, doubtful
from evisyn.numerics.summaries import describe

# A derived quantity can mix worse than the parameters that it is computed from.
_MIN_ROW_ESS, _MAX_ROW_RHAT = 100, 1.05
_NUMBERS_AT_ONCE = 8_000_000
_UNASKED = "heavy tail: the mean is unstable, and the SD is estimated only for a target"


def summarise(
    posterior: Posterior, nodes: Ints, tails: Tails | None = None
) -> list[dict[str, Any]]:
    """One row for each node of an unweighted posterior, with its name, a note and `reliable`.

    `tails` is what the model said of these nodes. Without it, an SD in doubt is left out.
    """
    rows: list[dict[str, Any]] = []
    suspect, count = posterior.suspect(), posterior.draws.count
    block = max(_NUMBERS_AT_ONCE // count, 1)
    for start in range(0, len(nodes), block):
        part = nodes[start : start + block]
        values = posterior.values(part)
        errors = {
            "sd_mcse": posterior.sd_mcse(values),
            "lower_mcse": posterior.quantile_mcse(values, 0.025),
            "upper_mcse": posterior.quantile_mcse(values, 0.975),
        }
        doubts = np.zeros(len(part), dtype=bool) if tails else doubtful(posterior, part, values)
        for at, row in enumerate(describe(values, posterior.chains)):
            row |= {"name": posterior.model.name(part[at]), "note": "", "robust_sd": None}
            row |= {column: float(found[at]) for column, found in errors.items()}
            fault = tails.faults[start + at] if tails else ""
            if fault or doubts[at]:
                missing = ("sd", "sd_mcse", "mean", "mcse")[: 4 if fault else 2]
                row |= dict.fromkeys(missing, np.nan)
                row["note"] = f"heavy tail: {fault}" if fault else _UNASKED
                row["robust_sd"] = float(posterior.robust_sd(values[[at]])[0])
            unmixed = (
                row["ess"] < min(_MIN_ROW_ESS, count / 10)
                or row["rhat"] > _MAX_ROW_RHAT + 20 / count
            )
            row["reliable"] = not (suspect[part[at]] or unmixed or np.isnan(row["median"]))
            rows.append(row)
    if tails and tails.served.any():
        pool, served = tails.posterior, np.flatnonzero(tails.served)
        values = pool.values(nodes[served])
        sd = np.sqrt(pool.variance(values))
        numbers = np.array([pool.mean(values), pool.mcse(values), sd, pool.sd_mcse(values)])
        for position, own in zip(served, numbers.T.tolist(), strict=True):
            rows[position] |= zip(("mean", "mcse", "sd", "sd_mcse"), own, strict=True)
    return rows
