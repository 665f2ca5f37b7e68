"""The regression that every value of information rests on. The user never has to choose it."""

from collections.abc import Iterable

import numpy as np

from evisyn.arrays import Floats
from evisyn.questions.voi.basis import Basis, basis_of
from evisyn.questions.voi.interactions import fit_group
from evisyn.questions.voi.smoother import Fit, smooth


class Regression:
    """Estimates the mean of any output given some inputs, from draws in their own order."""

    def __init__(self, inputs: Iterable[Floats | Basis]) -> None:
        bases = (given if isinstance(given, Basis) else basis_of(given) for given in inputs)
        self.bases = [basis for basis in bases if basis.size]

    def fit(self, centred: Floats) -> Fit:
        """`centred` is an output less its mean."""
        if not self.bases or not (centred[0] or centred.any()):
            return Fit(np.zeros(len(centred)), 0.0, 0.0)
        if len(self.bases) == 1:
            return smooth(self.bases[0], centred)
        return fit_group(self.bases, centred)
