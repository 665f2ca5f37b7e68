"""Every distribution: NumPy against SciPy, Stan against NumPy, and draws against the density."""

import numpy as np
import pytest
from helpers import SIGMAS
from scipy import special, stats
from two_forms import PLACE, RENDERINGS, Bench

import evisyn
from evisyn.inference.density import log_joint
from evisyn.inference.reparam.coordinates import sampling_form
from evisyn.inference.stan import program
from evisyn.inference.stan.engine import Engine
from evisyn.model import values
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.expressions import Density, number
from evisyn.model.functions import call
from evisyn.model.relations import Stochastic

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


def oracle(name, row):
    make, _, *args = ALL[name]
    return make(*(np.asarray(arg, dtype=float)[row] for arg in args))


def operands(bench, name):
    """The value and parameters: unknown where they are continuous, within their own domain."""
    family, (_, *arrays) = DISTRIBUTIONS[name], ALL[name]
    for domain, array in zip([family.support, *family.parameters.values()], arrays, strict=True):
        if "whole" in domain.words:
            yield bench.known(array)
        elif domain.rank == 2:
            matrix = bench.unknown(array)
            yield call("/", call("+", matrix, call("t", matrix)), 2)
        elif "sum to 1" in domain.words:
            shares = bench.unknown(array)
            yield call("/", shares, call("sum", shares))
        else:
            yield bench.unknown(array)


def test_every_distribution_is_covered():
    assert set(ALL) | WITHOUT_SCIPY == set(DISTRIBUTIONS)


@pytest.mark.parametrize("rendering", RENDERINGS)
@pytest.mark.parametrize("name", ALL)
def test_density(name, rendering):
    bench = Bench(rendering)
    density = Density(name, tuple(operands(bench, name)))
    method = "logpmf" if DISTRIBUTIONS[name].discrete else "logpdf"
    truth = [getattr(oracle(name, row), method)(ALL[name][1][row]) for row in range(bench.rows)]
    np.testing.assert_allclose(bench.numpy(density), truth, rtol=1e-8)
    bench.check_stan(density)
    # Alone, it becomes a `~` statement, from which Stan drops constants.
    np.testing.assert_allclose(bench.stan(density)[1], bench.slope(density), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("rendering", RENDERINGS)
@pytest.mark.parametrize("kind", ["cdf", "ccdf"])
@pytest.mark.parametrize("name", SCALAR)
def test_tails(name, kind, rendering):
    bench = Bench(rendering)
    value, *args = operands(bench, name)
    points = [0, 0, 0] if name == "dbern" else SCALAR[name][1]
    tail = Density(name, (bench.known(points) if name == "dbern" else value, *args), kind)
    method = "logcdf" if kind == "cdf" else "logsf"
    truth = [getattr(oracle(name, row), method)(points[row]) for row in range(bench.rows)]
    np.testing.assert_allclose(bench.numpy(tail), truth, rtol=1e-7, atol=1e-12)
    if name != "dhyper":
        # Stan sums a short series for the slope of the upper gamma tail in its shape.
        bench.check_stan(tail, gradient=(name, kind) != ("dgamma", "ccdf"))


@pytest.mark.parametrize("name", [n for n in ALL if DISTRIBUTIONS[n].discrete])
def test_counts_need_not_be_constants_in_stan(name):
    family = DISTRIBUTIONS[name]
    if family.formula is None:
        return
    bench = Bench("vector")
    _, *args = operands(bench, name)
    bench.check_stan(Density(name, (call("round", bench.unknown(ALL[name][1])), *args)))


@pytest.mark.parametrize("rendering", RENDERINGS)
@pytest.mark.parametrize(
    ("name", "link"), [("dbin", "ilogit"), ("dbern", "ilogit"), ("dpois", "exp")]
)
def test_fused_links(name, link, rendering):
    bench = Bench(rendering)
    value, _, *others = operands(bench, name)
    bench.check_stan(Density(name, (value, call(link, bench.unknown(X)), *others)))


@pytest.mark.parametrize(
    ("name", "counts", "weights", "more"),
    [
        ("dpois", [0, 1, 2], [0, 1, 1], []),
        ("dbin", [0, 1, 2], [0, 1, 1], [[3, 3, 3]]),
        ("dmulti", [[0, 1, 2]] * 3, [[0, 1, 2]] * 3, [[3, 3, 3]]),
    ],
)
def test_a_count_of_zero_may_have_a_mean_of_zero(name, counts, weights, more):
    bench = Bench("vector")
    mean = call("*", bench.known(weights), bench.unknown(P))
    bench.check_stan(Density(name, (bench.known(counts), mean, *map(bench.known, more))))


def test_a_negative_binomial_of_size_zero_is_zero():
    bench = Bench("vector")
    args = bench.unknown(P), bench.known([0, 0, 0])
    assert bench.numpy(Density("dnegbin", (bench.known(Y), *args))).tolist() == [
        0,
        -np.inf,
        -np.inf,
    ]
    bench.check_stan(Density("dnegbin", (number(0), *args)))


def test_fractional_counts():
    bench, y, n = Bench("vector"), np.array([0.5, 3, 6.5]), np.array([5, 9.5, 8])
    binomial = Density("fractional dbin", (bench.known(y), bench.unknown(P), bench.known(n)))
    truth = stats.beta.logpdf(P, y + 1, n - y + 1) - np.log(n + 1)
    np.testing.assert_allclose(bench.numpy(binomial), truth)
    bench.check_stan(binomial)
    poisson = Density("fractional dpois", (bench.known(y), bench.unknown(B)))
    np.testing.assert_allclose(bench.numpy(poisson), stats.gamma.logpdf(B, y + 1))
    bench.check_stan(poisson)


def test_intervals():
    bench = Bench("vector")
    args = bench.unknown([-1, 1, 2.5]), number([0, 1, 2])
    assert bench.numpy(Density("dinterval", (bench.known([0, 1, 3]), *args))).tolist() == [0, 0, 0]
    wrong = Density("dinterval", (bench.known([0, 2, 3]), *args))
    assert bench.numpy(wrong).tolist() == [0, -np.inf, 0]
    assert bench.stan(wrong)[0] == -np.inf


def test_far_tails_of_the_normal_stay_finite_in_stan():
    bench = Bench("vector")
    tail = Density("dnorm", (bench.known([20, 50, 9]), bench.unknown(MU), number(1)), "ccdf")
    truth = special.log_ndtr(np.array(MU) - [20, 50, 9]).sum()
    assert bench.stan(tail)[0] == pytest.approx(truth)


@pytest.mark.parametrize(
    ("distribution", "y", "limits"),
    [
        ("dbeta(500 * a, 4000 * b)", 0.11, "1.0E-6, 0.999"),
        ("dbeta(5 * a, 40 * b)", 0.11, "0.1, 0.999999"),
        ("dgamma(200 * a, 100 * b)", 2, "1.0E-6, 1000"),
        ("dpois(2000 * a * b)", 2010, "1, 100000"),
        ("dbin(a / (a + b), 5000)", 2500, "1, 4999"),
        ("dbin(a / (a + b), 5)", 2, "0, 5"),
        ("dnegbin(a / (a + b), 5000)", 5000, "1, 100000"),
    ],
)
def test_a_limit_far_out_in_a_tail_leaves_the_density_defined(distribution, y, limits):
    text = f"model {{ a ~ dexp(1); b ~ dexp(1); y ~ {distribution} T({limits}) }}"
    form = sampling_form(model := evisyn.load(text, {"y": y}, dialect="jags").model)
    points = np.array([[0, 0.01], [0, -0.02]])
    truth = log_joint(model, form.draws_at(points), np.arange(model.size))
    found = Engine(program.lower(form)).log_densities(points)[0] - form.log_jacobian(points)
    assert np.diff(found) == pytest.approx(np.diff(truth))


def draws_of(name, count, lower=None, upper=None):
    args = tuple(number(arg[1]) for arg in ALL[name][2:])
    limits = (None if end is None else number(end) for end in (lower, upper))
    relation = Stochastic(np.zeros(1, dtype=int), name, args, PLACE, *limits)
    with np.errstate(all="ignore"):
        return values.simulate(relation, None, np.random.default_rng(5), count)[0]


def assert_same_shares(draws, points, truth):
    share = (draws[:, None] <= points).mean(axis=0)
    assert (
        np.abs(share - truth) <= SIGMAS * np.sqrt(truth * (1 - truth) / len(draws)) + 1e-9
    ).all()


@pytest.mark.parametrize("name", SCALAR)
def test_draws_follow_the_distribution(name):
    truth, levels = oracle(name, 1), np.array([0.05, 0.3, 0.5, 0.7, 0.95])
    points = truth.ppf(levels)
    assert_same_shares(draws_of(name, 4000), points, np.minimum(truth.cdf(points), 1))
    quantile = DISTRIBUTIONS[name].quantile
    if quantile is not None:
        np.testing.assert_allclose(quantile(levels, *(x[1] for x in ALL[name][2:])), points)


@pytest.mark.parametrize("name", SCALAR)
@pytest.mark.parametrize("span", [(0.2, 0.8), (0.9995, 0.99999)])
def test_truncated_draws(name, span):
    truth = oracle(name, 1)
    lower, upper = truth.ppf(span)
    start, stop = truth.cdf(lower - DISTRIBUTIONS[name].discrete), truth.cdf(upper)
    points = truth.ppf(start + (stop - start) * np.array([0.2, 0.5, 0.8]))
    draws = draws_of(name, 600, lower, upper)
    assert lower <= draws.min() and draws.max() <= upper
    assert_same_shares(draws, points, np.minimum((truth.cdf(points) - start) / (stop - start), 1))


@pytest.mark.parametrize("name", MULTIVARIATE)
def test_multivariate_draws(name):
    ours = draws_of(name, 3000).reshape(3000, -1)
    theirs = oracle(name, 1).rvs(3000, random_state=2).reshape(3000, -1)
    for direction in np.random.default_rng(3).normal(size=(4, ours.shape[1])):
        assert stats.ks_2samp(ours @ direction, theirs @ direction).pvalue > 1e-5


@pytest.mark.parametrize("name", ALL)
def test_invalid_parameters_are_impossible(name):
    bench = Bench("single")
    value, *args = operands(bench, name)
    wrong = Density(name, (value, *args[:-1], call("*", args[-1], -1)))
    assert bench.numpy(wrong)[0] == -np.inf
    if "whole" not in [*DISTRIBUTIONS[name].parameters.values()][-1].words and name != "dcat":
        assert bench.stan(wrong)[0] == -np.inf
