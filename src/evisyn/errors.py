"""Errors and warnings that users meet."""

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


class SamplingError(RuntimeError):
    """The sampler could not produce any draws."""


class UnreliableWarning(UserWarning):
    """A result holds numbers that failed their diagnostics."""
