"""A network's nodes as a user or a file states them, and the checks on their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evisyn.arrays import Floats, Shape
from evisyn.errors import InputError, Place
from evisyn.phrases import did_you_mean

MAX_TABLE_CELLS = 50_000_000
_ROUNDING = 0.011


type Numbers = ArrayLike | Mapping[str, ArrayLike] | Mapping[tuple[str, ...], ArrayLike]


@dataclass(frozen=True, eq=False)
class DiscreteNode:
    """A chance node with named states.

    Parameters
    ----------
    table
        One row of probabilities for each combination of the parents' states: nested lists or an
        array, with the last parent varying fastest; or a mapping or data frame whose keys are the
        parents' states. A row holds probabilities, percentages or counts.
    values
        The number that each state stands for or, with one more, the bounds of its interval.
    """

    name: str
    states: Sequence[str]
    table: Numbers | None
    parents: Sequence[str] = ()
    _: KW_ONLY
    label: str = ""
    values: Sequence[float] = ()
    place: Place | None = None


@dataclass(frozen=True, eq=False)
class DecisionNode:
    """A node whose state the user sets. It has no probabilities."""

    name: str
    states: Sequence[str]
    _: KW_ONLY
    label: str = ""
    values: Sequence[float] = ()
    place: Place | None = None


@dataclass(frozen=True, eq=False)
class GaussianNode:
    """A normal node whose mean is `mean` plus the sum of `slopes[name]` times each Gaussian parent.

    `parents` are its discrete parents. `mean`, `variance` and each slope are one number, or one
    for each combination of those parents' states.
    """

    name: str
    mean: Numbers
    variance: Numbers
    parents: Sequence[str] = ()
    slopes: Mapping[str, Numbers] = field(default_factory=dict)
    _: KW_ONLY
    label: str = ""
    place: Place | None = None


type Node = DiscreteNode | DecisionNode | GaussianNode
type States = tuple[str, ...]


def check_table_size(name: str, shape: Shape, place: Place | None) -> None:
    if prod(shape) > MAX_TABLE_CELLS:
        raise InputError(
            f"The table of {name} would hold {prod(shape):,} numbers. "
            f"The limit is {MAX_TABLE_CELLS:,}.",
            place,
        )


def numbers_in_shape(node: Node, given: Any, shape: Shape) -> Floats:
    try:
        numbers = np.asarray(given, dtype=float)
    except TypeError, ValueError:
        message = f"The table of {node.name} must hold numbers, in rows of equal length."
        raise InputError(message, node.place) from None
    flat = numbers.shape in ((prod(shape),), (prod(shape[:-1]), *shape[-1:]))
    if numbers.shape != shape and not flat:
        found, wanted = (" x ".join(map(str, sizes)) or "1" for sizes in (numbers.shape, shape))
        raise InputError(
            f"The table of {node.name} has {found} numbers, but its parents and states call for "
            f"{wanted}.",
            node.place,
        )
    if not np.isfinite(numbers).all():
        raise InputError(f"The table of {node.name} has a missing or infinite number.", node.place)
    return numbers.reshape(shape)


def probability_table(node: DiscreteNode, axes: Sequence[States]) -> tuple[Floats, bool]:
    """The table over `axes` (the parents, then the node), and whether it needed rescaling."""
    shape = tuple(map(len, axes))
    check_table_size(node.name, shape, node.place)
    given: Any = node.table
    if hasattr(given, "to_dict"):
        given = given.to_dict("index") if given.ndim == 2 else given.to_dict()
    if isinstance(given, Mapping):
        given = _keyed_rows(node, given if node.parents else {(): given}, axes)
    table = numbers_in_shape(node, given, shape)
    totals = table.sum(axis=-1, keepdims=True)
    if table.min() < 0:
        # Editors that fill in a row's last entry in single precision leave -1e-7 for zero.
        table = np.where((table < 0) & (table > -1e-6 * totals), 0, table)
        totals = table.sum(axis=-1, keepdims=True)
    if table.min() < 0 or not totals.all():
        faulty = (table < 0).any(axis=-1) | (totals[..., 0] == 0)
        row = tuple(np.argwhere(faulty)[0])
        fault = "a negative probability" if table[row].min() < 0 else "only zeros"
        raise InputError(f"{node.name} has {fault}{_given(node, axes, row)}.", node.place)
    far = bool(np.abs(totals - 1).max() > _ROUNDING)
    if far:
        _check_weights(node, axes, table)
    return table / totals, far


def is_normalised(table: Floats) -> bool:
    return bool(np.abs(table.sum(axis=-1) - 1).max() <= _ROUNDING)


def _check_weights(node: DiscreteNode, axes: Sequence[States], table: Floats) -> None:
    """Rows of weights are scaled. A table that is transposed or mistyped must not be."""
    size = table.shape[-1]
    if table.size > size and is_normalised(table.reshape(size, -1).T):
        raise InputError(
            f"The table of {node.name} is transposed: it sums to 1 down its columns. Give one row "
            "for each combination of its parents' states.",
            node.place,
        )
    totals = table.sum(axis=-1)
    weights = (table == table.round()).all(axis=-1) | (np.abs(totals / 100 - 1) <= _ROUNDING)
    mistyped = ~weights & (np.abs(totals - 1) > _ROUNDING)
    # Network editors save rows as they were typed, and scale them when they are used.
    if node.place is None and mistyped.any():
        row = tuple(np.argwhere(mistyped)[0])
        raise InputError(
            f"The probabilities of {node.name}{_given(node, axes, row)} sum to {totals[row]:.4g}. "
            "Give probabilities that sum to 1, percentages, or whole counts."
        )


def _given(node: DiscreteNode, axes: Sequence[States], row: Sequence[int | np.intp]) -> str:
    pairs = zip(node.parents, axes, row, strict=False)
    text = ", ".join(f"{parent} = {states[index]}" for parent, states, index in pairs)
    return f" given {text}" if text else ""


def _keyed_rows(node: DiscreteNode, rows: Mapping[Any, Any], axes: Sequence[States]) -> list[Any]:
    shape = tuple(map(len, axes[:-1]))
    lookups = [{state: index for index, state in enumerate(states)} for states in axes[:-1]]
    ordered: list[Any] = [None] * prod(shape)
    for key, row in rows.items():
        states = key if isinstance(key, tuple) else (key,)
        if len(states) != len(shape):
            message = f"A row of {node.name} is headed {key}, but it has {len(shape)} parents."
            raise InputError(message, node.place)
        position = 0
        for parent, lookup, state in zip(node.parents, lookups, map(str, states), strict=True):
            if state not in lookup:
                raise InputError(
                    f"The table of {node.name} has a row for {parent} = {state}, which is not one "
                    f"of its states.{did_you_mean(state, lookup)}",
                    node.place,
                )
            position = position * len(lookup) + lookup[state]
        if isinstance(row, dict):
            named = {str(state): value for state, value in row.items()}
            if set(named) != set(axes[-1]):
                message = f"The columns of {node.name} must be its states: {', '.join(axes[-1])}."
                raise InputError(message, node.place)
            row = [named[state] for state in axes[-1]]
        ordered[position] = row
    for position, row in enumerate(ordered):
        if row is None:
            missing = [int(index) for index in np.unravel_index(position, shape)]
            raise InputError(f"{node.name} has no row{_given(node, axes, missing)}.", node.place)
    return ordered if shape else ordered[0]


def noisy_max(name: str, causes: Sequence[Floats], leak: Floats, place: Place | None) -> Floats:
    """The table of the largest of independent effects: the leak's, and one from each parent.

    States run from absent to strongest. Row s of a cause is the effect of the parent's state s.
    """
    check_table_size(name, (*map(len, causes), len(leak)), place)
    rows = np.vstack([*causes, leak])
    if rows.min() < 0 or not is_normalised(rows):
        raise InputError(f"Each row of the noisy-max node {name} must be a distribution.", place)
    at_most = np.cumsum(leak)
    for cause in causes:
        at_most = at_most[..., None, :] * np.cumsum(cause, axis=1)
    return np.diff(at_most, axis=-1, prepend=0)
