"""What the labels in a column of test results mean."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from evisyn.arrays import Ints
from evisyn.designs.diagnostic.study import BINARY
from evisyn.errors import InputError, Place
from evisyn.formats.tables.cells import MISSING, tidy
from evisyn.formats.tables.user_table import UserTable
from evisyn.phrases import listed, option

_POSITIVE = "+|pos|positive|+ve|p|yes|y|1|true|t|present|detected|reactive|abnormal"
_NEGATIVE = "-|neg|negative|-ve|no|n|0|false|f|absent|not detected|non-reactive|nonreactive|normal"
_RESULTS = {**dict.fromkeys(_POSITIVE.split("|"), "+"), **dict.fromkeys(_NEGATIVE.split("|"), "-")}
_STATES = {
    **_RESULTS,
    **dict.fromkeys(["diseased", "disease", "d", "d+", "case", "cases", "sick", "infected"], "+"),
    **dict.fromkeys(["not diseased", "non-diseased", "no disease", "not d", "d-", "healthy"], "-"),
    **dict.fromkeys(["control", "controls", "well", "uninfected", "not infected"], "-"),
}
# Any other label must be declared, so that a slip of the hand never becomes a level.
_GRADES = (
    *("+++", "++", "very high", "high", "strong", "severe", "+", "medium", "mid", "moderate"),
    *("intermediate", "indeterminate", "inconclusive", "equivocal", "borderline", "mild"),
    *("weak", "trace", "low", "very low", "-"),
)
_NOT_DONE = MISSING | {"not done", "not tested", "missing", "unknown"}
MAX_LEVELS = 12

type Results = tuple[tuple[str, ...], Ints]
"""A test's levels, and each row's place among them. One past the last is "not done"."""


def plain(label: str) -> str:
    label = tidy(label.casefold().lstrip("'"))
    label = label.replace("\u2212", "-").replace("\u2013", "-").replace("\u2014", "-")
    whole, _, decimals = label.replace(",", ".").partition(".")
    return whole if whole.isdigit() and not decimals.strip("0") else label


def read_results(
    table: UserTable,
    column: str,
    positive: str | None,
    levels: Sequence[str] | None,
    is_disease: bool,
    rows: Ints | None,
) -> Results:
    used = range(len(table)) if rows is None else rows.tolist()
    typed = table.text(column)
    spelled = {cell: plain(cell) for cell in set(typed)}
    cells = [spelled[typed[row]] for row in used]

    def refuse(label: str, problem: str) -> InputError:
        row = used[cells.index(label)]
        cell = repr(typed[row][:40]) if label else "an empty cell"
        return table.error(row, column, f"{cell} {problem}")

    declared = {plain(level): level.strip() for level in levels or ()}
    skipped = _NOT_DONE - declared.keys()
    labels = [label for label, _ in Counter(cells).most_common() if label not in skipped]
    if not labels:
        raise InputError(f"column {column!r} holds no results.", Place(table.file))
    if levels is not None and not 2 <= len(declared) == len(levels) <= MAX_LEVELS:
        raise InputError(f"{column} needs from 2 to {MAX_LEVELS} different levels.")
    meaning = declared or _meanings(column, labels, positive, is_disease)
    for label in (label for label in reversed(labels) if label not in meaning):
        raise refuse(label, _unknown(column, levels, is_disease))
    found = {meaning[label] for label in labels}
    names = tuple(declared.values()) or tuple(filter(found.__contains__, _GRADES))
    if not declared:
        names = names if len(names) > 2 else BINARY
        negatives = [label for label in labels if meaning[label] == "-"]
        if "-" in negatives and len(negatives) > 1 and "+" not in labels:
            raise refuse("-", "could mean negative or not done. Leave a test not done empty.")
        if "" in cells and found == {"+"}:
            raise refuse("", "could mean negative, since every result is positive. Write - or NA.")
    codes = {label: names.index(meaning[label]) for label in labels}
    return names, np.array([codes.get(cell, len(names)) for cell in cells])


def _meanings(
    column: str, labels: list[str], positive: str | None, is_disease: bool
) -> dict[str, str]:
    """Each known label's level. Beside a stated positive, the first other label is negative."""
    usual = _STATES if is_disease else _RESULTS
    kinds = {label: usual.get(label, label) for label in labels}
    if positive is None:
        graded = {label: kind for label, kind in kinds.items() if kind in _GRADES}
        return graded if len(set(graded.values())) > 2 and not is_disease else usual
    own = usual.get(plain(positive), plain(positive))
    if own not in kinds.values() and (len(labels) > 1 or own not in BINARY):
        held = listed(sorted(labels), 6)
        raise InputError(f"{positive!r} is to be positive, but column {column!r} holds {held}.")
    signs = {next((kind for kind in kinds.values() if kind != own), ""): "-", own: "+"}
    return {label: signs[kind] for label, kind in kinds.items() if kind in signs}


def _unknown(column: str, levels: Sequence[str] | None, is_disease: bool) -> str:
    if levels is not None:
        return f"is not one of the levels given ({', '.join(levels)})."
    usual = f"Use +/-, pos/neg, yes/no or 1/0, or say {option('positive', column + '=LABEL')}."
    if is_disease:
        return f"is not a known disease status. {usual}"
    return (
        f"is not a known result. {usual} List grades as in {option('levels', column + '=a,b,c')}. "
        f"If this is not a test, name the tests with {option('tests')}, or say "
        f"{option('columns', 'count=' + column)} if it counts patients."
    )
