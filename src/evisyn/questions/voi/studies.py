"""Studies that could be run, each able to simulate its results for any size."""

from abc import ABC, abstractmethod

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.evidence.base import DrawsView, Evidence
from evisyn.formats.project.voi_entries import StudyEntry
from evisyn.model.distributions.discrete import poisson_draw
from evisyn.questions.voi.statistics import Observations, statistics

# Simulated numbers held at once, and the fewest data sets worth regressing on.
MAX_NUMBERS, FEWEST_SETS = 20_000_000, 2_000


class Design(ABC):
    """`learned` names what the data depend on, whose EVPPI bounds the study's value.

    A study of size n has `arms` times n participants. `note` says how it was understood.
    """

    learned: list[str]
    arms = 1
    note = ""
    sized = True

    def width(self, n: int) -> int:
        """How many numbers one simulated data set takes."""
        return 1

    @abstractmethod
    def simulate(self, n: int, draws: Ints, rng: np.random.Generator) -> Floats:
        """Summaries of one data set for each of these draws, of shape (statistics, draws)."""


class BuiltIn(Design):
    """One arm for each parameter, with n participants in each."""

    def __init__(self, entry: StudyEntry, evidence: Evidence) -> None:
        self.entry, self.learned = entry, evidence.names(entry.parameters)
        self.arms, self.means = len(self.learned), evidence.finite(self.learned)
        self.note = f"n is the size of each of {self.arms} arms" if self.arms > 1 else ""
        if entry.design != "normal":
            upper, words = (1, "a probability") if entry.design == "binary" else (np.inf, "a rate")
            _check_range(self.learned, self.means, upper, words)
        self.sd: Floats | None = None
        if isinstance(entry.sd, str):
            names = evidence.names([entry.sd])
            if len(names) not in (1, self.arms):
                raise InputError(f"{entry.sd} must be one number, or one for each arm.")
            self.sd = evidence.finite(names)
            _check_range(names, self.sd, np.inf, "a standard deviation")
            self.learned = list(dict.fromkeys([*self.learned, *names]))

    def simulate(self, n: int, draws: Ints, rng: np.random.Generator) -> Floats:
        means = self.means[:, draws]
        if self.entry.design == "binary":
            return rng.binomial(n, means) / n
        if self.entry.design == "count":
            return poisson_draw(rng, n * (self.entry.exposure or 1) * means) / n
        sd = np.asarray(self.entry.sd if self.sd is None else self.sd[:, draws])
        found: Floats = means + sd / np.sqrt(n) * rng.standard_normal(means.shape)
        if self.sd is None or n == 1:
            return found
        freedom = (n - 1) * self.arms // len(self.sd)
        return np.vstack([found, sd * np.sqrt(rng.chisquare(freedom, np.shape(sd)) / freedom)])


def _check_range(names: list[str], values: Floats, upper: float, words: str) -> None:
    for row, draw in np.argwhere((values < 0) | (values > upper))[:1]:
        found = f"{values[row, draw]:.4g} in draw {draw + 1}"
        raise InputError(f"{names[row]} must be {words}, but is {found}.")


class Function(Design):
    """`simulate(draws, n, rng)` gives an array with a row for each draw."""

    def __init__(self, entry: StudyEntry, evidence: Evidence) -> None:
        assert entry.simulate is not None
        self.function, self.evidence, self.learned = entry.simulate, evidence, []

    def width(self, n: int) -> int:
        return len(self._call(n, np.arange(5), np.random.default_rng(0)))

    def _call(self, n: int, draws: Ints, rng: np.random.Generator) -> Floats:
        view = DrawsView(self.evidence, draws)
        values = np.asarray(self.function(view, n, rng), dtype=float)
        self.learned = list(dict.fromkeys([*self.learned, *view.used]))
        if values.ndim not in (1, 2) or len(values) != len(draws) or not values.size:
            raise InputError(
                f"the function was given {len(draws):,} draws and returned the shape "
                f"{values.shape}. It must return one row for each draw that it is given."
            )
        return values.reshape(len(draws), -1).T

    def simulate(self, n: int, draws: Ints, rng: np.random.Generator) -> Floats:
        values = self._call(n, draws, rng)
        check_defined(values, n)
        return statistics([Observations(values, np.arange(len(values)), spread=True)])


def check_defined(values: Floats, n: int, what: str = "the simulated data") -> None:
    if not np.isfinite(values).all():
        raise InputError(
            f"at n = {n:,}, some draws of {what} are undefined or infinite. Look for a division "
            "by zero, a size that is not whole, or a parameter outside its range."
        )
