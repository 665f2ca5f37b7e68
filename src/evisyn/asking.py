"""The steps that every call of a verb goes through, from any front end."""

import warnings
from collections.abc import Mapping, Sequence

from evisyn.errors import FieldError, UnreliableWarning
from evisyn.inputs import open_input
from evisyn.options.declaration import declared, is_empty, overlaid, parsed
from evisyn.phrases import option
from evisyn.provenance import KINDS
from evisyn.registry import Question
from evisyn.report.answer import Answer
from evisyn.report.building import Call, build
from evisyn.report.result import Result
from evisyn.subjects.base import Subject


def ask[R: Result[Answer]](
    question: Question[R], inputs: Sequence[object], keywords: Mapping[str, object]
) -> R:
    from evisyn.inference.settings import Settings

    given = parsed(question.options, keywords)
    opened = open_input(inputs, tuple(question.results), given)
    subject = opened if opened.kind in question.results else opened.as_model()
    assert subject is not None
    _refuse_idle(question, given, opened, subject, read_before=isinstance(inputs[0], Result))
    seed = {} if subject.seed is None else {"seed": subject.seed}
    options = question.with_defaults(overlaid({**seed, **subject.options}, given))
    answer = question.work(subject.kind).answer(subject, options, Settings.of(options))
    call = Call(question.name, declared(question.options), given)
    result = build(question.results[subject.kind], answer, subject, call)
    if not result.reliable:
        warnings.warn(" ".join(result.warnings[:2]), UnreliableWarning, stacklevel=3)
    return result


def _refuse_idle(
    question: Question[Result[Answer]],
    given: Mapping[str, object],
    opened: Subject,
    subject: Subject,
    *,
    read_before: bool,
) -> None:
    """An option that could do nothing here is refused, since its user expects something."""
    for key, one in declared(question.options).items():
        if key not in given or is_empty(given[key]):
            continue
        kind = (opened if one.reads else subject).kind
        if one.only and kind not in one.only:
            raise FieldError(f"{option(key)} does not apply to {KINDS[kind]}.", key)
        if one.reads and read_before:
            raise FieldError(f"{option(key)} is for reading a file, not for a result.", key)
        if one.needs and not given.get(one.needs):
            raise FieldError(f"{option(key)} applies only with {option(one.needs)}.", key)
