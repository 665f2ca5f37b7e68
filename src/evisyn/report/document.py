"""A finished result's words and parts, with options spelled as one front end spells them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evisyn.phrases import Spelling, respelled
from evisyn.provenance import Provenance
from evisyn.report.answer import Answer
from evisyn.report.parts import Chart, Listing, Section, Table


@dataclass(frozen=True, eq=False, kw_only=True)
class Document:
    title: str
    provenance: Provenance
    all_warnings: Sequence[str]
    answer: Answer
    spelling: Spelling | None = None

    def spelled(self, text: str) -> str:
        return text if self.spelling is None else respelled(text, self.spelling)

    def _part[P: str | Table | Chart | Listing](self, part: P) -> P:
        if isinstance(part, Table):
            rows = part.rows
            if "note" in part.columns:
                rows = [
                    {**row, "note": self.spelled(row["note"])} if row.get("note") else row
                    for row in rows
                ]
            return replace(part, note=self.spelled(part.note), rows=rows)
        return self.spelled(part) if isinstance(part, str) else part  # type: ignore[return-value]

    @property
    def reliable(self) -> bool:
        return self.answer.reliable

    @property
    def warnings(self) -> list[str]:
        return list(map(self.spelled, self.all_warnings))

    def summary(self) -> list[str]:
        return list(map(self.spelled, self.answer.summary()))

    def altered(self) -> str:
        changes = "; ".join(map(str, self.provenance.alterations))
        return changes and f"The model was altered: {changes}."

    def tables(self) -> dict[str, Table]:
        """Every table, by its key in the JSON."""
        tables = {name: self._part(table) for name, table in self.answer.tables.items()}
        inputs = [
            {"file": read.file, "read_as": read.read_as, "detail": self.spelled(read.detail)}
            for read in self.provenance.inputs
        ]
        tables["inputs"] = Table("What was read", ("file", "read_as", "detail"), inputs)
        if changes := [vars(change) for change in self.provenance.alterations]:
            tables["alterations"] = Table("Alterations", ("kind", "name", "value"), changes)
        return tables

    def terminal_tables(self) -> list[Table]:
        return list(map(self._part, self.answer.terminal_tables()))

    def sections(self) -> list[Section]:
        return [
            Section(section.title, list(map(self._part, section.parts)))
            for section in self.answer.sections()
        ]
