"""A model's data, from files or from Python objects, as float arrays with NaN for missing."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.rdump import read_rdump
from evisyn.formats.text import read_text

DataInput: TypeAlias = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Data:
    values: dict[str, Floats]
    places: dict[str, Place]


def read_data(inputs: Iterable[DataInput]) -> Data:
    """Several files and mappings together. A name may be given only once."""
    data = Data({}, {})
    for item in inputs:
        found = _read_file(Path(item)) if isinstance(item, str | Path) else _arrays(item, "data")
        for name, (values, place) in found.items():
            if name in data.values:
                raise InputError(f"{name} is already given in {data.places[name]}.", place)
            data.values[name], data.places[name] = values, place
    return data


def _read_file(path: Path) -> dict[str, tuple[Floats, Place]]:
    text = read_text(path)
    if path.suffix.lower() != ".json":
        return read_rdump(text, str(path))
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}.", Place(str(path), error.lineno)) from None
    if not isinstance(content, dict):
        raise InputError("expected one JSON object of names and values.", Place(str(path)))
    return _arrays(content, str(path))


def _arrays(content: Mapping[str, Any], file: str) -> dict[str, tuple[Floats, Place]]:
    arrays = {}
    for name, value in content.items():
        try:
            arrays[str(name)] = np.array(value, dtype=float), Place(file)
        except (TypeError, ValueError, OverflowError):
            message = f"{name} must be a number or a rectangular array of numbers."
            raise InputError(message, Place(file)) from None
    return arrays
