"""Long checks of the trial appraisal. Run as `python validation/trial.py`; it needs JAGS.

1. Exported models in JAGS, against evisyn's draws.
2. Whether the reported Monte Carlo errors are honest, against exact values.
3. How far the preview is from the sampled result.
"""

import sys
from pathlib import Path
from random import Random

import numpy as np

from evisyn.designs.trial.checks import read_trial
from evisyn.designs.trial.estimands import estimands
from evisyn.designs.trial.fits import fit
from evisyn.designs.trial.outputs import preview
from evisyn.formats.project.trial_file import Misclassification
from evisyn.inference.settings import Settings
from evisyn.numerics.convergence import mcse_of_mean

sys.path[:0] = [
    str(Path(__file__).parents[1] / folder) for folder in ("tests", "tests/designs/trial")
]
from test_agreement import in_jags  # noqa: E402
from test_directives import random_trial  # noqa: E402


def against_jags():
    scores, gaps, methods = [], [], []
    for seed in range(40):
        trial = random_trial(Random(seed), 25)
        quick = {row["estimand"]: row["mean"] for row in preview(trial).effects[::3]}
        for estimand in estimands(trial):
            fitted = fit(trial, estimand, Settings(seed=seed, workers=1))
            both = fitted.values["risk_difference"], in_jags(trial, estimand, 5000)
            error = np.hypot(*(mcse_of_mean(draws[None], 4)[0] for draws in both))
            scores.append((both[0].mean() - both[1].mean()) / error)
            gaps.append(abs(quick[estimand] - both[0].mean()) / both[0].std())
            methods.append(fitted.method)
    print(
        f"{len(scores)} models against JAGS: z has SD {np.std(scores):.2f}, "
        f"largest {np.abs(scores).max():.2f}"
    )
    print(f"NUTS was needed for {methods.count('NUTS')}")
    print(f"preview minus mean, in SDs: median {np.median(gaps):.3f}, largest {max(gaps):.2f}")


def errors_are_honest():
    # A perfect assessment leaves the answer as it is, but sends the risks to the chains.
    perfect = Misclassification(sensitivity=1)
    trial, scores = read_trial("example:metoprolol").changed(misclassification=perfect), []
    for seed in range(300):
        sampled = fit(trial, "itt", Settings(seed=seed)).sampled
        row, (benefit, error) = (
            sampled.summary("risk_difference"),
            sampled.chance("risk_difference", 0, -1),
        )
        scores.append(
            [(row["mean"] - (41 / 700 - 63 / 699)) / row["mcse"], (benefit - 0.98828) / error]
        )
    print("300 seeds, z of the mean difference and of P(benefit):")
    print(f"means {np.mean(scores, axis=0).round(2)}, SDs {np.std(scores, axis=0).round(2)}")


if __name__ == "__main__":
    against_jags()
    errors_are_honest()
