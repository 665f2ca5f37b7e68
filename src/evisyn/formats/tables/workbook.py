"""Tables in Excel workbooks."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import IO, Any
from warnings import catch_warnings

from evisyn.errors import InputError, Place
from evisyn.formats.tables.builder import TableBuilder, check_bytes, check_cells
from evisyn.formats.tables.cells import cell_text
from evisyn.formats.tables.user_table import UserTable
from evisyn.phrases import did_you_mean, option

MAX_BYTES = 200_000_000


@contextmanager
def _sheets(stream: IO[bytes], file: str) -> Iterator[list[Any]]:
    from openpyxl import load_workbook

    try:
        size = sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
        check_bytes(size, MAX_BYTES, file)
        with (
            catch_warnings(action="ignore"),  # About styles and extensions, which are not read.
            closing(load_workbook(stream, read_only=True, data_only=True)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs record too small a range.
            yield book.worksheets
    except InputError:
        raise
    except Exception as error:  # openpyxl lets its parsers' many errors through.
        message = "this is not a workbook that can be read. Save it as .xlsx or CSV."
        raise InputError(message, Place(file)) from error


def _in_use(sheets: list[Any]) -> list[Any]:
    return [s for s in sheets if s.sheet_state == "visible" and any(map(_trimmed, s.values))]


def titles_in_use(stream: IO[bytes], file: str) -> list[str]:
    with _sheets(stream, file) as sheets:
        return [sheet.title for sheet in _in_use(sheets)]


def read_sheet(stream: IO[bytes], file: str, sheet: str | None) -> UserTable:
    with _sheets(stream, file) as sheets:
        chosen = _choose(sheets if sheet is not None else _in_use(sheets), sheet, Place(file))
        cells = enumerate(chosen.iter_rows(min_row=1, min_col=1, values_only=True), 1)
        found = {n: row for n, values in cells if (row := _trimmed(values))}
    width = max(map(len, found.values()), default=0)
    check_cells(width * len(found), file)
    rows = [row + [""] * (width - len(row)) for row in found.values()]
    builder = TableBuilder(file, rows, list(found), lambda row: Place(f"{file}, row {row}"))
    return builder.table(point_is_usual=True, in_lines=False)


def _trimmed(values: Iterable[object]) -> list[str]:
    row = list(map(cell_text, values))
    while row and not row[-1]:
        row.pop()
    return row


def _choose(sheets: list[Any], name: str | None, place: Place) -> Any:
    if not sheets:
        raise InputError("the table is empty.", place)
    matches = [s for s in sheets if name is None or s.title.strip().lower() == name.strip().lower()]
    if len(matches) == 1:
        return matches[0]
    titles = [sheet.title for sheet in sheets]
    problem = (
        f"the workbook has several sheets. Choose one with {option('sheet')}."
        if name is None
        else f"there is no sheet {name!r}.{did_you_mean(name, titles)}"
    )
    raise InputError(f"{problem} The sheets are: {', '.join(titles)}.", place)
