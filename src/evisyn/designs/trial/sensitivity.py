"""How the intention-to-treat answer depends on each concern, prior and missing outcome."""

from dataclasses import dataclass
from math import log

import numpy as np
from scipy.special import ndtri

from evisyn.arrays import Floats
from evisyn.designs.beliefs import read_number
from evisyn.designs.trial.estimands import loss_strata
from evisyn.designs.trial.fits import fit
from evisyn.designs.trial.flow import ARMS, arm_cohorts
from evisyn.designs.trial.outputs import benefit_sign
from evisyn.formats.project.trial_file import Arm, Lost, Priors, Trial
from evisyn.inference.checks.verdict import CHAINS
from evisyn.inference.settings import Settings
from evisyn.numerics.convergence import mcse_of_mean

HOPED_ODDS_RATIO = 0.7
_GRID = 2.0 ** np.linspace(-4, 4, 17)
_MAP_DRAWS = 4000


def pooled(trial: Trial, *, wholly: bool = False) -> Trial:
    """The same intention-to-treat model, with nothing in the trial that it does not use.

    `wholly` also forgets which of an arm's cohorts its lost patients came from.
    """
    arms = {}
    for key in ARMS:
        arm, whole = trial.arm(key), arm_cohorts(trial, key)[0]
        if not wholly and loss_strata(trial, whole, "itt"):
            arms[key] = arm
            continue
        arms[key] = Arm(
            name=arm.name,
            n=arm.n,
            events=whole.events,
            lost=Lost(n=whole.lost) if whole.lost else None,
            odds_ratio_if_lost=arm.odds_ratio_if_lost if whole.lost else None,
            misclassification=arm.misclassification,
        )
    given = trial.priors or Priors()
    priors = given.model_copy(update={"hoped_odds_ratio": None, "baseline_care_risk": None})
    stated = None if priors == Priors() else priors
    return trial.changed(**arms, priors=stated, patient=None, life_expectancy=None)


def _each_arm(trial: Trial, **changes: object) -> Trial:
    return trial.changed(**{key: trial.arm(key).model_copy(update=changes) for key in ARMS})


def concerns(trial: Trial) -> dict[str, Trial]:
    """From the bare counts to the whole trial, adding one concern at a time."""
    steps, current = [], pooled(trial)
    for name, key in (
        ("prior beliefs", "priors"),
        ("selection", "selection"),
        ("credibility", "credibility"),
        ("baseline imbalance", "imbalance"),
        ("misclassification", "misclassification"),
        ("loss to follow-up", "odds_ratio_if_lost"),
    ):
        without = current.changed(**{key: None}) if key in Trial.model_fields else current
        without = _each_arm(without, **{key: None}) if key in Arm.model_fields else without
        if key == "odds_ratio_if_lost":
            without = pooled(without, wholly=True)
        if without != current:
            steps.append((f"+ {name}", current))
        current = without
    return {"reported counts": current, **dict(reversed(steps))}


def hoped_odds_ratio(trial: Trial) -> float:
    given = (trial.priors or Priors()).hoped_odds_ratio
    return (
        HOPED_ODDS_RATIO ** -benefit_sign(trial) if given is None else read_number(given, "ratio")
    )


def outlooks(trial: Trial) -> dict[str, Trial]:
    """The sceptic gives the hoped-for effect a 5% chance, and the optimist gives harm the same
    (Spiegelhalter, Freedman and Parmar 1994)."""
    base, centre = pooled(trial), log(hoped_odds_ratio(trial))
    sd, control = abs(centre) / ndtri(0.95), (base.priors or Priors()).control_risk

    def believing(mean: float | None) -> Trial:
        effect = None if mean is None else f"lognormal({mean:.9f}, {min(max(sd, 1e-6), 5):.9f})"
        priors = Priors(control_risk=control, odds_ratio=effect)
        return base.changed(priors=None if priors == Priors() else priors)

    return {"sceptical": believing(0), "neutral": believing(None), "optimistic": believing(centre)}


def extremes(trial: Trial) -> dict[str, Trial]:
    """The best and worst cases for the treatment: all or none of those lost had the outcome."""
    base = pooled(trial, wholly=True)
    if not any(base.arm(key).lost for key in ARMS):
        return {}

    def filled(with_events: str) -> Trial:
        arms = {}
        for key in ARMS:
            arm = base.arm(key)
            events = (arm.events or 0) + (arm.lost.n if arm.lost and key == with_events else 0)
            arms[key] = arm.model_copy(
                update={"events": events, "lost": None, "odds_ratio_if_lost": None}
            )
        return base.changed(**arms)

    best, worst = ARMS if trial.outcome_is_good else reversed(ARMS)
    return {"best case": filled(best), "worst case": filled(worst)}


@dataclass(frozen=True, eq=False)
class TippingMap:
    """The probability of benefit, by the odds ratio if lost of (experimental, control)."""

    odds_ratios: Floats
    benefit: Floats
    mcse: Floats
    reliable: bool


def tipping_map(trial: Trial, settings: Settings) -> TippingMap:
    """With uniform priors on the risks of those followed, one fit serves every odds ratio."""
    uncertain = _each_arm(pooled(trial).changed(priors=None), odds_ratio_if_lost="lognormal(0, 1)")
    fitted = fit(uncertain, "itt", Settings(seed=settings.seed, draws=_MAP_DRAWS, workers=1))
    logs, size = np.log(_GRID), len(_GRID)
    values = fitted.diagram.values(
        fitted.free, log_imor_experimental=logs[:, None, None], log_imor_control=logs[:, None]
    )
    helped = benefit_sign(trial) * values["risk_difference"] > 0
    rows = np.broadcast_to(helped, (size, size, _MAP_DRAWS)).reshape(size * size, -1).astype(float)
    errors = mcse_of_mean(rows, CHAINS).clip(1 / _MAP_DRAWS).reshape(size, size)
    return TippingMap(
        _GRID, rows.mean(axis=1).reshape(size, size), errors, fitted.diagnostics.reliable
    )
