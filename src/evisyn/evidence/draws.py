"""The draws in a table from another tool, by name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.evidence.base import MIN_DRAWS, Evidence
from evisyn.formats.draws.table import Column, DrawsTable
from evisyn.numerics.convergence import by_chain, convergence
from evisyn.provenance import Basis


class OtherDraws(Evidence):
    most_reported = 200

    def __init__(self, table: DrawsTable, seed: int) -> None:
        basis = Basis(problems=table.problems, seed=seed, draws=table.count)
        super().__init__(basis, table.count, table.chains)
        self.table = table
        self.derived: list[str] = []

    def sources(self) -> list[str]:
        return self.table.find("log_lik")

    def log_likelihood(self, source: str) -> Floats:
        return np.asarray(self.finite(self.names([source])).sum(axis=0))

    def founders(self) -> list[str]:
        return self.table.find("lprior")

    def log_prior(self, founder: str) -> Floats:
        return self.log_likelihood(founder)

    def order_rows(self, rng: np.random.Generator, derived: Iterable[Floats]) -> None:
        """Errors are measured from runs of rows, so rows that are alike by design must lie
        together, and no others. The rows may have been sorted by something `derived`."""
        table = self.table
        if table.chains > 1:
            return
        own = (column for name, column in table.columns.items() if name not in table.incidental)
        if any(map(_is_sorted, chain(_readable([*own, *self.computed.columns.values()]), derived))):
            self._reorder(rng.permutation(self.count))
        parameters = [self.table.columns[name] for name in self.candidates(())]
        if (order := _copies_together(parameters, self.count, rng)) is not None:
            self._reorder(order)

    def _reorder(self, rows: Ints) -> None:
        self.table, self.computed = self.table.reordered(rows), self.computed.reordered(rows)

    def unmixed(self, outputs: Mapping[str, Floats]) -> list[str]:
        if self.chains == 1:
            return []
        thin = max(self.count // 20_000, 1)
        chained = [by_chain(values, self.chains)[0, :, ::thin] for values in outputs.values()]
        rhat = np.nan_to_num(convergence(np.array(chained))[1])
        if rhat.max() < 1.1:
            return []
        name = list(outputs)[rhat.argmax()]
        return [
            f"The chains disagree about {name} (R-hat {rhat.max():.2f}), so they have not mixed."
        ]

    def _has(self, name: str) -> bool:
        return bool(self.table.find(name))

    def _names(self, name: str) -> list[str]:
        return self.table.names(name)

    def _values(self, names: Sequence[str]) -> Floats:
        return np.array([self.table.columns[name]() for name in names])

    def candidates(self, outputs: Sequence[str]) -> list[str]:
        left_out = {*outputs, *self.derived}
        return [name for name in self.table.parameters if name not in left_out]


def _readable(columns: Iterable[Column]) -> Iterator[Floats]:
    for column in columns:
        with suppress(InputError):
            yield column()


def _is_sorted(values: Floats) -> bool:
    """Sorted rows would pass for a chain that never mixes."""
    steps = np.diff(values[:: max(len(values) // 1000, 1)])
    # A few steps in one direction could be a chain that is stuck, which must not be hidden.
    return bool(np.count_nonzero(steps) >= 20 and (steps.min() >= 0 or steps.max() <= 0))


def _copies_together(
    columns: Sequence[Column], count: int, rng: np.random.Generator
) -> Ints | None:
    """An order for draws that were resampled, whose scattered copies would pass for new draws."""
    # Only equal rows have equal sums, since no ratio of these weights is a fraction.
    sums = np.zeros(count)
    for number, values in enumerate(_readable(columns)):
        sums += values / (np.abs(values).max() or 1) * np.exp(1 / (number + 2))
    distinct = len(np.unique(sums))
    # A sampler that stays put repeats its draws too, but side by side.
    if not MIN_DRAWS <= distinct < 0.95 * np.count_nonzero(np.diff(sums)):
        return None
    # Discrete draws coincide by chance, but then most columns have far fewer values than rows.
    levels = [len(np.unique(values)) for values in _readable(columns)]
    if np.median([number for number in levels if number > 1]) < distinct / 2:
        return None
    rows = np.unique(sums, return_inverse=True)[1]
    return np.argsort(rng.permutation(distinct)[rows], kind="stable")
