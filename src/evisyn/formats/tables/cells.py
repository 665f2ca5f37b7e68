"""Numbers as people write them in the cells of a table."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import numpy as np

from evisyn.arrays import Floats

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", ".", "?"})


def _written_with(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_STYLES = {".": _written_with(".", ","), ",": _written_with(",", ".")}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '")


def tidy(text: str) -> str:
    """One spelling for a name, however its spaces and accents were typed."""
    return " ".join(normalize("NFC", text).split())


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number."""
    cell = cell.translate(_TYPOGRAPHY)
    return {
        mark: float(re.sub(rf"[^\d{mark}eE+-]", "", cell).replace(",", "."))
        for mark, style in _STYLES.items()
        if style.fullmatch(cell)
    }


def is_number(cell: str) -> bool:
    return bool(readings(cell.strip()))


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell leaves beyond doubt, as 0,5 and 1,234.5 do."""
    shown: set[str] = set()
    for cell in cells:
        points, commas = cell.count("."), cell.count(",")
        # A lone mark can show only itself, so it need not be read once that is known.
        is_news = points + commas > 1 or (points + commas == 1 and ".,"[commas] not in shown)
        if is_news and len(found := readings(cell)) == 1:
            shown |= found.keys()
    return shown


def number_text(value: float) -> str:
    return "" if value != value else repr(value).removesuffix(".0")


def cell_text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return number_text(float(value))
    return "" if value is None else str(value).strip()


# A run of one column's cells. Long tables keep their numbers without the text.
type Piece = Sequence[str] | Floats
