"""The calibrated score check: a node's mean score, against its law when the model is right."""

from itertools import pairwise

import numpy as np

from evisyn.arrays import Floats
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.model.evaluator import Draws, whole_reader
from evisyn.model.model import Model
from evisyn.numerics.jackknife import BLOCKS, jackknife_error, kept_draws, noise_share
from evisyn.numerics.tail_areas import TailArea, tail_area, upper_tail
from evisyn.questions.conflict import vague
from evisyn.questions.conflict.checks import NotCheckableError, ScoreCheck
from evisyn.questions.conflict.expansions import Expansion, default_expansion
from evisyn.questions.conflict.joint import Metric
from evisyn.questions.conflict.partition import Partition
from evisyn.questions.conflict.pool import Pool, costly_numbers, relative
from evisyn.questions.conflict.sides import Sides, as_upper_bound

_MAX_POOL, _MAX_PAIRS, _MAX_COSTLY_TERMS = 20_000, 10**8, 10**7
_MIN_EFFECTIVE, _MOST_NOISE = 10, 0.5


def refuse_unscorable(fitted: Posterior, partition: Partition, settings: Settings) -> None:
    """The refusals that need no further fit."""
    model, nodes = partition.model, partition.nodes
    if not model.stochastic[nodes].all():
        raise NotCheckableError("A deterministic node has no density to expand; split it instead.")
    if sum(len(relation.target) for relation in model.relations_of(nodes)) > 1:
        raise NotCheckableError("A score check takes one node at a time; split the group instead.")
    if vague.flat(model, nodes):
        raise NotCheckableError("Its prior is flat, so it has no score. Any bounds go unchecked.")
    if len(vague.vague_founders(fitted, model.mask(nodes), settings.rng("vague"), vague.FAR_WIDER)):
        raise NotCheckableError("Its prior is vague, so the data cannot conflict with it.")


def check_score(
    rest: Posterior,
    partition: Partition,
    settings: Settings,
    fitted: Posterior | None = None,
    *,
    expansion: str | None = None,
) -> ScoreCheck:
    """The statistic is the centred score averaged over the posterior given all the data.

    Its reference comes from data simulated given the `rest`. For each such data set the average
    is found by reweighting one pool, which holds the draw that generated it: if the weights
    collapse, the reference is too wide, and the check errs on the safe side.
    """
    model, rng = partition.model, settings.rng("score")
    sides = Sides(partition, rest, settings, fitted)
    name = expansion or default_expansion(model, sides.relation, randomised=False)
    family = Expansion(name, sides.relation)
    size = min(rest.draws.count, _MAX_POOL)
    if costly := costly_numbers(model, partition.direct):
        size = min(size, max(int(np.sqrt(_MAX_COSTLY_TERMS * size / 2000 / costly)), 400))
    pool = sides.pool(sides.parent_draws(size, rng), rng)
    scores = _scores_and_shifts(model, pool.draws, family, rng)
    valid = np.flatnonzero(np.isfinite(scores).all(axis=0))
    pool, scores = Pool(model, pool.direct, pool.draws.take(valid)), scores[:, valid]
    step = max(2 if size >= 2000 else 1, size**2 // _MAX_PAIRS)
    means = _reweighted_means(pool, scores, pool.data_sets(step, rng))
    count = 1 if family.tail else sides.relation.target.size
    blurred = noise_share(means[:, :count, :-1]) > _MOST_NOISE
    weights = relative(pool.log_likelihoods(pool.observed))[0].astype(float)
    if weights.sum() ** 2 < _MIN_EFFECTIVE * (weights @ weights):
        # Too few draws of the pool lie near the data.
        exact = _scores_and_shifts(model, sides.whole.draws, family, rng)
        weights = np.isfinite(exact).all(axis=0) * 1.0
        weights *= 1 if sides.whole.weights is None else sides.whole.weights
        kept = kept_draws(exact.shape[1]) * weights
        means[1:, :, :-1] = means[0, :, :-1]
        means[:, :, -1] = kept @ np.where(weights > 0, exact, 0).T / kept.sum(1, keepdims=True)
    reference, statistic = means[0, :, :-1], means[0, :, -1]
    metric = Metric.learn(reference[:count])

    def tail_of(found: Floats) -> TailArea:
        if family.tail:
            return upper_tail(family.tail * found[0, :-1], family.tail * found[0, -1], rest.chains)
        if count == 1:
            return tail_area(found[0, :-1] - found[0, -1], rest.chains)
        return metric.tail(found[:count, :-1], found[:count, -1], rest.chains)

    # The averages have Monte Carlo errors of their own, which move p too.
    tails = [tail_of(found) for found in means]
    tail, spread = tails[0], jackknife_error(np.array([each.p for each in tails]))
    shifts = slice(-sides.relation.target.size, None)
    gaps = (statistic - np.median(reference, axis=1))[shifts] / (reference[shifts].std(1) + 1e-300)
    worst = int(np.abs(gaps).argmax())
    check = ScoreCheck(
        name=partition.name,
        p=tail.p,
        mcse=min(float(np.hypot(tail.mcse, spread)), 0.5),
        sources=partition.sources,
        element=model.name(sides.relation.target.flat[worst]),
        direction=int(np.sign(gaps[worst])),
        expansion=name,
    )
    return as_upper_bound(check) if blurred else check


def _scores_and_shifts(
    model: Model, draws: Draws, family: Expansion, rng: np.random.Generator
) -> Floats:
    """The scores, followed by signed ones for the direction if they have none themselves."""
    relation = family.relation
    read = whole_reader(model, draws, np.append(relation.parents, relation.target))
    families = [family, Expansion("tilt", relation)] if family.tail else [family]
    with np.errstate(all="ignore"):
        return np.vstack([each.centred_scores(read, draws.count, rng) for each in families])


def _reweighted_means(pool: Pool, scores: Floats, data: Floats) -> Floats:
    """Of shape (rows of `kept_draws`, scores, data sets)."""
    terms = np.vstack([scores, np.ones(pool.draws.count)]).T.astype(np.float32)
    edges = np.arange(BLOCKS + 1) * len(terms) // BLOCKS

    def sums_by_block(log_likelihoods: Floats) -> Floats:
        weights = relative(log_likelihoods)
        return np.stack([weights[:, a:b] @ terms[a:b] for a, b in pairwise(edges)], axis=1)

    sums = np.einsum("kb,dbs->ksd", 1.0 * kept_draws(BLOCKS), pool.summarised(data, sums_by_block))
    return np.asarray(sums[:, :-1] / sums[:, -1:])
