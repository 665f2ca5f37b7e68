"""Everything that a user asked about the value of information, as plain values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.voi_questions import Questions, StudyEntry
from evisyn.inference.cuts import refuse_learning_through_cuts
from evisyn.inference.diagnostics import by_chain, convergence, mcse_of_mean
from evisyn.inference.tasks import Settings
from evisyn.questions.voi import problem
from evisyn.questions.voi.evppi import Check, Group, check, partial_values
from evisyn.questions.voi.evsi import Curve, curves, design_of
from evisyn.questions.voi.losses import Halvings, Loss, Values, centre
from evisyn.questions.voi.net_benefit import Optimum, Plan, optimum
from evisyn.questions.voi.problem import NET_BENEFIT, Choosing, Estimation
from evisyn.questions.voi.quantities import ModelQuantities, Quantities

# A standard error above this share of the EVPI calls for enough draws to reach the second.
TOO_ROUGH, ENOUGH = 0.1, 0.05
HEADLINES = 2
_MOST_CHECKS, _MOST_SWEPT = 6, 6


@dataclass(frozen=True, eq=False)
class Sweep:
    """A decision at each threshold. `chances` of being best have shape (options, thresholds)."""

    thresholds: Floats
    perfect: Values
    partial: dict[Group, Values]
    chances: Floats
    errors: Floats
    best: list[int]


@dataclass(frozen=True, eq=False)
class Decided:
    """The options' expected net benefits and chances of being best, on current evidence."""

    options: list[str]
    means: Values
    shortfalls: Values
    chances: Values
    threshold: float | None
    people: float | None
    sweep: Sweep | None


@dataclass(frozen=True, eq=False)
class Priced:
    """`unit` says what the plan's rate is paid for."""

    target: str
    unit: str
    plan: Plan
    best: Optimum


@dataclass(frozen=True, eq=False)
class StudyValue:
    name: str
    sizes: list[int]
    note: str
    learned: list[str]
    curves: dict[str, Curve]
    priced: list[Priced]


@dataclass(frozen=True, eq=False)
class Answers:
    """`perfect` and each of `partial` have a value for each target.

    `variances` names the targets whose loss is a variance. `considered` is how many parameters
    were screened to find those in `partial`. `restated` gives, for the first targets, the names
    that are only the target over again.
    """

    draws: int
    targets: list[str] = field(default_factory=list)
    variances: list[str] = field(default_factory=list)
    perfect: Values = field(default_factory=lambda: Values(np.empty(0), np.empty(0)))
    partial: dict[Group, Values] = field(default_factory=dict)
    considered: int = 0
    restated: dict[str, list[str]] = field(default_factory=dict)
    decided: Decided | None = None
    studies: list[StudyValue] = field(default_factory=list)
    checks: list[Callable[[], Check]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unmixed: bool = False


def answer(questions: Questions, quantities: Quantities, settings: Settings, most: int) -> Answers:
    """`most` bounds the parameters that are reported when the questions name none."""
    warnings: list[str] = []
    estimating = problem.estimation(questions, quantities, warnings)
    choosing = problem.choosing(questions.decision, quantities) if questions.decision else None
    parts = [part for part in (choosing, estimating) if part is not None]
    if not parts:
        return Answers(quantities.count, warnings=warnings)
    losses: list[Loss] = [part.loss for part in parts]
    targets = [NET_BENEFIT] * bool(choosing) + (estimating.targets if estimating else [])
    outputs = _outputs(choosing, estimating)
    groups, considered = problem.named_groups(questions.parameters, quantities), 0
    if not groups:
        names = [name for part in parts for name in part.names]
        stacked = np.array(list(outputs.values()))
        groups, considered = problem.default_groups(quantities, names, stacked, most)
    _refuse_cuts(quantities, (name for group in groups for name in group))
    studies = [
        _study(entry, questions, quantities, choosing, estimating, settings, warnings)
        for entry in questions.study
    ]
    found: dict[Group, Values] = {}
    column = _Columns(quantities, groups)
    for group, values in zip(groups, partial_values(losses, groups, column), strict=True):
        found[group] = _joined(values)
        settings.progress("Value of information", len(found) / len(groups))
    perfect = _joined([loss.perfect() for loss in losses])
    for group, learned in found.items():
        itself = np.isin(targets, group) & (np.arange(len(targets)) >= bool(choosing))
        learned.value[itself], learned.se[itself] = perfect.value[itself], perfect.se[itself]
    unmixed = _unmixed(outputs, quantities)
    return Answers(
        draws=quantities.count,
        targets=targets,
        variances=estimating.targets
        if estimating and questions.loss in ("variance", "sum")
        else [],
        perfect=perfect,
        partial=found,
        considered=considered,
        restated={target: quantities.restated(target) for target in targets[:HEADLINES]},
        decided=_decided(choosing, found, column) if choosing else None,
        studies=studies,
        checks=_checks(found, perfect, targets, outputs, column),
        warnings=[
            *unmixed,
            *warnings,
            *_doubts(targets, perfect, found, outputs, quantities.count),
        ],
        unmixed=bool(unmixed),
    )


def _refuse_cuts(quantities: Quantities, learned: Iterable[str]) -> None:
    if isinstance(quantities, ModelQuantities):
        refuse_learning_through_cuts(quantities.model, learned)


class _Columns:
    """Draws of the parameters, fetched in batches, since a model evaluates many as fast as one."""

    def __init__(self, quantities: Quantities, groups: Sequence[Group]) -> None:
        self.quantities = quantities
        self.names = list(dict.fromkeys(name for group in groups for name in group))
        self.held: dict[str, Floats] = {}

    def __call__(self, name: str) -> Floats:
        if name not in self.held:
            start = self.names.index(name)
            batch = self.names[start : start + max(10_000_000 // self.quantities.count, 1)]
            self.held = dict(zip(batch, self.quantities.finite(batch), strict=True))
        return self.held[name]


def _joined(parts: Sequence[Values]) -> Values:
    return Values(np.concatenate([p.value for p in parts]), np.concatenate([p.se for p in parts]))


def _outputs(choosing: Choosing | None, estimating: Estimation | None) -> dict[str, Floats]:
    """What is regressed, by name: each option against the best, closest first, then the targets."""
    outputs = {}
    if choosing:
        gains = choosing.loss.outputs
        best = int(choosing.net_benefits.mean(axis=1).argmax())
        for option in np.argsort(-np.maximum(gains, 0).mean(axis=1), kind="stable"):
            if option != best:
                label = f"{choosing.options[option]} minus {choosing.options[best]}"
                outputs[label] = gains[option]
    if estimating:
        outputs |= dict(zip(estimating.names, estimating.outputs, strict=True))
    return outputs


def _chances(net_benefits: Floats, chains: int) -> Values:
    """Options that tie in a draw share it."""
    best = net_benefits == net_benefits.max(axis=0)
    shares = best / best.sum(axis=0)
    return Values(shares.mean(axis=1), mcse_of_mean(shares, chains))


def _decided(choosing: Choosing, found: dict[Group, Values], column: _Columns) -> Decided:
    benefits, chains, swept = choosing.net_benefits, choosing.loss.chains, choosing.swept
    sweep = None
    if swept is not None:
        named = len(found) <= _MOST_SWEPT
        ranked = sorted(found, key=lambda group: -found[group].value[0])[:_MOST_SWEPT]
        groups = [group for group in ranked if named or found[group].value[0] > 0]
        chances = [_chances(swept.net_benefits(shift), chains) for shift in swept.shifts]
        sweep = Sweep(
            choosing.thresholds,
            swept.perfect(),
            {g: v for g, [v] in zip(groups, partial_values([swept], groups, column), strict=True)},
            np.array([chance.value for chance in chances]).T,
            np.array([chance.se for chance in chances]).T,
            [int(swept.net_benefits(shift).mean(axis=1).argmax()) for shift in swept.shifts],
        )
    means = Values(benefits.mean(axis=1), mcse_of_mean(centre(benefits), chains))
    gains = choosing.loss.outputs
    behind = Values(np.abs(gains.mean(axis=1)), mcse_of_mean(centre(gains), chains))
    now = _chances(benefits, chains)
    return Decided(choosing.options, means, behind, now, choosing.threshold, choosing.people, sweep)


def _study(
    entry: StudyEntry,
    questions: Questions,
    quantities: Quantities,
    choosing: Choosing | None,
    estimating: Estimation | None,
    settings: Settings,
    warnings: list[str],
) -> StudyValue:
    losses: list[Loss] = [part.loss for part in (choosing, estimating) if part]
    targets = [NET_BENEFIT] * bool(choosing) + (estimating.targets if estimating else [])
    payment = questions.payment if entry.has_costs else None
    paid = _paid_target(questions, quantities, estimating) if payment else None
    if payment and paid and estimating and payment.per_halving:
        row = estimating.targets.index(paid)
        losses.append(Halvings(estimating.loss.outputs[row : row + 1], quantities.chains))
    try:
        design = design_of(entry, quantities)
        progress = partial(settings.progress, f"Simulating {entry.name}")
        found = curves(entry, design, losses, quantities, settings.rng, progress)
        _refuse_cuts(quantities, design.learned)
    except InputError as error:
        raise InputError(str(error), Place(f'The study "{entry.name}"')) from None
    flat = [curve for part in found for curve in part]
    by_target = dict(zip(targets, flat, strict=False))
    offers = []
    if entry.has_costs and choosing and choosing.people:
        offers.append((NET_BENEFIT, "people", by_target[NET_BENEFIT], choosing.people))
    if payment and paid:
        unit = "per unit of variance" if questions.loss in ("variance", "sum") else "per unit"
        offers += [(paid, unit, by_target[paid], x) for x in payment.per_variance]
        offers += [(paid, "per halving", flat[-1], rate) for rate in payment.per_halving]
    if entry.has_costs and not offers:
        needs = "the population that it affects" if choosing else "a payment for one of the targets"
        warnings.append(
            f'The costs of "{entry.name}" were not weighed against its value. That needs {needs}.'
        )
    priced = []
    for target, unit, curve, rate in offers:
        per_n = (entry.cost_per_participant or 0) * design.arms
        plan = Plan(curve, rate, entry.fixed_cost or 0, per_n)
        priced.append(Priced(target, unit, plan, optimum(plan)))
    if any(each.best.at_edge for each in priced):
        warnings.append(
            f'The net benefit of "{entry.name}" is still rising at n = {max(entry.sizes):,}. '
            "Add larger sizes to find the best."
        )
    sizes = sorted(set(entry.sizes))
    return StudyValue(entry.name, sizes, design.note, design.learned, by_target, priced)


def _paid_target(
    questions: Questions, quantities: Quantities, estimating: Estimation | None
) -> str | None:
    """None if the payment is for a target that was not asked about."""
    assert questions.payment is not None
    if estimating is None:
        return None
    if questions.payment.per_halving and questions.loss not in ("variance", "sum"):
        raise InputError("A payment per halving needs the loss variance or sum.")
    if questions.payment.target is not None:
        names = quantities.names([questions.payment.target])
        if len(names) > 1:
            raise InputError(f"The payment's target must be one element, such as {names[0]}.")
        return names[0] if names[0] in estimating.targets else None
    if len(estimating.targets) > 1:
        raise InputError("There are several targets. Say which one the payment is for.")
    return estimating.targets[0]


def _checks(
    found: dict[Group, Values],
    perfect: Values,
    targets: list[str],
    outputs: dict[str, Floats],
    column: _Columns,
) -> list[Callable[[], Check]]:
    """The regressions behind the largest values for the first target that has any."""
    for number, target in enumerate(targets):
        others = (group for group in found if target not in group)
        ranked = sorted(others, key=lambda group: -found[group].value[number])[:_MOST_CHECKS]
        name = target if target in outputs else next(iter(outputs))
        if perfect.value[number] > 0:
            return [
                partial(check, group, np.array(list(map(column, group))), name, outputs[name])
                for group in ranked
            ]
    return []


def _unmixed(outputs: dict[str, Floats], quantities: Quantities) -> list[str]:
    """Our own fits have been diagnosed already, but draws from elsewhere have not."""
    if isinstance(quantities, ModelQuantities) or quantities.chains == 1:
        return []
    thin = max(quantities.count // 20_000, 1)
    chained = by_chain(np.array(list(outputs.values())), quantities.chains)[:, :, ::thin]
    rhat = np.nan_to_num(convergence(chained)[1])
    if rhat.max() < 1.1:
        return []
    name = list(outputs)[rhat.argmax()]
    return [f"The chains disagree about {name} (R-hat {rhat.max():.2f}), so they have not mixed."]


def _doubts(
    targets: list[str],
    perfect: Values,
    found: dict[Group, Values],
    outputs: dict[str, Floats],
    count: int,
) -> list[str]:
    doubts = []
    errors = np.max([perfect.se, *(values.se for values in found.values())], axis=0)
    shares = np.divide(errors, perfect.value, out=np.zeros(len(errors)), where=perfect.value > 0)
    if shares.max() > TOO_ROUGH:
        needed = count * (shares.max() / ENOUGH) ** 2 * 1.2
        step = 10 ** int(np.log10(needed) - 1)
        doubts.append(
            f"{count:,} draws are few for the value of information about {targets[shares.argmax()]}"
            f": standard errors reach {shares.max():.0%} of its EVPI. About "
            f"{int(-(-needed // step) * step):,} draws would bring them under {ENOUGH:.0%}."
        )
    wild = []
    for name, values in outputs.items():
        squares = centre(values[None])[0] ** 2
        if count >= 500 and squares.max() > 0.25 * squares.sum():
            wild.append(name)
    if wild:
        doubts.append(
            f"One draw gives over a quarter of the variance of {', '.join(wild[:5])}, so the "
            "value of information is unstable. The variance may be infinite: try a log scale."
        )
    return doubts
