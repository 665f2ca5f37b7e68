"""A pool of draws given the rest of the evidence, which any direct data can reweight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.inference.posterior import Posterior
from evisyn.inference.sampler import sample
from evisyn.inference.tasks import Settings
from evisyn.model import values
from evisyn.model.distributions.base import REAL
from evisyn.model.evaluator import Draws, evaluate, replicate, simulating
from evisyn.model.expressions import Const
from evisyn.model.graph import Model
from evisyn.model.relations import Stochastic
from evisyn.model.values import Reader
from evisyn.questions.conflict import vague
from evisyn.questions.conflict.checks import NotCheckableError
from evisyn.questions.conflict.partition import Partition, evenly_weighted

_WIDENING = 3.0
_LINEAR = ("dnorm", "dbern", "dbin", "dpois")


def whole_reader(model: Model, draws: Draws, wanted: Ints) -> Reader:
    """Reads the wanted nodes across all the draws at once."""
    wanted = np.unique(wanted)
    unknown = wanted[~model.constant[wanted]]
    slot, store = np.zeros(model.size, dtype=int), evaluate(model, draws, unknown)
    slot[unknown] = np.arange(len(unknown))

    def read(nodes: Ints) -> Floats:
        known = model.constant[nodes]
        if known.all():
            return model.constant_values[nodes][:, None]
        found = store[slot[nodes]]
        found[known] = model.constant_values[nodes[known]][:, None]
        return np.moveaxis(found, -1, 1)

    return read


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

    def pool(self, parents: Draws, rng: np.random.Generator) -> "Pool":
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

    def costly_numbers(self) -> int:
        """How many direct observations need their density worked out for every pair of draws."""
        model = self.partition.model
        relations = model.stochastic_rows(model.mask(self.partition.direct))
        return sum(r.target.size for r in relations if not _is_linear(model, r))


def _is_linear(model: Model, relation: Stochastic) -> bool:
    """Whether its log likelihood is a product of statistics of the data and of the parameters."""
    if relation.distribution not in _LINEAR or relation.truncated:
        return False
    return relation.distribution != "dbin" or isinstance(model.fold(relation.args[1]), Const)


@dataclass(frozen=True, eq=False)
class Pool:
    model: Model
    direct: Ints
    draws: Draws

    def simulated_data(self, chosen: Ints | slice, rng: np.random.Generator) -> Floats:
        """Direct data generated by some of the draws, less any that are invalid."""
        data = replicate(self.model, self.draws.take(chosen), self.direct, rng)
        data = data[:, np.isfinite(data).all(axis=0)]
        if data.shape[1] < 50:
            raise NotCheckableError("The rest of the evidence cannot generate valid data for it.")
        return data

    @cached_property
    def _relations(self) -> list[Stochastic]:
        return list(self.model.stochastic_rows(self.model.mask(self.direct)))

    @cached_property
    def _read(self) -> Reader:
        wanted = np.concatenate([relation.parents.ravel() for relation in self._relations])
        return whole_reader(self.model, self.draws, wanted)

    @cached_property
    def _coefficients(self) -> Floats:
        """Of 1 and of each statistic in `log_likelihoods`, of shape (statistics, draws)."""
        count = self.draws.count
        constant, parts = np.zeros(count), []
        for relation in self._relations:
            if not _is_linear(self.model, relation):
                continue
            shape = (len(relation.target), count)
            args = [values.value_of(arg, self._read) for arg in relation.args]
            mean = np.broadcast_to(args[0], shape)
            term: Floats
            if relation.distribution == "dnorm":
                # Measured from the observed value, so that large means do not cancel.
                gap = mean - self.model.data[relation.target][:, None]
                parts += [args[1] * gap, np.broadcast_to(-args[1] / 2, shape)]
                term = (np.log(args[1]) - args[1] * gap**2) / 2
            elif relation.distribution == "dpois":
                parts.append(np.log(np.maximum(mean, 1e-300)))
                term = -mean
            else:
                failure = np.log(np.maximum(1 - mean, 1e-300))
                parts.append(np.log(np.maximum(mean, 1e-300)) - failure)
                term = failure * (args[1] if relation.distribution == "dbin" else 1)
            constant += np.where(relation.family.accepts(args), term, np.nan).sum(axis=0)
        found = np.vstack([constant, *parts])
        invalid = ~np.isfinite(found).all(axis=0)
        found[:, invalid] = 0
        found[0, invalid] = -1e300
        return found

    def log_likelihoods(self, data: Floats) -> Floats:
        """Of each data set under each draw, of shape (data sets, draws), up to a term per set."""
        statistics: list[Floats] = [np.ones((1, data.shape[1]))]
        others = []
        with np.errstate(all="ignore"):
            for relation in self._relations:
                y = np.moveaxis(data[np.searchsorted(self.direct, relation.target)], -1, 1)
                if not _is_linear(self.model, relation):
                    others.append((relation, y))
                elif relation.distribution == "dnorm":
                    gap = y - self.model.data[relation.target][:, None]
                    statistics += [gap, gap**2]
                else:
                    statistics.append(y)
            total = np.vstack(statistics).T @ self._coefficients
            for relation, y in others:
                for row, numbers in enumerate(y):
                    distinct, back = np.unique(numbers, axis=0, return_inverse=True)
                    one = relation.take(np.array([row]))
                    total += values.log_density(one, self._read, distinct[:, None])[back.ravel()]
        return total


def relative(log_likelihoods: Floats) -> Floats:
    """Weights along the last axis, the largest being 1. They are equal if nothing is possible."""
    bounded = np.maximum(log_likelihoods, -1e300, out=log_likelihoods)
    bounded -= bounded.max(axis=-1, keepdims=True)
    # Single precision halves the cost, and stopping at -60 avoids slow subnormal numbers.
    return np.exp(np.maximum(bounded, -60, out=bounded).astype(np.float32))
