"""What every reader of a model's data gives."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.tables.cells import tidy

MAX_VALUES = 20_000_000
COLUMN = re.compile(r"([A-Za-z][\w.]*)\s*\[\s*((?:,\s*\d{1,6}\s*)*)\]")


@dataclass(frozen=True, eq=False)
class Entry:
    """A named array. What is not numbers, such as study names, is an error only if it is used.

    `text` holds the cells of a vector that is not numbers.
    """

    name: str
    values: Floats | InputError
    place: Place
    text: Sequence[str] = ()


def from_columns(columns: Iterable[Entry]) -> Iterator[Entry]:
    """Columns headed `r[,1]` and `r[,2]` form the matrix `r`, and `n[]` or `n` is a vector."""
    arrays: dict[str, dict[tuple[int, ...], Entry]] = defaultdict(dict)
    for column in columns:
        match = COLUMN.fullmatch(column.name)
        name = match[1] if match else column.name
        index = tuple(map(int, match[2].split(",")[1:])) if match else ()
        if index in arrays[name]:
            raise InputError(f"two columns are headed {column.name}.", column.place)
        if 0 in index or any(len(other) != len(index) for other in list(arrays[name])[:1]):
            raise InputError(f"the indices of {column.name} do not fit {name}.", column.place)
        arrays[name][index] = column
    for name, parts in arrays.items():
        index, first = next(iter(parts.items()))
        yield Entry(name, _joined(name, parts), first.place, () if index else first.text)


def _joined(name: str, parts: Mapping[tuple[int, ...], Entry]) -> Floats | InputError:
    values = None
    for index, column in parts.items():
        if isinstance(column.values, InputError):
            return column.values
        if values is None:
            shape = (len(column.values), *np.max(list(parts), axis=0).astype(int).tolist())
            if prod(shape) > MAX_VALUES:
                return InputError(f"{name} has over {MAX_VALUES:,} values.", column.place)
            values = np.full(shape, np.nan)
        np.moveaxis(values, 0, -1)[tuple(i - 1 for i in index)] = column.values
    assert values is not None
    return values


def from_object(name: str, value: Any, place: Place) -> Entry:
    """Numbers, nested lists, arrays, series or frames. None, NA and masked cells are missing."""
    try:
        if hasattr(value, "isna"):
            value = value.astype(object).where(~value.isna(), None)
        missing = np.ma.getmask(value)
        array = np.asarray(value)
        if array.dtype.kind in "OUS":
            array = np.vectorize(_number, otypes=[float])(np.asarray(value, dtype=object))
        if array.dtype.kind not in "biuf":
            raise TypeError
        return Entry(name, np.where(missing, np.nan, array.astype(float)), place)
    except TypeError, ValueError, OverflowError:
        message = f"{name} must be a number or a rectangular array of numbers."
        error = InputError(f"{message} Fill short rows with missing values.", place)
        return Entry(name, error, place, _text(value))


def _text(value: Any) -> list[str]:
    cells = list(value) if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1 else []
    if not all(cell is None or np.isscalar(cell) for cell in cells):
        return []
    return ["" if cell is None else tidy(str(cell)) for cell in cells]


def _number(cell: Any) -> float:
    return np.nan if cell is None or str(cell) in ("NA", "<NA>", "--") else float(cell)
