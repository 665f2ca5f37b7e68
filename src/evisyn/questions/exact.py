"""What the answers about a network share."""

from dataclasses import dataclass, replace

from evisyn.model.network.findings import Case, stated
from evisyn.report.answer import Answer
from evisyn.subjects.base import Subject
from evisyn.subjects.network import NetworkSubject


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkAnswer(Answer):
    case: Case

    def choices(self) -> dict[str, object]:
        return {"Findings": "; ".join(stated(self.case, f) for f in self.case.evidence) or "none"}

    def subject_after(self, subject: Subject) -> Subject:
        assert isinstance(subject, NetworkSubject)
        return replace(subject, findings=self.case.evidence)
