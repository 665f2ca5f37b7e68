"""What was opened on the Audit page (a model, a table of trials, or draws), and how to run it."""

import os
import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from evisyn.api.fit import analysis_of
from evisyn.designs.nma.table import read_trials
from evisyn.errors import InputError, Place
from evisyn.formats.draws.reading import files_of, is_draws_file, read_draws
from evisyn.formats.networks import is_network
from evisyn.formats.project.analysis_file import DrawsFile
from evisyn.formats.project.toml_files import parse_toml
from evisyn.formats.tables.reading import TABLE_SUFFIXES, read_table
from evisyn.formats.text import read_text
from evisyn.inference.settings import Progress
from evisyn.phrases import listed
from evisyn.report.result import Result
from evisyn.web.uploads import named_in

_MODEL_SUFFIXES = (".bug", ".bugs", ".jags", ".jag")
_MODEL_BLOCK = re.compile(r"^\s*model\s*\{", re.MULTILINE)


@dataclass(frozen=True)
class Subject:
    """`verb` is the library's. `names` can be chosen (as targets, or as the reference treatment),
    and `chosen` are those that the file chooses itself. `unused` files were opened with an
    analysis file that does not name them."""

    verb: Literal["audit", "nma", "voi"]
    title: str
    paths: tuple[Path, ...]
    names: tuple[str, ...]
    chosen: tuple[str, ...] = ()
    unused: tuple[Path, ...] = ()

    def analyse(self, keywords: dict[str, Any], progress: Progress) -> Result:
        """Call this in a process of its own, because it changes the working directory."""
        import evisyn

        # `voi` takes a column whose name looks like a file's for that file.
        os.chdir(self.paths[0].parent)
        result: Result = getattr(evisyn, self.verb)(*self.paths, **keywords, progress=progress)
        return result


def subject_of(paths: tuple[Path, ...], dialect: str | None = None) -> Subject:
    if any(map(is_network, paths)):
        raise InputError("This is a Bayesian network. Open it on the Network page.")
    if main := _one([path for path in paths if path.suffix.lower() == ".toml"], "analysis file"):
        return _analysis_file(main, paths, dialect)
    if model := _one([path for path in paths if _is_model(path)], "model"):
        return _model((model, *(path for path in paths if path != model)), dialect)
    if stray := next((path for path in paths if not is_draws_file(path)), None):
        message = "this is not a model or a table. If it holds data, open it with its model."
        raise InputError(message, Place(stray.name))
    if len(paths) == 1 and (treatments := _treatments(paths[0])):
        return Subject("nma", paths[0].name, paths, treatments)
    return Subject("voi", listed([path.name for path in paths], 3), paths, _columns(list(paths)))


def _analysis_file(main: Path, paths: tuple[Path, ...], dialect: str | None) -> Subject:
    text = read_text(main)
    keys = tomllib.loads(text)
    used = [main, *(main.parent / name for name in named_in(keys))]
    if "draws" in keys:
        file = parse_toml(text, DrawsFile, main.name)
        draws = [main.parent / name for name in file.draws]
        # Its targets come first, so that the form sends them back whole and in their order.
        names = tuple(dict.fromkeys([*file.targets, *_columns(draws, file.sheet)]))
        subject = Subject("voi", file.title or main.name, (main,), names, tuple(file.targets))
        used += files_of(draws)
    else:
        subject = _model((main,), dialect)
    return replace(subject, unused=tuple(path for path in paths if path not in used))


def _one(paths: list[Path], kind: str) -> Path | None:
    if len(paths) > 1:
        raise InputError(f"Open one {kind} at a time, not {listed([p.name for p in paths])}.")
    return paths[0] if paths else None


def _is_model(path: Path) -> bool:
    suffix = path.suffix.lower()
    is_text = suffix in ("", ".txt", ".r", ".model", ".mod")
    return suffix in _MODEL_SUFFIXES or (is_text and bool(_MODEL_BLOCK.search(read_text(path))))


def _model(paths: tuple[Path, ...], dialect: str | None) -> Subject:
    analysis = analysis_of(paths[0], paths[1:], dialect)
    model = analysis.model
    unknown = [v.name for v in model.variables.values() if model.unknown[v.nodes].any()]
    names = tuple(dict.fromkeys([*analysis.targets, *sorted(unknown, key=str.casefold)]))
    return Subject("audit", analysis.title, paths, names, analysis.targets)


def _treatments(path: Path) -> tuple[str, ...]:
    """Of a meta-analysis. A table with neither studies nor treatments is not one."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return ()
    table = read_table(path)
    try:
        return tuple(read_trials(table)[0].treatments)
    except InputError:
        if table.find("study") or table.find("treatment"):
            raise
        return ()


def _columns(paths: list[Path], sheet: str | None = None) -> tuple[str, ...]:
    table = read_draws(paths, sheet=sheet)
    columns = (name for name in table.columns if name not in table.incidental)
    return tuple(dict.fromkeys(name.partition("[")[0] or name for name in columns))
