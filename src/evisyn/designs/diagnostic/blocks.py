"""One block of mutually dependent tests in one stratum: a multinomial with a Dirichlet prior.

Patients who missed tests are added by sequential imputation (Kong, Liu and Wong 1994), all those
with the same tests at once. If those sets of tests are nested, every particle has the same weight,
and the marginal likelihood and the draws are exact.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from math import prod

import numpy as np
from scipy.special import gammaln

from evisyn.arrays import Floats, Ints

_FIRST_PARTICLES = 250
_WORK = 20_000_000  # Imputed cells that one estimate may cost.
_TINY = 1e-290


@dataclass(frozen=True)
class MarginalLikelihood:
    """A log marginal likelihood, with its Monte Carlo variance."""

    log: float = 0.0
    variance: float = 0.0

    def __add__(self, other: MarginalLikelihood) -> MarginalLikelihood:
        return MarginalLikelihood(self.log + other.log, self.variance + other.variance)

    def __sub__(self, other: MarginalLikelihood) -> MarginalLikelihood:
        return MarginalLikelihood(self.log - other.log, self.variance + other.variance)


def dirichlet(alpha: Floats, rng: np.random.Generator) -> Floats:
    """One draw for each set of parameters along the last axis."""
    gammas = np.maximum(rng.standard_gamma(alpha), _TINY)
    return np.asarray(gammas / (gammas @ np.ones(gammas.shape[-1]))[..., None])


def _mean_weight(log_weights: Floats) -> MarginalLikelihood:
    top = log_weights.max()
    weights = np.exp(log_weights - top)
    variance = weights.var() / len(weights) / weights.mean() ** 2
    return MarginalLikelihood(float(top + np.log(weights.mean())), float(variance))


@dataclass(frozen=True, eq=False)
class Block:
    """`counts` has one axis for each test, whose last place is "not done"."""

    counts: Ints

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(n - 1 for n in self.counts.shape)

    @cached_property
    def _layers(self) -> list[tuple[frozenset[int], Ints, Ints]]:
        """For each set of tests done, fullest first: its counts, and the cells that each covers."""
        cells = np.arange(prod(self.shape)).reshape(self.shape)
        layers = []
        for done in sorted(product([True, False], repeat=cells.ndim), key=sum, reverse=True)[:-1]:
            counts = self.counts[tuple(slice(-1) if had else -1 for had in done)].ravel()
            if counts.any():
                axes = [axis for axis, had in enumerate(done) if had]
                covered = np.moveaxis(cells, axes, range(len(axes))).reshape(len(counts), -1)
                layers.append((frozenset(axes), counts[counts > 0], covered[counts > 0]))
        return layers

    @property
    def is_nested(self) -> bool:
        return all(fuller[0] > lesser[0] for fuller, lesser in pairwise(self._layers))

    def _impute(
        self, concentration: float, particles: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Each particle's Dirichlet parameters and log weight."""
        cells = prod(self.shape)
        alpha = np.full((particles, cells), concentration / cells)
        log_weights, total = np.zeros(particles), concentration
        for _, counts, covered in self._layers:
            complete = covered.shape[1] == 1
            prior = alpha[: 1 if complete else particles, covered]
            sums = prior.sum(axis=-1)
            log_weights += (gammaln(sums + counts) - gammaln(sums)).sum(axis=-1)
            log_weights -= gammaln(total + counts.sum()) - gammaln(total)
            total += counts.sum()
            alpha[:, covered] += (
                counts[:, None] if complete else rng.multinomial(counts, dirichlet(prior, rng))
            )
        return alpha, log_weights

    def _weighted(
        self, concentration: float, wanted: int, spare: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, float]:
        """Particles, their log weights and their effective number.

        Uneven weights are made up for with up to `spare` times the particles `wanted`.
        """
        cost = prod(self.shape) + sum(covered.size for _, _, covered in self._layers)
        most, particles = max(min(_WORK // cost, spare * wanted), _FIRST_PARTICLES), wanted
        while True:
            alpha, log_weights = self._impute(concentration, min(particles, most), rng)
            weights = np.exp(log_weights - log_weights.max())
            effective = float(weights.sum() ** 2 / (weights**2).sum())
            if effective >= wanted / 4 or particles >= most:
                return alpha, log_weights, effective
            particles = int(particles * wanted / effective / 2)

    def evidence(self, concentration: float, rng: np.random.Generator) -> MarginalLikelihood:
        if self.is_nested:
            return self.rough_evidence(concentration, rng)
        wanted = max(_FIRST_PARTICLES, 2_000_000 // self.counts.size**2)
        return _mean_weight(self._weighted(concentration, wanted, 16, rng)[1])

    def rough_evidence(self, concentration: float, rng: np.random.Generator) -> MarginalLikelihood:
        """From a few particles, which is exact if the sets of tests done are nested."""
        return _mean_weight(self._impute(concentration, 1 if self.is_nested else 20, rng)[1])

    def draw(
        self, concentration: float, count: int, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """Cell probabilities, of shape (count, cells), and the variance that resampling adds to
        a mean of them, as a share of the posterior variance."""
        if self.is_nested:
            complete = all(covered.shape[1] == 1 for _, _, covered in self._layers)
            alpha = self._impute(concentration, 1 if complete else count, rng)[0]
            return dirichlet(np.broadcast_to(alpha, (count, alpha.shape[1])), rng), 0.0
        wanted = max(count // 4, 4 * _FIRST_PARTICLES)
        alpha, log_weights, effective = self._weighted(concentration, wanted, 64, rng)
        weights = np.exp(log_weights - log_weights.max())
        chosen = rng.choice(len(alpha), count, p=weights / weights.sum())
        return dirichlet(alpha[chosen], rng), 1 / effective

    def most_likely(self) -> Floats:
        """Maximum-likelihood cell probabilities by EM, from two starts: (2, cells).

        Whatever differs between the two is not determined by the data.
        """
        cells = prod(self.shape)
        theta = np.vstack([np.ones(cells), 1.5 + np.sin(np.arange(cells) ** 2)])
        theta /= theta.sum(axis=1, keepdims=True)
        for _ in range(2000):
            expected = np.zeros_like(theta)
            for _, counts, covered in self._layers:
                part = theta[:, covered]
                expected[:, covered] += part * (counts / part.sum(axis=-1))[..., None]
            previous, theta = theta, expected / expected.sum(axis=1, keepdims=True)
            if np.abs(theta - previous).max() < 1e-12:
                break
        return theta
