"""A table that a user supplied, whose columns are read as text, numbers or counts on request."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, Place
from evisyn.formats.tables.cells import Piece, is_missing, marks_shown, number_text, readings, tidy
from evisyn.formats.tables.summaries import summary_row
from evisyn.phrases import did_you_mean, listed

MAX_COUNT = 2**53
_EVIDENCE_ROWS = 5000


def name_key(name: str) -> str:
    """What is left of a column's name without letter case and spacing."""
    return re.sub(r"[\s_.-]+(?![\d\s_.-])|\s+", "", tidy(name)).casefold() or name


class UserTable:
    """Named columns, with the place of every row. Rows are numbered from 0.

    `row_names` is a first column with no heading, or a data frame's index. `source` is the path
    or the data frame that it was read from. A reader may set `row_titles` to name rows in errors.
    """

    def __init__(
        self,
        file: str,
        columns: dict[str, list[Piece]],
        lines: Ints,
        *,
        row_names: Sequence[Piece] = (),
        point_is_usual: bool = True,
        in_lines: bool = True,
    ) -> None:
        self.file = file
        self.source: object = self
        self.columns = list(columns)
        self.row_titles: Sequence[str] = ()
        self._pieces = columns
        self._lines = lines
        self._point_is_usual = point_is_usual
        self._in_lines = in_lines
        self._row_names = row_names
        if found := summary_row((row_names, *columns.values()), len(lines), self._numeric):
            row, label = found
            raise InputError(
                f"{repr(label) if label else 'this'} looks like a row of totals or statistics, "
                "which would be counted as data. Delete the row or, if it is data, relabel it.",
                self.place(row),
            )

    def _numeric(self) -> Floats:
        """The columns that hold only numbers, a row for each."""
        found: list[Floats] = [np.empty((0, len(self)))]
        for column in self.columns:
            with suppress(InputError):
                found.append(self._numbers(column, allow_missing=True, whole=False)[None])
        return np.vstack(found)

    def __len__(self) -> int:
        return len(self._lines)

    def place(self, row: int) -> Place:
        line = int(self._lines[row])
        return Place(self.file, line) if self._in_lines else Place(f"{self.file}, row {line}")

    def error(self, row: int, column: str | None, problem: str) -> InputError:
        within = [*self.row_titles[row : row + 1], *([f"column {column!r}"] if column else [])]
        return InputError("".join(f"in {part}, " for part in within) + problem, self.place(row))

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its letter case and spacing."""
        if name in self._pieces:
            return name
        matches = [column for column in self.columns if name_key(column) == name_key(name)]
        if len(matches) > 1:
            both = " and ".join(map(repr, matches))
            raise InputError(f"{both} could each be {name!r}. Rename one.", Place(self.file))
        return next(iter(matches), None)

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            hint = f"{did_you_mean(name, self.columns)} The columns are: {listed(self.columns, 20)}"
            raise InputError(f"there is no column {name!r}.{hint}.", Place(self.file))
        return found

    def row_labels(self) -> NDArray[Any] | None:
        """The row names, as numbers if they all are; None unless each row has its own."""
        if not self._row_names:
            return None
        labels = np.concatenate([np.asarray(piece) for piece in self._row_names])
        with suppress(ValueError):
            labels = labels.astype(float)
        return labels if len(np.unique(labels)) == len(labels) else None

    def text(self, column: str) -> list[str]:
        """The cells as typed, but for stray spaces. NA may be a label, so it stays."""
        pieces = self._pieces[self.require(column)]
        cells: list[str] = []
        for piece in pieces:
            cells += map(number_text, piece.tolist()) if isinstance(piece, np.ndarray) else piece
        # 1.0 in one piece must match the 1 of a piece that was kept as numbers.
        mixed = len({isinstance(piece, np.ndarray) for piece in pieces}) > 1
        plain = {cell: tidy(_respelled(cell) if mixed else cell) for cell in set(cells)}
        return [plain[cell] for cell in cells]

    def numbers(self, column: str, *, allow_missing: bool = False) -> Floats:
        """Finite numbers, with NaN for a missing one if that is allowed."""
        return self._numbers(self.require(column), allow_missing, whole=False)

    def counts(self, column: str, *, allow_missing: bool = False) -> Floats:
        """Whole numbers from 0 up, as floats so that NaN can mark a missing one."""
        column = self.require(column)
        values = self._numbers(column, allow_missing, whole=True)
        wrong = (values < 0) | (values > MAX_COUNT) | (np.floor(values) < values)
        for row in np.flatnonzero(wrong)[:1].tolist():
            value = float(values[row])
            fault = "negative" if value < 0 else "too large" if value > MAX_COUNT else "fractional"
            problem = f"{number_text(value)} is {fault}. A count is a whole number, 0 or more."
            advice = " Give it as observed, with no 0.5 added." * (value % 1 == 0.5)
            raise self.error(row, column, problem + advice)
        return values

    def _numbers(self, column: str, allow_missing: bool, *, whole: bool) -> Floats:
        values = np.empty(len(self))
        start = 0
        for piece in self._pieces[column]:
            values[start : start + len(piece)] = (
                piece if isinstance(piece, np.ndarray) else self._parse(piece, column, start, whole)
            )
            start += len(piece)
        wrong = np.isinf(values) if allow_missing else ~np.isfinite(values)
        for row in np.flatnonzero(wrong)[:1].tolist():
            problem = "the number is infinite." if np.isinf(values[row]) else "a number is missing."
            raise self.error(row, column, problem)
        return values

    def _parse(self, cells: Sequence[str], column: str, start: int, whole: bool) -> Floats:
        joined = "".join(cells)
        if "_" not in joined and ("." not in joined or self._point_is_decimal):
            with suppress(ValueError):
                return np.array(cells, dtype=float)
        value_of = self._reader(cells, whole)
        known: dict[str, float] = {}
        for row, cell in enumerate(cells, start):
            if cell not in known:
                try:
                    known[cell] = value_of(cell)
                except ValueError as error:
                    raise self.error(row, column, str(error)) from None
        return np.array([known[cell] for cell in cells])

    def _reader(self, cells: Sequence[str], whole: bool) -> Callable[[str], float]:
        own = marks_shown(cells[:_EVIDENCE_ROWS])
        grouped = any(("." in cell and "," in cell) or cell.count(",") > 1 for cell in cells)

        def value_of(cell: str) -> float:
            if is_missing(cell):
                return np.nan
            found = readings(cell)
            if not found:
                raise ValueError(f"{cell[:40]!r} is not a number.")
            if len(set(found.values())) == 1:
                return next(iter(found.values()))
            # Only 1,234 and 1.234 get here. The other numbers may show which mark is decimal.
            marks = own or self._marks
            if len(marks) == 1:
                [mark] = marks
                if mark in cell or whole or grouped:
                    return found[mark]
            if "." in cell and self._point_is_decimal and "," not in own:
                return found["."]
            if whole and (self._point_is_usual or min(found.values(), key=abs) % 1):
                return max(found.values(), key=abs)
            small, large = map(number_text, sorted(found.values(), key=abs))
            raise ValueError(
                f"{cell!r} could mean {large} or {small}. Write it without a thousands "
                f"separator, or, if it is a decimal, as {cell}0."
            )

        return value_of

    @cached_property
    def _marks(self) -> set[str]:
        first = (pieces[0] for pieces in self._pieces.values())
        rows = max(_EVIDENCE_ROWS // len(self.columns), 5)
        texts = (piece[:rows] for piece in first if not isinstance(piece, np.ndarray))
        return marks_shown(cell for piece in texts for cell in piece)

    @property
    def _point_is_decimal(self) -> bool:
        return self._marks == {"."} or (self._point_is_usual and self._marks != {","})


def _respelled(cell: str) -> str:
    values = set(readings(cell).values())
    return number_text(values.pop()) if len(values) == 1 else cell
