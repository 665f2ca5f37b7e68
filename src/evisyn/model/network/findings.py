"""Findings and hypotheses on a network, from what users type."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.model.network.graph import Network, as_number

type FindingsInput = Mapping[str, Any] | Sequence[str] | str
_INTERVAL = re.compile(r"[(\[][^,]+,[^,]+[)\]]")
_LARGEST_VALUE = 1e100


@dataclass(frozen=True, eq=False)
class Finding:
    """On a discrete node, a likelihood for each state with largest 1; otherwise a `value`.

    `state` is set when only one state remains possible.
    """

    node: int
    text: str
    likelihood: Floats | None = None
    state: int | None = None
    value: float = float("nan")


@dataclass(frozen=True)
class Hypothesis:
    """A discrete node and, if the user named one, the state of interest."""

    node: int
    state: int | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """What is known: `findings` on chance nodes, and `decisions`, which are never left out."""

    network: Network
    findings: Sequence[Finding]
    decisions: Sequence[Finding] = ()

    @property
    def evidence(self) -> list[Finding]:
        return [*self.findings, *self.decisions]

    def name(self, finding: Finding) -> str:
        return self.network.names[finding.node]

    def check_decided(self, nodes: Iterable[int]) -> None:
        """A node has no distribution until the decisions above it are made."""
        network = self.network
        if unset := network.decisions - {decision.node for decision in self.decisions}:
            needed = sorted(unset & network.ancestors(nodes))
            if needed:
                choices = (f"{network.names[n]}={'|'.join(network.states[n])}" for n in needed)
                raise InputError(
                    "The answer depends on decisions that are not set. Give each as a finding: "
                    f"{', '.join(choices)}."
                )

    def unobserved(self, target: int) -> list[int]:
        """The other nodes that could yet be observed."""
        network, known = self.network, {finding.node for finding in self.evidence}
        excluded = network.descendants(network.decisions - known) | network.undefined | known
        return [n for n in range(len(network.nodes)) if n not in excluded and n != target]


def finding(network: Network, name: str, value: Any) -> Finding:
    """`value` is a state, a number, or a likelihood: a list, a mapping by state or `(0.8 0.2)`."""
    node = network.node(str(name))
    name, states = network.names[node], network.states[node]
    if not states:
        number = as_number(str(value).strip().strip('"'))
        if number is None:
            raise InputError(f"{name} is continuous, so it needs a number like 1.5, not {value}.")
        if abs(number) > _LARGEST_VALUE:
            raise InputError(f"{name} = {number:g} is too large. Is it a code for a missing value?")
        return Finding(node, f"{number:.10g}", value=number)
    weights = _weights(network, node, value)
    if weights is None:
        weights = np.zeros(len(states))
        weights[network.state(node, str(value))] = 1
    possible = np.flatnonzero(weights)
    if len(possible) == 1:
        return Finding(node, states[possible[0]], weights / weights.max(), int(possible[0]))
    if node in network.decisions:
        raise InputError(f"{name} is a decision, so it must be set to one of its states.")
    return Finding(node, f"({' '.join(f'{w:.10g}' for w in weights)})", weights / weights.max())


def _weights(network: Network, node: int, value: Any) -> Floats | None:
    name, states = network.names[node], network.states[node]
    if isinstance(value, str):
        text = value.strip()
        if not re.fullmatch(r"\(.*\)|\[.*\]", text) or network.labelled(node, text):
            return None
        if _INTERVAL.fullmatch(text) and any(map(_INTERVAL.fullmatch, states)):
            # Beside states such as (0,5], this is a mistyped state rather than two weights.
            return None
        value = text[1:-1].replace(",", " ").split()
    elif hasattr(value, "items"):
        named = {network.state(node, str(state)): weight for state, weight in value.items()}
        value = [named[state] for state in sorted(named)]
    elif np.ndim(value) == 0:
        return None
    weights = np.array([as_number(str(weight)) for weight in value], dtype=float)
    if len(weights) != len(states) or not (weights >= 0).all() or not weights.any():
        raise InputError(
            f"A likelihood for {name} needs {len(states)} numbers, one for each of "
            f"{', '.join(states)}. None may be negative, and one must be above zero."
        )
    return weights


def _split(network: Network, text: str) -> tuple[str, str | None]:
    """Names and states may themselves hold an equals sign, as `>=7.5` does."""
    if text in network.names:
        return text, None
    cuts = [match.start() for match in re.finditer("=", text)]
    if not cuts:
        return text.strip(), None
    cut = next((cut for cut in cuts if text[:cut].strip() in network.names), cuts[0])
    return text[:cut].strip(), text[cut + 1 :].strip()


def findings_of(network: Network, given: FindingsInput) -> list[Finding]:
    if hasattr(given, "items"):
        return [finding(network, name, value) for name, value in given.items()]
    found = []
    for text in [given] if isinstance(given, str) else given:
        name, value = _split(network, str(text))
        if not value:
            raise InputError(f"The finding {text} has no value. Write it as NODE=VALUE.")
        found.append(finding(network, name, value))
    return found


def case_of(network: Network, findings: Iterable[Finding]) -> Case:
    kept: dict[int, Finding] = {}
    for new in findings:
        old = kept.setdefault(new.node, new)
        if old.text != new.text:
            name = network.names[new.node]
            raise InputError(f"{name} is given twice, as {old.text} and as {new.text}.")
    chance = [new for node, new in kept.items() if node not in network.decisions]
    case = Case(network, chance, [new for node, new in kept.items() if node in network.decisions])
    case.check_decided(kept)
    return case


def hypothesis_of(network: Network, text: str) -> Hypothesis:
    """From `NODE` or `NODE=STATE`."""
    name, state = _split(network, text)
    node = network.node(name)
    if not network.states[node] or node in network.decisions:
        kind = "a decision" if network.states[node] else "continuous"
        raise InputError(f"A hypothesis must be a discrete chance node, but {name} is {kind}.")
    return Hypothesis(node, None if state is None else network.state(node, state))


def stated(case: Case, finding: Finding) -> str:
    return f"{case.name(finding)} = {finding.text}"


def claim_of(case: Case, hypothesis: Hypothesis) -> str:
    name, states = case.network.names[hypothesis.node], case.network.states[hypothesis.node]
    return name if hypothesis.state is None else f"{name} = {states[hypothesis.state]}"
