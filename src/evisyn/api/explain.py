"""`evisyn.explain`."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from evisyn.api.common import Names, announced
from evisyn.errors import InputError
from evisyn.formats.networks import is_network
from evisyn.inference.settings import DEFAULT_SEED, Progress, Settings, silent
from evisyn.questions.explain import measures

if TYPE_CHECKING:
    from evisyn.api.fit import Fittable
    from evisyn.model.network.findings import FindingsInput
    from evisyn.model.network.graph import Network
    from evisyn.questions.explain.network_result import NetworkExplainResult
    from evisyn.questions.explain.result import ExplainResult


def explain(
    model: Fittable | Network,
    *data: Any,
    targets: Names = (),
    findings: FindingsInput | None = None,
    versus: str | None = None,
    subsets: Names = (),
    what_if: Names = (),
    variables: Names = (),
    values: int = measures.VALUES_EACH_SIDE,
    level: float = measures.TIPPING_LEVEL,
    importance: float = measures.IMPORTANCE,
    sufficiency: float = measures.SUFFICIENCY,
    dialect: str | None = None,
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
    notify: Callable[[str], None] | None = None,
) -> ExplainResult | NetworkExplainResult:
    """Which evidence drives the answer? Leave each source out in turn.

    For each source and target, the result gives the shift in the mean, the change in the variance,
    and the cost of omission: the Kullback-Leibler divergence, in nats, of the target's posterior
    from its posterior without the source. The main fit is reweighted where the Pareto diagnostic
    allows, and refitted otherwise. A network is analysed exactly.

    The other arguments are those of `fit`, whose result may be passed as `model`.

    Parameters
    ----------
    targets
        Quantities, or events such as ``"d[2] < 0"``. Required unless an analysis file lists them.
    findings
        Values to observe first, as a mapping or a list of ``"NODE=VALUE"``.
    subsets
        Up to eight sources, or ``"all"``. Every subset of them is fitted, with the rest kept in.
        `notify` is told the cost before any sampling.
    versus
        A competing event for the subsets' Bayes factors. By default, each event's negation.
    what_if
        Observations to vary, each ``"NAME"`` or ``"NAME=LOW:HIGH"``, at `values` points a side.
        For each event, the value at which its probability crosses `level` is found.
    variables
        A network's variables for min-max. By default, all that are unobserved.
    importance, sufficiency
        Thresholds for a source's distance from the full posterior.
    """
    if is_network(model):
        from evisyn.api.network import explain_network

        if what_if:
            raise InputError("For a network, what-if covers every finding. Leave out --what-if.")
        return explain_network(
            model,  # type: ignore[arg-type]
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
    from evisyn.api.explain_model import explain_model

    if variables:
        raise InputError("Min-max is for networks. For a model, voi values what is unobserved.")
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    result = explain_model(
        model,
        data,
        targets=targets,
        findings=findings,
        versus=versus,
        subsets=subsets,
        what_if=what_if,
        values=values,
        level=level,
        thresholds=measures.Thresholds(importance, sufficiency),
        dialect=dialect,
        settings=settings,
        notify=notify,
    )
    return announced(result)
