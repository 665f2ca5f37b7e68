"""The source check: one source predicted from all the others."""

from dataclasses import replace

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.checks.prior_bounds import piles
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.model.evaluator import Draws, evaluate_expression, replicate, simulating
from evisyn.model.expressions import Density, Ref
from evisyn.model.functions import call
from evisyn.model.grouping import MAX_UNITS
from evisyn.model.model import Model
from evisyn.model.sources import Source
from evisyn.numerics.tail_areas import TailArea, mean_chance, rarer_sign
from evisyn.phrases import listed, option
from evisyn.questions.conflict import blame, vague
from evisyn.questions.conflict.checks import (
    LEVEL,
    Interval,
    NotCheckableError,
    SourceCheck,
)
from evisyn.questions.conflict.joint import Metric, on_link_scale
from evisyn.questions.conflict.partition import refuse_likelihood_tricks

_MIN_VALID_DRAWS = 50
_MAX_NUMBERS = 8_000_000
_REPEATS = 8


def check_source(
    without: Posterior, source: Source, settings: Settings, fitted: Posterior
) -> SourceCheck:
    """How surprising `source` is, given the posterior `without` it.

    A parameter that only this source informs is drawn from its prior. If that prior is vague, as
    for a trial's baseline, the parameter is fitted to the source instead, and whatever it can
    explain is left out of the check. `fitted` is the posterior of the whole model.
    """
    try:
        check = _checked(without, source, settings, fitted)
    except NotCheckableError as reason:
        return replace(SourceCheck.without_p(source.name, "source", reason), sources=(source.name,))
    return blame.with_bounds_blamed(check, source.nodes, without, fitted)


def refuse_unpredictable(without: Model, source: Source) -> None:
    """The refusals that need no fit."""
    refuse_likelihood_tricks(without, source.nodes)
    if not (vague.above(without, source.nodes) & without.parameters).any():
        hint = f" To check its parts against each other, divide it with {option('sources_by')}."
        raise NotCheckableError(
            f"No other source informs it.{hint * (len(source.nodes) > MAX_UNITS)}"
        )


def _checked(
    without: Posterior, source: Source, settings: Settings, fitted: Posterior
) -> SourceCheck:
    model, nodes, rng = without.model, source.nodes, settings.rng("source check")
    refuse_unpredictable(model, source)
    held = _own_vague_parameters(without, source, settings, fitted)
    draws = without.draws.only(model.parameters & vague.above(model, nodes)).joined(held)
    if len(nodes) * draws.count > _MAX_NUMBERS:
        kept = slice(None, None, min(len(nodes) * draws.count // _MAX_NUMBERS + 1, 10))
        draws, held = draws.take(kept), held.take(kept)
        share = None if without.weights is None else without.weights[kept]
        without = replace(
            without,
            draws=without.draws.take(kept),
            weights=share if share is None else share / share.sum(),
        )
    chains, weights, observed = without.chains, without.weights, model.data[nodes]
    training, replicates = (replicate(model, draws, nodes, rng) for _ in range(2))
    valid = np.asarray(np.isfinite(training).all(axis=0))
    replicates[:, ~np.isfinite(replicates).all(axis=0)] = np.nan
    if valid.sum() < min(_MIN_VALID_DRAWS, len(valid) // 4):
        p = (valid.sum() + 0.5) / (len(valid) + 1)
        return SourceCheck(
            name=source.name,
            sources=(source.name,),
            p=p,
            mcse=float(np.sqrt(p / len(valid))),
            note="The other sources make its distribution invalid in all but a share p of draws.",
        )

    linked_training, linked, linked_observed = (
        on_link_scale(model, nodes, x) for x in (training[:, valid], replicates, observed[:, None])
    )
    metric = Metric.learn(linked_training, held.values[:, valid])
    notes, weakness = [], ""
    own = listed(model.names(held.nodes), 3)
    if len(held.nodes) and metric.free < 1:
        # Only the end of such a parameter's range can keep it from fitting.
        if not any(piles(fitted.model, fitted.draws, model.mask(held.nodes), fitted.weights)):
            raise NotCheckableError(f"Nothing else informs {own}, which can fit it exactly.")
        metric = Metric.learn(linked_training)
        notes.append(f"Checked with {own} fitted to it, at the end of its range.")
        weakness = f"Nothing else informs {own}, so only a value beyond its reach would show."
    elif len(held.nodes):
        notes.append(f"Checked with {own} fitted to it.")
    tail = metric.two_part_tail(linked, linked_observed[:, 0], chains, weights)
    if len(nodes) == 1:
        high = rarer_sign(replicates[0] - observed[0], weights) > 0
        tail = _exact_tail(without, draws, nodes, high, rng) or tail

    gaps = ((linked_observed - metric.centre) / metric.scale)[:, 0]
    worst = int(np.abs(gaps).argmax())
    if tail.p < LEVEL or not weakness:
        weakness = _weakness(without, nodes, replicate(model, held, nodes, rng), replicates, tail)
    if valid.mean() < 0.99:
        notes.append(f"Its distribution is invalid in {1 - valid.mean():.0%} of draws, left out.")
    towards = metric.residuals(linked_observed)[:, 0]

    def predict(given: Draws) -> Floats:
        fresh = on_link_scale(model, nodes, replicate(model, given, nodes, rng))
        return np.asarray(towards @ metric.residuals(fresh))

    priors: tuple[str, ...] = ()
    surprising = tail.p < LEVEL and not weakness
    if surprising and (
        blame.within_reach(replicates, observed) or _all_fit(without, nodes, fitted, rng)
    ):
        every = without.draws.only(model.parameters).joined(held)
        priors = blame.flat_priors_behind(without, every, vague.above(model, nodes), predict, rng)
    opposed: tuple[str, ...] = ()
    if surprising and not priors:
        opposed = blame.opposed_sources(without, towards @ metric.residuals(linked), tail.p)
    return SourceCheck(
        name=source.name,
        sources=(source.name,),
        p=tail.p,
        mcse=tail.mcse,
        note=" ".join(notes),
        element=model.name(nodes[worst]),
        direction=int(np.sign(gaps[worst])),
        observed=float(observed[worst]),
        predicted=Interval.of(replicates[worst], weights),
        opposed=opposed,
        several=len(nodes) > 1,
        priors=priors,
    ).weakened(weakness)


def _all_fit(without: Posterior, nodes: Ints, fitted: Posterior, rng: np.random.Generator) -> bool:
    """Whether the whole model fits the source's `nodes`, and all the other evidence too."""
    refitted = replicate(fitted.model, fitted.draws, nodes, rng)
    fits = blame.within_reach(refitted, fitted.model.data[nodes], LEVEL / 2)
    return fits and blame.unstrained(without, fitted)


def _weakness(
    without: Posterior, nodes: Ints, prior: Floats, replicates: Floats, tail: TailArea
) -> str:
    """Why the p says little about the other sources; empty if it does say something."""
    model, observed = without.model, without.model.data[nodes]

    def p_ratio() -> float:
        linked = on_link_scale(model, nodes, np.column_stack([prior, observed]))
        draws = linked[:, :-1][:, np.isfinite(prior).all(axis=0)]
        return Metric.learn(draws).tail(draws, linked[:, -1]).p / (tail.p + 3 * tail.mcse)

    if tail.p >= LEVEL:
        if vague.indistinguishable(prior, replicates, without):
            return "The priors alone predict it much as the other sources do."
    elif blame.only_flat_priors_surprised(
        without, vague.above(model, nodes), prior, replicates, observed, p_ratio
    ):
        return "The other sources add little to what flat priors say of it."
    return ""


def _own_vague_parameters(
    without: Posterior, source: Source, settings: Settings, fitted: Posterior
) -> Draws:
    """Their draws given all the data, shuffled so as to be independent of the draws `without`."""
    model, rng = without.model, settings.rng("own parameters")
    own = vague.above(model, source.nodes) & vague.founders(model) & ~model.parameters
    if not own.any():
        return Draws.of_nothing(without.draws.count)
    nodes = vague.vague_founders(fitted, own, rng)
    chosen = rng.choice(fitted.draws.count, without.draws.count, p=fitted.weights)
    return Draws(nodes, fitted.values(nodes)[:, chosen])


def _exact_tail(
    without: Posterior, draws: Draws, node: Ints, high: bool, rng: np.random.Generator
) -> TailArea | None:
    """The mid-p of one number, from its distribution function rather than from replicates.

    `high` says in which tail it lies, since only that one is worked out to full precision.
    """
    model = without.model
    (relation,) = model.stochastic_rows(model.mask(node))
    if relation.truncated or not relation.family.has_tails:
        return None
    simulated = vague.above(model, node) & model.stochastic & ~model.mask(draws.nodes)
    repeats = _REPEATS if simulated.any() else 1
    draws = draws.only(vague.above(model, node)).take(np.tile(np.arange(draws.count), repeats))
    args = (Ref(relation.target), *relation.args)
    terms = (
        Density(relation.distribution, args, "ccdf" if high else "cdf"),
        Density(relation.distribution, args, "density"),
    )
    logs = evaluate_expression(model, draws, call("c", *terms), 1, simulating(rng))[0].T
    with np.errstate(all="ignore"):
        side, mass = np.exp(logs).reshape(2, repeats, -1)
        if relation.family.discrete:
            side += mass / 2 if high else -mass / 2
        valid = (~np.isnan(side)).sum(axis=0)
        chances = np.nansum(side, axis=0) / valid
    weights = valid * (1 if without.weights is None else without.weights)
    tail = mean_chance(chances, without.chains, weights).doubled()
    # Far out, the average rests on a few draws and tends to be too small.
    return tail if tail.mcse < tail.p / 3 and tail.p > 1e-300 else None
