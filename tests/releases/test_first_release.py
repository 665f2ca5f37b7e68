"""Programs that follow the docs of 0.1.0 still run, and the files that it wrote open whole."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli_json, run_examples

import evisyn

FIRST = Path(__file__).with_name("first")
FILES = FIRST / "files"
PAGES = (FIRST / "examples.md").read_text("utf-8").split("\n## ")[1:]


@pytest.mark.docs
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.partition("\n")[0])
def test_the_examples_in_its_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page)


@pytest.mark.parametrize("name", ["draws.csv", "draws.nc", "draws.toml"])
def test_saved_draws(name):
    result = evisyn.voi(FILES / name, targets="y")
    assert result.provenance.draws == 100
    assert result.evppi["parameters"].tolist() == [["a[1]"], ["a[2]"]]
    variance = np.var(pd.read_csv(FILES / "draws.csv")["y"], ddof=1)
    assert result.evpi["value"][0] == pytest.approx(variance, rel=0.02)


def test_a_trial_file_with_every_key_loses_none():
    stored = tomllib.loads((FILES / "trial.toml").read_text("utf-8"))
    assert tomllib.loads(evisyn.read_trial(FILES / "trial.toml").to_toml()) == stored
    assert cli_json("trial", FILES / "trial.toml", "--draws", 400)["life_expectancy"]


@pytest.mark.parametrize(
    "name", ["nma/analysis.toml", "trial-models/itt-analysis.toml", "antiviral/analysis.toml"]
)
def test_analysis_files(name):
    stored = tomllib.loads((FILES / name).read_text("utf-8"))
    analysis = evisyn.load(FILES / name)
    read = analysis.file.model_dump(exclude_unset=True)
    assert read.keys() == stored.keys()
    assert set(stored.get("sources", ())) <= set(analysis.model.sources)
    assert [study["name"] for study in read.get("study", ())] == [
        study["name"] for study in stored.get("study", ())
    ]
    assert evisyn.fit(analysis, draws=400).reliable


def test_a_diagnosis_file():
    stored = tomllib.loads((FILES / "strongyloides.toml").read_text("utf-8"))
    bugs = evisyn.diagnose(FILES / "strongyloides.toml", draws=2000).bugs
    shapes = stored["priors"]["stool"]["sensitivity"].removeprefix("beta(").removesuffix(")")
    assert f"dbeta({shapes})" in bugs
