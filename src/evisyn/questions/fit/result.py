"""The result of fitting a model."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.formats.bugs.events import is_event
from evisyn.formats.draws import writing
from evisyn.formats.project.analysis import Analysis
from evisyn.formats.text import write_text
from evisyn.inference.checks.verdict import Diagnostics
from evisyn.inference.posterior import Posterior
from evisyn.report.estimates import diagnostics_section, estimate
from evisyn.report.parts import Chart, Listing, Row, Section, Table
from evisyn.report.result import Result, frame_of
from evisyn.report.words import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

COLUMNS = (
    *("name", "mean", "sd", "median", "lower", "upper"),
    *("mcse", "ess", "rhat", "note", "reliable"),
)
_NOTE = (
    "Lower and upper bound a 95% equal-tailed interval. MCSE is the Monte Carlo error of the mean."
)
_MAX_STRIPS = 16


def _sentence(row: Row) -> str:
    if not is_event(row["name"]):
        return f"{row['name']} is {estimate(row)}."
    caveat = "" if row["reliable"] else "; not reliable"
    chance = f"{number(row['mean'])} (MCSE {number(row['mcse'], 2)}{caveat})"
    return f"The probability that {row['name']} is {chance}."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitResult(Result):
    """A fitted model. Pass it to `explain`, `conflict` or `voi` to reuse its draws.

    `rows` describe `nodes`, of which the first `headline` are the targets.
    """

    analysis: Analysis
    sample: Posterior
    nodes: Ints
    rows: Sequence[Row]
    headline: int

    posterior = frame_of("posterior")

    @property
    def diagnostics(self) -> Diagnostics:
        return self.sample.diagnostics

    @property
    def stan_program(self) -> str:
        """The Stan program that was sampled. It also runs in CmdStan."""
        if self.sample.program is None:
            raise InputError(
                "This model has no single Stan program: it was drawn from directly, or by parts."
            )
        return self.sample.program.code

    def draws(self, name: str) -> Floats:
        """The draws of a node, of shape (draws,); or of an array's elements, (draws, elements)."""
        values = self.sample.values(self.sample.model.nodes(name)).T
        return values[:, 0] if values.shape[1] == 1 else values

    def to_datatree(self) -> DataTree:
        """The draws in ArviZ's layout."""
        return writing.to_datatree(self.sample, self._all_nodes())

    def save_draws(self, path: str | Path) -> None:
        """Write the draws as CSV (`.csv`) or as ArviZ's NetCDF (`.nc`)."""
        writing.save_draws(self.sample, self._all_nodes(), self._not_an_input(path))

    def save_stan(self, path: str | Path) -> None:
        """Write the Stan program, and its data beside it as `NAME.data.json`."""
        program_path = self._not_an_input(path)
        data_path = self._not_an_input(program_path.with_suffix(".data.json"))
        write_text(program_path, self.stan_program)
        assert self.sample.program is not None
        data = {name: values.tolist() for name, values in self.sample.program.data.items()}
        write_text(data_path, json.dumps(data))

    def _all_nodes(self) -> Ints:
        model = self.sample.model
        saved = model.unknown | model.mask(self.nodes)
        # An event follows from the rest, and its text is no name for a variable in a file.
        saved[[v.offset for name, v in model.variables.items() if is_event(name)]] = False
        return np.flatnonzero(saved)

    def _tables(self) -> dict[str, Table]:
        return {"posterior": Table("Posterior", COLUMNS, self.rows, _NOTE)}

    def summary(self) -> list[str]:
        return [_sentence(row) for row in self.rows[: min(self.headline, 3)]]

    def target_table(self) -> Table:
        return Table("Posterior of the targets", COLUMNS, self.rows[: self.headline], _NOTE)

    def _strips(self) -> Figure:
        from evisyn.questions.fit import figures

        nodes = self.nodes[: min(self.headline or len(self.nodes), _MAX_STRIPS)]
        return figures.strips(self.sample.model.names(nodes), self.sample.values(nodes))

    def posterior_section(self) -> Section:
        caption = (
            "Posterior distributions. Darker is denser; lines mark the median and 95% interval."
        )
        parts: list[Chart | Table] = (
            [Chart("posterior", caption, self._strips)] if self.rows else []
        )
        if 0 < self.headline < len(self.rows):
            parts.append(self.target_table())
        return Section("Estimates", [*parts, self.tables["posterior"]])

    def model_section(self, flagged: Sequence[str] = ()) -> Section:
        """The model's graph and text. `flagged` names the sources to mark as conflicting."""
        listings = [Listing("The model in BUGS", self.analysis.text)] if self.analysis.text else []
        caption = (
            "How the sources bear on the parameters. Arrows run from a quantity to those that it "
            "helps to determine. Derived quantities that only pass a value on are left out."
        )
        return Section(
            "The model", [Chart("graph", caption, partial(self._graph, flagged)), *listings]
        )

    def _graph(self, flagged: Sequence[str]) -> Figure:
        from evisyn.questions.fit import graph_figure

        return graph_figure.model_graph(self.sample.model, flagged, self.nodes[: self.headline])

    def sections(self) -> list[Section]:
        return [
            self.posterior_section(),
            self.model_section(),
            diagnostics_section(self.diagnostics),
        ]
