"""`evisyn.audit`."""

from typing import TYPE_CHECKING, Unpack, cast

from evisyn.asking import ask
from evisyn.inputs import Input
from evisyn.questions.audit.options import AuditOptions
from evisyn.questions.conflict.verb import ConflictResult, NetworkConflictResult
from evisyn.questions.explain.verb import ExplainResult, NetworkExplainResult
from evisyn.questions.fit.verb import FitResult
from evisyn.questions.voi.verb import NetworkVoiResult, VoiResult
from evisyn.registry import Question
from evisyn.report.answer import Answer
from evisyn.report.result import Result, TableFrame, answer_of, part_of

if TYPE_CHECKING:
    from evisyn.questions.audit.answer import AuditAnswer  # noqa: F401


class _Audit(Result["AuditAnswer"]):
    posterior = TableFrame()
    findings = TableFrame()
    conflicts = TableFrame()
    evpi = TableFrame()
    evppi = TableFrame()


class _Part[R: Result[Answer]]:
    """An audit's attribute that gives the result of the question of the same name."""

    def __init__(self, kind: type[R]) -> None:
        self._kind = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name, self.__doc__ = name, f"The result of `{name}`."

    def __get__(self, audit: _Audit | None, owner: type) -> R:
        if audit is None:
            return cast(R, self)
        return part_of(audit, self._kind, answer_of(audit).parts[self._name])


class AuditResult(_Audit):
    """The tables of every question. The sentences cover two targets, and the report all."""

    fit = _Part(FitResult)
    explain = _Part(ExplainResult)
    conflict = _Part(ConflictResult)
    voi = _Part(VoiResult)


class NetworkAuditResult(_Audit):
    """The three questions about one case, together."""

    explain = _Part(NetworkExplainResult)
    conflict = _Part(NetworkConflictResult)
    voi = _Part(NetworkVoiResult)


QUESTION = Question[AuditResult | NetworkAuditResult](
    name="audit",
    package=__package__,
    help="Fit, explain, check and value, in one report.",
    takes="Whatever fit takes, or a network and its case files",
    options=AuditOptions,
    results={"model": AuditResult, "network": NetworkAuditResult},
)


@QUESTION.documents
def audit(
    model: Input, *data: Input, **options: Unpack[AuditOptions]
) -> AuditResult | NetworkAuditResult:
    """Fit a model, and ask what drives the answer, what conflicts and what is worth learning.

    The result holds those of `fit`, `explain`, `conflict` (by source) and `voi`, as attributes of
    those names, and one report. It takes whatever `fit` takes, or a network.

    Examples
    --------
    >>> result = audit("example:hiv-pregnancy", targets="e")
    >>> result.findings["finding"][0]
    'y[5]'
    """
    return ask(QUESTION, (model, *data), options)
