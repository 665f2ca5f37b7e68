"""Construction steps: from the finished patient flow to the influence diagram of one estimand.

Every belief about risks and effects is about all who were assigned a treatment. The other estimands
divide those same two risks among those who did and did not adhere, and so agree with them.

Vague priors sit on the trial's own risks, and the target population is reached from there. On the
population's risks they would pull each bias term, which no data oppose, away from its own prior.
"""

from functools import reduce
from operator import add

from evisyn.designs.beliefs import UNIFORM, Prior, read_prior
from evisyn.designs.trial.arms import PART_OF_ARM, ArmSteps, proportion
from evisyn.designs.trial.diagram import Diagram, Term, call, constant, mixture, shifted, weighted
from evisyn.designs.trial.flow import ARMS, BASELINE, deviations
from evisyn.formats.project.trial_file import Credibility, Patient, Priors, Selection, Trial


def influence_diagram(trial: Trial, estimand: str = "itt") -> Diagram:
    """The model of one estimand: `itt`, `complier` or `thomas`."""
    return _Builder(trial, estimand).build()


def _unshifted(risk: Term, shifts: list[Term]) -> Term:
    return call("ilogit", call("logit", risk) - reduce(add, shifts)) if shifts else risk


class _Builder(ArmSteps):
    def __init__(self, trial: Trial, estimand: str) -> None:
        super().__init__(trial, estimand)
        self.priors = priors = trial.priors or Priors()
        self.beliefs = {"experimental": priors.experimental_risk, "control": priors.control_risk}
        self.stated = any(b is not None for b in (*self.beliefs.values(), priors.odds_ratio))
        credibility, selection = trial.credibility or Credibility(), trial.selection or Selection()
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
        # How far the log odds in each arm are from the target population's.
        self.shifts = {"experimental": self.prognosis + self.distortion, "control": self.prognosis}
        self.carries_beliefs = bool(self.stated or self.shifts["experimental"] or trial.imbalance)

    def build(self) -> Diagram:
        self._effects(*(self._assigned() if self.estimand == "itt" else self._adhering()))
        return self.diagram

    # Population and patient levels

    def _names(self, key: str, *, in_trial: bool) -> tuple[str, str, str]:
        """The id, label and level of an arm's risk: one node, unless something shifts it."""
        words = f"{self.risk} if assigned to {self.trial.arm(key).name}"
        if in_trial and self.shifts[key]:
            return f"trial_risk_{key}", f"study {words}", "study"
        id = f"risk_{key}" if self.estimand == "itt" else f"assigned_risk_{key}"
        return id, f"population {words}", "population"

    def _assigned(self) -> list[Term]:
        """The population's risk if assigned to each treatment."""
        if self.stated:
            risks = self._stated_risks()
            for key in ARMS:
                self._outcomes(key, [self._in_arm(risks[key], key)], [constant(1)])
        else:
            risks = {
                key: self._from_followed(self.whole[key], self._names(key, in_trial=True))
                for key in ARMS
            }
        return [
            self.diagram.define(
                *self._names(key, in_trial=False), _unshifted(risks[key], self.shifts[key])
            )
            for key in ARMS
        ]

    def _stated_risks(self) -> dict[str, Term]:
        diagram, priors = self.diagram, self.priors
        control = diagram.parameter(
            *self._names("control", in_trial=True), proportion(priors.control_risk)
        )
        names = self._names("experimental", in_trial=True)
        if priors.odds_ratio is None:
            treated = diagram.parameter(*names, proportion(priors.experimental_risk))
        else:
            label = f"population odds ratio of {self.trial.outcome}"
            prior = read_prior(priors.odds_ratio, "ratio")
            effect = diagram.parameter("log_odds_ratio", label, "population", prior)
            treated = diagram.define(*names, shifted(control, reduce(add, self.distortion, effect)))
        return {"experimental": treated, "control": control}

    def _adhering(self) -> list[Term]:
        """The population's risk on each treatment, in compliers or if all adhered.

        These are the roots, since two risks by assignment need not divide into possible ones.
        """
        diagram, among = self.diagram, " among compliers" * (self.estimand == "complier")
        risks = {
            key: diagram.parameter(
                f"risk_{key}",
                f"population {self.risk} on {self.trial.arm(key).name}{among}",
                "population",
                UNIFORM,
            )
            for key in reversed(ARMS)
        }
        strata, assigned = self._strata() if self.estimand == "complier" else {}, {}
        for key in ARMS:
            if strata:
                shares = [1 - strata[key], strata[key]] if key in strata else [constant(1)]
                own = self._by_stratum(key, risks, strata)
            else:
                own, shares = self._by_treatment(key, risks), self._split(key)
            if self.carries_beliefs:
                risk = diagram.define(*self._names(key, in_trial=False), weighted(shares, own))
                in_trial = risk
                if shifts := self.shifts[key]:
                    in_trial = shifted(risk, reduce(add, shifts))
                    in_trial = diagram.define(*self._names(key, in_trial=True), in_trial)
                if shifts or self.trial.imbalance:
                    own = self._moved(key, own, shares, self._in_arm(in_trial, key))
                assigned[key] = risk, in_trial
            self._outcomes(key, own, shares)
        if self.carries_beliefs:
            self._believe(assigned, strata)
        return [risks[key] for key in ARMS]

    def _believe(self, assigned: dict[str, tuple[Term, Term]], strata: dict[str, Term]) -> None:
        """A factor that turns the roots' vague priors into the intention-to-treat prior."""
        terms, effect = [], self.priors.odds_ratio
        for key, (_, in_trial) in assigned.items():
            if key == "control" or effect is None:
                prior = proportion(self.beliefs[key])
                terms.append(prior.a * call("log", in_trial) + prior.b * call("log", 1 - in_trial))
        if effect is not None:
            prior = read_prior(effect, "ratio")
            treated, control = (call("logit", assigned[key][0]) for key in ARMS)
            label = f"population odds ratio of {self.trial.outcome}, by intention to treat"
            ratio = self.diagram.define(
                "log_assigned_ratio", label, "population", treated - control
            )
            terms.append(-0.5 / prior.b**2 * (ratio - prior.a) * (ratio - prior.a))
        # The Jacobian from the roots to each arm's log odds, and to the shares of its events and
        # non-events that fall to deviators. Those are Beta(1/2, 1), whatever the arm's risk is.
        for key, (risk, _) in assigned.items():
            terms.append((-1.5 if key in strata else -1) * call("log", risk * (1 - risk)))
        if strata:
            terms.append(2 * call("log", 1 - reduce(add, strata.values())))
        label = "the intention-to-treat prior, in place of the vague ones"
        self.diagram.believe("prior_beliefs", label, reduce(add, terms))

    def _effects(self, treated: Term, control: Term) -> None:
        """The effects, and the patient's own risks."""
        diagram = self.diagram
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
            baseline = diagram.parameter(*names["control"], proportion(own), assumption=True)
            on_treatment = diagram.define(*names["experimental"], shifted(baseline, effect))
            label = "patient's risk difference"
            diagram.define("patient_risk_difference", label, "patient", on_treatment - baseline)

    # Study level: adherence

    def _split(self, key: str) -> list[Term]:
        """Each group's share of its arm."""
        shares, rest = [], None
        for rate in self._rates(self.whole[key], self.groups[key][1:]):
            shares.append(rate if rest is None else rest * rate)
            rest = 1 - rate if rest is None else rest * (1 - rate)
        return [constant(1) if rest is None else rest, *shares]

    def _by_treatment(self, key: str, risks: dict[str, Term]) -> list[Term]:
        """Full adherence, by THOMAS's rule: patients have the risk of the treatment received."""
        found = []
        for part in self.groups[key]:
            risk = self._untreated() if part.treatment == BASELINE else risks[part.treatment]
            given = deviations(self.trial.arm(key)).get(part.adherence)
            if given and given.retained_effect is not None:
                label = f"share of the effect retained by {part.name}"
                prior = proportion(given.retained_effect)
                kept = self.diagram.parameter(
                    f"retained_{part.slug}", label, "study", prior, assumption=True
                )
                risk = mixture(kept, risks[key], risk)
            found.append(risk)
        return found

    def _untreated(self) -> Term:
        """The population's risk on baseline care, from a belief about patients like the trial's."""
        id, level = ("trial_risk", "study") if self.prognosis else ("risk", "population")
        names = f"{id}_{BASELINE}", f"{level} {self.risk} on baseline care", level
        prior = proportion(self.priors.baseline_care_risk)
        return _unshifted(self.diagram.parameter(*names, prior, assumption=True), self.prognosis)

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
        found = [risks[key]]
        for revealing, share in shares.items():
            id, words = self._stratum(revealing)
            label = f"population {self.risk} for {words}"
            prior = PART_OF_ARM if self.carries_beliefs else UNIFORM
            own = self.diagram.parameter(f"risk_{id}", label, "population", prior)
            if revealing == key:
                found.append(own)
            else:
                found[0] = mixture(
                    share / (1 - shares[key]) if key in shares else share, own, found[0]
                )
        return found
