from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, cli_json, run_cli
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln, logsumexp

import evisyn
from evisyn.designs.diagnostic.blocks import Block
from evisyn.designs.diagnostic.post_test import shortest_interval
from evisyn.report.result import answer_of

# Plug-in, mean, SD, equal-tailed and highest-density intervals, from 4,000,000 draws.
BILIARY = {
    ("+?", "dependent"): (0.7843, 0.7733, 0.0573, 0.6520, 0.8748, 0.6601, 0.8812),
    ("-?", "dependent"): (0.1190, 0.1362, 0.0513, 0.0527, 0.2510, 0.0448, 0.2381),
    ("?+", "independent"): (0.8788, 0.8569, 0.0585, 0.7249, 0.9505, 0.7406, 0.9597),
    ("?-", "independent"): (0.2667, 0.2740, 0.0565, 0.1709, 0.3912, 0.1667, 0.3862),
    ("++", "independent"): (0.9657, 0.9551, 0.0240, 0.8961, 0.9878, 0.9076, 0.9924),
    ("++", "dependent"): (0.9333, 0.9192, 0.0483, 0.8023, 0.9859, 0.8247, 0.9943),
    ("+-", "independent"): (0.5851, 0.5784, 0.0922, 0.3937, 0.7521, 0.3987, 0.7568),
    ("+-", "dependent"): (0.5714, 0.5679, 0.1036, 0.3612, 0.7627, 0.3661, 0.7672),
    ("-+", "independent"): (0.5110, 0.5045, 0.1480, 0.2235, 0.7891, 0.2207, 0.7861),
    ("-+", "dependent"): (0.3333, 0.3747, 0.2165, 0.0386, 0.8233, 0.0089, 0.7701),
    ("--", "independent"): (0.0498, 0.0604, 0.0277, 0.0199, 0.1264, 0.0147, 0.1154),
    ("--", "dependent"): (0.1026, 0.1124, 0.0494, 0.0355, 0.2258, 0.0270, 0.2103),
    ("++", "averaged"): (None, 0.9330, 0.0443, 0.8190, 0.9869, 0.8428, 0.9941),
    ("+-", "averaged"): (None, 0.5719, 0.0995, 0.3720, 0.7587, 0.3770, 0.7634),
    ("-+", "averaged"): (None, 0.4245, 0.2032, 0.0540, 0.8090, 0.0292, 0.7758),
    ("--", "averaged"): (None, 0.0924, 0.0494, 0.0245, 0.2105, 0.0163, 0.1907),
}
DISEASED, HEALTHY = [28, 12, 1, 4], [2, 9, 2, 35]
quick = settings(derandomize=True, deadline=None, max_examples=15)


def frame(diseased, healthy, signs="+-"):
    tests = round(np.log(len(diseased)) / np.log(len(signs)))
    rows = [(d, *cell) for d in ("yes", "no") for cell in product(signs, repeat=tests)]
    table = pd.DataFrame(rows, columns=["disease", *"ABCDEF"[:tests]])
    return table.assign(count=[*diseased, *healthy])


def rows_of(result, table="post_test"):
    return {(row["results"], row["model"]): row for row in result.to_dict()[table]}


@pytest.fixture(scope="module")
def biliary():
    return evisyn.diagnose("example:biliary", threshold=0.3)


def test_bayes_factors(biliary):
    assert biliary.independence["bayes_factor"][0] == pytest.approx(0.622363013394684, rel=1e-11)
    assert list(biliary.table("strata")["bayes_factor"]) == pytest.approx([0.40149371, 1.55011896])
    assert list(biliary.table("prior_sensitivity")["bayes_factor"]) == pytest.approx(
        [1.6749211, 0.62236301, 0.29063273, 0.16625548, 0.11187816]
    )
    assert biliary.headline == "dependent"
    assert "direction depends on the prior" in " ".join(biliary.summary())


@pytest.mark.parametrize("key", BILIARY)
def test_published_table(biliary, key):
    row, (plug_in, mean, *rest) = rows_of(biliary)[key], BILIARY[key]
    assert row["plug_in"] == (plug_in and pytest.approx(plug_in, abs=5e-5))
    assert_close(row["mean"], mean, row["mcse"], row["sd"] / 2000, 3e-5)
    names = ["sd", "lower", "upper", "hpd_lower", "hpd_upper"]
    assert [row[name] for name in names] == pytest.approx(rest, abs=0.004)


def test_shortest_interval_of_exact_quantiles():
    draws = stats.beta(1.5, 2.5).ppf((np.arange(100_000) + 0.5) / 100_000)
    lower, upper = (end[0] for end in shortest_interval(draws[None]))
    assert stats.beta(1.5, 2.5).pdf(lower) == pytest.approx(stats.beta(1.5, 2.5).pdf(upper), 0.02)


def test_accuracy_and_likelihood_ratios(biliary):
    for row, (a, b) in zip(
        biliary.to_dict()["accuracy"], [(41, 6), (38, 12), (30, 17), (45, 5)], strict=True
    ):
        assert_close(row["mean"], a / (a + b), row["mcse"])
    rng = np.random.default_rng(3)
    truth = np.median(rng.beta(28.5, 18.5, 200_000) / rng.beta(2.5, 47.5, 200_000))
    row = rows_of(biliary, "likelihood_ratios")["++", "dependent"]
    assert_close(row["median"], truth, row["mcse"], row["mcse"])


def test_own_prevalence_is_not_updated():
    rows = rows_of(evisyn.diagnose("example:biliary", prevalence="10%"))
    for key, mean in {("++", "independent"): 0.7313, ("--", "dependent"): 0.0148}.items():
        assert_close(rows[key]["mean"], mean, rows[key]["mcse"], 6e-5)
    assert rows["++", "dependent"]["plug_in"] == pytest.approx(0.623955, abs=1e-6)
    ranged = evisyn.diagnose("example:biliary", prevalence=(0.05, 0.2), draws=100)
    belief = answer_of(ranged).assessment.prevalence
    worded = evisyn.diagnose("example:biliary", prevalence="between 5% and 20%", draws=100)
    assert answer_of(worded).assessment.prevalence == belief
    assert stats.beta(belief.a, belief.b).interval(0.95) == pytest.approx((0.05, 0.2))


def test_next_test_by_hand(biliary):
    diseased = 46 / 95 * (np.array(DISEASED) + 0.5) / 47
    healthy = 49 / 95 * (np.array(HEALTHY) + 0.5) / 50
    gain = diseased - healthy * 0.3 / 0.7
    rows = {(row["results"], row["test"]): row for row in biliary.to_dict()["next_test"]}
    assert_close(rows["??", "T1"]["value"], -gain[2:].sum(), rows["??", "T1"]["se"])
    row = rows["-?", "T2"]
    assert (row["decision"], row["changed_by"]) == ("do not treat", ["+"])
    assert_close(row["value"], gain[2] / (diseased + healthy)[2:].sum(), row["se"])
    assert (rows["+?", "T2"]["changed_by"], rows["+?", "T2"]["value"]) == ([], 0)


def test_three_tests():
    result = evisyn.diagnose(frame([30, 5, 4, 2, 3, 1, 1, 4], [2, 3, 1, 6, 1, 5, 4, 48]), draws=100)
    found = {
        r["dependent"][0]: r["log_marginal_likelihood"] for r in result.to_dict()["structures"]
    }
    truth = {"none": -177.4580004, "A & B": -174.4087601, "A & C": -176.6797163}
    assert found == pytest.approx({**truth, "B & C": -175.9052825, "A & B & C": -177.4329187})


def test_headline_needs_strong_evidence():
    apart = np.outer([80, 20], [80, 20]).ravel()
    assert evisyn.diagnose(frame(apart, apart[::-1]), draws=100).headline == "independent"
    # A and B plainly agree, yet independence beats the table of all 64 cells.
    one_pair = np.kron([3, 2, 2, 3], np.ones(16, dtype=int)) * 3
    result = evisyn.diagnose(frame(one_pair, one_pair), draws=100)
    assert result.independence["bayes_factor"][0] > 10
    assert result.headline == "smoothed"
    assert "likeliest grouping joins A & B" in result.summary()[1]


def test_a_second_test_that_only_follows_a_positive():
    table = frame([198, 2, 10, 0], [1, 150, 3000, 0])
    table.loc[table["A"] == "-", "B"] = "NA"
    result = evisyn.diagnose(table, draws=100)
    assert "Nobody had B when A was -" in " ".join(result.summary())
    assert any("reflects the priors" in warning for warning in result.warnings)


@settings(quick, max_examples=6)
@given(st.lists(st.integers(0, 30), min_size=16, max_size=16), st.permutations("ABC"), st.randoms())
def test_order_of_tests_and_rows(counts, order, random):
    table = frame([counts[0] + 1, *counts[1:8]], [*counts[8:15], counts[15] + 1])
    shuffled = table.iloc[random.sample(range(16), 16)]
    first = evisyn.diagnose(table, draws=2000)
    assert evisyn.diagnose(shuffled, draws=2000).to_dict() == first.to_dict()
    second = evisyn.diagnose(shuffled[[*order, "count", "disease"]], draws=2000)
    for name in ("independence", "prior_sensitivity"):
        logs = [list(result.table(name)["log_bayes_factor"]) for result in (first, second)]
        assert logs[0] == pytest.approx(logs[1], abs=1e-9)
    moved = rows_of(second)
    for (results, model), row in rows_of(first).items():
        other = moved["".join(results["ABC".index(test)] for test in order), model]
        assert other["plug_in"] == pytest.approx(row["plug_in"])
        assert other["patients"] == row["patients"]
        assert_close(row["mean"], other["mean"], row["mcse"], other["mcse"])


@quick
@given(st.lists(st.integers(1, 40), min_size=8, max_size=8), st.floats(0.01, 0.99))
def test_updating_test_by_test_equals_updating_at_once(counts, prevalence):
    table = frame(counts[:4], counts[4:])

    def after(some, results, model, start, **options):
        result = evisyn.diagnose(some, prevalence=start, draws=100, **options)
        return rows_of(result)[results, model]["plug_in"]

    for first, second in permutations("AB"):
        between = after(table, "+", "independent", prevalence, tests=first)
        for model, some in [("independent", table), ("dependent", table[table[first] == "+"])]:
            stepwise = after(some, "-", "independent", between, tests=second)
            assert stepwise == pytest.approx(
                after(table, "+-", model, prevalence, tests=[first, second])
            )

    # The same holds draw by draw: the first test's posterior odds times the second's ratio.
    result = evisyn.diagnose(table, prevalence=prevalence, draws=100)
    cells, between = (
        answer_of(result).assessment.models["dependent"].cells,
        result.draws("+?", "dependent"),
    )
    diseased, healthy = cells[:, 1] / cells[:, :2].sum(axis=1)
    stepwise = between * diseased / (between * diseased + (1 - between) * healthy)
    np.testing.assert_allclose(stepwise, result.draws("+-", "dependent"))


def test_patients_who_missed_the_second_test():
    extra = pd.DataFrame({"disease": ["yes", "no"], "A": ["+", "-"], "B": None, "count": [4, 3]})
    result = evisyn.diagnose(pd.concat([frame(DISEASED, HEALTHY), extra]), draws=20_000)
    assert result.independence["bayes_factor"][0] == pytest.approx(0.622363013394684)
    row = result.to_dict()["accuracy"][0]
    assert_close(row["mean"], 45 / 51, row["mcse"])
    expected = 44 * 28 / 40 / (44 * 28 / 40 + 2)
    assert rows_of(result)["++", "dependent"]["plug_in"] == pytest.approx(expected)


def test_crossed_missing_tests_against_brute_force():
    complete, only_a, only_b = np.array([[5, 1], [2, 4]]), [6, 3], [2, 7]
    logs, means = [], []
    for i, j, k, m in product(*(range(n + 1) for n in [*only_a, *only_b])):
        alpha = 0.5 + complete + [[i, 6 - i], [j, 3 - j]] + [[k, m], [2 - k, 7 - m]]
        ways = stats.binom.logpmf([i, j, k, m], [6, 3, 2, 7], 0.5).sum() + 18 * np.log(2)
        logs.append(ways + (gammaln(alpha) - gammaln(0.5)).sum() - gammaln(32))
        means.append(alpha.ravel() / 32)
    block = Block(np.array([[5, 1, 6], [2, 4, 3], [2, 7, 0]]))
    rng = np.random.default_rng(1)
    evidence = block.evidence(2, rng)
    assert_close(evidence.log, logsumexp(logs), evidence.variance**0.5)
    draws, noise = block.draw(2, 20_000, rng)
    for cell, truth in zip(draws.T, np.exp(logs - logsumexp(logs)) @ means, strict=True):
        assert_close(cell.mean(), truth, cell.std() * (1 / 20_000 + noise) ** 0.5)


def test_graded_tests():
    counts = np.arange(9), np.arange(9)[::-1] + 1
    result = evisyn.diagnose(frame(*counts, signs=["High", "medium", "low"]), draws=1000)

    def log_marginal(n):
        return (gammaln(n + 2 / n.size) - gammaln(2 / n.size)).sum() - gammaln(2 + n.sum())

    tables = [n.reshape(3, 3) for n in counts]
    truth = sum(log_marginal(n.sum(0)) + log_marginal(n.sum(1)) - log_marginal(n) for n in tables)
    assert result.independence["log_bayes_factor"][0] == pytest.approx(truth)
    assert rows_of(result)["high,low", "dependent"]["plug_in"] == pytest.approx(2 / 9)


def test_zero_cells_are_ordinary():
    result = evisyn.diagnose(frame([9, 3, 0, 0], [0, 2, 0, 7]), draws=1000)
    rows = rows_of(result)
    assert [rows[r, "dependent"]["plug_in"] for r in ("++", "-+", "--")] == [1, None, 0]
    assert all(0 < row["mean"] < 1 for row in rows.values())
    assert any("No patient had -+" in warning for warning in result.warnings)
    others = set(result.post_test.model) - {result.headline}
    assert others and not any(name in warning for name in others for warning in result.warnings)


def test_command_and_report(tmp_path):
    output = cli_json("diagnose", "example:biliary", "--draws", 500)
    assert round(output["independence"][0]["bayes_factor"], 4) == 0.6224
    table = frame(DISEASED, HEALTHY).rename(columns={"A": "<b>$x_$</b>"})
    table.to_csv(tmp_path / "t.csv")
    options = ["--threshold", "30%", "--draws", 500, "--out", tmp_path / "r.html"]
    done = run_cli("diagnose", tmp_path / "t.csv", *options)
    assert done.exit_code == 0
    assert "weak evidence for dependence" in " ".join(done.stdout.split())
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("<img") == 2
    assert "<b>$x" not in page
