"""The draws of a fitted model's nodes, by name."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.evidence.base import Evidence, Tailed
from evisyn.inference.alter.altered import altered_posterior, observed_sources
from evisyn.inference.cuts import refuse_learning_through_cuts
from evisyn.inference.density import log_joint
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.inference.tilting import Pooled, Tails, with_tails
from evisyn.numerics.resampling import resampled

# A tail's draws have small weights, so few would survive in a resample of the pool's own size.
_RESAMPLE_FACTOR = 4
# No regression can follow a variance of which this few of its draws hold such a share.
_OUTERMOST, _OUTERMOST_SHARE = 10, 0.2
_BEYOND = "much of the variance lies too far out for a regression"


class FittedModel(Evidence):
    """`known` are some nodes and their tails, if those have been looked into already."""

    most_reported = 30

    def __init__(self, posterior: Posterior, known: tuple[Ints, Tails] | None = None) -> None:
        super().__init__(posterior.basis, posterior.draws.count, posterior.chains)
        self.posterior, self.model = posterior.completed(), posterior.model
        self.node_of: dict[str, int] = {}
        self.known = known

    def sources(self) -> list[str]:
        return [source.name for source in observed_sources(self.model)]

    def log_likelihood(self, source: str) -> Floats:
        return log_joint(self.model, self.posterior.draws, self.model.source(source).nodes)

    def founders(self) -> list[str]:
        model = self.model
        return model.names(np.flatnonzero(model.parameters & ~model.descendants(model.unknown)))

    def log_prior(self, founder: str) -> Floats:
        return log_joint(self.model, self.posterior.draws, self.model.nodes(founder))

    def without(self, source: str, settings: Settings) -> FittedModel:
        return FittedModel(altered_posterior(self.posterior, self.model.drop(source), settings))

    def tailed(self, names: Sequence[str], settings: Settings) -> Tailed:
        own = [name for name in names if name not in self.computed.columns]
        faults = super().tailed([name for name in names if name not in own], settings).faults
        nodes = np.array([self.node_of[name] for name in own], dtype=int)
        if own and self.known and np.isin(nodes, self.known[0]).all():
            nodes, tails = self.known
        else:
            tails = with_tails(self.posterior, nodes, settings)
        found = zip(self.model.names(nodes), tails.faults, strict=True)
        faults |= {name: fault for name, fault in found if fault and name in own}
        pool = tails.posterior
        served = [name for name in self.model.names(nodes[tails.served]) if name in own]
        if not (served and isinstance(pool, Pooled)):
            return Tailed(self, faults)
        values = pool.values(self.model.all_nodes(served))
        squares = (values - pool.mean(values)[:, None]) ** 2
        variances, errors = pool.mean(squares), pool.mcse(squares)
        edges = pool.quantiles(squares, (1 - _OUTERMOST / _RESAMPLE_FACTOR / pool.draws.count,))
        beyond = pool.mean(squares * (squares > edges.T)) > _OUTERMOST_SHARE * variances
        # The user's own arrays have a row for each plain draw, and none for the others.
        beyond |= bool(self.computed.columns)
        faults |= dict.fromkeys(compress(served, beyond), _BEYOND)
        pairs = zip(variances.tolist(), errors.tolist(), strict=True)
        even = self if beyond.all() else self._evened(pool, settings)
        return Tailed(even, faults, dict(zip(served, pairs, strict=True)))

    def _evened(self, pool: Pooled, settings: Settings) -> FittedModel:
        """With equal weights. Resampling in order of the tilt keeps the tail's share exact."""
        count, order = pool.draws.count, np.argsort(pool.plain)
        weights = (pool.own * pool.plain)[order]
        rows = order[resampled(weights, _RESAMPLE_FACTOR * count, settings.rng("even"))]
        # The two parts run side by side, so that errors still allow for autocorrelation.
        times = np.concatenate([np.arange(n) / n for n in (pool.split, count - pool.split)])
        rows = rows[np.lexsort((rows, times[rows]))]
        even = FittedModel(replace(self.posterior, draws=pool.draws.take(rows), chains=1))
        even.node_of = self.node_of
        return even

    def check_learnable(self, names: Iterable[str]) -> None:
        refuse_learning_through_cuts(self.model, names)

    def past(self, names: Sequence[str], outputs: Sequence[str]) -> frozenset[str]:
        model = self.model
        if any(name in self.computed.columns for name in outputs):
            return frozenset()
        inputs, owner = (
            model.ancestors(model.mask(model.all_nodes(outputs))),
            np.full(model.size, -1),
        )
        for number, source in enumerate(model.sources.values()):
            owner[source.nodes] = number

        def is_past(node: int) -> bool:
            below = model.descendants(model.mask(np.array([node]))) & model.observed
            repeated = model.variable_of(node).nodes.size > 1
            return repeated and not inputs[node] and len(np.unique(owner[below])) == 1

        return frozenset(
            name for name in names if name in self.node_of and is_past(self.node_of[name])
        )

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
