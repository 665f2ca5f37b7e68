"""What every subject has."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from evisyn.provenance import InputRead, Kind


@dataclass(frozen=True, eq=False, kw_only=True)
class Subject:
    """`inputs` say what was read, and `notes` what the user should know about it.

    `arguments` name it on the command line, if anything can, and `expression` in Python.
    `options` are those that its file sets, or that the verb `asked` of it before was given, and
    `seed` is that of the result that it came from.
    """

    kind: ClassVar[Kind]

    title: str
    inputs: tuple[InputRead, ...]
    notes: tuple[str, ...] = ()
    arguments: tuple[str, ...] | None = None
    expression: str = "<subject>"
    options: Mapping[str, object] = field(default_factory=dict)
    asked: str = ""
    seed: int | None = None

    def as_model(self) -> Subject | None:
        """A design's BUGS model, to which any question can be put."""
        return None
