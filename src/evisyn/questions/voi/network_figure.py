"""The mutual information of each variable with a hypothesis."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from evisyn.report.bar_charts import MAX_ROWS, bars, label_rows, rows_figure
from evisyn.report.parts import Row
from evisyn.report.style import BLUE, short
from evisyn.report.words import percent


def information_plot(rows: Sequence[Row]) -> Figure:
    rows = rows[:MAX_ROWS]
    figure = rows_figure(len(rows))
    axes = figure.subplots()
    bars(axes, [row["value"] for row in rows], [percent(row["share"]) for row in rows], [BLUE])
    label_rows(axes, [", ".join(row["parameters"]) for row in rows])
    axes.set_xlabel(f"Mutual information with {short(rows[0]['target'])} (nats)")
    return figure
