"""The sampler's metric, from pilot draws and their gradients.

Matching the covariance of the draws to the inverse covariance of the gradients is exact for a
normal posterior, and needs far fewer draws than the covariance alone (Seyboldt et al., nutpie).
Arrays have shape (size, chains, draws).
"""

import numpy as np

from evisyn.arrays import Floats

MAX_DENSE_SIZE = 400


def _centred(x: Floats) -> Floats:
    """Within chains, since early chains may still be far apart."""
    centred: Floats = (x - x.mean(axis=2, keepdims=True)).reshape(len(x), -1)
    return centred


def diagonal(points: Floats, gradients: Floats) -> Floats:
    with np.errstate(all="ignore"):
        variance = _centred(points).std(axis=1) / _centred(gradients).std(axis=1)
        unmoved = 1 / np.maximum(np.abs(gradients).mean(axis=(1, 2)), 1)
    found: Floats = np.where(np.isfinite(variance) & (variance > 0), variance, unmoved)
    return np.clip(found, 1e-30, 1e30)


def while_far(points: Floats, gradients: Floats) -> Floats:
    """For chains that may be far apart, where one huge gradient must not freeze them all."""
    each = [diagonal(points[:, [c]], gradients[:, [c]]) for c in range(points.shape[1])]
    middle: Floats = np.exp(np.median(np.log(each), axis=0))
    # Stan's first search for a step size gives up if the step has to grow ten-million-fold.
    return middle / min(middle.max(), 1)


def dense(points: Floats, gradients: Floats) -> tuple[Floats, float]:
    """A full inverse metric, and how many times shorter it should make the trajectories."""
    scale = np.sqrt(diagonal(points, gradients))[:, None]
    x, g = _centred(points) / scale, _centred(gradients) * scale
    # Directions that the draws do not span keep the diagonal metric's scale.
    ridge = np.eye(len(x)) * (1e-7 if x.shape[1] > 2 * len(x) else 1e-2)
    root, inverse_root = _roots(g @ g.T / g.shape[1] + ridge)
    inner, _ = _roots(root @ (x @ x.T / x.shape[1] + ridge) @ root)
    sizes, directions = np.linalg.eigh(inverse_root @ inner @ inverse_root)
    sizes = np.where((sizes > 0.6) & (sizes < 1.7), 1, np.maximum(sizes, 1e-11 * sizes.max()))
    matrix = (directions * sizes) @ directions.T * scale * scale.T
    return (matrix + matrix.T) / 2, float(np.sqrt(sizes.max() / sizes.min()))


def _roots(matrix: Floats) -> tuple[Floats, Floats]:
    sizes, directions = np.linalg.eigh(matrix)
    roots = np.sqrt(np.maximum(sizes, 1e-14 * sizes.max()))
    return (directions * roots) @ directions.T, (directions / roots) @ directions.T


def dense_microseconds(size: int, leapfrogs: float) -> float:
    """What a dense metric adds to each step: products, and one factorisation per iteration."""
    return 5e-4 * size**2 + 5e-5 * size**3 / leapfrogs
