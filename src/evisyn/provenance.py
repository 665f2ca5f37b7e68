"""What a result rests on: what was read, what was altered, and how it was fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

type Kind = Literal["model", "network", "draws", "trials", "tests", "trial", "record"]
KINDS: dict[Kind, str] = {
    "model": "a BUGS model",
    "network": "a Bayesian network",
    "draws": "a table of draws",
    "trials": "a table of trials",
    "tests": "a table of test results",
    "trial": "a trial",
    "record": "a registry record",
}
SAMPLED: tuple[Kind, ...] = ("model", "trials", "tests", "trial")


@dataclass(frozen=True)
class InputRead:
    """One input, by its name alone: reports are shared, and folders are private."""

    file: str
    read_as: str
    detail: str = ""
    sha256: str = ""

    def __str__(self) -> str:
        return f"Read {self.file} as {self.read_as}{': ' if self.detail else ''}{self.detail}."


@dataclass(frozen=True)
class Alteration:
    """A change to a model's evidence. A source that is left out has a weight of 0."""

    kind: Literal["weight", "observed"]
    name: str
    value: tuple[float, ...]

    def __str__(self) -> str:
        numbers = ", ".join(f"{number:.10g}" for number in self.value)
        if self.kind == "observed":
            return f"{self.name} is taken to be {numbers}"
        return (
            f"{self.name} has weight {numbers}" if any(self.value) else f"{self.name} is left out"
        )


@dataclass(frozen=True, kw_only=True)
class Basis:
    """What the fit behind an answer says of itself. An exact answer has no `seed` or `draws`."""

    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    seed: int | None = None
    draws: int | None = None
    dialect: str | None = None
    alterations: tuple[Alteration, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Provenance(Basis):
    """How a result was made. `choices` are those that a file or a default may have made.

    `call` reruns it in Python, and `command` on the command line, if it can be said there.
    """

    inputs: Sequence[InputRead]
    call: str
    command: str | None
    choices: Mapping[str, str]
