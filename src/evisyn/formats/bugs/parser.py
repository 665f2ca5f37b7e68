"""BUGS text to a syntax tree."""

import re
from dataclasses import replace
from functools import cache, reduce
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from evisyn.errors import InputError, Place
from evisyn.formats.bugs import syntax
from evisyn.formats.bugs.limits import MAX_DIMENSIONS, MAX_LOOP_DEPTH, MAX_NESTING, MAX_TEXT
from evisyn.formats.bugs.syntax import Apply, Name, Program, Statement, Term
from evisyn.formats.text import syntax_error
from evisyn.model.functions import INVERSE_LINKS

# Word processors and PDFs, from which models are copied, turn hyphens into these.
DASHES = str.maketrans("\u2010\u2011\u2013\u2212", "----")
_DATA_TITLE = r"(?i:\s*(data|inits|initial values)\s*:?\s*$)"
_NAMED_ARGUMENTS = (
    "named arguments are NIMBLE's. Give them in BUGS's order and on its scales: dnorm(m, sd = s) "
    "is dnorm(m, pow(s, -2)), and dgamma(shape = a, scale = b) is dgamma(a, 1 / b)."
)
_LONG_SUM = 16
_R_PIECES = re.compile(r"""#.*|/\*[\s\S]*?(?:\*/|\Z)|("[^"]*"|'[^']*')""")
_OPENING = re.compile(r"\bmodel\s*\{")
_R_FUNCTION = re.compile(r"\bfunction\s*\(\s*\)\s*\{")
_BRACES = re.compile("[{}]")


class _RefusedError(ValueError):
    """Its arguments are a message and a line."""


def _line(token: Token) -> int:
    return token.line or 0


def _shallow[T: Term](term: T) -> T:
    if term.depth > MAX_NESTING:
        message = f"this expression is nested more than {MAX_NESTING} deep. Name its parts."
        raise _RefusedError(message, term.line)
    return term


def _apply(function: str, token: Token, *args: Term) -> Apply:
    return _shallow(Apply(function, args, _line(token)))


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def start(self, *parts: Any) -> Program:
        (statements,) = (part for part in parts if isinstance(part, tuple))
        extras = [part for part in parts if isinstance(part, Program)]
        declared = tuple(name for part in extras for name in part.declared)
        return Program("", statements, tuple(s for part in extras for s in part.data), declared)

    def bare(self, *statements: Statement) -> Program:
        return Program("", statements)

    def declarations(self, *names: Name) -> Program:
        return Program("", (), declared=names)

    def data(self, block: tuple[Statement, ...]) -> Program:
        return Program("", (), data=block)

    def block(self, *statements: Statement) -> tuple[Statement, ...]:
        return statements

    def loop(self, word: Token, counter: Token, span: Term, body: Any) -> syntax.Loop:
        statements = body if isinstance(body, tuple) else (body,)
        depth = 1 + max((s.depth for s in statements if isinstance(s, syntax.Loop)), default=0)
        if depth > MAX_LOOP_DEPTH:
            raise _RefusedError(f"loops are nested more than {MAX_LOOP_DEPTH} deep.", _line(word))
        return syntax.Loop(str(counter), span, statements, _line(word), depth)

    def logical(self, target: Name, value: Term) -> syntax.Assignment:
        return syntax.Assignment(target, value)

    def linked(self, link: Token, target: Name, value: Term) -> syntax.Assignment:
        if link not in INVERSE_LINKS:
            message = f"{link} is not a link function. Use one of {', '.join(INVERSE_LINKS)}."
            raise _RefusedError(message, _line(link))
        return syntax.Assignment(target, _apply(INVERSE_LINKS[link], link, value))

    def stochastic(
        self, target: Name, name: Token, args: tuple[Term, ...], limits: syntax.Limits | None
    ) -> syntax.Sampling:
        return syntax.Sampling(target, str(name), args, limits)

    def limits(self, opening: Token, lower: Term | None, upper: Term | None) -> syntax.Limits:
        return syntax.Limits(opening.lstrip(";").lstrip()[0], lower, upper)

    def variable(self, name: Token, *indices: Term | None) -> Name:
        if len(indices) > MAX_DIMENSIONS:
            raise _RefusedError(f"{name} has more than {MAX_DIMENSIONS} indices.", _line(name))
        return _shallow(Name(str(name), indices or None, _line(name)))

    def index(self, index: Term | None) -> Term | None:
        return index

    def range(self, first: Term, colon: Token, last: Term) -> syntax.Range:
        return _shallow(syntax.Range(first, last, _line(colon)))

    def arguments(self, *args: Term) -> tuple[Term, ...]:
        return args

    def sum(self, first: Term, *rest: Any) -> Term:
        signed = list(zip(rest[::2], rest[1::2], strict=True))
        if len(signed) <= _LONG_SUM:
            return reduce(lambda left, pair: self.binary(left, *pair), signed, first)
        # Added in pairs, so that a regression with hundreds of terms is not deeply nested.
        terms = [first, *(x if sign == "+" else self.negative(sign, x) for sign, x in signed)]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            terms = [_apply("+", rest[0], *pair) for pair in pairs] + terms[len(terms) // 2 * 2 :]
        return terms[0]

    def binary(self, left: Term, operator: Token, right: Term) -> Apply:
        return _apply("^" if operator.type == "POWER" else str(operator), operator, left, right)

    def negative(self, sign: Token, value: Term) -> Apply:
        return _apply("unary -", sign, value)

    def logical_not(self, sign: Token, value: Term) -> Apply:
        return _apply("!", sign, value)

    def number(self, digits: Token) -> syntax.Number:
        return syntax.Number(float(digits.rstrip("L")), _line(digits))

    def apply(self, name: Token, args: tuple[Term, ...]) -> Apply:
        return _apply(str(name), name, *args)

    def bracketed(self, term: Term) -> Term:
        return replace(term, bracketed=True) if isinstance(term, Apply) else term


@cache
def _parser() -> Lark:
    grammar = files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", transformer=_Builder(), maybe_placeholders=True)


def parse(text: str, file: str) -> Program:
    if len(text) > MAX_TEXT:
        message = f"the model is over the limit of {MAX_TEXT:,} characters. Use loops."
        raise InputError(message, Place(file))
    text = _function_body(_unquoted(text.translate(DASHES)))
    if not re.sub(r"#.*", "", text).strip():
        raise InputError("there is no model in this text.", Place(file))
    try:
        program: Any = _parser().parse(text)
    except UnexpectedInput as error:
        raise _explained(error, text, file) from None
    except _RefusedError as error:
        raise InputError(error.args[0], Place(file, error.args[1])) from None
    assert isinstance(program, Program)
    return replace(program, file=file)


def _unquoted(text: str) -> str:
    """The model of an R script that holds exactly one in a string, on the lines where it was."""
    found = [x for x in _R_PIECES.finditer(text) if x[1] and _OPENING.search(x[1])]
    if len(found) != 1:
        return text
    return "\n" * text.count("\n", 0, found[0].start()) + found[0][1][1:-1]


def _without_comments(text: str) -> str:
    """With blanks for comments and strings, so that everything else keeps its place."""
    return _R_PIECES.sub(lambda piece: re.sub(r"[^\n]", " ", piece[0]), text)


def _function_body(text: str) -> str:
    """The model of an R script in which exactly one function holds one. Others make inits."""
    if not _R_FUNCTION.search(text):
        return text
    code = _without_comments(text)
    opened, spans, depth = {x.end() - 1 for x in _R_FUNCTION.finditer(code)}, [], 0
    for brace in _BRACES.finditer(code):
        if not depth:
            start = brace.start()
        depth += 1 if brace[0] == "{" else -1
        if depth < 0:
            return text
        if not depth and start in opened and "~" in code[start : brace.end()]:
            spans.append((start, brace.end()))
    # A stray closing brace must not turn the rest of the model into ignored R code.
    if len(spans) != 1 or depth or re.search(r"~\s*d\w+[\w.]*\s*\(", code[spans[0][1] :]):
        return text
    start, end = spans[0]
    return re.sub(r"[^\n]", " ", text[:start]) + text[start:end]


def _explained(error: UnexpectedInput, text: str, file: str) -> InputError:
    line = text.split("\n")[error.line - 1] if error.line > 0 else ""
    if re.match(rf"{_DATA_TITLE}|\s*(list\s*\(|\w[\w.]*\[[,\d ]*\]\s+\w[\w.]*\[)", line):
        message = "this looks like data or initial values. Put them in a file of their own."
    elif re.search(r"(?<![\w.])(if|while)\s*\(", line.partition("#")[0]):
        message = "BUGS has no if or while. Use ifelse(), step() or equals() in an expression."
    elif re.search(r"[(,]\s*[\w.]+\s*=$", text[: (error.pos_in_stream or 0) + 1]):
        message = _NAMED_ARGUMENTS
    elif opened := _unclosed(text, error.line):
        return InputError("a bracket that opens on this line is never closed.", Place(file, opened))
    else:
        return syntax_error(error, text, file)
    return InputError(message, Place(file, error.line))


def _unclosed(text: str, noticed: int) -> int | None:
    """The line of a missing bracket's partner, where the parser notices it only further down."""
    code, opened = _without_comments(text), []
    for bracket in re.finditer(r"[][()]", code):
        if bracket[0] in "([":
            opened.append(bracket.start())
        else:
            del opened[-1:]
    line = code.count("\n", 0, opened[0]) + 1 if opened else noticed
    return line if line < noticed else None
