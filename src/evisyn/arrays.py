"""Names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[Any]  # NumPy's integer scalars are not `int` to a type checker.
type Bools = NDArray[np.bool_]
type Shape = tuple[int, ...]
