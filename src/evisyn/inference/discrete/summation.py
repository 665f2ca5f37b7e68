"""Summing finite unknowns out of a model, and drawing them afterwards."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.errors import InputError, Place, SamplingError
from evisyn.inference.discrete.elimination import Batch, plan
from evisyn.inference.discrete.extension import IMPOSSIBLE, Extension
from evisyn.inference.discrete.ranges import Ranges, discrete_parameters
from evisyn.inference.discrete.tables import Tabulator, TooLargeError
from evisyn.model.evaluator import Draws, evaluate, readers, simulating
from evisyn.model.expressions import Const, Expr, Ref
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Factor

# Beyond this many operations for one gradient, a fit would take more than about ten minutes.
MAX_OPERATIONS = 1_500_000
_MAX_WRITTEN_OUT = 12


@dataclass(frozen=True, eq=False)
class Summation:
    """`model` has the same posterior as `original` for all that is continuous.

    `joints` holds, for each batch, the nodes of its log densities: a row for each sum and joint
    value of its neighbours, and a column for each value of the node that is summed out.
    """

    original: Model
    model: Model
    ranges: Ranges
    batches: tuple[Batch, ...]
    joints: tuple[Ints, ...]
    operations: int

    def restore(self, draws: Draws, rng: np.random.Generator) -> Draws:
        """Draws of all the original parameters, by sampling backwards through the sums."""
        discrete = discrete_parameters(self.original)
        nodes, others = (
            np.flatnonzero(discrete),
            np.flatnonzero(self.original.parameters & ~discrete),
        )
        draws = Draws(others, evaluate(self.model, draws, others, simulating(rng)))
        slot, states = np.cumsum(discrete) - 1, np.zeros((len(nodes), draws.count), dtype=np.int32)
        distinct = [np.unique(joint, axis=0, return_inverse=True) for joint in self.joints]
        wanted = np.concatenate([cells.ravel() for cells, _ in distinct])
        if self.model.constant[wanted].all():
            wanted = wanted[:1]
        for chunk, read in readers(self.model, draws, wanted):
            width = chunk.stop - chunk.start
            for batch, (cells, flat) in zip(self.batches[::-1], distinct[::-1], strict=True):
                below = _cumulative(read(cells.T.ravel()).reshape(*cells.T.shape, -1))
                row: Ints = flat.reshape(len(batch.nodes), -1)
                case = np.zeros((1, 1), dtype=int)
                for neighbours, size in zip(batch.neighbours.T, batch.shape, strict=False):
                    case = case * size + states[slot[neighbours], chunk]
                row = np.take_along_axis(row, case, axis=1)
                at = row[:, 0] if row.shape[1] == 1 else (row, np.arange(below.shape[2]))
                for node in batch.nodes[np.isnan(below[-1][at]).any(axis=1)][:1]:
                    name = self.original.name(node)
                    raise SamplingError(f"In some draws, no value of {name} is possible.")
                level = rng.random((len(row), width))
                states[slot[batch.nodes], chunk] = sum(share[at] <= level for share in below[:-1])
        return draws.joined(Draws(nodes, self.ranges.lower[nodes, None] + states))


def _cumulative(logs: Floats) -> Floats:
    """Cumulative probabilities along the first axis; NaN where no value is possible."""
    with np.errstate(all="ignore"):
        logs = np.fmax(logs, IMPOSSIBLE)
        best = logs.max(axis=0)
        total = np.cumsum(np.exp(logs - best), axis=0)
        return np.asarray(np.where(best > IMPOSSIBLE / 1e6, total / total[-1], np.nan))


def sum_out(model: Model, ranges: Ranges, limit: int = MAX_OPERATIONS) -> Summation:
    """Raises `TooLargeError` if the sums over these ranges cannot be afforded."""
    discrete = discrete_parameters(model)
    found = Tabulator(model, discrete, ranges)
    extension, factors = found.extension, found.factors
    scopes = [tuple(n for n in row if n >= 0) for t in found.tables for row in t.scopes.tolist()]
    batches = tuple(plan(scopes, found.sizes.tolist()))
    cells, starts = np.empty(0, dtype=int), np.zeros(len(scopes) + discrete.sum(), dtype=int)
    count = 0
    for tables in found.tables:
        starts[count : count + len(tables.starts)] = len(cells) + tables.starts
        cells, count = np.append(cells, tables.cells), count + len(tables.starts)
    joints = []
    for batch in batches:
        name = model.variable_of(batch.nodes[0]).name
        place = model.relations[model.owner[batch.nodes[0]]].place
        terms = cells[starts[batch.tables][:, None] + batch.offsets()]
        joint = _added(extension, f"{name}_joint", terms.reshape(-1, len(batch.axes)), place)
        joints.append(joint.reshape(-1, batch.shape[-1]))
        sums = _log_summed(extension, f"{name}_summed", joints[-1], place)
        starts[batch.results] = len(cells) + np.arange(0, len(sums), len(sums) // len(batch.nodes))
        cells = np.append(cells, sums)
        if not batch.neighbours.size:
            _check_possible(model, batch.nodes[_impossible(extension, sums)])
            totals, repeats = np.unique(sums[np.isnan(extension.values[sums])], return_counts=True)
            if len(totals):
                total = call("*", Const(repeats.astype(float), "repeats"), Ref(totals))
                if found.has_limits:
                    # The sampler must see a true edge, or it could start beyond it.
                    total = call("+", total, call("log", call(">", Ref(totals), IMPOSSIBLE / 1e6)))
                factors.append(Factor(extension.finished(total, place), len(totals), place))
    if extension.operations > limit:
        widest = max(batches, key=lambda batch: np.prod(batch.shape) * batch.tables.size)
        raise TooLargeError(np.append(widest.nodes[0], widest.neighbours[0]))
    summed = extension.model()
    weights = summed.weights.copy()
    weights[np.flatnonzero(found.terms & model.observed)] = 0
    summed = replace(summed, weights=weights, factors=tuple(factors))
    if found.stand_ins:
        summed = summed.redefine(*found.stand_ins)
    return Summation(model, summed, ranges, batches, tuple(joints), extension.operations)


def _impossible(extension: Extension, nodes: Ints) -> Bools:
    return extension.values[nodes] < IMPOSSIBLE / 1e6


def _folded(function: str, nodes: Ints) -> Expr:
    """A function of two arguments applied along each row, which Stan does on whole vectors."""
    columns: list[Expr] = [Ref(column) for column in nodes.T]
    return reduce(lambda a, b: call(function, a, b), columns)


def _added(extension: Extension, name: str, terms: Ints, place: Place) -> Ints:
    total = _folded("+", terms) if terms.shape[1] <= _MAX_WRITTEN_OUT else call("sum", Ref(terms))
    fixed = np.where(_impossible(extension, terms).any(axis=1), IMPOSSIBLE, np.nan)
    return extension.define(name, total, len(terms), place, fixed)


def _log_summed(extension: Extension, name: str, logs: Ints, place: Place) -> Ints:
    impossible = _impossible(extension, logs)
    width = max((~impossible).sum(axis=1).max(), 1)
    if width < logs.shape[1]:
        logs = np.take_along_axis(logs, impossible.argsort(axis=1, kind="stable")[:, :width], 1)
    total = _folded("log_add_exp", logs) if logs.shape[1] <= 2 else call("log_sum_exp", Ref(logs))
    return extension.define(name, total, len(logs), place)


def _check_possible(model: Model, impossible: Ints) -> None:
    for node in impossible[:1]:
        raise ImpossibleError(
            f"the data are impossible whatever the value of {model.name(node)}. Check the "
            "observations that depend on it, and that its prior allows the values that they need.",
            model.relations[model.owner[node]].place,
        )


class ImpossibleError(InputError):
    """No values within the ranges explain the data."""
