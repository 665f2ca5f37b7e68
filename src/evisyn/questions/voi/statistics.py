"""A few numbers that carry what a simulated data set says. The outputs play no part in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats, Ints

MOST = 6


@dataclass(frozen=True, eq=False)
class Observations:
    """Values of shape (observations, draws). Those with the same `kind` are exchangeable.

    `spread` says whether the scatter among them can inform, as when a precision is unknown.
    """

    values: Floats
    kinds: Ints
    spread: bool = False


def statistics(blocks: Sequence[Observations]) -> Floats:
    """Of shape (statistics, draws).

    Exchangeable observations give their mean, and their variance and mean log where those inform:
    the sufficient statistics of the usual families. Many unlike ones give principal components,
    since all that they share is what they say about the parameters.
    """
    means: list[Floats] = []
    extras = []
    for block in blocks:
        order = np.argsort(block.kinds, kind="stable")
        _, starts, counts = np.unique(block.kinds[order], return_index=True, return_counts=True)
        values = block.values if len(starts) == 1 else block.values[order]
        own = np.add.reduceat(values, starts) / counts[:, None]
        if block.spread and len(values) > len(own):
            extras.append(_log_mean_square(values - np.repeat(own, counts, axis=0)))
            if len(own) == 1 and values.min() > 0:
                extras.append(np.log(values).mean(axis=0))
        means.append(own)
    if sum(map(len, means)) > MOST:
        for number, block in enumerate(blocks):
            if len(means[number]) > max(MOST // len(blocks), 2):
                means[number], scatter = _components(means[number])
                extras += [scatter] if block.spread else []
    return np.vstack([*means, *extras])


def _log_mean_square(deviations: Floats) -> Floats:
    squares = np.einsum("ok,ok->k", deviations, deviations)
    return np.asarray(np.log(squares + 1e-6 * np.median(squares) + 1e-300))


def _components(values: Floats) -> tuple[Floats, Floats]:
    """The mean, the directions beyond it that stand out from noise, and the scatter left over."""
    rows, count = values.shape
    unit = values - values.mean(axis=1, keepdims=True)
    unit /= unit.std(axis=1, keepdims=True) + 1e-300
    mean = unit.mean(axis=0)
    unit -= mean
    sketch = np.random.default_rng(0).standard_normal((rows, min(rows, 4 * MOST)))
    for _ in range(3):
        sketch = np.linalg.qr(unit @ (unit.T @ sketch))[0]
    scores = sketch.T @ unit
    sizes, vectors = np.linalg.eigh(scores @ scores.T / count)
    # Marchenko and Pastur's edge: the largest variance that pure noise gives a direction.
    edge = float(np.einsum("ok,ok->", unit, unit)) / unit.size * (1 + np.sqrt(rows / count)) ** 2
    strong = vectors[:, np.flatnonzero(sizes > edge)[-2 * MOST :]]
    if rows <= 2 * MOST:
        strong = vectors[:, sizes > 1e-9]
    scores = strong.T @ scores
    unit -= (sketch @ strong) @ scores
    return np.vstack([mean, scores]), _log_mean_square(unit if rows > 2 * MOST else scores)
