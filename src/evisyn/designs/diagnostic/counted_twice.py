"""Rows that would count the same patients twice."""

import re
from collections.abc import Iterator

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.designs.diagnostic.study import PatternCounts
from evisyn.errors import InputError, Place
from evisyn.formats.tables.cells import is_missing
from evisyn.formats.tables.user_table import UserTable, name_key
from evisyn.phrases import listed

PATIENT = re.compile(r"(patient|subject|participant|sample|animal)(id|no|number)?|id")
_RECORD = re.compile(rf"{PATIENT.pattern}|(record|study|case|person|pat|pt|p)(id|no|number)|mrn")
# Fewer patients who missed a test could well equal the sum of other rows by chance.
_BEYOND_CHANCE = 10


def refuse_totals(
    table: UserTable, column: str, weights: Floats, group: Ints, untested: Bools
) -> None:
    tested = np.bincount(group, weights * ~untested)
    is_total = untested & (weights > 0) & ((weights == tested[group]) | (weights == tested.sum()))
    for row in np.flatnonzero(is_total)[:1].tolist():
        raise table.error(
            row,
            column,
            f"{weights[row]:,.0f} is the sum of other rows and has no results, so it looks like a "
            "total, which would count twice. Delete it or, if they had no test, split it in two.",
        )


def refuse_subtotals(table: UserTable, study: PatternCounts, entries: Ints) -> None:
    """`entries` has the shape of the study's counts, and says how many numbers make up each."""
    counts, entries = (array.reshape(len(study.groups), -1) for array in (study.counts, entries))
    complete = study.done.all(axis=1)
    sums = (counts[:, complete] @ study.members.T, study.patients - counts)
    for done in np.unique(study.done[~complete], axis=0):
        given = (study.done == done).all(axis=1) & (counts > 0)
        if counts[given].sum() < _BEYOND_CHANCE:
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


def refuse_linked_rows(table: UserTable) -> None:
    """Read as each test's own table, such rows would lose the evidence about dependence."""
    for column in filter(lambda name: PATIENT.fullmatch(name_key(name)), table.columns):
        patients = table.text(column)
        for row, _ in _repeats(patients):
            problem = "has several rows. Give each patient one, with a column for each test."
            raise table.error(row, column, f"{patients[row]!r} {problem}")


def check_repeated_patients(table: UserTable, population: str | None) -> list[str]:
    """Refuses copied rows. Rows that share only an id may be two eyes, so they get a note."""
    notes = []
    for column in filter(lambda name: _RECORD.fullmatch(name_key(name)), table.columns):
        patients = table.text(column)
        repeats = list(_repeats(patients, table.text(population) if population else None))
        # So few labels are kinds, as with a sample of blood or urine.
        is_kind = 4 * len(set(patients)) < len(patients)
        if not repeats or is_kind:
            continue
        rows = list(zip(*map(table.text, table.columns), strict=True))
        row = repeats[0][0]
        if all(rows[later] == rows[first] for later, first in repeats):
            raise table.error(
                row,
                column,
                f"{patients[row]!r} has an identical row above, so would count twice. Delete the "
                f"copies ({len(repeats):,} in all), or give different patients different ids.",
            )
        notes.append(
            f"Column {column!r} repeats an id, such as {patients[row]!r}, in {len(repeats):,} of "
            "the rows. Each row is counted as a separate patient; if it is not one, the intervals "
            "are too narrow."
        )
    return notes


def _repeats(patients: list[str], within: list[str] | None = None) -> Iterator[tuple[int, int]]:
    """Each row whose patient was seen before, with that patient's first row."""
    first: dict[tuple[str, str], int] = {}
    for row, patient in enumerate(patients):
        seen = first.setdefault((within[row] if within else "", patient), row)
        if seen != row and not is_missing(patient):
            yield row, seen
