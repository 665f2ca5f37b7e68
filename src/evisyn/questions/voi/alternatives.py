"""A decision's options: their names, and the draws of their net benefits and effects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.evidence.base import Evidence
from evisyn.formats.draws.headings import OUTCOME, split_heading
from evisyn.formats.project.voi_entries import Decision
from evisyn.phrases import split_names

# A whole number, a letter, or a sign such as that of "test-" or "<65". Separators are left out.
_SIGNIFICANT = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]|[+<>=≤≥]|-(?!\w)")


@dataclass(frozen=True, eq=False)
class Alternatives:
    """For one person, with a row for each option. `names` are the columns that were read."""

    options: list[str]
    names: list[str]
    net_benefits: Floats
    effects: Floats | None


def alternatives(decision: Decision, evidence: Evidence, warnings: list[str]) -> Alternatives:
    def elements(given: list[str]) -> list[str]:
        """Options may share a column, as when two have the same effect."""
        names = (n for x in given for n in ([x] if evidence.has(x) else split_names(x) or [x]))
        return [element for name in names for element in evidence.names([name.strip()])]

    names, people = elements(decision.net_benefit or decision.costs), decision.cohort or 1
    options, benefits, effects = _option_names(names), evidence.finite(names) / people, None
    if people != 1:
        warnings.append(f"The options' totals were divided by {people:,.10g}, the cohort's size.")
    if decision.costs:
        paired = _paired_effects(names, elements(decision.effects), warnings)
        effects, names = evidence.finite(paired) / people, [*names, *paired]
        benefits = (decision.threshold or 0) * effects - benefits
    if len(options) == 1:
        # A lone column is an increment over the comparator.
        options, benefits = ["comparator", *options], np.vstack([0 * benefits, benefits])
        effects = None if effects is None else np.vstack([0 * effects, effects])
    if decision.options and not len(options) == len({*decision.options}) == len(decision.options):
        raise InputError(f"The decision has {len(options)} options. Give each its own name.")
    return Alternatives(decision.options or options, names, benefits, effects)


def _option_names(columns: Sequence[str]) -> list[str]:
    """`Novel` for `nb[Novel]` or `Cost (Novel)`, and `option 2` for `cost[2]`."""
    labels = [re.sub(r".*?\[(.*[^\d,].*)\]", r"\1", name) for name in columns]
    labels = labels if len({name.partition("[")[0] for name in columns}) == 1 else list(columns)
    names = [re.sub(r"^(?=\d+$)", "option ", split_heading(label)[1]) for label in labels]
    return names if len(set(names)) == len(names) else list(columns)


def _paired_effects(costs: list[str], effects: list[str], warnings: list[str]) -> list[str]:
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
    parts = [_SIGNIFICANT.findall(re.sub(OUTCOME, "", name.casefold())) for name in names]
    for _ in ("beginning", "end"):
        shared = len(list(takewhile(lambda at: len(set(at)) == 1, zip(*parts, strict=False))))
        parts = [part[shared:][::-1] for part in parts]
    return ["".join(part) for part in parts]


def _likeness(first: str, second: str) -> int:
    """2 for the same name, 1 if one holds the other, and otherwise 0."""
    short, long = sorted((first, second), key=len)
    return 2 if short == long else int(len(short) >= 3 and short in long)
