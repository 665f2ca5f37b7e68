"""Events, subsets and what-if in sampled models, against conjugate closed forms."""

from statistics import NormalDist

import numpy as np
import pytest
from helpers import assert_close, cli_json, run_cli
from scipy.special import betainc, rel_entr

import evisyn
from evisyn import InputError
from evisyn.report.result import answer_of

MODEL = "model { d ~ dnorm(0, 0.25); for (i in 1:3) { y[i] ~ dnorm(d, 1 / (s[i] * s[i])) } }"
Y, S = np.array([-0.9, 0.4, -0.3]), np.array([0.5, 0.6, 3.0])
DATA = {"y": Y, "s": S}
ALL = ["y[1]", "y[2]", "y[3]"]
COUNTS = "model { p ~ dbeta(1, 1); r ~ dbin(p, 40); k ~ dbin(p, 20) }"


def exact(sources=ALL, y=Y):
    weights = np.isin(ALL, sources) / S**2
    return NormalDist(weights @ y / (0.25 + weights.sum()), (0.25 + weights.sum()) ** -0.5)


def tipping_value(level):
    """The mean is linear in y[1], and the SD does not depend on it."""
    full = exact()
    return Y[0] + (-NormalDist().inv_cdf(level) * full.stdev - full.mean) * (S[0] / full.stdev) ** 2


@pytest.fixture(scope="module")
def fit():
    return evisyn.fit(MODEL, DATA, targets="d")


@pytest.fixture(scope="module")
def result(fit):
    return evisyn.explain(
        fit, targets=["d < 0", "d"], subsets="all", what_if="y[1]", versus="d > 1"
    )


def rows(result, table, target):
    return [row for row in result.tables[table].rows if row["target"] == target]


def test_leaving_each_source_out(result):
    full, found = exact().cdf(0), {row["finding"]: row for row in rows(result, "findings", "d < 0")}
    for name, row in found.items():
        rest = exact([other for other in ALL if other != name]).cdf(0)
        assert_close(row["probability_without"], rest, row["mcse"])
        assert_close(row["distance"], abs(rest / full - 1), row["distance_mcse"])
        cost = rel_entr([full, 1 - full], [rest, 1 - rest]).sum()
        assert_close(row["cost_of_omission"], cost, row["cost_mcse"])
    assert [found[name]["direction"] for name in ALL[:2]] == ["supports", "opposes"]
    assert found["y[1]"]["important"] and found["y[3]"]["redundant"]
    assert "In favour of d < 0: y[1]" in " ".join(result.summary())


def test_subsets(result):
    found = rows(result, "subsets", "d < 0")
    assert len(found) == 8
    prior = exact([])
    for row in found[1:]:
        given = exact(row["findings"])
        assert_close(row["probability"], given.cdf(0), row["mcse"])
        likelihood = given.cdf(0) / 0.5
        assert_close(row["normalised_likelihood"], likelihood, row["normalised_likelihood_mcse"])
        if 1 - given.cdf(1) > 0.02:
            factor = likelihood / ((1 - given.cdf(1)) / (1 - prior.cdf(1)))
            assert_close(row["bayes_factor"], factor, row["bayes_factor_mcse"])
    for row in rows(result, "subsets", "d"):
        assert_close(row["mean"], exact(row["findings"]).mean, row["mcse"])
        assert bool(row["sufficient"]) <= (row["findings"][:2] == ALL[:2])


def test_what_if(result):
    for target, truth in (("d < 0", lambda d: d.cdf(0)), ("d", lambda d: d.mean)):
        found = rows(result, "what_if", target)
        assert len(found) >= 7
        for row in found:
            assert_close(row["mean"], truth(exact(y=[row["value"], *Y[1:]])), row["mcse"], 1 / 4000)
    (tip,) = result.tables["tipping"].rows
    assert_close(tip["value"], tipping_value(0.5), tip["mcse"])
    assert tip["mcse"] < 0.05


def test_the_search_goes_beyond_the_grid():
    far = evisyn.explain(MODEL, DATA, targets="d < -2.5", what_if="y[1]", values=1)
    (tip,) = far.tables["tipping"].rows
    assert_close(tip["value"], tipping_value(0.5) - 2.5 * (S[0] / exact().stdev) ** 2, tip["mcse"])
    assert "holds in no draw" in " ".join(far.warnings)
    assert [row["redundant"] for row in far.tables["findings"].rows] == [None] * 3


def test_counts_tip_at_a_whole_number_and_stay_in_range():
    data = {"r": 38, "k": 6}
    found = evisyn.explain(COUNTS, data, targets=["p > 0.6", "p > 0.95"], what_if="r", values=2)
    first = max(r for r in range(39) if 1 - betainc(r + 7, 55 - r, 0.6) < 0.5)
    tip, never = found.tables["tipping"].rows
    assert isinstance(tip["value"], int) and abs(tip["value"] - first) <= round(4.5 * tip["mcse"])
    assert np.isnan(never["value"]) and never["searched_to"] == 40


def test_an_improper_prior_gives_no_probability():
    model = "model { d ~ dflat(); y ~ dnorm(d, 1) }"
    tables = evisyn.explain(model, {"y": 1}, targets="d > 0", subsets="all").to_dict()
    assert tables["findings"][0]["probability_without"] is None
    assert [row["normalised_likelihood"] for row in tables["subsets"]] == [None, None]


def test_the_report_draws_every_figure(result):
    assert set(result.charts) >= {"influence", "findings", "subsets", "what_if"}
    assert "d &lt; 0" in result.to_html()


@pytest.mark.parametrize(
    ("event", "holds"),
    [
        ("d<-0.5", lambda d: d < -0.5),
        ("sum(y[1:2]) * d > 0.5^2", lambda d: d < -0.5),
        ("exp(d) ≥ 1", lambda d: d >= 0),
        ("d > y[1] and d < 0", lambda d: (d > -0.9) & (d < 0)),
    ],
)
def test_events_as_people_type_them(fit, event, holds):
    from evisyn.formats.bugs.events import with_events
    from evisyn.model.evaluator import evaluate

    model, nodes = with_events(answer_of(fit).sample.model, [event])
    assert (
        evaluate(model, answer_of(fit).sample.draws, nodes, None)[0] == holds(fit.draws("d"))
    ).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": "dd < 0"}, "no node called dd. Did you mean d"),
        ({"targets": "y < 0"}, "whole array"),
        ({"targets": "y[4] < 0"}, "outside its array"),
        ({"targets": "0 < d < 1"}, "not an event"),
        ({"targets": "d", "versus": "d > 1"}, "compares two events"),
        ({"targets": "d", "what_if": "y"}, r"Choose one of y\[1\]"),
        ({"targets": "d", "what_if": "y[1]=3"}, "LOW:HIGH"),
        ({"targets": "d", "subsets": ["y", "y[1]"]}, "share observations"),
        ({"targets": "d", "level": 95}, "`level=` is 95"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(InputError, match=message):
        evisyn.explain(MODEL, DATA, **options)


def test_subsets_are_bounded_and_say_their_cost_first(tmp_path):
    with pytest.raises(InputError, match=r"2\^12 posteriors"):
        evisyn.explain("example:hiv-pregnancy", subsets="all")
    model = tmp_path / "counts.bug"
    model.write_text(COUNTS)
    arguments = ("explain", model, "--finding=r=30", "--finding=k=6", "--target", "p > 0.6")
    assert run_cli(*arguments, "--subset=all").stderr.startswith("The subsets of 2 sources need 3")
    (row,) = cli_json(*arguments)["posterior"]
    assert_close(row["mean"], 1 - betainc(37, 25, 0.6), row["mcse"])


@pytest.mark.slow
@pytest.mark.parametrize("level", [0.5, 0.975])
def test_the_tipping_error_is_calibrated(level):
    scores = []
    for seed in range(30):
        found = evisyn.explain(
            MODEL, DATA, targets="d < 0", what_if="y[1]", level=level, values=2, seed=seed
        )
        tip = found.tables["tipping"].rows[0]
        scores.append((tip["value"] - tipping_value(level)) / tip["mcse"])
    spread = np.sqrt(np.mean(np.square(scores)))
    print(f"level {level}: root mean square of error over MCSE is {spread:.2f}")
    assert 0.4 < spread < 1 + 4.5 / np.sqrt(2 * len(scores))


def test_a_subset_that_changes_nothing_is_drawn_grey():
    from evisyn.report.style import BLUE, GREY

    model = "model { d ~ dnorm(0, 1); e ~ dnorm(0, 1); y ~ dnorm(d, 1); z ~ dnorm(e, 1) }"
    result = evisyn.explain(model, {"y": -1, "z": 0}, targets="d < 0", subsets="all")
    idle = result.subsets.iloc[2]
    lines = result.plot("subsets").axes[1].lines[:3]
    noise = abs(idle["normalised_likelihood"] - 1) <= 2 * idle["normalised_likelihood_mcse"]
    assert idle["findings"] == ["z"]
    assert [line.get_color() for line in lines[:2]] == [BLUE, BLUE]
    assert (lines[2].get_color() == GREY) == noise


def test_an_unmet_event_has_an_error_and_a_constant_has_none():
    text = "model { a ~ dnorm(0, 1); y ~ dnorm(a, 1); z ~ dnorm(a, 1); zero <- 0 }"
    found = evisyn.explain(text, {"y": 0, "z": 1}, targets=["a > 9", "zero"]).findings
    errors = found.groupby("target")["mcse"]
    assert errors.min()["a > 9"] > 0 == errors.max()["zero"]
