"""What kind of file is this? The answer comes from its name, or else from its first lines."""

import re
import tomllib
from pathlib import Path
from typing import Literal

from evisyn.errors import InputError, Place
from evisyn.formats.text import decode, opened, read_text
from evisyn.provenance import Kind

type FileKind = Kind | Literal["table", "data", "case"]
"""A `table` may hold draws, trials or tests, or a model's data. `data` means nothing alone."""

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".gz", ".xlsx", ".xlsm", ".xls")
R_SUFFIXES = (".rds", ".rdata", ".rda")
UNREAD_NETWORKS = {
    ".hkb": "HUGIN's binary format",
    ".dne": "Netica's format",
    ".neta": "Netica's format",
    ".dsl": "GeNIe's old format",
    ".dsc": "Microsoft's format",
}
_NETWORKS = (".net", ".oobn", ".bif", ".xmlbif", ".bifxml", ".xml", ".xdsl", *UNREAD_NETWORKS)
_BY_SUFFIX: dict[FileKind, tuple[str, ...]] = {
    "model": (".bug", ".bugs", ".jags", ".jag"),
    "network": _NETWORKS,
    "case": (".hcs", ".case", ".cas"),
    "draws": (".nc", ".ind", ".out", *R_SUFFIXES),
    "table": TABLE_SUFFIXES,
    "data": (".odc",),
}
# The key that each of the project's TOML files cannot do without.
_BY_KEY: dict[str, Kind] = {
    "model": "model",
    "draws": "draws",
    "table": "tests",
    "experimental": "trial",
    "control": "trial",
}
_MODEL = re.compile(r"~\s*d[\w.]+\s*\(|\bmodel\s*(\{|;\s*$)", re.IGNORECASE | re.MULTILINE)
_RECORD = re.compile(r'"(protocolSection|FullStudiesResponse|studies)"\s*:\s*(\{|\[\s*[{\]])')
# What opens R or WinBUGS text. A table may have brackets too, as in "Smith (1990)" or "age [y]".
DATA_CODE = re.compile(
    r"""<-|\blist\s*\(|\[\s*[,\]]|^[ \t]*+[\w.`"']++\s*+=|\A\s*+[\w.]++\(""", re.MULTILINE
)
CODA_LINE = re.compile(r"\s*([A-Za-z.][\w.]*(?:\[[^\]]*\])?)\s+(\d+)\s+(\d+)\s*")
_HEAD_BYTES = 100_000


def suffix_of(path: str | Path) -> str:
    """Of a file that may be gzipped."""
    return Path(str(path).lower().removesuffix(".gz")).suffix or Path(path).suffix.lower()


def is_model_text(given: str) -> bool:
    return any(sign in given for sign in ("\n", "{", "<-", " ~ ", "~d"))


def names_a_table(name: str) -> bool:
    """Whether what could be a column's name is a file's."""
    return Path(name).suffix.lower() in (*TABLE_SUFFIXES, ".txt")


def kind_of_keys(keys: object) -> Kind | None:
    plain = {str(key).strip().lower() for key in keys}  # type: ignore[attr-defined]
    return next((kind for key, kind in _BY_KEY.items() if key in plain), None)


def kind_of_file(path: Path) -> FileKind | None:
    """None for a TOML file that does not say. Its reader will name what it lacks."""
    for suffix in (suffix_of(path), path.suffix.lower()):
        for kind, suffixes in _BY_SUFFIX.items():
            if suffix in suffixes:
                return kind
    if path.suffix.lower() == ".toml":
        try:
            return kind_of_keys(tomllib.loads(read_text(path)))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"not valid TOML: {error}.", Place(str(path))) from None
    with opened(path) as stream:
        code = re.sub(r"#.*", "", decode(stream.read(_HEAD_BYTES), str(path)))
    if path.suffix.lower() == ".json" or code.lstrip().startswith(("{", "[")):
        return "record" if _RECORD.search(code) else "model" if _MODEL.search(code) else "data"
    if _MODEL.search(code):
        return "model"
    if all(CODA_LINE.fullmatch(line) for line in code.strip().split("\n", 3)[:3]):
        return "draws"
    return "data" if DATA_CODE.search(code) else "table"
