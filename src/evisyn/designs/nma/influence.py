"""What leaving out each trial does to the comparisons that it makes."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from evisyn.designs.nma.bugs import source_name
from evisyn.designs.nma.fitted import Effects, Estimate, Fitted
from evisyn.designs.nma.freeing import Freeing
from evisyn.designs.nma.network import Pair, TrialNetwork
from evisyn.errors import SamplingError
from evisyn.inference.alter.altered import for_each_omission
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.inference.tasks import run_tasks
from evisyn.model.sources import Source
from evisyn.questions.explain.divergence import Divergence, divergence


@dataclass(frozen=True)
class Influence:
    """The comparison that changes most without a trial: its second treatment minus its first."""

    pair: Pair
    without: Estimate
    cost: Divergence
    tau_without: float
    method: str


type Omitted = Influence | SamplingError | str
"""A trial's influence, the failure of its refit, or why the network cannot do without it."""


def influences(fit: Fitted, freeing: Freeing, settings: Settings) -> dict[int, Omitted]:
    """By trial."""
    network, model = fit.network, fit.posterior.model
    found: dict[int, Omitted] = {}
    wanted = {}
    for trial, needed in enumerate(_rests_on(network)):
        if needed:
            found[trial] = needed
        else:
            wanted[source_name(trial)] = trial
    cheap = {name: partial(_reweighted, freeing, trial) for name, trial in wanted.items()}
    results = run_tasks(
        "trial omissions", cheap, replace(settings, executor=None), stage="Leaving out each trial"
    )
    hard = [model.source(name) for name, result in results.items() if result is None]
    pairs = {source.name: _pairs(network, wanted[source.name]) for source in hard}
    question = partial(_after_omission, freeing.main, pairs)
    results |= for_each_omission(fit.posterior, hard, {"change": question}, settings)["change"]
    return found | {wanted[name]: result for name, result in results.items() if result is not None}


def _pairs(network: TrialNetwork, trial: int) -> list[Pair]:
    return list(combinations(network.treatment[network.trials[trial]].tolist(), 2))


def _rests_on(network: TrialNetwork) -> list[str]:
    """For each trial, what has only its prior once the trial is left out; or an empty string."""
    whole, reasons = network.bounded(network.trials), []
    full = [not any(network.blank(arm) for arm in arms[:, None]) for arms in network.trials]
    for trial, arms in enumerate(network.trials):
        pairs = _pairs(network, trial)
        # Searching the network is needless where another trial makes the same comparisons.
        repeated = all(
            any(full[other] and other != trial for other in network.comparisons[pair])
            for pair in pairs
        )
        others = network.trials[:trial] + network.trials[trial + 1 :]
        group = whole if repeated else network.bounded(others)
        loose = sorted({t for a, b in pairs for t in (a, b) if group[t] != 0})
        names = ", ".join(network.treatments[t] for t in loose)
        cut = len(set(group[network.treatment[arms]])) > 1
        reasons.append(f"without it, the effect of {names} rests on its prior" if cut else "")
    return reasons


def _reweighted(freeing: Freeing, trial: int, settings: Settings) -> Influence | None:
    """A trial in which every arm has a level of its own says nothing, as if it were left out."""
    network = freeing.network
    singles = list(network.trials[trial][:, None])
    if any(map(network.blank, singles)):
        return None
    without = freeing.freed(singles[1:], settings.rng("offsets"))
    if without is None:
        return None
    return _largest_change(freeing.main, without, _pairs(network, trial))


def _after_omission(
    main: Effects, pairs: dict[str, list[Pair]], without: Posterior, source: Source, _: Settings
) -> Influence:
    return _largest_change(main, Effects.of(without), pairs[source.name])


def _largest_change(main: Effects, without: Effects, pairs: list[Pair]) -> Influence:
    posterior = without.posterior
    costs = {
        (a, b): divergence(main.d[b] - main.d[a], without.d[b] - without.d[a], posterior.weights)
        for a, b in pairs
    }
    a, b = max(costs, key=lambda pair: costs[pair].value)
    tau = posterior.quantiles(without.tau[None], (0.5,))[0, 0] if without.tau.any() else np.nan
    estimate = Estimate.of(without.d[b] - without.d[a], posterior)
    return Influence((a, b), estimate, costs[a, b], float(tau), posterior.method)
