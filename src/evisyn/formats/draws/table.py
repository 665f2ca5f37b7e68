"""Named columns of draws, wherever they came from."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, Place
from evisyn.formats.draws.headings import is_log_density, is_result
from evisyn.formats.project.voi_entries import COSTS
from evisyn.formats.tables.user_table import name_key
from evisyn.phrases import counted, did_you_mean, listed

type Column = Callable[[], Floats]
"""Reads a column when it is needed, so that a fault in an unused one stops nothing."""


@dataclass(frozen=True, eq=False)
class DrawsTable:
    """The draws are laid out chain after chain. An array's elements are named `d[1]`, `d[2]`.

    `incidental` columns, such as a "label" or a "counter", are used only when named.
    `roles` says which of COSTS, EFFECTS and NET_BENEFITS the layout itself provides.
    `doubt` is the question to ask if its costs and effects are wanted, but are not clear.
    `numbering` is each row's draw number or name, if the table gives one.
    """

    file: str
    columns: Mapping[str, Column]
    count: int
    chains: int = 1
    incidental: Mapping[str, str] = field(default_factory=dict)
    roles: Mapping[str, list[str]] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    numbering: NDArray[Any] | None = None
    is_chain: bool = False
    is_per_person: bool = False
    layout: str = ""
    doubt: str = ""

    @property
    def parameters(self) -> list[str]:
        left_out = {*self.incidental, *(name for names in self.roles.values() for name in names)}
        return [name for name in self.columns if name not in left_out and not is_log_density(name)]

    def described(self, whole: DrawsTable) -> str:
        """What this table gives to the `whole` of which it is a part."""
        chains = f" in {self.chains} chains" if self.chains > 1 else ""
        facts = [f"{counted(self.count, 'draw')}{chains} {self.layout}".strip()]
        uses = {f"{role} of {counted(len(c), 'option')}": c for role, c in whole.roles.items()}
        uses["quantities"] = [name for name in whole.parameters if not is_result(name)]
        uses["named like results"] = [name for name in whole.parameters if is_result(name)]
        used = {name for names in uses.values() for name in names}
        uses["not used unless named"] = [name for name in self.columns if name not in used]
        owned = {use: [c for c in names if c in self.columns] for use, names in uses.items()}
        return "; ".join([*facts, *(f"{use}: {listed(c, 6)}" for use, c in owned.items() if c)])

    def reordered(self, rows: Ints) -> DrawsTable:
        def taken(column: Column) -> Column:
            return lambda: column()[rows]

        return replace(self, columns={name: taken(read) for name, read in self.columns.items()})

    def find(self, name: str) -> list[str]:
        """The column of this name, or the elements of this array; failing that, in another case."""
        if name in self.roles or name in self.columns:
            return self.roles.get(name, [name])
        for key in (lambda text: "".join(text.split()), name_key):
            wanted = key(name)
            same = [column for column in self.columns if key(column) == wanted]
            parts = [c for c in self.columns if "[" in c and key(c.partition("[")[0]) == wanted]
            if len(same) == 1 or len({part.partition("[")[0] for part in parts}) == 1:
                return same if len(same) == 1 else parts
        return []

    def names(self, name: str) -> list[str]:
        found = self.find(name)
        if not found and name == COSTS and self.doubt:
            raise InputError(self.doubt)
        if not found:
            known = list(dict.fromkeys(column.partition("[")[0] for column in self.columns))
            hint = did_you_mean(name, [*known, *self.columns]) or f" There are {listed(known, 20)}."
            raise InputError(f"there is no column {name!r}.{hint}", Place(self.file))
        return found


def from_arrays(arrays: Mapping[str, Any], file: str) -> DrawsTable:
    """Arrays whose first axis is the draws. Their other axes are indexed from 1."""
    columns: dict[str, Column] = {}
    counts: dict[str, int] = {}
    for name, given in arrays.items():
        try:
            values = np.atleast_1d(np.asarray(given, dtype=float))
        except TypeError, ValueError:
            raise InputError(f"{name} is not an array of numbers.", Place(file)) from None
        counts[str(name)] = len(values)
        labels = (range(1, length + 1) for length in values.shape[1:])
        columns |= array_columns(str(name), values, labels, file)
    if not columns:
        raise InputError("there are no draws.", Place(file))
    return DrawsTable(file, columns, same_count(counts))


def array_columns(
    name: str, values: Floats, labels: Iterable[Iterable[object]], file: str
) -> dict[str, Column]:
    """`labels` index the axes after the first. An element that is never defined is left out."""
    flat = values.reshape(len(values), -1)
    defined = np.asarray(~np.isnan(flat).all(axis=0))
    names = [f"{name}[{','.join(map(str, at))}]" if at else name for at in product(*labels)]
    return {
        element: checked(flat[:, number], element, file)
        for number, element in enumerate(names)
        if defined[number] or not defined.any()
    }


def checked(values: Floats, name: str, file: str) -> Column:
    def read() -> Floats:
        for row in np.flatnonzero(~np.isfinite(values))[:1].tolist():
            fault = "missing" if np.isnan(values[row]) else "infinite"
            raise InputError(f"draw {row + 1} of {name} is {fault}.", Place(file))
        return np.ascontiguousarray(values)

    return read


def same_count(counts: Mapping[str, int]) -> int:
    (first, count), *others = counts.items()
    for other, length in others:
        if length != count:
            raise InputError(
                f"{first} has {count:,} rows of draws, but {other} has {length:,}. Each row must "
                "be the same draw in both."
            )
    return count


def counts_steadily(values: NDArray[Any]) -> bool:
    """In equal steps once sorted, but for a few gaps, as failed runs leave."""
    if values.dtype.kind != "f" or len(values) < 3:
        return False
    steps = np.diff(np.sort(values))
    return bool(0 < steps.mean() <= 1.1 * steps.min())


def indices_of(element: str) -> tuple[int, ...] | None:
    """(2, 3) for `P[2,3]`, () for a plain name, and None if the indices are not numbers."""
    if "[" not in element:
        return ()
    match = re.fullmatch(r"[^\[]+\[(\d+(?:, ?\d+)*)\]", element)
    return tuple(map(int, match[1].split(","))) if match else None
