"""A user's table of arms or contrasts, checked and turned into a network."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.designs.nma.contrasts import Contrast, as_arms
from evisyn.designs.nma.labels import lookalikes, spelling
from evisyn.designs.nma.network import Arm, Outcome, TrialNetwork, is_blank, network_of
from evisyn.designs.nma.ratios import check_not_ratios
from evisyn.errors import InputError, Place
from evisyn.formats.tables.schema import NO_COLUMN, Roles
from evisyn.phrases import listed, option

MAX_TREATMENTS, MAX_ARMS_IN_A_TRIAL, MAX_ROWS, MAX_COUNT = 200, 20, 50_000, 2**31 - 1

# How many times larger or smaller than sd / sqrt(n) an se may be. Adjusted ones do differ.
_SE_NOTED, _SE_REFUSED = 1.25, 2


def read_trials(roles: Roles) -> tuple[TrialNetwork, list[str]]:
    """The network, and notes on whatever was merged or left out."""
    place, kind = Place(roles.table.file), cast("Outcome", roles.layout.name)
    if len(roles.table) > MAX_ROWS:
        raise InputError(f"there are {len(roles.table):,} rows; the limit is {MAX_ROWS:,}.", place)
    reader = _Reader(roles)
    (reader.studies,) = reader.labels("study")
    roles.table.row_titles = [f"study {study}" for study in reader.studies]
    reader.check_years()
    trials = reader.contrasts() if kind == "contrast" else reader.arms(kind)
    named = {arm.treatment for arms in trials.values() for arm in arms}
    if len(named) > MAX_TREATMENTS:
        raise InputError(
            f"there are {len(named):,} treatments; the limit is {MAX_TREATMENTS}.", place
        )
    reader.notes += lookalikes([{arm.treatment for arm in arms} for arms in trials.values()])
    blank = sorted(s for s in trials if is_blank(kind, *np.array([a[1:] for a in trials[s]]).T))
    if len(blank) == len(trials):
        raise InputError(
            f"no study can compare its arms, because nobody had an event, or everybody did: "
            f"{listed(blank)}.",
            place,
        )
    network = network_of(kind, {name: trials[name] for name in trials.keys() - set(blank)})
    if blank:
        lost = sorted(named - set(network.treatments))
        reader.notes.append(
            "Left out, because a study in which nobody (or everybody) had an event says nothing "
            f"about a ratio: study {listed(blank, 20)}."
            + (f" That leaves no evidence on {listed(lost)}." if lost else "")
        )
    _check_connected(network, place, reader.notes if blank else [])
    return network, reader.notes


def _check_connected(network: TrialNetwork, place: Place, notes: Sequence[str]) -> None:
    group = network.components(network.trials)
    if not group.any():
        return
    parts = []
    for first in np.unique(group):
        treatments = [network.treatments[t] for t in np.flatnonzero(group == first)]
        studies = np.unique(network.study[group[network.treatment] == first])
        parts.append(
            f"{listed(treatments)} (study {listed([network.studies[s] for s in studies])})"
        )
    raise InputError(
        f"the network is disconnected: no study links these {len(parts)} groups of treatments. "
        f"{'; '.join(parts[:5])}. Check the spelling of the treatments, or analyse each group on "
        f"its own. {' '.join(notes)}".strip(),
        place,
    )


@dataclass
class _Reader:
    columns: Roles
    studies: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def refuse(self, row: int, problem: str) -> InputError:
        return self.columns.table.error(row, None, problem)

    def check(self, wrong: Bools, name: str, values: Floats, advice: str) -> None:
        for row in np.flatnonzero(wrong)[:1].tolist():
            found = "missing" if np.isnan(values[row]) else f"{values[row]:.10g}"
            raise self.refuse(int(row), f"{self.columns[name]} is {found}, {advice}.")

    def labels(self, *names: str) -> list[list[str]]:
        """These columns, with one spelling for labels that differ only in case or spacing."""
        columns = [self.columns.table.text(self.columns[name]) for name in names]
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for name, column in zip(names, columns, strict=True):
            for row, label in enumerate(column):
                if not label:
                    raise self.refuse(row, f"{self.columns[name]} is empty. Every row needs one.")
                spellings[spelling(label)][label] += 1
        usual = {key: max(sorted(seen), key=seen.__getitem__) for key, seen in spellings.items()}
        merged = sorted(" = ".join(sorted(seen)) for seen in spellings.values() if len(seen) > 1)
        if merged:
            self.notes.append(f"These spellings are read as one name: {listed(merged)}.")
        return [[usual[spelling(label)] for label in column] for column in columns]

    def numbers(self, name: str, *, optional: bool = False, positive: bool = False) -> Floats:
        values = self.columns.numbers(name, usually_whole=name == "n")
        if not optional:
            self.check(np.isnan(values), name, values, "so fill it in or remove the arm")
        self.check(np.abs(values) > 1e50, name, values, "which is too large")
        if positive:
            self.check(values < 1e-50, name, values, "but must be above 0")
        return values

    def counts(self, name: str) -> Floats:
        values = self.columns.table.counts(self.columns[name])
        self.check(values > MAX_COUNT, name, values, f"over the limit of {MAX_COUNT:,}")
        return values

    def _results(self, outcome: Outcome) -> tuple[Floats, Floats]:
        if outcome == "rate":
            return self.counts("events"), self.numbers("exposure", positive=True)
        if outcome == "binary":
            events, people = self.counts("events"), self.counts("n")
            self.check(people == 0, "n", people, "but an arm needs at least one person")
            self.check(events > people, "events", events, f"which is more than {self.columns['n']}")
            return events, people
        errors, sd, people = (
            self.numbers(name, optional=True, positive=True) for name in ("se", "sd", "n")
        )
        implied = sd / np.sqrt(people)
        self._compare_errors(errors, implied)
        errors = np.where(np.isnan(errors), implied, errors)
        for row in np.flatnonzero(np.isnan(errors))[:1].tolist():
            raise self.refuse(int(row), "a mean needs its se, or both sd and n.")
        return self.numbers("mean"), errors

    def _compare_errors(self, given: Floats, implied: Floats) -> None:
        factor = np.maximum(given / implied, implied / given)
        for row in np.flatnonzero(factor >= _SE_REFUSED)[:1].tolist():
            raise self.refuse(
                row,
                f"{self.columns['se']} is {given[row]:g}, but {self.columns['sd']} and "
                f"{self.columns['n']} give {implied[row]:.3g}. Correct the wrong one, or empty the "
                "cell that is not to be used.",
            )
        if studies := sorted({self.studies[row] for row in np.flatnonzero(factor > _SE_NOTED)}):
            self.notes.append(
                f"In study {listed(studies)}, the se differs from what sd and n give. "
                "The se is used."
            )

    def _rows_by_study(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = defaultdict(list)
        for row, study in enumerate(self.studies):
            rows[study].append(row)
        return rows

    def check_years(self) -> None:
        """Two papers by one author would be read as one trial, and give false comparisons."""
        if not (column := self.columns.get("year")):
            return
        years = self.columns.table.text(column)
        for study, rows in self._rows_by_study().items():
            dated = [row for row in rows if years[row][:4].isdigit()]
            for row in dated:
                if years[row] != years[dated[0]]:
                    raise self.refuse(
                        row,
                        f"{column} is both {years[dated[0]]} and {years[row]}. If these are two "
                        f"studies, name them apart, as in {study} {years[row]}. If not, say "
                        f"{option('columns', f'year={NO_COLUMN}')}.",
                    )

    def _check_size(self, row: int, arms: int) -> None:
        if arms > MAX_ARMS_IN_A_TRIAL:
            raise self.refuse(row, f"there are {arms} arms; the limit is {MAX_ARMS_IN_A_TRIAL}.")

    def arms(self, outcome: Outcome) -> dict[str, list[Arm]]:
        (treatments,), (values, sizes) = self.labels("treatment"), self._results(outcome)
        trials = {}
        for study, rows in self._rows_by_study().items():
            if len(rows) == 1:
                raise self.refuse(
                    rows[0], "there is only one arm. Check the study's name, or remove the row."
                )
            self._check_size(rows[0], len(rows))
            names = [treatments[row] for row in rows]
            for row in (row for at, row in enumerate(rows) if names[at] in names[:at]):
                raise self.refuse(
                    row,
                    f"{treatments[row]} appears twice. Remove a repeated row, combine the two "
                    "arms, or give different studies different names.",
                )
            trials[study] = [Arm(treatments[r], float(values[r]), float(sizes[r])) for r in rows]
        return trials

    def contrasts(self) -> dict[str, list[Arm]]:
        labels = self.labels("treatment", "versus")
        effects, errors = self.numbers("effect"), self.numbers("se", positive=True)
        self.notes += check_not_ratios(self.columns, effects, errors)
        columns = (
            *labels,
            effects.tolist(),
            errors.tolist(),
            self.numbers("baseline_se", optional=True, positive=True).tolist(),
        )
        contrasts = [Contrast(*row) for row in zip(*columns, strict=True)]
        trials = {}
        for study, rows in self._rows_by_study().items():
            own = [contrasts[row] for row in rows]
            self._check_size(rows[0], len({name for contrast in own for name in contrast[:2]}))
            try:
                trials[study] = as_arms(own)
            except InputError as error:
                raise self.refuse(rows[0], str(error)) from None
        return trials
