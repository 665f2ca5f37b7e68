"""The mean of an output given one input."""

from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.questions.voi.basis import BLOCKS, Basis

# Twice the log likelihood ratio that a line, or a curve beyond it, must earn to be fitted; and
# that the two together must earn, so that a worthless input is nearly always worth exactly 0.
_LINE_EVIDENCE, _CURVE_EVIDENCE, _ANY_EVIDENCE = 0.5, 2.0, 4.0
_LOG_STRENGTHS = np.arange(-2.0, 30.0, 0.5)


@dataclass(frozen=True, eq=False)
class Fit:
    """A centred output's conditional mean at each draw.

    `explained` is the variance of `fitted`, which is scaled so that neither fitting noise nor
    smoothing biases it. `noise` is the variance that chance alone gives one of its `freedom`
    coefficients, autocorrelation included.
    """

    fitted: Floats
    explained: float
    noise: float
    freedom: float


def calibration(explained: float, spread: float) -> float:
    """What to multiply fitted values of variance `spread` by, to give them `explained`."""
    return float(np.sqrt(explained / spread)) if min(explained, spread) > 0 else 0.0


def coefficients(basis: Basis, centred: Floats) -> tuple[Floats, Floats]:
    """Least-squares coefficients, and their variances from the scatter between blocks."""
    count, totals = len(centred), basis.totals(centred)
    estimates = totals.sum(axis=0) @ basis.columns / count
    scores = (totals - basis.counts * (basis.columns @ estimates)) @ basis.columns
    variances = (scores**2).sum(axis=0) / (count * (count - basis.size - 1)) * BLOCKS / (BLOCKS - 1)
    return estimates, variances


def shrinkage(basis: Basis, estimates: Floats, variances: Floats) -> Floats:
    """The share of each coefficient to keep, under the prior that best explains them."""
    noise = (variances + variances[:6].mean()) / 2 + 1e-18 * (estimates @ estimates) + 1e-300
    signal, kept = estimates**2 / noise, np.zeros(basis.size)
    earned = signal[0] - 1 - np.log(signal[0]) if signal[0] > 1 else 0.0
    if earned > _LINE_EVIDENCE:
        kept[0] = 1 - 1 / signal[0]
    if basis.size > 1:
        smooth = basis.smoothness[1:] / basis.smoothness[1]
        # The slower decay suits steps, spikes and unordered categories.
        shapes = np.array([smooth, np.sqrt(smooth)]) * (noise.mean() / noise[1:])
        ratios = (np.exp(_LOG_STRENGTHS)[:, None, None] * shapes).reshape(-1, len(smooth))
        shares = ratios / (1 + ratios)
        evidence = shares @ signal[1:] - np.log1p(ratios).sum(axis=1)
        evidence[1::2] -= _CURVE_EVIDENCE
        if evidence.max() > _CURVE_EVIDENCE:
            kept[1:] = shares[evidence.argmax()]
            earned += evidence.max()
    return kept if earned > _ANY_EVIDENCE else np.zeros(basis.size)


def smooth(basis: Basis, centred: Floats) -> Fit:
    estimates, variances = coefficients(basis, centred)
    kept = shrinkage(basis, estimates, variances)
    # Halfway between the variance explained in these draws and that expected in fresh ones.
    explained = max(float((kept * (2 - kept)) @ estimates**2 - kept @ variances), 0.0)
    shrunk = kept * estimates
    curve = basis.columns @ (shrunk * calibration(explained, float(shrunk @ shrunk)))
    return Fit(curve.take(basis.bins), explained, float(variances[:6].mean()), float(kept.sum()))
