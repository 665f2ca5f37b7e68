"""The tables of a network meta-analysis, and what to be careful about in them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from evisyn.designs.nma.bugs import MEASURES, source_name
from evisyn.designs.nma.estimates import Ranks, goodness_of_fit
from evisyn.designs.nma.fitted import Effects, Estimate, Fitted
from evisyn.designs.nma.influence import Influence, Omitted
from evisyn.designs.nma.network import Pair, TrialNetwork
from evisyn.designs.nma.splits import ComparisonSplit
from evisyn.errors import SamplingError
from evisyn.numerics.summaries import describe
from evisyn.numerics.tail_areas import holm
from evisyn.phrases import listed, option
from evisyn.report.parts import Table
from evisyn.report.words import number

_SUMMARY = ("mean", "sd", "median", "lower", "upper")
_PREDICTIVE = ("predictive_lower", "predictive_upper")
_CHAIN = ("mcse", "ess", "rhat", "reliable")
_MIN_SPARE_CONTRASTS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Synthesis:
    """Treatments and trials are numbers. `splits` and `influences` are None if not computed."""

    fit: Fitted
    reference: int
    better: str | None
    main: Effects
    effects: Mapping[Pair, Mapping[str, float]]
    ranks: Ranks
    splits: Mapping[Pair, ComparisonSplit | str] | None
    influences: Mapping[int, Omitted] | None

    @property
    def network(self) -> TrialNetwork:
        return self.fit.network

    @property
    def random(self) -> bool:
        return self.fit.priors.tau_scale is not None

    @property
    def measure(self) -> str:
        return MEASURES[self.network.outcome]

    @property
    def natural_measure(self) -> str:
        """As papers give it: a ratio rather than its logarithm."""
        return self.measure.removeprefix("log ")

    @property
    def points(self) -> str:
        """What the data points are."""
        return "contrasts" if self.network.outcome == "contrast" else "arms"

    @property
    def unbounded(self) -> list[str]:
        """The treatments whose effect against treatment 0 the data do not limit both ways."""
        group = self.network.bounded(self.network.trials)
        return [self.network.treatments[t] for t in np.flatnonzero(group)]

    def oriented(self, pair: Pair) -> Pair:
        """With the reference as the treatment that is subtracted."""
        return (pair[1], pair[0]) if pair[1] == self.reference else pair

    def named(self, pair: Pair) -> dict[str, Any]:
        names = self.network.treatments
        return {"treatment": names[pair[1]], "versus": names[pair[0]]}


def versus(row: Mapping[str, Any]) -> str:
    return f"{row['treatment']} versus {row['versus']}"


def tables(found: Synthesis) -> dict[str, Table]:
    return {
        "effects": _effects(found),
        "heterogeneity": _heterogeneity(found),
        **_ranks(found),
        "splits": _splits(found),
        "influence": _influence(found),
        **_deviance(found),
        "priors": _priors(found),
    }


def _effects(found: Synthesis) -> Table:
    network, rows = found.network, []
    group, reliable = network.bounded(network.trials), found.fit.posterior.diagnostics.reliable
    for first, second in sorted(found.effects, key=lambda p: (p[0] != found.reference, p)):
        row = found.named((first, second)) | dict(found.effects[first, second])
        row["trials"] = len(network.comparisons.get((min(first, second), max(first, second)), ()))
        row["reliable"] = reliable and bool(group[first] == group[second])
        if network.counted:
            row["ratio"], row["ratio_lower"], row["ratio_upper"] = (
                float(np.exp(min(row[column], 700))) for column in _SUMMARY[2:]
            )
        rows.append(row)
    ratios = ("ratio", "ratio_lower", "ratio_upper")
    note = f"Each {found.measure} is treatment minus versus, with a 95% interval."
    if found.random:
        note += " The predictive interval is for the true effect in a new trial."
    return Table(
        "All relative effects",
        ("treatment", "versus", *_SUMMARY, *_PREDICTIVE, *ratios, "trials", *_CHAIN),
        rows,
        note,
        shown=("treatment", "versus", *_SUMMARY, *(_PREDICTIVE if found.random else ()), "mcse"),
    )


def _heterogeneity(found: Synthesis) -> Table:
    posterior = found.fit.posterior
    rows = describe(found.main.tau[None], posterior.chains) if found.random else []
    return Table(
        "Heterogeneity",
        ("name", *_SUMMARY, *_CHAIN),
        [{"name": "tau", **row, "reliable": posterior.diagnostics.reliable} for row in rows],
        f"Tau is the SD between trials of the true {found.measure}, common to all comparisons.",
    )


def _ranks(found: Synthesis) -> dict[str, Table]:
    ranks, names = found.ranks, found.network.treatments
    step = -1 if found.better == "lower" else 1
    probability, errors = ranks.probability[:, ::step], ranks.probability_mcse[:, ::step]
    sucra = ranks.sucra if step == 1 else 1 - ranks.sucra
    reached = np.cumsum(probability, axis=1)
    # One treatment whose effect rests on its prior moves every other's rank.
    reliable = found.fit.posterior.diagnostics.reliable and not found.unbounded
    rows, cells = [], []
    for t in np.argsort(-sucra, kind="stable"):
        lower, median, upper = (1 + reached[t].searchsorted([0.025, 0.5, 0.975])).tolist()
        rows.append(
            {
                "treatment": names[t],
                "median": median,
                "lower": lower,
                "upper": upper,
                "probability_first": float(probability[t, 0]),
                "first_mcse": float(errors[t, 0]),
                "sucra": float(sucra[t]),
                "mcse": float(ranks.sucra_mcse[t]),
                "reliable": reliable,
            }
        )
        cells += [
            {"treatment": names[t], "rank": rank, "probability": share, "mcse": error}
            for rank, (share, error) in enumerate(
                zip(probability[t].tolist(), errors[t].tolist(), strict=True), 1
            )
        ]
    note = (
        f"Rank 1 is the best: {found.better} outcomes are better."
        if found.better
        else f"Rank 1 has the highest outcome, whether good or bad; {option('better')} says which."
    )
    note += " SUCRA is the share of the other treatments that one is expected to outrank."
    return {
        "ranks": Table("Ranks", tuple(rows[0]), rows, note),
        "rank_probabilities": Table("Probability of each rank", tuple(cells[0]), cells),
    }


def _spread(name: str, estimate: Estimate) -> dict[str, float]:
    return {f"{name}_{key}".removesuffix("_mean"): x for key, x in asdict(estimate).items()}


def _splits(found: Synthesis) -> Table:
    rows: list[dict[str, Any]] = []
    sides = ("direct", "indirect", "difference")
    for pair, split in (found.splits or {}).items():
        shown = found.oriented(pair)
        row = found.named(shown) | {"trials": len(found.network.comparisons[pair]), "note": ""}
        if isinstance(split, str):
            rows.append(row | {"note": split})
            continue
        for side in sides:
            estimate = getattr(split, side)
            row |= _spread(side, estimate if shown == pair else -estimate)
        rows.append(row | {**split.tail._asdict(), "ess": split.ess, "method": split.method})
    rows.sort(key=lambda row: row.get("p", 2))
    for row, adjusted in zip(rows, holm([row.get("p") for row in rows]), strict=True):
        row["p_adjusted"] = adjusted
    main = ("treatment", "versus", "trials", "direct", "indirect", "p", "p_adjusted", "mcse")
    detail = [f"{side}_{key}" for side in sides for key in ("sd", "lower", "upper", "mcse")]
    return Table(
        "Direct against indirect evidence",
        (*main, "difference", *detail, "ess", "method", "note"),
        rows,
        f"Direct and indirect are posterior means of the {found.measure}. The two-sided p is "
        "adjusted by Holm's method for the number of splits; MCSE is the Monte Carlo error of p.",
        shown=(*main, "note"),
    )


def _influence(found: Synthesis) -> Table:
    rows: list[dict[str, Any]] = []
    for trial, influence in sorted((found.influences or {}).items()):
        row: dict[str, Any] = {"study": found.network.studies[trial]}
        if not isinstance(influence, Influence):
            failed = "the refit failed: " * isinstance(influence, SamplingError)
            rows.append(row | {"note": f"{failed}{influence}"})
            continue
        pair = found.oriented(influence.pair)
        without = influence.without if pair == influence.pair else -influence.without
        row |= found.named(pair) | {
            "mean": found.effects[pair]["mean"],
            "sd": found.effects[pair]["sd"],
            "mean_without": without.mean,
            "sd_without": without.sd,
            "mean_without_mcse": without.mcse,
            "tau_without": influence.tau_without if found.random else None,
            "cost_of_omission": influence.cost.value,
            "mcse": influence.cost.mcse,
            "method": influence.method,
            "note": "the cost rests on a far tail" if influence.cost.extrapolated else "",
        }
        rows.append(row)
    rows.sort(key=lambda row: -row.get("cost_of_omission", np.inf))
    change = ("mean_without", "sd_without", "cost_of_omission", "mcse")
    start = ("study", "treatment", "versus", "mean")
    return Table(
        "Each trial's influence",
        (*start, "sd", *change, "mean_without_mcse", "tau_without", "method", "note"),
        rows,
        "Of each trial's own comparisons, the one that changes most when it is left out. The "
        "cost of omission is the Kullback-Leibler divergence, in nats; 0.5 is like a shift of "
        "one SD.",
        shown=(*start, *change, "note"),
    )


def _deviance(found: Synthesis) -> dict[str, Table]:
    fit, studies = goodness_of_fit(found.network, found.fit.posterior), found.network.studies
    by_name = {source.name: source for source in fit.sources}
    total = {
        found.points: fit.points,
        "residual_deviance": fit.residual_deviance,
        "mcse": fit.residual_mcse,
        "pd": fit.pd,
        "dic": fit.dic,
        "dic_mcse": fit.dic_mcse,
        "reliable": found.fit.posterior.diagnostics.reliable,
    }
    columns = ("study", found.points, "residual_deviance", "mcse", "leverage", "leverage_mcse")
    rows = [
        (study, own.points, own.residual_deviance, own.mcse, own.leverage, own.leverage_mcse)
        for trial, study in enumerate(studies)
        for own in [by_name[source_name(trial)]]
    ]
    rows.sort(key=lambda row: -row[2] / row[1])
    note = (
        f"A model that fits has a residual deviance near the number of {found.points}. DIC is that "
        "plus pD, the effective number of parameters; the lower the better."
    )
    return {
        "fit": Table("Goodness of fit", tuple(total), [total], note),
        "deviance": Table(
            "Each trial's fit", columns, [dict(zip(columns, row, strict=True)) for row in rows]
        ),
    }


def _priors(found: Synthesis) -> Table:
    priors, anchor = found.fit.priors, found.network.treatments[0]
    rows = [
        (f"each {found.measure} against {anchor}", "normal", 0.0, priors.effect_sd),
        ("each trial's baseline", "normal", priors.baseline_mean, priors.baseline_sd),
    ]
    if priors.tau_scale is not None:
        rows.append(("tau", "half-normal", 0.0, priors.tau_scale))
    columns = ("parameter", "distribution", "location", "scale")
    return Table("Priors", columns, [dict(zip(columns, row, strict=True)) for row in rows])


def cautions(found: Synthesis) -> list[str]:
    network, messages = found.network, []
    if found.unbounded:
        arms = [a for a in np.arange(len(network.study))[:, None] if network.blank(a)]
        group = network.bounded(network.trials)[network.treatment]
        studies = [
            network.studies[trial]
            for trial in np.unique(network.study[np.concatenate(arms)])
            if np.ptp(group[network.trials[trial]])
        ]
        messages.append(
            f"The effect of {listed(found.unbounded)} against "
            f"{network.treatments[0]} has a limit on one side at most, because nobody (or "
            f"everybody) had an event in an arm of study {listed(sorted(studies))}. Its size, "
            f"and so the ranks, rest on the prior; {option('effect_prior')} sets a narrower one."
        )
    spare = len(network.study) - len(network.studies) - len(network.treatments) + 1
    if found.random and spare < _MIN_SPARE_CONTRASTS:
        messages.append(
            "There are too few trials to estimate the heterogeneity well, so the intervals rest on "
            f"its prior, a half-normal of scale {number(found.fit.priors.tau_scale)}. Consider "
            f"{option('heterogeneity_prior')} or {option('effects', 'fixed')}."
        )
    for pair, split in (found.splits or {}).items():
        if isinstance(split, str):
            name = versus(found.named(found.oriented(pair)))
            messages.append(f"The split of {name} has no result: {split.rstrip('.')}.")
    for trial, influence in (found.influences or {}).items():
        if isinstance(influence, SamplingError):
            messages.append(f"Study {network.studies[trial]} could not be left out. {influence}")
    return messages
