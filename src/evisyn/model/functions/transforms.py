"""Maps between unconstrained vectors and simplexes or positive definite matrices."""

from math import isqrt

import numpy as np
from scipy import special

from evisyn.arrays import Floats
from evisyn.model.functions.arrays import cholesky
from evisyn.model.functions.base import Function


def _simplex_from(logits: Floats) -> Floats:
    left = np.cumsum(special.log_expit(-logits), axis=-1)
    edge = np.zeros_like(logits[..., :1])
    share = np.concatenate([special.log_expit(logits), edge], axis=-1)
    shares: Floats = np.exp(share + np.concatenate([edge, left], axis=-1))
    return shares


def _simplex_to(shares: Floats) -> Floats:
    rest = np.cumsum(shares[..., ::-1], axis=-1)[..., ::-1]
    return np.log(shares[..., :-1]) - np.log(rest[..., 1:])


def triangle_side(entries: int) -> int:
    return (isqrt(8 * entries + 1) - 1) // 2


def _positive_definite_from(entries: Floats) -> Floats:
    side = triangle_side(entries.shape[-1])
    row, column = np.tril_indices(side)
    factor = np.zeros((*entries.shape[:-1], side, side))
    factor[..., row, column] = np.where(row == column, np.exp(entries), entries)
    return np.asarray(factor @ np.swapaxes(factor, -1, -2))


def _positive_definite_to(matrix: Floats) -> Floats:
    row, column = np.tril_indices(matrix.shape[-1])
    entries = cholesky(matrix)[..., row, column]
    return np.where(row == column, np.log(np.abs(entries)), entries)


_SIMPLEX = """vector simplex_from(vector logits) {
  return exp(append_row(log_inv_logit(logits), 0)
             + append_row(0, cumulative_sum(log1m_inv_logit(logits))));
}"""
_POSITIVE_DEFINITE = """matrix positive_definite_from(vector entries, int side) {
  matrix[side, side] root = rep_matrix(0, side, side);
  int k = 1;
  for (i in 1:side) for (j in 1:i) {
    root[i, j] = i == j ? exp(entries[k]) : entries[k];
    k += 1;
  }
  return multiply_lower_tri_self_transpose(root);
}"""

TRANSFORMS: dict[str, Function] = {
    "simplex_from": Function(
        _simplex_from,
        "simplex_from({0})",
        ranks=(1,),
        shape=lambda shape: (shape[0] + 1,),
        definition=_SIMPLEX,
        internal=True,
    ),
    "simplex_to": Function(
        _simplex_to, "", ranks=(1,), shape=lambda shape: (shape[0] - 1,), internal=True
    ),
    "positive_definite_from": Function(
        _positive_definite_from,
        "positive_definite_from({0}, {size})",
        ranks=(1,),
        shape=lambda shape: (triangle_side(shape[0]),) * 2,
        definition=_POSITIVE_DEFINITE,
        internal=True,
    ),
    "positive_definite_to": Function(
        _positive_definite_to,
        "",
        ranks=(2,),
        shape=lambda shape: (shape[0] * (shape[0] + 1) // 2,),
        internal=True,
    ),
}
