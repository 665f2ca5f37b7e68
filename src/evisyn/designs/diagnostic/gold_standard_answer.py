"""The result for tests that were judged against a gold standard."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from math import exp, inf, log, sqrt

from scipy.special import expit

from evisyn.designs.diagnostic.answer import ESTIMATES, INDEPENDENCE, DiagnosticAnswer
from evisyn.designs.diagnostic.blocks import MarginalLikelihood
from evisyn.designs.diagnostic.gold_standard import CONCENTRATIONS, STRONG, GoldStandard
from evisyn.designs.diagnostic.post_test import accuracy_rows
from evisyn.designs.diagnostic.study import STRATA
from evisyn.phrases import listed
from evisyn.report.parts import Row, Section, Table
from evisyn.report.words import number

_GRADES = (
    (0.5, "weak"),
    (1, "substantial"),
    (1.5, "strong"),
    (2, "very strong"),
    (inf, "decisive"),
)
_MAX_LOG_VARIANCE = 0.05
_FEW_PATIENTS = 5
_FULL_TABLE = (
    " Dependence here is the full table, whose many cells can make it lose even if the tests are "
    "dependent. The assessment give the factor against the smoothed model."
)
_INTRACTABLE = (
    "So many patients missed different tests that the full table of the tests could not be fitted, "
    "and nor could its Bayes factor or the average over groupings."
)
_UNCHECKED = (
    "No patient is recorded with two tests, so independence is assumed and could not be checked. "
    "If the tests tend to err together, results that agree mean less than is shown."
)


def jeffreys(log_factor: float) -> str:
    """A Bayes factor for independence in words, on the scale of Jeffreys (1961)."""
    if abs(log_factor) < 1e-9:
        return "no evidence either way"
    grade = next(word for top, word in _GRADES if abs(log_factor) / log(10) < top)
    return f"{grade} evidence for {'independence' if log_factor > 0 else 'dependence'}"


def _factor_text(log_factor: float, digits: int = 4) -> str:
    if abs(log_factor) < 7:
        return number(exp(log_factor), digits)
    return (
        f"{exp(log_factor):.{min(digits, 2)}g}"
        if abs(log_factor) < 700
        else f"1e{log_factor / log(10):.0f}"
    )


def _factor_row(factor: MarginalLikelihood) -> Row:
    return {
        "bayes_factor": exp(factor.log) if factor.log < 709 else inf,
        "log_bayes_factor": factor.log,
        "log_mcse": sqrt(factor.variance) or None,
        "probability": float(expit(factor.log)),
        "reading": jeffreys(factor.log),
    }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GoldStandardAnswer(DiagnosticAnswer):
    gold: GoldStandard

    @property
    def _is_checked(self) -> bool:
        return len(self.gold.structures) > 1

    @cached_property
    def _factors(self) -> dict[float, list[MarginalLikelihood]]:
        """By concentration: overall, then in each stratum."""
        tried = sorted({*CONCENTRATIONS, self.gold.concentration}) if self._is_checked else []
        strata = {s: self.gold.log_bayes_factors(s) for s in tried}
        return {s: [parts[0] + parts[1], *parts] for s, parts in strata.items()}

    def _structure_rows(self) -> list[Row]:
        gold, tests = self.gold, self.gold.study.tests
        return [
            {
                "dependent": [
                    " & ".join(tests[t] for t in block)
                    for block in sorted(gold.structures[i])
                    if len(block) > 1
                ]
                or ["none"],
                "probability": float(gold.weights[i]),
                "mcse": float(gold.weight_errors[i]) or None,
                "log_marginal_likelihood": gold.evidence[i].log,
            }
            for i in (-gold.weights).argsort(kind="stable")
        ]

    def _tables(self) -> dict[str, Table]:
        own = self._factors.get(self.gold.concentration)
        smoothed = self.gold.smoothed_log_bayes_factor
        overall = {
            **(_factor_row(own[0]) if own else {"reading": "not checked"}),
            "smoothed_log_bayes_factor": smoothed,
        }
        strata = [
            {"stratum": name, **_factor_row(factor)}
            for name, factor in zip(STRATA, own[1:] if own else [], strict=False)
        ]
        priors = [{"concentration": s, **_factor_row(all_[0])} for s, all_ in self._factors.items()]
        shown = ("bayes_factor", "log_mcse", "probability", "reading")
        accuracy = accuracy_rows(self.gold.study, self.assessment.models[self.assessment.headline])
        return {
            "independence": Table(
                "Independence over dependence",
                (*INDEPENDENCE, "smoothed_log_bayes_factor"),
                [overall],
                "Probability is that of independence, from even prior odds."
                + _FULL_TABLE * (smoothed is not None),
                shown,
            ),
            **self._shared_tables(),
            "accuracy": Table(
                "Accuracy of each test",
                ("test", "measure", "patients", *ESTIMATES, "reliable"),
                [{**row, "reliable": self.assessment.reliable} for row in accuracy],
            ),
            "strata": Table(
                "Independence in each stratum",
                ("stratum", *INDEPENDENCE),
                strata,
                shown=("stratum", *shown),
            ),
            "prior_sensitivity": Table(
                "How the Bayes factor depends on the prior",
                ("concentration", *INDEPENDENCE),
                priors,
                "The concentration is the prior's weight in patients, in each stratum.",
                ("concentration", *shown),
            ),
            "structures": Table(
                "Which tests depend on each other",
                ("dependent", "probability", "mcse", "log_marginal_likelihood"),
                self._structure_rows() if self._is_checked else [],
                "Each way of grouping the tests is equally probable beforehand.",
            ),
        }

    def terminal_tables(self) -> list[Table]:
        structures = self.tables["structures"]
        likely = [row for row in structures.rows[:5] if row["probability"] >= 0.001]
        many = [Table(structures.title, structures.columns[:3], likely)]
        return [*many[: len(structures.rows) > 2], *self._closing_tables()]

    def _independence_sentences(self) -> list[str]:
        if not self.gold.study.has_joint_results:
            return [_UNCHECKED] * (len(self.gold.study.tests) > 1)
        smoothed = self.gold.smoothed_log_bayes_factor
        found = self._full_table_sentences() if smoothed is None else self._many_tests(smoothed)
        return [*found, *self._never_followed()]

    def _factor_sentence(self, lead: str, reading: str) -> str:
        overall, diseased, healthy = self._factors[self.gold.concentration]
        error = f" (Monte Carlo error {sqrt(overall.variance):.2g} on the log scale)"
        return (
            f"{lead} is {_factor_text(overall.log)}{error * (overall.variance > 0)}{reading}. It "
            f"is {_factor_text(diseased.log)} with the disease and {_factor_text(healthy.log)} "
            "without."
        )

    def _prior_sentence(self) -> str:
        logs = [factors[0].log for factors in self._factors.values()]
        return (
            f"As the prior's weight runs from {min(self._factors):g} to {max(self._factors):g} "
            f"patients, the factor lies between {_factor_text(min(logs))} and "
            f"{_factor_text(max(logs))}, so its direction "
            f"{'depends' if min(logs) < 0 < max(logs) else 'does not depend'} on the prior."
        )

    def _reason(self, log_factor: float) -> str:
        if self.assessment.headline == "independent":
            return "That is enough for the headline figures to assume independence."
        if log_factor >= STRONG:
            return (
                "But dependence in one stratum or among some of the tests is not ruled out, so the "
                "headline figures allow for it."
            )
        return (
            "Independence is assumed only on strong evidence, so the headline figures allow for "
            "dependence."
        )

    def _full_table_sentences(self) -> list[str]:
        factor = self._factors[self.gold.concentration][0].log
        found = self._factor_sentence("The Bayes factor for independence", f": {jeffreys(factor)}")
        return [f"{found} {self._reason(factor)}", self._prior_sentence()]

    def _many_tests(self, factor: float) -> list[str]:
        """The smoothed model leads, since a large table can lose even to a false independence."""
        sentences = [
            "In the smoothed model all the tests may depend on each other, and rare patterns of "
            "results borrow from similar ones. Against it, the Bayes factor for independence is "
            f"about {_factor_text(factor, 1)}: {jeffreys(factor)}. {self._reason(factor)}"
        ]
        if not self._is_checked:
            return sentences
        best = self._structure_rows()[0]
        if len(self.gold.structures) > 2 and best["dependent"] != ["none"]:
            sentences.append(
                f"If the tests fall into independent groups, the likeliest grouping joins "
                f"{listed(best['dependent'])} (probability {best['probability']:.2f}). Among all "
                f"groupings, full independence has probability {self.gold.weights[0]:.2f}."
            )
        lead = "Against the full table, which pays for each of its many cells, the factor"
        return [*sentences, f"{self._factor_sentence(lead, '')} {self._prior_sentence()}"]

    def _never_followed(self) -> list[str]:
        """A second test that only ever follows one result says nothing about dependence."""
        study = self.gold.study
        seen = study.patients.sum(axis=0)
        gaps = [
            f"{study.tests[b]} when {study.tests[a]} was {label}"
            for a, b in permutations(range(len(study.tests)), 2)
            for level, label in enumerate(study.levels[a])
            if study.together[:, a, b].any()
            and seen[alone := study.pattern_with(-1, a, level)] >= _FEW_PATIENTS
            and not any(seen[study.pattern_with(alone, b, i)] for i in range(study.shape[b]))
        ]
        sentence = (
            f"Nobody had {listed(gaps, 3)}, so the data cannot show how those tests depend on each "
            "other there, and the Bayes factor partly or wholly reflects the priors."
        )
        return [sentence] if gaps else []

    def summary(self) -> list[str]:
        sentences = self._independence_sentences()
        probabilities, *decision = self._probability_sentences()
        sentences.append(probabilities)
        if self.assessment.headline != "independent":
            assumed = {
                row["results"]: row["mean"]
                for row in self.assessment.post_test
                if row["model"] == "independent"
            }
            seen = [row for row in self._complete if row["patients"]] or self._complete
            worst = max(seen, key=lambda row: abs(row["mean"] - assumed[row["results"]]))
            sentences.append(
                f"Assuming independence matters most after {worst['results']}, where it gives "
                f"{number(assumed[worst['results']])} in place of {number(worst['mean'])} "
                f"({worst['patients']:,} in the study had those results)."
            )
        return [*sentences, *decision]

    def cautions(self) -> list[str]:
        study, cautions = self.gold.study, []
        noisy = [row["model"] for row in self.assessment.post_test if not row["reliable"]]
        if noisy:
            cautions.append(
                f"So many patients missed different tests that the {listed(sorted(set(noisy)))} "
                "figures could not be computed reliably. Ask for more draws, or fewer tests."
            )
        if not study.has_joint_results:
            return [*cautions, _UNCHECKED] if len(study.tests) > 1 else cautions
        if not self._is_checked:
            cautions.append(_INTRACTABLE)
        if any(factors[0].variance > _MAX_LOG_VARIANCE for factors in self._factors.values()):
            cautions.append(
                "So many patients missed different tests that the Bayes factors are rough, and "
                "their Monte Carlo errors may be understated."
            )
        apart = [
            f"{study.tests[a]} with {study.tests[b]}"
            for a in range(len(study.tests))
            for b in range(a + 1, len(study.tests))
            if not study.together[:, a, b].all()
        ]
        if apart:
            cautions.append(
                f"In one stratum or both, no patient had {listed(apart)}, so the dependence "
                "between them could not be checked."
            )
        cautions += self._never_followed()
        cautions += self._rare_patterns()
        if study.counts.reshape(2, -1)[:, ~study.done.all(axis=1)].any():
            cautions.append(
                "Patients who missed a test are included. That is right if missing it depended "
                "only on their disease status and their other results."
            )
        return cautions

    def _rare_patterns(self) -> list[str]:
        if self.assessment.headline != "dependent":
            return []
        unseen = [row["results"] for row in self._complete if not row["patients"]]
        few = [row["results"] for row in self._complete if 0 < row["patients"] < _FEW_PATIENTS]
        return [
            f"No patient had {listed(unseen)}. The probability after such results rests mostly on "
            "the prior."
        ] * bool(unseen) + [
            f"Fewer than {_FEW_PATIENTS} patients had {listed(few)}, so the prior weighs on the "
            "dependent model there."
        ] * bool(few)

    def sections(self) -> list[Section]:
        names = ["independence", "strata", "prior_sensitivity"]
        names += ["structures"] * (len(self.gold.structures) > 2)
        independence = Section("Are the tests independent?", [self.tables[n] for n in names])
        return [
            *self._probability_sections(),
            *[independence] * self._is_checked,
            Section("Accuracy", [self.tables["accuracy"], self._reported("likelihood_ratios")]),
            self._data_section(),
        ]
