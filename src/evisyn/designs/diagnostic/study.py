"""The counts of a diagnostic study, and the patterns of results that a patient can have."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product

import numpy as np

from evisyn.arrays import Bools, Floats, Ints

BINARY = ("+", "-")
NOT_DONE = "?"
STRATA = ("diseased", "not diseased")
MAX_TESTS = 8
MAX_PATTERNS = 3**MAX_TESTS


def members_of(shape: tuple[int, ...]) -> Floats:
    factors = [np.ones((1, 1)), *(np.vstack([np.eye(n), np.ones(n)]) for n in shape)]
    return reduce(lambda first, second: np.asarray(np.kron(first, second)), factors)


@dataclass(frozen=True, eq=False)
class PatternCounts:
    """`counts` has an axis for the groups, then one for each test, whose last place is "not done".

    The groups are the two `STRATA` if there is a gold standard, and otherwise the populations.
    A cell is a result for every test. A pattern may leave tests undone; the last leaves them all.
    """

    tests: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    groups: tuple[str, ...]
    counts: Ints
    gold_standard: bool
    labelled_case_control: bool = False
    notes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.levels))

    @cached_property
    def patterns(self) -> list[str]:
        joint = "" if all(levels == BINARY for levels in self.levels) else ","
        return [joint.join(p) for p in product(*((*levels, NOT_DONE) for levels in self.levels))]

    @cached_property
    def results(self) -> Ints:
        """Each pattern's level of each test, of shape (patterns, tests)."""
        return np.indices(self.counts.shape[1:]).reshape(len(self.tests), -1).T

    @cached_property
    def done(self) -> Bools:
        return np.asarray(self.results < self.shape)

    @cached_property
    def members(self) -> Floats:
        """1 where a cell agrees with a pattern, of shape (patterns, cells)."""
        return members_of(self.shape)

    @cached_property
    def patients(self) -> Ints:
        """Those known to have each pattern, whatever their other tests: (groups, patterns)."""
        counts = self.counts.copy()
        for axis in range(1, counts.ndim):
            along = np.moveaxis(counts, axis, 0)
            along[-1] = along.sum(axis=0)
        return counts.reshape(len(counts), -1)

    @property
    def totals(self) -> Ints:
        return self.patients[:, -1]

    @cached_property
    def together(self) -> Ints:
        """The patients who had both of two tests, of shape (groups, tests, tests)."""
        counts = self.counts.reshape(len(self.counts), -1)
        return np.asarray(np.einsum("gp,pi,pj->gij", counts, self.done * 1, self.done * 1))

    @property
    def has_joint_results(self) -> bool:
        return bool(np.triu(self.together, 1).any())

    @property
    def reading_order(self) -> Ints:
        """The patterns with every test done come first, and single tests last."""
        keys = (*(~self.done).T[::-1], -self.done.sum(axis=1))
        return np.asarray(np.lexsort(keys)[:-1])

    def pattern_with(self, pattern: int, test: int, level: int) -> int:
        results = self.results[pattern].copy()
        results[test] = level
        return int(np.ravel_multi_index(tuple(results), self.counts.shape[1:]))
