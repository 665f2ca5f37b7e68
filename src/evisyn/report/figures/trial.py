"""A trial's effects, and their sensitivity."""

from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from evisyn.arrays import Floats
from evisyn.designs.trial.outputs import benefit_sign
from evisyn.designs.trial.sensitivity import TippingMap
from evisyn.formats.trial_file import Trial
from evisyn.report.figures.style import BLUE, GREY, INK, ORANGE, new_figure, short
from evisyn.report.parts import Row
from evisyn.report.trial_words import percent_chance

_BANDS = (0, 0.5, 0.8, 0.9, 0.95, 0.975, 1)
_SHADES = ("#f3c98b", "#f4f6f8", "#d3e5f1", "#a3cae3", "#62a6cf", "#1f7fb8")


def _difference_axis(axes: Axes, trial: Trial, labels: Sequence[str]) -> None:
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    axes.set_yticks(-np.arange(len(labels)), labels)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    side = "above" if trial.outcome_is_good else "below"
    axes.set_xlabel(
        f"Difference in the risk of {short(trial.outcome, 40)}, in percentage points\n"
        f"({side} 0 favours {short(trial.experimental.name, 40)})"
    )


def effects(trial: Trial, draws: Mapping[str, Floats]) -> Figure:
    figure = new_figure(0.9 + 0.75 * len(draws))
    axes = figure.subplots()
    kernel = np.exp(-0.5 * (np.arange(-12, 13) / 4) ** 2)
    for row, values in enumerate(draws.values()):
        points = 100 * values
        first, lower, median, upper, last = np.quantile(points, [1e-4, 0.025, 0.5, 0.975, 1 - 1e-4])
        counts, edges = np.histogram(points, 160, (first, last))
        x, height = (edges[1:] + edges[:-1]) / 2, np.convolve(counts, kernel, "same")
        through_zero = np.union1d(x, np.clip(0, x[0], x[-1]))
        x, top = through_zero, np.interp(through_zero, x, 0.72 * height / height.max() - row)
        gain = benefit_sign(trial) * x
        for where, colour, label in ((gain >= 0, BLUE, "benefit"), (gain <= 0, ORANGE, "harm")):
            name = None if row else label
            axes.fill_between(
                x, -row, top, where.tolist(), color=colour, alpha=0.5, lw=0, label=name
            )
        axes.plot([lower, upper], [-row, -row], color=INK, linewidth=2)
        axes.plot(median, -row, "o", color=INK, markersize=5)
    _difference_axis(axes, trial, list(draws))
    figure.legend(loc="outside right upper")
    return figure


def forest(trial: Trial, rows: Sequence[Row], column: str) -> Figure:
    rows = [row for row in rows if "mean" in row]
    figure = new_figure(1.0 + 0.3 * len(rows))
    axes = figure.subplots()
    for index, row in enumerate(rows):
        colour = BLUE if row.get("estimand", "itt") == "itt" else INK
        axes.plot([100 * row["lower"], 100 * row["upper"]], [-index] * 2, color=colour, lw=1.6)
        axes.plot(100 * row["mean"], -index, "o" if colour == BLUE else "s", color=colour, ms=5)
    _difference_axis(axes, trial, [row[column] + " (!)" * (not row["reliable"]) for row in rows])
    axes.set_ylim(0.5 - len(rows), 0.5)
    right = axes.secondary_yaxis("right")
    right.set_yticks(-np.arange(len(rows)), [percent_chance(row["benefit"]) for row in rows])
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)
    axes.text(1.005, 1.02, "P(benefit)", transform=axes.transAxes, fontweight="bold")
    return figure


def tipping(trial: Trial, grid: TippingMap) -> Figure:
    figure = new_figure(4.6, 6.0)
    axes, logs = figure.subplots(), np.log2(grid.odds_ratios)
    colours = ListedColormap(_SHADES)
    benefit = grid.benefit.T.clip(1e-9, 1 - 1e-9)
    filled = axes.contourf(logs, logs, benefit, _BANDS, cmap=colours, norm=BoundaryNorm(_BANDS, 6))
    bar = figure.colorbar(filled, label="Probability of benefit", ticks=_BANDS)
    bar.set_ticklabels([f"{100 * level:g}%" for level in _BANDS])
    axes.plot(0, 0, "+", color=INK, markersize=12, markeredgewidth=1.6)
    ticks = logs[::2]
    labels = [f"{2**tick:g}" if tick >= 0 else f"1/{2**-tick:g}" for tick in ticks]
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    words = f"Odds of {short(trial.outcome)}, lost over followed, on"
    axes.set_xlabel(fill(f"{words} {short(trial.experimental.name)}", 60))
    axes.set_ylabel(fill(f"{words} {short(trial.control.name)}", 60))
    return figure
