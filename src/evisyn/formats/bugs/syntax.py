"""The syntax tree of a BUGS model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Name:
    """A variable. `indices` is None without brackets, and an empty index is None."""

    name: str
    indices: tuple[Range | Term | None, ...] | None
    line: int


@dataclass(frozen=True)
class Apply:
    function: str
    args: tuple[Term, ...]
    line: int


@dataclass(frozen=True)
class Range:
    first: Term
    last: Term


Term: TypeAlias = Number | Name | Apply


@dataclass(frozen=True)
class Limits:
    """`T(lower, upper)`, `I(lower, upper)` or `C(lower, upper)`."""

    letter: str
    lower: Term | None
    upper: Term | None


@dataclass(frozen=True, eq=False)
class Assignment:
    target: Name
    value: Term


@dataclass(frozen=True, eq=False)
class Sampling:
    target: Name
    distribution: str
    args: tuple[Term, ...]
    limits: Limits | None


@dataclass(frozen=True, eq=False)
class Loop:
    counter: str
    range: Range
    body: tuple[Statement, ...]
    line: int


Statement: TypeAlias = Assignment | Sampling | Loop


@dataclass(frozen=True)
class Program:
    file: str
    statements: tuple[Statement, ...]


def names_in(term: Range | Term | None) -> Iterator[Name]:
    if isinstance(term, Name):
        yield term
        for index in term.indices or ():
            yield from names_in(index)
    elif isinstance(term, Apply):
        for arg in term.args:
            yield from names_in(arg)
    elif isinstance(term, Range):
        yield from names_in(term.first)
        yield from names_in(term.last)
