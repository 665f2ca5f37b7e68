"""A model's graph, simplified until a reader can take it in."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from evisyn.arrays import Ints
from evisyn.model.model import Model

_MAX_ELEMENTS, _MAX_SOURCES = 90, 16


@dataclass(eq=False)
class Vertex:
    """An element, a whole array, or a source. `sources` names those that an observed one holds."""

    label: str
    kind: Literal["parameter", "derived", "source"]
    target: bool = False
    sources: list[str] = field(default_factory=list)
    parents: list[Vertex] = field(default_factory=list)


def outline(model: Model, targets: Ints, keep_apart: Collection[str] = ()) -> list[Vertex]:
    """What links the sources to the targets, parents first, without the pass-through nodes.

    Large models are shown by array, and many sources by their observed arrays, apart from those
    in `keep_apart`.
    """
    vertices, vertex_of = _vertices(model, targets, keep_apart)
    order: dict[int, None] = {}
    edges: set[tuple[int, int]] = set()
    unknown_vertex = np.where(model.constant, -1, vertex_of)
    for step in model.steps:
        children = vertex_of[step.targets]
        order.update(dict.fromkeys(np.unique(children[children >= 0]).tolist()))
        for column in np.unique(children, axis=1).T:
            pairs = np.broadcast_arrays(unknown_vertex[step.parents], column[:, None])
            edges.update(map(tuple, np.unique(np.reshape(pairs, (2, -1)), axis=1).T.tolist()))
    ranked = sorted(order, key=lambda index: vertices[index].kind == "source")
    rank = {index: position for position, index in enumerate(ranked)}
    for parent, child in sorted(edges):
        # Arrays may refer to each other although their elements do not; only one way is drawn.
        if parent >= 0 and child >= 0 and rank[parent] < rank[child]:
            vertices[child].parents.append(vertices[parent])
    return _without_pass_throughs([vertices[index] for index in ranked])


def _vertices(
    model: Model, targets: Ints, keep_apart: Collection[str]
) -> tuple[list[Vertex], Ints]:
    vertex_of, vertices = np.full(model.size, -1), dict[str, Vertex]()
    is_target = model.mask(targets)
    shown = model.informed | model.ancestors(is_target) if model.observed.any() else model.unknown

    def add(key: str, vertex: Vertex, nodes: Ints) -> Vertex:
        vertices.setdefault(key, vertex)
        vertex_of[nodes] = list(vertices).index(key)
        return vertices[key]

    for name, variable in model.variables.items():
        own = variable.nodes[shown[variable.nodes]]
        joint = any(relation.target.ndim > 1 for relation in model.relations_of(own))
        whole = joint or shown.sum() > _MAX_ELEMENTS
        for nodes in [own] if whole and len(own) else own[:, None]:
            label = name if whole else variable.element(nodes[0])
            kind: Literal["parameter", "derived"] = (
                "parameter" if model.stochastic[nodes].any() else "derived"
            )
            add(label, Vertex(label, kind, bool(is_target[nodes].any())), nodes)
    sources = [source for source in model.sources.values() if model.observed[source.nodes].any()]
    for source in sources:
        label = source.name
        if len(sources) > _MAX_SOURCES and label not in keep_apart:
            label = "+".join(dict.fromkeys(model.variable_of(n).name for n in source.nodes))
        add(f"source {label}", Vertex(label, "source"), source.nodes).sources.append(source.name)
    return list(vertices.values()), vertex_of


def _without_pass_throughs(vertices: list[Vertex]) -> list[Vertex]:
    """Drop each derived node whose removal does not add edges."""
    for vertex in reversed(list(vertices)):
        children = [other for other in vertices if vertex in other.parents]
        if (
            vertex.kind == "derived"
            and not vertex.target
            and min(len(children), len(vertex.parents)) <= 1
        ):
            for child in children:
                child.parents = [
                    p for p in dict.fromkeys(child.parents + vertex.parents) if p is not vertex
                ]
            vertices.remove(vertex)
    return vertices
