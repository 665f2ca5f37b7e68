"""Bias, error and coverage of the value of information, on problems with exact answers.

    python validation/voi.py [--seeds 200] [--correlation 0.8] [--peers 50] [--only NAME]

`--peers N` also gives the first N seeds' draws to R's mgcv and earth, set as R's `voi` sets them.
Groups of three or more, on which R is slow, get a quarter as many.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, ndtr

from evisyn.questions.voi.evppi import partial_values
from evisyn.questions.voi.losses import Choice, Variance

DRAWS = 10_000


def normal(z, rng):
    lags = np.abs(np.subtract.outer(range(6), range(6)))
    x = np.linalg.cholesky(0.5**lags) @ z[:6]
    y = 0.5 + np.array([2, 1, -1, 0.5, 0.5, 0.25]) @ x
    return y, {**named(x), "T": x[0] + 0.9**0.5 * z[6]}


def ishigami(z, rng):
    x = np.pi * (2 * ndtr(z[:3]) - 1)
    return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2, named(x)


def sobol_g(z, rng):
    x, a = ndtr(z[:8]), np.array([0, 1, 4.5, 9, 99, 99, 99, 99])[:, None]
    return ((np.abs(4 * x - 2) + a) / (1 + a)).prod(axis=0), named(x)


def beta_binomial(z, rng):
    events, others = (z[:6] ** 2).sum(axis=0), (z[6:20] ** 2).sum(axis=0)
    p = events / (events + others)
    counts = {f"T{n}": rng.binomial(n, p).astype(float) for n in (3, 20, 200)}
    return 1000 * (p - 0.33) + 200 * z[20], counts


def product(z, rng):
    x = 2 * ndtr(z[:6])
    return x.prod(axis=0) - 1, named(x)


def skewed(z, rng):
    return 1.5 * z[0] + 0.5 + z[1], named(np.exp(1.5 * z[:1]))


def zero(z, rng):
    return z[6], named(z[:6])


def discrete(z, rng):
    level = np.searchsorted([0.5, 0.8], ndtr(z[0]))
    return np.array([-1, 2, -0.5])[level] + z[1] + 2 * z[2], named([level.astype(float), z[1]])


def jump(z, rng):
    """A step in one input, which also switches the slope of another."""
    x = ndtr(z[:2])
    return np.where(x[0] > 0.7, 1 + 2 * x[1], -0.5) + z[2], named(x)


def logistic(z, rng):
    """A logit of six inputs, as in a risk equation."""
    return 10 * (expit(z[:6].sum(axis=0) / 6**0.5 * 2) - 0.5) + 2 * z[6], named(z[:6])


def cost(z, rng):
    """A log-normal cost times a rare event's indicator, with noise that grows with the cost."""
    price, event = np.exp(0.6 * z[0]), (z[1] > 0.8416212335729143).astype(float)
    return price * (3 * event - 0.5 + z[2]), named([price, event])


def tiers(z, rng):
    """A tariff with four bands of a skewed input."""
    band = np.searchsorted([0.3, 0.6, 0.9], ndtr(z[0]))
    return np.array([-1, 0.5, -0.5, 2])[band] + z[1], named(np.exp(z[:1]))


def cut_off(z, rng):
    """A treatment that is given when a risk score of two inputs passes a cut-off."""
    return 2.0 * (z[0] + z[1] > 0.5) - 0.5 + z[2], named(z[:2])


def named(x):
    return {f"x{i}": values for i, values in enumerate(x, 1)}


def _logistic_truths():
    t, weights = np.polynomial.hermite_e.hermegauss(150)
    grid = np.linspace(0, 9, 90_001)
    gain = 10 * (expit(2 * grid) - 0.5) * np.exp(-(grid**2) / 2) / (2 * np.pi) ** 0.5
    variance = weights @ (10 * (expit(2 * t) - 0.5)) ** 2 / weights.sum()
    return variance, np.trapezoid(gain, grid)


_UNTREATED = ndtr(0.5 / 2**0.5)
# For each problem and set of inputs: Var(E[y | inputs]), and the value of choosing between 0 and y.
# The last four problems played no part in the design of the regression.
TRUTHS = {
    normal: {"x1": (5.5298, 0.70926), "x1 x2 x3": (6.165, 0.76057), "T": (2.9104, 0.45962)},
    ishigami: {"x1": (4.3459, None), "x2": (6.125, None), "x1 x3": (7.7196, None)},
    sobol_g: {"x1": (1 / 3, None), "x4": (1 / 300, None), "x1 x2": (4 / 9, None)},
    beta_binomial: {"T3": (4405.6, 16.406), "T20": (12727, 33.255), "T200": (18182, 42.005)},
    product: {"x1 x2": (7 / 9, 0.36079), "x1 x2 x3 x4 x5": (3.214, 0.55256)},
    skewed: {"x1": (2.25, 0.38135)},
    zero: {"x1": (0, 0), "x1 x2 x3": (0, 0), "x1 x2 x3 x4 x5": (0, 0)},
    discrete: {"x1": (1.75, 0.6), "x1 x2": (2.75, 0.68376)},
    jump: {"x1": (1.3125, 0.35), "x1 x2": (1.4125, 0.35)},
    logistic: {"x1 x2 x3 x4 x5 x6": _logistic_truths()},
    cost: {"x1 x2": (1.45 * np.exp(0.72) - 0.01 * np.exp(0.36), 0.4 * np.exp(0.18))},
    tiers: {"x1": (0.84, 0.35)},
    cut_off: {"x1 x2": (4 * _UNTREATED * (1 - _UNTREATED), _UNTREATED / 2)},
}

PEERS = """
suppressMessages({library(mgcv); library(earth)})
args <- commandArgs(TRUE); draws <- as.integer(args[2]); inputs <- as.integer(args[3])
file <- file(args[1], "rb"); names <- paste0("x", seq_len(inputs))
size <- if (inputs >= 4) ", k = 4" else ""
form <- as.formula(sprintf("y ~ te(%s, bs = 'cr'%s)", paste(names, collapse = ","), size))
worth <- function(g) c(var(g), mean(pmax(g, 0)) - max(mean(g), 0))
while (length(numbers <- readBin(file, "double", draws * (inputs + 1)))) {
  d <- setNames(as.data.frame(matrix(numbers, draws)), c("y", names))
  g <- c(NaN, NaN)
  if (inputs < 5 && args[4] == "gam") try(g <- worth(fitted(gam(form, data = d))), silent = TRUE)
  cat(g, worth(c(fitted(earth(d[names], d$y)))), "\\n")
}
"""


def simulate(problem, seed, correlation=0.0, draws=DRAWS):
    """Draws of the output and the inputs, from normal variates with this lag-one correlation."""
    rng = np.random.default_rng([seed, *problem.__name__.encode()])
    z = rng.standard_normal((21 if problem is beta_binomial else 8, draws))
    if correlation:
        z[:, 1:] *= (1 - correlation**2) ** 0.5
        z = lfilter([1], [1, -correlation], z)
    return problem(z, rng)


def estimate(y, inputs):
    """The value and its standard error, under each of the two losses."""
    losses, columns = [Variance(y[None]), Choice(np.array([0 * y, y]))], named(inputs)
    [found] = partial_values(losses, [tuple(columns)], columns.get)
    return [(values.value[0], values.se[0]) for values in found]


def peer_values(samples, use_gam):
    """Of shape (seeds, gam and earth, losses)."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "draws")
        np.array([[y, *inputs] for y, inputs in samples]).tofile(path)
        Path(folder, "peers.R").write_text(PEERS)
        command = ["Rscript", Path(folder, "peers.R"), path, str(DRAWS), str(len(samples[0][1]))]
        command.append("gam" if use_gam else "earth")
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return np.array(printed.split(), dtype=float).reshape(-1, 2, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=7000, help="the first seed")
    parser.add_argument("--correlation", type=float, default=0.0)
    parser.add_argument("--peers", type=int, default=0)
    parser.add_argument("--only", nargs="*")
    parser.add_argument("--earth-only", action="store_true", help="skip gam, which is slow")
    options = parser.parse_args()
    use_gam = not options.earth_only
    print("problem | inputs | loss | truth | bias | RMSE | coverage | RMSE / best peer's")
    for problem, cases in TRUTHS.items():
        if options.only and problem.__name__ not in options.only:
            continue
        seeds = range(options.first, options.first + options.seeds)
        draws = [simulate(problem, seed, options.correlation) for seed in seeds]
        for case, truths in cases.items():
            samples = [(y, [x[name] for name in case.split()]) for y, x in draws]
            ours = np.array([estimate(*sample) for sample in samples])
            shared = options.peers // (4 if len(case.split()) > 2 and use_gam else 1)
            theirs = peer_values(samples[:shared], use_gam) if shared else None
            for number, (loss, truth) in enumerate(
                zip(("variance", "choice"), truths, strict=True)
            ):
                if truth is None:
                    continue
                errors, se = ours[:, number, 0] - truth, ours[:, number, 1]
                show = (lambda e, t=truth: f"{e / t:.1%}") if truth else "{:.4f}".format
                cells = [problem.__name__, case, loss, f"{truth:.5g}", show(errors.mean())]
                cells += [show(rms(errors)), f"{np.mean(abs(errors) <= 1.96 * se):.1%}"]
                if theirs is not None:
                    best = np.nanmin(rms(theirs[:, :, number] - truth))
                    # On few seeds, earth may find exactly nothing in worthless inputs every time.
                    cells.append(f"{rms(errors[:shared]) / best:.2f}" if best > 1e-12 else "n/a")
                print(" | ".join(cells), flush=True)


def rms(errors):
    return np.sqrt(np.mean(errors**2, axis=0))


if __name__ == "__main__":
    main()
