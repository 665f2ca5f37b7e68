"""Which effects a trial's flow allows, and the groups of patients that each tells apart."""

from dataclasses import replace

from evisyn.designs.trial.flow import (
    ARMS,
    BASELINE,
    Cohort,
    arm_cohorts,
    deviations,
    with_remainder,
)
from evisyn.errors import InputError
from evisyn.formats.project.trial_file import Trial

# The last is by THOMAS's rule, from which it has its key.
ESTIMANDS = {"itt": "Intention to treat", "complier": "Complier effect", "thomas": "Full adherence"}


def groups(trial: Trial, key: str, estimand: str) -> list[Cohort]:
    """An arm's patients, with the cohorts that share one risk merged. Adherers come first."""
    whole, parts = arm_cohorts(trial, key)
    if estimand == "itt" or not parts:
        return [whole]
    given = deviations(trial.arm(key))
    merged: dict[tuple[str, str], Cohort] = {}
    for part in parts:
        if part.n == 0 and part.adherence in given:
            continue
        partial = part.adherence in given and given[part.adherence].retained_effect is not None
        apart = partial and estimand == "thomas" and part.treatment != key
        kind = (part.treatment, part.adherence if apart else "")
        merged[kind] = _joined(merged[kind], part, whole) if kind in merged else part
    return [whole] if len(merged) == 1 else with_remainder(whole, list(merged.values()))


def _joined(first: Cohort, second: Cohort, whole: Cohort) -> Cohort:
    did = "did not cross over" if first.adherence == "continued" else "withdrew or crossed over"
    known = first.events is not None and second.events is not None
    return replace(
        first,
        name=f"patients who {did} in {whole.name}",
        n=(first.n or 0) + (second.n or 0),
        events=(first.events or 0) + (second.events or 0) if known else None,
        lost=first.lost + second.lost,
    )


def loss_strata(trial: Trial, group: Cohort, estimand: str) -> list[Cohort]:
    """The parts of a group whose losses must be kept apart, with the remainder first; or none.

    Those who change treatment are often both sicker and more often lost. Pooled with the rest,
    their lost would be given the risk of the healthier patients. Full adherence denies any such
    difference.
    """
    parts = arm_cohorts(trial, group.arm)[1]
    members = [part for part in parts if estimand == "itt" or part.treatment == group.treatment]
    apart = [part for part in members[1:] if part.followed and part.events is not None]
    if estimand == "thomas" or group.events is None or not (apart and group.lost):
        return []
    rest = replace(
        group,
        id=f"{group.id}/others",
        name=f"the other {group.name}",
        n=(group.n or 0) - sum(part.n or 0 for part in apart),
        events=group.events - sum(part.events or 0 for part in apart),
        lost=group.lost - sum(part.lost for part in apart),
    )
    return [rest, *apart] if rest.followed else []


def unavailable(trial: Trial, estimand: str) -> str | None:
    """Why the trial cannot give this estimand, or None if it can."""
    if estimand == "itt":
        return None
    arms = [groups(trial, key, estimand) for key in ARMS]
    left = [part for parts in arms for part in parts[1:]]
    if not left:
        return "nobody is known to have changed treatment"
    if any(parts[0].followed == 0 for parts in arms):
        return "in one arm, nobody who kept to their treatment was followed up"
    if estimand == "thomas":
        return None
    if any(part.treatment == BASELINE for part in left):
        return "with an active control, those who withdrew had a third treatment"
    if any(part.events is None or not part.followed for part in left):
        return "the outcomes of those who changed treatment are not given"
    if sum((part.n or 0) / trial.arm(part.arm).n for part in left) >= 1:
        return "assignment did not make patients more likely to take their assigned treatment"
    return None


def nothing_to_compare(trial: Trial) -> bool:
    """Whether nobody had the outcome, or everybody did."""
    arms = [arm_cohorts(trial, key)[0] for key in ARMS]
    return all(arm.events == 0 for arm in arms) or all(arm.events == arm.followed for arm in arms)


def estimands(trial: Trial) -> list[str]:
    """The estimands that the trial can give, intention to treat first."""
    return [estimand for estimand in ESTIMANDS if unavailable(trial, estimand) is None]


def require_estimand(trial: Trial, estimand: str) -> None:
    if estimand not in ESTIMANDS:
        raise InputError(f"The estimand is {estimand}, but must be one of {', '.join(ESTIMANDS)}.")
    if why := unavailable(trial, estimand):
        raise InputError(f"{ESTIMANDS[estimand]} cannot be given for this trial, because {why}.")
