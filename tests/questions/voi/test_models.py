"""The value of information in fitted models, through the public interface."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_close, cli_json, run_cli
from scipy import stats

import evisyn
from evisyn import InputError, Study
from evisyn.inference.settings import Settings
from evisyn.questions.voi.on_model import audited
from evisyn.report.result import answer_of, subject_of

BETA = "model { p ~ dbeta(3, 7); noise ~ dnorm(0, 1); nb <- 1000 * (p - 0.33) + 200 * noise }"
NORMAL = "model { a ~ dnorm(0, 1); b ~ dnorm(0, 1); total <- 2 * a + b; gap <- a - b }"


def beta_binomial(n, a=3, b=7):
    """Each outcome's probability, and the posterior mean and variance after it."""
    y = np.arange(n + 1)
    return stats.betabinom.pmf(y, n, a, b), *stats.beta.stats(a + y, b + n - y)


def variance_gain(n, a=3, b=7):
    return stats.beta.var(a, b) * n / (n + a + b)


@pytest.fixture(scope="module")
def beta():
    return evisyn.fit(BETA, draws=20_000)


@pytest.fixture(scope="module")
def normal():
    return evisyn.fit(NORMAL, draws=20_000)


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "y ~ dbin(p, n)"},
        {"model": "model {\n for (i in 1:n) { y[i] ~ dbern(p) }\n}"},
        {"model": "y ~ dbin(p, n)\nshare <- y / n", "statistic": "share"},
        {"model": "y ~ dbin(p, n / 3); z ~ dbin(p, 2 * n / 3)"},
        {"design": "Binary", "parameters": "p"},
        {"simulate": lambda draws, n, rng: rng.binomial(n, draws["p"])},
        {"simulate": lambda draws, n, rng: rng.random((len(draws), n)) < draws["p"][:, None]},
    ],
)
def test_every_way_to_write_a_binomial_study(beta, keys):
    study = Study(name="s", sizes=[3, 21, 60], **keys)
    result = evisyn.voi(beta, net_benefit="nb", studies=study)
    for row in result.evsi.itertuples():
        chance, mean, _ = beta_binomial(row.n)
        assert_close(row.value, chance @ np.maximum(1000 * (mean - 0.33), 0), row.se)
        assert row.se < 0.1 * row.value


def test_curves_rise_to_the_evppi(beta):
    sizes = np.unique(np.geomspace(1, 10**6, 300).astype(int))
    study = Study(name="s", design="binary", parameters="p", sizes=sizes)
    result = evisyn.voi(beta, targets="nb", parameters="p", studies=study)
    values, limit = result.evsi["value"].to_numpy(), result.evppi["value"][0]
    assert (np.diff(values) >= 0).all()
    # Here p fixes the target, so the EVPPI estimates the EVPI, which no curve may pass.
    assert 0.99 * limit < values[-1] <= result.evpi["value"][0] * (1 + 1e-12)
    assert (abs(values - 1e6 * variance_gain(sizes)) < 4.5 * result.evsi["se"]).all()


@pytest.mark.parametrize(
    ("keys", "precision"),
    [
        ({"design": "normal", "parameters": "a", "sd": 4}, lambda n: n / 16),
        ({"model": "for (i in 1:n) { y[i] ~ dnorm(a, 1 / 16) }"}, lambda n: n / 16),
        # The new study's own effect is never seen, so no size reaches the EVPPI.
        ({"model": "own ~ dnorm(a, 1); y ~ dnorm(own, n / 16)"}, lambda n: 1 / (1 + 16 / n)),
        (
            {"model": "for (i in 1:n) { u[i] ~ dnorm(a, 1 / 8); y[i] ~ dnorm(u[i], 1 / 8) }"},
            lambda n: n / 16,
        ),
        (
            {"model": "for (i in 1:n) { y[i] ~ dnorm(a * cos(i), 1 / 8) }"},
            lambda n: (np.cos(np.arange(1, n + 1)) ** 2).sum() / 8,
        ),
    ],
)
def test_normal_studies(normal, keys, precision):
    study = Study(name="s", sizes=[20, 80], **keys)
    for row in evisyn.voi(normal, targets="total", studies=study).evsi.itertuples():
        assert_close(row.value, 4 * precision(row.n) / (1 + precision(row.n)), row.se)


def test_covariates_and_censoring(normal):
    text = "for (i in 1:n) { x[i] ~ dnorm(0, 1); y[i] ~ dnorm(a * x[i], 1 / 16) }"
    study = Study(name="s", model=text, observed=["x", "y"], sizes=20)
    [row] = evisyn.voi(normal, targets="a", studies=study).evsi.itertuples()
    assert_close(row.value, stats.chi2(20).expect(lambda s: s / (16 + s)), row.se)
    unstated = evisyn.voi(normal, targets="a", studies=Study(name="s", model=text, sizes=2))
    assert "x would not be observed" in unstated.tables["evsi"].note
    text = "y ~ dnorm(a, n); above <- step(y)"
    study = Study(name="s", model=text, observed="above", sizes=1)
    [row] = evisyn.voi(normal, targets="a", studies=study).evsi.itertuples()
    assert_close(row.value, 1 / np.pi, row.se)
    with pytest.raises(InputError, match="what the study reports"):
        evisyn.voi(normal, targets="a", studies=Study(name="s", model=text, sizes=1))


def test_two_arms_cost_two_participants(normal):
    study = Study(
        name="s", design="normal", parameters=["a", "b"], sd=4, sizes=200, cost_per_participant=1
    )
    result = evisyn.voi(normal, targets="gap", studies=study, per_variance=200)
    [row] = result.sampling.itertuples()
    # 400 n / (n + 16) - 2 n is greatest at 40.6.
    assert_close(row.n, 3200**0.5 - 16, row.n_se, 0.3)
    assert_close(row.net_benefit, 400 * 41 / 57 - 82, row.se)
    assert row.cost == 2 * row.n
    assert row.n_lower < 30 and row.n_upper > 55


def test_a_count_study_and_an_unknown_spread():
    fit = evisyn.fit("model { rate ~ dgamma(4, 2); tau ~ dgamma(5, 5) }", draws=20_000)
    count = Study(name="s", design="count", parameters="rate", exposure=0.5, sizes=8)
    [row] = evisyn.voi(fit, targets="rate", studies=count).evsi.itertuples()
    assert_close(row.value, 4 / (4 + 2), row.se)
    spread = Study(name="s", model="for (i in 1:n) { y[i] ~ dnorm(0, tau) }", sizes=20)
    [row] = evisyn.voi(fit, targets="tau", studies=spread).evsi.itertuples()
    assert_close(row.value, 0.2 * 10 / (5 + 10 + 1), row.se)


def test_more_of_a_source():
    text = """model { p ~ dbeta(1, 1); y ~ dbin(p, 8); rate ~ dgamma(1, 1); k ~ dpois(rate)
        m ~ dnorm(0, 1); z ~ dnorm(m, 3) }"""
    fit = evisyn.fit(text, {"y": 2, "k": 3, "z": 0}, draws=8000)
    for source, target, keys, truth in [
        ("y", "p", {}, variance_gain(20)),
        ("k", "rate", {"current_size": 10}, 2 / (2 + 2)),
        ("z", "m", {"current_size": 30}, 1 / 4 - 1 / 6),
    ]:
        study = Study(name="s", source=source, sizes=20, **keys)
        [row] = evisyn.voi(fit, targets=target, studies=study).evsi.itertuples()
        assert_close(row.value, truth, row.se)
    with pytest.raises(InputError, match="current_size"):
        evisyn.voi(fit, targets="m", studies=Study(name="s", source="z", sizes=20))


def test_halvings_use_each_outcomes_own_variance():
    fit = evisyn.fit("model { p ~ dbeta(1, 20) }", draws=40_000)
    study = Study(name="s", model="y ~ dbin(p, n)", sizes=50, fixed_cost=0)
    [row] = evisyn.voi(fit, targets="p", studies=study, per_halving=1).sampling.itertuples()
    chance, _, variance = beta_binomial(50, 1, 20)
    truth = chance @ np.log2(stats.beta.var(1, 20) / variance)
    assert truth == pytest.approx(2.12, abs=0.005)
    assert_close(row.benefit, truth, row.se)
    assert row.se < 0.03


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "y ~ dbin(q, n)"}, "q is neither defined"),
        ({"model": "\ny ~ dbin(p n)"}, "line 2"),
        ({"model": "y ~ dbin(p, 10)"}, "does not use n"),
        ({"model": "y ~ dbin(0.5, n)"}, "teach nothing"),
        ({"model": "y ~ dbin(nb, n)"}, "undefined"),
        ({"model": "y ~ dbin(p, n); t <- y + p", "statistic": "t"}, "uses p"),
        ({"design": "binary", "parameters": "nb"}, "must be a probability"),
        ({"design": "normal", "parameters": "nb"}, "needs sd"),
        ({"source": "y"}, "no source"),
        ({"simulate": lambda draws, n, rng: [1, 2]}, "one row for each draw"),
        ({}, "exactly one"),
    ],
)
def test_bad_studies(beta, keys, message):
    with pytest.raises(InputError, match=message):
        evisyn.voi(beta, targets="p", studies=Study(name="s", sizes=[10, 20], **keys))


def test_outputs_computed_in_python(normal):
    result = evisyn.voi(
        normal, net_benefit=lambda draws: np.column_stack([draws["a"], draws["b"]]), parameters="a"
    )
    assert_close(result.evpi["value"][0], np.pi**-0.5, result.evpi["se"][0])
    assert_close(result.evppi["value"][0], (2 * np.pi) ** -0.5, result.evppi["se"][0])
    result = evisyn.voi(normal, outputs={"square": lambda d: d["a"] ** 2}, targets="square")
    assert result.evppi["parameters"][0] == ["a"]
    assert_close(result.evppi["value"][0], 2, result.evppi["se"][0])


def test_a_targets_own_parameter_is_not_the_headline():
    text = "model { m ~ dnorm(0, 1); d ~ dnorm(m, 1); ratio <- exp(d / 4) }"
    assert (
        evisyn.voi(text, targets="ratio")
        .summary()[0]
        .startswith("Apart from d, which fixes it, learning m ")
    )


def test_an_audit_screens_thousands_of_parameters():
    text = "model { for (i in 1:2000) { x[i] ~ dnorm(0, 1) }; y <- sum(x[]) / 100 + x[1500]^2 }"
    fit = evisyn.fit(text, targets="y", draws=1000)
    evppi = audited(subject_of(fit), answer_of(fit), Settings()).finish({}).tables["evppi"].rows
    assert len(evppi) == 30
    assert evppi[0]["parameters"] == ["x[1500]"]
    nothing = audited(subject_of(fit), replace(answer_of(fit), headline=0), Settings()).finish({})
    assert [table.rows for table in nothing.tables.values()] == [[], [], []]
    assert nothing.sections() == nothing.summary() == []


def test_the_decision_example(tmp_path):
    found = cli_json("voi", "example:antiviral", "--out", tmp_path / "report.html")
    [evpi] = found["evpi"]
    assert evpi["target"] == "net benefit"
    people = 40_000 * sum(1.035**-year for year in range(10))
    assert evpi["population_value"] == pytest.approx(people * evpi["value"])
    assert found["evppi"][0]["parameters"] == ["log_or"]
    assert all(0 <= row["value"] <= evpi["value"] for row in found["evppi"] + found["evsi"])
    at_main = [row for row in found["thresholds"] if row["threshold"] == 20_000]
    assert at_main[0]["value"] == pytest.approx(evpi["value"])
    assert at_main[1]["value"] == pytest.approx(found["evppi"][0]["value"])
    assert (tmp_path / "report.html").read_text().count("<figure") == 5


def test_the_command_names_bad_input():
    for flags, message in [
        (["--parameter", "a,nope"], "no node called nope"),
        (["--costs", "a", "--effects", "b"], "need a threshold"),
        (["--loss", "cubic"], "determinant"),
        (["--thresholds", "1:2"], "must be like"),
        (["--threshold", "20,00"], "no comma, unit or %"),
        (["--threshold", "20.000"], "written as 20000 or as 20.0000"),
        (["--discount", "3.5%"], "no comma, unit or %"),
        (["--sheet", "a"], "--sheet does not apply to a BUGS model"),
    ]:
        result = run_cli("voi", "example:hiv-pregnancy", *flags)
        assert result.exit_code == 2
        assert message in result.stderr


def test_a_network_is_handed_over():
    assert cli_json("voi", "example:chest-clinic")["evppi"]


def test_nothing_is_learned_through_a_cut():
    fit = evisyn.fit("model { a ~ dnorm(0, 1); b <- cut(a); w ~ dnorm(b, 1) }")
    with pytest.raises(InputError, match="w lies below a cut"):
        evisyn.voi(fit, targets="a", parameters="w")
    study = Study(name="More", model="y ~ dnorm(b, n)", sizes=[10])
    with pytest.raises(InputError, match="b lies below a cut"):
        evisyn.voi(fit, targets="a", parameters="a", studies=study)


def test_a_state_that_no_draw_meets_leaves_an_error():
    text = "model { z ~ dbern(0.000001); x ~ dnorm(5 * z, 1) }"
    row = evisyn.voi(text, targets="x", parameters="z", draws=4000).evppi.iloc[0]
    assert_close(row["value"], 25e-6, row["se"])
