"""The outcomes of a registry record, for the user to choose from."""

from collections import Counter
from dataclasses import dataclass

from evisyn.designs.trial.outcomes import Outcomes
from evisyn.phrases import JSON
from evisyn.report.answer import Answer
from evisyn.report.parts import Section, Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RecordAnswer(Answer):
    found: Outcomes

    def _tables(self) -> dict[str, Table]:
        rows = [
            {
                "outcome": one.number,
                "type": one.kind,
                "title": one.title,
                "time_frame": one.time_frame,
                "groups": [tally.group for tally in one.tallies],
                "events": [tally.events for tally in one.tallies],
                "n": [tally.n for tally in one.tallies],
                "counts": "; ".join(f"{t.group} {t.events}/{t.n}" for t in one.tallies),
                "cautions": list(one.cautions),
            }
            for one in self.found.usable
        ]
        columns = ("outcome", "type", "title", "time_frame", "groups", "events", "n", "cautions")
        reasons = [{"title": title, "reason": reason} for title, reason in self.found.unusable]
        return {
            "outcomes": Table("Usable outcomes", columns, rows, shown=(*columns[:4], "counts")),
            "unusable": Table("Outcomes that cannot be used", ("title", "reason"), reasons),
        }

    def terminal_tables(self) -> list[Table]:
        return []

    def summary(self) -> list[str]:
        # Titles run to hundreds of characters, so they are listed as wrapped paragraphs.
        lines = [
            f"Outcome {row['outcome']} ({row['type']}): {row['title']}. {row['counts']}."
            for row in self.tables["outcomes"].rows
        ] or ["No outcome gives certain counts of patients in two groups."]
        if reasons := Counter(reason for _, reason in self.found.unusable):
            lines.append(
                f"{reasons.total()} others cannot be used, most often because "
                f"{reasons.most_common(1)[0][0]}. {JSON} gives each reason."
            )
        return lines

    def sections(self) -> list[Section]:
        return [Section("Outcomes", list(self.tables.values()))]
