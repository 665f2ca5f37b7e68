"""From whatever a user gives to a typed subject, for Python, the command line and the web app.

Each reader is imported when it is needed, so that a network never waits for the sampler.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from evisyn.errors import InputError, Place
from evisyn.examples import PREFIX, example, locate
from evisyn.formats.kinds import FileKind, is_model_text, kind_of_file, kind_of_keys
from evisyn.options.declaration import parsed
from evisyn.options.shared import Data, ModelOptions
from evisyn.phrases import listed, option
from evisyn.provenance import KINDS, Kind
from evisyn.report.answer import Answer
from evisyn.report.result import Result, subject_of
from evisyn.subjects.base import Subject

if TYPE_CHECKING:
    from evisyn.formats.project.analysis import Analysis
    from evisyn.formats.project.trial_file import Trial
    from evisyn.model.model import Model
    from evisyn.model.network.graph import Network


class LabelledDraws(Protocol):
    """An xarray DataTree or Dataset."""

    @property
    def data_vars(self) -> object: ...


type Input = Data | LabelledDraws | Model | Analysis | Network | Trial | Result[Answer] | Subject

_CLASSES: dict[tuple[str, str], FileKind] = {
    ("evisyn.model.model", "Model"): "model",
    ("evisyn.formats.project.analysis", "Analysis"): "model",
    ("evisyn.model.network.graph", "Network"): "network",
    ("evisyn.formats.project.trial_file", "Trial"): "trial",
    ("evisyn.formats.tables.user_table", "UserTable"): "table",
    ("pandas", "DataFrame"): "table",
    ("xarray", "DataTree"): "draws",
    ("xarray", "Dataset"): "draws",
}
_LEADING = ("model", "network", "trial", "tests", "record")
_USE: dict[FileKind, str] = {
    "model": "Use fit, explain, conflict, voi or audit.",
    "network": "It needs no fitting: use explain, conflict, voi or audit.",
    "draws": "Use voi or, if these are a model's data, give the model too.",
    "trials": "Use nma or audit.",
    "tests": "Use diagnose.",
    "trial": "Use trial or audit.",
    "record": "Draft a trial from it first, with `evisyn trial FILE` or `import_trial`.",
    "data": "Give it together with its model.",
    "case": "Give it together with its network.",
}
_NOUNS: dict[FileKind, str] = {"data": "a model's data", "case": "a case file"}


def open_input(
    given: Sequence[object], wanted: Sequence[Kind], options: Mapping[str, Any] | None = None
) -> Subject:
    """The subject that these things make together, in any order.

    It is of a `wanted` kind, or a design whose model is. `options` are the verb's, parsed.
    """
    items = [subject_of(one) if isinstance(one, Result) else _located(one) for one in given]
    if len(items) > 1 and any(isinstance(item, Subject) for item in items):
        raise InputError("An earlier result is a whole input, so nothing can be given beside it.")
    kind, (lead, *rest) = _lead_first(items, wanted)
    options = options or {}
    if kind == "table":
        kind, lead = _kind_of_table(lead, rest, wanted, options)
    if kind not in wanted and not (kind in ("trials", "trial") and "model" in wanted):
        needs = listed([KINDS[one] for one in wanted], 9).replace(" and ", " or ")
        problem = f"is {(_NOUNS | KINDS)[kind]}, but {needs} is needed. {_USE[kind]}"
        named = getattr(lead, "source", lead)
        if isinstance(named, Path):
            raise InputError(f"this {problem}", Place(str(named)))
        raise InputError(f"This {problem}")
    if rest and kind not in ("model", "network", "draws"):
        raise InputError(f"Only one input can be used with {(_NOUNS | KINDS)[kind]}.")
    if isinstance(lead, Subject):
        return lead
    subject = _opened(kind, lead, rest, options)
    if kind == "tests" and isinstance(given[0], str) and given[0].startswith(PREFIX):
        subject = replace(subject, title=example(given[0]).description)
    names = list(map(_name_of, given, items, strict=True))
    return replace(
        subject,
        arguments=None if None in names else tuple(map(str, names)),
        expression=", ".join(
            repr(name) if name else f"<{'model' if isinstance(item, str) else type(item).__name__}>"
            for name, item in zip(names, items, strict=True)
        ),
    )


def _located(item: object) -> object:
    if isinstance(item, str) and is_model_text(item):
        return item
    return locate(item) if isinstance(item, str | PathLike) else item


def _name_of(given: object, item: object) -> str | None:
    if isinstance(given, str) and given.startswith(PREFIX):
        return given
    return item.name if isinstance(item, Path) else None


def _kind_of(item: object, wanted: Sequence[Kind]) -> FileKind:
    if isinstance(item, Subject):
        return item.kind
    if isinstance(item, str):
        return "model"
    if isinstance(item, Path):
        return kind_of_file(item) or wanted[0]
    if isinstance(item, Mapping) and not hasattr(item, "data_vars"):
        is_trial = wanted == ("trial",) or any(isinstance(x, Mapping) for x in item.values())
        return "trial" if is_trial and kind_of_keys(item) in ("trial", None) else "draws"
    for (module, name), kind in _CLASSES.items():
        # An object's class is loaded already, so no other need be imported to ask.
        if isinstance(item, getattr(sys.modules.get(module), name, ())):
            return kind
    if type(item).__name__ == "InferenceData":
        return "draws"
    raise InputError(
        f"An input is a file's path, a data frame, a model or an earlier result, but this is a "
        f"{type(item).__name__}."
    )


def _lead_first(items: list[object], wanted: Sequence[Kind]) -> tuple[FileKind, list[object]]:
    """A model or a network leads wherever it stands, and the rest are its data or its cases."""
    for position, item in enumerate(items):
        kind = _kind_of(item, wanted)
        if kind in _LEADING:
            return kind, [item, *items[:position], *items[position + 1 :]]
    return _kind_of(items[0], wanted), items


def _kind_of_table(
    given: Any, rest: Sequence[object], wanted: Sequence[Kind], options: Mapping[str, Any]
) -> tuple[Kind, object]:
    """A verb that takes one kind of table says what it is. Otherwise its columns must."""
    from evisyn.formats.tables.reading import read_table, sheet_titles

    sheet, columns = options.get("sheet"), options.get("columns")
    if len(wanted) == 1 and wanted[0] in ("trials", "tests"):
        return wanted[0], read_table(given, sheet=sheet)
    if rest or (isinstance(given, Path) and sheet is None and len(sheet_titles(given)) > 1):
        return "draws", given
    from evisyn.designs.diagnostic.columns import holds_tests
    from evisyn.designs.nma.columns import holds_trials

    table = read_table(given, sheet=sheet)
    if holds_trials(table, columns):
        return "trials", table
    if holds_tests(table):
        return "tests", table
    if "draws" not in wanted:
        raise InputError(
            f"its columns ({listed(table.columns, 12)}) fit no layout. If these are trials, name "
            f"the columns' roles, as in {option('columns', 'study=COLUMN')}. If they are a "
            "model's data, give the model too. For draws, use voi.",
            Place(table.file),
        )
    return "draws", table


def _opened(kind: FileKind, lead: Any, rest: Sequence[Any], options: Mapping[str, Any]) -> Subject:
    if kind == "network":
        from evisyn.subjects.network import open_network

        return open_network(lead, rest)
    if kind == "draws":
        from evisyn.subjects.draws import open_draws

        return open_draws([lead, *rest], options)
    if kind == "trials":
        from evisyn.designs.nma.subject import open_trials

        return open_trials(lead, options)
    if kind == "tests":
        from evisyn.designs.diagnostic.subject import open_tests

        return open_tests(lead, options)
    if kind in ("trial", "record"):
        from evisyn.designs.trial.subject import open_record, open_trial

        return open_trial(lead) if kind == "trial" else open_record(lead, options.get("study"))
    from evisyn.formats.project.analysis import read_analysis
    from evisyn.subjects.model import ModelSubject

    reading = options.get("dialect"), options.get("inits", ()), options.get("sources_by")
    return ModelSubject.of(read_analysis(lead, rest, *reading))


def load(
    model: Input,
    *data: Data,
    sources: Mapping[str, Sequence[str]] | None = None,
    sources_by: str | None = None,
    dialect: str | None = None,
    inits: Data | Sequence[Data] = (),
) -> Analysis:
    """Read a model without fitting it. The arguments are those of `fit`.

    `sources` names groups of observations, as in ``{"Survey": ["y[1]", "y[2]"]}``.

    Examples
    --------
    >>> len(load("example:hiv-pregnancy").model.sources)
    12
    """
    from evisyn.subjects.model import ModelSubject

    options = parsed(ModelOptions, {"dialect": dialect, "inits": inits, "sources_by": sources_by})
    opened = open_input((model, *data), ("model",), options)
    subject = opened.as_model() or opened
    assert isinstance(subject, ModelSubject)
    return subject.analysis if sources is None else subject.analysis.with_sources(sources)
