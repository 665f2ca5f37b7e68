"""`evisyn.voi`."""

from typing import Unpack

from evisyn.asking import ask
from evisyn.inputs import Input
from evisyn.questions.voi.options import VoiOptions
from evisyn.registry import Question
from evisyn.report.answer import Answer
from evisyn.report.result import Result, TableFrame


class VoiResult(Result[Answer]):
    """What it would be worth to learn everything (`evpi`), some parameters (`evppi`), or the
    results of a study (`evsi`), and whether the study repays its cost (`sampling`).

    A decision adds `options` and, given costs and effects, `thresholds` and `acceptability`.
    """

    evpi = TableFrame()
    evppi = TableFrame()
    evsi = TableFrame()
    sampling = TableFrame()
    options = TableFrame()
    thresholds = TableFrame()
    acceptability = TableFrame()


class NetworkVoiResult(Result[Answer]):
    """What each unobserved variable would tell about each hypothesis, as mutual information."""

    evpi = TableFrame()
    evppi = TableFrame()


QUESTION = Question[VoiResult | NetworkVoiResult](
    name="voi",
    package=__package__,
    help="Say which parameters and studies are worth learning from.",
    takes="Whatever fit takes, a network and its case files, or files of draws",
    options=VoiOptions,
    results={"model": VoiResult, "network": NetworkVoiResult, "draws": VoiResult},
    audit_order=30,
)


@QUESTION.documents
def voi(model: Input, *data: Input, **options: Unpack[VoiOptions]) -> VoiResult | NetworkVoiResult:
    """The expected value of perfect, partial and sample information, with standard errors.

    It takes whatever `fit` takes, a network, or draws from another tool: files, data frames, a
    DataTree, or a mapping of names to arrays. Net benefits, costs and effects may also be data
    frames, arrays, or functions of the draws. A lone column is an increment over a comparator.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(1).normal(size=(2, 10_000))
    >>> result = voi({"a": x[0], "b": x[1], "y": 2 * x[0] + x[1]}, targets="y")
    >>> result.evppi["share"].round(1).tolist()
    [0.8, 0.2]
    """
    return ask(QUESTION, (model, *data), options)
