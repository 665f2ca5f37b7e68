"""Files that users open. Each set has a private folder, and nothing in it may point outside."""

import hashlib
import json
import re
import shutil
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PureWindowsPath
from threading import Lock
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, UploadFile

from evisyn.errors import InputError, Place
from evisyn.examples import PREFIX, locate
from evisyn.formats.text import decode
from evisyn.web.guard import UPLOAD_PATH
from evisyn.web.wording import for_pages

MAX_FILES, MAX_STORED_BYTES = 40, 1_000_000_000
_PLAIN_NAME = re.compile(r'[^./\\:*?"<>|\x00-\x1f][^/\\:*?"<>|\x00-\x1f]*')
_MAX_NAME_BYTES = 200
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_FILE_KEYS = ("model", "data", "inits", "draws", "table")
# These name either columns or a file of them.
_DECISION_KEYS = ("net_benefit", "costs", "effects")

router = APIRouter()


class MissingUploadError(Exception):
    """The server no longer has these files. The browser does, and sends them again."""


@dataclass(frozen=True)
class Upload:
    """Files that were opened together, or the main file of an example."""

    paths: tuple[Path, ...]

    @property
    def only(self) -> Path:
        if len(self.paths) > 1:
            raise InputError("Open one file at a time here.")
        return self.paths[0]


def leaves_folder(name: str) -> bool:
    # Windows's rules know both separators, and drives.
    path = PureWindowsPath(name.strip())
    return bool(path.anchor) or ".." in path.parts


def _texts(table: object, keys: Iterable[str]) -> list[str]:
    values = [table.get(key) for key in keys] if isinstance(table, dict) else []
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if isinstance(item, str)]


def named_in(keys: Mapping[str, Any]) -> list[str]:
    """Whatever in an analysis file may be the name of another file."""
    return [*_texts(keys, _FILE_KEYS), *_texts(keys.get("decision"), _DECISION_KEYS)]


def _reaches_outside(content: bytes) -> bool:
    """NetCDF is HDF5, in which a link or an array's storage may be another file."""
    import h5py  # type: ignore[import-untyped]

    def outside(name: bytes, link: Any) -> bool | None:
        if link.type != h5py.h5l.TYPE_HARD:
            return link.type != h5py.h5l.TYPE_SOFT or None
        item = file[name]
        return (isinstance(item, h5py.Dataset) and bool(item.external or item.is_virtual)) or None

    with h5py.File(BytesIO(content)) as file:
        return bool(file.id.links.visit(outside, info=True))


def _check_netcdf(name: str, content: bytes) -> None:
    try:
        if _reaches_outside(content):
            message = "it keeps some of its contents in other files. Save it whole, or as CSV."
            raise InputError(message, Place(name))
    except OSError, KeyError, RuntimeError:
        raise InputError("this NetCDF file is damaged or cut short.", Place(name)) from None


def _check(name: str, files: Mapping[str, bytes]) -> None:
    if not _PLAIN_NAME.fullmatch(name) or len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(f"{name[:60]!r} is not a plain file name. Rename the file.")
    if _HDF5_SIGNATURE in files[name]:
        _check_netcdf(name, files[name])
    if Path(name).suffix.lower() != ".toml":
        return
    try:
        keys = tomllib.loads(decode(files[name], name))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}.", Place(name)) from None
    absent = [named for named in _texts(keys, _FILE_KEYS) if named not in files]
    if strays := absent or [*filter(leaves_folder, named_in(keys))]:
        raise InputError(
            f"it names {strays[0][:100]}, which was not opened with it. Select it and all its "
            "files together, and name each without a folder.",
            Place(name),
        )


class Uploads:
    """Sets of files, by a hash of their names and contents. The oldest make room for new ones."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._sizes: dict[str, int] = {}
        self._lock = Lock()

    def add(self, files: Mapping[str, bytes]) -> str:
        for name in files:
            _check(name, files)
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        key = hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:32]
        with self._lock:
            if key not in self._sizes:
                (self.folder / key).mkdir(parents=True, exist_ok=True)
                for name, content in files.items():
                    (self.folder / key / name).write_bytes(content)
                self._sizes[key] = sum(map(len, files.values()))
            while sum(self._sizes.values()) > MAX_STORED_BYTES:
                del self._sizes[oldest := next(iter(self._sizes))]
                shutil.rmtree(self.folder / oldest, ignore_errors=True)
        return key

    def get(self, key: str) -> Upload:
        if key.startswith(PREFIX):
            return Upload((locate(key),))
        if key not in self._sizes or not (self.folder / key).is_dir():
            self._sizes.pop(key, None)
            raise MissingUploadError(key)
        return Upload(tuple(sorted((self.folder / key).iterdir())))

    def shown(self, message: str) -> str:
        """As a page shows it. Users know their files by name, not by where the server put them."""
        return for_pages(re.sub(re.escape(str(self.folder)) + r"[/\\]\w+[/\\]", "", message))


async def _uploads(request: Request) -> Uploads:
    uploads: Uploads = request.app.state.uploads
    return uploads


Stored = Annotated[Uploads, Depends(_uploads)]


@router.post(UPLOAD_PATH)
def upload(files: list[UploadFile], uploads: Stored) -> dict[str, Any]:
    names = [file.filename or "" for file in files]
    if len(names) > MAX_FILES:
        raise InputError(f"At most {MAX_FILES} files can be opened together.")
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("Two of these files have the same name. Rename one.")
    contents = {name: file.file.read() for name, file in zip(names, files, strict=True)}
    return {"files": uploads.add(contents)}
