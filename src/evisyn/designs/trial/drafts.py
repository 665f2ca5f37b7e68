"""A draft trial from a registry record. What the record does not state, the user must."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evisyn.designs.trial.directives import from_dict
from evisyn.designs.trial.flow import ARMS
from evisyn.designs.trial.outcomes import (
    Outcome,
    Tally,
    mentions_unassigned,
    outcomes_of,
    whole_number,
)
from evisyn.errors import InputError
from evisyn.formats.project.trial_file import Trial
from evisyn.formats.registry import Group, Milestone, Period, Record
from evisyn.phrases import option

_INACTIVE = ("PLACEBO_COMPARATOR", "SHAM_COMPARATOR", "NO_INTERVENTION")
_MOSTLY = 0.75


@dataclass(frozen=True)
class OpenChoice:
    """A choice that `draft_trial` needs, under the keyword `name`. No suggestion is assumed."""

    name: str
    text: str
    choices: tuple[str, ...]
    suggestion: str | None = None


class UnansweredError(InputError):
    def __init__(self, questions: Sequence[OpenChoice]) -> None:
        self.questions = tuple(questions)
        parts = ["The record leaves some choices to you."]
        for question in self.questions:
            choices = ", ".join(f'{i} "{choice}"' for i, choice in enumerate(question.choices, 1))
            likely = f'; probably "{question.suggestion}"' if question.suggestion else ""
            parts.append(f"{question.text} Give {option(question.name)}: {choices}{likely}.")
        super().__init__(" ".join(parts))


def _same(first: str, second: str, *, loosely: bool = False) -> bool:
    if loosely:
        first, second = (re.sub(r"\(.*?\)", "", title) for title in (first, second))
    return first.casefold().split() == second.casefold().split()


def _only(items: Sequence[str]) -> str | None:
    return items[0] if len(items) == 1 else None


class _Choices:
    def __init__(self) -> None:
        self.open: list[OpenChoice] = []

    def pick(self, question: OpenChoice, given: str | int | None) -> int:
        """The index of the answer, given by title or by number; -1 if there is none yet."""
        if given is None or not str(given).strip():
            self.open.append(question)
            return -1
        named = [i for i, choice in enumerate(question.choices) if _same(choice, str(given))]
        if len(named) == 1 and isinstance(given, str):
            return named[0]
        number = whole_number(str(given).strip()) or 0
        if not 1 <= number <= len(question.choices):
            raise UnansweredError([question])
        return number - 1


def _arm_type(record: Record, title: str, *, loosely: bool = False) -> str | None:
    return _only([arm.type for arm in record.arms if _same(arm.label, title, loosely=loosely)])


def draft_trial(
    record: Record,
    outcome: int,
    *,
    event: str | None = None,
    experimental: str | int | None = None,
    control: str | int | None = None,
    experimental_flow: str | int | None = None,
    control_flow: str | int | None = None,
    unanalysed: str | None = None,
) -> Trial:
    """A trial for one numbered outcome, with notes on what to check.

    `event` is "bad" or "good". `experimental` and `control` are the outcome's groups, and the
    `_flow` arguments their groups in the participant flow. `unanalysed` says whether starters
    without an outcome were "lost" or "excluded". `UnansweredError` lists those that are needed.
    """
    usable = outcomes_of(record).usable
    if not 1 <= outcome <= len(usable):
        raise InputError(
            f"{record.nct_id} has {len(usable)} usable outcomes, and no number {outcome}."
        )
    chosen, choices = usable[outcome - 1], _Choices()
    assert record.flow is not None
    groups = [group for group in record.flow.groups if not mentions_unassigned(group.title)]
    titles, flow_titles = tuple(t.group for t in chosen.tallies), tuple(g.title for g in groups)
    good = choices.pick(OpenChoice("event", "Is the outcome bad or good?", ("bad", "good")), event)
    tallies, flows = [], []
    for key, given, flow, types in (
        ("experimental", experimental, experimental_flow, ("EXPERIMENTAL",)),
        ("control", control, control_flow, (*_INACTIVE, "ACTIVE_COMPARATOR")),
    ):
        stated = _only([t for t in titles if _arm_type(record, t) in types])
        likely = _only([t for t in titles if _arm_type(record, t, loosely=True) in types])
        unique = sum(arm.type in types for arm in record.arms) == 1
        if given is None and unique and len(titles) == len(record.arms) == 2:
            given = stated
        index = choices.pick(
            OpenChoice(key, f"Which group is the {key} arm?", titles, likely), given
        )
        if index < 0:
            continue
        title = titles[index]
        like = _only([other for other in flow_titles if _same(other, title, loosely=True)])
        text = f'Which group of the participant flow is "{title}"?'
        if flow is None:
            flow = _only([other for other in flow_titles if _same(other, title)])
        flows.append(choices.pick(OpenChoice(f"{key}_flow", text, flow_titles, like), flow))
        tallies.append(chosen.tallies[index])
    if choices.open:
        raise UnansweredError(choices.open)
    if tallies[0] is tallies[1] or flows[0] == flows[1]:
        raise InputError("The two arms must be different groups of patients.")
    return _draft(
        record, chosen, bool(good), tallies, [groups[index] for index in flows], unanalysed
    )


def _count(milestone: Milestone, group: Group) -> int:
    entries = (*milestone.achievements, *milestone.reasons)
    return sum(whole_number(e.num_subjects) or 0 for e in entries if e.group_id == group.id)


def _started(period: Period, group: Group) -> int:
    return sum(_count(m, group) for m in period.milestones if m.type.upper() == "STARTED")


def _excluded(started: list[int], tallies: list[Tally], unanalysed: str | None) -> bool:
    """A few starters without an outcome are proposed as lost. Many suggest a subgroup."""
    pairs = [(tally.n, n) for tally, n in zip(tallies, started, strict=True)]
    if unanalysed is None and all(analysed >= _MOSTLY * n for analysed, n in pairs):
        return False
    text = (
        f"Only {' and '.join(f'{analysed:,} of {n:,}' for analysed, n in pairs)} were analysed. "
        "Were the others lost, or excluded because the outcome concerns a subgroup?"
    )
    question = OpenChoice("unanalysed", text, ("lost", "excluded"))
    if not unanalysed:
        raise UnansweredError([question])
    return bool(_Choices().pick(question, unanalysed))


def _draft(
    record: Record,
    outcome: Outcome,
    good: bool,
    tallies: list[Tally],
    groups: list[Group],
    unanalysed: str | None,
) -> Trial:
    assert record.flow is not None
    period = next((p for p in record.flow.periods if any(_started(p, g) for g in groups)), None)
    if period is None or not all(_started(period, group) for group in groups):
        both = " and ".join(f'"{group.title}"' for group in groups)
        raise InputError(f"{both} did not start together, so they are not two randomised arms.")
    excluded = _excluded([_started(period, group) for group in groups], tallies, unanalysed)
    notes = ["A draft from the registry. Check it against the trial's report.", *outcome.cautions]
    notes += [f"Time frame: {outcome.time_frame}"] if outcome.time_frame else []
    notes += [f"Analysed: {outcome.population}"] if outcome.population else []
    if len(record.flow.periods) > 1:
        notes.append(
            f'The arms are those who started "{period.title}". Check that they were randomised.'
        )
    if record.flow.type_units_analyzed:
        notes.append(
            f"The record assigns {record.flow.type_units_analyzed}. Any clustering is ignored."
        )
    texts = [text for group in record.flow.groups for text in (group.title, group.description)]
    if any(map(mentions_unassigned, [*texts, *(measure.title for measure in record.measures)])):
        notes.append(
            "Some patients in this record were not randomised. Check that neither arm has any."
        )
    table: dict[str, Any] = {}
    for key, tally, group in zip(ARMS, tallies, groups, strict=True):
        table[key] = _arm(period, tally, group, notes, excluded)
    kind = _arm_type(record, groups[1].title)
    if kind not in (*_INACTIVE, "ACTIVE_COMPARATOR"):
        notes.append(
            "Before entering withdrawals, check control_is_baseline_care: the record is unclear."
        )
    return from_dict(
        {
            "title": record.title[:300] or record.nct_id,
            "source": f"ClinicalTrials.gov {record.nct_id}",
            "notes": notes,
            "outcome": outcome.title if len(outcome.title) <= 300 else f"…{outcome.title[-299:]}",
            "outcome_is_good": good,
            "control_is_baseline_care": kind != "ACTIVE_COMPARATOR",
            **table,
        }
    )


def _arm(
    period: Period, tally: Tally, group: Group, notes: list[str], excluded: bool
) -> dict[str, Any]:
    started, name = _started(period, group), group.title
    missing = started - tally.n
    if missing < 0:
        raise InputError(
            f'{tally.n:,} were analysed in "{tally.group}", but only {started:,} started "{name}". '
            "They cannot be the same patients."
        )
    if missing and excluded:
        notes.append(f"{name}: the outcome concerns {tally.n:,} of the {started:,} who started.")
        return {"name": name[:300], "n": tally.n, "events": tally.events}
    if missing:
        notes.append(
            f"{name}: {started:,} started and {tally.n:,} have an outcome, so {missing:,} are "
            "proposed as lost. Take any who were ineligible out of both n and lost."
        )
    left = {m.type: n for m in period.drop_withdraws if (n := _count(m, group))}
    lost = sum(n for reason, n in left.items() if "lost to" in reason.lower())
    if lost > missing:
        notes.append(
            f"{name}: {lost:,} were lost to follow-up, but {missing:,} lack an outcome, so some "
            "outcomes may have been assumed. If so, enter lost and imputed_events."
        )
    if left:
        reasons = "; ".join(f"{reason} {n:,}" for reason, n in left.items())
        notes.append(
            f"{name}: not entered, since the record does not say who left therapy: {reasons}."
        )
    arm = {"name": name[:300], "n": started, "events": tally.events}
    return arm | {"lost": {"n": missing}} if missing else arm
