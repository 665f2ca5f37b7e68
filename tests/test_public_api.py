"""What users import is typed, documented, and free of the package's own workings."""

import doctest
import inspect
import re
from annotationlib import Format

import pytest

import evisyn
from evisyn.options.declaration import declared
from evisyn.registry import flag_of, verbs

PUBLIC = {name: getattr(evisyn, name) for name in evisyn.__all__}
RESULTS = [x for x in PUBLIC.values() if isinstance(x, type) and issubclass(x, evisyn.Result)]


def signatures(thing):
    members = inspect.getmembers(thing) if isinstance(thing, type) else [("", thing)]
    for name, member in members:
        function = member.fget if isinstance(member, property) else member
        is_ours = inspect.isfunction(function) and function.__module__.startswith("evisyn")
        if is_ours and (name == "__init__" or not name.startswith("_")):
            yield name, inspect.signature(function, annotation_format=Format.STRING)


@pytest.mark.parametrize("name", PUBLIC)
def test_signatures_are_typed_without_any(name):
    assert PUBLIC[name].__doc__
    for member, signature in signatures(PUBLIC[name]):
        typed = [p for p in signature.parameters.values() if p.name not in ("self", "cls")]
        assert all(p.annotation is not p.empty for p in typed), member
        assert not re.search(r"\bAny\b", str(signature)), member


@pytest.mark.parametrize("kind", RESULTS, ids=lambda kind: kind.__name__)
def test_a_result_shows_none_of_its_workings(kind):
    shown = {name for name in dir(kind) if not name.startswith("_")}
    assert not shown & {"sample", "rows", "nodes", "checks", "answers", "appraisal", "sections"}


def test_every_verb_is_exported_with_its_options_as_keywords():
    for name, question in verbs().items():
        assert (
            declared(question.options).keys() <= inspect.signature(PUBLIC[name]).parameters.keys()
        )
        assert set(question.results.values()) <= set(RESULTS)
        assert all(
            one.spelled(key) == flag_of(key) for key, one in declared(question.options).items()
        )


@pytest.mark.docs
@pytest.mark.parametrize("name", [n for n, x in PUBLIC.items() if ">>>" in (x.__doc__ or "")])
def test_the_examples_in_docstrings_run(name):
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(PUBLIC), name, None, 0)
    outcome = doctest.DocTestRunner().run(test)
    assert outcome.attempted and not outcome.failed
