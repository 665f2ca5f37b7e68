"""A Bayesian network as a subject, with the findings of its case files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evisyn.errors import InputError
from evisyn.formats.networks.files import read_case, read_network
from evisyn.formats.text import input_read
from evisyn.model.network.findings import (
    Case,
    Finding,
    Hypothesis,
    case_of,
    findings_of,
    hypothesis_of,
    stated,
)
from evisyn.model.network.graph import Network
from evisyn.options.shared import Findings
from evisyn.phrases import counted, listed, option
from evisyn.subjects.base import Subject


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkSubject(Subject):
    """`findings` is None if no case was given. Those saved in the network then stand."""

    kind = "network"

    network: Network
    findings: Sequence[Finding] | None = None

    def case(self, more: Findings | None) -> Case:
        if more is None and self.findings is None:
            more = self.network.findings
        added = [] if more is None else findings_of(self.network, more)
        return case_of(self.network, [*(self.findings or ()), *added])

    def hypotheses(self, targets: Sequence[str]) -> list[Hypothesis]:
        network = self.network
        found = [hypothesis_of(network, text) for text in targets or network.targets]
        if not found:
            raise InputError(
                f"Name the hypothesis with {option('targets', 'NODE')} or "
                f"{option('targets', 'NODE=STATE')}. The nodes are {listed(network.names, 12)}."
            )
        return list(dict.fromkeys(found))


def open_network(given: Path | Network, cases: Sequence[Path | Findings]) -> NetworkSubject:
    network = given if isinstance(given, Network) else read_network(given)
    detail = counted(len(network.names), "node")
    if network.findings:
        detail += f", and {counted(len(network.findings), 'saved finding')}"
    inputs, found = [input_read(given, "a Bayesian network", detail)], []
    for one in cases:
        own = read_case(one, network) if isinstance(one, Path) else findings_of(network, one)
        case = case_of(network, own)
        inputs.append(input_read(one, "findings", listed([stated(case, f) for f in own], 8)))
        found += own
    return NetworkSubject(
        title=network.title,
        inputs=tuple(inputs),
        notes=tuple(network.notes),
        network=network,
        findings=found if cases else None,
    )


def observable(case: Case, names: Sequence[str], target: int) -> list[int]:
    network, known = case.network, {finding.node for finding in case.evidence}
    nodes = list(dict.fromkeys(map(network.node, names)))
    for node in nodes:
        if node in known or node == target or node in network.decisions:
            role = "the hypothesis" if node == target else "a finding or a decision"
            raise InputError(f"{network.names[node]} is {role}, not a variable to observe.")
    return nodes
