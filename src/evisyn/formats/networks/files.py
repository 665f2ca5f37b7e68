"""From a path to a network, and from a case file to findings."""

import gzip
import re
import zlib
from io import BytesIO
from pathlib import Path
from unicodedata import normalize

from evisyn.errors import InputError, Place
from evisyn.examples import locate
from evisyn.formats.kinds import UNREAD_NETWORKS, suffix_of
from evisyn.formats.networks.bif import read_bif
from evisyn.formats.networks.hugin import read_hugin
from evisyn.formats.networks.scanning import STRING, unquoted
from evisyn.formats.text import MAX_BYTES, decode, read_bytes
from evisyn.model.network.findings import Finding, finding
from evisyn.model.network.graph import Network

_CASE_LINE = re.compile(rf'\s*({STRING}|[^:="]++)\s*[:=]\s*(.*)')


def _text(path: Path) -> str:
    content = read_bytes(path)
    if path.suffix.lower() == ".gz":
        try:
            content = gzip.GzipFile(fileobj=BytesIO(content)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"cannot be unpacked ({error}).", Place(str(path))) from None
        if len(content) > MAX_BYTES:
            message = f"unpacked, the file is over the limit of {MAX_BYTES // 10**6} MB."
            raise InputError(message, Place(str(path)))
    return normalize("NFC", decode(content, str(path)))


def read_network(file: str | Path) -> Network:
    """Read a HUGIN (`.net`), BIF, XMLBIF or GeNIe (`.xdsl`) file, plain or gzipped."""
    path = locate(file)
    suffix, place = suffix_of(path), Place(str(path))
    if suffix in UNREAD_NETWORKS:
        message = f"{UNREAD_NETWORKS[suffix]} cannot be read. Save it as .net, .xdsl or .bif."
        raise InputError(message, place)
    text = _text(path)
    try:
        if text.lstrip().startswith("<"):
            from evisyn.formats.networks.xml_files import read_xml

            return read_xml(text, str(path), path.name)
        return (read_bif if suffix == ".bif" else read_hugin)(text, str(path), path.name)
    except InputError as error:
        raise error if error.place else InputError(str(error), place) from None


def read_case(file: str | Path, network: Network) -> list[Finding]:
    """A HUGIN case file: one `name: value` a line, with `%` comments."""
    findings = []
    for number, line in enumerate(_text(Path(file)).split("\n"), 1):
        line = re.sub(f"({STRING})|%.*", r"\1", line).strip()
        if not line:
            continue
        try:
            entry = _CASE_LINE.fullmatch(line)
            if entry is None or not entry[2]:
                raise InputError(f"a case file has one `name: value` a line, not {line[:60]!r}.")
            findings.append(finding(network, unquoted(entry[1]), unquoted(entry[2])))
        except InputError as error:
            raise InputError(str(error), Place(str(file), number)) from None
    if not findings:
        raise InputError("this case file holds no findings.", Place(str(file)))
    return findings
