"""The cohort states, and random sequences of directives."""

from contextlib import suppress

import numpy as np
import pytest
from helpers import assert_close
from hypothesis import given, settings
from hypothesis import strategies as st

from evisyn import InputError
from evisyn.designs.trial.checks import parse_trial, read_trial
from evisyn.designs.trial.construction import influence_diagram
from evisyn.designs.trial.directives import apply, new_trial, options, undo
from evisyn.designs.trial.estimands import estimands
from evisyn.designs.trial.export import trial_analysis
from evisyn.designs.trial.fits import fit
from evisyn.designs.trial.flow import cohorts
from evisyn.designs.trial.mode import find_mode
from evisyn.designs.trial.outputs import preview
from evisyn.errors import FieldError
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.numerics.convergence import mcse_of_mean

START = new_trial(
    "death", {"name": "E", "n": 400, "events": 60}, {"name": "C", "n": 380, "events": 90}
)
BELIEFS = {
    "rate": ["about 10%, surely under 25%"],
    "retained_effect": ["", "", 0.5, "between 10% and 60%"],
    "odds_ratio_if_lost": ["", 3, "about 1, surely under 4"],
    "sensitivity": [0.9, "about 90%, surely over 80%"],
    "specificity": ["", "about 99%, surely over 97%"],
    "risk_odds_ratio": ["", "between 0.5 and 1"],
    "effect_ratio": [1.1, "between 0.8 and 1.25"],
    "bias": ["about 0.9, surely over 0.7"],
    "weight": ["", "50%"],
    "factor": ["age"], "experimental": ["20%"], "control": ["30%"],
    "odds_ratio": ["between 0.5 and 3"],
    "control_risk": ["", "about 20%, surely under 50%"],
    "baseline_risk": ["10%", "about 15%, surely under 30%"],
    "important_difference": ["1%"], "follow_up_days": ["90"], "years_if_alive": [10],
    "control_is_baseline_care": [True, False], "outcome_is_good": [True, False],
}  # fmt: skip


def random_trial(rng, steps):
    """Permitted directives with random answers. Those with impossible counts are refused."""
    trial = START
    for _ in range(steps):
        cohort = rng.choice(list(cohorts(trial).values()))
        permitted = [o for o in options(trial, cohort.id) if not o.refusal]
        if not permitted:
            continue
        option = rng.choice(permitted)
        if option.removable and rng.random() < 0.3:
            trial = undo(trial, cohort.id, option.directive)
            continue
        names = [field.name for field in option.fields]
        values = {name: rng.choice(BELIEFS[name]) for name in names if name in BELIEFS}
        size = cohort.n or 0
        if "n" in names and (cohort.parent != "trial" or option.directive != "edit"):
            counted = "rate" not in names or rng.random() < 0.9
            size = rng.randint(0, size // 3)
            values |= {"n": size if counted else ""} | (
                {"rate": ""} if counted and "rate" in names else {}
            )
        if "events" in names and rng.random() < 0.7:
            values["events"] = rng.randint(size // 20, size // 3)
        with suppress(InputError):
            trial = apply(trial, cohort.id, option.directive, **values)
    return trial


trials = st.builds(random_trial, st.randoms(use_true_random=True), st.integers(3, 25))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(trials)
def test_permitted_directives_give_a_model_that_fits_and_counts_each_patient_once(trial):
    tree = cohorts(trial)
    for cohort in tree.values():
        sizes = [tree[child].n for child in cohort.children]
        assert not sizes or None in sizes or sum(sizes) == cohort.n
    arms = tree["experimental"], tree["control"]
    for estimand in estimands(trial):
        fitted = fit(trial, estimand, Settings(draws=1000, workers=1))
        evidence = fitted.diagram.of_kind("evidence")
        outcomes = [node for node in evidence if node.id.startswith("events_")]
        assert sum(node.n for node in outcomes) == sum(arm.followed for arm in arms)
        assert sum(node.count for node in outcomes) == sum(arm.events for arm in arms)
        assert find_mode(fitted.diagram.binomial_model()).converged and fitted.diagnostics.reliable
        assert np.isfinite(fitted.values["risk_difference"]).all()
    assert all(row["lower"] < row["median"] < row["upper"] for row in preview(trial).effects)
    assert parse_trial(trial.to_toml()) == trial


@pytest.mark.slow
@settings(max_examples=40, derandomize=True, deadline=None)
@given(trials)
def test_the_compiled_bugs_model_agrees_under_nuts(trial):
    for estimand in estimands(trial):
        draws = fit(trial, estimand, Settings()).values["risk_difference"][None]
        model = trial_analysis(trial, estimand).model
        posterior = sample(model, Settings(workers=1)).completed()
        other = posterior.values(model.nodes("risk_difference"))
        assert_close(
            draws.mean(), other.mean(), mcse_of_mean(draws, 4)[0], posterior.mcse(other)[0]
        )


INDEPENDENT = [
    ("experimental", "withdraw", {"n": 50, "events": 12}),
    ("experimental", "cross_over", {"n": 20}),
    ("experimental", "lose", {"n": 15, "odds_ratio_if_lost": "about 1, surely under 4"}),
    ("control", "cross_over", {"n": 30, "events": 3}),
    ("control", "lose", {"n": 9}),
    ("control", "misclassify", {"sensitivity": "90%"}),
    ("trial", "credibility", {"bias": 0.9}),
    ("trial", "selection", {"effect_ratio": "between 0.8 and 1.25"}),
]


def after(steps):
    trial = START
    for arm, directive, values in steps:
        ids = [
            id
            for id in cohorts(trial)
            if id.startswith(arm) and "withdrew" not in id and "crossed" not in id
        ]
        id = next(
            i for i in ids for o in options(trial, i) if o.directive == directive and not o.refusal
        )
        trial = apply(trial, id, directive, **values)
    return trial


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.permutations(INDEPENDENT), st.integers(2, len(INDEPENDENT)))
def test_the_order_of_independent_directives_does_not_matter(steps, count):
    assert after(steps[:count]) == after([step for step in INDEPENDENT if step in steps[:count]])


def test_vitamin_a_is_built_by_directives_and_undone():
    example = read_trial("example:vitamin-a")
    bare = undo(example, "experimental/withdrew")
    assert estimands(bare) == ["itt"]
    split = apply(bare, "experimental", "withdraw", n="2,419", events="")
    assert estimands(split) == ["itt", "thomas"]
    assert apply(split, "experimental/withdrew", "give_events", events="34") == example
    by_adherers = apply(split, "experimental/continued", "give_events", events=12)
    assert preview(by_adherers) == preview(example)
    assert undo(by_adherers, "experimental/withdrew") == bare


def test_undo_removes_descendants():
    trial = apply(START, "control", "withdraw", n=40)
    trial = apply(trial, "control/withdrew", "lose", n=5, odds_ratio_if_lost=2)
    assert undo(trial, "control/withdrew") == START


@pytest.mark.parametrize(
    ("cohort", "permitted"),
    [
        ("experimental", "give_events misclassify edit"),
        ("experimental/continued", "give_events misclassify"),
        ("experimental/continued/followed", "cross_over give_events misclassify"),
        ("experimental/continued/lost", "edit"),
        ("experimental/withdrew", "lose give_events misclassify edit"),
        ("control", "withdraw cross_over lose give_events misclassify edit"),
    ],
)
def test_the_state_table(cohort, permitted):
    trial = after([INDEPENDENT[0], INDEPENDENT[2]])
    assert [o.directive for o in options(trial, cohort) if not o.refusal] == permitted.split()


def test_refusals_give_their_reason_and_field():
    trial = apply(START, "control", "lose", n=9)
    with pytest.raises(InputError, match="outcomes are unknown"):
        apply(trial, "control/lost", "give_events", events=1)
    for field, values in (
        ("n", {"n": "ten"}),
        ("n", {}),
        ("odds_ratio_if_lost", {"n": 1, "odds_ratio_if_lost": "big"}),
    ):
        with pytest.raises(FieldError) as caught:
            apply(START, "control", "lose", **values)
        assert caught.value.field == field


def test_identical_parameters_are_shown_but_eliminated():
    trial = read_trial("example:metoprolol")
    diagram = influence_diagram(trial, "thomas")
    node = diagram.nodes["study_experimental_withdrew"]
    assert (
        node.label == "study risk of death for patients who withdrew from therapy "
        "in patients assigned to metoprolol"
    )
    assert (node.kind, node.parents) == ("identical", ("risk_control",))
    assert all(diagram.by_level().values())
    assert len(find_mode(diagram.binomial_model()).point) == 3
    assert node.id not in trial_analysis(trial, "thomas").model.variables
