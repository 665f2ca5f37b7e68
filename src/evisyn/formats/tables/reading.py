"""The one reader of users' tables: delimited text, Excel workbooks and data frames."""

import gzip
import os
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evisyn.errors import InputError, Place
from evisyn.formats.tables import delimited, workbook
from evisyn.formats.tables.builder import ROW_NAMES, check_bytes, refuse_duplicates
from evisyn.formats.tables.cells import Piece, cell_text, tidy
from evisyn.formats.tables.user_table import UserTable
from evisyn.formats.text import opened

if TYPE_CHECKING:
    import pandas as pd

_WORKBOOK, _OLD_WORKBOOK, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"


def read_table(
    source: str | os.PathLike[str] | pd.DataFrame | UserTable, *, sheet: str | None = None
) -> UserTable:
    """Read a file or a data frame. `sheet` chooses among the sheets of a workbook."""
    if isinstance(source, UserTable):
        return source
    is_file = isinstance(source, str | os.PathLike)
    if sheet is not None and not is_file:
        raise InputError(f"A data frame has no sheet {sheet!r}.")
    table = _from_file(Path(source), sheet) if is_file else _from_frame(source)  # type: ignore[arg-type]
    table.source = Path(source) if is_file else source  # type: ignore[arg-type]
    return table


def _from_file(path: Path, sheet: str | None) -> UserTable:
    file = str(path)
    with opened(path) as stream:
        check_bytes(path.stat().st_size, delimited.MAX_BYTES, file)
        start = stream.peek(4)
        if start.startswith(_WORKBOOK):
            return workbook.read_sheet(stream, file, sheet)
        if start.startswith(_OLD_WORKBOOK):
            message = "this is an old or a locked Excel file. Save it as .xlsx or CSV."
            raise InputError(message, Place(file))
        if sheet is not None:
            raise InputError(f"this is not a workbook, so it has no sheet {sheet!r}.", Place(file))
        content = gzip.GzipFile(fileobj=stream) if start.startswith(_GZIP) else stream
        return delimited.read_delimited(content, file)


def parse_table(text: str, file: str) -> UserTable:
    """Read a table that was typed or pasted. `file` names it in messages."""
    return delimited.read_delimited(BytesIO(text.encode(errors="replace")), file)


def sheet_titles(path: Path) -> list[str]:
    """A workbook's visible sheets that have content. Any other file has none."""
    with opened(path) as stream:
        is_workbook = stream.peek(4).startswith(_WORKBOOK)
        return workbook.titles_in_use(stream, str(path)) if is_workbook else []


def _from_frame(frame: pd.DataFrame) -> UserTable:
    import pandas as pd

    place = Place("the data frame")
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"a table is a path or a pandas data frame, not {type(frame).__name__}.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = [tidy(str(name)) for name in frame.columns]
    refuse_duplicates(names, place)
    used = np.flatnonzero(frame.notna().any(axis=1).to_numpy())
    if not len(used):
        raise InputError("the table is empty.", place)
    if len(names) == 1:
        # Here an empty row is a missing value, and the rows after it must keep their places.
        used = np.arange(len(frame))
    columns: dict[str, list[Piece]] = {}
    row_names = _piece(frame.index.to_flat_index()[used].to_series())
    for i, name in enumerate(names):
        series = frame.iloc[used, i]
        if ROW_NAMES.fullmatch(name):
            row_names = _piece(series)
        elif not (name.startswith("Unnamed: ") and series.isna().all()):
            columns[name] = [_piece(series)]
    return UserTable(place.file, columns, used + 1, row_names=[row_names], in_lines=False)


def _piece(series: pd.Series[Any]) -> Piece:
    if series.dtype.kind in "iuf":
        return series.to_numpy(dtype=float, na_value=np.nan)
    cells = zip(series.tolist(), series.isna().tolist(), strict=True)
    return ["" if missing else cell_text(cell) for cell, missing in cells]
