"""Choosing the checks, and running them so that those with the same direct evidence share a fit."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evisyn.arrays import Ints
from evisyn.errors import InputError, SamplingError
from evisyn.inference.alter.altered import altered_posterior, observed_sources
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.inference.tasks import run_tasks
from evisyn.model.model import Model
from evisyn.model.relations import by_row
from evisyn.model.sources import Source
from evisyn.phrases import option, split_names
from evisyn.questions.conflict import blame, vague
from evisyn.questions.conflict.checks import METHODS, Check, Method, NotCheckableError
from evisyn.questions.conflict.partition import Partition, data_below, for_split
from evisyn.questions.conflict.randomised import check_randomised
from evisyn.questions.conflict.score import check_score, refuse_unscorable
from evisyn.questions.conflict.source import check_source, refuse_unpredictable
from evisyn.questions.conflict.splitting import check_split, refuse_unsplittable

type _Checker = Callable[[Posterior, Partition, Settings, Posterior], Check]


@dataclass(frozen=True, kw_only=True)
class Request:
    """Empty `nodes` and `methods` ask for everything that applies."""

    nodes: Sequence[str] = ()
    methods: Sequence[str] = ()
    direct: Sequence[str] = ()
    expansion: str | None = None
    nuisance: str = "cut"

    def __post_init__(self) -> None:
        if self.direct and (len(self.nodes) != 1 or self.chosen != ("split",)):
            raise InputError("Direct evidence can be named only for the split of a single node.")
        if self.expansion and not any(method.startswith("score") for method in self.chosen):
            raise InputError("An expansion can be chosen only for a score check.")

    @property
    def chosen(self) -> tuple[Method, ...]:
        default = METHODS if not self.nodes else ("split",) if self.direct else ("score",)
        return tuple(method for method in METHODS if method in (self.methods or default))


@dataclass(frozen=True, eq=False)
class Job:
    method: Method
    partition: Partition
    run: _Checker

    def without_p(self, reason: Exception) -> Check:
        return Check.without_p(self.partition.name, self.method, reason)


def plan(model: Model, request: Request) -> list[Job | Check]:
    """The checks to run, and those that the graph alone rules out. Bad names are refused here."""
    planned: list[Job | Check] = []
    for method in request.chosen:
        if method == "source":
            planned += (_source_job(model, source) for source in _sources(model, request))
            continue
        taken: set[bytes] = set()
        named = _named(model, request.nodes, whole=method != "split")
        for name, nodes in named if request.nodes else _latent(model):
            job = _node_job(model, method, name, nodes, request)
            if isinstance(job, Job):
                taken.add(job.partition.direct.tobytes())
            planned.append(job)
        if request.chosen == ("split",) and not request.nodes:
            for name, nodes in _measured(model):
                job = _node_job(model, method, name, nodes, request)
                if not isinstance(job, Job) or job.partition.direct.tobytes() not in taken:
                    planned.append(job)
    return planned


def run_checks(
    fitted: Posterior, planned: Sequence[Job | Check], settings: Settings
) -> list[Check]:
    """In the planned order. A check whose refit fails has no p, and is marked as failed."""
    checks: dict[int, Check] = {}
    groups: dict[bytes, dict[int, Job]] = defaultdict(dict)
    for index, job in enumerate(planned):
        if isinstance(job, Check):
            checks[index] = job
            continue
        try:
            if job.method.startswith("score"):
                refuse_unscorable(fitted, job.partition, settings)
            groups[job.partition.direct.tobytes()][index] = job
        except NotCheckableError as reason:
            checks[index] = job.without_p(reason)
    # A task is named after its evidence, so a check's seed does not depend on its companions.
    named = {_evidence(next(iter(jobs.values())).partition): jobs for jobs in groups.values()}
    tasks = {name: partial(_run_group, fitted, jobs) for name, jobs in named.items()}
    for name, found in run_tasks(
        "conflict", tasks, settings, stage="Checking for conflict"
    ).items():
        if isinstance(found, SamplingError):
            found = {index: job.without_p(found) for index, job in named[name].items()}
        checks.update(found)
    return [checks[index] for index in range(len(planned))]


def _evidence(partition: Partition) -> str:
    return " ".join(map(str, partition.direct))


def _run_group(fitted: Posterior, jobs: dict[int, Job], settings: Settings) -> dict[int, Check]:
    rest = altered_posterior(fitted, next(iter(jobs.values())).partition.rest(), settings)
    checks = {}
    for index, job in jobs.items():
        settings.progress("Checking for conflict", 0)
        try:
            own = settings.for_task(f"{job.method}/{job.partition.name}")
            check = job.run(rest, job.partition, own, fitted)
            checks[index] = blame.with_bounds_blamed(check, job.partition.direct, rest, fitted)
        except (NotCheckableError, SamplingError) as reason:
            checks[index] = job.without_p(reason)
    return checks


def _sources(model: Model, request: Request) -> list[Source]:
    """With nodes named: those sources, or the sources below those nodes."""
    if not request.nodes:
        return observed_sources(model)
    wanted, others = np.zeros(model.size, dtype=bool), dict[str, Source]()
    for text in request.nodes:
        if (source := model.find_source(text)) and source.name in model.sources:
            wanted[source.nodes] = True
        elif source and model.observed[source.nodes].any():
            others[source.name] = source  # Such as one arm of a trial, or one patient of many.
        else:
            named = model.mask(model.all_nodes(split_names(text)))
            wanted |= named | model.descendants(named & model.unknown)
    wanted &= model.observed
    if not wanted.any() and not others:
        raise InputError(f"No source depends on {', '.join(request.nodes)}.")
    whole = (source for source in model.sources.values() if wanted[source.nodes].any())
    return [*whole, *others.values()]


def _source_job(model: Model, source: Source) -> Job | Check:
    try:
        refuse_unpredictable(model.drop(source.name), source)
    except NotCheckableError as reason:
        return Check.without_p(source.name, "source", reason)
    partition = Partition(model, source.name, source.nodes, np.sort(source.nodes))
    return Job("source", partition, _check_source)


def _check_source(
    rest: Posterior, partition: Partition, settings: Settings, fitted: Posterior
) -> Check:
    return check_source(rest, Source(partition.name, partition.nodes), settings, fitted)


def _node_job(
    model: Model, method: Method, name: str, nodes: Ints, request: Request
) -> Job | Check:
    try:
        if method == "split":
            partition = for_split(model, name, nodes, request.direct)
            refuse_unsplittable(partition)
            everything = not (
                model.descendants(model.mask(nodes)) & partition.rest().observed
            ).any()
            if not request.nodes and everything and vague.founders(model)[nodes].all():
                raise NotCheckableError(
                    f"The graph gives no partition; name it with {option('nodes')} and "
                    f"{option('direct')}."
                )
            return Job(method, partition, partial(check_split, nuisance=request.nuisance))
        run: _Checker = partial(check_score, expansion=request.expansion)
        if method == "score-randomised":
            run = partial(
                check_randomised, expansion=request.expansion, may_refit=bool(request.nodes)
            )
        return Job(method, data_below(model, name, nodes), run)
    except NotCheckableError as reason:
        return Check.without_p(name, method, reason)


def _named(model: Model, names: Sequence[str], *, whole: bool) -> Iterator[tuple[str, Ints]]:
    """An array stands for each of its nodes in turn, and `a,b` for a group taken together.

    With `whole`, an element of a stochastic vector stands for that vector.
    """
    seen: set[str] = set()
    for text in names:
        members = split_names(text)
        named = source.nodes if (source := model.find_source(text)) else model.all_nodes(members)
        nodes = named[model.unknown[named]]
        if not len(nodes):
            raise InputError(
                f"{text} is data, not an unknown node. To predict it from the other sources, use "
                f"{option('method', 'source')}."
            )
        if whole and model.stochastic[nodes].all():
            nodes = np.concatenate([r.target.ravel() for r in model.relations_of(nodes)])
        found = [(",".join(members), nodes)] if len(members) > 1 else _each(model, nodes)
        for name, part in found:
            if name not in seen:
                seen.add(name)
                yield name, part


def _each(model: Model, nodes: Ints) -> list[tuple[str, Ints]]:
    """Scalars one by one, and each stochastic vector or matrix as a whole."""
    chosen = model.mask(nodes)
    parts = list(nodes[~model.stochastic[nodes], None])
    for relation in model.stochastic_rows(chosen):
        parts += (row[chosen[row]] for row in by_row(relation.target))
    return [(_label(model, part), part) for part in sorted(parts, key=lambda part: part[0])]


def _label(model: Model, nodes: Ints) -> str:
    variable = model.variable_of(nodes[0])
    if len(nodes) == 1 or len(nodes) == variable.nodes.size:
        return model.name(nodes[0]) if len(nodes) == 1 else variable.name
    index = np.array(np.unravel_index(nodes - variable.offset, variable.shape)) + 1
    axes = (
        str(low) if low == high else f"{low}:{high}"
        for low, high in zip(index.min(1), index.max(1), strict=True)
    )
    return f"{variable.name}[{','.join(axes)}]"


def _latent(model: Model) -> list[tuple[str, Ints]]:
    return _each(model, np.flatnonzero(model.parameters))


def _measured(model: Model) -> list[tuple[str, Ints]]:
    """The deterministic nodes that are all that some source depends on."""
    found = set()
    for source in model.sources.values():
        read = model.parents(source.nodes)
        unknown = np.unique(read[model.unknown[read]])
        if len(unknown) == 1 and not model.stochastic[unknown[0]]:
            found.add(int(unknown[0]))
    return _each(model, np.array(sorted(found), dtype=int))
