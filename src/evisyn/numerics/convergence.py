"""Effective sample size, R-hat and Monte Carlo error (Vehtari et al. 2021).

Arrays have shape (quantities, chains, draws). Stan's and ArviZ's estimators work a column at a
time and would cost more than the sampling; the tests hold these to ArviZ's values.
"""

import numpy as np

from evisyn.arrays import Floats


def by_chain(values: Floats, chains: int) -> Floats:
    """From (quantities, draws), the chains one after another, to (quantities, chains, draws)."""
    length = values.shape[-1] // chains
    return values[..., : chains * length].reshape(-1, chains, length)


def _split(x: Floats) -> Floats:
    half = x.shape[2] // 2
    return np.concatenate([x[:, :, :half], x[:, :, -half:]], axis=1)


def normal_scores(x: Floats) -> Floats:
    """Normal quantiles of the pooled ranks, with ties sharing their mean rank."""
    # SciPy is slow to import, and Monte Carlo errors do without it.
    from scipy.special import ndtri

    flat = x.reshape(len(x), -1)
    size = flat.shape[1]
    order = np.argsort(flat, axis=1)
    ordered = np.take_along_axis(flat, order, axis=1)
    quantiles = ndtri((np.arange(2 * size) / 2 + 5 / 8) / (size + 1 / 4))
    position = np.arange(size)
    tied = ordered[:, 1:] == ordered[:, :-1]
    if tied.any():
        first = np.maximum.accumulate(np.where(np.pad(tied, ((0, 0), (1, 0))), 0, position), axis=1)
        ends = np.where(np.pad(tied, ((0, 0), (0, 1))), size, position)
        doubled_rank = first + np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    else:
        doubled_rank = 2 * position
    scores = np.empty_like(flat)
    np.put_along_axis(scores, order, quantiles[doubled_rank], axis=1)
    return scores.reshape(x.shape)


def _rhat(x: Floats) -> Floats:
    within, length = x.var(axis=2, ddof=1).mean(axis=1), x.shape[2]
    ratio: Floats = np.sqrt((length - 1) / length + x.mean(axis=2).var(axis=1, ddof=1) / within)
    return ratio


def _ess(x: Floats) -> Floats:
    """Geyer's initial monotone sequence, with the lags found only as far as they are needed."""
    _, chains, length = x.shape
    means = x.mean(axis=2, keepdims=True)
    centred = x - means
    variance = np.einsum("qcd,qcd->q", centred, centred) / (chains * length)
    within, total = variance * length / (length - 1), variance + means[..., 0].var(axis=1, ddof=1)

    def autocorrelation_time(rows: np.ndarray, covariance: Floats) -> tuple[Floats, np.ndarray]:
        rho = 1 - (within[rows, None] - covariance) / total[rows, None]
        rho[:, 0] = 1
        pairs = rho[:, : rho.shape[1] // 2 * 2].reshape(len(rho), -1, 2).sum(axis=2)
        positive = np.logical_and.accumulate(pairs > 0, axis=1)
        count = positive.sum(axis=1)
        after = rho[np.arange(len(rho)), np.minimum(2 * count, rho.shape[1] - 1)]
        kept = (np.minimum.accumulate(pairs, axis=1) * positive).sum(axis=1)
        return 2 * kept - 1 + np.maximum(after, 0), positive[:, -1]

    lags = range(min(12, length))
    near = [
        np.einsum("qcd,qcd->q", centred[..., lag:], centred[..., : length - lag]) for lag in lags
    ]
    time, slow = autocorrelation_time(np.arange(len(x)), np.stack(near, 1) / (chains * length))
    if slow.any():
        size = 1 << (2 * length - 1).bit_length()
        power = (np.abs(np.fft.rfft(centred[slow], size)) ** 2).mean(axis=1)
        time[slow] = autocorrelation_time(slow, np.fft.irfft(power, size)[:, :length] / length)[0]
    sizes: Floats = chains * length / np.maximum(time, 1 / np.log10(chains * length))
    return np.where(total > 0, sizes, np.nan)


def convergence(x: Floats) -> tuple[Floats, Floats]:
    """Bulk effective size, and the larger of the rank and folded R-hats. NaN for a constant."""
    ess, rhat = np.empty(len(x)), np.empty(len(x))
    block = max(200_000 // (x.shape[1] * x.shape[2]), 1)
    with np.errstate(all="ignore"):
        for start in range(0, len(x), block):
            rows = slice(start, start + block)
            halves = _split(x[rows])
            scores = normal_scores(halves)
            ess[rows] = _ess(scores)
            folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
            rhat[rows] = np.fmax(_rhat(scores), _rhat(normal_scores(folded)))
    return ess, np.where(np.isnan(ess), np.nan, rhat)


def ess_of_mean(x: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return _ess(_split(x))


def mcse_of_mean(values: Floats, chains: int) -> Floats:
    """The Monte Carlo error of each row's mean, for `values` of shape (quantities, draws)."""
    x = by_chain(values, chains)
    with np.errstate(all="ignore"):
        spread = x.std(axis=(1, 2), ddof=1)
        return np.where(spread == 0, 0.0, spread / np.sqrt(ess_of_mean(x)))
