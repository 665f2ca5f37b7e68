"""The appraisal of a trial."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.trial import export
from evisyn.designs.trial.appraisal import Appraisal
from evisyn.designs.trial.estimands import ESTIMANDS, require_estimand
from evisyn.designs.trial.flow import ARMS, cohorts
from evisyn.designs.trial.outputs import END_ERRORS
from evisyn.designs.trial.sensitivity import hoped_odds_ratio
from evisyn.designs.trial.subject import TrialSubject
from evisyn.designs.trial.words import caveats, meanings, sentences
from evisyn.errors import InputError, Place
from evisyn.formats.project.trial_file import Trial
from evisyn.formats.text import make_folder, read_text, write_text
from evisyn.phrases import did_you_mean
from evisyn.report.answer import Answer
from evisyn.report.parts import Chart, Listing, Row, Section, Table
from evisyn.subjects.base import Subject

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_SUMMARY = ("mean", "sd", "median", "lower", "upper", "mcse")
_BRIEF = ("mean", "lower", "upper", "mcse", "benefit", "benefit_mcse")
_MEASURES = {
    "risk_difference": "Difference in risk",
    "risk_ratio": "Risk ratio",
    "odds_ratio": "Odds ratio",
}
_INTERVALS = "Intervals are 95% and equal-tailed."


def flow_chart(trial: Trial) -> Chart:
    from evisyn.designs.trial import flow_figure

    caption = "The flow of patients. Events are counted among those who were followed up."
    return Chart("flow", caption, lambda: flow_figure.flow(trial))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrialAnswer(Answer):
    appraisal: Appraisal

    @property
    def trial(self) -> Trial:
        return self.appraisal.trial

    def subject_after(self, subject: Subject) -> Subject:
        assert isinstance(subject, TrialSubject)
        return replace(subject, cautions=tuple(self.warnings))

    def draws(self, node: str = export.TARGET, estimand: str = "itt") -> Floats:
        require_estimand(self.trial, estimand)
        fit = self.appraisal.fits[estimand]
        known = [n.id for n in fit.diagram.nodes.values() if n.kind not in ("evidence", "belief")]
        if node not in known:
            raise InputError(f"The model has no node called {node}.{did_you_mean(node, known)}")
        return np.broadcast_to(fit.values[node], fit.free.shape[1])

    def save_bugs(self, folder: Path) -> list[Path]:
        files = {
            folder / name: text
            for estimand in self.appraisal.fits
            for name, text in export.bugs_files(self.trial, estimand).items()
        }
        for path, text in files.items():
            if path.exists() and read_text(path) != text:
                raise InputError("already exists. Choose another folder.", Place(str(path)))
        make_folder(folder)
        for path, text in files.items():
            write_text(path, text)
        return list(files)

    def _marked(self, rows: Sequence[Row]) -> list[Row]:
        fits = self.appraisal.fits
        return [{**row, "reliable": fits[row["estimand"]].diagnostics.reliable} for row in rows]

    def _tables(self) -> dict[str, Table]:
        tables = self._estimate_tables() | self._sensitivity_tables() | self._model_tables()
        return {
            name: replace(t, columns=(*t.columns, *END_ERRORS), shown=t.shown or t.columns)
            if "lower" in t.columns
            else t
            for name, t in tables.items()
        }

    def _estimate_tables(self) -> dict[str, Table]:
        found, trial = self.appraisal.estimates, self.trial
        important = ("important_benefit", "important_mcse")
        return {
            "effects": Table(
                f"Effects of {trial.experimental.name} against {trial.control.name}",
                ("estimand", "measure", *_SUMMARY, "reliable"),
                self._marked(found.effects),
                f"{_INTERVALS} A ratio need not have a mean, so its MCSE is that of its median. "
                + meanings(self.appraisal),
            ),
            "risks": Table(
                f"Risk of {trial.outcome}",
                ("estimand", "arm", *_SUMMARY),
                self._marked(found.risks),
            ),
            "probabilities": Table(
                "Probabilities",
                ("estimand", "benefit", "harm", "mcse", *important),
                self._marked(found.probabilities),
            ),
            "patient": Table(
                "The difference in your patient's risk",
                ("estimand", "risk_experimental", "risk_control", *_SUMMARY, *important),
                self._marked(found.patient),
                "The trial's odds ratio is applied to the patient's own risk.",
                ("estimand", "risk_experimental", "risk_control", *_SUMMARY[2:], important[0]),
            ),
            "life_expectancy": Table(
                "Life expectancy, in years",
                (
                    *("estimand", "experimental", "control", "gain", "lower", "upper", "mcse"),
                    *("threshold", "above_threshold", "above_threshold_mcse", "recommended"),
                ),
                self._marked(found.life_expectancy),
                "The gain is net of the treatment's burden. Above threshold is a probability.",
                (
                    *("estimand", "experimental", "control", "gain", "lower", "upper", "mcse"),
                    *("above_threshold", "recommended"),
                ),
            ),
        }

    def _sensitivity_tables(self) -> dict[str, Table]:
        appraisal, hoped = self.appraisal, hoped_odds_ratio(self.trial)
        itt = {"estimand": "itt"}
        grid = []
        if tipping := appraisal.tipping:
            for i, j in np.ndindex(tipping.benefit.shape):
                ratios = {"experimental": tipping.odds_ratios[i], "control": tipping.odds_ratios[j]}
                grid.append(
                    itt | ratios | {"benefit": tipping.benefit[i, j], "mcse": tipping.mcse[i, j]}
                )
        return {
            "concerns": Table(
                "How each concern moved the risk difference",
                ("concern", "estimand", *_BRIEF, "shift", "shift_mcse"),
                appraisal.concerns,
                "Each concern adds to those above it. Adherence changes the estimand, and its "
                "shift is from the last intention-to-treat row.",
                ("concern", "mean", "lower", "upper", "mcse", "shift", "benefit"),
            ),
            "priors": Table(
                "The intention-to-treat risk difference under three priors",
                ("prior", "estimand", *_BRIEF),
                [itt | row for row in appraisal.priors],
                f"The sceptic expects no effect, and gives an odds ratio beyond {hoped:.3g} a 5% "
                f"chance. The optimist expects {hoped:.3g}, and gives harm a 5% chance. The "
                "neutral prior is uniform on the risk with treatment.",
                ("prior", *_BRIEF),
            ),
            "missing": Table(
                "The intention-to-treat risk difference if all or none of the lost had the outcome",
                ("case", "estimand", *_BRIEF),
                [itt | row for row in appraisal.extremes],
                shown=("case", *_BRIEF),
            ),
            "tipping": Table(
                "Probability of benefit, by each arm's odds ratio of lost to followed",
                ("estimand", "experimental", "control", "benefit", "mcse"),
                grid,
            ),
        }

    def _model_tables(self) -> dict[str, Table]:
        appraisal = self.appraisal
        return {
            "parameters": Table(
                "Parameters",
                (
                    *("estimand", "name", "node", "level", "prior"),
                    *("median", "lower", "upper", "sd_ratio", "status"),
                ),
                [
                    {"estimand": e, **row}
                    for e, fit in appraisal.fits.items()
                    for row in fit.parameters
                ],
                "SD ratio is the posterior SD over the prior SD, of the logit or log; near 1, "
                "nothing was learned. Your priors and biases are about intention to treat, and are "
                "carried from there to the risks of the other estimands.",
                ("estimand", "name", "prior", "median", "lower", "upper", "sd_ratio", "status"),
            ),
            "models": Table(
                "Models and their fits",
                ("estimand", "parameters", "rank", "method", "draws", "ess", "rhat"),
                self._marked(
                    [
                        {
                            "estimand": estimand,
                            "parameters": len(fit.free),
                            "rank": len(fit.measured),
                            "method": fit.method,
                            "draws": fit.free.shape[1],
                            "ess": fit.diagnostics.min_ess,
                            "rhat": fit.diagnostics.max_rhat,
                        }
                        for estimand, fit in appraisal.fits.items()
                    ]
                ),
                "Rank is how many combinations of the parameters the counts measure. ESS and R-hat "
                "are the worst of any parameter.",
            ),
            "flow": Table(
                "Patient flow",
                ("cohort", "name", "n", "followed", "events"),
                [
                    {
                        "cohort": c.id,
                        "name": c.name,
                        "n": c.n,
                        "followed": c.followed,
                        "events": c.events,
                    }
                    for c in cohorts(self.trial).values()
                ],
            ),
        }

    def terminal_tables(self) -> list[Table]:
        names = ["effects", "probabilities", "patient", "life_expectancy"]
        names += ["concerns"] * (len(self.appraisal.concerns) > 1)
        tables = [
            _in_words(self.tables[name], self.trial) for name in (*names, "priors", "missing")
        ]
        # Each arm's own figure is in the sentences, and would make these too wide.
        return [replace(t, shown=[c for c in t.visible if not c.endswith(ARMS)]) for t in tables]

    def summary(self) -> list[str]:
        return sentences(self.trial, self.appraisal.estimates) + caveats(self.appraisal)

    def _effects_section(self) -> Section:
        from evisyn.designs.trial import figures

        fits, tables = self.appraisal.fits, self.tables
        caption = "The posterior of the risk difference, with its median and 95% interval."
        doubt = {"thomas": "\n(contradicted)"} if self.appraisal.contradictions else {}
        draws = {ESTIMANDS[name] + doubt.get(name, ""): self.draws(estimand=name) for name in fits}
        return Section(
            "Effects",
            [
                Chart("effects", caption, lambda: figures.effects(self.trial, draws)),
                *(tables[name] for name in ("effects", "probabilities", "risks")),
            ],
        )

    def _sensitivity_section(self) -> Section:
        from evisyn.designs.trial import figures

        appraisal, tables = self.appraisal, self.tables
        parts: list[Chart | Table] = []

        def forest(rows: Sequence[Row], column: str) -> Figure:
            return figures.forest(self.trial, rows, column)

        for name, column, rows in (
            ("concerns", "concern", appraisal.concerns),
            ("priors", "prior", appraisal.priors),
        ):
            if len(rows) > 1:
                caption = f"{tables[name].title}: means and 95% intervals."
                parts += [Chart(name, caption, partial(forest, rows, column)), tables[name]]
        if grid := appraisal.tipping:
            caption = (
                "The probability of benefit by intention to treat, if those lost differed from "
                "those followed up. The cross marks no difference. Priors on the risks are uniform "
                f"here; the Monte Carlo error is at most {grid.mcse.max():.1g}."
            )
            parts.append(Chart("tipping", caption, lambda: figures.tipping(self.trial, grid)))
        return Section("What could change the answer", [*parts, tables["missing"]])

    def sections(self) -> list[Section]:
        trial, tables = self.trial, self.tables
        source = [f"Source: {trial.source}"] if trial.source else []
        own = [tables[name] for name in ("patient", "life_expectancy") if tables[name].rows]
        listings = [
            Listing(f"{ESTIMANDS[estimand]}: the model in BUGS", export.bugs_model(fit.diagram)[0])
            for estimand, fit in self.appraisal.fits.items()
        ]
        sections = [
            self._effects_section(),
            *([Section("Your patient", own)] if own else []),
            Section("The trial", [flow_chart(trial), *source, *trial.notes]),
            self._sensitivity_section(),
            Section("What the trial can and cannot tell", [tables["parameters"], tables["models"]]),
            Section("The models", [*listings, Listing("The trial file", trial.to_toml())]),
        ]
        return [
            replace(s, parts=[_in_words(p, trial) if isinstance(p, Table) else p for p in s.parts])
            for s in sections
        ]


def _in_words(table: Table, trial: Trial) -> Table:
    """Tables hold keys for scripts, such as `itt`. People see what they stand for."""
    words = {
        "estimand": ESTIMANDS,
        "measure": _MEASURES,
        "arm": {key: trial.arm(key).name for key in ARMS},
    }
    rows = [
        {**row, **{c: words[c].get(row[c], row[c]) for c in words if c in row}}
        for row in table.rows
    ]
    return replace(table, rows=rows)
