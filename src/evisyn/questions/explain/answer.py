"""The result of leaving each source out of a sampled model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import isnan, nan
from typing import TYPE_CHECKING

import numpy as np

from evisyn.errors import SamplingError
from evisyn.formats.bugs.events import is_event
from evisyn.phrases import listed
from evisyn.questions.explain import hypothesis_words as shared
from evisyn.questions.explain import measures
from evisyn.questions.explain.omission import Influence, Omission
from evisyn.questions.explain.subsets_answer import SourceSubsets
from evisyn.questions.explain.what_if_answer import Reobservations
from evisyn.questions.fit.answer import FitAnswer
from evisyn.questions.sampled import SampledAnswer
from evisyn.report.answer import HEADLINES
from evisyn.report.parts import Chart, Row, Section, Table
from evisyn.report.words import chance, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NUMBERS = {
    "mean_without": "mean",
    "sd_without": "sd",
    "mcse": "mcse",
    "median_without": "median",
    "lower_without": "lower",
    "upper_without": "upper",
    "shift": "shift",
    "shift_mcse": "shift_mcse",
    "variance_ratio": "variance_ratio",
    "variance_ratio_mcse": "variance_ratio_mcse",
}
_COLUMNS = (
    *("finding", "target", *_NUMBERS, "cost_of_omission", "cost_mcse", "method", "pareto_k"),
    *("probability_without", *shared.ROLE_COLUMNS, "distance_mcse"),
    *("rests_on_prior", "note", "refit_reason", "reliable"),
)
_SHOWN = (
    *("finding", "target", "mean_without", "mcse", "sd_without", "variance_ratio"),
    *("cost_of_omission", "cost_mcse", "direction", "method", "note"),
)
_NOTE = (
    "The cost of omission is the Kullback-Leibler divergence, in nats, of the target's posterior "
    "from its posterior without the source. The variance ratio is without, over with."
)
# A shift of a seventh of a standard deviation costs this much.
_NEGLIGIBLE_COST = 0.01
_MAX_PLOTTED = 3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExplainAnswer(SampledAnswer):
    """How each target of `fit` changes when each source is left out."""

    fit: FitAnswer
    omissions: Mapping[str, Omission | SamplingError]
    thresholds: measures.Thresholds = field(default_factory=measures.Thresholds)
    source_subsets: SourceSubsets | None = None
    reobservations: Reobservations | None = None

    @property
    def _further(self) -> list[SourceSubsets | Reobservations]:
        return [part for part in (self.reobservations, self.source_subsets) if part is not None]

    @property
    def _estimates(self) -> Sequence[Row]:
        return self.fit.rows[: self.fit.headline]

    @property
    def _quantities(self) -> Sequence[Row]:
        return [row for row in self._estimates if not is_event(row["name"])]

    @cached_property
    def rows_by_target(self) -> dict[str, list[Row]]:
        """For each target, a row per source, the costliest first."""
        ranked: dict[str, list[Row]] = {}
        for position, full in enumerate(self._estimates):
            rows = [
                {"finding": source, "target": full["name"], "reliable": self.reliable}
                | _numbers(omission, position)
                for source, omission in self.omissions.items()
            ]
            judged: list[Row] = [row | _roles(row, full, self.thresholds) for row in rows]
            ranked[full["name"]] = sorted(judged, key=_by_cost)
        return ranked

    def _tables(self) -> dict[str, Table]:
        rows = [row for rows in self.rows_by_target.values() for row in rows]
        table = Table("Each source left out", _COLUMNS, rows, _NOTE, _SHOWN)
        tables = {"findings": table, "posterior": self.fit.target_table()}
        return tables | {key: t for part in self._further for key, t in part.tables().items()}

    def summary(self) -> list[str]:
        own = [
            sentence for full in self._estimates[:HEADLINES] for sentence in self.sentences(full)
        ]
        return own + [sentence for part in self._further for sentence in part.sentences()]

    def sentences(self, full: Row) -> list[str]:
        """What drives the target whose posterior row is `full`."""
        name = full["name"]
        rows = [row for row in self.rows_by_target[name] if not isnan(row["cost_of_omission"])]
        if is_event(name) and full["mean"] in (0, 1):
            opening = f"{name} holds in {'every' if full['mean'] else 'no'} draw."
            return [opening, *shared.role_sentences(rows, name)]
        if is_event(name):
            stated = f"{chance(full['mean'])} (MCSE {number(full['mcse'], 2)})"
            return [f"The probability of {name} is {stated}.", *shared.role_sentences(rows, name)]
        weighty = [row for row in rows if row["cost_of_omission"] > _NEGLIGIBLE_COST]
        if not weighty:
            complete = rows and len(rows) == len(self.omissions)
            return [f"No single source changes {name} much."] if complete else []
        top = weighty[0]
        sentences = [
            f"{name} depends most on {top['finding']}: without it, the median goes from "
            f"{number(full['median'])} to {number(top['median_without'])}, and the standard "
            f"deviation from {number(full['sd'])} to {number(top['sd_without'])}."
        ]
        if len(weighty) > 1:
            others = listed([row["finding"] for row in weighty[1:4]])
            sentences[0] += f" Next {'come' if len(weighty) > 2 else 'comes'} {others}."
        pinning = [
            f"{row['finding']} ({listed(row['rests_on_prior'], 3)})"
            for row in weighty
            if row["rests_on_prior"]
        ]
        if pinning:
            sentences.append(
                f"Some parameters are pinned down by one source only: {listed(pinning)}. "
                f"Without that source, {name} rests on their priors."
            )
        return sentences

    def _plot(self) -> Figure:
        from evisyn.questions.explain import figures

        return figures.influence_plot(self._quantities[:_MAX_PLOTTED], self.rows_by_target)

    def influence_section(self) -> Section:
        from evisyn.questions.explain import hypothesis_figures

        caption = (
            "Median and 95% interval with each source left out, the costliest first. Orange: only "
            "that source pins a parameter down, so the result without it rests on a prior. "
            "An arrow means that the interval runs off the scale."
        )
        charts = [Chart("influence", caption, self._plot)] if self._quantities else []
        events = [row for row in self._estimates if is_event(row["name"])]
        for count, full in enumerate(events[:_MAX_PLOTTED]):
            name, rows = full["name"], self.rows_by_target[full["name"]]
            caption = (
                f"The probability of {name} with each source left out, the costliest first. Grey: "
                "the change is within Monte Carlo error."
            )
            draw = partial(hypothesis_figures.findings_plot, rows, name, nan, full["mean"])
            charts.append(Chart(f"findings_{count + 1}" if count else "findings", caption, draw))
        return Section("Which evidence drives the answer?", [*charts, self.tables["findings"]])

    def audit_sentences(self) -> list[str]:
        said = []
        for estimate, row in zip(self.fit.summary()[:HEADLINES], self._estimates, strict=False):
            explained = self.sentences(row) if self.omissions else []
            # An event's explanation opens with its probability.
            said += explained if explained and is_event(row["name"]) else [estimate, *explained]
        return said

    def audit_tables(self) -> list[Table]:
        name = self._estimates[0]["name"]
        table = replace(
            self.tables["findings"],
            title=f"{name} with each source left out",
            rows=self.rows_by_target[name],
            shown=("finding", "mean_without", "mcse", "sd_without", "cost_of_omission", "note"),
        )
        return [table.first()]

    def audit_sections(self) -> list[Section]:
        return [self.influence_section()] if self.omissions else []

    def sections(self) -> list[Section]:
        closing = self.closing_sections(self.fit.targets)
        further = [part.section() for part in self._further]
        estimates = self.fit.posterior_section()
        if all(is_event(row["name"]) for row in self.fit.rows):
            # A density strip of zeros and ones shows nothing.
            estimates = Section(estimates.title, [self.fit.tables["posterior"]])
        return [self.influence_section(), *further, estimates, *closing]


def _by_cost(row: Row) -> float:
    return 1.0 if isnan(row["cost_of_omission"]) else -float(row["cost_of_omission"])


def _roles(row: Row, full: Row, thresholds: measures.Thresholds) -> dict[str, object]:
    shift, shift_error = np.array(row["shift"]), np.array(row["shift_mcse"])
    chance = direction = nan
    if is_event(full["name"]):
        chance, shift_error = row["mean_without"], shift_error if shift else np.zeros(())
        distance, error = measures.event_distance(full["mean"], row["mean_without"], shift_error)
        direction = np.sign(-shift) * (abs(shift) > measures.CLEAR_ERRORS * shift_error)
    else:
        with np.errstate(all="ignore"):
            sd_error = full["sd"] * row["variance_ratio_mcse"] / 2 / np.sqrt(row["variance_ratio"])
        distance, error = measures.moment_distance(
            full["sd"], shift, shift_error, row["sd_without"], sd_error
        )
    judged = shared.roles(thresholds, direction, float(distance), float(error))
    if direction == 0:
        judged["direction"] = "unclear"
    return {"probability_without": chance, **judged, "distance_mcse": float(error)}


def _numbers(omission: Omission | SamplingError, position: int) -> dict[str, object]:
    if isinstance(omission, SamplingError):
        empty = dict.fromkeys([*_NUMBERS, "cost_of_omission", "cost_mcse"], nan)
        return {**empty, "method": "refit", "rests_on_prior": [], "note": "the refit failed"}
    influence = omission.influences[position]
    return {
        **{column: getattr(influence, field) for column, field in _NUMBERS.items()},
        "cost_of_omission": influence.cost.value,
        "cost_mcse": influence.cost.mcse,
        "method": omission.method,
        "pareto_k": omission.pareto_k,
        "refit_reason": omission.refit_reason,
        "rests_on_prior": list(influence.rests_on_prior),
        "note": _caveat(influence, omission),
    }


def _caveat(influence: Influence, omission: Omission) -> str:
    caveats = []
    if influence.rests_on_prior:
        caveats.append(f"rests on the prior of {listed(influence.rests_on_prior, 4)}")
    if influence.cost.extrapolated:
        caveats.append("the posteriors barely overlap, so the cost is rough")
    if influence.cost.at_least:
        caveats.append("the cost is a lower bound: some values occur in no draw without it")
    if omission.long_tail:
        caveats.append("a tail is hard to sample, so the SD may be too small")
    return "; ".join(caveats)
