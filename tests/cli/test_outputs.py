"""A path that cannot be written is found before the work, and never gives a traceback."""

import os
import subprocess
import sys

import pandas as pd
import pytest
from helpers import run_cli

import evisyn


@pytest.mark.parametrize(
    ("flag", "name"),
    [
        ("--out", "r" * 300 + ".html"),
        ("--save-draws", "d" * 300 + ".nc"),
        ("--out", "/proc/r.html"),
    ],
)
def test_a_hopeless_path_is_refused_before_the_model_is_read(flag, name, tmp_path):
    result = run_cli("fit", tmp_path / "absent.bug", flag, tmp_path / name)
    assert result.exit_code == 2 and "cannot be written" in result.stderr


def test_the_longest_name_that_the_disk_allows_is_written(tmp_path):
    report = tmp_path / ("r" * 245 + ".html")
    assert run_cli("conflict", "example:chest-clinic", "--out", report).exit_code == 0
    assert [path.name for path in tmp_path.iterdir()] == [report.name]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no full device")
def test_a_full_device_is_named_and_the_report_is_still_written(tmp_path):
    command = [sys.executable, "-m", "evisyn", "conflict", "example:chest-clinic"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*command, "--out", tmp_path / "r.html"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 2 and "No space" in done.stderr and "Traceback" not in done.stderr
    assert (tmp_path / "r.html").exists()


@pytest.mark.parametrize("draws", [101, 1002, 1003])
def test_saved_chains_are_of_one_length(draws, tmp_path):
    evisyn.fit("model { p ~ dbeta(3, 7) }", draws=draws).save_draws(tmp_path / "d.csv")
    assert pd.read_csv(tmp_path / "d.csv")[".chain"].value_counts().tolist() == [draws // 4] * 4


def test_sources_take_the_names_that_the_audit_prints(tmp_path):
    (tmp_path / "m.bug").write_text(
        "model { p ~ dbeta(1, 1); for (i in 1:2) { for (k in 1:2) { r[i, k] ~ dbin(p, 9) } } }"
    )
    (tmp_path / "d.json").write_text('{"r": [[1, 2], [3, 4]]}')
    assert "r[1]" in evisyn.load(tmp_path / "m.bug", tmp_path / "d.json").model.sources
    (tmp_path / "a.toml").write_text('model = "m.bug"\ndata = "d.json"\n[sources]\nA = ["r[1]"]')
    model = evisyn.load(tmp_path / "a.toml").model
    assert model.names(model.sources["A"].nodes) == ["r[1,1]", "r[1,2]"]
