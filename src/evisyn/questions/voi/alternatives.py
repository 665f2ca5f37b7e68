"""A decision's options, from the names of the columns that hold their costs and effects."""

import re
from collections.abc import Sequence
from itertools import takewhile

from evisyn.errors import InputError

_ROLE = r"costs?|effectiveness|effects?|qalys?|benefits?"
# A whole number, a letter, or a sign such as that of "test-" or "<65". Separators are left out.
_SIGNIFICANT = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]|[+<>=≤≥]|-(?!\w)")
_COST = re.compile(r"(?i)^(total|mean)?[ _.]*costs?[ _.:-]+|[ _.:-]+(total)?[ _.]*costs?$")


def option_names(columns: Sequence[str]) -> list[str]:
    """`Novel` for `cost[Novel]` or `Cost Novel`, but `cost[2]` and `Cost 2` stay."""
    if len({name.partition("[")[0] for name in columns}) == 1:
        columns = [_worded(name.partition("[")[2].removesuffix("]"), name) for name in columns]
    names = [_worded(_COST.sub("", name), name) for name in columns]
    return names if len(set(names)) == len(names) else list(columns)


def _worded(label: str, otherwise: str) -> str:
    return label if re.search(r"[^\d,]", label) else otherwise


def paired_effects(costs: list[str], effects: list[str], warnings: list[str]) -> list[str]:
    """Effects in the order of the costs: by the options' names if they agree, else as given."""
    if len(effects) != len(costs):
        raise InputError(f"There are costs for {len(costs)} options, but {len(effects)} effects.")
    wanted, found = _distinguishing(costs), _distinguishing(effects)
    if len(set(wanted)) == len(wanted) and set(wanted) == set(found):
        return [effects[found.index(key)] for key in wanted]
    for key, opposite in zip(wanted, found, strict=True):
        if max(_likeness(key, other) for other in found) > _likeness(key, opposite):
            raise InputError(
                f"The costs are {', '.join(costs)}, but the effects are {', '.join(effects)}. "
                "Give the options the same names, or the same order."
            )
    pairs = "; ".join(f"{c} with {e}" for c, e in zip(costs, effects, strict=True))
    warnings.append(f"Costs and effects do not match by name, so are paired in order: {pairs}.")
    return effects


def _distinguishing(names: list[str]) -> list[str]:
    """What is left of each name without the beginning and the end that all of them share."""
    parts = [_SIGNIFICANT.findall(re.sub(_ROLE, "", name.casefold())) for name in names]
    for _ in ("beginning", "end"):
        shared = len(list(takewhile(lambda at: len(set(at)) == 1, zip(*parts, strict=False))))
        parts = [part[shared:][::-1] for part in parts]
    return ["".join(part) for part in parts]


def _likeness(first: str, second: str) -> int:
    """2 for the same name, 1 if one holds the other, and otherwise 0."""
    short, long = sorted((first, second), key=len)
    return 2 if short == long else int(len(short) >= 3 and short in long)
