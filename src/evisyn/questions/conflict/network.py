"""Data conflict in a network (Jensen, Chamberlain, Nordahl and Jensen 1991).

Findings from one coherent case tend to make each other more probable. The measure is the log of
the product of their separate probabilities over their joint probability, so above zero is conflict.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import nan

import numpy as np

from evisyn.inference.exact.contradiction import possible_sweep
from evisyn.inference.exact.queries import Sweep, sweep
from evisyn.inference.exact.tensors import log_normalised, log_of, log_sum
from evisyn.model.network.findings import Case, Finding

ROUNDING = 1e-9
_MAX_TRACED, _MAX_EXPLANATIONS, _MAX_CANDIDATES = 5, 5, 50


@dataclass(frozen=True)
class FindingConflict:
    """`contribution` is how far the measure falls when the finding is left out.

    `against` is the finding that it conflicts with most, with the measure of that pair.
    """

    finding: Finding
    log_alone: float
    log_given_others: float
    p: float
    against: tuple[Finding, float] | None = None

    @property
    def contribution(self) -> float:
        return _snapped(self.log_alone - self.log_given_others)


@dataclass(frozen=True)
class RareState:
    """A state whose probability the findings raise by more than they conflict."""

    node: int
    state: int
    prior: float
    posterior: float


@dataclass(frozen=True)
class DataConflict:
    """`findings` come in falling order of contribution."""

    measure: float
    log_evidence: float
    findings: Sequence[FindingConflict]
    explanations: Sequence[RareState]


def data_conflict(case: Case) -> DataConflict:
    network, observed = case.network, [finding.node for finding in case.findings]
    known = {finding.node for finding in case.evidence}
    causes = sorted(network.ancestors(observed) - known - network.regressions.keys())
    together = possible_sweep(case, None, [*observed, *causes])
    alone = sweep(network, None, case.decisions, [*observed, *causes])
    checks = [
        FindingConflict(f, _log_chance(alone, f), _log_chance(together, f), _p(alone, together, f))
        for f in case.findings
    ]
    checks.sort(key=lambda check: -check.contribution)
    for index, check in enumerate(checks[:_MAX_TRACED]):
        if check.contribution > 0:
            checks[index] = _traced(case, check, checks)
    log_evidence = float(together.total[0] - alone.total[0])
    measure = _snapped(sum(check.log_alone for check in checks) - log_evidence)
    raised = _raised(alone, together, causes, measure) if measure > 0 else []
    telling = (rare for rare in raised if _explains(case, rare, checks, measure))
    explanations = list(islice(telling, _MAX_EXPLANATIONS))
    return DataConflict(measure, log_evidence, checks, explanations)


def _snapped(value: float) -> float:
    """Independent findings must not be called conflicting by rounding error."""
    return 0.0 if abs(value) < ROUNDING else value


def _log_chance(swept: Sweep, finding: Finding) -> float:
    """The log probability or density of a finding, given the sweep's other findings."""
    if finding.likelihood is not None:
        states = log_normalised(swept.logs[swept.rows[finding.node], 0])
        return float(log_sum(states + log_of(finding.likelihood)))
    mixture = swept.mixtures[finding.node]
    joint = mixture.log_joint(np.array([finding.value]))
    return float(joint[0, 0] - log_sum(mixture.log_weights[:, 0]))


def _p(alone: Sweep, together: Sweep, finding: Finding) -> float:
    """For a state: the chance, given the other findings, of one that conflicts at least as much.

    Ranking by conflict, not by probability, keeps a finding that is merely rare from being flagged.
    """
    if finding.likelihood is None:
        return together.mixtures[finding.node].two_sided_tail(finding.value)
    if finding.state is None:
        return nan
    before, after = (log_normalised(s.logs[s.rows[finding.node], 0]) for s in (alone, together))
    with np.errstate(invalid="ignore"):
        conflict = before - after
    return min(float(np.exp(after[conflict >= conflict[finding.state] - ROUNDING]).sum()), 1.0)


def _traced(
    case: Case, check: FindingConflict, checks: Sequence[FindingConflict]
) -> FindingConflict:
    others = [other for other in checks if other.finding is not check.finding]
    nodes = [other.finding.node for other in others]
    given = sweep(case.network, None, [check.finding, *case.decisions], nodes)
    pairs = [(o.finding, _snapped(o.log_alone - _log_chance(given, o.finding))) for o in others]
    worst = max(pairs, key=lambda pair: pair[1])
    against = worst if worst[1] > 0 else None
    return FindingConflict(check.finding, check.log_alone, check.log_given_others, check.p, against)


def _explains(
    case: Case, rare: RareState, checks: Sequence[FindingConflict], measure: float
) -> bool:
    """Whether the state bears on a conflicting finding, and most of the conflict goes given it.

    A finding outside the conflict can raise a state's probability too, which explains nothing.
    """
    chosen = 1.0 * (np.arange(case.network.sizes[rare.node]) == rare.state)
    known = [*case.decisions, Finding(rare.node, "", chosen, rare.state)]
    given = sweep(case.network, None, known, [check.finding.node for check in checks])
    changes = np.array([_log_chance(given, check.finding) - check.log_alone for check in checks])
    conflicting = np.array([check.contribution > 0 for check in checks])
    bears = (np.abs(changes[conflicting] if conflicting.any() else changes) > ROUNDING).any()
    before, after = log_of(np.array([rare.prior, rare.posterior]))
    return bool(bears and measure + changes.sum() - (after - before) < measure / 2)


def _raised(
    alone: Sweep, together: Sweep, causes: Sequence[int], measure: float
) -> list[RareState]:
    """Adding such a state to the findings would bring the measure below zero."""
    found = []
    for node in causes:
        prior, posterior = alone.predictive(node), together.predictive(node)
        with np.errstate(invalid="ignore"):
            raised = log_of(posterior) - log_of(prior) > measure + ROUNDING
        found += [
            RareState(node, state, float(prior[state]), float(posterior[state]))
            for state in np.flatnonzero(raised).tolist()
        ]
    return sorted(found, key=lambda rare: -rare.posterior)[:_MAX_CANDIDATES]
