"""How often the 95% intervals of `evisyn diagnose` hold the true probability of disease."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr

import evisyn
from evisyn.report.result import answer_of

SEED = 2718
PREVALENCE = 0.45
MODELS = ("independent", "dependent", "averaged", "smoothed", "headline")
LEVELS = {2: ["+", "-"], 4: ["high", "medium", "low", "very low"]}


@dataclass(frozen=True)
class Case:
    """Each test's score is its loading times a severity that they share, plus noise."""

    name: str
    loadings: Sequence[float]
    patients: int
    levels: int = 2
    missed: float = 0
    pairs_only: bool = False
    effort: float = 1

    @property
    def patterns(self) -> np.ndarray:
        return np.array(list(product(range(self.levels), repeat=len(self.loadings))))

    def truth(self) -> np.ndarray:
        """The probability of each stratum and pattern."""
        severity, weights = np.polynomial.hermite_e.hermegauss(40)
        scores = np.array([0.9, -1.0])[:, None, None] + np.outer(self.loadings, severity)
        cuts = [np.inf, *np.linspace(1, -1, self.levels + 1)[1:-1] * 2, -np.inf]
        chances = np.diff([ndtr(scores - cut) for cut in cuts], axis=0)
        cells = chances[self.patterns, :, np.arange(len(self.loadings))].prod(axis=1)
        return (cells @ weights / weights.sum() * [PREVALENCE, 1 - PREVALENCE]).T

    def study(self, rng: np.random.Generator) -> pd.DataFrame:
        truth = self.truth()
        drawn = rng.choice(truth.size, self.patients, p=truth.ravel())
        healthy, cell = np.divmod(drawn, truth.shape[1])
        results = np.array(LEVELS[self.levels])[self.patterns[cell]]
        luck = rng.random(results.shape)
        results[luck.argsort(axis=1) > 1 if self.pairs_only else luck < self.missed] = "?"
        table = pd.DataFrame(results).add_prefix("test")
        return table.assign(disease=np.where(healthy, "no", "yes"))


CASES = [
    Case("2, independent", [0] * 2, 100),
    Case("2, strong", [1] * 2, 100),
    Case("2, strong", [1] * 2, 1000),
    Case("2, strong, 15% of results missing", [1] * 2, 300, missed=0.15, effort=0.5),
    Case("2 with four levels, mild", [0.5] * 2, 200, levels=4, effort=0.5),
    Case("3, mild", [0.5] * 3, 100, effort=0.5),
    Case("4, mild", [0.5] * 4, 600, effort=0.5),
    Case("4, mild, each patient had two", [0.5] * 4, 2000, pairs_only=True, effort=0.1),
    Case("5, independent", [0] * 5, 300, effort=0.25),
    Case("5, mild", [0.5] * 5, 300),
    Case("5, strong", [1] * 5, 100, effort=0.25),
    Case("5, one pair very strong", [2, 2, 0, 0, 0], 300, effort=0.25),
    Case("6, uneven and of both signs", [1.5, 1, 0.5, 0, -0.7, 0.3], 1000, effort=0.1),
]


def coverage(case: Case, repeats: int, rng: np.random.Generator) -> list[str]:
    """For each model, the share of patterns covered; and for the headline, also of patients."""
    truth, joint = case.truth(), "" if case.levels == 2 else ","
    names = [joint.join(pattern) for pattern in np.array(LEVELS[case.levels])[case.patterns]]
    after = dict(zip(names, truth[0] / truth.sum(axis=0), strict=True))
    hits = defaultdict(list)
    for seed in range(repeats):
        result = evisyn.diagnose(case.study(rng), seed=seed, draws=1000)
        held = defaultdict(dict)
        for row in answer_of(result).assessment.post_test:
            if row["results"] in after:
                inside = row["lower"] <= after[row["results"]] <= row["upper"]
                held[row["model"]][row["results"]] = inside
        held["headline"] = held[result.headline]
        for model, inside in held.items():
            hits[model].append(np.mean(list(inside.values())))
        hits["patients"].append(truth.sum(axis=0) @ [held["headline"][name] for name in names])
    shares = [f"{np.mean(hits[m]):.3f}" if hits[m] else "" for m in (*MODELS, "patients")]
    return [*shares, f"{np.std(hits['headline']) / repeats**0.5:.3f}"]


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
        result = evisyn.diagnose(table, gold_standard=False, seed=seed, workers=1)
        rows = [*result.tables["prevalence"].rows, *result.tables["accuracy"].rows]
        truths = [prevalence, *np.column_stack([se, sp]).ravel()]
        held = [row["lower"] <= x <= row["upper"] for row, x in zip(rows, truths, strict=True)]
        hits.append((np.mean(held), result.reliable))
    held, reliable = np.array(hits).T
    error = held.std() / repeats**0.5
    return f"{held.mean():.3f} (SE {error:.3f}); {reliable.sum():.0f} of {repeats} fits reliable"


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    warnings.simplefilter("ignore")
    print("tests", "patients", "studies", *MODELS, "by patient", "headline's SE", sep=" | ")
    for i, case in enumerate(CASES):
        studies = round(repeats * case.effort)
        found = coverage(case, studies, np.random.default_rng([SEED, i]))
        print(case.name, case.patients, studies, *found, sep=" | ", flush=True)
    print("no gold standard, 3 tests, 300 patients:", latent_coverage(repeats // 4))
