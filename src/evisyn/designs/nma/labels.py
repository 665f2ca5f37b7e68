"""Labels that are the same name, and those that only look as if they might be."""

import re
from collections.abc import Sequence
from itertools import combinations
from unicodedata import normalize


def spelling(label: str) -> str:
    """What two labels share if they differ only in case, spacing, encoding or a final stop."""
    return " ".join(normalize("NFKC", label).casefold().split()).removesuffix(".")


def lookalikes(trials: Sequence[set[str]]) -> list[str]:
    """Notes on treatments. They are not merged, since one mark can be what tells two apart."""
    slips = {name: _slips(name) for name in sorted(set().union(*trials))}
    compared = {pair for trial in trials for pair in combinations(sorted(trial), 2)}
    return [
        f"{one} and {other} are read as different treatments. If not, spell them alike."
        for one, other in combinations(slips, 2)
        if slips[one] & slips[other] and (one, other) not in compared
    ]


def _slips(name: str) -> set[str]:
    """Two names share one of these if a letter was added, dropped, changed or swapped."""
    # The A of DrugA is a word of its own, and in a short word every letter matters.
    text = spelling(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    letters = (i for word in re.finditer(r"[^\W\d_]{5,}", text) for i in range(*word.span()))
    forms = (text, *(text[:i] + text[i + 1 :] for i in letters))
    return {re.sub(r"[\s_-]+(?=[^\W\d])", "", form) for form in forms}
