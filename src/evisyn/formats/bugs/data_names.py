"""Matching the names in the data to the names in the model."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.bugs.syntax import Apply, Leaf, Name, Program, Sampling, Term, leaves, names_in
from evisyn.model.model import Model
from evisyn.phrases import listed


def _statements(program: Program) -> list[Leaf]:
    return list(leaves(program.statements + program.data))


def _used(program: Program) -> set[str]:
    terms = [*program.declared, *(term for leaf in _statements(program) for term in leaf.terms)]
    return {name.name for term in terms for name in names_in(term)}


def _values_in(term: Term) -> set[str]:
    """The names whose values it reads, and not only their sizes."""
    if isinstance(term, Apply) and term.function in ("length", "dim"):
        return set()
    own = {term.name} if isinstance(term, Name) else set()
    return own.union(*map(_values_in, term.parts))


def recased(program: Program, given: Collection[str], headings: Collection[str]) -> dict[str, str]:
    """The model's name for each table heading that differs from it only in capital letters.

    Only a name that must be data is matched: never one that could be a parameter.
    """
    used, statements = _used(program), _statements(program)
    stray = [name for name in headings if name not in used]
    if not stray:
        return {}
    reads: dict[str, set[str]] = defaultdict(set)
    above: set[str] = set()
    taken = {*given, *(loop.counter for leaf in statements for loop in leaf.loops)}
    for leaf in statements:
        target = leaf.statement.target.name
        names = {name for term in leaf.terms[1:] for name in _values_in(term)}
        reads[target] |= names
        if isinstance(leaf.statement, Sampling):
            above |= names
        else:
            taken.add(target)
    pending = list(above)
    while pending:
        more = reads.get(pending.pop(), set()) - above
        above |= more
        pending += more
    free = used - taken - (above & reads.keys())
    pairs = [
        (heading, name) for heading in stray for name in free if name.lower() == heading.lower()
    ]
    folded = [heading.lower() for heading, _ in pairs]
    return {heading: name for heading, name in pairs if folded.count(heading.lower()) == 1}


def unused_data(
    program: Program, data: Mapping[str, Floats], places: Mapping[str, Place]
) -> tuple[str, ...]:
    """A note on any data that the model never mentions."""
    used, statements = _used(program), _statements(program)
    unused = {name.lower(): name for name in data if name not in used}
    for statement in (leaf.statement for leaf in statements):
        node, other = statement.target, unused.get(statement.target.name.lower())
        # Otherwise the observations would silently become unknowns.
        if (
            other
            and isinstance(statement, Sampling)
            and node.name not in data
            and bool(node.indices) == (data[other].size > 1)
        ):
            raise InputError(
                f"the data give {other}, which the model does not use, and not {node.name}, which "
                f"it does. Capital letters matter: rename {other} to {node.name}, or remove it.",
                places.get(other, Place(program.file, node.line)),
            )
    listed = ", ".join(name for name in data if name not in used)
    return (f"The model does not use these data: {listed}.",) if listed else ()


def unused_observations(model: Model) -> tuple[str, ...]:
    """A note on data past the end of a loop, as when a study is added and its count is not."""
    names = []
    for variable in model.variables.values():
        nodes = variable.nodes
        if not variable.shape or not model.observed[nodes].any():
            continue
        # Earlier elements, such as the first of a series, are often only conditioned on.
        defined = np.argwhere(model.owner[nodes] >= 0)
        later = nodes[tuple(slice(first, None) for first in defined.min(axis=0))]
        idle = later[(model.owner[later] < 0) & ~np.isnan(model.data[later])]
        if len(idle):
            names.append(listed(model.names(idle), 1))
    message = "These data have no distribution, so they are not evidence. Check the loops' ends"
    return (f"{message}: {', '.join(names)}.",) if names else ()
