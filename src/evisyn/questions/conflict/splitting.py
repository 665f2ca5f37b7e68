"""The node split: a node estimated twice, from the direct evidence and from the rest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from evisyn.arrays import Floats, Ints
from evisyn.errors import SamplingError
from evisyn.inference.posterior import Posterior
from evisyn.inference.sampler import BUDGET_SECONDS, sample
from evisyn.inference.settings import Settings
from evisyn.model.distributions import base
from evisyn.model.evaluator import Draws, evaluate, simulating
from evisyn.model.split import Range, Split, split
from evisyn.numerics.jackknife import jackknife_error, kept_draws
from evisyn.numerics.tail_areas import SMALLEST_P, TailArea, tail_area
from evisyn.numerics.transforms import to_free
from evisyn.phrases import option
from evisyn.questions.conflict import blame, vague
from evisyn.questions.conflict.checks import (
    LEVEL,
    Interval,
    NotCheckableError,
    SplitCheck,
)
from evisyn.questions.conflict.conditional import Conditional
from evisyn.questions.conflict.joint import Metric
from evisyn.questions.conflict.partition import Partition, evenly_weighted
from evisyn.questions.conflict.ranges import ranges_of

_COPIES, _MAX_COPIED_SIZE = 100, 12
_PLOTTED_DRAWS, _BINS = 2000, 512
_BOUNDS = {"real": (-np.inf, np.inf), "positive": (0, np.inf), "probability": (0, 1)}


def refuse_unsplittable(partition: Partition) -> None:
    """The refusals that need no fit."""
    model, size = partition.model, len(partition.nodes)
    for relation in model.stochastic_rows(model.mask(partition.nodes)):
        family = relation.family
        if family.discrete or family.support is base.POSITIVE_DEFINITE:
            kind = "discrete node" if family.discrete else "matrix"
            raise NotCheckableError(f"A {kind} has no flat prior to split with; use a score check.")
        size -= family.support is base.SIMPLEX
    if len(partition.direct) < size:
        raise NotCheckableError("The direct evidence has too few numbers to estimate it alone.")
    flat = model.stochastic[partition.nodes].all() and vague.flat(model, partition.nodes)
    if flat and not partition.rest().parameters[partition.nodes].any():
        raise NotCheckableError(_uninformed(partition, "only a flat prior"))


def _uninformed(partition: Partition, prior: str) -> str:
    hint = f" To set some of its sources against the others, name them with {option('direct')}."
    return f"Besides the direct evidence, {prior} informs it.{hint * (len(partition.sources) > 1)}"


def check_split(
    rest: Posterior,
    partition: Partition,
    settings: Settings,
    fitted: Posterior | None = None,
    *,
    nuisance: str = "cut",
) -> SplitCheck:
    """Compare the direct and indirect estimates, given the posterior of `partition.rest()`.

    Parameters that both sides need are "cut" (drawn given the rest alone) or "shared" in one
    joint fit. A direct side too large to fit once for each draw is always shared.
    """
    model, nodes, rng = partition.model, partition.nodes, settings.rng("split")
    refuse_unsplittable(partition)
    if fitted and _only_vague_priors(rest, fitted, nodes, settings.rng("vague")):
        raise NotCheckableError(_uninformed(partition, "only a vague prior"))
    known = (fitted or rest).values
    ranges = ranges_of(partition, fitted or rest)
    if np.isnan(rest.values(nodes)).any(axis=0).mean() > 0.5:
        raise NotCheckableError("Nothing but the direct evidence informs it.")
    divided = split(model, nodes, partition.direct, ranges)
    informed = divided.model.mask(np.flatnonzero(rest.model.parameters))
    shared = (vague.above(divided.model, partition.direct, stop=informed) & informed)[: model.size]
    needed = shared | model.ancestors(model.mask(nodes))
    parents = evenly_weighted(rest, needed, rest.draws.count)
    factors = divided.model.factors[len(model.factors) :]
    conditional = Conditional(divided.model, partition.direct, parents.only(shared), factors)
    if shared.any() and (nuisance == "shared" or len(conditional.free) > _MAX_COPIED_SIZE):
        nuisance = "shared"
        direct, indirect = _jointly(divided, nodes, settings, fitted)
    else:
        nuisance = "cut" if shared.any() else "none"
        original = np.arange(divided.model.size)
        original[divided.copy] = nodes
        start = np.median(known(original[conditional.free]), axis=1)
        drawn = conditional.draw_directly(start, rng)
        if drawn is None:
            each = max(rest.draws.count // _COPIES, 1)
            parents = evenly_weighted(rest, needed, _COPIES if shared.any() else _COPIES * each)
            each = each if shared.any() else 1
            drawn = replace(conditional, given=parents.only(shared)).draw_by_copies(each, settings)
            parents = parents.take(np.repeat(np.arange(parents.count), each))
        direct = evaluate(divided.model, drawn, divided.copy)
        indirect = evaluate(rest.model, parents, nodes, simulating(rng))
    valid = np.isfinite(indirect).all(axis=0)
    direct, indirect = direct[:, valid], indirect[:, valid]
    check = _compared(partition, direct, indirect, ranges, rest.chains, nuisance)

    def p_against(other: Floats) -> float:
        kept = np.isfinite(other).all(axis=0)
        return _compared(partition, direct[:, kept], other[:, kept], ranges, 1, nuisance).p or 1

    tail = TailArea(check.p or 1, check.mcse or 0)
    if _rest_is_vague(rest, partition, direct, tail, p_against, rng):
        return check.weakened(_uninformed(partition, "little but a vague prior"))
    if tail.p >= LEVEL or not (
        blame.within_reach(indirect, np.median(direct, axis=1))
        or (fitted and _all_fit(rest, direct, nodes, fitted))
    ):
        return check
    element = model.nodes(check.element)
    priors = blame.flat_priors_behind(
        rest,
        rest.draws.only(rest.model.parameters),
        model.ancestors(model.mask(element)),
        lambda given: evaluate(rest.model, given, element, simulating(rng))[0],
        rng,
    )
    return replace(check, priors=priors)


def _only_vague_priors(
    rest: Posterior, fitted: Posterior, nodes: Ints, rng: np.random.Generator
) -> bool:
    """Whether no other data bear on the nodes, and every prior that does is vague."""
    model = fitted.model
    above = model.ancestors(model.mask(nodes))
    if (above & rest.model.parameters).any():
        return False
    found = vague.vague_founders(fitted, above, rng, vague.FAR_WIDER)
    return bool(len(found) == (above & vague.founders(model)).sum())


def _all_fit(rest: Posterior, direct: Floats, nodes: Ints, fitted: Posterior) -> bool:
    """Whether the whole model agrees with the `direct` draws, and fits all the other evidence."""
    agrees = blame.within_reach(direct, np.median(fitted.values(nodes), axis=1), LEVEL / 2)
    return agrees and blame.unstrained(rest, fitted)


def _jointly(
    divided: Split, nodes: Ints, settings: Settings, fitted: Posterior | None
) -> tuple[Floats, Floats]:
    start = None
    if fitted is not None and fitted.weights is None:
        start = fitted.draws.joined(Draws(divided.copy, fitted.values(nodes)))
    joint = sample(divided.model, settings, start=start, budget=BUDGET_SECONDS / 3)
    if not joint.diagnostics.reliable:
        raise SamplingError(" ".join(joint.diagnostics.problems))
    both = joint.values(np.concatenate([divided.copy, nodes]))
    return both[: len(nodes)], both[len(nodes) :]


def _rest_is_vague(
    rest: Posterior,
    partition: Partition,
    direct: Floats,
    tail: TailArea,
    p_against: Callable[[Floats], float],
    rng: np.random.Generator,
) -> bool:
    nodes = partition.nodes
    model, indirect, middle = rest.model, rest.values(nodes), np.median(direct, axis=1)
    prior = evaluate(model, Draws.of_nothing(direct.shape[1]), nodes, simulating(rng))
    meant = model.stochastic[nodes].all() and not vague.flat(model, nodes)
    if tail.p < LEVEL and not meant:
        above = model.ancestors(model.mask(nodes))
        return blame.only_flat_priors_surprised(
            rest,
            above,
            prior,
            indirect,
            middle,
            lambda: p_against(prior) / (tail.p + 3 * tail.mcse),
        )
    ends = (0.05, 0.95)
    wide, narrow = (np.ptp(np.nanquantile(x, ends, axis=1), axis=0) for x in (indirect, direct))
    return (
        vague.indistinguishable(prior, indirect, rest)
        and not any(map(vague.in_thin_tail, indirect, middle, strict=True))
        and (not meant or bool((wide > vague.FAR_WIDER * narrow).all()))
    )


def _compared(
    partition: Partition,
    direct: Floats,
    indirect: Floats,
    ranges: list[Range],
    chains: int,
    nuisance: str,
) -> SplitCheck:
    if ranges[0] == "simplex":
        # On the log scale, the long tail of an empty cell would hide a conflict.
        difference = direct - indirect
    else:
        lower, upper = np.array([_BOUNDS[kind] for kind in ranges], dtype=float).T[:, :, None]
        difference = to_free(direct, lower, upper) - to_free(indirect, lower, upper)
    gaps = np.median(difference, axis=1) / difference.std(axis=1)
    worst = int(np.abs(gaps).argmax())
    if len(difference) == 1:
        tail = tail_area(direct[0] - indirect[0], chains)
        density = _jackknifed(_density_tail, difference)
    else:
        tail = Metric.learn(difference).tail(difference, np.zeros(len(difference)), chains)
        density = _jackknifed(_normal_density_tail, difference)
        tail = TailArea(tail.p, float(np.hypot(tail.mcse, density.mcse)))
    if density.p < 1 / difference.shape[1]:
        density = tail
    natural = direct[worst] - indirect[worst]
    return SplitCheck(
        name=partition.name,
        p=tail.p,
        mcse=tail.mcse,
        sources=partition.sources,
        element=partition.model.name(partition.nodes[worst]),
        direction=int(np.sign(gaps[worst])),
        direct=Interval.of(direct[worst]),
        indirect=Interval.of(indirect[worst]),
        difference=float(natural.mean()),
        difference_sd=float(natural.std(ddof=1)),
        p_density=density.p,
        density_mcse=density.mcse,
        nuisance=nuisance,
        draws=np.stack([direct[worst], indirect[worst]])[:, :: -(-len(natural) // _PLOTTED_DRAWS)],
    )


def _jackknifed(estimate: Callable[[Floats], float], draws: Floats) -> TailArea:
    estimates = np.array([estimate(draws[:, kept]) for kept in kept_draws(draws.shape[1], 10)])
    return TailArea(max(float(estimates[0]), SMALLEST_P), float(jackknife_error(estimates)))


def _density_tail(difference: Floats) -> float:
    """1 - c4: the chance of a difference less dense than 0 is, by a kernel estimate."""
    draws = difference[0]
    first, low, high, last = np.quantile(draws, (0.001, 0.25, 0.75, 0.999))
    width = (high - low) / 1.35 * len(draws) ** -0.2
    first, last = min(first, 0) - 4 * width, max(last, 0) + 4 * width
    counts, edges = np.histogram(draws, _BINS, (first, last))
    centres, reach = (edges[1:] + edges[:-1]) / 2, (np.arange(-_BINS // 4, _BINS // 4 + 1))
    density = np.convolve(
        counts, np.exp(-0.5 * (reach * (edges[1] - edges[0]) / width) ** 2), "same"
    )
    # Each bin is shared out by the level at its two edges, since bins are coarse beside p.
    gap = np.interp(edges, centres, density) - np.interp(0, centres, density)
    sides = np.stack([gap[1:], gap[:-1]])
    denser = np.maximum(sides, 0).sum(axis=0) / np.maximum(np.abs(sides).sum(axis=0), 1e-300)
    return float(1 - counts @ denser / len(draws))


def _normal_density_tail(difference: Floats) -> float:
    """The same for a vector, whose density is taken to be normal."""
    metric = Metric.learn(difference)
    return float(chdtrc(metric.free, (metric.residuals(np.zeros((len(difference), 1))) ** 2).sum()))
