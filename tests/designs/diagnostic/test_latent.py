from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import evisyn
from evisyn.errors import InputError
from evisyn.formats.tables.reading import parse_table
from evisyn.report.result import answer_of

# Hui and Walter (1980).
HUI_WALTER = pd.DataFrame(
    [(p, a, b) for p in ("school", "sanatorium") for a, b in product("+-", repeat=2)],
    columns=["population", "Mantoux", "Tine"],
).assign(count=[14, 4, 9, 528, 887, 31, 37, 367])
TWO = parse_table("a,b,count\n+,+,12\n+,-,3\n-,+,5\n-,-,10\n+,,4\n", "t")
UNVERIFIED = {"gold_standard": False}


def estimates(result):
    output = result.to_dict()
    return [*output["prevalence"], *output["accuracy"]]


@pytest.mark.parametrize(
    ("dependent", "truth"),
    [
        (
            [],  # By exact summation.
            [
                (0.773, 0.518, 0.925),
                (0.305, 0.223, 0.430),
                (0.960, 0.907, 0.989),
                (0.888, 0.791, 0.954),
                (0.697, 0.371, 0.955),
            ],
        ),
        (
            ["stool,serology"],  # From JAGS.
            [
                (0.840, 0.534, 0.988),
                (0.280, 0.205, 0.403),
                (0.953, 0.890, 0.986),
                (0.838, 0.744, 0.931),
                (0.655, 0.285, 0.949),
            ],
        ),
    ],
)
def test_strongyloides(dependent, truth):
    result = evisyn.diagnose("example:strongyloides", dependent=dependent, draws=12_000)
    for node, quantiles in zip(["prev[1]", "se[1]", "sp[1]", "se[2]", "sp[2]"], truth, strict=True):
        draws = answer_of(result).fit.draws(node)
        for level, quantile in zip([0.5, 0.025, 0.975], quantiles, strict=True):
            below = (draws < quantile) * 1.0
            rounding = (np.abs(draws - quantile) < 0.0005).mean() / 12**0.5
            assert_close(
                below.mean(), level, answer_of(result).fit.posterior.mcse(below)[0], rounding
            )
    assert "cannot identify" in result.warnings[0]
    assert not any(row["identified"] for row in estimates(result))


def test_hui_walter():
    result = evisyn.diagnose(HUI_WALTER, **UNVERIFIED)
    truth = [0.0287, 0.7154, 0.9658, 0.9916, 0.9684, 0.9824]
    for row, mean in zip(estimates(result), truth, strict=True):
        assert_close(row["mean"], mean, row["mcse"], 5e-5)
        assert row["identified"]
    assert not result.warnings
    assert set(result.post_test["population"]) == {"school", "sanatorium"}
    assert "dmulti" in result.to_html()


def test_constraint_missing_tests_and_post_test_against_weighted_prior_draws():
    result = evisyn.diagnose(TWO, priors={"a.sensitivity": "beta(3,2)", "b.sp": 0.9})
    rng, n = np.random.default_rng(1), 1_000_000
    d, se1, sp1, se2 = rng.random(n), rng.beta(3, 2, n), rng.random(n), rng.random(n)
    sick = [d * a * b for a in (se1, 1 - se1) for b in (se2, 1 - se2)]
    well = [(1 - d) * a * b for a in (1 - sp1, sp1) for b in (0.1, 0.9)]
    p = np.add(sick, well)
    weights = p[0] ** 12 * p[1] ** 3 * p[2] ** 5 * p[3] ** 10 * (p[0] + p[1]) ** 4
    weights *= (se1 + sp1 > 1) & (se2 > 0.1)
    weights /= weights.sum()
    rows = [*estimates(result)[:4], result.to_dict()["post_test"][1]]
    for row, values in zip(rows, [d, se1, sp1, se2, sick[1] / p[1]], strict=True):
        mean = weights @ values
        assert_close(row["mean"], mean, row["mcse"], np.linalg.norm(weights * (values - mean)))


def test_a_tree_of_pairs_keeps_each_tests_accuracy_and_covariance():
    from evisyn.designs.diagnostic.latent import latent_model
    from evisyn.designs.diagnostic.subject import open_tests
    from evisyn.formats.bugs.compiler import compile_model
    from evisyn.model.evaluator import Draws, evaluate

    study = open_tests(parse_table("a,b,c,d\n+,+,+,+\n-,-,-,-\n", "t"), UNVERIFIED).study
    model = compile_model(*latent_model(study, {}, ["ab", "cb"]).program(constrained=True))
    nodes = np.flatnonzero(model.parameters)
    point = Draws(nodes, np.random.default_rng(1).uniform(0.6, 0.9, (len(nodes), 1)))

    def value(name):
        return evaluate(model, point, model.nodes(name)).item()

    cells = np.reshape([value(f"cell[1,{c + 1}]") for c in range(16)], (2, 2, 2, 2))
    assert cells.sum() == pytest.approx(1)
    assert cells[:, 0].sum() == pytest.approx(value("se[2]"))
    assert cells[0, 0].sum() == pytest.approx(value("se[1]") * value("se[2]") + value("cov[1,1]"))


def test_it_says_when_nothing_identifies_the_model():
    result = evisyn.diagnose(TWO, **UNVERIFIED)
    assert "5 unknowns" in result.warnings[0]
    assert "at least 2" in result.warnings[0]
    alike = HUI_WALTER.assign(count=[40, 8, 9, 50, 42, 7, 8, 49])
    assert any("different prevalences" in w for w in evisyn.diagnose(alike, **UNVERIFIED).warnings)


def test_a_reversed_test_is_noticed():
    table = pd.DataFrame(product("+-", repeat=3), columns=list("abc"))
    result = evisyn.diagnose(table.assign(count=[9, 70, 8, 9, 9, 8, 70, 9]), **UNVERIFIED)
    assert any("a and c" in w and "wrong way round" in w for w in result.warnings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"c.sensitivity": 0.9}}, "no test called 'c'"),
        ({"priors": {"a.accuracy": 0.9}}, "TEST.sensitivity"),
        ({"priors": {"a.se": 0.2, "a.sp": "0.1-0.3"}}, "worse than chance"),
        ({"priors": {"a.se": 1, "b.sp": 1}}, "5 patients had the results -[+], which"),
        ({"dependent": ["a,a"]}, "two different tests"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        evisyn.diagnose(TWO, **options)
