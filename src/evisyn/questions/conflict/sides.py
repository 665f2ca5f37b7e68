"""The two sides of a score check: a node's parents given the rest, and its direct data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.inference.posterior import Posterior
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.model.distributions.base import REAL
from evisyn.model.evaluator import Draws, evaluate, simulating
from evisyn.model.relations import Stochastic
from evisyn.questions.conflict import vague
from evisyn.questions.conflict.checks import LEVEL, Check, NotCheckableError
from evisyn.questions.conflict.partition import Partition, evenly_weighted
from evisyn.questions.conflict.pool import Pool

_NO_POWER = (
    "Too few draws fit any one data set, so p is only an upper bound, and could miss a clear "
    "conflict; split it instead."
)
_WIDENING = 3.0


def as_upper_bound[C: Check](check: C) -> C:
    """Collapsed weights make the reference too wide, so the true p may be anything below this."""
    p = check.p or 0
    error = max(check.mcse or 0, min(p, 0.5))
    return replace(check, mcse=error, weak=p + 2 * error >= LEVEL, note=_NO_POWER)


@dataclass(frozen=True, eq=False)
class Sides:
    """What both score checks start from. `fitted` is the posterior given all the data, if known."""

    partition: Partition
    rest: Posterior
    settings: Settings
    fitted: Posterior | None

    @cached_property
    def whole(self) -> Posterior:
        return self.fitted or sample(self.partition.model, self.settings)

    @cached_property
    def relation(self) -> Stochastic:
        model = self.partition.model
        return next(model.stochastic_rows(model.mask(self.partition.nodes)))

    @cached_property
    def needed(self) -> Bools:
        """The stochastic nodes between the rest's parameters and the direct data."""
        model = self.partition.model
        reached = vague.above(model, self.partition.direct, stop=self.rest.model.parameters)
        return reached & model.stochastic

    @cached_property
    def parents(self) -> Bools:
        return vague.above(self.partition.model, self.partition.nodes) & self.needed

    @cached_property
    def own_vague(self) -> Ints:
        """Parameters with a vague prior that only the direct data inform, such as a baseline."""
        model = self.partition.model
        own = self.needed & vague.founders(model) & ~self.rest.model.parameters
        own[self.partition.nodes] = False
        if not own.any():
            return np.empty(0, dtype=int)
        found = vague.vague_founders(self.whole, own, self.settings.rng("vague"))
        if len(blind := found[self.parents[found]]):
            raise NotCheckableError(
                f"It depends on {model.name(blind[0])}, which only a vague prior and its own data "
                "inform."
            )
        return found

    def parent_draws(self, count: int, rng: np.random.Generator) -> Draws:
        """The rest's parameters, and whatever else lies above the node, given the rest alone."""
        return self.extended(evenly_weighted(self.rest, self.needed, count), self.parents, rng)

    def extended(self, draws: Draws, wanted: Bools, rng: np.random.Generator) -> Draws:
        model = self.partition.model
        missing = np.flatnonzero(wanted & ~model.mask(draws.nodes))
        return draws.joined(Draws(missing, evaluate(model, draws, missing, simulating(rng))))

    def pool(self, parents: Draws, rng: np.random.Generator) -> Pool:
        """The node and all below it, drawn once for each draw of its parents.

        Draws from a vague prior would never fit the data, so such parameters get a prior that is
        merely wide around their posterior.
        """
        model, nodes = self.partition.model, self.own_vague
        if len(nodes):
            fitted = self.whole
            local = fitted.values(nodes)[:, rng.choice(fitted.draws.count, parents.count)]
            for row, node in zip(local, nodes[:, None], strict=True):
                (relation,) = model.stochastic_rows(model.mask(node))
                if relation.family.support is REAL and relation.bounds() == (None, None):
                    row += (_WIDENING - 1) * (row - row.mean())
            parents = parents.joined(Draws(nodes, local))
        return Pool(model, self.partition.direct, self.extended(parents, self.needed, rng))
