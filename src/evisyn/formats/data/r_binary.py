"""R's binary files: `.rds` holds one object, and `.RData` several by name."""

import bz2
import gzip
import lzma
import warnings
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

from evisyn.errors import InputError, Place
from evisyn.formats.data.values import Entry, from_object
from evisyn.formats.text import MAX_BYTES, read_bytes

_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZ": bz2, b"\xfd7": lzma}


def read_r_binary(path: Path) -> list[Entry]:
    """Lists and data frames give their members, and an object without a name takes the file's."""
    return list(_entries(path.stem, read_r_object(path), Place(str(path))))


def read_r_object(path: Path) -> Any:
    """A workspace or a named list is a mapping. A function is None, like R's NULL."""
    import rdata

    class DataOnly(rdata.conversion.SimpleConverter):
        def _convert_next(self, data: Any) -> Any:
            is_function = hasattr(data, "info") and data.info.type == rdata.parser.RObjectType.CLO
            return None if is_function else super()._convert_next(data)

    content, place = read_bytes(path), Place(str(path))
    try:
        # Unpacked here, where the size can be limited.
        if content[:2] in _PACKERS:
            content = _PACKERS[content[:2]].open(BytesIO(content)).read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES or content[:2] in _PACKERS:
            raise InputError(f"the file is over the limit of {MAX_BYTES // 10**6} MB.", place)
        with warnings.catch_warnings(action="ignore"):  # About R classes, which are not needed.
            return DataOnly().convert(rdata.parser.parse_data(content))
    except InputError:
        raise
    except Exception as error:  # rdata lets its parsers' many errors through.
        message = "this is not an R data file that can be read. Write it with dump() instead."
        raise InputError(message, place) from error


def _entries(name: str, value: Any, place: Place) -> Iterator[Entry]:
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        for key, member in value.items():
            yield from _entries(str(key), member, place)
    elif hasattr(factor := getattr(value, "cat", value), "codes"):
        # As in JAGS, a factor stands for the numbers of its levels.
        yield from_object(name, [code + 1 if code >= 0 else None for code in factor.codes], place)
    elif value is not None:
        yield from_object(name, value.data if hasattr(value, "dims") else value, place)
