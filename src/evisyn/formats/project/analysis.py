"""From whatever a user names (files, text, an example) to a model and the questions about it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from evisyn.errors import InputError, Place
from evisyn.examples import locate
from evisyn.formats.bugs.compiler import compile_model
from evisyn.formats.bugs.dialects import checked
from evisyn.formats.bugs.events import with_events
from evisyn.formats.data.inits import with_inits
from evisyn.formats.data.reading import DataInput, read_data
from evisyn.formats.networks import is_network
from evisyn.formats.text import digest, read_text
from evisyn.model.graph import Model

if TYPE_CHECKING:
    from evisyn.formats.project.analysis_file import AnalysisFile


@dataclass(frozen=True, eq=False)
class Analysis:
    """A model with its BUGS text, its default targets, and the SHA-256 of each input file.

    `file` is the analysis file, if there was one.
    """

    model: Model
    title: str = "Model"
    text: str = ""
    targets: tuple[str, ...] = ()
    hashes: Mapping[str, str] = field(default_factory=dict)
    file: AnalysisFile | None = None


ModelInput: TypeAlias = str | Path | Model | Analysis


def _is_model_text(model: ModelInput) -> bool:
    return isinstance(model, str) and any(sign in model for sign in ("\n", "{", "<-", " ~ ", "~d"))


def load(
    model: ModelInput,
    *data: DataInput,
    sources: Mapping[str, Sequence[str]] | None = None,
    dialect: str | None = None,
    inits: DataInput | Sequence[DataInput] = (),
) -> Analysis:
    """Read a model without fitting it.

    Parameters
    ----------
    model
        BUGS text, the path of a model or an analysis file, or ``"example:NAME"``.
    data
        Data files, data frames, or mappings of names to numbers and arrays.
    sources
        Names for groups of observations, such as ``{"Survey": ["y[1]", "y[2]"]}``.
    dialect
        ``"bugs"`` or ``"jags"``. Needed only where they would differ and nothing tells them apart.
    inits
        Initial values, in any form that data take: one set, or one for each chain. Never required.
    """
    if isinstance(model, Model | Analysis):
        if data:
            raise InputError("This model already has its data. Use `observe` to change a value.")
        analysis = Analysis(model) if isinstance(model, Model) else model
        if dialect and analysis.model.dialect not in (None, checked(dialect)):
            raise InputError(f"This model was already read as {analysis.model.dialect}.")
    elif _is_model_text(model):
        analysis = _compiled(str(model), "model", data, dialect)
    elif (path := locate(model)).suffix.lower() == ".toml":
        analysis = _from_analysis_file(path, data, dialect)
    elif is_network(path):
        message = "this is a Bayesian network, which needs no fitting. Use explain or audit."
        raise InputError(message, Place(str(model)))
    elif path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        message = (
            "this is a table, but a BUGS model must come first. For a table alone, use nma "
            "(trials), diagnose (test results) or voi (draws)."
        )
        raise InputError(message, Place(str(path)))
    else:
        analysis = _compiled(read_text(path), str(path), data, dialect, path)
        analysis = replace(analysis, title=path.name)
    if sources is not None:
        named = {name: tuple(members) for name, members in sources.items()}
        analysis = replace(analysis, model=replace(analysis.model, source_names=named))
    return _started(
        analysis, inits if isinstance(inits, list | tuple) else [cast(DataInput, inits)]
    )


def _paths(inputs: Sequence[DataInput]) -> list[Path]:
    return [Path(item) for item in inputs if isinstance(item, str | os.PathLike)]


def _started(analysis: Analysis, inits: Sequence[DataInput]) -> Analysis:
    if not inits:
        return analysis
    model = with_inits(analysis.model, inits)
    hashes = {f"{name} (initial values)": own for name, own in digest(*_paths(inits)).items()}
    return replace(analysis, model=model, hashes={**analysis.hashes, **hashes})


def _compiled(
    text: str, file: str, data: Sequence[DataInput], dialect: str | None, *read: Path
) -> Analysis:
    given = read_data(data, set(re.findall(r"[A-Za-z][\w.]*", re.sub(r"#.*", "", text))))
    model = compile_model(
        text,
        given.values,
        file=file,
        data_places=given.places,
        dialect=dialect,
        winbugs_data=given.winbugs,
        headings=given.headings,
    )
    return Analysis(model, text=text, hashes=digest(*read, *_paths(data)))


def _from_analysis_file(
    path: Path, more_data: Sequence[DataInput], dialect: str | None
) -> Analysis:
    from evisyn.formats.project.analysis_file import AnalysisFile
    from evisyn.formats.project.toml_files import parse_toml

    file = parse_toml(read_text(path), AnalysisFile, str(path))
    model_path, data = path.parent / file.model, [path.parent / name for name in file.data]
    analysis = _compiled(
        read_text(model_path),
        str(model_path),
        [*data, *more_data],
        dialect or file.dialect,
        path,
        model_path,
    )
    analysis = _started(analysis, [path.parent / name for name in file.inits])
    named = {name: tuple(members) for name, members in file.sources.items()}
    model = replace(analysis.model, source_names=named)
    try:
        model = with_events(model, file.targets)[0]
        if named:
            model.sources  # noqa: B018
    except InputError as error:
        raise InputError(str(error), Place(str(path))) from None
    title = file.title or path.name
    return replace(analysis, model=model, title=title, targets=tuple(file.targets), file=file)
