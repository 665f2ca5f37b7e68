"""Names, lists and options, as users type them and as messages give them."""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

type Spelling = Callable[[str, str], str]
"""A front end's words for an option's key, and for its value if the message gave one."""

# The outputs that every front end offers, which a message names as it does an option.
JSON, REPORT = "`to_json()`", "`save_report()`"
_OPTION = re.compile(r'`([a-z_]+)(?:\(\)|=(?:"([^`]*)"|([^`]*)))`')


def split_names(text: str) -> list[str]:
    """The names in `a[1,2], b`. A comma inside brackets belongs to its name."""
    names, depth = [""], 0
    for letter in text:
        depth = max(depth + (letter in "[(") - (letter in "])"), 0)
        if letter == "," and not depth:
            names.append("")
        else:
            names[-1] += letter
    return [name.strip() for name in names]


def listed(items: Sequence[str], most: int = 5) -> str:
    """`a, b and c`, cut short after `most`."""
    items = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that lists near matches; empty if there are none."""
    spelled = {other.lower(): other for other in known}
    near = [spelled[match] for match in get_close_matches(name.lower(), spelled, n=3)]
    return f" Did you mean {' or '.join(near)}?" if near else ""


def counted(number: int, thing: str, things: str = "") -> str:
    return f"{number:,} {thing if number == 1 else things or thing + 's'}"


def option(key: str, value: str | float | None = None) -> str:
    """How a message names an option. It reads as Python, and other front ends respell it."""
    shown = "" if value is None else f'"{value}"' if isinstance(value, str) else value
    return f"`{key}={shown}`"


def respelled(text: str, spelling: Spelling) -> str:
    return _OPTION.sub(lambda named: spelling(named[1], named[2] or named[3] or ""), text)
