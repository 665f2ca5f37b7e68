"""Direct against indirect evidence, by a rule that gives no arm a special place.

In a trial that has both treatments of a pair, those two arms are the direct evidence, and the
remaining arms form a trial of their own. Both sides share the heterogeneity.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.designs.nma.bugs import Priors, compiled
from evisyn.designs.nma.fitted import Effects, Estimate, Fitted
from evisyn.designs.nma.freeing import Freeing
from evisyn.designs.nma.network import Pair, TrialNetwork
from evisyn.errors import SamplingError
from evisyn.inference.nuts.attempts import DEFAULT_DRAWS
from evisyn.inference.posterior import Posterior
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.inference.tasks import run_tasks
from evisyn.numerics.tail_areas import SMALLEST_P, TailArea, mean_chance, rarer_sign, tail_area
from evisyn.options.shared import MAX_DRAWS

_MIN_ESS = 1000


@dataclass(frozen=True, eq=False)
class Partition:
    """Groups of arms: each direct trial's pair and remainder, and the trials left as they were."""

    pair: Pair
    direct: list[Ints]
    remainders: list[Ints]
    others: list[Ints]

    def indirect(self, network: TrialNetwork) -> list[Ints]:
        return [*self.others, *filter(network.informative, self.remainders)]


@dataclass(frozen=True)
class ComparisonSplit:
    """Effects are the pair's second treatment minus its first."""

    direct: Estimate
    indirect: Estimate
    difference: Estimate
    tail: TailArea
    method: str

    @property
    def ess(self) -> float:
        return (self.difference.sd / self.difference.mcse) ** 2


def partitions(network: TrialNetwork) -> list[Partition]:
    """Every pair that has direct evidence, and an indirect path once that is set aside."""
    found = []
    for (first, second), trials in network.comparisons.items():
        chosen = (network.treatment == first) | (network.treatment == second)
        own = [network.trials[trial] for trial in trials]
        partition = Partition(
            (first, second),
            [arms[chosen[arms]] for arms in own],
            [arms[~chosen[arms]] for arms in own if len(arms) > 2],
            [arms for trial, arms in enumerate(network.trials) if trial not in trials],
        )
        group = network.components(partition.indirect(network))
        if group[first] == group[second] and any(map(network.informative, partition.direct)):
            found.append(partition)
    return found


def split_all(
    fit: Fitted, freeing: Freeing, settings: Settings
) -> dict[Pair, ComparisonSplit | str]:
    """Each valid split, or the reason why it has no result."""
    found: dict[Pair, ComparisonSplit | str] = {}
    wanted = {}
    for partition in partitions(fit.network):
        side = _unbounded_side(fit.network, partition)
        if side:
            # With 0 events against 2, say, the vague prior alone would make p small.
            found[partition.pair] = f"too few events for the {side} estimate to have limits"
        else:
            wanted[str(partition.pair)] = partition
    cheap = {name: partial(_reweighted, freeing, part) for name, part in wanted.items()}
    results = run_tasks(
        "reweighted splits", cheap, replace(settings, executor=None), stage="Splitting comparisons"
    )
    hard = {
        name: partial(refitted, fit.network, fit.priors, wanted[name])
        for name, result in results.items()
        if result is None
    }
    results |= run_tasks("refitted splits", hard, settings, stage="Refitting splits")
    for name, result in results.items():
        failure = f"the refit failed: {result}"
        found[wanted[name].pair] = result if isinstance(result, ComparisonSplit) else failure
    return found


def _unbounded_side(network: TrialNetwork, partition: Partition) -> str | None:
    first, second = partition.pair
    if network.counted:
        for side, trials in (
            ("direct", partition.direct),
            ("indirect", partition.indirect(network)),
        ):
            group = network.bounded(trials)
            if group[first] != group[second]:
                return side
    return None


def _precise_enough(split: ComparisonSplit, settings: Settings) -> bool:
    return split.ess >= min(_MIN_ESS, (settings.draws or DEFAULT_DRAWS) / 4)


def _reweighted(
    freeing: Freeing, partition: Partition, settings: Settings
) -> ComparisonSplit | None:
    network = freeing.network
    if any(map(network.blank, [*partition.direct, *partition.remainders])):
        return None
    arms = np.concatenate(partition.direct)
    groups = [arms[network.treatment[arms] == partition.pair[1]], *partition.remainders]
    effects = freeing.freed(groups, settings.rng("offsets"), partition.pair)
    if effects is None:
        return None
    split = _compared(effects, partition.pair, "reweighted")
    return split if _precise_enough(split, settings) else None


def refitted(
    network: TrialNetwork, priors: Priors, partition: Partition, settings: Settings
) -> ComparisonSplit:
    """The split as a network of its own, whose last treatment's effect is the direct one."""
    first, second = partition.pair
    indirect = partition.indirect(network)
    # Each part of the network that the split cuts off is measured from one of its own treatments.
    group = network.components(indirect)
    free = group != np.arange(len(group))
    number = np.where(free, np.cumsum(free), 0)
    trials = [(arms, number[network.treatment[arms]]) for arms in indirect]
    trials += [
        (arms, np.where(network.treatment[arms] == second, free.sum() + 1, 0))
        for arms in filter(network.informative, partition.direct)
    ]
    trials.sort(key=lambda trial: len(trial[0]))
    arms, treatment = map(np.concatenate, zip(*trials, strict=True))
    study = np.repeat(np.arange(len(trials)), [len(trial[0]) for trial in trials])
    labels = ("",) * (free.sum() + 2), ("",) * len(trials)
    parted = TrialNetwork(
        network.outcome, *labels, study, treatment, network.value[arms], network.size[arms]
    )
    model = compiled(parted, priors)
    for draws in (settings.draws, min(4 * (settings.draws or DEFAULT_DRAWS), MAX_DRAWS)):
        posterior = sample(model, replace(settings, draws=draws))
        if not posterior.diagnostics.reliable:
            raise SamplingError(" ".join(posterior.diagnostics.problems))
        split = _compared(Effects.of(posterior), (number[first], number[second]), "refit")
        if _precise_enough(split, settings):
            break
    return split


def _compared(effects: Effects, pair: Pair, method: str) -> ComparisonSplit:
    direct, indirect = effects.d[-1], effects.d[pair[1]] - effects.d[pair[0]]
    posterior, difference = effects.posterior, direct - indirect
    return ComparisonSplit(
        Estimate.of(direct, posterior),
        Estimate.of(indirect, posterior),
        Estimate.of(difference, posterior),
        _tail(difference, posterior),
        method,
    )


def _tail(difference: Floats, posterior: Posterior) -> TailArea:
    chains, weights = posterior.chains, posterior.weights
    if weights is None:
        return tail_area(difference, chains)
    # Reweighted draws are sent to both sides of 0, so they measure a p far below 1 / draws.
    beyond = difference * rarer_sign(difference, weights) > 0
    p, error = mean_chance(1.0 * beyond, chains, weights).doubled()
    return TailArea(p, error) if p > SMALLEST_P else TailArea(SMALLEST_P, SMALLEST_P)
