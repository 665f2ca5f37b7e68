"""The parameters to consider learning: those named, or the most promising."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.evidence.base import NUMBERS_AT_ONCE, Evidence, usable
from evisyn.numerics.convergence import by_chain, ess_of_mean
from evisyn.phrases import split_names
from evisyn.questions.voi.evppi import Group
from evisyn.questions.voi.losses import Values, centre
from evisyn.questions.voi.problem import Problem, group_members

_SURE_ERRORS = 4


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


@dataclass(frozen=True, eq=False)
class Screened:
    """The most promising of the parameters that were `considered`, each alone.

    The draws that chose a parameter flatter it. So those that luck could have brought in, the
    `doubtful`, must be valued on the `fresh` draws alone.
    """

    groups: list[Group]
    considered: int = 0
    doubtful: frozenset[Group] = frozenset()
    fresh: Ints = field(default_factory=lambda: np.empty(0, dtype=int))


def default_groups(evidence: Evidence, problem: Problem) -> Screened:
    candidates = evidence.candidates([name for part in problem.parts for name in part.names])
    scores, most = np.full(len(candidates), -1.0), evidence.most_reported
    chained = by_chain(np.arange(evidence.count, dtype=float), evidence.chains)[0].astype(int)
    early, fresh = (half.ravel() for half in np.array_split(chained, 2, axis=1))
    choosing = early[:: max(len(early) // 10_000, 1)]
    outputs = np.array([values[choosing] for values in problem.outputs.values()])
    step = max(NUMBERS_AT_ONCE // evidence.count, 1)
    for start in range(0, len(candidates), step):
        values = evidence.values(candidates[start : start + step])
        fine = np.flatnonzero(usable(values))
        fine = fine[values.max(axis=1)[fine] > values.min(axis=1)[fine]]
        screens = len(candidates) > most and len(fine)
        scores[start + fine] = _promise(values[fine][:, choosing], outputs) if screens else 0
    order, considered = np.argsort(-scores, kind="stable"), int((scores >= 0).sum())
    kept = [i for i in np.sort(order[:most]).tolist() if scores[i] >= 0]
    if considered <= most:
        return Screened([(candidates[i],) for i in kept], considered)
    # A score is a squared correlation, and a correlation's error is at most 1 / sqrt(ESS).
    size = float(np.nanmin(ess_of_mean(by_chain(outputs, evidence.chains)), initial=len(choosing)))
    sure = np.sqrt(scores[order[most]]) + _SURE_ERRORS / np.sqrt(size)
    doubtful = frozenset((candidates[i],) for i in kept if np.sqrt(scores[i]) < sure)
    return Screened([(candidates[i],) for i in kept], considered, doubtful, fresh)


def shrunk(found: Sequence[Values]) -> list[Values]:
    """Values near the screen's cut, drawn together by as much as their errors explain their spread.

    Otherwise the first of the ranking would be the luckiest. The errors stay as they were.
    """
    if len(found) < 2:
        return list(found)
    values, errors = np.array([one.value for one in found]), np.array([one.se for one in found])
    mean, spread = values.mean(axis=0), values.var(axis=0, ddof=1)
    noise = (errors**2).mean(axis=0)
    kept = 1 - np.divide(noise, spread, out=np.ones(len(mean)), where=spread > noise)
    return list(map(Values, mean + kept * (values - mean), errors, strict=True))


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
