"""The coordinates that the sampler moves in.

A model is rewritten so that each parameter is a scalar with constant bounds. Simplexes, positive
definite matrices, nodes with unknown bounds and random effects become functions of new nodes.
Original nodes keep their numbers, so draws of them carry over from one form to any other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.errors import Place
from evisyn.inference.reparam.centring import Centring
from evisyn.model.distributions.base import POSITIVE_DEFINITE, SIMPLEX
from evisyn.model.evaluator import Draws, evaluate, readers
from evisyn.model.expressions import Const, Expr, Ref, number, parents, refs
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Factor, Logical, Relation, Stochastic, first_nodes
from evisyn.model.values import value_of

REWRITTEN = Place("change of variables")


@dataclass(frozen=True, eq=False)
class Block:
    """Sampled nodes, of shape (rows, *shape), with their value in terms of the original nodes.

    A bound is None, or has one value per row.
    """

    nodes: Ints
    inverse: Expr
    lower: Floats | None = None
    upper: Floats | None = None

    def without(self, nodes: Ints) -> Block:
        """The other nodes, in order. Its `inverse` no longer applies."""
        kept = ~np.isin(self.nodes.ravel(), nodes)
        ends = (None if end is None else end[kept] for end in (self.lower, self.upper))
        return Block(self.nodes.ravel()[kept], self.inverse, *ends)


@dataclass(frozen=True, eq=False)
class SamplingForm:
    original: Model
    model: Model
    blocks: tuple[Block, ...]

    @cached_property
    def nodes(self) -> Ints:
        """The sampled nodes, in the order of Stan's parameter vector."""
        return np.concatenate([block.nodes.ravel() for block in self.blocks])

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        def side(ends: list[Floats | None], far: float) -> Floats:
            pairs = zip(self.blocks, ends, strict=True)
            full = [np.full(b.nodes.size, far) if end is None else end for b, end in pairs]
            return np.concatenate(full)[:, None]

        lower = side([block.lower for block in self.blocks], -np.inf)
        return lower, side([block.upper for block in self.blocks], np.inf)

    @cached_property
    def scalars(self) -> Bools:
        """Which of the nodes have a scalar distribution, and so can be redefined one by one."""
        kinds = np.array([relation.target.ndim == 1 for relation in self.model.relations])
        return kinds[self.model.owner[self.nodes]]

    def coordinates_above(self, exprs: Sequence[Expr]) -> Ints:
        """The positions of the scalar nodes that these expressions depend on."""
        model = self.model
        above = model.ancestors(model.mask(parents(tuple(exprs), 1)), stop=model.stochastic)
        return np.flatnonzero(above[self.nodes] & self.scalars)

    def substitute(
        self,
        moved: Ints,
        wider: Model,
        raw: Ints,
        relations: Sequence[Relation],
        log_jacobian: Sequence[Factor] = (),
    ) -> tuple[Model, Model, tuple[Block, ...], SamplingForm, Ints]:
        """The fields of a `Substituted` form, in which `relations` define coordinates from `raw`.

        `wider` is this form's model with room for the new nodes.
        """
        priors = (
            Factor(term, len(relation.target), relation.place)
            for relation in self.model.stochastic_rows(self.model.mask(self.nodes[moved]))
            for term in relation.log_terms()
        )
        model = wider.redefine(Stochastic(raw, "dflat", (), REWRITTEN), *relations)
        model = replace(model, factors=(*model.factors, *priors, *log_jacobian))
        others = (block.without(self.nodes[moved]) for block in self.blocks)
        blocks = (*(block for block in others if len(block.nodes)), Block(raw, Ref(raw)))
        return self.original, model, blocks, self, moved

    def unconstrain(self, draws: Draws) -> Floats:
        """Stan's unconstrained vectors, of shape (size, draws), for draws of the original nodes."""
        wanted = np.concatenate([ref.nodes.ravel() for b in self.blocks for ref in refs(b.inverse)])
        values = np.empty((len(self.nodes), draws.count))
        for chunk, read in readers(self.original, draws, wanted):
            with np.errstate(all="ignore"):
                parts = [np.moveaxis(value_of(b.inverse, read), 1, -1) for b in self.blocks]
            values[:, chunk] = np.vstack([part.reshape(-1, part.shape[-1]) for part in parts])
        return self.to_free(values)

    @cached_property
    def _limited(self) -> tuple[Ints, Ints, Ints]:
        """The coordinates that have both bounds, only a lower one, and only an upper one."""
        lower, upper = (np.isfinite(end[:, 0]) for end in self.bounds)
        both = lower & upper
        return np.flatnonzero(both), np.flatnonzero(lower ^ both), np.flatnonzero(upper ^ both)

    def to_free(self, values: Floats) -> Floats:
        def log_gap(high: Floats, low: Floats) -> Floats:
            return np.asarray(np.log(np.maximum(high - low, 1e-300)))

        (lower, upper), (both, above, below) = self.bounds, self._limited
        free = values.astype(float)
        free[both] = log_gap(values[both], lower[both]) - log_gap(upper[both], values[both])
        free[above] = log_gap(values[above], lower[above])
        free[below] = log_gap(upper[below], values[below])
        return free

    def from_free(self, free: Floats) -> Floats:
        (lower, upper), (both, above, below) = self.bounds, self._limited
        values = free.copy()
        with np.errstate(all="ignore"):
            values[both] = lower[both] + (upper[both] - lower[both]) / (1 + np.exp(-free[both]))
            values[above] = lower[above] + np.exp(free[above])
            values[below] = upper[below] - np.exp(free[below])
        return values

    def log_jacobian(self, free: Floats) -> Floats:
        """Of `from_free` at each point."""
        (lower, upper), (both, above, below) = self.bounds, self._limited
        size = np.abs(free[both])
        slopes = (size + 2 * np.log1p(np.exp(-size))).sum(axis=0)
        logistic = np.log(upper[both] - lower[both]).sum() - slopes
        return np.asarray(logistic + free[above].sum(axis=0) + free[below].sum(axis=0))

    def original_draws(self, values: Floats) -> Draws:
        """The original parameters, given values of the sampled nodes of shape (size, draws)."""
        wanted = np.flatnonzero(self.original.parameters)
        return Draws(wanted, evaluate(self.model, Draws(self.nodes, values), wanted))

    def draws_at(self, free: Floats) -> Draws:
        """The original parameters at unconstrained points."""
        return self.original_draws(self.from_free(free))


@dataclass(frozen=True, eq=False)
class Substituted(SamplingForm):
    """The nodes of `inner`, with its `moved` coordinates replaced by new ones at the end."""

    inner: SamplingForm
    moved: Ints

    def inner_points(self, draws: Draws) -> Floats:
        """The inner form's unconstrained vectors, in this form's order."""
        points = self.inner.unconstrain(draws)
        return np.vstack([np.delete(points, self.moved, axis=0), points[self.moved]])


def sampling_form(
    model: Model, centring: Centring | None = None, only: Bools | None = None
) -> SamplingForm:
    """With `only`, the other parameters stay as they are, outside the form's nodes."""
    builder = _Builder(model)
    for relation in model.stochastic_rows(model.parameters if only is None else only):
        assert not relation.family.discrete
        builder.add(relation, centring)
    rewritten = builder.model.redefine(*builder.relations) if builder.relations else model
    rewritten = replace(rewritten, factors=(*model.factors, *builder.factors))
    return SamplingForm(model, rewritten, tuple(builder.blocks))


class _Builder:
    def __init__(self, model: Model) -> None:
        self.original = self.model = model
        self.relations: list[Relation] = []
        self.factors: list[Factor] = []
        self.blocks: list[Block] = []

    def add(self, relation: Stochastic, centring: Centring | None) -> None:
        own, support = Ref(relation.target), relation.family.support
        if support is SIMPLEX:
            raw = self._raw(relation, call("simplex_to", own))
            self._define(relation, call("simplex_from", raw), call("sum", call("log", own)))
        elif support is POSITIVE_DEFINITE:
            raw = self._raw(relation, call("positive_definite_to", own))
            row, column = np.tril_indices(own.shape[0])
            powers = number(np.where(row == column, own.shape[0] + 1 - row, 0))
            self._define(relation, call("positive_definite_from", raw), call("inprod", powers, raw))
        elif centring is not None and centring.covers(relation):
            self._partly_centred(relation, *centring.of(relation))
        else:
            lower, upper = (end and self.original.fold(end) for end in relation.bounds())
            if all(end is None or isinstance(end, Const) for end in (lower, upper)):
                self.blocks += _constant_blocks(relation.target, lower, upper)
            else:
                self._between(relation, lower, upper)

    def _new(self, relation: Stochastic, suffix: str, shape: tuple[int, ...]) -> Ints:
        name = self.original.variable_of(first_nodes(relation)[0]).name
        self.model, variable = self.model.with_variable(
            f"{name}_{suffix}", (len(relation.target), *shape)
        )
        return variable.nodes

    def _raw(
        self,
        relation: Stochastic,
        inverse: Expr,
        lower: float | None = None,
        upper: float | None = None,
    ) -> Ref:
        nodes = self._new(relation, "raw", inverse.shape)
        self.relations += (Stochastic(nodes.ravel(), "dflat", (), relation.place),)
        ends = (None if end is None else np.full(len(nodes), end) for end in (lower, upper))
        self.blocks.append(Block(nodes, inverse, *ends))
        return Ref(nodes)

    def _define(self, relation: Stochastic, value: Expr, *log_jacobian: Expr) -> None:
        self.relations.append(Logical(relation.target, value, relation.place))
        for term in (*relation.log_terms(), *log_jacobian):
            self.factors.append(Factor(term, len(relation.target), relation.place))

    def _between(self, relation: Stochastic, lower: Expr | None, upper: Expr | None) -> None:
        own = Ref(relation.target)
        if lower is not None and upper is not None:
            width = upper - lower
            raw = self._raw(relation, (own - lower) / width, 0.0, 1.0)
            self._define(relation, lower + width * raw, call("log", width))
        elif lower is not None:
            self._define(relation, lower + self._raw(relation, own - lower, 0.0))
        elif upper is not None:
            self._define(relation, upper - self._raw(relation, upper - own, 0.0))

    def _partly_centred(self, relation: Stochastic, information: Floats, pull: Floats) -> None:
        """x = mean + sd * raw, with the mean and SD of x given its parents and data, roughly."""
        assert relation.family.location_precision is not None
        location, precision = relation.family.location_precision(*relation.args)
        spread = call("inv_sqrt", precision + Const(information, "information"))
        weighted = precision * location + Const(pull, "pull")
        inverse = Ref(relation.target) / spread - weighted * spread
        raw, sd = self._raw(relation, inverse), Ref(self._new(relation, "sd", ()))
        self.relations.append(Logical(sd.nodes, spread, relation.place))
        self._define(relation, sd * (weighted * sd + raw), call("log", sd))


def _constant_blocks(nodes: Ints, *ends: Expr | None) -> Iterator[Block]:
    """One block for each pattern of finite bounds."""
    lower, upper = (
        np.broadcast_to(end.value if isinstance(end, Const) else np.inf, len(nodes)) for end in ends
    )
    pattern = np.isfinite(lower) + 2 * np.isfinite(upper)
    for kind in np.unique(pattern):
        rows = pattern == kind
        bounds = lower[rows] if kind & 1 else None, upper[rows] if kind & 2 else None
        yield Block(nodes[rows], Ref(nodes[rows]), *bounds)
