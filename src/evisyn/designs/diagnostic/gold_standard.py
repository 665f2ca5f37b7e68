"""Tests judged against a gold standard: which of them depend on each other, and their posterior.

A structure is a partition of the tests into blocks that are independent given the disease status.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import log, prod

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.beliefs import Prior
from evisyn.designs.diagnostic.blocks import Block, MarginalLikelihood
from evisyn.designs.diagnostic.post_test import Accuracy
from evisyn.designs.diagnostic.smoothing import Smoothed
from evisyn.designs.diagnostic.study import PatternCounts
from evisyn.inference.settings import Settings

type Tests = tuple[int, ...]
type Structure = tuple[Tests, ...]

DEFAULT_CONCENTRATION = 2.0
CONCENTRATIONS = (1.0, 2.0, 4.0, 8.0, 16.0)
STRONG = log(10)
_HOPELESS = 50  # A gap in log evidence that no Monte Carlo error could close.
_MAX_LOG_VARIANCE = 0.25  # Four effective particles.


def partitions(tests: Sequence[int]) -> Iterator[Structure]:
    """Independence comes first, and the single block last."""
    if not tests:
        yield ()
        return
    for rest in partitions(tests[1:]):
        yield ((tests[0],), *rest)
        for i, block in enumerate(rest):
            yield ((tests[0], *block), *rest[:i], *rest[i + 1 :])


def _total(
    blocks: Mapping[Tests, Sequence[MarginalLikelihood]], structure: Structure
) -> MarginalLikelihood:
    return sum((part for block in structure for part in blocks[block]), MarginalLikelihood())


@dataclass(frozen=True, eq=False)
class GoldStandard:
    """`concentration` is the prior's weight in patients, spread evenly over a block's cells."""

    study: PatternCounts
    concentration: float
    settings: Settings
    _blocks: dict[Tests, list[Block]] = field(default_factory=dict)
    _evidence: dict[tuple[Tests, float], list[MarginalLikelihood]] = field(default_factory=dict)

    @cached_property
    def _everything(self) -> Tests:
        return tuple(range(len(self.study.tests)))

    @cached_property
    def is_tractable(self) -> bool:
        """Imputation fails if many patients had different sets of tests, and few had them all."""
        strata = self._block_evidence(self._everything, self.concentration)
        return all(evidence.variance <= _MAX_LOG_VARIANCE for evidence in strata)

    @cached_property
    def structures(self) -> list[Structure]:
        every = partitions(self._everything)
        return list(every) if self.study.has_joint_results and self.is_tractable else [next(every)]

    def _strata(self, block: Tests) -> list[Block]:
        if block not in self._blocks:
            others = tuple(test for test in self._everything if test not in block)
            self._blocks[block] = [Block(counts.sum(axis=others)) for counts in self.study.counts]
        return self._blocks[block]

    def _block_evidence(self, block: Tests, concentration: float) -> list[MarginalLikelihood]:
        if (key := (block, concentration)) not in self._evidence:
            rng = self.settings.rng(f"evidence/{block}/{concentration}")
            self._evidence[key] = [
                part.evidence(concentration, rng) for part in self._strata(block)
            ]
        return self._evidence[key]

    @cached_property
    def _own_evidence(self) -> dict[Tests, list[MarginalLikelihood]]:
        """Each block's; rough, unless it is in a structure that could matter."""
        rng = self.settings.rng("rough evidence")
        found = {
            block: [part.rough_evidence(self.concentration, rng) for part in self._strata(block)]
            for block in sorted({block for structure in self.structures for block in structure})
        }
        logs = np.array([_total(found, structure).log for structure in self.structures])
        contenders = [0, -1, *np.flatnonzero(logs > logs.max() - _HOPELESS)]
        blocks = sorted({block for i in contenders for block in self.structures[i]})
        for i, block in enumerate(blocks):
            self.settings.progress("Comparing structures", i / len(blocks))
            found[block] = self._block_evidence(block, self.concentration)
        return found

    @cached_property
    def evidence(self) -> list[MarginalLikelihood]:
        """Of each structure."""
        return [_total(self._own_evidence, structure) for structure in self.structures]

    @cached_property
    def weights(self) -> Floats:
        """The structures' posterior probabilities, from equal prior ones."""
        logs = np.array([evidence.log for evidence in self.evidence])
        weights = np.exp(logs - logs.max())
        return np.asarray(weights / weights.sum())

    @cached_property
    def weight_errors(self) -> Floats:
        """The weights' Monte Carlo errors. Structures that share a block share its error."""
        variance = np.zeros(len(self.structures))
        for block, (diseased, healthy) in self._own_evidence.items():
            has = np.array([block in structure for structure in self.structures])
            slope = self.weights * (has - self.weights @ has)
            variance += slope**2 * (diseased + healthy).variance
        return np.sqrt(variance)

    def log_bayes_factors(self, concentration: float) -> list[MarginalLikelihood]:
        """Independence over full dependence, in each stratum."""
        whole, *singles = (
            self._block_evidence(block, concentration)
            for block in (self._everything, *self.structures[0])
        )
        return [
            sum((single[s] for single in singles), MarginalLikelihood()) - whole[s] for s in (0, 1)
        ]

    @cached_property
    def _smoothed(self) -> list[Smoothed]:
        """Each stratum's, unless the full table serves: that of two binary tests."""
        if not self.study.has_joint_results or (prod(self.study.shape) == 4 and self.is_tractable):
            return []
        return [Smoothed(self.study, stratum, self.concentration) for stratum in (0, 1)]

    @property
    def smoothed_log_bayes_factor(self) -> float | None:
        """Independence over the smoothed model."""
        return sum(part.log_bayes_factor for part in self._smoothed) if self._smoothed else None

    @cached_property
    def headline(self) -> str:
        """Dependence, unless the evidence against every form of it is strong.

        With many tests, independence can beat the full table while two of them plainly agree, and
        every grouping while all agree a little.
        """
        if len(self.structures) == 1:
            return "smoothed" if self._smoothed else "independent"
        diseased, healthy = (part.log for part in self.log_bayes_factors(self.concentration))
        margins = [self.evidence[0].log - evidence.log for evidence in self.evidence[1:]]
        if (margin := self.smoothed_log_bayes_factor) is not None:
            margins.append(margin)
        if min(margins) >= STRONG and min(diseased, healthy) > -STRONG:
            return "independent"
        return "smoothed" if self._smoothed else "dependent"

    @property
    def stratum_sizes(self) -> Floats:
        """Tables of single tests may describe the same patients, so they count as the largest."""
        totals = self.study.totals.astype(float)
        if self.study.has_joint_results or len(self.study.tests) == 1:
            return totals
        largest = self.study.together.sum(axis=0).diagonal().max()
        return np.asarray(totals * largest / totals.sum())

    @property
    def prevalence(self) -> Prior:
        return Prior("beta", *(1 + self.stratum_sizes).tolist())

    def models(self, count: int) -> dict[str, Accuracy]:
        models = {"independent": self._model(self.structures[0], count, "independent")}
        if len(self.structures) > 1:
            models["dependent"] = self._model(self.structures[-1], count, "dependent")
            models["averaged"] = self._averaged(models)
        if self._smoothed:
            rng = self.settings.rng("smoothed")
            cells, noise = zip(*(part.draw(count, rng) for part in self._smoothed), strict=True)
            models["smoothed"] = Accuracy(np.stack(cells), noise=max(noise))
        return models

    def _joined(self, structure: Structure, parts: Sequence[Floats]) -> Floats:
        """The product of the blocks' probabilities, of shape (cells, draws)."""
        shape = self.study.shape
        cells = np.ones((*shape, len(parts[0])))
        for block, part in zip(structure, parts, strict=True):
            cells *= part.T.reshape(*(n if t in block else 1 for t, n in enumerate(shape)), -1)
        return cells.reshape(prod(shape), -1)

    def _draw(
        self, structure: Structure, count: int, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        strata, noise = [], 0.0
        for stratum in (0, 1):
            drawn = [
                self._strata(b)[stratum].draw(self.concentration, count, rng) for b in structure
            ]
            strata.append(self._joined(structure, [cells for cells, _ in drawn]))
            noise = max(noise, *(added for _, added in drawn))
        return np.stack(strata), noise

    def _model(self, structure: Structure, count: int, name: str) -> Accuracy:
        cells, noise = self._draw(structure, count, self.settings.rng(name))
        most_likely = [
            self._joined(structure, [self._strata(b)[stratum].most_likely() for b in structure])
            for stratum in (0, 1)
        ]
        return Accuracy(cells, np.stack(most_likely), noise)

    def _averaged(self, models: Mapping[str, Accuracy]) -> Accuracy:
        ends = {self.structures[0]: models["independent"], self.structures[-1]: models["dependent"]}
        count, rng = models["dependent"].count, self.settings.rng("averaged")
        drawn, used = [], 0
        for structure, share in zip(
            self.structures, rng.multinomial(count, self.weights), strict=True
        ):
            if structure in ends:
                drawn.append(
                    (ends[structure].cells[..., used : used + share], ends[structure].noise)
                )
            elif share:
                drawn.append(self._draw(structure, int(share), rng))
            used += share
        noise = sum((cells.shape[-1] / count) ** 2 * added for cells, added in drawn)
        kept = self.weights > 1e-12
        noise += float((self.weight_errors[kept] ** 2 / self.weights[kept]).sum())
        return Accuracy(np.concatenate([cells for cells, _ in drawn], axis=-1), None, noise)
