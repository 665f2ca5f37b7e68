"""Evidence sensitivity analysis of a hypothesis in a network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.inference.exact.contradiction import possible_sweep
from evisyn.inference.exact.gaussian import Mixture
from evisyn.inference.exact.queries import Sweep, given_subsets, log_joint, subsets_are_roomy
from evisyn.inference.exact.tensors import log_normalised, log_sum, normalised
from evisyn.model.network.findings import Case, Finding, Hypothesis
from evisyn.questions.explain.measures import SPAN_IN_SDS, Omissions, Subsets, Thresholds, WhatIf

DEFAULT_SUBSET_FINDINGS, DEFAULT_SUBSET_ROWS, MAX_SUBSET_ROWS = 12, 2**15, 2**20


@dataclass(frozen=True, eq=False)
class MinMax:
    """The extremes of each state's probability (columns) over what each variable could show."""

    variables: Sequence[str]
    lowest: Floats
    highest: Floats


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """`log_evidence` is the log probability, or density, of the findings."""

    log_prior: Floats
    log_evidence: float
    omissions: Omissions
    what_ifs: Sequence[WhatIf]
    min_max: MinMax


def sensitivity(
    case: Case,
    target: int,
    variables: Sequence[int],
    thresholds: Thresholds,
    values_each_side: int,
) -> Sensitivity:
    """Leave-one-out and what-if for every finding, and min-max over `variables`."""
    network, observed = case.network, [finding.node for finding in case.evidence]
    swept = possible_sweep(case, target, [*observed, *variables])
    prior = log_joint(network, (target,), case.decisions)
    omissions = Omissions(
        [case.name(finding) for finding in case.findings],
        log_normalised(swept.total),
        log_normalised(swept.without(observed[: len(case.findings)])),
        thresholds,
    )
    steps = np.arange(-values_each_side, values_each_side + 1) * (SPAN_IN_SDS / values_each_side)
    what_ifs = []
    for finding in case.evidence:
        node, name = finding.node, case.name(finding)
        if node in swept.rows:
            chances = swept.conditionals[swept.rows[node]]
            what_ifs.append(WhatIf(name, finding.text, network.states[node], chances))
        else:
            what_ifs.append(WhatIf(name, finding.value, *_around_mean(swept.mixtures[node], steps)))
    return Sensitivity(
        log_normalised(prior),
        float(log_sum(swept.total) - log_sum(prior)),
        omissions,
        what_ifs,
        MinMax([network.names[node] for node in variables], *_extremes(swept, variables, steps)),
    )


def _around_mean(mixture: Mixture, steps: Floats) -> tuple[list[float], Floats]:
    values = mixture.mean + mixture.sd * steps
    chances = normalised(mixture.log_joint(values))
    return values.tolist(), chances if mixture.has_density else chances * np.nan


def _extremes(swept: Sweep, variables: Sequence[int], steps: Floats) -> list[Floats]:
    """`fmin` and `fmax` pass over the NaN of an impossible state."""
    starts, found = [rows.start for rows in swept.rows.values()], []
    curves = {
        n: _around_mean(swept.mixtures[n], steps)[1] for n in variables if n in swept.mixtures
    }
    for extreme in (np.fmin, np.fmax):
        rows = {node: extreme.reduce(curve) for node, curve in curves.items()}
        if starts:
            rows.update(zip(swept.rows, extreme.reduceat(swept.conditionals, starts), strict=True))
        found.append(np.array([rows[node] for node in variables]).reshape(-1, len(swept.total)))
    return found


def subsets(
    case: Case,
    target: int,
    chosen: Sequence[Finding],
    log_posterior: Floats,
    thresholds: Thresholds,
    versus: Hypothesis | None = None,
) -> Subsets:
    """The impact of every subset of `chosen`. The other findings are left out of all of them."""
    network = case.network
    rows = 2 ** len(chosen) * network.sizes[target]
    if rows > MAX_SUBSET_ROWS:
        most = (MAX_SUBSET_ROWS // network.sizes[target]).bit_length() - 1
        raise InputError(
            f"The subsets of {len(chosen)} findings would fill 2^{len(chosen)} rows for each state "
            f"of {network.names[target]}. Choose at most {most} findings."
        )

    own, other = given_subsets(network, target, chosen, case.decisions), None
    if versus is not None:
        case.check_decided([versus.node])
        other = given_subsets(network, versus.node, chosen, case.decisions)[:, versus.state]
    return Subsets(
        [case.name(finding) for finding in chosen], own, log_posterior, thresholds, other
    )


def ranked_findings(omissions: Omissions, state: int | None) -> Ints:
    """By how far each moves the probability of a named state, or else by the cost of omission."""
    if state is None:
        return np.argsort(-omissions.costs, kind="stable")
    moves = np.abs(np.exp(omissions.log_without[:, state]) - np.exp(omissions.log_posterior[state]))
    return np.argsort(-moves, kind="stable")


def default_subsets(
    case: Case, hypothesis: Hypothesis, omissions: Omissions, versus: Hypothesis | None
) -> Subsets:
    """Of all the findings or, if they are too many, of those that matter most."""
    target, ranked = hypothesis.node, ranked_findings(omissions, hypothesis.state)
    fitting = (DEFAULT_SUBSET_ROWS // case.network.sizes[target]).bit_length() - 1
    count = max(min(DEFAULT_SUBSET_FINDINGS, fitting, len(case.findings)), 0)
    nodes = [target] if versus is None else [target, versus.node]
    for size in range(count, -1, -1):
        chosen = [case.findings[index] for index in sorted(ranked[:size])]
        if all(subsets_are_roomy(case.network, node, chosen, case.decisions) for node in nodes):
            break
    return subsets(case, target, chosen, omissions.log_posterior, omissions.thresholds, versus)
