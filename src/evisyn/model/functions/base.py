"""What a function declares.

NumPy forms take arrays of shape (rows, draws, *shape), where rows and draws may be 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from evisyn.arrays import Shape


class ShapeError(ValueError):
    """Arguments do not fit a function or distribution. The compiler adds the line."""


@dataclass(frozen=True)
class Function:
    """`ranks` is None for a function applied element by element.

    `stan` is a template over the arguments. An elementwise function has `stan_vector` when Stan
    can apply it to whole vectors. `precedence` is that of an infix form, and 0 otherwise.
    `definition` is the Stan source of a helper that the template calls.
    An `internal` function cannot be called by that name in a user's model.
    """

    numpy: Callable[..., Any]
    stan: str
    arity: int | None = 1
    stan_vector: str | None = None
    precedence: int = 0
    ranks: tuple[int | None, ...] | None = None
    shape: Callable[..., Shape] = lambda *shapes: ()
    definition: str = ""
    internal: bool = False


def describe(shape: Shape) -> str:
    if not shape:
        return "a single number"
    if len(shape) == 1:
        return f"a vector of length {shape[0]}"
    return f"a {' x '.join(map(str, shape))} array"
