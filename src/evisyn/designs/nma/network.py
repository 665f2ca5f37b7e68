"""Trials and treatments, in an order that depends on the data alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Any, Literal, NamedTuple

import numpy as np

from evisyn.arrays import Bools, Floats, Ints

type Outcome = Literal["binary", "rate", "continuous", "contrast"]
type Pair = tuple[int, int]


class Arm(NamedTuple):
    """Events with the number of people or the exposure; or a mean with its standard error."""

    treatment: str
    value: float
    size: float


@dataclass(frozen=True, eq=False)
class TrialNetwork:
    """Arrays have one entry per arm. A trial's arms are adjacent, and smaller trials come first.

    Effects are sampled relative to treatment 0.
    """

    outcome: Outcome
    treatments: tuple[str, ...]
    studies: tuple[str, ...]
    study: Ints
    treatment: Ints
    value: Floats
    size: Floats

    @property
    def counted(self) -> bool:
        return self.outcome in ("binary", "rate")

    @cached_property
    def starts(self) -> Ints:
        """The first arm of each trial."""
        return np.flatnonzero(np.diff(self.study, prepend=-1))

    @cached_property
    def trials(self) -> list[Ints]:
        """The arms of each trial."""
        return np.split(np.arange(len(self.study)), self.starts[1:])

    @cached_property
    def comparisons(self) -> dict[Pair, list[int]]:
        """The trials that compare each pair of treatments directly, the lower number first."""
        found: dict[Pair, list[int]] = defaultdict(list)
        for trial, arms in enumerate(self.trials):
            for pair in combinations(sorted(self.treatment[arms].tolist()), 2):
                found[pair].append(trial)
        return dict(sorted(found.items()))

    @cached_property
    def crude(self) -> tuple[Floats, Floats]:
        """Each arm's rough value on the linear scale, and its precision. Never used as data."""
        if not self.counted:
            return self.value, self.size**-2
        events = self.value + 0.5
        if self.outcome == "rate":
            return np.log(events / self.size), events
        others = self.size - self.value + 0.5
        return np.log(events / others), 1 / (1 / events + 1 / others)

    def blank(self, arms: Ints) -> bool:
        return is_blank(self.outcome, self.value[arms], self.size[arms])

    def informative(self, arms: Ints) -> bool:
        """Whether these arms, as a trial, say anything about a relative effect."""
        return len(arms) > 1 and not self.blank(arms)

    def components(self, trials: Iterable[Ints]) -> Ints:
        """For each treatment, the first treatment that these groups of arms connect it to."""
        every = np.ones(len(self.study), dtype=bool)
        return self._groups(trials, every, every)

    def bounded(self, trials: Iterable[Ints]) -> Ints:
        """Like `components`, but joining only treatments whose difference has limits both ways.

        An arm with no events shows that its treatment is lower, but not by how much.
        """
        floored = (self.value > 0) | (not self.counted)
        return self._groups(trials, floored, (self.value < self.size) | (self.outcome != "binary"))

    def _groups(self, trials: Iterable[Ints], floored: Bools, capped: Bools) -> Ints:
        reach = np.eye(len(self.treatments))
        everyone, floors, caps = self.treatment.tolist(), floored.tolist(), capped.tolist()
        for arms in trials:
            for a, b in product(arms.tolist(), repeat=2):
                if floors[a] and caps[b]:
                    reach[everyone[a], everyone[b]] = 1
        for _ in range(len(reach).bit_length()):
            reach = np.sign(reach @ reach)
        first: Ints = (reach * reach.T).argmax(axis=1)
        return first


def is_blank(outcome: Outcome, values: Floats, sizes: Floats) -> bool:
    """Whether nobody had an event, or everybody did."""
    nobody = outcome in ("binary", "rate") and not values.any()
    return nobody or (outcome == "binary" and bool((values == sizes).all()))


def network_of(outcome: Outcome, trials: Mapping[str, Sequence[Arm]]) -> TrialNetwork:
    """Neither the order of the rows nor any name affects the numbering, or so any draw."""
    number = _numbering(trials)
    arms = {name: sorted((number[a.treatment], *a[1:]) for a in trials[name]) for name in trials}
    studies = sorted(arms, key=lambda name: (len(arms[name]), arms[name], name))
    table = np.array([(i, *arm) for i, name in enumerate(studies) for arm in arms[name]])
    return TrialNetwork(
        outcome,
        tuple(sorted(number, key=number.__getitem__)),
        tuple(studies),
        table[:, 0].astype(int),
        table[:, 1].astype(int),
        table[:, 2],
        table[:, 3],
    )


def _numbering(trials: Mapping[str, Sequence[Arm]]) -> dict[str, int]:
    """Most trials first; ties go by the treatments' data, then by their neighbours' numbers."""
    homes: dict[str, list[tuple[Arm, Sequence[Arm]]]] = defaultdict(list)
    for arms in trials.values():
        for arm in arms:
            homes[arm.treatment].append((arm, arms))
    number = _ranked({t: (-len(h), sum(len(arms) for _, arms in h)) for t, h in homes.items()})
    while len(set(number.values())) < len(number):
        seen = {
            name: sorted(
                (own[1:], sorted((number[a.treatment], *a[1:]) for a in arms)) for own, arms in home
            )
            for name, home in homes.items()
        }
        refined = _ranked({name: (number[name], seen[name]) for name in homes})
        if refined == number:
            # The data cannot tell these treatments apart, so either order gives the same model.
            ranks = list(number.values())
            chosen = min((rank, name) for name, rank in number.items() if ranks.count(rank) > 1)[1]
            refined = _ranked({name: (number[name], name != chosen) for name in homes})
        number = refined
    return number


def _ranked(keys: Mapping[str, Any]) -> dict[str, int]:
    ordered = sorted(keys.values())
    return {name: ordered.index(key) for name, key in keys.items()}
