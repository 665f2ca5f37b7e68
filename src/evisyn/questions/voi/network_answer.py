"""What each unobserved variable of a network would tell, as tables and sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evisyn.model.network.findings import claim_of, stated
from evisyn.phrases import listed
from evisyn.questions.exact import NetworkAnswer
from evisyn.questions.voi.network import Information
from evisyn.report.parts import Chart, Row, Section, Table
from evisyn.report.words import number, percent


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkVoiAnswer(NetworkAnswer):
    """What each unobserved variable would tell about each hypothesis, as mutual information."""

    valued: Sequence[Information]

    @cached_property
    def _ranked(self) -> list[tuple[Row, list[Row]]]:
        found: list[tuple[Row, list[Row]]] = []
        for one in self.valued:
            target = claim_of(self.case, one.hypothesis).replace(" = ", "=", 1)
            whole = one.entropy
            pairs = zip(one.groups, one.values, strict=True)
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
        from evisyn.questions.voi import network_figure

        def chart(k: int, whole: Row, rows: list[Row]) -> Chart:
            return Chart(
                f"information_{k}" if k > 1 else "information",
                f"The mutual information of each variable with {whole['target']}, and its share of "
                "the entropy.",
                lambda: network_figure.information_plot(rows),
            )

        ranked = enumerate(self._ranked, 1)
        charts = [chart(k, whole, rows) for k, (whole, rows) in ranked if rows and whole["value"]]
        return [Section("What is worth observing next?", [*charts, *self.tables.values()])]
