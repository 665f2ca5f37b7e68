"""Everything that a user asked about the value of information, as plain values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.evidence.base import MIN_DRAWS, Columns, Evidence
from evisyn.formats.project.voi_entries import VoiEntries
from evisyn.inference.settings import Settings
from evisyn.questions.voi.decision import Decided, decide
from evisyn.questions.voi.evppi import Group, RegressionCheck, check, partial_values
from evisyn.questions.voi.groups import Screened, default_groups, named_groups, shrunk
from evisyn.questions.voi.losses import Values
from evisyn.questions.voi.problem import problem_of
from evisyn.questions.voi.study_value import StudyValue, study_value
from evisyn.report.answer import HEADLINES

# A standard error above this share of the EVPI calls for enough draws to reach the second.
_TOO_ROUGH, _ENOUGH = 0.1, 0.05
_MOST_CHECKS = 6


@dataclass(frozen=True, eq=False)
class Valuation:
    """`perfect` and each of `partial` have a value for each target.

    `variances` names the targets whose loss is a variance. `considered` is how many parameters
    were screened to find those in `partial`. `restated` gives, for the first targets, the names
    that are only the target over again, and `past` those that no new study could inform.
    `scored` names the quantity behind each target that is a normal score, and `unscored` has that
    quantity's own EVPI and error, if it has any.
    """

    draws: int
    targets: list[str] = field(default_factory=list)
    variances: list[str] = field(default_factory=list)
    perfect: Values = field(default_factory=lambda: Values(np.empty(0), np.empty(0)))
    partial: dict[Group, Values] = field(default_factory=dict)
    considered: int = 0
    restated: dict[str, list[str]] = field(default_factory=dict)
    past: frozenset[str] = frozenset()
    scored: dict[str, str] = field(default_factory=dict)
    unscored: dict[str, tuple[float, float] | None] = field(default_factory=dict)
    decided: Decided | None = None
    studies: list[StudyValue] = field(default_factory=list)
    checks: list[Callable[[], RegressionCheck]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unmixed: tuple[str, ...] = ()


def valued(questions: VoiEntries, evidence: Evidence, settings: Settings) -> Valuation:
    if evidence.count < MIN_DRAWS:
        raise InputError(
            f"There are {evidence.count} draws. The value of information needs at least "
            f"{MIN_DRAWS}, and usually thousands."
        )
    warnings: list[str] = []
    count, tailed = evidence.count, evidence.tailed(evidence.names(questions.targets), settings)
    evidence, problem = tailed.evidence, problem_of(questions, tailed, warnings)
    if not problem.parts:
        return Valuation(count, warnings=warnings)
    choosing, estimating = problem.choosing, problem.estimating
    scored = estimating.scored if estimating else {}
    targets, outputs = problem.targets, problem.outputs
    named = named_groups(questions.parameters, evidence)
    screened = Screened(named) if named else default_groups(evidence, problem)
    groups, fresh = screened.groups, screened.fresh
    column = Columns(evidence, (name for group in groups for name in group))
    evidence.check_learnable(column.names)
    studies = [
        study_value(entry, problem, questions.payment, evidence, settings, warnings)
        for entry in questions.study
    ]
    found: dict[Group, Values] = {}
    halved = [loss.at(fresh) for loss in problem.losses] if screened.doubtful else []
    doubtful = [group for group in groups if group in screened.doubtful]
    sure = [group for group in groups if group not in screened.doubtful]
    values = chain(
        partial_values(problem.losses, sure, column),
        partial_values(halved, doubtful, lambda name: column(name)[fresh]),
    )
    for group, each in zip([*sure, *doubtful], values, strict=True):
        found[group] = _joined(each)
        settings.progress("Value of information", len(found) / len(groups))
    found.update(zip(doubtful, shrunk([found[group] for group in doubtful]), strict=True))
    perfect = _joined([loss.perfect() for loss in problem.losses])
    for at, target in enumerate(targets):
        if target in tailed.variances:
            perfect.se[at] = tailed.variances[target][1]
    quantities = [scored.get(target, target) for target in targets]
    for group, learned in found.items():
        # A state that no draw met may still be worth about one draw's share.
        np.maximum(learned.se, perfect.value / count, out=learned.se)
        itself = np.isin(quantities, group) & (np.arange(len(targets)) >= bool(choosing))
        learned.value[itself], learned.se[itself] = perfect.value[itself], perfect.se[itself]
    unmixed = evidence.unmixed(outputs)
    return Valuation(
        draws=count,
        targets=targets,
        variances=estimating.targets if estimating and estimating.is_variance else [],
        perfect=perfect,
        partial=found,
        considered=screened.considered,
        restated={t: evidence.restated(scored.get(t, t)) for t in targets[:HEADLINES]},
        scored=scored,
        unscored={name: tailed.variances.get(name) for name in scored.values()},
        past=evidence.past(column.names, [n for part in problem.parts for n in part.names]),
        decided=decide(choosing, found, column) if choosing else None,
        studies=studies,
        checks=_checks(found, perfect, targets, outputs, column, scored),
        warnings=[
            *warnings,
            *_doubts(targets, perfect, found, count),
        ],
        unmixed=tuple(unmixed),
    )


def _joined(parts: Sequence[Values]) -> Values:
    return Values(np.concatenate([p.value for p in parts]), np.concatenate([p.se for p in parts]))


def _checks(
    found: dict[Group, Values],
    perfect: Values,
    targets: list[str],
    outputs: dict[str, Floats],
    column: Columns,
    scored: dict[str, str],
) -> list[Callable[[], RegressionCheck]]:
    """The regressions behind the largest values for the first target that has any."""
    for number, target in enumerate(targets):
        others = (group for group in found if scored.get(target, target) not in group)
        ranked = sorted(others, key=lambda group: -found[group].value[number])[:_MOST_CHECKS]
        name = target if target in outputs else next(iter(outputs))
        if perfect.value[number] > 0:
            return [
                partial(check, group, np.array(list(map(column, group))), name, outputs[name])
                for group in ranked
            ]
    return []


def _doubts(
    targets: list[str],
    perfect: Values,
    found: dict[Group, Values],
    count: int,
) -> list[str]:
    doubts = []
    errors = np.max([perfect.se, *(values.se for values in found.values())], axis=0)
    shares = np.divide(errors, perfect.value, out=np.zeros(len(errors)), where=perfect.value > 0)
    if shares.max() > _TOO_ROUGH:
        needed = count * (shares.max() / _ENOUGH) ** 2 * 1.2
        step = 10 ** int(np.log10(needed) - 1)
        doubts.append(
            f"{count:,} draws are few for the value of information about {targets[shares.argmax()]}"
            f": standard errors reach {shares.max():.0%} of its EVPI. About "
            f"{int(-(-needed // step) * step):,} draws would bring them under {_ENOUGH:.0%}."
        )
    return doubts
