"""What the pages say, read from the server's replies."""

import re
from pathlib import Path

import numpy as np
import pytest
import xarray

import evisyn.web
from evisyn.designs.trial.checks import read_trial
from evisyn.examples import locate
from evisyn.phrases import JSON, REPORT, option
from evisyn.web.audit import Form, _keywords, open_paths
from evisyn.web.wording import FIELDS, for_pages


def opened(client, files):
    parts = [("files", (name, text.encode())) for name, text in files.items()]
    return client.post("/files", files=parts).json()


def test_a_trials_tables_are_in_words(client):
    view = {"trial": read_trial("example:metoprolol").to_dict()}
    html = client.post("/trial/section", json=view).json()["html"]["section"]
    cells = set(re.findall(r"<td[^>]*>([^<]*)", html))
    assert cells >= {"Intention to treat", "Difference in risk", "metoprolol", "placebo"}
    assert not cells & {"itt", "thomas", "risk_ratio", "odds_ratio", "experimental", "control"}
    assert client.post("/trial/download/json", json=view).json()["effects"][0]["estimand"] == "itt"


def test_a_probability_of_disease_says_when_it_starts_from_the_study(client):
    table = "disease,scan,count\nyes,+,20\nyes,-,5\nno,+,3\nno,-,30"
    for prevalence in ("", "0.1"):
        view = {"form": {"table": table, "prevalence": prevalence}}
        headline = client.post("/tests/answer", json=view).json()["html"]["headline"]
        assert ("starts from the study's prevalence" in headline) == (not prevalence)
        assert "independence" not in headline


def test_a_case_file_replaces_the_networks_own_findings(client):
    network = {"clinic.net": locate("example:chest-clinic").read_text(encoding="utf-8")}
    key = opened(client, {**network, "ann.HCS": 'xray: "yes"\nsmoke: (0.8 0.2) % unsure\n'})
    case = client.post("/network/open", json=key).json()
    assert case["findings"] == {"xray": "yes", "smoke": "(0.8 0.2)"}
    view = {**key, "findings": {"smoke": case["findings"]["smoke"]}, "target": "bronc=yes"}
    # 0.8 * 0.6 + 0.2 * 0.3
    assert "54.0%" in client.post("/network/answer", json=view).json()["html"]["headline"]
    key = opened(client, {**network, "bad.hcs": "xray: yes\nsmoke: often"})
    assert client.post("/network/open", json=key).json()["error"].startswith("bad.hcs, line 2")


def test_a_network_too_large_to_draw_is_still_answered(client):
    lines = [f'node n{i} {{ states = ("a" "b"); }}' for i in range(121)]
    lines += ["potential (n0) { data = (0.2 0.8); }"]
    lines += [f"potential (n{i} | n0) {{ data = ((0.9 0.1) (0.3 0.7)); }}" for i in range(1, 121)]
    key = opened(client, {"star.net": "\n".join(["net {}", *lines])})
    view = {**key, "findings": {"n7": "a"}, "target": "n0=a"}
    html = client.post("/network/answer", json=view).json()["html"]
    assert "121 nodes, too many to draw" in html["graph"]
    assert f"{0.18 / (0.18 + 0.24):.1%}" in html["headline"]
    assert "n7" in client.post("/network/section", json=view).json()["html"]["section"]


def test_files_that_an_analysis_file_does_not_name_are_said_to_be_unused(client):
    files = {"a.toml": 'model = "m.bug"\ndata = "d.R"', "d.R": "y <- 3", "newer.R": "y <- 9"}
    key = opened(client, {**files, "m.bug": "model { p ~ dbeta(1, 1)\n y ~ dbin(p, 20) }"})
    choices = client.post("/audit/open", json=key).json()["html"]["choices"]
    assert re.findall(r"Read (\S+) as", choices) == ["a.toml", "m.bug", "d.R"]
    assert "does not name them: newer.R." in choices


def test_an_untouched_form_keeps_the_questions_of_a_file_of_draws(tmp_path):
    (tmp_path / "psa.csv").write_text("a,b,c[1],c[2]\n" + "1,2,4,1\n2,1,0,3\n3,5,1,2\n" * 100)
    (tmp_path / "a.toml").write_text(
        'draws = "psa.csv"\ntargets = ["b", "c[2]", "a"]\nloss = "trace"'
    )
    subject = open_paths(tuple(sorted(tmp_path.iterdir())))
    ticked = [name for name in subject.names if name in subject.chosen]
    assert not subject.unused
    assert _keywords(subject, Form(targets=ticked)) == {}
    asked = _keywords(subject, Form(targets=ticked, role="net_benefit"))
    assert asked == {"net_benefit": ["b", "c[2]", "a"]}


def test_netcdf_draws_are_opened(client, tmp_path):
    values = np.random.default_rng(1).normal(size=(2, 2, 300))
    draws = {"a": (("chain", "draw"), values[0]), "b": (("chain", "draw"), values[1])}
    tree = xarray.DataTree.from_dict({"posterior": xarray.Dataset(draws)})
    tree.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    key = client.post("/files", files=[("files", ("fit.nc", (tmp_path / "fit.nc").read_bytes()))])
    choices = client.post("/audit/open", json=key.json()).json()["html"]["choices"]
    assert re.findall(r'name="targets" value="(\w+)"', choices) == ["a", "b"]


def test_messages_name_the_fields_that_answer_them(client):
    rows = "yes,raised,+,A,20\nyes,flat,-,B,5\nno,raised,-,C,3\nno,flat,-,A,22"
    form = {"table": f"disease,CRP,scan,site,count\n{rows}"}
    for field, label, value in (
        ("positive", "Label for positive", "CRP = raised"),
        ("tests", "Tests to use", "CRP, scan"),
    ):
        error = client.post("/tests/answer", json={"form": form}).json()["error"]
        assert f"“{label}”" in error and "--" not in error
        form[field] = value
    html = client.post("/tests/answer", json={"form": form}).json()["html"]
    assert "“Pre-test probability”" in html["findings"] and "--prev" not in html["findings"]


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (f"Name it with {option('targets')}.", "Name it with “Targets”."),
        (f"Say {option('design', 'cohort')}.", "Say “cohort” under “Design”."),
        (f"{JSON} or {REPORT} gives all.", "the JSON download or the downloaded report gives all."),
        (f"Choose with {option('outcome')}.", "Choose with the command line's --outcome."),
        ("0.4 after -+ and 0.02 after --, in a--b", "0.4 after -+ and 0.02 after --, in a--b"),
    ],
)
def test_flags_are_reworded(message, shown):
    assert for_pages(message) == shown


def test_every_field_that_a_message_names_is_on_a_page():
    templates = Path(evisyn.web.__file__).with_name("templates").iterdir()
    text = "".join(path.read_text(encoding="utf-8") for path in templates)
    assert [label for label in FIELDS.values() if f'"{label}' not in text] == []


def test_a_meta_analysis_takes_its_priors_and_a_decimal_comma_is_not_thousands(tmp_path):
    (tmp_path / "t.csv").write_text("study,treatment,events,n\na,X,9,80\na,Y,20,80\n")
    subject = open_paths((tmp_path / "t.csv",))
    asked = _keywords(subject, Form(effect_prior="2.5", heterogeneity_prior=".25"))
    assert (asked["effect_prior"], asked["heterogeneity_prior"]) == ("2.5", ".25")
    with pytest.raises(evisyn.InputError, match="must be a plain number"):
        _keywords(subject, Form(heterogeneity_prior="1,250"))
