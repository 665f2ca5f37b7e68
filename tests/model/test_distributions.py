"""Every distribution: NumPy against SciPy, Stan against NumPy, and draws against the density."""

from dataclasses import fields

import numpy as np
import pytest
from distribution_cases import (
    ALL,
    DECLINED,
    MU,
    MULTIVARIATE,
    SCALAR,
    WITHOUT_SCIPY,
    B,
    P,
    X,
    Y,
    oracle,
)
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
from evisyn.model.distributions.base import REAL, VECTOR
from evisyn.model.expressions import Density, number
from evisyn.model.functions import call, computed
from evisyn.model.relations import Stochastic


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


def asked_of(family):
    """The traits that could apply. They are the fields from `saturated` on."""
    names = [field.name for field in fields(family)]
    needs = {
        **dict.fromkeys(("trials", "tally", "fixed_support", "event", "dummy"), family.discrete),
        **dict.fromkeys(("symmetric", "location_precision"), family.support in (REAL, VECTOR)),
        **dict.fromkeys(("level", "as_prior", "tail_power", "statistic"), not family.discrete),
        **dict.fromkeys(("plug_in", "expansion"), family.saturated),
        "remainder": family.polynomial,
    }
    return [name for name in names[names.index("saturated") :] if needs.get(name, True)]


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_every_trait_is_given_or_declined(name):
    family = DISTRIBUTIONS[name]
    lacking = {trait for trait in asked_of(family) if getattr(family, trait) is None}
    assert lacking == set(DECLINED.get(name, "").split())


def having(trait):
    return [name for name in ALL if getattr(DISTRIBUTIONS[name], trait) is not None]


def arrays(name):
    """The value and parameters, of shape (3, 1, *shape)."""
    return [np.asarray(x, dtype=float)[:, None] for x in ALL[name][1:]]


def log_density(name, *given):
    with np.errstate(all="ignore"):
        return DISTRIBUTIONS[name].log_density(*given)


@pytest.mark.parametrize("name", having("saturated"))
def test_no_parameter_fits_better_than_the_saturated_one(name):
    y, *args = arrays(name)
    best = DISTRIBUTIONS[name].saturated(y, *args)
    (moved,) = [at for at, arg in enumerate(args) if not np.array_equal(arg, best[at])]
    for step in np.random.default_rng(0).normal(0, 0.02, (20, *args[moved].shape)):
        near = [x + step if at == moved else x for at, x in enumerate(best)]
        assert (log_density(name, y, *near) <= log_density(name, y, *best) + 1e-12).all()
    assert np.isfinite(log_density(name, y, *best)).all()


@pytest.mark.parametrize("name", having("plug_in"))
def test_the_plug_in_form_converts_back(name):
    (forth, back), (_, *args) = DISTRIBUTIONS[name].plug_in, arrays(name)
    np.testing.assert_allclose(back(*forth(*args)), args)


@pytest.mark.parametrize("name", SCALAR)
def test_a_tail_falls_as_a_power_only_where_that_is_declared(name):
    power, truth = DISTRIBUTIONS[name].tail_power, oracle(name, 1)
    if DISTRIBUTIONS[name].discrete:
        return
    # What is heavy in a scaled gamma is the standard deviation that it implies.
    far = np.array([1e5, 1e6])
    with np.errstate(all="ignore"):
        areas = truth.logcdf(far**-2) if name == "dscaled.gamma" else truth.logsf(far)
        slope = -np.diff(areas)[0] / np.log(10)
    if power is None:
        assert not slope < 20
    else:
        assert computed(power, *arrays(name)[1:])[1, 0] == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("name", having("polynomial"))
def test_the_polynomial_is_the_log_likelihood(name):
    family, (y, *args) = DISTRIBUTIONS[name], arrays(name)
    other = np.abs(y - 1)

    def left_out(*args):
        terms = (c * (other - y) ** k for k, c in enumerate(family.polynomial(y, *args)))
        rest = family.remainder(other, *args) if family.remainder else 0
        return log_density(name, other, *args) - sum(terms) - rest

    domains = zip(args, family.parameters.values(), strict=True)
    moved = [x if "whole" in domain.words else 0.7 * x for x, domain in domains]
    np.testing.assert_allclose(left_out(*args), left_out(*moved), atol=1e-10)


KERNELS = {
    "dbeta": lambda x, a, b: a * np.log(x) + b * np.log1p(-x),
    "dgamma": lambda x, a, b: a * np.log(x) - b * x,
    "dnorm": lambda x, a, b: a * x - b * x**2 / 2,
    "ddirch": lambda x, a, b: (a * np.log(x / x.sum(-1, keepdims=True))).sum(-1),
}


@pytest.mark.parametrize("name", having("updates"))
def test_a_conjugate_update_is_the_likelihood(name):
    y, *args = (x[:, 0] for x in arrays(name))
    for at, (kind, update) in DISTRIBUTIONS[name].updates.items():
        scale = np.full(args[at].shape, 1.7 if kind in ("dgamma", "dnorm") else 1.0)
        added = update(y, scale, *args[:at], *args[at + 1 :])
        gaps = []
        for x in np.random.default_rng(0).uniform(0.1, 0.9, (2, *scale.shape)):
            given = (y, *args[:at], scale * x, *args[at + 1 :])
            likelihood = log_density(name, *(g[:, None] for g in given))[:, 0]
            gaps.append(likelihood - KERNELS[kind](x, *added))
        np.testing.assert_allclose(*gaps, atol=1e-10)


@pytest.mark.parametrize("name", having("more_data"))
def test_more_data_has_the_information_of_that_many_copies(name):
    family, count = DISTRIBUTIONS[name], 4000
    args = [np.repeat(x[1:2], count, axis=1) for x in arrays(name)[1:]]
    mean = family.more_data(np.random.default_rng(0), 4, *args)[0] / (4 if family.discrete else 1)
    copies = oracle(name, 1).rvs(4 * count, random_state=1).reshape(4, count, -1).mean(axis=0)
    assert stats.ks_2samp(mean.reshape(count, -1)[:, 0], copies[:, 0]).pvalue > 1e-5


@pytest.mark.parametrize("name", SCALAR)
def test_tails_are_exact_at_the_ends_of_the_support(name):
    family, (_, *args) = DISTRIBUTIONS[name], arrays(name)
    low, high = oracle(name, 0).support()
    with np.errstate(all="ignore"):
        found = family.log_tails(np.array([[low - family.discrete, high]]), *(x[:1] for x in args))
    assert np.exp(found)[:, 0].tolist() == [[0, 1], [1, 0]]
