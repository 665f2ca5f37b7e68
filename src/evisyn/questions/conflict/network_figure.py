"""Each finding's part in a network's data conflict."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from evisyn.report.bar_charts import MAX_ROWS, bars, label_rows, rows_figure
from evisyn.report.parts import Row
from evisyn.report.style import BLUE, INK, RED
from evisyn.report.words import number


def conflict_plot(rows: Sequence[Row]) -> Figure:
    rows = rows[:MAX_ROWS]
    figure = rows_figure(len(rows))
    axes = figure.subplots()
    values = [row["contribution"] for row in rows]
    bars(axes, values, [number(v, 2) for v in values], [RED if v > 0 else BLUE for v in values])
    axes.axvline(0, color=INK, linewidth=0.8)
    label_rows(axes, [f"{row['name']} = {row['value']}" for row in rows])
    axes.set_xlabel("Contribution to the conflict measure (nats)")
    return figure
