"""From a model's text, its data or an analysis file to the model and the questions about it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evisyn.errors import InputError, Place
from evisyn.formats.bugs.compiler import compile_model
from evisyn.formats.bugs.events import with_events
from evisyn.formats.data.inits import refuse_initial_values, with_inits
from evisyn.formats.data.labels import dividing_columns, label_columns, named_columns
from evisyn.formats.data.reading import read_data
from evisyn.formats.text import input_read, read_text
from evisyn.model.grouping import by_graph
from evisyn.model.model import Model
from evisyn.options.shared import Data
from evisyn.phrases import counted, listed, option
from evisyn.provenance import InputRead

if TYPE_CHECKING:
    from evisyn.formats.project.analysis_file import AnalysisFile


@dataclass(frozen=True, eq=False)
class Analysis:
    """A model with its default targets. `file` is the analysis file, if there was one."""

    model: Model
    title: str = "Model"
    targets: tuple[str, ...] = ()
    file: AnalysisFile | None = None

    def with_sources(self, sources: Mapping[str, Sequence[str]]) -> Analysis:
        named = {name: tuple(members) for name, members in sources.items()}
        return replace(self, model=replace(self.model, source_names=named))


def read_analysis(
    given: str | Path | Model | Analysis,
    data: Sequence[Data] = (),
    dialect: str | None = None,
    inits: Sequence[Data] = (),
    sources_by: str | None = None,
) -> Analysis:
    """A string is BUGS text."""
    if isinstance(given, Model | Analysis):
        analysis = Analysis(given) if isinstance(given, Model) else given
        if data:
            raise InputError("This model already has its data. Use `observe` to change a value.")
        if dialect and analysis.model.dialect not in (None, dialect):
            raise InputError(f"This model was already read as {analysis.model.dialect}.")
        if sources_by:
            raise InputError(f"This model was already read. Give {option('sources_by')} to `load`.")
    elif isinstance(given, Path) and given.suffix.lower() == ".toml":
        analysis = _from_analysis_file(given, data, dialect, sources_by)
    else:
        title = given.name if isinstance(given, Path) else "Model"
        analysis = Analysis(_compiled(given, (), data, dialect, sources_by), title)
    return replace(analysis, model=_started(analysis.model, inits))


def _started(model: Model, inits: Sequence[Data]) -> Model:
    if not inits:
        return model
    read = (input_read(one, "initial values") for one in inits)
    return replace(with_inits(model, inits), inputs=(*model.inputs, *read))


def _compiled(
    source: str | Path,
    stated: Sequence[Data],
    others: Sequence[Data],
    dialect: str | None,
    sources_by: str | None,
) -> Model:
    """The user has said that the `stated` files are data. The `others` could be anything."""
    text, data = read_text(source) if isinstance(source, Path) else source, [*stated, *others]
    wanted = set(re.findall(r"[A-Za-z][\w.]*", re.sub(r"#.*", "", text)))
    given = read_data(data, wanted)
    # A column that serves only to divide the sources is not reported as data that went unused.
    spare = {column.name for column in named_columns(given, sources_by)} if sources_by else set()
    spare -= {name for name in spare if name.lower() in map(str.lower, wanted)}
    model = compile_model(
        text,
        {name: values for name, values in given.values.items() if name not in spare},
        file=str(source) if isinstance(source, Path) else "model",
        data_places=given.places,
        dialect=dialect,
        winbugs_data=given.winbugs,
        headings=given.headings,
    )
    spelled = _spellings(model, given.values)
    for one, names in zip(others, given.names[len(stated) :], strict=True):
        # In Python, a sole mapping can only be meant as the data.
        if isinstance(one, Path) or len(data) > 1:
            refuse_initial_values(model, [spelled[name] for name in names if name in spelled], one)
    sizes = (
        f"{counted(int(model.parameters.sum()), 'parameter')} and "
        f"{counted(int(model.observed.sum()), 'observation')}"
    )
    if sources_by:
        model = replace(model, labels=dividing_columns(model, given, sources_by))
        divided = (model.variable_of(node).name for one in model.labels for node in one.nodes)
        sizes += (
            f"; {model.labels[0].column} gives the sources of {listed([*dict.fromkeys(divided)])}"
        )
    else:
        model = replace(model, labels=label_columns(model, given))
        sizes += "".join(f"; by default, {words}" for words in by_graph(model).departures)
    own = InputRead("the text", "a BUGS model", sizes)
    if isinstance(source, Path):
        own = input_read(source, own.read_as, sizes)
    read = (
        input_read(one, "data", _roles(model, names, spelled, wanted))
        for one, names in zip(data, given.names, strict=True)
    )
    return replace(model, inputs=(own, *read))


def _spellings(model: Model, names: Iterable[str]) -> dict[str, str]:
    """Each name's variable. A table's heading may differ from it in capitals."""
    known = {name.casefold(): name for name in model.variables} | {n: n for n in model.variables}
    return {name: own for name in names if (own := known.get(name) or known.get(name.casefold()))}


def _roles(
    model: Model, names: Sequence[str], spelled: Mapping[str, str], in_text: Collection[str]
) -> str:
    kinds = ("observations of", "constants", "sources named by", "not used:")
    roles: dict[str, list[str]] = {kind: [] for kind in kinds}
    labels = {one.column for one in model.labels}
    for name in names:
        own = model.variables[spelled[name]].nodes if name in spelled else np.empty(0, dtype=int)
        # A name that only the data block reads is no variable of the model.
        used = name in spelled or name in in_text
        observed = (model.stochastic & model.constant)[own].any()
        roles[kinds[0 if observed else 1 if used else 2 if name in labels else 3]].append(name)
    return "; ".join(f"{role} {listed(some, 8)}" for role, some in roles.items() if some)


def _from_analysis_file(
    path: Path, more_data: Sequence[Data], dialect: str | None, sources_by: str | None
) -> Analysis:
    from evisyn.formats.project.analysis_file import AnalysisFile
    from evisyn.formats.project.toml_files import parse_toml

    file = parse_toml(read_text(path), AnalysisFile, str(path))
    data = [path.parent / name for name in file.data]
    reading = dialect or file.dialect, sources_by or file.sources_by
    model = _compiled(path.parent / file.model, data, more_data, *reading)
    model = _started(model, [path.parent / name for name in file.inits])
    model = replace(model, inputs=(input_read(path, "an analysis file"), *model.inputs))
    analysis = Analysis(model, file.title or path.name, tuple(file.targets), file)
    analysis = analysis.with_sources(file.sources)
    try:
        model = with_events(analysis.model, file.targets)[0]
        if file.sources:
            model.sources  # noqa: B018
    except InputError as error:
        raise InputError(str(error), Place(str(path))) from None
    return replace(analysis, model=model)
