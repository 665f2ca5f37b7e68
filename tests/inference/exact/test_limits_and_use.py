import tracemalloc
from itertools import combinations
from math import log

import numpy as np
import pandas as pd
import pytest
from helpers import cli_json, run_cli

import evisyn
from evisyn import DiscreteNode, GaussianNode, InputError, Network
from evisyn.inference.exact.elimination import Elimination, checkpoint
from evisyn.inference.exact.planning import plan

TWO = ["a", "b"]
NOISY = [[0.9, 0.1], [0.1, 0.9]]
CLINIC = "example:chest-clinic"


@pytest.mark.parametrize("hidden", [False, True])
def test_two_thousand_findings_do_not_underflow(hidden):
    """A thousand on one side come first, so the other side falls far below the smallest float."""
    nodes = [DiscreteNode("h", TWO, [0.3, 0.7]), DiscreteNode("copy", TWO, np.eye(2), ["h"])]
    nodes += [DiscreteNode(f"y{k}", TWO, NOISY, ["copy" if hidden else "h"]) for k in range(2000)]
    findings = {f"y{k}": "a" if k < 1000 else "b" for k in range(2000)}
    result = evisyn.explain(Network(nodes), targets="h=a", findings=findings, subsets="y0")
    assert result.posterior["probability"][0] == pytest.approx(0.3, rel=1e-9)
    assert result.hypotheses["log_evidence"][0] == pytest.approx(1000 * log(0.09), rel=1e-12)
    without = result.findings.query("state == 'a'").set_index("finding")["probability_without"]
    assert without["y0"] == pytest.approx(0.3 / (0.3 + 0.7 * 9), rel=1e-9)
    assert without["y1999"] == pytest.approx(2.7 / (2.7 + 0.7), rel=1e-9)


def test_far_outliers_on_both_sides_cancel():
    nodes = [DiscreteNode("h", TWO, [0.3, 0.7])]
    nodes += [GaussianNode(name, [0, 100], 1, ["h"]) for name in "xy"]
    result = evisyn.audit(Network(nodes), targets="h=a", findings={"x": 0, "y": 100})
    assert result.posterior["probability"][0] == pytest.approx(0.3, rel=1e-9)
    assert result.conflict.measure == pytest.approx(5000 + log(0.21))
    assert np.isfinite(result.findings["cost_of_omission"]).all()


def tangle(roots):
    nodes = [DiscreteNode(f"r{k}", TWO, [0.4, 0.6]) for k in range(roots)]
    pairs = combinations([node.name for node in nodes], 2)
    return Network(
        nodes + [DiscreteNode(a + b, TWO, [NOISY, NOISY[::-1]], [a, b]) for a, b in pairs]
    )


def test_too_large_is_refused_before_anything_is_allocated():
    network = tangle(36)
    with pytest.raises(InputError, match=r"needs about [\d,]+ GB of memory, and 2 GB is allowed"):
        evisyn.explain(network, targets="r0", findings=dict.fromkeys(network.names[36:], "a"))


def test_unobserved_ends_do_not_make_a_network_too_large():
    result = evisyn.explain(tangle(30), targets="r0", findings={"r0r1": "a"})
    assert len(result.min_max) == 2 * (30 + 435 - 2)
    assert result.posterior["probability"][0] == pytest.approx(0.168 / (0.168 + 0.348))


def test_the_memory_forecast_holds():
    network = tangle(18)
    elimination = Elimination(network, (0,), [], also=range(len(network.names)))
    tracemalloc.start()
    elimination.differentiate(range(len(network.names)))
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used <= 8 * elimination.peak(backward=True) <= 2 * used


def test_plans_are_reused_for_other_values_of_the_same_findings():
    evisyn.explain(CLINIC, findings=["smoke=yes", "xray=no"])
    planned = plan.cache_info().misses
    evisyn.explain(CLINIC, findings=["smoke=no", "xray=(0.2 0.4)"])
    assert plan.cache_info().misses == planned


def test_tables_are_matched_by_label():
    frame = pd.DataFrame({"b": [0.9, 0.2], "a": [0.1, 0.8]}, index=["b", "a"])
    network = Network(
        [
            DiscreteNode("y", TWO, frame, ["h"]),
            DiscreteNode("z", TWO, {"b": [0.1, 0.9], "a": [0.8, 0.2]}, ["h"]),
            DiscreteNode("h", TWO, pd.Series({"b": 0.7, "a": 0.3})),
        ]
    )
    assert network.tables[0].tolist() == network.tables[1].tolist() == [[0.8, 0.2], [0.1, 0.9]]
    assert network.tables[2].tolist() == [0.3, 0.7]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--finding", "smok=yes"], "no node smok. Did you mean smoke"),
        (["--finding", "smoke=yse"], "Did you mean yes? There are: yes, no"),
        (["--finding", "smoke"], "NODE=VALUE"),
        (["--finding", "smoke=(1 2 3)"], "needs 2 numbers"),
        (["--finding", "smoke=yes", "--finding", "Smoke=no"], "given twice"),
        (["--versus", "lung"], "needs a state"),
        (["--subset", "lung"], "there is none on lung"),
        (["--variable", "smoke"], "smoke is a finding"),
        (["--importance", "0"], "above 0"),
        (
            [f"--finding={f}" for f in ("smoke=yes", "tub=yes", "xray=no", "either=no")],
            "tub = yes and either = no contradict each other. No smaller set",
        ),
    ],
)
def test_bad_input(arguments, message):
    result = run_cli("explain", CLINIC, *arguments)
    assert result.exit_code == 2 and message in result.stderr


def test_subsets_are_bounded():
    nodes = [DiscreteNode("h", TWO, [0.5, 0.5])]
    network = Network(nodes + [DiscreteNode(f"y{k}", TWO, NOISY, ["h"]) for k in range(25)])
    findings = dict.fromkeys(network.names[1:], "a")
    result = evisyn.explain(network, targets="h", findings=findings)
    assert len(result.subsets) == 2 * 4096 and "only the 12 of the 25" in result.warnings[0]
    with pytest.raises(InputError, match="at most 19"):
        evisyn.explain(network, targets="h", findings=findings, subsets=list(findings))


def test_thresholds_decide_the_roles():
    def roles(*options):
        rows = cli_json("explain", CLINIC, *options)["findings"]
        return {r["finding"]: (r["important"], r["redundant"]) for r in rows if r["state"] == "yes"}

    assert roles()["xray"] == (True, False) and roles()["asia"] == (False, True)
    assert roles("--importance", 0.5, "--sufficiency", 0.2)["xray"] == (False, True)


def test_the_audit_says_what_supports_and_opposes_and_draws_each_analysis():
    result = evisyn.audit(CLINIC)
    text = " ".join(result.summary())
    assert "In favour of bronc = yes: smoke = yes" in text
    assert "Against bronc = yes: dysp = no" in text
    assert len(result.charts) == result.to_html().count("<figure>") == 7


def test_independent_findings_do_not_conflict():
    result = evisyn.conflict(CLINIC, findings={"asia": "yes", "smoke": "no"})
    assert result.measure == 0 and list(result.conflicts["p"]) == pytest.approx([1, 1])


def test_a_gaussian_node_without_variance():
    network = Network(
        [
            DiscreteNode("h", TWO, [0.5, 0.5]),
            GaussianNode("dose", [1, 2], 0, ["h"]),
            GaussianNode("x", 0, 1, slopes={"dose": 1}),
            GaussianNode("twice", 0, 0, slopes={"x": 2}),
        ]
    )
    result = evisyn.audit(network, targets="h=a", findings={"twice": 2})
    assert result.posterior["probability"][0] == pytest.approx(1 / (1 + np.exp(-0.5)))
    assert list(result.evppi["share"]) == pytest.approx([1, 0])
    with pytest.raises(InputError, match="twice has no variance left"):
        evisyn.explain(network, targets="h", findings={"x": 1, "twice": 2})


def test_a_calculation_can_be_stopped_at_any_product():
    calls = []
    with checkpoint.set(lambda: calls.append(None)):
        evisyn.explain(CLINIC)
    assert len(calls) > 20
    left = iter(calls[: len(calls) // 2])
    with pytest.raises(StopIteration), checkpoint.set(lambda: next(left)):
        evisyn.explain(CLINIC)
    assert evisyn.explain(CLINIC).summary()


def test_a_rare_state_that_rose_is_named_unless_a_state_was_chosen():
    def said(target):
        return " ".join(evisyn.explain(CLINIC, targets=target, findings={"xray": "yes"}).summary())

    assert "But tub = yes rose from 0.0104" in said("tub")
    assert "rose from" not in said("tub=no")
