"""How often the 95% intervals of `evisyn diagnose` hold the true probability of disease."""

import sys
import warnings
from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr

import evisyn

PREVALENCE = 0.45


def cells(tests: int, shared: float) -> np.ndarray:
    """Each pattern's probability in each stratum, when a severity is shared by the tests."""
    severity, weights = np.polynomial.hermite_e.hermegauss(40)
    positive = ndtr(np.array([[0.9], [-1.0]]) + shared * severity)
    signs = np.array(list(product([1, 0], repeat=tests))).sum(axis=1)[:, None, None]
    return (positive**signs * (1 - positive) ** (tests - signs) @ weights).T / weights.sum()


def study(truth: np.ndarray, size: int, missed: float, rng: np.random.Generator) -> pd.DataFrame:
    tests = int(np.log2(truth.shape[1]))
    rows = np.array(list(product("+-", repeat=tests + 1)))
    chosen = rows[rng.choice(len(rows), size, p=truth.ravel())]
    chosen[:, 1:][rng.random((size, tests)) < missed] = ""
    return pd.DataFrame(chosen, columns=["disease", *"ABCDEF"[:tests]])


def coverage(tests: int, shared: float, size: int, missed: float, repeats: int) -> str:
    rng = np.random.default_rng(1)
    truth = cells(tests, shared) * [[PREVALENCE], [1 - PREVALENCE]]
    names = ("".join(pattern) for pattern in product("+-", repeat=tests))
    after = dict(zip(names, truth[0] / truth.sum(axis=0), strict=True))
    hits = defaultdict(list)
    for seed in range(repeats):
        result = evisyn.diagnose(study(truth, size, missed, rng), seed=seed, draws=1000)
        rows = [row for row in result.findings.post_test if row["results"] in after]
        for name in ("independent", "dependent", "averaged", "headline"):
            own = [row for row in rows if row["model"] == name or row.get(name)]
            held = [row["lower"] <= after[row["results"]] <= row["upper"] for row in own]
            hits[name].append(np.mean(held))
    return "  ".join(
        f"{name} {np.mean(held):.3f} (SE {np.std(held) / repeats**0.5:.3f})"
        for name, held in hits.items()
    )


def latent_coverage(repeats: int) -> str:
    """With truths drawn from the prior, a correct fit covers them exactly 95% of the time."""
    rng, hits = np.random.default_rng(1), []
    signs = np.array(list(product([1, 0], repeat=3)))
    for seed in range(repeats):
        prevalence, pairs = rng.random(), rng.random((3, 2))
        se, sp = np.where(pairs.sum(axis=1, keepdims=True) > 1, pairs, 1 - pairs).T
        p = prevalence * np.where(signs, se, 1 - se).prod(axis=1)
        p += (1 - prevalence) * np.where(signs, 1 - sp, sp).prod(axis=1)
        table = pd.DataFrame(signs, columns=list("ABC")).assign(count=rng.multinomial(300, p))
        with warnings.catch_warnings(action="ignore"):
            result = evisyn.diagnose(table, seed=seed, workers=1)
        rows = [*result.tables["prevalence"].rows, *result.tables["accuracy"].rows]
        truths = [prevalence, *np.column_stack([se, sp]).ravel()]
        held = [row["lower"] <= x <= row["upper"] for row, x in zip(rows, truths, strict=True)]
        hits.append((np.mean(held), result.reliable))
    held, reliable = np.array(hits).T
    error = held.std() / repeats**0.5
    return f"{held.mean():.3f} (SE {error:.3f}); {reliable.sum():.0f} of {repeats} fits reliable"


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    for case in [
        (2, 0, 100, 0),
        (2, 1, 100, 0),
        (2, 1, 1000, 0),
        (4, 0.5, 600, 0),
        (2, 1, 300, 0.15),
        (5, 0.5, 300, 0),
    ]:
        print("tests {}, shared {}, patients {}, missed {}:".format(*case), end=" ")
        print(coverage(*case, repeats), flush=True)
    print("no gold standard, 3 tests, 300 patients:", latent_coverage(repeats // 4))
