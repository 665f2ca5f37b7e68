"""`evisyn.conflict`."""

from __future__ import annotations

from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from evisyn.api.common import Names, announced, as_names
from evisyn.errors import InputError
from evisyn.formats.networks import is_network
from evisyn.inference.settings import DEFAULT_SEED, Progress, Settings, silent

if TYPE_CHECKING:
    from evisyn.formats.data.reading import DataInput


def conflict(
    model: Any,
    *data: DataInput,
    findings: Any = None,
    targets: Names = (),
    nodes: Names = (),
    method: Names = (),
    direct: Names = (),
    without: Names = (),
    expansion: str | None = None,
    nuisance: str = "cut",
    dialect: str | None = None,
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Any:
    """Which evidence disagrees? Check sources and nodes for conflict, and rank them.

    Every p is two-sided, has a Monte Carlo error, and is adjusted by Holm's method among the checks
    of its kind. What cannot be checked has no p, and a note that says why.

    Parameters
    ----------
    nodes
        Elements, arrays (each element in turn), or groups such as ``"a[9],b[9]"`` to be split
        together. By default, everything that can be checked.
    method
        ``"source"`` predicts each source from the others. ``"split"`` estimates a node from its
        direct and its indirect evidence. ``"score"`` is the calibrated score check, and
        ``"score-randomised"`` the sequential one. The default is ``"score"`` if `nodes` are
        named, and otherwise all four.
    direct
        The sources that are direct evidence in the split of one node. By default the graph decides.
    without
        Sources to leave out before any check, such as one that was found to conflict.
    expansion
        For a score check: ``"location"``, ``"scale"``, ``"dispersion"``, ``"tempering"`` or
        ``"tilt"``. By default one is chosen to suit each node.
    nuisance
        In a split, parameters that both sides need are ``"cut"`` (estimated from the indirect
        side alone) or ``"shared"`` in one joint fit.
    findings
        For a network file, the evidence, as a mapping or as ``"NODE=VALUE"``. The result is then a
        `NetworkConflictResult`, and otherwise a `ConflictResult`.
    targets
        Accepted as by the other verbs. No conflict check depends on a target.

    The other arguments are those of `fit`, whose result may be passed as `model`.

    Examples
    --------
    >>> conflict("example:exchangeable-20", nodes="theta").flagged_nodes[0]
    'theta[3]'
    """
    if is_network(model):
        from evisyn.api.network import conflict_network

        if nodes or direct or expansion or set(as_names(method or ())) - {"source"}:
            raise InputError(
                "A network is checked finding by finding; node checks need a BUGS model."
            )
        if without:
            raise InputError("To check a network without a finding, leave that finding out.")
        return conflict_network(model, *data, targets=targets, findings=findings)
    from evisyn.api.conflict_model import conflict_model

    if findings:
        raise InputError("Findings are for a network file. A BUGS model takes its data from files.")
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    result = conflict_model(
        model,
        data,
        targets=targets,
        nodes=nodes,
        method=method,
        direct=direct,
        without=without,
        expansion=expansion,
        nuisance=nuisance,
        dialect=dialect,
        settings=settings,
    )
    return announced(result)
