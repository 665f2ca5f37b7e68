"""What the names of columns, sheets and files say about costs and effects."""

import re
from collections.abc import Collection, Iterable
from itertools import product

from evisyn.formats.project.voi_entries import COSTS, EFFECTS

PARAMETERS = "parameter"
WORDS = {
    PARAMETERS: ("parameters", "parameter", "params", "param", "pars", "inputs", "input"),
    COSTS: ("costs", "cost"),
    EFFECTS: ("effectiveness", "effects", "effect", "eff", "qalys", "qaly", "benefits", "benefit"),
}
OUTCOME = "|".join(WORDS[COSTS] + WORDS[EFFECTS])
_WORD = rf"(?:(?:total|mean)[ _.]*)?(?:{OUTCOME})"
# R turns "Cost (New)" into "Cost..New.".
_OF_OPTION = re.compile(
    rf"(?i){_WORD}(?: ?\((.+)\)|\[(.+)\]|\.\.(.+)\.|[ _.:-]+(.+))|(.+?)[ _.:-]+{_WORD}"
)
_LOG_DENSITY = re.compile(r"(?i)(.*__|deviance|lprior|log[_.]?(lik|likelihood|prior))([\[.].*)?")
_DERIVED = re.compile(
    r"\b(i?n[mh]?b|icer|net (\w+ )?benefits?)\b"
    rf"|\b(inc|incr|incremental|delta|diff) (c|e|{OUTCOME})\b|\b({OUTCOME}) diff(erence)?$"
)


def _spaced(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+s?", name)).lower()


def is_result(column: str) -> bool:
    """Whether it is a log density, or is named for a sum made from costs and effects."""
    return bool(_LOG_DENSITY.fullmatch(column) or _DERIVED.search(_spaced(column.split("[")[0])))


def _role_of(name: str) -> str | None:
    """What a file, a sheet or a column is named for. "Cost inputs" are parameters."""
    roles = [role for role, words in WORDS.items() if {*words} & {*_spaced(name).split()}]
    return roles[0] if (len(roles) == 1 or PARAMETERS in roles) and not is_result(name) else None


def split_heading(column: str) -> tuple[str, str]:
    """`Cost ()` and `New` for `Cost (New)`. Any other heading is all option."""
    if not (match := _OF_OPTION.fullmatch(column)):
        return "", column
    start, end = match.span(match.lastindex or 0)
    return column[:start] + column[end:], column[start:end]


def outcome_columns(columns: Iterable[str]) -> list[dict[str, list[str]]]:
    """Every way to read these as a cost and an effect for each of the same options."""
    series: dict[str, dict[str, str]] = {}
    for column in columns:
        stem, option = split_heading(column)
        series.setdefault(stem, {})[option] = column
    costs, effects = ([series[s] for s in series if _role_of(s) == r] for r in (COSTS, EFFECTS))
    return [
        {COSTS: [*cost.values()], EFFECTS: [*effect.values()]}
        for cost, effect in product(costs, effects)
        if len(cost) > 1 and cost.keys() == effect.keys()
    ]


def parts_of_decision(names: Collection[str]) -> dict[str, str]:
    """The role of each file, sheet or R object, if just one holds costs and one effects."""
    found = {}
    for role, words in WORDS.items():
        # BCEA's tables are called c and e, and lie among others such as cost.GP.
        exact = [name for name in names if name.split("$")[-1].lower() in (role[0], *words)]
        found[role] = exact or [name for name in names if _role_of(name) == role]
    fits = len(found[COSTS]) == len(found[EFFECTS]) == 1
    return {name: role for role in found for name in found[role]} if fits else {}
