"""Observations that were built into a model when it was read, and so cannot be changed after."""

from collections.abc import Iterator

from evisyn.formats.bugs.syntax import Apply, Assignment, Name, Program, Term, leaves, walk
from evisyn.model.model import Model


def _values_in(*terms: Term) -> Iterator[str]:
    for term in terms:
        if isinstance(term, Name):
            yield term.name
        if not (isinstance(term, Apply) and term.function in ("length", "dim")):
            yield from _values_in(*term.parts)


def built_in_uses(program: Program, model: Model) -> dict[str, str]:
    """For each variable whose values were settled into the graph, how they were used."""
    uses: dict[str, str] = {}
    for leaf in leaves(program.data):
        uses |= dict.fromkeys(_values_in(*leaf.terms[1:]), "enters the data block")
    reads: dict[str, set[str]] = {}
    for leaf in leaves(program.statements):
        indices = [i for term in walk(*leaf.terms) if isinstance(term, Name) for i in term.parts]
        ranges = [loop.range for loop in leaf.loops]
        uses |= dict.fromkeys(_values_in(*indices, *ranges), "sets an index or a range")
        if isinstance(leaf.statement, Assignment):
            name = leaf.statement.target.name
            reads.setdefault(name, set()).update(_values_in(leaf.statement.value))
    for name, inputs in reads.items():
        if name in model.variables and model.observed[model.variables[name].nodes].any():
            uses |= dict.fromkeys(inputs, f"gives the observation {name}")
    waiting = list(uses)
    while waiting:
        name = waiting.pop()
        earlier = reads.get(name, set()) - uses.keys()
        uses |= dict.fromkeys(earlier, uses[name])
        waiting += earlier
    return uses
