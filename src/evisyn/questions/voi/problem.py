"""From names in a user's questions to losses on draws."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.evidence.base import Evidence, Tailed, usable
from evisyn.formats.project.voi_entries import Decision, VoiEntries
from evisyn.numerics.convergence import normal_scores
from evisyn.phrases import listed, split_names
from evisyn.questions.voi.alternatives import Alternatives, alternatives
from evisyn.questions.voi.losses import Choice, Determinant, Loss, Variance, quadratic
from evisyn.questions.voi.net_benefit import people_affected

NET_BENEFIT = "net benefit"


@dataclass(frozen=True, eq=False)
class Estimation:
    """`targets` label the loss's values: the outputs, or one label for a joint loss.

    `is_variance` says that each is one quantity's variance, so that its root is an SD. `scored`
    maps the label of a quantity's normal scores, which stand in for it, to its name.
    """

    loss: Loss
    targets: list[str]
    names: list[str]
    outputs: Floats
    is_variance: bool
    scored: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Choosing(Alternatives):
    """`loss` is at the main threshold, and `swept` at each of `thresholds`."""

    loss: Choice
    threshold: float | None
    thresholds: Floats
    swept: Choice | None
    people: float | None


@dataclass(frozen=True, eq=False)
class Problem:
    """What the information is for: a decision, some estimates, or both, in that order."""

    choosing: Choosing | None
    estimating: Estimation | None

    @property
    def parts(self) -> list[Choosing | Estimation]:
        return [part for part in (self.choosing, self.estimating) if part]

    @property
    def losses(self) -> list[Loss]:
        return [part.loss for part in self.parts]

    @property
    def targets(self) -> list[str]:
        estimated = self.estimating.targets if self.estimating else []
        return [NET_BENEFIT, *estimated] if self.choosing else estimated

    @property
    def outputs(self) -> dict[str, Floats]:
        """What is regressed, by name: each option against the best, closest first; then the
        targets."""
        outputs = {}
        if self.choosing:
            gains, options = self.choosing.loss.outputs, self.choosing.options
            best = int(self.choosing.net_benefits.mean(axis=1).argmax())
            for option in np.argsort(-np.maximum(gains, 0).mean(axis=1), kind="stable"):
                if option != best:
                    name = f"{NET_BENEFIT} ({options[option]} minus {options[best]})"
                    outputs[name] = gains[option]
        if self.estimating:
            estimating = self.estimating
            labels = estimating.targets if estimating.scored else estimating.names
            outputs |= dict(zip(labels, estimating.outputs, strict=True))
        return outputs


def problem_of(questions: VoiEntries, tailed: Tailed, warnings: list[str]) -> Problem:
    evidence, estimating = tailed.evidence, _estimation(questions, tailed, warnings)
    choosing = _choosing(questions.decision, evidence, warnings) if questions.decision else None
    return Problem(choosing, estimating)


def _estimation(questions: VoiEntries, tailed: Tailed, warnings: list[str]) -> Estimation | None:
    evidence = tailed.evidence
    names = evidence.names(questions.targets)
    if not names:
        return None
    chains, kind = evidence.chains, questions.loss
    if kind == "variance":
        outputs = evidence.values(names)
        fine = usable(outputs)
        if not fine.all():
            lost = [name for name, kept in zip(names, fine, strict=True) if not kept]
            warnings.append(
                f"The value of information leaves out {', '.join(lost[:5])}"
                f"{' and others' * (len(lost) > 5)}: some draws are undefined, infinite or vast."
            )
            names, outputs = [name for name in names if name not in lost], outputs[fine]
        return _variances(names, outputs, tailed, warnings) if names else None
    outputs = evidence.finite(names)
    for name, fault in tailed.faults.items():
        warnings.append(
            f"The {kind} loss is left out, because it needs the variance of {name}, and {fault}. "
            "The loss `variance` has a robust scale for such a target."
        )
        return None
    loss: Loss
    if kind.startswith("determinant"):
        loss = Determinant(outputs, chains, power=1 if kind == "determinant" else 1 / len(names))
    else:
        loss = quadratic(outputs, _matrix(questions, len(names)), chains)
    label = f"{kind}({', '.join(questions.targets)})"
    return Estimation(loss, [label], names, outputs, is_variance=kind == "sum")


def _variances(
    names: list[str], outputs: Floats, tailed: Tailed, warnings: list[str]
) -> Estimation:
    faults, labels = {n: x for n, x in tailed.faults.items() if n in names}, list(names)
    scored = {f"the normal score of {name}": name for name in faults}
    for row, name in enumerate(names):
        # The weighted draws know a variance better than their resample does.
        if name in tailed.variances:
            outputs[row] *= np.sqrt(tailed.variances[name][0] / outputs[row].var())
    for label, name in scored.items():
        row = names.index(name)
        labels[row], outputs[row] = label, normal_scores(outputs[row][None]).ravel()
    if faults:
        warnings.append(
            f"For {listed(list(faults))}, {next(iter(faults.values()))}. So the value of learning "
            "parameters, or of a study, is on a robust scale: the normal score, which is each "
            "draw's rank as a standard normal quantile. No payment can be put on that scale."
        )
    loss = Variance(outputs, tailed.evidence.chains)
    return Estimation(loss, labels, names, outputs, True, scored)


def _matrix(questions: VoiEntries, size: int) -> Floats:
    shape = (size, size) if questions.loss == "quadratic" else (size,)
    try:
        weights = np.ones(size) if questions.weights is None else np.array(questions.weights)
        weights = weights.reshape(shape)
    except ValueError:
        raise InputError(
            f"With {size} targets, the {questions.loss} loss needs "
            f"{' x '.join(map(str, shape))} weights."
        ) from None
    if questions.loss == "sum":
        return np.outer(weights, weights)
    return np.diag(weights) if questions.loss == "trace" else weights


def _choosing(decision: Decision, evidence: Evidence, warnings: list[str]) -> Choosing:
    found = alternatives(decision, evidence, warnings)
    benefits, effects = found.net_benefits, found.effects
    swept, thresholds = None, np.empty(0)
    if effects is not None and decision.threshold is not None:
        shown = decision.thresholds or _usual_thresholds(decision.threshold, benefits, effects)
        thresholds = np.unique([*shown, decision.threshold])
        shifts = (thresholds - decision.threshold).tolist()
        swept = Choice(benefits, evidence.chains, effects=effects, shifts=shifts)
    people = decision.population and people_affected(
        decision.population, decision.horizon, decision.discount
    )
    loss, read = Choice(benefits, evidence.chains), (found.options, found.names, benefits, effects)
    return Choosing(*read, loss, decision.threshold, thresholds, swept, people)


def _usual_thresholds(main: float, benefits: Floats, effects: Floats) -> list[float]:
    """Up to 2.5 times the main one, with those where the best option changes: the value peaks
    there, and an even grid would cut off the peak."""
    thresholds = np.arange(26) * main / 10
    levels, slopes = benefits.mean(axis=1), effects.mean(axis=1)
    best = (levels + np.outer(thresholds - main, slopes)).argmax(axis=1)
    switches = [
        main + (levels[old] - levels[new]) / (slopes[new] - slopes[old])
        for old, new in pairwise(best)
        if slopes[new] > slopes[old]
    ]
    return [*thresholds, *(float(f"{switch:.4g}") for switch in switches)]


def group_members(item: str | Sequence[str]) -> list[str]:
    parts = split_names(item) if isinstance(item, str) else item
    return [part.strip() for part in parts if part.strip()]
