"""The influence plot: each target's posterior without each source."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from evisyn.report.parts import Row
from evisyn.report.style import BLUE, GREY, INK, ORANGE, new_figure, short
from evisyn.report.words import number

MAX_SOURCES = 15


def influence_plot(estimates: Sequence[Row], findings: Mapping[str, Sequence[Row]]) -> Figure:
    """One row of panels for each target, whose findings come in order of cost."""
    heights = [min(len(findings[row["name"]]), MAX_SOURCES) + 2.5 for row in estimates]
    figure = new_figure(0.21 * sum(heights) + 0.55 * len(heights))
    grid = figure.subplots(
        len(estimates), 2, squeeze=False, width_ratios=[5, 2], height_ratios=heights
    )
    for (left, right), full in zip(grid, estimates, strict=True):
        rows = findings[full["name"]][:MAX_SOURCES]
        _intervals(left, full, rows)
        costs = np.nan_to_num([row["cost_of_omission"] for row in rows], posinf=0)
        bars = right.barh(
            np.arange(len(rows)) + 1, costs, 0.6, color=[_colour(row) for row in rows]
        )
        right.bar_label(
            bars, [number(row["cost_of_omission"], 2) for row in rows], padding=3, fontsize=7.5
        )
        right.set(yticks=[], ylim=left.get_ylim(), xlim=(0, 1.35 * max(costs.max(initial=0), 1e-3)))
        right.set_title("Cost of omission (nats)", fontweight="normal")
    return figure


def _colour(row: Row) -> str:
    return ORANGE if row["rests_on_prior"] else BLUE


def _intervals(axes: Axes, full: Row, rows: Sequence[Row]) -> None:
    ends = np.array(
        [[row[f"{end}_without"] for end in ("lower", "median", "upper")] for row in rows]
    )
    # An interval that rests on a vague prior would squash the others, so it runs off the edge.
    reach = 2.5 * (full["upper"] - full["lower"]) or 1
    low = max(np.nanmin([full["lower"], *ends[:, 0]]), full["lower"] - reach)
    high = min(np.nanmax([full["upper"], *ends[:, 2]]), full["upper"] + reach)
    axes.axvspan(full["lower"], full["upper"], color=GREY, alpha=0.16, linewidth=0)
    axes.axvline(full["median"], color=GREY, linewidth=0.8)
    axes.plot([full["lower"], full["upper"]], [0, 0], color=INK)
    axes.plot(full["median"], 0, "D", color=INK, markersize=5)
    for y, (row, (lower, median, upper)) in enumerate(zip(rows, ends, strict=True), 1):
        axes.plot(np.clip([lower, upper], low, high), [y, y], color=_colour(row))
        marks = (
            (median, "o", low <= median <= high),
            (low, "<", lower < low),
            (high, ">", upper > high),
        )
        for x, marker, shown in marks:
            if shown:
                axes.plot(x, y, marker, color=_colour(row), markersize=4.5)
    labels = ["All the evidence", *(f"without {short(row['finding'], 24)}" for row in rows)]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(rows) + 0.7, -0.7)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.8g}"))
    axes.set_title(short(full["name"]))
