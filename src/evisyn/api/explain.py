"""`evisyn.explain`."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

from evisyn.api.fit import (
    Names,
    analysis_of,
    announced,
    as_names,
    fit_result,
    posterior_of,
)
from evisyn.errors import InputError, SamplingError
from evisyn.formats.data import DataInput
from evisyn.formats.networks import is_network
from evisyn.inference.altered import for_each_omission, observed_sources
from evisyn.inference.tasks import DEFAULT_SEED, Progress, Settings, silent
from evisyn.questions.explain.omission import Omission, influence_on
from evisyn.report.explain import ExplainResult
from evisyn.report.fit import FitResult

__all__ = ["ExplainResult", "explain"]


def explain(
    model: Any,
    *data: DataInput,
    targets: Names = (),
    findings: Any = None,
    versus: str | None = None,
    variables: Names = (),
    subsets: Names = (),
    values: int = 3,
    importance: float = 0.1,
    sufficiency: float = 0.05,
    dialect: str | None = None,
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Any:
    """Which evidence drives the answer? Leave each source out in turn.

    For each source and target, the result gives the shift in the mean, the change in the variance,
    and the cost of omission: the Kullback-Leibler divergence, in nats, of the target's posterior
    from its posterior without the source. The main fit is reweighted where the Pareto diagnostic
    allows, and refitted otherwise.

    The arguments are those of `fit`, whose result may be passed as `model`. `targets` is required
    unless an analysis file lists them. Refits run on `executor`, if one is given.
    """
    if is_network(model):
        from evisyn.api.network import explain_network

        return explain_network(
            model,
            *data,
            targets=targets,
            findings=findings,
            versus=versus,
            variables=variables,
            subsets=subsets,
            values=values,
            importance=importance,
            sufficiency=sufficiency,
        )
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    analysis = analysis_of(model, data, dialect)
    chosen = analysis.model.all_nodes(as_names(targets) or analysis.targets)
    if not len(chosen):
        raise InputError("Say which quantity to explain, with --target (in Python, targets=).")
    sources = observed_sources(analysis.model)
    posterior = posterior_of(model, analysis, settings)
    question = {"influence": influence_on(posterior, chosen)}
    omissions = for_each_omission(posterior, sources, question, settings)["influence"]
    return announced(explain_result(fit_result(analysis, posterior, chosen, settings), omissions))


def explain_result(
    fit: FitResult, omissions: Mapping[str, Omission | SamplingError]
) -> ExplainResult:
    """The omissions must be answers to `influence_on`, for the targets of `fit`."""
    failures = [
        f"The model could not be fitted without {source}. {error}"
        for source, error in omissions.items()
        if isinstance(error, SamplingError)
    ]
    return ExplainResult(
        title=fit.title,
        provenance=fit.provenance,
        warnings=[*fit.warnings, *failures],
        reliable=fit.reliable,
        fit=fit,
        omissions=omissions,
    )
