"""A pool of draws given the rest of the evidence, which any direct data can reweight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import gammaln

from evisyn.arrays import Floats, Ints
from evisyn.model import values
from evisyn.model.evaluator import Draws, replicate, whole_reader
from evisyn.model.expressions import Const
from evisyn.model.model import Model
from evisyn.model.relations import Stochastic
from evisyn.model.values import Reader
from evisyn.questions.conflict.checks import NotCheckableError

_LINEAR = ("dnorm", "dbern", "dbin", "dpois", "dnegbin")
_PAIRS_AT_ONCE = 200_000
# From this size a negative binomial is a Poisson, and beyond it log gammas lose their precision.
_POISSON_SIZE = 1e10


def costly_numbers(model: Model, direct: Ints) -> int:
    """How many observations need a special function worked out for each data set and draw."""
    relations = model.stochastic_rows(model.mask(direct))
    costly = (r for r in relations if r.distribution == "dnegbin" or not _is_linear(model, r))
    return sum(relation.target.size for relation in costly)


def _is_linear(model: Model, relation: Stochastic) -> bool:
    """Whether its log likelihood is a product of statistics of the data and of the parameters.

    A negative binomial's is, but for one log gamma.
    """
    if relation.distribution not in _LINEAR or relation.truncated:
        return False
    return relation.distribution != "dbin" or isinstance(model.fold(relation.args[1]), Const)


def _log(x: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(x, 1e-300)))


def _usable_size(size: Floats) -> Floats:
    return np.clip(np.nan_to_num(size), 1e-300, _POISSON_SIZE)


def _linear_terms(name: str, args: Sequence[Floats], observed: Floats) -> Sequence[Floats]:
    """The coefficients of 1 and of a value y; for a normal, of 1, y - observed and its square."""
    if name == "dnorm":
        # Measured from the observed value, so that large means do not cancel.
        gap, precision = args[0] - observed, args[1]
        return (np.log(precision) - precision * gap**2) / 2, precision * gap, -precision / 2
    if name == "dpois":
        return -args[0], _log(args[0])
    if name == "dnegbin":
        size = _usable_size(args[1])
        odds = (1 - args[0]) / args[0] * np.maximum(args[1] / size, 1)
        return -size * np.log1p(odds) - gammaln(size), _log(odds / (1 + odds))
    failure = _log(1 - args[0])
    return failure * (args[1] if name == "dbin" else 1), _log(args[0]) - failure


@dataclass(frozen=True, eq=False)
class Pool:
    """Data sets are columns, with a row for each of the observations `direct`."""

    model: Model
    direct: Ints
    draws: Draws

    @property
    def observed(self) -> Floats:
        return self.model.data[self.direct, None]

    def data_sets(self, step: int, rng: np.random.Generator) -> Floats:
        """Those that every `step`th draw generates, if valid; and last, the observed one."""
        data = replicate(self.model, self.draws.take(slice(None, None, step)), self.direct, rng)
        data = data[:, np.isfinite(data).all(axis=0)]
        if data.shape[1] < 50:
            raise NotCheckableError("The rest of the evidence cannot generate valid data for it.")
        return np.hstack([data, self.observed])

    def summarised(self, data: Floats, summary: Callable[[Floats], Floats]) -> Floats:
        """A summary of each data set's `log_likelihoods`. Equal data get exactly equal ones."""
        distinct, back = np.unique(data, axis=1, return_inverse=True)
        width = max(_PAIRS_AT_ONCE // self.draws.count, 1)
        parts = np.split(distinct, range(width, distinct.shape[1], width), axis=1)
        return np.concatenate([summary(self.log_likelihoods(x)) for x in parts])[back.ravel()]

    def log_likelihoods(self, data: Floats) -> Floats:
        """Of each data set under each draw, of shape (data sets, draws), up to a term per set."""
        statistics: list[Floats] = [np.ones((1, data.shape[1]))]
        with np.errstate(all="ignore"):
            for relation in self._linear:
                y = data[np.searchsorted(self.direct, relation.target)]
                gap = y - self.model.data[relation.target, None]
                statistics += [gap, gap**2] if relation.distribution == "dnorm" else [y]
            total = np.vstack(statistics).T @ self._coefficients
            for relation, term in self._other_terms:
                numbers = np.moveaxis(data[np.searchsorted(self.direct, relation.target[0])], -1, 0)
                distinct, back = np.unique(numbers, axis=0, return_inverse=True)
                total += term(distinct[:, None])[back.ravel()]
        return np.asarray(total)

    @cached_property
    def _relations(self) -> list[Stochastic]:
        return list(self.model.stochastic_rows(self.model.mask(self.direct)))

    @cached_property
    def _linear(self) -> list[Stochastic]:
        return [relation for relation in self._relations if _is_linear(self.model, relation)]

    @cached_property
    def _read(self) -> Reader:
        return whole_reader(self.model, self.draws, self.model.parents(self.direct))

    @cached_property
    def _coefficients(self) -> Floats:
        """Of 1 and of each statistic in `log_likelihoods`, of shape (statistics, draws)."""
        constant, parts = np.zeros(self.draws.count), []
        for relation in self._linear:
            args = [values.value_of(arg, self._read) for arg in relation.args]
            observed = self.model.data[relation.target, None]
            first, *others = (
                np.broadcast_to(term, (len(observed), self.draws.count))
                for term in _linear_terms(relation.distribution, args, observed)
            )
            constant += np.where(relation.family.accepts(args), first, np.nan).sum(axis=0)
            parts += others
        found = np.vstack([constant, *parts])
        invalid = ~np.isfinite(found).all(axis=0)
        found[:, invalid] = 0
        found[0, invalid] = -1e300
        return found

    @cached_property
    def _other_terms(self) -> list[tuple[Stochastic, Callable[[Floats], Floats]]]:
        """Single rows, each with the part of its log likelihood that is not linear."""
        terms: list[tuple[Stochastic, Callable[[Floats], Floats]]] = []
        for relation in self._relations:
            rows = map(relation.take, np.arange(len(relation.target))[:, None])
            if not _is_linear(self.model, relation):
                terms += ((row, partial(values.log_density, row, self._read)) for row in rows)
            elif relation.distribution == "dnegbin":
                for row in rows:
                    size = _usable_size(values.value_of(row.args[1], self._read))
                    terms.append((row, partial(_log_gamma_of_sum, size)))
        return terms


def _log_gamma_of_sum(size: Floats, y: Floats) -> Floats:
    return np.asarray(gammaln(size + y))


def relative(log_likelihoods: Floats) -> Floats:
    """Weights along the last axis, the largest being 1. They are equal if nothing is possible."""
    bounded = np.maximum(log_likelihoods, -1e300, out=log_likelihoods)
    bounded -= bounded.max(axis=-1, keepdims=True)
    # Single precision halves the cost, and stopping at -60 avoids slow subnormal numbers.
    return np.exp(np.maximum(bounded, -60, out=bounded).astype(np.float32))
