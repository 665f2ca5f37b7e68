"""The expected value of a study's data, as a smooth curve over its size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.evidence.base import Evidence
from evisyn.formats.project.voi_entries import StudyEntry
from evisyn.questions.voi.evppi import partial_values
from evisyn.questions.voi.losses import Halvings, Loss, Values
from evisyn.questions.voi.regression import Regression
from evisyn.questions.voi.studies import FEWEST_SETS, MAX_NUMBERS, Design

# With few draws, each is given several data sets, up to about this many in all.
_SETS, _MOST_REPEATS = 24_000, 6
_MOST_LEARNED = 30
_STEP = 0.2


@dataclass(frozen=True, eq=False)
class Curve:
    """A sum of rising logistic steps in log n, through `values` estimated at `sizes`.

    `limit` is the EVPPI of what the study informs, which the curve never passes.
    """

    sizes: Ints
    values: Floats
    errors: Floats
    limit: float
    steps: Floats
    heights: Floats

    def __call__(self, n: Floats | Ints) -> Floats:
        return np.asarray(_steps(n, self.steps) @ self.heights)

    def se(self, n: Floats | Ints) -> Floats:
        return np.interp(np.log(n), np.log(self.sizes), self.errors)


def _steps(n: Floats | Ints, steps: Floats) -> Floats:
    middles, slopes = steps.T
    return np.asarray(1 / (1 + np.exp(slopes * (middles - np.log(n)[:, None]))))


def fit_curve(sizes: Ints, values: Floats, errors: Floats, limit: float) -> Curve:
    """Steps of slope 1 are n / (n + n0), exact for a normal mean, and their sums cannot wiggle.
    If they miss the estimates, steeper ones join, as stiffly as the errors allow."""
    from scipy.optimize import nnls

    scale = max(float(values.max()), float(errors.max()))
    if scale <= 0 or limit == 0:
        return Curve(sizes, values, errors, limit, np.empty((0, 2)), np.empty(0))
    spread = np.maximum(errors, max(0.05 * errors.max(), 1e-6 * scale))
    middles = np.arange(np.log(sizes[0]) - 6, np.log(sizes[-1]) + 9, _STEP)
    between = np.exp(np.arange(np.log(sizes[0]) - 0.5, np.log(sizes[-1]) + 1, _STEP))
    for stiffness in (None, 30, 10, 3, 1, 0.3, 0):
        slopes = (1,) if stiffness is None else (1, 2, 4, 8)
        steps = np.array([(middle, slope) for slope in slopes for middle in middles])
        rows, wanted = [_steps(sizes, steps) * (scale / spread)[:, None]], [values / spread]
        if stiffness:
            rows.append(np.diff(_steps(between, steps), 3, axis=0) * stiffness / _STEP**2.5)
            wanted.append(np.zeros(len(rows[-1])))
        if np.isfinite(limit):
            firmly = 100 / spread.min()
            rows.append(np.full((1, len(steps)), firmly * scale))
            wanted.append(np.array([firmly * limit]))
        heights = nnls(np.vstack(rows), np.concatenate(wanted), maxiter=50 * len(steps))[0]
        misses = rows[0] @ heights - wanted[0]
        # The estimates share their draws, so they scatter by less than their errors.
        if np.abs(misses).max() < 1.5 and (misses**2).mean() < 0.4:
            break
    heights *= scale
    if heights.sum() > limit:
        heights *= limit / heights.sum()
    used = heights > 0
    return Curve(sizes, values, errors, limit, steps[used], heights[used])


def _grid(entry: StudyEntry) -> list[int]:
    """The sizes asked for, and enough others to fix the curve's shape."""
    asked = np.unique(entry.sizes)
    if len(asked) > 16:
        asked = asked[np.unique(np.geomspace(1, len(asked), 12).round().astype(int)) - 1]
    lowest = 1 if entry.has_costs else max(min(asked[0], asked[-1] / 10), 1)
    points = int(np.clip(4 * np.log10(asked[-1] / lowest) + 1, 5, 24))
    others = np.geomspace(lowest, asked[-1], points)
    # Even sizes can be split between two arms.
    others = np.where(others < 1.5, 1, 2 * np.round(others / 2))
    apart = np.abs(np.log(others[:, None] / asked)).min(axis=1) > 0.2
    return sorted({*asked.tolist(), *others[apart].astype(int).tolist()}, reverse=True)


def curves(
    entry: StudyEntry,
    design: Design,
    losses: Sequence[Loss],
    evidence: Evidence,
    rng: Callable[[str], np.random.Generator],
    progress: Callable[[float], None],
) -> list[list[Curve]]:
    """For each loss, a curve for each of its targets."""
    grid = _grid(entry) if design.sized else entry.sizes[:1]
    count, found = evidence.count, {}
    for number, n in enumerate(grid):
        progress(number / len(grid))
        try:
            width = design.width(n)
            if width * min(FEWEST_SETS, count) > MAX_NUMBERS:
                raise InputError(
                    f"at n = {n:,} it has {width:,} observations, over the limit of "
                    f"{MAX_NUMBERS // FEWEST_SETS:,}. Simulate their total or mean instead."
                )
            sets = count * int(np.clip(_SETS // count, 1, _MOST_REPEATS))
            sets = min(sets, MAX_NUMBERS // width)
            sets -= sets % count if sets > count else 0
            draws = np.arange(sets) * count // sets
            regression = Regression(design.simulate(n, draws, rng(f"{entry.name}/{n}")))
        except InputError:
            if n in entry.sizes:
                raise
            continue  # The design may allow only some sizes, such as multiples of its arms.
        found[n] = [
            (loss if sets == count else loss.at(draws)).learning(regression) for loss in losses
        ]
    sizes, fitted = np.array(sorted(found)), []
    for number, loss in enumerate(losses):
        values = np.array([found[n][number].value for n in sizes.tolist()]).T
        errors = np.array([found[n][number].se for n in sizes.tolist()]).T
        limits = _limit(loss, design, evidence, Values(values[:, -1], errors[:, -1]))
        parts = zip(values, errors, limits, strict=True)
        fitted.append([fit_curve(sizes, *part) for part in parts])
    return fitted


def _limit(loss: Loss, design: Design, evidence: Evidence, largest: Values) -> Floats:
    """The EVPPI of what the data depend on; or the EVPI, if that cannot be found."""
    perfect, learned = loss.perfect().value, tuple(design.learned)
    if isinstance(loss, Halvings) or not 0 < len(learned) <= _MOST_LEARNED:
        return perfect
    columns = dict(zip(learned, evidence.finite(learned), strict=True))
    [[limit]] = partial_values([loss], [learned], columns.__getitem__)
    # Both are estimates, and the study's own shows that the limit is at least as great.
    proven = np.where(largest.value > 2 * largest.se, largest.value, 0)
    return np.minimum(np.maximum(limit.value, proven), perfect)
