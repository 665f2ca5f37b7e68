"""Tables as users bring them: the right answer, or a message that names the study."""

import shutil
import subprocess
import tomllib

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, cli_json, run_cli
from hypothesis import given, settings
from hypothesis import strategies as st

import evisyn
from evisyn.designs.nma.network import Arm, network_of
from evisyn.designs.nma.splits import partitions
from evisyn.designs.nma.subject import open_trials
from evisyn.formats.tables.reading import parse_table
from evisyn.report.result import answer_of

BINARY, MEANS = "study,treatment,events,n", "study,treatment,mean,se"
CONTRASTS = "study,treatment,versus,effect,se,baseline_se"
LOOP = "s1,A,10,99 s1,B,20,98 s2,B,22,97 s2,C,31,96 s3,A,12,95 s3,C,25,94"


def table(header, rows):
    return parse_table("\n".join([header, *rows.split()]), "trials.csv")


def read_trials(table):
    subject = open_trials(table, {})
    return subject.network, subject.notes


def network(header, rows):
    return read_trials(table(header, rows))[0]


def split_pairs(rows):
    """`rows` lists each trial's treatments."""
    trials = {str(i): [Arm(t, 5 + i, 50) for t in arms] for i, arms in enumerate(rows.split())}
    net = network_of("binary", trials)
    return sorted("".join(sorted(net.treatments[t] for t in p.pair)) for p in partitions(net))


@pytest.mark.parametrize(
    ("header", "rows", "words"),
    [
        (BINARY, f"{LOOP} Lee,D,1,9 Lee,E,2,9", "disconnected.*D and E .study Lee"),
        (BINARY, f"{LOOP} Lee,C,0,9 Lee,D,0,9 s5,D,1,9 s5,E,2,9", "disconnected.*study Lee"),
        (
            BINARY,
            f"{LOOP} Lee,A,0.5,21 Lee,B,3.5,21",
            "line 8: in study Lee, in column 'events', 0.5 is fractional.*0.5 added",
        ),
        (BINARY, f"{LOOP} Lee,A,30,21 Lee,B,3,21", "study Lee, events is 30.*more than n"),
        (BINARY, f"{LOOP} Lee,A,-1,21 Lee,B,3,21", "study Lee.*negative"),
        (BINARY, f"{LOOP} Lee,A,0,0 Lee,B,3,21", "study Lee, n is 0"),
        (BINARY, f"{LOOP} Lee,A,NA,21 Lee,B,3,21", "study Lee.*'events', a number is missing"),
        (BINARY, f"{LOOP} Lee,A,few,21 Lee,B,3,21", "study Lee.*'few' is not a number"),
        (BINARY, f"{LOOP} Lee,A,1,21", "study Lee, there is only one arm"),
        (BINARY, f"{LOOP} Lee,A,1,21 Lee,a,2,21", "study Lee, A appears twice"),
        (BINARY, f"{LOOP} Lee,,1,21 Lee,B,2,21", "study Lee, treatment is empty"),
        (BINARY, f"{LOOP} Lee,A,1,21 ,B,2,21", "line 9: study is empty"),
        (BINARY, "Lee,A,0,21 Lee,B,0,21", "nobody had an event.*Lee"),
        (
            f"{BINARY},Year",
            "Lee,A,5,50,1990 Lee,B,9,50, Lee,C,7,60,1995 Lee,D,20,60,1995",
            "line 4: in study Lee, Year is both 1990 and 1995",
        ),
        (MEANS, "Lee,A,1,-0.2 Lee,B,2,0.3", "study Lee, se is -0.2"),
        (MEANS, "Lee,A,1,0 Lee,B,2,0.3", "study Lee, se is 0"),
        ("study,treatment,mean,sd", "Lee,A,1,2 Lee,B,2,3", "study Lee.*both sd and n"),
        ("study,treatment,events,exposure", "Lee,A,1,0 Lee,B,2,3", "study Lee, exposure is 0"),
        ("study,treatment,events,n,exposure", "Lee,A,1,5,2 Lee,B,2,5,3", "`outcome=`"),
        ("study,treatment,deaths,n", "Lee,A,1,5 Lee,B,2,5", "deaths.*events=COLUMN"),
        (CONTRASTS, "Lee,B,A,1,-0.3,", "study Lee, se is -0.3"),
        (CONTRASTS, "Lee,B,B,1,0.3,", "study Lee, B is compared with itself"),
        (CONTRASTS, "Lee,B,A,1,0.3, Lee,A,B,-1,0.3,", "study Lee.*twice"),
        (CONTRASTS, "Lee,B,A,1,0.3, Lee,C,A,2,0.3,", "study Lee.*correlated.*baseline_se"),
        (CONTRASTS, "Lee,B,A,1,0.3,0.4 Lee,C,A,2,0.5,0.4", "study Lee.*no variance for the B arm"),
        (CONTRASTS, "Lee,B,A,1,0.3,0.1 Lee,C,A,2,0.5,0.2", "study Lee, baseline_se differs"),
        (CONTRASTS, "Lee,B,A,1,0.3, Lee,C,A,2,0.3, Lee,C,B,-1,0.3,", "study Lee.*do not add up"),
        (
            CONTRASTS,
            "Lee,B,A,1,0.1, Lee,C,A,2,0.1, Lee,C,B,1,0.9,",
            "study Lee.*no variance for the A",
        ),
    ],
)
def test_bad_tables_name_the_study(header, rows, words):
    with pytest.raises(evisyn.InputError, match=words):
        network(header, rows)


@pytest.mark.parametrize(
    ("trials", "pairs"),
    [
        ("AB AC AD AB", []),
        ("ABC ABC", []),
        ("AB BC AC CD", ["AB", "AC", "BC"]),
        ("ABC AB", []),
        ("ABC AB BC", ["AC"]),
        ("ABC ABD ACD BCD", ["AB", "AC", "AD", "BC", "BD", "CD"]),
        ("ABCD AC BD", ["AB", "AD", "BC", "CD"]),
    ],
)
def test_only_pairs_with_an_independent_path_are_split(trials, pairs):
    assert split_pairs(trials) == pairs


def test_contrasts_become_the_arms_that_they_came_from():
    arms = network(MEANS, "s,A,-1,0.3 s,B,0,0.4 s,C,1,1.2")
    long, wide = 1.6**0.5, 1.53**0.5
    for rows in (
        f"s,B,A,1,0.5,0.3 s,C,A,2,{wide},",
        f"s,A,B,-1,0.5, s,C,A,2,{wide}, s,B,C,-1,{long},",
        f"s,A,B,-1,0.5,0.4 s,B,C,-1,{long},0.4",
    ):
        found = network(CONTRASTS, rows)
        assert found.treatments == arms.treatments
        assert found.value == pytest.approx(arms.value)
        assert found.size == pytest.approx(arms.size)


def test_one_contrast_is_its_own_estimate():
    result = evisyn.nma(table(CONTRASTS, "s,B,A,0.7,0.2,"), effects="fixed", reference="a")
    row = result.effects.iloc[0]
    assert (row.treatment, row.versus) == ("B", "A")
    assert_close(row["mean"], 0.7, row.mcse)
    assert_close(row.sd, 0.2, row.mcse)
    assert result.splits.empty
    assert any("nothing to split" in sentence for sentence in result.summary())
    assert "rests on its prior" in result.influence.note[0]


def test_sd_and_n_give_the_standard_error_and_case_is_ignored():
    found, notes = read_trials(
        table("Study,Treatment,Mean,SD,N", "a,X,1,4,16 a,Y,2,6,9 b,X,1,4,4 b,y,2,6,4")
    )
    assert sorted(found.size) == [1, 2, 2, 3]
    assert len(found.treatments) == 2
    assert "Y = y" in notes[0]


def test_spellings_of_one_name_are_merged_or_pointed_out():
    rows = 'a,é,1,"1,200" a,t-PA,2,9.0 b,e\u0301.,1,9 b,tPA,2,9'
    found, notes = read_trials(table(BINARY, rows))
    assert (len(found.treatments), found.size.max()) == (3, 1200)
    assert "t-PA and tPA are read as different" in notes[1]


def test_a_trial_without_events_is_left_out_by_name():
    options = {"effects": "fixed", "influence": False}
    result = evisyn.nma(table(BINARY, f"{LOOP} Lee,A,0,30 Lee,B,0,31"), **options)
    assert "study Lee" in result.warnings[0]
    assert result.effects.equals(evisyn.nma(table(BINARY, LOOP), **options).effects)


def test_effects_and_splits_that_only_the_prior_limits_are_marked():
    rows = f"{LOOP} Lee,A,3,30 Lee,D,0,31 Kim,A,0,30 Kim,E,2,30 s6,E,5,40 s6,B,6,40"
    result = evisyn.nma(table(BINARY, rows), effects="fixed", influence=False)
    effects = result.effects
    assert list(~effects.reliable) == list((effects.treatment == "D") | (effects.versus == "D"))
    assert any("effect of D" in warning and "study Lee." in warning for warning in result.warnings)
    with_e = (result.splits.treatment == "E") | (result.splits.versus == "E")
    assert list(result.splits.p.isna()) == list(with_e)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.sets(st.integers(0, 5), min_size=2, max_size=4), min_size=1, max_size=7),
    st.permutations(range(6)),
    st.randoms(use_true_random=False),
)
def test_the_numbering_ignores_names_and_order(trials, names, random):
    # Few distinct counts, so that most treatments are told apart only by their neighbours.
    arms = [[(t, random.choice([1, 1, 1, 2])) for t in trial] for trial in trials]
    first = network_of(
        "binary", {f"{i}": [Arm(f"{t}", r, 9) for t, r in a] for i, a in enumerate(arms)}
    )
    random.shuffle(arms)
    second = network_of(
        "binary",
        {f"{i}": [Arm(f"{names[t]}", r, 9) for t, r in a[::-1]] for i, a in enumerate(arms)},
    )
    for column in ("study", "treatment", "value"):
        assert np.array_equal(getattr(first, column), getattr(second, column))


def test_order_numeric_names_reference_and_workers_change_no_number():
    frame = pd.read_csv(evisyn.examples.locate("example:smoking"))
    numbers = dict(zip(frame.treatment.unique(), (10, 2, 1, 30), strict=True))
    other = frame.sample(frac=1, random_state=0).assign(
        treatment=lambda f: f.treatment.map(numbers), study=lambda f: f.study.str[::-1]
    )
    first, second = evisyn.nma(frame, workers=1), evisyn.nma(other, reference=10)
    for name in ("effects", "splits", "influence", "ranks", "heterogeneity"):
        ours, theirs = first.table(name), second.table(name)
        assert ours.select_dtypes("number").equals(theirs.select_dtypes("number"))
    assert [str(numbers[t]) for t in first.ranks.treatment] == list(second.ranks.treatment)
    moved = evisyn.nma(other, reference=30, influence=False)
    assert sorted(moved.effects["mean"]) == sorted(first.effects["mean"])
    assert list(moved.splits.p) == list(first.splits.p)


def awkward_file(folder):
    path = folder / "trials.csv"
    name = '"<b>$x$ }\n model {"'
    path.write_text("\n".join([BINARY, *f"{LOOP} s4,A,9,90 s4,B,19,91 s4,C,29,92".split()]))
    path.write_text(path.read_text().replace(",C,", f",{name},").replace("s3", "Müller's"), "utf-8")
    return path


def test_command_writes_json_a_report_and_a_model_that_refits(tmp_path):
    folder, report = tmp_path / "model", tmp_path / "report.html"
    options = ("--effects", "fixed", "--reference", "B", "--save-model", folder)
    found = cli_json("nma", awkward_file(tmp_path), *options, "--out", report)
    assert {"treatment", "versus", "direct", "indirect", "p"} <= found["splits"][0].keys()
    page = report.read_text("utf-8")
    assert page.count("<img") == 5
    assert "<b>$x" not in page
    analysis = folder / "analysis.toml"
    assert "Müller's" in tomllib.loads(analysis.read_text("utf-8"))["sources"]
    refit = evisyn.fit(analysis).posterior
    for ours, theirs in zip(found["effects"][:2], refit.itertuples(), strict=False):
        assert ours["versus"] == "B"
        assert_close(ours["mean"], theirs.mean, ours["mcse"], theirs.mcse)
    valued = evisyn.voi(analysis, draws=1000)
    assert all(name.startswith("effect") for (name,) in valued.evppi["parameters"])
    again = run_cli("nma", "example:smoking", "--save-model", folder)
    assert (again.exit_code, "already exists" in again.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--reference", "Self help"), "Did you mean Self-help"),
        (("--effects", "mixed"), "random or fixed"),
        (("--effect-prior", "-1"), "above 0"),
        (("--effects", "fixed", "--heterogeneity-prior", "1"), "no heterogeneity"),
    ],
)
def test_bad_options_exit_with_2(options, words):
    result = run_cli("nma", "example:smoking", *options)
    assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("jags"), reason="needs JAGS")
@pytest.mark.parametrize("effects", ["fixed", "random"])
@pytest.mark.parametrize("columns", ["events,n", "events,exposure", "mean,se"])
def test_the_written_model_gives_the_same_posterior_in_jags(tmp_path, columns, effects):
    frame = pd.read_csv(evisyn.examples.locate("example:smoking"))
    frame.columns = ["study", "treatment", *columns.split(",")]
    if "se" in frame:
        frame["se"] **= 0.5
    result = evisyn.nma(frame, effects=effects, splits=False, influence=False)
    result.save_model(tmp_path)
    script = "model in model.bug\ndata in data.R\ncompile\ninitialize\nupdate 2000\n"
    (tmp_path / "run").write_text(script + "monitor effect\nupdate 20000\ncoda *\n")
    subprocess.run(["jags", "run"], cwd=tmp_path, check=True, capture_output=True)
    draws = np.loadtxt(tmp_path / "CODAchain1.txt")[:, 1].reshape(4, 40, -1)
    for row, batches in zip(result.effects.itertuples(), draws[1:].mean(axis=2), strict=False):
        assert_close(row.mean, batches.mean(), row.mcse, batches.std(ddof=1) / 40**0.5)


def test_one_empty_arm_does_not_make_its_treatment_the_best():
    trials = table(BINARY, f"{LOOP} Lee,A,3,40 Lee,D,0,40")
    result = evisyn.nma(trials, effects="fixed", better="lower", splits=False, influence=False)
    assert "cannot be ranked" in result.summary()[1]
    assert "effect of D against A" in result.summary()[1]
    assert not result.ranks["reliable"].any()


def test_the_report_gives_each_pair_once_as_a_ratio():
    result = evisyn.nma(table(BINARY, LOOP), effects="fixed", splits=False, influence=False)
    pairs = answer_of(result).sections()[0].parts[-1]
    assert [row["treatment"] + row["versus"] for row in pairs.rows] == ["CB", "CA", "BA"]
    assert {"ratio", "ratio_lower", "ratio_upper"} <= set(pairs.visible)
