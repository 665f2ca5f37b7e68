"""Finding the separator and the header among the first rows of a table."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from statistics import median_low

from evisyn.formats.tables.cells import is_missing, is_number

SAMPLE_ROWS = 200
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])", re.IGNORECASE)


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def is_comment(row: Sequence[str]) -> bool:
    return bool(row) and row[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(row[0])


def filled(row: Sequence[str]) -> int:
    return len(row) - row.count("")


def find_separator(lines: Iterable[str]) -> str:
    """The separator that cuts most lines into the same number of cells."""
    content = (line for line in lines if line.strip() and not line.startswith("#"))
    sample = list(islice(content, SAMPLE_ROWS))

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in split(sample, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    # Commas come last, so that decimal commas lose a tie.
    best = max("\t;|,", key=agreement)
    if agreement(best) == 0:
        return " " if _is_spaced(list(split(sample, " "))) else ","
    # One column of numbers with decimal commas, under a name that has none.
    if best == "," and "," not in sample[0] and all(map(is_number, sample[1:])):
        return ";"
    return best


def _is_spaced(rows: list[list[str]]) -> bool:
    """Whether spaces part the columns, as R writes them, with or without row names."""
    widths = {len(row) for row in rows[1:]}
    if len(widths) != 1 or not all(any(map(is_number, row)) for row in rows[1:]):
        return False
    return len(rows[0]) > 1 and widths <= {len(rows[0]), len(rows[0]) + 1}


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The position of the header: the first row as full as the rest, below any titles."""
    content = [i for i, row in enumerate(rows) if filled(row) and not is_comment(row)]
    if not content:
        return None
    usual = median_low(filled(rows[i]) for i in content[len(content) // 2 :][:SAMPLE_ROWS])
    first = next(i for i in content if filled(rows[i]) >= usual)
    above = next((i for i in reversed(range(first)) if filled(rows[i])), None)
    if usual == 1:
        # Titles over a single column are as full as its name, which stands over the numbers.
        cells = ("".join(rows[i]) for i in content)
        numbers = next((n for n, x in enumerate(cells) if is_number(x) or is_missing(x)), 0)
        if numbers and all(filled(rows[i]) == 1 for i in content):
            return content[numbers - 1]
    if above is None or any(map(is_number, rows[above])):
        return first
    # A header can be the less full: R gives its row names no heading.
    row, names = rows[first], rows[above]
    if is_comment(names):
        return above if filled(names) >= usual and any(map(is_number, row)) else first
    unnamed_first = filled(names) == usual - 1 and not names[0] and bool(row[0])
    if unnamed_first or (any(map(is_number, row)) and filled(names) >= 2):
        return above
    return first


def table_among_titles(titles: Sequence[Sequence[str]], names: Sequence[str]) -> int | None:
    """The position of another header, with data under it, in the rows above the header."""
    for at, (row, below) in enumerate(pairwise(titles)):
        heads = not is_comment(row) and not any(map(is_number, row)) and filled(row) >= 2
        # Pairs of a label and a value, such as a date, are usual in a title.
        alike = filled(row) > 2 or any(name in names for name in row if name)
        if heads and alike and filled(below) >= filled(row) and any(map(is_number, below)):
            return at
    return None
