import numpy as np
import pytest

import evisyn
from evisyn.model.devices import likelihood_trick

AGREEING = {"y": [0.1, 0.2, 0.15, 0.05, 0.12], "s": [0.2] * 5}
MIXTURE = """model {
  share[1:2] ~ ddirch(flat[]); for (k in 1:2) { m[k] ~ dnorm(0, 0.01) }
  for (i in 1:8) { z[i] ~ dcat(share[]); y[i] ~ dnorm(m[z[i]], 1) }
}"""
CLUSTERS = {"y": [-3, -3.5, -2.5, -3, 3, 3.5, 2.5, 3], "flat": [1, 1]}


@pytest.mark.parametrize(
    "trick",
    [
        "z[i] <- 0; z[i] ~ dpois(phi[i]); phi[i] <- 10000 + 0.5 * pow((y[i] - d) / s[i], 2)",
        "o[i] <- 1; o[i] ~ dbern(L[i]); L[i] <- exp(-0.5 * pow((y[i] - d) / s[i], 2)) / 10000",
    ],
)
def test_agreeing_studies_written_as_a_trick_do_not_conflict(trick):
    text = f"model {{ d ~ dnorm(0, 0.001); for (i in 1:5) {{ {trick} }} }}"
    result = evisyn.conflict(text, AGREEING)
    assert result.conflicts["p"].isna().all() and not result.flagged
    assert result.conflicts["note"].str.contains("trick").all()
    assert result.dic[["mean_deviance", "dic"]].isna().all(axis=None)


@pytest.mark.parametrize("name", ["w", "zeros", "ones"])
@pytest.mark.parametrize(
    ("value", "distribution", "expected"),
    [
        (0, "dpois(1000 + a * x[i])", True),
        (0, "dpois(-log(a) + a * x[i])", True),
        (0, "dpois((x[i] - b) * (x[i] - b) / 2)", True),
        (0, "dpois(abs(x[i] - b))", True),
        (0, "dloglik(-a * x[i])", True),
        (1, "dbern(a * exp(-a * x[i]) / 1000)", True),
        (1, "dbern(exp(-pow(x[i] - b, 2)))", True),
        (1, "dbern(pow(a, x[i]) * pow(1 - a, 30 - x[i]))", True),
        (1, "dbin(step(a - b), 1)", True),
        (0, "dpois(a)", False),
        (0, "dpois(a * (1 - c) * x[i] / 1000)", False),
        (0, "dpois(exp(log(x[i]) + b - a))", False),
        (0, "dpois(a * pow(x[i], c) + 1.0E-9)", False),
        (1, "dbern(a)", False),
        (1, "dbern(ilogit(b - a * x[i]))", False),
        (1, "dbern(a * c + (1 - a) * (1 - c))", False),
        (1, "dbern(1 - pow(1 - a, x[i]))", False),
        (1, "dbern(exp(-a * x[i]))", False),
        (2, "dpois(20 + a)", False),
    ],
)
def test_a_trick_is_known_by_its_form_and_not_by_its_name(name, value, distribution, expected):
    text = f"""model {{
      a ~ dunif(0, 1); b ~ dnorm(0, 1); c ~ dunif(0, 1)
      for (i in 1:25) {{ {name}[i] ~ {distribution} }}
    }}"""
    model = evisyn.load(text, {name: [value] * 25, "x": np.arange(1, 26)}).model
    (relation,) = model.stochastic_rows(model.observed)
    assert likelihood_trick(model, relation) == expected


def test_a_real_count_of_zero_can_conflict_whatever_its_name():
    text = "model { rate ~ dgamma(1, 0.01); seen ~ dpois(10 * rate); zeros ~ dpois(rate) }"
    assert "zeros" in evisyn.conflict(text, {"seen": 200, "zeros": 0}, method="source").flagged


def test_labels_that_identify_a_mixture_are_not_evidence():
    model = evisyn.load(MIXTURE, CLUSTERS | {"z": [1, *[None] * 6, 2]}).model
    assert list(model.sources) == [f"y[{i}]" for i in range(1, 9)]
    assert model.drop("y[1]").observed[model.nodes("z[1]")].all()
    assert len(model.source("z[1]+y[1]").nodes) == 2
    result = evisyn.conflict(model, method="source", nodes="y[1]")
    assert result.dic["points"].item() == 8


def test_memberships_that_were_verified_are_evidence():
    model = evisyn.load(MIXTURE, CLUSTERS | {"z": [1, 1, *[None] * 5, 2]}).model
    assert "z[1]+y[1]" in model.sources
    alone = "model { p ~ dunif(0, 1); for (i in 1:5) { z[i] ~ dbern(p) } }"
    assert list(evisyn.load(alone, {"z": [1, None, None, None, None]}).model.sources) == ["z[1]"]
