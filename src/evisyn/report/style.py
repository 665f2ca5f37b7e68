"""One look for every figure. None touches pyplot, so they are safe in servers and threads."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from threading import RLock
from typing import Any

from cycler import cycler
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from evisyn.report.parts import Chart

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
SKY, PURPLE, GREY, INK = "#56b4e9", "#cc79a7", "#8a94a0", "#1c2430"
PALETTE = (BLUE, ORANGE, GREEN, RED, SKY, PURPLE, INK, GREY)
WIDTH = 8.0

# Matplotlib's own font has no Chinese, Japanese or Korean. These come with the usual systems.
_FALLBACKS = {"Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic"}
_STYLE: Any = {
    "font.family": ["sans-serif", *sorted(_FALLBACKS.intersection(get_font_names()))],
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # A dollar sign in a user's label is a dollar sign.
    "axes.formatter.use_mathtext": False,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.prop_cycle": cycler(color=PALETTE),
    "legend.frameon": False,
    "svg.fonttype": "none",  # Text stays text, since a browser has fonts for every script.
    "svg.hashsalt": "evisyn",
}
# Matplotlib's settings are process-wide.
_DRAWING = RLock()


class _NotebookFigure(Figure):
    """Shows itself in a notebook without pyplot's backend."""

    def _repr_svg_(self) -> str:
        return _svg(self).decode()


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return _NotebookFigure(figsize=(width, height), layout="constrained")


def short(label: str, length: int = 32) -> str:
    return label if len(label) <= length else label[: length - 1] + "…"


@contextmanager
def _styled() -> Iterator[None]:
    with _DRAWING, rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def drawn(chart: Chart) -> Figure:
    with _styled():
        return chart.draw()


def _svg(figure: Figure) -> bytes:
    content = BytesIO()
    with _styled():
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return content.getvalue()


def svg(chart: Chart) -> bytes:
    return _svg(drawn(chart))
