"""What rests on numbers too near 0 or 1 to be stored is refused, and all else is right."""

import numpy as np
import pytest
from helpers import assert_close
from scipy import special

import evisyn


def table(text, **data):
    result = evisyn.fit(f"model {{ {text} }}", data, workers=1)
    return result.posterior.set_index("name"), " ".join(result.warnings)


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ("x ~ dgamma(0.001, 0.001); y ~ dpois(10 * x); lost <- log(x)", None),
        ("x ~ dgamma(0.001, 0.001); w ~ dgamma(0.001, 1); lost <- step(x - w)", None),
        ("x ~ dgamma(0.001, 0.001) T(, 5); lost <- log(x)", None),
        ("x ~ dgamma(0.001, 0.001); lost ~ dnorm(0, x)", None),
        ("x ~ dbeta(0.001, 0.001); lost <- log(x)", 0.5),
        ("x ~ dbeta(0.01, 0.01); y ~ dnegbin(x, 5); lost <- logit(x)", 5.01 / 5.02),
        ("p[1:2] ~ ddirch(c(0.05, 0.05)); x <- p[1]; lost <- log(1 - x)", 0.5),
    ],
)
def test_only_what_depends_on_the_limit_is_refused(text, mean):
    rows, warnings = table(f"{text}; kept <- exp(-x); other ~ dpois(3)", y=0)
    assert np.isnan(rows.loc["lost", ["mean", "median", "lower"]].astype(float)).all()
    assert "lost cannot be given" in warnings
    assert rows.drop("lost")["reliable"].all()
    if mean is not None:
        assert_close(rows["mean"]["x"], mean, rows["mcse"]["x"])


@pytest.mark.parametrize("shape", [0.01, 0.5])
def test_a_logarithm_that_can_be_stored_is_right(shape):
    rows, _ = table(f"x ~ dgamma({shape}, 1); y ~ dpois(9 * x); logged <- log(x)", y=0)
    assert_close(
        rows["mean"]["logged"], special.digamma(shape) - np.log(10), rows["mcse"]["logged"]
    )


def test_chains_that_are_cut_off_are_not_reliable():
    text = "p ~ dbeta(0.01, 0.01); s ~ dbeta(90, 10); y ~ dbin(p * s, 10)"
    with pytest.warns(evisyn.UnreliableWarning, match="posterior of p lies nearer to 0 or 1"):
        assert not table(text, y=9)[0]["reliable"].any()
