"""The result of a value-of-information analysis."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from math import hypot, sqrt
from typing import Any

import numpy as np

from evisyn.formats.project.voi_entries import VoiEntries
from evisyn.phrases import JSON, REPORT, listed
from evisyn.questions.voi.decision import Decided
from evisyn.questions.voi.net_benefit import NEARLY
from evisyn.questions.voi.problem import NET_BENEFIT
from evisyn.questions.voi.study_value import Priced, StudyValue
from evisyn.questions.voi.valuation import Valuation
from evisyn.report.answer import HEADLINES, Answer
from evisyn.report.parts import Chart, Row, Section, Table
from evisyn.report.words import number, percent
from evisyn.subjects.base import Subject

_VALUE = ("value", "se", "share", "sd_left", "population_value", "population_se")
_SAMPLING = (
    *("study", "target", "payment", "n", "n_se", "n_lower", "n_upper"),
    *("cost", "benefit", "net_benefit", "se", "reliable"),
)
_TERMINAL_ROWS = 20


def _typed(value: object) -> str:
    if isinstance(value, list):
        return listed(list(map(_typed, value)), 30)
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _amount(value: float) -> str:
    """A number that the user typed, such as a threshold."""
    return f"{value:,.10g}" if value >= 1000 else f"{value:.4g}"


def _rounded(value: float, digits: int = 3) -> str:
    """A sum for a whole population, which is known only to its first few digits."""
    for unit, word in ((1e9, "billion"), (1e6, "million")):
        if unit <= abs(value) < 1000 * unit:
            return f"{number(value / unit, digits)} {word}"
    return number(float(f"{value:.{digits}g}"), digits)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VoiAnswer(Answer):
    """`fitted` is the subject with its fit, if that was made for this answer."""

    entries: VoiEntries
    fitted: Subject | None = None
    answers: Valuation

    def subject_after(self, subject: Subject) -> Subject:
        return self.fitted or subject

    def choices(self) -> dict[str, object]:
        entries, parts = self.entries, (self.entries.decision, self.entries.payment)
        keys: dict[str, object] = {"targets": entries.targets, "weights": entries.weights}
        keys |= {"loss": entries.loss} if entries.targets else {}
        keys |= {k: v for p in parts if p for k, v in p.model_dump(exclude_defaults=True).items()}
        return {key.replace("_", " ").capitalize(): _typed(x) for key, x in keys.items() if x}

    def audit_tables(self) -> list[Table]:
        return []

    @cached_property
    def _perfect(self) -> dict[str, float]:
        return dict(zip(self.answers.targets, self.answers.perfect.value.tolist(), strict=True))

    def _row(self, target: str, value: float, se: float, **labels: Any) -> Row:
        perfect, decided = self._perfect[target], self.answers.decided
        row = {**labels, "target": target, "value": float(value), "se": float(se)}
        row["share"] = float(value) / perfect if perfect > 0 else None
        if labels and target in self.answers.variances:
            row["sd_left"] = sqrt(max(perfect - value, 0))
        if target == NET_BENEFIT and decided and decided.people:
            row["population_value"] = float(value) * decided.people
            row["population_se"] = float(se) * decided.people
        return {**row, "reliable": self.reliable}

    def _ranked(self, target: str) -> list[Row]:
        at = self.answers.targets.index(target)
        rows = [
            self._row(target, values.value[at], values.se[at], parameters=list(group))
            for group, values in self.answers.partial.items()
        ]
        return sorted(rows, key=lambda row: -row["value"])

    def _study_rows(self, study: StudyValue) -> list[Row]:
        sizes = np.array(study.sizes)
        return [
            self._row(target, value, se, study=study.name, n=n)
            for target, curve in study.curves.items()
            for n, value, se in zip(study.sizes, curve(sizes), curve.se(sizes), strict=True)
        ]

    def _tables(self) -> dict[str, Table]:
        answers = self.answers
        perfect = zip(answers.targets, answers.perfect.value, answers.perfect.se, strict=True)
        unscored: list[Row] = [
            {"target": name, "value": value, "se": se, "reliable": self.reliable and bool(known)}
            for name, known in answers.unscored.items()
            for value, se in [known or (None, None)]
        ]
        units = "Share is the share of the EVPI."
        if answers.variances:
            units += (
                " A target's value is the fall in its variance; SD left is the root of the rest."
            )
        screened = ""
        if answers.considered > len(answers.partial):
            screened = (
                f" These are the {len(answers.partial)} most promising of {answers.considered:,} "
                "parameters; name any others."
            )
        meanings = " ".join(f'In "{s.name}", {s.note}.' for s in answers.studies if s.note)
        target = ("target",) if len(answers.targets) > 1 or answers.scored else ()
        tables = {
            "evpi": Table(
                "Expected value of perfect information (EVPI)",
                ("target", *_VALUE[:2], *_VALUE[4:], "reliable"),
                [self._row(*cells) for cells in perfect] + unscored,
            ),
            "evppi": Table(
                "Expected value of learning parameters (EVPPI)",
                ("parameters", "target", *_VALUE, "reliable"),
                [row for target in answers.targets for row in self._ranked(target)],
                units + screened,
                ("parameters", *target, *_VALUE[:-1]),
            ),
            "evsi": Table(
                "Expected value of a study (EVSI)",
                ("study", "n", "target", *_VALUE, "reliable"),
                [row for study in answers.studies for row in self._study_rows(study)],
                meanings,
                ("study", "n", *target, *_VALUE[:-1]),
            ),
        }
        if rows := [self._plan_row(s, priced) for s in answers.studies for priced in s.priced]:
            note = (
                f"n is the best size, or 0 if none pays. Sizes from n lower to n upper keep "
                f"{1 - NEARLY:.0%} of its net benefit."
            )
            rows.sort(key=lambda row: (row["target"], -(row["payment"] or 0), -row["net_benefit"]))
            shown = ("study", *target, *(c for c in _SAMPLING[2:] if c != "benefit"))
            title = "Expected net benefit of sampling"
            tables["sampling"] = Table(title, _SAMPLING, rows, note, shown)
        return tables | (_decision_tables(answers.decided) if answers.decided else {})

    def _plan_row(self, study: StudyValue, priced: Priced) -> Row:
        payment = None if priced.target == NET_BENEFIT else priced.plan.rate
        row = {"study": study.name, "target": priced.target, "payment": payment}
        return {**row, **asdict(priced.best), "reliable": self.reliable}

    def terminal_tables(self) -> list[Table]:
        """With many targets, each one's best parameters, and the studies for the first target."""
        tables, targets = dict(self.tables), self.answers.targets
        if len(targets) > 1 and len(tables["evppi"].rows) > _TERMINAL_ROWS:
            each = max(_TERMINAL_ROWS // len(targets), 2)
            rows = [row for t in targets for row in self._ranked(t)[:each] if row["value"] > 0]
            tables["evppi"] = _part(tables["evppi"], rows, "These are each target's largest")
        if len(targets) > 1 and len(tables["evsi"].rows) > _TERMINAL_ROWS:
            rows = [row for row in tables["evsi"].rows if row["target"] == targets[0]]
            tables["evsi"] = _part(tables["evsi"], rows, "This is the first target")
        return [tables[n] for n in ("options", "evpi", "evppi", "evsi", "sampling") if n in tables]

    def summary(self) -> list[str]:
        answers = self.answers
        sentences = [self._decision_sentence(answers.decided)] if answers.decided else []
        sentences += filter(None, map(self._parameter_sentence, answers.targets[:HEADLINES]))
        priced = [(study, study.priced[0]) for study in answers.studies if study.priced]
        priced.sort(key=lambda pair: -pair[1].best.net_benefit)
        sentences += (_plan_sentence(study, each) for study, each in priced[:3])
        for study in [study for study in answers.studies if not study.priced][:3]:
            row = self._study_rows(study)[len(study.sizes) - 1]
            if row["share"] is not None:
                sentences.append(f'"{study.name}" with n = {row["n"]:,} {self._would(row)}.')
        return sentences

    def _decision_sentence(self, decided: Decided) -> str:
        best, row = int(decided.means.value.argmax()), self.tables["evpi"].rows[0]
        at = "" if decided.threshold is None else f" at a threshold of {_amount(decided.threshold)}"
        total = f", or {_rounded(row['population_value'])} in all" if decided.people else ""
        return (
            f"The best option{at} is {decided.options[best]}. The chance that it is truly the best "
            f"is {percent(decided.chances.value[best])}. Perfect information "
            f"is worth {number(row['value'])} for each person affected{total}."
        )

    def _would(self, row: Row) -> str:
        target, share = row["target"], percent(row["share"])
        if target == NET_BENEFIT:
            return f"is worth {number(row['value'])} for each person ({share} of the EVPI)"
        if target not in self.answers.variances:
            return f"would remove {share} of {target}"
        now = number(sqrt(self._perfect[target]))
        return (
            f"would remove {share} of the variance of {target} "
            f"(SD {now} to {number(row['sd_left'])})"
        )

    def _parameter_sentence(self, target: str) -> str:
        same = set(self.answers.restated[target])
        rows = [row for row in self._ranked(target) if same.isdisjoint(row["parameters"])]
        if not rows or not self._perfect[target] > 0:
            return ""
        clear = [row for row in rows if row["value"] > 2 * row["se"] and row["share"] >= 0.005]
        open_to_study = [
            row for row in clear if not self.answers.past.issuperset(row["parameters"])
        ]
        about = "the decision" if target == NET_BENEFIT else target
        if not open_to_study and self.answers.past:
            return (
                f"No single parameter that a new study could measure is clearly worth learning for "
                f"{about}. The rest each describe one existing source, so only new sources can "
                "make it more precise."
            )
        if not open_to_study:
            return f"None of the parameters considered is clearly worth learning for {about}."
        best, *others = open_to_study
        tied = [r for r in others if best["value"] - r["value"] < 2 * hypot(best["se"], r["se"])]
        fixing = sorted(same - {self.answers.scored.get(target, target)})
        verb = f"Apart from {listed(fixing)}, which fixes it, learning" if fixing else "Learning"
        sentence = f"{verb} {_label(best['parameters'])} {self._would(best)}."
        shares = [f"{_label(r['parameters'])} ({percent(r['share'])})" for r in tied or others[:2]]
        if tied:
            return f"{sentence} Within Monte Carlo error, it ties with {listed(shares, 3)}."
        return sentence + f" Next come{'s' * (len(shares) == 1)} {listed(shares)}." * bool(shares)

    def sections(self) -> list[Section]:
        from evisyn.questions.voi import figures

        answers, tables = self.answers, self.tables
        if not answers.targets:
            return []
        parts: list[str | Table | Chart] = [
            "The expected value of perfect information (EVPI) is the most that any research could "
            "be worth. The EVPPI is the value of learning some parameters exactly, and the EVSI "
            "that of a study's data. Standard errors (SE) cover both simulation and regression."
        ]
        parts += self._parameter_charts()
        parts += (tables[name] for name in ("evpi", "evppi") if tables[name].rows)
        if answers.checks:
            caption = (
                "Regression check. Points are means of the draws in bins, with two standard "
                "errors, and the line is the regression, which should pass through them."
            )
            parts.append(Chart("regression", caption, lambda: figures.checks(answers.checks)))
        sections = [Section("What is worth learning?", parts)]
        if answers.decided:
            sections.append(self._decision_section(answers.decided))
        return [*sections, self._study_section()] if answers.studies else sections

    def _units(self, target: str) -> str:
        if target == NET_BENEFIT:
            return "net benefit per person"
        return f"fall in {'the variance of ' * (target in self.answers.variances)}{target}"

    def _parameter_charts(self) -> list[Chart]:
        from evisyn.questions.voi import figures

        answers = self.answers
        live = [target for target in answers.targets if self._perfect[target] > 0]
        if not live or not answers.partial:
            return []
        caption = f"The value of learning each parameter, for {live[0]}, with 95% intervals."
        caption += " Labels give its share of the EVPI."
        ranked, perfect, units = self._ranked(live[0]), self._perfect[live[0]], self._units(live[0])
        charts = [Chart("ranking", caption, lambda: figures.ranking(ranked, perfect, units))]
        if len(live) > 1:
            rows = [row for row in self.tables["evppi"].rows if row["share"] is not None]
            caption = "The share of each target's EVPI (%) that learning a parameter would gain."
            heat_map = Chart("heat_map", caption, lambda: figures.heat_map(rows))
            charts.insert(len(charts) if answers.decided else 0, heat_map)
        return charts

    def _decision_section(self, decided: Decided) -> Section:
        from evisyn.questions.voi import figures

        parts: list[Table | Chart] = [self.tables["options"]]
        if decided.sweep is not None and len(decided.sweep.thresholds) > 1:
            caption = (
                "Left: the EVPI and the largest EVPPIs at each threshold, with 95% intervals. "
                "Right: each option's chance of being best; dots mark the one with the greatest "
                "expected net benefit. The dotted line is the main threshold."
            )
            parts.append(Chart("thresholds", caption, lambda: figures.thresholds(decided)))
        return Section("The decision", parts)

    def _study_section(self) -> Section:
        from evisyn.questions.voi import figures

        studies, target = self.answers.studies, self.answers.targets[0]
        caption = (
            f"The value of each study for {target}. Points are the estimates at single sizes, "
            "bands are 95% intervals, and dashed lines are the EVPPI of what each study informs."
        )
        parts: list[Table | Chart] = [
            Chart("evsi", caption, lambda: figures.evsi(studies, target, self._units(target)))
        ]
        if priced := [study for study in studies if study.priced]:
            caption = (
                "Expected cost, benefit and net benefit of sampling. Dots mark the best size, and "
                "thick lines the sizes that are nearly as good. Bands are 95% intervals."
            )
            parts += [Chart("sampling", caption, lambda: figures.sampling(priced))]
            parts += [self.tables["sampling"]]
        return Section("Which study, and how large?", [*parts, self.tables["evsi"]])


def _label(group: Sequence[str]) -> str:
    return group[0] if len(group) == 1 else f"{listed(group, 4)} together"


def _part(table: Table, rows: Sequence[Row], words: str) -> Table:
    note = f"{table.note} {words}; {JSON} or {REPORT} gives all.".strip()
    return replace(table, rows=rows, note=note)


def _plan_sentence(study: StudyValue, priced: Priced) -> str:
    best = priced.best
    terms = ""
    if priced.target != NET_BENEFIT:
        terms = f" (paying {_amount(priced.plan.rate)} {priced.unit} of {priced.target})"
    if not best.n:
        return f'"{study.name}" would cost more than it is worth at every size{terms}.'
    where, near = "the largest size tried, " if best.at_edge else "", ""
    if best.n_lower < best.n_upper:
        near = f" Any size from {best.n_lower:,} to {best.n_upper:,} is nearly as good."
    return (
        f'"{study.name}" is best at {where}n = {best.n:,}{terms}, with an expected net benefit of '
        f"{_rounded(best.net_benefit)} (SE {_rounded(best.se, 2)}).{near}"
    )


def _decision_tables(decided: Decided) -> dict[str, Table]:
    columns = ["option", "net_benefit", "mcse", "behind_best", "behind_se"]
    columns += ["probability_best", "probability_se"]
    parts = (decided.means, decided.shortfalls, decided.chances)
    numbers = [column.tolist() for part in parts for column in (part.value, part.se)]
    cells = zip(decided.options, *numbers, strict=True)
    rows = [dict(zip(columns, row, strict=True)) for row in cells]
    tables = {"options": Table("The options on current evidence", columns, rows)}
    sweep = decided.sweep
    if sweep is None:
        return tables
    values = [
        {"threshold": threshold, "parameters": list(group), "value": value, "se": se}
        for group, found in {(): sweep.perfect, **sweep.partial}.items()
        for threshold, value, se in np.array([sweep.thresholds, found.value, found.se]).T.tolist()
    ]
    note = "Rows without parameters are the EVPI."
    tables["thresholds"] = Table("Value at each threshold", tuple(values[0]), values, note)
    odds = [
        {
            "threshold": threshold,
            "option": option,
            "probability_best": float(sweep.chances[row, column]),
            "se": float(sweep.errors[row, column]),
            "best": sweep.best[column] == row,
        }
        for column, threshold in enumerate(sweep.thresholds.tolist())
        for row, option in enumerate(decided.options)
    ]
    tables["acceptability"] = Table("Acceptability", tuple(odds[0]), odds)
    return tables
