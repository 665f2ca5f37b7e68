"""Data conflict in a network, as tables and sentences."""

from dataclasses import dataclass
from math import exp

from evisyn.model.network.findings import stated
from evisyn.questions.conflict.network import DataConflict
from evisyn.questions.exact import NetworkAnswer
from evisyn.report.parts import Chart, Section, Table
from evisyn.report.words import chance, number

_CONFLICT_COLUMNS = (
    *("name", "value", "method", "contribution", "probability_alone", "probability_given_others"),
    *("p", "p_adjusted", "mcse", "against", "pair_conflict"),
)
_CONFLICT_NOTE = (
    "The contribution is how far the conflict measure falls without the finding. p is the chance, "
    "given the other findings, of a result that conflicts at least as much; p adjusted is Holm's. "
    "For a continuous finding the probabilities are densities, and p is a two-sided tail area."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkConflictAnswer(NetworkAnswer):
    """The data conflict measure, and each finding's part in it. Every number is exact."""

    conflict: DataConflict

    @property
    def measure(self) -> float:
        """In nats. Above zero, the findings are rarer together than if they were independent."""
        return self.conflict.measure

    def _tables(self) -> dict[str, Table]:
        # It brings in SciPy, which would double the time that `explain` takes to start.
        from evisyn.numerics.tail_areas import holm

        case, checks = self.case, self.conflict.findings
        rows = [
            {
                "name": case.name(check.finding),
                "value": check.finding.text,
                "method": "source",
                "contribution": check.contribution,
                "probability_alone": exp(check.log_alone),
                "probability_given_others": exp(check.log_given_others),
                "p": check.p,
                "p_adjusted": adjusted,
                "mcse": 0.0,
                "against": check.against and case.name(check.against[0]),
                "pair_conflict": check.against and check.against[1],
            }
            for check, adjusted in zip(checks, holm([check.p for check in checks]), strict=True)
        ]
        shown = [c for c in _CONFLICT_COLUMNS if c not in ("method", "mcse", "pair_conflict")]
        overall = {"conflict": self.measure, "log_evidence": self.conflict.log_evidence}
        rare = [
            {
                "variable": case.network.names[state.node],
                "state": case.network.states[state.node][state.state],
                "prior": state.prior,
                "probability": state.posterior,
            }
            for state in self.conflict.explanations
        ]
        return {
            "conflict_measure": Table("Data conflict (nats)", list(overall), [overall]),
            "conflicts": Table(
                "Each finding against the others", _CONFLICT_COLUMNS, rows, _CONFLICT_NOTE, shown
            ),
            "explanations": Table(
                "Rare states that would explain the conflict",
                ("variable", "state", "prior", "probability"),
                rare,
            ),
        }

    def terminal_tables(self) -> list[Table]:
        return [self.tables["conflicts"], self.tables["explanations"]]

    def summary(self) -> list[str]:
        checks, measure = self.conflict.findings, f"the conflict measure is {number(self.measure)}"
        if len(checks) < 2:
            return ["With fewer than two findings, nothing can conflict."]
        if self.measure > 0:
            sentences = [
                f"The findings are less probable together than if they were independent, a sign of "
                f"conflict or of a rare case: {measure} nats."
            ]
        else:
            sentences = [f"Taken together, the findings do not conflict: {measure} nats."]
        top = checks[0]
        if top.contribution > 0:
            adjusted = self.tables["conflicts"].rows[0]["p_adjusted"]
            partner = (
                f", and above all with {stated(self.case, top.against[0])}" if top.against else ""
            )
            sentences.append(
                f"{stated(self.case, top.finding)} fits least with the others{partner}"
                f"{'' if adjusted is None else f' (adjusted p = {number(adjusted, 2)})'}. "
                f"Without it the measure is {number(round(self.measure - top.contribution, 9))}."
            )
        sentences += [
            f"{row['variable']} = {row['state']} would explain the conflict: its probability "
            f"rises from {chance(row['prior'])} to {chance(row['probability'])}."
            for row in self.tables["explanations"].rows[:1]
        ]
        return sentences

    def sections(self) -> list[Section]:
        from evisyn.questions.conflict import network_figure

        caption = (
            "How far the conflict measure falls without each finding. To the right of zero, the "
            "other findings make it less probable."
        )
        rows = self.tables["conflicts"].rows
        chart = Chart("conflict", caption, lambda: network_figure.conflict_plot(rows))
        charts = [chart] if rows else []
        return [Section("Which evidence disagrees?", [*charts, *self.tables.values()])]
