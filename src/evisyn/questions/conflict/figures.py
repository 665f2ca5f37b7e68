"""The conflict plot, direct against indirect evidence, randomised p-values, and leverage."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from evisyn.arrays import Floats
from evisyn.questions.conflict.checks import LEVEL, Check, RandomisedCheck, SplitCheck
from evisyn.questions.conflict.deviance import SourceDeviance
from evisyn.questions.conflict.words import CHECK_NAMES, RankedCheck, clearest, comparison, stated_p
from evisyn.report.style import BLUE, GREY, INK, ORANGE, RED, SKY, WIDTH, new_figure, short

_MAX_ROWS, _SMALLEST_SHOWN, _MAX_LABELS = 20, 1e-4, 8
_COLOURS = {"conflict": RED, "possible": ORANGE, "prior": GREY, "weak": SKY, "": BLUE}
_MEANINGS = {
    "conflict": "conflict",
    "possible": "possible conflict",
    "prior": "at odds with a prior",
    "weak": "says little",
}
_MARKERS = {"source": "o", "split": "s", "score": "D", "score-randomised": "^"}
_SIDES = (BLUE, ORANGE)
_PLAIN = FuncFormatter(lambda x, _: f"{x:,.8g}")


def _beside(finding: RankedCheck, two_lines: bool) -> str:
    """Without its interval if too long, since a number cut short is a wrong number."""
    text = comparison(finding.check)
    if two_lines:
        text = re.sub(", (?=indirect|predicted)", "\n", text)
    fits = max(map(len, text.split("\n"))) <= 60
    return text if fits else re.sub(r" \([^()]* to [^()]*\)", "", text)


def _rows(findings: Sequence[RankedCheck]) -> dict[str, list[RankedCheck]]:
    """By label. A source shares its row with a node, if it is the direct evidence on just one."""
    nodes: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for check, *_ in findings:
        if check.method != "source":
            nodes[check.sources].add(check.name)
    predicted = {check.sources for check, *_ in findings if check.method == "source"}
    rows: dict[str, list[RankedCheck]] = defaultdict(list)
    for finding in findings:
        name, sources = finding.check.name, finding.check.sources
        if sources in predicted and len(nodes[sources]) == 1:
            name = f"{sources[0]} on {min(nodes[sources])}"
        rows[name].append(finding)
    return rows


def ranking(findings: Sequence[RankedCheck]) -> Figure:
    """One row for each source or node, in the order given, with a mark for each of its checks."""
    rows = _rows(findings)
    shown = list(rows.items())[:_MAX_ROWS]
    methods = [m for m in _MARKERS if any(finding.check.method == m for finding in findings)]
    verdicts = [v for v in _MEANINGS if any(f.verdict == v for _, row in shown for f in row)]
    most = max(len(row) for _, row in shown)
    legends = (len(methods) > 1) + bool(verdicts)
    figure = new_figure(0.65 + 0.28 * legends + (0.24 if most == 1 else 0.4) * len(shown))
    axes = figure.subplots()
    smallest = max(min(findings[0].p / 2, 0.005), _SMALLEST_SHOWN)
    for y, (_, row) in enumerate(shown):
        if y % 2 == 0:
            axes.axhspan(y - 0.5, y + 0.5, color=GREY, alpha=0.1, linewidth=0)
        for index, finding in enumerate(sorted(row, key=lambda f: methods.index(f.check.method))):
            height = y + 0.2 * (index - (len(row) - 1) / 2)
            error, colour = 2 * (finding.check.mcse or 0), _COLOURS[finding.verdict]
            ends = np.clip([finding.p - error, finding.p + error], smallest, 1)
            axes.plot(ends, [height] * 2, color=colour, linewidth=1.1)
            position, marker = max(finding.p, smallest), _MARKERS[finding.check.method]
            axes.plot(position, height, marker, color=colour, markersize=4.5)
    axes.axvline(LEVEL, color=GREY, linewidth=0.8, linestyle="--")
    axes.set(xscale="log", xlim=(1.2, smallest / 1.3), ylim=(len(shown) - 0.5, -0.5))
    ticks = [p for p in (1, 0.2, LEVEL, 0.01, 0.001, _SMALLEST_SHOWN) if p >= smallest]
    axes.set_xticks(ticks, [f"{'≤' * (p == _SMALLEST_SHOWN)}{p:g}" for p in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    hidden = f"; {len(rows) - len(shown)} more rows have larger p" * (len(rows) > len(shown))
    axes.set_xlabel(f"Two-sided p (log scale{hidden})")
    axes.set_yticks(range(len(shown)), [short(label, 30) for label, _ in shown])
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    words = axes.secondary_yaxis("right")
    words.set_yticks(range(len(shown)), [_beside(clearest(row), most > 1) for _, row in shown])
    words.tick_params(length=0, pad=6, labelsize=8)
    words.spines["right"].set_visible(False)
    if len(methods) > 1:
        marks = [Line2D([], [], color=INK, marker=_MARKERS[m], ls="", ms=4.5) for m in methods]
        _legend(figure, marks, [CHECK_NAMES[method] for method in methods])
    if verdicts:
        colours = [Patch(color=_COLOURS[verdict]) for verdict in verdicts]
        _legend(figure, colours, [_MEANINGS[verdict] for verdict in verdicts], below=True)
    return figure


def _legend(
    figure: Figure, keys: Sequence[Artist], labels: Sequence[str], *, below: bool = False
) -> None:
    figure.legend(
        keys,
        labels,
        loc="outside lower center" if below else "outside upper center",
        ncols=len(keys),
        handlelength=0.9,
        handletextpad=0.5,
    )


def _panels(checks: Sequence[Check], titles: Sequence[str]) -> tuple[Figure, Sequence[Axes]]:
    count = len(checks)
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(0.35 + (2.1 if count == 1 else 1.65) * rows, 4.5 if count == 1 else WIDTH)
    figure.set_layout_engine("constrained", wspace=0.1, hspace=0.09)
    grid = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for check, title, axes in zip(checks, titles, grid, strict=True):
        axes.set_title(short(title, 16))
        axes.set_title(stated_p(check), loc="right", fontweight="normal", fontsize=9)
    return figure, grid


def _density(draws: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Over the draws' own range, and with a peak of 1, so that narrow and wide curves both show."""
    first, last = np.clip(np.quantile(draws, (0.0005, 0.9995)), low, high)
    counts, edges = np.histogram(draws, 100, (first, last))
    kernel = np.exp(-0.5 * (np.arange(-12, 13) / 4) ** 2)
    smooth = np.convolve(counts, kernel, "same") / np.convolve(np.ones(100), kernel, "same")
    return (edges[1:] + edges[:-1]) / 2, smooth / smooth.max()


def splits(checks: Sequence[SplitCheck]) -> Figure:
    figure, grid = _panels(checks, [check.element for check in checks])
    for check, axes in zip(checks, grid, strict=True):
        sides = (check.direct, check.indirect)
        low = min(side.lower - 0.8 * (side.median - side.lower) for side in sides)
        high = max(side.upper + 0.8 * (side.upper - side.median) for side in sides)
        for draws, side, colour, y in zip(check.draws, sides, _SIDES, (-0.1, -0.2), strict=True):
            x, density = _density(draws, low, high)
            axes.fill_between(x, density, color=colour, alpha=0.2, linewidth=0)
            axes.plot(x, density, color=colour, linewidth=1.3)
            axes.plot([side.lower, side.upper], [y, y], color=colour, linewidth=1.5)
            axes.plot(side.median, y, "o", color=colour, markersize=3.5)
        axes.set(yticks=[], ylim=(-0.3, 1.05))
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axes.xaxis.set_major_formatter(_PLAIN)
    _legend(figure, [Patch(color=colour) for colour in _SIDES], ["Direct", "Indirect"])
    return figure


def randomised(checks: Sequence[RandomisedCheck]) -> Figure:
    figure, grid = _panels(checks, [check.name for check in checks])
    for check, axes in zip(checks, grid, strict=True):
        axes.hist(check.p_values, 20, range=(0, 1), density=True, color=BLUE, edgecolor="white")
        axes.axhline(1, color=INK, linewidth=0.7, linestyle="--")
        axes.set_xlim(0, 1)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    figure.supxlabel("Randomised p-value", fontsize=9)
    figure.supylabel("Density", fontsize=9)
    return figure


def leverage(sources: Sequence[SourceDeviance]) -> Figure:
    """A few sources are all named; of many, the worst of those that fit poorly."""
    points = np.array([max(source.points, 1) for source in sources])
    deviance = np.array([max(source.residual_deviance, 0) for source in sources]) / points
    height = np.array([source.leverage for source in sources]) / points
    residual = np.sqrt(deviance) * [source.sign for source in sources]
    figure = new_figure(3.3, 7)
    axes = figure.subplots()
    for total in (1, 2, 3):
        x = np.linspace(-np.sqrt(total), np.sqrt(total), 100)
        axes.plot(x, total - x**2, color=GREY, linewidth=0.8, linestyle="-" if total == 3 else ":")
        axes.text(0, total + 0.04, str(total), color=GREY, ha="center", fontsize=8)
    outside = deviance + height > 3
    colours = np.where(outside, RED, BLUE)
    axes.scatter(residual, height, 24, colours, edgecolors="white", linewidths=0.4, zorder=3)
    count = len(sources) if len(sources) <= _MAX_LABELS else min(int(outside.sum()), _MAX_LABELS)
    named = np.argsort(-deviance - height)[:count]
    ends = [1.1 * max((side * residual).max(), 1.75) for side in (-1, 1)]
    top, room = max(height.max() + 0.3, 3.3), [0.03 * sum(ends)] * 2
    for k, side in enumerate((-1, 1)):
        own = np.array([index for index in named.tolist() if sources[index].sign == side])
        if len(own):
            labels = [short(sources[index].name, 20) for index in own.tolist()]
            _name_points(axes, labels, residual[own], height[own], side * ends[k], 0.07 * top)
            room[k] = sum(ends) * (0.03 + 0.016 * max(map(len, labels)))
    axes.set(xlim=(-ends[0] - room[0], ends[1] + room[1]), ylim=(min(height.min(), 0) - 0.1, top))
    axes.set(xlabel="Deviance residual", ylabel="Leverage")
    return figure


def _name_points(
    axes: Axes, labels: Sequence[str], x: Floats, y: Floats, column: float, spacing: float
) -> None:
    """Points often coincide, so their names go in a column, ordered to keep the lines apart."""
    middle = max(y.mean(), spacing * len(y) / 2)
    for place, index in enumerate(np.argsort((y - middle) / np.abs(column - x))):
        axes.annotate(
            labels[index],
            (x[index], y[index]),
            (column, middle + spacing * (place - (len(y) - 1) / 2)),
            ha="left" if column > 0 else "right",
            va="center",
            fontsize=8,
            arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.5, "relpos": (column < 0, 0.5)},
        )
