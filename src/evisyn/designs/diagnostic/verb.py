"""`evisyn.diagnose`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from evisyn.asking import ask
from evisyn.designs.diagnostic.options import DiagnoseOptions
from evisyn.inputs import Input
from evisyn.registry import Question
from evisyn.report.result import Result, TableFrame

if TYPE_CHECKING:
    from evisyn.arrays import Floats
    from evisyn.designs.diagnostic.answer import DiagnosticAnswer  # noqa: F401


class DiagnosticResult(Result["DiagnosticAnswer"]):
    """The probability of disease after each pattern of results, and the tests' accuracy."""

    independence = TableFrame()
    post_test = TableFrame()
    accuracy = TableFrame()
    likelihood_ratios = TableFrame()
    next_test = TableFrame()
    prevalence = TableFrame()

    @property
    def headline(self) -> str:
        """The model to rely on: independent, dependent or smoothed."""
        return self._answer.assessment.headline

    @property
    def bugs(self) -> str:
        """The latent class model in BUGS. With a gold standard there is none."""
        return self._answer.bugs

    def draws(self, results: str, model: str | None = None, population: str = "") -> Floats:
        """Draws of the probability of disease after a pattern of results, such as "+-"."""
        return self._answer.draws(results, model, population)


QUESTION = Question(
    name="diagnose",
    package=__package__,
    help="Combine diagnostic tests without assuming that they are independent.",
    takes="CSV or Excel with disease, a column for each test and optionally count, or a "
    "diagnosis file",
    options=DiagnoseOptions,
    results={"tests": DiagnosticResult},
)


@QUESTION.documents
def diagnose(table: Input, **options: Unpack[DiagnoseOptions]) -> DiagnosticResult:
    """The probability of disease after several tests, without assuming that they are independent.

    `table` is a CSV or Excel file, a data frame, a diagnosis file or ``"example:NAME"``, with a
    ``disease`` column, one column for each test, and optionally ``count``. With
    ``gold_standard=False``, a latent class model is fitted.

    Examples
    --------
    >>> round(float(diagnose("example:biliary").independence["bayes_factor"][0]), 4)
    0.6224
    """
    return ask(QUESTION, (table,), options)
