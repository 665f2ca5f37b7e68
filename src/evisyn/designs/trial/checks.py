"""Reading a trial, and refusing one that cannot be appraised."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import special

from evisyn.designs.beliefs import UNIFORM, Prior, Scale, read_number, read_prior
from evisyn.designs.trial.flow import ARMS, cohorts, deviations
from evisyn.designs.trial.harms import is_plainly_bad, is_plainly_vital
from evisyn.errors import InputError, Place
from evisyn.examples import locate
from evisyn.formats.project.trial_file import MAX_BYTES, Misclassification, Trial, parse_trial_file
from evisyn.formats.text import read_text, write_text

CROSSOVER = (
    "In a crossover trial the same patients have both treatments, so its groups are not "
    "independent arms. Only parallel trials can be appraised."
)
NOT_RANDOMISED = (
    "Patients were not randomised, so the groups may differ in ways that the patient flow cannot "
    "show. Only randomised trials can be appraised."
)
ACCURACIES = ("sensitivity", "specificity")

_PROPORTIONS = (
    *("rate", "retained_effect", *ACCURACIES, *ARMS, "target", "weight", "important_difference"),
    *("control_risk", "experimental_risk", "baseline_care_risk", "baseline_risk"),
)
_RATIOS = (
    *("odds_ratio_if_lost", "risk_odds_ratio", "effect_ratio", "odds_ratio", "hoped_odds_ratio"),
    "bias",
)
# The scale of every key of the trial file that holds a belief.
SCALES: dict[str, Scale] = {
    **dict.fromkeys(_PROPORTIONS, "proportion"),
    **dict.fromkeys(_RATIOS, "ratio"),
}
ONE_NUMBER = {
    "experimental",
    "control",
    "target",
    "weight",
    "important_difference",
    "hoped_odds_ratio",
}
_NOT_AN_END = {"rate", "baseline_risk", "baseline_care_risk"}
_UNCERTAIN = {"control_risk", "experimental_risk"}


def read_trial(path: str | Path) -> Trial:
    """The trial in a file, or in `example:NAME`."""
    file = locate(path)
    return parse_trial(read_text(file, limit=MAX_BYTES), str(file))


def parse_trial(text: str, file: str = "trial file") -> Trial:
    trial = parse_trial_file(text, file)
    try:
        return checked(trial)
    except InputError as error:
        raise InputError(str(error), Place(file)) from None


def write_trial(trial: Trial, path: str | Path) -> None:
    """Write a trial file, which `read_trial` and every verb can open."""
    write_text(Path(path), trial.to_toml())


def check_belief(key: str, belief: float | str) -> None:
    if key in ONE_NUMBER:
        read_number(belief, SCALES[key])
    prior = read_prior(belief, SCALES[key])
    if prior.family == "beta" and min(prior.a, prior.b) < 0.05:
        raise InputError(f'"{belief}" is too wide to use as a prior.')
    fixed = prior.a if prior.family == "fixed" else None
    if key in _UNCERTAIN and fixed is not None:
        raise InputError(
            'A fixed risk would overrule the trial. Try "about 10%, surely under 25%".'
        )
    if key in _NOT_AN_END and fixed in (0, 1):
        raise InputError("This must be above 0% and below 100%.")
    if key == "important_difference" and fixed == 1:
        raise InputError('1 would be 100 percentage points. Write one point as "1%".')
    if key == "weight" and fixed == 0:
        raise InputError("A weight of 0 would ignore the trial altogether.")


def _beliefs(table: dict[str, object], where: str = "") -> Iterator[tuple[str, str, float | str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _beliefs(value, f"{where}{key}.")
        elif key in SCALES and isinstance(value, float | int | str):
            yield where, key, value


def checked(trial: Trial) -> Trial:
    """The trial itself, if a model can be built from it."""
    design = "".join(filter(str.isalpha, trial.design.lower()))
    if not trial.randomised or design.startswith(("nonrandom", "observational", "cohort")):
        raise InputError(NOT_RANDOMISED)
    if design != "parallel":
        other = f'The design is "{trial.design[:60]}", but only "parallel" trials can be appraised.'
        raise InputError(CROSSOVER if design == "crossover" else other)
    check_direction(trial)
    if trial.experimental.name == trial.control.name:
        raise InputError(f"Both arms are called {trial.control.name}. Give them different names.")
    cohorts(trial)
    for where, key, belief in _beliefs(trial.to_dict()):
        try:
            check_belief(key, belief)
        except InputError as error:
            raise InputError(f"{where}{key}: {error}") from None
    for arm in map(trial.arm, ARMS):
        any_lost = arm.lost or any(part.lost for part in deviations(arm).values())
        if arm.odds_ratio_if_lost is not None and not any_lost:
            raise InputError(f"odds_ratio_if_lost is given, but nobody on {arm.name} was lost.")
        if arm.misclassification and trial.misclassification:
            raise InputError("Give misclassification for the whole trial or by arm, but not both.")
        if errors := arm.misclassification or trial.misclassification:
            _check_accuracy(errors)
    _check_effect_priors(trial)
    life, lost = trial.life_expectancy, years_lost(trial)
    if life and isinstance(lost, float) and lost > life.years_if_alive:
        raise InputError(f"The outcome cannot cost {lost:g} years out of {life.years_if_alive:g}.")
    return trial


def years_lost(trial: Trial) -> float | Literal["all"] | None:
    """What the outcome costs; None if that is still to be asked, or no life expectancy is."""
    life = trial.life_expectancy
    if life and life.years_lost is None:
        return "all" if is_plainly_vital(trial.outcome, is_good=trial.outcome_is_good) else None
    return life.years_lost if life else None


def cost_question(trial: Trial) -> str | None:
    if trial.life_expectancy is None or years_lost(trial) is not None:
        return None
    return (
        f"How many years of life does a patient lose, on average, "
        f'{"without" if trial.outcome_is_good else "by"} "{trial.outcome}"?'
    )


def check_direction(trial: Trial) -> None:
    if "outcome_is_good" not in trial.model_fields_set and not is_plainly_bad(trial.outcome):
        raise InputError(
            f'Do patients want "{trial.outcome}"? Set outcome_is_good to true or false, so that '
            "benefit and harm are not swapped."
        )


def _check_effect_priors(trial: Trial) -> None:
    priors = trial.priors
    if priors is None:
        return
    if priors.odds_ratio is not None:
        if priors.experimental_risk is not None:
            raise InputError("Give a prior for the experimental risk or the odds ratio, not both.")
        if read_prior(priors.odds_ratio, "ratio").family == "fixed":
            raise InputError(
                'A fixed odds ratio would overrule the trial. Try "between 0.5 and 2".'
            )
    if priors.baseline_care_risk is not None and trial.control_is_baseline_care:
        raise InputError("The control is baseline care, so give that prior as control_risk.")
    if priors.hoped_odds_ratio is not None:
        hoped = read_number(priors.hoped_odds_ratio, "ratio")
        if hoped == 1 or (hoped > 1) != trial.outcome_is_good:
            side = "above" if trial.outcome_is_good else "below"
            raise InputError(f"The hoped-for odds ratio must be a benefit, and so {side} 1.")


def accuracy_prior(errors: Misclassification, kind: str) -> Prior:
    """Assessment is taken as perfect in any respect that nothing is said about."""
    belief = getattr(errors, kind)
    if belief is not None:
        return read_prior(belief, "proportion")
    return UNIFORM if getattr(errors, f"{kind}_study") else Prior("fixed", 1)


def accuracy(errors: Misclassification, kind: str) -> Prior:
    """What is known of the sensitivity or specificity before the trial's outcomes."""
    prior, study = accuracy_prior(errors, kind), getattr(errors, f"{kind}_study")
    if study is None:
        return prior
    if study.correct > study.n:
        raise InputError(f"The {kind} study cannot have {study.correct} correct out of {study.n}.")
    if prior.family == "fixed":
        raise InputError(f"The {kind} is fixed, so its study could not inform it. Give only one.")
    return Prior("beta", prior.a + study.correct, prior.b + study.n - study.correct)


def _check_accuracy(errors: Misclassification) -> None:
    # If the two can sum to 1 or less, every effect has a mirror image that fits equally well.
    first, second = sorted((accuracy(errors, kind) for kind in ACCURACIES), key=lambda p: p.family)
    if first.family == "fixed":
        chance = float(first.a + second.a <= 1)
    else:
        levels = special.ndtr(z := np.linspace(-5, 5, 41))
        other = np.array([second.quantile(level) for level in levels])
        chance = np.average(
            special.betainc(first.a, first.b, 1 - other), weights=np.exp(-z * z / 2)
        )
    if chance > 0.001:
        raise InputError(
            "With this sensitivity and specificity, the assessment might be no better than tossing "
            "a coin. They must surely add up to more than 100%."
        )
