"""WinBUGS's rectangular data: a header such as `r[,1] r[,2] na[]`, rows of numbers, and `END`."""

import re
from collections.abc import Iterator

import numpy as np

from evisyn.errors import InputError, Place
from evisyn.formats.data.values import COLUMN, Entry, from_columns

_HEADER = re.compile(r"\s*[A-Za-z][\w.]*\s*\[[^=<]*")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|NA", re.ASCII)


def split_tables(text: str, file: str) -> tuple[list[Entry], str]:
    """The arrays of all the tables in a text, and the text with their lines left blank."""
    lines, entries = text.split("\n"), []
    numbered = ((n, line.partition("#")[0]) for n, line in enumerate(lines, 1))
    for first, header in numbered:
        if _HEADER.fullmatch(header):
            found, last = _table(header, Place(file, first), numbered)
            entries += found
            lines[first - 1 : last] = [""] * (last - first + 1)
    return entries, "\n".join(lines)


def _table(header: str, place: Place, lines: Iterator[tuple[int, str]]) -> tuple[list[Entry], int]:
    cells: list[str] = []
    names, begun, last = _names(header, place), place, place.line or 0
    for last, line in lines:
        row, here = line.split(), Place(place.file, last)
        if not cells and _HEADER.fullmatch(line):
            names += _names(line, here)
            continue
        ended = bool(row) and row[-1].upper() == "END"
        row = row[:-1] if ended else row
        for cell in row:
            if not _NUMBER.fullmatch(cell):
                hint = "Write a missing value as NA, put # before a comment, and close with END."
                raise InputError(f"{cell[:40]!r} is not a number. {hint}", here)
        # A long row may run over several lines, but the next one starts on a line of its own.
        so_far = len(cells) % len(names)
        begun = begun if so_far else here
        if so_far + len(row) > len(names):
            raise _uneven(len(names), so_far or len(row), begun)
        cells += row
        if ended:
            break
    if len(cells) % len(names):
        raise _uneven(len(names), len(cells) % len(names), begun)
    if not cells:
        raise InputError("the table has no rows under its header.", place)
    values = np.array([cell.replace("NA", "nan") for cell in cells], dtype=float)
    columns = zip(names, values.reshape(-1, len(names)).T, strict=True)
    return list(from_columns(Entry(name, column, place) for name, column in columns)), last


def _names(header: str, place: Place) -> list[str]:
    if stray := COLUMN.sub("", header).split():
        message = f"{stray[0][:40]!r} is not a column heading such as n[] or r[,1]."
        raise InputError(message, place)
    return [match[0] for match in COLUMN.finditer(header)]


def _uneven(columns: int, found: int, place: Place) -> InputError:
    message = f"the header has {columns} columns but this row has {found}. Fill gaps with NA."
    return InputError(message, place)
