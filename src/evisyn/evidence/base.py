"""Joint draws by name, and the log densities of the sources and priors behind them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.formats.draws.table import DrawsTable, from_arrays
from evisyn.inference.settings import Settings
from evisyn.numerics.tails import has_no_variance
from evisyn.provenance import Basis

MIN_DRAWS = 50
# Fourth powers of anything larger would overflow.
LARGEST = 1e70
NUMBERS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Tailed:
    """Draws that hold some quantities' variances, apart from those with `faults`.

    `variances` has a value and an error for those that took more than the plain draws to find.
    """

    evidence: Evidence
    faults: dict[str, str] = field(default_factory=dict)
    variances: dict[str, tuple[float, float]] = field(default_factory=dict)


class Evidence(ABC):
    """Arrays that the user computed from the draws come before the source's own."""

    most_reported: int
    """How many of the most promising parameters to report when the user names none."""

    def __init__(self, basis: Basis, count: int, chains: int) -> None:
        self.basis = basis
        self.count = count
        self.chains = chains if chains <= min(count // 10, 64) else 1
        self.computed = DrawsTable("outputs", {}, count)

    @abstractmethod
    def sources(self) -> list[str]:
        """Those whose likelihood counts."""

    @abstractmethod
    def log_likelihood(self, source: str) -> Floats:
        """At each draw."""

    @abstractmethod
    def founders(self) -> list[str]:
        """The parameters whose priors depend on no other."""

    @abstractmethod
    def log_prior(self, founder: str) -> Floats:
        """At each draw, up to a constant."""

    def without(self, source: str, settings: Settings) -> Evidence | None:
        """With the source left out. None if there is no model to refit."""
        return None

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

    def past(self, names: Sequence[str], outputs: Sequence[str]) -> frozenset[str]:
        """Those that describe one existing source, and reach the outputs only by its data."""
        return frozenset()

    def check_learnable(self, names: Iterable[str]) -> None:  # noqa: B027
        """Refuse quantities whose value of information these draws cannot give."""

    def tailed(self, names: Sequence[str], settings: Settings) -> Tailed:
        """With no model to ask, only a tail that shows in the draws is found."""
        if not names:
            return Tailed(self)
        values = self.values(names)
        rows = zip(names, values, usable(values), strict=True)
        lost = [name for name, row, fine in rows if fine and has_no_variance(row)]
        return Tailed(self, dict.fromkeys(lost, "a few draws hold most of the variance"))

    def unmixed(self, outputs: Mapping[str, Floats]) -> list[str]:
        """Warnings of chains that disagree. Our own fits have been diagnosed already."""
        return []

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
        for row in np.flatnonzero(~usable(values))[:1].tolist():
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


class Columns:
    """The draws of these names, fetched in batches, since a model evaluates many as fast as one."""

    def __init__(self, evidence: Evidence, names: Iterable[str]) -> None:
        self.evidence, self.names = evidence, list(dict.fromkeys(names))
        self.held: dict[str, Floats] = {}

    def __call__(self, name: str) -> Floats:
        if name not in self.held:
            start = self.names.index(name)
            batch = self.names[start : start + max(NUMBERS_AT_ONCE // self.evidence.count, 1)]
            self.held = dict(zip(batch, self.evidence.finite(batch), strict=True))
        return self.held[name]


def usable(values: Floats) -> np.ndarray:
    return np.asarray((values.max(axis=1) < LARGEST) & (values.min(axis=1) > -LARGEST))


class DrawsView:
    """What a user's function is given. `draws["p"]` has shape (draws,), and for an array,
    (draws, elements)."""

    def __init__(self, evidence: Evidence, rows: Ints | slice = slice(None)) -> None:
        self._evidence, self._rows = evidence, rows
        self.used: list[str] = []

    def __getitem__(self, name: str) -> Floats:
        names = self._evidence.names([name])
        self.used += names
        values = self._evidence.finite(names)[:, self._rows].T
        return values[:, 0] if values.shape[1] == 1 else values

    def __len__(self) -> int:
        return len(np.arange(self._evidence.count)[self._rows])
