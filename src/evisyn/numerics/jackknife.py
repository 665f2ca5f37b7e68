"""Monte Carlo errors from leaving out each run of consecutive draws in turn."""

import numpy as np

from evisyn.arrays import Bools, Floats

BLOCKS = 8


def kept_draws(draws: int, blocks: int = BLOCKS) -> Bools:
    """A row that keeps every draw, then one without each block."""
    return np.asarray(np.arange(draws) * blocks // draws != np.arange(-1, blocks)[:, None])


def jackknife_error(estimates: Floats) -> Floats:
    """Of the first estimate, given one for each row of `kept_draws`."""
    return np.asarray(estimates[1:].std(axis=0) * np.sqrt(len(estimates) - 2))


def noise_share(statistics: Floats) -> float:
    """The share of a statistic's variance over simulated data that is Monte Carlo error.

    The first axis is as in `kept_draws`, and the last has the data sets. Of several statistics,
    the least noisy counts.
    """
    centred = statistics - statistics.mean(axis=-1, keepdims=True)
    noise = (jackknife_error(centred) ** 2).mean(axis=-1)
    return float(np.min(noise / np.maximum(centred[0].var(axis=-1), 1e-300)))
