"""Numbers and lists as people read them."""

from collections.abc import Mapping
from math import floor, inf, isfinite, isinf, isnan, log10
from numbers import Integral, Real
from typing import Any

import numpy as np

MISSING = "n/a"
_LOCATIONS, _MAX_DIGITS = ("mean", "median", "lower", "upper"), 10


def number(value: float | None, digits: int = 3) -> str:
    """To `digits` significant figures, in plain notation unless very large or very small."""
    if value is None or isnan(value):
        return MISSING
    if value == 0 or isinf(value):
        return f"{value + 0:g}"
    # A probability short of 1 must not read as certain.
    while 0 < value < 1 - 1e-7 and float(f"{value:.{digits}g}") == 1:
        digits += 1
    magnitude = floor(log10(abs(float(f"{value:.{digits}g}"))))
    if not -6 < magnitude < 9:
        return f"{value:.{digits - 1}e}"
    if magnitude >= 6:
        value = round(value, digits - 1 - magnitude)
    return f"{value:,.{max(digits - 1 - magnitude, 0)}f}"


def located(value: float | None, width: float | None) -> str:
    """With the digits that it takes to see a tenth of an interval's `width`, and at least 3."""
    if not (value and width and isfinite(value) and 0 < width < inf):
        return number(value)
    digits = floor(log10(abs(value))) - floor(log10(width)) + 2
    return number(value, min(max(digits, 3), _MAX_DIGITS))


def _width(column: str, row: Mapping[str, Any]) -> float | None:
    """Of the 95% interval that a column such as `mean` or `mean_without` belongs to."""
    kind = column.partition("_")[0]
    lower, upper = (row.get(column.replace(kind, end, 1)) for end in ("lower", "upper"))
    if kind in _LOCATIONS and isinstance(lower, float) and isinstance(upper, float):
        # A heavy tail can put the mean far outside the interval.
        return upper - lower if lower <= row[column] <= upper else None
    return None


def percent(share: float) -> str:
    if 0.9995 <= share < 1 - 1e-7:
        return "over 99.9%"
    return (
        f"{share:.0%}"
        if 0.0095 <= abs(share) <= 0.995 or abs(share) >= 1 or share == 0
        else f"{share:.1%}"
    )


def cell(column: str, value: object, row: Mapping[str, Any] | None = None) -> str:
    """Given its `row`, an estimate has enough digits to tell it from its interval's ends."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real) and not isnan(value):
        if column == "rhat":
            return f"{value:.3f}"
        if column == "ess":
            return f"{value:,.0f}"
        if column.endswith("share"):
            return percent(float(value))
        if row and (width := _width(column, row)):
            return located(float(value), width)
        return number(float(value), 2 if column.endswith(("mcse", "_se")) or column == "se" else 3)
    if isinstance(value, list | tuple):
        return ", ".join(cell(column, item) for item in value)
    return MISSING if value is None or isinstance(value, Real) else str(value)


def heading(column: str) -> str:
    capitals = {"sd": "SD", "mcse": "MCSE", "se": "SE", "ess": "ESS", "rhat": "R-hat", "hpd": "HPD"}
    capitals |= {"pd": "pD", **{word: word.upper() for word in ("dic", "sucra", "evpi", "evsi")}}
    return " ".join(capitals.get(word, word) for word in column.split("_"))


def chance(probability: float) -> str:
    """With enough digits to tell a probability near 1 from certainty."""
    if 0.995 < probability < 1:
        digits = 2 - int(np.log10(1 - probability))
        return f"{probability:.{digits}f}" if digits < 9 else "almost 1"
    return number(probability)
