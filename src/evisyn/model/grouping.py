"""Which observations belong together, unless the user says otherwise.

The loops are the first guide. Where they part observations that share a parameter of their own,
such as the arms of a trial, the graph overrules them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.model.devices import identifying_labels
from evisyn.model.expressions import parents
from evisyn.model.graph import Graph
from evisyn.model.relations import Logical, Variable, by_row
from evisyn.phrases import listed

# More units than this are patients and not studies, and nobody would read a check of each.
MAX_UNITS = 1000


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each node's group, numbered in the order of the model's text; -1 unless it is an observation.

    `parameter` is the node that a group has to itself, where that decided it, and otherwise -1.
    `departures` say in words where the groups are not those of the loops.
    """

    group: Ints
    parameter: Ints
    departures: tuple[str, ...] = ()


def subjects(model: Graph) -> Ints:
    """Each node itself; but a censored observation goes by the node that it censors."""
    subject = np.arange(model.size)
    for record in model.censoring:
        subject[record.observations] = record.nodes
    return subject


def by_loops(model: Graph) -> Grouping:
    """One group for each pass of an outermost loop, and for each observation outside any loop."""
    keys, lines = np.zeros((model.size, 3), dtype=int), dict[int, int]()
    observed = model.stochastic & model.constant
    for relation in sorted(model.stochastic_rows(observed), key=lambda r: r.place.line or 0):
        rows, line = by_row(relation.target), relation.place.line or 0
        passes = relation.passes
        if passes is None:
            passes = np.column_stack([np.full(len(rows), -1), rows[:, 0]])
        else:
            line = lines.setdefault(int(passes[0, 0]), line)
        keys[rows] = np.column_stack([np.full(len(rows), line), passes])[:, None]
    group = np.full(model.size, -1)
    group[observed] = _numbered(*keys[observed].T)
    return Grouping(group, np.full(model.size, -1))


def by_graph(model: Graph) -> Grouping:
    """The default sources. A label that only identifies a mixture is in none."""
    passes, subject = by_loops(model).group, subjects(model)
    passes[identifying_labels(model)] = -1
    nodes = np.flatnonzero(passes >= 0)
    variables = sorted(model.variables.values(), key=lambda v: (v.offset, v.nodes.size))
    variable = np.searchsorted([v.offset for v in variables], subject, side="right") - 1
    blocks = [block for block in _blocks(nodes, passes, variable) if len(block) > 3]
    finest: dict[int, _Shared] = {}
    for array in _arrays_of_parameters(model) if blocks else ():
        ends = _elements_read(model, array)
        for index, block in enumerate(blocks):
            shared = _shared(model, array, ends, block, variable[block])
            if shared and (index not in finest or shared.count > finest[index].count):
                finest[index] = shared

    def names(some: Ints) -> str:
        return listed([variables[index].name for index in np.unique(variable[some])])

    group, parameter, departures = passes.copy(), np.full(model.size, -1), []
    for index, block in enumerate(blocks):
        if (shared := finest.get(index)) and _overrules(shared, passes):
            _regroup(group, block, shared)
            parameter[shared.nodes] = shared.elements
            departures.append(
                f"those of {names(shared.nodes)} that share an element of {shared.array.name} "
                "are one source"
            )
        if _count(group[block]) > MAX_UNITS:
            group[block] = group[block].min()
            departures.append(f"the {len(block):,} of {names(block)} are one source")
    first = np.full(group.max(initial=0) + 1, model.size)
    np.minimum.at(first, group[nodes], passes[nodes])
    group[nodes] = _numbered(first[group[nodes]], group[nodes])
    return Grouping(group, parameter, tuple(departures))


def _numbered(*keys: Ints) -> Ints:
    """The rank of each combination of keys, from 0, among those that differ."""
    order = np.lexsort(keys[::-1])
    ranks = np.zeros(len(order), dtype=int)
    ranks[order[1:]] = np.diff(np.array(keys)[:, order]).any(axis=0).cumsum()
    return ranks


def _count(*keys: Ints) -> int:
    return int(_numbered(*keys).max(initial=-1)) + 1


def _blocks(nodes: Ints, passes: Ints, variable: Ints) -> list[Ints]:
    """The observations of each variable, with those of any others that share its loops."""
    block = variable[nodes]
    while True:
        joined = block
        for key in (passes[nodes], variable[nodes]):
            least = np.full(key.max(initial=0) + 1, np.iinfo(int).max)
            np.minimum.at(least, key, joined)
            joined = least[key]
        if np.array_equal(joined, block):
            return [nodes[block == one] for one in np.unique(block)]
        block = joined


def _arrays_of_parameters(model: Graph) -> Iterator[Variable]:
    free = model.stochastic & model.unknown
    return (v for v in model.variables.values() if v.nodes.size > 1 and free[v.nodes].any())


def _elements_read(model: Graph, array: Variable) -> Ints:
    """The first and last element of `array` that each node reads, through logical nodes alone.

    Of shape (2, nodes); the last is -1 where there is none.
    """
    first, last = ends = np.array([np.full(model.size, model.size), np.full(model.size, -1)])
    own = array.nodes[model.stochastic[array.nodes]]
    ends[:, own] = own
    for step in model.steps:
        if isinstance(step.whole, Logical):
            first[step.targets] = first[step.parents].min(axis=1, initial=model.size)[:, None]
            last[step.targets] = last[step.parents].max(axis=1, initial=-1)[:, None]
    return ends


@dataclass(frozen=True, eq=False)
class _Shared:
    """Observed `nodes` in `count` groups, each of which has `elements` of an array to itself."""

    array: Variable
    nodes: Ints
    elements: Ints
    group: Ints
    count: int


def _shared(
    model: Graph, array: Variable, ends: Ints, block: Ints, variable: Ints
) -> _Shared | None:
    """How `array` divides those variables of a block whose every observation reads it."""
    first, last, row = np.zeros((3, model.size), dtype=int)
    for relation in model.stochastic_rows(model.mask(block)):
        rows = by_row(relation.target)
        first[rows] = ends[0, relation.parents].min(axis=1, initial=model.size)[:, None]
        last[rows] = ends[1, relation.parents].max(axis=1, initial=-1)[:, None]
        row[rows] = rows[:, :1]
    nodes = block[~np.isin(variable, variable[last[block] < 0])]
    group = _numbered(first[nodes], last[nodes])
    count, read = _count(group), np.append(first[nodes], last[nodes])
    if not 1 < count < min(_count(row[nodes]), MAX_UNITS + 1):
        return None
    if _count(read, np.tile(group, 2)) > _count(read):
        return None  # Two groups read one element.
    shared = _Shared(array, nodes, first[nodes], group, count)
    return shared if _tied(model, shared, ends[1] >= 0) else None


def _tied(model: Graph, shared: _Shared, reads_array: Bools) -> bool:
    """Whether the groups bear on each other, by more than a common spread.

    If not, they are separate analyses, such as subgroups, whose members can only be checked
    against each other.
    """
    group = np.zeros(model.size, dtype=int)
    group[shared.nodes] = shared.group
    readers, read = [], []
    for relation in model.stochastic_rows(model.mask(shared.nodes)):
        own = group[by_row(relation.target)[:, 0]]
        for position, arg in enumerate(relation.args):
            nodes = parents((arg,), len(own))
            if position == 0 or reads_array[nodes].any():
                readers.append(np.repeat(own, nodes.shape[1]))
                read.append(nodes.ravel())
    reader, node = np.concatenate(readers), np.concatenate(read)
    # Any two groups' numbers differ in some bit.
    for bit in range((shared.count - 1).bit_length()):
        one, other = (model.ancestors(model.mask(node[(reader >> bit & 1) == k])) for k in (0, 1))
        if (one & other).any():
            return True
    return False


def _overrules(shared: _Shared, passes: Ints) -> bool:
    """Whether the passes part some group; and, if the two cut across each other, are the coarser.

    Arms cut across trials, and so do outcomes. Whichever there are more of are the studies.
    """
    own = passes[shared.nodes]
    pairs = np.unique(own * shared.count + shared.group)
    across = np.count_nonzero(np.bincount(pairs // shared.count) > 1)
    return len(pairs) > shared.count and bool(across <= shared.count)


def _regroup(group: Ints, block: Ints, shared: _Shared) -> None:
    """The block's other observations follow their pass, if that lies within one new group."""
    fresh, passes = shared.group + group.max() + 1, group[shared.nodes]
    low, high = np.full((2, group.max() + 1), [[np.iinfo(int).max], [-1]])
    np.minimum.at(low, passes, fresh)
    np.maximum.at(high, passes, fresh)
    old = group[block]
    group[block] = np.where(low[old] == high[old], high[old], old)
    group[shared.nodes] = fresh
