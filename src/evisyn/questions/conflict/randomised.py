"""The paper's sequential check: one randomised p-value for each draw of the node's parents."""

from dataclasses import replace

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import SamplingError
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.model import values
from evisyn.model.evaluator import Draws, evaluate, whole_reader
from evisyn.model.model import Model
from evisyn.numerics.jackknife import jackknife_error, kept_draws, noise_share
from evisyn.numerics.tail_areas import upper_tail
from evisyn.phrases import option
from evisyn.questions.conflict.checks import RandomisedCheck
from evisyn.questions.conflict.conditional import Conditional
from evisyn.questions.conflict.expansions import Expansion, default_expansion
from evisyn.questions.conflict.partition import Partition
from evisyn.questions.conflict.pool import Pool, costly_numbers, relative
from evisyn.questions.conflict.sides import Sides, as_upper_bound

_PARENTS, _CANDIDATES, _MAX_DATA_SETS, _MAX_COSTLY_TERMS = 48, 96, 10_000, 10**7
_COPIES, _MAX_COPIED_SIZE, _FRESH_VALUES = 200, 12, 1000
_MOST_NOISE = 0.25


def order_bound(p_values: Floats) -> float:
    """Yuan and Johnson's (2012) bound, the least M p_(k) / k."""
    count = len(p_values)
    return float((count * np.sort(p_values) / np.arange(1, count + 1)).min())


def half_cauchy(p_values: Floats) -> float:
    """The mean of cot(pi p / 2), referred to a half-Cauchy as for fully dependent p-values."""
    return float(2 / np.pi * np.arctan(1 / np.mean(1 / np.tan(np.pi / 2 * p_values))))


def check_randomised(
    rest: Posterior,
    partition: Partition,
    settings: Settings,
    fitted: Posterior | None = None,
    *,
    expansion: str | None = None,
    may_refit: bool = True,
) -> RandomisedCheck:
    """Draw the parents given the `rest`, then the node given them and its data, and score it.

    The paper's two combinations of the resulting p-values are not calibrated. So `p` compares
    their mean logarithm with the same statistic for simulated data. Unless `may_refit`, the
    p-values themselves are given only where they can be drawn without the sampler.
    """
    model, rng = partition.model, settings.rng("randomised")
    sides = Sides(partition, rest, settings, fitted)
    name = expansion or default_expansion(model, sides.relation, randomised=True)
    family = Expansion(name, sides.relation)
    nodes = sides.relation.target.ravel()

    parents = sides.parent_draws(_PARENTS, rng)
    pool = sides.pool(parents.take(np.repeat(np.arange(_PARENTS), _CANDIDATES)), rng)
    candidates = evaluate(model, pool.draws, nodes).reshape(len(nodes), _PARENTS, _CANDIDATES)
    surprise = -np.log(_p_values(model, parents, candidates, family, rng))
    count = min(max(rest.draws.count // 4, 400), _MAX_DATA_SETS)
    if costly := costly_numbers(model, partition.direct):
        count = max(count * _MAX_COSTLY_TERMS // (1000 * costly * pool.draws.count), 400)
    generating = sides.pool(sides.parent_draws(min(count, _MAX_DATA_SETS), rng), rng)
    by_parent = _mean_surprises(pool, surprise, generating.data_sets(1, rng))
    # The statistic rests on a few parents, and another few would give another p.
    kept = kept_draws(_PARENTS)
    statistics = kept / kept.sum(axis=1, keepdims=True) @ by_parent.T
    statistics = np.round(statistics, 9)  # Equal data must tie.
    tail = upper_tail(statistics[0, :-1], statistics[0, -1], rest.chains)
    spread = jackknife_error((statistics[:, :-1] > statistics[:, -1:]).mean(axis=1))
    error = min(float(np.hypot(tail.mcse, spread)), 0.5)

    weights = relative(pool.log_likelihoods(pool.observed).reshape(_PARENTS, _CANDIDATES))
    with np.errstate(all="ignore"):
        updated = np.nansum(candidates * weights, axis=2) / weights.sum(axis=1)
        gaps = np.nan_to_num((updated - candidates.mean(axis=2)) / candidates.std(axis=2)).mean(1)
    worst = int(np.abs(gaps).argmax())
    check = RandomisedCheck(
        name=partition.name,
        p=tail.p,
        mcse=error,
        sources=partition.sources,
        element=model.name(nodes[worst]),
        direction=int(np.sign(gaps[worst])),
        expansion=name,
    )
    if noise_share(statistics[:, :-1]) > _MOST_NOISE:
        check = as_upper_bound(check)
    drawn = sequential_draws(sides, rng, may_refit=may_refit)
    if drawn is None:
        advice = "" if may_refit else f" {option('nodes')} tries harder."
        note = f"{check.note} No histogram: the node could not be drawn.{advice}"
        return replace(check, note=note.strip())
    p_values = _p_values(model, drawn, evaluate(model, drawn, nodes)[..., None], family, rng)[:, 0]
    return replace(
        check,
        p_values=p_values,
        p_order_bound=order_bound(p_values),
        p_half_cauchy=half_cauchy(p_values),
    )


def sequential_draws(sides: Sides, rng: np.random.Generator, *, may_refit: bool) -> Draws | None:
    """Draws of the parents given the rest, each with one of the node given it and the data."""
    model, direct = sides.partition.model, sides.partition.direct
    parents = sides.parent_draws(max(sides.rest.draws.count // 4, _COPIES), rng)
    conditional = Conditional(model, direct, parents)
    start = np.median((sides.fitted or sides.rest).values(conditional.free), axis=1)
    drawn = conditional.draw_directly(start, rng)
    if drawn is None and may_refit and len(conditional.free) <= _MAX_COPIED_SIZE:
        parents = sides.parent_draws(_COPIES, rng)
        try:
            drawn = replace(conditional, given=parents).draw_by_copies(1, sides.settings)
        except SamplingError:
            return None
    return drawn and parents.joined(drawn)


def _p_values(
    model: Model, parents: Draws, drawn: Floats, family: Expansion, rng: np.random.Generator
) -> Floats:
    """For values of shape (nodes, parents, each): the chance of a more extreme score."""
    relation, distribution = family.relation, family.relation.family
    read = whole_reader(model, parents, relation.parents.ravel())
    value = drawn.T.reshape(drawn.shape[2], parents.count, *relation.target.shape[1:])
    with np.errstate(all="ignore"):
        by_rank = family.name == "tilt" or relation.distribution == "dnorm"
        if by_rank and distribution.has_tails and not relation.truncated:
            args = [values.value_of(arg, read) for arg in relation.args]
            p = 2 * np.minimum(*distribution.mid_tails(value, *args))
        else:
            count = max(_FRESH_VALUES * min(_COPIES, parents.count) // parents.count, 400)
            both = np.concatenate([value, family.fresh(read, count, parents.count, rng)])
            scores = family.scores(read, both, rng)
            if family.tail or scores.shape[2] == 1:
                extreme = scores[..., 0] * (family.tail or 1)
            else:
                fresh = scores[len(value) :]
                extreme = (((scores - fresh.mean(axis=0)) / fresh.std(axis=0)) ** 2).sum(axis=2)
            own, fresh = extreme[: len(value), None], extreme[len(value) :]
            p = ((fresh > own).sum(axis=1) + (fresh == own).sum(axis=1) / 2 + 0.5) / (count + 1)
            if not family.tail and scores.shape[2] == 1:
                p = 2 * np.minimum(p, 1 - p)
    return np.asarray(np.clip(np.nan_to_num(p.T, nan=1), 1e-300, 1))


def _mean_surprises(pool: Pool, surprise: Floats, data: Floats) -> Floats:
    """For each data set and parent, the mean of -log p given the data."""
    columns = np.stack([surprise, np.ones_like(surprise)], axis=2).astype(np.float32)

    def means(log_likelihoods: Floats) -> Floats:
        weights = relative(log_likelihoods.reshape(-1, *surprise.shape))
        sums = np.swapaxes(weights, 0, 1) @ columns
        return np.asarray(sums[..., 0] / sums[..., 1], dtype=float).T

    return pool.summarised(data, means)
