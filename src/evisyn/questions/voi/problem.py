"""From names in a user's questions to losses on draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.evidence.base import Evidence, usable
from evisyn.formats.project.voi_entries import Decision, VoiEntries
from evisyn.phrases import split_names
from evisyn.questions.voi.alternatives import Alternatives, alternatives
from evisyn.questions.voi.losses import Choice, Determinant, Loss, Variance, quadratic
from evisyn.questions.voi.net_benefit import people_affected

NET_BENEFIT = "net benefit"


@dataclass(frozen=True, eq=False)
class Estimation:
    """`targets` label the loss's values: the outputs, or one label for a joint loss.

    `is_variance` says that each is one quantity's variance, so that its root is an SD.
    """

    loss: Loss
    targets: list[str]
    names: list[str]
    outputs: Floats
    is_variance: bool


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
            outputs |= dict(zip(self.estimating.names, self.estimating.outputs, strict=True))
        return outputs


def problem_of(questions: VoiEntries, evidence: Evidence, warnings: list[str]) -> Problem:
    estimating = _estimation(questions, evidence, warnings)
    choosing = _choosing(questions.decision, evidence, warnings) if questions.decision else None
    return Problem(choosing, estimating)


def _estimation(
    questions: VoiEntries, evidence: Evidence, warnings: list[str]
) -> Estimation | None:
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
        return Estimation(Variance(outputs, chains), names, names, outputs, True) if names else None
    outputs = evidence.finite(names)
    loss: Loss
    if kind.startswith("determinant"):
        loss = Determinant(outputs, chains, power=1 if kind == "determinant" else 1 / len(names))
    else:
        loss = quadratic(outputs, _matrix(questions, len(names)), chains)
    label = f"{kind}({', '.join(questions.targets)})"
    return Estimation(loss, [label], names, outputs, is_variance=kind == "sum")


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
