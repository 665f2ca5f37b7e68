"""Where things go in the app's own drawings, in pixels. Templates turn these into SVG."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from textwrap import wrap

import numpy as np

from evisyn.designs.beliefs import SURE, Prior
from evisyn.designs.trial.diagram import LEVELS, Diagram
from evisyn.model.network.graph import Network
from evisyn.report.graph_layout import layered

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
    """By name: each box, the SVG paths of the arrows into it, and each heading's centre."""

    boxes: dict[str, Box]
    edges: dict[str, list[str]]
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
    ends = np.array([prior.quantile(1 - SURE), prior.quantile(SURE)])
    labels = [f"{100 * end:.3g}%" if prior.family == "beta" else f"{end:.3g}" for end in ends]
    if prior.family == "lognormal":
        values, ends = np.log(values), np.log(ends)
    x, at = (CURVE_WIDTH * (some - values[0]) / np.ptp(values) for some in (values, ends))
    # A density that is unbounded at an end would flatten the rest.
    y = CURVE_HEIGHT * (1 - 0.95 * np.minimum(density / density[1:-1].max(), 1))
    points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True))
    path = f"M0,{CURVE_HEIGHT} L{points} {CURVE_WIDTH},{CURVE_HEIGHT}"
    return Curve(path, list(zip(at.tolist(), labels, strict=True)))


def by_level(diagram: Diagram) -> Drawing:
    """A column for each level. Arrows loop out to the left within one, and pass above others."""
    width, gap, inset, lane_height = 216, 74, 40, 6
    links = [(diagram.nodes[id], node) for node in diagram.nodes.values() for id in node.parents]
    far = [(a, b) for a, b in links if LEVELS.index(b.level) - LEVELS.index(a.level) > 1]
    boxes, headings = {}, {}
    for column, (level, nodes) in enumerate(diagram.by_level().items()):
        left, top = inset + column * (width + gap), 34 + lane_height * len(far)
        headings[level] = left + width / 2
        for node in nodes:
            lines = wrap(node.label, 34, max_lines=5, placeholder="…")
            lines += [f"{node.count:,} of {node.n:,}"] * (node.kind == "evidence")
            height = 15 * len(lines) + 12
            boxes[node.id] = Box(left, top, width, height, lines)
            top += height + 10
    edges: dict[str, list[str]] = {name: [] for name in boxes}
    for parent, child in links:
        start, end = boxes[parent.id], boxes[child.id]
        forward, y0, y1 = start.x < end.x, start.middle, end.middle
        x0, x1 = start.x + width * forward, end.x + width * (not forward)
        if start.x == end.x:
            out = end.x - min(inset, 18 + abs(y1 - y0) / 14)
            edges[child.id].append(f"M{start.x},{y0 + 5} C{out},{y0 + 5} {out},{y1} {end.x},{y1}")
        elif (parent, child) in far:
            lane = 30 + lane_height * far.index((parent, child))
            over = f"{_bend(x0, y0, x0 + gap, lane)} H{x1 - gap} {_bend(x1 - gap, lane, x1, y1)}"
            edges[child.id].append(f"M{x0},{y0} {over}")
        else:
            edges[child.id].append(f"M{x0},{y0} {_bend(x0, y0, x1, y1)}")
    bottom = max(box.y + box.height for box in boxes.values())
    return Drawing(boxes, edges, left + width + _MARGIN, bottom + _MARGIN, headings)


def _bend(x0: float, y0: float, x1: float, y1: float) -> str:
    return f"C{(x0 + x1) / 2},{y0} {(x0 + x1) / 2},{y1} {x1},{y1}"


def network_graph(network: Network) -> Drawing | None:
    """Causes above their effects, with room in each box for a row a state. None if too large."""
    if len(network.nodes) > MAX_NODES:
        return None
    width, across, gap, order = 176, 196, 32, list(network.order)
    layout = layered([[order.index(parent) for parent in network.parents[n]] for n in order])
    rows = [size if 0 < size <= MAX_STATES else 1 for size in (network.sizes[n] for n in order)]
    # The graph shows labels, but the findings use names.
    nodes = [network.nodes[n] for n in order]
    titles = [list(dict.fromkeys([node.label or node.name, node.name])) for node in nodes]
    heights = 17 + 13 * np.array([*map(len, titles)]) + 24 * np.array(rows)
    layers = layout.points[:, 0].astype(int)
    depths = np.zeros(layers.max() + 1)
    np.maximum.at(depths, layers, heights)
    tops = _MARGIN + np.cumsum(depths + gap) - depths - gap
    lefts = (_MARGIN + layout.points[:, 1] * across).round()
    boxes = {
        node.name: Box(lefts[at], tops[layers[at]], width, int(heights[at]), titles[at])
        for at, node in enumerate(nodes)
    }
    edges: dict[str, list[str]] = {name: [] for name in boxes}
    for (parent, child), route in layout.routes.items():
        xs, crossed = _MARGIN + width / 2 + route[:, 1] * across, route[:, 0].astype(int)
        # Arrows land apart, each towards the side that it comes from.
        xs[-1] += np.clip((xs[-2] - xs[-1]) / 4, -width / 3, width / 3)
        path = f"M{xs[0]:.0f},{tops[crossed[0]] + heights[parent]}"
        for (x0, above), (x1, below) in pairwise(zip(xs, crossed, strict=True)):
            y0, y1 = tops[above] + depths[above], tops[below]
            path += f" V{y0} C{x0:.0f},{y0 + gap / 2} {x1:.0f},{y1 - gap * 0.7} {x1:.0f},{y1}"
        edges[nodes[child].name].append(path)
    widest = max(points[:, 1].max() for points in (layout.points, *layout.routes.values()))
    size = 2 * _MARGIN + width + round(widest * across), tops[-1] + depths[-1] + _MARGIN
    return Drawing(boxes, edges, *size)
