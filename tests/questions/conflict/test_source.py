import numpy as np
import pytest
from helpers import assert_close
from scipy import stats

import evisyn
from evisyn.report.result import answer_of

# By JAGS 4.3.1: the mid-p of each held-out count, and the split of its probability.
PREDICTIVE = [0.1698, 0.01079, 0.1611, 0.01011, 0.03796, 0.2491]
PREDICTIVE += [0.2554, 0.3635, 0.1294, 0.3201, 0.3586, 0.04373]
SPLIT = [0.1698, 0.01047, 0.161, 0.009633, 0.03792, 0.249]
SPLIT += [0.2548, 0.3578, 0.1294, 0.3179, 0.3578, 0.04083]
TRIALS = """model {
  d ~ dnorm(0, 1.0E-4)
  for (i in 1:5) {
    mu[i] ~ dnorm(0, 1.0E-4)
    control[i] ~ dnorm(mu[i], 4)
    treated[i] ~ dnorm(mu[i] + d, 4)
  }
}"""


def checks_of(text, data, sources=None, **options):
    analysis = evisyn.load(text, data, sources=sources)
    result = evisyn.conflict(analysis, method="source", **options)
    return {check.name: check for check in answer_of(result).checks}


def test_hiv_in_pregnancy_matches_jags_and_ranks_studies_2_and_4_first():
    result = evisyn.conflict("example:hiv-pregnancy", nodes="p", method=["source", "split"])
    for check, expected in zip(answer_of(result).checks, PREDICTIVE + SPLIT, strict=True):
        assert_close(check.p, expected, check.mcse)
    assert set(result.conflicts.query("method == 'source'")["name"][:2]) == {"y[2]", "y[4]"}
    assert {"y[2]", "y[4]"} <= set(result.suspected)
    assert (
        answer_of(result).checks[1].direction == 1
        and "y[12]" in answer_of(result).checks[1].opposed
    )


def test_the_sources_that_a_prediction_rests_on_are_the_ones_against_it():
    """Without `total`, the model fits `first` and `second` exactly, so neither is under strain."""
    text = """model {
      for (j in 1:3) { m[j] ~ dnorm(0, 1.0E-4) }
      first ~ dnorm(m[1], 1); second ~ dnorm(m[2], 1); unrelated ~ dnorm(m[3], 1)
      total ~ dnorm(m[1] + m[2], 4)
    }"""
    data = {"first": 0, "second": 0, "unrelated": 0, "total": 5}
    assert set(checks_of(text, data, nodes="total")["total"].opposed) == {"first", "second"}


def test_a_source_can_be_left_out_before_the_checks():
    text = "model { m ~ dnorm(0, 1.0E-6); for (i in 1:4) { y[i] ~ dnorm(m, 1) } }"
    fitted = evisyn.fit(text, {"y": [0, 0, 1, 30]})
    result = evisyn.conflict(fitted, method="source", without="y[4]")
    assert [check.name for check in answer_of(result).checks] == ["y[1]", "y[2]", "y[3]"]
    assert_close(
        answer_of(result).checks[2].p,
        2 * stats.norm.sf(1 / np.sqrt(1.5)),
        answer_of(result).checks[2].mcse,
    )


def test_checks_that_say_little_have_their_p_and_count_in_the_adjustment():
    """Each prediction is the prior's."""
    text = """model {
      m ~ dnorm(0, 1.0E4)
      for (i in 1:12) { y[i] ~ dnorm(m, 1) }
    }"""
    result = evisyn.conflict(text, {"y": [2.2] + [0] * 11}, method="source")
    finding, *others = answer_of(result).ranked
    assert [other.verdict for other in others] == ["weak"] * 11
    assert finding.adjusted == pytest.approx(12 * 2 * stats.norm.sf(2.2), rel=0.01)
    assert not result.flagged


def test_a_count_has_the_mid_p_of_its_beta_binomial():
    text = "model { p ~ dbeta(1, 1); for (i in 1:3) { y[i] ~ dbin(p, n[i]) } }"
    check = checks_of(text, {"y": [30, 20, 6], "n": [100, 100, 10]})["y[3]"]
    law = stats.betabinom(10, 51, 151)
    assert_close(check.p, 2 * law.sf(6) + law.pmf(6), check.mcse)


def test_a_vague_baseline_does_not_hide_a_conflicting_effect():
    control, effect = np.array([50.0, -80, 3, 10, 0]), np.array([1.0, 1.2, 0.9, 1.1, 3.0])
    found = checks_of(TRIALS, {"control": control, "treated": control + effect})
    for i, check in enumerate(found.values()):
        gap = effect[i] - np.delete(effect, i).mean()
        assert_close(check.p, 2 * stats.norm.sf(abs(gap) / np.sqrt(0.5 * 1.25)), check.mcse)
        assert f"mu[{i + 1}]" in check.note


def test_several_numbers_have_the_p_of_their_joint_distance():
    text = """model {
      for (j in 1:2) { m[j] ~ dnorm(0, 1.0E-6) }
      for (i in 1:3) { for (j in 1:2) { y[i, j] ~ dnorm(m[j], 1) } }
    }"""
    check = checks_of(text, {"y": [[0, 0], [1, 1], [3, -1.5]]})["y[3]"]
    assert_close(check.p, stats.chi2.sf((2.5**2 + 2**2) / 1.5, 2), check.mcse)
    assert (check.element, check.direction) == ("y[3,1]", 1)


def test_a_multinomial_of_two_cells_is_a_binomial():
    text = "model { p[1:2] ~ ddirch(a[]); for (i in 1:2) { y[i, 1:2] ~ dmulti(p[], n[i]) } }"
    check = checks_of(text, {"y": [[50, 150], [6, 4]], "n": [200, 10], "a": [1, 1]})["y[2]"]
    law = stats.betabinom(10, 51, 151)
    assert_close(check.p, 2 * law.sf(6) + law.pmf(6), check.mcse)


def test_counts_that_are_each_others_sample_sizes():
    text = """model {
      a ~ dunif(0, 1); b ~ dunif(0, 1)
      tested ~ dbin(a, 1000); positive ~ dbin(b, tested)
      other ~ dbin(b, 400)
    }"""
    data = {"tested": 900, "positive": 90, "other": 56}
    found = checks_of(text, data, {"cascade": ["tested", "positive"]})
    law = stats.betabinom(900, 57, 345)
    assert_close(found["cascade"].p, 2 * law.cdf(90) - law.pmf(90), found["cascade"].mcse)


def test_draws_that_make_a_prediction_invalid_are_left_out():
    text = "model { p ~ dunif(0, 1); x ~ dbin(p, 20); y ~ dbin(2 * p, 30) }"
    check = checks_of(text, {"x": 10, "y": 14})["y"]
    p = np.linspace(0, 0.5, 2001)
    mid = stats.binom.cdf(14, 30, 2 * p) - stats.binom.pmf(14, 30, 2 * p) / 2
    assert_close(check.p, 2 * np.average(mid, weights=stats.beta.pdf(p, 11, 11)), check.mcse)
    assert "invalid" in check.note


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("q ~ dunif(0, 1); y ~ dbin(q, 10000)", "No other source"),
        ("q ~ dunif(0, 1); y ~ dbin(p * q, 10000)", "Nothing else informs q"),
    ],
)
def test_a_source_that_nothing_else_can_predict_is_not_checkable(text, reason):
    model = f"model {{ p ~ dunif(0, 1); x ~ dbin(p, 100); {text} }}"
    check = checks_of(model, {"x": 50, "y": 20})["y"]
    assert check.p is None and reason in check.note


@pytest.mark.parametrize("count", [20, 1000, 5000])
def test_the_edge_of_a_flat_prior_has_its_p_but_is_not_a_conflict(count):
    text = """model {
      p ~ dunif(0, 1); q ~ dunif(0, 1); y ~ dbin(q, 10000); z ~ dbin(p + 0 * q, 100)
    }"""
    result = evisyn.conflict(text, {"y": count, "z": 45}, method="source", nodes="y")
    (row,) = result.conflicts.itertuples()
    assert_close(row.p, 2 * (count + 0.5) / 10001, row.mcse)
    assert row.verdict == "weak" and not result.flagged and "says little" in result.summary()[0]


@pytest.mark.parametrize("seed", [2, 11])
def test_a_p_just_below_the_level_is_not_withheld(seed):
    result = evisyn.conflict("example:hiv-pregnancy", method="source", nodes="y[12]", seed=seed)
    (row,) = result.conflicts.itertuples()
    assert_close(row.p, PREDICTIVE[11], row.mcse)
    assert row.verdict != "weak"


def test_but_an_informative_prior_on_a_bias_can_be_contradicted():
    text = "model { m ~ dflat(); bias ~ dnorm(0, 1); x ~ dnorm(m, 400); y ~ dnorm(m + bias, 400) }"
    check = checks_of(text, {"x": 0, "y": 2.5})["y"]
    assert_close(check.p, 2 * stats.norm.sf(2.5 / np.sqrt(1.005)), check.mcse)


def test_and_so_can_the_limit_of_a_flat_one():
    text = "model { p ~ dunif(0, 1); q ~ dunif(0, 1); x ~ dbin(p, 200); y ~ dbin(p * q, 200) }"
    assert checks_of(text, {"x": 40, "y": 110})["y"].p < 0.001


def test_rare_events_under_a_flat_prior_that_others_barely_narrow():
    text = """model {
      share[1:4] ~ ddirch(a[]); q ~ dunif(0, 1)
      for (j in 1:3) { y[j] ~ dbin(share[j], 800) }
      x ~ dbin(q * share[2], 20)
    }"""
    data = {"y": [5, 30, 8], "x": 1, "a": [1, 1, 1, 1]}
    assert checks_of(text, data, {"survey": ["y"]})["survey"].weak


def test_nor_is_the_corner_of_a_flat_simplex():
    text = """model {
      share[1:4] ~ ddirch(a[]); q ~ dunif(0, 1)
      y[1:4] ~ dmulti(share[], 800); x ~ dbin(q * share[2], 20)
    }"""
    data = {"y": [5, 30, 8, 757], "x": 1, "a": [1, 1, 1, 1]}
    result = evisyn.conflict(text, data, method=["source", "split"])
    assert not result.flagged and not result.suspected


def test_nor_is_a_corner_that_a_second_flat_prior_makes_less_likely_still():
    """A rate of 0.99 suits both sources exactly, so neither may be called a conflict."""
    text = """model {
      share[1:4] ~ ddirch(a[]); rate ~ dunif(0, 1)
      y[1:4] ~ dmulti(share[], 8000); x ~ dpois(1000 * share[1] / (1 - rate))
    }"""
    data = {"y": [50, 150, 50, 7750], "x": 600, "a": [1, 1, 1, 1]}
    result = evisyn.conflict(text, data, method=["source", "split"])
    assert not result.flagged and not result.flagged_nodes and not result.suspected


def test_a_conflict_in_a_difference_shows_though_neither_number_is_informed():
    text = """model {
      for (j in 1:2) { m[j] ~ dunif(0, 10); y[j] ~ dnorm(m[j], 25) }
      gap ~ dnorm(m[1] - m[2], 25)
    }"""
    assert checks_of(text, {"y": [6, 4], "gap": 0}, {"pair": ["y"]})["pair"].p < 0.001


def test_tension_with_a_flat_prior_is_not_blamed_on_other_sources():
    # Only a reporting rate near 1 reconciles the counts, and its prior thinks that unlikely.
    text = """model {
      size ~ dunif(0, 1.0E5); rate ~ dunif(0, 1)
      reported ~ dpois(size * rate); census ~ dpois(size)
    }"""
    result = evisyn.conflict(text, {"reported": 19800, "census": 20000}, method="source")
    row = result.conflicts.set_index("name").loc["census"]
    assert (row["verdict"], result.flagged, result.suspected) == ("prior", [], [])
    assert "rate" in row["note"]


def test_a_censored_time_is_checked_by_its_chance_of_lasting_so_long():
    text = """model {
      rate ~ dgamma(2, 2)
      for (i in 1:20) { t[i] ~ dexp(rate) C(limit[i], ) }
    }"""
    data = {"t": [0.5] * 19 + [np.nan], "limit": [0] * 19 + [2]}
    (check,) = checks_of(text, data, nodes="t[20]").values()
    assert_close(check.p, (11.5 / 13.5) ** 21, check.mcse)


def test_the_zeros_trick_is_not_taken_for_data():
    text = """model {
      m ~ dnorm(0, 0.01)
      for (i in 1:3) { zeros[i] ~ dpois(1000 + pow(x[i] - m, 2) / 2) }
    }"""
    for check in checks_of(text, {"x": [1, 2, 3], "zeros": [0, 0, 0]}).values():
        assert check.p is None and "trick" in check.note
