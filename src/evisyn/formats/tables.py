"""The one reader of users' tables: delimited text, Excel workbooks and data frames."""

from __future__ import annotations

import csv
import gzip
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from io import BytesIO, StringIO
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import catch_warnings

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, Place, did_you_mean
from evisyn.formats import table_layout as layout
from evisyn.formats.table_cells import is_number, marks_shown, number_text
from evisyn.formats.text import decode
from evisyn.formats.user_table import Piece, UserTable

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["TABLE_SUFFIXES", "UserTable", "parse_table", "read_table"]

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".gz", ".xlsx", ".xlsm")
MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_WORKBOOK_BYTES = 200_000_000
# Past the first block of text, a run of numbers is kept as numbers alone.
BLOCK_BYTES = 2_000_000
_BLOCKS_JOINED = 16

_TOTALS = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_ROW_NAMES = re.compile(r"|Unnamed: 0|\.\.\.1")


def read_table(
    source: str | os.PathLike[str] | pd.DataFrame | UserTable, *, sheet: str | None = None
) -> UserTable:
    """Read a file or a data frame. `sheet` chooses among the sheets of a workbook."""
    if isinstance(source, UserTable):
        return source
    if not isinstance(source, str | os.PathLike):
        return _from_frame(source)
    path, place = Path(source), Place(str(source))
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(MAX_BYTES, place)
        with path.open("rb") as stream:
            signature = stream.peek(4)[:4]
            if signature == b"PK\x03\x04":
                return _from_workbook(stream, place.file, sheet)
            if signature == b"\xd0\xcf\x11\xe0":
                message = "this is an old or a locked Excel file. Save it as .xlsx or CSV."
                raise InputError(message, place)
            if sheet is not None:
                raise InputError(f"this is not a workbook, so it has no sheet {sheet!r}.", place)
            content = gzip.GzipFile(fileobj=stream) if signature[:2] == b"\x1f\x8b" else stream
            return _from_lines(_lines(content, place), place.file)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot be read ({reason}).", place) from None


def parse_table(text: str, file: str) -> UserTable:
    """Read a table that was typed or pasted. `file` names it in messages."""
    if len(text) > MAX_BYTES:
        raise _too_large(MAX_BYTES, Place(file))
    return _from_lines(StringIO(text.removeprefix("\ufeff"), newline=None), file)


def _too_large(limit: int, place: Place) -> InputError:
    return InputError(f"the table is over the limit of {limit // 10**6} MB, unpacked.", place)


def _lines(stream: Any, place: Place) -> Iterator[str]:
    size = 0
    while block := stream.read(BLOCK_BYTES):
        # UTF-16 cannot be cut at a line feed's byte.
        block += (stream.read if b"\0" in block else stream.readline)(MAX_BYTES - size)
        size += len(block)
        if size > MAX_BYTES:
            raise _too_large(MAX_BYTES, place)
        if block.isascii() and b"\0" not in block:
            yield from map(bytes.decode, block.splitlines(keepends=True))
        else:
            yield from StringIO(decode(block, place.file))


def _next_block(lines: Iterator[str]) -> list[str]:
    block, size = [], 0
    for line in lines:
        block.append(line)
        size += len(line)
        if size > BLOCK_BYTES:
            break
    return block


def _split_block(
    block: list[str], rest: Iterator[str], separator: str, before: int, file: str
) -> tuple[list[list[str]], list[int], int]:
    """A block's rows, their lines, and the last line read: a quoted cell can run on."""
    # A comment's stray quotation mark must not open a cell.
    lines = (line.replace('"', "") if line[:1] == "#" else line for line in chain(block, rest))
    reader: Any = layout.split(lines, separator)
    rows, numbers, last = [], [], before
    try:
        for row in reader:
            if before + reader.line_num > last + 1 and any(
                cell.count(separator) >= max(len(row) - 1, 1) and cell.endswith(("\n", "\r"))
                for cell in row
            ):
                raise csv.Error
            rows.append(list(map(str.strip, row)))
            numbers.append(last + 1)
            last = before + reader.line_num
            if reader.line_num >= len(block):
                break
    except csv.Error:
        raise InputError("a quotation mark is never closed.", Place(file, last + 1)) from None
    return rows, numbers, last


def _from_lines(lines: Iterator[str], file: str) -> UserTable:
    block = _next_block(lines)
    try:
        separator = layout.find_separator(block)
    except csv.Error:
        message = "this is not a table: a cell is far too long, or a quotation is never closed."
        raise InputError(message, Place(file)) from None
    rows, numbers, last = _split_block(block, lines, separator, 0, file)
    builder = _Builder(file, rows, numbers, lambda line: Place(file, line))
    marks = marks_shown(islice(chain.from_iterable(rows), 20_000))
    decimal = "." if separator == "," and marks != {","} else "".join(marks)
    while block := _next_block(lines):
        if not builder.add_numbers(block, separator, decimal, last):
            rows, numbers, last = _split_block(block, lines, separator, last, file)
            builder.add_rows(rows, numbers, decimal)
        else:
            last += len(block)
    return builder.table(point_is_usual=separator in ", ", in_lines=True)


class _Builder:
    """Finds the header among the first rows, then gathers the columns under it."""

    def __init__(
        self, file: str, rows: list[list[str]], lines: list[int], place: Callable[[int], Place]
    ) -> None:
        self.file, self.place = file, place
        at = layout.find_header(rows[: 5 * layout.SAMPLE_ROWS])
        if at is None:
            raise InputError("the table is empty.", Place(file))
        names = [" ".join(name.split()) for name in rows[at]]
        rows, header, lines = rows[at + 1 :], place(lines[at]), lines[at + 1 :]
        if all(is_number(name) for name in names if name):
            raise InputError("the first row must name the columns, but holds numbers.", header)
        if rows and all(
            len(row) == len(names) + 1 and row[0] == str(n) and row[-1]
            for n, row in enumerate(filter(any, rows[: layout.SAMPLE_ROWS]), 1)
        ):
            names.insert(0, "")
        # The first column in use holds row names if it has no heading.
        self.first_named = next(i for i, name in enumerate(names) if name)
        if _ROW_NAMES.fullmatch(names[self.first_named]) and layout.filled(names) > 1:
            names[self.first_named] = ""
            self.first_named += 1
        _refuse_duplicates([name for name in names if name], header)
        self.names = names
        self.width = max(i for i, name in enumerate(names) if name) + 1
        self.columns: dict[str, list[Piece]] = {name: [] for name in names if name}
        self.lines: list[Ints] = []
        self.cells = 0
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
            elif i >= self.first_named and any(cells):
                row, cell = next((row, cell) for row, cell in enumerate(cells) if cell)
                message = f"column {i + 1} holds {cell[:40]!r} but has no name. Name or delete it."
                raise InputError(message, self.place(lines[kept[row]]))

    def add_numbers(self, block: list[str], separator: str, decimal: str, before: int) -> bool:
        """Take a block that holds nothing but numbers, without making a string of each."""
        values = _numbers_alone(block, separator, decimal)
        if values is None or values.shape != (len(block), self.width):
            return False
        if not all(self.names[self.first_named :]):
            return False
        self._count(np.arange(before + 1, before + 1 + len(block)))
        self.waiting.append(values.T)
        if len(self.waiting) == _BLOCKS_JOINED:
            self._join_waiting()
        return True

    def _join_waiting(self) -> None:
        """Many small arrays kept among the parser's buffers would fragment the heap."""
        if self.waiting:
            for name, column in zip(self.names, np.hstack(self.waiting), strict=False):
                if name:
                    self.columns[name].append(column)
            self.waiting = []

    def _count(self, lines: Ints) -> None:
        self.lines.append(lines)
        self.cells += len(lines) * self.width
        if self.cells > MAX_CELLS:
            message = f"the table is over the limit of {MAX_CELLS:,} cells."
            raise InputError(message, Place(self.file))

    def _is_data(self, row: list[str], line: int) -> bool:
        if not any(row):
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
        lines = np.concatenate(self.lines)
        last = next(iter(self.columns.values()))[-1][-1]
        if len(lines) > 2 and isinstance(last, str) and _TOTALS.fullmatch(last):
            message = f"{last!r} looks like a row of totals, which would count twice. Delete it."
            raise InputError(message, self.place(int(lines[-1])))
        return UserTable(
            self.file, self.columns, lines, point_is_usual=point_is_usual, in_lines=in_lines
        )


def _numbers_alone(block: list[str], separator: str, decimal: str) -> Floats | None:
    first = block[0].replace('"', "").split(separator)
    if decimal not in (".", ",") or decimal == separator or not all(map(is_number, first)):
        return None
    content = "".join(block).encode()
    # pandas would take TRUE and FALSE for numbers, and would end a cell at a NUL.
    if any(letter in content for letter in b"uUlL\0" + b"." * (decimal == ",")):
        return None
    import pandas as pd

    version = tuple(map(int, pd.__version__.split(".")[:2]))
    exact: Any = {} if version >= (3, 1) else {"float_precision": "round_trip"}
    try:
        frame = pd.read_csv(
            BytesIO(content),
            sep=separator,
            decimal=decimal,
            header=None,
            dtype=float,
            na_filter=False,
            **exact,
        )
    except ValueError:
        return None
    return np.asarray(frame) if isinstance(frame.index, pd.RangeIndex) else None


def _compact(cells: Sequence[str], decimal: str) -> Piece:
    if decimal in (".", ",") and not {"_", ".,"[decimal == "."]} & set("".join(cells)):
        with suppress(ValueError):
            return np.array([cell.replace(",", ".") for cell in cells], dtype=float)
    shared: dict[str, str] = {}
    return [shared.setdefault(cell, cell) for cell in cells]


def _refuse_duplicates(names: Iterable[str], place: Place) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{times} columns are named {name!r}. Give each its own name.", place)


def _cell_text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return number_text(float(value))
    return "" if value is None else str(value).strip()


def _from_workbook(stream: Any, file: str, sheet: str | None) -> UserTable:
    from openpyxl import load_workbook

    try:
        if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > MAX_WORKBOOK_BYTES:
            raise _too_large(MAX_WORKBOOK_BYTES, Place(file))
        with (
            catch_warnings(action="ignore"),  # About styles and extensions, which are not read.
            closing(load_workbook(stream, read_only=True, data_only=True)) as book,
        ):
            chosen = _choose_sheet(book.worksheets, sheet, Place(file))
            cells = enumerate(chosen.iter_rows(min_row=1, min_col=1, values_only=True), 1)
            found = {n: row for n, values in cells if (row := _trimmed(values))}
    except InputError:
        raise
    except Exception as error:  # openpyxl lets its parsers' many errors through.
        message = "this is not a workbook that can be read. Save it as .xlsx or CSV."
        raise InputError(message, Place(file)) from error
    width = max(map(len, found.values()), default=0)
    if width * len(found) > MAX_CELLS:
        raise InputError(f"the table is over the limit of {MAX_CELLS:,} cells.", Place(file))
    rows = [row + [""] * (width - len(row)) for row in found.values()]
    builder = _Builder(file, rows, list(found), lambda row: Place(f"{file}, row {row}"))
    return builder.table(point_is_usual=True, in_lines=False)


def _trimmed(values: Iterable[object]) -> list[str]:
    row = list(map(_cell_text, values))
    while row and not row[-1]:
        row.pop()
    return row


def _choose_sheet(sheets: list[Any], name: str | None, place: Place) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs record too small a range.
    if name is None:
        sheets = [
            sheet
            for sheet in sheets
            if sheet.sheet_state == "visible" and any(map(_trimmed, sheet.values))
        ]
        if not sheets:
            raise InputError("the table is empty.", place)
    matches = [s for s in sheets if name is None or s.title.strip().lower() == name.strip().lower()]
    if len(matches) == 1:
        return matches[0]
    titles = [sheet.title for sheet in sheets]
    problem = (
        "the workbook has several sheets. Choose one with --sheet."
        if name is None
        else f"there is no sheet {name!r}.{did_you_mean(name, titles)}"
    )
    raise InputError(f"{problem} The sheets are: {', '.join(titles)}.", place)


def _from_frame(frame: pd.DataFrame) -> UserTable:
    import pandas as pd

    place = Place("the data frame")
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"a table is a path or a pandas data frame, not {type(frame).__name__}.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(str(name).split()) for name in frame.columns]
    _refuse_duplicates(names, place)
    used = np.flatnonzero(frame.notna().any(axis=1).to_numpy())
    if not len(used):
        raise InputError("the table is empty.", place)
    columns: dict[str, list[Piece]] = {}
    for i, name in enumerate(names):
        series = frame.iloc[used, i]
        if _ROW_NAMES.fullmatch(name) or (name.startswith("Unnamed: ") and series.isna().all()):
            continue
        if series.dtype.kind in "iuf":
            columns[name] = [series.to_numpy(dtype=float, na_value=np.nan)]
        else:
            cells = zip(series.tolist(), series.isna().tolist(), strict=True)
            columns[name] = [["" if missing else _cell_text(cell) for cell, missing in cells]]
    return UserTable(place.file, columns, used + 1, in_lines=False)
