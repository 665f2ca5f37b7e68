"""What the names of columns, sheets and files say about costs and effects."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from evisyn.formats.project.voi_entries import COSTS, EFFECTS
from evisyn.formats.tables.user_table import name_key
from evisyn.phrases import listed, option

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


def is_log_density(column: str) -> bool:
    return bool(_LOG_DENSITY.fullmatch(column))


def is_result(column: str) -> bool:
    """Whether it is named for a sum made from costs and effects."""
    return bool(_DERIVED.search(_spaced(column.split("[")[0])))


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


def outcome_columns(columns: Iterable[str]) -> tuple[dict[str, list[str]], str]:
    """The costs and the effects of the names that have both, and any reason to doubt them."""
    stems = {column: split_heading(column)[0] for column in columns}
    named: dict[str, dict[str, list[str]]] = {COSTS: {}, EFFECTS: {}}
    for column, stem in stems.items():
        if (role := _role_of(stem)) in named:
            named[role].setdefault(name_key(split_heading(column)[1]), []).append(column)
    options = [name for name in named[COSTS] if name in named[EFFECTS]]
    if len(options) < 2:
        return {}, ""
    found, doubt = {}, ""
    for role, own in named.items():
        # Beside Cost (Old) and Cost (New), cost_New is a parameter.
        uses = Counter(stems[column] for name in options for column in own[name])
        most = {name: max(uses[stems[column]] for column in own[name]) for name in options}
        found[role] = best = [c for x in options for c in own[x] if uses[stems[c]] == most[x]]
        styles = {stems[column] for column in best}
        unpaired = [c for x in own if x not in most for c in own[x] if stems[c] in styles]
        if len(best) > len(options) or len({*map(str.casefold, styles)}) > 1:
            doubt = f"The options' {role}s are headed in more than one way: {listed(best, 12)}."
        elif unpaired:
            doubt = (
                f"{listed(best, 6)} look like options' {role}s. So does {unpaired[0]}, but it "
                f"has no {EFFECTS if role == COSTS else COSTS} and may be a parameter."
            )
    how = f" Name them, a column for every option, with {option('costs')} and {option('effects')}."
    return found, doubt and doubt + how


def parts_of_decision(names: Collection[str]) -> dict[str, str]:
    """The role of each file, sheet or R object, if just one holds costs and one effects."""
    found = {}
    for role, words in WORDS.items():
        # BCEA's tables are called c and e, and lie among others such as cost.GP.
        exact = [name for name in names if name.split("$")[-1].lower() in (role[0], *words)]
        found[role] = exact or [name for name in names if _role_of(name) == role]
    fits = len(found[COSTS]) == len(found[EFFECTS]) == 1
    return {name: role for role in found for name in found[role]} if fits else {}
