"""The main job, end to end, against JAGS and published figures."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import xarray
from helpers import assert_close, cli_json, run_cli

import evisyn
from evisyn.report.result import answer_of
from evisyn.report.words import cell, number, percent

# JAGS 4.3.1, without each study in turn: the mean, SD and MCSE of e, and the study's mid-p.
WITHOUT = [
    (0.0004596, 6.51e-05, 2.566e-07, 0.1698),
    (0.0005109, 6.53e-05, 2.485e-07, 0.01079),
    (0.0004594, 6.467e-05, 2.544e-07, 0.1611),
    (0.0005165, 6.669e-05, 2.545e-07, 0.01011),
    (0.0008255, 0.0001899, 9.613e-07, 0.03796),
    (0.000466, 6.488e-05, 2.324e-07, 0.2491),
    (0.0004845, 6.418e-05, 2.266e-07, 0.2554),
    (0.0004695, 6.633e-05, 2.351e-07, 0.3635),
    (0.0004833, 6.325e-05, 2.181e-07, 0.1294),
    (0.0004739, 6.619e-05, 2.562e-07, 0.3201),
    (0.0004773, 6.48e-05, 2.432e-07, 0.3586),
    (0.0004084, 8.089e-05, 3.989e-07, 0.04373),
]


@pytest.fixture(scope="module")
def pregnancy():
    return evisyn.audit("example:hiv-pregnancy")


@pytest.fixture(scope="module")
def london():
    return evisyn.audit("example:hiv", targets=["mu_U", "mu_UN", "d_G"])


@pytest.mark.parametrize("study", range(12))
def test_each_omission_matches_jags(pregnancy, study):
    mean, sd, mcse, p = WITHOUT[study]
    name = f"y[{study + 1}]"
    row = pregnancy.findings.set_index(["finding", "target"]).loc[name, "e"]
    assert_close(row["mean_without"], mean, row["mcse"], mcse)
    relative = row["variance_ratio_mcse"] / row["variance_ratio"] / 2
    assert_close(row["sd_without"], sd, sd * relative, mcse)
    check = pregnancy.conflicts.set_index("name").loc[name]
    assert_close(check["p"], p, check["mcse"], np.sqrt(p * (2 - p)) * mcse / sd)


def test_studies_2_and_4_conflict_most(pregnancy):
    assert set(pregnancy.conflicts["name"][:2]) == {"y[2]", "y[4]"}


def assert_median_and_sd(fit, name, median, sd):
    """The references come from 900,000 independent draws, so only our error counts."""
    draws = fit.draws(name)[None]
    for values, truth in ((draws < median, 0.5), ((draws - draws.mean()) ** 2, sd**2)):
        assert_close(values.mean(), truth, answer_of(fit).sample.mcse(values * 1.0)[0])


def test_london_matches_an_independent_sampler(london):
    assert_median_and_sd(london.fit, "mu_U", 803, 321)
    assert_median_and_sd(london.fit, "d_G", 0.0602, 0.133)
    assert london.findings["mean_without"].notna().all()


@pytest.mark.parametrize(
    ("example", "name", "median", "sd"),
    [("hiv-a", "mu_U", 5149, 3290), ("hiv-b", "d_G", 0.05105, 0.0012)],
)
def test_the_alternative_assumptions(example, name, median, sd):
    assert_median_and_sd(evisyn.fit(f"example:{example}", targets=name), name, median, sd)


def test_only_a_result_that_rests_on_a_prior_says_so(london):
    findings = london.findings.set_index(["finding", "target"])
    assert "rests on the prior" in findings.loc["GMSHS", "mu_U"]["note"]
    # The other sources still keep the log population within 15 to 19. Its prior's SD is 1,000.
    row = findings.loc["ONS", "mu_U"]
    assert row["rests_on_prior"] == []
    assert 6000 < row["median_without"] < 10_000


def test_the_json_has_the_promised_tables(pregnancy):
    found = json.loads(pregnancy.to_json())
    promised = {
        "posterior": "name mean sd median lower upper mcse ess rhat",
        "findings": "finding target mean_without sd_without cost_of_omission method mcse",
        "conflicts": "name method p p_adjusted mcse",
        "evpi": "target value se",
        "evppi": "parameters target value se",
    }
    for table, columns in promised.items():
        assert set(columns.split()) <= set(found[table][0])
    assert found["warnings"] == list(pregnancy.warnings)


def test_the_command_gives_the_librarys_numbers_on_one_worker(pregnancy):
    assert cli_json("audit", "example:hiv-pregnancy", "--workers", 1) == pregnancy.to_dict()


def test_the_report_is_self_contained_and_keeps_users_text_as_text(tmp_path):
    hostile = "<script>alert(1)</script> $x$ &amp;"
    analysis = evisyn.load("example:hiv-pregnancy", sources={hostile: ["y[5]"]})
    page = evisyn.audit(analysis, targets="e", draws=1000).to_html()
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $x$ &amp;amp;" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert page.count("<figure>") >= 5
    assert page.index("Findings") < page.index("<figure>")
    assert all(read.sha256 in page for read in analysis.model.inputs)


def test_an_audit_without_targets_chooses_some_and_says_so():
    result = evisyn.audit(
        "model { p ~ dbeta(1, 1); y ~ dbin(p, 20); z ~ dbin(p, 10) }", {"y": 4, "z": 3}
    )
    assert set(result.findings["target"]) == {"p"}
    assert any("No target" in warning for warning in result.warnings)


def test_draws_and_the_stan_program_are_saved(tmp_path):
    for name in ("draws.csv", "draws.nc"):
        saving = ("--save-draws", tmp_path / name, "--save-stan", tmp_path / "model.stan")
        row = cli_json("fit", "example:hiv-pregnancy", "--target", "p[5]", *saving)["posterior"][0]
    assert pd.read_csv(tmp_path / "draws.csv")["p[5]"].mean() == pytest.approx(row["mean"])
    with xarray.open_datatree(tmp_path / "draws.nc") as tree:
        assert tree["posterior"]["p"].shape == (4, 1000, 12)
        assert tree["posterior"]["p"].sel(p_dim_0=5).mean() == pytest.approx(row["mean"])
    assert "y ~ binomial(n, p);" in (tmp_path / "model.stan").read_text()
    assert json.loads((tmp_path / "model.data.json").read_text())["y"][0] == 11044


def test_a_copied_example_runs_and_is_never_overwritten(tmp_path):
    assert run_cli("example", "hiv-pregnancy", tmp_path).exit_code == 0
    assert cli_json("fit", tmp_path / "model.bug", tmp_path / "data.R", "--target", "e")[
        "posterior"
    ]
    assert "already exists" in run_cli("example", "hiv-pregnancy", tmp_path).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["example:hiv-pregnacy"], "Did you mean hiv-pregnancy"),
        (["example:hiv", "--target", "mu_u"], "Did you mean mu_U"),
        (["example:hiv", "--target", "rho[5]"], "outside its array"),
        (["example:hiv", "--draws", "3"], "--draws is 3, but must be between 100"),
        (["example:hiv", "--out", "missing/report.html"], "folder does not exist"),
        (["nothing.bug"], "cannot be read"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(arguments, message):
    result = run_cli("audit", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_narrow_interval_is_shown_with_the_digits_that_it_needs():
    """The posterior is beta(19996, 6): 0.99972 (0.99942 to 0.99989)."""
    result = evisyn.fit("model { s ~ dbeta(1, 1); y ~ dbin(s, 20000) }", {"y": 19995}, targets="s")
    assert re.fullmatch(
        r"s is 0\.9997\d \(95% interval 0\.999[34]\d to 0\.999[89]\d\)\.", result.summary()[0]
    )
    for shown in (repr(result), result._repr_html_()):
        assert len(re.findall(r"0\.999\d\d\b", shown)) == 3 + 4
    skewed = {"mean": 0.00111417, "lower": 0.0, "upper": 2e-17}
    assert cell("mean", skewed["mean"], skewed) == "0.00111"


def test_what_is_short_of_certain_never_reads_as_certain():
    assert [number(0.99962), number(0.9962, 2), number(1.0)] == ["0.9996", "0.996", "1.00"]
    assert [percent(0.99996), percent(0.997), percent(1.0)] == ["over 99.9%", "99.7%", "100%"]


def test_a_mean_that_cannot_be_estimated_says_so():
    model = """model {
      normal ~ dnorm(0, 1); cauchy ~ dt(0, 1, 1); skewed <- exp(normal / 2)
      rare <- step(normal - 2.6)
    }"""
    notes = evisyn.fit(model).posterior.set_index("name")["note"]
    assert notes["cauchy"].startswith("heavy tail")
    assert not notes[["normal", "skewed", "rare"]].any()


def test_an_audit_of_a_failed_fit_names_the_cause_and_answers_nothing():
    improper = "model { a ~ dflat(); b ~ dflat(); for (i in 1:3) { y[i] ~ dnorm(a * b, 1) } }"
    with pytest.warns(evisyn.UnreliableWarning):
        result = evisyn.audit(improper, {"y": [1, 2, 3]}, targets="a")
    assert list(result.warnings) == list(dict.fromkeys(result.fit.warnings))
    assert [s.title for s in answer_of(result).sections()] == [
        "The model",
        "Estimates",
        "Diagnostics",
    ]
    assert len(answer_of(result).terminal_tables()) == 1
    found = result.to_dict()
    for name in ("posterior", "findings", "evpi", "evppi"):
        assert {row["reliable"] for row in found[name]} == {False}
