import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from evisyn.errors import InputError
from evisyn.formats.tables import delimited
from evisyn.formats.tables.reading import parse_table, read_table, sheet_titles

CLEAN = "study,mean,n\nMüller,1.5,20\nLee,-0.25,1200\n"
SAVED = {
    "clean": CLEAN,
    "semicolons": "study;mean;n\nMüller;1,5;20\nLee;-0,25;1200\n",
    "grouped": "study;mean;n\nMüller;1,5;20\nLee;-0,25;1.200\n",
    "quoted thousands": 'study,mean,n\nMüller,1.5,20\nLee,-0.25,"1,200"\n',
    "quoted decimal commas": 'study,mean,n\nMüller,"1,5",20\nLee,"-0,25",1 200\n',
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "stray spaces": CLEAN.replace(",", " , "),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles": "Trials, 2024\nTable 1,,\n\n" + CLEAN,
    "separator hint": "sep=,\n" + CLEAN,
    "comments": '# a = "1\n' + CLEAN.replace("\nLee", "\n# 1, 2\nLee") + "# done\n",
    "empty rows and columns": ",,,,\n,study,,mean,n,\n,Müller,,1.5,20,\n,,,\n,Lee,,-0.25,1200,\n",
    "case": CLEAN.replace("study,mean,n", "Study,MEAN,N"),
    "write.csv": '"","study","mean","n"\n"1","Müller",1.5,20\n"2","Lee",-0.25,1200\n',
    "write.table": '"study" "mean" "n"\n"1" "Müller" 1.5 20\n"2" "Lee" -0.25 1200\n',
    "joined": CLEAN.replace("\nLee", "\nstudy,mean,n\nLee"),
}


def check(table):
    assert [name.lower() for name in table.columns] == ["study", "mean", "n"]
    assert table.text("study") == ["Müller", "Lee"]
    assert table.numbers("mean").tolist() == [1.5, -0.25]
    assert table.counts("n").tolist() == [20, 1200]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(form, encoding, tmp_path):
    (tmp_path / "t.csv").write_bytes(SAVED[form].encode(encoding))
    check(read_table(tmp_path / "t.csv"))
    check(parse_table(SAVED[form], "pasted"))


def test_an_accent_is_the_same_however_it_is_stored():
    table = parse_table("e\u0301tude,n\nMu\u0308ller,1\nMüller,2\n", "t")
    assert table.columns == ["étude", "n"]
    assert table.text("étude") == ["Müller", "Müller"]


def test_gzip_and_frames(tmp_path):
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    check(read_table(path))
    check(read_table(pd.read_csv(path)))
    check(read_table(pd.read_csv(path).set_index("study")))
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path)


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in [["Trials"], [], ["study", "mean", "n"], ["Müller", 1.5, 20], ["Lee", -0.25, 1200]]:
        book.active.append([None, *row])
    notes = book.create_sheet("Notes")
    book.save(path)
    check(read_table(path))
    assert str(read_table(path).place(1)).endswith("t.xlsx, row 5")
    notes.append(["text"])
    book.save(path)
    check(read_table(path, sheet="sheet"))
    assert sheet_titles(path) == ["Sheet", "Notes"]
    with pytest.raises(InputError, match=r"several sheets.*Sheet, Notes"):
        read_table(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,x\nu,"1,234"\n', r"line 2: in column 'x', '1,234' could mean 1234 or 1\.234"),
        ("a;x\nu;1.234\n", "could mean"),
        ("a;x\nu;1,5\nv;1.234\n", "line 3.*could mean"),
        ("a,x\nu,1\nv,2,5\nw,3\n", "line 3: the header has 2 columns but this row has 3"),
        ("a,b,x\nu,1,2\nv,2\nw,3,4\n", "line 3: the header has 3"),
        ("x,a,x\n1,2,3\n", "2 columns are named 'x'"),
        ("a,x\nu,1\nv,few\n", "line 3: in column 'x', 'few' is not a number"),
        ("x\n1\n#DIV/0!\n2\n", "line 3: in column 'x', '#DIV/0!' is not a number"),
        ("a,x\nu,1_0\n", "not a number"),
        ("a,x\nu,NA\n", "line 2: in column 'x', a number is missing"),
        ("a,x\nu,inf\n", "infinite"),
        ("2,5\n3,4\n", "must name the columns"),
        ('a,x\nu,1\nv,"2\nw,3\n', "line 3: a quotation"),
        ("a,x\nu,1\n#2,3\n", "comment or a row"),
        ("a,,x\nu,1,2\n", "column 2 holds '1' but has no name"),
        ("a,x\nu,1\nv,2\nTotal,3\n", "line 4: 'Total' looks like a row of totals"),
        ("x,a\n1,u\n2,v\n3,TOTAL:\n", "line 4: 'TOTAL:' looks like a row of totals"),
        (",x\nTotal,3\nu,1\nv,2\n", "line 2: 'Total' looks like"),
        ("a,x\nu,1\nv,2\nOverall,3\n", "line 4: 'Overall' looks like"),
        ("a,x\nu,1\nv,2\nw,6\nMean,3\nSD,2.6\n", "line 5: 'Mean' looks like"),
        ("a,x\nSD,1\n1,2\n2,3\n3,4\n", "line 2: 'SD' looks like"),
        ("a,x\nu,1\nv,2\nTotal (95% CI),9\nw,4\n", "line 4: 'Total .95% CI.' looks like"),
        ("a,x,n\nu,1,5\nv,2,6\nAll studies,3,11\n", "line 4: 'All studies' looks like"),
        ("a,x,n\nu,1,5\nv,2,6\n,3,11\n", "line 4: this looks like"),
        ("a,b,x,n\nu,s,1,5\nu,t,2,6\nv,s,4,7\nv,Total,7,18\n", "line 5: 'Total' looks like"),
        (",x\n1,5\n2,6\n3,9\n4,1\nStd. Dev.,2\n", "line 6: 'Std. Dev.' looks like"),
        ("a,x\nu,1\n\na,x,z\nv,2,1\nw,3,1\ny,4,1\n", "line 1: a table begins here"),
        ('x\n1\n""\n3\n', "line 3: in a table of one column, an empty row"),
        ("x\nNA\n2\n3\n", "line 2: in column 'x', a number is missing"),
        ("a,x\n", "no rows"),
        ("\n\n", "empty"),
        ("a,b\n1,2\n", "no column 'x'"),
    ],
)
def test_the_cause_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_table(text, "t.csv").numbers("x")


@pytest.mark.parametrize(
    "labels", ["low high average", "CR PR PD SD", "DE SE SD", "AML CML ALL", "Total Total Total"]
)
def test_a_label_that_only_resembles_a_statistic_is_data(labels):
    text = "a,x\n" + "".join(f"{label},1\n" for label in labels.split())
    assert parse_table(text, "t.csv").text("a") == labels.split()


def test_a_word_in_a_column_that_does_not_name_the_rows_is_data():
    rows = ["s,Total,20,100,SD", "s,Partial,10,100,", "t,Total,30,150,", "t,Partial,18,150,all"]
    text = "\n".join(["study,arm,r,n,notes", *rows, "u,Partial,5,9,", "u,Other,4,9,"])
    assert len(parse_table(text, "t.csv")) == 6


@pytest.mark.parametrize("label", ["SD", "average"])
def test_a_common_category_is_data_though_some_of_its_rows_are_near_the_mean(label):
    ages = np.random.default_rng(0).normal(60, 10, 900)
    frame = pd.DataFrame({"response": [label, "PR", "PD"] * 300, "age": ages})
    assert len(read_table(frame)) == 900


def test_a_frame_of_one_column_keeps_its_missing_values():
    table = read_table(pd.DataFrame({"x": [1, None, 3]}))
    np.testing.assert_array_equal(table.numbers("x", allow_missing=True), [1, np.nan, 3])


def test_a_data_frames_margin_is_refused():
    frame = pd.DataFrame({"x": [1, 2, 3]}, index=["u", "v", "All"])
    with pytest.raises(InputError, match="row 3: 'All' looks like a row of totals"):
        read_table(frame)


@pytest.mark.parametrize(("cell", "fault"), [("-1", "negative"), ("2.5", "fractional")])
def test_counts(cell, fault):
    with pytest.raises(InputError, match=f"line 3: in column 'n', {cell} is {fault}"):
        parse_table(f"a,n\nu,1\nv,{cell}\n", "t").counts("n")


@pytest.mark.parametrize("text", ['a,n\nu,"1,250"\n', "a;n\nu;1.250\n", "a\tn\nu\t1,250\n"])
def test_a_count_cannot_be_one_and_a_quarter(text):
    assert parse_table(text, "t").counts("n").tolist() == [1250]


@pytest.mark.parametrize("text", ["a,n\nu,1.500\n", "a;n\nu;1,000\n", "a;n\n0,5;1,500\n"])
def test_a_count_that_may_have_decimals_is_not_multiplied(text):
    with pytest.raises(InputError, match=r"fractional|could mean"):
        parse_table(text, "t").counts("n")


def test_missing_values_and_single_columns():
    values = parse_table("a,x\nu,NA\nv,\nw,2\n", "t").counts("x", allow_missing=True)
    np.testing.assert_array_equal(values, [np.nan, np.nan, 2])
    assert parse_table("x\n1,5\n2,25\n", "t").numbers("x").tolist() == [1.5, 2.25]
    assert parse_table("Draws\nx\n1.5\n2\n", "t").numbers("x").tolist() == [1.5, 2]


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
@pytest.mark.parametrize("labelled", [False, True])
def test_long_tables_are_read_exactly_across_blocks(options, labelled, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(500, 3)), columns=list("abc"))
    frame.loc[400, "b"] = np.nan
    frame["chain"] = "first" if labelled else 1.0
    frame.to_csv(tmp_path / "t.csv", **options)
    table = read_table(tmp_path / "t.csv")
    for name in "abc":
        np.testing.assert_array_equal(table.numbers(name, allow_missing=True), frame[name])
    assert len(set(table.text("chain"))) == 1
    with pytest.raises(InputError, match="line 402: in column 'b'"):
        table.numbers("b")


def test_quoted_cells_and_empty_lines_across_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 50)
    table = parse_table("a,x\n" + '"two\nlines of a note",1\n' * 40, "t")
    assert table.text("a") == ["two lines of a note"] * 40
    table = parse_table("a,x\n" + "1,2\n" * 40 + "\n" + "1,2\n" * 40, "t")
    assert (len(table), table.place(79).line) == (80, 82)


def test_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_BYTES", 10_000)
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 10_000))
    with pytest.raises(InputError, match="over the limit"):
        read_table(tmp_path / "t.gz")
