"""Nodes that are written as observations, although nobody observed them."""

import numpy as np

from evisyn.arrays import Bools
from evisyn.model.expressions import Call, Const, Expr, Ref, refs
from evisyn.model.graph import Graph
from evisyn.model.relations import Logical, Stochastic

# Whatever is inside one of these, the result is a probability.
_LINKS = {"ilogit", "phi", "icloglog"}
_ARITHMETIC = {
    *("+", "*", "sum", "prod", "mean", "inprod", "min", "max", "fmin", "fmax", "c", "cut"),
    *("matrix_matrix", "matrix_vector", "vector_matrix"),
}
# A trick keeps its term in range with a constant: 1,000 or more as a rule, and seldom under this.
_LEAST_CONSTANT = 10


def likelihood_trick(model: Graph, relation: Stochastic) -> bool:
    """Whether these observed rows only carry a term of the likelihood, as in the zeros trick.

    Real counts can all be 0 too, and real outcomes all 1. But their mean is built as a rate or a
    probability is, and a trick's as a density or a constraint is.
    """
    if relation.distribution == "dloglik":
        return True
    dummy, first = relation.family.dummy, relation.target.flat[0]
    if dummy is None or any(first in record.observations for record in model.censoring):
        return False
    nodes = model.variable_of(first).nodes
    nodes = nodes[model.stochastic[nodes] & model.constant[nodes]]
    if (model.data[nodes] != dummy).any():
        return False
    means = [rows.args[0] for rows in model.stochastic_rows(model.mask(nodes))]
    return not _plain(model, means, rate=dummy == 0)


def _plain(model: Graph, pending: list[Expr], *, rate: bool) -> bool:
    """Whether expressions, and the logical nodes in them, have the form of a rate or a chance."""
    seen = model.constant | model.stochastic
    while pending:
        expr = pending.pop()
        if isinstance(expr, Ref):
            fresh = expr.nodes[~seen[expr.nodes]]
            seen[fresh] = True
            pending += (r.value for r in model.relations_of(fresh) if isinstance(r, Logical))
        elif not all(model.constant[ref.nodes].all() for ref in refs(expr)):
            parts = _parts(model, expr, rate) if isinstance(expr, Call) else None
            if parts is None:
                return False
            pending += parts
    return True


def _parts(model: Graph, expr: Call, rate: bool) -> tuple[Expr, ...] | None:
    """The arguments that must be plain for the call to be; None if it never is."""
    function, args = expr.function, expr.args
    fixed = [x.value if isinstance(x := model.fold(arg), Const) else np.nan for arg in args]
    large = [bool(np.all(value >= _LEAST_CONSTANT)) for value in fixed]
    if function in _LINKS or (function == "-" and np.all(fixed[0] == 1)):
        return ()
    if (function == "+" and rate and any(large)) or (function == "/" and not rate and large[1]):
        return None
    if function == "exp":
        return () if rate else args
    if function in ("/", "select", *(("pow", "sqrt") if rate else ("negate",))):
        return args[:1]
    if function == "ifelse":
        return args[1:]
    return args if function in _ARITHMETIC else None


def identifying_labels(model: Graph) -> Bools:
    """Memberships of a mixture that are fixed only to say which component is which.

    At most one member of each component is given, and observations depend on the many others.
    """
    found = np.zeros(model.size, dtype=bool)
    categorical = {
        model.variable_of(relation.target.flat[0])
        for relation in model.stochastic_rows(model.constant)
        if relation.distribution in ("dcat", "dbern")
    }
    for variable in categorical:
        nodes = variable.nodes[model.stochastic[variable.nodes]]
        given = nodes[model.constant[nodes]]
        if len(np.unique(model.data[given])) == len(given) < len(nodes) / 2:
            below = model.descendants(model.mask(np.setdiff1d(nodes, given)))
            found[given] = (below & model.constant).any()
    return found
