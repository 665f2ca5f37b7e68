"""`evisyn.explain`."""

from typing import Unpack

from evisyn.asking import ask
from evisyn.inputs import Input
from evisyn.questions.explain.options import ExplainOptions
from evisyn.registry import Question
from evisyn.report.answer import Answer
from evisyn.report.result import Result, TableFrame


class ExplainResult(Result[Answer]):
    """How each target changes when each source is left out."""

    findings = TableFrame()
    posterior = TableFrame()
    subsets = TableFrame()
    what_if = TableFrame()
    tipping = TableFrame()


class NetworkExplainResult(Result[Answer]):
    """How each hypothesis depends on the findings. Every number is exact."""

    findings = TableFrame()
    posterior = TableFrame()
    subsets = TableFrame()
    what_if = TableFrame()
    min_max = TableFrame()
    hypotheses = TableFrame()


QUESTION = Question[ExplainResult | NetworkExplainResult](
    name="explain",
    package=__package__,
    help="Show which evidence drives the answer.",
    takes="Whatever fit takes, or a network and its case files",
    options=ExplainOptions,
    results={"model": ExplainResult, "network": NetworkExplainResult},
    audit_order=10,
)


@QUESTION.documents
def explain(
    model: Input, *data: Input, **options: Unpack[ExplainOptions]
) -> ExplainResult | NetworkExplainResult:
    """Which evidence drives the answer? Leave each source out in turn.

    For each source and target, the result gives the shift in the mean, the change in the variance,
    and the cost of omission: the Kullback-Leibler divergence, in nats, of the target's posterior
    from its posterior without the source. It takes whatever `fit` takes, or a network, which is
    analysed exactly.

    Examples
    --------
    >>> result = explain("example:chest-clinic", targets="lung=yes", findings="xray=yes")
    >>> result.findings["finding"][0]
    'xray'
    """
    return ask(QUESTION, (model, *data), options)
