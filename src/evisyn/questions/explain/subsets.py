"""The targets of a sampled model given each subset of a few sources. All other sources stay in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError, SamplingError
from evisyn.formats.bugs.events import is_event
from evisyn.inference.alter.altered import altered_posterior
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.inference.tasks import run_tasks
from evisyn.inference.tilting import with_tails
from evisyn.model.model import Model
from evisyn.model.sources import Source
from evisyn.phrases import option

MAX_SOURCES = 8
MOMENTS = ("mean", "mcse", "sd", "lower", "upper")


@dataclass(frozen=True, eq=False)
class Moments:
    """Of each target under one posterior. An event's mean is its probability."""

    mean: Floats
    mcse: Floats
    sd: Floats
    sd_mcse: Floats
    lower: Floats
    upper: Floats
    method: str

    @classmethod
    def failed(cls, count: int) -> Moments:
        nothing = np.full(count, np.nan)
        return cls(nothing, nothing, nothing, nothing, nothing, nothing, "failed")


def moments(nodes: Ints, posterior: Posterior, settings: Settings) -> Moments:
    """A mean or SD that cannot be estimated is NaN."""
    lower, upper = posterior.quantiles(posterior.values(nodes), (0.025, 0.975))
    tails = with_tails(posterior, nodes, settings)
    pool = tails.posterior
    values = pool.values(nodes)
    mean, mcse, sd, sd_mcse = (
        np.where(tails.estimable, x, np.nan)
        for x in (
            pool.mean(values),
            pool.mcse_of_targets(nodes, values),
            np.sqrt(pool.variance(values)),
            pool.sd_mcse(values),
        )
    )
    return Moments(mean, mcse, sd, sd_mcse, lower, upper, posterior.method)


def moments_without(nodes: Ints, without: Posterior, _: Source, settings: Settings) -> Moments:
    """With `nodes` bound, a question for `for_each_omission`."""
    return moments(nodes, without, settings)


def column_of(posteriors: Sequence[Moments], field: str, position: int) -> Floats:
    return np.array([getattr(one, field)[position] for one in posteriors])


def cells_of(one: Moments, name: str, position: int) -> dict[str, object]:
    cells: dict[str, float | None]
    cells = {field: float(getattr(one, field)[position]) for field in MOMENTS}
    if is_event(name):
        cells |= {"probability": cells["mean"], "sd": None, "lower": None, "upper": None}
    return {"target": name, **cells, "method": one.method}


def altered_moments(fitted: Posterior, model: Model, nodes: Ints, settings: Settings) -> Moments:
    return moments(nodes, altered_posterior(fitted, model, settings), settings)


def chosen_sources(model: Model, observed: Sequence[Source], names: Sequence[str]) -> list[Source]:
    """`all` stands for every source."""
    if list(names) == ["all"] and "all" not in model.sources:
        chosen = list(observed)
    else:
        chosen = [model.source(name) for name in dict.fromkeys(names)]
    if len(chosen) > MAX_SOURCES:
        raise InputError(
            f"The subsets of {len(chosen)} sources would need 2^{len(chosen)} posteriors. Choose "
            f"at most {MAX_SOURCES} with {option('subsets')}, or group sources in an analysis file."
        )
    nodes = [node for source in chosen for node in source.nodes.tolist()]
    if len(set(nodes)) < len(nodes):
        raise InputError("The sources chosen for subsets share observations. Name each once.")
    return chosen


def subset_moments(
    fitted: Posterior,
    sources: Sequence[str],
    nodes: Ints,
    omitted: Mapping[str, Moments | SamplingError],
    settings: Settings,
) -> list[Moments]:
    """Entry r includes source k if bit k of r is set. `omitted` has the fits that lack only one."""
    known = {(): moments(nodes, fitted, settings)} | {(name,): omitted[name] for name in omitted}
    dropped = [
        tuple(name for bit, name in enumerate(sources) if not row >> bit & 1)
        for row in range(2 ** len(sources))
    ]
    tasks = {
        repr(names): partial(altered_moments, fitted, fitted.model.drop(*names), nodes)
        for names in dropped
        if names not in known
    }
    results = run_tasks("subsets", tasks, settings, stage="Fitting each subset of sources")
    found = (known[names] if names in known else results[repr(names)] for names in dropped)
    return [Moments.failed(len(nodes)) if isinstance(x, SamplingError) else x for x in found]
