"""Each distribution's SciPy twin with three sets of arguments, and the traits it declines."""

import numpy as np
from scipy import stats

X, POS, A = [-1.3, 0.4, 2.7], [0.3, 1.7, 2.4], [0.8, 2.5, 1.3]
MU, B, P = [0.5, -0.2, 1.0], [3.0, 4.5, 2.2], [0.2, 0.55, 0.9]
Y, N = [0, 3, 6], [4, 9, 7]
SHARES = [[0.2, 0.5, 0.3], [0.1, 0.1, 0.8], [0.6, 0.3, 0.1]]
WEIGHTS = [[1.0, 2.0, 4.0], [0.4, 0.5, 0.7], [3.0, 0.2, 1.0]]
PAIRS, MEANS = [[0.3, -1.2], [1.1, 0.4], [-0.5, 0.9]], [[0, 1], [0.5, 0.2], [-1, 2]]
S = [[[2.0, 0.3], [0.3, 1.0]], [[1.0, -0.4], [-0.4, 3.0]], [[0.5, 0.1], [0.1, 0.6]]]
inv = np.linalg.inv


def levels(weights, first):
    return stats.rv_discrete(values=(np.arange(len(weights)) + first, weights / np.sum(weights)))


SCALAR = {
    "dnorm": (lambda m, t: stats.norm(m, t**-0.5), X, MU, A),
    "dt": (lambda m, t, k: stats.t(k, m, t**-0.5), X, MU, A, B),
    "dlnorm": (lambda m, t: stats.lognorm(t**-0.5, scale=np.exp(m)), POS, MU, A),
    "dunif": (lambda a, b: stats.uniform(a, b - a), [1, 0.3, 2], MU, B),
    "dbeta": (stats.beta, P, A, B),
    "dgamma": (lambda r, rate: stats.gamma(r, scale=1 / rate), POS, B, A),
    "dexp": (lambda rate: stats.expon(scale=1 / rate), POS, A),
    "dchisqr": (stats.chi2, POS, B),
    "dweib": (lambda v, rate: stats.weibull_min(v, scale=rate ** (-1 / v)), POS, A, P),
    "dgen.gamma": (lambda r, rate, b: stats.gengamma(r, b, scale=1 / rate), POS, B, P, A),
    "dlogis": (lambda m, t: stats.logistic(m, 1 / t), X, MU, A),
    "ddexp": (lambda m, t: stats.laplace(m, 1 / t), X, MU, A),
    "dpar": (lambda a, c: stats.pareto(a, scale=c), POS, B, P),
    "dscaled.gamma": (lambda s, k: stats.f(k, 1, scale=s**-2.0), POS, A, B),
    "dbin": (lambda p, n: stats.binom(int(n), p), Y, P, N),
    "dbern": (stats.bernoulli, [0, 1, 0], P),
    "dpois": (stats.poisson, Y, B),
    "dnegbin": (lambda p, r: stats.nbinom(r, p), Y, P, B),
    "dcat": (lambda p: levels(p, 1), [2, 1, 2], WEIGHTS),
    "dbetabin": (lambda a, b, n: stats.betabinom(int(n), a, b), Y, A, B, N),
    "dhyper": (
        lambda n1, n2, m, odds: stats.nchypergeom_fisher(int(n1 + n2), int(n1), int(m), odds),
        *([1, 3, 6], N, [5, 4, 3], [3, 6, 8], A),
    ),
}
MULTIVARIATE = {
    "dmnorm": (lambda m, t: stats.multivariate_normal(m, inv(t)), PAIRS, MEANS, S),
    "dmnorm.vcov": (stats.multivariate_normal, PAIRS, MEANS, S),
    "dmt": (lambda m, t, k: stats.multivariate_t(m, inv(t), k), PAIRS, MEANS, S, B),
    "ddirch": (stats.dirichlet, SHARES, WEIGHTS),
    "dmulti": (
        lambda p, n: stats.multinomial(int(n), p / p.sum()),
        *([[0, 1, 3], [2, 3, 4], [7, 0, 0]], WEIGHTS, N),
    ),
    "dwish": (lambda r, k: stats.wishart(k, inv(r)), S[::-1], S, B),
}
ALL = SCALAR | MULTIVARIATE
WITHOUT_SCIPY = {"dflat", "dinterval", "dsum", "dloglik", "fractional dbin", "fractional dpois"}

DECLINED = {
    "dnorm": "plug_in tail_power level remainder statistic",
    "dt": "plug_in level as_prior updates polynomial beyond_mean statistic more_data expansion",
    "dlnorm": "plug_in tail_power level as_prior updates polynomial beyond_mean "
    "more_data expansion",
    "dunif": "saturated tail_power symmetric location_precision updates polynomial "
    "beyond_mean statistic more_data",
    "dbeta": "saturated tail_power updates polynomial beyond_mean statistic more_data",
    "dgamma": "tail_power level polynomial beyond_mean statistic more_data expansion",
    "dexp": "plug_in tail_power level polynomial statistic more_data expansion",
    "dchisqr": "saturated tail_power level as_prior updates polynomial beyond_mean "
    "statistic more_data",
    "dweib": "tail_power level as_prior updates polynomial beyond_mean statistic "
    "more_data expansion",
    "dgen.gamma": "tail_power level as_prior updates polynomial beyond_mean statistic "
    "more_data expansion",
    "dlogis": "plug_in tail_power level as_prior updates polynomial beyond_mean "
    "statistic more_data expansion",
    "ddexp": "plug_in tail_power level as_prior updates polynomial beyond_mean "
    "statistic more_data expansion",
    "dpar": "plug_in level as_prior updates polynomial beyond_mean statistic more_data expansion",
    "dscaled.gamma": "plug_in level as_prior updates polynomial beyond_mean statistic "
    "more_data expansion",
    "dloglik": "saturated tail_power level symmetric location_precision as_prior updates "
    "polynomial beyond_mean statistic more_data",
    "dflat": "saturated tail_power symmetric location_precision as_prior updates "
    "polynomial beyond_mean statistic more_data",
    "dbin": "remainder tally",
    "dbern": "plug_in remainder tally expansion",
    "dpois": "plug_in remainder trials tally",
    "dnegbin": "beyond_mean more_data trials tally event expansion dummy",
    "dcat": "plug_in polynomial beyond_mean more_data trials event expansion dummy",
    "dbetabin": "saturated updates polynomial beyond_mean more_data trials tally "
    "fixed_support event dummy",
    "dhyper": "saturated updates polynomial beyond_mean more_data trials tally "
    "fixed_support event dummy",
    "dinterval": "saturated updates polynomial beyond_mean more_data trials tally "
    "fixed_support event dummy",
    "dsum": "saturated updates polynomial beyond_mean more_data trials tally "
    "fixed_support event dummy",
    "dmnorm": "plug_in tail_power level location_precision as_prior updates polynomial "
    "beyond_mean statistic more_data",
    "dmnorm.vcov": "plug_in tail_power level symmetric location_precision as_prior updates "
    "polynomial beyond_mean statistic more_data expansion",
    "dmt": "plug_in level location_precision as_prior updates polynomial beyond_mean "
    "statistic more_data expansion",
    "ddirch": "saturated tail_power updates polynomial beyond_mean statistic more_data",
    "dmulti": "plug_in polynomial event expansion dummy",
    "dwish": "saturated tail_power level as_prior updates polynomial beyond_mean "
    "statistic more_data",
    "fractional dbin": "updates polynomial more_data trials tally fixed_support event expansion",
    "fractional dpois": "plug_in updates polynomial more_data trials tally fixed_support event "
    "expansion",
}


def oracle(name, row):
    make, _, *args = ALL[name]
    return make(*(np.asarray(arg, dtype=float)[row] for arg in args))
