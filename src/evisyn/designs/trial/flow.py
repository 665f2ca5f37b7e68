"""The patient-flow diagram: cohorts whose children partition them, and whose counts add up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evisyn.errors import InputError
from evisyn.formats.project.trial_file import Arm, Deviation, Trial

TRIAL = "trial"
ARMS = ("experimental", "control")
OTHER = dict(zip(ARMS, reversed(ARMS), strict=True))
BASELINE = "baseline_care"
DEVIATIONS = ("withdrew", "crossed_over")


@dataclass(frozen=True)
class Cohort:
    """A box of the diagram. `label` goes in the box, and `name` in sentences.

    `adherence` is assigned, continued, withdrew or crossed_over; `follow_up` is open, followed or
    lost. `n` is None if unreported. `events`, if known, are among the `n - lost` followed up.
    """

    id: str
    parent: str | None
    label: str
    name: str
    n: int | None
    events: int | None = None
    lost: int = 0
    arm: str = ""
    adherence: str = ""
    follow_up: str = "open"
    treatment: str = ""
    children: tuple[str, ...] = ()

    @property
    def followed(self) -> int | None:
        return None if self.n is None else self.n - self.lost

    @property
    def slug(self) -> str:
        """The id, as part of a BUGS name."""
        return self.id.replace("/", "_")


def deviations(arm: Arm) -> dict[str, Deviation]:
    return {kind: part for kind in DEVIATIONS if (part := getattr(arm, kind)) is not None}


def cohorts(trial: Trial) -> dict[str, Cohort]:
    """Every cohort by id, parents first. Raises `InputError` if the counts are impossible."""
    total = trial.experimental.n + trial.control.n
    found = [Cohort(TRIAL, None, "Randomised", "all randomised patients", total)]
    for key in ARMS:
        whole, parts = arm_cohorts(trial, key)
        found += [whole] if parts else []
        for part in parts or [whole]:
            given = deviations(trial.arm(key)).get(part.adherence, trial.arm(key))
            found += [part, *(_by_follow_up(part) if given.lost else ())]
    return {
        cohort.id: replace(cohort, children=tuple(c.id for c in found if c.parent == cohort.id))
        for cohort in found
    }


def _by_follow_up(cohort: Cohort) -> Iterator[Cohort]:
    for state, label, n, events, lost in (
        ("followed", "Followed up", cohort.followed, cohort.events, 0),
        ("lost", "Lost to follow-up", cohort.lost, None, cohort.lost),
    ):
        name = f"patients who were {label.lower()} in {cohort.name}"
        identity = f"{cohort.id}/{state}", cohort.id, label, name
        yield Cohort(
            *identity, n, events, lost, cohort.arm, cohort.adherence, state, cohort.treatment
        )


def arm_cohorts(trial: Trial, key: str) -> tuple[Cohort, list[Cohort]]:
    """An arm and its parts by adherence, with every event count that subtraction gives."""
    arm = trial.arm(key)
    whole = Cohort(
        key,
        TRIAL,
        f"Assigned to {arm.name}",
        f"patients assigned to {arm.name}",
        arm.n,
        lost=arm.lost.n if arm.lost else 0,
        arm=key,
        adherence="assigned",
        treatment=key,
    )
    parts = _by_adherence(trial, whole)
    for part in parts or [whole]:
        if part.n is not None and part.lost > part.n:
            raise InputError(
                f"{part.lost:,} patients cannot have been lost to follow-up out of the "
                f"{part.n:,} {part.name}."
            )
    if parts:
        whole = replace(whole, lost=sum(part.lost for part in parts))
    if not whole.followed:
        raise InputError(f"None of the {whole.name} was followed up, so there is no comparison.")
    whole = replace(whole, events=_observed_events(arm, whole, parts))
    for cohort in (whole, *parts):
        if cohort.events is not None and cohort.events > (cohort.followed or 0):
            raise InputError(
                f"There cannot be {cohort.events:,} events among the {cohort.followed:,} "
                f"{cohort.name}{' who were followed up' if cohort.lost else ''}."
            )
    return whole, with_remainder(whole, parts) if parts else []


def _by_adherence(trial: Trial, whole: Cohort) -> list[Cohort]:
    arm, key = trial.arm(whole.arm), whole.arm
    left = deviations(arm)
    if not left:
        if arm.continued:
            raise InputError(f"No {whole.name} left it, so give their events as the arm's events.")
        return []
    phrases = {
        "continued": "continued therapy",
        "withdrew": "withdrew from therapy",
        "crossed_over": f"crossed over to {trial.arm(OTHER[key]).name}",
    }
    untreated = "control" if trial.control_is_baseline_care else BASELINE
    received = {"continued": key, "withdrew": untreated, "crossed_over": OTHER[key]}

    def part(kind: str, n: int | None, events: int | None, lost: int) -> Cohort:
        label = phrases[kind][0].upper() + phrases[kind][1:]
        name = f"patients who {phrases[kind]} in {whole.name}"
        return Cohort(
            f"{key}/{kind}", key, label, name, n, events, lost, key, kind, "open", received[kind]
        )

    parts = [part(kind, d.n, d.events, d.lost.n if d.lost else 0) for kind, d in left.items()]
    for cohort, given in zip(parts, left.values(), strict=True):
        if (given.n is None) == (given.rate is None):
            raise InputError(
                f"Give the number of {cohort.name} (n) or, if it was not reported, a belief about "
                "their share (rate), but not both."
            )
        more = arm.lost or arm.continued or given.lost or given.events is not None or len(left) > 1
        if given.n is None and more:
            raise InputError(
                f"The number of {cohort.name} is needed before that arm can be divided further, "
                "or its parts given events."
            )
    remaining = arm.n - sum(cohort.n or 0 for cohort in parts)
    if remaining < 0:
        what = " and ".join(f"{cohort.n:,} {phrases[cohort.adherence]}" for cohort in parts)
        raise InputError(f"There are only {arm.n:,} {whole.name}, so it cannot be that {what}.")
    events = arm.continued.events if arm.continued else None
    return [
        part("continued", None if parts[0].n is None else remaining, events, whole.lost),
        *parts,
    ]


def _observed_events(arm: Arm, whole: Cohort, parts: Sequence[Cohort]) -> int:
    imputed = arm.imputed_events
    if imputed is None and arm.analysed not in (None, whole.followed):
        advice = (
            "That total includes patients whose outcomes are unknown. Say how many of its events "
            "were assumed for them (imputed_events)."
            if (whole.followed or 0) < arm.analysed <= arm.n
            else "Enter those without an outcome as lost to follow-up."
        )
        raise InputError(
            f"{arm.analysed:,} {whole.name} were analysed, but {whole.followed:,} were followed "
            f"up. {advice}"
        )
    if imputed is not None and imputed > min(whole.lost, arm.events or 0):
        raise InputError(
            f"{imputed:,} events cannot have been imputed among {whole.name}: {whole.lost:,} were "
            f"lost to follow-up, and the total has {arm.events or 0:,} events."
        )
    if arm.events is not None:
        return arm.events - (imputed or 0)
    if not parts or any(part.events is None and part.followed != 0 for part in parts):
        raise InputError(f"Give the number of events among {whole.name} (events).")
    return sum(part.events or 0 for part in parts)


def with_remainder(whole: Cohort, parts: Sequence[Cohort]) -> list[Cohort]:
    """The parts, where the only one without an event count has what is left of the total."""
    if parts[0].n is None:
        return list(parts)
    parts = [replace(part, events=0) if not part.followed else part for part in parts]
    unknown = [part for part in parts if part.events is None]
    given = sum(part.events or 0 for part in parts)
    left, room = (whole.events or 0) - given, sum(part.followed or 0 for part in unknown)
    if not 0 <= left <= room:
        others = f", and only {room:,} other patients were followed up" if left > room > 0 else ""
        raise InputError(
            f"The events do not add up among {whole.name}: the arm has {whole.events:,}, but its "
            f"parts have {given:,}{others}."
        )
    if len(unknown) == 1:
        return [replace(part, events=left) if part in unknown else part for part in parts]
    return parts
