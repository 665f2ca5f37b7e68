"""A belief is stated once, and every estimand agrees with it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close
from scipy import special, stats

import evisyn
from evisyn.designs.beliefs import UNIFORM, read_prior
from evisyn.designs.trial.checks import read_trial
from evisyn.designs.trial.directives import from_dict
from evisyn.designs.trial.export import bugs_files, trial_analysis
from evisyn.designs.trial.fits import fit
from evisyn.designs.trial.outputs import preview
from evisyn.inference.settings import Settings
from evisyn.numerics.convergence import mcse_of_mean

SCEPTICAL = {"odds_ratio": "about 1, surely over 0.5"}
FORM = SCEPTICAL | {"control_risk": "about 10%, surely under 25%"}
RISKS = {"experimental_risk": "beta(30, 270)", "control_risk": "beta(20, 180)"}
SIZE = 100_000


def trial(experimental, control, **more):
    arms = {"experimental": {"name": "E", **experimental}, "control": {"name": "C", **control}}
    return from_dict({"outcome": "death", **arms, **more})


ONE_SIDED = (
    {"n": 400, "events": 30, "withdrew": {"n": 40, "events": 6}},
    {"n": 405, "events": 50, "lost": 25},
)
TWO_SIDED = (
    {"n": 300, "events": 90, "withdrew": {"n": 60, "events": 30}},
    {"n": 300, "events": 130, "crossed_over": {"n": 50, "events": 10}},
)
FEW_LEFT = ({"n": 400, "events": 30, "withdrew": {"n": 2, "events": 2}}, {"n": 405, "events": 50})
VITAMIN_A = (
    {"n": 12094, "events": 46, "withdrew": {"n": 2419, "events": 34}},
    {"n": 11588, "events": 74},
)


def assigned_risks(arms, priors, rng):
    """Draws of the two arms' risks from a fine grid of their log odds, with no adherence in it."""
    grids, logs = [], []
    for arm, key in zip(arms, ("experimental_risk", "control_risk"), strict=True):
        events, followed = arm["events"], arm["n"] - arm.get("lost", 0)
        grid = special.logit(events / followed) + np.linspace(-1.5, 1.5, 700)
        prior = read_prior(priors[key], "proportion") if key in priors else UNIFORM
        flat = key == "experimental_risk" and "odds_ratio" in priors
        a, b = (0, 0) if flat else (prior.a, prior.b)
        grids.append(grid)
        logs.append((events + a) * grid - (followed + a + b) * np.logaddexp(0, grid))
    density = logs[0][:, None] + logs[1]
    if "odds_ratio" in priors:
        prior = read_prior(priors["odds_ratio"], "ratio")
        density += stats.norm.logpdf(grids[0][:, None] - grids[1], prior.a, prior.b)
    cells = rng.choice(density.size, SIZE, p=special.softmax(density).ravel())
    indices = np.unravel_index(cells, density.shape)
    return [special.expit(grid[index]) for grid, index in zip(grids, indices, strict=True)]


def wald(arms, risks, rng):
    """The difference over compliance, wherever the compliers' risks are possible."""
    events = others = 0
    for arm, risk in zip(arms, risks, strict=True):
        if left := arm.get("withdrew") or arm.get("crossed_over"):
            n, y = left["n"], left["events"]
            events += risk * rng.beta(y + 0.5, arm["events"] - y + 1, SIZE)
            others += (1 - risk) * rng.beta(n - y + 0.5, arm["n"] - arm["events"] - n + y + 1, SIZE)
    possible = (events < np.minimum(*risks)) & (others < 1 - np.maximum(*risks))
    return ((risks[0] - risks[1]) / (1 - events - others))[possible]


def assert_same(draws, truth):
    """Their means and variances. Both are draws, in four chains."""
    for both in ((draws, truth), ((draws - truth.mean()) ** 2, (truth - truth.mean()) ** 2)):
        assert_close(*(x.mean() for x in both), *(mcse_of_mean(x[None], 4)[0] for x in both))


def difference(trial, estimand):
    return fit(trial, estimand, Settings(workers=1)).values["risk_difference"]


@pytest.mark.parametrize(
    ("arms", "priors"),
    [
        (ONE_SIDED, FORM),
        (ONE_SIDED, RISKS),
        (VITAMIN_A, SCEPTICAL),
        (TWO_SIDED, SCEPTICAL),
        (FEW_LEFT, FORM),
    ],
)
def test_the_complier_effect_is_intention_to_treat_over_compliance(arms, priors):
    rng, given = np.random.default_rng(1), trial(*arms, priors=priors)
    risks = assigned_risks(arms, priors, rng)
    assert_same(difference(given, "itt"), risks[0] - risks[1])
    assert_same(difference(given, "complier"), wald(arms, risks, rng))


def test_so_is_the_effect_under_a_bias():
    rng, given = np.random.default_rng(1), trial(*TWO_SIDED, credibility={"bias": "0.6-1.1"})
    treated, control = assigned_risks(TWO_SIDED, {}, rng)
    bias = read_prior("0.6-1.1", "ratio")
    true = special.expit(special.logit(treated) - rng.normal(bias.a, bias.b, SIZE))
    values = fit(given, "complier", Settings(workers=1)).values
    compliance = 1 - values["share_never_takers"] - values["share_always_takers"]
    assert_same(values["risk_difference"] * compliance, true - control)


def test_full_adherence_from_arm_totals_is_scaled_in_the_same_way():
    rng, arms = np.random.default_rng(1), ({"n": 698, "events": 40}, {"n": 697, "events": 62})
    treated, control = assigned_risks(arms, FORM, rng)
    # Uniform risks under full adherence weigh each share by 1 / compliance.
    compliance = rng.beta(698 - 131, 131 + 1, SIZE)
    given = read_trial("example:metoprolol").to_dict() | {"priors": FORM}
    assert_same(difference(from_dict(given), "thomas"), (treated - control) / compliance)


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"priors": SCEPTICAL},
        {"credibility": {"bias": 0.7}},
        {"selection": {"risk_odds_ratio": 3, "effect_ratio": 1.2}},
        {"imbalance": {"factor": "age", "experimental": 0.2, "control": 0.4, "odds_ratio": 3}},
    ],
)
def test_a_huge_trials_estimands_agree_through_every_concern(more):
    # 60% comply. Some who kept to the treatment were lost, and they alone.
    experimental = {"n": 10**7, "events": 1_600_000, "lost": 1_000_000}
    experimental["withdrew"] = {"n": 2_500_000, "events": 1_000_000}
    control = {"n": 10**7, "events": 2_275_000, "crossed_over": {"n": 1_500_000, "events": 75_000}}
    itt, complier, _ = preview(trial(experimental, control, **more)).effects[::3]
    assert complier["mean"] * 0.6 == pytest.approx(itt["mean"], rel=2e-3)


def test_full_adherence_is_scaled_with_three_groups_in_an_arm():
    experimental = {"n": 10**7, "events": 2 * 10**6, "crossed_over": 10**6}
    experimental["withdrew"] = {"n": 2 * 10**6, "retained_effect": 0.5}
    control, more = {"n": 10**7, "events": 3 * 10**6}, {"risk_odds_ratio": 3, "effect_ratio": 1.2}
    itt, adhering = preview(trial(experimental, control, selection=more)).effects[::3]
    assert adhering["mean"] * 0.8 == pytest.approx(itt["mean"], rel=1e-4)


BELIEVED = trial(*ONE_SIDED, priors=FORM, credibility={"bias": "0.8-1.1"})


def test_the_other_questions_get_the_model_that_was_fitted(tmp_path):
    draws = difference(BELIEVED, "complier")
    for name, text in bugs_files(BELIEVED, "complier").items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    for model in (trial_analysis(BELIEVED, "complier"), tmp_path / "complier-analysis.toml"):
        row = evisyn.fit(model, workers=1).posterior.iloc[0]
        assert_close(row["mean"], draws.mean(), row["mcse"], mcse_of_mean(draws[None], 4)[0])


def in_jags(trial, estimand, steps):
    """The exported model's risk difference, in four chains."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in bugs_files(trial, estimand).items():
            (folder / file).write_text(text, encoding="utf-8")
        (folder / "script").write_text(
            f'model in "{estimand}.bug"\ndata in "{estimand}-data.R"\ncompile, nchains(4)\n'
            f"initialize\nupdate 1000\nmonitor risk_difference\nupdate {steps}\ncoda *\nexit\n"
        )
        subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)
        return np.concatenate([np.loadtxt(folder / f"CODAchain{i}.txt")[:, 1] for i in range(1, 5)])


@pytest.mark.skipif(not shutil.which("jags"), reason="JAGS is not installed")
@pytest.mark.parametrize("estimand", ["complier", "thomas"])
def test_the_exported_model_gives_the_same_in_jags(estimand):
    assert_same(difference(BELIEVED, estimand), in_jags(BELIEVED, estimand, 2000))
