"""The model: a graph whose observations are grouped into sources, and its alterations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.errors import InputError
from evisyn.model.checks import check_values
from evisyn.model.expressions import take
from evisyn.model.graph import Graph
from evisyn.model.relations import Stochastic
from evisyn.model.sources import Labels, Source, find_sources, is_node_name, other_names
from evisyn.phrases import did_you_mean
from evisyn.provenance import Alteration, InputRead

_STRUCTURE = ("steps", "_owners", "_constants", "_in_order", "_offsets", "stochastic")
_NAMES = ("sources", "_other_names")


@dataclass(frozen=True, eq=False, repr=False)
class Model(Graph):
    """A BUGS model with its data. Alterations return new models, which remember them.

    `inits` holds any starting values that the user gave, one mapping for each chain. `dialect`
    says how the `text` was read, if that mattered, and `inputs` what else was.
    """

    source_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    labels: tuple[Labels, ...] = ()
    notes: tuple[str, ...] = ()
    inits: tuple[Mapping[str, Floats], ...] = ()
    dialect: str | None = None
    built_in: Mapping[str, str] = field(default_factory=dict)
    text: str = ""
    inputs: tuple[InputRead, ...] = ()
    alterations: tuple[Alteration, ...] = ()

    def _after(
        self, kind: Literal["weight", "observed"], name: str, *value: float
    ) -> tuple[Alteration, ...]:
        earlier = (one for one in self.alterations if (one.kind, one.name) != (kind, name))
        return (*earlier, Alteration(kind, name, value))

    @cached_property
    def sources(self) -> Mapping[str, Source]:
        """Every source by name, dropped ones included."""
        return find_sources(self, self.source_names, self.labels)

    @cached_property
    def _other_names(self) -> Mapping[str, Source]:
        own = {frozenset(source.nodes.tolist()): source for source in self.sources.values()}
        others = other_names(self).items()
        return {name: own.get(frozenset(other.nodes.tolist()), other) for name, other in others}

    def find_source(self, name: str) -> Source | None:
        """A source by its name, or by the one that its variables and loop give it, as `r[3]`."""
        return self.sources.get(name) or self._other_names.get(name)

    def source(self, name: str) -> Source:
        """A source by any of its names, or the observations of a node, array or slice."""
        if found := self.find_source(name):
            return found
        if is_node_name(self, name):
            nodes = self.evidence_on(self.nodes(name))
            if len(nodes):
                whole = [relation.target.ravel() for relation in self.relations_of(nodes)]
                return Source(name, np.concatenate(whole))
        raise InputError(
            f"The model has no source called {name}.{did_you_mean(name, self.sources)}"
        )

    def weight(self, source: str, weight: float) -> Model:
        """A model with the source's likelihood raised to the power `weight`."""
        if not 0 <= weight < np.inf:
            raise InputError(f"The weight of {source} is {weight}, but must be 0 or more.")
        weights = self.weights.copy()
        weights[self.source(source).nodes] = weight
        altered = replace(self, weights=weights, alterations=self._after("weight", source, weight))
        # Weights leave the structure alone, and an audit makes one such model per source.
        altered.__dict__.update({key: getattr(self, key) for key in _STRUCTURE})
        altered = altered._recensored((weights > 0) != (self.weights > 0))
        altered.__dict__.update({key: x for key, x in vars(self).items() if key in _NAMES})
        return altered

    def _recensored(self, switched: Bools) -> Model:
        """With the limits that censored nodes have now that their observations count, or do not."""
        relations = []
        for record in self.censoring:
            rows = np.flatnonzero(switched[record.observations] & self.stochastic[record.nodes])
            for positions, relation in self.definitions(record.nodes[rows]):
                assert isinstance(relation, Stochastic)
                counts = self.weights[record.observations[rows[0]]] > 0
                ends = record.limits if counts else record.own_limits
                lower, upper = (end and take(end, rows[positions]) for end in ends)
                relations.append(replace(relation, lower=lower, upper=upper))
        return self.redefine(*relations) if relations else self

    def drop(self, *sources: str) -> Model:
        """A model without the likelihood terms of these sources."""
        model = self
        for source in sources:
            model = model.weight(source, 0)
        return model

    def check_changeable(self, nodes: Ints) -> None:
        """Refuse observations whose present values would stay behind in some part of the model."""
        for node in nodes[self.constant[nodes]]:
            if use := self.built_in.get(self.variable_of(node).name):
                raise InputError(
                    f"{self.name(node)} cannot be changed here, because it also {use}, which is "
                    "settled when the model is read. Change it in the data, and run again."
                )

    def observe(self, name: str, value: float | Sequence[float] | Floats) -> Model:
        """A model in which a stochastic node is observed at `value`, wherever it is used."""
        nodes = self.nodes(name)
        if not self.stochastic[nodes].all():
            raise InputError(f"{name} cannot be observed, because it is not a stochastic node.")
        numbers = np.asarray(value, dtype=float).ravel()
        if len(numbers) != len(nodes) or not np.isfinite(numbers).all():
            raise InputError(f"{name} needs {len(nodes)} finite value(s), but got {numbers}.")
        self.check_changeable(nodes[self.data[nodes] != numbers])
        data = self.data.copy()
        data[nodes] = numbers
        changes = self._after("observed", name, *numbers.tolist())
        # The value is not from a file, so a message must not point to one.
        altered = replace(self, data=data, data_places={}, alterations=changes)
        check_values(altered)
        return altered
