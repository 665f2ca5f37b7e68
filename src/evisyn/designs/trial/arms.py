"""Construction steps within an arm: from its patients' risks to the counts that were reported."""

from dataclasses import replace
from functools import reduce
from operator import add

from evisyn.designs.beliefs import UNIFORM, Prior, read_number, read_prior
from evisyn.designs.trial.checks import ACCURACIES, accuracy_prior
from evisyn.designs.trial.diagram import Diagram, Term, call, constant, mixture, shifted, weighted
from evisyn.designs.trial.estimands import groups, loss_strata
from evisyn.designs.trial.flow import ARMS, Cohort, arm_cohorts, deviations
from evisyn.formats.project.trial_file import Credibility, Trial

_RATES = {"withdrew": "withdrawal rate", "crossed_over": "crossover rate"}
# Two cohorts with this prior add as many imagined events as one arm with a uniform prior.
PART_OF_ARM = Prior("beta", 0.5, 0.5)
_ANY_PROGNOSIS = Prior("lognormal", 0, 2.5)


def proportion(belief: float | str | None) -> Prior:
    return UNIFORM if belief is None else read_prior(belief, "proportion")


class ArmSteps:
    def __init__(self, trial: Trial, estimand: str) -> None:
        self.trial, self.estimand, self.diagram = trial, estimand, Diagram()
        self.risk = f"risk of {trial.outcome}"
        self.whole = {key: arm_cohorts(trial, key)[0] for key in ARMS}
        self.groups = {key: groups(trial, key, estimand) for key in ARMS}
        weight = (trial.credibility or Credibility()).weight
        self.weight = 1.0 if weight is None else read_number(weight, "proportion")

    def _ratios(self, *entries: tuple[str, str, str, float | str | None]) -> list[Term]:
        return [
            self.diagram.parameter(id, label, level, read_prior(belief, "ratio"), assumption=True)
            for id, label, level, belief in entries
            if belief is not None
        ]

    def _study(self, cohort: Cohort) -> tuple[str, str, str]:
        return f"study_{cohort.slug}", f"study {self.risk} for {cohort.name}", "study"

    def _count(self, cohort: Cohort, n: int, chance: Term) -> None:
        if cohort.n is not None:
            label = f"number of {cohort.name}"
            self.diagram.observe(f"count_{cohort.slug}", label, "study", cohort.n, n, chance)

    def _rates(self, whole: Cohort, parts: list[Cohort]) -> list[Term]:
        """Each part's share of what the earlier ones leave, under a uniform Dirichlet prior."""
        rates, n = [], whole.n or 0
        for index, part in enumerate(parts):
            belief = deviations(self.trial.arm(whole.arm))[part.adherence].rate
            prior = Prior("beta", 1, len(parts) - index) if belief is None else proportion(belief)
            label = f"{_RATES[part.adherence]} in {'the other ' * index}{whole.name}"
            rate = self.diagram.parameter(
                f"rate_{part.slug}", label, "study", prior, assumption=part.n is None
            )
            self._count(part, n, rate)
            rates.append(rate)
            n -= part.n or 0
        return rates

    # Study level: imbalance and loss

    def _unmixed(self, id: str, label: str, risk: Term, share: Term, log_ratio: Term) -> Term:
        """The risk r that gives `risk` when a `share` of patients have r's odds times a ratio."""
        excess = call("exp", log_ratio) - 1
        linear = (share - risk) * excess + 1
        root = call("sqrt", linear * linear + 4 * (1 - share) * excess * risk)
        return self.diagram.define(id, label, "study", 2 * risk / (linear + root))

    def _in_arm(self, risk: Term, key: str, *, reverse: bool = False) -> Term:
        """Baseline imbalance: a risk at the target's mix of a risk factor, moved to an arm's."""
        given = self.trial.imbalance
        if given is None:
            return risk
        shares = {arm: read_number(getattr(given, arm), "proportion") for arm in ARMS}
        sizes = {arm: self.trial.arm(arm).n for arm in ARMS}
        pooled = sum(shares[arm] * sizes[arm] for arm in ARMS) / sum(sizes.values())
        target = pooled if given.target is None else read_number(given.target, "proportion")
        before, after = map(constant, (shares[key], target) if reverse else (target, shares[key]))
        label = f"odds ratio of {self.trial.outcome} with {given.factor}"
        (effect,) = self._ratios(("log_risk_factor", label, "study", given.odds_ratio))
        label = f"{self.diagram.nodes[risk.parents[0]].label}, without {given.factor}"
        without = self._unmixed(f"without_factor_{key}", label, risk, before, effect)
        return mixture(after, shifted(without, effect), without)

    def _moved(self, key: str, risks: list[Term], shares: list[Term], average: Term) -> list[Term]:
        """Risks for an arm's groups that have a new average, and the same odds ratios."""
        moved: list[Term] = []
        for index in range(len(risks) - 1, 0, -1):
            part, before = self.groups[key][index], reduce(add, shares[:index])
            ratio = call("logit", risks[index]) - call(
                "logit", weighted(shares[:index], risks[:index]) / before if index > 1 else risks[0]
            )
            id, label = (
                part.slug,
                f"odds ratio of {self.trial.outcome}, {part.name} versus others",
            )
            ratio = self.diagram.define(f"log_contrast_{id}", label, "study", ratio)
            label = f"study {self.risk} for all but {part.name}"
            share = shares[index] / (before + shares[index]) if moved else shares[index]
            average = self._unmixed(f"study_not_{id}", label, average, share, ratio)
            moved.insert(0, shifted(average, ratio))
        return [average, *moved]

    def _loss(self, cohort: Cohort) -> tuple[Term, Term] | None:
        """The share lost, and the log odds ratio of the outcome in them."""
        if not cohort.lost:
            return None
        id, name, key = cohort.slug, cohort.name, cohort.arm
        rate = self.diagram.parameter(
            f"rate_{id}_lost", f"rate of loss in {name}", "study", UNIFORM
        )
        label = f"number lost to follow-up in {name}"
        self.diagram.observe(f"count_{id}_lost", label, "study", cohort.lost, cohort.n or 0, rate)
        label = (
            f"odds ratio of {self.trial.outcome}, lost versus followed, in {self.whole[key].name}"
        )
        belief = self.trial.arm(key).odds_ratio_if_lost or 1
        [log_ratio] = self._ratios((f"log_imor_{key}", label, "study", belief))
        return rate, log_ratio

    @staticmethod
    def _followed(cohort: Cohort) -> Cohort:
        if not cohort.lost:
            return cohort
        name = f"patients who were followed up in {cohort.name}"
        return replace(cohort, id=f"{cohort.id}/followed", name=name)

    def _from_followed(self, arm: Cohort, names: tuple[str, str, str]) -> Term:
        """With no stated prior, the root is the risk that an arm's outcomes measure."""
        diagram = self.diagram
        if not arm.lost and not self.trial.imbalance:
            risk = diagram.parameter(*names, UNIFORM)
            self._record(arm, diagram.define(*self._study(arm), risk))
            return risk
        rest, *apart = loss_strata(self.trial, arm, "itt") or [arm]
        risk = self._with_lost(rest, PART_OF_ARM if apart else UNIFORM)
        for part, rate in reversed(list(zip(apart, self._rates(arm, apart), strict=True))):
            risk = mixture(rate, self._with_lost(part, PART_OF_ARM), risk)
        if apart:
            risk = diagram.define(*self._study(arm), risk)
        return diagram.define(*names, self._in_arm(risk, arm.arm, reverse=True))

    def _with_lost(self, cohort: Cohort, prior: Prior) -> Term:
        """A cohort's risk, from a root for those of its patients who were followed up."""
        risk = self.diagram.parameter(*self._study(self._followed(cohort)), prior)
        self._record(cohort, risk)
        if loss := self._loss(cohort):
            mixed = mixture(loss[0], shifted(risk, loss[1]), risk)
            return self.diagram.define(*self._study(cohort), mixed)
        return risk

    def _by_loss_stratum(self, group: Cohort, risk: Term) -> list[tuple[Cohort, Term]]:
        """Cohorts, and risks for them that average to the group's."""
        rest, *apart = loss_strata(self.trial, group, self.estimand) or [group]
        found = []
        for index, (part, rate) in enumerate(zip(apart, self._rates(group, apart), strict=True), 1):
            label = f"odds ratio of {self.trial.outcome}, {part.name} versus the others"
            ratio = self.diagram.parameter(f"log_odds_{part.slug}", label, "study", _ANY_PROGNOSIS)
            id, label, _ = self._study(rest)
            if index < len(apart):
                id, label = f"{id}_{index}", f"{label}, with {apart[index].name}"
            risk = self._unmixed(id, label, risk, rate, ratio)
            found.append((part, self.diagram.define(*self._study(part), shifted(risk, ratio))))
        return [(rest, risk), *found]

    # Effective level

    def _outcomes(self, key: str, risks: list[Term], shares: list[Term]) -> None:
        """Each patient enters once: in a group with its own count, or in the arm's remainder."""
        whole, unknown = self.whole[key], []
        events, followed = whole.events or 0, whole.followed or 0
        for index, group in enumerate(self.groups[key]):
            average = self.diagram.define(*self._study(group), risks[index])
            for part, risk in self._by_loss_stratum(group, average):
                if loss := self._loss(part):
                    risk = self._unmixed(*self._study(self._followed(part))[:2], risk, *loss)
                if part.events is None:
                    unknown.append((shares[index] * (1 - loss[0]) if loss else shares[index], risk))
                else:
                    self._record(part, risk)
                    events, followed = events - part.events, followed - (part.followed or 0)
        if unknown:
            risk = weighted(*zip(*unknown, strict=True))
            if followed != whole.n:
                risk /= reduce(add, (share for share, _ in unknown))
            if followed != whole.followed:
                whole = replace(whole, id=f"{key}/others", name=f"the other {whole.name}")
            risk = self.diagram.define(*self._study(self._followed(whole)), risk)
            self._record(replace(whole, n=followed + whole.lost, events=events), risk)

    def _record(self, cohort: Cohort, risk: Term) -> None:
        """Misclassification, and then the evidence."""
        id, arm = cohort.slug, self.trial.arm(cohort.arm)
        if errors := arm.misclassification or self.trial.misclassification:
            suffix, where = (
                (f"_{cohort.arm}", f" on {arm.name}") if arm.misclassification else ("", "")
            )
            accuracy = []
            for kind in ACCURACIES:
                label = f"{kind} of {self.trial.outcome} assessment{where}"
                prior = accuracy_prior(errors, kind)
                term = self.diagram.parameter(
                    kind + suffix, label, "effective", prior, assumption=True
                )
                if study := getattr(errors, f"{kind}_study"):
                    names = f"count_{kind}{suffix}", f"study of the {label}", "effective"
                    self.diagram.observe(*names, study.correct, study.n, term)
                accuracy.append(term)
            risk = mixture(risk, accuracy[0], 1 - accuracy[1])
        label = f"recorded {self.risk} for {cohort.name}"
        recorded = self.diagram.define(f"recorded_{id}", label, "effective", risk)
        names = f"events_{id}", f"{self.trial.outcome} among {cohort.name}", "effective"
        self.diagram.observe(
            *names, cohort.events or 0, cohort.followed or 0, recorded, self.weight
        )
