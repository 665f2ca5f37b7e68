"""Data written as R source or as a WinBUGS `list(...)`. It is parsed, never evaluated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from math import prod
from typing import Any

import numpy as np
from lark import Lark, Token, UnexpectedInput

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.data.values import MAX_VALUES, Entry
from evisyn.formats.text import syntax_error

_GRAMMAR = r"""
start: (assignment | call | ";")*
assignment: (NAME | STRING) ("<-" | "=") value
?value: NUMBER | NUMBERS | STRING | NAME | call | NUMBER ":" NUMBER -> range
call: NAME "(" [argument ("," argument)*] ")"
argument: [(NAME | STRING) "="] value
NAME: /[A-Za-z][A-Za-z0-9._]*|\.\s*[A-Za-z][A-Za-z0-9._]*/
STRING: /"(?:[^"\\]|\\.)*+"|'[^']*'|`[^`]*`/
NUMBER: /[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?L?|Inf\b)/
// A plain vector is one token, which is many times faster than a token for each number.
NUMBERS.2: /c\((?:\s*+(?:[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?L?|NA)\s*+(?:,(?!\s*+\))|(?=\))))++\)/
%ignore /\s+/
%ignore /#[^\n]*/
"""  # noqa: E501
_WORDS = {"NA": np.nan, "NA_real_": np.nan, "NA_integer_": np.nan, "NaN": np.nan, "Inf": np.inf}
_WORDS |= {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0}
_SIGNATURES = {
    "matrix": ("data", "nrow", "ncol", "byrow", "dimnames"),
    "array": ("data", "dim", "dimnames"),
    "rep": ("x", "times", "each"),
    "as.integer": ("x",),
    "as.numeric": ("x",),
    "as.double": ("x",),
}
_MAX_NESTING = 30


@dataclass
class RText:
    """`lists` holds each `list(...)` that stands alone. `winbugs` says that one was by rows."""

    assigned: list[Entry] = field(default_factory=list)
    lists: list[list[Entry]] = field(default_factory=list)
    winbugs: bool = False


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", maybe_placeholders=True)


def read_rdump(text: str, file: str) -> RText:
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise syntax_error(error, text, file) from None
    reader = _Reader(file)
    item: Any
    for item in tree.children:
        head, place = item.children[0], Place(file, item.children[0].line)
        reader.in_bare_list = item.data == "call"
        if item.data == "assignment":
            reader.found.assigned += reader.entries(head, item.children[1], 0)
        elif (members := _members(item)) is not None:
            reader.found.lists.append(list(reader.listed(members, place, 0)))
        else:
            raise InputError(f"this calls {head}(), but data files are not run as R code.", place)
    return reader.found


def _arguments(node: Any) -> list[tuple[Any, Any]]:
    return [tuple(argument.children) for argument in node.children[1:] if argument is not None]


def _strings(node: Any) -> list[str]:
    """The cells of `c("a", "b")`."""
    if isinstance(node, Token) or node.children[0] != "c":
        return []
    cells = [value for _, value in _arguments(node)]
    quoted = all(isinstance(cell, Token) and cell.type == "STRING" for cell in cells)
    return [" ".join(cell[1:-1].split()) for cell in cells] if quoted else []


def _members(node: Any) -> list[tuple[Any, Any]] | None:
    """Of a list or a data frame."""
    head = node.children[0] if getattr(node, "data", "") == "call" else ""
    if head == "structure" and (arguments := _arguments(node)):
        inner = arguments[0][1]
        return _arguments(inner) if getattr(inner, "children", [""])[0] == "list" else None
    return _arguments(node) if head in ("list", "data.frame") else None


class _Reader:
    def __init__(self, file: str) -> None:
        self.file, self.found = file, RText()
        self.in_bare_list = False
        self.name, self.count = "", 0

    def listed(self, members: list[tuple[Any, Any]], place: Place, depth: int) -> Iterator[Entry]:
        for key, value in members:
            if key is None:
                raise InputError("each item of a list needs a name, as in list(n = 10).", place)
            yield from self.entries(key, value, depth + 1)

    def entries(self, key: Token, node: Any, depth: int) -> list[Entry]:
        self.name, place = key.strip("\"'`"), Place(self.file, key.line)
        name, members = self.name, _members(node)
        try:
            if members is not None and depth < _MAX_NESTING:
                return list(self.listed(members, place, depth))
            return [Entry(name, self.value(node, depth), place)]
        except InputError as error:
            return [Entry(name, error, place, _strings(node))]

    def refusal(self, problem: str, token: Token) -> InputError:
        return InputError(f"{self.name} {problem}.", Place(self.file, token.line))

    def reserve(self, size: float, token: Token) -> int:
        """Short text can stand for long vectors, so those are counted before they are made."""
        if not 0 <= size <= MAX_VALUES - self.count:
            raise self.refusal(f"takes the file past its limit of {MAX_VALUES:,} values", token)
        self.count += int(size)
        return int(size)

    def value(self, node: Any, depth: int) -> Floats:
        if isinstance(node, Token):
            if node.type == "NUMBERS":
                cells = re.sub(r"[\sL]", "", node[2:-1]).replace("NA", "nan").split(",")
                return np.array(cells, dtype=float)
            if node.type == "NUMBER" or node in _WORDS:
                return np.array(_WORDS[node] if node in _WORDS else float(node.rstrip("L")))
            raise self.refusal(f"holds {node[:40]}, which is not a number", node)
        head = node.children[0]
        if depth > _MAX_NESTING:
            raise self.refusal(f"is nested more than {_MAX_NESTING} deep", head)
        if node.data == "range":
            first, last = (float(self.value(end, depth)) for end in node.children)
            steps = np.arange(self.reserve(abs(last - first) + 1, head))
            return first + np.copysign(steps, last - first)
        arguments = _arguments(node)
        if head == "structure" and arguments:
            return self._structure(head, arguments, depth + 1)
        if head in ("c", "rbind", "cbind"):
            return self._bound(head, [self.value(value, depth + 1) for _, value in arguments])
        if head not in _SIGNATURES:
            raise self.refusal(f"uses {head}(), but data files are not run as R code", head)
        named = {str(key): value for key, value in arguments if key is not None}
        free = [key for key in _SIGNATURES[head] if key not in named]
        named |= zip(free, (value for key, value in arguments if key is None), strict=False)
        if (
            len(named) < len(arguments)
            or set(named) - set(_SIGNATURES[head])
            or _SIGNATURES[head][0] not in named
        ):
            raise self.refusal(f"must give {head}() only {', '.join(_SIGNATURES[head])}", head)
        given = {key: self.value(x, depth + 1) for key, x in named.items() if key != "dimnames"}
        return self._built(head, given.pop(_SIGNATURES[head][0]).ravel(order="F"), given)

    def _structure(self, head: Token, arguments: list[tuple[Any, Any]], depth: int) -> Floats:
        keys = [re.sub(r"[\s\"'`]", "", key or "") for key, _ in arguments]
        values = self.value(arguments[keys.index(".Data") if ".Data" in keys else 0][1], depth)
        for key, (_, value) in zip(keys, arguments, strict=True):
            if key in ("dim", ".Dim"):
                # WinBUGS fills the last index first. R, which alone reads assignments, the first.
                winbugs = self.in_bare_list and ".Data" in keys
                self.found.winbugs |= winbugs
                return self._shaped(head, values, self.value(value, depth), by_row=winbugs)
        return values

    def _whole(self, head: Token, sizes: Floats) -> list[int]:
        if not (np.isfinite(sizes).all() and (sizes >= 0).all() and (sizes % 1 == 0).all()):
            raise self.refusal(f"gives {head}() sizes that are not whole numbers", head)
        return [int(size) for size in sizes.ravel()]

    def _shaped(self, head: Token, values: Floats, sizes: Floats, *, by_row: bool) -> Floats:
        shape = self._whole(head, sizes[:40] if sizes.ndim else sizes)
        if prod(shape) != values.size or not 0 < len(shape) < 32 or max(shape) > MAX_VALUES:
            sides = " x ".join(map(str, shape))
            raise self.refusal(f"has {values.size} values, but its dimensions are {sides}", head)
        return values.ravel(order="F").reshape(shape, order="C" if by_row else "F")

    def _bound(self, head: Token, parts: list[Floats]) -> Floats:
        if head == "c":
            return np.concatenate([np.empty(0), *(part.ravel(order="F") for part in parts)])
        try:
            return np.vstack(parts) if head == "rbind" else np.column_stack(parts)
        except ValueError:
            raise self.refusal(f"gives {head}() parts of different lengths", head) from None

    def _built(self, head: Token, values: Floats, given: dict[str, Floats]) -> Floats:
        whole = {key: self._whole(head, sizes) for key, sizes in given.items()}
        if any(len(sizes) != 1 for key, sizes in whole.items() if key not in ("dim", "times")):
            raise self.refusal(f"gives {head}() a vector where it needs one number", head)
        if head == "rep":
            (each,), times = whole.get("each", [1]), whole.get("times", [1])
            if len(times) not in (1, values.size * each):
                raise self.refusal("gives rep() the wrong number of times", head)
            self.reserve(max(values.size, 1) * max(each, 1) * max([1, *times]), head)
            values = np.repeat(values, each)
            return np.tile(values, times[0]) if len(times) == 1 else np.repeat(values, times)
        if head not in ("matrix", "array"):
            return np.trunc(values) if head == "as.integer" else values
        shape = whole.get("dim", [values.size])
        if head == "matrix":
            (columns,) = whole.get("ncol", [0])
            (rows,) = whole.get("nrow", [values.size // max(columns, 1)])
            shape = [rows, columns or values.size // max(rows, 1)]
        if values.size == 1:
            values = np.repeat(values, self.reserve(prod(shape), head))
        by_row = bool(whole.get("byrow", [0])[0])
        return self._shaped(head, values, np.array(shape, dtype=float), by_row=by_row)
