"""What all the commands on a model share: events as targets, and safe output."""

import os
import subprocess
import sys

import pytest
import xarray
from helpers import assert_close, cli_json, run_cli
from scipy import stats

from evisyn.phrases import split_names

MODEL = "model { for (i in 1:2) { r[i] ~ dbin(p[i], n[i]); p[i] ~ dbeta(1, 1) } }"
TRUTH = stats.beta.sf(0.3, 4, 8)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "model.bug").write_text(MODEL)
    (tmp_path / "arms.csv").write_text("r,n\n3,10\n5,12\n")
    return tmp_path / "model.bug", tmp_path / "arms.csv"


@pytest.mark.parametrize("event", ["p[1] > 0.3", "0.3<p[1]", "p[1] / 2 > 0.15"])
@pytest.mark.parametrize("command", ["fit", "explain", "audit", "voi"])
@pytest.mark.parametrize("in_file", [False, True])
def test_every_command_takes_an_event(files, tmp_path, command, event, in_file):
    (analysis := tmp_path / "analysis.toml").write_text(
        f'version = 1\nmodel = "model.bug"\ndata = ["arms.csv"]\ntargets = ["{event}"]\n'
    )
    found = cli_json(command, *([analysis] if in_file else [*files, "--target", event]))
    if command in ("voi", "audit"):
        [row] = found["evpi"]
        assert_close(row["value"], TRUTH * (1 - TRUTH), row["se"])
    if command != "voi":
        row = found["posterior"][0]
        assert row["name"] == event
        assert_close(row["mean"], TRUTH, row["mcse"])


@pytest.mark.parametrize(
    ("event", "message"),
    [("p[1] and p[2] < 0.3", "its own comparison"), ("(0 < p[1]) < 1", "two comparisons")],
)
def test_an_event_that_would_be_misread_is_refused(files, event, message):
    result = run_cli("fit", *files, "--target", event)
    assert result.exit_code == 2 and message in result.stderr


def test_a_comma_inside_an_event_does_not_end_it():
    assert split_names("max(a[1,2], f(b)) < 0, c") == ["max(a[1,2], f(b)) < 0", "c"]


def test_initial_values_are_kept_though_the_data_have_the_same_name(files, tmp_path):
    (inits := tmp_path / "inits" / "arms.csv").parent.mkdir()
    inits.write_text("p\n0.3\n0.4\n")
    assert (
        "one of the inputs"
        in run_cli("fit", *files, "--inits", inits, "--save-draws", inits).stderr
    )


def test_saved_draws_leave_out_events(files, tmp_path):
    run_cli("fit", *files, "--target", "p[1] / 2 > 0.15", "--save-draws", tmp_path / "draws.nc")
    with xarray.open_dataset(tmp_path / "draws.nc", group="posterior") as draws:
        assert list(draws.data_vars) == ["p"]


@pytest.mark.parametrize(("flag", "which"), [("--save-draws", 1), ("--save-stan", 0)])
def test_an_output_never_replaces_an_input(files, flag, which):
    before = files[which].read_text()
    result = run_cli("fit", *files, flag, files[which])
    assert result.exit_code == 2 and "one of the inputs" in result.stderr
    assert files[which].read_text() == before


def test_a_closed_pipe_does_not_lose_the_report(files, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "evisyn", "fit", *files, "--out", tmp_path / "report.html"]
    status = subprocess.run(command, stdout=writing, stderr=writing).returncode
    os.close(writing)
    assert status == 0 and (tmp_path / "report.html").exists()
