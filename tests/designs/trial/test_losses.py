"""Losses that fall mostly on the patients who changed treatment."""

import numpy as np
import pytest
from helpers import assert_close

import evisyn
from evisyn.designs.trial.directives import from_dict
from evisyn.designs.trial.outputs import preview

# Each cohort's size, number lost and events.
TREATED = {"continued": (5000, 100, 245), "withdrew": (2000, 1500, 250)}
TREATED |= {"crossed_over": (1000, 500, 100)}
CONTROL = {"continued": (6000, 0, 600), "withdrew": (2000, 1600, 160)}


def arm(name, cohorts, scale=1):
    parts = {
        kind: dict(zip(("n", "lost", "events"), [scale * x for x in counts], strict=True))
        for kind, counts in cohorts.items()
    }
    totals = {key: sum(part[key] for part in parts.values()) for key in ("n", "events")}
    return {"name": name, **totals, "lost": parts.pop("continued")["lost"], **parts}


def trial(scale=1, **more):
    arms = {"experimental": arm("A", TREATED, scale), "control": arm("B", CONTROL, scale)}
    return {"outcome": "relapse", **arms, **more}


@pytest.mark.parametrize("more", [{}, {"priors": {"odds_ratio": "between 0.2 and 5"}}])
def test_the_lost_resemble_their_own_cohort(more):
    found = preview(from_dict(trial(100, **more)))
    treated, control = (250 + 1000 + 200) / 8000, (600 + 800) / 8000
    assert [row["median"] for row in found.risks[:2]] == pytest.approx([treated, control], 1e-3)
    complier = next(row for row in found.effects if row["estimand"] == "complier")
    assert complier["median"] == pytest.approx((treated - control) / (5 / 8), abs=1e-4)


def test_against_direct_simulation():
    rng, size = np.random.default_rng(1), 200_000

    def risk(cohorts, odds_ratio):
        n, lost, events = np.array(list(cohorts.values())).T
        followed = rng.beta(events + 0.5, n - lost - events + 0.5, (size, len(n)))
        loss = rng.beta(lost + 1, n - lost + 1, followed.shape) * (lost > 0)
        if_lost = followed * odds_ratio / (1 - followed + followed * odds_ratio)
        return (rng.dirichlet(n + 1, size) * (followed + loss * (if_lost - followed))).sum(axis=1)

    given = trial()
    given["experimental"]["odds_ratio_if_lost"] = 2
    result = evisyn.trial(given, draws=4000, workers=1)
    truth, row = risk(TREATED, 2) - risk(CONTROL, 1), result.effects.iloc[0]
    assert_close(row["mean"], truth.mean(), row["mcse"], truth.std() / size**0.5)
    point = result.tipping.query("experimental == 1 and control == 1").iloc[0]
    assert_close(point["benefit"], (risk(TREATED, 1) < risk(CONTROL, 1)).mean(), point["mcse"])
    bare, adjusted = result.concerns.to_dict("records")[:2]
    assert_close(bare["mean"], 596 / 5902 - 761 / 6402, bare["mcse"])
    assert (adjusted["concern"], adjusted["mean"]) == ("+ loss to follow-up", row["mean"])
    worst = result.missing.iloc[1]
    assert_close(worst["mean"], (2696 - 761) / 8002, worst["mcse"])


@pytest.mark.parametrize("outcome", ["smoking cessation", "seroconversion", "return to work"])
def test_a_desirable_outcome_is_not_taken_for_a_bad_one(outcome):
    with pytest.raises(evisyn.InputError, match="Do patients want"):
        from_dict(trial() | {"outcome": outcome})
