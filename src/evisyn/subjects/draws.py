"""Draws from another tool as a subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from evisyn.formats.draws.reading import files_of, read_draws
from evisyn.formats.draws.table import DrawsTable
from evisyn.formats.kinds import names_a_table
from evisyn.formats.project.analysis_file import DrawsFile
from evisyn.formats.project.toml_files import parse_toml
from evisyn.formats.project.voi_entries import ROLES
from evisyn.formats.tables.user_table import UserTable
from evisyn.formats.text import input_read, read_text
from evisyn.phrases import counted, listed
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


def open_draws(parts: Sequence[object], options: Mapping[str, object]) -> DrawsSubject:
    tables = {role: options[key] for key, role in ROLES.items() if is_whole_table(options.get(key))}
    sheet, file, inputs = options.get("sheet"), None, []
    if isinstance(path := parts[0], Path) and path.suffix.lower() == ".toml":
        file = parse_toml(read_text(path), DrawsFile, str(path))
        inputs.append(input_read(path, "an analysis file"))
        parts, sheet = (
            [*(path.parent / name for name in file.draws), *parts[1:]],
            sheet or file.sheet,
        )
        if file.decision and not options.keys() & ROLES.keys():
            changes = {}
            for key, role in ROLES.items():
                names = getattr(file.decision, key)
                if len(names) == 1 and names_a_table(names[0]):
                    tables[role], changes[key] = path.parent / names[0], [role]
            file = file.model_copy(update={"decision": file.decision.model_copy(update=changes)})
    parts = [part for part in parts if not any(_same(part, table) for table in tables.values())]
    table = read_draws(parts, sheet=None if sheet is None else str(sheet), roles=tables)
    detail = f"{counted(table.count, 'draw')} of {counted(len(table.columns), 'column')}"
    sources = [part.source if isinstance(part, UserTable) else part for part in parts]
    paths = files_of(sources)
    inputs += (input_read(one, "draws", detail) for one in paths or sources)
    inputs += (input_read(one, f"draws of each option's {role}") for role, one in tables.items())
    title = (file and file.title) or listed([r.file for r in inputs if r.sha256], 3) or "Draws"
    return DrawsSubject(title=title, inputs=tuple(inputs), table=table, file=file)


def _same(part: object, table: object) -> bool:
    if isinstance(part, PathLike) and isinstance(table, PathLike):
        return Path(part).resolve() == Path(table).resolve()
    return part is table
