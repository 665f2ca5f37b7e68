"""The mass between two limits, and draws within them, against sums and integrals of the density."""

import numpy as np
import pytest
from distribution_cases import SCALAR, oracle
from helpers import SIGMAS, assert_close
from scipy import integrate, special, stats
from two_forms import PLACE, Bench

import evisyn
from evisyn.inference.density import log_joint
from evisyn.model import values
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.evaluator import Draws
from evisyn.model.expressions import number
from evisyn.model.functions import call
from evisyn.model.relations import Stochastic

# Parameters and limits so far out that both distribution functions round to 0, or to 1.
FAR = [
    ("dnorm", (0, 1), 60, 61),
    ("dnorm", (0, 1), -61, -60),
    ("dt", (0, 1, 3), 1e7, 2e7),
    ("dt", (0, 1, 5000), 60, 61),
    ("dt", (0, 1, 5000), -61, -60),
    ("dlogis", (0, 1), 900, 901),
    ("dlogis", (0, 1), -901, -900),
    ("ddexp", (0, 1), 900, 901),
    ("ddexp", (0, 1), -901, -900),
    ("dlnorm", (0, 400), 20, 21),
    ("dlnorm", (0, 400), 0.04, 0.05),
    ("dunif", (0, 1), 0.9999, 0.99999),
    ("dbeta", (3, 900), 0.8, 0.81),
    ("dbeta", (900, 3), 0.2, 0.21),
    ("dgamma", (2, 1), 900, 905),
    ("dgamma", (900, 1), 50, 51),
    ("dgamma", (1e5, 1), 1.15e5, 1.151e5),
    ("dgamma", (1e5, 1), 0.85e5, 0.851e5),
    ("dexp", (1,), 900, 901),
    ("dchisqr", (3,), 2000, 2004),
    ("dweib", (2, 1), 40, 41),
    ("dweib", (200, 1), 0.01, 0.011),
    ("dgen.gamma", (2, 1, 2), 40, 40.1),
    ("dgen.gamma", (400, 1, 2), 2, 2.1),
    ("dpar", (200, 1), 100, 101),
    ("dscaled.gamma", (1, 3), 1e40, 2e40),
    ("dscaled.gamma", (1, 900), 1e-4, 1.1e-4),
    ("dbin", (0.01, 1000), 600, 610),
    ("dbin", (0.99, 1000), 1, 9),
    ("dbern", (1e-30,), 1, 1),
    ("dpois", (2,), 400, 405),
    ("dpois", (1500,), 1, 10),
    ("dnegbin", (0.5, 3), 1500, 1510),
    ("dnegbin", (0.1, 900), 1, 10),
    ("dcat", ([1, 1e-30, 3e-30, 1e-30],), 2, 3),
    ("dbetabin", (2, 9000, 40), 30, 35),
    ("dbetabin", (9000, 2, 40), 3, 9),
    ("dhyper", (40, 40, 40, 1e-9), 30, 35),
    ("dhyper", (40, 40, 40, 1e9), 5, 9),
]
# The limits hold so little of a wide distribution that its tails cancel.
NARROW = [
    ("dnorm", (0.3, 1e-40), 0, 1),
    ("dt", (0.3, 1e-40, 4), 0, 1),
    ("dlnorm", (0, 1e-40), 1, 1.001),
]
LAWS = {name: case[0] for name, case in SCALAR.items()}


def summed(name, args, lower, upper):
    """Points within the limits, and the log mass up to each."""
    law = LAWS[name](*(np.asarray(x, dtype=float)[()] for x in args))
    if DISTRIBUTIONS[name].discrete:
        points = np.arange(lower, upper + 1)
        # SciPy's own underflow.
        given = (np.asarray(x, dtype=float)[None, None] for x in args)
        logs = DISTRIBUTIONS[name].log_density(points[None] * 1.0, *given)[0]
        return points, np.logaddexp.accumulate(logs)
    points = np.linspace(lower, upper, 20_001)
    logs = law.logpdf(points)
    if name in ("ddexp", "dpar", "dweib"):
        logs = DISTRIBUTIONS[name].log_density(points[None], *np.reshape(args, (-1, 1, 1)) * 1.0)[0]
    areas = integrate.cumulative_simpson(np.exp(logs - logs.max()), x=points, initial=0)
    return points, np.log(areas) + logs.max()


def truncated(name, args, lower, upper):
    return Stochastic(np.zeros(1, dtype=int), name, args, PLACE, number(lower), number(upper))


def with_unknowns(bench, name, args):
    domains = DISTRIBUTIONS[name].parameters.values()
    # Each is a multiple of an unknown at 1, so that one step suits every slope.
    return tuple(
        bench.known([x]) * (1 if "whole" in d.words else bench.unknown(np.ones((1, *np.shape(x)))))
        for x, d in zip(args, domains, strict=True)
    )


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def test_every_distribution_is_truncated_far_out():
    assert {case[0] for case in FAR} == set(SCALAR)


@pytest.mark.parametrize(("name", "args", "lower", "upper"), FAR + NARROW)
def test_the_mass_between_limits(name, args, lower, upper):
    bench = Bench("single")
    mass = truncated(name, with_unknowns(bench, name, args), lower, upper).log_mass()
    truth = summed(name, args, lower, upper)[1][-1]
    found, slope = bench.stan(mass)
    assert [bench.numpy(mass)[0], found] == pytest.approx([truth] * 2, abs=1e-6)
    # Stan's normal tail has an approximate slope.
    np.testing.assert_allclose(slope, bench.slope(mass), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", SCALAR)
@pytest.mark.parametrize("open_side", [0, 1])
def test_a_limit_at_the_edge_of_the_floats_is_as_good_as_none(name, open_side):
    bench, law, discrete = Bench("single"), oracle(name, 1), DISTRIBUTIONS[name].discrete
    limits, middle = [-1e300, 1e300], law.ppf(0.6)
    limits[1 - open_side] = middle
    args = with_unknowns(bench, name, [x[1] for x in SCALAR[name][2:]])
    mass = truncated(name, args, *limits).log_mass()
    truth = np.log(law.sf(middle - discrete) if open_side else law.cdf(middle))
    found, slope = bench.stan(mass)
    assert [bench.numpy(mass)[0], found] == pytest.approx([truth] * 2, abs=1e-7)
    np.testing.assert_allclose(slope, bench.slope(mass), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("name", "args", "lower", "upper"), FAR + NARROW)
def test_draws_from_far_out(name, args, lower, upper):
    relation, count = truncated(name, tuple(map(number, args)), lower, upper), 300
    draws = values.simulate(relation, None, np.random.default_rng(1), count)[0]
    assert lower <= draws.min() and draws.max() <= upper
    points, logs = summed(name, args, lower, upper)
    shares = np.exp(logs - logs[-1])
    for at in np.searchsorted(shares, [0.2, 0.5, 0.8]):
        error = np.sqrt(shares[at] * (1 - shares[at]) / count)
        assert abs((draws <= points[at]).mean() - shares[at]) <= SIGMAS * error + 1 / count


def test_a_value_censored_far_out_keeps_its_likelihood():
    model = evisyn.load("model { m ~ dnorm(0, 1); y ~ dnorm(m, 1) I(60, ) }").model
    m = np.array([0.0, 2.0])
    nodes = np.flatnonzero(model.observed)
    found = log_joint(model, Draws(model.nodes("m"), m[None]), nodes)
    np.testing.assert_allclose(found, special.log_ndtr(m - 60))


def mean_of(name, text, y):
    row = (
        evisyn.fit(text, {"y": y}, dialect="jags", workers=1).posterior.set_index("name").loc[name]
    )
    return row["mean"], row["mcse"]


def test_a_gamma_truncated_on_both_sides():
    y, z = np.array([1.2, 2.1, 3, 1.5, 4, 2.2, 1.1, 1.8, 6, 2.5]), np.linspace(0.001, 6, 3000)
    law = stats.gamma(2, scale=1 / z)
    weights = law.pdf(y[:, None]).prod(axis=0) / (law.sf(1) - law.sf(10)) ** 10 * np.exp(-z)
    text = "model { z ~ dgamma(1, 1); for (i in 1:10) { y[i] ~ dgamma(2, z) T(1, 10) } }"
    mean, error = mean_of("z", text, y)
    assert_close(mean, np.average(z, weights=weights), error)


def test_a_binomial_truncated_on_both_sides():
    y, p = np.array([2, 3, 1]), np.linspace(0.0005, 0.9995, 1000)
    weights = stats.binom.pmf(y[:, None], 10, p).prod(axis=0) / (1 - p**10 - (1 - p) ** 10) ** 3
    text = "model { p ~ dbeta(1, 1); for (i in 1:3) { y[i] ~ dbin(p, 10) T(1, 9) } }"
    mean, error = mean_of("p", text, y)
    assert_close(mean, np.average(p, weights=weights), error)


@pytest.mark.parametrize(
    ("function", "law", "args"),
    [("log_gammap", "logcdf", (a, x)) for a, x in [(1e4, 9e3), (1e4, 9.9e3), (0.01, 1e-9), (3, 40)]]
    + [
        ("log_gammaq", "logsf", (a, x)) for a, x in [(1e4, 1.1e4), (1e4, 1.01e4), (0.01, 5), (3, 9)]
    ],
)
def test_gamma_areas_on_each_side_of_their_change_of_method(function, law, args):
    bench = Bench("single")
    area = call(function, *(x * bench.unknown([1]) for x in args))
    found, slope = bench.stan(area)
    assert found == pytest.approx(getattr(stats.gamma, law)(args[1], args[0]), abs=1e-8)
    np.testing.assert_allclose(slope, bench.slope(area), rtol=1e-2, atol=1e-6)
