"""`evisyn.trial`."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from evisyn.asking import ask
from evisyn.inputs import Input
from evisyn.options.outputs import Output
from evisyn.options.shared import RunOptions
from evisyn.registry import Question
from evisyn.report.result import Result, TableFrame

if TYPE_CHECKING:
    from evisyn.arrays import Floats
    from evisyn.designs.trial.answer import TrialAnswer  # noqa: F401
    from evisyn.formats.project.analysis import Analysis
    from evisyn.formats.project.trial_file import Trial


class TrialResult(Result["TrialAnswer"]):
    """A trial's effects by estimand, and what they rest on.

    Other verbs take it as its intention-to-treat model. `analysis_for` gives another estimand's.
    """

    effects = TableFrame()
    risks = TableFrame()
    probabilities = TableFrame()
    patient = TableFrame()
    life_expectancy = TableFrame()
    concerns = TableFrame()
    priors = TableFrame()
    missing = TableFrame()
    tipping = TableFrame()
    parameters = TableFrame()
    flow = TableFrame()

    @property
    def trial(self) -> Trial:
        return self._answer.trial

    @property
    def analysis(self) -> Analysis:
        """The intention-to-treat model."""
        return self.analysis_for("itt")

    def analysis_for(self, estimand: str) -> Analysis:
        from evisyn.designs.trial.export import trial_analysis

        return trial_analysis(self.trial, estimand, tuple(self.provenance.inputs))

    def draws(self, node: str = "risk_difference", estimand: str = "itt") -> Floats:
        return self._answer.draws(node, estimand)

    def save_bugs(self, folder: str | PathLike[str]) -> list[Path]:
        """Write each estimand's model, data and analysis file, overwriting nothing that differs."""
        return self._answer.save_bugs(Path(folder))


QUESTION = Question(
    name="trial",
    package=__package__,
    help="Appraise a randomised trial from its patient flow.",
    takes="A trial file or a ClinicalTrials.gov record (.json)",
    options=RunOptions,
    results={"trial": TrialResult},
    outputs=(
        Output(
            "save_bugs",
            "Write each estimand's BUGS model and data.",
            "DIR",
            folder=True,
            said="Models written to {}",
        ),
    ),
)


@QUESTION.documents
def trial(source: Input, **options: Unpack[RunOptions]) -> TrialResult:
    """Appraise a two-arm randomised trial from its patient flow (Lehmann and Shachter 1993).

    `source` is a trial file, ``"example:NAME"``, a `Trial`, or a mapping with the file's keys.
    Intention to treat comes first. If some patients changed treatment, the effect under full
    adherence follows it, and so does the complier effect when their outcomes are known. Each model
    keeps 20,000 draws.

    Examples
    --------
    >>> result = trial("example:metoprolol")
    >>> round(float(result.effects["mean"][0]), 2)
    -0.03
    """
    return ask(QUESTION, (source,), options)
