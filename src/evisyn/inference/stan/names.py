"""Safe Stan identifiers, and the data that a program declares."""

import re
from typing import Any

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.model.functions import FUNCTIONS
from evisyn.model.functions.arrays import SELECT_ROW

_KEYWORDS = """
for in while repeat until if then else true false target functions model data parameters quantities
transformed generated profile return break continue void int real complex vector row_vector matrix
array tuple simplex unit_vector ordered positive_ordered complex_vector complex_row_vector
complex_matrix cholesky_factor_corr cholesky_factor_cov corr_matrix cov_matrix sum_to_zero_vector
sum_to_zero_matrix row_stochastic_matrix column_stochastic_matrix lower upper offset multiplier
print reject fatal_error jacobian var fvar auto export extern static struct typedef T row at
"""
_DEFINITIONS = "\n".join([SELECT_ROW, *(function.definition for function in FUNCTIONS.values())])
_RESERVED = frozenset(_KEYWORDS.split() + re.findall(r"^\w+ (\w+)\(", _DEFINITIONS, re.M))


def literal(value: float) -> str:
    if np.isnan(value):
        return "not_a_number()"
    if np.isinf(value):
        return "positive_infinity()" if value > 0 else "negative_infinity()"
    # Always with a point or exponent, since Stan's 1 / 2 is 0.
    return repr(float(value))


class Names:
    def __init__(self) -> None:
        self.declarations: list[str] = []
        self.data: dict[str, Any] = {}
        self._used: dict[str, int] = dict.fromkeys(_RESERVED, 1)
        self._tables: dict[tuple[str, bytes], str] = {}

    def fresh(self, wanted: str) -> str:
        stem = name = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")[:60] or "x"
        if not stem[0].isalpha() or stem.endswith(("_lp", "_rng", "_lupdf", "_lupmf")):
            stem = name = f"x{stem}x"
        while name in self._used:
            self._used[stem] += 1
            name = f"{stem}_{self._used[stem]}"
        self._used[name] = 1
        return name

    def table(self, wanted: str, kind: str, values: Floats | Ints) -> str:
        """Declare data of a Stan type, once for each distinct content."""
        key = kind, values.tobytes()
        if key not in self._tables:
            name = self._tables[key] = self.fresh(wanted)
            self.declarations.append(f"{kind} {name};")
            self.data[name] = values
        return self._tables[key]

    def integers(self, wanted: str, values: Floats | Ints) -> str:
        if not values.shape:
            return str(int(values))
        sizes = ", ".join(map(str, values.shape))
        return self.table(wanted, f"array[{sizes}] int", values.astype(np.int64))

    def reals(self, wanted: str, values: Floats, *, by_row: bool = False) -> str:
        """A vector or matrix; or, with `by_row`, an array of them."""
        shape = values.shape[1:] if by_row else values.shape
        kind = f"{'vector' if len(shape) == 1 else 'matrix'}[{', '.join(map(str, shape))}]"
        return self.table(wanted, f"array[{len(values)}] {kind}" if by_row else kind, values)
