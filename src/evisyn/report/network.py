"""The results of `conflict`, `voi` and `audit` on a network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp

from evisyn.model.network.findings import Case, Hypothesis
from evisyn.phrases import listed
from evisyn.questions.conflict.network import DataConflict
from evisyn.questions.voi.network import Information
from evisyn.report import figures
from evisyn.report.hypothesis import chance
from evisyn.report.network_explain import NetworkExplainResult, claim_of, stated
from evisyn.report.parts import Chart, Row, Section, Table
from evisyn.report.result import Result, frame_of
from evisyn.report.words import number, percent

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
class NetworkConflictResult(Result):
    """The data conflict measure, and each finding's part in it. Every number is exact."""

    case: Case
    conflict: DataConflict

    conflicts = frame_of("conflicts")

    @property
    def measure(self) -> float:
        """In nats. Above zero, the findings are rarer together than if they were independent."""
        return self.conflict.measure

    def _tables(self) -> dict[str, Table]:
        # It brings in SciPy, which would double the time that `explain` takes to start.
        from evisyn.questions.conflict.tails import holm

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
        caption = (
            "How far the conflict measure falls without each finding. To the right of zero, the "
            "other findings make it less probable."
        )
        rows = self.tables["conflicts"].rows
        chart = Chart("conflict", caption, lambda: figures.hypothesis.conflict_plot(rows))
        charts = [chart] if rows else []
        return [Section("Which evidence disagrees?", [*charts, *self.tables.values()])]


@dataclass(frozen=True, eq=False)
class Valued:
    hypothesis: Hypothesis
    groups: Sequence[Sequence[int]]
    information: Information


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkVoiResult(Result):
    """What each unobserved variable would tell about each hypothesis, as mutual information."""

    case: Case
    valued: Sequence[Valued]

    evpi = frame_of("evpi")
    evppi = frame_of("evppi")

    @cached_property
    def _ranked(self) -> list[tuple[Row, list[Row]]]:
        found: list[tuple[Row, list[Row]]] = []
        for one in self.valued:
            target = claim_of(self.case, one.hypothesis).replace(" = ", "=", 1)
            whole = one.information.entropy
            pairs = zip(one.groups, one.information.values, strict=True)
            rows: list[Row] = [
                {
                    "parameters": [self.case.network.names[node] for node in group],
                    "target": target,
                    "value": value,
                    "se": 0.0,
                    "share": value / whole if whole else None,
                }
                for group, value in sorted(pairs, key=lambda pair: -pair[1])
            ]
            found.append(({"target": target, "value": whole, "se": 0.0}, rows))
        return found

    def _tables(self) -> dict[str, Table]:
        return {
            "evpi": Table(
                "Entropy of the hypothesis (nats)",
                ("target", "value", "se"),
                [whole for whole, _ in self._ranked],
                shown=("target", "value"),
            ),
            "evppi": Table(
                "What each unobserved variable would tell",
                ("parameters", "target", "value", "se", "share"),
                [row for _, rows in self._ranked for row in rows],
                "The value is mutual information, in nats. The share is of the entropy.",
                ("parameters", "target", "value", "share"),
            ),
        }

    def summary(self) -> list[str]:
        sentences, known = [], listed([stated(self.case, f) for f in self.case.evidence], 4)
        opening = f"Given {known}, observing" if known else "Observing"
        for whole, rows in self._ranked[:3]:
            useful = [" with ".join(row["parameters"]) for row in rows if row["value"] > 0]
            if not useful:
                sentences.append(f"No further observation would tell about {whole['target']}.")
                continue
            following = f" Next: {listed(useful[1:4])}." if len(useful) > 1 else ""
            sentences.append(
                f"{opening} {useful[0]} would tell most about {whole['target']}: "
                f"{number(rows[0]['value'])} nats, {percent(rows[0]['share'])} of its entropy."
                + following
            )
        return sentences

    def sections(self) -> list[Section]:
        def chart(k: int, whole: Row, rows: list[Row]) -> Chart:
            return Chart(
                f"information_{k}" if k > 1 else "information",
                f"The mutual information of each variable with {whole['target']}, and its share of "
                "the entropy.",
                lambda: figures.hypothesis.information_plot(rows),
            )

        ranked = enumerate(self._ranked, 1)
        charts = [chart(k, whole, rows) for k, (whole, rows) in ranked if rows and whole["value"]]
        return [Section("What is worth observing next?", [*charts, *self.tables.values()])]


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
