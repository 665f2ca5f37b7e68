"""Draws from a table: wide, with a row for each draw, or long, with one for each option too."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, Place
from evisyn.formats.draws import samplers
from evisyn.formats.draws.headings import WORDS, is_log_density
from evisyn.formats.draws.table import Column, DrawsTable, counts_steadily
from evisyn.formats.project.voi_entries import COSTS, EFFECTS, ROLES
from evisyn.formats.tables.schema import NO_COLUMN, Chosen, Layout, Roles, Schema
from evisyn.formats.tables.user_table import UserTable, name_key
from evisyn.phrases import option

WIDE = {"option": NO_COLUMN}
_DRAW = ("draw", "iteration", "iter", "index", "sim", "simulation", "run", "sample")
_OPTION = ("option", "strategy", "strategynames", "arm", "treatment", "intervention")
_LONG = Layout("long", ("draw", "option"), (*ROLES.values(), "cohort_size"))
_SCHEMA = Schema(
    (Layout("wide", (), ("chain",)), _LONG),
    {**WORDS, "draw": _DRAW, "option": _OPTION, "cohort_size": ("n_indiv",)},
)
_HEEMOD = {"draw": ".index", "option": ".strategy_names", COSTS: ".cost", EFFECTS: ".effect"}
_IF_WIDE = f"If each row is a whole draw, give {option('columns', f'option={NO_COLUMN}')}."
# A small table is held as text, so its numbers are worth keeping once read.
_CELLS_KEPT = 2_000_000
_NUMBER_LIKE = re.compile(r"^\W*\d|\d[.,]\d")


def from_table(table: UserTable, chosen: Chosen, outputs: Chosen) -> DrawsTable:
    """`outputs` are the user's names for the costs and effects, which may be columns here."""
    if ".log_weight" in table.columns:
        raise InputError("these draws are weighted. Resample them first.", Place(table.file))
    levels, incidental = _profile(table)
    # There are fewer options than draws. With more values, "treatment" is a coefficient.
    few = [name for name in levels if 1 < levels[name] ** 2 <= len(table)]
    named = next((name for name in few if name_key(name) in _OPTION), NO_COLUMN)
    if (options := chosen.get("option", named)) == NO_COLUMN:
        chain = _SCHEMA.read(table, {**chosen, **WIDE}).get("chain")
        if "option" not in chosen:
            is_lone = bool({*map(name_key, outputs.values())} & {*map(name_key, levels)})
            for name in sorted(few, key=levels.__getitem__):
                if name != chain and not is_log_density(name):
                    _ask_if_options(table, name, levels, is_lone)
        return _wide(table, chain, incidental)
    said = {role: name for role, name in {**_HEEMOD, **outputs}.items() if name in levels}
    said |= chosen
    if _LONG not in _SCHEMA.fitting(table, said):
        how = f"Say which column numbers the draws, as in {option('columns', 'draw=COLUMN')}."
        raise InputError(f"{options!r} seems to name options. {how} {_IF_WIDE}", Place(table.file))
    return _long(_SCHEMA.read(table, said), said, incidental)


def _cells(table: UserTable, name: str) -> NDArray[Any]:
    try:
        return table.numbers(name, allow_missing=True)
    except InputError:
        return np.array(table.text(name))


def _ask_if_options(table: UserTable, name: str, levels: Mapping[str, int], is_lone: bool) -> None:
    """Read as wide, a long table's lone cost, effect or net benefit would pass for an increment."""
    labels = table.text(name)
    sizes = Counter(labels).values()
    # Options have about as many rows each, which a discrete parameter's values seldom do.
    if _cells(table, name).dtype.kind == "f" and 2 * min(sizes) < max(sizes):
        return
    draws = [
        other
        for other in levels
        if levels[other] == max(sizes)
        and len(set(zip(labels, table.text(other), strict=True))) == len(table)
    ]
    if is_lone or draws:
        draw = next((c for c in draws if counts_steadily(np.unique(_cells(table, c)))), "COLUMN")
        raise InputError(
            f"the rows repeat {len(sizes)} values of {name!r}. If these are the options, give "
            f"{option('columns', f'option={name}')} and the column that numbers the draws, as in "
            f"{option('columns', f'draw={draw}')}. {_IF_WIDE}",
            Place(table.file),
        )


def _profile(table: UserTable) -> tuple[dict[str, int], dict[str, str]]:
    """How many values each column has, and which are counters of rows or labels in words."""
    levels, incidental = {}, {}
    for name in table.columns:
        values = np.unique(_cells(table, name))
        levels[name], is_text = len(values), values.dtype.kind != "f"
        if is_text and not any(map(_NUMBER_LIKE.search, values)):
            incidental[name] = "label"
        elif not is_text and (values == np.round(values)).all():
            is_numbering = len(values) == len(table) and counts_steadily(values)
            if is_numbering or name_key(name) in ("chain", *_DRAW):
                incidental[name] = "counter"
    return levels, incidental


def _numbers(table: UserTable, column: str, rows: Ints | slice, per: Floats | int = 1) -> Floats:
    return np.asarray(table.numbers(column)[rows] / per)


def _labels(table: UserTable, column: str) -> Ints:
    """Each row's label as a number, in order of first appearance."""
    seen: dict[str, int] = {}
    return np.array([seen.setdefault(cell, len(seen)) for cell in table.text(column)])


def _wide(table: UserTable, chain: str | None, incidental: dict[str, str]) -> DrawsTable:
    is_stan = samplers.is_stan(table.file, table.columns)
    first = samplers.cmdstan_first_draw(table.file, table.columns) if is_stan else 0
    rows: Ints | slice = slice(first, None)
    chains = 1
    if chain is not None:
        labels, incidental[chain] = _labels(table, chain)[rows], "counter"
        rows, lengths = first + np.argsort(labels, kind="stable"), np.bincount(labels)
        chains = len(lengths) if lengths.min() == lengths.max() else 1
    columns: dict[str, Column] = {
        samplers.cmdstan_name(name) if is_stan else name: partial(_numbers, table, name, rows)
        for name in table.columns
    }
    if len(table) * len(columns) <= _CELLS_KEPT:
        columns = {name: cache(column) for name, column in columns.items()}
    counters = (_cells(table, name) for name, kind in incidental.items() if kind == "counter")
    numbering = next((x for x in counters if len(np.unique(x)) == len(x)), table.row_labels())
    return DrawsTable(
        table.file,
        columns,
        max(len(table) - first, 0),
        chains,
        incidental,
        numbering=None if numbering is None else numbering[rows],
        is_chain=is_stan or chain is not None,
        layout=f"after {first:,} rows that are not draws" if first else "",
    )


def _long(roles: Roles, said: Chosen, incidental: dict[str, str]) -> DrawsTable:
    """A column that agrees between the options is a parameter, and any other an output."""
    table, draw, size = roles.table, roles["draw"], roles.get("cohort_size")
    draws, options = _labels(table, draw), _labels(table, roles["option"])
    names = list(dict.fromkeys(table.text(roles["option"])))
    rows = np.full((len(names), draws.max() + 1), -1)
    rows[options, draws] = np.arange(len(table))
    for row in np.flatnonzero(rows[options, draws] != np.arange(len(table)))[:1].tolist():
        raise table.error(row, draw, f"this draw appears twice for {names[options[row]]}.")
    for choice, at in np.argwhere(rows < 0)[:1]:
        problem = f"this draw has no row for {names[choice]}. {_IF_WIDE}"
        raise table.error(int(rows[:, at].max()), draw, problem)
    people = table.numbers(size) if size else np.ones(len(table))
    for row in np.flatnonzero(people <= 0)[:1].tolist():
        raise table.error(row, str(size), "the size of the cohort must be above 0.")
    taken = {roles[role]: role for role in ROLES.values() if roles.get(role)}
    outputs: dict[str, list[str]] = {}
    columns: dict[str, Column] = {}
    for column in (*taken, *roles.others):
        cells = _cells(table, column)[rows]
        # A faulty cell must be reported when it is read, and not make a parameter an output.
        differs = cells.dtype.kind == "f" and (np.abs(cells - cells[0]) > 0).any()
        is_faulty = cells.dtype.kind != "f" or np.isnan(cells).any()
        if not (differs or taken.get(column) in said or (is_faulty and column in taken)):
            columns[column] = partial(_numbers, table, column, rows[0])
            continue
        for name, own in zip(names, rows, strict=True):
            per = people[own] if column in taken else 1
            columns[f"{column}[{name}]"] = partial(_numbers, table, column, own, per)
            incidental[f"{column}[{name}]"] = "output"
        outputs |= {taken[column]: [*columns][-len(names) :]} if column in taken else {}
    layout = f"in long form ({draw} is the draw, and {roles['option']} the option)"
    return DrawsTable(
        table.file,
        columns,
        rows.shape[1],
        incidental=incidental,
        roles=outputs,
        numbering=_cells(table, draw)[rows[0]],
        layout=layout + (f", divided by the cohort's size, {size}" if size else ""),
        is_per_person=size is not None,
    )
