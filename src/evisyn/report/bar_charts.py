"""Charts with a labelled row for each finding or variable."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evisyn.report.style import new_figure, short

MAX_ROWS, MAX_PANELS, MAX_STATES = 15, 9, 8


def rows_figure(count: int, extra: float = 0.75) -> Figure:
    return new_figure(extra + 0.25 * count)


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), [short(label) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def bars(axes: Axes, values: Sequence[float], texts: Sequence[str], colour: Sequence[str]) -> None:
    lengths = np.nan_to_num(values, posinf=0)
    axes.bar_label(
        axes.barh(range(len(values)), lengths, 0.6, color=colour), texts, padding=3, size=8
    )
    low, high = min(lengths.min(), 0), max(lengths.max(), 0)
    room = 0.18 * (high - low) or 1
    axes.set_xlim(low - room * (low < 0), high + room)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter("{x:g}")
