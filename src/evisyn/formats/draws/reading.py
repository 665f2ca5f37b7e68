"""Draws from any tool: the tables in each file or object, and a statement of what was read."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from evisyn.errors import InputError, Place
from evisyn.formats.draws import samplers
from evisyn.formats.draws.headings import outcome_columns, parts_of_decision, split_heading
from evisyn.formats.draws.joining import joined
from evisyn.formats.draws.layouts import WIDE, from_table
from evisyn.formats.draws.table import DrawsTable, from_arrays
from evisyn.formats.kinds import R_SUFFIXES
from evisyn.formats.project.voi_entries import ROLES
from evisyn.formats.tables.reading import read_table, sheet_titles
from evisyn.formats.tables.schema import Chosen
from evisyn.formats.tables.user_table import UserTable
from evisyn.formats.text import input_read
from evisyn.phrases import listed, option
from evisyn.provenance import InputRead


@dataclass(frozen=True)
class _Part:
    """`note` says which sheet or object of the source this is, and which were not used."""

    source: object
    content: UserTable | DrawsTable
    role: str | None = None
    note: str = ""


def read_draws(
    sources: Sequence[Any], given: Mapping[str, Any], sheet: str | None, columns: Chosen
) -> tuple[DrawsTable, list[InputRead]]:
    """Files, data frames, DataTrees or mappings of arrays, whose rows are the same draws.

    `given` has, for COSTS, EFFECTS or NET_BENEFITS, a whole table or the name of a column.
    """
    outputs = {role: name for role, name in given.items() if isinstance(name, str)}
    tables = [_Part(x, read_table(x), role) for role, x in given.items() if role not in outputs]
    paths = [source for source in sources if isinstance(source, Path)]
    coda = samplers.coda_files(paths) if len(paths) == len(sources) else []
    parts = [_Part(coda[0], samplers.read_coda(*coda))] if coda else []
    parts += [part for source in sources if not coda for part in _parts(source, sheet)]
    files = [Path(p.content.file).name * isinstance(p.content, UserTable) for p in parts]
    if not tables and not any(part.role for part in parts):
        roles = map(parts_of_decision(files).get, files)
        parts = [replace(part, role=role) for part, role in zip(parts, roles, strict=True)]
    headed = [part for part in parts if isinstance(part.content, UserTable)]
    if sheet is not None and not any(isinstance(part.source, Path) for part in headed):
        raise InputError(f"These draws are in no workbook, so leave out {option('sheet')}.")
    if columns and all(part.role in ROLES.values() for part in headed):
        raise InputError(f"These draws have no roles to give, so leave out {option('columns')}.")
    read = [(part, _draws(part, columns, outputs)) for part in (*parts, *tables)]
    whole = joined([table for _, table in read])
    found, doubt = ({}, "") if whole.roles else outcome_columns(whole.columns)
    if doubt:
        # Once the user has chosen, whole series of other costs or effects are still no parameters.
        heads = {name: split_heading(name) for names in found.values() for name in names}
        uses = Counter(stem for stem, _ in heads.values())
        odd = {choice for stem, choice in heads.values() if uses[stem] == 1}
        rivals = {name: "output" for name in heads if heads[name][1] not in odd}
        whole = replace(whole, incidental={**whole.incidental, **rivals}, doubt=doubt)
    elif found:
        whole = replace(whole, roles=found)
    inputs = [input_read(p.source, "draws", one.described(whole) + p.note) for p, one in read]
    return whole, inputs + [input_read(chain, "a CODA chain") for chain in coda[1:]]


def _draws(part: _Part, columns: Chosen, outputs: Chosen) -> DrawsTable:
    if isinstance(part.content, DrawsTable):
        return part.content
    if (role := part.role or "") not in ROLES.values():
        return from_table(part.content, columns, outputs)
    table = from_table(part.content, WIDE, {})
    names = {f"{role}[{c}]": c for c in table.columns if table.incidental.get(c) != "counter"}
    options = {name: table.columns[column] for name, column in names.items()}
    return replace(table, columns=options, incidental={}, roles={role: list(names)})


def _parts(source: Any, sheet: str | None) -> list[_Part]:
    if hasattr(source, "data_vars") or type(source).__name__ == "InferenceData":
        return [_Part(source, samplers.from_datatree(source, "the draws"))]
    if isinstance(source, Mapping):
        return [_Part(source, from_arrays(source, "the draws"))]
    if not isinstance(source, Path):
        table = read_table(source)
        return [_Part(table.source, table)]
    if source.suffix.lower() == ".nc":
        return [_Part(source, samplers.read_netcdf(source))]
    if source.suffix.lower() in R_SUFFIXES:
        from evisyn.formats.data.r_binary import read_r_object

        frames = dict(_r_tables("", read_r_object(source)))
        names = [name for name in frames if sheet in (None, name, name.split("$")[0])]
        roles = parts_of_decision(names)
        if not roles and len(names) != 1:
            raise InputError(
                "expected one data frame or matrix, or tables of costs and effects. It holds "
                f"{listed([*frames], 12) or 'no table'}. {option('sheet', 'NAME')} picks one.",
                Place(str(source)),
            )
        tables = {name: read_table(frames[name]) for name in roles or names}
    elif sheet is None and (roles := parts_of_decision(names := sheet_titles(source))):
        tables = {name: read_table(source, sheet=name) for name in roles}
    else:
        return [_Part(source, read_table(source, sheet=sheet))]
    unused = listed([name for name in names if name not in tables], 12)
    parts: list[_Part] = []
    for name, table in tables.items():
        table.file = f"{source} ({name})" if name else str(source)
        note = f"; from {name}" * bool(name) + f"; not read: {unused}" * bool(unused and not parts)
        parts.append(_Part(source, table, roles.get(name), note))
    return parts


def _r_tables(name: str, value: Any, labels: Sequence[str] = ()) -> Iterator[tuple[str, Any]]:
    """The data frames and matrices in an R object. A list may name its matrices' options."""
    import pandas as pd

    if isinstance(value, Mapping):
        keys = ("strategies", "interventions", "treats")
        labels = next((np.ravel(value[key]).tolist() for key in keys if key in value), labels)
        for key, member in value.items():
            yield from _r_tables(f"{name}${key}".lstrip("$"), member, labels)
    elif getattr(value, "ndim", 0) == 2:
        frame = value.to_pandas() if hasattr(value, "dims") else pd.DataFrame(value)
        if isinstance(frame.columns, pd.RangeIndex):
            frame.columns = labels if len(labels) == frame.shape[1] else frame.columns + 1
        yield name, frame.rename_axis(None)
