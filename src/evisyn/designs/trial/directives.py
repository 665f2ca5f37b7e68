"""What a reader can say about a cohort. Each directive returns a new trial."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from evisyn.designs.trial import flow
from evisyn.designs.trial.checks import (
    ONE_NUMBER,
    SCALES,
    check_belief,
    check_direction,
    checked,
    cost_question,
)
from evisyn.designs.trial.flow import DEVIATIONS, TRIAL, Cohort
from evisyn.designs.trial.states import REFUSALS, refusal, state
from evisyn.errors import FieldError, InputError
from evisyn.formats.project.toml_files import problems_in
from evisyn.formats.project.trial_file import Trial
from evisyn.phrases import did_you_mean

LABELS = {
    "withdraw": "Some withdrew from therapy",
    "cross_over": "Some crossed over",
    "lose": "Some were lost to follow-up",
    "give_events": "Enter the events",
    "misclassify": "The outcome may be misclassified",
    "edit": "Change the details",
    "selection": "The patients were selected",
    "imbalance": "The arms differed at baseline",
    "credibility": "The trial may be biased",
    "priors": "State prior beliefs",
    "patient": "Describe my patient",
    "life_expectancy": "Work out life expectancy",
}

# Each form's fields: the key in the trial file, its label, and an example. A star marks a need.
_FORMS: dict[str, tuple[tuple[str, str, str], ...]] = {
    "deviation": (
        ("n", "Number of patients", ""),
        ("events", "Events among them, if reported", ""),
        ("rate", "If the number was not reported, their share", "about 10%, surely under 25%"),
        ("retained_effect", "Share of the assigned therapy's effect that they kept", "0%"),
    ),
    "misclassify": (
        ("sensitivity", "Share of true events that were recorded", "about 90%, surely over 80%"),
        ("specificity", "Share of the others recorded as event-free", "about 99%, surely over 98%"),
    ),
    "trial": (
        ("title", "Title", ""),
        ("outcome*", "Outcome", "death"),
        ("outcome_is_good", "The outcome is desirable, such as a cure", ""),
        ("control_is_baseline_care", "The control is placebo or usual care", ""),
    ),
    "arm": (("name*", "Treatment", ""), ("n*", "Number randomised", ""), ("events", "Events", "")),
    "selection": (
        (
            "risk_odds_ratio",
            "Odds of the outcome, trial over target population",
            "between 0.5 and 1",
        ),
        (
            "effect_ratio",
            "Treatment odds ratio, trial over target population",
            "between 0.8 and 1.25",
        ),
    ),
    "imbalance": (
        ("factor*", "Risk factor", "diabetes"),
        ("experimental*", "Share with it in the experimental arm", "20%"),
        ("control*", "Share with it in the control arm", "25%"),
        ("odds_ratio*", "Odds of the outcome, with it over without", "about 2, surely under 3"),
        ("target", "Share with it in the target population", ""),
    ),
    "credibility": (
        ("bias", "Odds ratio as reported, over the true one", "about 0.9, surely over 0.7"),
        ("weight", "Or the weight to give the trial's outcomes", "50%"),
    ),
    "priors": (
        ("control_risk", "Risk if assigned the control", "about 10%, surely under 25%"),
        ("odds_ratio", "Odds ratio, by intention to treat", "about 1, surely over 0.5"),
        ("experimental_risk", "Or the risk if assigned the treatment", ""),
        ("baseline_care_risk", "Risk on neither, if the control is active", ""),
        ("hoped_odds_ratio", "Odds ratio that an optimist expects", "0.7"),
    ),
    "patient": (
        ("baseline_risk", "My patient's risk on the control", "about 15%, surely under 30%"),
        ("important_difference", "Smallest difference in risk that matters", "1%"),
    ),
    "life_expectancy": (
        ("follow_up_days*", "Length of follow-up, in days", "90"),
        ("years_if_alive*", "Further years of life for a patient who does well", "10"),
        ("years_lost", 'Years lost by one who does badly, or "all" for death', "2"),
        ("burden_years", "Burden of treatment, in years of life", "0"),
        ("threshold_years", "Smallest gain worth treating for, in years", "0"),
    ),
}
_KINDS = {
    **dict.fromkeys(("n", "events"), "count"),
    **dict.fromkeys(("title", "outcome", "name", "factor"), "text"),
    **dict.fromkeys(("outcome_is_good", "control_is_baseline_care"), "flag"),
    **SCALES,
    **dict.fromkeys(ONE_NUMBER, "number"),
}


@dataclass(frozen=True)
class Field:
    """One input of a directive, with its present `value` and its `table` in the trial file.

    `kind` is count, number, text or flag; or proportion or ratio, which `read_prior` reads.
    """

    name: str
    label: str
    kind: str
    required: bool
    example: str
    table: tuple[str, ...]
    value: float | str | bool | None = None


@dataclass(frozen=True)
class Option:
    """A directive on a cohort. It is permitted if `refusal` is None, and `undo` can remove it
    if it is `removable`."""

    directive: str
    label: str
    refusal: str | None
    fields: tuple[Field, ...] = ()
    removable: bool = False


def new_trial(
    outcome: str, experimental: Mapping[str, Any], control: Mapping[str, Any], **more: Any
) -> Trial:
    """A trial from each arm's `name`, `n` and `events`, and any `more` keys of the trial file."""
    return from_dict({"outcome": outcome, "experimental": experimental, "control": control, **more})


def from_dict(table: Mapping[str, Any]) -> Trial:
    """A trial from the keys of the trial file."""
    try:
        return checked(Trial.model_validate(dict(table)))
    except ValidationError as error:
        raise InputError(problems_in(error)) from None


def options(trial: Trial, cohort: str) -> list[Option]:
    """Every directive, with its fields if it is permitted on this cohort, or else the reason."""
    chosen = _cohort(trial, cohort)
    return [_option(trial, chosen, directive) for directive in REFUSALS]


def apply(trial: Trial, cohort: str, directive: str, /, **values: object) -> Trial:
    """The trial after a directive. Values may be text; an empty one clears its field."""
    chosen = _cohort(trial, cohort)
    fields = {field.name: field for field in _permitted(trial, chosen, directive).fields}
    table: dict[str, Any] = trial.to_dict()
    if chosen.arm and directive != "misclassify":
        _settle(table[chosen.arm], trial, chosen.arm)
    for name in sorted(values.keys() - fields.keys()):
        raise InputError(f"{directive} takes {', '.join(fields)}, but not {name}.")
    for field in fields.values():
        value = values.get(field.name, field.value)
        if value is None or (isinstance(value, str) and not value.strip()):
            if field.required:
                raise FieldError(f"{field.label} is needed.", field.name)
            _within(table, field.table).pop(field.name, None)
        else:
            _within(table, field.table)[field.name] = value
    if table["outcome"] != trial.outcome:
        # These were said of another outcome.
        table.get("life_expectancy", {}).pop("years_lost", None)
        if "outcome_is_good" not in values:
            del table["outcome_is_good"]
    try:
        changed = Trial.model_validate(_without_empty(table, keep=DEVIATIONS))
    except ValidationError as error:
        raise FieldError(problems_in(error), str(error.errors()[0]["loc"][-1])) from None
    try:
        check_direction(changed)
    except InputError as error:
        raise FieldError(str(error), "outcome_is_good") from None
    if directive == "life_expectancy" and (question := cost_question(changed)):
        raise FieldError(question, "years_lost")
    for field in fields.values():
        belief = _within(table, field.table).get(field.name)
        if field.name in SCALES and belief is not None:
            try:
                check_belief(field.name, belief)
            except InputError as error:
                raise FieldError(str(error), field.name) from None
    return checked(changed)


def undo(trial: Trial, cohort: str, directive: str = "edit") -> Trial:
    """The trial without a concern or, by default, without a cohort and its descendants."""
    chosen = _cohort(trial, cohort)
    option = _permitted(trial, chosen, directive)
    if not option.removable:
        raise InputError(f'There is nothing to remove under "{option.label}" for {chosen.name}.')
    table: dict[str, Any] = trial.to_dict()
    path = option.fields[0].table
    del _within(table, path[:-1])[path[-1]]
    if directive == "edit":
        arm = table[chosen.arm]
        _settle(arm, trial, chosen.arm, removed=path[-1])
        if not any("lost" in part for part in (arm, *(arm.get(kind, ()) for kind in DEVIATIONS))):
            arm.pop("odds_ratio_if_lost", None)
    return from_dict(table)


def _cohort(trial: Trial, cohort: str) -> Cohort:
    known = flow.cohorts(trial)
    if cohort not in known:
        raise InputError(f"There is no cohort {cohort}. There are: {', '.join(known)}.")
    return known[cohort]


def _permitted(trial: Trial, cohort: Cohort, directive: str) -> Option:
    if directive not in REFUSALS:
        raise InputError(f"There is no directive {directive}.{did_you_mean(directive, REFUSALS)}")
    option = _option(trial, cohort, directive)
    if option.refusal:
        raise InputError(option.refusal)
    return option


def _option(trial: Trial, cohort: Cohort, directive: str) -> Option:
    label = LABELS[directive]
    if directive == "misclassify":
        label += " in this arm" if cohort.arm else " in both arms alike"
    if why := refusal(directive, state(trial, cohort)):
        return Option(directive, label, why)
    table: dict[str, Any] = trial.to_dict()
    fields = _fields(cohort, directive)
    if cohort.arm:
        _settle(table[cohort.arm], trial, cohort.arm)
    entered = bool(_within(table, fields[0].table))
    fixture = directive == "give_events" or (directive == "edit" and cohort.parent in (None, TRIAL))
    filled = tuple(replace(f, value=_within(table, f.table).get(f.name)) for f in fields)
    return Option(directive, label, None, filled, entered and not fixture)


def _fields(cohort: Cohort, directive: str) -> list[Field]:
    def form(rows: tuple[tuple[str, str, str], ...], *table: str) -> list[Field]:
        names = [row[0].removesuffix("*") for row in rows]
        return [
            Field(name, label, _KINDS.get(name, "number"), key != name, example, table)
            for name, (key, label, example) in zip(names, rows, strict=True)
        ]

    arm = (cohort.arm,) if cohort.arm else ()
    own = (*arm, cohort.adherence) if cohort.adherence in DEVIATIONS else arm
    if directive == "lose" or (directive == "edit" and cohort.follow_up == "lost"):
        odds = "Odds of the outcome in this arm, lost over followed", "about 1, surely under 4"
        count = form((("n*", "Number lost", ""),), *own, "lost")
        return count + form((("odds_ratio_if_lost", *odds),), *arm)
    if directive in ("withdraw", "cross_over"):
        return form(_FORMS["deviation"], *arm, DEVIATIONS[directive == "cross_over"])
    if directive == "give_events":
        table = (*arm, "continued") if cohort.adherence == "continued" else own
        return form((("events", "Events among those followed up", ""),), *table)
    if directive == "misclassify":
        return form(_FORMS[directive], *arm, "misclassification")
    if directive == "edit":
        return form(_FORMS[("trial", "arm", "deviation")[len(own)]], *own)
    return form(_FORMS[directive], directive)


def _within(table: dict[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
    for key in path:
        table = table.setdefault(key, {})
    return table


def _without_empty(table: dict[str, Any], keep: tuple[str, ...]) -> dict[str, Any]:
    inner = {k: _without_empty(v, keep) if isinstance(v, dict) else v for k, v in table.items()}
    return {key: value for key, value in inner.items() if value != {} or key in keep}


def _settle(arm: dict[str, Any], trial: Trial, key: str, removed: str = "") -> None:
    """Restate an arm's events in the terms that stay true when its cohorts change."""
    whole, parts = flow.arm_cohorts(trial, key)
    arm["events"] = whole.events
    for stale in ("analysed", "imputed_events"):
        arm.pop(stale, None)
    if "continued" in arm and (removed in DEVIATIONS or all(p.events is not None for p in parts)):
        del arm["continued"]
        for part in parts[1:]:
            if part.adherence in arm and part.events is not None:
                arm[part.adherence]["events"] = part.events
