"""Every function: its NumPy form against an independent one, and its Stan form against that."""

import math

import numpy as np
import pytest
from scipy import linalg, stats
from two_forms import RENDERINGS, Bench

from evisyn.errors import InputError
from evisyn.model.functions import FUNCTIONS, call

P, Q, X = [0.2, 0.55, 0.9], [0.7, 0.35, 0.4], [-1.3, 0.4, 2.7]
V = [[0.3, -1.2, 2.0], [1.1, 0.4, 0.2], [-0.5, 0.9, 0.1]]
W = [[1.0, 2.0, 4.0], [0.0, 0.5, 0.7], [-1.0, 0.0, 3.0]]
M = [[[2.0, 0.3], [0.1, 1.0]], [[1.0, -0.4], [0.2, 3.0]], [[0.5, 0.1], [0.3, 0.6]]]
WIDE = np.arange(18.0).reshape(3, 2, 3) / 7 - 1
CUBE = np.arange(54.0).reshape(3, 3, 2, 3) / 11
INDEX = [2, 3, 1]


def triangle(entries):
    root = np.array([[math.exp(entries[0]), 0], [entries[1], math.exp(entries[2])]])
    return root @ root.T


def sticks(logits):
    share = stats.logistic.cdf(logits)
    return np.append(share, 1) * np.cumprod(np.append(1, 1 - share))


CASES = [
    ("+", lambda a, b: a + b, P, X),
    ("+", lambda a, b: a + b, P, M),
    ("-", lambda a, b: a - b, P, X),
    ("-", lambda a, b: a - b, P, V),
    ("*", lambda a, b: a * b, P, X),
    ("*", lambda a, b: a * b, M, M),
    ("*", lambda a, b: a * b, V, P),
    ("/", lambda a, b: a / b, P, X),
    ("/", lambda a, b: a / b, P, V),
    ("/", lambda a, b: a / b, M, P),
    ("negate", lambda a: -a, X),
    ("pow", math.pow, P, X),
    ("pow", lambda a, b: a**b, P, V),
    ("<", lambda a, b: a < b, P, Q),
    ("<", lambda a, b: a < b, WIDE, P),
    ("<=", lambda a, b: a <= b, P, Q),
    (">", lambda a, b: a > b, P, Q),
    (">=", lambda a, b: a >= b, P, Q),
    ("==", lambda a, b: a == b, P, Q),
    ("!=", lambda a, b: a != b, P, Q),
    ("&&", lambda a, b: bool(a and b), P, Q),
    ("||", lambda a, b: bool(a or b), P, Q),
    ("!", lambda a: not a, P),
    ("step", lambda a: a >= 0, X),
    ("equals", lambda a, b: a == b, P, Q),
    ("ifelse", lambda c, a, b: a if c else b, P, Q, X),
    ("abs", abs, X),
    ("definite", lambda m: min(np.linalg.eigvalsh(m)) > 0, [M[0], [[1, 2], [2, 1]], -np.eye(2)]),
    *((name, getattr(math, name), P) for name in ("exp", "log", "sqrt", "cos", "sin", "tan")),
    *((name, getattr(math, name), X) for name in ("sinh", "cosh", "tanh", "trunc", "floor")),
    *((f"arc{name}", getattr(math, f"a{name}"), P) for name in ("sin", "cos", "tan", "sinh")),
    ("arctanh", math.atanh, P),
    ("arccosh", math.acosh, [1.5, 2, 3]),
    ("ceil", math.ceil, X),
    ("round", round, X),
    ("logit", stats.logistic.ppf, P),
    ("ilogit", stats.logistic.cdf, X),
    ("probit", stats.norm.ppf, P),
    ("phi", stats.norm.cdf, X),
    ("cloglog", stats.gumbel_l.ppf, P),
    ("icloglog", stats.gumbel_l.cdf, X),
    ("loggam", math.lgamma, P),
    ("logfact", lambda n: math.log(math.factorial(int(n))), [0, 3, 7]),
    ("gammap", lambda a, x: stats.gamma.cdf(x, a), P, Q),
    ("log_gammap", lambda a, x: stats.gamma.logcdf(x, a), P, Q),
    ("log_gammaq", lambda a, x: stats.gamma.logsf(x, a), P, Q),
    ("log_between", lambda a, b, _: math.log(math.exp(a) - math.exp(b)), [1, 2, 3], [0, 1, -9], P),
    ("log_beta", lambda a, b: math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b), P, Q),
    ("log_beta_area", stats.beta.logcdf, [0.01, 0.4, 0.97], [0.6, 2.5, 7.1], [1.3, 0.4, 3.2]),
    ("probability", math.exp, X),
    ("fmin", min, P, Q),
    ("fmax", max, P, Q),
    ("inv_sqrt", lambda x: x**-0.5, P),
    ("log_diff_exp", lambda a, b: math.log(math.exp(a) - math.exp(b)), [1, 2, 3], Q),
    ("log_add_exp", lambda a, b: math.log(math.exp(a) + math.exp(b)), X, Q),
    ("log1p", math.log1p, P),
    ("log1m", lambda p: math.log(1 - p), P),
    ("log1m_exp", lambda x: math.log(1 - math.exp(x)), [-0.1, -1, -4]),
    ("log_ilogit", stats.logistic.logcdf, X),
    ("log_phi", stats.norm.logcdf, X),
    ("xlogy", lambda a, b: a * math.log(b), X, P),
    *((name, getattr(np, name), x) for name in ("sum", "mean", "min", "max") for x in (V, M, CUBE)),
    ("prod", np.prod, V),
    ("prod", np.prod, M),
    ("sd", lambda x: stats.tstd(x.ravel()), V),
    ("sd", lambda x: stats.tstd(x.ravel()), M),
    ("inprod", np.dot, V, W),
    ("inverse", linalg.inv, M),
    ("logdet", lambda m: math.log(linalg.det(m)), M),
    ("mexp", linalg.expm, M),
    ("t", np.transpose, WIDE),
    ("c", lambda a, b: [a, b], P, Q),
    ("c", lambda a, b, c: [a, *b, *c], P, V, W),
    ("sort", sorted, V),
    ("rank", stats.rankdata, V),
    ("interp.lin", np.interp, [1.5, 0.6, 5], W, V),
    ("matrix_matrix", np.dot, M, WIDE),
    ("matrix_vector", np.dot, WIDE, V),
    ("vector_matrix", np.dot, [v[:2] for v in V], WIDE),
    ("log_sum_exp", lambda x: math.log(np.exp(x).sum()), V),
    ("as_matrix", lambda x: x[:, None], V),
    ("simplex_from", sticks, V),
    ("positive_definite_from", triangle, V),
]
NUMPY_ONLY = [
    ("cut", lambda x: x, X),
    ("order", lambda x: [list(x).index(value) + 1 for value in sorted(x)], V),
    ("simplex_to", lambda x: stats.logistic.ppf([x[0], x[1] / (1 - x[0])]), [[0.2, 0.5, 0.3]] * 3),
    ("positive_definite_to", lambda m: V[0], [triangle(V[0])] * 3),
]


def by_row(truth, args, rows):
    return np.array([truth(*(np.asarray(x)[row] for x in args)) for row in range(rows)], float)


def test_every_function_is_covered():
    assert {case[0] for case in CASES + NUMPY_ONLY} | {"select"} == set(FUNCTIONS)


@pytest.mark.parametrize("rendering", RENDERINGS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_forms_agree(case, rendering):
    name, truth, *args = case
    bench = Bench(rendering)
    expr = call(name, *map(bench.unknown, args))
    np.testing.assert_allclose(bench.numpy(expr), by_row(truth, args, bench.rows), atol=1e-12)
    bench.check_stan(expr)


@pytest.mark.parametrize("case", [c for c in CASES if len(c) == 4], ids=lambda case: case[0])
@pytest.mark.parametrize("shared", [0, 1])
def test_one_argument_may_be_shared_by_all_rows(case, shared):
    name, _, *args = case
    bench = Bench("vector")
    operands = [bench.unknown(x[:1] if i == shared else x) for i, x in enumerate(args)]
    bench.check_stan(call(name, *operands))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_inside_a_branch_on_an_unknown(case):
    name, _, *args = case
    bench = Bench("single")
    inner = call("sum", call(name, *map(bench.unknown, args)))
    bench.check_stan(call("ifelse", call("step", bench.unknown([1])), inner, 0))


@pytest.mark.parametrize("case", NUMPY_ONLY, ids=lambda case: case[0])
def test_a_function_without_a_stan_form_is_refused_by_name(case):
    name, truth, values = case
    bench = Bench("vector")
    expr = call(name, bench.unknown(values))
    np.testing.assert_allclose(bench.numpy(expr), by_row(truth, [values], 3), atol=1e-12)
    with pytest.raises(InputError, match=name):
        bench.check_stan(expr)


@pytest.mark.parametrize("rendering", RENDERINGS)
@pytest.mark.parametrize("options", [V, np.swapaxes(WIDE, 1, 2), CUBE], ids=["1", "2", "3"])
@pytest.mark.parametrize("kinds", ["uu", "ku", "uk"])
def test_an_unknown_index(options, kinds, rendering):
    bench = Bench(rendering)
    leaf = {"u": bench.unknown, "k": bench.known}
    index = call("round", leaf[kinds[1]](INDEX))
    expr = call("select", leaf[kinds[0]](options), index)
    truth = by_row(lambda x, k: x[k - 1], [options, INDEX], bench.rows)
    np.testing.assert_array_equal(bench.numpy(expr), truth)
    bench.check_stan(expr)


@pytest.mark.parametrize("shared", [False, True])
def test_a_design_matrix_times_coefficients(shared):
    bench = Bench("vector")
    bench.check_stan(
        call(
            "inprod",
            call("exp", bench.unknown(V[:1])) if shared else bench.unknown(V),
            bench.known(W),
        )
    )


def test_an_index_out_of_range_is_impossible():
    bench = Bench("vector")
    expr = call("select", bench.unknown(V), call("round", bench.unknown([1, 4, 2])))
    assert np.isnan(bench.numpy(expr)).tolist() == [False, True, False]
    assert bench.stan(expr)[0] == -np.inf


def test_operators_keep_their_grouping():
    rng = np.random.default_rng(1)

    def tree(bench, depth):
        if depth == 0:
            values = rng.choice([-1, 1]) * rng.uniform(0.5, 2, rng.choice([1, 3]))
            return (bench.unknown if rng.random() < 0.7 else bench.known)(values)
        name = str(rng.choice(["+", "-", "*", "/", "negate"]))
        return call(name, *(tree(bench, depth - 1) for _ in range(FUNCTIONS[name].arity)))

    for rendering in RENDERINGS * 10:
        bench = Bench(rendering)
        bench.check_stan(call("+", bench.unknown(P), tree(bench, 3)), gradient=False)


@pytest.mark.parametrize(
    ("name", "args", "value"),
    [
        ("*", (0, -np.inf), 0),
        ("step", (0,), 1),
        ("round", (2.5,), 3),
        ("round", (0.5,), 1),
        ("equals", (0.1 + 0.2, 0.3), 1),
        ("step", (np.nan,), np.nan),
    ],
)
def test_where_bugs_differs_from_numpy(name, args, value):
    bench = Bench("single")
    np.testing.assert_equal(bench.numpy(call(name, *(bench.unknown([x]) for x in args))), [value])
