"""Telling whether a table's contrasts are ratios that should have been given as logarithms."""

import re

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.designs.nma.columns import TRIALS
from evisyn.errors import InputError
from evisyn.formats.tables.schema import NO_COLUMN, Roles
from evisyn.formats.tables.user_table import name_key
from evisyn.phrases import option

_RATIO = re.compile(r"\b(a?(hr|or|rr|irr)|rom|ratios?|relative risk)\b", re.I)
_ADDITIVE = re.compile(r"\b((log(?!.rank)|ln)_?(hr|or|rr)?|diff(erences?)?|[sw]?md|rd)\b", re.I)
_USE_LOGS = "Give each ratio's natural logarithm, with the standard error of that logarithm."
_SAY_SO = "say so in a measure column, as in log HR or MD"


def check_not_ratios(roles: Roles, effects: Floats, errors: Floats) -> list[str]:
    """Refuses effects that the table shows to be ratios, and gives a note if they only might be."""
    table, column = roles.table, roles["effect"]
    lower, upper, ratios = (_if_numbers(roles, role) for role in ("lower", "upper", "ratio"))
    measures = table.text(roles["measure"]) if roles.get("measure") else [""] * len(table)

    def refuse(wrong: Bools, role: str, sign: str) -> None:
        for row in np.flatnonzero(wrong)[:1].tolist():
            problem = f"{effects[row]:g} looks like a ratio, since {sign}. {_USE_LOGS}"
            otherwise = option("columns", f"{role}={NO_COLUMN}")
            raise table.error(row, column, f"{problem} If it is not a ratio, say {otherwise}.")

    on_logs, not_ratios = _centring(effects, lower, upper)
    refuse(on_logs, "lower", "its limits are symmetric only on the log scale")
    is_so_headed = name_key(column) in TRIALS.names("ratio") and "ratio" not in roles.chosen
    refuse((effects > 0) & is_so_headed, "ratio", "its heading says so")
    is_same = np.isclose(ratios, effects, rtol=0.01) & (effects > 0)
    refuse(is_same & is_same.all(), "ratio", f"it equals column {roles.get('ratio')!r}")
    is_additive = np.array([bool(_ADDITIVE.search(f"{column} {cell}")) for cell in measures])
    is_additive |= not_ratios.any() | _is_log_of(effects, ratios).any()
    # By netmeta's convention, TE is a logarithm even where its measure is called OR.
    if name_key(column) != "te" and (effects[~is_additive] > 0).all():
        is_called_ratio = np.array([bool(_RATIO.search(cell)) for cell in measures])
        sign = f"column {roles.get('measure')!r} calls it one and no such effect is negative"
        refuse(is_called_ratio & ~is_additive, "measure", sign)
    is_ratio_sized = 0.05 < np.median(effects) < 20 and np.median(errors) < 2
    if (effects > 0).all() and is_ratio_sized and not is_additive.any():
        return [
            "Every effect is above 0, as ratios would be, but they are read as differences or log "
            f"ratios. If they are ratios, the results are wrong. {_USE_LOGS} If not, {_SAY_SO}."
        ]
    return []


def _if_numbers(roles: Roles, role: str) -> Floats:
    """These columns only serve the check, and may hold text such as 0.7 (0.5 to 0.9)."""
    try:
        return roles.numbers(role)
    except InputError:
        return np.full(len(roles.table), np.nan)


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
