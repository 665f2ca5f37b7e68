"""The result of an audit: a fit and the three questions, in one report."""

from dataclasses import dataclass, replace

from evisyn.formats.bugs.events import is_event
from evisyn.questions.conflict.result import ConflictResult
from evisyn.questions.explain.result import ExplainResult
from evisyn.questions.fit.result import FitResult
from evisyn.questions.voi.answers import HEADLINES
from evisyn.questions.voi.result import VoiResult
from evisyn.report.estimates import diagnostics_section
from evisyn.report.parts import Section, Table
from evisyn.report.result import Result, frame_of

_TERMINAL_ROWS = 8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditResult(Result):
    """The sentences cover two targets, the terminal's tables one, and the report all."""

    fit: FitResult
    explain: ExplainResult
    conflict: ConflictResult
    voi: VoiResult

    posterior = frame_of("posterior")
    findings = frame_of("findings")
    conflicts = frame_of("conflicts")
    evpi = frame_of("evpi")
    evppi = frame_of("evppi")

    def _tables(self) -> dict[str, Table]:
        tables = dict(self.fit.tables)
        for part in (self.explain, self.conflict, self.voi):
            tables |= {name: table for name, table in part.tables.items() if name not in tables}
        return tables

    def summary(self) -> list[str]:
        answers = self.fit.summary()
        if not self.reliable:
            return [
                answers[0],
                "Nothing can be said about the sources until the model fits reliably.",
            ]
        said = []
        for answer, row in zip(answers[:HEADLINES], self.fit.rows, strict=False):
            explained = self.explain.sentences(row) if self.explain.omissions else []
            # An event's explanation opens with its probability.
            said += explained if explained and is_event(row["name"]) else [answer, *explained]
        conflicts = self.conflict.summary() if self.explain.omissions else ()
        return [*said, *conflicts, *self.voi.summary()]

    def terminal_tables(self) -> list[Table]:
        if not self.reliable:
            return [self.fit.target_table()]
        name = self.fit.rows[0]["name"]
        influence = replace(
            self.explain.tables["findings"],
            title=f"{name} with each source left out",
            rows=self.explain.rows_by_target[name],
            shown=("finding", "mean_without", "mcse", "sd_without", "cost_of_omission", "note"),
        )
        conflicts = self.conflict.terminal_tables()[0]
        tables = (self.fit.target_table(), _first_rows(influence), _first_rows(conflicts))
        return [replace(table, note="") for table in tables]

    def sections(self) -> list[Section]:
        questions = []
        if self.reliable and self.explain.omissions:
            questions.append(self.explain.influence_section())
            questions += [self.conflict.conflict_section(), self.conflict.deviance_section()]
        return [
            self.fit.model_section(self.conflict.flagged),
            self.fit.posterior_section(),
            *questions,
            *(self.voi.sections() if self.reliable else ()),
            diagnostics_section(self.fit.diagnostics),
        ]


def _first_rows(table: Table) -> Table:
    if len(table.rows) <= _TERMINAL_ROWS:
        return table
    title = f"{table.title} (the first {_TERMINAL_ROWS})"
    return replace(table, title=title, rows=table.rows[:_TERMINAL_ROWS])
