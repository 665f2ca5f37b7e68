"""What every verb returns."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import cached_property
from math import isinf, isnan
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from evisyn.errors import InputError, Place
from evisyn.formats.text import sha256_of, write_text
from evisyn.phrases import Spelling
from evisyn.provenance import Provenance
from evisyn.report.answer import Answer
from evisyn.report.document import Document
from evisyn.report.parts import Chart, Table
from evisyn.report.terminal import as_text
from evisyn.subjects.base import Subject

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

type Cell = str | float | bool | list[Cell] | None


class TableFrame:
    """A result's attribute that gives the table of the same name as a data frame."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name, self.__doc__ = name, f"The `{name}` table, as a data frame."

    def __get__(self, result: Result[Answer] | None, owner: type) -> DataFrame:
        return cast("DataFrame", self) if result is None else result.table(self._name)


class Result[A: Answer]:
    """Tables, the findings in sentences, and figures. Any verb takes a result as its subject."""

    inputs = TableFrame()

    def __init__(self, document: Document, subject: Subject) -> None:
        self._document, self._subject = document, subject
        self._answer = cast(A, document.answer)

    @property
    def title(self) -> str:
        return self._document.title

    @property
    def reliable(self) -> bool:
        """False when the main fit failed its diagnostics. `warnings` then name the cause."""
        return self._document.reliable

    @property
    def warnings(self) -> list[str]:
        return self._document.warnings

    @property
    def provenance(self) -> Provenance:
        """The inputs, seed, dialect and alterations, and the command that reruns the analysis."""
        return self._document.provenance

    def summary(self) -> list[str]:
        """The main findings, in plain sentences."""
        return self._document.summary()

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Every table, by its key in the JSON."""
        return self._document.tables()

    def table(self, name: str) -> DataFrame:
        if name not in self.tables:
            raise InputError(f"This result has no table {name}. It has: {', '.join(self.tables)}.")
        return self.tables[name].frame()

    @property
    def charts(self) -> dict[str, Chart]:
        parts = (part for section in self._answer.sections() for part in section.parts)
        return {part.name: part for part in parts if isinstance(part, Chart)}

    def plot(self, name: str | None = None) -> Figure:
        """The main figure, or another of `charts` by name."""
        from evisyn.report.style import drawn

        charts = self.charts
        chosen = next(iter(charts), "") if name is None else name
        if chosen not in charts:
            raise InputError(
                f"This result has no figure {chosen}. It has: {', '.join(charts) or 'none'}."
            )
        return drawn(charts[chosen])

    def to_dict(self) -> dict[str, list[dict[str, Cell]] | list[str]]:
        tables = {
            name: [
                {column: _plain(row.get(column)) for column in table.columns} for row in table.rows
            ]
            for name, table in self.tables.items()
        }
        return {**tables, "warnings": self.warnings}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)

    def to_html(self) -> str:
        """One self-contained page."""
        from evisyn.report.html import page

        return page(self._document)

    def save_report(self, path: str | PathLike[str]) -> None:
        write_text(self._not_an_input(path), self.to_html())

    def _not_an_input(self, given: str | PathLike[str]) -> Path:
        path = Path(given)
        if sha256_of(path, missing_ok=True) in {r.sha256 or "-" for r in self.provenance.inputs}:
            message = "this is one of the inputs, so it was not replaced. Choose another name."
            raise InputError(message, Place(str(path)))
        return path

    def _repr_html_(self) -> str:
        from evisyn.report.html import brief

        return brief(self._document)

    def __repr__(self) -> str:
        return as_text(self._document)


# For the package's own front ends. As methods, these would put internals on users' results.


def document_of(result: Result[Answer]) -> Document:
    return result._document


def answer_of[A: Answer](result: Result[A]) -> A:
    return result._answer


def subject_of(result: Result[Answer]) -> Subject:
    return result._subject


def part_of[R: Result[Answer]](result: Result[Answer], kind: type[R], answer: Answer) -> R:
    return kind(replace(result._document, answer=answer), result._subject)


def spelled_for[R: Result[Answer]](result: R, spelling: Spelling) -> R:
    return type(result)(replace(result._document, spelling=spelling), result._subject)


def _plain(value: object) -> Cell:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and (isnan(value) or isinf(value)):
        return None if isnan(value) else str(value)
    return cast(Cell, value)
