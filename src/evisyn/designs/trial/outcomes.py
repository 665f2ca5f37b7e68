"""The outcomes of a registry record that are certainly counts of patients."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor

from evisyn.designs.trial.checks import CROSSOVER, NOT_RANDOMISED
from evisyn.errors import InputError
from evisyn.formats.registry import Category, Entry, Measure, OutcomeClass, Record

_PEOPLE = r"(participants?|patients?|subjects?|people|persons?|children|infants|women|men)"
_COUNT = re.compile(rf"((number|count|no\.?) of )?{_PEOPLE}( with .*)?")
_SHARE = re.compile(
    rf"(percent(?:age)?|%|proportion)( \(%\))?( of)? {_PEOPLE}( (with|that|who) .*)?"
)
_ESTIMATE = re.compile(r"kaplan|cumulative incidence|probability", re.I)
_SURVIVAL = re.compile(r"survival|\b(PFS|EFS|DFS|OS)\b|-free\b", re.I)
_MISSING = re.compile(
    r"(data )?(missing|unknown|not (reported|assessed|available|done)|lost to)\b", re.I
)
_UNASSIGNED = re.compile(r"\b(not|non|un)[- ]?(assigned|randomi[sz]ed|randomly)", re.I)


@dataclass(frozen=True)
class Tally:
    """A group's `events` among `n` patients with an outcome."""

    group: str
    events: int
    n: int


@dataclass(frozen=True)
class Outcome:
    """A usable outcome, numbered from 1. `cautions` are for the user to check."""

    number: int
    title: str
    kind: str
    time_frame: str
    tallies: tuple[Tally, ...]
    population: str = ""
    cautions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcomes:
    usable: tuple[Outcome, ...]
    unusable: tuple[tuple[str, str], ...]
    """Titles, each with its reason."""


class _UnusableError(Exception):
    pass


def whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\d{1,9}", text) else None


def mentions_unassigned(text: str) -> bool:
    return bool(_UNASSIGNED.search(text))


def counts_behind(share: str, n: int, whole: int) -> range:
    """Every count out of `n` that rounds to `share`, itself out of `whole` (1 or 100)."""
    half = Fraction(1, 2 * 10 ** len(share.partition(".")[2]))
    low, high = ((Fraction(share) + side * half) * n / whole for side in (-1, 1))
    return range(max(ceil(low), 0), min(floor(high), n) + 1)


def check_design(record: Record) -> None:
    design, name = record.design.upper(), record.nct_id
    if record.allocation.upper() != "RANDOMIZED":
        unsaid = "The record does not say that patients were randomised, as they must have been."
        raise InputError(f"{name}: {NOT_RANDOMISED if record.allocation else unsaid}")
    if design != "PARALLEL":
        words = design.lower().replace("_", " ") or "not stated"
        other = f"The design is {words}, but only parallel trials can be appraised."
        raise InputError(f"{name}: {CROSSOVER if design == 'CROSSOVER' else other}")
    if record.flow is None:
        raise InputError(f"{name}: The record has no results yet.")


def outcomes_of(record: Record) -> Outcomes:
    """Raises `InputError` if the trial's design cannot be appraised."""
    check_design(record)
    usable: list[Outcome] = []
    unusable: list[tuple[str, str]] = []
    for measure in [*record.measures, *_deaths(record)]:
        try:
            whole = _unit(measure)
        except _UnusableError as error:
            unusable.append((measure.title, str(error)))
            continue
        for part in measure.classes:
            for category in part.categories:
                title = ": ".join(filter(None, (measure.title, part.title, category.title)))
                try:
                    tallies, cautions = _tallies(measure, part, category, whole)
                except _UnusableError as error:
                    unusable.append((title, str(error)))
                    continue
                about = measure.type.lower().replace("_", " "), measure.time_frame
                population = measure.population_description
                usable.append(
                    Outcome(len(usable) + 1, title, *about, tallies, population, cautions)
                )
    return Outcomes(tuple(usable), tuple(unusable))


def _deaths(record: Record) -> Iterator[Measure]:
    """All-cause mortality is in the safety tables. Here it takes the form of any other outcome."""
    groups = record.adverse_events.event_groups
    if any(group.deaths_num_affected for group in groups):
        at_risk = [{"groupId": g.id, "value": g.deaths_num_at_risk} for g in groups]
        died = [{"groupId": g.id, "value": g.deaths_num_affected} for g in groups]
        yield Measure.model_validate(
            {
                "type": "SAFETY",
                "title": "death from any cause",
                "timeFrame": record.adverse_events.time_frame,
                "paramType": "COUNT_OF_PARTICIPANTS",
                "groups": groups,
                "denoms": [{"units": "Participants", "counts": at_risk}],
                "classes": [{"categories": [{"measurements": died}]}],
            }
        )


def _unit(measure: Measure) -> int | None:
    """None for a count; otherwise what the shares are out of."""
    unit = measure.unit_of_measure.lower()
    if measure.reporting_status != "POSTED" or not measure.classes:
        raise _UnusableError("no results are posted")
    if measure.type_units_analyzed:
        raise _UnusableError(f"it counts {measure.type_units_analyzed}, not patients")
    if measure.param_type == "COUNT_OF_PARTICIPANTS":
        return None
    if measure.param_type == "NUMBER":
        if _COUNT.fullmatch(unit):
            return None
        if _ESTIMATE.search(f"{unit} {measure.title} {measure.description}"):
            raise _UnusableError("it is estimated from times to an event, and is not a count")
        if share := _SHARE.fullmatch(unit):
            return 1 if share[1] == "proportion" else 100
    raise _UnusableError("it is not a number or share of patients")


def _by_group(entries: Sequence[Entry]) -> dict[str, str]:
    return {entry.group_id: entry.value for entry in entries}


def _tallies(
    measure: Measure, part: OutcomeClass, category: Category, whole: int | None
) -> tuple[tuple[Tally, ...], tuple[str, ...]]:
    if _MISSING.match(category.title or part.title):
        raise _UnusableError("it counts missing outcomes")
    people = [d for d in part.denoms or measure.denoms if d.units.lower() == "participants"]
    sizes = _by_group(people[0].counts) if people else {}
    # The answers are the categories of one row, or else rows that have one value each.
    in_rows = all(len(row.categories) == 1 for row in measure.classes)
    rows = measure.classes if in_rows else (part,)
    answers = [(one.title or row.title, one) for row in rows for one in row.categories]
    missing = [(title, one) for title, one in answers if _MISSING.match(title)]
    tallies, why = [], "fewer than two randomised groups have a result"

    def count(of: Category, group: str, n: int) -> int | None:
        nonlocal why
        text = _by_group(of.measurements).get(group, "")
        if whole is None or not re.fullmatch(r"\d{1,9}(\.\d{1,12})?", text):
            return whole_number(text)
        counts = counts_behind(text, n, whole)
        shown = f"{text}{'%' * (whole == 100)} of {n}"
        if not counts:
            raise _UnusableError(f"no count gives {shown}, so it is not a simple share")
        if len(counts) > 1:
            why = f"{shown} could be any count from {counts[0]} to {counts[-1]}"
        return counts[0] if len(counts) == 1 else None

    groups = [(g, n) for g in measure.groups if (n := whole_number(sizes.get(g.id, "")))]
    groups = [(group, n) for group, n in groups if not mentions_unassigned(group.title)]
    cautions = [
        f'Patients counted as "{name}" are taken to have no outcome.' for name, _ in missing
    ]
    # Rows may also be separate outcomes, such as visits. Only one outcome's answers add up.
    if (
        in_rows
        and missing
        and any(sum(count(one, group.id, n) or 0 for _, one in answers) != n for group, n in groups)
    ):
        cautions = [f'Those counted as "{name}" may have no outcome: check.' for name, _ in missing]
        missing = []
    for group, n in groups:
        events = count(category, group.id, n)
        absent = [count(one, group.id, n) for _, one in missing]
        if events is None or None in absent:
            continue
        n -= sum(filter(None, absent))
        if events > n:
            raise _UnusableError("it has more events than patients")
        tallies += [Tally(group.title or group.id, events, n)] if n else []
    if len(tallies) < 2:
        raise _UnusableError(why)
    if whole is not None:
        cautions.append("The events are the only counts that round to the reported shares.")
        if _SURVIVAL.search(measure.title):
            cautions.append("The shares may be survival estimates that match counts by chance.")
    return tuple(tallies), tuple(cautions)
