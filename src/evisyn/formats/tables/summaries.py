"""Rows of totals or statistics among a table's data, which would be counted as data.

A label alone proves little: Total is a kind of hip replacement, ALL a leukaemia and SD stable
disease. So it counts only in the column that names the rows, or if the numbers bear it out.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.formats.tables.cells import Piece, is_number

_AFTER = r"( (effect|estimate|result)s?)?( ?\(.*\))?[ :.]*"
_TOTALS = r"(grand |sub[ -]?)?totals?|sum|overall|pooled"
_TOTAL = re.compile(rf"({_TOTALS}){_AFTER}", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|overall)\b", re.IGNORECASE)
_SUMMARY = re.compile(
    rf"({_TOTALS}|all|combined|mean|average|median|s[de]"
    r"|st(an)?d\w*|var(iance)?|min(imum)?|max(imum)?|deterministic|base case)\b",
    re.IGNORECASE,
)


def summary_row(
    columns: Sequence[Sequence[Piece]], count: int, numbers: Callable[[], Floats]
) -> tuple[int, str] | None:
    """The first such row and its label.

    `columns` begin with the row names. `numbers` gives the numeric columns, a row for each.
    """
    names_rows = True
    for position, column in enumerate(columns):
        texts = [piece for piece in column if not isinstance(piece, np.ndarray)]
        words = {cell for piece in texts for cell in piece if cell[:1].isalpha()}
        if not words or count <= 2:
            continue
        suspects = set(filter(_SUMMARY.match, words))
        marked: dict[int, str] = {}
        if suspects:
            cells = enumerate(cell for piece in column for cell in piece)
            marked = {row: str(cell) for row, cell in cells if cell in suspects}
        if names_rows and column[-1][-1] == "" and sum(piece.count("") for piece in texts) == 1:
            marked[count - 1] = ""
        if 0 < len(marked) < count / 2:
            rows = [row for row, cell in marked.items() if names_rows and _TOTAL.fullmatch(cell)]
            if suspects and position <= 1 and _is_numbering(column, count):
                rows = list(marked)
            for row in rows or _borne_out(marked, numbers()):
                return row, marked[row]
        names_rows = False
    return None


def _is_numbering(column: Sequence[Piece], count: int) -> bool:
    numeric = (
        len(piece) if isinstance(piece, np.ndarray) else sum(map(is_number, piece))
        for piece in column
    )
    return sum(numeric) > count / 2


def _borne_out(marked: dict[int, str], numbers: Floats) -> list[int]:
    """Those that hold the sum or the mean of the other rows; or all, if they do so together."""
    rows = list(marked)
    own, others = numbers[:, rows], np.delete(numbers, rows, axis=1)
    total, mean, sd = (f(others, axis=1, keepdims=True) for f in (np.sum, np.mean, np.std))

    def twice(agrees: Bools) -> Bools:
        # One column can agree by chance, and one such as the year cannot be summed.
        return np.asarray(agrees.sum(axis=0) >= np.clip(len(numbers), 1, 2))

    if twice(np.isclose(own.sum(axis=1, keepdims=True), total) & (total != 0))[0]:
        return rows
    # Among the many rows of a category, some will be near the mean by chance.
    means = np.array([bool(_MEAN.match(label)) for label in marked.values()])
    found = twice(np.abs(own - mean) < 0.02 * sd) & means & (means.sum() == 1)
    found |= twice(np.isclose(own, total) & (total != 0))
    return [row for row, summarises in zip(rows, found, strict=True) if summarises]
