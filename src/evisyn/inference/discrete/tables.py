"""Each term of the log density that depends on discrete unknowns, at each of their values.

A node's *scope* is the set of discrete unknowns that reach it through logical nodes alone. It has
one *case* for each combination of their values, the last unknown changing fastest. The cases are
ordinary nodes of an extended model, so Stan and the evaluator compute them like any others.
"""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.errors import Place
from evisyn.inference.discrete.extension import IMPOSSIBLE, UNDEFINED, Extension
from evisyn.inference.discrete.guards import Guards, clamped
from evisyn.inference.discrete.ranges import Ranges
from evisyn.model.distributions.base import POSITIVE_DEFINITE, Domain, total
from evisyn.model.distributions.discrete import TINY, log_choose
from evisyn.model.expressions import Call, Const, Expr, Ref, number, parents, refs, take
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Factor, Logical, Stochastic, by_row, first_nodes
from evisyn.model.schedule import schedule

MAX_CASES = 2_000_000
_MAX_LOOKUPS = 30_000_000


class TooLargeError(Exception):
    """These discrete unknowns have too many joint values to sum over."""

    def __init__(self, nodes: Ints) -> None:
        self.nodes = nodes


@dataclass(frozen=True, eq=False)
class Tables:
    """Row r has the scope `scopes[r]`, padded with -1, and the cases from `cells[starts[r]]` on."""

    scopes: Ints
    starts: Ints
    cells: Ints


@dataclass(frozen=True, eq=False)
class _Cases:
    """The cases of some rows: each one's `row`, and the `states` of its scope, counted from 0."""

    scopes: Ints
    starts: Ints
    row: Ints
    states: Ints


class Tabulator:
    """Finds the tables, and what must change in the model once they stand for their terms."""

    def __init__(self, model: Model, discrete: Bools, ranges: Ranges) -> None:
        self.model, self.ranges, self.extension = model, ranges, Extension(model)
        nodes = np.flatnonzero(discrete)
        if not ranges.sizes[nodes].sum() <= MAX_CASES:
            raise TooLargeError(nodes[[np.argmax(ranges.sizes[nodes])]])
        # The extra entry at the end serves the padding, -1.
        self.sizes = np.append(np.where(discrete, ranges.sizes, 1), 1).astype(int)
        self.scopes = np.where(discrete, np.arange(model.size), -1)[:, None]
        self.starts, self.copies = np.arange(model.size), np.arange(model.size)
        self.cases, self.has_limits, self.guards = 0, False, Guards(self.extension)
        self.tables: list[Tables] = []
        self.stand_ins: list[Stochastic] = []
        self.factors: list[Factor] = []

        own = self._cases(nodes[:, None])
        levels, level = np.unique(
            ranges.lower[nodes][own.row] + own.states[:, 0], return_inverse=True
        )
        self._record(nodes, own, self.extension.allocate("level", levels)[level])
        reached = model.descendants(discrete, stop=model.stochastic)
        computed = np.flatnonzero(reached & model.informed & ~model.stochastic)
        for step in schedule(list(model.relations_of(computed)), model.constant):
            assert isinstance(step.relation, Logical)
            self._copy(step.relation)
        self.terms = (reached | discrete) & (model.observed | model.parameters)
        for relation in model.stochastic_rows(self.terms):
            self._tabulate(relation)
        for factor in model.factors:
            self._tabulate_factor(factor)

    def _cases(self, read: Ints) -> _Cases:
        """For rows that read the given nodes, of shape (rows, count)."""
        found = np.sort(self.scopes[read].reshape(len(read), -1), axis=1)
        found[:, 1:][found[:, 1:] == found[:, :-1]] = -1
        found.sort(axis=1)
        scopes = found[:, -int((found >= 0).sum(axis=1).max(initial=1)) :]
        with np.errstate(over="ignore"):
            counts = self.sizes[scopes].prod(axis=1, dtype=float)
        added = counts.sum()
        if self.cases + added > MAX_CASES or added * read.shape[1] > _MAX_LOOKUPS:
            widest = scopes[np.argmax(counts)]
            raise TooLargeError(widest[widest >= 0])
        self.cases += int(added)
        row = np.repeat(np.arange(len(read)), counts.astype(int))
        starts = (np.cumsum(counts) - counts).astype(int)
        rest, states = np.arange(len(row)) - starts[row], np.empty((len(row), scopes.shape[1]), int)
        for axis in reversed(range(scopes.shape[1])):
            rest, states[:, axis] = np.divmod(rest, self.sizes[scopes[row, axis]])
        return _Cases(scopes, starts, row, states)

    def _record(self, target: Ints, cases: _Cases, copies: Ints) -> None:
        target, width = by_row(target), cases.scopes.shape[1]
        if width > self.scopes.shape[1]:
            more = ((0, 0), (width - self.scopes.shape[1], 0))
            self.scopes = np.pad(self.scopes, more, constant_values=-1)
        self.scopes[target, -width:] = cases.scopes[:, None]
        elements = np.arange(target.shape[1]) * len(copies)
        self.starts[target] = len(self.copies) + cases.starts[:, None] + elements
        self.copies = np.append(self.copies, by_row(copies).T)

    def _in_cases(self, expr: Expr, cases: _Cases) -> Expr:
        """`expr` with one row for each case."""
        if isinstance(expr, Const):
            return take(expr, cases.row)
        if isinstance(expr, Ref):
            return self._lookup(
                expr.nodes if len(expr.nodes) == 1 else expr.nodes[cases.row], cases
            )
        if isinstance(expr, Call) and expr.function == "select" and isinstance(expr.args[0], Ref):
            options = expr.args[0].nodes
            index = self.extension.known(self._in_cases(expr.args[1], cases))
            if not np.isnan(index).any():
                valid = np.isin(index, np.arange(options.shape[1]) + 1)
                position = np.where(valid, index - 1, 0).astype(int)
                chosen = self._lookup(options[cases.row % len(options), position], cases)
                if not valid.all():
                    chosen.nodes[~valid] = self.extension.allocate("none", np.array([UNDEFINED]))
                return chosen
        return replace(expr, args=tuple(self._in_cases(arg, cases) for arg in expr.args))

    def _lookup(self, nodes: Ints, cases: _Cases) -> Ref:
        shape, flat = nodes.shape[1:], by_row(nodes)
        if (self.scopes[flat, -1] < 0).all():
            return Ref(nodes)
        case = np.zeros((len(cases.row), flat.shape[1]), dtype=int)
        for axis in range(self.scopes.shape[1]):
            unknown = self.scopes[flat, axis]
            if (unknown >= 0).any():
                case *= self.sizes[unknown]
                for own, states in zip(cases.scopes.T, cases.states.T, strict=True):
                    case += (unknown == own[cases.row, None]) * states[:, None]
        return Ref(self.copies[self.starts[flat] + case].reshape(len(case), *shape))

    def _name(self, relation: Logical | Stochastic) -> str:
        return self.model.variable_of(first_nodes(relation)[0]).name

    def _defined(
        self, expr: Expr, cases: _Cases, place: Place, domain: Domain | None = None
    ) -> Expr:
        """`expr` in each case. The cases in which it is undefined become impossible."""
        penalties: list[Expr] = []
        found = self.guards.defined(
            self._in_cases(expr, cases), np.ones(len(cases.row), dtype=bool), penalties
        )
        if domain is POSITIVE_DEFINITE and self._varies(expr):
            found = self.guards.definite(found, len(cases.row), place, penalties)
        for penalty in penalties:
            self._add("defined", penalty, cases, place, np.full(len(cases.row), np.nan))
            self.has_limits = True
        return found

    def _varies(self, expr: Expr) -> bool:
        return any((self.scopes[ref.nodes, -1] >= 0).any() for ref in refs(expr))

    def _copy(self, relation: Logical) -> None:
        cases = self._cases(relation.parents)
        value = self._defined(relation.value, cases, relation.place)
        name = f"{self._name(relation)}_cases"
        copies = self.extension.define(name, value, len(cases.row), relation.place)
        self._record(relation.target, cases, copies)

    def _add(self, name: str, term: Expr, cases: _Cases, place: Place, fixed: Floats) -> None:
        cells = self.extension.define(f"{name}_log", term, len(cases.row), place, fixed)
        self.tables.append(Tables(cases.scopes, cases.starts, cells))

    def _tabulate_factor(self, factor: Factor) -> None:
        read = parents((factor.log_value,), factor.rows)
        involved = (self.scopes[read, -1] >= 0).any(axis=1)
        if not involved.all():
            rows = np.flatnonzero(~involved)
            self.factors.append(Factor(take(factor.log_value, rows), len(rows), factor.place))
        if involved.any():
            cases = self._cases(read[involved])
            term = self._in_cases(take(factor.log_value, np.flatnonzero(involved)), cases)
            self._add("factor", term, cases, factor.place, np.full(len(cases.row), np.nan))

    def _tabulate(self, relation: Stochastic) -> None:
        first = first_nodes(relation)
        sampled = self.model.parameters[first] & (not relation.family.discrete)
        if sampled.any() and not sampled.all():
            for rows in (sampled, ~sampled):
                self._tabulate(relation.take(np.flatnonzero(rows)))
            return
        cases = self._cases(np.hstack([by_row(relation.target), relation.parents]))
        value = self._in_cases(Ref(relation.target), cases)
        domains = zip(relation.args, relation.family.parameters.values(), strict=True)
        each = replace(
            relation,
            target=relation.target[cases.row],
            args=tuple(self._defined(x, cases, relation.place, domain) for x, domain in domains),
            lower=relation.lower and self._in_cases(relation.lower, cases),
            upper=relation.upper and self._in_cases(relation.upper, cases),
            passes=None,
        )
        with np.errstate(all="ignore"):
            fixed = self._settled(each, value)
        varies = list(map(self._varies, relation.args))
        penalty = self.guards.penalty(each, varies, np.isnan(fixed))
        if penalty is not None:
            each, self.has_limits = clamped(each, varies), True
        term, *others = each.log_terms(value)
        term = total(self._written_out(each, value) or term, *others, penalty)
        for limit, test in ((each.lower, ">="), (each.upper, "<=")):
            if limit is not None:
                term = call("ifelse", call(test, value, limit), term, IMPOSSIBLE)
                self.has_limits = True
        weights = self.model.weights[first][cases.row]
        if (weights != 1).any():
            term = Const(weights, "weight") * term
        self._add(self._name(relation), term, cases, relation.place, fixed)
        if sampled.any():
            self._stand_in(relation, each, cases, np.isnan(fixed))

    def _written_out(self, each: Stochastic, x: Expr) -> Expr | None:
        """The commonest densities as arithmetic, which Stan does on whole vectors at once."""

        def log(value: Expr) -> Expr:
            logged = call("log", value + TINY)
            return Ref(self.extension.define("log", logged, len(each.target), each.place))

        def power(count: Expr, base: Expr) -> Expr:
            # A count of exactly 0 would drop the logarithm, and with it the check of its range.
            return (count + TINY) * log(base)

        if each.distribution == "dnorm":
            miss, precision = x - each.args[0], each.args[1]
            return 0.5 * (log(precision) - precision * miss**2)
        if each.distribution == "dpois":
            return power(x, each.args[0]) - (each.args[0] + call("logfact", x))
        if each.distribution not in ("dbern", "dbin"):
            return None
        p, size = (*each.args, number(1))[:2]
        if np.isnan(self.extension.known(size)).any():
            return None
        return total(log_choose(size, x), power(x, p), power(size - x, 1 - p))

    def _settled(self, each: Stochastic, value: Expr) -> Floats:
        """The log density of the cases that Stan would refuse to evaluate; NaN for the others."""
        known, family = self.extension.known, each.family
        x, args = known(value), [known(arg) for arg in each.args]
        ruled_out = np.zeros(len(each.target), dtype=bool)
        for domain, arg in zip(family.parameters.values(), args, strict=True):
            ruled_out |= ~np.isnan(by_row(arg)).any(axis=1) & ~domain.contains(arg)
        if not value.shape:
            for end, beyond in zip(each.bounds(), (np.less, np.greater), strict=True):
                if end is not None:
                    ruled_out |= beyond(x, known(end))
        fixed = np.full(len(ruled_out), np.nan)
        if family.fixed_support:
            inside = [np.where(np.isnan(arg), 0.5, arg)[:, None] for arg in args]
            if not (family.trials and np.isnan(known(family.trials(*each.args))).any()):
                ruled_out |= family.log_density(x[:, None], *inside)[:, 0] == -np.inf
            if each.distribution == "dnegbin":
                empty = np.broadcast_to(args[1] == 0, fixed.shape)
                fixed[empty] = 0
        return np.where(ruled_out, IMPOSSIBLE, fixed)

    def _stand_in(self, relation: Stochastic, each: Stochastic, cases: _Cases, ok: Bools) -> None:
        """A continuous child stays a parameter, but its density is now in a table.

        It follows one of its cases, and a factor cancels that. So it keeps its support, and the
        sampler still knows where to start it.
        """
        place, rows = relation.place, len(relation.target)
        if any(map(self._varies, filter(None, relation.bounds()))):
            lower, upper = (
                None if end is None else self._envelope(end, cases, widest)
                for end, widest in zip(each.bounds(), (np.minimum, np.maximum), strict=True)
            )
            self.stand_ins.append(Stochastic(relation.target, "dflat", (), place, lower, upper))
            return
        valid = np.where(ok, np.arange(len(ok)), 0)
        one = each.take(np.maximum(np.maximum.reduceat(valid, cases.starts), cases.starts))
        one = replace(
            one,
            args=tuple(self.extension.finished(arg, place) for arg in one.args),
            lower=relation.lower,
            upper=relation.upper,
        )
        self.stand_ins.append(one)
        self.factors += (Factor(-term, rows, place) for term in one.log_terms())

    def _envelope(self, end: Expr, cases: _Cases, widest: np.ufunc) -> Const | None:
        values = np.broadcast_to(self.extension.known(end), len(cases.row))
        return Const(widest.reduceat(values, cases.starts)) if np.isfinite(values).all() else None
