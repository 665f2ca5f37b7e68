import gzip
import warnings

import numpy as np
import pytest
from helpers import public_file
from numpy.testing import assert_allclose

import evisyn
from evisyn import InputError, read_network
from evisyn.formats.kinds import kind_of_file

# One network in every format. Its table is asymmetric, so that a scrambled order would show.
WET = np.array([[0.99, 0.01], [0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.4, 0.6], [0.05, 0.95]])
FLAT = " ".join(map(str, WET.ravel()))
HUGIN = """% saved by hand; node x { }
net { node_size = (80 40); HR_Desc = "100% {sure}; a = \\"b\\""; }
node rain { label = "Pluie café"; states = ("yes" "no"); }
discrete node hose { states = ("on" "<1/2" "off"); position = (1 2); }
node wet { states = (yes no); }
potential (rain |) { data = (20 80); }
potential (hose) { data = (0.3333 0.3333 0.3333); experience = 10; }
potential (wet | rain hose) {
  data = (((0.99 0.01) % rain=yes hose=on
    (0.9 0.1) (0.8 0.2)) ((0.7 0.3) (0.4 0.6) (5e-2 0.95)));
}
"""
BIF_HEAD = """network "x" { property url = "http://example"; } // a comment
variable rain { type discrete [ 2 ] { yes, no }; property position = (1, 2); }
variable hose { type discrete[3] { on, <1/2, off }; } /* two
lines */ variable "wet" { type discrete [ 2 ] { "yes" "no" }; }
probability ( rain ) { table 0.2, 0.8; }
probability ( hose ) { table 1 1 1; }
"""
BIF = (
    BIF_HEAD
    + """probability ( wet | rain, hose ) { (no, on) 0.7, 0.3; (yes, on) 0.99, 0.01;
(no, off) 0.05, 0.95; default 0.4, 0.6; (yes, <1/2) 0.9, 0.1; (yes, off) 0.8, 0.2; }"""
)
XMLBIF = f"""<?xml version="1.0"?><!DOCTYPE BIF [ <!ELEMENT BIF (NETWORK)*> ]><BIF><NETWORK>
<VARIABLE TYPE="nature"><NAME>rain</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE><NAME>hose</NAME><OUTCOME>on</OUTCOME><OUTCOME>&lt;1/2</OUTCOME><OUTCOME>off</OUTCOME>
</VARIABLE><VARIABLE><NAME>wet</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<DEFINITION><FOR>wet</FOR><GIVEN>rain</GIVEN><GIVEN>hose</GIVEN><TABLE>{FLAT}</TABLE></DEFINITION>
<DEFINITION><FOR>rain</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
<DEFINITION><FOR>hose</FOR><TABLE>1 1 1</TABLE></DEFINITION></NETWORK></BIF>"""
YES_NO = '<state id="yes"/><state id="no"/>'


def xdsl(wet):
    return f"""<smile><nodes><cpt id="rain">{YES_NO}<probabilities>0.2 0.8</probabilities></cpt>
<cpt id="hose"><state id="on"/><state id="&lt;1/2"/><state id="off"/>
<probabilities>1 1 1</probabilities></cpt>{wet}</nodes></smile>"""


def child(kind, body):
    return xdsl(f'<{kind} id="wet">{YES_NO}<parents>rain hose</parents>{body}</{kind}>')


def bif_table(values):
    return BIF_HEAD + f"probability (wet rain hose) {{ table {' '.join(map(str, values))}; }}"


@pytest.fixture
def saved(tmp_path):
    def save(name, text, encoding="utf-8"):
        content = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(content) if ".gz" in name else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.net", HUGIN, "utf-8-sig"),
        ("A.NET.gz", HUGIN.replace("\n", "\r\n"), "latin-1"),
        ("a.oobn", "class c { inputs = ();" + HUGIN.split("\n", 2)[2] + "} % end", "utf-8"),
        ("a.bif.gz", BIF, "utf-8"),
        ("a.bif", bif_table(WET.T.ravel()), "utf-8"),
        ("by-row.bif", bif_table(WET.ravel()), "utf-8"),
        ("a.xml", XMLBIF, "utf-16"),
        ("xml.bif", XMLBIF, "utf-8"),
        ("a.xdsl", child("cpt", f"<probabilities>{FLAT}</probabilities>"), "utf-8"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_every_format_gives_the_same_network(saved, name, text, encoding):
    path = saved(name, text, encoding)
    network = read_network(path)
    assert kind_of_file(path) == "network"
    assert network.states == (("yes", "no"), ("on", "<1/2", "off"), ("yes", "no"))
    assert network.parents == ((), (), (0, 1))
    for found, expected in zip(
        network.tables.values(), ([0.2, 0.8], [1 / 3] * 3, WET), strict=True
    ):
        assert_allclose(found.ravel(), np.ravel(expected))


def test_deterministic_and_noisy_max_nodes(saved):
    results = "<resultingstates>yes yes yes no yes no</resultingstates>"
    table = read_network(saved("a.xdsl", child("deterministic", results))).tables[2]
    assert table[..., 0].tolist() == [[1, 1, 1], [0, 1, 0]]
    # Rain wets with chance 0.8; the hose with 0.5 when at half, 0.3 when off and never when on.
    body = (
        "<strengths>0 1 1 2 0</strengths><parameters>.8 .2 0 1 .5 .5 .3 .7 0 1 .1 .9</parameters>"
    )
    dry = 0.9 * np.outer([0.2, 1], [1, 0.5, 0.7])
    assert_allclose(read_network(saved("a.xdsl", child("noisymax", body))).tables[2][..., 1], dry)
    rows = "(yes, on) .9, .1; (no, on) .2, .8; (yes, <1/2) .5, .5; (yes, off) .7, .3;"
    text = BIF_HEAD + f"probability (wet | rain, hose) {{ property function max; {rows} }}"
    assert_allclose(read_network(saved("a.bif", text)).tables[2][..., 0], dry[::-1])


SUBTYPES = """net {}
node ill { states = ("" ""); subtype = boolean; }
node age { states = ("" "" ""); subtype = interval; state_values = (-infinity 18 65 infinity); }
node dose { states = ("low" "high"); subtype = number; state_values = (0.5 2); }
continuous node x {} continuous node y {}
decision treat { states = ("no" "yes"); } utility cost {}
node cured { states = ("True" "False"); }
potential (ill | age) { data = ((0.9 0.1) (0.7 0.3) (0.4 0.6)); }
potential (age) { data = (0.2 0.5 0.3); } potential (dose) { data = (1 1); }
potential (x) { data = normal (1, 4); }
potential (y | x ill) { data = (normal (-x + 1e-1, 1) normal (2 - 0.5 * x, 9)); }
potential (treat | y) {} potential (cost | treat) { data = (0 -5); }
potential (cured | treat ill) { data = (((1 0) (0.2 0.8)) ((1 0) (0.6 0.4))); }
"""


def test_hugin_subtypes_and_case_files(saved):
    path = saved("a.net", SUBTYPES)
    network = read_network(path)
    assert network.states[:2] == (("false", "true"), ("-inf - 18", "18 - 65", "65 - inf"))
    regression = network.regressions[network.node("y")]
    assert regression.mean.tolist() == [0.1, 2] and regression.variance.tolist() == [1, 9]
    assert regression.slopes[network.node("x")].tolist() == [-1, -0.5]
    case = saved(
        "a.hcs", '% a case\n\nAGE: 65\ndose : 2.0 % mg\r\nx: -1.5\ntreat: #1\ncured: "True"'
    )
    typed = {"age": "65 - inf", "dose": "high", "x": -1.5, "treat": "yes", "cured": True}
    for result in (
        evisyn.explain(path, case, targets="ill=true"),
        evisyn.explain(path, targets="ill", findings=typed),
    ):
        assert result.posterior["probability"][1] == pytest.approx(0.36 / (0.36 + 0.4))
        assert "utility nodes (cost) are set aside" in result.warnings[0]
        assert "treat" in set(result.what_if["finding"]) - set(result.findings["finding"])


def test_a_decision_must_be_set_before_anything_below_it(saved):
    path = saved("a.net", SUBTYPES)
    for question in ({"targets": "cured"}, {"targets": "ill", "findings": ["cured=true"]}):
        with pytest.raises(InputError, match=r"not set.*treat=no\|yes"):
            evisyn.explain(path, **question)
    assert set(evisyn.explain(path, targets="ill").min_max["variable"]) == {"age", "dose", "x", "y"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.net", HUGIN + "instance i : c () {}", "line 12: i is an instance"),
        ("a.net", HUGIN + "temporal t : wet {}", "t is a temporal clone"),
        ("a.net", HUGIN + "function f {}", "f is a function"),
        ("a.net", HUGIN.replace("data = (20 80)", 'model_data = ("x")'), "rain is an equation"),
        ("a.net", HUGIN[:-20], "line 9: expected"),
        ("a.net", HUGIN.replace("(20 80);", "(20 80)"), "line 6: expected"),
        ("a.net", HUGIN.replace("(20 80)", "(0,2 0,8)"), "holds '0,2', not a number"),
        ("a.net", HUGIN.replace("(20 80)", "(1 2 3)"), "rain has 3 numbers"),
        ("a.net", HUGIN.replace("(0.9 0.1)", "(0 0)"), "only zeros given rain = yes, hose = <1/2"),
        ("a.net", HUGIN.replace("(0.9 0.1)", "(1.1 -0.1)"), "negative probability"),
        ("a.net", HUGIN.replace("| rain hose", "| rain hoze"), "Did you mean hose"),
        ("a.net", HUGIN.replace("(rain |)", "(rain | wet)"), "cycle"),
        ("a.net", SUBTYPES.replace("-x + 1e-1", "x * x"), "not linear"),
        ("a.net", "", "no nodes"),
        ("a.bif", BIF.replace("default 0.4, 0.6;", ""), "no row given rain = no, hose = <1/2"),
        ("a.bif", BIF.replace("(no, on)", "(no, off)"), "two rows"),
        ("a.bif", BIF.replace("probability ( rain ) { table 0.2, 0.8; }", ""), "no probabilities"),
        ("a.xdsl", child("equation", ""), "wet is an equation node"),
        ("a.xdsl", child("noisyadder", ""), "wet is a noisy-adder"),
        ("a.xdsl", xdsl('<cpt id="t" dynamic="plate"/>'), "t is a node of a dynamic"),
        ("a.xdsl", '<!DOCTYPE smile [<!ENTITY a "b">]><smile>&a;</smile>', "not expanded"),
        ("a.xml", "<html/>", "neither XMLBIF nor"),
        ("a.hkb", "", "binary format"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_refusals(saved, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_network(saved(name, text))


REFUSED = {
    "rhugin__test_oobn.oobn": "temporal clone",
    "toolbox__huginDBNFromAMIDST.oobn": "temporal clone",
    "unbbayes__HarmPotentialST4T3.oobn": "instance",
    "make__Continuous_Test.xdsl": "equation",
    "make__RS_Latch.xdsl": "dynamic",
}


def test_every_public_file_is_read_or_refused_by_name():
    paths = sorted(public_file("networks").glob("*/*"))
    assert len(paths) > 50
    for path in paths:
        if path.suffix == ".cas":
            continue
        if reason := REFUSED.get(path.name, "Netica" * (path.suffix == ".dne")):
            with pytest.raises(InputError, match=reason):
                read_network(path)
        else:
            assert read_network(path).tables


@pytest.mark.parametrize(
    "copies",
    [
        ("bif/alarm.bif.gz", "hugin/agrum__alarm.net"),
        ("bif/asia.bif.gz", "xdsl/make__Asia.xdsl"),
        (
            "bif/hailfinder.bif.gz",
            "xdsl/baylib__Hailfinder2.5.xdsl",
        ),
        ("bif/water.bif.gz", "bif/agrum__Water.bif.gz", "xdsl/make__Water.xdsl"),
        ("bif/pigs.bif.gz", "hugin/toolbox__Pigs.net.gz"),
    ],
    ids=lambda copies: copies[0],
)
def test_copies_in_different_formats_agree(copies):
    def families(network):
        found = {}
        for node, table in network.tables.items():
            names = [network.names[member].lower() for member in (*network.parents[node], node)]
            found[names[-1], *sorted(names)] = table.transpose(np.argsort(names))
        return found

    first, *others = (families(read_network(public_file(f"networks/{name}"))) for name in copies)
    for other in others:
        assert other.keys() == first.keys()
        for family, table in first.items():
            assert_allclose(other[family], table, atol=1e-4, err_msg=str(family))


@pytest.mark.parametrize("name", ["alarm", "hailfinder"])
def test_xmlbif_is_read_as_pyagrum_reads_it(name):
    """These two copies list their parents reversed, so they differ from the other formats'."""
    with warnings.catch_warnings(action="ignore"):
        pyagrum = pytest.importorskip("pyagrum")
    path = public_file(f"networks/xmlbif/agrum__{name}.bifxml")
    network, peer = read_network(path), pyagrum.loadBN(str(path))
    for node, table in network.tables.items():
        family = [network.names[member] for member in (node, *network.parents[node][::-1])]
        assert_allclose(table, peer.cpt(family[0]).reorganize(family).toarray(), atol=1e-5)


def test_xdsl_as_pyagrum_writes_it(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        pyagrum = pytest.importorskip("pyagrum")
    pyagrum.initRandom(1)
    peer = pyagrum.fastBN("a[2]->d[2]<-b[3];c[4]->d;a->e[3]<-b")
    pyagrum.saveBN(peer, str(tmp_path / "peer.xdsl"))
    network = read_network(tmp_path / "peer.xdsl")
    assert len(network.tables) == 5
    for node, table in network.tables.items():
        family = [network.names[member] for member in (node, *network.parents[node][::-1])]
        assert_allclose(table, peer.cpt(family[0]).reorganize(family).toarray(), atol=1e-5)
