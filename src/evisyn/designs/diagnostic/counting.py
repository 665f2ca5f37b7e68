"""Every patient is counted once, or the user is asked."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.designs.diagnostic.columns import LOOSE_COUNTS
from evisyn.designs.diagnostic.study import PatternCounts
from evisyn.errors import InputError, Place
from evisyn.formats.tables.cells import is_missing
from evisyn.formats.tables.schema import NO_COLUMN, Roles
from evisyn.formats.tables.user_table import UserTable, name_key
from evisyn.phrases import listed, option

# Fewer patients who missed a test could well equal the sum of other rows by chance.
_BEYOND_CHANCE = 10
# A table of counts may give a pattern or two a second row.
_SPLIT_ROWS = 2


def patients_in_rows(roles: Roles, tests: Sequence[str]) -> Floats:
    """Counts belong beside patterns of results. Where headings and rows disagree, we ask."""
    table, count = roles.table, roles.get("count")
    weights = table.counts(count) if count else np.ones(len(table))
    if "count" in roles.chosen or (count and name_key(count) not in LOOSE_COUNTS):
        return weights
    described = [*tests, *filter(None, map(roles.get, ("disease", "population", "study")))]
    spare = [column for column in table.columns if column not in (*described, count)]
    repeats = _repeated_patterns(table, described, spare)
    if count:
        numbers_rows = len(weights) > 2 and (np.diff(weights) == 1).all()
        doubtful = [count] if numbers_rows or repeats else []
    else:
        doubtful = [c for c in spare if repeats <= _SPLIT_ROWS and not name_key(c).endswith("id")]
    if doubtful := [column for column in doubtful if _could_count(table, column)]:
        counts, single = (option("columns", f"count={name}") for name in (doubtful[-1], NO_COLUMN))
        raise InputError(
            f"{listed([*map(repr, doubtful)])} could hold numbers of patients. If so, say which, "
            f"as in {counts}. If each row is one patient, say {single}.",
            Place(table.file),
        )
    return weights


def _could_count(table: UserTable, column: str) -> bool:
    with suppress(InputError):
        return bool((table.counts(column, allow_missing=True) > 1).any())
    return False


def _repeated_patterns(table: UserTable, described: Sequence[str], spare: Sequence[str]) -> int:
    """How many rows repeat another's results, even within strata such as hospitals."""
    cells = {column: table.text(column) for column in table.columns}

    def distinct(*columns: str) -> int:
        return len(set(zip(*map(cells.get, columns), strict=True)))

    strata: list[str] = []
    for column in sorted(spare, key=distinct):
        strata += [column] * (2 * distinct(*strata, column) <= len(table))
    return len(table) - distinct(*described, *strata)


def splitting(
    table: UserTable, rows: Ints, patterns: Ints, known: list[str], spare: list[str]
) -> Iterator[str]:
    """The `spare` columns that tell apart counts of one pattern and the same `known` columns."""
    cells = {column: np.array(table.text(column))[rows].tolist() for column in (*known, *spare)}
    keys = [patterns.tolist(), *(cells[column] for column in known)]
    for column in sorted(spare, key=lambda column: len(set(cells[column]))):
        if len(set(zip(*keys, cells[column], strict=True))) > len(set(zip(*keys, strict=True))):
            keys.append(cells[column])
            yield column


def refuse_repeats(roles: Roles, role: str, advice: str) -> None:
    """Each label of this role has one row in its study and population."""
    table, seen = roles.table, set()
    labels = table.text(roles[role]) if roles.get(role) else [role] * len(table)
    within = map(table.text, filter(None, map(roles.get, ("study", "population"))))
    for row, key in enumerate(zip(map(str.casefold, labels), *within, strict=True)):
        if key in seen and not is_missing(labels[row]):
            raise InputError(f"{labels[row]!r} has a row already. {advice}", table.place(row))
        seen.add(key)


def refuse_subtotals(table: UserTable, study: PatternCounts, entries: Ints) -> None:
    """`entries` has the shape of the study's counts, and says how many numbers make up each."""
    counts, entries = (array.reshape(len(study.groups), -1) for array in (study.counts, entries))
    complete = study.done.all(axis=1)
    sums = (counts[:, complete] @ study.members.T, study.patients - counts)
    for done in np.unique(study.done[~complete], axis=0):
        given = (study.done == done).all(axis=1) & (counts > 0)
        if counts[given].sum() < (_BEYOND_CHANCE if done.any() else 1):
            continue
        # Splitting a count is how the user says that the match is chance.
        is_split = entries[given].max() > entries[~given].max()
        if not is_split and any((counts == some)[given].all() for some in sums):
            missed = listed([test for test, had in zip(study.tests, done, strict=True) if not had])
            raise InputError(
                f"the counts with no result for {missed} "
                f"({listed([f'{count:,}' for count in counts[given]])}) are exactly the sums of "
                "other counts, so they look like subtotals, which would count twice. Delete them "
                "or, if they are other patients, split one between two rows.",
                Place(table.file),
            )
