"""What the pages say, read from the server's replies."""

import re

from evisyn.designs.trial import read_trial
from evisyn.examples import locate
from evisyn.web.audit import Form, _keywords
from evisyn.web.subjects import subject_of


def opened(client, files):
    parts = [("files", (name, text.encode())) for name, text in files.items()]
    return client.post("/files", files=parts).json()


def test_a_trials_tables_are_in_words(client):
    view = {"trial": read_trial("example:metoprolol").to_dict()}
    html = client.post("/trial/section", json=view).json()["html"]["section"]
    cells = set(re.findall(r"<td>([^<]*)", html))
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
    assert ">a.toml, d.R, m.bug<" in choices
    assert "does not name them: newer.R." in choices


def test_an_untouched_form_keeps_the_questions_of_a_file_of_draws(tmp_path):
    (tmp_path / "psa.csv").write_text("a,b,c[1],c[2]\n" + "1,2,4,1\n2,1,0,3\n3,5,1,2\n" * 100)
    (tmp_path / "a.toml").write_text(
        'draws = "psa.csv"\ntargets = ["b", "c[2]", "a"]\nloss = "trace"'
    )
    subject = subject_of(tuple(sorted(tmp_path.iterdir())))
    ticked = [name for name in subject.names if name in subject.chosen]
    assert not subject.unused
    assert _keywords(subject, Form(targets=ticked)) == {}
    asked = _keywords(subject, Form(targets=ticked, role="net_benefit"))
    assert asked == {"net_benefit": ["b", "c[2]", "a"]}
