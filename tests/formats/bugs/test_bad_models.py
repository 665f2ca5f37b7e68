"""Bad models and impossible data are refused by file, line, element and value."""

import numpy as np
import pytest
from helpers import run_cli

import evisyn
from evisyn.errors import InputError
from evisyn.formats.bugs import limits

LOOP = "for (i in 1:3) {\n%s\n}"
P = "\np ~ dbeta(1, 1)"
CASES = [
    ("x ~ dnorm(0, 1)\ny <- x +* 2", {}, "line 2: syntax error at '*'"),
    ("x ~ dnorm(0, 1 # )\n\ny ~ dnorm(x, 1)", {}, "line 1: a bracket that opens on this line"),
    ("b[1:2] ~ car.normal(a[], w[], n[], 1)", {}, "car.normal belongs to an add-on"),
    ("x ~ dnorm(0, 1", {}, "syntax error at '}'"),
    ("if (a) { x <- 1 }", {}, "no if or while"),
    (
        "s ~ dexp(1)\ny ~ dnorm(0,\n sd = s)",
        {},
        r"line 3: named arguments are NIMBLE.*pow\(s, -2\)",
    ),
    ("s ~ dgamma(shape=2, scale=1)", {}, "named arguments are NIMBLE"),
    ("y ~ dnorm(mue, 1)\nmu ~ dnorm(0, 1)", {}, "line 1: mue is neither .* Did you mean mu"),
    ("y ~ dnrom(0, 1)", {}, "no distribution called dnrom. Did you mean dnorm"),
    ("y <- sqr(2)", {}, "no function called sqr. Did you mean sqrt"),
    ("y <- fmin(1, 2)", {}, "no function called fmin"),
    ("y <- dnorm(0, 1)", {}, "write ~ in place of <-"),
    ("sqrt(y) <- 2", {}, "sqrt is not a link function"),
    ("y ~ dnorm(0)", {}, r"takes 2 argument\(s\) \(mean, precision\), but was given 1"),
    ("a <- b + 1\nb ~ dnorm(a, 1)", {}, "cycle: . depends on . depends on ."),
    (LOOP % "x[i] <- x[4 - i]", {}, r"line 2: .* cycle: x\[1\] depends on x\[3\]"),
    (LOOP % "y[i] ~ dnorm(x[i + 1], 1)", {"x": [1, 2, 3]}, r"x\[4\] is out of range.* i = 3"),
    (LOOP % "y[i] ~ dnorm(x[g[i]], 1)", {"x": [1], "g": [1, 1.5, 1]}, "whole number, but is 1.5"),
    (LOOP % "y[i] ~ dnorm(x[i], 1)", {"x": [1, None, 3]}, r"y\[2\] needs x\[2\]"),
    (LOOP % "y ~ dnorm(0, 1)", {}, "y is defined more than once. It is inside a loop"),
    ("for (i in 1:n) { y[i] <- 1 }\nn ~ dpois(2)", {}, "a limit of i must be fixed by the data"),
    ("y <- 2", {"y": 2}, "y is computed with <- but also given"),
    ("y <- p\ny ~ dnorm(0, 1)" + P, {}, "y is defined by both <- and ~"),
    ("y <- x[1, 2]", {"x": [1, 2]}, "x is a vector of length 2, but is used with 2"),
    ("y[1:3] <- x[]", {"x": [1, 2]}, "length 3, but the right side is a vector of length 2"),
    ("y <- max(x[2:1])", {"x": [1, 2]}, "max is given an empty range"),
    (
        LOOP % "r[i, 2] ~ dbin(p, n[i])" + P,
        {"r": [[0, 1], [0, 12], [0, 1]], "n": [5, 10, 5]},
        r"line 2: r\[2,2\] = 12 .* at most 10 \(n\[2\] = 10",
    ),
    ("r ~ dbin(p, 5)" + P, {"r": -1}, "r = -1 .* whole number, 0 or more"),
    ("r ~ dbin(p, 5)" + P, {"r": 2.3}, "r = 2.3 .* whole number"),
    ("r ~ dbern(p)" + P, {"r": 2}, "r = 2 .* at most 1"),
    ("r ~ dcat(w[])", {"r": 3, "w": [1, 1]}, "r = 3 .* at most 2"),
    ("r[1:2] ~ dmulti(w[], 5)", {"r": [1, 2], "w": [1, 1]}, "must sum to 5"),
    ("y ~ dlnorm(p, 1)" + P, {"y": 0}, "y = 0 .* greater than 0"),
    ("y ~ dnorm(p, 1) T(0, )" + P, {"y": -1}, "y = -1 .* at least 0"),
    ("y ~ dunif(2, 1)", {}, "y has no possible value"),
    ("y ~ dnorm(p, 1) I(2, 1)" + P, {}, "y has no possible value"),
    ("y ~ dnorm(p, 1) I(c, )" + P, {"c": None}, "y needs c"),
    ("y ~ dnorm(p, 1)\nk ~ dinterval(y, 2)" + P, {"y": 1, "k": 1}, "censored value must be NA"),
    ("y ~ dnorm(p, 1)\nk ~ dinterval(y, 2)" + P, {"k": 2}, "k = 2 is impossible"),
    ("y ~ dnorm(0, tau)", {"tau": 0}, "precision of y ~ dnorm is 0"),
    (
        LOOP % "y[i] ~ dnorm(p, w[i])\nw[i] <- 1 / (se[i] * se[i])" + P,
        {"y": [1, 2, 3], "se": [1, -0.5, 1]},
        r"negative standard deviation \(se\[2\] = -0.5",
    ),
    ("y ~ dnorm(p, pow(se, -2))" + P, {"y": 1, "se": -2}, "negative standard deviation"),
    ("y[1:2] ~ dmnorm(m, P)", {"m": [0, 0], "P": [[1, 2], [2, 1]]}, "positive definite"),
    ("y[1:2] ~ ddirch(a)", {"y": [0.5, None], "a": [1, 1]}, "only partly observed"),
    (LOOP % "y[i] ~ dnorm(p, 1)" + P, {"Y": [1, 2, 3]}, "Capital letters matter: rename Y to y"),
]


@pytest.mark.parametrize(("body", "data", "message"), CASES, ids=[case[2][:40] for case in CASES])
def test_refusals(body, data, message):
    with pytest.raises(InputError, match=message.replace("'*'", r"'\*'")):
        evisyn.load(f"model {{ {body} }}", data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "no model in this text"),
        ("model { }", "defines no nodes"),
        ("model { y <- 1 }\nlist(n = 3)", "line 2: this looks like data"),
        ("data { y ~ dnorm(0, 1) } model { z <- y }", "draws y at random"),
        ("var x[3]; model { y <- x[1] }", "x is declared as a vector of length 3, but"),
    ],
)
def test_refusals_of_whole_files(text, message):
    with pytest.raises(InputError, match=message):
        evisyn.load(text, {"x": [1, 2]})


def test_the_command_names_both_files_and_exits_with_2(tmp_path):
    (tmp_path / "m.bug").write_text("model {\n p ~ dbeta(1, 1)\n r ~ dbin(p, n)\n}")
    (tmp_path / "d.R").write_text("n <- 10\nr <- 12\n")
    result = run_cli("fit", tmp_path / "m.bug", tmp_path / "d.R")
    assert result.exit_code == 2 and not result.stdout
    assert "m.bug, line 3: r = 12" in result.stderr and "d.R, line 2" in result.stderr


def test_data_that_no_parameters_could_give():
    with pytest.raises(InputError, match="under which y = 5 is possible"):
        evisyn.fit("model { top ~ dunif(1, 2); y ~ dunif(0, top) }", {"y": 5})


def test_unused_data_are_mentioned():
    model = evisyn.load("model { y ~ dnorm(x, 1) }", {"x": 1, "extra": 2, "label": "a"}).model
    assert model.notes == ("The model does not use these data: extra.",)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("for (i in 1:1e12) { y[i] <- 1 }", "more than 5,000,000 passes"),
        ("for (i in 1:1e4) { for (j in 1:1e4) { y[i, j] <- 1 } }", "passes"),
        ("y[1e9] <- 1", "limit of 5,000,000 nodes"),
        ("y[1e6, 1e6, 1e6, 1e6] <- 1", "limit of 5,000,000 nodes"),
        ("y <- sum(1:1e12)", "spans over"),
        ("y <- sum(rep(1, 1e12))", "rep needs"),
        ("for (i in 1:1e5) { x[i] <- 1; y[i] <- sum(x[] * i) }", "links between nodes"),
        ("y <- " + "exp(" * 5000 + "1" + ")" * 5000, "nested more than 100 deep"),
        ("y <- " + "-" * 5000 + "1", "nested more than 100 deep"),
        ("y <- " + "x[" * 5000 + "1" + "]" * 5000, "nested more than 100 deep"),
        ("for (i in 1:1) {" * 500 + "y <- 1" + "}" * 500, "loops are nested more than 20"),
        ("y[" + "1," * 100 + "1] <- 1", "more than 12 indices"),
        (" " * limits.MAX_TEXT, "over the limit of 2,000,000 characters"),
    ],
    ids=range(13),
)
def test_limits(body, message):
    with pytest.raises(InputError, match=message):
        evisyn.load(f"model {{ {body} }}")


def value(body, name="y", **data):
    model = evisyn.load(f"model {{ {body} }}", data).model
    return model.constant_values[model.nodes(name)]


def test_long_sums_and_long_chains_are_not_deep():
    assert value("y <- 0" + " + 3 - 1" * 1000) == 2000
    chain = "\n".join(f"x{k} <- x{k + 1} + 1" for k in range(500))
    assert value(f"y <- x0\n{chain}\nx500 <- 0") == 500
    assert value("y <- " + "-" * 98 + "1") == 1


def test_the_limit_on_recursion(monkeypatch):
    monkeypatch.setattr("evisyn.model.schedule.MAX_LEVELS", 50)
    body = "y[1] <- 1; for (i in 2:n) { y[i] <- y[i - 1] + 1 }"
    assert value(body, n=51)[-1] == 51
    with pytest.raises(InputError, match="recursion takes more than"):
        value(body, n=52)


def test_a_long_cycle_is_still_a_cycle():
    with pytest.raises(InputError, match="form a cycle"):
        value("\n".join(f"x{k} <- x{(k + 1) % 200} + 1" for k in range(200)))


def test_centring_a_long_vector_takes_linear_work():
    x = np.arange(40_000.0).reshape(-1, 2) ** 0.5
    body = (
        "for (i in 1:20000) { for (j in 1:2) { y[i, j] <- (x[i, j] - mean(x[, j])) / sd(x[, j]) } }"
    )
    np.testing.assert_allclose(value(body, x=x), ((x - x.mean(0)) / x.std(0, ddof=1)).ravel())


def test_names_reach_stan_only_as_safe_identifiers():
    names = ["real", "target", "a.b", "a_b", "x__", "lp__", "row", "exp", "sum", "normal", "f_lpdf"]
    names += ["rep_vector", "select_option", "not_a_number", "pi", "e", "T"]
    priors = "\n".join(f"{name} ~ dlogis(0, 1)" for name in names)
    text = f"model {{ {priors}\n y ~ dnorm({' + '.join(names)} + 0 * exp(exp), 1) }}"
    result = evisyn.fit(text, {"y": 1}, draws=400, workers=1)
    assert set(result.posterior["name"]) == set(names)


def test_observations_past_the_end_of_a_loop_are_mentioned():
    text = "for (i in 2:N) { y[i] ~ dnorm(a * y[i - 1], 1) }; a ~ dnorm(0, 1)"
    assert not evisyn.load(text, {"y": [1, 2, 3, None], "N": 3}).model.notes
    (note,) = evisyn.load(text, {"y": [1, 2, 3, 4, 5], "N": 3}).model.notes
    assert note.endswith("y[4] and 1 more.")


@pytest.mark.parametrize(
    "prior", ["p[1:3] ~ ddirch(c(1, 0, 1))", "p[1] ~ dbeta(1, 1); p[2] <- 0; p[3] <- 1 - p[1]"]
)
@pytest.mark.parametrize(
    ("seen", "r"), [("r[1:3] ~ dmulti(p[], 5)", [1, 1, 3]), ("r ~ dcat(p[])", 2)]
)
def test_a_count_in_an_impossible_category_is_refused(prior, seen, r):
    with pytest.raises(InputError, match="probability is fixed at 0"):
        evisyn.load(f"{prior}; {seen}", {"r": r})
