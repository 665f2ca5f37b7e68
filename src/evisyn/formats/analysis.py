"""From whatever a user names (files, text, an example) to a model and the questions about it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from evisyn.errors import InputError, Place
from evisyn.examples import locate
from evisyn.formats.bugs.compiler import compile_model
from evisyn.formats.data import DataInput, read_data
from evisyn.formats.text import read_bytes, read_text
from evisyn.model.graph import Model

if TYPE_CHECKING:
    from evisyn.formats.analysis_file import AnalysisFile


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


def digest(*paths: Path) -> dict[str, str]:
    """The SHA-256 of each file, by its name alone: reports are shared, and folders are private."""
    hashes: dict[str, str] = {}
    for path in paths:
        name = path.name if path.name not in hashes else f"{path.name} ({len(hashes) + 1})"
        hashes[name] = hashlib.sha256(read_bytes(path, limit=2**62)).hexdigest()
    return hashes


def _is_model_text(model: ModelInput) -> bool:
    return isinstance(model, str) and any(sign in model for sign in ("\n", "{", "<-", " ~ ", "~d"))


def load(
    model: ModelInput,
    *data: DataInput,
    sources: Mapping[str, Sequence[str]] | None = None,
    dialect: str | None = None,
) -> Analysis:
    """Read a model without fitting it.

    Parameters
    ----------
    model
        BUGS text, the path of a model or an analysis file, or ``"example:NAME"``.
    data
        Data files, or mappings of names to numbers and arrays.
    sources
        Names for groups of observations, such as ``{"Survey": ["y[1]", "y[2]"]}``.
    """
    if isinstance(model, Model | Analysis):
        if data:
            raise InputError("This model already has its data. Use `observe` to change a value.")
        analysis = Analysis(model) if isinstance(model, Model) else model
    elif _is_model_text(model):
        analysis = _compiled(str(model), "model", data)
    elif (path := locate(model)).suffix.lower() == ".toml":
        analysis = _from_analysis_file(path, data)
    else:
        analysis = replace(_compiled(read_text(path), str(path), data, path), title=path.name)
    if sources is not None:
        named = {name: tuple(members) for name, members in sources.items()}
        analysis = replace(analysis, model=replace(analysis.model, source_names=named))
    return analysis


def _compiled(text: str, file: str, data: Sequence[DataInput], *read: Path) -> Analysis:
    given = read_data(data)
    model = compile_model(text, given.values, file=file, data_places=given.places)
    paths = [Path(item) for item in data if isinstance(item, str | Path)]
    return Analysis(model, text=text, hashes=digest(*read, *paths))


def _from_analysis_file(path: Path, more_data: Sequence[DataInput]) -> Analysis:
    from evisyn.formats.analysis_file import AnalysisFile
    from evisyn.formats.toml_files import parse_toml

    file = parse_toml(read_text(path), AnalysisFile, str(path))
    model_path, data = path.parent / file.model, [path.parent / name for name in file.data]
    analysis = _compiled(
        read_text(model_path), str(model_path), [*data, *more_data], path, model_path
    )
    named = {name: tuple(members) for name, members in file.sources.items()}
    model = replace(analysis.model, source_names=named)
    try:
        model.all_nodes(file.targets)
        if named:
            model.sources  # noqa: B018
    except InputError as error:
        raise InputError(str(error), Place(str(path))) from None
    title = file.title or path.name
    return replace(analysis, model=model, title=title, targets=tuple(file.targets), file=file)
