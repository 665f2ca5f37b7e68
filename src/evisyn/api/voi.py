"""`evisyn.voi`: what is worth learning, from a model or from any tool's draws."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from evisyn.api.common import Names, announced
from evisyn.api.fit import analysis_of, posterior_of
from evisyn.arrays import Ints
from evisyn.errors import InputError, Place
from evisyn.examples import locate
from evisyn.formats.analysis import Analysis
from evisyn.formats.analysis_file import DrawsFile
from evisyn.formats.draws import files_of, is_draws_file, read_draws
from evisyn.formats.draws_table import COSTS, EFFECTS, NET_BENEFITS
from evisyn.formats.networks import is_network
from evisyn.formats.text import digest, read_text
from evisyn.formats.toml_files import parse_toml, problems_in
from evisyn.formats.voi_questions import Questions, StudyEntry
from evisyn.inference.posterior import Posterior
from evisyn.inference.tasks import DEFAULT_SEED, Progress, Settings, silent
from evisyn.model.graph import Model
from evisyn.questions.voi.answers import answer
from evisyn.questions.voi.problem import group_members, increments
from evisyn.questions.voi.quantities import ModelQuantities, Quantities, TableQuantities
from evisyn.report.fit import FitResult
from evisyn.report.result import Provenance
from evisyn.report.voi import VoiResult
from evisyn.report.words import listed

if TYPE_CHECKING:
    from evisyn.report.network import NetworkVoiResult

# Without named parameters, the most promising are reported, up to these numbers.
_MOST_OF_MODEL, _MOST_OF_TABLE = 30, 200
_MOST_AUDIT_TARGETS = 50
_ROLES = {"net_benefit": NET_BENEFITS, "costs": COSTS, "effects": EFFECTS}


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


@dataclass(frozen=True)
class _Asked:
    """A call's own choices, by section of the analysis file. They take the place of the file's."""

    main: dict[str, Any] = field(default_factory=dict)
    decision: dict[str, Any] = field(default_factory=dict)
    payment: dict[str, Any] = field(default_factory=dict)

    def over(self, file: Questions | None) -> Questions:
        keys = {name: getattr(file or Questions(), name) for name in Questions.model_fields}
        decision = keys["decision"].model_dump() if keys["decision"] else {}
        if self.decision.keys() & _ROLES.keys():
            stale = ["options", *_ROLES]
            stale += ["threshold", "thresholds"] * ("net_benefit" in self.decision)
            decision = {key: value for key, value in decision.items() if key not in stale}
            keys["targets"] = []
        elif "targets" in self.main and not self.decision:
            decision = {}
        if self.main.keys() & {"targets", "loss"}:
            keys["weights"] = None
        if "targets" in self.main:
            keys["loss"] = "variance"
        if self.payment:
            keys["payment"] = self.payment
        keys |= {**self.main, "decision": {**decision, **self.decision} or None}
        try:
            return Questions.model_validate(keys)
        except ValidationError as error:
            raise InputError(problems_in(error)) from None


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
    asked = _Asked(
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
        asked.decision[key] = _ROLES[key]
        if callable(single) or _is_array(single):
            outputs[_ROLES[key]] = single
        elif hasattr(single, "columns") or _is_table_file(single):
            tables[_ROLES[key]] = single
        else:
            asked.decision[key] = given
    source = _draws_source(model, data, sheet)
    if source is None:
        if tables or sheet is not None:
            raise InputError("Tables and sheets go with a table of draws, not with a model.")
        return announced(_of_model(model, data, dialect, asked, outputs, settings))
    if draws is not None:
        raise InputError("The number of draws can be set only for a model. These are all used.")
    return announced(_of_draws(source, tables, asked, outputs, settings))


def voi_result(
    analysis: Analysis, posterior: Posterior, targets: Ints, settings: Settings
) -> VoiResult:
    """The analysis file's questions about these targets, or a bounded default. With no targets
    and no decision, the result's tables are empty."""
    names, file = analysis.model.names(targets), analysis.file
    own = analysis.model.all_nodes(file.targets).tolist() if file else []
    questions = _Asked().over(file)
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


def _is_table_file(given: Any) -> bool:
    named = isinstance(given, str) and is_draws_file(Path(given))
    return named or isinstance(given, os.PathLike)


@dataclass(frozen=True)
class _Source:
    parts: Sequence[Any]
    sheet: str | None
    file: DrawsFile | None = None
    path: Path | None = None


def _draws_source(model: Any, data: Sequence[Any], sheet: str | None) -> _Source | None:
    """None for a model."""
    if isinstance(model, Model | Analysis | FitResult):
        return None
    if not isinstance(model, str | os.PathLike):
        return _Source([model, *data], sheet)
    if isinstance(model, str) and any(sign in model for sign in ("\n", "{", "<-", " ~ ")):
        return None
    path = locate(model if isinstance(model, str) else Path(model))
    if path.suffix.lower() != ".toml":
        return _Source([path, *data], sheet) if is_draws_file(path) else None
    text = read_text(path)
    try:
        keys = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return None
    if "draws" not in keys or "model" in keys:
        return None
    file = parse_toml(text, DrawsFile, str(path))
    parts = [*(path.parent / name for name in file.draws), *data]
    return _Source(parts, sheet or file.sheet, file, path)


def _of_model(
    model: Any,
    data: Sequence[Any],
    dialect: str | None,
    asked: _Asked,
    outputs: Mapping[str, Any],
    settings: Settings,
) -> VoiResult:
    analysis = analysis_of(model, data, dialect)
    questions = asked.over(analysis.file)
    _require_question(questions)
    # A misspelt name should not have to wait for the sampler.
    decision = questions.decision
    names = [*questions.targets, *(m for item in questions.parameters for m in group_members(item))]
    for text in [*decision.net_benefit, *decision.costs, *decision.effects] if decision else []:
        names += group_members(text)
    analysis.model.all_nodes(name for name in names if name.partition("[")[0] not in outputs)
    posterior = posterior_of(model, analysis, settings)
    return _answered(_from_posterior(analysis, posterior, questions, outputs, settings))


def _from_posterior(
    analysis: Analysis,
    posterior: Posterior,
    questions: Questions,
    outputs: Mapping[str, Any],
    settings: Settings,
) -> VoiResult:
    quantities = ModelQuantities(posterior)
    quantities.compute(outputs)
    answers = answer(questions, quantities, settings, _MOST_OF_MODEL)
    diagnostics = posterior.diagnostics
    return VoiResult(
        title=analysis.title,
        provenance=Provenance(analysis.hashes, _options(questions, quantities, settings)),
        warnings=[*diagnostics.problems, *answers.warnings, *analysis.model.notes],
        reliable=diagnostics.reliable,
        answers=answers,
    )


def _of_draws(
    source: _Source,
    tables: Mapping[str, Any],
    asked: _Asked,
    outputs: Mapping[str, Any],
    settings: Settings,
) -> VoiResult:
    file, tables = source.file, dict(tables)
    decision = dict(asked.decision)
    if file and file.decision and source.path and not decision.keys() & _ROLES.keys():
        changes = {}
        for key, role in _ROLES.items():
            names = getattr(file.decision, key)
            if len(names) == 1 and _is_table_file(names[0]):
                tables[role], changes[key] = source.path.parent / names[0], [role]
        file = file.model_copy(update={"decision": file.decision.model_copy(update=changes)})
    parts = [part for part in source.parts if not any(_same(part, t) for t in tables.values())]
    table = read_draws(parts, sheet=source.sheet, roles=tables)
    stated = decision.keys() & _ROLES.keys() or (file and (file.decision or file.targets))
    if COSTS in table.roles and not stated and (decision or "targets" not in asked.main):
        decision |= {"costs": COSTS, "effects": EFFECTS}
    questions = replace(asked, decision=decision).over(file)
    _require_question(questions)
    quantities = TableQuantities(table)
    quantities.compute(outputs)
    quantities.shuffle_if_sorted(
        settings.rng("row order"), increments(questions.decision, quantities)
    )
    answers = answer(questions, quantities, settings, _MOST_OF_TABLE)
    paths = [*filter(None, [source.path]), *files_of(parts), *files_of(list(tables.values()))]
    title = (file and file.title) or listed([path.name for path in paths], 3) or "Draws"
    result = VoiResult(
        title=title,
        provenance=Provenance(digest(*paths), _options(questions, quantities, settings)),
        warnings=[*table.problems, *answers.warnings],
        reliable=not table.problems and not answers.unmixed,
        answers=answers,
    )
    return _answered(result)


def _same(part: Any, table: Any) -> bool:
    paths = isinstance(part, str | os.PathLike) and isinstance(table, str | os.PathLike)
    return Path(part).resolve() == Path(table).resolve() if paths else part is table


def _require_question(questions: Questions) -> None:
    if not questions.targets and questions.decision is None:
        raise InputError(
            "Say what the information is for: a quantity to estimate (--target), or a choice "
            "among options (--net-benefit, or --costs and --effects)."
        )


def _answered(result: VoiResult) -> VoiResult:
    if not result.answers.targets:
        raise InputError(result.answers.warnings[0])
    return result


def _options(questions: Questions, quantities: Quantities, settings: Settings) -> dict[str, object]:
    options: dict[str, object] = {"Seed": settings.seed, "Draws": quantities.count}
    if questions.targets:
        options |= {"Targets": listed(questions.targets, 30), "Loss": questions.loss}
    parts = (questions.decision, questions.payment)
    stated = {k: v for p in parts if p for k, v in p.model_dump(exclude_defaults=True).items()}
    stated |= _given(weights=questions.weights)
    return options | {key.replace("_", " ").capitalize(): value for key, value in stated.items()}
