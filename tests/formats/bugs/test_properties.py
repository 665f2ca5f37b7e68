"""Any text gives a model, or data, or a clear error."""

import re
from contextlib import suppress

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from jags_models import MODELS

from evisyn.errors import InputError
from evisyn.formats.bugs.compiler import compile_model
from evisyn.formats.data.reading import read_data
from evisyn.inference.reparam.coordinates import sampling_form
from evisyn.inference.stan.engine import Engine
from evisyn.inference.stan.program import lower
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.functions import FUNCTIONS

quick = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=110,
    suppress_health_check=list(HealthCheck),
)
TOKEN = re.compile(r"[\w.]+|<-|%.%|\s+|.")
DATA = {"n": 2, "v": [1, 2, 2], "gap": [1, np.nan], "M": [[2, 1], [1, 2]], "none": []}
NAMES = [*FUNCTIONS, "rank", "ranked", "length", "dim", "rep", "pnorm", "cdf.bin", "deviance"]


def pieces(text):
    return TOKEN.findall(text)


@st.composite
def damaged(draw, texts):
    """A valid text with a few of its pieces swapped for others."""
    parts = pieces(draw(texts))
    others = st.sampled_from([*parts, "", "0", "-1", "1e999", "NA", "0.5", ":", "[]", "()"])
    for _ in range(draw(st.integers(1, 3))):
        parts[draw(st.integers(0, len(parts) - 1))] = draw(others)
    return "".join(parts)


def listed(items, least=0):
    return st.lists(items, min_size=least, max_size=3).map(", ".join)


TERMS = st.recursive(
    st.sampled_from(["0", "1", "2", "0.5", "1e999", "i", "a", "b", "u", "w", *DATA]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/^:<", "%*%", "&&"]), inner),
        st.builds(
            "{}({})".format, st.sampled_from([n for n in NAMES if n[0].isalpha()]), listed(inner)
        ),
        st.builds(
            "{}[{}]".format, st.sampled_from(["w", "a", *DATA]), listed(inner | st.just(""), 1)
        ),
    ),
    max_leaves=5,
)
TARGETS = st.sampled_from(
    ["a", "a[i]", "a[]", "a[i, ]", "a[1:n]", "v[i]", "gap[i]", "gap", "M", "n"]
)
LIMITS = st.sampled_from(["", "", "T({}, )", "I(, {})", "C(0, {})"])
FAMILIES = st.sampled_from([name for name in DISTRIBUTIONS if " " not in name])


@st.composite
def statements(draw):
    target = draw(TARGETS)
    if draw(st.booleans()):
        text = f"{target} <- {draw(TERMS)}"
    else:
        family = draw(FAMILIES)
        args = ", ".join(draw(TERMS) for _ in DISTRIBUTIONS[family].parameters)
        text = f"{target} ~ {family}({args}) {draw(LIMITS).format(draw(TERMS))}"
    return f"for (i in 1:{2 if '[i' in target else 1}) {{ {text} }}"


def check_model(text, data):
    """A model that compiles also has sources, and if continuous, lowers to Stan or says why not."""
    with suppress(InputError):
        model = compile_model(text, data)
        assert all(len(source.nodes) for source in model.sources.values())
        sampled = [r.family.discrete for r in model.stochastic_rows(model.parameters)]
        if sampled and not any(sampled):
            Engine(lower(sampling_form(model)))


@quick
@given(st.text())
def test_any_text_as_a_model(text):
    check_model(text, DATA)


@quick
@given(statements())
def test_any_statement(statement):
    prior = "u ~ dexp(1); b <- 2 * u; for (j in 1:2) { w[j] ~ dnorm(0, 1) }"
    use = "; seen ~ dnorm(sum(a), 1)" if "{ a" in statement else ""
    check_model(f"model {{ {prior} {statement} {use} }}", DATA | {"seen": 1})


@quick
@given(st.data())
def test_damaged_models(tmp_path, data):
    case = data.draw(st.sampled_from(list(MODELS.values())))
    (tmp_path / "d.txt").write_text(case["data"])
    check_model(data.draw(damaged(st.just(case["model"]))), read_data([tmp_path / "d.txt"]).values)


@quick
@given(st.data())
def test_damaged_data(tmp_path, data):
    case = data.draw(st.sampled_from(list(MODELS.values())))
    (tmp_path / "d.txt").write_text(data.draw(damaged(st.just(case["data"]))))
    with suppress(InputError):
        check_model(case["model"], read_data([tmp_path / "d.txt"]).values)


@quick
@given(
    st.binary() | st.text().map(str.encode),
    st.sampled_from([".R", ".json", ".csv", ".rds", ".xlsx"]),
)
def test_any_bytes_as_data(tmp_path, content, suffix):
    (tmp_path / f"d{suffix}").write_bytes(content)
    with suppress(InputError):
        assert all(x.dtype == float for x in read_data([tmp_path / f"d{suffix}"]).values.values())


@settings(quick, max_examples=40)
@given(
    arrays(float, array_shapes(max_dims=4, max_side=3), elements=st.floats(allow_infinity=False))
)
def test_arrays_survive_both_orders(tmp_path, array):
    def written(order):
        return ", ".join(map(repr, array.ravel(order).tolist())).replace("nan", "NA")

    dim = f".Dim = c({', '.join(map(str, array.shape))})"
    (tmp_path / "d.txt").write_text(
        f"r <- structure(c({written('F')}), {dim})\n"
        f"list(bugs = structure(.Data = c({written('C')}), {dim}))"
    )
    for found in read_data([tmp_path / "d.txt"]).values.values():
        np.testing.assert_array_equal(found, array)
