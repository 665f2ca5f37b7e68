"""Figures about a hypothesis and the findings that bear on it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from evisyn.arrays import Floats
from evisyn.questions.explain.hypothesis_words import label, telling_subsets
from evisyn.questions.explain.measures import CLEAR_ERRORS, Subsets, WhatIf
from evisyn.report.bar_charts import MAX_PANELS, MAX_ROWS, MAX_STATES, bars, label_rows, rows_figure
from evisyn.report.parts import Row
from evisyn.report.style import BLUE, GREY, INK, ORANGE, RED, new_figure, short
from evisyn.report.words import chance, number

_COLOURS = {"supports": BLUE, "opposes": RED}


def _probability_ticks(axes: Axes) -> None:
    """A narrow range has long labels, and so room for fewer."""
    narrow = np.ptp(axes.get_xlim()) < 0.02
    axes.xaxis.set_major_locator(MaxNLocator(4 if narrow else 8, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:.12g}")


def posterior_plot(rows: Sequence[Row], target: str) -> Figure:
    rows = rows[:MAX_ROWS]
    figure = new_figure(0.75 + 0.36 * len(rows))
    axes = figure.subplots()
    for offset, key, name, colour in (
        (-0.19, "prior", "Before the findings", GREY),
        (0.19, "probability", "Given the findings", BLUE),
    ):
        values = [row[key] for row in rows]
        bars = axes.barh(np.arange(len(rows)) + offset, values, 0.36, color=colour, label=name)
        axes.bar_label(bars, list(map(chance, values)), padding=3, size=8)
    label_rows(axes, [row["state"] for row in rows])
    axes.set(xlim=(0, 1.1), xlabel=f"Probability of each state of {short(target)}")
    figure.legend(loc="outside right upper")
    return figure


def findings_plot(rows: Sequence[Row], claim: str, prior: float, posterior: float) -> Figure:
    rows = rows[:MAX_ROWS]
    figure = rows_figure(len(rows), 1.05)
    left, right = figure.subplots(1, 2, width_ratios=[5, 2], sharey=True)
    colours = [_COLOURS.get(row["direction"], GREY) for row in rows]
    starts = np.array([row["probability_without"] for row in rows])
    span = np.ptp(np.nan_to_num([*starts, prior, posterior], nan=posterior))
    keys = [left.axvline(posterior, color=INK, linewidth=1, label="All the evidence")]
    if not np.isnan(prior):
        keys.append(left.axvline(prior, color=GREY, linewidth=1, linestyle=":", label="Prior"))
    for y, (start, colour) in enumerate(zip(starts, colours, strict=True)):
        left.plot(start, y, "o", color=colour, markersize=5)
        if abs(start - posterior) > 0.025 * span:
            style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 1}
            left.annotate("", (posterior, y), (start, y), arrowprops=style)
    keys += [Line2D([], [], color=c, marker="o", label=d.title()) for d, c in _COLOURS.items()]
    label_rows(left, [label(row) for row in rows])
    left.set_xlabel(f"P({short(claim, 48)}) without the finding")
    left.set_xlim(np.clip(left.get_xlim(), -0.01, 1.01).tolist())
    _probability_ticks(left)
    costs = [row["cost_of_omission"] for row in rows]
    bars(right, costs, [number(round(cost, 12), 2) for cost in costs], colours)
    right.set(xlim=(0, 1.2 * right.get_xlim()[1]), xlabel="Cost of omission (nats)")
    right.xaxis.set_major_locator(MaxNLocator(3))
    right.tick_params(axis="y", length=0)
    figure.legend(handles=keys, loc="outside upper center", ncols=4)
    return figure


def what_if_plot(
    what_ifs: Sequence[WhatIf],
    state: int,
    claim: str,
    posterior: float,
    level: float | None = None,
    is_probability: bool = True,
) -> Figure:
    what_ifs = what_ifs[:MAX_PANELS]
    columns = 2 if len(what_ifs) == 4 else min(len(what_ifs), 3)
    rows = -(-len(what_ifs) // columns)
    figure = new_figure(0.5 + (1.5 if rows > 1 else 2.1) * rows, 8 if columns > 1 else 5)
    grid = figure.subplots(rows, columns, squeeze=False, sharey=True).ravel()
    for axes, what_if in zip(grid, what_ifs, strict=False):
        chances = what_if.probabilities[:, state]
        if isinstance(what_if.observed, str):
            _state_bars(axes, what_if, chances)
        else:
            axes.plot(what_if.values, chances, color=BLUE, marker="o", markersize=3)
            if what_if.bounds is not None:
                axes.vlines(np.array(what_if.values), *what_if.bounds, color=BLUE, linewidth=0.8)
            axes.plot(what_if.observed, posterior, "D", color=ORANGE, zorder=3)
            axes.xaxis.set_major_locator(MaxNLocator(5))
        if level is not None and is_probability:
            axes.axhline(level, color=GREY, linewidth=1, linestyle=":")
        axes.set_title(short(what_if.finding, 26))
    if is_probability:
        highest = (w.probabilities[:, state] for w in what_ifs)
        top = 1.17 * np.nan_to_num(np.hstack([posterior, level or 0, *highest])).max() or 1
        grid[0].set_ylim(0, top)
        grid[0].set_yticks([y for y in grid[0].get_yticks() if y <= min(top, 1.001)])
    for axes in grid[len(what_ifs) :]:
        axes.set_visible(False)
    figure.supylabel(f"P({short(claim)})" if is_probability else short(claim), size=9)
    return figure


def _state_bars(axes: Axes, what_if: WhatIf, chances: Floats) -> None:
    seen = np.array([value == what_if.observed for value in what_if.values])
    shown = np.arange(len(chances))
    if len(shown) > MAX_STATES:
        ranked = np.argsort(np.nan_to_num(chances))
        shown = np.unique([*ranked[: MAX_STATES // 2], *ranked[-MAX_STATES // 2 :], *shown[seen]])
    colours = [ORANGE if seen[index] else BLUE for index in shown]
    bars = axes.bar(range(len(shown)), np.nan_to_num(chances[shown]), 0.6, color=colours)
    axes.bar_label(bars, [number(value, 2) for value in chances[shown]], padding=2, size=7)
    labels = [short(str(what_if.values[index]), 14) for index in shown.tolist()]
    crowded = len(labels) * max(map(len, labels)) > 30
    slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(len(shown)), labels, size=7.5, **slant)  # type: ignore[arg-type]


def min_max_plot(rows: Sequence[Row], claim: str, posterior: float) -> Figure:
    figure = rows_figure(len(rows))
    axes = figure.subplots()
    for y, row in enumerate(rows):
        axes.plot([row["min"], row["max"]], [y, y], "|-", color=BLUE, linewidth=2, markersize=8)
    axes.axvline(posterior, color=INK, linewidth=1, label="Now")
    label_rows(axes, [row["variable"] for row in rows])
    axes.set_xlabel(f"P({short(claim, 48)}) after observing the variable")
    _probability_ticks(axes)
    figure.legend(loc="outside right upper")
    return figure


def subsets_plot(
    subsets: Subsets, state: int, claim: str, versus: str | None, errors: Floats | None = None
) -> Figure:
    """`errors`, if the two ratios are simulated, has a row of Monte Carlo errors for each."""
    rows = [row for row in telling_subsets(subsets, state, 32) if row]
    rows.sort(key=lambda row: -np.nan_to_num(subsets.normalised_likelihoods[row, state]))
    count = len(subsets.findings)
    figure = new_figure(1.5 + 0.19 * len(rows))
    members, *panels = figure.subplots(1, 3, sharey=True, width_ratios=[max(count, 3), 10, 10])
    for y, row in enumerate(rows):
        inside = [bit for bit in range(count) if row >> bit & 1]
        members.plot(range(count), [y] * count, "o", color=GREY, alpha=0.25, markersize=5)
        members.plot(inside, [y] * len(inside), "o-", color=INK, markersize=5, linewidth=0.8)
    members.set_xticks(range(count), [short(name, 14) for name in subsets.findings], rotation=90)
    members.set(xlim=(-0.6, count - 0.4), ylim=(len(rows) - 0.4, -0.6), yticks=[])
    members.tick_params(length=0)
    members.spines[:].set_visible(False)
    labels = (
        f"Normalised likelihood of\n{short(claim)}",
        f"Bayes factor against\n{short(versus or 'its negation')}",
    )
    measures = (subsets.normalised_likelihoods, subsets.bayes_factors)
    errors = np.zeros((2, 2**count)) if errors is None else errors
    for axes, values, error, title in zip(panels, measures, errors, labels, strict=True):
        _ratios(axes, values[rows, state], CLEAR_ERRORS * error[rows])
        axes.set_xlabel(title)
    return figure


def _ratios(axes: Axes, ratios: Floats, noise: Floats) -> None:
    """On a log scale. Zero and infinity are arrows at the edge."""
    usable = ratios[(ratios > 1e-100) & (ratios < 1e100)]
    low, high = usable.min(initial=0.9), usable.max(initial=1.1)
    margin = (high / low) ** 0.08
    for y, ratio in enumerate(ratios):
        if np.isnan(ratio):
            axes.annotate(
                "n/a", (1, y), (4, 0), textcoords="offset points", va="center", color=GREY
            )
            continue
        end = np.clip(ratio, low / margin, high * margin)
        colour = GREY if np.isclose(ratio, 1, atol=noise[y]) else BLUE if ratio > 1 else RED
        marker = "<" if ratio < end else ">" if ratio > end else "o"
        axes.plot([1, end], [y, y], color=colour, marker=marker, markevery=[1], markersize=4)
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.set(xscale="log", xlim=(low / margin**1.3, high * margin**1.3))
    narrow = MaxNLocator(5, steps=[1, 2, 5, 10]) if high / low < 6 else LogLocator(subs=(1, 2, 5))
    axes.xaxis.set_major_locator(narrow if high / low < 100 else LogLocator(numticks=5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(axis="x", which="minor", length=0)
    axes.spines["left"].set_visible(False)
