"""One input as a few smooth functions of it, uncorrelated over the draws."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np

from evisyn.arrays import Floats, Ints

# Runs of consecutive draws, long enough to be nearly independent even when the draws are not.
BLOCKS = 32
_BINS = 256
_IN_CACHE = 16_384


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions that are constant within narrow bins of an input, so a fit needs only bin totals.

    `columns`, of shape (bins, functions), have mean 0 and variance 1 over the draws. The first is
    the input itself. Any steps come next, with an infinite `smoothness` (prior variance) like its
    own. The others grow more wiggly as their smoothness falls.
    """

    bins: Ints
    columns: Floats
    smoothness: Floats

    @property
    def size(self) -> int:
        """The number of functions, which is 0 for a constant input."""
        return int(self.columns.shape[1])

    def at(self, draws: slice) -> Basis:
        bins = self.bins[draws]
        return self if len(bins) == len(self.bins) else Basis(bins, self.columns, self.smoothness)

    @cached_property
    def weights(self) -> Floats:
        """Each bin's share of the draws."""
        return np.asarray(self.counts.sum(axis=0) / len(self.bins))

    @cached_property
    def steps(self) -> tuple[Floats, Floats]:
        """Of being in a bin or below it: its covariance with each function, and the variance
        that they leave."""
        below = self.weights.cumsum()
        overlaps = (self.columns * self.weights[:, None]).cumsum(axis=0)
        return overlaps, below * (1 - below) - (overlaps**2).sum(axis=1)

    def with_step(self, first: int) -> Basis:
        """The same functions and a jump at the start of the bin `first`."""
        weights, rough = self.weights, np.isinf(self.smoothness)
        step = (np.arange(len(weights)) >= first) - weights[first:].sum()
        step -= self.columns[:, rough] @ ((weights * step) @ self.columns[:, rough])
        fixed = np.column_stack([self.columns[:, rough], step / np.sqrt(weights @ step**2)])
        features = self.columns[:, ~rough] * np.sqrt(self.smoothness[~rough])
        return Basis(self.bins, *_diagonalised(fixed, features, weights, features.shape[1]))

    @cached_property
    def _cells(self) -> Ints:
        lengths = np.diff(block_edges(len(self.bins)))
        return np.repeat(np.arange(BLOCKS) * len(self.columns), lengths) + self.bins

    @cached_property
    def counts(self) -> Floats:
        return self.totals(None).astype(float)

    def totals(self, values: Floats | None) -> Floats:
        """The sum of `values` in each block and bin, of shape (blocks, bins)."""
        sums: Floats = np.bincount(self._cells, values, BLOCKS * len(self.columns))  # type: ignore[assignment]
        return sums.reshape(BLOCKS, -1)


def block_edges(count: int) -> Ints:
    return np.arange(BLOCKS + 1) * count // BLOCKS


def is_constant(lowest: float, highest: float) -> bool:
    """Up to rounding, as with the sum of shares that add up to 1."""
    return highest - lowest <= 1e-13 * max(abs(lowest), abs(highest))


def basis_of(values: Floats) -> Basis:
    count = len(values)
    ordered = np.sort(values)
    if is_constant(ordered[0], ordered[-1]):
        return Basis(np.zeros(count, dtype=np.intp), np.empty((1, 0)), np.empty(0))
    cuts = ordered[_cut_ranks(count)]
    first, after = ordered.searchsorted(cuts, "left"), ordered.searchsorted(cuts, "right")
    starts = np.unique(np.concatenate([first, after[(after - first > 1) & (after < count)]]))
    counts = np.diff(starts, append=count)
    means = np.add.reduceat(ordered / max(-ordered[0], ordered[-1]), starts) / counts
    functions = _functions(means, (starts + counts / 2) / count, counts)
    return Basis(_bins(values, ordered[starts]), *functions)


def _bins(values: Floats, lowest: Floats) -> Ints:
    """Bisection of many values in step, which is three times as fast as `searchsorted`."""
    levels = len(lowest).bit_length()
    edges = np.append(lowest, np.full(2**levels - len(lowest), np.inf))
    bins = np.zeros(len(values), dtype=np.intp)
    for start in range(0, len(values), _IN_CACHE):
        some, found = values[start : start + _IN_CACHE], bins[start : start + _IN_CACHE]
        for level in reversed(range(levels)):
            found += 2**level * (edges[2**level :].take(found) <= some)
    return bins


@lru_cache(maxsize=8)
def _cut_ranks(count: int) -> Ints:
    """Equal bins, narrowing to single draws in the tails, where a skewed output changes fastest."""
    tail = np.geomspace(1, max(6 * count / _BINS, 1), 40).astype(int)
    return np.unique(np.concatenate([np.arange(_BINS) * count // _BINS, tail, count - tail]))


def _functions(means: Floats, ranks: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """A cubic smoothing spline's prior on the rank scale, diagonalised, after a straight line."""
    count = int(counts.sum())
    weights = counts / count
    line = means - weights @ means
    line /= np.sqrt(weights @ line**2)
    scores = np.array(list(map(NormalDist().inv_cdf, ranks.tolist())))
    # Ranks alone would squeeze the tails into nothing.
    position = ranks + 0.1 * scores
    position = (position - position[0]) / (position[-1] - position[0])
    waves = np.arange(1, int(np.clip(np.sqrt(count) / 2.5, 4, 60)) + 1)
    cosines = np.cos(np.pi * np.outer(position, waves)) / waves**2
    features = np.column_stack([scores / 4, position**2, cosines])
    return _diagonalised(line[:, None], features - weights @ features, weights, len(waves))


def _diagonalised(
    fixed: Floats, features: Floats, weights: Floats, most: int
) -> tuple[Floats, Floats]:
    """The fixed columns, then the principal components of what they leave of the features."""
    features = features - fixed @ ((fixed.T * weights) @ features)
    variances, vectors = np.linalg.eigh((features.T * weights) @ features)
    kept = np.flatnonzero(variances > 1e-11)[::-1][:most]
    wiggles = features @ (vectors[:, kept] / np.sqrt(variances[kept]))
    smoothness = np.append(np.full(fixed.shape[1], np.inf), variances[kept])
    return np.column_stack([fixed, wiggles]), smoothness
