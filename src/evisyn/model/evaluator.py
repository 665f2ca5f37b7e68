"""Evaluating a model across many draws at once."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.model import values
from evisyn.model.distributions.base import at_limit
from evisyn.model.expressions import Expr, refs
from evisyn.model.model import Model
from evisyn.model.relations import Logical, Relation, Stochastic, first_nodes
from evisyn.model.values import Reader

# Numbers held at once while evaluating, which bounds memory whatever the number of draws.
_CHUNK = 2_000_000
# Draws in a chunk. More would push a small model's temporaries out of the cache.
_MAX_WIDTH = 8_192

type Filler = Callable[[Stochastic, Reader, int], Floats]
"""Gives values for a stochastic relation that has no draws, from its parents and a draw count."""


class Draws:
    """Values of some nodes, of shape (nodes, draws). They are never changed once shared.

    A selection of nodes shares its parent's numbers as `rows` of them, because an audit makes one
    for each source, and copying would then cost the square of the model's size.
    """

    def __init__(self, nodes: Ints, values: Floats, rows: Ints | None = None) -> None:
        self.nodes, self._stored, self._rows = nodes, values, rows

    @cached_property
    def values(self) -> Floats:
        return self._stored if self._rows is None else self._stored[self._rows]

    def part(self, rows: Ints, draws: slice) -> Floats:
        return self._stored[rows if self._rows is None else self._rows[rows], draws]

    @classmethod
    def of_nothing(cls, count: int) -> Draws:
        return cls(np.empty(0, dtype=int), np.empty((0, count)))

    @property
    def count(self) -> int:
        return int(self._stored.shape[1])

    @cached_property
    def held(self) -> Bools:
        """The rows with a draw that is nearer to 0 or 1 than can be stored."""
        return np.asarray(at_limit(self.values).any(axis=1))

    def take(self, draws: Ints | slice) -> Draws:
        return Draws(self.nodes, self.values[:, draws])

    def thinned(self, count: int) -> Draws:
        """Evenly spaced draws, so that chains stay in order."""
        return self.take(np.linspace(0, self.count - 1, count).round().astype(int))

    def only(self, chosen: Bools) -> Draws:
        """The draws of the nodes in a mask."""
        rows = np.flatnonzero(self.nodes < len(chosen))
        rows = rows[chosen[self.nodes[rows]]]
        return Draws(
            self.nodes[rows], self._stored, rows if self._rows is None else self._rows[rows]
        )

    def joined(self, other: Draws) -> Draws:
        return Draws(np.append(self.nodes, other.nodes), np.vstack([self.values, other.values]))


def simulating(rng: np.random.Generator) -> Filler:
    return lambda relation, read, draws: values.simulate(relation, read, rng, draws)


def readers(
    model: Model, draws: Draws, wanted: Ints, fill: Filler | None = None
) -> Iterator[tuple[slice, Reader]]:
    """For each chunk of draws, a reader of the wanted nodes and their ancestors.

    Nodes in `draws` are taken as given, logical ones too. Other stochastic nodes come from `fill`.
    """
    given = model.mask(draws.nodes) & ~model.constant
    needed = model.ancestors(model.mask(wanted), stop=given)
    plan: list[Relation] = []
    missing, size = needed & ~given, max(int(np.count_nonzero(needed)), 1)
    for step in model.steps:
        if np.count_nonzero(reached := missing[step.targets]):
            rows = np.flatnonzero(reached.any(axis=1))
            whole = len(rows) == len(step.rows)
            plan.append(step.relation if whole else step.whole.take(step.rows[rows]))
    slot = np.cumsum(needed) - 1
    sources = np.flatnonzero(needed[draws.nodes])
    widest = max([relation.parents.size for relation in plan] + [size, len(wanted)])
    width = min(max(_CHUNK // widest, 16), _MAX_WIDTH)
    for start in range(0, draws.count, width):
        chunk = slice(start, min(start + width, draws.count))
        store = np.empty((size, chunk.stop - start))
        store[slot[draws.nodes[sources]]] = draws.part(sources, chunk)
        read = _reader(model, slot, store)
        with np.errstate(all="ignore"):
            for relation in plan:
                if isinstance(relation, Logical):
                    value = values.value_of(relation.value, read)
                elif fill is None:
                    raise LookupError(f"no draws of {model.name(first_nodes(relation)[0])}")
                else:
                    value = fill(relation, read, store.shape[1])
                store[slot[relation.target]] = _draws_last(value)
        yield chunk, read


def _draws_last(value: Floats) -> Floats:
    return value if value.ndim == 2 else np.moveaxis(value, 1, -1)


def _reader(model: Model, slot: Ints, store: Floats) -> Reader:
    def read(nodes: Ints) -> Floats:
        known = model.constant[nodes]
        count = np.count_nonzero(known)
        if count == known.size:
            return model.constant_values[nodes][:, None]
        found = store[slot[nodes]]
        if count:
            found[known] = model.constant_values[nodes[known]][:, None]
        return found if nodes.ndim == 1 else np.moveaxis(found, -1, 1)

    return read


def _collect(
    model: Model,
    draws: Draws,
    wanted: Ints,
    shape: tuple[int, ...],
    compute: Callable[[Reader, int], Floats],
    fill: Filler | None,
) -> Floats:
    result = np.empty((shape[0], draws.count, *shape[1:]))
    for chunk, read in readers(model, draws, wanted, fill):
        with np.errstate(all="ignore"):
            result[:, chunk] = compute(read, chunk.stop - chunk.start)
    return result


def evaluate(model: Model, draws: Draws, nodes: Ints, fill: Filler | None = None) -> Floats:
    """The values of `nodes`, of shape (nodes, draws)."""
    return _collect(model, draws, nodes, nodes.shape, lambda read, _: read(nodes), fill)


def whole_reader(model: Model, draws: Draws, wanted: Ints) -> Reader:
    """Reads the wanted nodes across all the draws at once."""
    unknown = model.mask(wanted) & ~model.constant
    slot = np.maximum(np.cumsum(unknown) - 1, 0)
    return _reader(model, slot, evaluate(model, draws, np.flatnonzero(unknown)))


def evaluate_expression(
    model: Model, draws: Draws, expr: Expr, rows: int, fill: Filler | None = None
) -> Floats:
    """The value of an expression, of shape (rows, draws, *shape)."""
    wanted = np.concatenate([np.empty(0, dtype=int), *(ref.nodes.ravel() for ref in refs(expr))])
    shape = (rows, *expr.shape)
    return _collect(model, draws, wanted, shape, lambda read, _: values.value_of(expr, read), fill)


def log_densities(model: Model, draws: Draws, nodes: Ints, fill: Filler | None = None) -> Floats:
    """Pointwise log densities of stochastic nodes, unweighted, of shape (nodes, draws).

    A vector or matrix has its density at its first node, and 0 at the others.
    """
    relations = list(model.stochastic_rows(model.mask(nodes)))
    position = np.full(model.size, len(nodes))
    position[nodes] = np.arange(len(nodes))

    def compute(read: Reader, count: int) -> Floats:
        densities = np.zeros((len(nodes) + 1, count))
        for relation in relations:
            densities[position[first_nodes(relation)]] = values.log_density(relation, read)
        return densities[:-1]

    wanted = np.append(nodes, model.parents(nodes))
    return _collect(model, draws, wanted, nodes.shape, compute, fill)


def replicate(model: Model, draws: Draws, nodes: Ints, rng: np.random.Generator) -> Floats:
    """Fresh values of stochastic nodes given their parents, of shape (nodes, draws).

    Parents without draws are simulated first. An observed parent keeps its observed value.
    """
    relations = list(model.stochastic_rows(model.mask(nodes)))
    position = np.full(model.size, len(nodes))
    position[nodes] = np.arange(len(nodes))

    def compute(read: Reader, count: int) -> Floats:
        fresh = np.empty((len(nodes) + 1, count))
        for relation in relations:
            value = values.simulate(relation, read, rng, count)
            fresh[position[relation.target]] = _draws_last(value)
        return fresh[:-1]

    return _collect(model, draws, model.parents(nodes), nodes.shape, compute, simulating(rng))
