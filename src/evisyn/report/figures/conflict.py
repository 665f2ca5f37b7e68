"""The conflict plot, direct against indirect evidence, randomised p-values, and leverage."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from evisyn.arrays import Floats
from evisyn.questions.conflict.checks import LEVEL, RandomisedCheck, SplitCheck
from evisyn.questions.conflict.deviance import SourceDeviance
from evisyn.report.conflict_words import CHECK_NAMES, Finding, comparison, stated_p
from evisyn.report.figures.style import BLUE, GREY, INK, ORANGE, RED, new_figure, short

_MAX_ROWS, _SMALLEST_SHOWN, _MAX_LABELS = 20, 1e-4, 6
_COLOURS = {"conflict": RED, "possible": ORANGE, "prior": GREY, "": BLUE}
_MARKERS = {"source": "o", "split": "s", "score": "D", "score-randomised": "^"}
_PLAIN = FuncFormatter(lambda x, _: f"{x:,.8g}")


def _beside(finding: Finding) -> str:
    """Without its interval if too long, since a number cut short is a wrong number."""
    text = comparison(finding.check)
    return text if len(text) <= 68 else re.sub(r" \([^()]* to [^()]*\)", "", text)


def conflict_plot(findings: Sequence[Finding]) -> Figure:
    """One row for each source or node, in the order given, with a mark for each of its checks."""
    rows: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        rows[finding.check.name].append(finding)
    shown = list(rows.items())[:_MAX_ROWS]
    methods = [m for m in _MARKERS if any(finding.check.method == m for finding in findings)]
    most = max(len(row) for _, row in shown)
    figure = new_figure(0.8 + 0.25 * (len(methods) > 1) + (0.17 + 0.06 * most) * len(shown))
    axes = figure.subplots()
    smallest = max(min(findings[0].p / 2, 0.005), _SMALLEST_SHOWN)
    for y, (_, row) in enumerate(shown):
        row.sort(key=lambda finding: methods.index(finding.check.method))
        for index, finding in enumerate(row):
            height, error = y + 0.24 * (index - (len(row) - 1) / 2), 2 * (finding.check.mcse or 0)
            ends, colour = [finding.p - error, finding.p + error], _COLOURS[finding.verdict]
            axes.plot(np.clip(ends, smallest, 1), [height] * 2, color=colour, linewidth=1.1)
            marker = _MARKERS[finding.check.method]
            position = max(finding.p, smallest)
            axes.plot(position, height, marker, color=colour, markersize=4.5, clip_on=False)
    axes.axvline(LEVEL, color=GREY, linewidth=0.8, linestyle="--")
    axes.set(xscale="log", xlim=(1.1, smallest), ylim=(len(shown) - 0.4, -0.6))
    ticks = [p for p in (1, 0.2, LEVEL, 0.01, 0.001, _SMALLEST_SHOWN) if p >= smallest]
    axes.set_xticks(ticks, [f"{'≤' * (p == _SMALLEST_SHOWN)}{p:g}" for p in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    hidden = f" ({len(rows) - len(shown)} more with larger p)" if len(rows) > len(shown) else ""
    axes.set_xlabel(f"Two-sided p{hidden}")
    axes.set_yticks(range(len(shown)), [short(name, 24) for name, _ in shown])
    axes.grid(axis="y", color=GREY, alpha=0.15)
    words = axes.secondary_yaxis("right")
    words.set_yticks(range(len(shown)), [_beside(r[0]) for _, r in shown])
    words.tick_params(length=0, pad=8, labelsize=7.5)
    words.spines["right"].set_visible(False)
    if len(methods) > 1:
        keys = [
            Line2D([], [], color=INK, marker=_MARKERS[m], ls="", ms=4.5, label=CHECK_NAMES[m])
            for m in methods
        ]
        figure.legend(handles=keys, loc="outside upper center", ncols=len(keys))
    return figure


def _panels(count: int, extra: float = 0) -> tuple[Figure, Iterator[Axes]]:
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(extra + (2.4 if count == 1 else 1.7) * rows, 5 if count == 1 else 8)
    grid = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes in grid[count:]:
        axes.set_visible(False)
    return figure, iter(grid)


def _density(draws: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Over the draws' own range, so that a narrow curve keeps its shape beside a wide one."""
    first, last = np.clip(np.quantile(draws, (0.0005, 0.9995)), low, high)
    counts, edges = np.histogram(draws, 100, (first, last))
    kernel = np.exp(-0.5 * (np.arange(-12, 13) / 4) ** 2)
    smooth = np.convolve(counts, kernel, "same") / np.convolve(np.ones(100), kernel, "same")
    return (edges[1:] + edges[:-1]) / 2, smooth / (edges[1] - edges[0])


def split_plot(splits: Sequence[SplitCheck]) -> Figure:
    figure, grid = _panels(len(splits), 0.3)
    for check, axes in zip(splits, grid, strict=False):
        sides = (check.direct, check.indirect)
        low = min(side.lower - 0.8 * (side.median - side.lower) for side in sides)
        high = max(side.upper + 0.8 * (side.upper - side.median) for side in sides)
        for draws, colour in zip(check.draws, (ORANGE, BLUE), strict=True):
            x, density = _density(draws, low, high)
            axes.fill_between(x, density, color=colour, alpha=0.2, linewidth=0)
            axes.plot(x, density, color=colour, linewidth=1.3)
        axes.set_title(f"{short(check.element, 18)}   {stated_p(check)}")
        axes.set(yticks=[], ylim=(0, None))
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter(_PLAIN)
    keys = [Line2D([], [], color=colour) for colour in (ORANGE, BLUE)]
    figure.legend(keys, ["Direct", "Indirect"], loc="outside upper center", ncols=2)
    return figure


def randomised_plot(checks: Sequence[RandomisedCheck]) -> Figure:
    figure, grid = _panels(len(checks), 0.2)
    for check, axes in zip(checks, grid, strict=False):
        axes.hist(check.p_values, 20, range=(0, 1), density=True, color=BLUE, edgecolor="white")
        axes.axhline(1, color=GREY, linewidth=0.8, linestyle="--")
        axes.set_title(f"{short(check.name, 18)}   {stated_p(check)}")
        axes.set_xlim(0, 1)
    figure.supxlabel("Randomised p-value", fontsize=9)
    figure.supylabel("Density", fontsize=9)
    return figure


def leverage_plot(sources: Sequence[SourceDeviance]) -> Figure:
    points = np.array([max(source.points, 1) for source in sources])
    deviance = np.array([max(source.residual_deviance, 0) for source in sources]) / points
    leverage = np.array([source.leverage for source in sources]) / points
    residual = np.sqrt(deviance) * [source.sign for source in sources]
    figure = new_figure(3.4, 6)
    axes = figure.subplots()
    for total in (1, 2, 3):
        x = np.linspace(-np.sqrt(total), np.sqrt(total), 100)
        axes.plot(x, total - x**2, color=GREY, linewidth=0.8, linestyle="-" if total == 3 else ":")
        axes.text(0, total + 0.03, str(total), color=GREY, ha="center", fontsize=7.5)
    outside = deviance + leverage > 3
    axes.scatter(residual, leverage, 22, np.where(outside, RED, BLUE), alpha=0.8, linewidths=0)
    placed: list[int] = []
    for index in np.argsort(-deviance - leverage)[: min(int(outside.sum()), _MAX_LABELS)]:
        near = sum(abs(residual[index] - residual[other]) < 0.4 for other in placed)
        axes.annotate(
            short(sources[index].name, 18),
            (residual[index], leverage[index]),
            (0, 6 + 10 * near),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )
        placed.append(int(index))
    reach = 1.15 * max(np.abs(residual).max(), 2)
    axes.set(
        xlim=(-reach, reach), ylim=(min(1.1 * leverage.min(), 0), max(leverage.max() + 0.3, 3.3))
    )
    axes.set(xlabel="Deviance residual", ylabel="Leverage")
    return figure
