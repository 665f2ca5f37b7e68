"""A model's data, from files or from Python objects, as float arrays with NaN for missing."""

import json
import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.bugs.parser import DASHES
from evisyn.formats.data.r_binary import read_r_binary
from evisyn.formats.data.rdump import read_rdump
from evisyn.formats.data.rectangular import split_tables
from evisyn.formats.data.values import Entry, from_columns, from_object
from evisyn.formats.kinds import DATA_CODE, R_SUFFIXES, TABLE_SUFFIXES
from evisyn.formats.tables.reading import parse_table, read_table, sheet_titles
from evisyn.formats.tables.user_table import UserTable
from evisyn.formats.text import read_text
from evisyn.options.shared import Data

# WinBUGS documents head their data with this word.
_TITLE = re.compile(r"^[ \t]*data[ \t]*:?(?=\s*?$|[ \t]+list\s*\()", re.M | re.I)


@dataclass(frozen=True, eq=False)
class Column:
    """A vector of text or numbers, with the names `beside` it in its file or sheet.

    It `leads` if it is the first of a table.
    """

    name: str
    cells: Sequence[str] | Floats
    place: Place
    beside: set[str]
    leads: bool

    @property
    def is_text(self) -> bool:
        return isinstance(self.cells, Sequence)


@dataclass
class GivenData:
    """`winbugs` is set if some of it was in a form that only WinBUGS and OpenBUGS read.

    `headings` are the names that came from the columns of tables, and `names` each input's.
    """

    values: dict[str, Floats] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    winbugs: bool = False
    headings: set[str] = field(default_factory=set)
    names: list[list[str]] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)

    def add(self, entries: Iterable[Entry], wanted: Container[str] | None) -> None:
        for entry in entries:
            name, matters = entry.name, wanted is None or entry.name in wanted
            if matters and isinstance(entry.values, InputError):
                raise entry.values
            if matters and name in self.places:
                raise InputError(f"{name} is already given in {self.places[name]}.", entry.place)
            if not isinstance(entry.values, InputError):
                self.values[name], self.places[name] = entry.values, entry.place


@dataclass(frozen=True)
class _Contents:
    """An input's arrays: in one group, or in one for each `list(...)` that stands alone."""

    groups: list[list[Entry]]
    winbugs: bool = False
    table: bool = False


def read_data(inputs: Iterable[Data], wanted: Container[str] | None = None) -> GivenData:
    """Several files, mappings and frames together. A name may be given only once.

    What is not among the `wanted` names need not be numbers.
    """
    data = GivenData()
    for item in inputs:
        contents = _read(item)
        for second in filter(None, contents.groups[1:]):
            raise InputError(
                "this is a second list in one file, and could be initial values, which must not be "
                "taken for data. Put it in a file of its own.",
                second[0].place,
            )
        data.add(contents.groups[0], wanted)
        data.names.append([entry.name for entry in contents.groups[0]])
        data.columns += _columns(contents)
        data.winbugs |= contents.winbugs
        if contents.table:
            data.headings |= data.values.keys() & {entry.name for entry in contents.groups[0]}
    return data


def _columns(contents: _Contents) -> Iterator[Column]:
    beside: dict[str, set[str]] = {}
    for entry in contents.groups[0]:
        names = beside.setdefault(entry.place.file, set())
        leads, values = contents.table and not names, entry.values
        names.add(entry.name)
        cells = entry.text if isinstance(values, InputError) else values if values.ndim == 1 else ()
        if len(cells):
            yield Column(entry.name, cells, entry.place, names, leads)


def read_inits(inputs: Iterable[Data]) -> list[GivenData]:
    """One set of initial values for each input, or for each list in it."""
    sets = []
    for group in (group for item in inputs for group in _read(item).groups):
        sets.append(GivenData())
        # JAGS keeps its choice of random numbers here, as .RNG.name and .RNG.seed.
        sets[-1].add((entry for entry in group if not entry.name.startswith(".")), None)
    return sets


def _read(item: Data) -> _Contents:
    if isinstance(item, Mapping):
        return _Contents([[from_object(str(key), x, Place("data")) for key, x in item.items()]])
    if not isinstance(item, str | os.PathLike):
        if not hasattr(item, "columns"):
            kind = type(item).__name__
            raise InputError(f"Data must be a file, a mapping or a data frame, but got a {kind}.")
        return _from_table(read_table(cast(Any, item)))
    path = Path(item)
    suffix = path.suffix.lower()
    if suffix in R_SUFFIXES:
        return _Contents([read_r_binary(path)])
    if suffix in TABLE_SUFFIXES:
        return _from_table_file(path)
    if suffix == ".odc":
        raise InputError("this is a WinBUGS document. Save it as plain text.", Place(str(path)))
    text = read_text(path)
    if suffix == ".json" or text.lstrip().startswith(("{", "[")):
        return _from_json(text, str(path))
    return _from_text(text, str(path))


def _from_text(text: str, file: str) -> _Contents:
    code = re.sub(r"#.*", "", text)
    if not code.strip():
        raise InputError("there are no data in this file.", Place(file))
    if re.search(r"\bmodel\s*\{", code):
        raise InputError("this looks like a model, but data are needed here.", Place(file))
    if not DATA_CODE.search(code):
        return _from_table(parse_table(text, file))
    columns, rest = split_tables(_TITLE.sub("", text).translate(DASHES), file)
    found = read_rdump(rest, file)
    first, *others = found.lists or [[]]
    return _Contents([[*found.assigned, *first, *columns], *others], found.winbugs or bool(columns))


def _from_table_file(path: Path) -> _Contents:
    """The sheets of a workbook are read together, as several files would be."""
    titles = sheet_titles(path)
    if len(titles) < 2:
        return _from_table(read_table(path))
    entries: list[Entry] = []
    for title in titles:
        try:
            table = read_table(path, sheet=title)
        except InputError as error:
            # Passing over it could silently turn its observations into unknowns.
            raise InputError(f"{error} This is in the sheet {title!r}.") from None
        entries += _from_table(table, Place(f"{path}, sheet {title}")).groups[0]
    return _Contents([entries], table=True)


def _from_table(table: UserTable, place: Place | None = None) -> _Contents:
    if all(name.isdecimal() for name in table.columns):
        raise InputError(
            "the first row must name the columns, but holds numbers.", Place(table.file)
        )

    def column(name: str) -> Entry:
        try:
            return Entry(name, table.numbers(name, allow_missing=True), place or Place(table.file))
        except InputError as error:
            return Entry(name, error, place or Place(table.file), table.text(name))

    entries, names = list(from_columns(map(column, table.columns))), table.row_labels()
    if names is not None and names.dtype.kind == "U":
        entries.insert(0, from_object("row names", names, place or Place(table.file)))
    return _Contents([entries], table=True)


def _from_json(text: str, file: str) -> _Contents:
    place = Place(file)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                raise InputError(f"{key} is given twice.", place)
            members[key] = value
        return members

    try:
        content = json.loads(text, object_pairs_hook=without_repeats, parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}.", Place(file, error.lineno)) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply.", place) from None
    if isinstance(content, list) and content and all(isinstance(row, dict) for row in content):
        names = dict.fromkeys(key for row in content for key in row)
        content = {name: [row.get(name) for row in content] for name in names}
    if not isinstance(content, dict):
        raise InputError("expected one JSON object of names and values.", place)
    return _Contents([[from_object(name, value, place) for name, value in content.items()]])
