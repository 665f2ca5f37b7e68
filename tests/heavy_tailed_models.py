"""Small models whose variances lie far out, with answers by quadrature."""

import numpy as np

META = """model {
  for (i in 1:k) { y[i] ~ dnorm(th[i], 1 / (s[i] * s[i])); th[i] ~ dnorm(d, prec) }
  d ~ dnorm(0, 1.0E-4); %s
}"""
Y, S = np.array([-0.5, -0.1, -0.35, -0.2, -0.6]), np.array([0.2, 0.25, 0.15, 0.3, 0.3])
# Each prior, with a grid of log SDs and its log density there.
PRIORS = {
    "gamma": (
        "prec ~ dgamma(0.001, 0.001)",
        np.linspace(-8, 14, 20_001),
        lambda u: -0.002 * u - 0.001 * np.exp(-2 * u),
    ),
    "uniform": (
        "sd ~ dunif(0, 100); prec <- 1 / (sd * sd)",
        np.linspace(-12, np.log(100), 20_001),
        lambda u: u,
    ),
}
RATIO = """model {
  for (i in 1:2) { y[i] ~ dnorm(effect, 400) }
  effect ~ dnorm(0, 0.01); cost ~ dnorm(1000, 1.0E-4); icer <- cost / effect
}"""


def moments_of_d(prior, kept):
    _, u, log_prior = PRIORS[prior]
    y, w = Y[kept], 1 / (S[kept, None] ** 2 + np.exp(2 * u))
    precision = w.sum(axis=0) + 1e-4
    means = y @ w / precision
    density = np.exp(log_prior(u) + (precision * means**2 - y**2 @ w) / 2)
    density *= np.sqrt(w.prod(axis=0) / precision)
    mean = np.average(means, weights=density)
    return mean, np.average(1 / precision + (means - mean) ** 2, weights=density)


def meta(prior, count):
    return META % PRIORS[prior][0], {"k": count, "y": Y[:count], "s": S[:count]}
