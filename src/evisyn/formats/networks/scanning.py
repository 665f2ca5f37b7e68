"""What the network readers share. They match whole tables at once, since files hold megabytes."""

import re
from collections.abc import Sequence

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place

STRING = r'"(?:[^"\\]++|\\.)*+"'
_SPACE = re.compile(r"\s*+")


class Scanner:
    """Steps through a text from which the comments have been removed."""

    def __init__(self, text: str, file: str, comment: str) -> None:
        def blank(match: re.Match[str]) -> str:
            return match[0] if match[0][0] == '"' else " " + "\n" * match[0].count("\n")

        self.text = re.sub(f"{STRING}|{comment}", blank, text)
        self.file, self.position = file, 0
        self._counted, self._line = 0, 1

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self._skip_space()
        match = pattern.match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def expect(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        match = self.take(pattern)
        if match is None:
            found = self.text[self.position : self.position + 40].split("\n")[0]
            seen = f"found {found!r}" if found else "the file ends"
            raise InputError(f"expected {what}, but {seen}.", self.place())
        return match

    def at_end(self) -> bool:
        self._skip_space()
        return self.position == len(self.text)

    def place(self) -> Place:
        self._skip_space()
        self._line += self.text.count("\n", self._counted, self.position)
        self._counted = self.position
        return Place(self.file, self._line)

    def _skip_space(self) -> None:
        space = _SPACE.match(self.text, self.position)
        assert space is not None
        self.position = space.end()


def unquoted(text: str) -> str:
    text = text.strip()
    return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if text[:1] == text[-1:] == '"' else text


def numbers(words: Sequence[str], name: str, place: Place | None) -> Floats:
    try:
        return np.array(words, dtype=float)
    except ValueError as error:
        word = str(error).rpartition(": ")[2][:40]
        raise InputError(f"the table of {name} holds {word}, not a number.", place) from None


def unsupported(name: str, kind: str, place: Place) -> InputError:
    return InputError(
        f"{name} is {kind}, which cannot be analysed. Only discrete, conditional Gaussian, "
        "decision and utility nodes in a flat, static network can.",
        place,
    )


def utility_notes(names: Sequence[str]) -> list[str]:
    note = f"The utility nodes ({', '.join(names)}) are set aside: they affect no probability."
    return [note] if names else []
