"""The steps that every call of a verb goes through, from any front end."""

import warnings
from collections.abc import Mapping, Sequence

from evisyn.errors import FieldError, UnreliableWarning
from evisyn.inputs import open_input
from evisyn.options.declaration import Option, declared, is_empty, overlaid, parsed
from evisyn.phrases import option
from evisyn.provenance import KINDS, Kind
from evisyn.registry import Question
from evisyn.report.answer import Answer
from evisyn.report.building import Call, build
from evisyn.report.result import Result


def ask[R: Result[Answer]](
    question: Question[R], inputs: Sequence[object], keywords: Mapping[str, object]
) -> R:
    from evisyn.inference.settings import Settings

    given = parsed(question.options, keywords)
    opened = open_input(inputs, tuple(question.results), given)
    subject = opened if opened.kind in question.results else opened.as_model()
    assert subject is not None
    for key, one in declared(question.options).items():
        kind = (opened if one.reads else subject).kind
        # Its user expects something of an option, so one that could do nothing here is refused.
        if (
            key in given
            and not is_empty(given[key])
            and (why := _idle(one, kind, given, inputs[0]))
        ):
            raise FieldError(f"{option(key)} {why}.", key)
    seed = {} if subject.seed is None else {"seed": subject.seed}
    earlier = subject.options if subject.asked in ("", question.name) else {}
    options = question.with_defaults(overlaid({**earlier, **seed}, given))
    answer = question.work(subject.kind).answer(subject, options, Settings.of(options))
    call = Call(question.name, declared(question.options), given)
    result = build(question.results[subject.kind], answer, subject, call)
    if not result.reliable:
        warnings.warn(" ".join(result.warnings[:2]), UnreliableWarning, stacklevel=3)
    return result


def _idle(one: Option, kind: Kind, given: Mapping[str, object], first: object) -> str:
    if one.only and kind not in one.only:
        return f"does not apply to {KINDS[kind]}"
    if one.reads and isinstance(first, Result):
        return "is for reading a file, not for a result"
    return (
        f"applies only with {option(one.needs)}" if one.needs and not given.get(one.needs) else ""
    )
