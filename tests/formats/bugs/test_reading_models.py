"""What model text means: syntax, dialects, censoring as evidence, and initial values."""

import numpy as np
import pytest
from helpers import assert_close, cli_json
from scipy import stats

import evisyn
from evisyn.errors import InputError
from evisyn.inference.nuts.starts import starting_points
from evisyn.inference.reparam.coordinates import sampling_form
from evisyn.inference.stan.engine import Engine
from evisyn.inference.stan.program import lower
from evisyn.model.evaluator import Draws, log_densities
from evisyn.report.result import answer_of

X = {"x": [1, 2, 4, 8], "k": 4, "column": [[5], [6]], "M": [[1, 2], [3, 4]]}


def values(text, dialect=None):
    model = evisyn.load(text, X, dialect=dialect).model
    return model.constant_values[model.nodes("y")].tolist()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y <- -2^2 + 2^-1 + 2 ** 3", [4.5]),
        ("y <- 1.0E+1 - 1 - 1 + .5e1 / 5 / 2 + 2L", [10.5]),
        ("y <- 3 \u2013 1 # caf\u00e9\n /* gone\n */ ;;", [2]),
        ("y <- sum(x[3:2]) + prod(x[3:2]) + length(x[3:2])", [1]),
        ("y <- 0 * log(0)", [0]),
        ("y <- inprod2(x[], x[])", [85]),
        ("y <- sum(x, 1, M)", [26]),
        ("y <- c(M, 2:3)", [1, 3, 2, 4, 2, 3]),
        ("y <- M %*% x[1:2] + x[3:4] %*% M", [33, 51]),
        ("y <- x[c(4, 1)] * rep(2, 2)", [16, 2]),
        ("y <- rep(x[1:2], 2)", [1, 2, 1, 2]),
        ("y <- dim(M) + order(c(5, 3))", [4, 3]),
        ("for (i in c(3, 1)) y[i] <- i", [1, 3]),
        ("for (i in 1:2) { for (j in x[1:i]) { y[i, j] <- 10 * i + j } }", [11, 21, 22]),
        ("y[1] <- 1; for (t in 2:3) { y[t] <- x[y[t - 1]] + 1 }", [1, 2, 3]),
        ("model.1 <- 1; in.2 <- 2; for.3 <- 3; T <- 4; y <- model.1 + in.2 + for.3 + T", [10]),
        (
            "a <- k\n var[1] <- a\n data <- var[1]\n for (i in 1:1) {} model <- data\n y <- model",
            [4],
        ),
        ("for (i in 1:2) { y[i] <- column[i] }", [5, 6]),
        ("k ~ dpois(2); y <- deviance(k, k) + 2 * log(density(k, 4))", [0]),
        ("k ~ dpois(2); y <- cumulative(k, 0) / exp(-2)", [1]),
        ("y <- qnorm(pnorm(3, 1, 4), 1, 4) + dbin(1, 0.5, 2)", [3.5]),
    ],
)
def test_expressions(body, expected):
    assert values(f"model {{ {body} }}") == pytest.approx(expected)


@pytest.mark.parametrize(
    "wrapper",
    [
        "%s",
        "{%s}",
        "model\n{%s};",
        "f = function() {%s}",
        "function(){%s}",
        "# it's R\ncat('model {%s}', file = \"m.txt\")",
        "var # sizes\n y; model # c\n{%s}",
        "/* 'model {}' */ %s",
    ],
)
def test_wrappers(wrapper):
    assert values(wrapper % "y <- k") == [4]


@pytest.mark.parametrize(
    ("body", "bugs", "jags"),
    [
        ("y <- sum(x[2:k-1])", 6, 7),
        ("y <- sum(x[1+1:2])", 2, 6),
        ("y <- sum(x[1:2*2])", 15, 10),
        ("y <- trunc(-1.5)", -2, -1),
        ("y <- logdensity.hyper(1, 2, 3, 4, 1)", np.log(1 / 2), np.log(2 / 5)),
    ],
)
def test_an_ambiguous_model_needs_its_dialect(body, bugs, jags):
    text = f"model {{\n{body} }}"
    with pytest.raises(InputError, match=r"line 2: the answer depends .*`dialect="):
        values(text)
    assert values(text, "bugs") == values(text, "OpenBUGS") == pytest.approx([bugs])
    assert values(text, "jags") == pytest.approx([jags])
    assert values(f"model {{ {body}; z <- ranked(x[], 1) }}") == pytest.approx([bugs])
    assert values(f"model {{ {body}; z <- ifelse(k, 1, 2) }}") == pytest.approx([jags])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y <- sum(x[1:k-1])", 7),
        ("y <- sum(x[1:k-1]) ^ 1", 7),
        ("y <- sum(x[2:(k-1)]) + trunc(1.5)", 7),
        ("y <- 1; u ~ dunif(0, 9); z <- trunc(u * k)", 1),
    ],
)
def test_no_question_is_asked_when_one_reading_fails_or_both_agree(body, expected):
    assert values(f"model {{ {body} }}") == [expected]


def test_winbugs_data_decide_the_dialect(tmp_path):
    (tmp_path / "d.txt").write_text("list(k = 4)\nx[]\n1\n2\n4\n8\nEND")
    model = evisyn.load("model { y <- sum(x[2:k-1]) }", tmp_path / "d.txt").model
    assert (model.dialect, model.constant_values[model.nodes("y")]) == ("bugs", 6)


def test_fractional_counts_are_for_bugs_only():
    text = "model { r ~ dbin(p, 10); p ~ dbeta(1, 1) }"
    assert "not whole numbers" in evisyn.load(text, {"r": 0.5}).model.notes[0]
    row = evisyn.fit(text, {"r": 2.3}, dialect="bugs", workers=1).posterior.iloc[0]
    assert_close(row["mean"], 3.3 / 12, row["mcse"])
    for value, dialect in ((0.5, "jags"), (2.3, None)):
        with pytest.raises(InputError, match="whole number"):
            evisyn.load(text, {"r": value}, dialect=dialect)
    with pytest.raises(InputError, match="must be bugs or jags"):
        evisyn.load(text, dialect="stan")


PRIOR = "model { m ~ dnorm(0, 1); for (i in 1:2) { %s } }"
CENSORED = [
    (PRIOR % "y[i] ~ dnorm(m, 1) I(c[i], )", {}),
    (PRIOR % "y[i] ~ dnorm(m, 1) C(c[i], )", {}),
    (PRIOR % "y[i] ~ dnorm(m, 1); over[i] ~ dinterval(y[i], c[i])", {"over": [1, 1]}),
]


@pytest.mark.parametrize(("text", "more"), CENSORED)
def test_a_censored_value_is_evidence_that_can_be_dropped(text, more):
    model = evisyn.load(text, {"y": [1, None], "c": [0, 2], **more}).model
    assert list(model.sources) == ["y[1]", "y[2]"]
    assert model.names(np.flatnonzero(model.parameters)) == ["m"]
    at = Draws(model.nodes("m"), np.array([[0.3]]))
    assert log_densities(model, at, model.source("y[2]").nodes) == pytest.approx(
        stats.norm.logsf(1.7)
    )
    assert len(model.source("y").nodes) == 2
    without = model.drop("y[2]")
    for row in answer_of(evisyn.fit(without, targets=["m", "y[2]"], workers=1)).rows:
        assert_close(row["mean"], 0.5, row["mcse"])
    restored = answer_of(evisyn.fit(without.weight("y[2]", 1), workers=1)).sample
    assert restored.values(model.nodes("y[2]")).min() >= 2


def test_a_named_source_includes_its_censored_values():
    data = {"y": [1, None], "c": [0, 2]}
    model = evisyn.load(CENSORED[0][0], data, sources={"Trial": ["y"]}).model
    assert not model.drop("Trial").observed.any()


def test_limits_on_a_fixed_prior_are_not_evidence():
    model = evisyn.load("model { s ~ dnorm(0, 1) I(0, ); y ~ dnorm(0, s) }", {"y": 1}).model
    assert list(model.sources) == ["y"]


def test_an_observation_bounds_its_unknown_limit():
    text = "model { top ~ dunif(0, 4); y ~ dunif(0, 10) T(, top) }"
    row = answer_of(evisyn.fit(text, {"y": 2}, workers=1)).rows[0]
    assert_close(row["mean"], 2 / np.log(2), row["mcse"])


def test_flat_priors_that_order_each_other_are_uniform_on_the_triangle():
    text = "model { a ~ dflat() T(0, b); b ~ dflat() T(a, 3); y ~ dnorm(a, 1e-12) }"
    rows = answer_of(evisyn.fit(text, {"y": 0}, targets=["a", "b"], workers=1)).rows
    for row, truth in zip(rows, (1, 2), strict=True):
        assert_close(row["mean"], truth, row["mcse"])


def test_an_offset_of_log_zero():
    text = """model { for (i in 1:2) { y[i] ~ dpois(m[i]); log(m[i]) <- log(E[i]) + b }
        b ~ dflat(); rate <- exp(b) }"""
    row = answer_of(evisyn.fit(text, {"y": [0, 6], "E": [0, 2]}, targets="rate", workers=1)).rows[0]
    assert_close(row["mean"], 3, row["mcse"])


TWO = "model { a ~ dlogis(0, 1); b[1] <- 0; b[2] ~ dexp(1); y ~ dnorm(a * b[2], 1) }"


def test_chains_start_at_the_initial_values():
    inits = [{"a": 30, "b": [None, 2]}, {"a": -30, ".RNG.name": "base::Wichmann-Hill"}]
    form = sampling_form(evisyn.load(TWO, {"y": 1}, inits=inits).model)
    points = starting_points(form, Engine(lower(form)), 4, np.random.default_rng(0))
    a, b = form.original_draws(form.from_free(points)).values
    assert a == pytest.approx([30, -30, 30, -30], abs=0.02)
    assert b == pytest.approx([2, 1, 2, 1], rel=0.02)


def test_initial_values_on_the_command_line(tmp_path):
    files = {"m.bug": TWO, "d.R": "y <- 1", "i.txt": "list(a = 1, b = c(NA, -5))\nlist(a = 2)"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    inputs = tmp_path / "m.bug", tmp_path / "d.R", "--inits", tmp_path / "i.txt"
    assert len(cli_json("fit", *inputs, "--draws", 400)["posterior"]) == 2


@pytest.mark.parametrize(
    ("inits", "message"), [({"aa": 1}, "Did you mean a"), ({"b": 1}, "b is a vector of length 2")]
)
def test_bad_initial_values(inits, message):
    with pytest.raises(InputError, match=message):
        evisyn.load(TWO, {"y": 1}, inits=inits)


@pytest.mark.parametrize(
    "text",
    [
        "model;\n{\n y ~ dnorm(0, 1) T(0, )\n}",
        "model half;\n{ y ~ dnorm(0, 1) T(0, ) }",
        "Model { y ~ dnorm(0, 1) T(0, ) }",
        "m <- function() { y ~ dnorm(0, 1);T(0, ) }",
        """library(R2jags)  # {
        inits <- function() { list(y = 1) }
        m <- function() { y ~ dnorm(0, 1) %_% T(0, ) }
        fit <- jags(data, inits, "y", m)""",
    ],
)
def test_ways_of_opening_a_model_and_writing_a_limit(text):
    posterior = answer_of(evisyn.fit(text, workers=1)).sample
    y = posterior.values(posterior.model.nodes("y"))
    assert_close(posterior.mean(y)[0], np.sqrt(2 / np.pi), posterior.mcse(y)[0])


def test_a_stray_brace_does_not_shorten_a_function():
    with pytest.raises(InputError, match="syntax error"):
        evisyn.load("m <- function() { a ~ dnorm(0, 1) }\n y ~ dnorm(a, 1)", {"y": 1})


def test_a_dirichlet_shape_of_zero_fixes_its_element():
    text = """for (s in 1:3) { P[s, 1:3] ~ ddirch(a[s, ]); r[s, 1:3] ~ dmulti(P[s, ], n[s]) }"""
    a, r = np.triu(np.ones((3, 3))), np.array([[6, 3, 1], [0, 4, 2], [0, 0, 5]])
    posterior = answer_of(evisyn.fit(text, {"a": a, "r": r, "n": r.sum(axis=1)}, workers=1)).sample
    found = posterior.values(posterior.model.variables["P"].nodes.ravel())
    expected, free = ((a + r) / (a + r).sum(axis=1)[:, None]).ravel(), [0, 1, 2, 4, 5]
    assert (found[[3, 6, 7, 8]].T == [0, 0, 0, 1]).all()
    for at in free:
        assert_close(posterior.mean(found[[at]])[0], expected[at], posterior.mcse(found[[at]])[0])
