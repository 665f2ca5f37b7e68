"""Network files: HUGIN, BIF, XMLBIF and GeNIe, and case files. This module is light to import."""

from pathlib import Path

from evisyn.examples import PREFIX, examples

SUFFIXES = (".net", ".oobn", ".bif", ".xmlbif", ".bifxml", ".xml", ".xdsl")
CASE_SUFFIXES = (".hcs", ".case", ".cas")
UNREAD_SUFFIXES = {
    ".hkb": "HUGIN's binary format",
    ".dne": "Netica's format",
    ".neta": "Netica's format",
    ".dsl": "GeNIe's old format",
    ".dsc": "Microsoft's format",
}


def suffix_of(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def is_network(given: object) -> bool:
    """Whether a path, `example:NAME` or object is a network. No file is opened."""
    if not isinstance(given, str | Path):
        from evisyn.model.network.graph import Network

        return isinstance(given, Network)
    if isinstance(given, str) and given.startswith(PREFIX):
        example = examples().get(given.removeprefix(PREFIX))
        return example is not None and is_network(example.path)
    return "\n" not in str(given) and suffix_of(given) in (*SUFFIXES, *UNREAD_SUFFIXES)
