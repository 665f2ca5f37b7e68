"""Products and sums of non-negative tables that cannot underflow.

Each tensor carries a lower bound on its positive entries. While the bounds prove a product safe it
is a plain matrix product. When they do not, the tensors are rescaled; and if their entries still
span more than a float can, as after hundreds of findings on one side, it is done in logarithms.
"""

import os
from collections.abc import Collection
from math import log, log10, prod

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError

type Scope = tuple[int, ...]
type Tensor = tuple[Floats, Scope, float, float]
"""Entries, the variable of each axis, the log of a factor common to all entries, and a lower bound
on the log of the positive ones. A plain tuple, since small networks make thousands."""

IN_LOGS = -np.inf
"""The bound of a tensor whose entries are logarithms."""
_SAFE = -600.0
MEMORY_VARIABLE, DEFAULT_GB = "EVISYN_MEMORY_GB", 2.0


class TooLargeError(InputError):
    """The tables of a calculation would not fit in the memory allowed."""


def allowed_cells() -> float:
    text = os.environ.get(MEMORY_VARIABLE, DEFAULT_GB)
    try:
        return float(text) * 1e9 / 8
    except ValueError:
        raise InputError(f"{MEMORY_VARIABLE} is {text!r}, but must be a number.") from None


def _gigabytes(cells: int) -> str:
    if cells > 10**20:
        return f"over 10^{int(log10(cells * 8)) - 9}"
    return f"about {cells * 8 / 1e9:{',.0f' if cells > 10**10 else '.3g'}}"


def check_memory(cells: int) -> None:
    if cells > allowed_cells():
        needed = _gigabytes(cells)
        raise TooLargeError(
            f"Exact inference in this network needs {needed} GB of memory, and "
            f"{allowed_cells() * 8 / 1e9:.3g} GB is allowed. Use fewer findings or variables, or "
            f"raise the limit with the environment variable {MEMORY_VARIABLE}."
        )


def log_of(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_sum(logs: Floats, axis: int | tuple[int, ...] = -1) -> Floats:
    """As SciPy's `logsumexp`, whose import and overhead exceed a small network's whole analysis."""
    top = logs.max(axis=axis, keepdims=True)
    top = np.where(top > -np.inf, top, 0)
    total: Floats = log_of(np.exp(logs - top).sum(axis=axis)) + top.squeeze(axis)
    return total


def normalised(logs: Floats) -> Floats:
    """Distributions along the last axis. NaN where every entry is impossible."""
    with np.errstate(invalid="ignore"):
        weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    result: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return result


def log_normalised(logs: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return logs - log_sum(logs)[..., None]


def from_logs(logs: Floats, scope: Scope) -> Tensor:
    logs = np.asarray(logs)
    top = float(logs.max())
    if top == -np.inf:
        return np.zeros(logs.shape), scope, 0.0, 0.0
    floor = float(logs.min(where=logs > -np.inf, initial=top)) - top
    if floor < _SAFE:
        return logs, scope, 0.0, IN_LOGS
    return np.exp(logs - top), scope, top, floor


def as_logs(tensor: Tensor, order: Scope) -> Floats:
    """The log entries with axes in `order`. A variable that the tensor lacks gets length one."""
    values, scope, scale, floor = tensor
    logs = np.asarray(values if floor == IN_LOGS else log_of(values) + scale)
    shape = [logs.shape[scope.index(v)] if v in scope else 1 for v in order]
    return logs.transpose([scope.index(v) for v in order if v in scope]).reshape(shape)


def widened(tensor: Tensor, variable: int, states: Ints, size: int) -> Tensor:
    """The tensor holds only `states` of the variable. Its other states get zeros."""
    values, scope, scale, floor = tensor
    axis = scope.index(variable)
    shape = (*values.shape[:axis], size, *values.shape[axis + 1 :])
    whole = np.full(shape, -np.inf if floor == IN_LOGS else 0.0)
    whole.swapaxes(0, axis)[states] = values.swapaxes(0, axis)
    return whole, scope, scale, floor


def _rescaled(tensor: Tensor) -> Tensor:
    values, scope, scale, floor = tensor
    if floor == IN_LOGS:
        return tensor
    top = float(values.max())
    if top == 0:
        return values, scope, 0.0, 0.0
    least = float(values.min(where=values > 0, initial=top))
    if log(top) > _SAFE / 6:
        return values, scope, scale, log(least)
    return values / top, scope, scale + log(top), log(least) - log(top)


def _contract_in_logs(first: Tensor, second: Tensor, keep: Collection[int]) -> Tensor:
    sizes = dict(zip(first[1] + second[1], first[0].shape + second[0].shape, strict=True))
    check_memory(4 * prod(sizes.values()))
    order = tuple(sizes)
    logs = as_logs(first, order) + as_logs(second, order)
    summed = tuple(axis for axis, v in enumerate(order) if v not in keep)
    return from_logs(
        log_sum(logs, summed) if summed else logs, tuple(v for v in order if v in keep)
    )


def contract(first: Tensor, second: Tensor, keep: Collection[int]) -> Tensor:
    """The product, summed over every variable that is not in `keep`."""
    if first[3] + second[3] < _SAFE:
        first, second = _rescaled(first), _rescaled(second)
        if first[3] + second[3] < _SAFE:
            return _contract_in_logs(first, second, keep)
    a, a_scope, a_scale, a_floor = first
    b, b_scope, b_scale, b_floor = second
    if a.size < b.size:
        a, a_scope, b, b_scope = b, b_scope, a, a_scope
    values, scope = _matrix_product(a, a_scope, b, b_scope, keep)
    return values, scope, a_scale + b_scale, a_floor + b_floor


def _matrix_product(
    a: Floats, a_scope: Scope, b: Floats, b_scope: Scope, keep: Collection[int]
) -> tuple[Floats, Scope]:
    """Axes are batch (shared and kept), inner (shared and summed), or one side's own.

    The larger operand, `a`, keeps the order of its own axes and puts them last, for cheap copies.
    """
    a_batch, a_inner, a_own, b_batch, b_inner, b_own = [], [], [], [], [], []
    a_shape, b_shape, count, depth = a.shape, b.shape, 1, 1
    for axis, v in enumerate(a_scope):
        if v not in b_scope:
            if v not in keep:
                return _matrix_product(*_summed(a, a_scope, axis), b, b_scope, keep)
            a_own.append(axis)
        elif v in keep:
            a_batch.append(axis)
            b_batch.append(b_scope.index(v))
            count *= a_shape[axis]
        else:
            a_inner.append(axis)
            b_inner.append(b_scope.index(v))
            depth *= a_shape[axis]
    scope, shape = [], []
    for axis in a_batch:
        scope.append(a_scope[axis])
        shape.append(a_shape[axis])
    for axis, v in enumerate(b_scope):
        if v not in a_scope:
            if v not in keep:
                return _matrix_product(a, a_scope, *_summed(b, b_scope, axis), keep)
            b_own.append(axis)
            scope.append(v)
            shape.append(b_shape[axis])
    for axis in a_own:
        scope.append(a_scope[axis])
        shape.append(a_shape[axis])
    a, b = a.transpose(a_batch + a_inner + a_own), b.transpose(b_batch + b_own + b_inner)
    if count == 1 < depth:
        return b.reshape(-1, depth).dot(a.reshape(depth, -1)).reshape(shape), tuple(scope)
    a, b = a.reshape(count, depth, -1), b.reshape(count, -1, depth)
    return (b @ a if depth > 1 else b * a).reshape(shape), tuple(scope)


def _summed(values: Floats, scope: Scope, axis: int) -> tuple[Floats, Scope]:
    return np.add.reduce(values, axis), scope[:axis] + scope[axis + 1 :]
