"""Events such as `d[2] < 0`, as nodes that are 1 when they hold and 0 otherwise."""

import re
from collections.abc import Sequence
from typing import TypeGuard

import numpy as np

from evisyn.arrays import Ints
from evisyn.errors import InputError, Place
from evisyn.formats.bugs.parser import parse
from evisyn.formats.bugs.syntax import Apply, Assignment, Name, Number, Range, Term
from evisyn.model.expressions import Expr, Ref, number
from evisyn.model.functions import FUNCTIONS, ShapeError, call
from evisyn.model.model import Model
from evisyn.model.relations import Logical
from evisyn.phrases import did_you_mean

_LOGIC = ("&&", "||", "!")
_ORDERS = ("<", "<=", ">", ">=")
_TESTS = (*_ORDERS, "==", "!=", *_LOGIC)
_OPERATORS = {"unary -": "negate", "^": "pow"}
_SPELLINGS = (
    ("≤", "<="),
    ("≥", ">="),
    ("\N{MINUS SIGN}", "-"),
    ("<-", "< -"),
    (r"(?<![<>=!])=(?!=)", "=="),
    (r"\sand\s|(?<!&)&(?!&)", "&&"),
    (r"\sor\s|(?<!\|)\|(?!\|)", "||"),
)


def is_event(target: str) -> bool:
    return any(sign in target for sign in "<>=≤≥")


def with_events(model: Model, targets: Sequence[str]) -> tuple[Model, Ints]:
    """A model with a node for each event among `targets`, and the nodes of all the targets.

    An event's node is named by its text. Other nodes keep their numbers, so draws carry over.
    """
    nodes: list[int] = []
    for target in map(str.strip, targets):
        if not is_event(target):
            nodes += model.nodes(target).tolist()
            continue
        if target not in model.variables:
            test = _test(model, target)
            model, variable = model.with_variable(target, ())
            model = model.redefine(Logical(variable.nodes[None], test, Place(target)))
        nodes.append(model.variables[target].offset)
    return model, np.array(list(dict.fromkeys(nodes)), dtype=int)


def _index(term: Range | Term | None) -> str:
    if isinstance(term, Range):
        return f"{_index(term.first)}:{_index(term.last)}"
    if term is not None and not isinstance(term, Number):
        raise InputError("Its indices must be numbers.")
    return "" if term is None else f"{term.value:.15g}"


def _is_test(term: Range | Term | None) -> TypeGuard[Apply]:
    return isinstance(term, Apply) and term.function in _TESTS


def _expression(model: Model, term: Range | Term) -> Expr:
    if isinstance(term, Number):
        return number(term.value)
    if isinstance(term, Name):
        indices = "" if term.indices is None else f"[{','.join(map(_index, term.indices))}]"
        nodes = model.nodes(term.name + indices)
        return Ref(nodes if len(nodes) == 1 else nodes[None])
    if not isinstance(term, Apply):
        raise InputError("A range can only be an index.")
    if term.function in _ORDERS and any(map(_is_test, term.args)):
        raise InputError("Write a range as two comparisons, as in 0 < a && a < 1.")
    if term.function in _LOGIC and not all(map(_is_test, term.args)):
        raise InputError("Each side of && or || needs its own comparison, as in a < 0 && b < 0.")
    function = _OPERATORS.get(term.function, term.function)
    if function not in FUNCTIONS:
        hint = did_you_mean(term.function, FUNCTIONS)
        raise InputError(f"There is no function called {term.function}.{hint}")
    try:
        return call(function, *(_expression(model, argument) for argument in term.args))
    except ShapeError as error:
        raise InputError(f"{term.function} {error}.") from None


def _test(model: Model, text: str) -> Expr:
    spelled = text
    for pattern, replacement in _SPELLINGS:
        spelled = re.sub(pattern, replacement, spelled, flags=re.IGNORECASE)
    try:
        statements = parse(f"model {{ event <- {spelled} }}", "").statements
    except InputError:
        statements = ()
    term = statements[0].value if statements and isinstance(statements[0], Assignment) else None
    if len(statements) != 1 or not _is_test(term):
        raise InputError(
            f"{text} is not an event. Write a comparison in BUGS, such as d[2] < 0, and join "
            "several with && or ||."
        )
    try:
        test = _expression(model, term)
    except InputError as error:
        raise InputError(f"The event {text} cannot be used. {error}") from None
    if test.shape:
        raise InputError(f"The event {text} is about a whole array. Name one element.")
    return test
