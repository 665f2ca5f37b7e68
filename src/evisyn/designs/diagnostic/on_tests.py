"""Combining diagnostic tests, from start to end."""

from dataclasses import replace

from evisyn.designs.beliefs import read_belief, read_probability
from evisyn.designs.diagnostic.answer import DiagnosticAnswer
from evisyn.designs.diagnostic.assessment import with_gold_standard, with_latent_classes
from evisyn.designs.diagnostic.gold_standard import DEFAULT_CONCENTRATION, GoldStandard
from evisyn.designs.diagnostic.gold_standard_answer import GoldStandardAnswer
from evisyn.designs.diagnostic.options import DiagnoseOptions
from evisyn.designs.diagnostic.study import PatternCounts
from evisyn.designs.diagnostic.subject import DiagnosticSubject
from evisyn.errors import InputError, beside
from evisyn.inference.settings import Settings
from evisyn.phrases import option
from evisyn.provenance import Basis

_UNSETTLED = "Some of the posterior could not be computed reliably. Its rows are marked."


def answer(
    subject: DiagnosticSubject, options: DiagnoseOptions, settings: Settings
) -> DiagnosticAnswer:
    study, prevalence, threshold = subject.study, options["prevalence"], options["threshold"]
    with beside("prevalence"):
        pre_test = None if prevalence is None else read_belief(prevalence, "The prevalence")
        warnings = _check_design(study, options["design"], pre_test is not None)
    with beside("threshold"):
        treat_above = None if threshold is None else read_probability(threshold, "The threshold")
    found: DiagnosticAnswer
    if study.gold_standard:
        if options["priors"] or options["dependent"]:
            raise InputError(
                "Priors and dependent pairs are for tables with no gold standard. This one has a "
                "disease column, so dependence is judged from the data."
            )
        gold = GoldStandard(study, options["concentration"] or DEFAULT_CONCENTRATION, settings)
        assessment = with_gold_standard(gold, pre_test, treat_above, settings)
        basis = Basis(
            problems=() if assessment.reliable else (_UNSETTLED,),
            seed=settings.seed,
            draws=assessment.models[assessment.headline].count,
        )
        found = GoldStandardAnswer(basis=basis, assessment=assessment, gold=gold)
    else:
        from evisyn.designs.diagnostic.latent import fit_latent, latent_model
        from evisyn.designs.diagnostic.latent_answer import LatentClassAnswer

        if options["concentration"] is not None:
            raise InputError("The concentration is for tables with a disease column. Use priors.")
        with beside("priors"):
            model = latent_model(study, options["priors"] or {}, options["dependent"])
        fit = fit_latent(model, settings)
        assessment = with_latent_classes(fit, pre_test, treat_above, settings)
        found = LatentClassAnswer(basis=fit.posterior.basis, assessment=assessment, fit=fit)
    return replace(found, warnings=[*found.cautions(), *warnings])


def _check_design(study: PatternCounts, design: str | None, has_prevalence: bool) -> list[str]:
    prevalence, cohort = option("prevalence"), option("design", "cohort")
    if has_prevalence or design == "cohort":
        return []
    if design == "case-control" or study.labelled_case_control:
        raise InputError(
            "In case-control data the share with the disease was chosen by the investigators, so "
            f"it is no pre-test probability. Give the patient's own with {prevalence}"
            + ("." if design else f", or {cohort} if the patients were not chosen that way.")
        )
    if study.gold_standard and max(study.totals) % min(study.totals) == 0 and min(study.totals) > 9:
        return [
            f"There are exactly {study.totals[0]:,} patients with the disease and "
            f"{study.totals[1]:,} without, as in a case-control study. If it is one, the "
            f"probabilities are wrong without {prevalence}; if not, say {cohort}."
        ]
    return []
