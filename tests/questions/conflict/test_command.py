import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SIGMAS, cli_json, run_cli
from scipy import stats

import evisyn
from evisyn.inference.settings import Settings
from evisyn.questions.conflict.checks import Check
from evisyn.questions.conflict.on_model import audited
from evisyn.questions.conflict.words import RankedCheck, stated_p
from evisyn.report.result import answer_of


@pytest.fixture(scope="module")
def everything():
    return evisyn.conflict("example:exchangeable-20", workers=2)


def test_every_method_finds_the_planted_conflict(everything):
    table = everything.conflicts
    first = table.groupby("method").head(1)
    assert len(first) == 4 and set(first["name"]) == {"y[3]", "theta[3]"}
    assert (first["p_adjusted"] < 0.05).all()
    assert everything.flagged[0] == "y[3]" and everything.flagged_nodes[0] == "theta[3]"
    assert "y[3] puts theta[3] at 20" in everything.summary()[0]
    assert table.dropna(subset="p")["p"].is_monotonic_increasing
    assert (table["p"].isna() == table["mcse"].isna()).all()
    assert (table[table["p"].isna()]["note"] != "").all()


def test_a_check_depends_neither_on_workers_nor_on_its_companions(everything):
    found = cli_json("conflict", "example:exchangeable-20", "--node", "theta[2]", "--workers", 1)
    (row,) = found["conflicts"]
    assert list(row)[:5] == ["name", "method", "p", "p_adjusted", "mcse"]
    same = everything.conflicts.query("name == 'theta[2]' and method == 'score'")
    assert (row["method"], row["p"]) == ("score", same["p"].item())


def test_the_report_has_every_figure(everything):
    assert list(everything.charts) == ["conflict", "splits", "randomised", "leverage", "graph"]
    assert "Which evidence disagrees" in everything.to_html()


def test_a_p_that_its_error_leaves_open_is_no_conflict():
    rough = Check(name="a", method="score", p=0.01, mcse=0.03)
    assert (RankedCheck(rough, 0.01, 0.01, 1).verdict, stated_p(rough)) == ("", "p < 0.070")


def test_the_example_without_conflict_is_not_flagged():
    assert not evisyn.conflict("example:exchangeable", method=["source", "score"]).flagged


def test_a_failed_refit_gives_null_and_a_warning():
    fitted = evisyn.fit("example:exchangeable")
    failure = {"y[1]": evisyn.SamplingError("It diverged.")}
    found = audited(None, answer_of(fitted), Settings()).finish(failure)
    assert found.tables["conflicts"].rows[0].get("p") is None
    assert "It diverged." in found.warnings[0]


def test_a_network_is_handed_over():
    assert "conflict_measure" in cli_json("conflict", "example:chest-clinic")


def test_a_network_needs_neither_the_sampler_nor_the_bugs_parser():
    script = "import sys, evisyn; evisyn.conflict('example:chest-clinic'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"evisyn.inference.sampler", "evisyn.formats.bugs.parser"} & set(loaded)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--node", "thetta"], "Did you mean theta"),
        (["--node", "theta[9]"], "outside its array"),
        (["--node", "y[1,1]"], "--method source"),
        (["--method", "splt"], "Did you mean split"),
        (["--node", "theta", "--expansion", "big"], "location"),
        (["--method", "source", "--expansion", "tilt"], "only for a score check"),
        (["--direct", "y[1]"], "single node"),
        (["--node", "theta[1]", "--direct", "y[2]"], "does not depend on theta[1]"),
        (["--without", "yy"], "no source called yy"),
        (["--without", "y"], "no observations"),
        (["--finding", "a=1"], "no node called a"),
    ],
)
def test_bad_input_is_named(arguments, message):
    result = run_cli("conflict", "example:exchangeable", *arguments)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.parametrize("replicates", [3, pytest.param(25, marks=pytest.mark.slow)])
def test_a_quick_calibration(replicates):
    path = Path(__file__).parents[3] / "validation" / "conflict.py"
    spec = importlib.util.spec_from_file_location("calibration", path)
    spec.loader.exec_module(simulation := importlib.util.module_from_spec(spec))
    rows = [simulation.replicate(*cell, i) for cell in simulation.CELLS for i in range(replicates)]
    for check in simulation.CHECKS:
        alarms, count = simulation.rate(rows, "null", check)
        # A score check declines about 1 in 250 of these, where its weights collapse.
        assert len(rows) - count <= stats.binom.isf(1e-3, len(rows), 1 / 250)
        assert abs(alarms - 0.05) < SIGMAS * (0.05 * 0.95 / count) ** 0.5
        # The p-values of a calibrated check are uniform.
        mean = sum(row["null"][check] or 0 for row in rows) / count
        assert abs(mean - 0.5) < SIGMAS * (12 * count) ** -0.5
