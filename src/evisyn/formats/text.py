"""Reading and writing users' files, and reporting where their text goes wrong."""

import hashlib
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, IncrementalNewlineDecoder
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from evisyn.errors import InputError, Place
from evisyn.provenance import InputRead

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
    from charset_normalizer import from_bytes

    found = from_bytes(content, cp_isolation=list(_ENCODINGS), threshold=1.0)
    text = min(found, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if text is None:
        raise InputError("this is not a text file. Save it as UTF-8.", Place(file))
    return IncrementalNewlineDecoder(None, translate=True).decode(str(text), final=True)


def read_text(path: Path, *, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit=limit), str(path))


def sha256_of(path: Path, *, missing_ok: bool = False) -> str:
    if missing_ok and not os.path.isfile(path):
        return ""
    with opened(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def input_read(given: object, read_as: str, detail: str = "") -> InputRead:
    """The statement that a file, or an object in memory, was read."""
    if not isinstance(given, str | os.PathLike):
        return InputRead(f"the {type(given).__name__}", read_as, detail)
    return InputRead(Path(given).name, read_as, detail, sha256_of(Path(given)))


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A temporary path that replaces `path` only if the block finishes."""
    draft = path.with_name(f".{uuid4().hex}{path.suffix[:10]}")
    try:
        yield draft
        os.replace(draft, path)
    except OSError as error:
        reason = error.strerror or str(error)
        raise InputError(f"cannot be written ({reason}).", Place(str(path))) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be made ({error.strerror}).", Place(str(folder))) from None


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
