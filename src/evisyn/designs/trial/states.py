"""The cohort-state diagram, as data: which directives each state refuses, and why.

A state is a set of facts about a cohort. A directive is permitted unless one of them refuses it.
"""

from evisyn.designs.trial.flow import ARMS, TRIAL, Cohort, deviations
from evisyn.formats.project.trial_file import NO_EVIDENCE_ABOUT_LOST, Trial

_DIVISIBLE = {
    "trial": "Choose one of the arms.",
    "lost": "These patients were lost to follow-up, so nothing more is known about them.",
    "uncounted": "The size of this cohort is needed before it can be divided.",
    "split": "This cohort is already divided. Choose one of its parts.",
    "empty": "There are no patients in this cohort.",
}
_ADHERENT = {
    **_DIVISIBLE,
    "withdrew": "These patients have already withdrawn from their assigned therapy.",
    "crossed_over": "These patients have already crossed over to the other therapy.",
}
_WHOLE_TRIAL = {"cohort": "This concerns the whole trial. Choose the randomised patients."}

REFUSALS: dict[str, dict[str, str]] = {
    "withdraw": {**_ADHERENT, "arm has withdrew": "This arm's withdrawals are already entered."},
    "cross_over": {
        **_ADHERENT,
        "arm has crossed_over": "This arm's crossovers are already entered.",
    },
    "lose": {**_DIVISIBLE, "followed": "These patients were all followed up."},
    "give_events": {
        "trial": "Events are entered by arm. Choose one of the arms.",
        "lost": NO_EVIDENCE_ABOUT_LOST,
        "uncounted": "The size of this cohort is needed before its events can be entered.",
    },
    "misclassify": {
        "lost": "These patients were lost to follow-up, so their outcomes were never assessed.",
        "assessed alike": "Misclassification is already entered for the whole trial.",
        "assessed by arm": "Misclassification is already entered by arm.",
    },
    "edit": {
        "continued": "These are the patients left over. Change the other cohorts instead.",
        "followed": "These are the patients left over. Change the number lost instead.",
    },
    "selection": _WHOLE_TRIAL,
    "imbalance": _WHOLE_TRIAL,
    "credibility": _WHOLE_TRIAL,
    "priors": _WHOLE_TRIAL,
    "patient": _WHOLE_TRIAL,
    "life_expectancy": _WHOLE_TRIAL,
}


def state(trial: Trial, cohort: Cohort) -> frozenset[str]:
    if cohort.id == TRIAL:
        by_arm = any(trial.arm(key).misclassification for key in ARMS)
        return frozenset({"trial", "assessed by arm"} if by_arm else {"trial"})
    facts = {
        "cohort": True,
        cohort.adherence: cohort.follow_up != "lost",
        cohort.follow_up: True,
        "split": bool(cohort.children),
        "uncounted": cohort.n is None,
        "empty": cohort.n == 0,
        "assessed alike": trial.misclassification is not None,
        **{f"arm has {kind}": True for kind in deviations(trial.arm(cohort.arm))},
    }
    return frozenset(fact for fact, holds in facts.items() if holds)


def refusal(directive: str, facts: frozenset[str]) -> str | None:
    """Why the directive is refused in this state, or None if it is permitted."""
    return next((why for fact, why in REFUSALS[directive].items() if fact in facts), None)
