"""A layered layout for directed acyclic graphs (Sugiyama's method)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evisyn.arrays import Floats

_BEND_SIZE, _SWEEPS = 0.25, 24


@dataclass(frozen=True, eq=False)
class Layout:
    """Points are (layer, position across it), with neighbouring vertices at least 1 apart.

    `routes` holds the points of each edge, from parent to child, by (parent, child).
    """

    points: Floats
    routes: dict[tuple[int, int], Floats]


def layered(parents: Sequence[Sequence[int]]) -> Layout:
    """Vertices must be listed after their parents."""
    count = len(parents)
    edges = [(parent, child) for child in range(count) for parent in parents[child]]
    layer = [0] * count
    for parent, child in edges:
        layer[child] = max(layer[child], layer[parent] + 1)
    for vertex in reversed(range(count)):
        below = [layer[child] for parent, child in edges if parent == vertex]
        if len(below) > len(parents[vertex]):
            layer[vertex] = min(below) - 1
    # A long edge gets a bend in each layer that it crosses, so that it passes between vertices.
    paths = {}
    for parent, child in edges:
        crossed = range(layer[parent] + 1, layer[child])
        paths[parent, child] = [parent, *range(len(layer), len(layer) + len(crossed)), child]
        layer += crossed
    links = np.array([pair for path in paths.values() for pair in pairwise(path)], dtype=int)
    sizes = np.where(np.arange(len(layer)) < count, 1, _BEND_SIZE)
    points = np.column_stack([layer, _positions(np.array(layer), links.reshape(-1, 2), sizes)])
    return Layout(points[:count], {edge: points[path] for edge, path in paths.items()})


def _positions(layer: np.ndarray, links: np.ndarray, sizes: Floats) -> Floats:
    """Move each layer towards its neighbours, sweep after sweep, and keep the least tangled."""
    position = np.arange(len(layer)) * 1e-3
    best, least = position, np.inf
    for sweep in range(_SWEEPS):
        ends = links[:, :: 1 if sweep % 2 == 0 else -1]
        if sweep >= _SWEEPS // 2:
            ends = np.vstack([links, links[:, ::-1]])
        for level in np.unique(layer)[:: 1 if sweep % 2 == 0 else -1]:
            totals = np.bincount(ends[:, 1], position[ends[:, 0]], len(layer)) + 0.01 * position
            wanted = totals / (np.bincount(ends[:, 1], minlength=len(layer)) + 0.01)
            members = np.flatnonzero(layer == level)
            members = members[np.argsort(wanted[members], kind="stable")]
            position[members] = _spaced(wanted[members], sizes[members])
        tangle = np.abs(np.diff(position[links])).sum() + 3 * np.ptp(position)
        if tangle < least:
            best, least = position.copy(), tangle
    return np.asarray(best - best.min())


def _spaced(wanted: Floats, sizes: Floats) -> Floats:
    """Positions near the sorted `wanted` ones at which nothing overlaps."""
    packed = np.cumsum(sizes) - sizes / 2
    slack = wanted - packed
    spaced: Floats = (
        packed + (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    )
    return spaced
