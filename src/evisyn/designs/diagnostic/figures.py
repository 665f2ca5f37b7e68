"""The probability of disease after each pattern of results, with and without independence."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from evisyn.arrays import Floats
from evisyn.designs.diagnostic.study import PatternCounts
from evisyn.phrases import counted
from evisyn.report.parts import Row
from evisyn.report.style import BLUE, GREY, INK, ORANGE, new_figure, short

# Colour, marker and line, so that the models also differ in black and white.
_LOOKS = {
    "independent": (ORANGE, "s", "--"),
    "dependent": (BLUE, "o", "-"),
    "averaged": (GREY, "D", ":"),
    "smoothed": (INK, "D", "-"),
}
_BINS = 400
_GAPS = {"wspace": 0.08, "hspace": 0.08}


def _label(study: PatternCounts, row: Row) -> str:
    results = study.results[study.patterns.index(row["results"])]
    shown = [short(levels[i], 12) for levels, i in zip(study.levels, results, strict=True)]
    shown = ["\u2212" if level == "-" else level for level in shown]
    if len(shown) <= 2:
        text = ", ".join(f"{short(t, 14)} {s}" for t, s in zip(study.tests, shown, strict=True))
    else:
        text = " ".join(shown)
    return f"{short(row['population'], 14)}: {text}" if row["population"] else text


def _mark_threshold(axes: Axes, threshold: float | None) -> None:
    if threshold is not None:
        axes.axvline(threshold, color=INK, linewidth=0.8, linestyle=":", label="threshold")


def _finish(figure: Figure, axes: Axes, study: PatternCounts) -> Figure:
    handles, labels = axes.get_legend_handles_labels()
    order = ", ".join(short(test, 12) for test in study.tests)
    title = f"Results in the order {order}" if len(study.tests) > 2 else None
    figure.legend(handles, labels, loc="outside upper center", ncols=4, title=title)
    return figure


def densities(
    study: PatternCounts,
    rows: Sequence[Row],
    panels: Sequence[Mapping[str, Floats]],
    threshold: float | None,
) -> Figure:
    """One panel for each pattern, with one curve for each model."""
    height = -(-len(rows) // 2)
    figure = new_figure(0.6 + 1.8 * height)
    grid = figure.subplots(height, 2, squeeze=False, gridspec_kw=_GAPS).ravel()
    for axes, row, models in zip(grid, rows, panels, strict=False):
        ends = np.quantile(np.concatenate(list(models.values())), [0.001, 0.999])
        margin = 0.25 * (ends[1] - ends[0]) + 1e-4
        low, high = max(ends[0] - margin, 0), min(ends[1] + margin, 1)
        for name, draws in models.items():
            counts, edges = np.histogram(draws, _BINS, (low, high))
            step = edges[1] - edges[0]
            width = max(draws.std() * len(draws) ** -0.2 / step, 2)
            density = gaussian_filter1d(counts / len(draws) / step, width, mode="reflect")
            colour, _, line = _LOOKS[name]
            axes.plot(edges[1:] - step / 2, density, line, color=colour, label=name)
            axes.fill_between(edges[1:] - step / 2, density, color=colour, alpha=0.12, linewidth=0)
        _mark_threshold(axes, threshold)
        axes.set(xlim=(low, high), ylim=(0, None), yticks=[])
        axes.locator_params(axis="x", nbins=5)
        axes.set_title(f"{_label(study, row)}  ({counted(row['patients'], 'patient')})")
        axes.spines["left"].set_visible(False)
    for axes in grid[len(rows) :]:
        axes.set_visible(False)
    figure.supxlabel("Probability of disease", fontsize=9)
    return _finish(figure, grid[0], study)


def intervals(
    study: PatternCounts, groups: Sequence[Sequence[Row]], threshold: float | None
) -> Figure:
    """One group of intervals for each pattern: a row for each model."""
    figure = new_figure(1.0 + (0.22 + 0.11 * len(groups[0])) * len(groups))
    axes = figure.subplots()
    for y, rows in enumerate(groups):
        means = {row["model"]: row["mean"] for row in rows}
        if len(rows) > 1:
            gap = means["independent"], means["smoothed" if "smoothed" in means else "dependent"]
            axes.fill_between(gap, y - 0.4, y + 0.4, color=ORANGE, alpha=0.18, linewidth=0)
        for i, row in enumerate(rows):
            colour, marker, _ = _LOOKS[row["model"]]
            at = y + 0.25 * (i - (len(rows) - 1) / 2)
            name = row["model"] + " (headline)" * (row["headline"] and len(rows) > 1)
            axes.hlines(at, row["lower"], row["upper"], color=colour, linewidth=1.6)
            label = name if y == 0 else None
            axes.plot(row["mean"], at, marker, color=colour, ms=4.5, label=label, clip_on=False)
        if y:
            axes.axhline(y - 0.5, color=GREY, linewidth=0.3)
    _mark_threshold(axes, threshold)
    axes.set(xlim=(0, 1), ylim=(len(groups) - 0.5, -0.5), xlabel="Probability of disease")
    axes.set_yticks(range(len(groups)), [_label(study, rows[0]) for rows in groups])
    counts = axes.secondary_yaxis("right")
    counts.set_yticks(range(len(groups)), [counted(r[0]["patients"], "patient") for r in groups])
    for side, name in [(axes, "left"), (counts, "right")]:
        side.tick_params(axis="y", length=0, pad=8)
        side.spines[name].set_visible(False)
    return _finish(figure, axes, study)
