"""What every analysis returns."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import isinf, isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evisyn.errors import InputError, Place
from evisyn.formats.text import digest, write_text
from evisyn.report.parts import Chart, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True)
class Provenance:
    """What is needed to rerun an analysis. `options` are the choices that affect its numbers."""

    hashes: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    """Tables, the findings in sentences, and figures.

    `reliable` is False when the main fit failed its diagnostics; `warnings` then name the cause.
    """

    title: str
    provenance: Provenance = field(default_factory=Provenance)
    warnings: Sequence[str] = ()
    reliable: bool = True

    @abstractmethod
    def _tables(self) -> dict[str, Table]: ...

    @abstractmethod
    def summary(self) -> list[str]:
        """The main findings, in plain sentences."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """The body of the report."""

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Every table, by its key in the JSON."""
        return self._tables()

    def terminal_tables(self) -> list[Table]:
        return list(self.tables.values())

    def table(self, name: str) -> DataFrame:
        if name not in self.tables:
            raise InputError(f"This result has no table {name}. It has: {', '.join(self.tables)}.")
        return self.tables[name].frame()

    @property
    def charts(self) -> dict[str, Chart]:
        parts = (part for section in self.sections() for part in section.parts)
        return {part.name: part for part in parts if isinstance(part, Chart)}

    def plot(self, name: str | None = None) -> Figure:
        """The main figure, or another of `charts` by name."""
        from evisyn.report import style

        charts = self.charts
        chosen = next(iter(charts), "") if name is None else name
        if chosen not in charts:
            raise InputError(
                f"This result has no figure {chosen}. It has: {', '.join(charts) or 'none'}."
            )
        return style.drawn(charts[chosen])

    def to_dict(self) -> dict[str, Any]:
        tables = {
            name: [
                {column: _plain(row.get(column)) for column in table.columns} for row in table.rows
            ]
            for name, table in self.tables.items()
        }
        return {**tables, "warnings": list(self.warnings)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)

    def to_html(self) -> str:
        """One self-contained page."""
        from evisyn.report.html import page

        return page(self)

    def save_report(self, path: str | Path) -> None:
        write_text(self._not_an_input(path), self.to_html())

    def _not_an_input(self, path: str | Path) -> Path:
        path = Path(path)
        if path.is_file() and digest(path)[path.name] in self.provenance.hashes.values():
            message = "this is one of the inputs, so it was not replaced. Choose another name."
            raise InputError(message, Place(str(path)))
        return path

    def _repr_html_(self) -> str:
        from evisyn.report.html import brief

        return brief(self)

    def __repr__(self) -> str:
        from evisyn.report.terminal import as_text

        return as_text(self)


def frame_of(name: str) -> property:
    """A result's attribute that gives one of its tables as a data frame."""
    return property(lambda result: result.table(name), doc=f"The `{name}` table, as a data frame.")


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and (isnan(value) or isinf(value)):
        return None if isnan(value) else str(value)
    return value
