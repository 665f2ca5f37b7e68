"""Every layout in the docs opens alike in Python, on the command line and in the web app."""

import gzip
import html
import json
import re

import numpy as np
import pandas as pd
import pytest
import rdata
from helpers import cli_json

import evisyn
from evisyn.examples import locate

MODEL = "model { p ~ dbeta(1, 1); for (i in 1:2) { r[i] ~ dbin(p, n[i]) } }"
DATA = {"r": np.array([3.0, 8]), "n": np.array([20.0, 45])}
A, B = np.random.default_rng(1).normal(size=(2, 200)).round(5)
INPUTS = pd.DataFrame({"a": A, "b": B})
COSTS = pd.DataFrame({"Old": 100 + 0 * A, "New": 300 + 50 * A})
EFFECTS = pd.DataFrame({"Old": 1 + 0 * B, "New": 1.2 + B / 10})
WIDE = INPUTS.join(COSTS.add_prefix("Cost ")).join(EFFECTS.add_prefix("Effectiveness "))
LONG = pd.concat(
    INPUTS.assign(iteration=range(1, 201), strategy=name, cost=COSTS[name], qaly=EFFECTS[name])
    for name in COSTS
)
HEEMOD = {"iteration": ".index", "strategy": ".strategy_names", "cost": ".cost", "qaly": ".effect"}
PATIENTS = ["yes,+,+"] * 9 + ["yes,+,-", "yes,-,+", "no,+,-"] * 3 + ["no,-,-"] * 14
COUNTS = "A,B,count\n+,+,38\n+,-,2\n-,+,87\n-,-,35"
RAIN = 'node rain { states = ("yes" "no"); } node wet { states = ("yes" "no"); }'
HUGIN = f"""net {{}} {RAIN} potential (rain) {{ data = (0.2 0.8); }}
potential (wet | rain) {{ data = ((0.9 0.1) (0.3 0.7)); }}"""
BIF = """network x {} variable rain { type discrete [2] { yes, no }; }
variable wet { type discrete [2] { yes, no }; } probability (rain) { table 0.2, 0.8; }
probability (wet | rain) { (yes) 0.9, 0.1; (no) 0.3, 0.7; }"""
OUTCOMES, STATES = (
    "<OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME>",
    '<state id="yes"/><state id="no"/>',
)
XMLBIF = f"""<BIF><NETWORK><VARIABLE><NAME>rain</NAME>{OUTCOMES}</VARIABLE><VARIABLE><NAME>wet</NAME>
{OUTCOMES}</VARIABLE><DEFINITION><FOR>rain</FOR><TABLE>0.2 0.8</TABLE></DEFINITION><DEFINITION>
<FOR>wet</FOR><GIVEN>rain</GIVEN><TABLE>0.9 0.1 0.3 0.7</TABLE></DEFINITION></NETWORK></BIF>"""
XDSL = f"""<smile><nodes><cpt id="rain">{STATES}<probabilities>0.2 0.8</probabilities></cpt>
<cpt id="wet">{STATES}<parents>rain</parents><probabilities>0.9 0.1 0.3 0.7</probabilities></cpt>
</nodes></smile>"""


def workbook(**sheets):
    def save(path):
        with pd.ExcelWriter(path) as book:
            for name, frame in sheets.items():
                frame.to_excel(book, sheet_name=name, index=False)

    return save


def rds(content):
    return lambda path: rdata.write_rds(path, content)


def netcdf(path):
    evisyn.fit("model { a ~ dnorm(0, 1); b ~ dnorm(a, 1) }", draws=200).save_draws(path)


def coda(*columns):
    return "".join(f"{n} {x}\n" for column in columns for n, x in enumerate(column, 1))


def trials(columns, *rows):
    labels = ["a,X", "a,Y", "b,X", "b,Y"]
    return "\n".join([f"study,treatment,{columns}", *map(",".join, zip(labels, rows, strict=True))])


MODELS = {
    "R dump": {"m.bug": MODEL, "d.R": "r <- c(3, 8)\nn <- c(20, 45)"},
    "WinBUGS list": {"m.txt": MODEL.replace("model", "Model"), "d.txt": "list(r=c(3,8), n=c(20,45))"},
    "WinBUGS table": {"m.txt": MODEL.replace("model {", "model;\n{"), "d.txt": "r[] n[]\n3 20\n8 45\nEND"},
    "JSON": {"m.jags": MODEL, "d.json": '{"r": [3, 8], "n": [20, 45]}'},
    "JSON rows": {"m.bug": MODEL, "d.json": '[{"r": 3, "n": 20}, {"r": 8, "n": 45}]'},
    "CSV": {"m.bug": MODEL, "d.csv": pd.DataFrame(DATA)},
    "Excel": {"m.bug": MODEL, "d.xlsx": workbook(Data=pd.DataFrame(DATA))},
    "R binary": {"m.bug": MODEL, "d.rds": rds(DATA)},
    "analysis file": {"a.toml": 'model = "m.bug"\ndata = "d.csv"', "m.bug": MODEL, "d.csv": pd.DataFrame(DATA)},
}  # fmt: skip
DRAWS = {
    "one table": {"t.csv": INPUTS},
    "gzipped": {"t.csv.gz": gzip.compress(INPUTS.to_csv(index=False).encode())},
    "CmdStan": {f"c{n}.csv": INPUTS[n::2].assign(lp__=-1.5) for n in (0, 1)},
    "CODA": {"CODAindex.txt": "a 1 200\nb 201 400\n", "CODAchain1.txt": coda(A, B)},
    "ArviZ": {"f.nc": netcdf},
    "R data frame": {"t.rds": rds(INPUTS)},
    "analysis file of draws": {"a.toml": 'draws = "t.csv"', "t.csv": INPUTS},
}
DECISIONS = {
    "three tables": {"parameters.csv": INPUTS, "costs.csv": COSTS, "effects.csv": EFFECTS},
    "one workbook": {"p.xlsx": workbook(Parameters=INPUTS, Costs=COSTS, QALYs=EFFECTS)},
    "wide": {"p.csv": WIDE},
    "long": {"p.csv": LONG},
    "heemod": {"p.csv": LONG.rename(columns=HEEMOD)},
    "dampack": {"p.rds": rds({"parameters": INPUTS, "cost": COSTS, "effectiveness": EFFECTS})},
}
TRIALS = {
    "binary": {"t.csv": trials("events,n", "9,80", "20,80", "11,80", "18,80")},
    "rate": {"t.tsv": trials("events,exposure", "9,80", "20,80", "11,80", "18,80").replace(",", "\t")},
    "mean and sd": {"t.txt": trials("mean,sd,n", "1,2,30", "2,2,30", "1,3,40", "3,3,40").replace(",", "\t")},
    "mean and se": {"t.csv": trials("mean,se", "1,0.2", "2,0.2", "1,0.3", "2,0.3")},
    "contrasts": {"t.csv": "study,treatment,versus,effect,se\na,Y,X,-0.4,0.2\nb,Y,X,0.1,0.3"},
}  # fmt: skip
TESTS = {
    "counts": {"t.csv": "disease,A,count\nyes,+,20\nyes,-,5\nno,+,3\nno,-,30"},
    "patients": {"t.csv": "\n".join(["disease,A,B", *PATIENTS])},
    "patterns": {"t.csv": "disease,++,+-,-+,--\nyes,28,12,3,2\nno,1,4,5,41"},
    "own tables": {"t.csv": "test,tp,fp,fn,tn\nA,20,3,5,30\nB,22,6,3,27"},
    "one test to a row": {"t.csv": "test,result,disease,count\nA,+,yes,20\nA,-,yes,5\nA,+,no,3\nA,-,no,30"},
    "diagnosis file": {
        "d.toml": 'table = "t.csv"\nprevalence = "5%-20%"\nconcentration = 4\npositive = {A = "high"}',
        "t.csv": "disease,A,count\nyes,high,20\nyes,flat,5\nno,high,3\nno,flat,30",
    },
    "latent classes": {
        "d.toml": 'table = "t.csv"\n[priors]\nA.specificity = "0.9-0.99"\nB.sensitivity = "0.65-0.95"',
        "t.csv": COUNTS,
    },
}  # fmt: skip
NETWORKS = {
    "HUGIN with a case": {"n.net": HUGIN, "c.hcs": "wet: yes"},
    "BIF": {"n.bif": BIF},
    "gzipped BIF": {"n.bif.gz": gzip.compress(BIF.encode())},
    "XMLBIF": {"n.xml": XMLBIF},
    "GeNIe": {"n.xdsl": XDSL},
}


def saved(files, folder):
    for name, content in files.items():
        if isinstance(content, pd.DataFrame):
            content.to_csv(folder / name, index=False)
        elif callable(content):
            content(folder / name)
        else:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [folder / name for name in files]


def both(verb, paths, **options):
    """Python's result, once the command line has agreed with it."""
    paths = [path for path in paths if path.suffix == ".toml"] or paths
    result = getattr(evisyn, verb)(*paths, **options)
    flags = (f"--{key.removesuffix('s' * (key != 'draws'))}={x}" for key, x in options.items())
    printed, own = cli_json(verb, *paths, *flags), json.loads(result.to_json())
    assert {**printed, "warnings": []} == {**own, "warnings": []}
    return result


def upload(client, paths):
    return client.post("/files", files=[("files", (p.name, p.read_bytes())) for p in paths]).json()


def said_on_opening(client, paths):
    reply = client.post("/audit/open", json=upload(client, paths)).json()
    return sorted(re.findall(r">(Read [^<]*)", html.unescape(reply["html"]["choices"])))


@pytest.mark.parametrize(
    ("verb", "layouts", "options"),
    [
        ("fit", MODELS, {"draws": 400}),
        ("voi", DRAWS, {"targets": "b"}),
        ("voi", DECISIONS, {"threshold": 1000}),
        ("nma", TRIALS, {"draws": 400}),
    ],
    ids=["models", "draws", "decisions", "trials"],
)
def test_the_audit_page(verb, layouts, options, client, tmp_path_factory, subtests):
    results = []
    for name, files in layouts.items():
        with subtests.test(name):
            paths = saved(files, tmp_path_factory.mktemp("layout"))
            results.append(result := both(verb, paths, **options))
            assert said_on_opening(client, paths) == sorted(map(str, result.provenance.inputs))
    if layouts is MODELS:
        assert len({result.posterior["mean"][0] for result in results}) == 1
    if layouts is DECISIONS:
        benefits = 1000 * EFFECTS - COSTS
        evpi = benefits.max(axis=1).mean() - benefits.mean().max()
        assert [result.evpi["value"][0] for result in results] == pytest.approx(
            [evpi] * len(layouts)
        )


@pytest.mark.parametrize("name", TESTS)
def test_the_tests_page(name, client, tmp_path):
    paths = saved(TESTS[name], tmp_path)
    expected = both("diagnose", paths).to_dict()["post_test"]
    form = client.post("/tests/open", json=upload(client, paths)).json()
    assert client.post("/tests/download/json", json=form).json()["post_test"] == expected


@pytest.mark.parametrize("name", NETWORKS)
def test_the_network_page(name, client, tmp_path):
    paths = saved(NETWORKS[name], tmp_path)
    asked = {"targets": "rain=yes"} | ({} if len(paths) > 1 else {"findings": "wet=yes"})
    posterior = both("explain", paths, **asked).to_dict()["posterior"]
    assert posterior[0]["probability"] == pytest.approx(0.18 / 0.42)
    key = upload(client, paths)
    findings = client.post("/network/open", json=key).json()["findings"] or {"wet": "yes"}
    view = {**key, "findings": findings, "target": "rain=yes"}
    assert client.post("/network/download/json", json=view).json()["posterior"] == posterior


def test_the_trial_page(client):
    paths = [locate("example:metoprolol")]
    view = {"trial": client.post("/trial/open", json=upload(client, paths)).json()["trial"]}
    expected = both("trial", paths).to_dict()["effects"]
    assert client.post("/trial/download/json", json=view).json()["effects"] == expected


def test_a_columns_role_can_be_given_on_the_audit_page(client, tmp_path):
    table = trials("Deaths,n", "9,80", "20,80", "11,80", "18,80")
    view = {
        **upload(client, saved({"t.csv": table}, tmp_path)),
        "form": {"columns": "events = Deaths"},
    }
    assert "Deaths as events" in client.post("/audit/open", json=view).json()["html"]["choices"]
