"""The audit of a network."""

from __future__ import annotations

from dataclasses import dataclass

from evisyn.questions.conflict.network_result import NetworkConflictResult
from evisyn.questions.explain.network_result import NetworkExplainResult
from evisyn.questions.voi.network_result import NetworkVoiResult
from evisyn.report.parts import Section, Table
from evisyn.report.result import Result, frame_of


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkAuditResult(Result):
    """The three questions about one case, together."""

    explain: NetworkExplainResult
    conflict: NetworkConflictResult
    voi: NetworkVoiResult

    posterior = frame_of("posterior")
    findings = frame_of("findings")
    conflicts = frame_of("conflicts")
    evpi = frame_of("evpi")
    evppi = frame_of("evppi")

    @property
    def _parts(self) -> tuple[Result, ...]:
        return self.explain, self.conflict, self.voi

    def _tables(self) -> dict[str, Table]:
        return {key: table for part in self._parts for key, table in part.tables.items()}

    def terminal_tables(self) -> list[Table]:
        return [table for part in self._parts for table in part.terminal_tables()]

    def summary(self) -> list[str]:
        return [sentence for part in self._parts for sentence in part.summary()]

    def sections(self) -> list[Section]:
        return [section for part in self._parts for section in part.sections()]
