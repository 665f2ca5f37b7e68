"""The result of checking a model for conflict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

from evisyn.arrays import Ints
from evisyn.inference.checks.prior_bounds import contested_bounds, described
from evisyn.numerics.tail_areas import holm
from evisyn.questions.conflict import tables
from evisyn.questions.conflict.checks import (
    LEVEL,
    METHODS,
    Check,
    RandomisedCheck,
    SplitCheck,
)
from evisyn.questions.conflict.deviance import Deviance
from evisyn.questions.conflict.words import RankedCheck, sentences
from evisyn.questions.sampled import SampledAnswer
from evisyn.report.parts import Chart, Section, Table
from evisyn.report.words import number

_MAX_PANELS, _MAX_TERMINAL_ROWS = 9, 24


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConflictAnswer(SampledAnswer):
    """Conflict checks, ranked by p, and the deviance of each source.

    `checks` hold the details, such as a split's draws or the randomised p-values.
    """

    targets: Ints
    checks: Sequence[Check]
    fit_measures: Deviance

    @cached_property
    def ranked(self) -> list[RankedCheck]:
        """The checks that gave a p, the smallest first."""
        found = []
        for method in METHODS:
            made = [c for c in self.checks if c.method == method and c.p is not None]
            adjusted = holm([check.p or 0 for check in made])
            found += [
                RankedCheck(check, check.p, p_adjusted, len(made))
                for check, p_adjusted in zip(made, adjusted, strict=True)
                if check.p is not None and p_adjusted is not None
            ]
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
        # A check of several sources together does not say that each one is at fault.
        checks = (finding.check for finding in self.ranked if finding.verdict == verdict)
        return list(dict.fromkeys(check.sources[0] for check in checks if len(check.sources) == 1))

    def _of[C: Check](self, kind: type[C]) -> list[C]:
        return [finding.check for finding in self.ranked if isinstance(finding.check, kind)]

    @property
    def _unchecked(self) -> list[Check]:
        return [check for check in self.checks if check.p is None]

    def summary(self) -> list[str]:
        fit = self.sample
        found = contested_bounds(fit.model, fit.draws, fit.weights)
        return sentences(self.ranked, self._unchecked, described(fit.model, found) if found else "")

    def _tables(self) -> dict[str, Table]:
        return tables.tables(self.ranked, self._unchecked, self.fit_measures, self.reliable)

    def _overall_fit(self) -> str:
        m = self.fit_measures
        residual = (
            f"The residual deviance is {number(m.residual_deviance)} (MCSE "
            f"{number(m.residual_mcse, 2)}) on {m.points:,} data points."
        )
        dic = f"pD is {number(m.pd)} and DIC is {m.dic:,.1f} (MCSE {number(m.dic_mcse, 2)})."
        known = [residual] * isfinite(m.residual_deviance) + [dic] * isfinite(m.dic)
        return " ".join([*known, self.tables["dic"].note])

    def terminal_tables(self) -> list[Table]:
        methods = {finding.check.method for finding in self.ranked}
        most = _MAX_TERMINAL_ROWS // max(len(methods), 1)
        checked = tables.by_method(self.ranked, self.reliable, most).values()
        shown = ("points", "residual_deviance", "residual_mcse", "pD", "DIC", "DIC_mcse")
        (totals,) = self.tables["dic"].rows
        criterion = {
            "pD": totals["pd"],
            "DIC": f"{totals['dic']:,.1f}" if isfinite(totals["dic"]) else None,
            "DIC_mcse": totals["dic_mcse"],
        }
        overall = Table("Overall fit", shown, [{**totals, **criterion}], self.tables["dic"].note)
        return [*checked, tables.not_checkable(self._unchecked), overall]

    def conflict_section(self) -> Section:
        from evisyn.questions.conflict import figures

        splits = self._of(SplitCheck)[:_MAX_PANELS]
        drawn = [c for c in self._of(RandomisedCheck) if len(c.p_values)][:_MAX_PANELS]
        parts: list[str | Table | Chart] = []
        if self.ranked:
            caption = (
                "Each check's p, with two Monte Carlo errors either side; the dashed line is at "
                f"{LEVEL}. Beside it is what the two sides say, with 95% intervals."
            )
            parts += [Chart("conflict", caption, lambda: figures.ranking(self.ranked))]
        for method, table in tables.by_method(self.ranked, self.reliable).items():
            if method == "split":
                caption = (
                    "Direct against indirect evidence, for the splits with the smallest p. The "
                    "densities are drawn to one height, above their medians and 95% intervals."
                )
                parts += [Chart("splits", caption, lambda: figures.splits(splits))]
            if method == "score-randomised" and drawn:
                caption = (
                    "The p-values of a randomised score check, one for each draw of the node's "
                    "parents. Conflict piles them up near 0. The dashed line is uniform."
                )
                parts += [Chart("randomised", caption, lambda: figures.randomised(drawn))]
            parts += [table]
        parts += [tables.not_checkable(self._unchecked)]
        return Section("Which evidence disagrees?", parts)

    def deviance_section(self) -> Section:
        from evisyn.questions.conflict import figures

        caption = (
            "Leverage against the deviance residual, for each source's average data point. The "
            "curves join equal contributions to DIC; a source outside the last fits poorly."
        )
        sources = [
            s for s in self.fit_measures.sources if isfinite(s.residual_deviance + s.leverage)
        ]
        charts = [Chart("leverage", caption, lambda: figures.leverage(sources))]
        parts: list[str | Table | Chart] = [
            self._overall_fit(),
            *(charts if sources else []),
            self.tables["deviance"],
        ]
        return Section("Deviance", parts)

    def sections(self) -> list[Section]:
        closing = self.closing_sections(self.targets, [*self.flagged, *self.flagged_nodes])
        return [self.conflict_section(), self.deviance_section(), *closing]

    def audit_sentences(self) -> list[str]:
        return self.summary() if self.checks else []

    def audit_tables(self) -> list[Table]:
        return [self.terminal_tables()[0].first()]

    def audit_sections(self) -> list[Section]:
        return [self.conflict_section(), self.deviance_section()] if self.checks else []
