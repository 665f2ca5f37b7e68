"""Labels that are the same name, and those that only look as if they might be."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from unicodedata import normalize

# Shorter words are often abbreviations, in which one letter matters.
_LONG_WORD = 5


def spelling(label: str) -> str:
    """What two labels share if they differ only in case, spacing, encoding or a final stop."""
    return " ".join(normalize("NFKC", label).casefold().split()).removesuffix(".")


def lookalikes(trials: Sequence[set[str]]) -> list[str]:
    """Notes on treatments. They are not merged, since one mark can be what tells two apart."""
    names = sorted(set().union(*trials))
    groups: dict[str, list[str]] = defaultdict(list)
    for name in names:
        groups[re.sub(r"[\s_-]+(?=[^\W\d])", "", spelling(name))].append(name)
    alike = [group for group in groups.values() if len(group) > 1]
    compared = {pair for trial in trials for pair in combinations(sorted(trial), 2)}
    words = {name: _words(name) for name in names}
    alike += [
        list(pair)
        for pair in combinations(names, 2)
        if pair not in compared and _differ_by_a_slip(words[pair[0]], words[pair[1]])
    ]
    return [
        f"{' and '.join(group)} are read as different treatments. If not, spell them alike."
        for group in alike
    ]


def _words(name: str) -> list[str]:
    """Digits, signs and the A of DrugA are words of their own."""
    return re.findall(r"[^\W\d_]+|[^\s_-]", spelling(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def _differ_by_a_slip(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether one long word has a letter added, dropped, changed or swapped with the next."""
    differing = [pair for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
    if len(first) != len(second) or len(differing) != 1:
        return False
    short, long = sorted(differing[0], key=len)
    if len(long) < _LONG_WORD:
        return False
    while short and short[0] == long[0]:
        short, long = short[1:], long[1:]
    return long[1:] in (short, short[1:]) or long[1::-1] + long[2:] == short
