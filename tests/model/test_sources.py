import json

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, cli_json, run_cli

import evisyn

EVENTS = [[13, 6], [27, 20], [11, 9], [32, 19], [8, 5], [20, 14], [15, 9], [22, 55]]
SIZES = [[50, 50], [120, 118], [60, 61], [200, 205], [44, 45], [100, 100], [80, 80], [100, 100]]
WIDE = {"r": EVENTS, "n": SIZES}
LONG = {
    "r": np.ravel(EVENTS),
    "n": np.ravel(SIZES),
    "s": np.repeat(range(1, 9), 2),
    "t": [0, 1] * 8,
}
STUDIES = ["Aden", "Bath", "Cork", "Derry", "Ely", "Fife", "Goa", "Hull, 1999"]
PRIORS = """d ~ dnorm(0, 1.0E-4); sd ~ dunif(0, 2)
  for (i in 1:8) { mu[i] ~ dnorm(0, 1.0E-4); de[i] ~ dnorm(d, 1 / (sd * sd)) }"""
ARM = "r[i, k] ~ dbin(p[i, k], n[i, k]); logit(p[i, k]) <- mu[i] + (k - 1) * de[i]"
BY_STUDY = f"model {{ {PRIORS}; for (i in 1:8) {{ for (k in 1:2) {{ {ARM} }} }} }}"
BY_ARM = f"model {{ {PRIORS}; for (k in 1:2) {{ for (i in 1:8) {{ {ARM} }} }} }}"
BY_ROW = f"""model {{ {PRIORS}
  for (j in 1:16) {{ r[j] ~ dbin(p[j], n[j]); logit(p[j]) <- mu[s[j]] + t[j] * de[s[j]] }}
}}"""
POOLED = "model { m ~ dnorm(0, 1.0E-4); for (i in 1:length(y)) { y[i] ~ dnorm(m, 1) } }"


def names(*inputs, **options):
    return list(evisyn.load(*inputs, **options).model.sources)


def values(*inputs, **options):
    model = evisyn.load(*inputs, **options).model
    return [sorted(model.data[source.nodes].tolist()) for source in model.sources.values()]


def test_three_spellings_have_the_same_sources_and_verdict():
    found = []
    for text, data, last in (
        (BY_STUDY, WIDE, "r[8]"),
        (BY_ARM, WIDE, "r[8]"),
        (BY_ROW, LONG, "r[15:16]"),
    ):
        assert values(text, data) == [sorted(trial) for trial in EVENTS]
        result = evisyn.conflict(text, data, method="source", nodes=last, workers=1)
        assert result.flagged == [last]
        found.append(result.conflicts.iloc[0])
    for other in found[1:]:
        assert_close(other.p, found[0].p, other.mcse, found[0].mcse)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_the_rows_does_not_matter(seed):
    order = np.random.default_rng(seed).permutation(16)
    shuffled = {name: np.array(column)[order] for name, column in LONG.items()}
    assert sorted(values(BY_ROW, shuffled)) == sorted(map(sorted, EVENTS))
    model = evisyn.load(BY_ROW, shuffled).model
    for name, source in model.sources.items():
        assert set(model.all_nodes(name.split("+"))) == set(source.nodes)


def test_trials_and_not_treatments_are_the_sources_of_a_network():
    text = """model {
      for (i in 1:8) { r[i] ~ dbin(p[i], 200); logit(p[i]) <- mu[s[i]] + d[t[i]] }
      for (j in 1:4) { mu[j] ~ dnorm(0, 0.01) }
      d[1] <- 0
      for (k in 2:3) { d[k] ~ dnorm(0, 0.01) }
    }"""
    data = {"r": [40, 30, 50, 41, 45, 44, 60, 20], "s": [1, 1, 2, 2, 3, 3, 4, 4]}
    data["t"] = [1, 2, 1, 2, 1, 3, 1, 3]
    trials = ["r[1:2]", "r[3:4]", "r[5:6]", "r[7:8]"]
    assert names(text.replace("d[1] <- 0", "d[1] ~ dnorm(0, 1)"), data) == trials
    result = evisyn.conflict(text, data, method="source", workers=1)
    assert sorted(result.conflicts["name"]) == trials
    assert sorted(result.flagged) == trials[2:]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        # Subgroups that share nothing, or only a spread, leave each study to be checked.
        ("for (i in 1:6) { y[i] ~ dnorm(a[g[i]], 1) }", 6),
        ("for (i in 1:6) { y[i] ~ dnorm(a[g[i]], 1 / (1 + exp(b))) }", 6),
        # A subgroup's effect does not join trials that have baselines of their own.
        ("for (i in 1:6) { x[i] ~ dnorm(u[i], 1); y[i] ~ dnorm(u[i] + a[g[i]] + b, 1) }", 6),
        # Nor do outcomes that cut across more numerous studies.
        ("for (i in 1:3) { for (k in 1:2) { z[i, k] ~ dnorm(a[k] + b * i, 1) } }", 3),
        # Contrasts link treatments, so that none has a parameter of its own.
        ("for (i in 1:6) { y[i] ~ dnorm(u[g[i]] - u[g[i] + 1] + b, 1) }", 6),
        ("for (i in 1:6) { y[i] ~ dnorm(u[g[i]], 1) }", 2),
        ("for (i in 1:6) { y[i] ~ dnorm(u[2 * g[i]] + i * u[2 * g[i] - 1], 1) }", 2),
        ("for (i in 1:6) { y[i] ~ dnorm(b, exp(a[g[i]])) }", 2),
        ("for (i in 1:6) { y[i] ~ dnorm(u[g[i]], 1); x[i] ~ dnorm(b, 1) }", 2),
        ("for (k in 1:2) { for (i in 1:3) { z[i, k] ~ dnorm(u[i], 1) } }", 3),
        (
            "for (i in 1:3) { z[i, 1] ~ dnorm(u[i], 1) };"
            "for (i in 1:3) { z[i, 2] ~ dt(u[i], 1, 4) }",
            3,
        ),
    ],
)
def test_what_counts_as_a_parameter_of_their_own(body, expected):
    text = f"""model {{
      b ~ dnorm(0, 1); for (k in 1:2) {{ a[k] ~ dnorm(0, 1) }}
      for (k in 1:6) {{ u[k] ~ dnorm(b, 1) }}
      {body}
    }}"""
    data = {"x": range(6), "y": range(6), "z": np.ones((3, 2)), "g": [1, 1, 1, 2, 2, 2]}
    assert len(names(text, data)) == expected


def test_a_name_covers_no_more_than_its_source():
    text = """model {
      m ~ dnorm(0, 1); for (s in 1:2) { a[s] ~ dnorm(m, 1) }
      for (i in 1:4) { y[i, 1] ~ dnorm(a[trial[i]], 1) }
    }"""
    assert names(text, {"y": np.ones((4, 2)), "trial": [1, 1, 2, 2]}) == ["y[1:2,1]", "y[3:4,1]"]


def test_censored_patients_stay_with_their_trial():
    text = """model {
      m ~ dnorm(0, 1); for (s in 1:2) { a[s] ~ dnorm(m, 1) }
      for (i in 1:12) { t[i] ~ dexp(exp(a[trial[i]])) C(limit[i], ) }
    }"""
    data = {"t": [1, 2, None] * 4, "limit": [0, 0, 3] * 4, "trial": [1, 2] * 6}
    assert names(text, data) == ["t of a[1]", "t of a[2]"]


def test_thousands_of_patients_are_one_source_unless_asked_otherwise():
    patients = pd.DataFrame({"y": np.zeros(3000), "ward": np.arange(3000) % 3 + 1})
    model = evisyn.load(POOLED, patients).model
    assert list(model.sources) == ["y"] and "3,000 of y are one source" in model.inputs[0].detail
    assert model.drop("y[17]").observed.sum() == 2999
    divided = evisyn.load(POOLED, patients, sources_by="Ward").model
    assert list(divided.sources) == ["ward 1", "ward 2", "ward 3"] and not divided.notes
    assert (divided.source("ward 2").nodes == divided.nodes("y")[1::3]).all()


@pytest.mark.parametrize(
    ("name", "count"),
    [("antiviral", 7), ("exchangeable", 5), ("hiv", 7), ("hiv-pregnancy", 12), ("influenza", 30)],
)
def test_the_examples_keep_their_sources(name, count):
    assert len(names(f"example:{name}")) == count


def test_a_label_column_names_the_sources(tmp_path):
    table = pd.DataFrame({"arm": ["control", "drug"] * 8, "Study": np.repeat(STUDIES, 2), **LONG})
    table.to_csv(tmp_path / "long.csv", index=False)
    (tmp_path / "wide.json").write_text(json.dumps(WIDE | {"study": STUDIES}))
    (tmp_path / "labels.R").write_text(f"y <- c(1, 2)\nstudy <- c{tuple(STUDIES[:2])}")
    assert names(BY_ROW, table) == names(BY_ROW, tmp_path / "long.csv") == STUDIES
    assert names(BY_ARM, tmp_path / "wide.json") == STUDIES
    assert names(POOLED, tmp_path / "labels.R") == STUDIES[:2]
    assert "sources named by Study" in evisyn.load(BY_ROW, table).model.inputs[1].detail


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (pd.DataFrame({"town": ["Ely", "Goa", "Ayr"], "y": [1, 2, 3]}), ["Ely", "Goa", "Ayr"]),
        (pd.DataFrame({"y": [1, 2, 3]}, index=["Ely", "Goa", "Ayr"]), ["Ely", "Goa", "Ayr"]),
        (pd.DataFrame({"sex": ["F", "M", "F"], "y": [1, 2, 3]}), ["y[1]", "y[2]", "y[3]"]),
        ({"treatments": ["A", "B", "C"], "y": [1, 2, 3]}, ["y[1]", "y[2]", "y[3]"]),
        ({"study": ["A", "B", "A"], "y": [1, 2, 3]}, ["A (y[1])", "B", "A (y[3])"]),
        ({"study": ["m", None, "y[1]"], "y": [1, 2, 3]}, ["study m", "y[2]", "study y[1]"]),
    ],
)
def test_only_what_tells_the_sources_apart_names_them(data, expected):
    assert names(POOLED, data) == expected


def test_one_tables_labels_do_not_name_anothers_rows():
    text = """model {
      m ~ dflat(); for (i in 1:2) { y[i] ~ dnorm(m, 1) }; for (i in 1:2) { x[i] ~ dnorm(m, 1) }
    }"""
    first, second = pd.DataFrame({"study": ["A", "B"], "y": [1, 2]}), pd.DataFrame({"x": [3, 4]})
    assert names(text, first, second) == ["A", "B", "x[1]", "x[2]"]
    second["study"] = ["B", "C"]
    assert values(text, first, second, sources_by="study") == [[1], [2, 3], [4]]


def test_names_by_loop_and_index_are_accepted_wherever_a_source_is_named():
    text = """model {
      m ~ dflat(); for (i in 1:3) { a[i] ~ dnorm(m, 1); b[i] ~ dnorm(m, 1) }
    }"""
    data = {"study": ["A", "B", "C"], "a": [0, 1, 2], "b": [0, 1, 2]}
    model = evisyn.load(text, data).model
    assert model.source("a[2]+b[2]") is model.sources["B"]
    assert names(text, data, sources={"Early": ["A", "a[2]+b[2]"]}) == ["Early", "C"]
    checked = evisyn.conflict(text, data, method="source", nodes="a[1]+b[1]", without="a[3]+b[3]")
    assert list(checked.conflicts["name"]) == ["A"]
    data["study"] = ["Hull, 1999", "Ely, 2001", "C"]
    checked = evisyn.conflict(text, data, method="source", nodes="Hull, 1999", without="Ely, 2001")
    assert list(checked.conflicts["name"]) == ["Hull, 1999"]
    arms = evisyn.load(BY_ARM, WIDE).model
    assert arms.data[arms.source("r[,2]").nodes].tolist() == [trial[1] for trial in EVENTS]
    assert len(arms.source("r[3]").nodes) == 2


def test_one_member_of_a_source_can_be_checked_by_its_index():
    data = {"y": [0, 0, 0, 3], "lab": [1, 1, 2, 2]}
    result = evisyn.conflict(POOLED, data, method="source", nodes="y[4]", sources_by="lab")
    assert result.flagged == ["y[4]"]


def test_sources_by_on_the_command_line_and_in_an_analysis_file(tmp_path):
    (model := tmp_path / "model.bug").write_text(POOLED)
    (data := tmp_path / "data.csv").write_text("y,lab,site\n0,East,1\n1,West,\n0,EAST,2\n")
    (analysis := tmp_path / "a.toml").write_text(
        'model = "model.bug"\ndata = ["data.csv"]\nsources_by = "lab"'
    )
    assert names(analysis) == ["East", "West"]
    found = cli_json("conflict", model, data, "--sources-by", "lab", "--method", "source")
    assert {row["name"] for row in found["conflicts"]} == {"East", "West"}
    for column, message in (("labs", "Did you mean lab?"), ("site", "row 2 of site has no label")):
        result = run_cli("fit", analysis, "--sources-by", column)
        assert result.exit_code == 2 and message in " ".join(result.stderr.split())
    with pytest.raises(evisyn.InputError, match="has 2 values"):
        evisyn.load(POOLED, {"y": [1, 2, 3], "lab": ["a", "b"]}, sources_by="lab")
