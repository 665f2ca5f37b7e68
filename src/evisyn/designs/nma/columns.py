"""Which column of a user's table plays each part, when several have a name for it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.designs.nma.labels import spelling
from evisyn.errors import InputError
from evisyn.formats.tables.cells import is_missing, is_number
from evisyn.formats.tables.user_table import UserTable, name_key

_LOG_RATIOS = tuple(f"{log} {ratio}" for log in ("log", "ln") for ratio in ("HR", "OR", "RR"))
# Our name first; then those of gemtc, netmeta, MetaInsight and metafor.
_NAMES = {
    "study": ("study", "trial", "studlab", "study id", "study name"),
    "treatment": ("treatment", "treat", "trt", "t", "treat1"),
    "versus": ("versus", "treat2", "comparator"),
    "events": ("events", "event", "r", "responders", "xi"),
    "n": ("n", "total", "sampleSize", "sample size", "ni"),
    "exposure": ("exposure", "person years", "person time"),
    "mean": ("mean",),
    "sd": ("sd", "std.dev"),
    "se": ("se", "std.err", "seTE"),
    "effect": ("effect", "TE", *_LOG_RATIOS),
    "baseline_se": ("baseline_se",),
}
_LABELS, _COUNTS = ("study", "treatment", "versus"), ("events", "n")


def named_for(table: UserTable, part: str) -> list[str]:
    keys = dict.fromkeys(map(name_key, _NAMES[part]))
    return [column for key in keys for column in table.columns if name_key(column) == key]


@dataclass
class Columns:
    table: UserTable
    row_per_arm: bool
    _chosen: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, part: str) -> str:
        if part not in self._chosen:
            self._chosen[part] = self._choose(part)
        return self._chosen[part]

    def numbers(self, part: str, column: str) -> Floats:
        """As counts, 1,200 is not ambiguous. What is not a count gets its own message later."""
        if part in _COUNTS:
            with suppress(InputError):
                return self.table.counts(column, allow_missing=True)
        return self.table.numbers(column, allow_missing=True)

    def _choose(self, part: str) -> str:
        rivals = named_for(self.table, part) or [self.table.require(*_NAMES[part])]
        if len(rivals) > 1:
            rivals = [column for column in rivals if self._could_be(part, column)] or rivals[:1]
        if part == "n" and len(rivals) > 1:
            rivals = [column for column in rivals if not self._sums_another(column, rivals)]
        for first, second in combinations(rivals, 2):
            for row in self._disagreements(part, first, second)[:1].tolist():
                one, other = (self.table.text(column)[row] for column in (first, second))
                how = "group the rows differently" if part in _LABELS else "disagree"
                raise InputError(
                    f"columns {first!r} and {second!r} could each give the {part}, but they {how} "
                    f"(here {one!r} and {other!r}). Remove or rename the one that is not meant.",
                    self.table.place(row),
                )
        return rivals[0]

    def _could_be(self, part: str, column: str) -> bool:
        cells = self.table.text(column)
        if part not in _LABELS:
            return any(map(is_number, cells))
        if all(map(is_missing, cells)):
            return False
        if not self.row_per_arm:
            return True
        # A study has several arms, and they have different treatments.
        firsts = self._first_rows(column)
        if part == "study":
            return len(set(firsts)) < len(firsts)
        return bool((firsts != firsts[self._first_rows(self["study"])]).any())

    def _sums_another(self, column: str, rivals: Sequence[str]) -> bool:
        """Whether this is the size of the whole trial, and a rival that of its arms."""
        study, sizes = self._first_rows(self["study"]), self.numbers("n", column)
        arms = (self.numbers("n", rival) for rival in rivals)
        return any(
            np.array_equal(np.bincount(study, some)[study], sizes) and (some < sizes).any()
            for some in arms
        )

    def _disagreements(self, part: str, first: str, second: str) -> Ints:
        """Labels agree if they match one to one, as names and their codes do."""
        if part in _LABELS:
            return np.flatnonzero(self._first_rows(first) != self._first_rows(second))
        one, other = (self.numbers(part, column) for column in (first, second))
        return np.flatnonzero(np.abs(one - other) > 1e-6 * np.abs(one))

    def _first_rows(self, column: str) -> Ints:
        """For each row, the first that has its label."""
        first: dict[str, int] = {}
        labels = map(spelling, self.table.text(column))
        return np.array([first.setdefault(label, row) for row, label in enumerate(labels)])


def holds_trials(table: UserTable) -> bool:
    outcomes = ("events", "mean", "versus")
    named = (named_for(table, part) for part in ("study", "treatment"))
    return all(named) and any(named_for(table, part) for part in outcomes)
