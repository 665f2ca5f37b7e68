"""`evisyn audit`."""

from functools import partial

import evisyn
from evisyn.cli import options
from evisyn.cli.running import Run, analysis_command


@analysis_command
def audit(
    inputs: options.InputsOrNetwork,
    target: options.Targets = None,
    finding: options.Findings = None,
    dialect: options.Dialect = None,
    *,
    run: Run,
) -> None:
    """Fit, explain, check and value, in one report."""
    run(partial(evisyn.audit, *inputs, targets=target or (), findings=finding, dialect=dialect))
