"""The result of fitting a model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evisyn.arrays import Ints
from evisyn.errors import InputError
from evisyn.formats.bugs.events import is_event
from evisyn.formats.text import write_text
from evisyn.inference.stan.program import StanProgram
from evisyn.questions.sampled import SampledAnswer
from evisyn.report.estimates import estimate
from evisyn.report.parts import Chart, Row, Section, Table
from evisyn.report.words import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
class FitAnswer(SampledAnswer):
    """`rows` describe `nodes`, of which the first `headline` are the targets."""

    nodes: Ints
    rows: Sequence[Row]
    headline: int

    @property
    def targets(self) -> Ints:
        return self.nodes[: self.headline]

    @property
    def program(self) -> StanProgram:
        if self.sample.program is None:
            raise InputError(
                "This model has no single Stan program: it was drawn from directly, or by parts."
            )
        return self.sample.program

    def save_stan(self, path: Path, data_path: Path) -> None:
        write_text(path, self.program.code)
        data = {name: values.tolist() for name, values in self.program.data.items()}
        write_text(data_path, json.dumps(data))

    def saved_nodes(self) -> Ints:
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

    def sections(self) -> list[Section]:
        return [self.posterior_section(), *self.closing_sections(self.targets)]

    def audit_sentences(self) -> list[str]:
        """The estimates open the explanation of each target."""
        return []

    def audit_tables(self) -> list[Table]:
        return [self.target_table()]

    def audit_sections(self) -> list[Section]:
        return [self.posterior_section()]
