"""Short multivariate normal effects, rewritten as a sequence of scalar conditionals.

Stan then works across all rows at once, and each conditional can be partly centred like any other
random effect. With precision L L', the last element has precision L[K,K]^2, and each earlier one is
a regression on the later ones with coefficients from L's columns.
"""

import numpy as np

from evisyn.inference.stan.render import varies
from evisyn.model.expressions import Const, Expr, Ref, take
from evisyn.model.model import Model
from evisyn.model.relations import Logical, Relation, Stochastic

_MAX_LENGTH = 5


def with_scalar_normals(model: Model) -> Model:
    """A model with the same parameters and the same posterior."""
    rewriter = _Rewriter(model)
    for relation in model.stochastic_rows(model.parameters):
        short = relation.distribution == "dmnorm" and relation.target.shape[1] <= _MAX_LENGTH
        if short and not relation.truncated and not model.constant[relation.target].any():
            rewriter.rewrite(relation)
    return rewriter.model.redefine(*rewriter.relations) if rewriter.relations else model


class _Rewriter:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.relations: list[Relation] = []

    def _named(self, relation: Stochastic, value: Expr) -> Const | Ref:
        if isinstance(value, Const | Ref):
            return value
        rows = len(relation.target) if varies(value) else 1
        name = self.model.variable_of(relation.target.flat[0]).name
        self.model, variable = self.model.with_variable(f"{name}_part", (rows, *value.shape))
        value = value if rows > 1 else take(value, np.zeros(1, dtype=int))
        self.relations.append(Logical(variable.nodes, value, relation.place))
        return Ref(variable.nodes)

    def rewrite(self, relation: Stochastic) -> None:
        mean, precision = (self._named(relation, arg) for arg in relation.args)
        size = relation.target.shape[1]
        left = {(i, j): _element(precision, i, j) for i in range(size) for j in range(i + 1)}
        for k in range(size):
            location: Expr = _element(mean, k)
            for i in range(k + 1, size):
                slope = self._named(relation, left[i, k] / left[k, k])
                gap = Ref(relation.target[:, i]) - _element(mean, i)
                location = location - slope * gap
                for j in range(k + 1, i + 1):
                    left[i, j] = self._named(relation, left[i, j] - slope * left[j, k])
            args = (location, left[k, k])
            self.relations.append(Stochastic(relation.target[:, k], "dnorm", args, relation.place))


def _element(array: Const | Ref, *index: int) -> Const | Ref:
    where: tuple[slice | int, ...] = (slice(None), *index)
    return Ref(array.nodes[where]) if isinstance(array, Ref) else Const(array.value[where])
