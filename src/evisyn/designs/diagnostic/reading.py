"""From a user's table to the counts of a study."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.designs.diagnostic.columns import DISEASE, OWN_TABLE
from evisyn.designs.diagnostic.counted_twice import (
    PATIENT,
    check_repeated_patients,
    refuse_linked_rows,
    refuse_subtotals,
    refuse_totals,
)
from evisyn.designs.diagnostic.counting import Counting, could_count, find_counts
from evisyn.designs.diagnostic.labels import plain, read_results
from evisyn.designs.diagnostic.study import BINARY, MAX_PATTERNS, MAX_TESTS, STRATA, PatternCounts
from evisyn.errors import InputError, Place
from evisyn.formats.tables.cells import is_missing
from evisyn.formats.tables.user_table import UserTable, name_key
from evisyn.phrases import did_you_mean, option

_MAYBE_DISEASE = re.compile(
    r"d[ie]s+ea?s|diagnos|gold|reference|status|true|outcome|condition|^(dx|cases?|ill|sick)$",
    re.I,
)
_IDENTIFIER = re.compile(rf"{PATIENT.pattern}|(note|remark|comment)s?")
MAX_PATIENTS = 10**9
MAX_POPULATIONS = 50


@dataclass(frozen=True, kw_only=True)
class Coding:
    """What the user said about the table. A `positive` label under "" serves any column."""

    disease: str | None = None
    tests: Sequence[str] = ()
    positive: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)


def find_test(name: str, tests: Sequence[str], kind: str = "test") -> int:
    matches = [i for i, test in enumerate(tests) if name_key(test) == name_key(name.strip())]
    if len(matches) != 1 and name not in tests:
        hint = did_you_mean(name, tests) or f" The {kind}s are: {', '.join(tests)}."
        raise InputError(f"There is no {kind} called {name!r}.{hint}")
    return tests.index(name) if name in tests else matches[0]


def read_study(table: UserTable, coding: Coding) -> PatternCounts:
    if all(table.find(name) for name in OWN_TABLE):
        return _checked(_from_own_tables(table, coding), table, "tp")
    if len(table.columns) > 2 and all(re.fullmatch(r"[+?-]+", c) for c in table.columns[1:]):
        return _checked(_from_patterns(table, coding), table, table.columns[0])
    disease = table.require(coding.disease) if coding.disease else table.find(*DISEASE)
    chosen = [table.require(name) for name in coding.tests]
    doubtful = next(filter(_MAYBE_DISEASE.search, table.columns), None)
    doubtful = doubtful or (None if table.find("C") else table.find("D"))  # Unless tests A to D.
    if doubtful and not (disease or chosen):
        raise InputError(
            f"there is no disease column. If {doubtful!r} is the gold standard, say "
            f"{option('disease', doubtful)}. If there is none, name each test with "
            f"{option('tests')}.",
            Place(table.file),
        )
    population = table.find("population")
    population = None if population in (*chosen, disease) else population
    tests, counting = _tests_and_counts(table, coding, list(filter(None, (disease, population))))
    count, notes = counting.counts, list(counting.notes)
    if not tests or disease in tests:
        raise InputError("there must be a column for each test.", Place(table.file))
    weights = table.counts(count) if count else np.ones(len(table))
    lists_patients = (weights <= 1).all()
    positive = {
        table.require(name) if name else "": label for name, label in coding.positive.items()
    }
    declared = {table.require(name): levels for name, levels in coding.levels.items()}

    def read(column: str, rows: Sequence[int] | None = None) -> tuple[tuple[str, ...], Ints]:
        label = positive.get(column)
        if label is None and "" in positive:
            present = plain(positive[""]) in map(plain, set(table.text(column)))
            label = positive[""] if present else None
        levels = None if column == disease else declared.get(column)
        return read_results(
            table, column, positive=label, levels=levels, is_disease=column == disease, rows=rows
        )

    if sorted(map(name_key, tests)) == ["result", "test"] and disease:
        rows_of = _rows_by_label(table, table.require("test"))
        tests, results = list(rows_of), []
        refuse_linked_rows(table)
        _check_size([BINARY] * len(tests), table)
        for rows in rows_of.values():
            levels, codes = read(table.require("result"), rows)
            results.append((levels, np.full(len(table), len(levels))))
            results[-1][1][rows] = codes
    else:
        results = [read(test) for test in tests]
        notes += check_repeated_patients(table, population) if lists_patients else []
    all_levels = tuple(levels for levels, _ in results)
    _check_size(all_levels, table)

    case_control = False
    groups: tuple[str, ...] = STRATA
    if disease:
        group = read(disease)[1]
        for row in np.flatnonzero((group == 2) & (weights > 0))[:1].tolist():
            raise table.error(
                row,
                disease,
                "the disease status is missing. Leaving out unverified patients biases the "
                "results if the tests decided who was verified; if not, delete these rows.",
            )
        group = group % 2
        case_control = _has_controls(table, disease)
        if population:
            notes.append("The populations are pooled, since the disease status is known.")
    else:
        rows_of = _rows_by_label(table, population) if population else {"all": []}
        if len(rows_of) > MAX_POPULATIONS:
            raise InputError(f"there are over {MAX_POPULATIONS} populations.", Place(table.file))
        groups, group = tuple(rows_of), np.zeros(len(table), dtype=int)
        for i, rows in enumerate(rows_of.values()):
            group[rows] = i
    shape = (len(groups), *(len(levels) + 1 for levels in all_levels))
    places = [group, *(codes for _, codes in results)]
    counts = _tally(places, weights, shape, table)
    study = PatternCounts(
        tuple(tests), all_levels, groups, counts, bool(disease), case_control, tuple(notes)
    )
    if count and not lists_patients:
        untested = np.all([codes == len(levels) for levels, codes in results], axis=0)
        refuse_totals(table, count, weights, group, untested)
        refuse_subtotals(table, study, _tally(places, np.sign(weights), shape, table))
    return _checked(study, table, disease or population or count or tests[0])


def _tests_and_counts(
    table: UserTable, coding: Coding, groups: Sequence[str]
) -> tuple[list[str], Counting]:
    chosen = list(dict.fromkeys(map(table.require, coding.tests)))
    unused = [column for column in table.columns if column not in (*groups, *chosen)]
    others = [column for column in unused if not _IDENTIFIER.fullmatch(name_key(column))]
    # A heading such as "Patient no" can be over counts, but one such as "Patient id" cannot.
    ignored = [c for c in unused if c not in others and not name_key(c).endswith("id")]
    if chosen:
        return chosen, find_counts(table, chosen, groups, others + ignored)
    coded = {table.require(name) for name in (*coding.levels, *coding.positive) if name}
    spare = [column for column in others if column not in coded and could_count(table, column)]
    counting = find_counts(table, [c for c in others if c not in spare], groups, spare + ignored)
    return [c for c in others if c not in (counting.counts, counting.numbering)], counting


def _rows_by_label(table: UserTable, column: str) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    spelled: dict[str, str] = {}
    for row, label in enumerate(table.text(column)):
        if is_missing(label):
            raise table.error(row, column, "the name is missing.")
        rows.setdefault(spelled.setdefault(label.casefold(), label), []).append(row)
    return rows


def _tally(codes: list[Ints], weights: Floats, shape: tuple[int, ...], table: UserTable) -> Ints:
    if weights.sum() > MAX_PATIENTS:
        raise InputError(f"there are over {MAX_PATIENTS:,} patients.", Place(table.file))
    flat = np.bincount(np.ravel_multi_index(codes, shape), weights, prod(shape))
    return flat.astype(np.int64).reshape(shape)


def _from_patterns(table: UserTable, coding: Coding) -> PatternCounts:
    """One row for each disease status, and one column of counts for each pattern, such as +-."""
    disease, *patterns = table.columns
    tests = tuple(f"T{t + 1}" for t in range(len(patterns[0])))
    _check_size([BINARY] * len(tests), table)
    if any(len(pattern) != len(tests) for pattern in patterns) or coding.tests:
        message = "each column of counts must give a result for every test, and all tests are used."
        raise InputError(message, Place(table.file))
    positive = next(iter(coding.positive.values()), None)
    group = read_results(table, disease, positive=positive, is_disease=True)[1]
    for row in np.flatnonzero(group == 2)[:1].tolist():
        raise table.error(row, disease, "the disease status is missing.")
    results = np.array([["+-?".index(sign) for sign in pattern] for pattern in patterns])
    codes = [np.tile(group, len(patterns)), *results.repeat(len(table), axis=0).T]
    weights = np.concatenate([table.counts(pattern) for pattern in patterns])
    shape = (2, *[3] * len(tests))
    counts = _tally(codes, weights, shape, table)
    case_control = _has_controls(table, disease)
    study = PatternCounts(tests, (BINARY,) * len(tests), STRATA, counts, True, case_control)
    refuse_subtotals(table, study, _tally(codes, np.sign(weights), shape, table))
    return study


def _has_controls(table: UserTable, disease: str) -> bool:
    return bool({"control", "controls"} & set(map(plain, set(table.text(disease)))))


def _from_own_tables(table: UserTable, coding: Coding) -> PatternCounts:
    """One row for each test, with its true and false positives and negatives."""
    column = table.require("test", "name")
    rows_of = _rows_by_label(table, column)
    for name, rows in rows_of.items():
        if len(rows) > 1:
            raise table.error(rows[1], column, f"{name!r} has a row already.")
    names = list(rows_of)
    chosen = list(dict.fromkeys(find_test(t, names) for t in coding.tests) or range(len(names)))
    _check_size([BINARY] * len(chosen), table)
    cells = np.column_stack([table.counts(name) for name in OWN_TABLE])[chosen]
    test, group, level = np.indices((len(chosen), 2, 2)).reshape(3, -1)
    codes = [group, *(np.where(test == i, level, 2) for i in range(len(chosen)))]
    counts = _tally(codes, cells.ravel(), (2, *[3] * len(chosen)), table)
    return PatternCounts(
        tuple(names[i] for i in chosen), (BINARY,) * len(chosen), STRATA, counts, True
    )


def _check_size(levels: Sequence[Sequence[str]], table: UserTable) -> None:
    if prod(len(some) + 1 for some in levels) > MAX_PATTERNS:
        raise InputError(
            f"the limit is {MAX_TESTS} tests with two levels, or as many patterns of results "
            f"({MAX_PATTERNS:,}, counting tests not done). Choose fewer with {option('tests')}.",
            Place(table.file),
        )


def _checked(study: PatternCounts, table: UserTable, column: str) -> PatternCounts:
    for group, total, had in zip(study.groups, study.totals, study.together, strict=True):
        who = f"who are {group}" if study.gold_standard else f"in population {group!r}"
        if not total:
            span = f"{table.place(0)} onwards"
            raise InputError(f"in column {column!r}, there are no patients {who}.", Place(span))
        for test, patients in zip(study.tests, had.diagonal(), strict=True):
            if study.gold_standard and not patients:
                message = f"in column {test!r}, no patients {who} have a result."
                raise InputError(message, Place(table.file))
    return study
