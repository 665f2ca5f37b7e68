"""Figures of the value of information."""

from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
)

from evisyn.questions.voi.decision import Decided
from evisyn.questions.voi.evppi import RegressionCheck
from evisyn.questions.voi.problem import NET_BENEFIT
from evisyn.questions.voi.study_value import StudyValue
from evisyn.report.parts import Row
from evisyn.report.style import BLUE, GREY, INK, PALETTE, RED, SKY, new_figure, short
from evisyn.report.words import percent

_MOST_BARS, _MOST_ROWS, _MOST_COLUMNS, _MOST_PLANS = 20, 30, 16, 4
_DASHES = ((6, 1.5), (2.5, 1.2), (6, 1.2, 1, 1.2), (1, 1))


def _plain(value: float, position: object = None) -> str:
    text = f"{value:,.11g}" if 1e-4 <= abs(value) < 1e11 or value == 0 else f"{value:.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def _readable(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        top = np.abs(axis.get_view_interval()).max()
        unit = 1e9 if 5e9 <= top < 1e13 else 1e6 if 2e6 <= top < 5e9 else 1
        axis.set_major_formatter(FuncFormatter(lambda value, _, unit=unit: _plain(value / unit)))
        if unit > 1:
            words = "millions" if unit == 1e6 else "billions"
            axis.set_label_text(f"{axis.get_label_text()} ({words})".strip())


def _legend(axes: Axes, labels: Sequence[str], lines: Sequence[object], **options: object) -> None:
    """Given outright, since Matplotlib hides a label that starts with an underscore."""
    axes.legend(lines, [short(label) for label in labels], fontsize=8, **options)  # type: ignore[call-overload]


def _name(group: Sequence[str], length: int = 40) -> str:
    return short(", ".join(group), length)


def ranking(rows: Sequence[Row], perfect: float, units: str) -> Figure:
    rows = rows[:_MOST_BARS]
    figure = new_figure(1.0 + 0.22 * len(rows))
    axes = figure.subplots()
    values, errors = (np.array([row[key] for row in rows]) for key in ("value", "se"))
    places = np.arange(len(rows))
    axes.barh(places, values, 0.7, color=SKY)
    upper = np.minimum(values + 1.96 * errors, perfect)
    axes.hlines(places, np.maximum(values - 1.96 * errors, 0), upper, color=INK, linewidth=1)
    for place, row, end in zip(places, rows, upper, strict=True):
        share = percent(row["share"])
        axes.annotate(share, (end, place), (4, 0), textcoords="offset points", va="center", size=8)
    axes.axvline(perfect, color=GREY, linestyle="--", linewidth=1)
    axes.text(perfect, 1.01, "EVPI", transform=axes.get_xaxis_transform(), ha="center", size=8)
    axes.set_yticks(places, [_name(row["parameters"]) for row in rows])
    axes.tick_params(axis="y", length=0)
    axes.set(xlim=(0, 1.08 * perfect), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel(f"EVPPI: {short(units, 70)}")
    _readable(axes.xaxis)
    return figure


def heat_map(rows: Sequence[Row]) -> Figure:
    targets = list(dict.fromkeys(row["target"] for row in rows))[:_MOST_COLUMNS]
    cells = {(tuple(row["parameters"]), row["target"]): row["share"] for row in rows}
    groups = list(dict.fromkeys(group for group, _ in cells))
    groups.sort(key=lambda group: -sum(cells[group, target] for target in targets))
    groups = groups[:_MOST_ROWS]
    shares = np.array([[cells[group, target] for target in targets] for group in groups])
    slanted = max(map(len, targets)) * len(targets) > 75
    figure = new_figure(0.9 + 0.6 * slanted + 0.25 * len(groups), min(3 + 0.8 * len(targets), 8))
    axes = figure.subplots()
    shades = LinearSegmentedColormap.from_list("share", ["#f5f8fb", BLUE, "#00304d"])
    mesh = axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for (row, column), share in np.ndenumerate(shares):
        if share >= 0.005:
            colour = "white" if share > 0.35 else INK
            text = f"{100 * share:.0f}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", c=colour, size=8)
    axes.set_xticks(np.arange(len(targets)) + 0.5, [short(target, 18) for target in targets])
    axes.set_yticks(np.arange(len(groups)) + 0.5, [_name(group) for group in groups])
    axes.xaxis.tick_top()
    if slanted:
        for text_label in axes.get_xticklabels():
            text_label.set(rotation=40, ha="left", rotation_mode="anchor")
    axes.tick_params(length=0)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    bar = figure.colorbar(mesh, format=PercentFormatter(1), aspect=30, label="Share of EVPI")
    bar.ax.spines[:].set_visible(False)
    return figure


def checks(regressions: Sequence[Callable[[], RegressionCheck]]) -> Figure:
    found = [regression() for regression in regressions]
    columns = min(len(found), 3)
    rows = -(-len(found) // columns)
    figure = new_figure(0.5 + 1.9 * rows, 2 + 2 * columns)
    grid = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, check in zip(grid, found, strict=False):
        axes.errorbar(
            check.position, check.observed, 2 * check.error, fmt="o", c=INK, ms=2.5, elinewidth=0.6
        )
        axes.plot(check.position, check.fitted, color=BLUE, zorder=3)
        own = _name(check.parameters, 26)
        axes.set_xlabel(own if len(check.parameters) == 1 else f"Fit to {own}")
        _readable(axes.xaxis, axes.yaxis)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.tick_params(labelsize=7.5)
    for axes in grid[len(found) :]:
        axes.set_visible(False)
    title = f"Mean of {short(found[0].output, 20 + 22 * columns)}"
    figure.suptitle(title, x=0.01, ha="left", size=9.5, weight="bold")
    return figure


def thresholds(decided: Decided) -> Figure:
    sweep = decided.sweep
    assert sweep is not None and decided.threshold is not None
    figure = new_figure(4.0)
    left, right = figure.subplots(1, 2)
    curves = {"EVPI": sweep.perfect} | {_name(g): found for g, found in sweep.partial.items()}
    lines = []
    for found, colour in zip(curves.values(), (INK, *PALETTE), strict=False):
        lines += left.plot(sweep.thresholds, found.value, color=colour)
        ends = np.maximum(found.value - 1.96 * found.se, 0), found.value + 1.96 * found.se
        left.fill_between(sweep.thresholds, *ends, color=colour, alpha=0.12, linewidth=0)
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17), "ncols": 2}
    _legend(left, list(curves), lines, **below)
    left.set(ylabel="Net benefit per person", title="Value of information")
    left.set_ylim(bottom=0)
    shown = np.sort(np.argsort(-sweep.chances.max(axis=1))[: len(PALETTE)])
    lines = []
    # Dashes tell the options from the parameters on the left, and from each other in print.
    for option, colour, dashes in zip(shown, PALETTE, cycle(_DASHES)):
        lines += right.plot(sweep.thresholds, sweep.chances[option], color=colour, dashes=dashes)
        best = np.array(sweep.best) == option
        right.plot(sweep.thresholds[best], sweep.chances[option, best], "o", color=colour, ms=3)
    _legend(right, [decided.options[option] for option in shown], lines, **below)
    right.set(ylim=(-0.02, 1.02), ylabel="Chance of being best", title="Acceptability")
    right.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (left, right):
        axes.axvline(decided.threshold, color=GREY, linestyle=":", linewidth=1)
        axes.set_xlabel("Threshold (cost per unit of effect)")
        axes.margins(x=0.01)
    _readable(left.xaxis, left.yaxis, right.xaxis)
    return figure


def evsi(studies: Sequence[StudyValue], target: str, units: str) -> Figure:
    figure = new_figure(3.4)
    axes = figure.subplots()
    lines = []
    for study, colour in zip(studies, cycle(PALETTE)):
        curve = study.curves[target]
        sizes = np.geomspace(curve.sizes[0], curve.sizes[-1], 200)
        values, errors = curve(sizes), 1.96 * curve.se(sizes)
        lines += axes.plot(sizes, values, color=colour)
        lower = np.maximum(values - errors, 0)
        axes.fill_between(sizes, lower, values + errors, color=colour, alpha=0.15, linewidth=0)
        axes.plot(curve.sizes, curve.values, "o", color=colour, markersize=3)
        axes.axhline(curve.limit, color=colour, linestyle="--", linewidth=1)
    lines += axes.plot([], color=GREY, linestyle="--", linewidth=1)
    axes.set(xscale="log", xlabel="Sample size, n (log scale)", ylabel=f"EVSI: {short(units, 42)}")
    smallest, largest = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if largest < 2000 * smallest else (1,)))
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_formatter(FuncFormatter(_plain))
    axes.xaxis.set_minor_formatter(NullFormatter())
    _readable(axes.yaxis)
    labels = [*(study.name for study in studies), "Limit (EVPPI)"]
    _legend(axes, labels, lines, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def sampling(studies: Sequence[StudyValue]) -> Figure:
    studies = sorted(studies, key=lambda study: -study.priced[0].best.net_benefit)[:_MOST_PLANS]
    figure = new_figure(0.5 + 2.6 * len(studies))
    for study, (left, right) in zip(
        studies, figure.subplots(len(studies), 2, squeeze=False), strict=True
    ):
        first = study.priced[0].plan
        # Past a few times the good sizes there is only cost to see.
        reach = 3 * max(priced.best.n_upper for priced in study.priced) or first.sizes[-1]
        sizes = first.sizes[first.sizes <= max(reach, 20)]
        sizes = sizes[np.unique(np.geomspace(1, len(sizes), 300).round().astype(int)) - 1]
        lines, labels = left.plot(sizes, first.cost(sizes), color=RED, linestyle="--"), ["Cost"]
        by_rate = sorted(study.priced, key=lambda priced: -priced.plan.rate)
        for priced, colour in zip(by_rate, cycle(c for c in PALETTE if c != RED)):
            plan, best = priced.plan, priced.best
            net = plan.benefit(sizes) - plan.cost(sizes)
            lines += left.plot(sizes, plan.benefit(sizes), color=colour)
            paid = priced.target != NET_BENEFIT
            labels.append(f"Benefit, paying {_plain(plan.rate)}" if paid else "Benefit")
            right.plot(sizes, net, color=colour, linewidth=1)
            errors = 1.96 * plan.rate * plan.curve.se(sizes)
            right.fill_between(sizes, net - errors, net + errors, color=colour, alpha=0.12, lw=0)
            if best.n:
                good = (sizes >= best.n_lower) & (sizes <= best.n_upper)
                right.plot(sizes[good], net[good], color=colour, linewidth=3)
                right.plot(best.n, best.net_benefit, "o", color=INK, markersize=4)
                peak, text = (best.n, best.net_benefit), f"n = {best.n:,}"
                right.annotate(text, peak, (-6, 5), textcoords="offset points", size=8)
        right.axhline(0, color=GREY, linewidth=0.8)
        right.margins(y=0.12)
        left.set(title=short(study.name, 44), ylabel="Cost and benefit")
        left.set_ylim(bottom=0)
        right.set_ylabel("Net benefit")
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.22), "ncols": 2}
        _legend(left, labels, lines, **(below if len(lines) > 2 else {"loc": "best"}))
        for axes in (left, right):
            axes.set(xlabel="Sample size, n", xlim=(0, sizes[-1] * 1.02))
            _readable(axes.xaxis, axes.yaxis)
    return figure
