"""The result of checking a model for conflict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from evisyn.formats.analysis import Analysis
from evisyn.inference.posterior import Diagnostics
from evisyn.questions.conflict.checks import (
    LEVEL,
    METHODS,
    Check,
    Interval,
    RandomisedCheck,
    ScoreCheck,
    SourceCheck,
    SplitCheck,
)
from evisyn.questions.conflict.deviance import Deviance
from evisyn.questions.conflict.tails import holm
from evisyn.report.conflict_words import CHECK_NAMES, Finding, comparison, sentences
from evisyn.report.fit import diagnostics_section
from evisyn.report.parts import Chart, Listing, Row, Section, Table
from evisyn.report.result import Result, frame_of
from evisyn.report.words import listed, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

C = TypeVar("C", bound=Check)

_COLUMNS = ("name", "method", "p", "p_adjusted", "mcse", "verdict", "sources", "direction", "note")
_NOTE = (
    "p is two-sided, with its Monte Carlo error (MCSE). The"
    " adjustment is Holm's, within one method. "
    f"A conflict has an adjusted p below {LEVEL}; a possible one, only an unadjusted p. "
    "The verdict is prior where the surprise comes from flat priors, not from other sources."
)
_MAX_PANELS, _MAX_TERMINAL_ROWS = 9, 24


def _figure(name: str, *arguments: Any) -> Figure:
    from evisyn.report.figures import conflict

    figure: Figure = getattr(conflict, name)(*arguments)
    return figure


def _ends(name: str, interval: Interval | None) -> dict[str, float | None]:
    keys = (name, f"{name}_lower", f"{name}_upper")
    return dict(zip(keys, interval or (None,) * 3, strict=True))


def _table(title: str, rows: Sequence[Row], note: str = "", shown: Sequence[str] = ()) -> Table:
    return Table(title, tuple(rows[0]) if rows else (), rows, note, shown)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConflictResult(Result):
    """Conflict checks, ranked by p, and the deviance of each source.

    `checks` hold the details, such as a split's draws or the randomised p-values.
    """

    analysis: Analysis
    diagnostics: Diagnostics
    checks: Sequence[Check]
    fit_measures: Deviance

    conflicts = frame_of("conflicts")
    predictions = frame_of("predictions")
    node_splits = frame_of("node_splits")
    scores = frame_of("scores")
    deviance = frame_of("deviance")
    dic = frame_of("dic")

    @cached_property
    def ranked(self) -> list[Finding]:
        """The checks that gave a p, the smallest first."""
        found = []
        for method in METHODS:
            checks = [check for check in self.checks if check.method == method]
            for check, adjusted in zip(checks, holm([check.p for check in checks]), strict=True):
                if check.p is not None and adjusted is not None:
                    found.append(Finding(check, check.p, adjusted))
        return sorted(found, key=lambda finding: finding.p)

    @property
    def flagged(self) -> list[str]:
        """The sources in conflict, after adjusting for the number of checks."""
        return self._sources("conflict")

    @property
    def suspected(self) -> list[str]:
        """The sources whose p is below 0.05 only before that adjustment."""
        flagged = self.flagged
        return [name for name in self._sources("possible") if name not in flagged]

    @property
    def flagged_nodes(self) -> list[str]:
        """The nodes at which a split or a score check finds conflict."""
        checks = (finding.check for finding in self.ranked if finding.verdict == "conflict")
        return list(dict.fromkeys(check.name for check in checks if check.method != "source"))

    def _sources(self, verdict: str) -> list[str]:
        # When most sources are on one side, the fault lies with the other: the prior.
        most = max(len(self.analysis.model.sources) / 2, 1)
        checks = (finding.check for finding in self.ranked if finding.verdict == verdict)
        named = (name for check in checks if len(check.sources) <= most for name in check.sources)
        return list(dict.fromkeys(named))

    def _of(self, kind: type[C]) -> list[C]:
        return [finding.check for finding in self.ranked if isinstance(finding.check, kind)]

    @property
    def _unchecked(self) -> list[Check]:
        return [check for check in self.checks if check.p is None]

    def summary(self) -> list[str]:
        return sentences(self.ranked, self._unchecked)

    # Tables

    def _row(self, check: Check, finding: Finding | None = None) -> Row:
        priors = f"The prediction rests on the flat prior of {listed(check.priors)}."
        return {
            **{key: getattr(check, key) for key in ("name", "method", "p", "mcse")},
            "note": f"{check.note} {priors if check.priors else ''}".strip(),
            "p_adjusted": finding and finding.adjusted,
            "verdict": finding.verdict
            if finding
            else "failed"
            if check.failed
            else "not checkable",
            "sources": list(check.sources),
            "direction": {1: "higher", -1: "lower"}.get(check.direction),
            "comparison": comparison(check),
            "reliable": self.reliable,
        }

    def _tables(self) -> dict[str, Table]:
        rows = [self._row(finding.check, finding) for finding in self.ranked]
        rows += map(self._row, self._unchecked)
        details = {
            "predictions": self._predictions(),
            "node_splits": self._splits(),
            "scores": self._scores(),
        }
        measures = self.fit_measures
        totals = {key: x for key, x in vars(measures).items() if key != "sources"}
        return {
            "conflicts": Table("Conflict checks", (*_COLUMNS, "reliable"), rows, _NOTE),
            **{name: table for name, table in details.items() if table.rows},
            "deviance": _table(
                "Deviance of each source",
                [asdict(source) for source in measures.sources],
                "A source that fits has a residual deviance near its number of points.",
                ("name", "points", "residual_deviance", "mcse", "leverage", "leverage_mcse"),
            ),
            "dic": _table("Overall fit", [totals]),
        }

    def _predictions(self) -> Table:
        rows = [
            {"name": c.name, "element": c.element, "observed": c.observed}
            | _ends("predicted", c.predicted)
            | {"opposed": list(c.opposed)}
            for c in self._of(SourceCheck)
        ]
        return _table("Each source, predicted from the others", rows)

    def _splits(self) -> Table:
        more = ("difference", "difference_sd", "p", "mcse", "p_density", "density_mcse", "nuisance")
        rows = [
            {"name": c.name, "element": c.element, **_ends("direct", c.direct)}
            | _ends("indirect", c.indirect)
            | {key: getattr(c, key) for key in more}
            for c in self._of(SplitCheck)
        ]
        note = (
            "Medians of the element that differs most. p is the tail area of the difference, and "
            "p density the chance of a difference less dense than 0. A nuisance parameter, which "
            "both sides need, is cut (estimated from the indirect side) or shared in a joint fit."
        )
        return _table("Node splits", rows, note, ("element", "direct", "indirect", *more[2:]))

    def _scores(self) -> Table:
        raw = ("p_order_bound", "p_half_cauchy")
        rows = [
            {
                key: getattr(c, key, None)
                for key in ("name", "method", "expansion", "p", "mcse", *raw)
            }
            for c in self._of(ScoreCheck)
        ]
        note = (
            "p is calibrated. The paper's two raw combinations are not, and can be far too small."
        )
        return _table("Score checks", rows, note if self._of(RandomisedCheck) else "")

    def _checked(self, most: int | None = None) -> Table:
        methods = ("method",) if len({check.method for check in self.checks}) > 1 else ()
        words = ("comparison", "note") if most is None else () if methods else ("comparison",)
        shown = ("name", *methods, "p", "p_adjusted", "mcse", "verdict", *words)
        rows = self.tables["conflicts"].rows[: len(self.ranked)]
        hidden = len(rows) - len(rows[:most])
        note = f"{hidden} more have a larger p; --json gives them all. " if hidden else ""
        return Table("Conflict checks", shown, rows[:most], note + _NOTE)

    def _not_checked(self) -> Table:
        names: dict[str, dict[str, None]] = defaultdict(dict)
        methods: dict[str, dict[str, None]] = defaultdict(dict)
        for check in self._unchecked:
            reason = "The refit failed; see the warnings." if check.failed else check.note
            names[reason][check.name] = methods[reason][check.method] = None
        rows = [
            {
                "name": listed(list(names[reason]), 3),
                "method": list(methods[reason]),
                "note": reason,
            }
            for reason in names
        ]
        return _table("Not checkable", rows)

    def _overall_fit(self) -> str:
        m = self.fit_measures
        return (
            f"The residual deviance is {number(m.residual_deviance)} (MCSE "
            f"{number(m.residual_mcse, 2)}) on {m.points:,} data points. pD is {number(m.pd)} and "
            f"DIC is {m.dic:,.1f} (MCSE {number(m.dic_mcse, 2)})."
        )

    def terminal_tables(self) -> list[Table]:
        details = (self.tables.get(name) for name in ("node_splits", "scores"))
        short = [table for table in details if table and len(self.ranked) <= 12]
        shown = ("points", "residual_deviance", "residual_mcse", "pD", "DIC", "DIC_mcse")
        (totals,) = self.tables["dic"].rows
        criterion = {
            "pD": totals["pd"],
            "DIC": f"{totals['dic']:,.1f}",
            "DIC_mcse": totals["dic_mcse"],
        }
        overall = Table("Overall fit", shown, [{**totals, **criterion}])
        return [self._checked(_MAX_TERMINAL_ROWS), *short, self._not_checked(), overall]

    # The report

    def conflict_section(self) -> Section:
        caption = (
            "Each p, with two Monte Carlo errors either side. Red marks a conflict, and orange "
            f"a p that is below {LEVEL} only before adjustment. Grey marks a source at odds with "
            "a flat prior. Intervals are 95%."
        )
        parts: list[str | Table | Chart] = []
        if self.ranked:
            parts += [Chart("conflict", caption, partial(_figure, "conflict_plot", self.ranked))]
            parts += [self._checked()]
        if splits := self._of(SplitCheck)[:_MAX_PANELS]:
            caption = "Direct against indirect evidence, for the splits with the smallest p."
            parts += [Chart("splits", caption, partial(_figure, "split_plot", splits))]
            parts += [self.tables["node_splits"]]
        if drawn := [c for c in self._of(RandomisedCheck) if len(c.p_values)][:_MAX_PANELS]:
            caption = (
                f"The p-values of each {CHECK_NAMES['score-randomised']}, one for each draw of the "
                "node's parents. Conflict piles them up near 0."
            )
            parts += [Chart("randomised", caption, partial(_figure, "randomised_plot", drawn))]
        if "scores" in self.tables:
            parts += [self.tables["scores"]]
        if self._unchecked:
            parts += [self._not_checked()]
        return Section("Which evidence disagrees?", parts)

    def deviance_section(self) -> Section:
        caption = (
            "Leverage against the deviance residual, for each source's average data point. The "
            "curves join equal contributions to DIC; a source outside the last fits poorly."
        )
        sources = [s for s in self.fit_measures.sources if s.residual_deviance + s.leverage > -1e9]
        chart = Chart("leverage", caption, partial(_figure, "leverage_plot", sources))
        parts: list[str | Table | Chart] = [self._overall_fit(), *[chart][: len(sources)]]
        return Section("Deviance", [*parts, self.tables["deviance"]])

    def _graph(self) -> Figure:
        from evisyn.report.figures.graph import model_graph

        return model_graph(self.analysis.model, [*self.flagged, *self.flagged_nodes])

    def sections(self) -> list[Section]:
        text = self.analysis.text
        caption = "The model's graph, with any conflict marked."
        listings = [Listing("The model in BUGS", text)] if text else []
        return [
            self.conflict_section(),
            self.deviance_section(),
            Section("The model", [Chart("graph", caption, self._graph), *listings]),
            diagnostics_section(self.diagnostics),
        ]
