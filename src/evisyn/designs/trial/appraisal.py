"""The full appraisal of a trial: every estimand, and the sensitivity of the first."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import bdtr, digamma, ndtr, zeta

from evisyn.designs.trial import sensitivity
from evisyn.designs.trial.checks import accuracy, cost_question
from evisyn.designs.trial.estimands import ESTIMANDS, estimands, groups
from evisyn.designs.trial.fits import Fit, fit
from evisyn.designs.trial.flow import ARMS, Cohort, arm_cohorts, deviations
from evisyn.designs.trial.outputs import Estimates, Row, benefit_sign, estimates
from evisyn.errors import SamplingError
from evisyn.formats.project.trial_file import Trial
from evisyn.inference.settings import Settings
from evisyn.inference.tasks import run_tasks

_CONTRADICTED, _MISFIT = 0.05, 0.005


@dataclass(frozen=True)
class Contrast:
    """Two cohorts that full adherence gives one risk, and the two-sided p of their difference."""

    deviators: Cohort
    others: Cohort
    p: float


@dataclass(frozen=True, eq=False)
class Appraisal:
    trial: Trial
    fits: Mapping[str, Fit]
    estimates: Estimates
    concerns: list[Row]
    priors: list[Row]
    extremes: list[Row]
    tipping: sensitivity.TippingMap | None
    contradictions: list[Contrast]
    warnings: list[str]


def appraise(trial: Trial, settings: Settings) -> Appraisal:
    variants = {
        "concern": sensitivity.concerns(trial),
        "prior": sensitivity.outlooks(trial),
        "case": sensitivity.extremes(trial),
    }
    # Variants that are the same model share one fit, and so agree to the last digit.
    names = {sensitivity.pooled(trial): "itt"}
    tasks = {estimand: partial(fit, trial, estimand) for estimand in estimands(trial)}
    for name, variant in (item for group in variants.values() for item in group.items()):
        if names.setdefault(variant, name) == name:
            tasks[name] = partial(fit, variant, "itt")
    results = run_tasks("estimands", tasks, settings, stage="Sampling")
    fits, warnings = {}, _implausible(trial)
    for name, result in results.items():
        if isinstance(result, SamplingError):
            if name in ESTIMANDS:
                raise result
            warnings.append(f"{name}: {result}")
        else:
            label = ESTIMANDS.get(name, name)
            warnings += (f"{label}: {problem}" for problem in result.diagnostics.problems)
            if name in ESTIMANDS:
                fits[name] = result
    contradictions = [contrast for contrast in contrasts(trial) if contrast.p < _CONTRADICTED]
    for name, fitted in fits.items():
        # A contradicted contrast already says why full adherence fits badly.
        if name != "thomas" or not contradictions:
            warnings += _misfit(name, fitted)
    rows = {
        column: [
            {column: name} | _brief(results[names[variant]]) for name, variant in group.items()
        ]
        for column, group in variants.items()
    }
    steps = [row | {"estimand": "itt"} for row in rows["concern"]]
    _add_shifts(steps, [steps[0], *steps[:-1]])
    adjusted = [
        {"concern": f"+ adherence: {ESTIMANDS[name]}", "estimand": name} | _brief(fits[name])
        for name in list(fits)[1:]
    ]
    _add_shifts(adjusted, [steps[-1]] * len(adjusted))
    tipping = sensitivity.tipping_map(trial, settings.for_task("tipping")) if rows["case"] else None
    if tipping and not tipping.reliable:
        tipping, warnings = None, [*warnings, "The tipping-point map could not be made reliable."]
    found = estimates(trial, {name: fitted.sampled for name, fitted in fits.items()})
    parts = steps + adjusted, rows["prior"], rows["case"], tipping, contradictions
    return Appraisal(trial, fits, found, *parts, warnings)


def _brief(fitted: Fit | SamplingError) -> Row:
    if isinstance(fitted, SamplingError):
        return {"reliable": False}
    benefit, error = fitted.sampled.chance("risk_difference", 0, benefit_sign(fitted.trial))
    return fitted.sampled.summary("risk_difference") | {
        "benefit": benefit,
        "benefit_mcse": error,
        "reliable": fitted.diagnostics.reliable,
    }


def _add_shifts(rows: list[Row], before: list[Row]) -> None:
    for row, earlier in zip(rows, before, strict=True):
        if row is not earlier and "mean" in row and "mean" in earlier:
            row["shift"] = row["mean"] - earlier["mean"]
            row["shift_mcse"] = (row["mcse"] ** 2 + earlier["mcse"] ** 2) ** 0.5


def contrasts(trial: Trial) -> list[Contrast]:
    """Deviators against those who had the same treatment by assignment, where both are counted."""
    arms, found = {key: groups(trial, key, "thomas") for key in ARMS}, []
    for part in (part for key in ARMS for part in arms[key][1:] if part.treatment in ARMS):
        pair = part, arms[part.treatment][0]
        partial_effect = deviations(trial.arm(part.arm))[part.adherence].retained_effect is not None
        if partial_effect or any(cohort.events is None or not cohort.followed for cohort in pair):
            continue
        shapes = [((c.events or 0) + 1, (c.followed or 0) - (c.events or 0) + 1) for c in pair]
        first, second = (digamma(a) - digamma(b) for a, b in shapes)
        sd = sum(zeta(2, shape) for both in shapes for shape in both) ** 0.5
        found.append(Contrast(*pair, float(2 * ndtr(-abs(first - second) / sd))))
    return found


def _misfit(estimand: str, fitted: Fit) -> list[str]:
    """A warning about the first count that is far out in its posterior predictive distribution."""
    for node in fitted.diagram.of_kind("evidence"):
        chances = np.ravel(fitted.values[node.id])
        chances = chances[:: len(chances) // 500 + 1].clip(0, 1)
        below = bdtr(node.count, node.n, chances).mean()
        above = bdtr(node.n - node.count, node.n, 1 - chances).mean()
        if min(below, above) < _MISFIT:
            return [
                f"{ESTIMANDS[estimand]}: the counts contradict its assumptions or your priors, so "
                f"do not rely on it. It expects about {node.n * chances.mean():,.0f} for "
                f'"{node.label}", but there were {node.count:,}.'
            ]
    return []


def _implausible(trial: Trial) -> list[str]:
    found = []
    if question := cost_question(trial):
        found.append(
            f"{question} Life expectancy is not given until its years_lost says so: a number, or "
            '"all" if the patient dies.'
        )
    for key in ARMS:
        errors = trial.arm(key).misclassification or trial.misclassification
        whole = arm_cohorts(trial, key)[0]
        if errors is None:
            continue
        rate = (whole.events or 0) / (whole.followed or 1)
        floor = 1 - accuracy(errors, "specificity").quantile(0.5)
        ceiling = accuracy(errors, "sensitivity").quantile(0.5)
        if not floor <= rate <= ceiling:
            why = (
                f"less than the {floor:.2%} that false positives alone would give"
                if rate < floor
                else f"more than a sensitivity of {ceiling:.1%} allows"
            )
            found.append(
                f"The outcome was recorded in {rate:.2%} of {whole.name}, which is {why}. "
                "Check the sensitivity and specificity."
            )
    return found
