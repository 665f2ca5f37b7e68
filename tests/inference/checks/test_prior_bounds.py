import pytest

import evisyn

SPREAD = """model {
  for (i in 1:length(y)) { y[i] ~ dnorm(theta[i], 25); theta[i] ~ dnorm(mu, pow(sd, -2)) }
  mu ~ dnorm(0, 1.0E-4); sd ~ PRIOR
}"""
TRIALS = """model {
  for (i in 1:5) {
    rc[i] ~ dbin(pc[i], nc[i]); logit(pc[i]) <- mu[i]; mu[i] ~ dnorm(0, 1.0E-4)
    rt[i] ~ dbin(pt[i], nt[i]); logit(pt[i]) <- mu[i] + delta[i]; delta[i] ~ dnorm(d, pow(sd, -2))
  }
  d ~ dnorm(0, 1.0E-4); sd ~ dunif(0, 2)
}"""
APART, ALIKE = {"y": [12, -9, 25]}, {"y": [0.1, 0, 0.05, -0.1, 0, 0.02]}


def warned(text, data):
    return [w for w in evisyn.fit(text, data, workers=1).warnings if "piled" in w]


@pytest.mark.parametrize(
    ("text", "data", "words"),
    [
        ("m ~ dunif(1, 5); y ~ dnorm(m, 4)", {"y": 6}, "upper bound of 5"),
        ("m ~ dunif(1, 5); y ~ dnorm(m, 4)", {"y": 0}, "lower bound of 1"),
        ("m ~ dunif(0, 5); y ~ dnorm(m, 4)", {"y": -3}, "lower bound of 0"),
        ("m ~ dnorm(0, 0.01) T(, 3); y ~ dnorm(m, 1)", {"y": 4}, "upper bound of 3"),
        ("m ~ dunif(0, 0.15); y ~ dbin(m, 100)", {"y": 30}, "upper bound of 0.15"),
        ("m ~ dunif(0, 1); y ~ dnorm(0, pow(m, -2))", {"y": 5}, "upper bound of 1"),
        ("m ~ dunif(0, 2); k ~ dunif(0, 3); y ~ dnorm(m + k, 4)", {"y": 7}, "m at 2 and k at 3"),
    ],
)
def test_a_fit_warns_of_a_chosen_bound(text, data, words):
    (warning,) = warned(f"model {{ {text} }}", data)
    assert words in warning


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("m ~ dunif(0, 1); y ~ dbin(m, 100)", {"y": 0}),
        ("m ~ dunif(0.5, 1); y ~ dbin(m, 100)", {"y": 100}),
        ("m ~ dunif(0, 1); y ~ dbin(0.2 * m, 100)", {"y": 40}),
        ("m ~ dunif(0, 0.2); y ~ dbin(0.9 * m + 0.1 * (1 - m), 500)", {"y": 25}),
        ("m ~ dunif(0, 100); y ~ dbin(m / 100, 50)", {"y": 50}),
        ("m ~ dunif(0, 10); y ~ dpois(100 * m)", {"y": 0}),
        ("m ~ dgamma(1, 0.1); y ~ dnorm(m, 4)", {"y": -3}),
        ("m ~ dunif(1, 5); y ~ dnorm(m, 1.0E-4)", {"y": 6}),
        ("m ~ dunif(1, 1000); y ~ dnorm(m, 4)", {"y": 3}),
        ("m ~ dnorm(0, 1); y ~ dnorm(m, 1) C(3, ); x ~ dnorm(y, 100)", {"x": 2}),
        (
            "m ~ dunif(0, 5); for (i in 1:6) { z[i] ~ dnorm(0, 1); y[i] ~ dnorm(m * z[i], 25) }",
            ALIKE,
        ),
    ],
)
def test_but_not_of_a_natural_bound_or_one_that_the_data_leave_alone(text, data):
    assert not warned(f"model {{ {text} }}", data)


@pytest.mark.parametrize("prior", ["dunif(0, 2)", "dunif(0.001, 2)", "dnorm(0, 1) T(0, )"])
def test_a_spread_may_be_piled_at_zero(prior):
    assert not warned(SPREAD.replace("PRIOR", prior), ALIKE)


def test_the_prior_and_not_the_data_is_blamed_for_a_spread_beyond_its_bound():
    text = SPREAD.replace("PRIOR", "dunif(0, 2)")
    result = evisyn.conflict(text, APART, method=["source", "split"], workers=1)
    verdicts = result.conflicts.set_index("name")["verdict"]
    assert verdicts["y[2]"] == verdicts["y[3]"] == verdicts["theta[3]"] == "prior"
    assert not result.flagged and not result.suspected
    (sentence,) = result.summary()
    assert sentence.startswith("The data conflict with the prior of sd")


def test_an_audit_tells_of_a_bound_though_no_source_stands_out():
    data = {"rc": [13, 27, 11, 32, 8], "nc": [50, 120, 60, 200, 44]}
    data |= {"rt": [48, 1, 9, 190, 1], "nt": [50, 118, 61, 205, 45]}
    result = evisyn.audit(TRIALS, data, targets="d", draws=2000, workers=1)
    said = " ".join(result.summary())
    assert "prior of sd" in said and "No conflict" not in said and "Conflict" not in said
    assert any("upper bound of 2" in warning for warning in result.warnings)


def test_one_source_that_alone_drives_a_parameter_to_its_bound_is_still_in_conflict():
    text = SPREAD.replace("PRIOR", "dunif(0, 2)")
    result = evisyn.conflict(text, {"y": [*ALIKE["y"], 15]}, method="source", nodes="y[7]")
    assert result.flagged == ["y[7]"] and "prior of sd" in result.summary()[0]
