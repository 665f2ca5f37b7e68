"""The Bayesian Interchange Format."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.networks.scanning import STRING, Scanner, numbers, unquoted, unsupported
from evisyn.model.network.graph import Network
from evisyn.model.network.nodes import DiscreteNode, check_table_size, is_normalised, noisy_max
from evisyn.phrases import did_you_mean

_NETWORK = re.compile(rf'network\b(?:[^{{"]++|{STRING})*+\{{(?:[^{{}}"]++|{STRING})*+\}}')
_VARIABLE = re.compile(rf"variable\s+({STRING}|[^\s{{]+)\s*\{{")
_PROBABILITY = re.compile(r"probability\s*\(([^(){}]*)\)\s*\{")
_TYPE = re.compile(rf'type\s+discrete\s*\[\s*(\d+)\s*\]\s*\{{((?:[^{{}}"]++|{STRING})*+)\}}\s*;?')
_OTHER_TYPE = re.compile(r"type\s+(?!discrete)(\w+)")
_PROPERTY = re.compile(rf'property\b((?:[^;"{{}}]++|{STRING})*+);')
_ROWS = re.compile(r"(?:\([^(){};]*+\)[^(){};]*+;\s*+)++")
_ROW = re.compile(r"\(([^()]*)\)([^;]*);")
_LIST = re.compile(r"(table|default)\b([^(){};]*);")
_CLOSE = re.compile(r"\}")
_ITEM = re.compile(rf'{STRING}|[^\s,|"]+')

Rows = Mapping[tuple[str, ...], Floats]


def read_bif(text: str, file: str, title: str) -> Network:
    scanner = Scanner(text, file, r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)")
    scanner.take(_NETWORK)
    nodes: dict[str, DiscreteNode] = {}
    blocks = []
    while not scanner.at_end():
        place = scanner.place()
        if variable := scanner.take(_VARIABLE):
            name = unquoted(variable[1])
            if name in nodes:
                raise InputError(f"{name} is declared twice.", place)
            nodes[name] = _variable(scanner, name, place)
        else:
            family = _items(scanner.expect(_PROBABILITY, "a variable or a probability")[1])
            blocks.append((family or ("",), *_entries(scanner), place))
    for family, rows, lists, place in blocks:
        for member in family:
            if member not in nodes:
                hint = did_you_mean(member, nodes)
                raise InputError(f"{member} is not declared as a variable.{hint}", place)
        if nodes[family[0]].table is not None:
            raise InputError(f"{family[0]} has two probability blocks.", place)
        node = replace(nodes[family[0]], parents=family[1:], place=place)
        axes = [nodes[parent].states for parent in node.parents]
        nodes[node.name] = replace(node, table=_table(node, axes, rows, lists))
    return Network(nodes.values(), title=title)


def _items(text: str) -> tuple[str, ...]:
    """Names are separated by commas or, in the oldest files, by spaces."""
    if '"' in text:
        return tuple(map(unquoted, _ITEM.findall(text)))
    return tuple(text.replace(",", " ").replace("|", " ").split())


def _variable(scanner: Scanner, name: str, place: Place) -> DiscreteNode:
    states: Sequence[str] = ()
    label = ""
    while not scanner.take(_CLOSE):
        if entry := scanner.take(_PROPERTY):
            key, _, value = entry[1].partition("=")
            label = unquoted(value) if key.strip() == "label" else label
        elif other := scanner.take(_OTHER_TYPE):
            raise unsupported(name, f"a BIF variable of type {other[1]}", place)
        else:
            declared = scanner.expect(_TYPE, "`type discrete [n] { states };` or a property")
            states = _states(declared[2], int(declared[1]))
            if len(states) != int(declared[1]):
                message = f"{name} lists {len(states)} states, but declares {declared[1]}."
                raise InputError(message, place)
    return DiscreteNode(name, states, None, label=label, place=place)


def _states(text: str, count: int) -> tuple[str, ...]:
    """Some programs write states with spaces in them, unquoted."""
    states = _items(text)
    return states if len(states) == count else tuple(map(unquoted, text.split(",")))


def _entries(scanner: Scanner) -> tuple[list[tuple[str, str]], dict[str, str]]:
    rows, lists = [], {}
    while not scanner.take(_CLOSE):
        if run := scanner.take(_ROWS):
            rows += _ROW.findall(run[0])
        elif entry := scanner.take(_PROPERTY):
            if function := re.match(r"\s*function\W+(\w+)", entry[1]):
                lists["function"] = function[1]
        else:
            entry = scanner.expect(_LIST, "a row of probabilities that ends in a semicolon")
            lists[entry[1]] = entry[2]
    return rows, lists


def _table(
    node: DiscreteNode,
    axes: Sequence[Sequence[str]],
    listed: Sequence[tuple[str, str]],
    lists: Mapping[str, str],
) -> Floats | Rows:
    name, size, place = node.name, len(node.states), node.place
    assert place is not None
    check_table_size(name, (*map(len, axes), size), place)
    if "table" in lists:
        if listed:
            raise InputError(f"{name} has both a table and rows.", place)
        return _whole_table(node, numbers(lists["table"].replace(",", " ").split(), name, place))
    texts = [text for _, text in listed] + ([lists["default"]] if "default" in lists else [])
    words = [text.replace(",", " ").split() for text in texts]
    if not words or any(len(row) != size for row in words):
        raise InputError(f"each row of {name} needs {size} probabilities.", place)
    values = numbers([word for row in words for word in row], name, place).reshape(-1, size)
    rows = {_states(key, len(axes)): row for (key, _), row in zip(listed, values, strict=False)}
    if len(rows) < len(listed):
        raise InputError(f"{name} has two rows for the same states of its parents.", place)
    if "function" in lists:
        if lists["function"] != "max":
            raise unsupported(name, f"defined by the function {lists['function']}", place)
        return _noisy_max(node, axes, rows)
    if "default" in lists:
        rows = dict.fromkeys(product(*axes), values[-1]) | rows
    return rows if axes else values[0]


def _whole_table(node: DiscreteNode, values: Floats) -> Floats:
    """The format has the node's own state vary slowest, but some programs write it fastest."""
    if not node.parents or not node.states or len(values) % len(node.states):
        return values
    standard, by_row = values.reshape(len(node.states), -1).T, values.reshape(-1, len(node.states))
    for table in (standard, by_row):
        if is_normalised(table):
            return table
    message = f"the table of {node.name} does not sum to 1 over its states, in either order."
    raise InputError(message, node.place)


def _noisy_max(node: DiscreteNode, axes: Sequence[Sequence[str]], rows: Rows) -> Floats:
    """The row of first states is the leak. Each other is one parent's effect, net of it."""
    absent = tuple(states[0] for states in axes)
    keys = [
        [(*absent[:k], state, *absent[k + 1 :]) for state in states[1:]]
        for k, states in enumerate(axes)
    ]
    if set(rows) != {absent}.union(*keys):
        raise InputError(
            f"the noisy-max node {node.name} needs a row for the leak and one for each later "
            "state of each parent, and no others.",
            node.place,
        )
    no_effect = np.eye(len(node.states))[0]
    causes = [np.array([no_effect, *(rows[key] for key in own)]) for own in keys]
    return noisy_max(node.name, causes, rows[absent], node.place)
