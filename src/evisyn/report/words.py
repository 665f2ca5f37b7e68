"""Numbers and lists as people read them."""

from collections.abc import Sequence
from math import floor, isinf, isnan, log10
from numbers import Integral, Real

MISSING = "n/a"


def number(value: float | None, digits: int = 3) -> str:
    """To `digits` significant figures, in plain notation unless very large or very small."""
    if value is None or isnan(value):
        return MISSING
    if value == 0 or isinf(value):
        return f"{value + 0:g}"
    magnitude = floor(log10(abs(float(f"{value:.{digits}g}"))))
    if not -6 < magnitude < 9:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - magnitude, 0)}f}"


def percent(share: float) -> str:
    return (
        f"{share:.0%}"
        if 0.0095 <= abs(share) <= 0.995 or abs(share) >= 1 or share == 0
        else f"{share:.1%}"
    )


def listed(items: Sequence[str], most: int = 5) -> str:
    """`a, b and c`, cut short after `most`."""
    items = [*items[:most], f"{len(items) - most} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def cell(column: str, value: object) -> str:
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
        return number(float(value), 2 if column.endswith(("mcse", "_se")) or column == "se" else 3)
    if isinstance(value, list | tuple):
        return ", ".join(cell(column, item) for item in value)
    return MISSING if value is None or isinstance(value, Real) else str(value)


def heading(column: str) -> str:
    capitals = {"sd": "SD", "mcse": "MCSE", "se": "SE", "ess": "ESS", "rhat": "R-hat", "hpd": "HPD"}
    capitals |= {"pd": "pD", **{word: word.upper() for word in ("dic", "sucra", "evpi", "evsi")}}
    return " ".join(capitals.get(word, word) for word in column.split("_"))
