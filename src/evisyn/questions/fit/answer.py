"""The result of fitting a model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evisyn.arrays import Ints
from evisyn.errors import InputError
from evisyn.formats.bugs.events import is_event
from evisyn.formats.text import write_text
from evisyn.inference.stan.program import StanProgram
from evisyn.inference.tilting import Tails
from evisyn.questions.sampled import SampledAnswer
from evisyn.report.answer import HEADLINES
from evisyn.report.estimates import estimate
from evisyn.report.parts import Chart, Row, Section, Table
from evisyn.report.words import cell, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = (
    *("name", "mean", "sd", "robust_sd", "median", "lower", "upper"),
    *("mcse", "ess", "rhat", "note"),
)
COLUMNS = (
    *("name", "mean", "sd", "median", "lower", "upper", "mcse", "ess", "rhat", "note", "reliable"),
    *("sd_mcse", "lower_mcse", "upper_mcse", "robust_sd"),
)
_NOTE = (
    "Lower and upper bound a 95% equal-tailed interval. MCSE is the Monte Carlo error of the mean."
)
_ROBUST_NOTE = " The robust SD is half the central 68% range."
_MAX_STRIPS = 16


def _table(title: str, rows: Sequence[Row]) -> Table:
    note = _NOTE + _ROBUST_NOTE * any(row["robust_sd"] is not None for row in rows)
    return Table(title, COLUMNS, rows, note, _SHOWN)


def _array_sentence(name: str, rows: Sequence[Row]) -> str:
    ends = (choose(rows, key=lambda row: row["median"]) for choose in (min, max))
    low, high = (f"{cell('median', row['median'], row)} for {row['name']}" for row in ends)
    caveat = "" if all(row["reliable"] for row in rows) else " (not all are reliable)"
    return f"The medians of the {len(rows):,} elements of {name} run from {low} to {high}{caveat}."


def _sentence(row: Row) -> str:
    if not is_event(row["name"]):
        return f"{row['name']} is {estimate(row)}."
    caveat = "" if row["reliable"] else "; not reliable"
    chance = f"{number(row['mean'])} (MCSE {number(row['mcse'], 2)}{caveat})"
    return f"The probability that {row['name']} is {chance}."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitAnswer(SampledAnswer):
    """`rows` describe `nodes`, of which the first `headline` are the targets, as in `tails`."""

    nodes: Ints
    rows: Sequence[Row]
    headline: int
    tails: Tails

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
        return {"posterior": _table("Posterior", self.rows)}

    @cached_property
    def subjects(self) -> list[tuple[str, list[Row]]]:
        """What the sentences are about: unknown targets, with a long array's elements together."""
        model, arrays = self.sample.model, dict[str, list[Row]]()
        for node, row in zip(self.targets.tolist(), self.rows, strict=False):
            if not model.constant[node]:
                arrays.setdefault(model.variable_of(node).name, []).append(row)
        found: list[tuple[str, list[Row]]] = []
        for name, rows in arrays.items():
            found += [(name, rows)] if len(rows) > HEADLINES else [(r["name"], [r]) for r in rows]
        return found[:HEADLINES]

    def sentence_on(self, name: str, rows: Sequence[Row]) -> str:
        defined = [row for row in rows if not isnan(row["median"])]
        return (
            _array_sentence(name, defined) if len(defined) > 1 else _sentence((defined or rows)[0])
        )

    def summary(self) -> list[str]:
        return [self.sentence_on(name, rows) for name, rows in self.subjects]

    def target_table(self) -> Table:
        return _table("Posterior of the targets", self.rows[: self.headline])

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
