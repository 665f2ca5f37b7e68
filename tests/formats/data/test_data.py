"""The same data in every format give the same arrays."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata

import evisyn
from evisyn.errors import InputError
from evisyn.formats.data.reading import read_data

R, N = [[1, 2, np.nan], [4, 5, 6]], [10, 20.5]
FRAME = pd.DataFrame(
    {"study": ["A", "B"], "r[,1]": [1, 4], "r[,2]": [2, 5], "r[,3]": [None, 6], "n": N}
)
TEXTS = {
    "dump.R": 'r <-\nstructure(c(1L, 4L, 2L, 5L, NA, 6L), dim = 2:3)\n"n" <- c(10, 20.5)',
    "old.R": "`r` = structure(.Data = c(1, 4, 2, 5, NA_real_, 6), .Dim = c(2, 3)); n=c(1e1,20.5)",
    "typed.R": "r <- matrix(c(1, 2, NA, 4:6), nrow = 2, byrow = TRUE) # by hand\nn <- c(10, 20.5)",
    "bound.R": "d <- list(r = rbind(c(1, 2, NA), 4:6), n = c(rep(10, 1), 20.5), id = 'A')",
    "dput.txt": "list(r = structure(c(1, 4, 2, 5, NA, 6), .Dim = c(2L, 3L)), n = c(10, 20.5))",
    "frame.R": """r <- array(c(1, 4, 2, 5, NA, 6), c(2, 3), dimnames = list(c("a", "b"), NULL))
        d <- structure(list(n = c(10, 20.5)), class = "data.frame", row.names = c(NA, -2L))""",
    "list.txt": "list(r = structure(.Data = c(1, 2, NA,\n4, 5, 6), .\nDim = 2:3), n = c(10, 20.5))",
    "table.txt": "# title\nr[,1] r[,2] r[ ,3] n[] # x\n1 2 NA 10 # A\n\n4 5\n6 2.05E1\nEND\n",
    "both.dat": "list(n = c(10, 20.5))\nr[,3]\tr[,1]\tr[,2]\r\nNA\t1\t2\r\n6\t4\t5",
    "columns.json": '{"r": [[1, 2, null], [4, 5, 6]], "n": [10, 20.5], "study": ["A", "B"]}',
    "strings.json": '{"r": [[1, 2, "NA"], [4, 5, 6]], "n": [10, 20.5]}',
    "table.csv": FRAME.to_csv(index=False),
    "european.csv": FRAME.to_csv(index=False, sep=";", decimal=","),
}


def check(*inputs):
    values = read_data(inputs, {"r", "n"}).values
    np.testing.assert_array_equal(values["r"], R)
    np.testing.assert_array_equal(values["n"], N)


@pytest.mark.parametrize("name", TEXTS)
def test_text_formats(name, tmp_path):
    (tmp_path / name).write_text(TEXTS[name], encoding="utf-8-sig", newline="")
    check(tmp_path / name)


def test_python_objects():
    check(FRAME)
    check({"r": R}, {"n": pd.Series(N)})
    check({"r": pd.DataFrame(R).astype("Int64"), "n": tuple(N)})
    check({"r": np.ma.masked_equal([[1, 2, -9], [4, 5, 6]], -9), "n": np.array(N)})


def test_capital_letters_in_headings_matter_only_if_a_parameter_could_be_meant():
    text = "model { for (i in 1:2) { r[i] ~ dbin(q[i], n[i]); q[i] <- p[i]; p[i] ~ dbeta(1, 1) } }"
    table = pd.DataFrame({"R": [1, 2], "N": [5, 6], "I": [8, 9]})
    model = evisyn.load(text, table).model
    assert model.data[model.all_nodes(["r", "n"])].tolist() == [1, 2, 5, 6]
    with pytest.raises(InputError, match="rename P to p, or remove it"):
        evisyn.load(text, table.assign(P=0.5))


def test_a_name_whose_length_is_read_may_be_headed_in_capitals():
    text = "model { for (i in 1:length(r)) { r[i] ~ dbin(p, n[i]) } p ~ dbeta(1, length(r)) }"
    model = evisyn.load(text, pd.DataFrame({"R": [1, 2], "N": [5, 6]})).model
    assert model.data[model.all_nodes(["r", "n"])].tolist() == [1, 2, 5, 6]


def test_excel(tmp_path):
    FRAME.to_excel(tmp_path / "d.xlsx", index=False)
    check(tmp_path / "d.xlsx")


def test_r_binary_files(tmp_path):
    counts = np.ma.masked_equal(np.array([[1, 2, -9], [4, 5, 6]], dtype=np.int32), -9)
    rdata.write_rds(tmp_path / "d.rds", {"r": counts, "n": np.array(N)})
    check(tmp_path / "d.rds")
    frame = pd.DataFrame({"n": N, "arm": pd.Categorical(["b", "a"])})
    rdata.write_rda(tmp_path / "d.RData", {"r": np.array(R), "d": frame})
    check(tmp_path / "d.RData")
    assert read_data([tmp_path / "d.RData"]).values["arm"].tolist() == [2, 1]
    rdata.write_rds(tmp_path / "r.rds", np.array(R))
    check(tmp_path / "r.rds", {"n": N})


def test_three_dimensions(tmp_path):
    (tmp_path / "a.txt").write_text(
        "list(a = structure(.Data = c(1, 2, 3, 4, 5, 6, 7, 8), .Dim = c(2, 2, 2)))\n"
        "b[,1,1] b[,1,2] b[,2,1] b[,2,2]\n1 2 3 4\n5 6 7 8\nEND"
    )
    for array in read_data([tmp_path / "a.txt"]).values.values():
        np.testing.assert_array_equal(array, np.arange(1, 9).reshape(2, 2, 2))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.R", "n <- 1\nr <- system('ls')", r"line 2: r uses system\(\), but .* not run"),
        ("d.csv", "1,2\n3,4", "must name the columns"),
        ("d.R", "source('x.R')", "not run as R code"),
        ("d.R", "n <- 1\nn <- 2", "line 2: n is already given in .*line 1"),
        ("d.R", "r <- c(1, 'two')", "r holds 'two'"),
        ("d.R", "r <- c(1, 2", "ends too early"),
        ("d.R", "r <- c(1, , 2)", "syntax error"),
        ("d.R", "r <- structure(1:5, .Dim = c(2, 3))", "5 values, but its dimensions are 2 x 3"),
        ("d.R", "r <- 1:1e12", "limit of 20,000,000"),
        ("d.R", "r <- rep(1:1000, 1e9)", "limit of 20,000,000"),
        ("d.R", "r <- matrix(0, 1e6, 1e6)", "limit of 20,000,000"),
        ("d.R", "r <- " + "c(" * 3000 + "1" + ")" * 3000, "nested more than"),
        ("d.R", "# empty\n", "no data"),
        ("d.txt", "model { y <- 1 }", "looks like a model"),
        ("d.txt", "list(n = 1)\nlist(mu = 0)", "line 2: this is a second list"),
        (
            "d.txt",
            "r[] n[]\n1 2\n3\n4 5\nEND",
            "line 3: the header has 2 columns but this row has 1",
        ),
        ("d.txt", "r[] n[]\n1 2 3\n4\nEND", "line 2: the header has 2 columns but this row has 3"),
        ("d.txt", "r[] n[]\n1 2,5\nEND", "line 2: '2,5' is not a number"),
        ("d.txt", "r[] r[]\n1 2\nEND", "two columns are headed"),
        ("d.txt", "r[,999999,999999]\n1\nEND", "over 20,000,000"),
        ("d.csv", "r,n\n1,2\nx,3", "line 3"),
        ("d.json", '{"r": [[1, 2], [3]]}', "rectangular"),
        ("d.json", '{"r": 1, "r": 2}', "r is given twice"),
        ("d.json", "[" * 100_000, "nested too deeply"),
        ("d.json", '{"r": }', "line 1: not valid JSON"),
        ("d.rds", "not R", "not an R data file"),
        ("d.odc", "CDOo", "Save it as plain text"),
    ],
    ids=lambda value: value[:25],
)
def test_refusals(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_data([tmp_path / name], {"r", "n"})


def test_a_packed_file_is_limited_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr("evisyn.formats.data.r_binary.MAX_BYTES", 10**6)
    (tmp_path / "d.rds").write_bytes(gzip.compress(bytes(2 * 10**6)))
    with pytest.raises(InputError, match="over the limit of 1 MB"):
        read_data([tmp_path / "d.rds"])


@pytest.mark.parametrize("value", [1j, np.datetime64("2020"), {"a": 1}, "many", [1, [2]]])
def test_objects_that_are_not_numbers(value):
    with pytest.raises(InputError, match="r must be a number"):
        read_data([{"r": value}])


@pytest.mark.parametrize(
    "text",
    [
        "Data\nlist(n = c(10, 20.5))",
        "DATA: list(n = c(10, 20.5))",
        "study\tn\tage [y]\nSmith (1990)\t10\t1\nJones [2]\t20.5\t2",
        "study,n\nSmith (n=10),10\nJones,20.5",
    ],
)
def test_titles_and_brackets_in_text_files(text, tmp_path):
    (tmp_path / "d.txt").write_text(text)
    assert read_data([tmp_path / "d.txt"], {"n"}).values["n"].tolist() == N


def test_the_sheets_of_a_workbook_are_read_together(tmp_path):
    def saved(**sheets):
        with pd.ExcelWriter(tmp_path / "d.xlsx") as book:
            for name, frame in sheets.items():
                frame.to_excel(book, sheet_name=name, index=False)
        return tmp_path / "d.xlsx"

    check(saved(arms=FRAME.drop(columns="n"), empty=pd.DataFrame(), sizes=FRAME[["study", "n"]]))
    with pytest.raises(InputError, match=r"sheet new: n is already given in .*sheet old"):
        check(saved(old=FRAME, new=FRAME[["n"]]))
    with pytest.raises(InputError, match=r"no rows .* in the sheet 'notes'"):
        check(saved(arms=FRAME, notes=pd.DataFrame(columns=["Checked"])))


def test_a_function_in_a_workspace_is_passed_over():
    found = read_data([Path(__file__).with_name("workspace-with-function.RData")]).values
    assert {name: values.item() for name, values in found.items()} == {"n": 5}
