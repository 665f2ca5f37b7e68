"""Exact rewrites of latent counts: thinning, and a multinomial as a chain of binomials."""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Ints
from evisyn.inference.discrete.ranges import discrete_parameters
from evisyn.inference.reads import count_reads
from evisyn.model.distributions import DISTRIBUTIONS, base
from evisyn.model.evaluator import Draws, evaluate, evaluate_expression
from evisyn.model.expressions import Density, Expr, Ref, number
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Factor, Logical, Relation, Stochastic

COUNTS = ("dbin", "dpois", "dnegbin")


@dataclass(frozen=True, eq=False)
class _Remainder:
    """The counts `total` are the counts `part`, plus a draw from this distribution."""

    total: Ints
    part: Ints
    distribution: str
    args: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Thinning:
    """`model` lacks the counts whose only use was as the size of one binomial."""

    model: Model
    remainders: tuple[_Remainder, ...]

    def restore(self, draws: Draws, rng: np.random.Generator) -> Draws:
        for rest in reversed(self.remainders):
            rows = len(rest.total)
            args = (evaluate_expression(self.model, draws, arg, rows) for arg in rest.args)
            extra = DISTRIBUTIONS[rest.distribution].sample(rng, (rows, draws.count), *args)
            draws = draws.joined(Draws(rest.total, evaluate(self.model, draws, rest.part) + extra))
        return draws


def collapse(model: Model) -> Thinning | None:
    """A binomial share of a Poisson, binomial or negative binomial count is of the same family."""
    remainders: list[_Remainder] = []
    while pairs := _pairs(model):
        relations: list[Stochastic] = []
        guards: list[Factor] = []
        for total, part in pairs:
            args, rest = _thinned(total, part)
            relations.append(replace(part, distribution=total.distribution, args=args))
            remainders.append(_Remainder(total.target, part.target, total.distribution, rest))
            shares = (
                part.args[:1] if total.distribution == "dpois" else (part.args[0], total.args[0])
            )
            guards += (_kept_valid(share, part) for share in shares if not _is_beta(model, share))
        model = replace(model.redefine(*relations), factors=(*model.factors, *guards))
    return Thinning(model, tuple(remainders)) if remainders else None


def _pairs(model: Model) -> list[tuple[Stochastic, Stochastic]]:
    """Matching rows of counts and of their shares. A chain is taken from the top."""
    plain = [
        isinstance(r, Stochastic) and r.distribution in COUNTS and not r.truncated
        for r in model.relations
    ]
    free = discrete_parameters(model) & np.array([*plain, False])[model.owner]
    if not free.any():
        return []
    free &= count_reads(model) == 1
    size_of = np.full(model.size, -1)
    for part in model.stochastic_rows((model.observed & (model.weights == 1)) | model.parameters):
        if part.distribution == "dbin" and not part.truncated and isinstance(part.args[1], Ref):
            size_of[part.target] = np.where(free[part.args[1].nodes], part.args[1].nodes, -1)
    pairs = []
    for part in model.stochastic_rows((size_of >= 0) & (size_of[size_of] < 0)):
        for rows, total in model.definitions(size_of[part.target]):
            assert isinstance(total, Stochastic)
            pairs.append((total, part.take(rows)))
    return pairs


def _thinned(total: Stochastic, part: Stochastic) -> tuple[tuple[Expr, ...], tuple[Expr, ...]]:
    """The parameters of the part alone, and of the remainder given the part."""
    share, seen, first = part.args[0], Ref(part.target), total.args[0]
    missed = 1 - share
    if total.distribution == "dpois":
        return (first * share,), (first * missed,)
    size = total.args[1]
    if total.distribution == "dbin":
        both = first * share
        unseen = first * missed / call("fmax", 1 - both, 1e-300)
        return (both, size), (call("fmin", unseen, 1), size - seen)
    either = share + first * missed
    return (first / either, size), (call("fmin", either, 1), size + seen)


def _is_beta(model: Model, share: Expr) -> bool:
    return isinstance(share, Ref) and all(
        isinstance(relation, Stochastic) and relation.distribution == "dbeta"
        for relation in model.relations_of(share.nodes)
    )


def _kept_valid(share: Expr, part: Stochastic) -> Factor:
    """0 while `share` is a probability. A product could be one although its factors are not."""
    return Factor(Density("dbin", (number(0), share, number(0))), len(part.target), part.place)


def split_multinomials(model: Model) -> Model | None:
    """The same model, with each unknown multinomial's cells drawn one after another."""
    found = [r for r in model.stochastic_rows(model.parameters) if r.distribution == "dmulti"]
    relations: list[Relation] = []
    for relation in found:
        cells, place = relation.target, relation.place
        name = model.variable_of(cells[0, 0]).name
        model, shares = model.with_variable(f"{name}_share", cells.shape)
        relations.append(Logical(shares.nodes, relation.args[0], place))
        left = relation.args[1]
        for cell in range(cells.shape[1] - 1):
            later: list[Expr] = [Ref(column) for column in shares.nodes.T[cell:]]
            rest = call("fmax", base.total(*later), 1e-300)
            args = (later[0] / rest, left)
            relations.append(Stochastic(cells[:, cell], "dbin", args, place))
            left = left - Ref(cells[:, cell])
        relations.append(Logical(cells[:, -1], left, place))
    return model.redefine(*relations) if found else None
