"""From the rows of a file or a sheet to a table's named columns."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, Place
from evisyn.formats.tables import layout
from evisyn.formats.tables.cells import Piece, is_number, tidy
from evisyn.formats.tables.user_table import UserTable

MAX_CELLS = 100_000_000
ROW_NAMES = re.compile(r"|Unnamed: 0|\.\.\.1")
_BLOCKS_JOINED = 16


def check_bytes(size: int, limit: int, file: str) -> None:
    if size > limit:
        message = f"the table is over the limit of {limit // 10**6} MB, unpacked."
        raise InputError(message, Place(file))


def check_cells(cells: int, file: str) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"the table is over the limit of {MAX_CELLS:,} cells.", Place(file))


class TableBuilder:
    """Finds the header among the first rows, then gathers the columns under it."""

    def __init__(
        self, file: str, rows: list[list[str]], lines: list[int], place: Callable[[int], Place]
    ) -> None:
        self.file, self.place = file, place
        at = layout.find_header(rows[: 5 * layout.SAMPLE_ROWS])
        if at is None:
            raise InputError("the table is empty.", Place(file))
        names = list(map(tidy, rows[at]))
        if (other := layout.table_among_titles(rows[:at], rows[at])) is not None:
            raise InputError(
                f"a table begins here, and one with more columns follows in {place(lines[at])}. "
                "Give all the rows the same columns, or keep one table.",
                place(lines[other]),
            )
        rows, header, lines = rows[at + 1 :], place(lines[at]), lines[at + 1 :]
        given = [name for name in names if name]  # Options may be numbered 1, 2, 3.
        numbered = len(given) > 1 and given == [str(n + 1) for n in range(len(given))]
        if all(map(is_number, given)) and not numbered:
            raise InputError("the first row must name the columns, but holds numbers.", header)
        if rows and all(
            len(row) == len(names) + 1 and row[0] == str(n) and row[-1]
            for n, row in enumerate(filter(any, rows[: layout.SAMPLE_ROWS]), 1)
        ):
            names.insert(0, "")
        # The first column in use holds row names if it has no heading.
        self.first_named = next(i for i, name in enumerate(names) if name)
        if ROW_NAMES.fullmatch(names[self.first_named]) and layout.filled(names) > 1:
            names[self.first_named] = ""
            self.first_named += 1
        refuse_duplicates([name for name in names if name], header)
        self.names = names
        self.width = max(i for i, name in enumerate(names) if name) + 1
        self.columns: dict[str, list[Piece]] = {name: [] for name in names if name}
        self.row_names: list[Piece] = []
        self.lines: list[Ints] = []
        self.cells = self.empty_line = 0
        self.waiting: list[Floats] = []
        self.add_rows(rows, lines, decimal="")

    def add_rows(self, rows: list[list[str]], lines: list[int], decimal: str) -> None:
        self._join_waiting()
        kept = [i for i, row in enumerate(rows) if self._is_data(row, lines[i])]
        self._count(np.array([lines[i] for i in kept], dtype=np.int64))
        columns = zip(*(rows[i] for i in kept), strict=False)
        for i, (name, cells) in enumerate(zip(self.names, columns, strict=False)):
            if name:
                self.columns[name].append(_compact(cells, decimal))
            elif i == self.first_named - 1:
                self.row_names.append(_compact(cells, decimal))
            elif i >= self.first_named and any(cells):
                row, cell = next((row, cell) for row, cell in enumerate(cells) if cell)
                message = f"column {i + 1} holds {cell[:40]!r} but has no name. Name or delete it."
                raise InputError(message, self.place(lines[kept[row]]))

    def add_numbers(self, values: Floats, before: int) -> bool:
        """Take rows of numbers, one from each line after `before`, if they fit the header."""
        if values.shape[1] != self.width or not all(self.names[self.first_named :]):
            return False
        self._count(np.arange(before + 1, before + 1 + len(values)))
        self.waiting.append(values.T)
        if len(self.waiting) == _BLOCKS_JOINED:
            self._join_waiting()
        return True

    def _join_waiting(self) -> None:
        """Many small arrays kept among the parser's buffers would fragment the heap."""
        if self.waiting:
            joined = np.hstack(self.waiting)
            for name, column in zip(self.names, joined, strict=False):
                if name:
                    self.columns[name].append(column)
            if self.first_named:
                self.row_names.append(joined[self.first_named - 1])
            self.waiting = []

    def _count(self, lines: Ints) -> None:
        self.lines.append(lines)
        self.cells += len(lines) * self.width
        check_cells(self.cells, self.file)

    def _is_data(self, row: list[str], line: int) -> bool:
        if not any(row):
            self.empty_line = self.empty_line or line
            return False
        fits = len(row) >= self.width and not any(row[self.width :])
        if layout.is_comment(row):
            if fits and layout.filled(row) > 1 and not row[0].startswith("# "):
                raise InputError(
                    f"{row[0][:40]!r} could begin a comment or a row of data. "
                    "For a comment, put a space after the #; for data, remove the #.",
                    self.place(line),
                )
            return False
        if self.empty_line and layout.filled(self.names) == 1 and not self.first_named:
            raise InputError(
                "in a table of one column, an empty row could be a missing value. Write NA there, "
                "or delete the row.",
                self.place(self.empty_line),
            )
        if not fits:
            raise InputError(
                f"the header has {self.width} columns but this row has {len(row)}. Look for a "
                "missing cell, a stray note, or a separator inside a cell.",
                self.place(line),
            )
        return row[: self.width] != self.names[: self.width]  # Joined files repeat the header.

    def table(self, *, point_is_usual: bool, in_lines: bool) -> UserTable:
        self._join_waiting()
        if not self.cells:
            raise InputError("the table has no rows under its header.", Place(self.file))
        return UserTable(
            self.file,
            self.columns,
            np.concatenate(self.lines),
            row_names=self.row_names,
            point_is_usual=point_is_usual,
            in_lines=in_lines,
        )


def _compact(cells: Sequence[str], decimal: str) -> Piece:
    if decimal in (".", ",") and not re.search(
        "[_,]" if decimal == "." else "[_.]", "".join(cells)
    ):
        with suppress(ValueError):
            return np.fromiter((cell.replace(",", ".") for cell in cells), float, len(cells))
    return list(map(sys.intern, cells))


def refuse_duplicates(names: Iterable[str], place: Place) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{times} columns are named {name!r}. Give each its own name.", place)
