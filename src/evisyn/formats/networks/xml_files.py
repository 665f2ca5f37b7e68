"""XMLBIF, and GeNIe's XDSL."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.networks.scanning import numbers, unsupported, utility_notes
from evisyn.model.network.graph import Network
from evisyn.model.network.nodes import DecisionNode, DiscreteNode, Node, is_normalised, noisy_max

_GENIE_KINDS = {"equation": "an equation node", "noisyadder": "a noisy-adder node"}


def read_xml(text: str, file: str, title: str) -> Network:
    try:
        root: Element = fromstring(text.lstrip())
    except DefusedXmlException:
        message = "this XML declares entities, which are not expanded. Write them out in full."
        raise InputError(message, Place(file)) from None
    except ParseError as error:
        raise InputError(f"this is not well-formed XML ({error}).", Place(file)) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
        element.attrib = {key.lower(): value for key, value in element.attrib.items()}
    if root.tag not in ("bif", "smile"):
        message = f"this XML starts with <{root.tag}>, so it is neither XMLBIF nor GeNIe's XDSL."
        raise InputError(message, Place(file))
    nodes, utilities = (_xmlbif if root.tag == "bif" else _xdsl)(root, Place(file))
    return Network(nodes, title=title, notes=utility_notes(utilities))


def _texts(element: Element, *tags: str) -> list[str]:
    return [(child.text or "").strip() for child in element if child.tag in tags]


def _words(element: Element, tag: str) -> list[str]:
    return " ".join(_texts(element, tag)).split()


def _xmlbif(root: Element, place: Place) -> tuple[list[Node], list[str]]:
    definitions: dict[str, Element] = {}
    for definition in (*root.iter("definition"), *root.iter("probability")):
        name = " ".join(_texts(definition, "for"))
        if definitions.setdefault(name, definition) is not definition:
            raise InputError(f"{name} has two definitions.", place)
    nodes: list[Node] = []
    utilities = []
    for variable in root.iter("variable"):
        name, states = " ".join(_texts(variable, "name")), _texts(variable, "outcome", "value")
        kind, own = variable.get("type", "nature").lower(), definitions.pop(name, None)
        if kind == "utility":
            utilities.append(name)
        elif kind == "decision":
            nodes.append(DecisionNode(name, states, place=place))
        elif kind not in ("nature", "chance", "discrete"):
            raise unsupported(name, f"a variable of type {kind}", place)
        elif own is None:
            nodes.append(DiscreteNode(name, states, None, place=place))
        else:
            table = numbers(_words(own, "table"), name, place)
            if own.tag == "probability" and states and table.size and not table.size % len(states):
                # Before version 0.3, the node's own state varied slowest.
                older = table.reshape(len(states), -1).T
                table = older if is_normalised(older) else table
            nodes.append(DiscreteNode(name, states, table, _texts(own, "given"), place=place))
    if definitions:
        raise InputError(f"{next(iter(definitions))} is defined, but not as a variable.", place)
    return nodes, utilities


def _xdsl(root: Element, place: Place) -> tuple[list[Node], list[str]]:
    labels = {node.get("id"): " ".join(_words(node, "name")) for node in root.iter("node")}
    elements = root.findall("nodes/*")
    states = {e.get("id", ""): [s.get("id", "") for s in e.findall("state")] for e in elements}
    for element in (*(e for e in elements if e.get("dynamic")), *root.findall("dynamic/*")):
        raise unsupported(element.get("id", ""), "a node of a dynamic network", place)
    # In GeNIe's tables the last parent varies fastest, but in those of pyAgrum the first.
    order = -1 if any("aGrUM" in tag.get("app", "") for tag in root.iter("genie")) else 1
    nodes: list[Node] = []
    utilities = []
    for element in elements:
        name, parents = element.get("id", ""), _words(element, "parents")[::order]
        own, label = states[name], labels.get(name, "")
        if element.tag in ("utility", "mau"):
            utilities.append(name)
        elif element.tag == "decision":
            nodes.append(DecisionNode(name, own, label=label, place=place))
        else:
            table, values = _genie_table(element, parents, states, place), _bounds(element, place)
            own = own or [f"{a:g} - {b:g}" for a, b in pairwise(values)]
            nodes.append(
                DiscreteNode(name, own, table, parents, label=label, values=values, place=place)
            )
    return nodes, utilities


def _bounds(element: Element, place: Place) -> list[float]:
    bounds: list[float] = numbers(
        _words(element, "intervals"), element.get("id", ""), place
    ).tolist()
    return bounds


def _genie_table(
    element: Element, parents: Sequence[str], states: Mapping[str, Sequence[str]], place: Place
) -> Floats:
    name = element.get("id", "")
    own = states[name]
    if element.tag == "cpt":
        return numbers(_words(element, "probabilities"), name, place)
    if element.tag == "deterministic":
        results = _words(element, "resultingstates")
        if unknown := sorted(set(results) - set(own)):
            raise InputError(f"{name} results in {unknown[0]}, not one of its states.", place)
        return np.eye(len(own))[[own.index(result) for result in results]]
    if element.tag != "noisymax":
        raise unsupported(name, _GENIE_KINDS.get(element.tag, f"a <{element.tag}> node"), place)
    sizes = [len(states.get(parent, ())) for parent in parents]
    strengths = numbers(_words(element, "strengths"), name, place)
    parameters = numbers(_words(element, "parameters"), name, place)
    cuts = np.cumsum(sizes, dtype=int)
    orders = np.split(strengths, cuts)[:-1]
    ranked = all(sorted(o) == list(range(n)) for o, n in zip(orders, sizes, strict=True))
    if not (ranked and own and all(sizes)) or len(parameters) != (sum(sizes) + 1) * len(own):
        message = f"the strengths and parameters of {name} do not match its parents' states."
        raise InputError(message, place)
    # GeNIe puts the strongest state first, and gives each parent's rows in order of strength.
    *blocks, leak = np.split(parameters.reshape(-1, len(own))[:, ::-1], cuts)
    causes = [block[np.argsort(order)] for block, order in zip(blocks, orders, strict=True)]
    return noisy_max(name, causes, leak[0], place)[..., ::-1]
