"""An observation that the compiled model has built in is never half changed."""

import pytest

import evisyn
from evisyn import InputError

MODEL = "model {{ x ~ dpois(2); d ~ dnorm(0, 1); {} }}"
DATA = {"x": 1, "y": 0, "m": [0, 10]}


@pytest.mark.parametrize("change", [{"what_if": "x"}, {"findings": "x=2"}])
@pytest.mark.parametrize(
    ("text", "use"),
    [
        (MODEL.format("y ~ dnorm(d + m[x], 1)"), "index"),
        (MODEL.format("k <- 3 - x; y ~ dnorm(d + m[k], 1)"), "index"),
        (MODEL.format("y ~ dnorm(d + sum(m[1:x]), 1)"), "range"),
        (MODEL.format("for (i in 1:x) { m[i] ~ dnorm(d, 1) }"), "range"),
        (MODEL.format("z <- 2 * x; z ~ dnorm(d, 1)"), "observation z"),
        ("data { z <- log(x) } " + MODEL.format("y ~ dnorm(d + z, 1)"), "data block"),
    ],
)
def test_built_in_values_are_refused(text, use, change):
    with pytest.raises(InputError, match=f"x cannot be changed here.*{use}"):
        evisyn.explain(text, DATA, targets="d", **change)


def test_a_length_does_not_fix_the_values():
    text = "model { d ~ dnorm(0, 1); for (i in 1:length(m)) { m[i] ~ dnorm(d, 1) } }"
    (row,) = (
        evisyn.explain(text, {"m": [0, 1]}, targets="d", findings="m[1]=2").tables["posterior"].rows
    )
    assert abs(row["mean"] - 1) < 4 * row["mcse"]


def test_an_unknown_index_can_be_observed():
    text = "model { x ~ dcat(p[]); d ~ dnorm(0, 1); y ~ dnorm(d + m[x], 1) }"
    data = {"p": [0.5, 0.5], "m": [0, 2], "y": 0}
    (row,) = evisyn.explain(text, data, targets="d", findings="x=2").tables["posterior"].rows
    assert abs(row["mean"] + 1) < 4 * row["mcse"]


def test_two_values_for_one_node_are_refused():
    with pytest.raises(InputError, match="y is given twice, as 3 and as 4"):
        evisyn.explain(MODEL.format("y ~ dnorm(d, 1)"), DATA, targets="d", findings=["y=3", "y=4"])


def test_a_loaded_model_refuses_too():
    model = evisyn.load(MODEL.format("y ~ dnorm(d + m[x], 1)"), DATA).model
    with pytest.raises(InputError, match="x cannot be changed here"):
        model.observe("x", 2)
