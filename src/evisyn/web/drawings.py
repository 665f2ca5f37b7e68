"""Where things go in the app's own drawings, in pixels. Templates turn these into SVG."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from textwrap import wrap

import numpy as np

from evisyn.designs.trial import Diagram, Prior
from evisyn.model.network.graph import Network
from evisyn.report.figures.layout import layered
from evisyn.report.words import number

CURVE_WIDTH, CURVE_HEIGHT = 300, 44
MAX_NODES, MAX_STATES = 120, 8
_MARGIN = 6


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    lines: Sequence[str]

    @property
    def middle(self) -> float:
        return self.y + self.height / 2


@dataclass(frozen=True)
class Drawing:
    """`boxes` are by name, `edges` are SVG paths, and `headings` give each column's centre."""

    boxes: dict[str, Box]
    edges: list[str]
    width: float
    height: float
    headings: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Curve:
    """`ticks` are the places and labels of the 95% interval's ends."""

    path: str
    ticks: list[tuple[float, str]]


def prior_curve(prior: Prior) -> Curve:
    values, density = prior.curve(120)
    ends = np.array([prior.quantile(0.025), prior.quantile(0.975)])
    labels = [f"{number(100 * end)}%" if prior.family == "beta" else number(end) for end in ends]
    if prior.family == "lognormal":
        values, ends = np.log(values), np.log(ends)
    x, at = (CURVE_WIDTH * (some - values[0]) / np.ptp(values) for some in (values, ends))
    # A density that is unbounded at an end would flatten the rest.
    y = CURVE_HEIGHT * (1 - 0.95 * np.minimum(density / density[1:-1].max(), 1))
    points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True))
    path = f"M0,{CURVE_HEIGHT} L{points} {CURVE_WIDTH},{CURVE_HEIGHT}"
    return Curve(path, list(zip(at.tolist(), labels, strict=True)))


def by_level(diagram: Diagram) -> Drawing:
    """A column for each level. Arrows within a column loop out to its left."""
    width, gap, inset, boxes, headings = 216, 74, 40, {}, {}
    for column, (level, nodes) in enumerate(diagram.by_level().items()):
        left, top = inset + column * (width + gap), 34.0
        headings[level] = left + width / 2
        for node in nodes:
            lines = wrap(node.label, 34, max_lines=4, placeholder="…")
            height = 15 * len(lines) + 12
            boxes[node.id] = Box(left, top, width, height, lines)
            top += height + 10
    edges = []
    for node in diagram.nodes.values():
        for start, end in ((boxes[parent], boxes[node.id]) for parent in node.parents):
            y0, y1 = start.middle, end.middle
            if start.x == end.x:
                out = end.x - min(inset, 18 + abs(y1 - y0) / 14)
                edges.append(f"M{start.x},{y0 + 5} C{out},{y0 + 5} {out},{y1} {end.x},{y1}")
            else:
                forward = start.x < end.x
                x0, x1 = start.x + width * forward, end.x + width * (not forward)
                edges.append(f"M{x0},{y0} C{(x0 + x1) / 2},{y0} {(x0 + x1) / 2},{y1} {x1},{y1}")
    bottom = max(box.y + box.height for box in boxes.values())
    return Drawing(boxes, edges, left + width + _MARGIN, bottom + _MARGIN, headings)


def network_graph(network: Network) -> Drawing | None:
    """Causes above their effects, with room in each box for a row a state. None if too large."""
    if len(network.nodes) > MAX_NODES:
        return None
    width, across, gap, order = 176, 196, 36, list(network.order)
    layout = layered([[order.index(parent) for parent in network.parents[n]] for n in order])
    rows = [size if 0 < size <= MAX_STATES else 1 for size in (network.sizes[n] for n in order)]
    heights, layers = 30 + 24 * np.array(rows), layout.points[:, 0].astype(int)
    depths = np.zeros(layers.max() + 1)
    np.maximum.at(depths, layers, heights)
    tops = _MARGIN + np.cumsum(depths + gap) - depths - gap
    boxes = {}
    for node, layer, position, height in zip(
        order, layers, layout.points[:, 1], heights, strict=True
    ):
        label = network.nodes[node].label or network.names[node]
        x = round(_MARGIN + position * across)
        boxes[network.names[node]] = Box(x, tops[layer], width, height, [label])
    edges = []
    for (parent, _), route in layout.routes.items():
        xs, crossed = _MARGIN + width / 2 + route[:, 1] * across, route[:, 0].astype(int)
        # Arrows land apart, each towards the side that it comes from.
        xs[-1] += np.clip((xs[-2] - xs[-1]) / 4, -width / 3, width / 3)
        path = f"M{xs[0]:.0f},{tops[crossed[0]] + heights[parent]}"
        for (x0, above), (x1, below) in pairwise(zip(xs, crossed, strict=True)):
            y0, y1 = tops[above] + depths[above], tops[below]
            path += f" V{y0} C{x0:.0f},{y0 + gap / 2} {x1:.0f},{y1 - gap * 0.7} {x1:.0f},{y1}"
        edges.append(path)
    widest = max(points[:, 1].max() for points in (layout.points, *layout.routes.values()))
    size = 2 * _MARGIN + width + round(widest * across), tops[-1] + depths[-1] + _MARGIN
    return Drawing(boxes, edges, *size)
