"""Trial files against JAGS, closed forms and brute force."""

import numpy as np
import pytest
from helpers import assert_close, cli_json
from scipy import integrate, optimize, special, stats

import evisyn
from evisyn.designs.trial.checks import parse_trial, read_trial
from evisyn.designs.trial.construction import influence_diagram
from evisyn.designs.trial.directives import from_dict
from evisyn.designs.trial.export import trial_analysis
from evisyn.designs.trial.fits import ASSUMPTION, fit
from evisyn.designs.trial.mode import find_mode
from evisyn.designs.trial.outputs import preview
from evisyn.formats.project.trial_file import Misclassification
from evisyn.inference.settings import Settings
from evisyn.numerics.convergence import mcse_of_mean


def trial_file(experimental, control, more=""):
    return (
        f'outcome = "death"\n{more}\nexperimental = {{ name = "E", {experimental} }}\n'
        f'control = {{ name = "C", {control} }}\n'
    )


METOPROLOL = "n = 698, events = 40, withdrew = { n = 131 }", "n = 697, events = 62"
VITAMIN_A = "n = 12094, events = 46, withdrew = { n = 2419, events = 34 }", "n = 11588, events = 74"
ERRORS = 'misclassification = { sensitivity = "beta(90, 10)", specificity = "beta(990, 10)" }'


def thiosulfate(experimental=1, control=1):
    return trial_file(
        f"n = 61, events = 14, lost = {{ n = 12 }}, odds_ratio_if_lost = {experimental}",
        f"n = 64, events = 31, lost = {{ n = 9 }}, odds_ratio_if_lost = {control}",
    )


FILES = {
    "metoprolol_itt": (trial_file(*METOPROLOL), "itt"),
    "metoprolol_thomas_withdrawal": (trial_file(*METOPROLOL), "thomas"),
    "metoprolol_misclassified_hypothetical": (trial_file(*METOPROLOL, ERRORS), "itt"),
    "metoprolol_credibility_half": (trial_file(*METOPROLOL, "credibility.weight = 0.5"), "itt"),
    "vitaminA_itt": (trial_file(*VITAMIN_A), "itt"),
    "vitaminA_thomas": (trial_file(*VITAMIN_A), "thomas"),
    "vitaminA_strata": (trial_file(*VITAMIN_A), "complier"),
    "sts_mar": (thiosulfate(), "itt"),
    "sts_imor_sd1": (thiosulfate('"lognormal(0, 1)"', '"lognormal(0, 1)"'), "itt"),
    "sts_imor_adverse": (thiosulfate(4, '"1/4"'), "itt"),
}
# From JAGS 4.3.1: the mean and its error for the two risks, their difference and the probability
# of benefit; then the difference's SD and 95% interval, and the median risk ratio.
JAGS = {
    "metoprolol_itt": (
        (0.058602, 3.7e-05), (0.090113, 4.4e-05), (-0.031511, 5.7e-05),
        (0.98796, 0.0004), (0.014039, -0.05919, -0.004158, 0.648423)),
    "metoprolol_thomas_withdrawal": (
        (0.051209, 4.7e-05), (0.090155, 4.5e-05), (-0.038946, 7.9e-05),
        (0.98883, 0.0004), (0.017213, -0.073222, -0.005506, 0.566319)),
    "metoprolol_misclassified_hypothetical": (
        (0.054661, 5e-05), (0.090301, 5.9e-05), (-0.03564, 6.4e-05),
        (0.98873, 0.00038), (0.015799, -0.066977, -0.004901, 0.602878)),
    "metoprolol_credibility_half": (
        (0.059837, 4e-05), (0.091373, 4.9e-05), (-0.031537, 6.2e-05),
        (0.94622, 0.00071), (0.019895, -0.071335, 0.006874, 0.652722)),
    "vitaminA_itt": (
        (0.003888, 2.3e-06), (0.006471, 3e-06), (-0.002584, 3.8e-06),
        (0.99743, 0.00019), (0.000938, -0.004444, -0.000755, 0.59934)),
    "vitaminA_thomas": (
        (0.001345, 1.6e-06), (0.007779, 3e-06), (-0.006434, 3.4e-06),
        (1, 1e-05), (0.00083, -0.008094, -0.004835, 0.168848)),
    "vitaminA_strata": (
        (0.001343, 1.3e-06), (0.004473, 4.9e-06), (-0.00313, 5e-06),
        (0.996225, 0.00019), (0.00118, -0.005484, -0.000846, 0.296477)),
    "sts_mar": (
        (0.294144, 0.00026), (0.561244, 0.00026), (-0.2671, 0.00036),
        (0.99764, 0.00018), (0.090751, -0.439953, -0.084795, 0.519762)),
    "sts_imor_sd1": (
        (0.300755, 0.00028), (0.560354, 0.00027), (-0.259599, 0.00039),
        (0.99264, 0.00029), (0.102783, -0.453176, -0.051618, 0.530524)),
    "sts_imor_adverse": (
        (0.360974, 0.00027), (0.513549, 0.00026), (-0.152575, 0.00037),
        (0.94824, 0.00083), (0.092818, -0.332664, 0.031416, 0.701096)),
}  # fmt: skip


def assert_mean(draws, truth, error=0.0):
    draws = np.asarray(draws, dtype=float)
    assert_close(draws.mean(), truth, mcse_of_mean(draws[None], 4)[0], error, 1 / len(draws) ** 1.5)


@pytest.mark.parametrize("name", FILES)
def test_trial_files_match_jags(name):
    text, estimand = FILES[name]
    values = fit(parse_trial(text), estimand, Settings(draws=100_000)).values
    treated, control, difference, benefit, (sd, lower, upper, ratio) = JAGS[name]
    draws = values["risk_difference"]
    assert_mean(values["risk_experimental"], *treated)
    assert_mean(values["risk_control"], *control)
    assert_mean(draws, *difference)
    assert_mean(draws < 0, *benefit)
    size = (sd / difference[1]) ** 2
    assert_mean((draws - draws.mean()) ** 2, sd**2, sd**2 * np.sqrt(2 / size))
    for below, level in (
        (draws < lower, 0.025),
        (draws < upper, 0.975),
        (values["risk_ratio"] < ratio, 0.5),
    ):
        assert_mean(below, level, np.sqrt(level * (1 - level) / size))


@pytest.mark.parametrize(
    ("example", "row", "mode", "sd"),
    [
        ("metoprolol", 0, -0.0316, 0.0140),
        ("metoprolol", 3, -0.0376, 0.0171),
        ("vitamin-a", 3, -0.00329, 0.00115),
    ],
)
def test_preview_matches_the_worked_modes(example, row, mode, sd):
    effect = preview(read_trial(f"example:{example}")).effects[row]
    assert [float(f"{effect[key]:.3g}") for key in ("mean", "sd")] == [mode, sd]


def test_mode_is_interior_with_no_events():
    found = preview(parse_trial(trial_file("n = 10, events = 0", "n = 30, events = 30")))
    assert [row["median"] for row in found.risks] == pytest.approx([1 / 12, 31 / 32], rel=1e-5)


def test_the_command_matches_quadrature():
    tables = cli_json("trial", "example:metoprolol")
    assert [row["estimand"] for row in tables["effects"]] == ["itt"] * 3 + ["thomas"] * 3
    chances, life = tables["probabilities"][0], tables["life_expectancy"][0]
    assert_close(chances["benefit"], 0.98828, chances["mcse"])
    assert_close(chances["important_benefit"], 0.93928, chances["important_mcse"])
    assert_close(life["gain"], 9.6534 - 9.3338, life["mcse"])
    assert life["recommended"] == "metoprolol"


def test_a_good_outcome_mirrors_a_bad_one():
    arms = {
        "experimental": {"name": "E", "n": 698, "events": 658},
        "control": {"name": "C", "n": 697, "events": 635},
    }
    life = {
        "follow_up_days": 90,
        "years_if_alive": 10,
        "burden_years": 0.1,
        "threshold_years": 0.25,
    }
    result = evisyn.trial(
        {"outcome": "survival", "outcome_is_good": True, **arms, "life_expectancy": life}
    )
    chances, life = result.probabilities.iloc[0], result.life_expectancy.iloc[0]
    assert_close(chances["benefit"], 0.98828, chances["mcse"])
    assert_close(life["gain"], 9.6534 - 9.3338 - 0.1, life["mcse"])
    assert life["recommended"] == "C"
    sceptic, neutral, optimist = result.priors["mean"]
    assert 0 < sceptic < optimist < neutral


def test_effect_prior_matches_quadrature():
    text = trial_file(*METOPROLOL, 'priors.odds_ratio = "lognormal(0, 0.2)"')
    control, effect = np.linspace(0.02, 0.2, 400)[:, None], np.linspace(-1.2, 1, 400)
    treated = special.expit(special.logit(control) + effect)
    weights = stats.binom.pmf(40, 698, treated) * stats.binom.pmf(62, 697, control)
    truth = np.average(treated - control, weights=weights * stats.norm.pdf(effect, 0, 0.2))
    assert_mean(fit(parse_trial(text), "itt", Settings()).values["risk_difference"], truth)


def test_biases_keep_their_priors_and_shift_the_log_odds():
    more = (
        'selection = { risk_odds_ratio = "lognormal(-0.5, 1)", effect_ratio = 0.9 }\n'
        'credibility.bias = "lognormal(-0.2, 0.3)"\npatient.baseline_risk = "20%"'
    )
    fitted = fit(parse_trial(trial_file(*VITAMIN_A, more)), "itt", Settings())
    treated, control = (
        special.digamma(y + 1) - special.digamma(n - y + 1) for y, n in ((46, 12094), (74, 11588))
    )
    effect = treated - control - np.log(0.9) + 0.2
    assert_mean(special.logit(fitted.values["risk_control"]), control + 0.5)
    assert_mean(np.log(fitted.values["odds_ratio"]), effect)
    assert_mean(
        special.logit(fitted.values["patient_risk_experimental"]), special.logit(0.2) + effect
    )
    assumed = {row["node"] for row in fitted.parameters if row["status"] == ASSUMPTION}
    assert assumed == {
        "log_selection",
        "log_bias",
        "log_effect_modification",
        "patient_risk_control",
    }


def odds_times(risk, ratio):
    return ratio * risk / (1 - risk + ratio * risk)


@pytest.mark.parametrize("priors", [{}, {"priors": {"odds_ratio": "between 0.1 and 10"}}])
def test_a_huge_trial_recovers_the_truth_through_every_concern(priors):
    n, arms = 10**8, {}
    for key, healthy, share, lost, ratio in (
        ("experimental", 0.1, 0.2, 0.3, 4),
        ("control", 0.2, 0.5, 0.1, 0.5),
    ):
        risk = share * odds_times(healthy, 3) + (1 - share) * healthy
        seen = np.linspace(0, 1, 10**5)
        seen = np.interp(risk, lost * odds_times(seen, ratio) + (1 - lost) * seen, seen)
        events = round(n * (1 - lost) * (0.9 * seen + 0.02 * (1 - seen)))
        arms[key] = {
            "name": key,
            "n": n,
            "events": events,
            "lost": {"n": round(n * lost)},
            "odds_ratio_if_lost": ratio,
        }
    concerns = {
        "misclassification": {"sensitivity": 0.9, "specificity": 0.98},
        "imbalance": {
            "factor": "age",
            "experimental": 0.2,
            "control": 0.5,
            "odds_ratio": 3,
            "target": 0.4,
        },
    }
    found = preview(from_dict({"outcome": "death", **arms, **concerns, **priors}))
    truth = [0.4 * odds_times(p, 3) + 0.6 * p for p in (0.1, 0.2)]
    assert [row["median"] for row in found.risks] == pytest.approx(truth, abs=1e-5)


def test_two_sided_strata_give_the_wald_estimate():
    # 60% comply, with risks 0.1 and 0.2; 25% never take it (0.4), and 15% always do (0.05).
    experimental = (
        "n = 10_000_000, events = 1_675_000, withdrew = { n = 2_000_000, events = 900_000 }, "
        "crossed_over = { n = 500_000, events = 100_000 }"
    )
    control = (
        "n = 10_000_000, events = 2_275_000, crossed_over = { n = 1_500_000, events = 75_000 }"
    )
    found = preview(parse_trial(trial_file(experimental, control)))
    assert [row["median"] for row in found.risks[2:4]] == pytest.approx([0.1, 0.2], abs=1e-5)


def test_thomas_with_an_active_control_and_a_remainder():
    # Risks are 0.1 on E, 0.2 on C and 0.4 on neither; half of E's withdrawals are lost.
    experimental = (
        "n = 10_000_000, events = 1_300_000, "
        "withdrew = { n = 2_000_000, lost = { n = 1_000_000 } }, "
        "crossed_over = { n = 1_000_000, events = 200_000 }"
    )
    control = "n = 10_000_000, events = 2_200_000, withdrew = { n = 1_000_000, events = 400_000 }"
    found = preview(
        parse_trial(trial_file(experimental, control, "control_is_baseline_care = false"))
    )
    assert [row["estimand"] for row in found.risks] == ["itt", "itt", "thomas", "thomas"]
    assert [row["median"] for row in found.risks[2:]] == pytest.approx([0.1, 0.2], abs=1e-5)


def test_retained_effect_and_an_unreported_count():
    experimental = (
        'n = 10_000_000, events = 1_200_000, withdrew = { rate = "40%", retained_effect = 0.5 }'
    )
    found = preview(parse_trial(trial_file(experimental, "n = 10_000_000, events = 2_000_000")))
    assert found.risks[2]["median"] == pytest.approx(0.1, abs=1e-5)


def test_missing_outcomes_are_bounded_and_mapped():
    result = evisyn.trial(parse_trial(thiosulfate()))
    worst = result.missing.set_index("case").loc["worst case"]
    truth = integrate.quad(lambda p: stats.beta.cdf(p, 27, 36) * stats.beta.pdf(p, 32, 34), 0, 1)[0]
    assert_close(worst["benefit"], truth, worst["benefit_mcse"])
    point = result.tipping.query("experimental == 4 and control == 0.25").iloc[0]
    assert_close(point["benefit"], 0.94824, point["mcse"], 0.000829)


def test_concerns_run_from_the_counts_to_the_answer():
    result = evisyn.trial(parse_trial(trial_file(*METOPROLOL, ERRORS + "\ncredibility.bias = 0.9")))
    steps = result.concerns
    assert list(steps["concern"])[:3] == ["reported counts", "+ misclassification", "+ credibility"]
    assert_close(steps["mean"][0], 41 / 700 - 63 / 699, steps["mcse"][0])
    assert_close(steps["mean"][1], -0.03564, steps["mcse"][1], 6.4e-5)
    assert steps["mean"][2] == result.effects["mean"][0]


@pytest.mark.parametrize("name", ["vitaminA_strata", "metoprolol_credibility_half"])
def test_the_model_is_ordinary_bugs(name, tmp_path):
    text, estimand = FILES[name]
    evisyn.trial(parse_trial(text), draws=100).save_bugs(tmp_path)
    for model in (
        trial_analysis(parse_trial(text), estimand),
        tmp_path / f"{estimand}-analysis.toml",
    ):
        row = evisyn.fit(model).posterior.iloc[0]
        assert_close(row["mean"], JAGS[name][2][0], row["mcse"], JAGS[name][2][1])
        assert_close(row["sd"], JAGS[name][4][0], row["sd"] / np.sqrt(row["ess"]))


def test_nuts_takes_over_when_proposals_mix_poorly(monkeypatch):
    monkeypatch.setattr("evisyn.designs.trial.independence._MIN_EFFICIENCY", 2)
    fitted = fit(parse_trial(FILES["vitaminA_strata"][0]), "complier", Settings(draws=4000))
    assert fitted.method == "NUTS"
    assert_mean(fitted.values["risk_difference"], *JAGS["vitaminA_strata"][2])


def test_only_roots_without_a_closed_form_go_to_a_chain():
    losses = parse_trial(FILES["sts_imor_sd1"][0])
    assert fit(losses, "itt", Settings(draws=100)).method == "exact"
    errors = Misclassification(sensitivity="beta(18, 2)")
    exact, rest = influence_diagram(losses.changed(misclassification=errors)).split()
    assert (exact["rate_control_lost"].a, exact["rate_control_lost"].b) == (1 + 9, 1 + 55)
    assert [root.id for root in rest.of_kind("root")] == [
        "study_experimental_followed",
        "sensitivity",
        "study_control_followed",
    ]


def test_the_mode_is_found_when_the_counts_contradict_a_prior():
    errors = 'misclassification = { sensitivity = "beta(18, 2)", specificity = "beta(90, 1.2)" }'
    trial = parse_trial(trial_file("n = 5000, events = 0", "n = 5000, events = 10", errors))
    model = influence_diagram(trial).binomial_model()
    mode = find_mode(model)
    best = optimize.minimize(lambda z: -model.log_density(z[:, None])[0], mode.point + 0.5)
    assert mode.converged and mode.point == pytest.approx(best.x, abs=1e-3)


def test_interval_ends_have_honest_errors():
    # A perfect assessment leaves each risk a beta, but sends it to the chains.
    trial = parse_trial(trial_file(*METOPROLOL, "misclassification.sensitivity = 1"))
    truth, scores = stats.beta.ppf([0.025, 0.975], 41, 659), []
    for seed in range(40):
        row = fit(trial, "itt", Settings(seed=seed, draws=4000)).sampled.summary(
            "risk_experimental"
        )
        scores += [
            (row[end] - x) / row[f"{end}_mcse"]
            for end, x in zip(("lower", "upper"), truth, strict=True)
        ]
    assert_close(np.sqrt(np.mean(np.square(scores))), 1, (2 * len(scores)) ** -0.5)
    tables = cli_json("trial", "example:metoprolol", "--workers", 1)
    for name in ("effects", "risks", "life_expectancy", "concerns", "priors", "parameters"):
        assert tables[name][0]["lower_mcse"] > 0 and tables[name][0]["upper_mcse"] > 0
