"""`evisyn.conflict`."""

from typing import TYPE_CHECKING, Unpack

from evisyn.asking import ask
from evisyn.inputs import Input
from evisyn.questions.conflict.options import ConflictOptions
from evisyn.registry import Question
from evisyn.report.result import Result, TableFrame

if TYPE_CHECKING:
    from evisyn.questions.conflict.answer import ConflictAnswer  # noqa: F401
    from evisyn.questions.conflict.network_answer import NetworkConflictAnswer  # noqa: F401


class ConflictResult(Result["ConflictAnswer"]):
    """Conflict checks, ranked by p, and the deviance of each source."""

    conflicts = TableFrame()
    predictions = TableFrame()
    node_splits = TableFrame()
    scores = TableFrame()
    deviance = TableFrame()
    dic = TableFrame()

    @property
    def flagged(self) -> list[str]:
        """The sources in conflict, after adjusting for the number of checks."""
        return self._answer.flagged

    @property
    def suspected(self) -> list[str]:
        """The sources whose p is below 0.05 only before that adjustment."""
        return self._answer.suspected

    @property
    def flagged_nodes(self) -> list[str]:
        """The nodes at which a split or a score check finds conflict."""
        return self._answer.flagged_nodes


class NetworkConflictResult(Result["NetworkConflictAnswer"]):
    """The data conflict measure, and each finding's part in it. Every number is exact."""

    conflicts = TableFrame()

    @property
    def measure(self) -> float:
        """In nats. Above zero, the findings are rarer together than if they were independent."""
        return self._answer.conflict.measure


QUESTION = Question[ConflictResult | NetworkConflictResult](
    name="conflict",
    package=__package__,
    help="Find the sources and nodes at which the evidence disagrees.",
    takes="Whatever fit takes, or a network and its case files",
    options=ConflictOptions,
    results={"model": ConflictResult, "network": NetworkConflictResult},
    audit_order=20,
)


@QUESTION.documents
def conflict(
    model: Input, *data: Input, **options: Unpack[ConflictOptions]
) -> ConflictResult | NetworkConflictResult:
    """Which evidence disagrees? Check sources and nodes for conflict, and rank them.

    Every p is two-sided, has a Monte Carlo error, and is adjusted by Holm's method among the checks
    of its kind. What cannot be checked has no p, and a note that says why. It takes whatever `fit`
    takes, or a network. No check depends on the targets; the report's graph marks them.

    Examples
    --------
    >>> conflict("example:exchangeable-20", nodes="theta").flagged_nodes[0]
    'theta[3]'
    """
    return ask(QUESTION, (model, *data), options)
