"""A table of test results as a subject."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evisyn.designs.diagnostic.columns import roles_of
from evisyn.designs.diagnostic.options import DiagnoseOptions
from evisyn.designs.diagnostic.reading import read_study
from evisyn.designs.diagnostic.study import PatternCounts
from evisyn.formats.tables.reading import read_table
from evisyn.formats.tables.user_table import UserTable
from evisyn.formats.text import input_read, read_text
from evisyn.options.declaration import overlaid, parsed
from evisyn.subjects.base import Subject


@dataclass(frozen=True, eq=False, kw_only=True)
class DiagnosticSubject(Subject):
    kind = "tests"

    study: PatternCounts


def read_diagnosis_file(path: Path) -> tuple[Path, str | None, dict[str, Any]]:
    """Its table, its title and its options."""
    from evisyn.formats.project.diagnosis_file import DiagnosisFile
    from evisyn.formats.project.toml_files import parse_toml

    file = parse_toml(read_text(path), DiagnosisFile, str(path))
    keys = file.model_dump(exclude={"version", "title", "table"}) | {"priors": file.flat_priors()}
    return path.parent / file.table, file.title, parsed(DiagnoseOptions, keys)


def open_tests(given: Path | UserTable, options: Mapping[str, Any]) -> DiagnosticSubject:
    """A path is that of a diagnosis file."""
    title, inputs, own = None, [], dict[str, Any]()
    if isinstance(given, Path):
        inputs.append(input_read(given, "a diagnosis file"))
        given, title, own = read_diagnosis_file(given)
    options = overlaid(own, options)
    table = read_table(given, sheet=options.get("sheet"))
    study, detail = read_study(roles_of(table, options, in_file=bool(inputs)), options)
    inputs.append(input_read(table.source, "a table of test results", detail))
    return DiagnosticSubject(
        title=title or (inputs[-1].file if inputs[-1].sha256 else "Diagnostic tests"),
        inputs=tuple(inputs),
        notes=study.notes,
        options=own,
        study=study,
    )
