"""`evisyn.nma`."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from evisyn.asking import ask
from evisyn.designs.nma.options import NmaOptions
from evisyn.inputs import Input
from evisyn.options.outputs import Output
from evisyn.registry import Question
from evisyn.report.result import Result, TableFrame

if TYPE_CHECKING:
    from evisyn.arrays import Floats
    from evisyn.designs.nma.answer import NmaAnswer  # noqa: F401
    from evisyn.inference.checks.verdict import Diagnostics

# Users edit these files, so they are never overwritten.
_MODEL = Output(
    "save_model",
    "Write the BUGS model, its data and an analysis file.",
    "DIR",
    folder=True,
    kept=("model.bug", "data.R", "analysis.toml"),
    said="Model written. Run it with: evisyn audit {}",
)


class NmaResult(Result["NmaAnswer"]):
    """A network meta-analysis. `effects` has every pair both ways, against the reference first."""

    effects = TableFrame()
    heterogeneity = TableFrame()
    ranks = TableFrame()
    rank_probabilities = TableFrame()
    splits = TableFrame()
    influence = TableFrame()
    fit = TableFrame()
    deviance = TableFrame()
    priors = TableFrame()

    @property
    def diagnostics(self) -> Diagnostics:
        return self._answer.diagnostics

    @property
    def reference(self) -> str:
        return self._answer.reference

    @property
    def model_text(self) -> str:
        """The BUGS model that was fitted."""
        return self._answer.model_text

    def draws(self, treatment: str, versus: str | None = None) -> Floats:
        """Joint draws of one treatment minus another, by default the reference."""
        return self._answer.draws(treatment, versus)

    def save_model(self, folder: str | PathLike[str]) -> Path:
        """Write `model.bug`, `data.R` and `analysis.toml`. Returns the path of the last."""
        from evisyn.designs.nma.files import save_model

        _MODEL.check(Path(folder))
        found = self._answer.synthesis
        return save_model(
            found.network, found.fit.priors, found.reference, self.title, Path(folder)
        )


QUESTION = Question(
    name="nma",
    package=__package__,
    help="Network meta-analysis, with node splits and each trial's influence.",
    takes="CSV or Excel with a row for each arm or contrast",
    options=NmaOptions,
    results={"trials": NmaResult},
    outputs=(_MODEL,),
)


@QUESTION.documents
def nma(table: Input, **options: Unpack[NmaOptions]) -> NmaResult:
    """Network meta-analysis: all relative effects, ranks, node splits and each trial's influence.

    `table` is a CSV or Excel file, a data frame, or ``"example:smoking"``. It has one row per arm,
    with `study`, `treatment` and `events, n`, or `events, exposure`, or `mean, sd, n`, or
    `mean, se`. Or it has one row per contrast, with `study, treatment, versus, effect, se`; a
    multi-arm trial then needs `baseline_se`, or all its pairwise contrasts.

    No number depends on the order of the rows, the names of the treatments, or `reference`.

    Examples
    --------
    >>> result = nma("example:smoking", splits=False, influence=False)
    >>> result.ranks["treatment"][0]
    'Group counselling'
    """
    return ask(QUESTION, (table,), options)
