"""The syntax tree of a BUGS model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field


class _Nested:
    """A term knows its depth, so that the parser can refuse one before anything recurses on it."""

    depth: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "depth", 1 + max((x.depth for x in self.parts), default=0))

    @property
    def parts(self) -> tuple[Term, ...]:
        return ()


@dataclass(frozen=True)
class Number(_Nested):
    value: float
    line: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Name(_Nested):
    """A variable. `indices` is None without brackets, and an empty index is None."""

    name: str
    indices: tuple[Term | None, ...] | None
    line: int = field(compare=False)

    @property
    def parts(self) -> tuple[Term, ...]:
        return tuple(filter(None, self.indices or ()))


@dataclass(frozen=True)
class Apply(_Nested):
    function: str
    args: tuple[Term, ...]
    line: int = field(compare=False)
    bracketed: bool = field(default=False, compare=False)

    @property
    def parts(self) -> tuple[Term, ...]:
        return self.args


@dataclass(frozen=True)
class Range(_Nested):
    first: Term
    last: Term
    line: int = field(default=0, compare=False)

    @property
    def parts(self) -> tuple[Term, ...]:
        return self.first, self.last


type Term = Number | Name | Apply | Range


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
    range: Term
    body: tuple[Statement, ...]
    line: int
    depth: int = 1


type Statement = Assignment | Sampling | Loop


@dataclass(frozen=True)
class Program:
    """`data` is the body of a `data` block, and `declared` holds the `var` declarations."""

    file: str
    statements: tuple[Statement, ...]
    data: tuple[Statement, ...] = ()
    declared: tuple[Name, ...] = ()


@dataclass(frozen=True, eq=False)
class Leaf:
    """A relation in the text, with the loops around it."""

    statement: Assignment | Sampling
    loops: tuple[Loop, ...]

    @property
    def terms(self) -> tuple[Term, ...]:
        statement = self.statement
        around = (statement.target, *(loop.range for loop in self.loops))
        if isinstance(statement, Assignment):
            return (*around, statement.value)
        ends = (statement.limits.lower, statement.limits.upper) if statement.limits else ()
        return (*around, *statement.args, *filter(None, ends))


def leaves(statements: Sequence[Statement], loops: tuple[Loop, ...] = ()) -> Iterator[Leaf]:
    for statement in statements:
        if isinstance(statement, Loop):
            yield from leaves(statement.body, (*loops, statement))
        else:
            yield Leaf(statement, loops)


def walk(*terms: Term) -> Iterator[Term]:
    pending = list(reversed(terms))
    while pending:
        yield (term := pending.pop())
        pending += reversed(term.parts)


def names_in(term: Term) -> Iterator[Name]:
    return (part for part in walk(term) if isinstance(part, Name))
