"""Tables of how far the unmarked numbers are from their exact values."""

import numpy as np
import pandas as pd

NEAR, FAR, WORST_SHOWN = 3, 8, 20


def numbers_of(models):
    """`distance` is in stated errors. It is infinite for a moment that does not exist."""
    numbers = pd.json_normalize(models, "numbers", ["seed", "family", "heavy_tailed", "studies"])
    gap = (numbers["value"] - numbers["exact"]).abs()
    distance = (gap / numbers["error"]).mask(gap == 0, 0).fillna(np.inf)
    return numbers.assign(distance=distance.mask(numbers["marked"]))


def figures(numbers):
    distance = numbers["distance"].dropna()
    return {
        "Models": numbers["seed"].nunique(),
        "Numbers": len(numbers),
        "Marked": f"{numbers['marked'].mean():.1%}",
        f"Within {NEAR}": f"{(distance <= NEAR).mean():.2%}",
        f"Beyond {FAR}": (distance > FAR).sum(),
        "Worst": f"{distance.max():.1f}",
    }


def table(groups):
    return pd.DataFrame.from_dict({name: figures(rows) for name, rows in groups}, orient="index")


def summary(models):
    numbers = numbers_of(models)
    heavy = numbers["heavy_tailed"].astype(bool)
    totals = [("all", numbers), ("heavy-tailed", numbers[heavy]), ("others", numbers[~heavy])]
    worst = numbers.nlargest(WORST_SHOWN, "distance").drop(columns=["marked", "heavy_tailed"])
    tables = [table(totals), *(table(numbers.groupby(key)) for key in ("family", "kind"))]
    failures = [f"Seed {m['seed']} failed: {m['failure']}" for m in models if m["failure"]]
    return "\n\n".join([*(t.to_string() for t in tables), worst.to_string(index=False), *failures])
