"""`evisyn.fit`."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Unpack

from evisyn.asking import ask
from evisyn.inputs import Input
from evisyn.options.outputs import Output
from evisyn.options.shared import QuestionOptions
from evisyn.registry import Question
from evisyn.report.result import Result, TableFrame

if TYPE_CHECKING:
    from xarray import DataTree

    from evisyn.arrays import Floats
    from evisyn.inference.checks.verdict import Diagnostics
    from evisyn.questions.fit.answer import FitAnswer  # noqa: F401

_DRAWS = Output("save_draws", "Write the draws as .csv, or .nc for ArviZ.", "FILE", (".csv", ".nc"))
_STAN = Output("save_stan", "Write the Stan program, and its data beside it.", "FILE.stan")


class FitResult(Result["FitAnswer"]):
    """A fitted model. Pass it to `explain`, `conflict` or `voi` to reuse its draws."""

    posterior = TableFrame()

    @property
    def diagnostics(self) -> Diagnostics:
        return self._answer.sample.diagnostics

    @property
    def stan_program(self) -> str:
        """The Stan program that was sampled. It also runs in CmdStan."""
        return self._answer.program.code

    def draws(self, name: str) -> Floats:
        """The draws of a node, of shape (draws,); or of an array's elements, (draws, elements)."""
        sample = self._answer.sample
        values = sample.values(sample.model.nodes(name)).T
        return values[:, 0] if values.shape[1] == 1 else values

    def to_datatree(self) -> DataTree:
        """The draws in ArviZ's layout."""
        from evisyn.formats.draws.writing import to_datatree

        return to_datatree(self._answer.sample, self._answer.saved_nodes())

    def save_draws(self, path: str | PathLike[str]) -> None:
        """Write the draws as CSV (`.csv`) or as ArviZ's NetCDF (`.nc`)."""
        from evisyn.formats.draws.writing import save_draws

        _DRAWS.check(path := self._not_an_input(path))
        save_draws(self._answer.sample, self._answer.saved_nodes(), path)

    def save_stan(self, path: str | PathLike[str]) -> None:
        """Write the Stan program, and its data beside it as `NAME.data.json`."""
        path = self._not_an_input(path)
        self._answer.save_stan(path, self._not_an_input(path.with_suffix(".data.json")))


QUESTION = Question(
    name="fit",
    package=__package__,
    help="Fit a model and print its posterior.",
    takes="A BUGS model and its data, an analysis file, a table of trials or a trial file",
    options=QuestionOptions,
    results={"model": FitResult},
    outputs=(_DRAWS, _STAN),
)


@QUESTION.documents
def fit(model: Input, *data: Input, **options: Unpack[QuestionOptions]) -> FitResult:
    """Fit a BUGS model and tabulate its posterior: the targets, or else every unknown node.

    `model` is BUGS text, the path of a model or an analysis file, ``"example:NAME"``, a loaded
    model, a table of trials, a trial, or an earlier result. `data` are files, data frames, or
    mappings of names to numbers and arrays.

    No initial values or tuning are needed. If the sampler cannot be made to pass its diagnostics,
    the result has ``reliable=False``, its affected rows are marked, and it gives
    `UnreliableWarning`.

    Examples
    --------
    >>> result = fit("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", {"y": 3})
    >>> round(float(result.posterior["mean"][0]), 1)
    0.3
    """
    return ask(QUESTION, (model, *data), options)
