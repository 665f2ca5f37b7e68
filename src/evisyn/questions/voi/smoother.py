"""The mean of an output given one input."""

from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.questions.voi.basis import BLOCKS, Basis

# Twice the log likelihood ratio that a line, or a curve beyond it, must earn to be fitted; that
# the two together must earn for any value at all; and at which an effect is as likely as not.
_LINE_EVIDENCE, _CURVE_EVIDENCE, _ANY_EVIDENCE, _EVEN_EVIDENCE = 0.5, 2.0, 4.0, 6.0
_LOG_STRENGTHS = np.arange(-2.0, 30.0, 0.5)
# A squared t statistic that the best of a few hundred places reaches by chance about 1 time in 200.
_STEP_EVIDENCE = 25.0
_MOST_STEPS = 4


@dataclass(frozen=True, eq=False)
class Fit:
    """A centred output's conditional mean at each draw.

    `explained` is the variance of `fitted`, which is scaled so that neither fitting noise nor
    smoothing biases it. `doubt` is the error that `explained` has even near 0: what a fit finds
    in pure noise, or what a cautious one may have set aside.
    """

    fitted: Floats
    explained: float
    doubt: float


def calibration(explained: float, spread: float) -> float:
    """What to multiply fitted values of variance `spread` by, to give them `explained`."""
    return float(np.sqrt(explained / spread)) if min(explained, spread) > 0 else 0.0


def negligible(gain: float, explained: float, count: int) -> bool:
    """Whether this much more explained variance is far below the sampling error."""
    return bool(gain < 0.03 * explained / np.sqrt(count))


class Projection:
    """Least-squares coefficients, and their variances from the scatter between blocks.

    `residuals` are totals in each block and bin.
    """

    def __init__(self, basis: Basis, totals: Floats) -> None:
        self.basis, count = basis, len(basis.bins)
        self.estimates: Floats = totals.sum(axis=0) @ basis.columns / count
        self.residuals = totals - basis.counts * (basis.columns @ self.estimates)
        squares = ((self.residuals @ basis.columns) ** 2).sum(axis=0)
        self.variances = squares / (count * (count - basis.size - 1)) * BLOCKS / (BLOCKS - 1)


def with_steps(basis: Basis, centred: Floats) -> Projection:
    """Add a step wherever the output jumps, as at a cut-off, since a spline would round it off."""
    totals = basis.totals(centred)
    found = Projection(basis, totals)
    for _ in range(_MOST_STEPS):
        if (first := _clearest_step(found)) is None:
            break
        found = Projection(found.basis.with_step(first), totals)
    return found


def _clearest_step(found: Projection) -> int | None:
    """The first bin after the jump that explains most, of those that the blocks agree on."""
    basis, residuals, count = found.basis, found.residuals, len(found.basis.bins)
    overlaps, sizes = basis.steps
    squares = residuals.sum(axis=0).cumsum() ** 2
    gains = np.divide(squares / count**2, sizes, out=np.zeros(len(sizes)), where=sizes > 1e-9)
    gains[gains < _STEP_EVIDENCE / 2 * found.variances[:6].mean()] = 0
    if not gains.any() or negligible(gains.max(), (found.estimates**2).sum(), count):
        return None
    scores = residuals.cumsum(axis=1) - (residuals @ basis.columns) @ overlaps.T
    scores -= np.outer(residuals.sum(axis=1), basis.weights.cumsum())
    gains[squares <= _STEP_EVIDENCE * BLOCKS * scores.var(axis=0, ddof=1)] = 0
    return int(gains.argmax()) + 1 if gains.any() else None


def shrinkage(found: Projection) -> tuple[Floats, float]:
    """The share of each coefficient to keep, under the prior that best explains them; and the
    chance that the input has any effect."""
    basis, estimates, variances = found.basis, found.estimates, found.variances
    noise = (variances + variances[:6].mean()) / 2 + 1e-18 * (estimates @ estimates) + 1e-300
    signal, kept = estimates**2 / noise, np.zeros(basis.size)
    fixed = int(np.isinf(basis.smoothness).sum())
    strengths = np.maximum(signal[:fixed], 1)
    evidence = strengths - 1 - np.log(strengths)
    kept[:fixed] = (1 - 1 / strengths) * (evidence > _LINE_EVIDENCE)
    earned = float(evidence.sum())
    if basis.size > fixed:
        smooth = basis.smoothness[fixed:] / basis.smoothness[fixed]
        # The slower decay suits kinks, spikes and unordered categories.
        shapes = np.array([smooth, np.sqrt(smooth)]) * (noise.mean() / noise[fixed:])
        ratios = (np.exp(_LOG_STRENGTHS)[:, None, None] * shapes).reshape(-1, len(smooth))
        shares = ratios / (1 + ratios)
        evidence = shares @ signal[fixed:] - np.log1p(ratios).sum(axis=1)
        evidence[1::2] -= _CURVE_EVIDENCE
        if evidence.max() > _CURVE_EVIDENCE:
            kept[fixed:] = shares[evidence.argmax()]
            earned += evidence.max()
    return kept, 1 / (1 + np.exp((_EVEN_EVIDENCE - earned) / 2)) if earned > _ANY_EVIDENCE else 0.0


def smooth(basis: Basis, centred: Floats) -> Fit:
    raw = with_steps(basis, centred)
    basis, estimates, variances = raw.basis, raw.estimates, raw.variances
    kept, chance = shrinkage(raw)
    # Halfway between the variance explained in these draws and that expected in fresh ones.
    found = max(float((kept * (2 - kept)) @ estimates**2 - kept @ variances), 0.0)
    # Weighing by the chance of an effect keeps a bare pass of the threshold from counting in full.
    explained, shrunk = chance * found, kept * estimates
    curve = basis.columns @ (shrunk * calibration(explained, float(shrunk @ shrunk)))
    noise, aside, freedom = variances[:6].mean(), found - explained, kept.sum()
    # The variance of a non-central chi-squared, and what was set aside.
    spread = np.sqrt(noise) * np.sqrt(2 * max(freedom, 1 if explained else 5) * noise + 4 * aside)
    return Fit(curve.take(basis.bins), explained, float(np.hypot(spread, aside)))
