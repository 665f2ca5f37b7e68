"""The figures of a network meta-analysis."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from evisyn.arrays import Floats
from evisyn.designs.nma.network import Pair, TrialNetwork
from evisyn.questions.conflict.checks import LEVEL
from evisyn.report.parts import Row
from evisyn.report.style import BLUE, GREY, INK, ORANGE, RED, SKY, new_figure, short
from evisyn.report.words import number


def _rows(labels: Sequence[str], height: float) -> tuple[Figure, Axes]:
    figure = new_figure(0.9 + height * len(labels))
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return figure, axes


def _effect_axis(axes: Axes, label: str, ratio: bool) -> None:
    """Values are on the linear-predictor scale; a log ratio's ticks read as ratios."""
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    axes.set_xlabel(label + (" (log scale)" if ratio else ""))
    if not ratio:
        return
    low, high = np.exp(np.clip(axes.get_xlim(), -200, 200))
    if high < 6 * low:
        ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high)
    else:
        steps = (1, 2, 5) if high < 2000 * low else (1,)
        ticks = LogLocator(subs=steps, numticks=9).tick_values(low, high)
    shown = [tick for tick in ticks if low <= tick <= high]
    axes.set_xticks(np.log(shown), [f"{tick:g}" for tick in shown])


def _beside(axes: Axes, texts: Sequence[str]) -> Axes:
    right = axes.twinx()
    right.set_yticks(range(len(texts)), texts)
    right.set_ylim(axes.get_ylim())
    right.tick_params(length=0)
    right.spines[:].set_visible(False)
    return right


def _pair(row: Row) -> str:
    return f"{short(row['treatment'], 24)} vs {short(row['versus'], 24)}"


def forest(rows: Sequence[Row], label: str, ratio: bool) -> Figure:
    figure, axes = _rows([short(row["treatment"]) for row in rows], 0.3)
    median, lower, upper, first, last = (
        np.array([row[key] for row in rows])
        for key in ("median", "lower", "upper", "predictive_lower", "predictive_upper")
    )
    places = np.arange(len(rows))
    if not np.isnan(first).any():
        axes.hlines(places, first, last, color=SKY, alpha=0.4, linewidth=6)
    axes.hlines(places, lower, upper, color=BLUE, linewidth=1.6)
    axes.plot(median, places, "s", color=INK, markersize=4.5)
    _effect_axis(axes, label, ratio)
    keys = ("ratio", "ratio_lower", "ratio_upper") if ratio else ("median", "lower", "upper")
    texts = ["{} ({} to {})".format(*(number(row[key]) for key in keys)) for row in rows]
    marks = ["" if row["reliable"] else ", not reliable" for row in rows]
    _beside(axes, [text + mark for text, mark in zip(texts, marks, strict=True)])
    return figure


def splits(rows: Sequence[Row], label: str, ratio: bool) -> Figure:
    figure, axes = _rows([_pair(row) for row in rows], 0.36)
    for side, shift, colour, marker in (
        ("direct", -0.16, BLUE, "s"),
        ("indirect", 0.16, ORANGE, "o"),
    ):
        places = np.arange(len(rows)) + shift
        ends = ([row[f"{side}_{end}"] for row in rows] for end in ("lower", "upper"))
        axes.hlines(places, next(ends), next(ends), color=colour, linewidth=1.5)
        means = [row[side] for row in rows]
        axes.plot(means, places, marker, color=colour, markersize=4.5, label=side.capitalize())
    _effect_axis(axes, label, ratio)
    right = _beside(axes, [f"p = {number(row['p'], 2)}" for row in rows])
    for text, row in zip(right.get_yticklabels(), rows, strict=True):
        if row["p_adjusted"] < LEVEL:
            text.set(color=RED, fontweight="bold")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0)
    return figure


def influence(rows: Sequence[Row]) -> Figure:
    figure, axes = _rows([short(row["study"]) for row in rows], 0.22)
    costs, errors = ([row[key] for row in rows] for key in ("cost_of_omission", "mcse"))
    axes.barh(range(len(rows)), costs, 0.65, xerr=errors, color=BLUE, error_kw={"linewidth": 0.8})
    axes.set_xlim(left=0)
    axes.set_xlabel("Cost of omission (nats), with its Monte Carlo error")
    axes.set_ylabel("Study")
    _beside(axes, [_pair(row) for row in rows])
    return figure


def ranks(cells: Sequence[Row], better: str | None) -> Figure:
    names = list(dict.fromkeys(cell["treatment"] for cell in cells))
    shares = np.array([cell["probability"] for cell in cells]).reshape(len(names), -1)
    figure, axes = _rows([short(name) for name in names], 0.3 if len(names) <= 15 else 0.18)
    shades = LinearSegmentedColormap.from_list("rank", ["white", BLUE])
    edges = np.arange(len(names) + 1)
    mesh = axes.pcolormesh(edges + 0.5, edges - 0.5, shares, cmap=shades, vmin=0, vmax=1)
    if len(names) <= 15:
        axes.set_xticks(edges[1:])
        for (row, column), share in np.ndenumerate(shares):
            if share >= 0.005:
                colour = "white" if share > 0.6 else INK
                axes.text(column + 1, row, f"{share:.0%}", ha="center", va="center", color=colour)
    else:
        mesh.set_clim(0, shares.max())
        figure.colorbar(mesh, label="Probability")
    axes.set_xlabel(f"Rank (1 is the {'best' if better else 'highest outcome'})")
    return figure


def _clearest_point(own: Pair, points: Floats, pairs: Collection[Pair]) -> Floats:
    """The place on a line, near its middle, that is furthest from the other lines."""
    steps = np.linspace(0.2, 0.8, 31)
    places = points[own[0]] + steps[:, None] * (points[own[1]] - points[own[0]])
    room = np.full(len(steps), 0.15)
    for first, second in set(pairs) - {own}:
        across = (points[second] - points[first])[::-1] * (1, -1)
        room = np.minimum(room, np.abs((places - points[first]) @ across) / np.hypot(*across))
    return np.asarray(places[np.argmax(room - 0.02 * np.abs(steps - 0.5))])


def network(net: TrialNetwork, conflicts: Collection[frozenset[str]]) -> Figure:
    count = len(net.treatments)
    figure = new_figure(min(3 + 0.14 * count, 8))
    axes = figure.subplots()
    angles = np.pi / 2 - 2 * np.pi * (np.arange(count) + (count == 2) / 2) / count
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    most = max(map(len, net.comparisons.values()))
    for pair, trials in net.comparisons.items():
        ends = points[list(pair)]
        flagged = frozenset(net.treatments[t] for t in pair) in conflicts
        axes.plot(
            *ends.T,
            color=RED if flagged else GREY,
            linestyle=(0, (3, 1.5)) if flagged else "-",
            alpha=1 if flagged or count <= 12 else 0.5,
            linewidth=0.6 + flagged + (5 if count <= 12 else 2) * (len(trials) - 1) / max(most, 5),
            zorder=1.5 if flagged else 1,
        )
        if len(net.comparisons) <= 25:
            x, y = _clearest_point(pair, points, net.comparisons)
            box = {"facecolor": "white", "edgecolor": "none", "boxstyle": "round,pad=0.15"}
            axes.text(x, y, str(len(trials)), ha="center", va="center", fontsize=7.5, bbox=box)
    sizes = np.bincount(net.treatment)
    areas = 30 + min(450, 5000 / count) * sizes / sizes.max()
    axes.scatter(points[:, 0], points[:, 1], areas, color=BLUE, edgecolor="white", zorder=4)
    for name, (x, y), area in zip(net.treatments, points, areas, strict=True):
        gap = np.sqrt(area) / 2 + 4
        axes.annotate(
            short(name, 26),
            (x, y),
            (gap * x, gap * y),
            textcoords="offset points",
            ha="center" if abs(x) < 0.05 else "left" if x > 0 else "right",
            va="center" if abs(y) < 0.9 else "bottom" if y > 0 else "top",
        )
    axes.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal")
    axes.set_axis_off()
    return figure
