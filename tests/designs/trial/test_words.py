"""What a trial's findings claim, and what life expectancy takes the outcome to cost."""

import pytest
from helpers import assert_close, run_cli

import evisyn
from evisyn import InputError
from evisyn.designs.trial import apply, preview
from evisyn.designs.trial.checks import parse_trial
from evisyn.designs.trial.directives import from_dict
from evisyn.errors import FieldError

LIFE = {"follow_up_days": 365.25, "years_if_alive": 10}


def trial(outcome="death", events=(30, 50), sizes=(400, 405), **more):
    arms = {
        key: {"name": name, "n": n, "events": count}
        for key, name, n, count in zip(
            ("experimental", "control"), ("drug", "placebo"), sizes, events, strict=True
        )
    }
    return from_dict({"outcome": outcome, **arms, **more})


def appraised(*given, **more):
    return evisyn.trial(trial(*given, **more), draws=4000, workers=1)


@pytest.mark.parametrize(
    ("outcome", "is_good", "is_death"),
    [
        *((name, False, True) for name in ("Deaths", "28-day all-cause mortality", "died in ICU")),
        *((name, False, True) for name in ("Mortality, all-cause", "death from any cause")),
        *((name, True, True) for name in ("overall survival (1 year)", "alive at day 28")),
        *((name, False, False) for name in ("non-fatal stroke", "death or stroke", "death/ICU")),
        *((name, False, False) for name in ("death, cancer", "death from MI or stroke", "Tod")),
        *((name, False, False) for name in ("fatal or non-fatal MI", "near death", "survival")),
        *((name, True, False) for name in ("progression-free survival", "graft survival")),
        *((name, True, False) for name in ("alive and independent", "death")),
    ],
)
def test_only_plain_death_needs_no_cost(outcome, is_good, is_death):
    found = preview(trial(outcome, outcome_is_good=is_good, life_expectancy=LIFE))
    assert bool(found.life_expectancy) == is_death


def test_a_file_without_the_cost_gives_all_else_and_asks_for_it():
    result = appraised("non-fatal stroke", life_expectancy=LIFE)
    assert parse_trial(result.trial.to_toml()).life_expectancy.years_if_alive == 10
    assert result.life_expectancy.empty and len(result.effects) == 3
    assert "favours" not in " ".join(result.summary())
    (question,) = result.warnings
    assert question.startswith("How many years") and "years_lost" in question


@pytest.mark.parametrize(
    ("outcome", "is_good", "events"), [("stroke", False, (30, 50)), ("cure", True, (370, 355))]
)
def test_the_gain_is_the_cost_times_the_difference_in_risk(outcome, is_good, events):
    life = LIFE | {"years_lost": 2, "burden_years": 0.2}
    result = appraised(outcome, events, outcome_is_good=is_good, life_expectancy=life)
    row = result.life_expectancy.iloc[0]
    assert_close(row["gain"], 2 * (51 / 407 - 31 / 402) - 0.2, row["mcse"])
    assert_close(row["control"], 11 - 2 * 51 / 407, 2 * result.risks["mcse"][1])
    assert "the outcome costs 2 years" in result.summary()[-1]
    assert result.summary()[-1].endswith("favours placebo.")


def test_death_under_another_name_costs_all():
    named = trial("Tod", outcome_is_good=False, life_expectancy=LIFE | {"years_lost": " All"})
    assert preview(named) == preview(trial(life_expectancy=LIFE))
    assert parse_trial(named.to_toml()) == named


@pytest.mark.parametrize("cost", [-1, 11, True, "50%", "some", float("nan")])
def test_an_impossible_cost_is_refused(cost):
    with pytest.raises(InputError, match="years"):
        trial("stroke", life_expectancy=LIFE | {"years_lost": cost})


def test_the_form_asks_for_the_cost_and_a_new_outcome_does_not_inherit_it():
    with pytest.raises(FieldError, match="How many years") as caught:
        apply(trial("stroke"), "trial", "life_expectancy", **LIFE)
    assert caught.value.field == "years_lost"
    costed = apply(trial("stroke"), "trial", "life_expectancy", **LIFE, years_lost="2.5")
    assert apply(costed, "trial", "edit", title="Renamed").life_expectancy.years_lost == 2.5
    assert apply(costed, "trial", "edit", outcome="death") == trial(life_expectancy=LIFE)


def test_the_findings_give_the_prior_and_the_answer_without_it():
    plain = appraised(priors={"hoped_odds_ratio": 0.5}).summary()
    assert "prior" not in " ".join(plain)
    result = appraised(priors={"odds_ratio": "about 1, surely over 0.5"})
    first, *_, prior, without = result.summary()
    assert first.startswith("Intention to treat, allowing for your prior beliefs:")
    assert "the odds ratio is about 1 (95% between 0.5 and 2)" in prior
    bare = result.concerns.iloc[0]
    assert_close(bare["mean"], 31 / 402 - 51 / 407, bare["mcse"])
    assert without.startswith("Without your prior") and f"{bare['benefit']:.1%}" in without


@pytest.mark.parametrize("events", [(0, 0), (10, 1000)])
def test_with_nothing_to_compare_no_treatment_is_favoured(events):
    # Uniform priors alone make the smaller arm's risk the less extreme, with probability 99%.
    result = appraised("death", events, (10, 1000), life_expectancy=LIFE)
    first, *rest = result.summary()
    assert "cannot say which is better" in first and "the default prior" in first
    assert not any(words in " ".join(rest) for words in ("favours", "treated", "of benefit"))
    assert result.to_dict()["life_expectancy"][0]["recommended"] is None


def test_no_events_in_one_arm_leave_the_ratio_to_the_prior():
    findings = appraised("death", (0, 12)).summary()
    assert "must be treated" in findings[1]
    assert findings[2].startswith("None of the patients assigned to drug had the outcome")


def test_full_adherence_is_beside_its_caveat_and_not_among_the_findings():
    result = evisyn.trial("example:vitamin-a", draws=1000, workers=1)
    assert "adhere" not in " ".join(result.summary()).lower()
    printed = " ".join(run_cli("trial", "example:vitamin-a", "--workers", 1).stdout.split())
    for text in (printed, result.to_html()):
        assert "thomas" not in text.lower()
        assert "do not rely on the full-adherence rows: the outcome occurred in 1.41%" in text
    assert list(result.probabilities["estimand"]) == ["itt", "complier", "thomas"]
