"""Events such as `d[2] < 0`, as nodes that are 1 when they hold and 0 otherwise."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, Place, did_you_mean
from evisyn.formats.bugs.parser import parse
from evisyn.formats.bugs.resolver import Resolver
from evisyn.formats.bugs.syntax import Apply, Assignment, Name
from evisyn.model.expressions import Expr, refs
from evisyn.model.graph import Model
from evisyn.model.relations import Logical, Variable
from evisyn.model.values import reader_of, value_of

_TESTS = ("<", "<=", ">", ">=", "==", "!=", "&&", "||", "!")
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


@dataclass
class _Compiled:
    model: Model
    file: str

    def variable(self, name: Name) -> Variable:
        if name.name not in self.model.variables:
            hint = did_you_mean(name.name, self.model.variables)
            raise InputError(f"the model has no node called {name.name}.{hint}")
        return self.model.variables[name.name]

    def constant(self, expr: Expr) -> Floats:
        with np.errstate(all="ignore"):
            return value_of(expr, reader_of(self.model.constant_values))[:, 0]


def _test(model: Model, text: str) -> Expr:
    spelled = text
    for pattern, replacement in _SPELLINGS:
        spelled = re.sub(pattern, replacement, spelled)
    try:
        statements = parse(f"event <- {spelled}", "").statements
    except InputError:
        statements = ()
    term = statements[0].value if statements and isinstance(statements[0], Assignment) else None
    if len(statements) != 1 or not isinstance(term, Apply) or term.function not in _TESTS:
        raise InputError(
            f"{text} is not an event. Write a comparison in BUGS, such as d[2] < 0, and join "
            "several with && or ||."
        )
    try:
        test = Resolver(_Compiled(model, ""), {}, 1).expression(term)
    except InputError as error:
        reason = str(error).removeprefix(f"{error.place}: ")
        raise InputError(f"In the event {text}, {reason}") from None
    if test.shape:
        raise InputError(f"The event {text} is about a whole array. Name one element.")
    for ref in refs(test):
        for node in ref.nodes[~(model.unknown | model.constant)[ref.nodes]].flat:
            raise InputError(f"In the event {text}, {model.name(node)} is not defined.")
    return test
