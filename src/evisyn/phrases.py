"""Lists of names, as users type them and as messages give them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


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
