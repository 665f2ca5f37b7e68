"""`evisyn.voi` on draws from another tool."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evisyn.examples import locate
from evisyn.formats.draws.reading import files_of, is_draws_file, read_draws
from evisyn.formats.project.analysis_file import DrawsFile
from evisyn.formats.project.toml_files import parse_toml
from evisyn.formats.project.voi_entries import COSTS, EFFECTS, ROLES, Asked
from evisyn.formats.text import digest, read_text
from evisyn.inference.settings import Settings
from evisyn.phrases import listed
from evisyn.questions.voi.answers import answer
from evisyn.questions.voi.problem import increments
from evisyn.questions.voi.result import VoiResult, stated_options
from evisyn.questions.voi.table_quantities import TableQuantities
from evisyn.report.result import Provenance


@dataclass(frozen=True)
class DrawsSource:
    """`file` is the analysis file at `path` that named the parts, if one did."""

    parts: Sequence[Any]
    sheet: str | None
    file: DrawsFile | None = None
    path: Path | None = None


def draws_source(model: Any, data: Sequence[Any], sheet: str | None) -> DrawsSource | None:
    """None for a model."""
    if not isinstance(model, str | os.PathLike):
        # Naming the classes of models and results would import the sampler.
        is_ours = type(model).__module__.startswith("evisyn.")
        return None if is_ours else DrawsSource([model, *data], sheet)
    if isinstance(model, str) and any(sign in model for sign in ("\n", "{", "<-", " ~ ")):
        return None
    path = locate(model if isinstance(model, str) else Path(model))
    if path.suffix.lower() != ".toml":
        return DrawsSource([path, *data], sheet) if is_draws_file(path) else None
    text = read_text(path)
    try:
        keys = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return None
    if "draws" not in keys or "model" in keys:
        return None
    file = parse_toml(text, DrawsFile, str(path))
    parts = [*(path.parent / name for name in file.draws), *data]
    return DrawsSource(parts, sheet or file.sheet, file, path)


def is_table_file(given: Any) -> bool:
    named = isinstance(given, str) and is_draws_file(Path(given))
    return named or isinstance(given, os.PathLike)


def voi_of_draws(
    source: DrawsSource,
    tables: Mapping[str, Any],
    asked: Asked,
    outputs: Mapping[str, Any],
    settings: Settings,
) -> VoiResult:
    file, tables = source.file, dict(tables)
    decision = dict(asked.decision)
    if file and file.decision and source.path and not decision.keys() & ROLES.keys():
        changes = {}
        for key, role in ROLES.items():
            names = getattr(file.decision, key)
            if len(names) == 1 and is_table_file(names[0]):
                tables[role], changes[key] = source.path.parent / names[0], [role]
        file = file.model_copy(update={"decision": file.decision.model_copy(update=changes)})
    parts = [part for part in source.parts if not any(_same(part, t) for t in tables.values())]
    table = read_draws(parts, sheet=source.sheet, roles=tables)
    stated = decision.keys() & ROLES.keys() or (file and (file.decision or file.targets))
    if COSTS in table.roles and not stated and (decision or "targets" not in asked.main):
        decision |= {"costs": COSTS, "effects": EFFECTS}
    questions = replace(asked, decision=decision).required(file)
    quantities = TableQuantities(table)
    quantities.compute(outputs)
    quantities.order_rows(settings.rng("row order"), increments(questions.decision, quantities))
    answers = answer(questions, quantities, settings)
    paths = [*filter(None, [source.path]), *files_of(parts), *files_of(list(tables.values()))]
    title = (file and file.title) or listed([path.name for path in paths], 3) or "Draws"
    return VoiResult(
        title=title,
        provenance=Provenance(digest(*paths), stated_options(questions, answers, settings.seed)),
        warnings=[*table.problems, *answers.warnings],
        reliable=not table.problems and not answers.unmixed,
        answers=answers,
    )


def _same(part: Any, table: Any) -> bool:
    paths = isinstance(part, str | os.PathLike) and isinstance(table, str | os.PathLike)
    return Path(part).resolve() == Path(table).resolve() if paths else part is table
