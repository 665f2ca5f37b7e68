"""Draws from any tool: telling the layouts apart, and joining several files."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, Place
from evisyn.formats.draws import samplers
from evisyn.formats.draws.table import Column, DrawsTable, from_arrays, same_count
from evisyn.formats.project.voi_entries import COSTS, EFFECTS
from evisyn.formats.tables.cells import cell_text
from evisyn.formats.tables.reading import read_table, sheet_titles
from evisyn.formats.tables.user_table import UserTable, name_key
from evisyn.phrases import option

_COUNTERS = {"chain", "iteration", "iter", "draw", "index", "sim", "simulation", "run", "sample"}
# A small table is held as text, so its numbers are worth keeping once read.
_CELLS_KEPT = 2_000_000
_NUMBER_LIKE = re.compile(r"^\W*\d|\d[.,]\d")
_ROLE_WORDS = {COSTS: r"costs?", EFFECTS: r"effects?|effectiveness|qalys?|benefits?"}


def files_of(sources: Sequence[Any]) -> list[Path]:
    """The files that `read_draws` reads, a CODA index's chains included."""
    paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    return (len(paths) == len(sources) and samplers.coda_files(paths)) or paths


def read_draws(
    sources: Sequence[Any], *, sheet: str | None = None, roles: Mapping[str, Any] | None = None
) -> DrawsTable:
    """Files, data frames, DataTrees or mappings of arrays, whose rows are the same draws.

    `roles` gives whole tables that hold COSTS, EFFECTS or NET_BENEFITS, a column for each option.
    """
    coda = samplers.coda_files(files_of(sources))
    given = {role: _options(role, table) for role, table in (roles or {}).items()}
    if coda:
        return _joined([samplers.read_coda(*coda), *given.values()])
    named = [part for source in sources for part in _read(source, sheet)]
    found = {role: [n for n, _ in named if _has_role(n, role)] for role in _ROLE_WORDS}
    if not given and all(len(n) == 1 for n in found.values()) and found[COSTS] != found[EFFECTS]:
        tables = dict(named)
        if all(isinstance(tables[name], UserTable) for [name] in found.values()):
            given = {role: _options(role, tables[name]) for role, [name] in found.items()}
            named = [(name, part) for name, part in named if [name] not in found.values()]
    # A sampler's files with the same columns are its chains. Other tables lie side by side.
    alike: dict[object, list[DrawsTable]] = {}
    for number, (_, part) in enumerate(named):
        if isinstance(part, UserTable):
            key = tuple(part.columns) if _is_chain(part) else number
            alike.setdefault(key, []).append(_from_table(part))
        else:
            alike[number] = [part]
    return _joined([*map(_stacked, alike.values()), *given.values()])


def _has_role(name: str, role: str) -> bool:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+s?", name)).lower()
    return bool(re.search(rf"\b({_ROLE_WORDS[role]})\b", words)) and not re.search(
        r"\b(net|param\w*|pars|inputs?)\b", words
    )


def _read(source: Any, sheet: str | None) -> list[tuple[str, UserTable | DrawsTable]]:
    """What a source holds, each part with the name that may tell its role."""
    if hasattr(source, "data_vars") or type(source).__name__ == "InferenceData":
        return [("", samplers.from_datatree(source, "the draws"))]
    if isinstance(source, Mapping):
        return [("", from_arrays(source, "the draws"))]
    if not isinstance(source, str | os.PathLike):
        return [("", read_table(source))]
    path = Path(source)
    if path.suffix.lower() == ".nc":
        return [("", samplers.read_netcdf(path))]
    if sheet is None and (sheets := _decision_sheets(path)):
        tables = [(name, read_table(path, sheet=name)) for name in sheets]
        for name, table in tables:
            table.file = f"{path} (sheet {name})"
        return list(tables)
    return [(path.name, read_table(path, sheet=sheet))]


def _decision_sheets(path: Path) -> list[str]:
    """A workbook's sheets of parameters, costs and effects, if it is laid out so."""
    names = sheet_titles(path)
    roles = [[name for name in names if _has_role(name, role)] for role in _ROLE_WORDS]
    if any(len(found) != 1 for found in roles) or roles[0] == roles[1]:
        return []
    inputs = [name for name in names if re.search(r"(?i)param|\bpars\b|input", name)]
    return [*inputs, *roles[0], *roles[1]]


def _options(role: str, source: Any) -> DrawsTable:
    if isinstance(source, np.ndarray):
        table = from_arrays({role: source}, f"the {role}s")
        return replace(table, roles={role: list(table.columns)})
    read = read_table(source)
    table = _from_table(read)
    counters = {name for name in table.incidental if _kind(read, name) == "counter"}
    columns = {f"{role}[{name}]": c for name, c in table.columns.items() if name not in counters}
    return replace(table, columns=columns, incidental=frozenset(), roles={role: list(columns)})


def _kind(table: UserTable, name: str) -> str:
    """Row and chain numbers are a counter, and words alone are a label."""
    if name_key(name) in _COUNTERS and name.startswith("."):
        return "counter"
    try:
        values = table.numbers(name, allow_missing=True)
    except InputError:
        numeric = any(map(_NUMBER_LIKE.search, table.text(name)))
        return "values" if numeric else "label"
    named = name_key(name) in _COUNTERS
    if values[0] != np.round(values[0]) or not (values == np.round(values)).all():
        return "values"
    # The rows may have been sorted by another column, and a chain's iterations may be thinned.
    levels = np.unique(values)
    steps = np.diff(levels)
    if named and (values[0] in (0, 1) or (len(steps) > 1 and (steps == steps[0]).all())):
        return "counter"
    # Failed runs leave gaps, but random whole numbers so close together would repeat.
    is_dense = named or levels[-1] - levels[0] <= 1.1 * (len(levels) - 1)
    return "counter" if len(levels) == len(values) > 2 and is_dense else "values"


def _numbering(table: UserTable, incidental: set[str]) -> NDArray[Any] | None:
    """The first column that numbers the draws, each once; or else the row names."""
    for name in table.columns:
        likely = name == table.columns[0] or name_key(name) in _COUNTERS
        if likely and name in incidental and _kind(table, name) == "counter":
            with suppress(InputError):
                numbers = table.numbers(name)
                if len(np.unique(numbers)) == len(numbers):
                    return numbers
    return table.row_labels()


def _is_stan(table: UserTable) -> bool:
    return "lp__" in table.columns or "stan_version_major" in samplers.cmdstan_settings(table.file)


def _is_chain(table: UserTable) -> bool:
    return table.find(".chain") is not None or _is_stan(table)


def _from_table(table: UserTable) -> DrawsTable:
    if all(table.find(name) for name in (".index", ".strategy_names", ".cost", ".effect")):
        return _from_long_table(table)
    if ".log_weight" in table.columns:
        raise InputError("these draws are weighted. Resample them first.", Place(table.file))
    first, chains = 0, 1
    names = {name: name for name in table.columns}
    if _is_stan(table):
        names = {samplers.cmdstan_name(name): name for name in table.columns}
        first = samplers.cmdstan_first_draw(table.file, table.columns)
    rows: Ints | slice = slice(first, None)
    count = max(len(table) - first, 0)
    if (chain := table.find(".chain")) is not None:
        labels = _labels(table, chain)[rows]
        rows, lengths = first + np.argsort(labels, kind="stable"), np.bincount(labels)
        chains = len(lengths) if lengths.min() == lengths.max() else 1
    incidental = {
        name
        for name, column in names.items()
        if name.endswith("__") or name in ("deviance", chain) or _kind(table, column) != "values"
    }
    columns: dict[str, Column] = {
        name: partial(_numbers, table, column, rows) for name, column in names.items()
    }
    if len(table) * len(columns) <= _CELLS_KEPT:
        columns = {name: cache(column) for name, column in columns.items()}
    numbering = _numbering(table, incidental)
    found = DrawsTable(table.file, columns, count, chains, frozenset(incidental))
    return found if numbering is None else replace(found, numbering=numbering[rows])


def _numbers(table: UserTable, column: str, rows: Ints | slice) -> Floats:
    return table.numbers(column)[rows]


def _labels(table: UserTable, column: str) -> Ints:
    """Each row's label as a number, in order of first appearance."""
    seen: dict[str, int] = {}
    return np.array([seen.setdefault(cell, len(seen)) for cell in table.text(column)])


def _from_long_table(table: UserTable) -> DrawsTable:
    """heemod's layout: a row for each draw and strategy, with the totals of a cohort."""
    index, strategy, cost, effect = map(
        table.require, (".index", ".strategy_names", ".cost", ".effect")
    )
    draws, options = _labels(table, index), _labels(table, strategy)
    names = list(dict.fromkeys(table.text(strategy)))
    rows = np.full((len(names), draws.max() + 1), -1)
    rows[options, draws] = np.arange(len(table))
    for row in np.flatnonzero(rows[options, draws] != np.arange(len(table)))[:1].tolist():
        raise table.error(row, index, f"this draw appears twice for {names[options[row]]}.")
    for choice, draw in np.argwhere(rows < 0)[:1]:
        row = int(rows[:, draw].max())
        raise table.error(row, index, f"this draw has no row for {names[choice]}.")
    cohort = table.find(".n_indiv")
    people = table.numbers(cohort) if cohort else np.ones(len(table))
    for row in np.flatnonzero(people <= 0)[:1].tolist():
        raise table.error(row, str(cohort), "the size of the cohort must be above 0.")

    def per_person(column: str, rows: Ints) -> Floats:
        return np.asarray(_numbers(table, column, rows) / people[rows])

    columns: dict[str, Column] = {}
    roles: dict[str, list[str]] = {COSTS: [], EFFECTS: []}
    incidental: list[str] = []
    for column in table.columns:
        if column in (index, strategy, cohort) or _kind(table, column) == "label":
            continue
        role = {cost: COSTS, effect: EFFECTS}.get(column)
        values = table.numbers(column, allow_missing=True)[rows]
        if role is None and (values == values[0]).all():
            columns[column] = partial(_numbers, table, column, rows[0])
            continue
        stem = role or (f"{column}_total" if column in roles else column)
        for name, own in zip(names, rows, strict=True):
            read = per_person if role else partial(_numbers, table)
            columns[f"{stem}[{name}]"] = partial(read, column, own)
            (roles[role] if role else incidental).append(f"{stem}[{name}]")
    return DrawsTable(table.file, columns, rows.shape[1], 1, frozenset(incidental), roles)


def _stacked(parts: Sequence[DrawsTable]) -> DrawsTable:
    def column(name: str) -> Floats:
        return np.concatenate([part.columns[name]() for part in parts])

    if len(parts) == 1:
        return parts[0]
    even = len({(part.count, part.chains) for part in parts}) == 1
    return replace(
        parts[0],
        columns={name: partial(column, name) for name in parts[0].columns},
        count=sum(part.count for part in parts),
        chains=sum(part.chains for part in parts) if even else 1,
        numbering=None,
    )


def _refuse_different_orders(parts: Mapping[str, DrawsTable]) -> None:
    """A table that was sorted by itself would pair each draw's inputs with another's outputs."""
    numbered = {
        label: np.arange(1.0, part.count + 1) if part.numbering is None else part.numbering
        for label, part in parts.items()
    }
    for (first, these), (second, those) in combinations(numbered.items(), 2):
        ordered = np.sort(these), np.sort(those)
        # One table may count from 0 and another from 1. Unrelated names say nothing.
        if not (np.array_equal(*ordered) or all(map(_counts_steadily, ordered))):
            continue
        for row in np.flatnonzero(these.argsort().argsort() != those.argsort().argsort())[
            :1
        ].tolist():
            here, there = (cell_text(labels[row]) for labels in (these, those))
            raise InputError(
                f"{first} and {second} have their draws in different orders: row {row + 1:,} is "
                f"draw {here} in one and draw {there} in the other. Sort every table by its draw "
                "numbers or row names, or drop any that mean nothing."
            )


def _counts_steadily(ordered: NDArray[Any]) -> bool:
    """In equal steps, but for a few gaps."""
    if ordered.dtype.kind != "f" or len(ordered) < 2:
        return False
    steps = np.diff(ordered)
    return bool(steps.mean() <= 1.1 * steps.min())


def _joined(parts: Sequence[DrawsTable]) -> DrawsTable:
    if len(parts) == 1:
        return parts[0]
    labels = [part.file for part in parts]
    if len(set(labels)) < len(labels):
        labels = [f"{label} ({number})" for number, label in enumerate(labels, 1)]
    count = same_count({label: part.count for label, part in zip(labels, parts, strict=True)})
    _refuse_different_orders(dict(zip(labels, parts, strict=True)))
    columns: dict[str, Column] = {}
    homes: dict[str, str] = {}
    for label, part in zip(labels, parts, strict=True):
        for name, column in part.columns.items():
            if name in columns and name not in part.incidental:
                raise InputError(
                    f"{homes[name]} and {label} both have a column {name!r}. If they hold costs "
                    f"and effects, give them as {option('costs', 'FILE')} and "
                    f"{option('effects', 'FILE')}."
                )
            columns.setdefault(name, column)
            homes.setdefault(name, label)
    return DrawsTable(
        ", ".join(labels),
        columns,
        count,
        max(part.chains for part in parts),
        frozenset().union(*(part.incidental for part in parts)),
        {role: names for part in parts for role, names in part.roles.items()},
        tuple(problem for part in parts for problem in part.problems),
    )
