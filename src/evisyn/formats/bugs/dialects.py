"""Where BUGS and JAGS read the same text differently, and what tells them apart."""

from dataclasses import dataclass, field, replace

from evisyn.errors import Place
from evisyn.formats.bugs.syntax import (
    Apply,
    Assignment,
    Program,
    Range,
    Sampling,
    Term,
    leaves,
    walk,
)

BUGS, JAGS = "bugs", "jags"

_ONLY_IN = {
    BUGS: {"cut", "ranked", "cumulative", "density", "deviance", "gammap", "dflat", "dggamma"}
    | {"dloglik"},
    JAGS: {"^", "%*%", "<", "<=", ">", ">=", "==", "!=", "&&", "||", "!", "ifelse", "c", "rep", "t"}
    | {"length", "dim", "order", "pnorm", "qnorm", "dinterval", "dscaled.gamma", "dmnorm.vcov"}
    | {"dsum"},
}


@dataclass
class Reading:
    """One dialect's reading of a model. It notes each place where the other's would differ.

    `certain` is false while the dialect is only being tried.
    """

    dialect: str
    file: str
    certain: bool
    differences: dict[str, Place] = field(default_factory=dict)

    def differs(self, how: str, line: int) -> None:
        self.differences.setdefault(how, Place(self.file, line))

    def range(self, span: Range) -> Term:
        if not (_is_loose(span.first) or _is_loose(span.last)):
            return span
        self.differs(
            "in a range such as 2:k-1, BUGS does the arithmetic first, and JAGS shifts the whole "
            "range. Brackets, as in 2:(k-1), mean the same to both",
            span.line,
        )
        return span if self.dialect == BUGS else _as_in_r(span)


def _is_loose(term: Term) -> bool:
    return isinstance(term, Apply) and term.function in ("+", "-", "*", "/") and not term.bracketed


def _as_in_r(span: Range) -> Term:
    """The same text with the colon binding more tightly than arithmetic."""

    def chain(term: Term) -> list[Term | str]:
        if not _is_loose(term):
            return [term]
        assert isinstance(term, Apply)
        return [*chain(term.args[0]), term.function, *chain(term.args[1])]

    def grouped(items: list[Term | str]) -> Term:
        for signs in (("+", "-"), ("*", "/")):
            for at in reversed([at for at, item in enumerate(items) if item in signs]):
                return Apply(
                    str(items[at]), (grouped(items[:at]), grouped(items[at + 1 :])), span.line
                )
        assert not isinstance(items[0], str)
        return items[0]

    before, after = chain(span.first), chain(span.last)
    inner = replace(span, first=grouped(before[-1:]), last=grouped(after[:1]))
    return grouped([*before[:-1], inner, *after[1:]])


def implied(program: Program) -> set[str]:
    """The dialects of which the model uses something that the other does not have."""
    found = {JAGS} if program.data or program.declared else set()
    words: set[str] = set()
    targets: dict[type, set[object]] = {Assignment: set(), Sampling: set()}
    for leaf in leaves(program.statements):
        statement = leaf.statement
        targets[type(statement)].add((statement.target, leaf.loops))
        for term in walk(*leaf.terms):
            if isinstance(term, Apply):
                words.add(term.function)
                if term.function == "rank":
                    found.add(BUGS if len(term.args) == 2 else JAGS)
        if isinstance(statement, Sampling):
            words.add(statement.distribution)
            if statement.limits and statement.limits.letter == "C":
                found.add(BUGS)
    if targets[Assignment] & targets[Sampling] or any(
        w.startswith(("cdf.", "pdf.")) for w in words
    ):
        found.add(BUGS)
    return found | {dialect for dialect, own in _ONLY_IN.items() if words & own}
