"""Latent counts as real numbers, to be rounded and corrected by importance weights.

A count n stands for the cell of real numbers x that round to it. The relaxed model, with gamma
functions for factorials, is only a proposal. The ratio of the true density at n to the relaxed one
at x corrects it exactly, provided that it reaches all of every cell that matters. So the relaxed
model is made to allow more than the true one, and `uncovered` checks that it does.
"""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.inference.discrete.intervals import TESTS
from evisyn.inference.discrete.ranges import Ranges, discrete_parameters
from evisyn.inference.reads import reads_any
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.distributions.base import COUNT, PROBABILITY, total
from evisyn.model.distributions.discrete import log_choose
from evisyn.model.evaluator import Draws, evaluate, evaluate_expression, log_densities
from evisyn.model.expressions import Call, Const, Expr, Ref
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Factor, Logical, Relation, Stochastic, first_nodes

_TINY = 1e-12
# Functions whose value at a whole number says little about their value beside it.
_JUMPS = TESTS | {"round", "trunc", "floor", "ceil", "rank", "order"}
_JUMPS_AT = {"select": slice(1, None), "ifelse": slice(0, 1)}


class NotSmoothError(Exception):
    """A count is used in a way that has no meaning between whole numbers, or can jump."""


@dataclass(frozen=True, eq=False)
class Relaxation:
    """`counts` are logical nodes of `model`, and functions of the parameters in `coordinates`.

    `terms` are the relaxed versions of the densities of `changed` and of the original's factors.
    """

    original: Model
    model: Model
    counts: Ints
    least: Floats
    coordinates: tuple[tuple[Ints, Expr], ...]
    changed: Ints
    terms: tuple[Factor, ...]

    def rounded(self, draws: Draws) -> tuple[Draws, Floats]:
        """Draws of the original parameters, with their log importance ratios."""
        original = self.original
        others = draws.only(original.parameters)
        real = evaluate(self.model, draws, self.counts)
        whole = others.joined(Draws(self.counts, np.floor(real + 0.5)))
        with np.errstate(invalid="ignore"):
            exact = original.weights[self.changed] @ log_densities(original, whole, self.changed)
            exact += _summed_terms(original, whole, original.factors)
            relaxed = _summed_terms(self.model, others.joined(Draws(self.counts, real)), self.terms)
            # The cell of the least value is half as wide as the others.
            ratios = exact - relaxed + np.log(2) * (real < self.least + 0.5).sum(axis=0)
        return whole, np.where(np.isnan(ratios), -np.inf, ratios)

    def _spread(self, draws: Draws, rng: np.random.Generator) -> Draws:
        """With each count moved to anywhere in its cell."""
        whole = evaluate(self.original, draws, self.counts)
        real = self.least + np.abs(whole + rng.uniform(-0.5, 0.5, whole.shape) - self.least)
        others = draws.only(self.original.parameters & ~self.original.mask(self.counts))
        return others.joined(Draws(self.counts, real))

    def uncovered(self, draws: Draws, rng: np.random.Generator) -> float:
        """The share of these draws' cells that the relaxed model rules out."""
        density = _summed_terms(self.model, self._spread(draws, rng), self.terms)
        return float(1 - np.isfinite(density).mean())

    def relaxed(self, draws: Draws, rng: np.random.Generator) -> Draws | None:
        """Draws of the relaxed model's parameters near those of the original's."""
        spread = self._spread(draws, rng)
        found = spread.only(self.model.parameters)
        for nodes, inverse in self.coordinates:
            values = evaluate_expression(self.model, spread, inverse, len(nodes))
            found = found.joined(Draws(nodes, values))
        return found if np.isfinite(found.values).all() else None


def _summed_terms(model: Model, draws: Draws, terms: tuple[Factor, ...]) -> Floats:
    found = np.zeros(draws.count)
    with np.errstate(invalid="ignore"):
        for term in terms:
            found += evaluate_expression(model, draws, term.log_value, term.rows).sum(axis=0)
    return found


def relax(model: Model, chosen: Bools, ranges: Ranges) -> Relaxation:
    """Relax the chosen counts, and the unknown binomials that they are the sizes of."""
    while True:
        real = chosen | (model.descendants(chosen, stop=model.stochastic) & ~model.stochastic)
        more = chosen.copy()
        for relation in model.stochastic_rows(model.parameters & ~chosen):
            if relation.distribution == "dbin":
                more[relation.target] = reads_any(relation.args[1], len(relation.target), real)
        if (more == chosen).all():
            break
        chosen = more
    above = model.ancestors(model.mask(model.parents(np.flatnonzero(chosen))), model.stochastic)
    if (above & discrete_parameters(model) & ~chosen).any():
        # It may hold a count at 0 or far from its other values, where no real number would go.
        raise NotSmoothError
    below = model.descendants(chosen, stop=model.stochastic) & (model.informed | model.observed)
    builder = _Builder(model, real, ranges)
    for factor in model.factors:
        builder.check_smooth(factor.log_value)
    for definition in model.relations_of(np.flatnonzero(below & ~model.stochastic)):
        assert isinstance(definition, Logical)
        builder.check_smooth(definition.value)
    bounded = np.isfinite(ranges.upper)
    for part in (chosen & bounded, chosen & ~bounded):
        for relation in model.stochastic_rows(part):
            builder.add_count(relation)
    for part in (model.observed, model.parameters & ~chosen):
        for relation in model.stochastic_rows(below & part):
            builder.add_child(relation)
    weights = builder.model.weights.copy()
    weights[builder.replaced] = 0
    relaxed = replace(
        builder.model.redefine(*builder.relations),
        weights=weights,
        factors=(*model.factors, *builder.factors),
    )
    counts, changed = np.flatnonzero(chosen), np.flatnonzero((below | chosen) & model.stochastic)
    least, terms = ranges.lower[counts, None], (*model.factors, *builder.terms)
    return Relaxation(model, relaxed, counts, least, tuple(builder.coordinates), changed, terms)


class _Builder:
    def __init__(self, model: Model, real: Bools, ranges: Ranges) -> None:
        self.original = self.model = model
        self.real, self.ranges = real, ranges
        self.relations: list[Relation] = []
        self.factors: list[Factor] = []
        self.terms: list[Factor] = []
        self.coordinates: list[tuple[Ints, Expr]] = []
        self.replaced: list[int] = []

    def _is_real(self, expr: Expr) -> bool:
        if isinstance(expr, Const | Ref):
            return isinstance(expr, Ref) and bool(self.real[expr.nodes].any())
        return any(map(self._is_real, expr.args))

    def check_smooth(self, expr: Expr) -> None:
        if isinstance(expr, Const | Ref):
            return
        whole: tuple[Expr, ...] = ()
        if isinstance(expr, Call):
            whole = expr.args[_JUMPS_AT.get(expr.function, slice(0))]
            whole = expr.args if expr.function in _JUMPS else whole
        elif (family := DISTRIBUTIONS[expr.distribution]).discrete:
            domains = (COUNT, *family.parameters.values())
            whole = tuple(
                x for x, domain in zip(expr.args, domains, strict=True) if domain is COUNT
            )
            whole = whole if family.fixed_support else expr.args
        if any(map(self._is_real, whole)):
            raise NotSmoothError
        for arg in expr.args:
            self.check_smooth(arg)

    def _node(self, relation: Stochastic, suffix: str, value: Expr | None) -> Ref:
        name = self.original.variable_of(relation.target[0]).name
        self.model, variable = self.model.with_variable(f"{name}_{suffix}", relation.target.shape)
        if value is not None:
            self.relations.append(Logical(variable.nodes, value, relation.place))
        return Ref(variable.nodes)

    def _valid_args(self, relation: Stochastic) -> tuple[Expr, ...]:
        """Rates and probabilities, held within their range where relaxed counts could leave it."""
        args = []
        for arg, domain in zip(relation.args, relation.family.parameters.values(), strict=True):
            self.check_smooth(arg)
            if relation.family.discrete and domain is not COUNT and self._is_real(arg):
                arg = call("fmax", arg, _TINY)
                arg = call("fmin", arg, 1 - _TINY) if domain is PROBABILITY else arg
            args.append(arg)
        return tuple(args)

    def _size(self, relation: Stochastic, least: Expr) -> tuple[Expr, Expr | None]:
        """A binomial's size, held at `least` or more, and a log density that pushes it back."""
        size = relation.args[1]
        if isinstance(self.original.fold(size), Const):
            return size, None
        if (self.ranges.of(size)[0] >= self.ranges.of(least)[1]).all():
            return size, None
        held = self._node(relation, "size", call("fmax", size, least))
        short = held - size
        return held, -2 * (short * short)

    def add_count(self, relation: Stochastic) -> None:
        target, place, rows = relation.target, relation.place, len(relation.target)
        x, least = Ref(target), Const(self.ranges.lower[target], "least")
        args, push, mass = self._valid_args(relation), None, None
        top: Expr | None = Const(self.ranges.upper[target] + 0.5, "most")
        top = top if np.isfinite(self.ranges.upper[target]).all() else None
        if relation.distribution == "dbin":
            size, push = self._size(relation, least)
            args = (args[0], size)
            if not isinstance(self.original.fold(relation.args[1]), Const):
                # A size that rounds up to n must leave room for all of n's cell.
                roomy = size + 1
                top = call("fmin", roomy, top) if top and relation.upper else roomy
        if relation.truncated and not self._is_real(relation.log_mass()):
            mass = -relation.log_mass()
        density = total(_log_density(relation.distribution, x, *args), push, mass)
        self.terms.append(Factor(density, rows, place))

        # The coordinate follows a normal approximation, which a factor cancels. It tells the
        # sampler how the count moves with its parents, so that it can be non-centred.
        mean, variance = _moments(relation.distribution, *args)
        mean, spread = self._node(relation, "mean", mean), variance + 1
        spread = self._node(relation, "variance", spread)
        above = self._node(relation, "above", _positive(mean - least, spread))
        u, gap = self._node(relation, "relaxed", None), x - least
        slope: Expr = above
        jacobian: Expr = u
        if top is None:
            location, value, inverse = call("log", above), call("exp", u), call("log", gap)
        else:
            below = self._node(relation, "below", _positive(top - mean, spread))
            location = call("log", above / below)
            slope = above * below / (above + below)
            width = top - least
            value, inverse = width * call("ilogit", u), call("logit", gap / width)
            both_tails = u - 2 * call("log_add_exp", u, u * 0)
            jacobian = call("log", width) + both_tails
        precision = slope * slope / spread + 0.5
        normal = self._node(relation, "centre", location), self._node(relation, "tau", precision)
        self.relations.append(Stochastic(u.nodes, "dnorm", normal, place))
        self.relations.append(Logical(target, least + value, place))
        self.coordinates.append((u.nodes, inverse))
        miss = u - normal[0]
        twice = normal[1] * (miss * miss) - call("log", normal[1])
        self.factors.append(Factor(total(density, jacobian, 0.5 * twice), rows, place))

    def add_child(self, relation: Stochastic) -> None:
        place, rows, first = relation.place, len(relation.target), first_nodes(relation)
        weights = Const(self.original.weights[first], "weight")
        child = replace(relation, args=self._valid_args(relation))
        if relation.distribution == "dbin" and self._is_real(relation.args[1]):
            sized = reads_any(relation.args[1], rows, self.real)
            if not sized.all():
                for part in (sized, ~sized):
                    self.add_child(relation.take(np.flatnonzero(part)))
                return
            size, push = self._size(relation, Ref(relation.target))
            density = _log_density("dbin", Ref(relation.target), child.args[0], size)
            term = Factor(weights * total(density, push), rows, place)
            self.terms.append(term)
            self.factors.append(term)
            self.replaced += relation.target.tolist()
            return
        if any(self._is_real(limit) for limit in (relation.lower, relation.upper) if limit):
            raise NotSmoothError
        for log_value in child.log_terms():
            self.check_smooth(log_value)
            self.terms.append(Factor(weights * log_value, rows, place))
        self.relations.append(child)


def _positive(gap: Expr, variance: Expr) -> Expr:
    """Roughly the mean of a normal variable with these moments, given that it is positive."""
    return 0.5 * (gap + call("sqrt", gap * gap + 4 * variance))


def _moments(distribution: str, *args: Expr) -> tuple[Expr, Expr]:
    if distribution == "dpois":
        return args[0], args[0]
    p, size = args
    if distribution == "dbin":
        return p * size, p * size * (1 - p)
    mean = size * (1 - p) / p
    return mean, mean / p


def _log_density(distribution: str, x: Expr, *args: Expr) -> Expr:
    formula = DISTRIBUTIONS[distribution].formula
    if distribution != "dbin" and formula is not None:
        return formula(x, *args)
    # Unlike the binomial's own formula, this goes on smoothly until x is one above the size.
    p, size = args
    return log_choose(size, x) + call("xlogy", x, p) + call("xlogy", size - x, 1 - p)
