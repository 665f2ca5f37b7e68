"""What the labels in a column of test results mean."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from evisyn.arrays import Ints
from evisyn.designs.diagnostic.study import BINARY
from evisyn.errors import InputError, Place
from evisyn.formats.tables.cells import MISSING, tidy
from evisyn.formats.tables.user_table import UserTable
from evisyn.phrases import option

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


def plain(label: str) -> str:
    label = tidy(label.casefold().lstrip("'"))
    label = label.replace("\u2212", "-").replace("\u2013", "-").replace("\u2014", "-")
    whole, _, decimals = label.replace(",", ".").partition(".")
    return whole if whole.isdigit() and not decimals.strip("0") else label


def read_results(
    table: UserTable,
    column: str,
    *,
    positive: str | None = None,
    levels: Sequence[str] | None = None,
    is_disease: bool = False,
    rows: Sequence[int] | None = None,
) -> tuple[tuple[str, ...], Ints]:
    """A column's levels, and each row's place among them; one past the last is "not done"."""
    cells = table.text(column)
    rows = range(len(cells)) if rows is None else rows
    cells = [cells[row] for row in rows]
    typed = Counter(cells)
    seen: Counter[str] = Counter()
    for cell, times in typed.items():
        seen[plain(cell)] += times

    def refuse(label: str, problem: str) -> InputError:
        at = next(i for i, cell in enumerate(cells) if plain(cell) == label)
        if label.isdigit() and int(label) > MAX_LEVELS and levels is None:
            problem += (
                " If these are numbers of patients, call the column count, or give a test's 2 x 2 "
                "table as one row under the headings test,tp,fp,fn,tn."
            )
        return table.error(rows[at], column, f"{cells[at][:40]!r} {problem}")

    declared = {plain(level) for level in levels or ()}
    labels = [label for label, _ in seen.most_common() if label not in _NOT_DONE - declared]
    if not labels:
        raise InputError(f"column {column!r} holds no results.", Place(table.file))
    if levels is not None:
        if not 2 <= len(declared) == len(levels) <= MAX_LEVELS:
            raise InputError(f"{column} needs from 2 to {MAX_LEVELS} different levels.")
        meaning = {plain(level): level.strip() for level in levels}
        names = tuple(meaning.values())
    else:
        meaning = dict(_STATES) if is_disease else {**{g: g for g in _GRADES}, **_RESULTS}
        if positive is not None:
            meaning = _with_positive(plain(positive), labels, meaning, column)
        found = {meaning[label] for label in labels if label in meaning}
        is_graded = len(found) > 2
        if len(labels) <= 2 and not ({*labels} <= meaning.keys() and found <= {*BINARY}):
            raise refuse(
                next(label for label in labels if meaning.get(label) not in BINARY),
                f"could be positive or negative: the column holds {' and '.join(sorted(labels))}. "
                f"Say which is positive, as in {option('positive', column + '=LABEL')}."
                + (
                    ""
                    if is_disease
                    else f" If it is not a test, name the tests with {option('tests')}."
                ),
            )
        if not is_graded:
            meaning = {label: sign for label, sign in meaning.items() if sign in BINARY}
        names = tuple(grade for grade in _GRADES if grade in found) if is_graded else BINARY
        negatives = [label for label in labels if meaning.get(label) == "-"]
        if "-" in negatives and len(negatives) > 1 and "+" not in labels:
            raise refuse("-", "could mean negative or not done. Leave a test not done empty.")
        if "" in seen and found == {"+"}:
            raise table.error(
                rows[cells.index("")],
                column,
                "every result is positive, so an empty cell could mean negative. Write - for "
                + ("a patient without the disease." if is_disease else "that, or NA for not done."),
            )
    for label in reversed(labels):
        if label not in meaning:
            raise refuse(label, _unknown(column, levels, is_disease))
    codes = {
        cell: names.index(meaning[label]) if (label := plain(cell)) in labels else len(names)
        for cell in typed
    }
    return names, np.array([codes[cell] for cell in cells])


def _with_positive(
    positive: str, labels: list[str], usual: Mapping[str, str], column: str
) -> dict[str, str]:
    """The commonest other label is the negative one, with its other spellings."""
    if positive not in labels and (len(labels) > 1 or positive not in usual):
        raise InputError(
            f"{positive!r} is to be positive, but column {column!r} holds "
            f"{', '.join(sorted(labels)[:6])}."
        )
    signs = {positive: "+"}
    for label in labels:
        same = [known for known in signs if label in usual and usual.get(known) == usual[label]]
        if same:
            signs[label] = signs[same[0]]
        elif label not in signs and "-" not in signs.values():
            signs[label] = "-"
    return signs


def _unknown(column: str, levels: Sequence[str] | None, is_disease: bool) -> str:
    if levels is not None:
        return f"is not one of the levels given ({', '.join(levels)})."
    if is_disease:
        return "is not a known disease status. Use yes/no, +/-, pos/neg or 1/0."
    return (
        "is not a known result. Use +/-, pos/neg, yes/no or 1/0, and leave a test not done empty. "
        f"List other levels as in {option('levels', column + '=a,b,c')}, or name the tests with "
        f"{option('tests')}."
    )
