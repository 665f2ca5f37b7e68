"""One parser for each kind of option. It takes a Python value, or the text that a user typed.

A `ValueError` holds the end of the sentence "The option is ..., but must be".
"""

import re
from collections.abc import Callable, Iterable, Mapping
from math import isfinite
from numbers import Integral, Real

from evisyn.phrases import did_you_mean

# In a count or a sum of money, 1,500 is surely not one and a half.
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([, ][0-9]{3})+(\.[0-9]+)?")
_POINT_FOR_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
# A label such as >=5 holds an equals sign too, but no name.
_NAMED = re.compile(r"([^<>=]+)=(.*)", re.DOTALL)
_MAX_STEPS = 500


def as_given(value: object) -> object:
    return value


def items(value: object) -> list[object]:
    """One thing, or several."""
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return list(value) if several and isinstance(value, Iterable) else [value]


def text(value: object) -> str:
    if not isinstance(value, str | Integral):
        raise ValueError("text")
    return str(value).strip()


def names(value: object) -> tuple[str, ...]:
    if isinstance(value, Mapping) or not all(isinstance(one, str) for one in items(value)):
        raise ValueError("a name or a list of names")
    return tuple(map(str, items(value)))


def groups(value: object) -> tuple[str | tuple[str, ...], ...]:
    """Names, some of which may be lists that belong together."""
    return tuple(one if isinstance(one, str) else names(one) for one in items(value))


def switch(value: object) -> bool:
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def word(*allowed: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        plain = "-".join(str(value).lower().replace("_", " ").split())
        if plain not in allowed:
            choices = f"{', '.join(allowed[:-1])} or {allowed[-1]}"
            raise ValueError(f"{choices}.{did_you_mean(plain, allowed)}".rstrip("."))
        return plain

    return parse


def words(*allowed: str) -> Callable[[object], tuple[str, ...]]:
    return lambda value: tuple(map(word(*allowed), items(value)))


def number(value: object) -> float:
    try:
        if isinstance(value, str | Real) and isfinite(found := float(value)):
            return found
    except ValueError:
        pass
    raise ValueError("a plain number with no comma, unit or %, such as 20000 or 0.035")


def amount(value: object) -> float:
    """A sum of money or a number of people, whose thousands may be marked."""
    typed = value.strip() if isinstance(value, str) else ""
    if _POINT_FOR_THOUSANDS.fullmatch(typed):
        raise ValueError(f"written as {typed.replace('.', '')} or as {typed}0, whichever is meant")
    return number(re.sub("[, ]", "", typed) if _GROUPED.fullmatch(typed) else value)


def whole(value: object) -> int:
    typed = str(value).strip()
    if isinstance(value, Real) and isfinite(value) and value % 1 == 0:
        return int(value)  # type: ignore[call-overload,no-any-return]
    if re.fullmatch(r"-?[0-9]{1,30}|[1-9][0-9]{0,2}([, ][0-9]{3}){1,4}", typed):
        return int(re.sub("[, ]", "", typed))
    raise ValueError("a whole number")


def between(parse: Callable[[object], float], low: float, high: float) -> Callable[[object], float]:
    def bounded(value: object) -> float:
        if not low <= (found := parse(value)) <= high:
            raise ValueError(f"between {low:,} and {high:,}")
        return found

    return bounded


def numbers(value: object) -> tuple[object, ...]:
    """A list, `1,0.5`, or a matrix by rows."""
    try:
        parts = value.split(",") if isinstance(value, str) else items(value)
        return tuple(number(x) if isinstance(x, str | Real) else _row(x) for x in parts)
    except ValueError:
        raise ValueError("like 1,0.5") from None


def _row(value: object) -> tuple[float, ...]:
    return tuple(map(number, items(value)))


def plain(value: object) -> object:
    """One of NumPy's numbers as Python's."""
    return value.item() if hasattr(value, "item") and getattr(value, "ndim", 1) == 0 else value


def steps(value: object) -> tuple[object, ...]:
    """Numbers, or `FROM:TO:STEP`."""
    if not (isinstance(value, str) and ":" in value):
        return numbers(value)
    try:
        first, last, step = map(amount, value.split(":"))
        if step > 0 and 0 <= (last - first) / step < _MAX_STEPS:
            return tuple(first + step * i for i in range(int((last - first) / step + 1e-9) + 1))
    except ValueError:
        pass
    raise ValueError(f"like 0:50000:2000, with at most {_MAX_STEPS} steps")


def by_name(
    parse: Callable[[object], object] = as_given, *, bare: bool = False
) -> Callable[[object], dict[str, object]]:
    """A mapping, or entries NAME=VALUE. If `bare`, a value alone goes under the empty name."""

    def parse_all(value: object) -> dict[str, object]:
        if isinstance(value, Mapping):
            return {str(name): parse(one) for name, one in value.items()}
        found: dict[str, object] = {}
        for entry in map(str, items(value)):
            named = _NAMED.fullmatch(entry)
            name, one = (part.strip() for part in (named.groups() if named else ("", entry)))
            if not (name or bare) or not one or name in found:
                raise ValueError("written as NAME=VALUE, with each name once")
            found[name] = parse(one)
        return found

    return parse_all


def labels(value: object) -> tuple[str, ...]:
    """A list, or `a,b,c`."""
    parts = value.split(",") if isinstance(value, str) else items(value)
    return tuple(str(part).strip() for part in parts)
