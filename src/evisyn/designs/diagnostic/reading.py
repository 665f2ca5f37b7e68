"""From a user's table to the counts of a study."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.designs.diagnostic.columns import LONG, OWN_TABLES, TESTS
from evisyn.designs.diagnostic.counting import (
    patients_in_rows,
    refuse_repeats,
    refuse_subtotals,
    splitting,
)
from evisyn.designs.diagnostic.labels import Results, plain, read_results
from evisyn.designs.diagnostic.study import BINARY, MAX_PATTERNS, MAX_TESTS, STRATA, PatternCounts
from evisyn.errors import InputError, Place
from evisyn.formats.tables.cells import is_missing
from evisyn.formats.tables.schema import NO_COLUMN, Roles
from evisyn.formats.tables.user_table import UserTable, name_key
from evisyn.phrases import counted, did_you_mean, listed, option

MAX_PATIENTS = 10**9
MAX_POPULATIONS = 50
_REMARKS = ("note", "notes", "remark", "remarks", "comment", "comments")


class _Entries(NamedTuple):
    """What every layout comes to: numbers of patients, each with its row and its results."""

    rows: Ints
    patients: Floats
    results: dict[str, Results]
    strata: Ints | None = None


def find_test(name: str, tests: Sequence[str], kind: str = "test") -> int:
    matches = [i for i, test in enumerate(tests) if name_key(test) == name_key(name.strip())]
    if len(matches) != 1 and name not in tests:
        hint = did_you_mean(name, tests) or f" The {kind}s are: {', '.join(tests)}."
        raise InputError(f"There is no {kind} called {name!r}.{hint}")
    return tests.index(name) if name in tests else matches[0]


def read_study(roles: Roles, options: Mapping[str, Any]) -> tuple[PatternCounts, str]:
    """The counts, and a statement of what was read."""
    if roles.get("id"):
        apart = f"To count every row as a patient, say {option('columns', f'id={NO_COLUMN}')}."
        refuse_repeats(roles, "id", f"Give each patient one, with a column for each test. {apart}")
    reader = _Reader(roles, options)
    if roles.layout in (OWN_TABLES, LONG):
        columns, entries = [], reader.test_by_test()
    else:
        columns = reader.test_columns()
        is_crossed = len(columns) > 1 and all(re.fullmatch(r"[+?-]+", name) for name in columns)
        entries = (reader.pattern_by_pattern if is_crossed else reader.side_by_side)(columns)
    study = reader.tallied(entries, columns)
    # Separate tables of each test may describe the same patients.
    unit = "patient" if study.has_joint_results or len(study.tests) == 1 else "result"
    said = f"{listed(study.tests, 12)} on {counted(int(study.counts.sum()), unit)}"
    said += "" if study.gold_standard else ", with no gold standard"
    return study, "; ".join(filter(None, [said, roles.described(columns)]))


@dataclass(frozen=True)
class _Reader:
    roles: Roles
    options: Mapping[str, Any]

    def refuse(self, problem: str) -> InputError:
        return InputError(problem, Place(self.roles.table.file))

    def results(self, column: str, rows: Ints | None = None) -> Results:
        """A positive label that was given with no column serves any column that holds it."""
        table, is_disease = self.roles.table, column == self.roles.get("disease")
        positive, levels = (
            {name and table.require(name): one for name, one in self.options.get(key, {}).items()}
            for key in ("positive", "levels")
        )
        if "" in positive and plain(positive[""]) in map(plain, set(table.text(column))):
            positive.setdefault(column, positive[""])
        declared = None if is_disease else levels.get(column)
        return read_results(table, column, positive.get(column), declared, is_disease, rows)

    def test_columns(self) -> list[str]:
        """Those that the user named, or else all that go by no role's name."""
        roles = self.roles
        named = list(dict.fromkeys(map(roles.table.require, self.options.get("tests", ()))))
        for role in (role for role, column in roles.columns.items() if column in named):
            freed = option("columns", f"{role}={NO_COLUMN}")
            raise self.refuse(f"{roles[role]!r} gives the {role}. If it is a test, say {freed}.")
        taken = TESTS.names(*roles.layout.roles, "disease").union(_REMARKS)
        if not (columns := named or [c for c in roles.others if name_key(c) not in taken]):
            raise self.refuse("there must be a column for each test.")
        return columns

    def side_by_side(self, tests: list[str]) -> _Entries:
        """A column for each test."""
        patients = patients_in_rows(self.roles, tests)
        return _Entries(np.arange(len(patients)), patients, {t: self.results(t) for t in tests})

    def pattern_by_pattern(self, patterns: list[str]) -> _Entries:
        """A column of counts for each pattern, such as +-."""
        table = self.roles.table
        if len(set(map(len, patterns))) > 1 or self.options.get("tests"):
            raise self.refuse("each pattern must give every test's result, and all tests are used.")
        codes = np.array([["+-?".index(sign) for sign in pattern] for pattern in patterns])
        return _Entries(
            np.tile(np.arange(len(table)), len(patterns)),
            np.concatenate([table.counts(pattern) for pattern in patterns]),
            {f"T{t}": (BINARY, some.repeat(len(table))) for t, some in enumerate(codes.T, 1)},
        )

    def test_by_test(self) -> _Entries:
        """Each row is about one test: a result of it, or its whole 2 x 2 table."""
        roles, table = self.roles, self.roles.table
        names, test = _categories(table, roles.get("test"), "test")
        chosen = [find_test(name, names) for name in self.options.get("tests", ())]
        self.check_size([BINARY] * len(set(chosen) or names))
        rows = np.flatnonzero(np.isin(test, chosen or test))
        if roles.layout is OWN_TABLES:
            test_in, study_in = (option("columns", f"{role}=COLUMN") for role in ("test", "study"))
            refuse_repeats(roles, "test", f"Say what tells them apart: {test_in} or {study_in}.")
            patients = np.concatenate([table.counts(roles[c])[rows] for c in OWN_TABLES.needs])
            strata, signs = np.indices((2, 2)).reshape(2, 4).repeat(len(rows), axis=1)
            rows = np.tile(rows, 4)
        else:
            patients, strata = patients_in_rows(roles, [roles["test"], roles["result"]])[rows], None
        results = {}
        for number in chosen or range(len(names)):
            own = test[rows] == number
            levels, codes = (
                self.results(roles["result"], rows[own]) if strata is None else (BINARY, signs[own])
            )
            results[names[number]] = (levels, np.full(len(rows), len(levels)))
            results[names[number]][1][own] = codes
        return _Entries(rows, patients, results, strata)

    def groups(self, entries: _Entries) -> tuple[tuple[str, ...], Ints]:
        table, disease = self.roles.table, self.roles.get("disease")
        if entries.strata is not None:
            return STRATA, entries.strata
        if not disease:
            names, group = _categories(table, self.roles.get("population"), "all")
            if len(names) > MAX_POPULATIONS:
                raise self.refuse(f"there are over {MAX_POPULATIONS} populations.")
            return names, group[entries.rows]
        group = self.results(disease, entries.rows)[1]
        for row in entries.rows[(group == 2) & (entries.patients > 0)][:1].tolist():
            raise table.error(
                row,
                disease,
                "the disease status is missing. Leaving out unverified patients biases the "
                "results if the tests decided who was verified; if not, delete these rows.",
            )
        return STRATA, group % 2

    def holds_results(self, column: str) -> bool:
        try:
            return bool(self.results(column))
        except InputError:
            return False

    def added_up(self, entries: _Entries, patterns: Ints, tests: list[str]) -> list[str]:
        """The columns whose groups are added up. Counts that repeat show one under any heading."""
        roles, table = self.roles, self.roles.table
        study, population = roles.get("study"), roles.get("population")
        groups = [study] if study else []
        if entries.patients.max() > 1 and roles.chosen.get("study") != NO_COLUMN:
            unused = [column for column in roles.others if column not in tests]
            # Adding up over a test that was not chosen mixes no groups.
            known = [*filter(self.holds_results, unused), *filter(None, (study, population))]
            spare = [column for column in unused if column not in known]
            groups += splitting(table, entries.rows, patterns, known, spare)
        for column in groups:
            if not self.options.get("pool") and (count := len(set(table.text(column)))) > 1:
                raise self.refuse(
                    f"column {column!r} names {count:,} studies or groups, and adding them up "
                    "would ignore how they differ. Keep the rows of one or, to add them up all the "
                    f"same, say {option('pool', True)}."
                )
        return [*groups, population] if population and roles.layout.needs else groups

    def tallied(self, entries: _Entries, columns: list[str]) -> PatternCounts:
        roles, table, patients = self.roles, self.roles.table, entries.patients
        levels, codes = zip(*entries.results.values(), strict=True)
        self.check_size(levels)
        if patients.sum() > MAX_PATIENTS:
            raise self.refuse(f"there are over {MAX_PATIENTS:,} patients.")
        groups, group = self.groups(entries)
        shape = (len(groups), *(len(some) + 1 for some in levels))
        cell = np.ravel_multi_index((group, *codes), shape)
        counts, numbers = (
            np.bincount(cell, weights, prod(shape)).astype(np.int64).reshape(shape)
            for weights in (patients, np.sign(patients))
        )
        verified = bool(roles.layout.needs)
        states = set(map(plain, set(table.text(roles["disease"])))) if roles.get("disease") else ()
        notes = tuple(
            f"The groups in column {column!r} are added up. If the tests work differently in "
            "them, the intervals are too narrow."
            for column in self.added_up(entries, cell, columns)
            if len(set(table.text(column))) > 1
        )
        has_controls = not {"control", "controls"}.isdisjoint(states)
        tests = tuple(entries.results)
        study = PatternCounts(tests, levels, groups, counts, verified, has_controls, notes)
        if patients.max() > 1:
            refuse_subtotals(table, study, numbers)
        self.check_groups(study)
        return study

    def check_size(self, levels: Sequence[Sequence[str]]) -> None:
        if prod(len(some) + 1 for some in levels) > MAX_PATTERNS:
            raise self.refuse(
                f"the limit is {MAX_TESTS} tests with two levels, or as many patterns of results "
                f"({MAX_PATTERNS:,}, counting tests not done). Choose fewer with {option('tests')}."
            )

    def check_groups(self, study: PatternCounts) -> None:
        for group, total, had in zip(study.groups, study.totals, study.together, strict=True):
            who = f"who are {group}" if study.gold_standard else f"in population {group!r}"
            if not total:
                raise self.refuse(f"there are no patients {who}.")
            for test, patients in zip(study.tests, had.diagonal(), strict=True):
                if study.gold_standard and not patients:
                    raise self.refuse(f"in column {test!r}, no patients {who} have a result.")


def _categories(table: UserTable, column: str | None, lone: str) -> tuple[tuple[str, ...], Ints]:
    """A column's names, and each row's place among them. With no column there is one, `lone`."""
    found: dict[str, tuple[str, int]] = {}
    labels = table.text(column) if column else [lone] * len(table)
    for row in [row for row, label in enumerate(labels) if is_missing(label)][:1]:
        raise table.error(row, str(column), "the name is missing.")
    places = [found.setdefault(label.casefold(), (label, len(found)))[1] for label in labels]
    return tuple(name for name, _ in found.values()), np.array(places)
