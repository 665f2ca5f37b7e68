"""A network as BUGS text and data, with priors scaled to its outcome."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from textwrap import indent

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.nma.network import TrialNetwork
from evisyn.errors import InputError
from evisyn.formats.bugs.compiler import compile_model
from evisyn.model.model import Model

MEASURES = {
    "binary": "log odds ratio",
    "rate": "log rate ratio",
    "continuous": "mean difference",
    "contrast": "effect",
}
_LIKELIHOODS = {
    "binary": ("r[i, k] ~ dbin(p[i, k], n[i, k])", "logit(p[i, k]) <- eta[i, k]"),
    "rate": ("r[i, k] ~ dpois(m[i, k])", "log(m[i, k]) <- log(exposure[i, k]) + eta[i, k]"),
}
_COLUMNS = {"binary": ("r", "n"), "rate": ("r", "exposure")}


@dataclass(frozen=True)
class Priors:
    """Normal for baselines and effects; half-normal for tau, which a fixed effect lacks."""

    baseline_mean: float
    baseline_sd: float
    effect_sd: float
    tau_scale: float | None


def scaled_priors(
    network: TrialNetwork, *, random: bool, effect_sd: float | None, tau_scale: float | None
) -> Priors:
    """Log ratios have a scale of their own. Others take the largest difference in a trial."""
    for name, given in (("effects", effect_sd), ("heterogeneity", tau_scale)):
        if given is not None and not 1e-50 < given < 1e50:
            raise InputError(
                f"The scale of the prior on the {name} is {given}, but must be above 0."
            )
    if tau_scale is not None and not random:
        raise InputError("A fixed-effect model has no heterogeneity to put a prior on.")
    level = network.crude[0]
    if network.counted:
        centre, baseline, effect, tau = round(float(np.median(level)), 1), 100.0, 10.0, 5.0
    else:
        largest = max(float(np.ptp(level[arms])) for arms in network.trials)
        tau = max(largest, 2 * float(np.median(network.size)))
        centre, effect = float(np.median(level)), 15 * tau
        baseline = 100 * max(tau, float(np.ptp(level)), float(network.size.max()))
    baseline, effect, tau = (float(f"{x:.3g}") for x in (baseline, effect, tau))
    return Priors(centre, baseline, effect_sd or effect, (tau_scale or tau) if random else None)


def model_text(network: TrialNetwork, priors: Priors) -> str:
    """Users' names appear only in comments."""
    random, measure = priors.tau_scale is not None, MEASURES[network.outcome]
    header = [
        f"Network meta-analysis with {'random effects' if random else 'a fixed effect'}.",
        f"d[j] is the {measure} of treatment j against treatment 1, and t[i, k] is the",
        "treatment in arm k of trial i. A trial's baseline mu[i] is the mean of its arms, with",
        "weights w, so no arm is special and the baseline hardly correlates with the effects.",
    ]
    if network.outcome == "contrast":
        header.append("Contrasts are written as arms y with the same differences and covariances.")
    header += ["", *(f"{j:3}  {_comment(t)}" for j, t in enumerate(network.treatments, 1))]
    body = []
    sizes = np.bincount(network.study)
    for arms in np.unique(sizes).tolist():
        first, last = np.flatnonzero(sizes == arms)[[0, -1]] + 1
        body.append(f"# Trials with {arms} arms")
        body += _loop(f"i in {first}:{last}", _trial(network, arms, priors))
    body += ["", "d[1] <- 0"]
    body += _loop("j in 2:treatments", [f"d[j] ~ dnorm(0, pow({priors.effect_sd:.10g}, -2))"])
    body += _loop("j in 1:treatments", ["effect[j] <- d[j] - d[reference]"])
    if random:
        body.append("# The standard deviation, between trials, of any one contrast")
        body.append(f"tau ~ dnorm(0, pow({priors.tau_scale:.10g}, -2)) T(0, )")
        if network.counted:
            body.append("precision <- pow(tau, -2)")
    comments = "".join(f"# {line}".rstrip() + "\n" for line in header)
    return f"{comments}model {{\n{indent(chr(10).join(body), '  ')}\n}}\n"


def _comment(label: str) -> str:
    return re.sub(r"[^\w +.,%/()-]", "?", label)[:80]


def _loop(over: str, lines: list[str]) -> list[str]:
    return [f"for ({over}) {{", *(f"  {line}" for line in lines), "}"]


def _trial(network: TrialNetwork, arms: int, priors: Priors) -> list[str]:
    random = priors.tau_scale is not None
    lines = [f"mu[i] ~ dnorm({priors.baseline_mean:.12g}, pow({priors.baseline_sd:.10g}, -2))"]
    if random and network.counted:
        effect = "delta[i, {}]"
        lines += ["delta[i, 1] <- 0", "delta[i, 2] ~ dnorm(d[t[i, 2]] - d[t[i, 1]], precision)"]
        if arms > 2:
            lines.append("# Each later arm, against the mean of those before it, is independent.")
        for k in range(3, arms + 1):
            expected = " + ".join(f"d[t[i, {j}]]" for j in range(1, k))
            before = " + ".join(effect.format(j) for j in range(1, k))
            factor = Fraction(2 * (k - 1), k)
            lines += [
                f"gap[i, {k}] ~ dnorm(d[t[i, {k}]] - ({expected}) / {k - 1}, {factor} * precision)",
                f"delta[i, {k}] <- gap[i, {k}] + ({before}) / {k - 1}",
            ]
    else:
        effect = "d[t[i, {}]]"
    terms = (f"w[i, {k}] * {effect.format(k)}" for k in range(1, arms + 1))
    lines.append(f"centre[i] <- {' + '.join(terms)}")
    arm = [f"eta[i, k] <- mu[i] + {effect.format('k')} - centre[i]"]
    if network.counted:
        arm += reversed(_LIKELIHOODS[network.outcome])
    elif random:
        arm.append("# Each arm's random effect, of variance tau^2 / 2, is integrated out.")
        arm.append("y[i, k] ~ dnorm(eta[i, k], 1 / (pow(se[i, k], 2) + pow(tau, 2) / 2))")
    else:
        arm.append("y[i, k] ~ dnorm(eta[i, k], pow(se[i, k], -2))")
    return [*lines, *_loop(f"k in 1:{arms}", arm)]


def model_data(network: TrialNetwork, reference: int) -> dict[str, Floats]:
    """Matrices have a row for each trial, padded with NaN."""
    position = np.concatenate([np.arange(len(arms)) for arms in network.trials])
    precision = network.crude[1]
    value, size = _COLUMNS.get(network.outcome, ("y", "se"))
    columns = {
        "t": network.treatment + 1.0,
        value: network.value,
        size: network.size,
        "w": precision / np.bincount(network.study, precision)[network.study],
    }
    data = {"treatments": np.array(len(network.treatments), float)}
    data["reference"] = np.array(reference + 1.0)
    for name, values in columns.items():
        data[name] = np.full((len(network.trials), position.max() + 1), np.nan)
        data[name][network.study, position] = values
    return data


def source_name(trial: int) -> str:
    """Tasks are seeded by name, so a trial goes by its number and not by its label."""
    return f"trial {trial + 1}"


def observations(network: TrialNetwork, trial: int) -> str:
    return f"{'r' if network.counted else 'y'}[{trial + 1},1:{len(network.trials[trial])}]"


def compiled(network: TrialNetwork, priors: Priors, reference: int = 0) -> Model:
    model = compile_model(model_text(network, priors), model_data(network, reference))
    sources = {source_name(i): (observations(network, i),) for i in range(len(network.trials))}
    return replace(model, source_names=sources)
