"""The result for tests with no gold standard."""

from dataclasses import dataclass
from functools import cached_property

from evisyn.designs.beliefs import UNIFORM
from evisyn.designs.diagnostic.answer import ESTIMATES, INDEPENDENCE, DiagnosticAnswer
from evisyn.designs.diagnostic.latent import LatentFit
from evisyn.designs.diagnostic.study import STRATA
from evisyn.inference.summary import summarise
from evisyn.phrases import listed, option
from evisyn.report.estimates import diagnostics_section, estimate
from evisyn.report.parts import Listing, Row, Section, Table

_COLUMNS = (*ESTIMATES, "ess", "rhat", "prior", "identified", "reliable")
_SHOWN = (*ESTIMATES, "prior", "identified")
_NOTE = "A quantity that is not identified rests on the priors, however many patients there are."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LatentClassAnswer(DiagnosticAnswer):
    fit: LatentFit

    @property
    def bugs(self) -> str:
        return self.fit.text

    def _row(self, node: str) -> Row:
        fit = self.fit
        [row] = summarise(fit.posterior, fit.posterior.model.nodes(node))
        prior = fit.design.prior(node)
        free = fit.identification.unidentified
        return {
            **row,
            "prior": str(prior),
            "identified": not {node, node.replace("cov", "share")} & free,
        }

    @cached_property
    def _prevalences(self) -> list[Row]:
        study = self.assessment.study
        return [
            {"population": name, "patients": int(total), **self._row(f"prev[{j}]")}
            for j, (name, total) in enumerate(zip(study.groups, study.totals, strict=True), 1)
        ]

    def _tables(self) -> dict[str, Table]:
        tests = self.assessment.study.tests
        accuracy = [
            {"test": test, "measure": measure, **self._row(f"{node}[{t}]")}
            for t, test in enumerate(tests, 1)
            for node, measure in [("se", "sensitivity"), ("sp", "specificity")]
        ]
        covariances = [
            {"tests": [tests[a], tests[b]], "stratum": stratum, **self._row(f"cov[{s},{i}]")}
            for i, (a, b) in enumerate(self.fit.design.pairs, 1)
            for s, stratum in enumerate(STRATA, 1)
        ]

        def table(title: str, keys: tuple[str, str], rows: list[Row], note: str = "") -> Table:
            return Table(title, (*keys, *_COLUMNS), rows, note, (*keys, *_SHOWN))

        return {
            "independence": Table("Independence", INDEPENDENCE, [{"reading": "not checked"}]),
            **self._shared_tables(),
            "accuracy": table("Accuracy of each test", ("test", "measure"), [*accuracy], _NOTE),
            "prevalence": table("Prevalence", ("population", "patients"), self._prevalences),
            "covariances": table("Covariance of the tests", ("tests", "stratum"), [*covariances]),
        }

    def terminal_tables(self) -> list[Table]:
        return [self.tables["prevalence"], *self._closing_tables(), self.tables["covariances"]]

    def _identification(self) -> list[str]:
        found, priors = self.fit.identification, self.fit.design.priors
        sentences = []
        if found.rank < found.unknowns:
            short = found.unknowns - found.rank
            informed = sum(priors.get(node, UNIFORM) != UNIFORM for node in found.unidentified)
            advice = (
                "The estimates are only as good as the priors that you gave."
                if informed >= short
                else f"Do not rely on the estimates: give informative priors for at least {short} "
                "of those quantities, or add a test or a population with another prevalence."
            )
            sentences.append(
                f"The data cannot identify this model. It has {found.unknowns} unknowns, and no "
                f"number of patients could fix more than {found.rank}. {advice}"
            )
        if self.fit.needs_contrast:
            sentences.append(
                "This model leans on the populations having different prevalences, and the data do "
                "not show that they differ. The estimates may rest largely on the priors."
            )
        return sentences

    def summary(self) -> list[str]:
        tests, pairs = self.assessment.study.tests, self.fit.design.pairs
        linked = listed([f"{tests[a]} with {tests[b]}" for a, b in pairs])
        assumed = (
            f"It allows for dependence of {linked} only"
            if pairs
            else "It assumes that the tests are independent given the disease"
        )
        several = len(self._prevalences) > 1
        prevalences = [
            estimate(row) + f" in {row['population']}" * several for row in self._prevalences
        ]
        return [
            f"There is no disease column, so every test ({', '.join(tests)}) is taken as "
            f"imperfect, in a latent class model. {assumed}"
            f"{', and takes their accuracy as the same in every population' * several}.",
            *self._identification(),
            f"The prevalence is {listed(prevalences, 4)}.",
            *self._probability_sentences(),
        ]

    def cautions(self) -> list[str]:
        fit = self.fit
        cautions = self._identification()
        if misfit := fit.misfit():
            cautions.append(
                f"The model does not reproduce how often {listed(misfit)} agree. A test may be "
                f"coded the wrong way round, the tests may be dependent ({option('dependent')}), "
                "or a prior may be wrong."
            )
        return cautions

    def sections(self) -> list[Section]:
        tables = self.tables
        estimates = [tables[name] for name in ("prevalence", "accuracy", "covariances")]
        labels = (
            "Every test is held better than chance, so that the two classes cannot swap."
            if self.fit.constrained
            else "The priors tell the two classes apart, and the draws show no swapping."
        )
        return [
            *self._probability_sections(),
            Section("Accuracy", [*(t for t in estimates if t.rows), tables["likelihood_ratios"]]),
            Section("The model", [labels, Listing("The model in BUGS", self.bugs)]),
            diagnostics_section(self.fit.posterior.diagnostics),
            self._data_section(),
        ]
