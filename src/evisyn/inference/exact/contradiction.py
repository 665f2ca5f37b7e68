"""Which findings make the evidence impossible."""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np

from evisyn.errors import InputError
from evisyn.inference.exact.queries import Sweep, impossible_subsets, log_joint, sweep
from evisyn.inference.exact.tensors import TooLargeError
from evisyn.model.network.findings import Case, Finding
from evisyn.model.network.graph import Network

_MAX_ENUMERATED, _MAX_SWEPT_NODES = 16, 100_000


def possible_sweep(case: Case, hypothesis: int | None, nodes: Sequence[int]) -> Sweep:
    """`sweep` with all of a case's evidence, which is refused if it is impossible."""
    case.check_decided([*nodes, *(() if hypothesis is None else (hypothesis,))])
    swept = sweep(case.network, hypothesis, case.evidence, nodes)
    if swept.total.max() == -np.inf:
        raise _impossible_evidence(case.network, case.evidence)
    return swept


def _impossible_evidence(network: Network, findings: Sequence[Finding]) -> InputError:
    culprits, smallest = contradiction(network, findings)
    stated = [f"{network.names[f.node]} = {f.text}" for f in culprits]
    if len(stated) == 1:
        return InputError(f"The evidence is impossible: {stated[0]} has probability zero.")
    claim = "No smaller set of the findings does" if smallest else "Each of these is needed for it"
    return InputError(
        f"The evidence is impossible: {', '.join(stated[:-1])} and {stated[-1]} contradict each "
        f"other. {claim}. Remove or change one."
    )


def contradiction(network: Network, findings: Sequence[Finding]) -> tuple[list[Finding], bool]:
    """Findings that cannot all hold, and whether the search proved that no set is smaller."""
    # A density or a likelihood without zeros rules nothing out.
    suspects = [f for f in findings if f.likelihood is not None and not f.likelihood.all()]
    if len(suspects) <= _MAX_ENUMERATED:
        try:
            rows = impossible_subsets(network, suspects)
        except TooLargeError:
            pass
        else:
            row = rows[np.argmin(np.bitwise_count(rows))]
            return [f for bit, f in enumerate(suspects) if row >> bit & 1], True
    found = _irreducible(network, [], suspects)
    nodes, work = [f.node for f in suspects], 0
    for size in range(len(found) - 1):
        # One sweep tests every way of adding a finding to a set.
        work += comb(len(suspects), size) * len(network.ancestors(nodes))
        if work > _MAX_SWEPT_NODES:
            return found, False
        for chosen in combinations(suspects, size):
            swept = sweep(network, None, chosen, nodes)
            for last in suspects:
                assert last.likelihood is not None
                if (swept.logs[swept.rows[last.node]][last.likelihood > 0] == -np.inf).all():
                    return [*chosen, last], True
    return found, True


def _irreducible(network: Network, kept: list[Finding], suspects: list[Finding]) -> list[Finding]:
    """Junker's QuickXplain: the suspects that are needed, beside `kept`, for a contradiction."""
    if kept and log_joint(network, (), kept) == -np.inf:
        return []
    if len(suspects) == 1:
        return suspects
    early, late = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    late = _irreducible(network, kept + early, late)
    return _irreducible(network, kept + late, early) + late
