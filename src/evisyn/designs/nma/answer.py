"""The result of a network meta-analysis."""

from dataclasses import dataclass, replace

from scipy.special import chdtri

from evisyn.arrays import Floats
from evisyn.designs.nma import tables
from evisyn.designs.nma.bugs import model_text
from evisyn.designs.nma.subject import TrialsSubject
from evisyn.designs.nma.tables import Synthesis, versus
from evisyn.errors import InputError
from evisyn.inference.checks.verdict import Diagnostics
from evisyn.phrases import did_you_mean, listed, option
from evisyn.questions.conflict.checks import LEVEL
from evisyn.report.answer import Answer
from evisyn.report.estimates import diagnostics_section, estimate
from evisyn.report.parts import Chart, Listing, Row, Section, Table
from evisyn.report.words import number, percent
from evisyn.subjects.base import Subject

_MOST_DRAWN, _MOST_PRINTED = 20, 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NmaAnswer(Answer):
    """A network meta-analysis. `effects` has every pair both ways, against the reference first."""

    synthesis: Synthesis

    @property
    def diagnostics(self) -> Diagnostics:
        return self.synthesis.fit.posterior.diagnostics

    @property
    def reference(self) -> str:
        return self.synthesis.network.treatments[self.synthesis.reference]

    @property
    def model_text(self) -> str:
        """The BUGS model that was fitted."""
        return model_text(self.synthesis.network, self.synthesis.fit.priors)

    def draws(self, treatment: str, versus: str | None = None) -> Floats:
        """Joint draws of one treatment minus another, by default the reference."""
        names, d = self.synthesis.network.treatments, self.synthesis.main.d
        pair = str(treatment), self.reference if versus is None else str(versus)
        for name in pair:
            if name not in names:
                raise InputError(f"There is no treatment called {name}.{did_you_mean(name, names)}")
        difference: Floats = d[names.index(pair[0])] - d[names.index(pair[1])]
        return difference

    def subject_after(self, subject: Subject) -> Subject:
        assert isinstance(subject, TrialsSubject)
        fit, reference = self.synthesis.fit, self.synthesis.reference
        return replace(
            subject,
            priors=fit.priors,
            reference=reference,
            posterior=fit.posterior,
            cautions=tuple(self.warnings),
        )

    def choices(self) -> dict[str, object]:
        effects = "random" if self.synthesis.random else "fixed"
        better = self.synthesis.better or "not given"
        return {"Effects": effects, "Reference": self.reference, "Better": better}

    def _tables(self) -> dict[str, Table]:
        return tables.tables(self.synthesis)

    def _against_reference(self) -> Table:
        """The best first, or the highest if neither way is better."""
        table = self.tables["effects"]
        rows = [row for row in table.rows if row["versus"] == self.reference]
        rows.sort(key=lambda row: row["median"], reverse=self.synthesis.better != "lower")
        return replace(
            table,
            title=f"Effects against {self.reference}",
            rows=rows,
            shown=[column for column in table.shown if column != "versus"],
            note=table.note.replace("minus versus", f"minus the reference, {self.reference}"),
        )

    def _each_pair(self) -> Table:
        """Each pair once, the higher ranked first, with ratios as papers give them."""
        table, found = self.tables["effects"], self.synthesis
        place = {row["treatment"]: i for i, row in enumerate(self.tables["ranks"].rows)}
        rows = [row for row in table.rows if place[row["treatment"]] < place[row["versus"]]]
        rows.sort(key=lambda row: (place[row["treatment"]], place[row["versus"]]))
        note, sizes = table.note, ["median", "lower", "upper"]
        if found.network.counted:
            sizes = ["ratio", "ratio_lower", "ratio_upper"]
            note = (
                f"The median {found.natural_measure} of treatment against versus, "
                "with its 95% interval. The mean, SD and MCSE are of its logarithm."
            )
        elif found.random:
            sizes += ["predictive_lower", "predictive_upper"]
        shown = ["treatment", "versus", "trials", *sizes, "mean", "sd", "mcse"]
        note += " Trials counts the direct comparisons."
        return replace(table, rows=rows, shown=shown, note=note)

    def terminal_tables(self) -> list[Table]:
        influence = self.tables["influence"]
        if len(influence.rows) > _MOST_PRINTED:
            title = f"The {_MOST_PRINTED} most influential of {len(influence.rows):,} trials"
            influence = replace(influence, title=title, rows=influence.rows[:_MOST_PRINTED])
        whole = (self.tables[name] for name in ("heterogeneity", "fit", "ranks", "splits"))
        return [self._against_reference(), *whole, influence, self.tables["priors"]]

    def _rows_with(self, table: str, column: str) -> list[Row]:
        return [row for row in self.tables[table].rows if column in row]

    def _flagged(self) -> list[Row]:
        return [row for row in self._rows_with("splits", "p") if row["p_adjusted"] < LEVEL]

    def summary(self) -> list[str]:
        found, network = self.synthesis, self.synthesis.network
        trials = "1 trial" if len(network.studies) == 1 else f"{len(network.studies):,} trials"
        kind = "random-effects" if found.random else "fixed-effect"
        scale = "effects as given" if network.outcome == "contrast" else found.measure
        sentences = [
            f"A {kind} model of {trials} and {len(network.treatments)} treatments, on the scale of "
            f"the {scale}.",
            self._leader(),
        ]
        for row in self.tables["heterogeneity"].rows:
            sentences.append(f"The SD of an effect between trials is {estimate(row)}.")
        return [*sentences, *self._misfit(), *self._conflicts(), *self._drivers()]

    def _leader(self) -> str:
        found, (first, second, *_) = self.synthesis, self.tables["ranks"].rows
        if found.unbounded:
            return (
                f"The treatments cannot be ranked: with so few events, or so many, the effect of "
                f"{listed(found.unbounded)} against {found.network.treatments[0]} rests on its "
                "prior."
            )
        if not found.better:
            return self._range_of_effects()
        other = second["treatment"] if first["treatment"] == self.reference else self.reference
        # The two errors are correlated, at worst by -1.
        tied = first["sucra"] - second["sucra"] < 2 * (first["mcse"] + second["mcse"])
        standing = (
            f"ties with {second['treatment']} for best, within Monte Carlo error"
            if tied
            else "ranks best"
        )
        return (
            f"{'Treatment ' * first['treatment'][0].isdigit()}{first['treatment']} {standing}, and "
            f"is first with probability {percent(min(first['probability_first'], 0.9999))}. Its "
            f"{found.natural_measure} against {other} is {self._effect(first['treatment'], other)}."
        )

    def _effect(self, treatment: str, other: str) -> str:
        rows = self.tables["effects"].rows
        row = next(row for row in rows if (row["treatment"], row["versus"]) == (treatment, other))
        if self.synthesis.network.counted:
            ratios = {"median": "ratio", "lower": "ratio_lower", "upper": "ratio_upper"}
            row = {**row, **{key: row[column] for key, column in ratios.items()}}
        return estimate(row)

    def _range_of_effects(self) -> str:
        """Nobody said which way is good, so no treatment is put first."""
        names = [row["treatment"] for row in self._against_reference().rows]
        low, high = (self._effect(name, self.reference) for name in (names[-1], names[0]))
        sizes = f"runs from {low} for {names[-1]} to {high} for {names[0]}"
        sizes = sizes if len(names) > 1 else f"of {names[0]} is {low}"
        return (
            f"Against {self.reference}, the {self.synthesis.natural_measure} {sizes}. To learn "
            f"which treatment is best, say which way is good with {option('better')}."
        )

    def _misfit(self) -> list[str]:
        (fit,), worst = self.tables["fit"].rows, self.tables["deviance"].rows[0]
        # At the fitted values, the deviance is about chi-squared on the degrees of freedom left.
        points = self.synthesis.points
        limit = chdtri(max(fit[points] - fit["pd"], 1), LEVEL)
        if not fit["residual_deviance"] - fit["pd"] > limit:
            return []
        advice = (
            "" if self.synthesis.random else " Its intervals are too narrow: use random effects."
        )
        return [
            f"The model fits poorly: the residual deviance is {number(fit['residual_deviance'])} "
            f"for {fit[points]:,} {points}, and worst in study {worst['study']}.{advice}"
        ]

    def _conflicts(self) -> list[str]:
        if self.synthesis.splits is None:
            return []
        if not self.synthesis.splits:
            return [
                "No comparison has both direct and independent indirect evidence, so there is "
                "nothing to split and consistency cannot be checked."
            ]
        rows = self._rows_with("splits", "p")
        if not rows:
            return ["No split has a result, so consistency was not checked."]
        flagged = self._flagged()

        def sides(row: Row) -> str:
            return (
                f"{versus(row)}: the direct {self.synthesis.measure} is {number(row['direct'])} "
                f"and the indirect one is {number(row['indirect'])} (p = {number(row['p'], 2)}, "
                f"adjusted {number(row['p_adjusted'], 2)})."
            )

        if not flagged:
            count = (
                "The one split shows no" if len(rows) == 1 else f"None of {len(rows)} splits shows"
            )
            return [
                f"{count} conflict between direct and indirect evidence at an adjusted 5% level, "
                f"though such checks have little power. The nearest is {sides(rows[0])}"
            ]
        sentences = [f"The evidence conflicts on {sides(row)}" for row in flagged[:3]]
        if flagged[3:]:
            sentences.append(f"It also conflicts on {listed([versus(r) for r in flagged[3:]])}.")
        return sentences

    def _drivers(self) -> list[str]:
        return [
            f"Leaving out study {row['study']} moves the {self.synthesis.measure} of {versus(row)} "
            f"from {number(row['mean'])} (SD "
            f"{number(row['sd'], 2)}) to {number(row['mean_without'])} (SD "
            f"{number(row['sd_without'], 2)}), the largest change among the trials that the "
            "network can do without."
            for row in self._rows_with("influence", "cost_of_omission")[:1]
        ]

    def sections(self) -> list[Section]:
        from evisyn.designs.nma import figures

        found, tables = self.synthesis, self.tables
        predicted = " Pale bars are 95% predictive intervals for a new trial." * found.random
        against = self._against_reference()
        label = f"{found.natural_measure.capitalize()} against {self.reference}"
        forest = Chart(
            "forest",
            f"Medians and 95% intervals.{predicted}",
            lambda: figures.forest(against.rows, label, found.network.counted),
        )
        estimates = Section(
            "Relative effects",
            [forest, against, tables["heterogeneity"], self._each_pair()],
        )
        dashed = " Dashed orange lines mark conflict between direct and indirect evidence."
        conflicts = {frozenset((row["treatment"], row["versus"])) for row in self._flagged()}
        drawn = Chart(
            "network",
            "Circles grow with a treatment's number of trials, and lines with a comparison's."
            + dashed * bool(conflicts),
            lambda: figures.network(found.network, conflicts),
        )
        ranks = Chart(
            "ranks",
            "The probability that each treatment has each rank.",
            lambda: figures.ranks(tables["rank_probabilities"].rows, found.better),
        )
        return [
            estimates,
            Section("The network", [drawn]),
            Section("Ranks", [ranks, tables["ranks"]]),
            *self._conflict_section(),
            *self._influence_section(),
            Section("Goodness of fit", [tables["fit"], tables["deviance"]]),
            Section("The model", [tables["priors"], Listing("The model in BUGS", self.model_text)]),
            diagnostics_section(self.diagnostics),
        ]

    def _conflict_section(self) -> list[Section]:
        from evisyn.designs.nma import figures

        found, rows = self.synthesis, self._rows_with("splits", "p")
        smallest = f", for the {_MOST_DRAWN} with the smallest p" * (len(rows) > _MOST_DRAWN)
        label = found.natural_measure.capitalize()
        chart = Chart(
            "splits",
            f"Direct and indirect estimates, with 95% intervals{smallest}.",
            lambda: figures.splits(rows[:_MOST_DRAWN], label, found.network.counted),
        )
        return _section("Conflict", chart if rows else None, self.tables["splits"])

    def _influence_section(self) -> list[Section]:
        from evisyn.designs.nma import figures

        rows = self._rows_with("influence", "cost_of_omission")[:_MOST_DRAWN]
        caption = f"The {len(rows)} costliest trials to leave out, with the comparison affected."
        chart = Chart("influence", caption, lambda: figures.influence(rows))
        return _section("Influence", chart if rows else None, self.tables["influence"])


def _section(title: str, chart: Chart | None, table: Table) -> list[Section]:
    """None for an analysis that has no rows."""
    return [Section(title, [chart, table] if chart else [table])] if table.rows else []
