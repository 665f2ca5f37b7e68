"""What a surprising source is at odds with: other sources, flat priors, or a prior's bound."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from evisyn.arrays import Bools, Floats, Ints
from evisyn.inference.checks.prior_bounds import contested_bounds, prior_distances
from evisyn.inference.posterior import Posterior
from evisyn.model.evaluator import Draws, evaluate, log_densities, simulating
from evisyn.model.model import Model
from evisyn.model.relations import by_row
from evisyn.numerics.tail_areas import SMALLEST_P
from evisyn.phrases import listed
from evisyn.questions.conflict import vague
from evisyn.questions.conflict.checks import LEVEL, Check, SourceCheck
from evisyn.questions.conflict.partition import evenly_weighted

_MAX_NUMBERS = 8_000_000
_EXPLAINED_SHARE = 1 / 3
_ADDED_SURPRISE = 10
_OUTER_SHARE = 0.1
_MAX_STRAIN, _STRAIN_DRAWS = 1.0, 2000


def only_flat_priors_surprised(
    rest: Posterior,
    above: Bools,
    prior: Floats,
    predicted: Floats,
    found: Floats,
    p_ratio: Callable[[], float],
) -> bool:
    """Whether the values `found` merely lie at the edge of a flat prior, as a rare event does.

    `prior` and `predicted` have a row of draws for each value, without and with the `rest`.
    `p_ratio` gives the p under the prior alone, divided by the most that the p under the
    prediction could be.
    """
    if not vague.barely_narrowed(prior, predicted, rest):
        return False
    model = rest.model
    # The corner of a flat simplex is thin in each margin, and yet as likely as anywhere else.
    vectors = (row for row in _rows(model, above & vague.founders(model)) if len(row) > 1)
    flat = len(found) > 1 and any(vague.flat(model, row) for row in vectors)
    for before, after, value in zip(prior, predicted, found, strict=True):
        thin_before, thin_after = (vague.in_thin_tail(draws, value) for draws in (before, after))
        if (thin_before or thin_after) and not (flat and thin_before):
            return False
    return p_ratio() < _ADDED_SURPRISE


def _rows(model: Model, chosen: Bools) -> list[Ints]:
    return [row for relation in model.stochastic_rows(chosen) for row in by_row(relation.target)]


def within_reach(draws: Floats, found: Floats, margin: float = 0) -> bool:
    """Whether each value lies within its row of draws, less the share `margin` at either end."""
    lower, upper = np.nanquantile(draws, (margin, 1 - margin), axis=1)
    return bool(((lower <= found) & (found <= upper)).all())


def unstrained(rest: Posterior, fitted: Posterior) -> bool:
    """Whether the `rest` and the priors are fitted about as well once the other data are added.

    If those data are fitted well too, then they surprised only because the values that suit all
    the evidence make up a small part of some flat prior, perhaps too small to have any draws.
    """
    nodes = np.flatnonzero(rest.model.observed | fitted.model.parameters)

    def mean_log_densities(posterior: Posterior) -> Floats:
        draws = evenly_weighted(posterior, posterior.model.parameters, _STRAIN_DRAWS)
        fill = simulating(np.random.default_rng(posterior.seed))
        with np.errstate(all="ignore"):
            return np.asarray(log_densities(posterior.model, draws, nodes, fill).mean(axis=1))

    lost = mean_log_densities(rest) - mean_log_densities(fitted)
    return bool(np.maximum(lost, 0).sum() < _MAX_STRAIN)


def flat_priors_behind(
    rest: Posterior,
    draws: Draws,
    above: Bools,
    predict: Callable[[Draws], Floats],
    rng: np.random.Generator,
) -> tuple[str, ...]:
    """The founders whose flat priors, barely narrowed by the `rest`, drive a failed prediction.

    `draws` are those of `rest`, with any parameters that are held. `above` marks the prediction's
    ancestors, and `predict` gives it as one number a draw.
    """
    model, given = rest.model, rest.model.mask(draws.nodes)
    candidates = vague.founders(model) & (model.parameters | (above & ~given))
    flat = [row for row in _rows(model, candidates) if vague.flat(model, row)]
    nodes = np.concatenate([np.empty(0, dtype=int), *flat])
    if not 0 < len(nodes) < draws.count / 20:
        return ()
    prior = evaluate(model, Draws.of_nothing(draws.count), nodes, simulating(rng))
    values = evaluate(model, draws, nodes, simulating(rng))
    loose = [vague.barely_narrowed(prior[[i]], values[[i]], rest) for i in range(len(nodes))]
    predicted = predict(draws.joined(Draws(nodes[~given[nodes]], values[~given[nodes]])))
    nodes, values, valid = nodes[loose], values[loose], np.isfinite(predicted)
    ranks = np.vstack([values, predicted])[:, valid].argsort(axis=1).argsort(axis=1) * 1.0
    ranks = (ranks - ranks.mean(axis=1, keepdims=True)) / ranks.std(axis=1, keepdims=True)
    slopes = np.linalg.lstsq(ranks[:-1].T, ranks[-1], rcond=None)[0]
    if np.var(slopes @ ranks[:-1]) < _EXPLAINED_SHARE:
        return ()
    strength = np.abs(ranks[:-1] @ ranks[-1])
    order = np.argsort(-strength)[:3]
    return tuple(model.names(nodes[order[strength[order] > strength.max() / 3]]))


def with_bounds_blamed[C: Check](check: C, direct: Ints, rest: Posterior, fitted: Posterior) -> C:
    """A surprise is put down to a contested bound, unless the `rest` keep well away from that.

    If they do, the `direct` evidence alone drives the parameter there, and is at odds with them.
    """
    if check.p is None or check.p >= LEVEL or check.bounds:
        return check
    model = fitted.model
    above, names = vague.above(model, direct), []
    for pile in contested_bounds(model, fitted.draws, fitted.weights):
        if above[pile.node]:
            near = np.fmax(np.quantile(prior_distances(model, pile), _OUTER_SHARE), pile.width)
            away = np.abs(rest.values(np.array([pile.node]))[0] - pile.bound) > near
            if rest.mean(~away) > _OUTER_SHARE / 2:
                names.append(model.name(pile.node))
    if not names:
        return check
    note = f"{check.note} The bound of the prior of {listed(names)} may be all that makes p small."
    check = replace(check, bounds=tuple(names), priors=(), weak=False, note=note.strip())
    return replace(check, opposed=()) if isinstance(check, SourceCheck) else check


def opposed_sources(without: Posterior, towards: Floats, p: float) -> tuple[str, ...]:
    """The sources that, given more weight, would most deepen a conflict of this `p`.

    `towards` has a prediction for each draw, and rises towards the data. A source counts both for
    moving it away and for narrowing it, which is all that one that is fitted exactly can do.
    """
    model = without.model
    step = max(int(model.observed.sum()) * len(towards) // _MAX_NUMBERS + 1, 1)
    nodes = np.flatnonzero(model.observed)
    ranks = np.nan_to_num(towards, nan=float(np.nanmedian(towards))).argsort().argsort()
    scores, gap = ndtri((ranks + 0.5) / len(ranks)), -ndtri(max(p, SMALLEST_P) / 2)
    moves = without.influence(scores + gap * scores**2 / 2)[::step]
    fits = log_densities(model, without.draws.take(slice(None, None, step)), nodes)
    pulls, errors = np.zeros(model.size), np.zeros(model.size)
    with np.errstate(all="ignore"):
        terms = (fits - fits.mean(axis=1, keepdims=True)) * -moves
        pulls[nodes], errors[nodes] = terms.mean(axis=1), terms.var(axis=1) / len(moves)
    found = {
        name: pull
        for name, other in model.sources.items()
        if (pull := pulls[other.nodes].sum()) > 4 * np.sqrt(errors[other.nodes].sum())
    }
    ranked = sorted(found, key=lambda name: -found[name])
    return tuple(name for name in ranked[:3] if found[name] > found[ranked[0]] / 3)
