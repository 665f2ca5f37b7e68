"""HUGIN's NET language."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from evisyn.errors import InputError, Place
from evisyn.formats.networks.scanning import (
    STRING,
    Scanner,
    numbers,
    unquoted,
    unsupported,
    utility_notes,
)
from evisyn.model.network.graph import Network
from evisyn.model.network.nodes import (
    DecisionNode,
    DiscreteNode,
    GaussianNode,
    Node,
    check_table_size,
)
from evisyn.phrases import did_you_mean

_NAME = r"[^\s(){}|;=:\"]++"
_ATTRIBUTE = re.compile(rf'({_NAME})\s*=((?:[^;"{{}}=<>!]++|[=<>!]=|[<>!]|{STRING})*+);')
_LABEL = re.compile(rf'{STRING}|[^\s()"]+')
_OPEN, _CLOSE = re.compile(r"\{"), re.compile(r"\}")
_NET, _CLASS = re.compile(r"net\b"), re.compile(rf"class\s+({_NAME})\s*\{{")
_NODE = re.compile(
    rf"((?:(?:discrete|continuous)\s+)?(?:node|decision|utility|function)|instance|temporal)\s+({_NAME})"
)
_POTENTIAL = re.compile(r"potential\s*\(([^|(){}]*)(?:\|([^(){}]*))?\)")
_NORMAL = re.compile(r"normal\s*\(([^(),]*),([^(),]*)\)")
_TERM = re.compile(
    r"\s*([+-]?)\s*(?:([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)(?:\s*\*\s*(\w+))?|([^\W\d]\w*))\s*"
)
_REFUSED = {
    "instance": "an instance of another class",
    "temporal": "a temporal clone in a dynamic network",
    "function": "a function (equation) node",
}


@dataclass(frozen=True)
class _Block:
    kind: str
    attributes: Mapping[str, str]
    place: Place
    parents: Sequence[str] = ()


def read_hugin(text: str, file: str, title: str) -> Network:
    header, declared, potentials = _blocks(Scanner(text, file, r"%[^\n]*"))
    for name, potential in potentials.items():
        for member in (name, *potential.parents):
            if member not in declared:
                hint = did_you_mean(member, declared)
                raise InputError(f"{member} is not declared as a node.{hint}", potential.place)
    utilities = [name for name, block in declared.items() if block.kind.endswith("utility")]
    notes = utility_notes(utilities)
    states = {
        name: _states(name, block)
        for name, block in declared.items()
        if name not in utilities and block.kind != "continuous node"
    }
    nodes: list[Node] = []
    for name, block in declared.items():
        if name in utilities:
            continue
        common: dict[str, Any] = {"label": unquoted(block.attributes.get("label", ""))}
        if block.kind.endswith("decision"):
            labels, values = states[name]
            nodes.append(DecisionNode(name, labels, values=values, place=block.place, **common))
            continue
        if name not in potentials and name in states:
            nodes.append(DiscreteNode(name, states[name][0], None, place=block.place, **common))
            continue
        if name not in potentials:
            raise InputError(f"{name} has no potential. Is the file cut short?", block.place)
        potential = potentials[name]
        common["place"] = potential.place
        if "model_data" in potential.attributes:
            if "data" not in potential.attributes:
                raise unsupported(name, "an equation node saved without its table", potential.place)
            notes.append(f"For {name}, the table saved in the file is used, not its expression.")
        if name not in states:
            nodes.append(_gaussian(name, potential, states, common))
            continue
        labels, values = states[name]
        if "data" in potential.attributes:
            table = numbers(_words(potential.attributes["data"]), name, potential.place)
        else:
            shape = tuple(len(states[p][0]) for p in (*potential.parents, name) if p in states)
            check_table_size(name, shape, potential.place)
            table = np.full(prod(shape), 1 / len(labels))
            notes.append(f"The potential of {name} has no data, so its states are equally likely.")
        nodes.append(DiscreteNode(name, labels, table, potential.parents, values=values, **common))
    targets, findings = (
        [part.strip() for part in unquoted(header.get(key, "")).split(";") if part.strip()]
        for key in ("evisyn_targets", "evisyn_findings")
    )
    title = unquoted(header.get("evisyn_title", "")) or title
    return Network(nodes, title=title, targets=targets, findings=findings, notes=notes)


def _blocks(scanner: Scanner) -> tuple[dict[str, str], dict[str, _Block], dict[str, _Block]]:
    in_class = scanner.take(_CLASS)
    header = _attributes(scanner) if not in_class and scanner.take(_NET) else {}
    declared: dict[str, _Block] = {}
    potentials: dict[str, _Block] = {}
    while not (scanner.take(_CLOSE) if in_class else scanner.at_end()):
        place = scanner.place()
        if node := scanner.take(_NODE):
            kind, name = " ".join(node[1].split()), node[2]
            if refused := _REFUSED.get(kind.split()[-1]):
                raise unsupported(name, refused, place)
            if name in declared:
                raise InputError(f"{name} is declared twice.", place)
            declared[name] = _Block(kind, _attributes(scanner), place)
        elif in_class and (attribute := scanner.take(_ATTRIBUTE)):
            header[attribute[1]] = attribute[2]
        else:
            potential = scanner.expect(_POTENTIAL, "a node or a potential")
            name, parents = potential[1].strip(), (potential[2] or "").split()
            if name in potentials:
                raise InputError(f"{name} has two potentials.", place)
            potentials[name] = _Block("potential", _attributes(scanner), place, parents)
    if not scanner.at_end():
        place = scanner.place()
        second = scanner.expect(_CLASS, "the end of the file")
        raise unsupported(second[1], "a second class in the file", place)
    return header, declared, potentials


def _attributes(scanner: Scanner) -> dict[str, str]:
    scanner.expect(_OPEN, "an opening brace")
    found = {}
    while not scanner.take(_CLOSE):
        attribute = scanner.expect(_ATTRIBUTE, "`name = value;` or a closing brace")
        found[attribute[1]] = attribute[2]
    return found


def _words(text: str) -> list[str]:
    return text.replace("(", " ").replace(")", " ").split()


def _states(name: str, block: _Block) -> tuple[list[str], list[float]]:
    """Labels and values. HUGIN leaves the labels blank where the subtype implies them."""
    labels = [unquoted(label) for label in _LABEL.findall(block.attributes.get("states", ""))]
    subtype = block.attributes.get("subtype", "").strip()
    implied, values = (["false", "true"], [0.0, 1.0]) if subtype == "boolean" else ([], [])
    if subtype in ("number", "interval"):
        words = _words(block.attributes.get("state_values", ""))
        values = numbers(words, name, block.place).tolist()
        shown = [f"{value:.12g}" for value in values]
        implied = shown if subtype == "number" else [f"{a} - {b}" for a, b in pairwise(shown)]
    if implied and labels and len(implied) != len(labels):
        raise InputError(f"the states of {name} do not match its state values.", block.place)
    if subtype == "boolean" and [label.lower() for label in labels] == implied[::-1]:
        values.reverse()
    if implied and (not labels or not all(labels)):
        return implied, values
    if not labels:
        raise InputError(f"{name} has no states.", block.place)
    return [label or f"#{index}" for index, label in enumerate(labels)], values


def _gaussian(
    name: str, potential: _Block, discrete: Mapping[str, object], common: Mapping[str, Any]
) -> GaussianNode:
    data = potential.attributes.get("data", "")
    rows = _NORMAL.findall(data)
    if not rows or _words(_NORMAL.sub("", data)):
        message = f"the data of {name} must be of the form normal(mean, variance)."
        raise InputError(message, potential.place)
    continuous = [parent for parent in potential.parents if parent not in discrete]
    terms = {parent: np.zeros(len(rows)) for parent in ("", *continuous)}
    for row, (mean, _) in enumerate(rows):
        position = 0
        while position < len(mean) or not position:
            term = _TERM.match(mean, position)
            parent = (term[3] or term[4] or "") if term else None
            if term is None or parent not in terms or (position and not term[1]):
                message = f"the mean of {name}, {mean.strip()}, is not linear in its parents."
                raise InputError(message, potential.place)
            terms[parent][row] += float(term[2] or 1) * (-1 if term[1] == "-" else 1)
            position = term.end()
    variance = numbers([variance for _, variance in rows], name, potential.place)
    given = [parent for parent in potential.parents if parent in discrete]
    return GaussianNode(name, terms.pop(""), variance, given, terms, **common)
