"""What a question or a design found, as tables, sentences and figures. Users get a `Result`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from evisyn.provenance import Basis
from evisyn.report.parts import Section, Table
from evisyn.subjects.base import Subject

# How many targets the sentences cover.
HEADLINES = 2


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Answer(ABC):
    """`warnings` are the answer's own. Those of its fit come with the `basis`."""

    basis: Basis
    warnings: Sequence[str] = ()

    @abstractmethod
    def _tables(self) -> dict[str, Table]: ...

    @abstractmethod
    def summary(self) -> list[str]:
        """The main findings, in plain sentences."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """The body of the report."""

    @property
    def reliable(self) -> bool:
        return not self.basis.problems

    @cached_property
    def tables(self) -> dict[str, Table]:
        return self._tables()

    def terminal_tables(self) -> list[Table]:
        return list(self.tables.values())

    def choices(self) -> Mapping[str, object]:
        """Those that a reader needs, although they may have come from a file or a default."""
        return {}

    def subject_after(self, subject: Subject) -> Subject:
        """The subject with whatever a later question can reuse, such as the fit."""
        return subject

    def audit_sentences(self) -> list[str]:
        return self.summary()

    def audit_tables(self) -> list[Table]:
        return self.terminal_tables()

    def audit_sections(self) -> list[Section]:
        return self.sections()

    @property
    def flagged(self) -> list[str]:
        """The sources to mark on the model's graph."""
        return []
