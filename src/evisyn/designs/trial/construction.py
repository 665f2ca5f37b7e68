"""Construction steps: from the finished patient flow to the influence diagram of one estimand.

Vague priors sit on the trial's own risks, and the target population is reached from there. On the
population's risks they would pull each bias term, which no data oppose, away from its own prior.
"""

from dataclasses import replace
from functools import reduce
from operator import add

from evisyn.designs.beliefs import UNIFORM, Prior, read_number, read_prior
from evisyn.designs.trial.checks import ACCURACIES, accuracy_prior
from evisyn.designs.trial.diagram import Diagram, Term, call, constant
from evisyn.designs.trial.estimands import groups, loss_strata
from evisyn.designs.trial.flow import ARMS, BASELINE, Cohort, arm_cohorts, deviations
from evisyn.formats.project.trial_file import Credibility, Patient, Priors, Selection, Trial

_RATES = {"withdrew": "withdrawal rate", "crossed_over": "crossover rate"}
# Two cohorts with this prior add as many imagined events as one arm with a uniform prior.
_PART_OF_ARM = Prior("beta", 0.5, 0.5)
_ANY_PROGNOSIS = Prior("lognormal", 0, 2.5)


def influence_diagram(trial: Trial, estimand: str = "itt") -> Diagram:
    """The model of one estimand: `itt`, `complier` or `thomas`."""
    return _Builder(trial, estimand).build()


def _mixture(share: Term, yes: Term, no: Term) -> Term:
    return share * yes + (1 - share) * no


def _shifted(risk: Term, log_odds_ratio: Term) -> Term:
    return call("ilogit", call("logit", risk) + log_odds_ratio)


def _proportion(belief: float | str | None) -> Prior:
    return UNIFORM if belief is None else read_prior(belief, "proportion")


def _slug(cohort: Cohort) -> str:
    return cohort.id.replace("/", "_")


class _Builder:
    def __init__(self, trial: Trial, estimand: str) -> None:
        self.trial, self.estimand, self.diagram = trial, estimand, Diagram()
        self.priors = trial.priors or Priors()
        self.risk = f"risk of {trial.outcome}"
        self.among = " among compliers" if estimand == "complier" else ""
        self.whole = {key: arm_cohorts(trial, key)[0] for key in ARMS}
        self.groups = {key: groups(trial, key, estimand) for key in ARMS}
        credibility, selection = trial.credibility or Credibility(), trial.selection or Selection()
        weight = credibility.weight
        self.weight = 1.0 if weight is None else read_number(weight, "proportion")
        self.prognosis = self._ratios(
            ("log_selection", f"odds ratio of {trial.outcome}, trial versus target population",
             "study", selection.risk_odds_ratio),
        )  # fmt: skip
        self.distortion = self._ratios(
            ("log_effect_modification", "ratio of treatment odds ratios, trial versus target "
             "population", "study", selection.effect_ratio),
            ("log_bias", "ratio of the reported odds ratio to the true one",
             "study", credibility.bias),
        )  # fmt: skip

    def _ratios(self, *entries: tuple[str, str, str, float | str | None]) -> list[Term]:
        return [
            self.diagram.parameter(id, label, level, read_prior(belief, "ratio"), assumption=True)
            for id, label, level, belief in entries
            if belief is not None
        ]

    def build(self) -> Diagram:
        priors = self.priors
        stated = (priors.control_risk, priors.experimental_risk, priors.odds_ratio)
        if self.estimand == "itt" and stated == (None, None, None):
            risks = {key: self._from_followed(self.whole[key]) for key in ARMS}
        else:
            risks = self._treatment_risks()
            shares = self._strata() if self.estimand == "complier" else {}
            for key in ARMS:
                if shares:
                    self._outcomes(key, self._by_stratum(key, risks, shares), [])
                else:
                    self._outcomes(key, self._by_treatment(key, risks), self._split(key))
        self._population(risks)
        return self.diagram

    # Population and patient levels

    def _treatment(self, key: str, *, in_trial: bool) -> tuple[str, str, str]:
        """The id, label and level of a treatment's risk: one node, unless something shifts it."""
        name = "baseline care" if key == BASELINE else self.trial.arm(key).name
        words = f"{self.risk} {'if assigned to' if self.estimand == 'itt' else 'on'} {name}"
        if in_trial and (self.prognosis or (self.distortion and key == "experimental")):
            return f"trial_risk_{key}", f"study {words}{self.among}", "study"
        return f"risk_{key}", f"population {words}{self.among}", "population"

    def _treatment_risks(self) -> dict[str, Term]:
        diagram, priors = self.diagram, self.priors
        control = diagram.parameter(
            *self._treatment("control", in_trial=True), _proportion(priors.control_risk)
        )
        names = self._treatment("experimental", in_trial=True)
        if priors.odds_ratio is None:
            treated = diagram.parameter(*names, _proportion(priors.experimental_risk))
        else:
            label = f"population odds ratio of {self.trial.outcome}{self.among}"
            prior = read_prior(priors.odds_ratio, "ratio")
            effect = diagram.parameter("log_odds_ratio", label, "population", prior)
            treated = diagram.define(
                *names, _shifted(control, reduce(add, self.distortion, effect))
            )
        risks = {"experimental": treated, "control": control}
        if any(part.treatment == BASELINE for key in ARMS for part in self.groups[key]):
            risks[BASELINE] = diagram.parameter(
                *self._treatment(BASELINE, in_trial=True),
                _proportion(priors.baseline_care_risk),
                assumption=True,
            )
        return risks

    def _population(self, risks: dict[str, Term]) -> None:
        """Selection and credibility; then the effects, and the patient's own risks."""
        diagram, population = self.diagram, []
        for key in ARMS:
            shifts, risk = self.prognosis + self.distortion * (key == "experimental"), risks[key]
            if shifts:
                risk = call("ilogit", call("logit", risk) - reduce(add, shifts))
            population.append(diagram.define(*self._treatment(key, in_trial=False), risk))
        treated, control = population
        effect = call("logit", treated) - call("logit", control)
        for id, term in (
            ("risk_difference", treated - control),
            ("risk_ratio", treated / control),
            ("odds_ratio", call("exp", effect)),
        ):
            diagram.define(id, id.replace("_", " "), "population", term)
        own = (self.trial.patient or Patient()).baseline_risk
        names = {
            key: (
                f"patient_risk_{key}",
                f"patient's {self.risk} on {self.trial.arm(key).name}",
                "patient",
            )
            for key in ARMS
        }
        if own is None:
            diagram.define(*names["control"], control)
            diagram.define(*names["experimental"], treated)
        else:
            baseline = diagram.parameter(*names["control"], _proportion(own), assumption=True)
            on_treatment = diagram.define(*names["experimental"], _shifted(baseline, effect))
            label = "patient's risk difference"
            diagram.define("patient_risk_difference", label, "patient", on_treatment - baseline)

    # Study level: adherence

    def _study(self, cohort: Cohort) -> tuple[str, str, str]:
        return f"study_{_slug(cohort)}", f"study {self.risk} for {cohort.name}", "study"

    def _count(self, cohort: Cohort, n: int, chance: Term) -> None:
        if cohort.n is not None:
            label = f"number of {cohort.name}"
            self.diagram.observe(f"count_{_slug(cohort)}", label, "study", cohort.n, n, chance)

    def _rates(self, whole: Cohort, parts: list[Cohort]) -> list[Term]:
        """Each part's share of what the earlier ones leave, under a uniform Dirichlet prior."""
        rates, n = [], whole.n or 0
        for index, part in enumerate(parts):
            belief = deviations(self.trial.arm(whole.arm))[part.adherence].rate
            prior = Prior("beta", 1, len(parts) - index) if belief is None else _proportion(belief)
            label = f"{_RATES[part.adherence]} in {'the other ' * index}{whole.name}"
            rate = self.diagram.parameter(
                f"rate_{_slug(part)}", label, "study", prior, assumption=part.n is None
            )
            self._count(part, n, rate)
            rates.append(rate)
            n -= part.n or 0
        return rates

    def _split(self, key: str) -> list[Term]:
        """Each group's share of its arm."""
        shares, rest = [], None
        for rate in self._rates(self.whole[key], self.groups[key][1:]):
            shares.append(rate if rest is None else rest * rate)
            rest = 1 - rate if rest is None else rest * (1 - rate)
        return [constant(1) if rest is None else rest, *shares]

    def _by_treatment(self, key: str, risks: dict[str, Term]) -> list[Term]:
        """THOMAS's rule: patients have the risk of the treatment that they received."""
        found = []
        for part in self.groups[key]:
            risk = self._in_arm(risks[part.treatment], key, part.treatment)
            given = deviations(self.trial.arm(key)).get(part.adherence)
            if given and given.retained_effect is not None:
                label = f"share of the effect retained by {part.name}"
                prior = _proportion(given.retained_effect)
                kept = self.diagram.parameter(
                    f"retained_{_slug(part)}", label, "study", prior, assumption=True
                )
                risk = _mixture(kept, self._in_arm(risks[key], key, key), risk)
            found.append(risk)
        return found

    def _strata(self) -> dict[str, Term]:
        """The shares of never-takers and always-takers, by the arm that reveals them."""
        revealing = [key for key in ARMS if len(self.groups[key]) > 1]
        shares: dict[str, Term] = {}
        for index, key in enumerate(revealing):
            id, words = self._stratum(key)
            label, prior = f"share of {words}", Prior("beta", 1, len(revealing) - index)
            if index == 0:
                share = self.diagram.parameter(f"share_{id}", label, "study", prior)
            else:
                rate = self.diagram.parameter(
                    f"rate_{id}", f"{label}, among the rest", "study", prior
                )
                share = self.diagram.define(
                    f"share_{id}", label, "study", (1 - shares[ARMS[0]]) * rate
                )
            self._count(self.groups[key][1], self.whole[key].n or 0, share)
            shares[key] = share
        return shares

    def _stratum(self, key: str) -> tuple[str, str]:
        when = "never" if key == "experimental" else "always"
        return f"{when}_takers", f"patients who would {when} take {self.trial.experimental.name}"

    def _by_stratum(self, key: str, risks: dict[str, Term], shares: dict[str, Term]) -> list[Term]:
        """Those who kept to their arm are compliers, mixed with the other arm's deviators."""
        found = [self._in_arm(risks[key], key, key)]
        for revealing, share in shares.items():
            id, words = self._stratum(revealing)
            label = f"study {self.risk} for {words}"
            own = self._in_arm(
                self.diagram.parameter(f"risk_{id}", label, "study", UNIFORM), key, id
            )
            if revealing == key:
                found.append(own)
            else:
                found[0] = _mixture(
                    share / (1 - shares[key]) if key in shares else share, own, found[0]
                )
        return found

    # Study level: imbalance and loss

    def _unmixed(self, id: str, label: str, risk: Term, share: Term, log_ratio: Term) -> Term:
        """The risk r that gives `risk` when a `share` of patients have r's odds times a ratio."""
        excess = call("exp", log_ratio) - 1
        linear = (share - risk) * excess + 1
        root = call("sqrt", linear * linear + 4 * (1 - share) * excess * risk)
        return self.diagram.define(id, label, "study", 2 * risk / (linear + root))

    def _in_arm(self, risk: Term, key: str, id: str, *, reverse: bool = False) -> Term:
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
        without = self._unmixed(f"without_factor_{id}", label, risk, before, effect)
        return _mixture(after, _shifted(without, effect), without)

    def _loss(self, cohort: Cohort) -> tuple[Term, Term] | None:
        """The share lost, and the log odds ratio of the outcome in them."""
        if not cohort.lost:
            return None
        id, name, key = _slug(cohort), cohort.name, cohort.arm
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

    def _from_followed(self, arm: Cohort) -> Term:
        """With no stated prior, the root is the risk that an arm's outcomes measure."""
        diagram, names = self.diagram, self._treatment(arm.arm, in_trial=True)
        if not arm.lost and not self.trial.imbalance:
            risk = diagram.parameter(*names, UNIFORM)
            self._record(arm, diagram.define(*self._study(arm), risk))
            return risk
        rest, *apart = loss_strata(self.trial, arm, "itt") or [arm]
        risk = self._with_lost(rest, _PART_OF_ARM if apart else UNIFORM)
        for part, rate in reversed(list(zip(apart, self._rates(arm, apart), strict=True))):
            risk = _mixture(rate, self._with_lost(part, _PART_OF_ARM), risk)
        if apart:
            risk = diagram.define(*self._study(arm), risk)
        return diagram.define(*names, self._in_arm(risk, arm.arm, arm.arm, reverse=True))

    def _with_lost(self, cohort: Cohort, prior: Prior) -> Term:
        """A cohort's risk, from a root for those of its patients who were followed up."""
        risk = self.diagram.parameter(*self._study(self._followed(cohort)), prior)
        self._record(cohort, risk)
        if loss := self._loss(cohort):
            mixed = _mixture(loss[0], _shifted(risk, loss[1]), risk)
            return self.diagram.define(*self._study(cohort), mixed)
        return risk

    def _by_loss_stratum(self, group: Cohort, risk: Term) -> list[tuple[Cohort, Term]]:
        """Cohorts, and risks for them that average to the group's."""
        rest, *apart = loss_strata(self.trial, group, self.estimand) or [group]
        found = []
        for index, (part, rate) in enumerate(zip(apart, self._rates(group, apart), strict=True), 1):
            label = f"odds ratio of {self.trial.outcome}, {part.name} versus the others"
            ratio = self.diagram.parameter(
                f"log_odds_{_slug(part)}", label, "study", _ANY_PROGNOSIS
            )
            id, label, _ = self._study(rest)
            if index < len(apart):
                id, label = f"{id}_{index}", f"{label}, with {apart[index].name}"
            risk = self._unmixed(id, label, risk, rate, ratio)
            found.append((part, self.diagram.define(*self._study(part), _shifted(risk, ratio))))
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
            risk = reduce(add, (share * own for share, own in unknown))
            if followed != whole.n:
                risk /= reduce(add, (share for share, _ in unknown))
            if followed != whole.followed:
                whole = replace(whole, id=f"{key}/others", name=f"the other {whole.name}")
            risk = self.diagram.define(*self._study(self._followed(whole)), risk)
            self._record(replace(whole, n=followed + whole.lost, events=events), risk)

    def _record(self, cohort: Cohort, risk: Term) -> None:
        """Misclassification, and then the evidence."""
        id, arm = _slug(cohort), self.trial.arm(cohort.arm)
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
            risk = _mixture(risk, accuracy[0], 1 - accuracy[1])
        label = f"recorded {self.risk} for {cohort.name}"
        recorded = self.diagram.define(f"recorded_{id}", label, "effective", risk)
        names = f"events_{id}", f"{self.trial.outcome} among {cohort.name}", "effective"
        self.diagram.observe(
            *names, cohort.events or 0, cohort.followed or 0, recorded, self.weight
        )
