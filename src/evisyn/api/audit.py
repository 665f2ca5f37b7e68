"""`evisyn.audit`."""

from __future__ import annotations

from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from evisyn.api.common import Names, announced
from evisyn.errors import InputError
from evisyn.formats.networks import is_network
from evisyn.inference.settings import DEFAULT_SEED, Progress, Settings, silent

if TYPE_CHECKING:
    from evisyn.api.fit import Fittable
    from evisyn.formats.data.reading import DataInput
    from evisyn.questions.audit.network_result import NetworkAuditResult
    from evisyn.questions.audit.result import AuditResult


def audit(
    model: Fittable,
    *data: DataInput,
    targets: Names = (),
    findings: Any = None,
    dialect: str | None = None,
    seed: int = DEFAULT_SEED,
    draws: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> AuditResult | NetworkAuditResult:
    """Fit a model, and ask what drives the answer, what conflicts and what is worth learning.

    The result holds the results of `fit`, `explain`, `conflict` (by source) and `voi`, as
    attributes of those names, and one report. The arguments are those of `fit`. A Bayesian
    network is audited exactly, given its `findings`.

    Examples
    --------
    >>> result = audit("example:hiv-pregnancy", targets="e")
    >>> result.findings["finding"][0]
    'y[5]'
    """
    if is_network(model):
        from evisyn.api.network import audit_network

        return audit_network(model, *data, targets=targets, findings=findings)  # type: ignore[arg-type]
    from evisyn.api.audit_model import audit_model

    if findings:
        raise InputError("Findings are for networks. A BUGS model's evidence is in its data.")
    settings = Settings(
        seed=seed, draws=draws, workers=workers, executor=executor, progress=progress
    )
    return announced(audit_model(model, data, targets, dialect, settings))
