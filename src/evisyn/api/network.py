"""`explain`, `conflict`, `voi` and `audit` for a network. Those verbs hand over to these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from evisyn.api.common import Names, as_names
from evisyn.errors import InputError
from evisyn.examples import locate
from evisyn.formats.networks.files import read_case, read_network
from evisyn.formats.text import digest
from evisyn.model.network.findings import (
    Case,
    FindingsInput,
    Hypothesis,
    case_of,
    claim_of,
    findings_of,
    hypothesis_of,
    stated,
)
from evisyn.model.network.graph import Network
from evisyn.phrases import listed
from evisyn.questions.audit.network_result import NetworkAuditResult
from evisyn.questions.conflict.network import data_conflict
from evisyn.questions.conflict.network_result import NetworkConflictResult
from evisyn.questions.explain import network as analyses
from evisyn.questions.explain.measures import IMPORTANCE, SUFFICIENCY, VALUES_EACH_SIDE, Thresholds
from evisyn.questions.explain.network_result import Explained, NetworkExplainResult
from evisyn.questions.voi.network import information
from evisyn.questions.voi.network_result import NetworkVoiResult, Valued
from evisyn.report.result import Provenance

NetworkInput: TypeAlias = str | Path | Network
Groups: TypeAlias = str | Sequence[str | Sequence[str]]


def explain_network(
    network: NetworkInput,
    *case_files: Any,
    targets: Names = (),
    findings: FindingsInput | None = None,
    versus: str | None = None,
    variables: Names = (),
    subsets: Names = (),
    values: int = VALUES_EACH_SIDE,
    importance: float = IMPORTANCE,
    sufficiency: float = SUFFICIENCY,
) -> NetworkExplainResult:
    """Leave-one-out, what-if, min-max, impact and discrimination.

    Each of `case_files` is a HUGIN case file or more findings. By default, min-max covers every
    unobserved node, and subsets cover all findings or else those that cost most to omit.
    """
    thresholds = Thresholds(importance, sufficiency)
    question = _question(network, case_files, findings)
    return _explain(question, targets, versus, variables, subsets, values, thresholds)


def conflict_network(
    network: NetworkInput,
    *case_files: Any,
    targets: Names = (),
    findings: FindingsInput | None = None,
) -> NetworkConflictResult:
    """The data conflict measure, and the findings that cause it. It depends on no target."""
    question = _question(network, case_files, findings)
    for target in as_names(targets):
        hypothesis_of(question.case.network, target)
    if not question.case.findings:
        raise InputError("Give the findings to check, with --finding NODE=VALUE or a case file.")
    return _conflict(question)


def voi_network(
    network: NetworkInput,
    *case_files: Any,
    targets: Names = (),
    findings: FindingsInput | None = None,
    parameters: Groups = (),
) -> NetworkVoiResult:
    """The mutual information of each unobserved variable with each hypothesis, given the findings.

    `parameters` chooses the variables. A group, as a list or ``"a,b"``, is observed together.
    """
    return _voi(_question(network, case_files, findings), targets, parameters)


def audit_network(
    network: NetworkInput,
    *case_files: Any,
    targets: Names = (),
    findings: FindingsInput | None = None,
    versus: str | None = None,
) -> NetworkAuditResult:
    """`explain_network`, `conflict_network` and `voi_network` in one report."""
    question = _question(network, case_files, findings)
    explained = _explain(question, targets, versus, (), (), VALUES_EACH_SIDE, Thresholds())
    return NetworkAuditResult(
        title=explained.title,
        provenance=explained.provenance,
        warnings=explained.warnings,
        explain=explained,
        conflict=_conflict(question),
        voi=_voi(question, targets, ()),
    )


@dataclass(frozen=True)
class _Question:
    case: Case
    hashes: dict[str, str]

    def hypotheses(self, targets: Names) -> list[Hypothesis]:
        network = self.case.network
        found = [hypothesis_of(network, text) for text in as_names(targets) or network.targets]
        if not found:
            raise InputError(
                "Name the hypothesis with --target NODE or --target NODE=STATE (in Python, "
                f"targets=). The nodes are {listed(network.names, 12)}."
            )
        return list(dict.fromkeys(found))

    def variables(self, names: Sequence[str], target: int) -> list[int]:
        network, known = self.case.network, {finding.node for finding in self.case.evidence}
        nodes = list(dict.fromkeys(map(network.node, names)))
        for node in nodes:
            if node in known or node == target or node in network.decisions:
                role = "the hypothesis" if node == target else "a finding or a decision"
                raise InputError(f"{network.names[node]} is {role}, not a variable to observe.")
        return nodes

    def common(self, warnings: Sequence[str] = (), **options: object) -> dict[str, Any]:
        """The fields that every result has."""
        case = self.case
        evidence = "; ".join(stated(case, finding) for finding in case.evidence) or "none"
        chosen = {name.title(): value for name, value in options.items() if value}
        return {
            "title": case.network.title,
            "provenance": Provenance(self.hashes, {"Findings": evidence, **chosen}),
            "warnings": list(dict.fromkeys([*case.network.notes, *warnings])),
        }


def _question(
    given: NetworkInput, case_files: Sequence[Any], findings: FindingsInput | None
) -> _Question:
    network = given if isinstance(given, Network) else read_network(given)
    paths = [] if isinstance(given, Network) else [locate(given)]
    found = []
    for case_file in case_files:
        if isinstance(case_file, str | Path):
            paths.append(Path(case_file))
            found += read_case(case_file, network)
        else:
            found += findings_of(network, case_file)
    if findings is not None:
        found += findings_of(network, findings)
    if findings is None and not case_files:
        found = findings_of(network, network.findings)
    return _Question(case_of(network, found), digest(*paths))


def _explain(
    question: _Question,
    targets: Names,
    versus: str | None,
    variables: Names,
    subsets: Names,
    values: int,
    thresholds: Thresholds,
) -> NetworkExplainResult:
    case, network = question.case, question.case.network
    rival = None if versus is None else hypothesis_of(network, versus)
    if rival is not None and rival.state is None:
        raise InputError(f"The competing hypothesis needs a state, as in --versus {versus}=STATE.")
    observed = {finding.node: finding for finding in case.findings}
    everything = as_names(subsets) == ("all",) and "all" not in network.names
    chosen = list(observed if everything else dict.fromkeys(map(network.node, as_names(subsets))))
    if strangers := [network.names[node] for node in chosen if node not in observed]:
        raise InputError(f"Subsets are of findings, and there is none on {listed(strangers)}.")
    explained, warnings = [], []
    for hypothesis in question.hypotheses(targets):
        target = hypothesis.node
        named = question.variables(as_names(variables), target)
        found = analyses.sensitivity(
            case, target, named or case.unobserved(target), thresholds, values
        )
        omissions = found.omissions
        if chosen:
            members = [observed[node] for node in chosen]
            impact = analyses.subsets(
                case, target, members, omissions.log_posterior, thresholds, rival
            )
        else:
            impact = analyses.default_subsets(case, target, omissions, rival)
            if len(impact.findings) < len(observed):
                warnings.append(
                    f"Subsets cover only the {len(impact.findings)} of the {len(observed):,} "
                    "findings that cost most to omit. Choose others with --subset."
                )
        if target in observed:
            warnings.append(f"The hypothesis {network.names[target]} is itself a finding.")
        explained.append(Explained(case, hypothesis, found, impact, rival))
    fields = question.common(
        warnings,
        targets="; ".join(claim_of(case, one.hypothesis) for one in explained),
        versus=versus,
        variables=", ".join(as_names(variables)),
        subsets=", ".join(as_names(subsets)),
        values=network.regressions and values,
        importance=thresholds.importance,
        sufficiency=thresholds.sufficiency,
    )
    return NetworkExplainResult(explained=explained, **fields)


def _conflict(question: _Question) -> NetworkConflictResult:
    case = question.case
    return NetworkConflictResult(case=case, conflict=data_conflict(case), **question.common())


def _voi(question: _Question, targets: Names, parameters: Groups) -> NetworkVoiResult:
    case, valued = question.case, []
    names = [
        [group]
        if group in case.network.names
        else group.split(",")
        if isinstance(group, str)
        else group
        for group in ([parameters] if isinstance(parameters, str) else parameters)
    ]
    for hypothesis in question.hypotheses(targets):
        groups = [question.variables(group, hypothesis.node) for group in names if group]
        groups = groups or [[node] for node in case.unobserved(hypothesis.node)]
        valued.append(Valued(hypothesis, groups, information(case, hypothesis, groups)))
    claims = "; ".join(claim_of(case, one.hypothesis) for one in valued)
    return NetworkVoiResult(case=case, valued=valued, **question.common(targets=claims))
