"""What one study is worth at each size, and whether it repays its cost."""

from dataclasses import dataclass
from functools import partial

from evisyn.errors import InputError, Place
from evisyn.evidence.base import Evidence
from evisyn.formats.project.voi_entries import Payment, StudyEntry
from evisyn.inference.settings import Settings
from evisyn.questions.voi.evsi import Curve, curves
from evisyn.questions.voi.losses import Halvings
from evisyn.questions.voi.net_benefit import Optimum, Plan, optimum
from evisyn.questions.voi.problem import NET_BENEFIT, Estimation, Problem
from evisyn.questions.voi.studies import BuiltIn, Design, Function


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


def study_value(
    entry: StudyEntry,
    problem: Problem,
    payment: Payment | None,
    evidence: Evidence,
    settings: Settings,
    warnings: list[str],
) -> StudyValue:
    choosing, estimating, losses = problem.choosing, problem.estimating, problem.losses
    paid = None
    if payment and estimating and entry.has_costs:
        paid = _paid_target(payment, evidence, estimating)
    if payment and paid and estimating and payment.per_halving:
        row = estimating.targets.index(paid)
        losses.append(Halvings(estimating.loss.outputs[row : row + 1], evidence.chains))
    try:
        design = _design(entry, evidence)
        progress = partial(settings.progress, f"Simulating {entry.name}")
        found = curves(entry, design, losses, evidence, settings.rng, progress)
        evidence.check_learnable(design.learned)
    except InputError as error:
        raise InputError(str(error), Place(f'The study "{entry.name}"')) from None
    flat = [curve for part in found for curve in part]
    by_target = dict(zip(problem.targets, flat, strict=False))
    offers = []
    if entry.has_costs and choosing and choosing.people:
        offers.append((NET_BENEFIT, "people", by_target[NET_BENEFIT], choosing.people))
    if payment and paid and estimating:
        unit = "per unit of variance" if estimating.is_variance else "per unit"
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


def _paid_target(payment: Payment, evidence: Evidence, estimating: Estimation) -> str | None:
    """None if the payment is for a target that was not asked about, or has no variance."""
    if payment.per_halving and not estimating.is_variance:
        raise InputError("A payment per halving needs the loss variance or sum.")
    if payment.target is not None:
        names = evidence.names([payment.target])
        if len(names) > 1:
            raise InputError(f"The payment's target must be one element, such as {names[0]}.")
        return names[0] if names[0] in estimating.targets else None
    if len(estimating.targets) > 1:
        raise InputError("There are several targets. Say which one the payment is for.")
    return None if estimating.scored else estimating.targets[0]


def _design(entry: StudyEntry, evidence: Evidence) -> Design:
    if entry.model is None and entry.source is None:
        return (Function if entry.design is None else BuiltIn)(entry, evidence)
    # These bring in the whole BUGS compiler.
    from evisyn.questions.voi.fragments import Fragment
    from evisyn.questions.voi.more_data import MoreData

    return (MoreData if entry.model is None else Fragment)(entry, evidence)
