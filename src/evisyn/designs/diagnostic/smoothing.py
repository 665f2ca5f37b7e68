"""Many tests in one stratum: a log-linear model whose interactions are shrunk towards each other.

A full table of many tests has mostly empty cells, which its prior takes for near impossible, and
a grouping into blocks denies the weak dependence that a shared severity gives every pair. Here all
tests may depend on each other, and rare patterns borrow from the patterns that resemble them.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import logsumexp, softmax

from evisyn.arrays import Floats, Ints
from evisyn.designs.diagnostic.study import PatternCounts, members_of

# Prior SDs of a pair's log odds ratio about the shared one, and of the higher interactions.
SPREADS = (0.25, 0.75, 2.25)
_SHARED_SD = 1.0
_MAX_TERMS = 256
_NUMBERS_AT_ONCE, _SPARSE_FROM = 100_000, 200_000
_FIRST_LEAPS, _MAX_LEAPS, _MAX_TRIES, _DRIFT_ERRORS = 3, 12, 24, 1.5
_MAIN, _PAIR, _HIGHER, _SHARED = range(4)


def _contrasts(counts: Ints) -> Floats:
    """A test's constant and polynomial contrasts, from its counts by stratum and level.

    A binary test is +1/2 or -1/2, so that a pair's coefficient is its log odds ratio. The linear
    contrast points towards the disease, so that it does not matter which end is listed first.
    """
    size = counts.shape[1]
    basis, scales = np.linalg.qr(legvander(np.linspace(1, -1, size), size - 1))
    basis *= np.sign(np.diag(scales)) * size**0.5 / np.maximum(2 * np.arange(size), 1)
    diseased, healthy = counts @ basis[:, 1] / counts.sum(axis=1)
    return np.asarray(basis if diseased >= healthy - 1e-12 else basis[::-1])


def _terms(study: PatternCounts) -> tuple[Floats, Ints]:
    """Each term's kind, and its value in each cell and then at each level of each test alone."""
    contrasts = [
        _contrasts(study.patients[:, [study.pattern_with(-1, test, i) for i in range(size)]])
        for test, size in enumerate(study.shape)
    ]
    values = reduce(lambda first, second: np.asarray(np.kron(first, second)), contrasts)[:, 1:]
    degrees = np.indices(study.shape).reshape(len(contrasts), -1)[:, 1:]
    is_main = (degrees > 0).sum(axis=0) == 1
    kinds = np.select([is_main, degrees.sum(axis=0) == 2], [_MAIN, _PAIR], _HIGHER)
    # Only graded tests have more terms than the limit, and they lose the slightest.
    sizes = np.where(is_main, 1, values.std(axis=0))
    kept = sizes > np.sort(np.append(sizes, np.zeros(_MAX_TERMS)))[-_MAX_TERMS] + 1e-9
    alone = [
        own[:, degree] * is_main * (degree > 0)
        for own, degree in zip(contrasts, degrees, strict=True)
    ]
    values = np.vstack([values, *alone])
    shared = values[:, kinds == _PAIR].sum(axis=1)
    return np.column_stack([values[:, kept], shared]), np.append(kinds[kept], _SHARED)


def _evidence(study: PatternCounts, stratum: int, concentration: float) -> tuple[Floats, Floats]:
    """Sets of the rows of `_terms`, and how many patients fell in each.

    A set of all the alternatives has minus their total, which normalises them. The main effects'
    Dirichlet prior takes the same form, as imagined patients who had one test alone.
    """
    seen = study.counts[stratum].ravel().astype(float)
    seen[-1] = -seen[:-1].sum()
    members, counts = study.members[seen != 0], [seen[seen != 0]]
    for size in study.shape:
        own = np.pad(members_of((size,)), ((0, 0), (members.shape[1], 0)))
        members = np.vstack([np.pad(members, ((0, 0), (0, size))), own])
        counts.append(np.append(np.full(size, concentration / size), -concentration))
    return members, np.concatenate(counts)


@dataclass(frozen=True, eq=False)
class _Posterior:
    """Of the terms' coefficients, given their prior precisions (0 for a main effect)."""

    terms: Floats
    precisions: Floats
    members: Floats
    counts: Floats

    @cached_property
    def _sets(self) -> Any:
        """`members` in the form that multiplies fastest."""
        if self.members.size < _SPARSE_FROM:
            return self.members
        from scipy.sparse import csr_array

        return csr_array(self.members)

    def cells(self, points: Floats) -> Floats:
        """The exponential of each row of the terms, of shape (points, rows)."""
        logs = points @ self.terms.T
        return np.asarray(np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -600)))

    def log_density(self, points: Floats, cells: Floats) -> Floats:
        likelihood = np.log(cells @ self._sets.T) @ self.counts
        return np.asarray(likelihood - points**2 @ self.precisions / 2)

    def gradient(self, points: Floats, cells: Floats) -> Floats:
        surplus = self.counts / (cells @ self._sets.T) @ self._sets * cells
        return np.asarray(surplus @ self.terms - points * self.precisions)

    def root(self, point: Floats) -> Floats:
        """A square root of the inverse curvature, which missing tests can make indefinite."""
        shares = self.members * self.cells(point)
        shares /= shares.sum(axis=1, keepdims=True)
        means = shares @ self.terms
        curvature = means.T * self.counts @ means
        curvature -= self.terms.T * (self.counts @ shares) @ self.terms
        sizes, axes = np.linalg.eigh(curvature + np.diag(self.precisions))
        return np.asarray(axes / np.sqrt(np.abs(sizes).clip(1e-3)))


@dataclass(frozen=True, eq=False)
class _Peak:
    """A posterior's normal approximation, and Laplace's value of its marginal likelihood."""

    posterior: _Posterior
    point: Floats
    root: Floats
    log_evidence: float

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, int]:
        """Independent draws of the cells, and how many of them never left their starts.

        Each starts from the normal approximation, and Hamiltonian moves carry it to the exact
        posterior. They follow the normal part exactly (Shahbaba et al. 2014), so few are needed.
        """

        def at(z: Floats) -> tuple[Floats, Floats, Floats]:
            points = self.point + z @ self.root.T
            cells = self.posterior.cells(points)
            return points, cells, self.posterior.gradient(points, cells) @ self.root + z

        z = rng.standard_normal((count, len(self.root)))
        points, cells, force = at(z)
        height, moves = self.posterior.log_density(points, cells), np.zeros(count)
        leaps, distances = _FIRST_LEAPS, [(z**2).sum(axis=1)]
        for _ in range(_MAX_TRIES):
            angle, speed = rng.uniform(0.5, 2, (count, 1)) / leaps, rng.standard_normal(z.shape)
            before, new_z, new_force = height - (speed**2).sum(axis=1) / 2, z, force
            cos, sin = np.cos(angle), np.sin(angle)
            for _ in range(leaps):
                speed += angle / 2 * new_force
                new_z, speed = cos * new_z + sin * speed, cos * speed - sin * new_z
                points, new_cells, new_force = at(new_z)
                speed += angle / 2 * new_force
            new_height = self.posterior.log_density(points, new_cells)
            taken = before - new_height + (speed**2).sum(axis=1) / 2 < rng.exponential(size=count)
            z[taken], force[taken] = new_z[taken], new_force[taken]
            cells[taken], height[taken] = new_cells[taken], new_height[taken]
            moves += taken
            # The further the posterior is from normal, the finer the leaps and the more the moves.
            distances.append((z**2).sum(axis=1))
            drift = distances[-1] - distances[(len(distances) - 1) // 2]
            settled = abs(drift.mean()) <= drift.std() / np.sqrt(count) * _DRIFT_ERRORS
            if settled and moves.mean() >= 0.9 * leaps and (moves > 0).mean() > 0.998:
                break
            if taken.mean() < 0.8 or moves.mean() >= leaps:
                leaps = min(2 * leaps, _MAX_LEAPS)
        return cells, int((moves == 0).sum())


def _peak(posterior: _Posterior, point: Floats) -> _Peak:
    def height_at(point: Floats) -> float:
        return float(posterior.log_density(point, posterior.cells(point))[0])

    height = height_at(point)
    for _ in range(200):
        root = posterior.root(point)
        whitened = posterior.gradient(point, posterior.cells(point)) @ root
        step = whitened @ root.T
        step /= max(np.abs(step).max() / 2, 1)
        steps = (step / 2**halvings for halvings in range(20))
        rising = next((step for step in steps if height_at(point + step) > height), None)
        if rising is None or (whitened**2).sum() < 1e-4:
            break
        point = point + rising
        height = height_at(point)
    proper = posterior.precisions[posterior.precisions > 0]
    volume = np.linalg.slogdet(root)[1] + np.log(proper).sum() / 2
    return _Peak(posterior, point, root, height + float(volume))


@dataclass(frozen=True, eq=False)
class Smoothed:
    """One stratum's model. With no interactions it is the independent one, prior and all."""

    study: PatternCounts
    stratum: int
    concentration: float

    @cached_property
    def _peaks(self) -> list[_Peak]:
        """For independence, and then for each spread of the pairs and of the higher terms."""
        terms, kinds = _terms(self.study)
        data = _evidence(self.study, self.stratum, self.concentration)
        main = kinds == _MAIN
        point: Floats = np.zeros((1, len(kinds)))
        peaks = [_peak(_Posterior(terms[:, main], np.zeros(main.sum()), *data), point[:, main])]
        point[:, main] = peaks[0].point
        for spreads in product(SPREADS, repeat=2):
            precisions = np.array([np.inf, *spreads, _SHARED_SD])[kinds] ** -2
            peaks.append(_peak(_Posterior(terms, precisions, *data), point))
            point = peaks[-1].point
        return peaks

    @property
    def log_bayes_factor(self) -> float:
        """Of independence over this model."""
        independent, *others = (peak.log_evidence for peak in self._peaks)
        return float(independent - logsumexp(others, b=1 / len(others)))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, float]:
        """Cell probabilities, of shape (cells, count), and the share that are only approximate."""
        peaks = self._peaks[1:]
        shares = rng.multinomial(count, softmax([peak.log_evidence for peak in peaks]))
        size = max(_NUMBERS_AT_ONCE // max(peaks[0].posterior.members.shape), 100)
        drawn = [
            peak.draw(min(size, share - start), rng)
            for peak, share in zip(peaks, shares, strict=True)
            for start in range(0, share, size)
        ]
        cells = np.concatenate([cells for cells, _ in drawn]).T[: prod(self.study.shape)]
        cells = cells.take(rng.permutation(count), axis=1)
        return cells / cells.sum(axis=0), sum(stuck for _, stuck in drawn) / count
