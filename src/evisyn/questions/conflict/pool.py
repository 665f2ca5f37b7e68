"""A pool of draws given the rest of the evidence, which any direct data can reweight."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.model import values
from evisyn.model.evaluator import Draws, replicate, whole_reader
from evisyn.model.expressions import Const
from evisyn.model.model import Model
from evisyn.model.relations import Stochastic
from evisyn.model.values import Reader
from evisyn.questions.conflict.checks import NotCheckableError

_PAIRS_AT_ONCE = 200_000


def costly_numbers(model: Model, direct: Ints) -> int:
    """How many observations need a special function worked out for each data set and draw."""
    relations = model.stochastic_rows(model.mask(direct))
    costly = (r for r in relations if r.family.remainder or not _is_linear(model, r))
    return sum(relation.target.size for relation in costly)


def _is_linear(model: Model, relation: Stochastic) -> bool:
    """Whether its log likelihood is a polynomial in the data, but for any declared remainder."""
    family = relation.family
    if not family.polynomial or relation.truncated:
        return False
    return not family.trials or isinstance(model.fold(family.trials(*relation.args)), Const)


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
        rows, powers, coefficients = self._polynomial
        with np.errstate(all="ignore"):
            gaps = (data - self.observed)[rows] ** powers[:, None]
            total = np.vstack([np.ones(data.shape[1]), gaps]).T @ coefficients
            for relation, term in self._other_terms:
                numbers = np.moveaxis(data[np.searchsorted(self.direct, relation.target[0])], -1, 0)
                distinct, back = np.unique(numbers, axis=0, return_inverse=True)
                total += term(distinct[:, None])[back.ravel()]
        return np.asarray(total)

    @cached_property
    def _relations(self) -> list[Stochastic]:
        return list(self.model.stochastic_rows(self.model.mask(self.direct)))

    @cached_property
    def _read(self) -> Reader:
        return whole_reader(self.model, self.draws, self.model.parents(self.direct))

    @cached_property
    def _polynomial(self) -> tuple[Ints, Ints, Floats]:
        """The row and power of each statistic, and by draw the coefficients of 1 and of each."""
        constant, parts, rows, powers = np.zeros(self.draws.count), [], [], []
        for relation in filter(partial(_is_linear, self.model), self._relations):
            assert relation.family.polynomial
            args = [values.value_of(arg, self._read) for arg in relation.args]
            observed = self.model.data[relation.target, None]
            first, *others = relation.family.polynomial(observed, *args)
            constant += np.where(relation.family.accepts(args), first, np.nan).sum(axis=0)
            for power, term in enumerate(others, 1):
                parts.append(np.broadcast_to(term, (len(observed), self.draws.count)))
                rows += np.searchsorted(self.direct, relation.target).tolist()
                powers += [power] * len(observed)
        found = np.vstack([constant, *parts])
        invalid = ~np.isfinite(found).all(axis=0)
        found[:, invalid] = 0
        found[0, invalid] = -1e300
        return np.array(rows, dtype=int), np.array(powers, dtype=int), found

    @cached_property
    def _other_terms(self) -> list[tuple[Stochastic, Callable[[Floats], Floats]]]:
        """Single rows, each with the part of its log likelihood that is not linear."""
        terms: list[tuple[Stochastic, Callable[[Floats], Floats]]] = []
        for relation in self._relations:
            rows = map(relation.take, np.arange(len(relation.target))[:, None])
            if not _is_linear(self.model, relation):
                terms += ((row, partial(values.log_density, row, self._read)) for row in rows)
            elif remainder := relation.family.remainder:
                for row in rows:
                    args = [values.value_of(arg, self._read) for arg in row.args]
                    terms.append((row, partial(lambda f, args, y: f(y, *args), remainder, args)))
        return terms


def relative(log_likelihoods: Floats) -> Floats:
    """Weights along the last axis, the largest being 1. They are equal if nothing is possible."""
    bounded = np.maximum(log_likelihoods, -1e300, out=log_likelihoods)
    bounded -= bounded.max(axis=-1, keepdims=True)
    # Single precision halves the cost, and stopping at -60 avoids slow subnormal numbers.
    return np.exp(np.maximum(bounded, -60, out=bounded).astype(np.float32))
