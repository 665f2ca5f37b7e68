"""The result of combining diagnostic tests."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.beliefs import Prior
from evisyn.designs.diagnostic.assessment import Assessment
from evisyn.designs.diagnostic.post_test import probability_after
from evisyn.errors import InputError
from evisyn.phrases import JSON, listed
from evisyn.report.answer import Answer
from evisyn.report.parts import Chart, Row, Section, Table
from evisyn.report.words import number, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ESTIMATES = ("mean", "sd", "median", "lower", "upper", "mcse")
INDEPENDENCE = ("bayes_factor", "log_bayes_factor", "log_mcse", "probability", "reading")
_POST_TEST = (
    *("results", "model", "plug_in", "mean", "sd", "lower", "upper", "hpd_lower", "hpd_upper"),
    *("median", "predictive", "mcse", "patients", "diseased", "headline", "population", "reliable"),
)
_POST_TEST_SHOWN = (
    *("population", "results", "model", "patients", "plug_in", "mean", "sd", "lower", "upper"),
    *("hpd_lower", "hpd_upper", "mcse"),
)
_RATIOS = ("results", "model", "patients", "median", "lower", "upper", "mcse")
_NEXT_TEST = (
    *("population", "results", "probability", "decision", "test", "changed_by"),
    *("chance_of_change", "value", "se", "model", "reliable"),
)
_MAX_PANELS, _MAX_INTERVALS, _MAX_TESTS_LISTED = 8, 16, 3


def _interval(row: Row) -> str:
    mean, lower, upper = (
        number(row[key]) if row[key] >= 1e-5 else "under 0.00001"
        for key in ("mean", "lower", "upper")
    )
    return f"{mean} (95% interval {lower} to {upper})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiagnosticAnswer(Answer):
    """The probability of disease after each pattern of results, and the tests' accuracy."""

    assessment: Assessment

    @property
    def bugs(self) -> str:
        raise InputError(
            "With a gold standard the posterior is direct, and there is no BUGS model."
        )

    def choices(self) -> dict[str, object]:
        found = self.assessment
        stated = {"Pre-test probability": found.prevalence, "Threshold": found.threshold}
        return {name: value for name, value in stated.items() if value is not None}

    @abstractmethod
    def cautions(self) -> list[str]:
        """What a reader must know before using the numbers."""

    def draws(self, results: str, model: str | None = None, population: str = "") -> Floats:
        """Draws of the probability of disease after a pattern of results, such as "+-"."""
        assessment = self.assessment
        patterns = assessment.study.patterns
        model = model or assessment.headline
        choices = [
            (results, patterns),
            (model, assessment.models),
            (population, assessment.pre_test),
        ]
        for given, known in choices:
            if given not in known:
                raise InputError(f"{given!r} is not one of {listed([*map(repr, known)], 9)}.")
        likelihoods = (
            assessment.study.members[patterns.index(results)] @ assessment.models[model].cells
        )
        return probability_after(assessment.pre_test[population], likelihoods)

    @property
    def _key(self) -> str:
        tests = self.assessment.study.tests
        return f"Results are in the order {', '.join(tests)}; ? is a test not done."

    def _shared_tables(self) -> dict[str, Table]:
        assessment = self.assessment
        shown = [c for c in _POST_TEST_SHOWN if c != "plug_in" or assessment.study.gold_standard]
        tables = {
            "post_test": Table(
                "Probability of disease after the tests",
                _POST_TEST,
                assessment.post_test,
                f"{self._key} Patients had those results in the study. Intervals are 95%: "
                "equal-tailed, and highest-density (HPD).",
                shown,
            ),
            "likelihood_ratios": Table(
                "Likelihood ratios",
                (*_RATIOS, "headline", "reliable"),
                assessment.likelihood_ratios,
                self._key,
                _RATIOS,
            ),
        }
        if assessment.threshold is not None:
            tables["next_test"] = Table(
                f"Could one more test change the decision to treat above {assessment.threshold:g}?",
                _NEXT_TEST,
                assessment.next_test,
                f"{self._key} Value is the gain in net benefit, in true positives per patient, "
                "under the headline model and before the test's own cost or harm.",
                _NEXT_TEST[:-2],
            )
        return tables

    @cached_property
    def _complete(self) -> list[Row]:
        """The headline model's rows for patients who had every test."""
        tests = len(self.assessment.study.tests)
        return [r for r in self.assessment.post_test if r["headline"] and r["tests_done"] == tests]

    def _commonest(self, most: int) -> list[Row]:
        kept = sorted(range(len(self._complete)), key=lambda i: -self._complete[i]["patients"])
        return [self._complete[i] for i in sorted(kept[:most])]

    def _brief(self, table: Table) -> list[Row]:
        """The headline model's rows; with many tests, those for one test or as many as any had."""
        study = self.assessment.study
        tests, most = len(study.tests), study.done[study.patients.any(axis=0)].sum(axis=1).max()
        wanted = range(tests + 1) if tests <= _MAX_TESTS_LISTED else (1, most, tests)
        return [row for row in table.rows if row["headline"] and row["tests_done"] in wanted]

    def _brief_post_test(self) -> Table:
        """Every model for two binary tests, and otherwise the headline model alone."""
        table = self.tables["post_test"]
        if len(self._complete) > 4:
            shown = [column for column in table.shown or () if column != "plug_in"]
            note = f"{table.note} {JSON} has every model and pattern."
            return replace(table, rows=self._brief(table), note=note, shown=shown)
        return replace(table, rows=[r for r in table.rows if r["headline"] or r["tests_done"] > 1])

    def _brief_ratios(self) -> Table:
        table = self.tables["likelihood_ratios"]
        return replace(table, rows=self._brief(table))

    def _probability_sentences(self) -> list[str]:
        assessment = self.assessment
        given = assessment.prevalence
        if given is None:
            start = "the study's prevalence, which suits only patients recruited like these"
        elif isinstance(given, Prior):
            start = f"a pre-test probability of {given}"
        else:
            start = f"a pre-test probability of {given:g}"
        rows = self._commonest(4)
        estimates = [
            f"{_interval(row)} after {row['results']}"
            + (f" in {row['population']}" if row["population"] else "")
            for row in rows
        ]
        sentences = [
            f"Starting from {start}, the probability of disease is {listed(estimates)}. {self._key}"
        ]
        if assessment.threshold is not None:
            sentences.append(self._next_test_sentence(assessment.threshold))
        return sentences

    def _next_test_sentence(self, threshold: float) -> str:
        rows = self.assessment.next_test
        useful = [row for row in rows if row["changed_by"]]
        lead = f"With a treatment threshold of {threshold:g}, "
        if not useful:
            return f"{lead}no single further test could change the decision."
        first = max(
            (r for r in useful if r["results"].count("?") == useful[0]["results"].count("?")),
            key=lambda r: r["value"],
        )
        when = "first" if set(first["results"]) <= {"?", ","} else f"after {first['results']}"
        where = f" in {first['population']}" if first["population"] else ""
        return (
            f"{lead}the test most worth doing {when}{where} is {first['test']}: it changes the "
            f"decision for {percent(first['chance_of_change'])} of patients. One more test could "
            f"change the decision in {len(useful)} of the {len(rows)} cases in the table."
        )

    @property
    def _compared(self) -> list[str]:
        """The models to draw. The smoothed one stands for every form of dependence."""
        models = self.assessment.models
        return ["independent", "smoothed"] if "smoothed" in models else list(models)

    def _reported(self, name: str) -> Table:
        """With a smoothed model, the rows of all the models would be too many to read."""
        table = self.tables[name]
        if "smoothed" not in self.assessment.models:
            return table
        return replace(table, rows=[row for row in table.rows if row["headline"]])

    def _densities(self) -> Figure:
        from evisyn.designs.diagnostic import figures

        rows = self._commonest(_MAX_PANELS)
        models = [name for name in self._compared if name != "averaged"]
        panels = [
            {name: self.draws(row["results"], name, row["population"] or "") for name in models}
            for row in rows
        ]
        return figures.densities(self.assessment.study, rows, panels, self.assessment.threshold)

    def _intervals(self) -> Figure:
        from evisyn.designs.diagnostic import figures

        rows = [row for row in self.assessment.post_test if row["model"] in self._compared]
        groups = [
            [
                row
                for row in rows
                if (row["results"], row["population"]) == (shown["results"], shown["population"])
            ]
            for shown in self._commonest(_MAX_INTERVALS)
        ]
        return figures.intervals(self.assessment.study, groups, self.assessment.threshold)

    def _probability_sections(self) -> list[Section]:
        def which(most: int) -> str:
            return f" The {most} commonest patterns are shown." * (len(self._complete) > most)

        gap = (
            " Shading marks the gap that assuming independence opens."
            if len(self.assessment.models) > 1
            else ""
        )
        charts = [
            Chart(
                "intervals",
                "The probability of disease: posterior means and 95% intervals."
                f"{gap}{which(_MAX_INTERVALS)}",
                self._intervals,
            ),
            Chart(
                "posterior",
                f"Posterior densities of the probability of disease.{which(_MAX_PANELS)}",
                self._densities,
            ),
        ]
        sections = [Section("Probability of disease", [*charts, self._reported("post_test")])]
        if "next_test" in self.tables:
            sections.append(Section("The next test", [self.tables["next_test"]]))
        return sections

    def _data_section(self) -> Section:
        study = self.assessment.study
        counts = study.counts.reshape(len(study.groups), -1)
        rows = [
            {"group": group, "results": study.patterns[pattern], "patients": int(some[pattern])}
            for group, some in zip(study.groups, counts, strict=True)
            for pattern in np.flatnonzero(some)
        ]
        return Section(
            "The data", [Table("Patients", ("group", "results", "patients"), rows, self._key)]
        )

    def _closing_tables(self) -> list[Table]:
        tables = [self._brief_post_test(), self.tables["accuracy"], self._brief_ratios()]
        if table := self.tables.get("next_test"):
            if (tests := len(self.assessment.study.tests)) > _MAX_TESTS_LISTED:
                rows = [row for row in table.rows if row["results"].count("?") >= tests - 1]
                table = replace(table, rows=rows, note=f"{table.note} {JSON} has later tests too.")
            tables.append(table)
        return tables
