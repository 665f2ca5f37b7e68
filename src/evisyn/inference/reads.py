"""How the posterior's density uses each node, for the methods that rewrite a model."""

import numpy as np

from evisyn.arrays import Bools, Ints
from evisyn.model.expressions import Expr, parents
from evisyn.model.model import Model


def count_reads(model: Model) -> Ints:
    """How often each node is read by an observation, a factor, or an unknown above one."""
    counted = np.flatnonzero(model.informed | model.observed)
    return np.bincount(model.parents(counted, model.factors), minlength=model.size)


def reads_any(expr: Expr, rows: int, chosen: Bools) -> Bools:
    """The rows in which `expr` reads a chosen node."""
    return np.asarray(chosen[parents((expr,), rows)].any(axis=1))
