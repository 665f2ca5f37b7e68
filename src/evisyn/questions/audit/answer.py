"""The answers of several questions, in one report."""

from collections.abc import Mapping
from dataclasses import dataclass

from evisyn.report.answer import Answer
from evisyn.report.parts import Section, Table
from evisyn.subjects.base import Subject


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditAnswer(Answer):
    """`parts` are by question, in order."""

    parts: Mapping[str, Answer]

    def _tables(self) -> dict[str, Table]:
        tables: dict[str, Table] = {}
        for part in self.parts.values():
            tables |= {name: table for name, table in part.tables.items() if name not in tables}
        return tables

    def summary(self) -> list[str]:
        return [sentence for part in self.parts.values() for sentence in part.audit_sentences()]

    def terminal_tables(self) -> list[Table]:
        return [table for part in self.parts.values() for table in part.audit_tables()]

    def sections(self) -> list[Section]:
        return [section for part in self.parts.values() for section in part.audit_sections()]

    def choices(self) -> dict[str, object]:
        return {key: x for part in self.parts.values() for key, x in part.choices().items()}

    def subject_after(self, subject: Subject) -> Subject:
        return next(iter(self.parts.values())).subject_after(subject)
