"""What a user believes about a probability: a value, a range or a beta distribution."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.beta import beta_through
from evisyn.errors import InputError

type BeliefInput = float | str | tuple[float, float]

_NUMBER = r"(\d+(?:[.,]\d*)?(?:e-?\d+)?|\.\d+)\s*(%?)"
_FORMS = "Give a value (0.1 or 10%), a 95% range (0.05-0.2), or beta(2,18)."


@dataclass(frozen=True)
class Beta:
    a: float
    b: float

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    def __str__(self) -> str:
        return f"Beta({self.a:.4g}, {self.b:.4g})"


type Belief = float | Beta
FLAT = Beta(1, 1)


def draw(belief: Belief, count: int, rng: np.random.Generator) -> Floats:
    if isinstance(belief, Beta):
        return np.clip(rng.beta(belief.a, belief.b, count), 1e-15, 1 - 1e-15)
    return np.full(count, belief)


def mean_of(belief: Belief) -> float:
    return belief.mean if isinstance(belief, Beta) else belief


def read_belief(given: BeliefInput, what: str, *, may_be_certain: bool = False) -> Belief:
    """A pair of numbers is a 95% equal-tailed interval."""
    text = "-".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    text = text.strip().lower()
    if beta := re.fullmatch(r"d?beta\s*\(\s*(\d*\.?\d+)\s*[,;]\s*(\d*\.?\d+)\s*\)", text):
        a, b = map(float, beta.groups())
        if not 0.01 <= min(a, b) <= max(a, b) <= 1e9:
            raise InputError(f"{what} is {given}, but a beta's parameters run from 0.01 to 1e9.")
        return Beta(a, b)
    found = re.fullmatch(rf"(?:between )?{_NUMBER}(?:\s*(?:-|\u2013|to|and)\s*{_NUMBER})?", text)
    if not found:
        raise InputError(f"{what} is {given!r}, which is not a probability. {_FORMS}")
    first, first_unit, second, second_unit = found.groups()
    values = [
        float(value.replace(",", ".")) / (100 if unit else 1)
        for value, unit in [(first, first_unit or second_unit), (second, second_unit)]
        if value
    ]
    if may_be_certain and values == [1.0]:
        return 1.0
    if not all(0 < value < 1 for value in values) or values != sorted(set(values)):
        raise InputError(f"{what} is {given}, but must lie strictly between 0 and 1. {_FORMS}")
    if len(values) == 1:
        return values[0]
    if shapes := beta_through((values[0], values[1]), (0.025, 0.975)):
        return Beta(*shapes)
    raise InputError(f"{what}: no beta distribution was found for that range. Give beta(a,b).")


def read_probability(given: float | str, what: str) -> float:
    with suppress(InputError):
        if not isinstance(value := read_belief(given, what), Beta):
            return value
    raise InputError(
        f"{what} is {given}, but must be one number strictly between 0 and 1, such as 0.2 or 20%."
    )
