"""The result of leaving each source out of a sampled model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import hypot, isnan, nan
from typing import TYPE_CHECKING

import numpy as np

from evisyn.errors import SamplingError
from evisyn.formats.bugs.events import is_event
from evisyn.phrases import listed
from evisyn.questions.explain import hypothesis_words as shared
from evisyn.questions.explain import measures
from evisyn.questions.explain.omission import (
    INTERVAL_COLUMNS,
    MOMENT_COLUMNS,
    ROBUST_COLUMNS,
    Influence,
    Omission,
)
from evisyn.questions.explain.subsets_answer import SourceSubsets
from evisyn.questions.explain.what_if_answer import Reobservations
from evisyn.questions.fit.answer import FitAnswer
from evisyn.questions.sampled import SampledAnswer
from evisyn.report.parts import Chart, Row, Section, Table
from evisyn.report.words import chance, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NUMBERS = (*MOMENT_COLUMNS, *INTERVAL_COLUMNS)
_COLUMNS = (
    *("finding", "target", *_NUMBERS, "cost_of_omission", "cost_mcse", "method", "pareto_k"),
    *("probability_without", *shared.ROLE_COLUMNS, "distance_mcse"),
    *("rests_on_prior", "note", "refit_reason", "reliable", *ROBUST_COLUMNS),
)
_SHOWN = (
    *("finding", "target", "mean_without", "mcse", "sd_without", "variance_ratio"),
    *("median_shift", "robust_variance_ratio"),
    *("cost_of_omission", "cost_mcse", "direction", "method", "note"),
)
_NOTE = (
    "The cost of omission is the Kullback-Leibler divergence, in nats, of the target's posterior "
    "from its posterior without the source. The variance ratio is without, over with."
)
_ROBUST_NOTE = (
    " Where a variance cannot be estimated, the median stands in for the mean, and the robust SD, "
    "half the central 68% range, for the SD."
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
    def _unknowns(self) -> Sequence[Row]:
        constant = self.sample.model.constant[self.fit.targets]
        return [row for row, known in zip(self._estimates, constant, strict=True) if not known]

    @property
    def _quantities(self) -> Sequence[Row]:
        return [row for row in self._unknowns if not is_event(row["name"])]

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
        # Constants come last.
        names = dict.fromkeys(full["name"] for full in (*self._unknowns, *self._estimates))
        rows = [row for name in names for row in self.rows_by_target[name]]
        note = _NOTE + _ROBUST_NOTE * any("median_shift" in row for row in rows)
        table = Table("Each source left out", _COLUMNS, rows, note, _SHOWN)
        tables = {"findings": table, "posterior": self.fit.target_table()}
        return tables | {key: t for part in self._further for key, t in part.tables().items()}

    def summary(self) -> list[str]:
        own = [said for name, rows in self.fit.subjects for said in self._sentences_on(name, rows)]
        return own + [sentence for part in self._further for sentence in part.sentences()]

    def _sentences_on(self, name: str, elements: Sequence[Row]) -> list[str]:
        """Of an array: which sources lead, and then the element that one source changes most."""
        if len(elements) == 1:
            return self.sentences(elements[0])
        ranked = [(full, self._weighty(full["name"])) for full in elements]
        moved = sorted((pair for pair in ranked if pair[1]), key=lambda pair: _by_cost(pair[1][0]))
        if not moved:
            complete = all(self._complete(full["name"]) for full in elements)
            return [f"No single source changes any element of {name} much."] if complete else []
        opening = (
            f"Leaving out one source changes {len(moved):,} of the {len(elements):,} elements of "
            f"{name} appreciably."
        )
        return [opening, *self.sentences(moved[0][0])]

    def _weighty(self, name: str) -> list[Row]:
        return [r for r in self.rows_by_target[name] if r["cost_of_omission"] > _NEGLIGIBLE_COST]

    def _complete(self, name: str) -> bool:
        rows = self.rows_by_target[name]
        return bool(rows) and not any(isnan(row["cost_of_omission"]) for row in rows)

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
        if weighty := self._weighty(name):
            return [_ranking(full, weighty), *_pinning(name, weighty)]
        return [f"No single source changes {name} much."] if self._complete(name) else []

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
        for name, rows in self.fit.subjects:
            explained = self._sentences_on(name, rows) if self.omissions else []
            # An event's explanation opens with its probability.
            opened = explained and is_event(name)
            said += explained if opened else [self.fit.sentence_on(name, rows), *explained]
        return said

    def audit_tables(self) -> list[Table]:
        name = (self._unknowns or self._estimates)[0]["name"]
        table = replace(
            self.tables["findings"],
            title=f"{name} with each source left out",
            rows=self.rows_by_target[name],
            shown=(
                "finding",
                "mean_without",
                "mcse",
                "sd_without",
                "robust_sd_without",
                "cost_of_omission",
                "note",
            ),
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


def _ranking(full: Row, weighty: Sequence[Row]) -> str:
    top = weighty[0]
    tied = [top, *(row for row in weighty[1:] if _ties(top, row))]
    spread = "standard deviation", full["sd"], top["sd_without"]
    if "robust_sd_without" in top:
        spread = "robust SD", top["robust_sd_with"], top["robust_sd_without"]
    lead = f"{top['finding']}: without it"
    if len(tied) > 1:
        names = listed([row["finding"] for row in tied], 4)
        lead = f"{names}, which tie within Monte Carlo error. Without {top['finding']}"
    said = (
        f"{full['name']} depends most on {lead}, the median goes from {number(full['median'])} to "
        f"{number(top['median_without'])}, and the {spread[0]} from {number(spread[1])} to "
        f"{number(spread[2])}."
    )
    others = [row["finding"] for row in weighty[1:] if not _ties(top, row)][:3]
    return said + f" Next {'come' if len(others) > 1 else 'comes'} {listed(others)}." * bool(others)


def _ties(top: Row, other: Row) -> bool:
    gap = top["cost_of_omission"] - other["cost_of_omission"]
    return bool(gap <= measures.CLEAR_ERRORS * hypot(top["cost_mcse"], other["cost_mcse"]))


def _pinning(name: str, weighty: Sequence[Row]) -> list[str]:
    said = []
    for row in weighty:
        if loose := row["rests_on_prior"]:
            priors = f"the prior{'s' * (len(loose) > 1)} of {listed(loose, 3)}"
            said.append(f"{'its prior' if name in loose else priors} without {row['finding']}")
    return [f"{name} rests on {listed(said)}."] if said else []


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
        sd, ratio = (full["sd"], "variance_ratio")
        if "median_shift" in row:
            sd, ratio = row["robust_sd_with"], "robust_variance_ratio"
            shift, shift_error = np.array(row["median_shift"]), np.array(row["median_shift_mcse"])
        with np.errstate(all="ignore"):
            growth = np.sqrt(row[ratio])
            sd_error = sd * row[f"{ratio}_mcse"] / 2 / growth
        other_sd = row.get("robust_sd_without", row["sd_without"])
        distance, error = measures.moment_distance(sd, shift, shift_error, other_sd, sd_error)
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
        **dict.fromkeys(_NUMBERS, nan),
        **influence.numbers,
        "cost_of_omission": influence.cost.value,
        "cost_mcse": influence.cost.mcse,
        "method": omission.method,
        "pareto_k": omission.pareto_k,
        "refit_reason": omission.refit_reason,
        "rests_on_prior": list(influence.rests_on_prior),
        "note": _caveat(influence),
    }


def _caveat(influence: Influence) -> str:
    caveats = []
    if influence.rests_on_prior:
        caveats.append(f"rests on the prior of {listed(influence.rests_on_prior, 4)}")
    if influence.cost.extrapolated:
        caveats.append("the posteriors barely overlap, so the cost is rough")
    if influence.cost.at_least:
        caveats.append("the cost is a lower bound: some values occur in no draw without it")
    if influence.fault:
        caveats.append(f"heavy tail: {influence.fault}")
    return "; ".join(caveats)
