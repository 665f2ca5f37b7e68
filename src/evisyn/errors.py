"""Errors and warnings that users meet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """Where something was written."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}, line {self.line}"


class InputError(ValueError):
    """The input cannot be used. The message says where, why and what to try."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message if place is None else f"{place}: {message}")
        self.place = place


class FieldError(InputError):
    """Bad input that belongs to one option, or to one field of a form."""

    def __init__(self, message: str, field: str = "", place: Place | None = None) -> None:
        super().__init__(message, place)
        self.field = field


class SamplingError(RuntimeError):
    """The sampler could not produce any draws."""


class UnreliableWarning(UserWarning):
    """A result holds numbers that failed their diagnostics."""


@contextmanager
def beside(field: str) -> Iterator[None]:
    """Bad input in the block belongs to this field, unless it already belongs to another."""
    try:
        yield
    except FieldError:
        raise
    except InputError as error:
        raise FieldError(str(error), field) from None
