"""Telling whether a table's contrasts are ratios that should have been given as logarithms."""

import re
from collections.abc import Iterator

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.errors import InputError
from evisyn.formats.tables.user_table import UserTable, name_key


def _words(pattern: str) -> str:
    """Whole words, which an underscore also ends."""
    return rf"(?<![a-z])({pattern})(?![a-z])"


_RATIO = re.compile(_words("a?(hr|(?-i:OR)|rr|irr)|^or$|rom|ratios?|relative risk"), re.I)
_ADDITIVE = re.compile(_words("(log(?!.rank)|ln)(hr|or|rr)?|diff(erences?)?|[sw]?md|rd"), re.I)
_MEASURE = re.compile(
    r"measure|metric|scale|statistic|estimand|^(sm|units?|(effect.?)?type)$", re.I
)
_LOWER = re.compile("lower|" + _words(r"low?|lcl|lci|ll|lb|l95|2\.5%"), re.I)
_UPPER = re.compile("upper|" + _words(r"high|hi|ucl|uci|ul|ub|u95|97\.5%"), re.I)
_USE_LOGS = "Give each ratio's natural logarithm, with the standard error of that logarithm."
_SAY_SO = "say so in a measure column, as in log HR or MD"


def check_not_ratios(table: UserTable, column: str, effects: Floats, errors: Floats) -> list[str]:
    """Refuses effects that the table shows to be ratios, and gives a note if they only might be."""

    def refuse(wrong: Bools, sign: str, otherwise: str) -> None:
        for row in np.flatnonzero(wrong)[:1].tolist():
            problem = f"{effects[row]:g} looks like a ratio, since {sign}. {_USE_LOGS}"
            raise table.error(row, column, f"{problem} If it is not a ratio, {otherwise}.")

    is_additive = np.full(len(table), bool(_ADDITIVE.search(column)))
    for lower, upper in _limits(table):
        on_logs, rule_out = _centring(effects, lower, upper)
        refuse(on_logs, "its limits are symmetric only on the log scale", "remove the limits")
        is_additive |= rule_out.any()
    for heading, values in _numbers(table, _RATIO):
        if heading != column and not _ADDITIVE.search(heading):
            is_same = np.isclose(values, effects, rtol=0.01) & (effects > 0)
            refuse(is_same & is_same.all(), f"it equals column {heading!r}", "remove that column")
            is_additive |= _is_log_of(effects, values).any()
    for heading in filter(_MEASURE.search, table.columns):
        is_additive |= _cells_match(table, heading, _ADDITIVE)
    # By netmeta's convention, TE is a logarithm even where its measure is called OR.
    for heading in filter(_MEASURE.search, table.columns if name_key(column) != "te" else ()):
        is_called_ratio = _cells_match(table, heading, _RATIO) & ~is_additive
        if (effects[~is_additive] > 0).all():
            sign = f"column {heading!r} calls it one and no such effect is negative"
            refuse(is_called_ratio, sign, _SAY_SO)
    is_ratio_sized = 0.05 < np.median(effects) < 20 and np.median(errors) < 2
    if (effects > 0).all() and is_ratio_sized and not is_additive.any():
        return [
            "Every effect is above 0, as ratios would be, but they are read as differences or log "
            f"ratios. If they are ratios, the results are wrong. {_USE_LOGS} If not, {_SAY_SO}."
        ]
    return []


def _centring(effects: Floats, lower: Floats, upper: Floats) -> tuple[Bools, Bools]:
    """The rows whose limits show the effect to be a ratio, and those that show it not to be."""
    unit = np.array([*map(_last_place, zip(effects, lower, upper, strict=True))])
    is_positive = (lower > 0) & (lower < upper)
    low, high = (np.where(is_positive, limit, np.nan) for limit in (lower, upper))
    geometric = np.sqrt(low) * np.sqrt(high)
    # Rounding moves each of the three numbers by up to half a unit.
    fits_plain = np.abs(effects - (lower + upper) / 2) <= 1.01 * unit
    fits_logs = np.abs(effects - geometric) <= unit * (0.5 + (low + high) / geometric / 4)
    # Symmetry alone proves nothing: the limits may have been worked out from a ratio and its se.
    return fits_logs & ~fits_plain, (fits_plain & (lower < 0)) | _is_log_of(effects, geometric)


def _last_place(numbers: tuple[float, ...]) -> float:
    """The unit that these numbers seem to be rounded to."""
    places = (p for p in range(4) if all(abs(x - round(x, p)) < 1e-9 for x in numbers))
    return 10.0 ** -next(places, 4)


def _is_log_of(effects: Floats, ratios: Floats) -> Bools:
    return np.asarray(np.abs(np.log(np.where(ratios > 0, ratios, np.nan)) - effects) < 0.02)


def _limits(table: UserTable) -> Iterator[tuple[Floats, Floats]]:
    uppers = [values for _, values in _numbers(table, _UPPER)]
    return ((lower, upper) for _, lower in _numbers(table, _LOWER) for upper in uppers)


def _numbers(table: UserTable, heading: re.Pattern[str]) -> Iterator[tuple[str, Floats]]:
    for column in filter(heading.search, table.columns):
        try:
            yield column, table.numbers(column, allow_missing=True)
        except InputError:
            continue


def _cells_match(table: UserTable, column: str, pattern: re.Pattern[str]) -> Bools:
    return np.array([bool(pattern.search(cell)) for cell in table.text(column)])
