"""A trial's findings in a clinician's words."""

from collections.abc import Sequence
from itertools import pairwise

from evisyn.designs.beliefs import read_number, read_prior
from evisyn.designs.trial.appraisal import Appraisal
from evisyn.designs.trial.checks import SCALES
from evisyn.designs.trial.estimands import ESTIMANDS, loss_strata, nothing_to_compare, unavailable
from evisyn.designs.trial.fits import ASSUMPTION
from evisyn.designs.trial.flow import ARMS, arm_cohorts
from evisyn.designs.trial.outputs import Estimates, benefit_sign
from evisyn.formats.project.trial_file import LifeExpectancy, Priors, Trial
from evisyn.phrases import listed
from evisyn.report.parts import Row
from evisyn.report.words import number

_MEANINGS = {
    "itt": "the effect of being assigned the treatment, whether or not it was taken",
    "complier": "the effect in those who would take whichever treatment they were assigned; it "
    "assumes that nobody does the opposite, and that assignment acts only through treatment",
    "thomas": "the effect if all had adhered; it assumes that those who changed treatment had the "
    "same prognosis as those who did not",
}


def percent_chance(probability: float) -> str:
    if not 0.001 <= probability <= 0.999:
        return "over 99.9%" if probability > 0.5 else "under 0.1%"
    return f"{probability:.1%}"


def _rate(risk: float) -> str:
    return f"{number(100 * risk)}%"


def _points(row: Row) -> str:
    middle, lower, upper = (number(100 * row[key], 3) for key in ("median", "lower", "upper"))
    return f"{middle} percentage points (95% interval {lower} to {upper})"


def _of(rows: Sequence[Row], estimand: str) -> list[Row]:
    return [row for row in rows if row["estimand"] == estimand]


def _beliefs(trial: Trial) -> list[str]:
    priors = trial.priors or Priors()
    names = {"odds_ratio": "the odds ratio"}
    names |= {f"{key}_risk": f"the risk with {trial.arm(key).name}" for key in ARMS}
    return [
        f"{name} is {read_prior(belief, SCALES[key])}"
        for key, name in names.items()
        if (belief := getattr(priors, key)) is not None
    ]


def basis(trial: Trial) -> str:
    """What the intention-to-treat answer takes in besides the counts, as a clause."""
    concerns = {
        "your prior beliefs": _beliefs(trial),
        "misclassification": trial.misclassification
        or any(trial.arm(key).misclassification for key in ARMS),
        "baseline imbalance": trial.imbalance,
        "credibility": trial.credibility,
        "selection": trial.selection,
    }
    entered = [name for name, given in concerns.items() if given]
    return f", allowing for {listed(entered)}" if entered else ""


def only_prior(trial: Trial) -> str:
    """What a lack of events leaves to the prior. Usually it is nothing."""
    prior = "your prior" if _beliefs(trial) else "the default prior, which is uniform on each risk"
    arms = [arm_cohorts(trial, key)[0] for key in ARMS]
    if nothing_to_compare(trial):
        return (
            f"{'Every' if arms[0].events else 'No'} patient who was followed up had the outcome. "
            "The trial limits the size of the difference, but cannot say which is better: "
            f"the ratios and the probability of benefit come from {prior}."
        )
    return " ".join(
        f"None of the {arm.name} had the outcome, so how near zero their risk is, and so the size "
        f"of the ratios, rests on {prior}."
        for arm in arms
        if arm.events == 0
    )


def sentences(trial: Trial, found: Estimates) -> list[str]:
    """The main findings, from a preview or from draws."""
    treated, control = (trial.arm(key).name for key in ARMS)
    (difference, ratio, _), risks = _of(found.effects, "itt"), _of(found.risks, "itt")
    odds, important = found.probabilities[0], ""
    if trial.patient and trial.patient.important_difference is not None:
        margin = 100 * read_number(trial.patient.important_difference, "proportion")
        unit = "point" if margin == 1 else "points"
        important = (
            f", of a benefit over {margin:g} {unit} {percent_chance(odds['important_benefit'])},"
        )
    lines = [
        f"Intention to treat{basis(trial)}: the risk of {trial.outcome} is "
        f"{_rate(risks[0]['median'])} with {treated} and {_rate(risks[1]['median'])} with "
        f"{control}. The difference is "
        f"{_points(difference)}, and the risk ratio {number(ratio['median'])} "
        f"({number(ratio['lower'])} to {number(ratio['upper'])}).",
        f"The probability of benefit (a {'higher' if trial.outcome_is_good else 'lower'} risk) is "
        f"{percent_chance(odds['benefit'])}{important} and of harm {percent_chance(odds['harm'])}.",
    ]
    if nothing_to_compare(trial):
        lines = [only_prior(trial), lines[0]]
    elif difference["lower"] * difference["upper"] > 0:
        ends = sorted(1 / abs(difference[key]) for key in ("median", "lower", "upper"))
        low, middle, high = (
            number(end, 2) if end < 10 else f"{float(f'{end:.2g}'):,.0f}" for end in ends
        )
        does = "benefit" if benefit_sign(trial) * difference["median"] > 0 else "be harmed"
        lines[-1] += f" About {middle} ({low} to {high}) must be treated for one more to {does}."
    if only_prior(trial) not in ("", lines[0]):
        lines.append(only_prior(trial))
    for row in [] if nothing_to_compare(trial) else _of(found.probabilities, "complier"):
        lines.append(
            f"Complier effect: {_points(_of(found.effects, 'complier')[0])}, with probability of "
            f"benefit {percent_chance(row['benefit'])}. This is {_MEANINGS['complier']}."
        )
    for row in found.patient[:1]:
        lines.append(
            f"By intention to treat, your patient's risk is "
            f"{_rate(row['risk_experimental'])} with {treated} and {_rate(row['risk_control'])} "
            f"with {control}, a difference of {_points(row)}."
        )
    if trial.life_expectancy and found.life_expectancy:
        lines.append(_life_expectancy(trial, trial.life_expectancy, found.life_expectancy[0]))
    if beliefs := _beliefs(trial):
        lines.append(f"Your prior, by intention to treat, is that {listed(beliefs)}.")
    return lines


def _life_expectancy(trial: Trial, life: LifeExpectancy, row: Row) -> str:
    cost, lost = "", life.years_lost
    if lost is not None:
        cost = "is death" if lost == "all" else f"costs {lost:g} year{'s' * (lost != 1)}"
        cost = f" and if {'missing ' * trial.outcome_is_good}the outcome {cost}"
    years = (f"{row[key]:.2f} years with {trial.arm(key).name}" for key in ARMS)
    lower, upper = (number(row[end], 2) for end in ("lower", "upper"))
    choice = f" Against your threshold of {row['threshold']:g} years, this favours "
    return (
        f"Life expectancy, by intention to treat{cost}, is {' and '.join(years)}. The gain"
        f"{', less the burden of treatment,' * bool(life.burden_years)} is "
        f"{number(row['gain'], 2)} years ({lower} to {upper})."
    ) + (f"{choice}{row['recommended']}." if row["recommended"] else "")


def meanings(appraisal: Appraisal) -> str:
    """What each estimand is, and whether the counts contradict full adherence."""
    lines = [f"{ESTIMANDS[name]}: {_MEANINGS[name]}." for name in appraisal.fits]
    for contrast in appraisal.contradictions:
        first, second = (
            f"{_rate((c.events or 0) / (c.followed or 1))} of {c.name}"
            for c in (contrast.deviators, contrast.others)
        )
        lines.append(
            f"The trial contradicts that, so do not rely on the full-adherence rows: the "
            f"outcome occurred in {first}, but in {second} (p = {number(contrast.p, 1)})."
        )
    return " ".join(lines)


def caveats(appraisal: Appraisal) -> list[str]:
    """What the findings rest on."""
    trial, lines = appraisal.trial, []
    steps = {row["concern"]: before for before, row in pairwise(appraisal.concerns)}
    if "median" in (bare := steps.get("+ prior beliefs", {})) and not nothing_to_compare(trial):
        lines.append(
            f"Without your prior, the difference is {_points(bare)}, and the probability of "
            f"benefit {percent_chance(bare['benefit'])}."
        )
    if "thomas" in appraisal.fits and (why := unavailable(trial, "complier")):
        lines.append(f"No complier effect is given, because {why}.")
    if appraisal.extremes and all("benefit" in row for row in appraisal.extremes):
        arms = [arm_cohorts(trial, key)[0] for key in ARMS]
        lost = sum(arm.lost for arm in arms)
        where = "cohort" if any(loss_strata(trial, arm, "itt") for arm in arms) else "arm"
        best, worst = (percent_chance(row["benefit"]) for row in appraisal.extremes)
        stated = any(trial.arm(key).odds_ratio_if_lost is not None for key in ARMS)
        like = "" if stated else f", and taken to be like those followed up in the same {where}"
        lines.append(
            f"{lost:,} {'outcome is' if lost == 1 else 'outcomes are'} missing{like}. The "
            f"probability of benefit is {worst} in the worst case and {best} in the best."
        )
    rows = (
        row for name, fit in appraisal.fits.items() if name != "thomas" for row in fit.parameters
    )
    assumed = list(dict.fromkeys(row["name"] for row in rows if row["status"] == ASSUMPTION))
    if assumed:
        quoted = listed([f'"{name}"' for name in assumed], 4)
        lines.append(f"Assumed, and not learned from this trial: {quoted}.")
    return lines
