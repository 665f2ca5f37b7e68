"""Files, tables and findings whose near misses could be read as something else."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import evisyn
from evisyn import DiscreteNode, GaussianNode, InputError, Network, read_network

HUGIN = """net { }
node ill { states = ("yes" "no"); }
node packs { states = ("" "" ""); subtype = interval; state_values = (0 0 40 inf); }
node fever { states = ("no" "yes"); subtype = boolean; }
node dose { states = ("(0,5]" "(5,10]"); }
potential (packs) { data = (0.1 0.5 0.4); }
potential (ill | packs) { data = ((0.01 0.99) (0.1 0.9) (0.3 0.7)); }
potential (dose | ill) { data = ((0.2 0.8) (0.9 0.1)); }
potential (fever | ill) {
  model_nodes = (); model_data = (and (ill == "yes", 2 >= 1, 1 != 2, 1 < 2));
  data = ((0 1) (1 0));
}
"""
PRIOR = 0.1 * 0.01 + 0.5 * 0.1 + 0.4 * 0.3
LOW_DOSE = PRIOR * 0.2 / (PRIOR * 0.2 + (1 - PRIOR) * 0.9)


@pytest.fixture
def network(tmp_path):
    (tmp_path / "a.net").write_text(HUGIN)
    return read_network(tmp_path / "a.net")


def chance(network, findings, target="ill"):
    return evisyn.explain(network, targets=target, findings=findings).posterior["probability"][0]


def with_test(table):
    ill = DiscreteNode("ill", ["yes", "no"], [0.05, 0.95])
    return Network([ill, DiscreteNode("test", ["yes", "no"], table, ["ill"])])


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        ("packs=0", 0.01),
        ("packs=0.5", 0.1),
        ("packs=40", 0.3),
        ("fever=true", 1),
        ("fever=False", 0),
        ("dose=(0,5]", LOW_DOSE),
        ("dose=(0, 5]", LOW_DOSE),
        ("dose=(1 0)", LOW_DOSE),
    ],
)
def test_findings_name_the_state_meant(network, finding, expected):
    assert chance(network, [finding]) == pytest.approx(expected)


def test_a_mistyped_interval_is_not_a_likelihood(network):
    with pytest.raises(InputError, match=r"dose has no state \[0,5\]"):
        chance(network, ["dose=[0,5]"])


def test_a_missing_semicolon_is_still_an_error(tmp_path):
    (tmp_path / "a.net").write_text(HUGIN.replace("model_nodes = ();", "model_nodes = ()"))
    with pytest.raises(InputError, match="line 10"):
        read_network(tmp_path / "a.net")


def test_early_xmlbif_has_the_own_state_slowest(tmp_path):
    variable = "<VARIABLE><NAME>{}</NAME><VALUE>yes</VALUE><VALUE>no</VALUE></VARIABLE>"
    (tmp_path / "a.xml").write_text(
        f"<BIF><NETWORK>{variable.format('ill')}{variable.format('test')}"
        "<PROBABILITY><FOR>ill</FOR><TABLE>0.15 0.85</TABLE></PROBABILITY><PROBABILITY>"
        "<FOR>test</FOR><GIVEN>ill</GIVEN><TABLE>0.6 0.05 0.4 0.95</TABLE></PROBABILITY>"
        "</NETWORK></BIF>"
    )
    assert_allclose(read_network(tmp_path / "a.xml").tables[1], [[0.6, 0.4], [0.05, 0.95]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[0.9, 0.2], [0.1, 0.8]], "test is transposed"),
        (pd.DataFrame({"yes": [0.9, 0.1], "no": [0.2, 0.8]}, ["yes", "no"]), "test is transposed"),
        ([[0.9, 0.1], [0.02, 0.8]], "test given ill = no sum to 0.82"),
    ],
)
def test_wrong_tables_are_not_rescaled(table, message):
    with pytest.raises(InputError, match=message):
        with_test(table)


def test_counts_and_percentages_are_rescaled():
    assert_allclose(with_test([[18, 2], [20.5, 79.5]]).tables[1], [[0.9, 0.1], [0.205, 0.795]])


def test_an_empty_list_is_no_findings():
    assert chance("example:chest-clinic", [], "bronc") == pytest.approx(0.45)


def test_subsets_of_all(network):
    result = evisyn.explain(network, targets="ill", findings=["packs=1", "dose=#0"], subsets="all")
    assert len(result.subsets) == 4 * 2


def test_a_value_whose_square_overflows_is_refused():
    ill = DiscreteNode("ill", ["yes", "no"], [0.5, 0.5])
    with pytest.raises(InputError, match="too large"):
        chance(Network([ill, GaussianNode("x", [0, 1], 1, ["ill"])]), {"x": 1e200})


def test_states_that_the_tables_rule_out_keep_their_rows():
    network = Network(
        [
            DiscreteNode("start", list("abc"), [0.4, 0, 0.6]),
            DiscreteNode("next", list("abc"), np.eye(3)[[1, 0, 2]], ["start"]),
            DiscreteNode("ill", ["yes", "no"], [[1, 0], [0.3, 0.7], [0.8, 0.2]], ["next"]),
        ]
    )
    result = evisyn.explain(network, targets="ill", findings=["next=c"])
    what_if = result.what_if.query("state == 'yes'")["probability"].astype(float)
    assert_allclose(what_if, [np.nan, 0.3, 0.8])
    with pytest.raises(InputError, match="next = a has probability zero"):
        chance(network, ["next=a"])


def test_explaining_a_network_imports_no_sampler():
    code = (
        "import evisyn, sys; str(evisyn.explain('example:chest-clinic'));"
        "assert not {'scipy', 'lark', 'evisyn.inference.sampler'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_accents_match_however_they_are_composed():
    network = Network([DiscreteNode("fi\u00e8vre", ["\u00e9lev\u00e9e", "non"], [0.2, 0.8])])
    assert chance(network, ["fie\u0300vre=e\u0301leve\u0301e"], "fi\u00e8vre") == 1
