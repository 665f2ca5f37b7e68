"""Dividing the evidence about a node into the direct part and the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.errors import InputError
from evisyn.inference.posterior import Posterior
from evisyn.model.devices import likelihood_trick
from evisyn.model.evaluator import Draws
from evisyn.model.model import Model
from evisyn.questions.conflict.checks import NotCheckableError
from evisyn.questions.conflict.vague import above, founders


@dataclass(frozen=True, eq=False)
class Partition:
    """The observations `direct` are set against all the others, at `nodes`."""

    model: Model
    name: str
    nodes: Ints
    direct: Ints

    @cached_property
    def sources(self) -> tuple[str, ...]:
        return _sources_with(self.model, self.model.mask(self.direct))

    def rest(self) -> Model:
        """The model without the direct evidence."""
        model, left = self.model, self.model.mask(self.direct)
        for name in self.sources:
            if left[nodes := model.sources[name].nodes].all():
                model, left[nodes] = model.drop(name), False
        return model.drop(*model.names(np.flatnonzero(left)))


@lru_cache(maxsize=1)
def _members(model: Model) -> tuple[list[str], Ints, Ints]:
    """The sources' names, all their nodes, and the source of each. A plan asks for every node."""
    nodes = [source.nodes for source in model.sources.values()]
    owners = np.repeat(np.arange(len(nodes)), [len(part) for part in nodes])
    return list(model.sources), np.concatenate([np.empty(0, dtype=int), *nodes]), owners


def _sources_with(model: Model, chosen: Bools) -> tuple[str, ...]:
    names, nodes, owners = _members(model)
    return tuple(names[index] for index in np.unique(owners[chosen[nodes]]))


def refuse_likelihood_tricks(model: Model, nodes: Ints) -> None:
    """The zeros and ones tricks write a likelihood term as data that nobody observed."""
    for relation in model.stochastic_rows(model.mask(nodes)):
        if likelihood_trick(model, relation):
            raise NotCheckableError(
                f"{model.variable_of(relation.target.flat[0]).name} only carries a term of the "
                "likelihood, as in the zeros or ones trick, so it is not data that can be "
                "predicted."
            )


def data_below(model: Model, name: str, nodes: Ints) -> Partition:
    """Everything observed below the node is direct, as in the paper.

    So is the remainder of a source that has a parameter of its own, such as the control arm
    of a trial, which alone could estimate the baseline very badly.
    """
    below = model.descendants(model.mask(nodes)) & model.observed & model.mask(_members(model)[1])
    if not below.any():
        raise NotCheckableError("No data depend on it.")
    refuse_likelihood_tricks(model, np.flatnonzero(below))
    touched = [model.sources[source].nodes for source in _sources_with(model, below)]
    whole = model.mask(np.concatenate(touched)) & model.observed
    if (whole != below).any():
        own = above(model, np.flatnonzero(below)) & founders(model)
        own &= ~above(model, np.flatnonzero(model.observed & ~whole)) & ~above(model, nodes)
        below |= model.descendants(own) & whole
    return Partition(model, name, nodes, np.flatnonzero(below))


def for_split(model: Model, name: str, nodes: Ints, direct: Sequence[str] = ()) -> Partition:
    """The user's partition, or one derived from the graph.

    A random effect is split between its parents and its data. For a founder or a deterministic
    node, the sources that measure it alone are direct, if there are any.
    """
    partition, chosen = data_below(model, name, nodes), model.mask(nodes)
    if direct:
        given = np.unique(np.concatenate([model.source(source).nodes for source in direct]))
        if not (model.descendants(chosen) & model.observed)[given].any():
            raise InputError(
                f"{', '.join(direct)} cannot be direct evidence on {name}, because it does not "
                f"depend on {name}. These do: {', '.join(partition.sources[:12])}."
            )
        return Partition(model, name, nodes, given[model.observed[given]])
    if (model.stochastic & ~founders(model))[nodes].any():
        return partition
    mixed = model.descendants(model.parameters & ~chosen, stop=chosen)
    sources = (model.sources[source].nodes for source in partition.sources)
    alone = [observations for observations in sources if not mixed[observations].any()]
    if not alone:
        return partition
    return Partition(model, name, nodes, np.intersect1d(np.concatenate(alone), partition.direct))


def evenly_weighted(posterior: Posterior, wanted: Bools, count: int) -> Draws:
    """Draws of the wanted parameters, resampled in order so that autocorrelation still shows."""
    draws, levels = (
        posterior.draws.only(wanted & posterior.model.parameters),
        np.arange(count) + 0.5,
    )
    if posterior.weights is None:
        return draws.take((levels * draws.count / count).astype(int))
    return draws.take(np.searchsorted(np.cumsum(posterior.weights), levels / count))
