"""Which column of a table, if any, says how many patients each row stands for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.diagnostic.labels import MAX_LEVELS, plain
from evisyn.errors import InputError, Place
from evisyn.formats.tables.user_table import UserTable, name_key
from evisyn.phrases import listed

_SURE_NAMES = ("count", "counts", "freq", "frequency", "number of patients", "no of patients")
# In a list of patients, these may number them.
_USUAL_NAMES = ("n", "patients", "number")
# In a list of patients, these may be measurements, such as a total score.
_LIKELY_NAME = re.compile(
    r"total|(total|n|no|num|number|#)?(of)?(patients|cases|subjects|participants|people|animals)"
)
_SURELY_A_LIST = 20
_ROWS_IN_A_STRATUM = 3


@dataclass(frozen=True)
class Counting:
    """A column of `counts`, or one that is only a `numbering` of the patients, or neither."""

    counts: str | None = None
    numbering: str | None = None
    notes: tuple[str, ...] = ()


def could_count(table: UserTable, column: str) -> bool:
    """Whether a column's name or its large numbers make it an unlikely test."""
    is_named = name_key(column) in map(name_key, _SURE_NAMES) or _is_named_like_counts(column)
    return is_named or bool(_whole_numbers(table, column).max(initial=0) > MAX_LEVELS)


def find_counts(
    table: UserTable, tests: Sequence[str], groups: Sequence[str], spare: Sequence[str]
) -> Counting:
    """`groups` are the disease and population columns. The counts may be in a `spare` one."""
    if (sure := table.find(*_SURE_NAMES)) and sure not in (*tests, *groups):
        return Counting(sure)
    usual = [column for column in spare if name_key(column) in _USUAL_NAMES]
    numbers = {column: _whole_numbers(table, column) for column in spare}
    numbers = {c: values for c, values in numbers.items() if (values > 1).any() or c in usual}
    if not (tests and numbers and len(table)):
        return Counting(next(iter(usual), None))
    if not _is_tabulated(table, [*groups, *tests], spare):
        return _in_a_list(table, usual)
    for column in usual:
        if _runs_in_order(table.counts(column)):
            raise _numbers_or_counts(table, column, "goes up by one in each row")
    numbers = {c: values for c, values in numbers.items() if not _runs_in_order(values)}
    return _among(table, numbers, _row_keys(table, groups)) if numbers else Counting()


def _in_a_list(table: UserTable, usual: Sequence[str]) -> Counting:
    """Rows repeat one another's results, as those of single patients do."""
    for column in usual:
        values = table.counts(column)
        if values.max() <= 1:
            return Counting(column)
        # Counts would not be all different and yet so close together.
        is_serial = len(set(values)) == len(values) and np.ptp(values) < 2 * len(values)
        if not is_serial or len(values) < _SURELY_A_LIST:
            raise _numbers_or_counts(table, column, "is beside rows that repeat the same results")
    if not usual:
        return Counting()
    note = f"Column {usual[0]!r} is read as the patients' numbers, so each row is one patient."
    return Counting(numbering=usual[0], notes=(note,))


def _among(table: UserTable, numbers: dict[str, Floats], groups: list[tuple[str, ...]]) -> Counting:
    """The counts of a table that has a row for each pattern of results."""
    # A column that is constant in each group holds the groups' totals.
    varying = [
        column
        for column, values in numbers.items()
        if len(set(zip(groups, values, strict=True))) > len(set(groups))
    ] or list(numbers)
    named = list(filter(_is_named_like_counts, varying))
    if len({numbers[column].tobytes() for column in named}) != 1:
        raise InputError(
            "the rows look like patterns of results rather than single patients, and "
            f"{listed([repr(column) for column in named or varying])} could hold the numbers of "
            "patients. Rename the column that does to count. If each row is one patient, add a "
            "count column of ones.",
            Place(table.file),
        )
    column = named[0]
    if name_key(column) in _USUAL_NAMES:
        return Counting(column)
    return Counting(column, notes=(f"Column {column!r} is read as each row's number of patients.",))


def _is_tabulated(table: UserTable, described: Sequence[str], spare: Sequence[str]) -> bool:
    """Whether patterns hardly repeat, or repeat only between strata such as hospitals."""
    patterns = _row_keys(table, described)
    if max(Counter(patterns).values()) <= 2:
        return True
    strata: list[str] = []
    for column in sorted(spare, key=lambda name: len(set(table.text(name)))):
        finer = _row_keys(table, [*strata, column])
        if len(set(finer)) * _ROWS_IN_A_STRATUM > len(table):
            continue
        if len(set(zip(patterns, finer, strict=True))) == len(table):
            return True
        strata.append(column)
    return False


def _row_keys(table: UserTable, columns: Sequence[str]) -> list[tuple[str, ...]]:
    texts = [table.text(column) for column in columns]
    spelled = {cell: plain(cell) for cell in set().union(*texts)}
    rows = zip(*(map(spelled.__getitem__, cells) for cells in texts), strict=True)
    return list(rows) or [()] * len(table)


def _whole_numbers(table: UserTable, column: str) -> Floats:
    """All 0 if the column holds anything else."""
    try:
        return np.nan_to_num(table.counts(column, allow_missing=True))
    except InputError:
        return np.zeros(len(table))


def _is_named_like_counts(column: str) -> bool:
    key = name_key(column)
    return key in _USUAL_NAMES or bool(_LIKELY_NAME.fullmatch(key))


def _runs_in_order(values: Floats) -> bool:
    return len(values) > 2 and bool((np.diff(values) == 1).all())


def _numbers_or_counts(table: UserTable, column: str, sign: str) -> InputError:
    return InputError(
        f"column {column!r} {sign}, so it could number the patients or count them. Rename it id "
        "or count, or delete it if it does neither.",
        Place(table.file),
    )
