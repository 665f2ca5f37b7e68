"""Rows of totals or statistics among a table's data, which would be counted as data."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from evisyn.arrays import Floats
from evisyn.formats.table_cells import is_missing, is_number

_TOTALS = {"total", "totals", "grand total", "subtotal", "sub-total", "sub total", "sum"}
# These can also be labels, as with an average risk or stable disease, so their setting decides.
_CENTRES = {"mean", "average", "median", "overall", "all", "pooled"}
_STATISTICS = _CENTRES | {
    *("sd", "se", "std", "stdev", "st dev", "std dev", "standard deviation", "standard error"),
    *("var", "variance", "min", "minimum", "max", "maximum", "deterministic", "base case"),
}


def summary_row(column: Sequence[Sequence[str] | Floats]) -> tuple[int, str] | None:
    """The first row that this column, given in pieces, marks as a summary; and its label."""
    distinct = {cell for piece in column if not isinstance(piece, np.ndarray) for cell in piece}
    words = {
        cell: word
        for cell in distinct
        if (word := cell.strip(" :.").casefold()) in _STATISTICS or word in _TOTALS
    }
    if not words or (count := sum(map(len, column))) <= 2:
        return None
    cells = (cell for piece in column for cell in piece)
    marked = {row: str(cell) for row, cell in enumerate(cells) if cell in words}
    others = distinct - words.keys()
    among_numbers = len(marked) < count / 2 and all(is_number(x) or is_missing(x) for x in others)
    lone = {words[cell] for cell, times in Counter(marked.values()).items() if times == 1}
    for row, cell in marked.items():
        summarises = words[cell] in lone & _CENTRES and (row == count - 1 or len(lone) > 1)
        if words[cell] in _TOTALS or among_numbers or summarises:
            return row, cell
    return None
