"""Data written as R source, such as the output of `dump`. It is parsed, never evaluated."""

from functools import cache
from math import prod
from typing import Any

import numpy as np
from lark import Lark, Token, Tree, UnexpectedInput

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.text import syntax_error

_GRAMMAR = r"""
start: (assignment ";"*)*
assignment: (NAME | STRING) ("<-" | "=") value
?value: NUMBER | STRING | NAME | NUMBER ":" NUMBER -> range | NAME "(" [argument ("," argument)*] ")" -> call
argument: [(NAME | STRING) "="] value
NAME: /[A-Za-z][A-Za-z0-9._]*|\.[A-Za-z][A-Za-z0-9._]*/
STRING: /"[^"]*"|'[^']*'|`[^`]*`/
NUMBER: /[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?L?|Inf\b)/
%ignore /\s+/
%ignore /#[^\n]*/
"""
_WORDS = {"NA": np.nan, "NA_real_": np.nan, "NA_integer_": np.nan, "NaN": np.nan, "Inf": np.inf}
_WORDS |= {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0}
_MAX_RANGE = 10_000_000


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", maybe_placeholders=True)


def read_rdump(text: str, file: str) -> dict[str, tuple[Floats, Place]]:
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise syntax_error(error, text, file) from None
    data: dict[str, tuple[Floats, Place]] = {}
    assignment: Any
    for assignment in tree.children:
        token, value = assignment.children
        name, place = token.strip("\"'`"), Place(file, token.line)
        if name in data:
            raise InputError(f"{name} is given twice.", place)
        data[name] = _value(value, name, file), place
    return data


def _value(node: Any, name: str, file: str) -> Floats:
    if isinstance(node, Token):
        if node.type == "NUMBER" or node in _WORDS:
            return np.array(_WORDS[node] if node in _WORDS else float(node.rstrip("L")))
        raise InputError(f"{name} holds {node}, which is not a number.", Place(file, node.line))
    assert isinstance(node, Tree)
    head, *rest = node.children
    place = Place(file, head.line)
    if node.data == "range":
        first, last = (float(_value(end, name, file)) for end in node.children)
        if not abs(last - first) < _MAX_RANGE:
            raise InputError(f"a range in {name} has over {_MAX_RANGE:,} values.", place)
        return first + np.copysign(np.arange(int(abs(last - first)) + 1), last - first)
    arguments = [(a.children[0] or "", a.children[1]) for a in rest if a is not None]
    if head == "c":
        return np.concatenate([np.empty(0), *(_value(v, name, file).ravel() for _, v in arguments)])
    if head in ("as.integer", "as.numeric", "as.double") and len(arguments) == 1:
        return _value(arguments[0][1], name, file)
    if head == "structure" and arguments:
        values = _value(arguments[0][1], name, file)
        for key, value in arguments[1:]:
            if key in ("dim", ".Dim"):
                sizes = _value(value, name, file).ravel()
                if not (sizes >= 0).all() or (sizes % 1).any() or prod(sizes) != values.size:
                    found = f"{values.size} values, but dimensions {sizes.tolist()}"
                    raise InputError(f"{name} has {found}.", place)
                return values.reshape(sizes.astype(int), order="F")
        return values
    raise InputError(f"{name} uses {head}(), but data files are not run as R code.", place)
