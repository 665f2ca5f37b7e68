import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, cli_json, run_cli

import evisyn
from evisyn.designs.diagnostic.options import DiagnoseOptions
from evisyn.designs.diagnostic.subject import open_tests
from evisyn.errors import InputError
from evisyn.examples import locate
from evisyn.formats.tables.reading import parse_table, read_table
from evisyn.options.declaration import parsed
from evisyn.report.result import answer_of

CLEAN = pd.read_csv(locate("example:biliary"), comment="#")
COUNTS = [[[28, 12], [1, 4]], [[2, 9], [2, 35]]]


def counts(table, **coding):
    return (
        open_tests(read_table(table), parsed(DiagnoseOptions, coding))
        .study.counts[:, :2, :2]
        .tolist()
    )


def diagnose(text, **options):
    return evisyn.diagnose(parse_table(text, "t.csv"), **{"draws": 100, **options})


@pytest.mark.parametrize(
    "labels",
    [("POS", "neg"), ("Yes", "NO"), (1, 0), (True, False), ("+", "\u2212"), ("1.0", "0.0")],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_one_row_per_patient(labels, suffix, tmp_path):
    signs = {"+": labels[0], "yes": labels[0], "-": labels[1], "no": labels[1]}
    rows = CLEAN.loc[CLEAN.index.repeat(CLEAN["count"]), ["disease", "T1", "T2"]].map(signs.get)
    rows = rows.sample(frac=1, random_state=1).assign(**{"Patient ID": np.arange(93)})
    assert counts(rows) == COUNTS
    path = tmp_path / f"t{suffix}"
    rows.to_excel(path) if suffix == ".xlsx" else rows.to_csv(path, encoding="utf-8-sig")
    assert counts(path) == COUNTS


def test_the_user_says_which_is_positive():
    coded = CLEAN.replace({"+": "2", "-": "1", "yes": "intra", "no": "extra"})
    with pytest.raises(InputError, match=r"column 'T1'.*positive=\"T1=LABEL\""):
        counts(coded)
    assert counts(coded, positive={"": "2", "Disease": "INTRA"}) == COUNTS
    assert counts(CLEAN, positive={"disease": "no"}) == COUNTS[::-1]


@pytest.mark.parametrize(
    "text",
    [
        "test,TP,FP,FN,TN\nA,40,11,5,37\nB,29,4,16,44\n",
        "test,result,disease,count\nA,+,1,40\nA,-,1,5\nA,+,0,11\nA,-,0,37\n"
        "B,+,1,29\nB,-,1,16\nB,+,0,4\nB,-,0,44\n",
        "A,B,disease,count\n+,,1,40\n-,,1,5\n+,,0,11\n-,,0,37\n,+,1,29\n,-,1,16\n,+,0,4\n,-,0,44\n",
    ],
)
def test_each_tests_own_table(text):
    result = diagnose(text, draws=20_000)
    output = result.to_dict()
    assert output["independence"][0]["bayes_factor"] is None
    assert "could not be checked" in output["warnings"][0]
    assert {row["model"] for row in output["post_test"]} == {"independent"}
    row = output["post_test"][0]
    assert row["plug_in"] == pytest.approx(0.965661, abs=1e-6)
    assert_close(row["mean"], 0.9551, row["mcse"], 5e-5)
    assert answer_of(result).gold.prevalence.a == 46  # The same 45 children are not counted twice.


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("yes,+,-1\nno,-,2", "line 2: in column 'count', -1 is negative"),
        ("yes,+,1\nno,-,2.5", "line 3: in column 'count', 2.5 is fractional"),
        ("yes,+,1\nno,-,0", "there are no patients who are not diseased"),
        ("yes,+,1\nno,-,2\nno,psoitive,1", "line 4: in column 'A', 'psoitive' is not a known"),
        ("yes,+,1\nno,-,2\nmaybe,+,1", "line 4: in column 'disease', 'maybe' is not a known"),
        ("yes,+,1\nno,-,2\n,+,1", "line 4: in column 'disease', the disease status is missing"),
        ("yes,1,1\nno,0,2\nno,-,1", "line 4: in column 'A', '-' could mean negative or not done"),
        ("yes,high,1\nno,low,2", "is not a known result.*positive="),
        ("yes,+,1\nno,NA,2", "in column 'A', no patients who are not diseased have a result"),
        ("case,+,1\ncontrol,-,2", "`prevalence=`"),
    ],
)
def test_bad_tables(rows, message):
    with pytest.raises(InputError, match=message):
        diagnose(f"disease,A,count\n{rows}\n")


def test_a_column_for_each_pattern():
    text = "disease,++,+-,-+,--\nD,28,12,1,4\nnot D,2,9,2,35\n"
    assert counts(parse_table(text, "t")) == COUNTS
    assert counts(parse_table(text.replace("disease", "Status"), "t"), disease="status") == COUNTS


CANCER = CLEAN.rename(columns={"disease": "Cancer"})


def test_a_gold_standard_under_its_own_name_is_never_taken_for_a_test(tmp_path):
    CANCER.to_csv(tmp_path / "t.csv", index=False)
    done = run_cli("diagnose", tmp_path / "t.csv")
    asked = " ".join(done.stderr.split())
    assert done.exit_code == 2
    assert "Cancer, T1 and T2" in asked
    assert "name it with --disease. If none is, say --no-gold-standard." in asked
    found = cli_json("diagnose", tmp_path / "t.csv", "--disease", "cancer", "--draws", 100)
    assert found["inputs"][0]["detail"] == (
        "T1 and T2 on 93 patients; columns: Cancer as disease, count"
    )


@pytest.mark.parametrize(
    "said", [{"gold_standard": False}, {"priors": {"T1.se": 0.9}}, {"dependent": [("T1", "T2")]}]
)
def test_no_gold_standard_is_something_that_the_user_says(said):
    subject = open_tests(read_table(CANCER), said)
    assert subject.study.tests == ("Cancer", "T1", "T2")
    assert "with no gold standard" in subject.inputs[0].detail


def test_a_diagnosis_file_says_it_too(tmp_path):
    CANCER.to_csv(tmp_path / "t.csv", index=False)
    file = tmp_path / "d.toml"
    for line in ("", "gold_standard = false"):
        file.write_text(f'table = "t.csv"\n{line}')
        assert not open_tests(file, {}).study.gold_standard
    file.write_text('table = "t.csv"\ngold_standard = true')
    with pytest.raises(InputError, match="no column is called disease"):
        open_tests(file, {})
    file.write_text('table = "t.csv"\ncolumns.disease = "Cancer"')
    assert open_tests(file, {}).study.gold_standard


def test_a_gold_standard_is_set_aside_only_by_name():
    with pytest.raises(InputError, match="said to be none"):
        counts(CLEAN, gold_standard=False)
    assert counts(CLEAN, gold_standard=False, disease="none") == [np.sum(COUNTS, 0).tolist()]


@pytest.mark.parametrize(
    ("text", "tests"),
    [
        ("study,TP,FN,FP,TN\n1,4,1,2,9\n2,3,2,0,7\n", ()),
        ("Author,test,TP,FN,FP,TN\nLee,A,4,1,2,9\nKim,a,3,2,0,7\nKim,B,1,1,1,1\n", ["A"]),
        ("study,disease,A,n\n1,1,1,7\n0,1,0,3\n1,0,1,2\n0,0,0,16\n", ()),
        ("study,disease,test,result,n\nx,1,A,1,7\ny,1,A,0,3\nx,0,A,1,2\ny,0,A,0,16\n", ()),
    ],
)
def test_studies_are_added_up_only_when_the_user_says_so(text, tests):
    table = parse_table(text, "t")
    with pytest.raises(InputError, match=r"names 2 studies.*pool=True"):
        open_tests(table, {"tests": tests})
    subject = open_tests(table, {"tests": tests, "pool": True})
    assert subject.study.counts.tolist() == [[7, 3, 0], [2, 16, 0]]
    assert "are added up" in subject.notes[0]


def test_rows_that_name_neither_test_nor_study_are_not_added_up():
    with pytest.raises(InputError, match=r"line 3.*has a row already"):
        diagnose("paper,tp,fn,fp,tn\nLee,4,1,2,9\nKim,3,2,0,7\n")


def test_declared_levels():
    text = "disease,A\n1,2\n1,1\n0,0\n0,1\n"
    with pytest.raises(InputError, match="`levels="):
        diagnose(text)
    assert list(diagnose(text, levels={"a": [0, 1, 2]}).post_test["plug_in"]) == [0, 0.5, 1]


def test_equal_strata_are_queried():
    text = "disease,A,count\n1,1,40\n1,0,10\n0,1,5\n0,0,45\n"
    assert "case-control" in diagnose(text).warnings[0]
    assert not diagnose(text, design="Cohort").warnings


@pytest.mark.parametrize(
    "options",
    [
        ["--design", "case-control"],
        ["--prevalence", "10"],
        ["--prevalence", "0.3-0.1"],
        ["--prevalence", "nan"],
        ["--threshold", "0"],
        ["--concentration", "0"],
        ["--prior", "T1.se=0.9"],
        ["--test", "T3"],
        ["--positive", "T1=maybe"],
    ],
)
def test_bad_options(options):
    done = run_cli("diagnose", "example:biliary", *options)
    assert (done.exit_code, done.stdout) == (2, "")


def test_too_many_tests():
    with pytest.raises(InputError, match="limit is 8 tests"):
        diagnose("disease," + ",".join("abcdefghi") + "\n" + "1," * 9 + "1\n" + "0," * 9 + "0\n")


PATIENTS = CLEAN.loc[CLEAN.index.repeat(CLEAN["count"]), ["disease", "T1", "T2"]]
NUMBERED = PATIENTS.assign(id=np.arange(93) + 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (PATIENTS.replace({"-": ""}), "an empty cell could mean negative"),
        (NUMBERED.melt(["id", "disease"], var_name="test", value_name="result"), "a row already"),
        (pd.concat([CLEAN, pd.DataFrame({"disease": ["yes"], "count": [45]})]), "count twice"),
    ],
)
def test_tables_that_could_be_misread_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        counts(table)


def test_the_report_records_what_was_chosen():
    result = evisyn.diagnose(CLEAN, positive={"disease": "no"}, draws=100)
    assert "positive={'disease': 'no'}" in result.provenance.call
