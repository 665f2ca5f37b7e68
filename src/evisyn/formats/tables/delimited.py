"""Tables in delimited text, read a block at a time."""

import csv
from collections.abc import Iterator
from io import BufferedIOBase, BytesIO, StringIO
from itertools import chain, islice
from typing import Any

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.tables import layout
from evisyn.formats.tables.builder import TableBuilder, check_bytes
from evisyn.formats.tables.cells import is_number, marks_shown
from evisyn.formats.tables.user_table import UserTable
from evisyn.formats.text import decode

MAX_BYTES = 1_000_000_000
# Past the first block, a run of numbers is kept as numbers alone.
BLOCK_BYTES = 2_000_000


def read_delimited(stream: BufferedIOBase, file: str) -> UserTable:
    blocks = _blocks(stream, file)
    first = next(blocks, "")
    try:
        separator = layout.find_separator(StringIO(first))
    except csv.Error:
        message = "this is not a table: a cell is far too long, or a quotation is never closed."
        raise InputError(message, Place(file)) from None
    rows, numbers, last = _split(first, blocks, separator, 0, file)
    builder = TableBuilder(file, rows, numbers, lambda line: Place(file, line))
    marks = marks_shown(islice(chain.from_iterable(rows), 20_000))
    decimal = "." if separator == "," and marks != {","} else "".join(marks)
    for block in blocks:
        values = _numbers_alone(block, separator, decimal)
        if values is not None and builder.add_numbers(values, last):
            last += len(values)
        else:
            rows, numbers, last = _split(block, blocks, separator, last, file)
            builder.add_rows(rows, numbers, decimal)
    return builder.table(point_is_usual=separator in ", ", in_lines=True)


def _blocks(stream: BufferedIOBase, file: str) -> Iterator[str]:
    """Each ends with a whole line."""
    size = 0
    while block := stream.read(BLOCK_BYTES):
        # UTF-16 cannot be cut at a line feed's byte.
        block += (stream.read if b"\0" in block else stream.readline)(MAX_BYTES - size)
        size += len(block)
        check_bytes(size, MAX_BYTES, file)
        yield decode(block, file)


def _split(
    block: str, rest: Iterator[str], separator: str, before: int, file: str
) -> tuple[list[list[str]], list[int], int]:
    """A block's rows, their lines, and the last line read. A quoted cell can run on into `rest`."""
    lines = StringIO(block).readlines()

    def feed() -> Iterator[str]:
        for n, line in enumerate(lines, 1):
            # A comment's stray quotation mark must not open a cell.
            yield line.replace('"', "") if line[0] == "#" else line
            if n == len(lines):
                lines.extend(StringIO(next(rest, "")))

    reader: Any = layout.split(feed(), separator)
    rows, numbers, last = [], [], before
    try:
        for row in reader:
            if before + reader.line_num > last + 1 and any(
                cell.count(separator) >= max(len(row) - 1, 1) and cell.endswith("\n")
                for cell in row
            ):
                raise csv.Error
            rows.append(list(map(str.strip, row)))
            numbers.append(last + 1)
            last = before + reader.line_num
            if reader.line_num >= len(lines):
                break
    except csv.Error:
        raise InputError("a quotation mark is never closed.", Place(file, last + 1)) from None
    return rows, numbers, last


def _numbers_alone(block: str, separator: str, decimal: str) -> Floats | None:
    """A row for each line, without making a string of each cell, if all are numbers."""
    first = block[: block.find("\n")].replace('"', "").split(separator)
    if decimal not in (".", ",") or decimal == separator or not all(map(is_number, first)):
        return None
    content = block.encode()
    # pandas would take TRUE and FALSE for numbers, and would end a cell at a NUL.
    if any(letter in content for letter in b"uUlL\0" + b"." * (decimal == ",")):
        return None
    import pandas as pd

    try:
        frame = pd.read_csv(
            BytesIO(content),
            sep=separator,
            decimal=decimal,
            header=None,
            dtype=float,
            na_filter=False,
            skip_blank_lines=False,
        )
    except ValueError:
        return None
    return np.asarray(frame) if isinstance(frame.index, pd.RangeIndex) else None
