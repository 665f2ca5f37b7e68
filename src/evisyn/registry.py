"""Verbs as data, found by their folders. The command line and the audit are built from them.

A verb's folder has its `options`, its `verb` and, for each kind of subject that it takes, a module
`on_KIND` whose `answer(subject, options, settings)` does the work.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, get_type_hints

from evisyn.options.declaration import Option, declared
from evisyn.options.outputs import Output
from evisyn.provenance import Kind
from evisyn.report.answer import Answer
from evisyn.report.result import Result


@dataclass(frozen=True, kw_only=True)
class Question[R: Result[Answer]]:
    """`results` has the class of result for each kind of subject that it can be put to.

    `takes` says what those are, for the command line's help. With an `audit_order`, the question
    is part of every audit, and its `on_model` also has `audited`.
    """

    name: str
    package: str
    help: str
    takes: str
    options: type
    results: Mapping[Kind, type[R]]
    outputs: Sequence[Output] = field(default=())
    audit_order: int | None = None

    def work(self, kind: Kind) -> ModuleType:
        return import_module(f"{self.package}.on_{kind}")

    def with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return {key: given.get(key, one.default) for key, one in declared(self.options).items()}

    def documents[F: Callable[..., object]](self, function: F) -> F:
        """Show the options as the function's own keywords, for `help` and for notebooks."""
        own, hints = inspect.signature(function), get_type_hints(self.options)
        options = declared(self.options)
        keywords = (
            inspect.Parameter(
                key, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=hints[key]
            )
            for key, one in options.items()
        )
        *positional, _ = own.parameters.values()
        function.__signature__ = own.replace(parameters=[*positional, *keywords])  # type: ignore[attr-defined]
        entries = (f"{key}\n{textwrap.indent(one.help, '    ')}" for key, one in options.items())
        text, heading, examples = inspect.cleandoc(function.__doc__ or "").partition("Examples\n")
        listing = "\n".join(["Parameters", "----------", *entries])
        function.__doc__ = f"{text.rstrip()}\n\n{listing}\n\n{heading}{examples}"
        return function


@cache
def verbs() -> dict[str, Question[Result[Answer]]]:
    """The `Question` of each folder that has a `verb.py`: the questions, and then the designs."""
    found = (
        import_module(f"evisyn.{group}.{path.parent.name}.verb").QUESTION
        for group in ("questions", "designs")
        for path in sorted(Path(__file__).with_name(group).glob("*/verb.py"))
    )
    return {question.name: question for question in found}


def audited(kind: Kind) -> Iterator[tuple[Question[Result[Answer]], Callable[..., Any]]]:
    """The questions that an audit puts to this kind of subject, each with its `audited`."""
    chosen = (one for one in verbs().values() if one.audit_order and kind in one.results)
    for question in sorted(chosen, key=lambda one: one.audit_order or 0):
        yield question, question.work(kind).audited


def flag_of(key: str) -> str:
    """An option has one spelling on the command line, whichever verbs take it."""
    options = (declared(verb.options).get(key) for verb in verbs().values())
    return next(filter(None, options), Option("")).spelled(key)
