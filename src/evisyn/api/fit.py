"""`evisyn.fit`, and the steps that every verb on a sampled model starts and ends with."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from evisyn.api.common import Names, announced, as_names
from evisyn.arrays import Ints
from evisyn.formats.bugs.events import with_events
from evisyn.formats.data.reading import DataInput
from evisyn.formats.project.analysis import Analysis, ModelInput, load
from evisyn.inference.checks.underflow import ADVICE
from evisyn.inference.posterior import Posterior
from evisyn.inference.sampler import sample
from evisyn.inference.settings import DEFAULT_SEED, Progress, Settings, silent
from evisyn.inference.summary import summarise
from evisyn.phrases import listed
from evisyn.questions.fit.result import FitResult
from evisyn.report.result import Provenance

Fittable: TypeAlias = ModelInput | FitResult


def fit(
    model: Fittable,
    *data: DataInput,
    targets: Names = (),
    dialect: str | None = None,
    inits: DataInput | Sequence[DataInput] = (),
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> FitResult:
    """Fit a BUGS model and tabulate its posterior.

    No initial values or tuning are needed. If the sampler cannot be made to pass its diagnostics,
    the result has ``reliable=False``, its affected rows are marked, and it gives
    `UnreliableWarning`.

    Parameters
    ----------
    model
        BUGS text, the path of a model or an analysis file, ``"example:NAME"``, or a loaded model.
    data
        Data files, data frames, or mappings of names to numbers and arrays.
    targets
        The arrays, elements or events to tabulate. By default, every unknown node.
    dialect
        ``"bugs"`` or ``"jags"``. Needed only where they would differ and nothing tells them apart.
    inits
        Initial values, in any form that data take: one set, or one for each chain. Never required.
    draws
        Kept draws of all chains together. By default 4,000, or more if the chains need it.
    seed
        The same seed gives the same result, whatever the number of `workers`.

    Examples
    --------
    >>> result = fit("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", {"y": 3})
    >>> round(float(result.posterior["mean"][0]), 1)
    0.3
    """
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    given = load(analysis_of(model, data, dialect), inits=inits)
    graph, chosen = with_events(given.model, as_names(targets) or given.targets)
    analysis = replace(given, model=graph)
    posterior = replace(posterior_of(model, given, settings), model=graph)
    return announced(fit_result(analysis, posterior, chosen, settings, everything=not targets))


def analysis_of(model: Fittable, data: Sequence[DataInput], dialect: str | None) -> Analysis:
    """Of a model in any form, of a trial file, or of an earlier result that holds one."""
    subject = getattr(model, "analysis", model)
    assert not isinstance(subject, FitResult)
    if isinstance(subject, str | Path) and _is_trial(subject):
        from evisyn.designs.trial import trial_analysis

        subject = trial_analysis(subject)
    return load(subject, *data, dialect=dialect)


def _is_trial(name: str | Path) -> bool:
    if not (str(name).startswith("example:") or str(name).lower().endswith(".toml")):
        return False
    from evisyn.formats.project.trial_file import is_trial_file

    return is_trial_file(name)


def posterior_of(model: Fittable, analysis: Analysis, settings: Settings) -> Posterior:
    """The draws of an earlier fit, if that is what was passed and it is of the size asked for."""
    if isinstance(model, FitResult) and settings.draws in (None, model.sample.draws.count):
        return model.sample
    return sample(analysis.model, settings).completed()


def fit_result(
    analysis: Analysis,
    posterior: Posterior,
    targets: Ints,
    settings: Settings,
    *,
    everything: bool = False,
) -> FitResult:
    """The table of the targets and, with `everything`, of all other unknown nodes after them."""
    model, nodes = analysis.model, targets
    if everything:
        others = model.unknown & ~model.mask(targets)
        # Single nodes come before arrays, whose many rows would otherwise hide them.
        scalars = [variable.offset for variable in model.variables.values() if not variable.shape]
        single = model.mask(np.array(scalars, dtype=int))
        kinds = (
            others & size & kind
            for size in (single, ~single)
            for kind in (model.stochastic, ~model.stochastic)
        )
        nodes = np.concatenate([targets, *map(np.flatnonzero, kinds)])
    rows = summarise(posterior, nodes)
    diagnostics = posterior.diagnostics
    messages = [*diagnostics.problems, *diagnostics.notes, *model.notes]
    undefined = [row["name"] for row in rows if np.isnan(row["median"])]
    if undefined and posterior.draws.held.any():
        messages.append(
            f"{listed(undefined)} cannot be given: some draws are undefined, or rest on numbers "
            f"nearer to 0 or 1 than can be stored. {ADVICE}"
        )
    elif undefined:
        messages.append(
            f"Some draws of {listed(undefined)} are undefined: a prior is improper, or a "
            "function or distribution gets an argument outside its range."
        )
    slow = [row["name"] for row in rows if not row["reliable"] and not np.isnan(row["median"])]
    if slow and diagnostics.reliable:
        messages.append(f"The draws of {listed(slow)} mix poorly. Ask for more draws.")
    options = {
        "Seed": settings.seed,
        "Draws": settings.draws or f"default ({posterior.draws.count} kept)",
    }
    if len(targets):
        options["Targets"] = listed(model.names(targets), 30)
    return FitResult(
        title=analysis.title,
        provenance=Provenance(analysis.hashes, options),
        warnings=messages,
        reliable=diagnostics.reliable,
        analysis=analysis,
        sample=posterior,
        nodes=nodes,
        rows=rows,
        headline=len(targets),
    )
