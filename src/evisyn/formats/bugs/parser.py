"""BUGS text to a syntax tree."""

from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from evisyn.errors import InputError, Place
from evisyn.formats.bugs import syntax
from evisyn.formats.bugs.syntax import Apply, Name, Statement, Term
from evisyn.formats.text import syntax_error
from evisyn.model.functions import INVERSE_LINKS


class _UnknownLinkError(ValueError):
    pass


def _line(token: Token) -> int:
    return token.line or 0


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def start(self, block: tuple[Statement, ...]) -> tuple[Statement, ...]:
        return block

    def block(self, *statements: Statement) -> tuple[Statement, ...]:
        return statements

    bare = block

    def loop(self, word: Token, counter: Token, span: syntax.Range, body: Any) -> syntax.Loop:
        statements = body if isinstance(body, tuple) else (body,)
        return syntax.Loop(str(counter), span, statements, _line(word))

    def logical(self, target: Name, value: Term) -> syntax.Assignment:
        return syntax.Assignment(target, value)

    def linked(self, link: Token, target: Name, value: Term) -> syntax.Assignment:
        if link not in INVERSE_LINKS:
            raise _UnknownLinkError(link)
        return syntax.Assignment(target, Apply(INVERSE_LINKS[link], (value,), _line(link)))

    def stochastic(
        self, target: Name, name: Token, args: tuple[Term, ...], limits: syntax.Limits | None
    ) -> syntax.Sampling:
        return syntax.Sampling(target, str(name), args, limits)

    def limits(self, opening: Token, lower: Term | None, upper: Term | None) -> syntax.Limits:
        return syntax.Limits(opening[0], lower, upper)

    def variable(self, name: Token, *indices: syntax.Range | Term | None) -> Name:
        return Name(str(name), indices or None, _line(name))

    def index(self, index: syntax.Range | Term | None) -> syntax.Range | Term | None:
        return index

    def range(self, first: Term, last: Term) -> syntax.Range:
        return syntax.Range(first, last)

    def arguments(self, *args: Term) -> tuple[Term, ...]:
        return args

    def binary(self, left: Term, operator: Token, right: Term) -> Apply:
        name = "pow" if operator.type == "POWER" else str(operator)
        return Apply(name, (left, right), _line(operator))

    def negative(self, sign: Token, value: Term) -> Apply:
        return Apply("negate", (value,), _line(sign))

    def logical_not(self, value: Term) -> Apply:
        return Apply("!", (value,), getattr(value, "line", 0))

    def number(self, digits: Token) -> syntax.Number:
        return syntax.Number(float(digits))

    def apply(self, name: Token, args: tuple[Term, ...]) -> Apply:
        return Apply(str(name), args, _line(name))


@cache
def _parser() -> Lark:
    grammar = files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", transformer=_Builder(), maybe_placeholders=True)


def parse(text: str, file: str) -> syntax.Program:
    try:
        statements: Any = _parser().parse(text)
    except UnexpectedInput as error:
        raise syntax_error(error, text, file) from None
    except _UnknownLinkError as error:
        link = error.args[0]
        message = f"{link} is not a link function. Use one of {', '.join(INVERSE_LINKS)}."
        raise InputError(message, Place(file, link.line)) from None
    return syntax.Program(file, statements)
