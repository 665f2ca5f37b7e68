"""The parameters to consider learning: those named, or the most promising."""

from collections.abc import Sequence

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.evidence.base import NUMBERS_AT_ONCE, Evidence, usable
from evisyn.phrases import split_names
from evisyn.questions.voi.evppi import Group
from evisyn.questions.voi.losses import centre
from evisyn.questions.voi.problem import Problem, group_members


def named_groups(given: Sequence[str | Sequence[str]], evidence: Evidence) -> list[Group]:
    """A name gives each of its elements alone. A list, or "a,b", is learned together."""
    groups: list[Group] = []
    for item in given:
        if isinstance(item, str):
            if len(split_names(item)) == 1 or evidence.has(item):
                groups += ((name,) for name in evidence.names([item.strip()]))
                continue
            item = group_members(item)
        group = tuple(evidence.names(item))
        if not group:
            raise InputError("A group of parameters is empty.")
        if len(group) > evidence.count / 10:
            raise InputError(
                f"A group of {len(group):,} parameters needs at least {10 * len(group):,} draws, "
                f"but there are {evidence.count:,}."
            )
        groups.append(group)
    return list(dict.fromkeys(groups))


def default_groups(evidence: Evidence, problem: Problem) -> tuple[list[Group], int]:
    """The most promising parameters, each alone, and how many there were to choose from."""
    candidates = evidence.candidates([name for part in problem.parts for name in part.names])
    scores, most = np.full(len(candidates), -1.0), evidence.most_reported
    thinned = slice(None, None, max(evidence.count // 10_000, 1))
    outputs = np.array([values[thinned] for values in problem.outputs.values()])
    step = max(NUMBERS_AT_ONCE // evidence.count, 1)
    for start in range(0, len(candidates), step):
        values = evidence.values(candidates[start : start + step])
        fine = np.flatnonzero(usable(values))
        fine = fine[values.max(axis=1)[fine] > values.min(axis=1)[fine]]
        scores[start + fine] = (
            _promise(values[fine, thinned], outputs) if len(candidates) > most and len(fine) else 0
        )
    kept = np.sort(np.argsort(-scores, kind="stable")[:most])
    return [(candidates[i],) for i in kept if scores[i] >= 0], int((scores >= 0).sum())


def _promise(inputs: Floats, outputs: Floats) -> Floats:
    """A rough, quick score of each input: the most variance that a parabola explains."""

    def unit(rows: Floats) -> Floats:
        rows = centre(rows)
        rows /= np.abs(rows).max(axis=1, keepdims=True) + 1e-300
        return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300))

    lines, targets = unit(inputs), unit(outputs).T
    arches = centre(lines**2)
    arches = unit(arches - lines * (arches * lines).sum(axis=1, keepdims=True))
    return np.asarray(((lines @ targets) ** 2 + (arches @ targets) ** 2).max(axis=1))
