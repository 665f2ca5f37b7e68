"""The one place where a result is put together, so that nothing about its fit is left behind."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evisyn.options.declaration import Option, is_empty, overlaid
from evisyn.options.parsers import plain
from evisyn.provenance import Provenance
from evisyn.report.answer import Answer
from evisyn.report.document import Document
from evisyn.report.result import Result
from evisyn.subjects.base import Subject


@dataclass(frozen=True)
class Call:
    """One use of a verb. `given` holds the parsed options that the caller set."""

    verb: str
    options: Mapping[str, Option]
    given: Mapping[str, Any]

    @property
    def stated(self) -> dict[str, object]:
        """An empty mapping stays, since no findings at all are not a file's own findings."""
        options = ((key, one) for key, one in self.options.items() if one.changes_numbers)
        given = {key: self.given[key] for key, _ in options if key in self.given}
        return {key: x for key, x in given.items() if isinstance(x, dict) or not is_empty(x)}

    def command(self, subject: Subject) -> str | None:
        words = [self.options[key].arguments(key, value) for key, value in self.stated.items()]
        if subject.arguments is None or None in words:
            return None
        flags = (word for some in words for word in some or ())
        return shlex.join(["evisyn", self.verb, *subject.arguments, *flags])

    def python(self, subject: Subject) -> str:
        keywords = (f"{key}={_literal(value, key)}" for key, value in self.stated.items())
        return f"evisyn.{self.verb}({', '.join([subject.expression, *keywords])})"


def _literal(value: object, name: str) -> str:
    """What cannot be written out, such as an array or a function, goes by the option's name."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(_literal(item, name) for item in value)}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_literal(one, key)}' for key, one in value.items())}}}"
    value = value.name if isinstance(value, Path) else plain(value)
    return repr(value) if type(value) in (str, int, float, bool) else f"<{name}>"


def build[R: Result[Answer]](kind: type[R], answer: Answer, subject: Subject, call: Call) -> R:
    """The result keeps its subject, with the fit, for any question that is put to it later."""
    basis = answer.basis
    if basis.seed is not None:
        call = replace(call, given={**call.given, "seed": basis.seed})
    provenance = Provenance(
        inputs=subject.inputs,
        **vars(basis),
        call=call.python(subject),
        command=call.command(subject),
        choices={name: str(value) for name, value in answer.choices().items()},
    )
    warnings = (*basis.problems, *basis.notes, *subject.notes, *answer.warnings)
    document = Document(
        title=subject.title + " (altered)" * bool(basis.alterations),
        provenance=provenance,
        all_warnings=list(dict.fromkeys(warnings)),
        answer=answer,
    )
    earlier = subject.options if subject.asked in ("", call.verb) else {}
    kept = replace(
        answer.subject_after(subject),
        arguments=None,
        expression=provenance.call,
        options=overlaid(earlier, call.stated),
        asked=call.verb,
        seed=basis.seed,
    )
    return kind(document, kept)
