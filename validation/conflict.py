"""False alarms and power of the node checks, for data drawn from the prior.

    python validation/conflict.py [REPLICATES] [--save FILE.jsonl]
    python validation/conflict.py --table FILE.jsonl...

Each replicate draws a whole data set, fits it without group 1, and puts each check to group 1.
Every fourth replicate is checked again with group 1 moved by three SDs, which needs no second
fit, since the other groups are the same.
"""

import argparse
import json
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit, logit, polygamma

import evisyn
from evisyn.errors import SamplingError
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.questions.conflict.checks import LEVEL, NotCheckableError
from evisyn.questions.conflict.partition import data_below
from evisyn.questions.conflict.randomised import check_randomised
from evisyn.questions.conflict.score import check_score
from evisyn.questions.conflict.splitting import check_split

SEED = 20270102
DRAWS, SHIFT, POWER_EVERY = 2000, 3, 4
PER_GROUP, TRIALS = 10, 100
CELLS = [(family, groups) for family in ("normal", "beta-binomial") for groups in (5, 30)]
CHECKS = {"split": check_split, "score": check_score, "score-randomised": check_randomised}
RAW = ("order bound", "half-Cauchy")
MODELS = {
    "normal": """model {
      mu ~ dnorm(10, 1 / 25)
      variance ~ dlnorm(log(5), 1)
      for (i in 1:groups) {
        theta[i] ~ dnorm(mu, 1 / variance)
        for (j in 1:10) { y[i, j] ~ dnorm(theta[i], 1 / 2) }
      }
    }""",
    "beta-binomial": """model {
      mu ~ dbeta(6, 9)
      size ~ dlnorm(log(30), 2)
      for (i in 1:groups) {
        theta[i] ~ dbeta(mu * size, (1 - mu) * size)
        y[i] ~ dbin(theta[i], 100)
      }
    }""",
}


def simulate(family, groups, rng):
    """Data from the prior, and the same with group 1 moved up or down."""
    side = rng.choice([-SHIFT, SHIFT])
    if family == "normal":
        mu, variance = rng.normal(10, 5), rng.lognormal(np.log(5), 1)
        y = rng.normal(rng.normal(mu, np.sqrt(variance), (groups, 1)), 2**0.5, (groups, PER_GROUP))
        moved = y.copy()
        moved[0] += side * np.sqrt(variance + 2 / PER_GROUP)
        return y, moved
    mu, size = rng.beta(6, 9), rng.lognormal(np.log(30), 0.5**0.5)
    theta = rng.beta(mu * size, (1 - mu) * size, groups)
    y = rng.binomial(TRIALS, theta)
    variance = polygamma(1, [mu * size, (1 - mu) * size]).sum() + 1 / (TRIALS * mu * (1 - mu))
    moved = y.copy()
    moved[0] = rng.binomial(TRIALS, expit(logit(theta[0]) + side * np.sqrt(variance)))
    return y, moved


@cache
def template(family, groups):
    y = np.zeros((groups, PER_GROUP) if family == "normal" else groups)
    return evisyn.load(MODELS[family], {"groups": groups, "y": y}).model


def p_values(rest, partition, settings):
    found = {}
    for name, check in CHECKS.items():
        try:
            result = check(rest, partition, settings)
        except NotCheckableError, SamplingError:
            result = None
        found[name] = result and result.p
    raw = (result.p_order_bound, result.p_half_cauchy) if result else (None, None)
    return found | dict(zip(RAW, raw, strict=True))


def replicate(family, groups, number):
    settings = Settings(seed=SEED, draws=DRAWS, workers=1).for_task(f"{family}/{groups}/{number}")
    null, moved = (
        data_below(model, "theta[1]", model.nodes("theta[1]"))
        for y in simulate(family, groups, settings.rng("data"))
        for model in [template(family, groups).observe("y", y)]
    )
    rest = sample(null.rest(), settings)
    row = {"family": family, "groups": groups, "reliable": rest.diagnostics.reliable}
    row["null"] = p_values(rest, null, settings)
    if number % POWER_EVERY == 0:
        row["moved"] = p_values(replace(rest, model=moved.rest()), moved, settings)
    return row


def rate(rows, case, check):
    """The share of checks that reject, and the number that gave a p."""
    p = [row[case][check] for row in rows if case in row and row[case][check] is not None]
    return float(np.mean(np.array(p) < LEVEL)), len(p)


def table(rows):
    names = [*CHECKS, *RAW]
    lines = [f"| Hierarchy | Groups | Replicates | {' | '.join(names)} |", "|---" * 8 + "|"]
    for family, groups in CELLS:
        cell = [row for row in rows if (row["family"], row["groups"]) == (family, groups)]
        both = [[rate(cell, case, name) for case in ("null", "moved")] for name in names]
        counts = " / ".join(f"{min(pair[i][1] for pair in both[:3]):,}" for i in (0, 1))
        rates = " | ".join(f"{null[0]:.1%} / {moved[0]:.0%}" for null, moved in both)
        lines.append(f"| {family} | {groups} | {counts} | {rates} |")
    unreliable = sum(not row["reliable"] for row in rows)
    return "\n".join([*lines, "", f"False alarms / power. Unreliable fits, kept: {unreliable}."])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replicates", nargs="?", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="resume from this replicate")
    parser.add_argument("--save", type=Path, help="append each replicate's p-values to this file")
    parser.add_argument("--table", type=Path, nargs="+", help="summarise saved replicates")
    options = parser.parse_args()
    rows = [json.loads(x) for path in options.table or () for x in path.read_text().splitlines()]
    for number in () if options.table else range(options.first, options.replicates):
        new = [replicate(*cell, number) for cell in CELLS]
        rows += new
        if options.save:
            with options.save.open("a") as file:
                file.writelines(json.dumps(row) + "\n" for row in new)
        print(f"\r{number + 1} of {options.replicates}", end="", file=sys.stderr)
    print("\n" + table(rows))


if __name__ == "__main__":
    main()
