"""The quantities that a reader wants, from the posterior mode or from draws."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri

from evisyn.arrays import Floats
from evisyn.designs.beliefs import read_number
from evisyn.designs.trial.checks import cost_question, years_lost
from evisyn.designs.trial.construction import influence_diagram
from evisyn.designs.trial.diagram import Diagram
from evisyn.designs.trial.estimands import estimands, nothing_to_compare
from evisyn.designs.trial.flow import ARMS
from evisyn.designs.trial.mode import find_mode
from evisyn.formats.project.trial_file import LifeExpectancy, Patient, Trial
from evisyn.inference.checks.verdict import CHAINS
from evisyn.numerics.convergence import mcse_of_mean

type Row = dict[str, Any]
MEASURES = ("risk_difference", "risk_ratio", "odds_ratio")
END_ERRORS = ("lower_mcse", "upper_mcse")
_LEVELS = {"median": 0.5, "lower": 0.025, "upper": 0.975}
_HERMITE = np.polynomial.hermite_e.hermegauss(32)
_DAYS_A_YEAR = 365.25


@dataclass(frozen=True)
class Estimates:
    """Rows of the tables of the same names, each with its `estimand`.

    Ratios have no mean or SD, since for many of these models neither exists.
    """

    effects: list[Row] = field(default_factory=list)
    risks: list[Row] = field(default_factory=list)
    probabilities: list[Row] = field(default_factory=list)
    patient: list[Row] = field(default_factory=list)
    life_expectancy: list[Row] = field(default_factory=list)


def years_of_life(risk: Any, trial: Trial, horizon: LifeExpectancy) -> Any:
    """Death has a constant hazard during follow-up. Any other outcome has a fixed cost."""
    bad = (1 - risk if trial.outcome_is_good else risk) * (1 - 2e-12) + 1e-12
    during, lost = horizon.follow_up_days / _DAYS_A_YEAR, years_lost(trial)
    if lost == "all":
        return during * bad / -np.log(1 - bad) + (1 - bad) * horizon.years_if_alive
    return during + horizon.years_if_alive - bad * lost


def _quantities(trial: Trial, values: dict[str, Any]) -> dict[str, Any]:
    risks = [f"{level}risk_{key}" for level in ("", "patient_") for key in ARMS]
    found = {name: values[name] for name in (*MEASURES, *risks)}
    treated, control = (values[name] for name in risks[2:])
    found["patient_risk_difference"] = treated - control
    if (horizon := trial.life_expectancy) and not cost_question(trial):
        years = [years_of_life(risk, trial, horizon) for risk in (treated, control)]
        found["gain"] = years[0] - horizon.burden_years - years[1]
    return dict(zip(found, np.broadcast_arrays(*found.values()), strict=True))


def quantiles(draws: Floats) -> Row:
    """The median and interval. Each error is that of the share of draws below, carried across."""
    levels = np.array(list(_LEVELS.values()))
    points = np.quantile(draws, levels)
    errors = mcse_of_mean((draws <= points[:, None]).astype(float), CHAINS)
    low, high = np.quantile(draws, np.clip([levels - 2 * errors, levels + 2 * errors], 0, 1))
    names = [*_LEVELS, *(f"{name}_mcse" for name in _LEVELS)]
    return dict(zip(names, np.append(points, (high - low) / 4).tolist(), strict=True))


class Sampled:
    """Summaries of draws. `mcse` is that of the mean or, for a ratio, of the median."""

    def __init__(self, trial: Trial, values: dict[str, Any]) -> None:
        self.draws = _quantities(trial, values)

    def summary(self, name: str) -> Row:
        draws = self.draws[name]
        row = quantiles(draws)
        if name.endswith("ratio"):
            return {"mean": None, "sd": None, **row, "mcse": row["median_mcse"]}
        error = float(mcse_of_mean(draws[None], CHAINS)[0])
        return {"mean": float(draws.mean()), "sd": float(draws.std(ddof=1)), **row, "mcse": error}

    def chance(self, name: str, bound: float, sign: int) -> tuple[float, float | None]:
        """The probability that `sign` times the quantity exceeds `bound`, and its error."""
        beyond = (sign * self.draws[name] > bound).astype(float)
        # Where no draw falls on one side, the error is about one draw's worth, and not zero.
        return float(beyond.mean()), max(
            float(mcse_of_mean(beyond[None], CHAINS)[0]), 1 / len(beyond)
        )

    def marginal(self, name: str) -> tuple[Floats, Floats | None]:
        return self.draws[name], None


class AtMode:
    """Delta-method summaries: on the logit scale for risks, and the log scale for ratios."""

    def __init__(self, trial: Trial, diagram: Diagram) -> None:
        self.mode = find_mode(diagram.binomial_model())
        names: list[str] = []

        def transformed(free: Any) -> Any:
            found = _quantities(trial, diagram.values(free))
            names[:] = found
            return np.stack([self._link(name, value) for name, value in found.items()])

        centres, covariance = self.mode.delta(transformed)
        spreads = np.sqrt(np.diag(covariance).clip(1e-300))
        self.normal = dict(
            zip(names, zip(centres.tolist(), spreads.tolist(), strict=True), strict=True)
        )

    @staticmethod
    def _link(name: str, value: Any) -> Any:
        if name.endswith(ARMS):
            return np.log(value / (1 - value))
        return np.log(value) if name.endswith("ratio") else value

    def summary(self, name: str) -> Row:
        centre, sd = self.normal[name]
        points = centre + sd * ndtri(np.array(list(_LEVELS.values())))
        moments: Row = {"mean": centre, "sd": sd}
        if name.endswith("ratio"):
            points, moments = np.exp(points.clip(-700, 700)), {"mean": None, "sd": None}
        elif name.endswith(ARMS):
            points = expit(points)
            moments = {"mean": float(points[0]), "sd": float(points[0] * (1 - points[0]) * sd)}
        return {**moments, **dict(zip(_LEVELS, points.tolist(), strict=True)), "mcse": None}

    def chance(self, name: str, bound: float, sign: int) -> tuple[float, float | None]:
        centre, sd = self.normal[name]
        return float(ndtr((sign * centre - bound) / sd)), None

    def marginal(self, name: str) -> tuple[Floats, Floats | None]:
        """Gauss-Hermite points and weights for a risk."""
        centre, sd = self.normal[name]
        return expit(centre + sd * _HERMITE[0]), _HERMITE[1]


def benefit_sign(trial: Trial) -> int:
    return 1 if trial.outcome_is_good else -1


def _chances(trial: Trial, fit: Sampled | AtMode, difference: str) -> Row:
    sign, margin = benefit_sign(trial), (trial.patient or Patient()).important_difference
    benefit, error = fit.chance(difference, 0, sign)
    important: tuple[float | None, float | None] = (None, None)
    if margin is not None:
        important = fit.chance(difference, read_number(margin, "proportion"), sign)
    return {
        "benefit": benefit,
        "important_benefit": important[0],
        "harm": 1 - benefit,
        "mcse": error,
        "important_mcse": important[1],
    }


def estimates(trial: Trial, fits: dict[str, Sampled] | dict[str, AtMode]) -> Estimates:
    found = Estimates()
    for estimand, fit in fits.items():
        key: Row = {"estimand": estimand}
        found.effects.extend(key | {"measure": name} | fit.summary(name) for name in MEASURES)
        found.risks.extend(key | {"arm": arm} | fit.summary(f"risk_{arm}") for arm in ARMS)
        found.probabilities.append(key | _chances(trial, fit, "risk_difference"))
        if trial.patient and trial.patient.baseline_risk is not None:
            own = "patient_risk_difference"
            chances = _chances(trial, fit, own)
            found.patient.append(
                key
                | {f"risk_{arm}": fit.summary(f"patient_risk_{arm}")["median"] for arm in ARMS}
                | fit.summary(own)
                | {name: chances[name] for name in ("important_benefit", "important_mcse")}
            )
        if (horizon := trial.life_expectancy) and not cost_question(trial):
            found.life_expectancy.append(key | _life_expectancy(trial, horizon, fit))
    return found


def _life_expectancy(trial: Trial, horizon: LifeExpectancy, fit: Sampled | AtMode) -> Row:
    # Expectation is linear, so each treatment needs one integral, over its own risk.
    years = {}
    for arm in ARMS:
        risks, weights = fit.marginal(f"patient_risk_{arm}")
        years[arm] = float(np.average(years_of_life(risks, trial, horizon), weights=weights))
    gain = years["experimental"] - horizon.burden_years - years["control"]
    summary, (chance, error) = fit.summary("gain"), fit.chance("gain", horizon.threshold_years, 1)
    choice = trial.arm(ARMS[gain <= horizon.threshold_years]).name
    return {
        **years,
        "gain": gain,
        **{name: summary.get(name) for name in ("lower", "upper", "mcse", *END_ERRORS)},
        "threshold": horizon.threshold_years,
        "above_threshold": chance,
        "above_threshold_mcse": error,
        "recommended": None if nothing_to_compare(trial) else choice,
    }


def preview(trial: Trial) -> Estimates:
    """Instant, approximate results from the posterior mode. `mean` and `median` are the mode."""
    fits = {name: AtMode(trial, influence_diagram(trial, name)) for name in estimands(trial)}
    found = estimates(trial, fits)
    for rows in vars(found).values():
        for row in rows:
            row["reliable"] = fits[row["estimand"]].mode.converged
    return found
