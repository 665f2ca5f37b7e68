"""`evisyn.voi`: what is worth learning, from a model, a network or any tool's draws."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from evisyn.api.common import Names, announced
from evisyn.api.voi_draws import draws_source, is_table_file, voi_of_draws
from evisyn.arrays import Ints
from evisyn.errors import InputError, Place
from evisyn.formats.networks import is_network
from evisyn.formats.project.toml_files import problems_in
from evisyn.formats.project.voi_entries import ROLES, Asked, StudyEntry, VoiEntries
from evisyn.inference.settings import DEFAULT_SEED, Progress, Settings, silent
from evisyn.phrases import listed
from evisyn.questions.voi.answers import answer
from evisyn.questions.voi.problem import group_members
from evisyn.questions.voi.result import VoiResult, stated_options
from evisyn.report.result import Provenance

# The compiler, the sampler and the network engine are each imported only when they are used.
if TYPE_CHECKING:
    from evisyn.formats.project.analysis import Analysis
    from evisyn.inference.posterior import Posterior
    from evisyn.questions.voi.network_result import NetworkVoiResult

_MOST_AUDIT_TARGETS = 50


class Study(StudyEntry):
    """A study that could be run. It takes the keys of an analysis file's ``[[study]]``, or
    `simulate`: a function of ``(draws, n, rng)`` that returns a row of results for each draw.

    Examples
    --------
    >>> Study(name="Survey", model="y ~ dbin(p, n)", sizes=[10, 100]).sizes
    [10, 100]
    """

    def __init__(self, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise InputError(problems_in(error), Place("The study")) from None


def voi(
    model: Any,
    *data: Any,
    targets: Names = (),
    parameters: str | Sequence[Names] = (),
    loss: str | None = None,
    weights: Any = None,
    net_benefit: Any = None,
    costs: Any = None,
    effects: Any = None,
    options: Names = (),
    threshold: float | None = None,
    thresholds: Sequence[float] = (),
    population: float | None = None,
    horizon: float | None = None,
    discount: float | None = None,
    studies: StudyEntry | Sequence[StudyEntry | Mapping[str, Any]] | None = None,
    per_variance: float | Sequence[float] = (),
    per_halving: float | Sequence[float] = (),
    outputs: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    findings: Any = None,
    dialect: str | None = None,
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> VoiResult | NetworkVoiResult:
    """The expected value of perfect, partial and sample information, with standard errors.

    Keywords take the place of the analysis file's keys of the same name.

    Parameters
    ----------
    model, data
        Whatever `fit` takes, a fitted model, or a network. Or draws from another tool: files,
        data frames, a DataTree, or a mapping of names to arrays.
    targets, loss, weights
        What is to be estimated. The loss is each target's ``"variance"``, or over them all,
        ``"sum"``, ``"trace"``, ``"quadratic"``, ``"determinant"`` or ``"determinant-root"``.
    net_benefit, costs, effects
        For a decision: names, a table or an array with a column for each option, or a function
        of the draws that gives such an array. A lone column is an increment over a comparator.
    threshold, thresholds
        The most to pay for a unit of effect, and the range over which to show the value.
    parameters
        What might be learned. A list within the list, or ``"a,b"``, is learned together.
    studies
        Studies that could be run. See `Study`.
    population, horizon, discount
        The people that a decision affects each year, for how many years, at what yearly rate.
    per_variance, per_halving
        What a unit of the target's variance, or halving it, is worth.
    outputs
        Further quantities by name, each an array or a function of the draws.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal(size=(2, 10_000))
    >>> result = voi({"a": x[0], "b": x[1], "y": 2 * x[0] + x[1]}, targets="y")
    >>> result.evppi["share"].round(1).tolist()
    [0.8, 0.2]
    """
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    roles = _given(net_benefit=net_benefit, costs=costs, effects=effects)
    asked = Asked(
        _given(targets=targets, parameters=parameters, loss=loss, weights=weights),
        _given(options=options, threshold=threshold, thresholds=thresholds)
        | _given(population=population, horizon=horizon, discount=discount),
        _given(per_variance=per_variance, per_halving=per_halving),
    )
    if studies is not None:
        asked.main["study"] = [studies] if isinstance(studies, StudyEntry) else list(studies)
    if is_network(model):
        from evisyn.api.network import voi_network

        extra = {**asked.main, **asked.decision, **asked.payment, **roles}
        extra |= _given(outputs=outputs, sheet=sheet)
        if unused := [key for key in extra if key not in ("targets", "parameters")]:
            raise InputError(f"For a network, leave out {listed(unused)}.")
        return voi_network(model, *data, targets=targets, findings=findings, parameters=parameters)
    if findings:
        raise InputError("Findings apply only to a network.")
    outputs, tables = dict(outputs or {}), {}
    for key, given in roles.items():
        single = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
        asked.decision[key] = ROLES[key]
        if callable(single) or _is_array(single):
            outputs[ROLES[key]] = single
        elif hasattr(single, "columns") or is_table_file(single):
            tables[ROLES[key]] = single
        else:
            asked.decision[key] = given
    source = draws_source(model, data, sheet)
    if source is None:
        if tables or sheet is not None:
            raise InputError("Tables and sheets go with a table of draws, not with a model.")
        result = _of_model(model, data, dialect, asked, outputs, settings)
    elif draws is not None:
        raise InputError("The number of draws can be set only for a model. These are all used.")
    else:
        result = voi_of_draws(source, tables, asked, outputs, settings)
    if not result.answers.targets:
        raise InputError(result.answers.warnings[0])
    return announced(result)


def voi_result(
    analysis: Analysis, posterior: Posterior, targets: Ints, settings: Settings
) -> VoiResult:
    """The analysis file's questions about these targets, or a bounded default. With no targets
    and no decision, the result's tables are empty."""
    names, file = analysis.model.names(targets), analysis.file
    own = analysis.model.all_nodes(file.targets).tolist() if file else []
    questions = Asked().over(file)
    notes = []
    if not (file and own == targets.tolist() and file.loss != "variance"):
        if len(names) > _MOST_AUDIT_TARGETS:
            notes.append(
                f"The value of information covers the first {_MOST_AUDIT_TARGETS} of "
                f"{len(names):,} targets. `voi` covers them all."
            )
        changes = {"targets": names[:_MOST_AUDIT_TARGETS], "loss": "variance", "weights": None}
        questions = questions.model_copy(update=changes)
    result = _from_posterior(analysis, posterior, questions, {}, settings)
    return replace(result, warnings=[*result.warnings, *notes])


def _given(**keywords: Any) -> dict[str, Any]:
    return {
        key: value
        for key, value in keywords.items()
        if value is not None and not (isinstance(value, list | tuple) and not value)
    }


def _is_array(given: Any) -> bool:
    if isinstance(given, str | os.PathLike) or hasattr(given, "columns"):
        return False
    return np.asarray(given).dtype.kind in "biuf"


def _of_model(
    model: Any,
    data: Sequence[Any],
    dialect: str | None,
    asked: Asked,
    outputs: Mapping[str, Any],
    settings: Settings,
) -> VoiResult:
    from evisyn.api.fit import analysis_of, posterior_of
    from evisyn.formats.bugs.events import is_event, with_events

    given = analysis_of(model, data, dialect)
    questions = asked.required(given.file)
    graph = with_events(given.model, list(filter(is_event, questions.targets)))[0]
    analysis = replace(given, model=graph)
    # A misspelt name should not have to wait for the sampler.
    decision = questions.decision
    names = [*questions.targets, *(m for item in questions.parameters for m in group_members(item))]
    for text in [*decision.net_benefit, *decision.costs, *decision.effects] if decision else []:
        names += group_members(text)
    analysis.model.all_nodes(name for name in names if name.partition("[")[0] not in outputs)
    posterior = replace(posterior_of(model, given, settings), model=graph)
    return _from_posterior(analysis, posterior, questions, outputs, settings)


def _from_posterior(
    analysis: Analysis,
    posterior: Posterior,
    questions: VoiEntries,
    outputs: Mapping[str, Any],
    settings: Settings,
) -> VoiResult:
    from evisyn.questions.voi.model_quantities import ModelQuantities

    quantities = ModelQuantities(posterior)
    quantities.compute(outputs)
    answers = answer(questions, quantities, settings)
    diagnostics = posterior.diagnostics
    return VoiResult(
        title=analysis.title,
        provenance=Provenance(analysis.hashes, stated_options(questions, answers, settings.seed)),
        warnings=[*diagnostics.problems, *answers.warnings, *analysis.model.notes],
        reliable=diagnostics.reliable,
        answers=answers,
    )
