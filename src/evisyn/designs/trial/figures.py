"""A trial's effects, and their sensitivity."""

from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from evisyn.arrays import Floats
from evisyn.designs.trial.outputs import benefit_sign
from evisyn.designs.trial.sensitivity import TippingMap
from evisyn.designs.trial.words import percent_chance
from evisyn.formats.project.trial_file import Trial
from evisyn.report.parts import Row
from evisyn.report.style import BLUE, GREY, INK, ORANGE, new_figure, short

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
    """A map if both arms lost patients, and otherwise a curve."""
    words = f"Odds of {short(trial.outcome)}, lost over followed, on"
    labels = [fill(f"{words} {short(arm.name)}", 60) for arm in (trial.experimental, trial.control)]
    varying = [axis for axis in (0, 1) if np.ptp(grid.benefit, axis=axis).any()]
    figure = new_figure(3.2 if len(varying) == 1 else 4.6, 6.0)
    axes, logs = figure.subplots(), np.log2(grid.odds_ratios)
    ticks = logs[::2], [f"{2**x:g}" if x >= 0 else f"1/{2**-x:g}" for x in logs[::2]]
    axes.set_xticks(*ticks)
    low, high = map(percent_chance, (grid.benefit.min(), grid.benefit.max()))
    axes.set_title(f"Probability of benefit: {low if low == high else f'{low} to {high}'}")
    if len(varying) == 1:
        curve = grid.benefit.mean(axis=1 - varying[0])
        axes.plot(logs, curve)
        axes.plot(0, np.interp(0, logs, curve), "+", color=INK, markersize=12, markeredgewidth=1.6)
        axes.set(xlabel=labels[varying[0]], ylim=(-0.02, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        return figure
    benefit, norm = grid.benefit.T.clip(1e-9, 1 - 1e-9), BoundaryNorm(_BANDS, 6)
    filled = axes.contourf(logs, logs, benefit, _BANDS, cmap=ListedColormap(_SHADES), norm=norm)
    bar = figure.colorbar(filled, ticks=_BANDS)
    bar.set_ticklabels([f"{100 * level:g}%" for level in _BANDS])
    axes.plot(0, 0, "+", color=INK, markersize=12, markeredgewidth=1.6)
    axes.set_yticks(*ticks)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    return figure
