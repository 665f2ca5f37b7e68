"""The model's graph, from its parameters on the left to its sources on the right."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from evisyn.arrays import Floats, Ints
from evisyn.model.model import Model
from evisyn.model.outline import Vertex, outline
from evisyn.report.graph_layout import layered
from evisyn.report.style import BLUE, GREY, INK, RED, WIDTH, new_figure, short

MAX_VERTICES = 120
_LOOKS: dict[str, dict[str, Any]] = {
    "parameter": {"facecolor": "white", "edgecolor": INK},
    "derived": {"facecolor": "white", "edgecolor": GREY, "linestyle": "--"},
    "target": {"facecolor": "#d5e9f5", "edgecolor": BLUE},
    "source": {"facecolor": "#e3e6ea", "edgecolor": INK},
    "source in conflict": {"facecolor": "#f8d5bd", "edgecolor": RED},
}
_ROW_INCHES, _CHARACTER_INCHES = 0.27, 0.062


def model_graph(model: Model, flagged: Collection[str] = (), targets: Ints | None = None) -> Figure:
    """`flagged` names the sources, or nodes, to mark as conflicting."""
    vertices = outline(
        model, np.empty(0, dtype=int) if targets is None else targets, list(flagged)[:8]
    )
    if not 0 < len(vertices) <= MAX_VERTICES:
        figure = new_figure(0.5)
        figure.text(
            0.5, 0.5, f"The graph has {len(vertices)} parts, too many to draw.", ha="center"
        )
        return figure
    layout = layered([[vertices.index(parent) for parent in vertex.parents] for vertex in vertices])
    labels = [_label(vertex) for vertex in vertices]
    half_widths = np.array([len(label) * _CHARACTER_INCHES / 2 + 0.06 for label in labels])
    layers = layout.points[:, 0].astype(int)
    columns = np.zeros(layers.max() + 1)
    np.maximum.at(columns, layers, 2 * half_widths)
    gap = np.clip((WIDTH - columns.sum()) / len(columns), 0.3, 1.1)
    centres = np.cumsum(columns + gap) - (columns + gap) / 2
    rows = max(points[:, 1].max() for points in (layout.points, *layout.routes.values()))
    size = float((columns + gap).sum()), (rows + 1.4) * _ROW_INCHES
    figure = new_figure(size[1] + 0.35, max(size[0], 5.5))
    axes = figure.add_subplot(xlim=(0, size[0]), ylim=(rows + 0.7, -0.7))
    axes.set_axis_off()
    for (parent, child), route in layout.routes.items():
        x = centres[route[:, 0].astype(int)]
        _edge(axes, x[0] + half_widths[parent], x[1:-1], x[-1] - half_widths[child], route[:, 1])
    looks = [_look(vertex, flagged) for vertex in vertices]
    for vertex, label, look, layer, y in zip(
        vertices, labels, looks, layers, layout.points[:, 1], strict=True
    ):
        shape = "square,pad=0.35" if vertex.kind == "source" else "round,pad=0.35,rounding_size=0.8"
        box = {"boxstyle": shape, "linewidth": 1.8 if "conflict" in look else 0.8, **_LOOKS[look]}
        axes.text(centres[layer], y, label, ha="center", va="center", fontsize=7.5, bbox=box)
    keys = [Patch(label=name, **look) for name, look in _LOOKS.items() if name in looks]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), fontsize=8)
    return figure


def _label(vertex: Vertex) -> str:
    return short(vertex.label, 22).center(3) + (
        f" ({len(vertex.sources)} sources)" if len(vertex.sources) > 1 else ""
    )


def _look(vertex: Vertex, flagged: Collection[str]) -> str:
    if vertex.label in flagged:
        return "source in conflict"
    return "target" if vertex.target else vertex.kind


def _edge(axes: Axes, start: float, bends: Floats, end: float, y: Floats) -> None:
    points = list(zip([start, *bends, end - 0.05], y, strict=True))
    curve = [points[0]]
    for (x0, y0), (x1, y1) in pairwise(points):
        curve += [((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)]
    path = Path(curve, [Path.MOVETO, *[Path.CURVE4] * (len(curve) - 1)])
    axes.add_patch(PathPatch(path, fill=False, color=GREY, linewidth=0.7))
    axes.plot(end - 0.035, y[-1], ">", color=GREY, markersize=3)
