"""Noticing a posterior that is piled against an end of its prior's range."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.model.evaluator import Draws, evaluate, log_densities, simulating
from evisyn.model.expressions import Const, parents
from evisyn.model.model import Model
from evisyn.phrases import listed

_BAND = 0.2
# A normal that is cut one SD from its mode has about this ratio of widths.
_WIDEST_BAND = 1.4
# The mean gain in log likelihood from a change of sign, when the data lie two SEs beyond 0.
_GAIN_BEYOND_ZERO = 1.5
_PRIOR_DRAWS, _PROBES = 2000, 400


@dataclass(frozen=True)
class Pile:
    """A fifth of the posterior of `node` lies within `width` of `bound`, as densely as anywhere."""

    node: int
    side: int
    bound: float
    width: float


def piles(model: Model, draws: Draws, among: Bools, weights: Floats | None) -> Iterator[Pile]:
    """At any fixed bound of a continuous parameter. A lower one has a `side` of -1."""
    levels = np.arange(1, 5) * _BAND
    for relation in model.stochastic_rows(among & model.parameters):
        ends = [end and model.fold(end) for end in relation.bounds()]
        if relation.family.discrete or not any(isinstance(end, Const) for end in ends):
            continue
        nodes = relation.target
        with np.errstate(all="ignore"):
            values = evaluate(model, draws, nodes)
            cuts = np.quantile(values, levels, axis=1, weights=weights, method="inverted_cdf")
            narrowest = np.diff(cuts, axis=0).min(axis=0)
        for side, end, cut in zip((-1, 1), ends, cuts[[0, -1]], strict=True):
            if isinstance(end, Const):
                bounds = np.broadcast_to(end.value, len(nodes))
                widths = np.abs(bounds - cut)
                for row in np.flatnonzero(widths <= _WIDEST_BAND * narrowest):
                    yield Pile(int(nodes[row]), side, float(bounds[row]), float(widths[row]))


def contested_bounds(model: Model, draws: Draws, weights: Floats | None) -> list[Pile]:
    """The bounds that the user chose for a prior, and that the data press against."""
    written = np.zeros(model.size, dtype=bool)
    for relation in model.stochastic_rows(model.parameters):
        # Otherwise any end is the family's own, such as a gamma's 0.
        if relation.truncated or relation.family.ends:
            written[relation.target[model.constant[relation.parents].all(axis=1)]] = True
    for record in model.censoring:
        written[record.nodes] = False
    return [
        pile
        for pile in piles(model, draws, written, weights)
        if np.mean(prior_distances(model, pile) <= pile.width) < _BAND / 2
        and _chosen(model, draws, pile)
    ]


def prior_distances(model: Model, pile: Pile) -> Floats:
    """How far draws from the prior lie from the bound."""
    fill = simulating(np.random.default_rng(pile.node))
    prior = evaluate(model, Draws.of_nothing(_PRIOR_DRAWS), np.array([pile.node]), fill)
    return np.asarray(np.abs(prior[0] - pile.bound))


def _chosen(model: Model, draws: Draws, pile: Pile) -> bool:
    """Whether the parameter could as well lie beyond the bound, unlike a probability beyond 1."""
    node = np.array([pile.node])
    (prior,) = model.stochastic_rows(model.mask(node))
    lower, upper = (np.nan if end is None else model.known(end, 1)[0] for end in prior.bounds())
    children = model.descendants(model.mask(node), stop=model.stochastic)
    children &= model.observed | model.parameters
    # A bound such as 0.001 stands for 0.
    zero = abs(pile.bound) < pile.width
    unit = lower >= 0 and upper <= 1 and not _is_spread(model, node, children)
    if unit and (zero or 1 - pile.bound < pile.width):
        return False
    some = draws.only(model.parameters).take(slice(None, None, max(draws.count // _PROBES, 1)))
    mirrored = Draws(node, 2 * (0 if zero else pile.bound) - evaluate(model, some, node))
    with np.errstate(all="ignore"):
        before, beyond = (
            log_densities(model, given, np.flatnonzero(children)).sum(axis=0)
            for given in (some, some.only(~model.mask(node)).joined(mirrored))
        )
    possible = np.isfinite(beyond)
    if possible.mean() < 0.5:
        return False
    # Data cannot see a spread's sign, so 0 is a choice only where they prefer the other side.
    return not zero or bool(np.mean((beyond - before)[possible]) > _GAIN_BEYOND_ZERO)


def _is_spread(model: Model, node: Ints, children: Bools) -> bool:
    """Whether it bears on continuous nodes only, and never on their first parameter."""
    moved = model.descendants(model.mask(node), stop=model.stochastic) & ~model.stochastic
    moved[node] = True
    return not any(
        child.family.discrete or moved[parents(child.args[:1], len(child.target))].any()
        for child in model.stochastic_rows(children)
    )


def described(model: Model, found: Sequence[Pile]) -> str:
    """A sentence on contested bounds."""
    if len(found) > 1:
        each = [f"{model.name(pile.node)} at {pile.bound:g}" for pile in found]
        return (
            "The data conflict with the bounds of several priors: the posterior is piled against "
            f"that of {listed(each)}."
        )
    (pile,) = found
    return (
        f"The data conflict with the prior of {model.name(pile.node)}: its posterior is piled "
        f"against the {'upper' if pile.side > 0 else 'lower'} bound of {pile.bound:g}."
    )


def bound_warnings(model: Model, draws: Draws, weights: Floats | None) -> list[str]:
    found = contested_bounds(model, draws, weights)
    advice = (
        "The results depend on that choice. Widen the range, unless it is all that is possible."
    )
    return [f"{described(model, found)} {advice}"] if found else []
