"""`evisyn.nma`."""

from __future__ import annotations

from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING

from evisyn.api.common import announced
from evisyn.designs.nma.bugs import compiled, scaled_priors
from evisyn.designs.nma.estimates import ranks, relative_effects
from evisyn.designs.nma.fitted import Effects, Fitted
from evisyn.designs.nma.freeing import Freeing
from evisyn.designs.nma.influence import influences
from evisyn.designs.nma.labels import spelling
from evisyn.designs.nma.network import TrialNetwork
from evisyn.designs.nma.result import NmaResult
from evisyn.designs.nma.splits import split_all
from evisyn.designs.nma.table import read_trials
from evisyn.designs.nma.tables import Synthesis, cautions
from evisyn.errors import InputError
from evisyn.examples import locate
from evisyn.formats.tables.reading import UserTable, read_table
from evisyn.formats.text import digest
from evisyn.inference.sampler import sample
from evisyn.inference.settings import DEFAULT_SEED, Progress, Settings, silent
from evisyn.phrases import did_you_mean, listed
from evisyn.report.result import Provenance

if TYPE_CHECKING:
    from pandas import DataFrame


def nma(
    table: str | Path | DataFrame | UserTable,
    *,
    effects: str = "random",
    reference: str | int | None = None,
    better: str | None = None,
    outcome: str | None = None,
    effect_prior: float | None = None,
    heterogeneity_prior: float | None = None,
    splits: bool = True,
    influence: bool = True,
    sheet: str | None = None,
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> NmaResult:
    """Network meta-analysis: all relative effects, ranks, node splits and each trial's influence.

    No number depends on the order of the rows, the names of the treatments, or `reference`.

    Parameters
    ----------
    table
        A CSV or Excel file, a data frame, or ``"example:smoking"``. One row per arm, with
        `study`, `treatment` and `events, n`, or `events, exposure`, or `mean, sd, n`, or
        `mean, se`. Or one row per contrast, with `study, treatment, versus, effect, se`; a
        multi-arm trial then needs `baseline_se`, or all its pairwise contrasts.
    effects
        ``"random"`` or ``"fixed"``.
    reference
        The treatment that the others are shown against. By default, the one in most trials.
    better
        ``"higher"`` or ``"lower"``: which outcomes are good. Without it, rank 1 is the highest
        and no treatment is called best.
    outcome
        ``"binary"``, ``"rate"``, ``"continuous"`` or ``"contrast"``, if the columns fit several.
    effect_prior, heterogeneity_prior
        The SD of the effects' normal prior, and the scale of tau's half-normal prior. By default
        both are vague on the outcome's scale.
    splits, influence
        Whether to compare direct with indirect evidence, and to leave out each trial.

    Examples
    --------
    >>> result = nma("example:smoking", splits=False, influence=False)
    >>> result.ranks["treatment"][0]
    'Group counselling'
    """
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    effects = _chosen("effects", effects, "random", "fixed")
    better = better and _chosen("better", better, "higher", "lower")
    source = locate(table) if isinstance(table, str | Path) else table
    network, notes = read_trials(read_table(source, sheet=sheet), outcome and outcome.lower())
    shown_against = _reference(network, reference)
    priors = scaled_priors(
        network, random=effects == "random", effect_sd=effect_prior, tau_scale=heterogeneity_prior
    )
    fit = Fitted(network, priors, sample(compiled(network, priors), settings))
    diagnostics, main = fit.posterior.diagnostics, Effects.of(fit.posterior)
    freeing = Freeing(fit) if diagnostics.reliable and (splits or influence) else None
    findings = Synthesis(
        fit=fit,
        reference=shown_against,
        better=better,
        main=main,
        effects=relative_effects(main, settings.rng("a new trial")),
        ranks=ranks(main),
        splits=split_all(fit, freeing, settings) if freeing and splits else None,
        influences=influences(fit, freeing, settings) if freeing and influence else None,
    )
    options = {
        "Effects": effects,
        "Reference": network.treatments[shown_against],
        "Better": better or "not given",
        "Seed": seed,
        "Draws": draws or f"default ({fit.posterior.draws.count} kept)",
    }
    given = {
        "Outcome": outcome,
        "Sheet": sheet,
        "Effect prior": effect_prior,
        "Heterogeneity prior": heterogeneity_prior,
    }
    options |= {name: value for name, value in given.items() if value is not None}
    return announced(
        NmaResult(
            title="Network meta-analysis"
            + (f" of {source.name}" if isinstance(source, Path) else ""),
            provenance=Provenance(digest(source) if isinstance(source, Path) else {}, options),
            warnings=[*diagnostics.problems, *notes, *cautions(findings)],
            reliable=diagnostics.reliable,
            findings=findings,
        )
    )


def _chosen(option: str, value: str, *allowed: str) -> str:
    if value.lower() not in allowed:
        raise InputError(f"The option {option} is {value}, but must be {' or '.join(allowed)}.")
    return value.lower()


def _reference(network: TrialNetwork, name: str | int | None) -> int:
    if name is None:
        return 0
    for number, treatment in enumerate(network.treatments):
        if spelling(treatment) == spelling(str(name)):
            return number
    hint = (
        did_you_mean(str(name), network.treatments) or f" It has: {listed(network.treatments, 20)}."
    )
    raise InputError(f"The network has no treatment called {name}.{hint}")
