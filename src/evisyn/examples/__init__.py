"""The bundled examples. Each folder's `example.toml` lists the names that it provides."""

import tomllib
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path

from evisyn.errors import InputError, Place
from evisyn.phrases import did_you_mean

PREFIX = "example:"
_INDEX = "example.toml"


@dataclass(frozen=True)
class Example:
    name: str
    path: Path
    command: str
    description: str


@cache
def examples() -> dict[str, Example]:
    return {
        name: Example(name, index.with_name(entry["file"]), entry["command"], entry["description"])
        for index in sorted(Path(__file__).parent.glob(f"*/{_INDEX}"))
        for name, entry in tomllib.loads(index.read_text(encoding="utf-8")).items()
    }


def example(name: str) -> Example:
    name = name.removeprefix(PREFIX)
    if name not in examples():
        hint = did_you_mean(name, examples()) or f" There are: {', '.join(examples())}."
        raise InputError(f"There is no example called {name}.{hint}")
    return examples()[name]


def locate(name: str | PathLike[str]) -> Path:
    """The path that a user's input names: itself, or the main file of `example:NAME`."""
    return example(name).path if isinstance(name, str) and name.startswith(PREFIX) else Path(name)


def copy_example(name: str, folder: Path) -> Path:
    """Copy an example's files, overwriting nothing. Returns the copy of its main file."""
    main = example(name).path
    files = sorted(path for path in main.parent.iterdir() if path.is_file() and path.name != _INDEX)
    for path in files:
        if (folder / path.name).exists():
            raise InputError(
                "already exists. Choose another folder.", Place(str(folder / path.name))
            )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in files:
            (folder / path.name).write_bytes(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror}).", Place(str(folder))) from None
    return folder / main.name
