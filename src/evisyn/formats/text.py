"""Reading and writing users' files, and reporting where their text goes wrong."""

from __future__ import annotations

import hashlib
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, IncrementalNewlineDecoder
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from charset_normalizer import from_bytes

from evisyn.errors import InputError, Place

if TYPE_CHECKING:
    from lark import UnexpectedInput

MAX_BYTES = 200_000_000
# In order of trust: bytes that are valid UTF-8 are almost never anything else.
_ENCODINGS = ("utf_8", "utf_16", "cp1252")


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    """A file's bytes. A failure to read or unpack them becomes an `InputError`."""
    try:
        with path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot be read ({reason}).", Place(str(path))) from None


def read_bytes(path: Path, *, limit: int = MAX_BYTES) -> bytes:
    with opened(path) as stream:
        if path.stat().st_size > limit:
            message = f"the file is over the limit of {limit // 10**6} MB."
            raise InputError(message, Place(str(path)))
        return stream.read()


def decode(content: bytes, file: str) -> str:
    """Text as editors and spreadsheets save it, with its lines ending in a line feed."""
    found = from_bytes(content, cp_isolation=list(_ENCODINGS), threshold=1.0)
    text = min(found, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if text is None:
        raise InputError("this is not a text file. Save it as UTF-8.", Place(file))
    return IncrementalNewlineDecoder(None, translate=True).decode(str(text), final=True)


def read_text(path: Path, *, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit=limit), str(path))


def digest(*paths: Path) -> dict[str, str]:
    """The SHA-256 of each file, by its name alone: reports are shared, and folders are private."""
    hashes: dict[str, str] = {}
    for path in paths:
        name = path.name if path.name not in hashes else f"{path.name} ({len(hashes) + 1})"
        with opened(path) as stream:
            hashes[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return hashes


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A temporary path that replaces `path` only if the block finishes."""
    draft = path.with_name(f".{path.stem}.{uuid4().hex}{path.suffix}")
    try:
        yield draft
        os.replace(draft, path)
    except OSError as error:
        reason = error.strerror or str(error)
        raise InputError(f"cannot be written ({reason}).", Place(str(path))) from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as draft:
        draft.write_text(text, encoding="utf-8")


def syntax_error(error: UnexpectedInput, text: str, file: str) -> InputError:
    lines = text.split("\n")
    token = getattr(error, "token", None)
    if token is not None and token.type == "$END":
        message = "the text ends too early. Is a closing bracket or brace missing?"
        return InputError(message, Place(file, len(text.rstrip().split("\n"))))
    found = str(getattr(error, "char", "") if token is None else token)[:30]
    start = max(error.column - 60, 0)
    context = lines[error.line - 1][start : start + 100].strip()
    message = f"syntax error at {found!r} (column {error.column}) in: {context}"
    return InputError(message, Place(file, error.line))
