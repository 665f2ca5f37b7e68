"""Draws from another tool as a subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from evisyn.formats.draws.reading import read_draws
from evisyn.formats.draws.table import DrawsTable
from evisyn.formats.kinds import names_a_table
from evisyn.formats.project.analysis_file import DrawsFile
from evisyn.formats.project.toml_files import parse_toml
from evisyn.formats.project.voi_entries import ROLES
from evisyn.formats.text import input_read, read_text
from evisyn.phrases import listed
from evisyn.subjects.base import Subject


@dataclass(frozen=True, eq=False, kw_only=True)
class DrawsSubject(Subject):
    """`file` is the analysis file that named the draws, if one did."""

    kind = "draws"

    table: DrawsTable
    file: DrawsFile | None = None


def is_whole_table(value: object) -> bool:
    """Whether an option such as `costs` gives a table, and not the names of columns."""
    return isinstance(value, PathLike) or hasattr(value, "columns")


def open_draws(parts: Sequence[object], options: Mapping[str, Any]) -> DrawsSubject:
    named = {key: options[key] for key in ROLES if options.get(key) is not None}
    sheet, columns, file, inputs = options.get("sheet"), options.get("columns") or {}, None, []
    if isinstance(path := parts[0], Path) and path.suffix.lower() == ".toml":
        file = parse_toml(read_text(path), DrawsFile, str(path))
        inputs.append(input_read(path, "an analysis file"))
        parts = [*(path.parent / name for name in file.draws), *parts[1:]]
        sheet, columns = sheet or file.sheet, {**file.columns, **columns}
        if file.decision and not named:
            named = {key: tuple(getattr(file.decision, key)) for key in ROLES}
            files = [key for key, x in named.items() if len(x) == 1 and names_a_table(x[0])]
            named |= {key: path.parent / named[key][0] for key in files}
            decision = file.decision.model_copy(update={key: [ROLES[key]] for key in files})
            file = file.model_copy(update={"decision": decision})
    lone = {ROLES[key]: x[0] for key, x in named.items() if isinstance(x, tuple) and len(x) == 1}
    tables = {ROLES[key]: x for key, x in named.items() if is_whole_table(x)}
    parts = [part for part in parts if not any(_same(part, table) for table in tables.values())]
    table, read = read_draws(parts, lone | tables, sheet, columns)
    inputs += read
    titles = list(dict.fromkeys(one.file for one in inputs if one.sha256))
    title = (file and file.title) or listed(titles, 3) or "Draws"
    return DrawsSubject(title=title, inputs=tuple(inputs), table=table, file=file)


def _same(part: object, table: object) -> bool:
    if isinstance(part, Path) and isinstance(table, Path):
        return part.resolve() == table.resolve()
    return part is table
