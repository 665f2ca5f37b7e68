"""Density strips: darker where the posterior is denser."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from evisyn.arrays import Floats
from evisyn.report.style import BLUE, INK, new_figure, short

_BINS = 120


def strips(names: Sequence[str], values: Floats) -> Figure:
    """One strip for each row of draws, each on its own scale."""
    columns = 1 if len(names) < 4 else 2
    rows = -(-len(names) // columns)
    figure = new_figure(0.25 + 0.58 * rows)
    grid = figure.subplots(rows, columns, squeeze=False).T.ravel()
    shades = LinearSegmentedColormap.from_list("strip", ["white", BLUE])
    kernel = np.exp(-0.5 * (np.arange(-9, 10) / 3) ** 2)
    for axes, name, draws in zip(grid, names, values, strict=False):
        axes.set_yticks([0.5], [short(name, 20)], fontweight="bold")
        axes.tick_params(axis="y", length=0)
        axes.tick_params(axis="x", labelsize=7.5)
        axes.spines["left"].set_visible(False)
        draws = draws[np.abs(draws) < 1e300]
        if not len(draws):
            continue
        first, lower, median, upper, last = np.quantile(draws, [0.001, 0.025, 0.5, 0.975, 0.999])
        first, last = max(first, 2 * lower - upper), min(last, 2 * upper - lower)
        if last - first > 1e-9 * abs(last):
            counts = np.histogram(draws, _BINS, (first, last))[0]
            density = np.convolve(counts, kernel, "same") / np.convolve(
                np.ones(_BINS), kernel, "same"
            )
            axes.imshow(
                density[None],
                shades,
                vmin=0,
                extent=(first, last, 0, 1),
                aspect="auto",
                interpolation="none",
            )
        axes.vlines([lower, upper], 0, 1, color=INK, linewidth=0.8)
        axes.vlines([median], 0, 1, color=INK, linewidth=2)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.8g}"))
    for axes in grid[len(names) :]:
        axes.set_visible(False)
    return figure
