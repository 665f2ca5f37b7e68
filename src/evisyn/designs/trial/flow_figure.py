"""The patient flow, drawn as in a CONSORT diagram."""

from textwrap import wrap

from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from evisyn.designs.trial.flow import TRIAL, Cohort, cohorts
from evisyn.formats.project.trial_file import Trial
from evisyn.report.style import BLUE, GREY, INK, ORANGE, WIDTH, new_figure, short

# In inches.
_LINE, _PAD, _GAP, _INDENT, _CHARACTER = 0.165, 0.08, 0.13, 0.36, 0.078


def _counts(cohort: Cohort, trial: Trial) -> str:
    size = "number not reported" if cohort.n is None else f"n = {cohort.n:,}"
    if cohort.follow_up == "lost":
        return f"{size}; outcomes unknown"
    if cohort.events is None:
        return size
    among = f" of {cohort.followed:,}" if cohort.lost else ""
    return f"{size}; {short(trial.outcome, 18)} in {cohort.events:,}{among}"


def flow(trial: Trial) -> Figure:
    """Each arm is a column, with its cohorts indented beneath their parents."""
    tree, column = cohorts(trial), WIDTH / 2 - 0.25
    boxes: dict[str, tuple[float, float, float, float, list[str]]] = {}

    def place(cohort: Cohort, left: float, top: float, width: float) -> float:
        lines = wrap(
            cohort.label, int((width - 2 * _PAD) / _CHARACTER), max_lines=3, placeholder="…"
        )
        height = _LINE * (len(lines) + 1) + 2 * _PAD
        boxes[cohort.id] = left, top, width, height, lines
        return top + height

    def place_below(cohort: Cohort, left: float, top: float, width: float) -> float:
        bottom = place(cohort, left, top, width)
        for child in cohort.children:
            bottom = place_below(tree[child], left + _INDENT, bottom + _GAP, width - _INDENT)
        return bottom

    top = place(tree[TRIAL], WIDTH / 2 - 0.9, 0.05, 1.8) + 0.45
    lefts = (0.05, WIDTH - 0.05 - column)
    arms = zip(tree[TRIAL].children, lefts, strict=True)
    depth = max([place_below(tree[arm], left, top, column) for arm, left in arms]) + 0.05
    figure = new_figure(depth)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(depth, 0))
    figure.set_layout_engine("none")
    axes.axis("off")
    for id, (x, y, width, height, lines) in boxes.items():
        cohort = tree[id]
        lost = cohort.follow_up == "lost"
        left = cohort.adherence in ("withdrew", "crossed_over")
        edge, face = (GREY, "white") if lost else (ORANGE, "#fdf5e4") if left else (BLUE, "#eaf3f9")
        axes.add_patch(
            FancyBboxPatch(
                (x, y),
                width,
                height,
                "round,pad=0,rounding_size=0.05",
                ec=edge,
                fc=face,
                ls="--" if lost else "-",
            )
        )
        for row, line in enumerate([*lines, _counts(cohort, trial)]):
            weight = "bold" if row < len(lines) else "normal"
            middle = y + _PAD + _LINE * (row + 0.5)
            axes.text(
                x + width / 2, middle, line, ha="center", va="center", weight=weight, size=8.5
            )
        if cohort.parent is None:
            continue
        px, py, pwidth, pheight, _ = boxes[cohort.parent]
        if cohort.parent == TRIAL:
            xs = [px + pwidth / 2] * 2 + [x + width / 2] * 2
            ys = [py + pheight, y - 0.25, y - 0.25, y - 0.04]
        else:
            xs = [px + _INDENT / 2] * 2 + [x - 0.04]
            ys = [py + pheight, y + height / 2, y + height / 2]
        axes.plot(xs, ys, color=INK, linewidth=0.8)
        axes.plot(xs[-1], ys[-1], "v" if cohort.parent == TRIAL else ">", color=INK, markersize=4)
    return figure
