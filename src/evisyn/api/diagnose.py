"""`evisyn.diagnose`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evisyn.api.common import announced, as_names
from evisyn.designs.beliefs import BeliefInput, read_belief, read_probability
from evisyn.designs.diagnostic.assessment import with_gold_standard, with_latent_classes
from evisyn.designs.diagnostic.gold_standard import DEFAULT_CONCENTRATION, GoldStandard
from evisyn.designs.diagnostic.gold_standard_result import GoldStandardResult
from evisyn.designs.diagnostic.reading import Coding, read_study
from evisyn.designs.diagnostic.result import DiagnosticResult
from evisyn.designs.diagnostic.study import PatternCounts
from evisyn.errors import InputError
from evisyn.examples import PREFIX, example, locate
from evisyn.formats.tables.reading import UserTable, read_table
from evisyn.formats.text import digest, read_text
from evisyn.inference.settings import DEFAULT_SEED, Progress, Settings, silent
from evisyn.report.result import Provenance

if TYPE_CHECKING:
    from pandas import DataFrame


def diagnose(
    table: str | Path | DataFrame | UserTable,
    *,
    prevalence: BeliefInput | None = None,
    design: str | None = None,
    threshold: float | str | None = None,
    concentration: float | None = None,
    priors: Mapping[str, BeliefInput] | None = None,
    dependent: Sequence[str | Sequence[str]] = (),
    disease: str | None = None,
    tests: str | Sequence[str] = (),
    positive: str | Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[str]] | None = None,
    sheet: str | None = None,
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> DiagnosticResult:
    """The probability of disease after several tests, without assuming that they are independent.

    Parameters
    ----------
    table
        A CSV or Excel file, a data frame, a diagnosis file or ``"example:NAME"``, with a
        ``disease`` column, one column for each test, and optionally ``count``. Without
        ``disease`` there is no gold standard, and a latent class model is fitted.
    prevalence
        The patient's pre-test probability: ``0.1``, a 95% range ``(0.05, 0.2)``, or
        ``"beta(2,18)"``. The study does not update it. By default, the study's own prevalence.
    design
        ``"cohort"`` or ``"case-control"``. Case-control data need a `prevalence`.
    threshold
        The probability above which one would treat. Adds the value of each further test.
    concentration
        The prior's weight, in patients per stratum. The default, 2, makes each test's sensitivity
        and specificity uniform.
    priors, dependent
        Without a gold standard: priors such as ``{"stool.sensitivity": (0.05, 0.45)}``, and the
        pairs of tests that depend on each other.
    disease, tests, positive, levels, sheet
        How to read the table: the gold standard's column, the tests' columns, the label that means
        positive (for all columns, or by column), and the levels of graded tests.

    Examples
    --------
    >>> round(float(diagnose("example:biliary").independence["bayes_factor"][0]), 4)
    0.6224
    """
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    title, paths = None, []
    if isinstance(table, str | Path):
        if isinstance(table, str) and table.startswith(PREFIX):
            title = example(table).description
        paths = [table := locate(table)]
    if paths and paths[0].suffix.lower() == ".toml":
        from evisyn.formats.project.diagnosis_file import DiagnosisFile
        from evisyn.formats.project.toml_files import parse_toml

        file = parse_toml(read_text(paths[0]), DiagnosisFile, str(paths[0]))
        paths.append(table := paths[0].parent / file.table)
        title, sheet, design = file.title or title, sheet or file.sheet, design or file.design
        disease, tests = disease or file.disease, tests or file.tests
        positive, levels = positive or file.positive, levels or file.levels
        prevalence = file.prevalence if prevalence is None else prevalence
        threshold = file.threshold if threshold is None else threshold
        concentration = file.concentration if concentration is None else concentration
        priors, dependent = {**file.flat_priors(), **(priors or {})}, dependent or file.dependent

    pre_test = None if prevalence is None else read_belief(prevalence, "The prevalence")
    treat_above = None if threshold is None else read_probability(threshold, "The threshold")
    labels = (
        {} if positive is None else positive if isinstance(positive, Mapping) else {"": positive}
    )
    coding = Coding(
        disease=disease,
        tests=as_names(tests),
        positive={column: str(label) for column, label in labels.items()},
        levels={column: [str(label) for label in some] for column, some in (levels or {}).items()},
    )
    read = read_table(table, sheet=sheet)
    study = read_study(read, coding)
    warnings = [*study.notes, *_check_design(study, design, pre_test is not None)]
    chosen = {
        "Seed": seed,
        "Draws": draws or "default",
        "Pre-test probability": prevalence,
        "Design": design,
        "Threshold": threshold,
        "Concentration": concentration,
        "Priors": priors,
        "Dependent pairs": dependent,
        "Disease column": disease,
        "Tests": ", ".join(study.tests),
        "Positive": positive,
        "Levels": levels,
        "Sheet": sheet,
    }
    options = {name: _spelt(value) for name, value in chosen.items() if value or name == "Seed"}
    provenance = Provenance(digest(*paths), options)
    title = title or (Path(read.file).name if paths else "Diagnostic tests")

    result: DiagnosticResult
    if study.gold_standard:
        if priors or dependent:
            raise InputError(
                "Priors and dependent pairs are for tables with no gold standard. This one has a "
                "disease column, so dependence is judged from the data."
            )
        concentration = DEFAULT_CONCENTRATION if concentration is None else concentration
        if not 0.5 <= concentration <= 1000:
            raise InputError(f"The concentration is {concentration}, but must be from 0.5 to 1000.")
        gold = GoldStandard(study, concentration, settings)
        findings = with_gold_standard(gold, pre_test, treat_above, settings)
        result = GoldStandardResult(
            title=title, provenance=provenance, findings=findings, gold=gold
        )
    else:
        from evisyn.designs.diagnostic.latent import fit_latent, latent_model
        from evisyn.designs.diagnostic.latent_result import LatentClassResult

        if concentration is not None:
            raise InputError("The concentration is for tables with a disease column. Use priors.")
        given = [dependent] if isinstance(dependent, str) else dependent
        pairs = [pair.split(",") if isinstance(pair, str) else pair for pair in given]
        fit = fit_latent(latent_model(study, priors or {}, pairs), settings)
        findings = with_latent_classes(fit, pre_test, treat_above, settings)
        result = LatentClassResult(title=title, provenance=provenance, findings=findings, fit=fit)
    warnings = [*result.cautions(), *warnings]
    return announced(replace(result, warnings=warnings, reliable=findings.reliable))


def _spelt(choice: object) -> object:
    if isinstance(choice, Mapping):
        return "; ".join(f"{name or 'all'} = {value}" for name, value in choice.items())
    return choice


def _check_design(study: PatternCounts, design: str | None, has_prevalence: bool) -> list[str]:
    stated = None if design is None else "-".join(design.lower().replace("_", " ").split())
    if stated not in (None, "cohort", "case-control"):
        raise InputError(f"The design is {design!r}, but must be cohort or case-control.")
    if has_prevalence or stated == "cohort":
        return []
    if stated == "case-control" or study.labelled_case_control:
        raise InputError(
            "In case-control data the share with the disease was chosen by the investigators, so "
            "it is no pre-test probability. Give the patient's own with --prevalence"
            + ("." if stated else ", or --design cohort if the patients were not chosen that way.")
        )
    if study.gold_standard and max(study.totals) % min(study.totals) == 0 and min(study.totals) > 9:
        return [
            f"There are exactly {study.totals[0]:,} patients with the disease and "
            f"{study.totals[1]:,} without, as in a case-control study. If it is one, the "
            "probabilities are wrong without --prevalence; if not, say --design cohort."
        ]
    return []
