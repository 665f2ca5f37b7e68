"""Trial files, priors in plain terms, and the report."""

import pytest
from helpers import assert_close, cli_json, run_cli
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import evisyn
from evisyn import InputError
from evisyn.designs.beliefs import read_prior
from evisyn.designs.trial.checks import parse_trial
from evisyn.designs.trial.directives import apply
from evisyn.designs.trial.export import trial_analysis
from evisyn.designs.trial.flow import cohorts
from evisyn.formats.kinds import kind_of_file


def text(arm="events = 10", top="", name="drug"):
    return (
        f'outcome = "death"\n{top}\n[control]\nname = "placebo"\nn = 100\nevents = 20\n'
        f"[experimental]\nname = '{name}'\nn = 100\n{arm}\n"
    )


@pytest.mark.parametrize(
    ("arm", "top", "message"),
    [
        ("events = 10\nwithdrew = { n = 101 }", "", "only 100 patients assigned to drug"),
        ("events = 10\nwithdrew = { n = 9, lost = { n = 10 } }", "", "cannot have been lost"),
        ("events = 95\nlost = { n = 10 }", "", "95 events among the 90"),
        ("events = 10\nwithdrew = { n = 20, events = 11 }", "", "do not add up"),
        ("events = 90\nwithdrew = { n = 20, events = 1 }", "", "do not add up"),
        (
            "events = 10\nwithdrew = { n = 20, events = 1 }\ncontinued.events = 8",
            "",
            "do not add up",
        ),
        ("events = 10\nlost = { n = 10, events = 1 }", "", "outcomes are unknown"),
        ("events = 10\nlost = { n = 10 }\nanalysed = 100", "", "imputed_events"),
        ("events = 0\nlost = { n = 100 }", "", "was followed up"),
        ("", "", "Give the number of events"),
        ("events = true", "", "not a number of patients"),
        ("events = 1.000", "", "events: 1.000 could mean 1000 or 1"),
        ("events = 10\nlost = '2.500'", "", "2.500 could mean 2500 or 2.5"),
        ("events = 10\nwithdrew = 2.000", "", "2.000 could mean 2000 or 2"),
        ("events = 0.1", "", "not a number of patients"),
        ("events = 10\nwithdrawn = { n = 1 }", "", "withdrawn is not a known key"),
        ("events = 10", 'design = "Cross-over"', "same patients have both"),
        ("events = 10", "randomized = false", "not randomised"),
        ("events = 10", "version = 2", "version"),
        ("events = 10", "misclassification.sensitivity = 90", "more than 1"),
        (
            "events = 10",
            'misclassification = { sensitivity = "unknown", specificity = 0.9 }',
            "coin",
        ),
        ("events = 10", "patient.important_difference = 1", "100 percentage points"),
        ("events = 10", "priors.odds_ratio = 0.5", "overrule"),
        ("events = 10", "priors.hoped_odds_ratio = 2", "must be a benefit"),
    ],
)
def test_bad_trials_are_refused(arm, top, message, tmp_path):
    (file := tmp_path / "trial.toml").write_text(text(arm, top))
    result = run_cli("trial", file)
    assert result.exit_code == 2
    assert message in result.stderr and "trial.toml" in result.stderr


def test_spellings_give_the_same_trial():
    typed = text('EVENTS = "10"\n"Crossed over" = 5', name=" drug ").replace(
        "[control]", "[Control]"
    )
    assert parse_trial(typed) == parse_trial(text("events = 10\ncrossed_over = { n = 5 }"))


def test_imputed_events_are_subtracted():
    trial = parse_trial(text("events = 25\nanalysed = 100\nimputed_events = 10\nlost = { n = 10 }"))
    followed = cohorts(trial)["experimental/followed"]
    assert (followed.events, followed.n) == (15, 90)


def test_files_round_trip_with_their_version(tmp_path):
    trial = evisyn.read_trial("example:metoprolol")
    evisyn.write_trial(trial, file := tmp_path / "copy.toml")
    assert file.read_text().startswith("version = 1\n")
    assert evisyn.read_trial(file) == trial
    assert kind_of_file(file) == "trial"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(0.001, 0.8), st.floats(0.02, 0.7))
def test_plain_terms_fix_two_quantiles(about, step):
    bound = min(about + step * (1 - about), about * 30)
    prior = read_prior(f"About {about:.9f}, surely under {100 * bound:.7f}%", "proportion")
    assert stats.beta.cdf([about, bound], prior.a, prior.b) == pytest.approx([0.5, 0.975], abs=1e-5)


def test_ratios_and_curves():
    prior = read_prior("between 1/4 and 4", "ratio")
    assert prior.b == pytest.approx(read_prior("about 1, surely over 0.25", "ratio").b)
    assert prior.quantile(0.975) == pytest.approx(4)
    x, density = read_prior("beta(2, 18)", "proportion").curve()
    assert density == pytest.approx(stats.beta.pdf(x, 2, 18))


@pytest.mark.parametrize(
    "words",
    [
        "about 10%, surely under 5%",
        "between 0.05 and 20%",
        "5%-20",
        "1/0",
        "-1",
        "nan",
        "beta(0, 1)",
    ],
)
def test_unclear_priors_are_refused(words):
    with pytest.raises(InputError):
        read_prior(words, "proportion")


def test_a_validation_study_informs_the_sensitivity():
    study = (
        "misclassification = { sensitivity_study = { n = 98, correct = 89 }, specificity = 0.85 }"
    )
    result = evisyn.trial(parse_trial(text(top=study)), draws=1000)
    assert result.parameters.set_index("node")["status"]["sensitivity"] == "learned"
    assert "false positives alone" in result.warnings[0]


def test_results_do_not_depend_on_the_workers():
    one, two = (evisyn.trial("example:vitamin-a", draws=1000, workers=n).to_dict() for n in (1, 2))
    assert one == two


def test_names_stay_text_in_the_report_and_the_model():
    trial = parse_trial(text("events = 10\nlost = { n = 5 }\nwithdrew = { n = 9 }", name="<b>$x^$"))
    result = evisyn.trial(trial, draws=1000)
    assert set(result.charts) == {"effects", "flow", "concerns", "priors", "tipping"}
    assert "<b>$x" not in result.to_html()
    odd = trial.changed(outcome="death\nextra <- 1")
    assert "extra" not in trial_analysis(odd).model.variables


def test_a_model_that_cannot_give_the_counts_says_so():
    # Withdrawals at the control's risk would alone have had about 12 events.
    assert evisyn.trial(parse_trial(text("events = 10\nwithdrew = 60")), draws=1000).warnings == []
    arms = {
        "experimental": {"name": "E", "n": 1000, "events": 5, "withdrew": {"n": 500}},
        "control": {"name": "C", "n": 1000, "events": 200},
    }
    (warning,) = evisyn.trial({"outcome": "death", **arms}, draws=1000).warnings
    assert warning.startswith("Full adherence: the counts contradict")


def test_the_other_questions_work_on_a_trial():
    # With independent arms, knowing one arm's risk removes exactly its beta variance.
    rows = cli_json("voi", "example:metoprolol")["evppi"]
    control = next(row for row in rows if row["parameters"] == ["risk_control"])
    assert_close(control["value"], stats.beta.var(63, 636), control["se"])
    thomas = trial_analysis(evisyn.read_trial("example:vitamin-a"), "thomas")
    checks = evisyn.conflict(thomas).table("conflicts")
    assert (
        checks[checks["name"].str.startswith("death among patients who withdrew")]["p"].min() < 0.01
    )
    assert len(evisyn.explain(thomas).table("findings")) == 4


def test_the_meaning_of_the_outcome_is_not_assumed():
    with pytest.raises(InputError, match="outcome_is_good"):
        parse_trial(text().replace("death", "Clinical cure"))


@pytest.mark.parametrize(
    "outcome",
    [
        *("live-birth", "mRS 0-2 at 90 days", "return home", "primary outcome", "weight loss"),
        *("stroke avoided", "relapse-free", "no relapse", "non-progression", "stable disease"),
        *("disability 0-2", "seizures < 2", "loss of infection", "HIV negative", "Überleben"),
    ],
)
def test_only_a_plain_harm_is_taken_to_be_bad(outcome):
    with pytest.raises(InputError, match="Set outcome_is_good"):
        parse_trial(text().replace("death", outcome))
    stated = text(top="outcome_is_good = true").replace("death", outcome)
    assert parse_trial(stated).outcome_is_good


@pytest.mark.parametrize(
    "outcome",
    [
        *("Deaths", "28-day all-cause mortality", "death from coronary heart disease"),
        *("CV death, non-fatal MI or stroke (at 1 year)", "hearing loss", "re-admission by day 30"),
    ],
)
def test_a_plain_harm_needs_no_direction(outcome):
    assert not parse_trial(text().replace("death", outcome)).outcome_is_good


def test_a_new_outcome_does_not_inherit_the_old_direction():
    trial = parse_trial(text())
    with pytest.raises(InputError, match="Set outcome_is_good"):
        apply(trial, "trial", "edit", outcome="return home")
    good = apply(trial, "trial", "edit", outcome="return home", outcome_is_good=True)
    assert apply(good, "trial", "edit", title="Renamed").outcome_is_good
    assert apply(good, "trial", "edit", outcome="death") == trial


def test_a_point_that_cannot_mark_thousands_is_accepted():
    assert parse_trial(text("events = 10.0")) == parse_trial(text())
    assert parse_trial(text(top="credibility.bias = 1.000")).credibility.bias == 1
