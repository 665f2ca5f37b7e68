"""One table of draws from several: chains end to end, and other tables side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.formats.draws.table import DrawsTable, counts_steadily, same_count
from evisyn.formats.tables.cells import cell_text
from evisyn.phrases import option


def joined(tables: Sequence[DrawsTable]) -> DrawsTable:
    alike: dict[object, list[DrawsTable]] = {}
    for table in tables:
        alike.setdefault(tuple(table.columns) if table.is_chain else table, []).append(table)
    parts = [same[0] if len(same) == 1 else _stacked(same) for same in alike.values()]
    labels = [part.file for part in parts]
    if len(set(labels)) < len(labels):
        labels = [f"{label} ({number})" for number, label in enumerate(labels, 1)]
    labelled = dict(zip(labels, parts, strict=True))
    count = same_count({label: part.count for label, part in labelled.items()})
    for pair in combinations(labelled.items(), 2):
        _refuse_a_mismatch(dict(pair))
    return DrawsTable(
        ", ".join(labels),
        {name: column for part in parts for name, column in part.columns.items()},
        count,
        max(part.chains for part in parts),
        {name: kind for part in parts for name, kind in part.incidental.items()},
        {role: names for part in parts for role, names in part.roles.items()},
        tuple(problem for part in parts for problem in part.problems),
        is_per_person=any(part.is_per_person for part in parts),
    )


def _stacked(parts: Sequence[DrawsTable]) -> DrawsTable:
    def column(name: str) -> Floats:
        return np.concatenate([part.columns[name]() for part in parts])

    even = len({(part.count, part.chains) for part in parts}) == 1
    return replace(
        parts[0],
        columns={name: partial(column, name) for name in parts[0].columns},
        count=sum(part.count for part in parts),
        chains=sum(part.chains for part in parts) if even else 1,
        numbering=None,
    )


def _refuse_a_mismatch(pair: Mapping[str, DrawsTable]) -> None:
    (first, second), both = pair.values(), " and ".join(pair)
    for name in second.columns:
        if name in first.columns and name not in second.incidental and not name.endswith("__"):
            raise InputError(
                f"{both} both have a column {name!r}. If they hold costs and effects, give them "
                f"as {option('costs', 'FILE')} and {option('effects', 'FILE')}."
            )
    # A table that was sorted by itself would pair each draw's inputs with another's outputs.
    rows = np.arange(1.0, first.count + 1)
    these, those = (rows if part.numbering is None else part.numbering for part in (first, second))
    # One table may count from 0 and another from 1. Unrelated names say nothing.
    if np.array_equal(np.sort(these), np.sort(those)) or all(map(counts_steadily, (these, those))):
        for row in np.flatnonzero(these.argsort().argsort() != those.argsort().argsort())[:1]:
            raise InputError(
                f"{both} have their draws in different orders: row {row + 1:,} is draw "
                f"{cell_text(these[row])} in one and draw {cell_text(those[row])} in the other. "
                "Sort every table by its draw numbers or row names, or drop any that mean nothing."
            )
