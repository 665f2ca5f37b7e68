"""Draws as samplers write them: CODA, ArviZ's NetCDF, and CmdStan's conventions for CSV."""

import gzip
import re
from collections.abc import Iterable, Sequence
from io import StringIO
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.draws.table import Column, DrawsTable, array_columns, checked
from evisyn.formats.kinds import CODA_LINE, kind_of_file
from evisyn.formats.text import decode, read_text

# JAGS also writes monitors that pool the chains, as chain 0, and monitors of means, as tables.
_NOT_DRAWS = re.compile(r".*(index0|chain0|table\d+)\.txt")
_GROUPS = ("posterior", "posterior_predictive", "predictions")


def coda_files(paths: Sequence[Path]) -> list[Path]:
    """The index among these files and then its chains, or nothing if there is no index.

    An index alone stands for the chains that JAGS or BUGS writes beside it.
    """
    kept = [path for path in paths if not _NOT_DRAWS.fullmatch(path.name)]
    texts = [path for path in kept if path.suffix.lower() in (".txt", ".ind")]
    indexes = [path for path in texts if kind_of_file(path) == "draws"]
    if not indexes:
        return []
    index = indexes[0]
    if len(indexes) > 1:
        raise InputError(f"{indexes[1]} is a CODA index too. Give only one.", Place(str(index)))
    stem = re.escape(re.sub(r"(?i)index$", "", index.stem))
    pattern = re.compile(rf"{stem}(chain)?_?[1-9]\d*\.(txt|out)|{stem}\.out", re.IGNORECASE)
    chains = [path for path in kept if path != index] or sorted(
        path for path in index.parent.iterdir() if pattern.fullmatch(path.name)
    )
    if not chains:
        message = "this is a CODA index. Name its chain files after it."
        raise InputError(message, Place(str(index)))
    return [index, *chains]


def read_coda(index: Path, *chains: Path) -> DrawsTable:
    spans: dict[str, slice] = {}
    for number, line in enumerate(read_text(index).split("\n"), 1):
        if line.strip():
            match = CODA_LINE.fullmatch(line)
            if match is None or not 1 <= int(match[2]) <= int(match[3]):
                message = "expected a node's name, then its first and last line."
                raise InputError(message, Place(str(index), number))
            spans[match[1]] = slice(int(match[2]) - 1, int(match[3]))
    read = [_coda_chain(path, max(span.stop for span in spans.values())) for path in chains]
    first, iterations = next(iter(spans)), read[0][next(iter(spans.values())), 0]
    columns: dict[str, Column] = {}
    for name, span in spans.items():
        for path, chain in zip(chains, read, strict=True):
            if not np.array_equal(chain[span, 0], iterations):
                raise InputError(
                    f"{name} was not saved at the same iterations as {first}, so they are not "
                    "joint draws. Monitor every node over the same run.",
                    Place(str(path), span.start + 1),
                )
        columns[name] = checked(np.concatenate([c[span, 1] for c in read]), name, str(index))
    return DrawsTable(str(index), columns, len(iterations) * len(read), len(read))


def _coda_chain(path: Path, length: int) -> Floats:
    text = read_text(path, limit=10**9)
    try:
        chain = np.loadtxt(StringIO(text), ndmin=2) if text.strip() else np.empty((0, 2))
    except ValueError:
        chain = np.empty((0, 0))
    if chain.shape[1] != 2:
        pair = re.compile(r"\s*(\d+\s+[-+]?[\d.]+([eE][-+]?\d+)?)?\s*")
        lines = enumerate(text.split("\n"), 1)
        line = next((number for number, line in lines if not pair.fullmatch(line)), None)
        raise InputError("expected an iteration and a number.", Place(str(path), line))
    if len(chain) != length:
        message = f"the index describes {length:,} lines, but this chain has {len(chain):,}."
        raise InputError(message, Place(str(path)))
    return chain


def cmdstan_settings(file: str) -> dict[str, str]:
    """What the comments at the top of a file say, if it is one."""
    if not Path(file).is_file():
        return {}
    with Path(file).open("rb") as raw:
        lines: Iterable[bytes] = (
            gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        )
        head = list(takewhile(lambda line: line.startswith(b"#"), lines))
    return dict(re.findall(r"(\w+) *= *(\w+)", decode(b"".join(head), file)))


def is_stan(file: str, columns: Sequence[str]) -> bool:
    return "lp__" in columns or "stan_version_major" in cmdstan_settings(file)


def cmdstan_first_draw(file: str, columns: Sequence[str]) -> int:
    """How many of the first rows are not draws."""
    settings = cmdstan_settings(file)
    if settings.get("method") == "optimize":
        raise InputError("these are an optimiser's steps, not draws. Sample instead.", Place(file))
    if settings.get("method") == "variational":
        return 1  # The approximation's mean.
    # A model without parameters has no warm-up, whatever was asked for.
    fixed = settings.get("algorithm", "").lower() == "fixed_param" or "stepsize__" not in columns
    if fixed or settings.get("save_warmup", "0").lower() not in ("1", "true"):
        return 0
    warmup = settings.get("num_warmup", settings.get("warmup", ""))
    if not warmup.isdecimal() or not settings.get("thin", "1").isdecimal():
        message = "the warm-up was saved, but its length is not stated."
        raise InputError(message, Place(file))
    return -(-int(warmup) // max(int(settings.get("thin", "1")), 1))


def cmdstan_name(column: str) -> str:
    match = re.fullmatch(r"(\w+)\.(\d+(?:\.\d+)*)", column)
    return f"{match[1]}[{match[2].replace('.', ',')}]" if match else column


def read_netcdf(path: Path) -> DrawsTable:
    import xarray

    try:
        tree = xarray.open_datatree(path, engine="h5netcdf")
    except (OSError, ValueError) as error:
        reason = "it is not a NetCDF-4 file" if path.is_file() else "there is no such file"
        raise InputError(f"cannot be read ({reason}).", Place(str(path))) from error
    with tree:
        return from_datatree(tree, str(path))


def from_datatree(tree: Any, file: str) -> DrawsTable:
    """A DataTree, an InferenceData or a Dataset. Elements keep their coordinates' labels."""
    groups = [getattr(tree, name) for name in _GROUPS if hasattr(tree, name)] or [tree]
    columns: dict[str, Column] = {}
    sizes = None
    for group in groups:
        for name, array in getattr(group, "data_vars", {}).items():
            if "draw" not in array.dims or array.dtype.kind not in "biuf":
                continue
            if "chain" not in array.dims:
                array = array.expand_dims("chain")
            array = array.transpose("chain", "draw", ...)
            sizes = sizes or array.shape[:2]
            if array.shape[:2] == sizes and array.size:
                values = np.asarray(array.values, dtype=float).reshape(-1, *array.shape[2:])
                labels = (array[axis].values.tolist() for axis in array.dims[2:])
                found = array_columns(str(name), values, labels, file)
                columns |= {key: column for key, column in found.items() if key not in columns}
    if sizes is None or not columns:
        message = "there is no posterior group with the dimensions chain and draw."
        raise InputError(message, Place(file))
    attributes = groups[0].attrs
    problems = attributes.get("problems") if "evisyn_format" in attributes else None
    stated = (str(problems),) if problems is not None and len(problems) else ()
    return DrawsTable(file, columns, sizes[0] * sizes[1], sizes[0], problems=stated)
