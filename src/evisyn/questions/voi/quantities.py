"""Joint draws by name, alike for a fitted model and for a table from another tool."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.formats.draws_table import Column, DrawsTable, from_arrays
from evisyn.inference.posterior import Posterior

MIN_DRAWS = 50
# Fourth powers of anything larger would overflow.
LARGEST = 1e70


class Quantities(ABC):
    """Arrays that the user computed from the draws come before the source's own."""

    def __init__(self, count: int, chains: int) -> None:
        if count < MIN_DRAWS:
            raise InputError(
                f"There are {count} draws. The value of information needs at least {MIN_DRAWS}, "
                "and usually thousands."
            )
        self.count = count
        self.chains = chains if chains <= min(count // 10, 64) else 1
        self.computed = DrawsTable("outputs", {}, count)

    @abstractmethod
    def _has(self, name: str) -> bool: ...

    @abstractmethod
    def _names(self, name: str) -> list[str]: ...

    @abstractmethod
    def _values(self, names: Sequence[str]) -> Floats: ...

    @abstractmethod
    def candidates(self, outputs: Sequence[str]) -> list[str]:
        """The parameters to consider when the user names none."""

    def restated(self, name: str) -> list[str]:
        """The quantity and, if it is a function of one parameter alone, that parameter."""
        return [name]

    def _computed(self, name: str) -> list[str]:
        return [c for c in self.computed.columns if name in (c, c.partition("[")[0])]

    def has(self, name: str) -> bool:
        return bool(self._computed(name)) or self._has(name)

    def names(self, given: Iterable[str]) -> list[str]:
        """The elements of arrays and single names, in order and without repeats."""
        found = (element for name in given for element in self._computed(name) or self._names(name))
        return list(dict.fromkeys(found))

    def values(self, names: Sequence[str]) -> Floats:
        """Of shape (names, draws). A model's may be undefined in some draws."""
        own = [name for name in names if name not in self.computed.columns]
        if len(own) == len(names):
            return self._values(own)
        read = iter(self._values(own) if own else ())
        columns = self.computed.columns
        return np.array([columns[name]() if name in columns else next(read) for name in names])

    def finite(self, names: Sequence[str]) -> Floats:
        values = self.values(names)
        for row in np.flatnonzero(~usable(values))[:1]:
            raise InputError(f"Some draws of {names[row]} are undefined, infinite or vast.")
        return values

    def compute(self, outputs: Mapping[str, Callable[[DrawsView], Any] | Any]) -> None:
        """Add arrays with a row for each draw, or functions of the draws that give such arrays."""
        for name, output in outputs.items():
            array = output(DrawsView(self)) if callable(output) else output
            table = from_arrays({name: array}, "outputs")
            if table.count != self.count:
                raise InputError(
                    f"The output {name} has {table.count:,} rows, but there are {self.count:,} "
                    "draws. Give one row for each draw, and a column for each option."
                )
            columns = {**self.computed.columns, **table.columns}
            self.computed = DrawsTable("outputs", columns, self.count)


def usable(values: Floats) -> np.ndarray:
    return np.asarray((values.max(axis=1) < LARGEST) & (values.min(axis=1) > -LARGEST))


class DrawsView:
    """What a user's function is given. `draws["p"]` has shape (draws,), and for an array,
    (draws, elements)."""

    def __init__(self, quantities: Quantities, rows: Ints | slice = slice(None)) -> None:
        self._quantities, self._rows = quantities, rows
        self.used: list[str] = []

    def __getitem__(self, name: str) -> Floats:
        names = self._quantities.names([name])
        self.used += names
        values = self._quantities.finite(names)[:, self._rows].T
        return values[:, 0] if values.shape[1] == 1 else values

    def __len__(self) -> int:
        return len(np.arange(self._quantities.count)[self._rows])


class ModelQuantities(Quantities):
    def __init__(self, posterior: Posterior) -> None:
        super().__init__(posterior.draws.count, posterior.chains)
        self.posterior, self.model = posterior.completed(), posterior.model
        self.node_of: dict[str, int] = {}

    def restated(self, name: str) -> list[str]:
        if name not in self.node_of or name in self.computed.columns:
            return [name]
        model = self.model
        above = model.ancestors(model.mask(np.array([self.node_of[name]])), stop=model.stochastic)
        roots = np.flatnonzero(above & model.stochastic)
        return [name, *model.names(roots)] if len(roots) == 1 else [name]

    def _named(self, nodes: Ints) -> list[str]:
        names = self.model.names(nodes)
        self.node_of.update(zip(names, nodes.tolist(), strict=True))
        return names

    def _has(self, name: str) -> bool:
        return name in self.model.variables

    def _names(self, name: str) -> list[str]:
        return self._named(self.model.nodes(name))

    def _values(self, names: Sequence[str]) -> Floats:
        known = self.node_of
        nodes = [known[name] if name in known else self.model.nodes(name)[0] for name in names]
        return self.posterior.values(np.array(nodes))

    def candidates(self, outputs: Sequence[str]) -> list[str]:
        model = self.model
        own = [name for name in outputs if name not in self.computed.columns]
        wanted = model.mask(model.all_nodes(own))
        random = model.stochastic & model.unknown
        if len(own) == len(outputs):
            random &= model.parameters | model.ancestors(wanted)
        # Learning a target itself is the EVPI, but it may say much about the other targets.
        others = random & ~wanted
        return self._named(np.flatnonzero(others if len(own) == 1 else random))


def _is_sorted(column: Column) -> bool:
    try:
        values = column()
    except InputError:
        return False
    steps = np.diff(values[:: max(len(values) // 1000, 1)])
    # A few steps in one direction could be a chain that is stuck, which must not be hidden.
    return bool(np.count_nonzero(steps) >= 20 and (steps.min() >= 0 or steps.max() <= 0))


class TableQuantities(Quantities):
    def __init__(self, table: DrawsTable) -> None:
        super().__init__(table.count, table.chains)
        self.table = table

    def shuffle_if_sorted(self, rng: np.random.Generator, derived: Iterable[Column] = ()) -> None:
        """Rows that were sorted by a column, or by something `derived` from the columns, would
        pass for a chain that never mixes."""
        table, computed = self.table, self.computed
        if table.chains > 1:
            return
        own = (read for name, read in table.columns.items() if name not in table.incidental)
        if any(map(_is_sorted, [*own, *computed.columns.values(), *derived])):
            order = rng.permutation(self.count)
            self.table, self.computed = table.reordered(order), computed.reordered(order)

    def _has(self, name: str) -> bool:
        return bool(self.table.find(name))

    def _names(self, name: str) -> list[str]:
        return self.table.names(name)

    def _values(self, names: Sequence[str]) -> Floats:
        return np.array([self.table.columns[name]() for name in names])

    def candidates(self, outputs: Sequence[str]) -> list[str]:
        roles = (name for names in self.table.roles.values() for name in names)
        left_out = {*outputs, *self.table.incidental, *roles}
        return [name for name in self.table.columns if name not in left_out]
